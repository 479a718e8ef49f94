"""Splits a call into the tensors that a graph takes and the key that selects the graph."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from mindcore import _C
from mindcore.common import tree
from mindcore.common.dtype import Type
from mindcore.common.tensor import Tensor

_BY_VALUE = (type(None), bool, int, str, bytes, range, type(...), Type, np.dtype, enum.Enum)


def is_constant(leaf: object) -> bool:
    """True for a value that cannot change, so that a graph may be specialised to it."""
    return isinstance(leaf, (*_BY_VALUE, float, complex, np.generic))


class Arguments:
    """Plain tensors count by shape and dtype, constants by value, and the rest by identity.

    The rest includes Parameters, and tensors that have been given attributes: the function sees
    those themselves, as it sees the ones that it closes over.
    """

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.args, self.kwargs = args, kwargs
        self._leaves, self._structure = tree.flatten((args, kwargs))
        self.tensors: list[Tensor] = []
        self._places: dict[int, int] = {}  # in `tensors`, by id: one that is passed twice is one
        self.objects: list[object] = []
        parts: list[Any] = [self._structure]
        for leaf in self._leaves:
            if type(leaf) is Tensor and not leaf.__dict__:
                place = self._places.setdefault(id(leaf), len(self.tensors))
                if place == len(self.tensors):
                    self.tensors.append(leaf)
                parts.append((place, leaf.shape, leaf.dtype, leaf.device))
            elif is_constant(leaf):
                # repr tells -0.0 from 0.0, and makes NaN equal itself.
                parts.append((type(leaf), leaf if isinstance(leaf, _BY_VALUE) else repr(leaf)))
            else:
                self.objects.append(leaf)
                parts.append(id(leaf))
        self.key = tuple(parts)

    def with_tensors(self, tensors: Sequence[Tensor]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Copies of the arguments, with other tensors in the places of ours."""
        places = self._places
        leaves = [tensors[places[id(x)]] if id(x) in places else x for x in self._leaves]
        args, kwargs = tree.unflatten(self._structure, leaves)
        return args, kwargs

    def changed_name(self, other_key: tuple[Hashable, ...], function: Callable[..., Any]) -> str:
        """The name of the first argument in which this call differs from an earlier one."""
        if self.key[0] != other_key[0]:
            return "the structure of the arguments"
        try:
            names = list(inspect.signature(function).parameters)
        except (TypeError, ValueError):
            names = []
        names += [f"argument {position}" for position in range(len(names), len(self.args))]
        named = [*zip(names, self.args, strict=False), *self.kwargs.items()]
        owners = [name for name, value in named for _ in tree.flatten(value)[0]]
        parts = zip(owners, self.key[1:], other_key[1:], strict=True)
        return next((f"`{name}`" for name, ours, theirs in parts if ours != theirs), "the device")


class ContainerWatch:
    """The traced function gets copies of list and dict arguments. This carries its edits back."""

    def __init__(self, originals: object, copies: object) -> None:
        self._pairs = list(_mutable_pairs(originals, copies))

    def carry_back(self) -> bool:
        """Returns whether there were edits."""
        edited = [pair for pair in self._pairs if _identities(pair[1]) != _identities(pair[2])]
        original_of = {id(copy): original for original, copy, _ in self._pairs}
        for original, copy, _ in edited:
            original.clear()
            if isinstance(copy, dict):
                original.update({key: original_of.get(id(x), x) for key, x in copy.items()})
            else:
                original.extend(original_of.get(id(x), x) for x in copy)
        self._pairs.clear()
        return bool(edited)


def _mutable_pairs(original: Any, copy: Any) -> Iterator[tuple[Any, Any, Any]]:
    if original is copy or isinstance(copy, _C.TensorBase):
        return
    if not isinstance(copy, tuple):
        yield original, copy, copy.copy()
    children = (original.values(), copy.values()) if isinstance(copy, dict) else (original, copy)
    for pair in zip(*children, strict=True):
        yield from _mutable_pairs(*pair)


def _identities(container: Any) -> list[object]:
    if isinstance(container, dict):
        return [(key, id(value)) for key, value in container.items()]
    return [id(item) for item in container]
