"""Splits a call into the tensors that a graph takes and the key that selects the graph."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from mindcore import _C
from mindcore.common import records, tree
from mindcore.common.dtype import Type
from mindcore.common.tensor import Tensor

_BY_VALUE = (type(None), bool, int, str, bytes, range, type(...), Type, np.dtype, enum.Enum)


def is_constant(leaf: object) -> bool:
    """True for a value that cannot change, so that a graph may be specialised to it."""
    return isinstance(leaf, (*_BY_VALUE, float, complex, np.generic))


class Arguments:
    """Plain tensors count by shape and dtype, constants by value, and the rest by identity.

    The rest includes Parameters, tensors that have been given attributes, and dataclasses that are
    neither frozen nor registered: the function sees those themselves, like its closure.
    """

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.args, self.kwargs = args, kwargs
        self._parts: tuple[Hashable, ...] | None = None
        self.key: Hashable
        self.tensors: list[Tensor]
        # The usual call needs no more than this until it is traced.
        if not kwargs and (plain := _C.split_plain(args)) is not None:
            self.key, self.tensors = plain
        else:
            self.key = self.parts()

    def parts(self) -> tuple[Hashable, ...]:
        """What the key stands for: the structure, and then each leaf."""
        if self._parts is not None:
            return self._parts
        self._leaves, self._structure = tree.flatten(
            (self.args, self.kwargs), shared_as_leaves=True
        )
        self.tensors = []
        self._places: dict[int, int] = {}  # in `tensors`, by id: one that is passed twice is one
        self._objects: list[object] = []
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
                self._objects.append(leaf)
                parts.append(id(leaf))
        self._parts = tuple(parts)
        return self._parts

    @property
    def objects(self) -> list[object]:
        """What counts by identity. The containers' classes do: their methods can read state."""
        self.parts()
        return [*self._objects, *filter(records.form_of, tree.container_types(self._structure))]

    def with_tensors(self, tensors: Sequence[Tensor]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Copies of the arguments, with other tensors in the places of ours."""
        self.parts()
        places = self._places
        leaves = [tensors[places[id(x)]] if id(x) in places else x for x in self._leaves]
        args, kwargs = tree.unflatten(self._structure, leaves)
        return args, kwargs

    def changed_name(self, other_parts: tuple[Hashable, ...], function: Callable[..., Any]) -> str:
        """The name of the first argument in which this call differs from an earlier one."""
        if self.parts()[0] != other_parts[0]:
            return "the structure of the arguments"
        try:
            names = list(inspect.signature(function).parameters)
        except (TypeError, ValueError):
            names = []
        names += [f"argument {position}" for position in range(len(names), len(self.args))]
        named = [*zip(names, self.args, strict=False), *self.kwargs.items()]
        paths = [
            path
            for name, value in named
            for path in tree.paths(tree.flatten(value, shared_as_leaves=True)[1], name)
        ]
        for path, leaf, ours, theirs in zip(
            paths, self._leaves, self.parts()[1:], other_parts[1:], strict=True
        ):
            if ours != theirs:
                is_dataclass = records.form_of(type(leaf)) is records.SHARED_DATACLASS
                return f"`{path}`" + " (its class lacks register_pytree_dataclass)" * is_dataclass
        return "the device"


class ContainerWatch:
    """The traced function gets copies of container arguments. This carries its edits back."""

    def __init__(self, originals: object, copies: object) -> None:
        structure = tree.flatten(originals, shared_as_leaves=True)[1]
        pairs = zip(*(tree.containers(x, structure) for x in (originals, copies)), strict=True)
        self._pairs = [
            (original, copy, tree.children_of(copy))
            for original, copy in pairs
            if not isinstance(copy, tuple)
        ]

    def carry_back(self) -> bool:
        """Returns whether there were edits."""
        original_of = {id(copy): original for original, copy, _ in self._pairs}
        has_edits = False
        for original, copy, before in self._pairs:
            now = tree.children_of(copy)
            if _identities(now) != _identities(before):
                has_edits = True
                _refill(original, {key: original_of.get(id(x), x) for key, x in now.items()})
        self._pairs.clear()
        return has_edits


def _identities(children: dict[Any, Any]) -> list[object]:
    return [(key, id(value)) for key, value in children.items()]


def _refill(container: Any, children: dict[Any, Any]) -> None:
    if isinstance(container, list):
        container[:] = children.values()
    elif isinstance(container, dict):
        container.clear()
        container.update(children)
    else:
        records.set_attributes(container, children)
