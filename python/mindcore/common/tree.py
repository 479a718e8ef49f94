"""Takes nested tuples, lists and dicts apart into leaves, and puts them back together."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

MAX_DEPTH = 64

# None for a leaf; else the container's type, a dict's keys, and the children. It is hashable.
# Keys come with their types, because 1 == 1.0.
Structure: TypeAlias = "tuple[type, tuple[Any, ...], tuple[Structure, ...]] | None"


def flatten(tree: object) -> tuple[list[Any], Structure]:
    """The leaves from left to right, and what `unflatten` needs to rebuild the rest."""
    leaves: list[Any] = []
    return leaves, _take_apart(tree, leaves, 0)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """New containers of that structure, around these leaves."""
    return _put_together(structure, iter(leaves))


def map_leaves(function: Callable[[Any], Any], tree: object) -> Any:
    """The same structure, with `function` applied to every leaf."""
    leaves, structure = flatten(tree)
    return unflatten(structure, map(function, leaves))


def _take_apart(tree: Any, leaves: list[Any], depth: int) -> Structure:
    kind = type(tree)
    if kind is dict or kind is OrderedDict:
        keys, children = tuple([(key, type(key)) for key in tree]), tree.values()
    elif kind is list or kind is tuple or (isinstance(tree, tuple) and hasattr(kind, "_make")):
        keys, children = (), tree
    else:
        leaves.append(tree)
        return None
    if depth == MAX_DEPTH:
        raise ValueError(f"containers are nested more than {MAX_DEPTH} deep, or hold themselves")
    return kind, keys, tuple([_take_apart(child, leaves, depth + 1) for child in children])


def _put_together(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    items = [_put_together(child, leaves) for child in children]
    if issubclass(kind, dict):
        return kind((key, item) for (key, _), item in zip(keys, items, strict=True))
    build: Callable[[list[Any]], Any] = getattr(kind, "_make", kind)
    return build(items)
