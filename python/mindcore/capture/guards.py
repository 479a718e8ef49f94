"""Finds the Python state that a function can read, and notes its present value.

The search starts from the function and its arguments. It follows closures, defaults, containers,
the globals that reached code names, and those attributes of reached objects whose names occur in
any reached code. That is more than one call reads, but little more: a counter on a Cell that no
`construct` mentions may change freely.
"""

from __future__ import annotations

import collections
import functools
import random
import sys
import types
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from mindcore import _C
from mindcore.common.dtype import Type

# Past these, checking would cost more than compiling gains.
MAX_OBJECTS = 200_000
MAX_ARRAY_BYTES = 16 << 20

# The kinds of guard; python/bindings/guards.cpp checks them.
_ITEM, _CELL, _SEQUENCE, _MAPPING, _LENGTH, _CALL = range(6)

_IMMUTABLE = (type(None), bool, int, float, complex, str, bytes, range, np.generic, np.dtype, Type)
_TRUSTED_PACKAGES = frozenset({"numpy", *sys.stdlib_module_names})
_REFLECTION = frozenset({"getattr", "vars", "attrgetter", "__dict__", "dir"})
_LIFECYCLE = frozenset({"__init__", "__new__", "__del__", "__init_subclass__", "__class__"})


class TooMuchStateError(Exception):
    """The function reaches more Python state than can be guarded."""


class Guard(NamedTuple):
    kind: int
    subject: Any
    key: Any
    expected: Any
    label: str  # how the user's code gets there


class Unguarded:
    """A base for objects whose state cannot change what a traced function computes."""


def collect(roots: Mapping[str, object]) -> list[Guard]:
    """Guards for all that can be reached from these labelled objects."""
    return _Search(roots).guards


def first_change(guards: list[Guard]) -> str | None:
    """The label of a value that has changed since `collect`, if any has."""
    failed = _C.first_failed_guard(guards)
    return None if failed is None else str(failed.label)


def host_random_state() -> object:
    """Differs after a draw from the global generators of Python or NumPy."""
    numpy_random = sys.modules.get("numpy.random")
    return random.getstate(), numpy_random and _generator_state(numpy_random)


def _generator_state(generator: Any) -> str:
    if hasattr(generator, "getstate"):
        return repr(generator.getstate())
    if not hasattr(generator, "get_state"):
        return repr(generator.bit_generator.state)
    state = generator.get_state(legacy=False)
    return repr(
        (state["has_gauss"], {k: np.asarray(v).tobytes() for k, v in state["state"].items()})
    )


def _fingerprint(subject: Any) -> object:
    """A value that changes with a mutable object that no cheaper guard fits."""
    if isinstance(subject, np.ndarray):
        return subject.shape, subject.dtype, subject.tobytes()
    if isinstance(subject, set):
        return frozenset(subject)
    if isinstance(subject, bytearray):
        return bytes(subject)
    if isinstance(subject, collections.deque | collections.OrderedDict):
        return tuple(map(id, subject))
    return _generator_state(subject)


def _has_fingerprint(subject: object, expected: object) -> bool:
    return _fingerprint(subject) == expected


def _has_slot(place: tuple[object, Any], expected: object) -> bool:
    return _slot_value(*place) is expected


def _slot_value(owner: object, slot: Any) -> object:
    try:
        return slot.__get__(owner)
    except AttributeError:
        return slot


def _package_of(module_name: object) -> str:
    return module_name.partition(".")[0] if isinstance(module_name, str) else ""


def _is_trusted(module_name: object) -> bool:
    return _package_of(module_name) in _TRUSTED_PACKAGES


def _is_trusted_class(kind: type) -> bool:
    # A class that the standard library builds for a user, as make_dataclass does, is the user's.
    is_builtin = kind.__module__ == "builtins"
    exported = getattr(sys.modules.get(kind.__module__), "__dict__", {}).get(kind.__name__)
    return is_builtin or (_is_trusted(kind.__module__) and exported is kind)


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> frozenset[str]:
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names |= _names_in(constant)
        elif isinstance(constant, str) and constant.isidentifier():
            names.add(constant)  # as in getattr(self, "scale")
    return frozenset(names)


class _Search:
    def __init__(self, roots: Mapping[str, object]) -> None:
        self.guards: list[Guard] = []
        self._seen: dict[int, object] = {}
        self._pending = [(value, label) for label, value in roots.items()]
        self._names: set[str] = set()
        self._follows_every_name = False
        # For each attribute name that no code has mentioned yet, what to do once some does.
        self._waiting: dict[str, list[Callable[[], None]]] = collections.defaultdict(list)
        self._seen_classes: set[type] = set()
        self._seen_globals: set[tuple[int, str]] = set()
        while self._pending:
            self._visit(*self._pending.pop())

    def _reach(self, value: object, label: str) -> None:
        if not isinstance(value, _IMMUTABLE):
            self._pending.append((value, label))

    def _visit(self, value: Any, label: str) -> None:
        if id(value) in self._seen or isinstance(value, (*_IMMUTABLE, Unguarded)):
            return
        self._seen[id(value)] = value
        if len(self._seen) > MAX_OBJECTS:
            raise TooMuchStateError(f"it reaches more than {MAX_OBJECTS} Python objects")
        if isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, types.ModuleType):
            if not _is_trusted(value.__name__) and _package_of(value.__name__) != "mindcore":
                self._follow_attributes(vars(value), label)
        elif isinstance(value, type):
            self._visit_class(value)
            if _package_of(value.__module__) != "mindcore":  # The code may create an instance.
                for base in value.__mro__:
                    self._reach(vars(base).get("__init__"), label)
        elif not self._visit_wrapper(value, label):
            self._visit_contents(value, label)
            self._visit_instance(value, label)

    def _visit_wrapper(self, value: Any, label: str) -> bool:
        parts: Iterable[object]
        if isinstance(value, types.MethodType):
            parts = value.__func__, value.__self__
        elif isinstance(value, types.BuiltinMethodType):
            parts = [value.__self__]  # as in `append = log.append`
        elif isinstance(value, functools.partial):
            parts = value.func, value.args, value.keywords
        elif isinstance(value, property):
            parts = value.fget, value.fset
        elif isinstance(value, staticmethod | classmethod):
            parts = [value.__func__]
        elif isinstance(value, weakref.ref):
            parts = [value()]
        else:
            return False
        for part in parts:
            self._reach(part, label)
        return True

    def _visit_function(self, function: types.FunctionType) -> None:
        code = function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                content = cell.cell_contents
            except ValueError:
                content = name
            self.guards.append(Guard(_CELL, cell, name, content, name))
            self._reach(content, name)
        module = function.__globals__.get("__name__")
        if _is_trusted(module):
            return
        names = _names_in(code)
        if _package_of(module) != "mindcore":  # Our own globals never change.
            self._reach(function.__defaults__, f"a default of {function.__name__}")
            self._reach(function.__kwdefaults__, f"a default of {function.__name__}")
            self._follow_attributes(vars(function), function.__name__)
            for name in names & function.__globals__.keys():
                if (id(function.__globals__), name) not in self._seen_globals:
                    self._seen_globals.add((id(function.__globals__), name))
                    self._guard_item(function.__globals__, name, name)
            self._follows_every_name |= not names.isdisjoint(_REFLECTION)
        self._names |= names
        for name in list(self._waiting) if self._follows_every_name else names:
            for follow in self._waiting.pop(name, ()):
                follow()

    def _visit_contents(self, value: Any, label: str) -> None:
        if isinstance(value, dict):
            flat = tuple(part for item in dict.items(value) for part in item)
            self.guards.append(Guard(_MAPPING, value, None, flat, label))
            for key, item in dict.items(value):
                self._reach(item, f"{label}[{key!r}]" if isinstance(key, str | int) else label)
        elif isinstance(value, list | tuple | set | frozenset | collections.deque):
            if len(value) > MAX_OBJECTS:
                raise TooMuchStateError(f"`{label}` has more than {MAX_OBJECTS} items")
            if isinstance(value, list):
                self.guards.append(Guard(_SEQUENCE, value, None, tuple(value), label))
            for index, item in enumerate(value):
                self._reach(item, f"{label}[{index}]")
        elif isinstance(value, np.ndarray) and value.nbytes > MAX_ARRAY_BYTES:
            raise TooMuchStateError(f"the array `{label}` has more than {MAX_ARRAY_BYTES} bytes")
        mutable = (np.ndarray, set, bytearray, collections.deque, collections.OrderedDict)
        is_generator = type(value).__name__ in ("Generator", "RandomState", "Random")
        if isinstance(value, mutable) or (is_generator and _is_trusted(type(value).__module__)):
            self.guards.append(Guard(_CALL, _has_fingerprint, value, _fingerprint(value), label))

    def _visit_instance(self, value: object, label: str) -> None:
        kind = type(value)
        self._visit_class(kind)
        if _is_trusted_class(kind) and kind.__name__ not in ("SimpleNamespace", "Namespace"):
            return
        attributes = getattr(value, "__dict__", None)
        if isinstance(attributes, dict):
            if not isinstance(value, _C.TensorBase):
                self.guards.append(Guard(_LENGTH, attributes, None, len(attributes), label))
            self._follow_attributes(attributes, label)
        for base in kind.__mro__:
            if "__slots__" in vars(base):
                for name, slot in vars(base).items():
                    if isinstance(slot, types.MemberDescriptorType):
                        self._when_named(
                            name, functools.partial(self._guard_slot, value, slot, label)
                        )

    def _visit_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if base in self._seen_classes or _is_trusted_class(base):
                continue
            self._seen_classes.add(base)
            is_ours = _package_of(base.__module__) == "mindcore"
            for name, member in vars(base).items():
                label = f"{base.__name__}.{name}"
                follow = (
                    functools.partial(self._reach, member, label)
                    if is_ours
                    else functools.partial(self._guard_item, vars(base), name, label)
                )
                if not (name.startswith("__") and name.endswith("__")):
                    self._when_named(name, follow)
                elif callable(member) and name not in _LIFECYCLE:
                    follow()  # Operators and calls use these without naming them.

    def _follow_attributes(self, attributes: Mapping[str, object], label: str) -> None:
        for name in list(attributes):
            guard = functools.partial(self._guard_item, attributes, name, f"{label}.{name}")
            self._when_named(name, guard)

    def _when_named(self, name: str, follow: Callable[[], None]) -> None:
        if self._follows_every_name or name in self._names:
            follow()
        else:
            self._waiting[name].append(follow)

    def _guard_item(self, mapping: Mapping[str, object], name: str, label: str) -> None:
        value = mapping.get(name, name)
        self.guards.append(Guard(_ITEM, mapping, name, value, label))
        self._reach(value, label)

    def _guard_slot(self, owner: object, slot: Any, label: str) -> None:
        value = _slot_value(owner, slot)
        label = f"{label}.{slot.__name__}"
        self.guards.append(Guard(_CALL, _has_slot, (owner, slot), value, label))
        self._reach(value, label)
