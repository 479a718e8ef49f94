"""A model's files, in a folder or on the Hugging Face Hub. Only JSON and safetensors are read."""

from __future__ import annotations

import importlib
import json
import os
from pathlib import Path
from types import ModuleType
from typing import Any

from mindcore import Tensor, load_checkpoint

MAX_JSON_BYTES = 1 << 26

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"


def import_extra(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"hub: this needs {name}: pip install 'mindcore[hub]'") from error


class Files:
    """A folder if there is one of that name, and otherwise a repository on the Hub."""

    def __init__(self, name: str | os.PathLike[str], revision: str | None) -> None:
        if not isinstance(name, str | os.PathLike):
            raise TypeError(f"hub: needs a model's name or a folder, but got {name!r}")
        self.name, self.revision = os.path.expanduser(name), revision
        self.is_local = os.path.isdir(self.name)
        is_path = isinstance(name, os.PathLike) or self.name.startswith((".", "/", "~"))
        if is_path and not self.is_local:
            raise FileNotFoundError(f"hub: there is no folder {self.name!r}")
        if self.is_local and revision is not None:
            raise ValueError(f"hub: {self.name!r} is a folder, so it has no revision {revision!r}")

    def path(self, file: str) -> Path:
        """Where the file is on this machine, after downloading it if need be."""
        if self.is_local:
            if not (path := Path(self.name, file)).is_file():
                raise FileNotFoundError(f"hub: {self.name!r} has no {file}")
            return path
        client, errors = import_extra("huggingface_hub"), import_extra("huggingface_hub.errors")
        try:
            return Path(client.hf_hub_download(self.name, file, revision=self.revision))
        except (
            errors.EntryNotFoundError,
            errors.RepositoryNotFoundError,
            errors.RevisionNotFoundError,
        ) as error:
            raise FileNotFoundError(
                f"hub: {self.name!r} is no folder, and the Hub did not give its {file}: {error}"
            ) from error

    def json(self, file: str) -> dict[str, Any]:
        path = self.path(file)
        if path.stat().st_size > MAX_JSON_BYTES:
            raise ValueError(f"hub: {path} is over the limit of {MAX_JSON_BYTES} bytes")
        try:
            content = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise ValueError(f"hub: {path} is not valid JSON: {error}") from None
        if not isinstance(content, dict):
            raise ValueError(f"hub: {path} must hold a JSON object")
        return content

    def tensors(self) -> dict[str, Tensor]:
        """The weights of the one file, or of all its shards."""
        try:
            paths = [self.path(_WEIGHTS)]
        except FileNotFoundError as error:
            try:
                shards = self._shards()
            except FileNotFoundError:
                raise FileNotFoundError(
                    f"{error}\nPickled weights, such as pytorch_model.bin, are never loaded."
                ) from None
            paths = [self.path(shard) for shard in shards]
        tensors: dict[str, Tensor] = {}
        for path in paths:
            for name, value in load_checkpoint(path, format="safetensors").items():
                if name in tensors:
                    raise ValueError(f"hub: {self.name!r} has the weight {name!r} in two shards")
                if isinstance(value, Tensor):
                    tensors[name] = value
        return tensors

    def _shards(self) -> list[str]:
        places = self.json(_INDEX).get("weight_map")
        if not isinstance(places, dict):
            raise ValueError(f"hub: the {_INDEX} of {self.name!r} has no weight_map")
        for file in places.values():
            if not (isinstance(file, str) and file.endswith(".safetensors") and "/" not in file):
                raise ValueError(
                    f"hub: the {_INDEX} of {self.name!r} names {file!r:.200}, "
                    "which is not a safetensors file beside it"
                )
        return sorted(set(places.values()))
