"""`jit`, and the cache that decides whether a call runs a graph, traces one, or runs eagerly."""

from __future__ import annotations

import dataclasses
import functools
import threading
import types
import warnings
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, overload

from mindcore import _C
from mindcore.capture import guards
from mindcore.capture.arguments import Arguments
from mindcore.capture.tracing import Obstacle, RanEagerly, TracedCall, trace
from mindcore.common import devices

MAX_SIGNATURES = 256  # kept per function; the least recently used goes first
MAX_VARIANTS = 16  # of one signature, for different paths or Python state, such as `training`
MAX_PATHS = 8  # through the branches on tensors' values, for one signature and Python state
MAX_HISTORY = 50  # lines of `explain`
MAX_ATTEMPTS = 3  # a first call may set up state, so one obstacle is not final
# Compiling is rationed, so that arguments or state that keep changing cost little: a function may
# compile GRAPHS_AT_ONCE graphs, and after that one for every CALLS_PER_GRAPH calls. New shapes are
# exempt until the cache is full, since batch sizes and sequence lengths come back.
GRAPHS_AT_ONCE = 32
CALLS_PER_GRAPH = 32

_WRITES_AN_ALIAS = "it writes to a tensor that it also gets under another name"
_USE_COND = "ops.cond and ops.while_loop give one graph for all"

_Function = TypeVar("_Function", bound=Callable[..., Any])


class JitFallbackWarning(UserWarning):
    """A function under `jit` runs eagerly, or keeps recompiling. Its results are still right."""


@overload
def jit(function: _Function, *, fullgraph: bool = False) -> _Function: ...
@overload
def jit(*, fullgraph: bool = False) -> Callable[[_Function], _Function]: ...
def jit(function: Callable[..., Any] | None = None, *, fullgraph: bool = False) -> Any:
    """Compile a function, a method or a Cell, once for each set of argument shapes and dtypes.

    The result means the same as the original. Tensors that it closes over are read and updated on
    every call, and a change in the Python values that it reads makes it compile again. What a graph
    cannot express runs eagerly, with one `JitFallbackWarning`.

    Args:
        function: What to compile. Without it, `jit(...)` gives a decorator.
        fullgraph: Raise RuntimeError in place of that warning.
    """
    if function is None:
        return functools.partial(jit, fullgraph=fullgraph)
    if not callable(function):
        raise TypeError(f"jit: needs a callable, but got {type(function).__name__}")
    cache = GraphCache(fullgraph)

    @functools.wraps(function, updated=())
    def compiled(*args: Any, **kwargs: Any) -> Any:
        if _C.is_tracing() or _C.is_batching():
            return function(*args, **kwargs)
        if args and _is_method_of(args[0], compiled):
            return call_method(args[0], function, args[1:], kwargs, fullgraph=fullgraph)
        return cache.call(function, args, kwargs)

    vars(compiled)["_graph_cache"] = cache
    return compiled


def call_method(
    owner: object,
    method: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    *,
    fullgraph: bool = False,
    quiet: bool = False,
) -> Any:
    """Call `method(owner, *args, **kwargs)` under jit, with graphs that die with their owner.

    With `quiet`, falling back gives no warning: that is for compiling that users did not ask for.
    """
    if _C.is_tracing() or _C.is_batching():
        return method(owner, *args, **kwargs)
    caches = vars(owner).get("_graph_caches")
    if caches is None:
        caches = vars(owner)["_graph_caches"] = MethodCaches()
    if method not in caches:
        caches[method] = GraphCache(fullgraph, quiet)
    return caches[method].call(types.MethodType(method, owner), args, kwargs)


def _is_method_of(owner: object, function: Callable[..., Any]) -> bool:
    name = function.__name__
    for base in type(owner).__mro__:
        if name in base.__dict__ and base.__dict__[name] is function:
            return hasattr(owner, "__dict__")
    return False


class MethodCaches(dict[Callable[..., Any], "GraphCache"], guards.Unguarded):
    """An object's graphs. Its copies and pickles start without any."""

    def __reduce__(self) -> tuple[Any, ...]:
        return MethodCaches, ()


@dataclasses.dataclass
class _Signature:
    parts: tuple[Hashable, ...]  # of the arguments
    shapes: list[tuple[int, ...]]  # of the tensor arguments
    variants: list[TracedCall] = dataclasses.field(default_factory=list)  # the latest to run first
    failures: int = 0  # in a row
    obstacle: Obstacle | None = None  # the last

    def put_first(self, variant: TracedCall) -> None:
        others = [x for x in self.variants if x is not variant]
        self.variants = [variant, *others[: MAX_VARIANTS - 1]]


class GraphCache(guards.Unguarded):
    """The graphs of one function."""

    def __init__(self, fullgraph: bool = False, quiet: bool = False) -> None:
        self._fullgraph = fullgraph
        self._quiet = quiet
        self._has_warned = False
        self._signatures: OrderedDict[Hashable, _Signature] = OrderedDict()
        self._allowance = float(GRAPHS_AT_ONCE)
        self._calls = 0
        self._history: deque[tuple[int, int, str]] = deque(maxlen=MAX_HISTORY)
        self._lock = threading.Lock()

    def call(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        call = Arguments(args, kwargs)
        settings = _C.current_device(), devices.enabled_options, devices.groups_version
        key = call.key, settings, _C.detached_ids()
        with self._lock:
            self._calls += 1
            if self._allowance != GRAPHS_AT_ONCE:
                self._allowance = min(self._allowance + 1 / CALLS_PER_GRAPH, GRAPHS_AT_ONCE)
            if (signature := self._signatures.get(key)) is not None:
                self._signatures.move_to_end(key)
        if signature is None:
            signature = _Signature(call.parts(), [x.shape for x in call.tensors])
            self._allow_for_new_shapes(signature.shapes)
        if signature.obstacle is not None and signature.failures >= MAX_ATTEMPTS:
            return self._run_eagerly(function, call, signature.obstacle)

        changed = None
        path: tuple[int, ...] = ()  # as much of it as graphs that did not fit have shown
        siblings = []  # the variants for the present Python state
        for variant in signature.variants:
            if (label := variant.first_change()) is not None:
                changed = changed or label
                continue
            siblings.append(variant)
            if not variant.confirmed or variant.path[: len(path)] != path:
                continue
            ran, result = variant.run(call)
            if ran:
                signature.failures = 0
                if variant is not signature.variants[0]:
                    signature.put_first(variant)
                return result
            if result is None:
                return self._run_eagerly(function, call, Obstacle.here(_WRITES_AN_ALIAS))
            path = result

        cause: str | None = None
        if siblings:
            cause = "a branch on a tensor's value"
        elif changed:
            cause = f"`{changed}`"
        elif signature.obstacle is None:
            cause = self._changed_argument(function, call)
        may_confirm = any(x.path[: len(path)] == path for x in siblings)
        if cause and self._allowance < 1 and not may_confirm and not self._fullgraph:
            advice = "" if siblings or changed else "; pass Tensors of few shapes"
            return self._run_eagerly(
                function, call, Obstacle.here(f"{cause} keeps changing{advice}")
            )
        with self._lock:
            signature = self._signatures.setdefault(key, signature)
            if len(self._signatures) > MAX_SIGNATURES:
                self._signatures.popitem(last=False)
        return self._trace(function, signature, call, siblings, cause)

    def _allow_for_new_shapes(self, shapes: list[tuple[int, ...]]) -> None:
        with self._lock:
            kept = self._signatures.values()
            if len(kept) < MAX_SIGNATURES and all(x.shapes != shapes for x in kept):
                self._allowance += 1

    def history(self) -> list[str]:
        with self._lock:
            entries = list(self._history)
        return [
            f"call {first}: {event}" if first == last else f"calls {first} to {last}: {event}"
            for first, last, event in entries
        ]

    def _record(self, event: str) -> None:
        with self._lock:
            first = self._calls
            if self._history and self._history[-1][1:] == (first - 1, event):
                first = self._history.pop()[0]
            self._history.append((first, self._calls, event))

    def _changed_argument(self, function: Callable[..., Any], call: Arguments) -> str | None:
        with self._lock:
            previous = next(reversed(self._signatures.values()), None)
        return None if previous is None else call.changed_name(previous.parts, function)

    def _trace(
        self,
        function: Callable[..., Any],
        signature: _Signature,
        call: Arguments,
        siblings: list[TracedCall],
        cause: str | None,
    ) -> Any:
        traced = trace(function, _name_of(function), call)
        if isinstance(traced, RanEagerly):
            self._allowance -= 1
            self._note_failure(function, signature, traced.obstacle)
            return traced.result
        first = next((x for x in siblings if x.path == traced.path), None)
        if first is not None and traced.agrees_with(first):
            first.confirmed = True
            traced = first
        elif first is not None:
            signature.variants = [x for x in signature.variants if x is not first]
            reason = "two calls with equal arguments and state did different work"
            self._note_failure(function, signature, Obstacle.here(reason))
        elif len(siblings) >= MAX_PATHS:
            self._allowance -= 1
            reason = f"its branches on tensors' values go more than {MAX_PATHS} ways; {_USE_COND}"
            self._note_failure(function, signature, traced.first_decision._replace(reason=reason))
            return function(*call.args, **call.kwargs)
        else:
            self._allowance -= 1
            signature.put_first(traced)
            self._record(f"compiled again, because {cause} changed" if cause else "compiled")
        ran, result = traced.run(call)
        # A fused kernel may round to the other side of a threshold. The trace has had no effects.
        return result if ran else function(*call.args, **call.kwargs)

    def _run_eagerly(
        self, function: Callable[..., Any], call: Arguments, obstacle: Obstacle
    ) -> Any:
        self._report(function, obstacle)
        return function(*call.args, **call.kwargs)

    def _note_failure(
        self, function: Callable[..., Any], signature: _Signature, obstacle: Obstacle
    ) -> None:
        signature.failures += 1
        signature.obstacle = obstacle
        self._report(function, obstacle, excused=obstacle.may_pass and signature.failures == 1)

    def _report(
        self, function: Callable[..., Any], obstacle: Obstacle, excused: bool = False
    ) -> None:
        place = f"{obstacle.filename}:{obstacle.line}"
        self._record(f"ran eagerly, because {obstacle.reason} ({place})")
        if excused:
            return
        message = f"jit: {_name_of(function)} runs eagerly, because {obstacle.reason}"
        if self._fullgraph:
            raise RuntimeError(f"{message} ({place}; fullgraph=True)")
        if not self._has_warned and not self._quiet:
            self._has_warned = True
            warnings.warn_explicit(message, JitFallbackWarning, obstacle.filename, obstacle.line)


def caches_of(function: Any) -> list[GraphCache]:
    """Those of a function under `jit`, of a bound method, or of all the methods of an object."""
    if isinstance(function, types.MethodType):
        method = getattr(function.__func__, "__wrapped__", function.__func__)
        caches = getattr(function.__self__, "_graph_caches", {})
        return [caches[method]] if method in caches else []
    if isinstance(own := getattr(function, "_graph_cache", None), GraphCache):
        return [own]
    return list(getattr(function, "_graph_caches", {}).values())


def _name_of(function: Callable[..., Any]) -> str:
    if isinstance(function, types.MethodType):
        return f"{type(function.__self__).__name__}.{_name_of(function.__func__).split('.')[-1]}"
    return str(getattr(function, "__name__", type(function).__name__))
