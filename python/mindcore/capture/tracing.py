"""Runs a function once under a capture. The call always takes effect, exactly once."""

from __future__ import annotations

import builtins
import contextlib
import dataclasses
import gc
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from mindcore import _C
from mindcore.capture import guards
from mindcore.capture.arguments import Arguments, ContainerWatch, is_constant
from mindcore.common import tree
from mindcore.common.tensor import Tensor
from mindcore.context import settings

_PACKAGE = str(Path(__file__).parent.parent) + os.sep
_graph_numbers = itertools.count()


class Obstacle(NamedTuple):
    """Why a call could not become a graph, and the user's line where that showed."""

    reason: str
    filename: str
    line: int
    may_pass: bool = False  # as when a first call fills a cache

    @classmethod
    def here(cls, reason: str) -> Obstacle:
        frame = sys._getframe(1)
        while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
            frame = frame.f_back
        return cls(reason, frame.f_code.co_filename, frame.f_lineno)


@dataclasses.dataclass
class TracedCall:
    """A graph, and the conditions under which it stands for the function."""

    compiled: _C.Compiled
    hidden_inputs: list[Tensor]
    guards: list[guards.Guard]
    objects: list[object]  # keeps alive the arguments that the key holds by identity
    result_structure: tree.Structure
    result_leaves: list[Any]  # with the class Tensor where the graph gives a tensor
    confirmed: bool = False  # by a second trace

    def result(self, tensors: list[Tensor]) -> Any:
        return _rebuild(self.result_structure, self.result_leaves, tensors)

    def agrees_with(self, other: TracedCall) -> bool:
        return (
            self.compiled.has_same_graph(other.compiled)
            and list(map(id, self.hidden_inputs)) == list(map(id, other.hidden_inputs))
            and self.result_structure == other.result_structure
            and repr(self.result_leaves) == repr(other.result_leaves)
        )


class RanEagerly(NamedTuple):
    result: Any
    obstacle: Obstacle


def trace(function: Callable[..., Any], name: str, call: Arguments) -> TracedCall | RanEagerly:
    """Either the graph, which the caller must then run, or the result of having run eagerly."""
    try:
        roots = {f"argument {i}": leaf for i, leaf in enumerate(call.objects)}
        state = guards.collect({**roots, "self" if call.args else name: function})
    except guards.TooMuchStateError as error:
        return RanEagerly(function(*call.args, **call.kwargs), Obstacle.here(str(error)))
    random_state = guards.host_random_state()

    obstacles: list[Obstacle] = []
    capture = _C.Capture(call.tensors, lambda reason: obstacles.append(Obstacle.here(reason)))
    try:
        result = _call_with_proxies(function, call, capture)
        if capture.is_recording:
            _stop_if_impure(result, random_state)
        if capture.is_recording and (label := guards.first_change(state)) is not None:
            _C.stop_tracing(f"it changes the Python value `{label}`")
            return RanEagerly(result, obstacles[0]._replace(may_pass=True))
        if not capture.is_recording:
            return RanEagerly(result, obstacles[0])
        leaves, structure = tree.flatten(result)
        capture.seal([leaf for leaf in leaves if isinstance(leaf, Tensor)])
        if not capture.is_recording:
            return RanEagerly(result, obstacles[0])
        leaves = [Tensor if type(leaf) is Tensor else leaf for leaf in leaves]
        del result
        if capture.has_leaks():
            gc.collect()  # Garbage in a cycle is no leak.
        if capture.has_leaks():
            obstacle = Obstacle.here("it keeps a tensor outside its result")
            return RanEagerly(_rebuild(structure, leaves, capture.run_eagerly()), obstacle)
        compiled = capture.finish(_dump_folder(name))
        return TracedCall(compiled, capture.hidden_inputs(), state, call.objects, structure, leaves)
    finally:
        if capture.is_recording:  # The function raised. What it wrote until then must stand.
            capture.run_eagerly()


def _call_with_proxies(function: Callable[..., Any], call: Arguments, capture: _C.Capture) -> Any:
    args, kwargs = call.with_tensors(capture.proxies())
    containers = ContainerWatch((call.args, call.kwargs), (args, kwargs))
    try:
        with _stopping_at_host_effects():
            return function(*args, **kwargs)
    finally:
        if containers.carry_back():
            _C.stop_tracing("it changes a list or dict that it was given")


def _stop_if_impure(result: Any, random_state: object) -> None:
    if guards.host_random_state() != random_state:
        _C.stop_tracing("it draws from the random numbers of Python or NumPy")
    for leaf in tree.flatten(result)[0]:
        if not isinstance(leaf, Tensor) and not is_constant(leaf):
            _C.stop_tracing(f"it returns a {type(leaf).__name__}, which a graph cannot rebuild")


def _rebuild(structure: tree.Structure, leaves: list[Any], tensors: list[Tensor]) -> Any:
    """A returned Parameter is given back as itself, and its copy from the graph is dropped."""
    supply = iter(tensors)

    def fill(leaf: Any) -> Any:
        computed = next(supply) if leaf is Tensor or isinstance(leaf, Tensor) else None
        return computed if leaf is Tensor else leaf

    return tree.unflatten(structure, map(fill, leaves))


@contextlib.contextmanager
def _stopping_at_host_effects() -> Iterator[None]:
    """A graph can repeat neither input and output, nor a look at the clock."""
    if sys.getprofile() is not None:  # Python has one hook, and a profiler holds it.
        yield
        return

    def on_event(_frame: FrameType, event: str, callee: Any) -> None:
        if event == "c_call" and _has_host_effect(callee):
            _C.stop_tracing(f"it calls {callee.__name__}()")

    sys.setprofile(on_event)
    try:
        yield
    finally:
        sys.setprofile(None)


def _has_host_effect(callee: Any) -> bool:
    owner = callee.__self__
    if owner is builtins:
        return callee.__name__ in ("print", "input")
    if callee.__name__ in ("write", "writelines", "readline"):
        return type(owner).__module__ == "_io"
    return getattr(callee, "__module__", None) == "time"


def _dump_folder(name: str) -> bytes:
    if not settings.save_graphs:
        return b""
    safe_name = re.sub(r"[^\w.]+", "_", name)[:80]
    return os.fsencode(Path(settings.save_graphs_path) / f"{next(_graph_numbers):03}_{safe_name}")
