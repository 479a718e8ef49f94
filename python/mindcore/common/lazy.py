"""Attributes of a package that are imported on first use."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from mindcore import _C

_R = TypeVar("_R")


def attributes(
    package: str, sources: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`.

    Args:
        package: Its name.
        sources: For each attribute the module that has it, or that it is.
    """
    namespace = vars(sys.modules[package])

    def get(name: str) -> Any:
        if name not in sources:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_unseen_by_jit(sources[name])
        is_module = sources[name] == f"{package}.{name}"
        return namespace.setdefault(name, module if is_module else getattr(module, name))

    return get, lambda: sorted({*namespace, *sources})


def import_unseen_by_jit(name: str) -> Any:
    return unseen_by_jit(lambda: importlib.import_module(name))


def unseen_by_jit(prepare: Callable[[], _R]) -> _R:
    """Preparing may write files and make tensors, which is no part of the traced function."""
    if not _C.is_tracing():
        return prepare()
    watcher = sys.getprofile()
    sys.setprofile(None)
    try:
        return _C.outside_graph(prepare)
    finally:
        sys.setprofile(watcher)
