"""Runs a function once under a capture. The call always takes effect, exactly once."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from mindcore import _C
from mindcore.capture import guards, objects
from mindcore.capture.arguments import Arguments, ContainerWatch, is_constant
from mindcore.common import custom_rules, seed, tree
from mindcore.common.parameter import ParameterTuple
from mindcore.common.tensor import Tensor
from mindcore.context import settings

PACKAGE = str(Path(__file__).parent.parent) + os.sep
_graph_numbers = itertools.count()

# Built-in functions and methods, by module, that write, read, or give a new answer each time.
_HOST_EFFECTS = {
    "builtins": ("print", "input"),
    "_io": ("write", "writelines", "readline"),
    "_csv": ("writerow", "writerows"),
    "datetime": ("now", "utcnow", "today"),
    "posix": ("urandom", "write", "system"),
}


class Obstacle(NamedTuple):
    """Why a call could not become a graph, and the user's line where that showed."""

    reason: str
    filename: str
    line: int
    may_pass: bool = False  # as when a first call fills a cache

    @classmethod
    def here(cls, reason: str) -> Obstacle:
        frame = sys._getframe(1)
        while frame.f_back is not None and frame.f_code.co_filename.startswith(PACKAGE):
            frame = frame.f_back
        return cls(reason, frame.f_code.co_filename, frame.f_lineno)


class _Place(NamedTuple):
    """Stands for a returned tensor: its position among the graph's inputs, then its outputs."""

    position: int


@dataclasses.dataclass
class TracedCall:
    """A graph, and the conditions under which it stands for the function."""

    compiled: _C.Compiled
    hidden_inputs: list[Tensor]
    guards: list[guards.Guard]
    held: list[object]  # keeps alive the arguments that the key holds by identity, and bprops
    result_structure: tree.Structure
    result_leaves: list[Any]  # constants and _Places
    random_state: Tensor | None  # the hidden input that the generator must bring up to date
    path: tuple[int, ...]  # the values of the tensors on which Python branched
    first_decision: Obstacle  # where it first did
    confirmed: bool = False  # by a second trace

    def __post_init__(self) -> None:
        self._guard_set = _C.GuardSet(self.guards)

    def first_change(self) -> str | None:
        """The label of a Python value that is not as it was when the call was traced."""
        return None if self._guard_set.hold(self.guards) else guards.first_change(self.guards)

    def run(self, call: Arguments) -> tuple[bool, Any]:
        """True and the result, or else False, having written nothing.

        With False comes the start of the path that the call takes, if that is another one, or None
        if it would write to an alias.
        """
        if self.random_state is not None:
            _C.call_beside(self.random_state, seed.generator.state_here)
        inputs = call.tensors + self.hidden_inputs
        outputs = self.compiled.call(inputs)
        if outputs is None:
            return False, None
        if isinstance(outputs, tuple):
            return False, (*self.path[: outputs[0]], outputs[1])
        return True, _rebuild(self.result_structure, self.result_leaves, inputs + outputs)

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
    if len(places := dict.fromkeys(x.device for x in call.tensors)) > 1:
        obstacle = Obstacle.here(f"its arguments are on {' and '.join(places)}")
        return RanEagerly(function(*call.args, **call.kwargs), obstacle)
    try:
        roots = {f"argument {i}": leaf for i, leaf in enumerate(call.objects)}
        state = guards.collect({**roots, "self" if call.args else name: function})
    except guards.UnguardableError as error:
        return RanEagerly(function(*call.args, **call.kwargs), Obstacle.here(str(error)))
    random_state = objects.host_random_state()

    obstacles: list[Obstacle] = []
    decisions: list[Obstacle] = []
    capture = _C.Capture(call.tensors, lambda reason: obstacles.append(Obstacle.here(reason)))
    capture.on_decision = lambda: decisions.append(Obstacle.here(""))
    try:
        with custom_rules.collected(held := list(call.objects)):
            result = _call_with_proxies(function, call, capture)
        if capture.is_recording:
            _stop_if_impure(result, random_state, state)
        if capture.is_recording:
            _stop_if_unrepeatable(result, capture)
        if capture.is_recording and (label := guards.first_change(state)) is not None:
            _C.stop_tracing(f"it changes the Python value `{label}`")
            return RanEagerly(result, obstacles[0]._replace(may_pass=True))
        if not capture.is_recording:
            return RanEagerly(result, obstacles[0])
        structure, leaves = _seal(capture, result)
        if not capture.is_recording:
            return RanEagerly(result, obstacles[0])
        del result
        if capture.has_leaks():
            gc.collect()  # Garbage in a cycle is no leak.
        if capture.has_leaks():
            obstacle = Obstacle.here("it keeps a tensor outside its result")._replace(may_pass=True)
            tensors = call.tensors + capture.hidden_inputs() + capture.run_eagerly()
            return RanEagerly(_rebuild(structure, leaves, tensors), obstacle)
        compiled = capture.finish(_dump_folder(name))
        if hidden := capture.hidden_inputs():
            state.append(guards.not_moved(compiled, hidden))
        drawn_from = next(filter(seed.generator.owns, hidden), None)
        path = tuple(capture.decisions()), decisions[0] if decisions else Obstacle("", "", 0)
        return TracedCall(compiled, hidden, state, held, structure, leaves, drawn_from, *path)
    except KeyboardInterrupt:
        capture.close()  # Half a step is worse than none.
        raise
    finally:
        if capture.is_recording:  # The function raised. What it wrote until then must stand.
            capture.run_eagerly()


def _call_with_proxies(function: Callable[..., Any], call: Arguments, capture: _C.Capture) -> Any:
    args, kwargs = call.with_tensors(capture.proxies())
    containers = ContainerWatch((call.args, call.kwargs), (args, kwargs))
    try:
        with stopping_at_host_effects():
            return function(*args, **kwargs)
    finally:
        if containers.carry_back():
            _C.stop_tracing("it changes a list, dict or dataclass that it was given")


def _stop_if_impure(result: Any, random_state: object, state: list[guards.Guard]) -> None:
    if (old := guards.old_dataclass_in(result, state)) is not None:
        _C.stop_tracing(f"it returns a {type(old).__name__} that it did not make")
    if objects.host_random_state() != random_state:
        _C.stop_tracing("it draws from the random numbers of Python or NumPy")


def _stop_if_unrepeatable(result: Any, capture: _C.Capture) -> None:
    hidden = set(map(id, capture.hidden_inputs()))
    for leaf in tree.flatten(result)[0]:
        if isinstance(leaf, ParameterTuple) and hidden.issuperset(map(id, leaf)):
            continue  # as an optimizer returns: the same Parameters on every call
        if not isinstance(leaf, Tensor) and not is_constant(leaf):
            _C.stop_tracing(f"it returns a {type(leaf).__name__}, which a graph cannot rebuild")


def _seal(capture: _C.Capture, result: Any) -> tuple[tree.Structure, list[Any]]:
    """A tensor that is an input, or is returned twice, comes back as the same object."""
    leaves, structure = tree.flatten(result)
    tensors = {id(leaf): leaf for leaf in leaves if isinstance(leaf, Tensor)}
    capture.seal(list(tensors.values()))
    listed = [*capture.proxies(), *capture.hidden_inputs(), *tensors.values()]
    places = {id(x): _Place(position) for position, x in reversed(list(enumerate(listed)))}
    return structure, [places.get(id(leaf), leaf) for leaf in leaves]


def _rebuild(structure: tree.Structure, leaves: list[Any], tensors: list[Tensor]) -> Any:
    if structure is None and type(leaves[0]) is _Place:
        return tensors[leaves[0].position]
    return tree.unflatten(
        structure, [tensors[x.position] if type(x) is _Place else x for x in leaves]
    )


@contextlib.contextmanager
def stopping_at_host_effects() -> Iterator[None]:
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
    kind = owner if isinstance(owner, type | ModuleType) else type(owner)
    module = kind.__name__ if isinstance(kind, ModuleType) else kind.__module__
    return module == "time" or callee.__name__ in _HOST_EFFECTS.get(module, ())


def _dump_folder(name: str) -> bytes:
    if not settings.save_graphs:
        return b""
    safe_name = re.sub(r"[^\w.]+", "_", name)[:80]
    return os.fsencode(Path(settings.save_graphs_path) / f"{next(_graph_numbers):03}_{safe_name}")
