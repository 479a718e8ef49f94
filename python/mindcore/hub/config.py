"""The settings in a model's config.json and its kin, checked as they are read."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NoReturn

from mindcore import Tensor, ops

Activation = Callable[[Tensor], Tensor]

_TANH_GELU = functools.partial(ops.gelu, approximate="tanh")
_ACTIVATIONS: dict[str, Activation] = {
    "gelu": ops.gelu,
    "gelu_new": _TANH_GELU,
    "gelu_pytorch_tanh": _TANH_GELU,
    "relu": ops.relu,
    "silu": ops.silu,
    "swish": ops.silu,
}


class Config:
    """A key that is absent or null has its default, and is an error if it has none."""

    def __init__(
        self,
        source: str,
        values: dict[str, Any],
        new_labels: int | None = None,
        file: str = "config.json",
    ) -> None:
        self.source, self.file, self.values = source, file, values
        self.new_labels = new_labels  # the size of a classifier that replaces the stored head

    def get(self, key: str, default: Any = None) -> Any:
        return default if self.values.get(key) is None else self.values[key]

    def refuse(self, key: str, rule: str) -> NoReturn:
        found = f"is {self.values[key]!r:.200}" if key in self.values else "is missing"
        raise ValueError(
            f"hub: in the {self.file} of {self.source!r}, {key} must be {rule}, but {found}"
        )

    def size(self, key: str, default: int | None = None) -> int:
        if not _is_size(value := self.get(key, default)):
            self.refuse(key, "a positive integer")
        return int(value)

    def sizes(self, key: str) -> list[int]:
        if not (isinstance(values := self.get(key), list) and all(map(_is_size, values))):
            self.refuse(key, "a list of positive integers")
        return values

    def divisor(self, key: str, whole: int, default: int | None = None) -> int:
        if whole % (value := self.size(key, default)):
            self.refuse(key, f"a divisor of {whole}")
        return value

    def number(self, key: str, default: float | None = None) -> float:
        if type(value := self.get(key, default)) not in (int, float) or not 0 <= value < math.inf:
            self.refuse(key, "a number that is not negative")
        return float(value)

    def choice(self, key: str, *choices: Any) -> Any:
        """The first choice is the default. A lone one refuses a variant that is not implemented."""
        if (value := self.get(key, choices[0])) not in choices:
            self.refuse(key, " or ".join(dict.fromkeys(map(repr, choices))))
        return value

    def flag(self, key: str, default: bool) -> bool:
        return bool(self.choice(key, default, not default))

    def activation(self, key: str, default: str) -> Activation:
        return _ACTIVATIONS[self.choice(key, default, *_ACTIVATIONS)]

    def section(self, key: str) -> Config:
        if not isinstance(values := self.get(key, {}), dict):
            self.refuse(key, "an object")
        return Config(self.source, values, file=self.file)


def _is_size(value: object) -> bool:
    return type(value) is int and value > 0
