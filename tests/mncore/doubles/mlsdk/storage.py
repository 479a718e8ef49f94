import dataclasses


@dataclasses.dataclass(frozen=True)
class StoragePath:
    text: str


def path(text):
    if not isinstance(text, str):
        raise TypeError("storage.path takes a str")
    return StoragePath(text)
