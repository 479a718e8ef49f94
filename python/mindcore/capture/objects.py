"""What the search for guards needs to know about Python's modules, code and mutable objects."""

from __future__ import annotations

import collections
import functools
import os
import random
import sys
import types
from typing import Any

import numpy as np

_STANDARD_LIBRARY = os.path.dirname(os.path.dirname(collections.__file__)) + os.sep


def host_random_state() -> object:
    """Differs after a draw from the global generators of Python or NumPy."""
    numpy_random = sys.modules.get("numpy.random")
    return random.getstate(), numpy_random and _generator_state(numpy_random)


def _generator_state(generator: Any) -> object:
    if hasattr(generator, "getstate"):
        return repr(generator.getstate())
    if not hasattr(generator, "get_state"):
        return repr(generator.bit_generator.state)
    state = generator.get_state(legacy=False)
    return state["has_gauss"], {k: np.asarray(v).tobytes() for k, v in state["state"].items()}


def fingerprint(subject: Any) -> object:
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


def has_fingerprint(subject: object, expected: object) -> bool:
    return fingerprint(subject) == expected


def has_slot(place: tuple[object, Any], expected: object) -> bool:
    return slot_value(*place) is expected


def slot_value(owner: object, slot: Any) -> object:
    try:
        return slot.__get__(owner)
    except AttributeError:
        return slot


def package_of(module_name: object) -> str:
    return module_name.partition(".")[0] if isinstance(module_name, str) else ""


def is_trusted(module_name: object) -> bool:
    """NumPy and the standard library, but not a user's package of the same name, such as `code`.

    Also pytest, through which an `assert` that it has rewritten would reach every other test.
    """
    package = package_of(module_name)
    if package not in sys.stdlib_module_names:
        return package in ("numpy", "_pytest")
    module = sys.modules.get(package)
    place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    return place is None or place.startswith(_STANDARD_LIBRARY)


def is_trusted_class(kind: type) -> bool:
    # A class that the standard library builds for a user, as make_dataclass does, is the user's.
    is_builtin = kind.__module__ == "builtins"
    exported = getattr(sys.modules.get(kind.__module__), "__dict__", {}).get(kind.__name__)
    return is_builtin or (is_trusted(kind.__module__) and exported is kind)


@functools.lru_cache(maxsize=4096)
def names_in(code: types.CodeType) -> frozenset[str]:
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names |= names_in(constant)
        elif isinstance(constant, str) and constant.isidentifier():
            names.add(constant)  # as in getattr(self, "scale")
    return frozenset(names)


def names_in_our_bases(kind: type) -> frozenset[str]:
    """The attributes of an instance that mindcore's own code can know of."""
    ours = (base for base in kind.__mro__ if package_of(base.__module__) == "mindcore")
    return _names_in_classes(tuple(ours))


@functools.lru_cache(maxsize=256)
def _names_in_classes(classes: tuple[type, ...]) -> frozenset[str]:
    names: set[str] = set()
    for kind in classes:
        names |= vars(kind).keys()
        for member in vars(kind).values():
            function = member.fget if isinstance(member, property) else member
            if isinstance(function, types.FunctionType):
                names |= names_in(function.__code__)
    return frozenset(names)
