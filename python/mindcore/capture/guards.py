"""Finds the Python state that a function can read, and notes its present value.

The search starts from the function and its arguments. It follows closures, defaults, containers,
the globals that reached code names, and those attributes of reached objects whose names occur in
any reached code. That is more than one call reads, but little more: a counter on a Cell that no
`construct` mentions may change freely.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import sys
import types
import weakref
from collections.abc import Callable, ItemsView, Iterable, KeysView, Mapping, ValuesView
from typing import Any, NamedTuple

import numpy as np

from mindcore import _C
from mindcore.capture import objects
from mindcore.common import records, tree
from mindcore.common.dtype import Type

# Past these, checking would cost more than compiling gains.
MAX_OBJECTS = 200_000
MAX_ARRAY_BYTES = 16 << 20

# The kinds of guard; python/bindings/guards.cpp checks them.
_ITEM, _CELL, _SEQUENCE, _MAPPING, _LENGTH, _CALL = range(6)

_IMMUTABLE = (type(None), bool, int, float, complex, str, bytes, range, np.generic, np.dtype, Type)
# Members of native classes. They lead nowhere, and every Tensor has dozens.
_NATIVE_MEMBERS = (types.WrapperDescriptorType, types.GetSetDescriptorType)
_REFLECTION = frozenset({"getattr", "vars", "attrgetter", "__dict__", "dir"})
# Native objects that show or hold other objects without giving access to them.
_HOLDERS: tuple[type, ...] = (
    types.MappingProxyType,
    KeysView,
    ValuesView,
    ItemsView,
    functools._lru_cache_wrapper,
)
_LIFECYCLE = frozenset({"__init__", "__new__", "__del__", "__init_subclass__", "__class__"})


_Waiting = dict[str, list[Callable[[], None]]]


class UnguardableError(Exception):
    """The function reaches Python state that cannot be guarded."""


class Guard(NamedTuple):
    kind: int
    subject: Any
    key: Any
    expected: Any
    label: str  # how the user's code gets there


class Unguarded:
    """A base for objects whose state cannot change what a traced function computes."""


_DEAD_ENDS = (*_IMMUTABLE, *_NATIVE_MEMBERS, Unguarded)


def collect(roots: Mapping[str, object]) -> list[Guard]:
    """Guards for all that can be reached from these labelled objects."""
    return _Search(roots).guards


def not_moved(compiled: _C.Compiled, tensors: list[Any]) -> Guard:
    """The tensors are still on the graph's device."""
    return Guard(_CALL, _C.Compiled.is_beside, compiled, tensors, "a parameter's device")


def first_change(guards: list[Guard]) -> str | None:
    """The label of a value that has changed since `collect`, if any has."""
    failed = _C.first_failed_guard(guards)
    return None if failed is None else str(failed.label)


def reachable_tensors(root: object) -> list[Any]:
    return [x for x in _Search({"": root}).seen.values() if isinstance(x, _C.TensorBase)]


def undo_changes(guards: list[Guard]) -> str | None:
    """Put back what has changed since `collect`. Gives the label of a value where that fails."""
    if first_change(guards) is None:
        return None
    for guard in guards:
        if first_change([guard]) is not None:
            with contextlib.suppress(TypeError, AttributeError):  # A class's dict is read-only.
                _undo(*guard[:4])
    return first_change(guards)


def _undo(kind: int, subject: Any, key: Any, expected: Any) -> None:
    if kind == _ITEM and expected is not key:
        subject[key] = expected
    elif kind == _CELL:
        subject.cell_contents = expected
    elif kind == _SEQUENCE:
        subject[:] = expected
    elif kind == _MAPPING:
        subject.clear()
        subject.update(dict(zip(expected[::2], expected[1::2], strict=True)))
    elif kind == _LENGTH:
        while len(subject) > expected:
            subject.popitem()  # the newest


def old_dataclass_in(result: object, guards: list[Guard]) -> object | None:
    """A dataclass older than the call. A copy could go stale: not every field is guarded."""
    old = {id(guard.key) for guard in guards if guard.subject is isinstance}
    found = tree.containers(result, tree.flatten(result)[1])
    return next((container for container in found if id(container) in old), None)


class _Search:
    def __init__(self, roots: Mapping[str, object]) -> None:
        self.guards: list[Guard] = []
        self.seen: dict[int, object] = {}
        self._pending: list[tuple[object, str]] = []
        self._names: set[str] = set()  # in any reached code
        self._user_names: set[str] = set()
        self._follows_every_name = False
        # For each attribute name that no code has mentioned yet, what to do once some does.
        self._waiting: _Waiting = collections.defaultdict(list)
        self._waiting_for_user: _Waiting = collections.defaultdict(list)
        self._seen_classes: set[type] = set()
        self._seen_globals: set[tuple[int, str]] = set()
        for label, value in roots.items():
            self._reach(value, label)
        while self._pending:
            self._visit(*self._pending.pop())

    def _reach(self, value: object, label: str) -> None:
        if id(value) not in self.seen and not issubclass(type(value), _DEAD_ENDS):
            self._pending.append((value, label))

    def _visit(self, value: Any, label: str) -> None:
        if id(value) in self.seen:
            return
        self.seen[id(value)] = value
        if len(self.seen) > MAX_OBJECTS:
            raise UnguardableError(f"it reaches more than {MAX_OBJECTS} Python objects")
        if isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif type(value) in (tuple, list, dict):
            self._visit_items(value, label)
        elif isinstance(value, types.ModuleType):
            if (
                not objects.is_trusted(value.__name__)
                and objects.package_of(value.__name__) != "mindcore"
            ):
                self._follow_attributes(vars(value), label)
        elif isinstance(value, type):
            self._visit_class(value)
            if (
                objects.package_of(value.__module__) != "mindcore"
            ):  # The code may create an instance.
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
            if value.func is print:  # Tracing notices print only when Python code calls it.
                raise UnguardableError(f"it can print through `{label}`")
            parts = value.func, value.args, value.keywords
        elif isinstance(value, _HOLDERS):
            parts = gc.get_referents(value)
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
        if objects.is_trusted(module):
            return
        names = objects.names_in(code)
        if objects.package_of(module) != "mindcore":  # Our own globals never change.
            self._reach(function.__defaults__, f"a default of {function.__name__}")
            self._reach(function.__kwdefaults__, f"a default of {function.__name__}")
            self._follow_attributes(vars(function), function.__name__)
            for name in names & function.__globals__.keys():
                if (id(function.__globals__), name) not in self._seen_globals:
                    self._seen_globals.add((id(function.__globals__), name))
                    self._guard_item(function.__globals__, name, name)
            package = function.__globals__.get("__package__")
            for name in names:  # The code may import a module itself.
                self._reach(sys.modules.get(name) or sys.modules.get(f"{package}.{name}"), name)
            self._follows_every_name |= not names.isdisjoint(_REFLECTION)
            self._user_names |= names
            self._release(self._waiting_for_user, names)
        self._names |= names
        self._release(self._waiting, names)

    def _release(self, waiting: _Waiting, names: Iterable[str]) -> None:
        for name in list(waiting) if self._follows_every_name else names:
            if name in waiting:
                for follow in waiting.pop(name):
                    follow()

    def _visit_items(self, value: Any, label: str) -> None:
        if isinstance(value, dict):
            flat = tuple(part for item in dict.items(value) for part in item)
            self.guards.append(Guard(_MAPPING, value, None, flat, label))
            for key, item in dict.items(value):
                self._reach(key, f"a key of {label}")
                self._reach(item, f"{label}[{key!r}]" if isinstance(key, str | int) else label)
        elif isinstance(value, (list, tuple, set, frozenset, collections.deque)):
            if len(value) > MAX_OBJECTS:
                raise UnguardableError(f"`{label}` has more than {MAX_OBJECTS} items")
            if isinstance(value, list):
                self.guards.append(Guard(_SEQUENCE, value, None, tuple(value), label))
            for index, item in enumerate(value):
                self._reach(item, f"{label}[{index}]")

    def _visit_contents(self, value: Any, label: str) -> None:
        self._visit_items(value, label)
        if isinstance(value, (collections.UserDict, collections.UserList, collections.ChainMap)):
            self._guard_item(vars(value), "maps" if "maps" in vars(value) else "data", label)
        elif isinstance(value, np.ndarray) and value.nbytes > MAX_ARRAY_BYTES:
            raise UnguardableError(f"the array `{label}` has more than {MAX_ARRAY_BYTES} bytes")
        mutable = (np.ndarray, set, bytearray, collections.deque, collections.OrderedDict)
        is_generator = type(value).__name__ in ("Generator", "RandomState", "Random")
        if isinstance(value, mutable) or (
            is_generator and objects.is_trusted(type(value).__module__)
        ):
            self.guards.append(
                Guard(_CALL, objects.has_fingerprint, value, objects.fingerprint(value), label)
            )

    def _visit_instance(self, value: object, label: str) -> None:
        kind = type(value)
        self._visit_class(kind)
        if records.form_of(kind) in (records.DATACLASS, records.SHARED_DATACLASS):
            self.guards.append(Guard(_CALL, isinstance, value, kind, label))
        if objects.is_trusted_class(kind) and kind.__name__ not in ("SimpleNamespace", "Namespace"):
            return
        attributes = getattr(value, "__dict__", None)
        if isinstance(attributes, dict):
            self._follow_attributes(attributes, label, objects.names_in_our_bases(kind))
        for base in kind.__mro__:
            if "__slots__" in vars(base):
                for name, slot in vars(base).items():
                    if isinstance(slot, types.MemberDescriptorType):
                        self._when_named(
                            name, functools.partial(self._guard_slot, value, slot, label)
                        )

    def _visit_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if base in self._seen_classes:
                continue
            self._seen_classes.add(base)
            if objects.is_trusted_class(base):
                continue
            is_ours = objects.package_of(base.__module__) == "mindcore"
            if not is_ours:
                self._guard_length(vars(base), base.__name__)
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

    def _follow_attributes(
        self,
        attributes: Mapping[str, object],
        label: str,
        known_to_us: frozenset[str] = frozenset(),
    ) -> None:
        self._guard_length(attributes, label)
        for name, value in list(attributes.items()):
            guard = functools.partial(self._guard_item, attributes, name, f"{label}.{name}")
            # That our optimizers mention `global_step` says nothing about a user's own counter.
            self._when_named(name, guard, by_user=name not in known_to_us and not callable(value))

    def _when_named(self, name: str, follow: Callable[[], None], by_user: bool = False) -> None:
        if self._follows_every_name or name in (self._user_names if by_user else self._names):
            follow()
        else:
            (self._waiting_for_user if by_user else self._waiting)[name].append(follow)

    def _guard_length(self, attributes: Mapping[str, object], label: str) -> None:
        """A new attribute may shadow an inherited one, or replace getattr's default."""
        self.guards.append(Guard(_LENGTH, attributes, None, len(attributes), label))

    def _guard_item(self, mapping: Mapping[str, object], name: str, label: str) -> None:
        value = mapping.get(name, name)
        self.guards.append(Guard(_ITEM, mapping, name, value, label))
        self._reach(value, label)

    def _guard_slot(self, owner: object, slot: Any, label: str) -> None:
        value = objects.slot_value(owner, slot)
        label = f"{label}.{slot.__name__}"
        self.guards.append(Guard(_CALL, objects.has_slot, (owner, slot), value, label))
        self._reach(value, label)
