"""The interface of back ends that compile whole graphs. docs/device-api.md describes it."""

from __future__ import annotations

import contextlib
import contextvars
import os
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any, Protocol

from mindcore import _C
from mindcore.aot import graphs, precision
from mindcore.aot.graphs import Graph, Node, TensorType
from mindcore.common import devices
from mindcore.common.dtype import Type

__all__ = ["BackEnd", "CompiledGraph", "Graph", "Node", "TensorType", "Twin", "register"]

Config = Mapping[str, Any]


class Twin(Protocol):
    """A tensor in the back end's memory. It must keep its value for as long as it lives."""

    def read(self) -> bytes:
        """Its elements, dense and in C order."""


class CompiledGraph(Protocol):
    def run(self, inputs: Sequence[Any], /) -> Sequence[Twin]:
        """The outputs. An input is a Twin, or a bytearray of elements that the callee may keep."""

    def upload(self, inputs: Mapping[int, bytearray], /) -> Mapping[int, Twin]:
        """Twins for any of these inputs, which have come up twice with the same value."""


class BackEnd(Protocol):
    @property
    def ops(self) -> Mapping[str, Collection[Type]]:
        """The ops that it compiles, each with its dtypes. Other composites are decomposed."""

    @property
    def host_ops(self) -> Set[str]:
        """The ops whose results it wants as inputs."""

    def report(self) -> str:
        """Lines for the user on what it has found."""

    def checked_config(self, config: Config, /) -> Config:
        """Its own entries of `device_config`, with defaults. It raises for those it refuses."""

    def compile(
        self, graph: Graph, checkers: Sequence[str], folder: Path, config: Config, /
    ) -> CompiledGraph:
        """`checkers` has the name of the user's op for each node that must check its data."""

    def synchronize(self) -> None:
        """Waits until all that it has been given to run is done."""


_stored_in: contextvars.ContextVar[Path | None] = contextvars.ContextVar("stored_in", default=None)


class Target:
    """A back end with its plugin and its settings."""

    def __init__(self, name: str, back_end: BackEnd) -> None:
        self.name = name
        self.back_end = back_end
        self.config: Config = {}
        self.config = self.checked_config({})
        host = devices.plugin_of(devices.HOST)
        self.plugin = _C.graph_plugin(host, name, back_end, self._compile)

    def checked_config(self, changes: Config) -> Config:
        own = {**self.config, **changes}
        folder, dtype = own.pop("codegen_dir", None), own.pop("float_dtype", "float")
        if not isinstance(folder, str | os.PathLike | None):
            raise TypeError(f"set_context: codegen_dir must be a path, but is {folder!r}")
        precision.named("set_context", dtype)
        folder = None if folder is None else os.path.abspath(folder)
        return {"codegen_dir": folder, "float_dtype": dtype, **self.back_end.checked_config(own)}

    def configure(self, config: Config) -> None:
        """Takes what `checked_config` gave. Functions under `jit` then compile again."""
        self.config = config
        others = {option for option in devices.enabled_options if option[0] != self.name}
        devices.enabled_options = frozenset({*others, (self.name, repr(config))})

    def _compile(self, compiled: _C.Compiled, checkers: list[str]) -> CompiledGraph:
        config = dict(self.config)
        folder, dtype = config.pop("codegen_dir"), config.pop("float_dtype")
        graph = graphs.from_tuples(_C.describe_graph(compiled)[0])
        if (stored_in := _stored_in.get()) is not None:
            folder = stored_in
        else:
            graph = precision.lower(graph, precision.FLOAT_DTYPES[dtype])
        return self.back_end.compile(graph, checkers, Path(folder or _cache_folder()), config)


def register(device_target: str, back_end: BackEnd) -> None:
    """Make a whole-graph back end known to `set_context` under a new name."""
    if not isinstance(device_target, str) or not device_target or ":" in device_target:
        raise ValueError(f"register: needs a name without a colon, but got {device_target!r}")
    if device_target in devices.all_targets():
        raise ValueError(f"register: there is a device_target {device_target!r} already")
    devices.graph_targets[device_target] = Target(device_target, back_end)
    devices.TARGETS += (device_target,)


@contextlib.contextmanager
def compiling_stored_graph(folder: Path) -> Iterator[None]:
    """What this thread compiles meanwhile goes to that folder, and keeps its own precision."""
    token = _stored_in.set(folder.absolute())
    try:
        yield
    finally:
        _stored_in.reset(token)


def _cache_folder() -> Path:
    if own := os.environ.get("MINDCORE_CACHE_DIR"):
        return Path(own).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mindcore").absolute()
