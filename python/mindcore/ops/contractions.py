"""einsum and tensordot, as contractions of two tensors at a time."""

from __future__ import annotations

import collections
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from mindcore import _C
from mindcore.common import dtype as mstype
from mindcore.common import lazy
from mindcore.ops import blocks, checks, creation, subscripts
from mindcore.ops.checks import Ints, Shape

if TYPE_CHECKING:
    from mindcore.common.tensor import Tensor

MAX_OPERANDS = 1024
CACHED_ORDERS = 256

Modes: TypeAlias = tuple[int, ...]  # a number for each axis


class _Step(NamedTuple):
    """Its result joins the list of tensors, which starts with the operands."""

    first: int
    second: int
    modes: Modes


class _Recipe(NamedTuple):
    """Axes of size 1 have no mode, which is all that broadcasting takes."""

    given: list[Modes]  # of each operand
    needed: list[Modes]  # those that another operand or the output has too
    steps: list[_Step]
    output: Modes
    shape: Shape


def einsum(equation: str | Tensor, *operands: Any) -> Tensor:
    """Sum products of the operands' elements, as NumPy's einsum does.

    `einsum("bij,bjk->bik", x, y)` gives each axis a letter, and sums over the letters that the
    output lacks. Without `->`, the output has the letters that occur once, sorted. `...` stands for
    any axes, a repeated letter takes a diagonal, and a size of 1 broadcasts. In the other form,
    `einsum(x, [0, 1], y, [1, 2], [0, 2])`, lists of ints follow their operands.
    """
    if not isinstance(equation, _C.TensorBase):
        return _evaluate("einsum", subscripts.parse("einsum", equation), operands)
    if not operands:
        raise TypeError("einsum: needs an equation first, or a sublist after each operand")
    tensors, sublists = [equation, *operands[1::2]], operands[::2]
    output = tensors.pop() if len(tensors) > len(sublists) else None
    return _evaluate("einsum", subscripts.from_sublists("einsum", sublists, output), tensors)


def tensordot(a: Tensor, b: Tensor, axes: int | Sequence[Ints] = 2) -> Tensor:
    """Sum products over a's last and b's first `axes` axes, or over a pair of lists of axes.

    The result has the other axes of a, and then those of b.
    """
    return _tensordot("tensordot", a, b, axes)


def tensor_dot(x1: Tensor, x2: Tensor, axes: int | Sequence[Ints]) -> Tensor:
    """The same as `tensordot`."""
    return _tensordot("tensor_dot", x1, x2, axes)


def _tensordot(name: str, a: Tensor, b: Tensor, axes: object) -> Tensor:
    left, right = checks.shape_of(name, a), checks.shape_of(name, b)
    if not isinstance(axes, tuple | list):
        count = checks.integer(name, "axes", axes, 0)
        if count > min(len(left), len(right)):
            raise ValueError(f"{name}: cannot sum over {count} axes of {left} and {right}")
        axes = range(-count, 0), range(count)
    if len(axes) != 2:
        raise ValueError(f"{name}: axes must be an int or a pair, but is {axes}")
    in_a, in_b = checks.axes_in(name, axes[0], left), checks.axes_in(name, axes[1], right)
    if [left[axis] for axis in in_a] != [right[axis] for axis in in_b]:
        raise ValueError(
            f"{name}: the axes {in_a} of the shape {left} do not match "
            f"the axes {in_b} of the shape {right}"
        )
    partners = dict(zip(in_b, in_a, strict=True))
    b_labels = tuple(partners.get(axis, len(left) + axis) for axis in range(len(right)))
    return _evaluate(name, subscripts.Equation((tuple(range(len(left))), b_labels), None), (a, b))


def _evaluate(name: str, equation: subscripts.Equation, operands: Sequence[Tensor]) -> Tensor:
    dtype = _common_dtype(name, operands)
    recipe = _recipe(name, equation, tuple([x.shape for x in operands]))
    if any(x.size == 0 for x in operands):  # No term at all, so not even a NaN counts.
        return _C.call_beside(operands[0], creation.zeros, recipe.shape, dtype)
    # Each is taken out when it is used, which frees the intermediate results.
    waiting = {
        i: (_reduced(x, dtype, recipe.given[i], needed), needed)
        for i, (x, needed) in enumerate(zip(operands, recipe.needed, strict=True))
    }
    for i, (first, second, modes) in enumerate(recipe.steps, len(operands)):
        waiting[i] = _pair(*waiting.pop(first), *waiting.pop(second), modes), modes
    ((result, modes),) = waiting.values()
    return blocks.finish(_aligned(result, modes, recipe.output), recipe.shape)


def _common_dtype(name: str, operands: Sequence[Tensor]) -> mstype.Type:
    dtype = mstype.bool_
    for i, x in enumerate(operands):
        if not isinstance(x, _C.TensorBase):
            raise TypeError(f"{name}: operand {i} must be a Tensor, but is {type(x).__name__}")
        if x.device != operands[0].device:
            raise ValueError(
                f"{name}: operand {i} is on {x.device}, but operand 0 on {operands[0].device}"
            )
        try:
            dtype = mstype.all_types[_C.promote(dtype.code, x.dtype.code)]
        except TypeError as error:
            raise TypeError(f"{name}: operand {i}: {error}") from None
    return dtype


@functools.lru_cache(maxsize=CACHED_ORDERS)
def _recipe(name: str, equation: subscripts.Equation, shapes: tuple[Shape, ...]) -> _Recipe:
    if len(shapes) > MAX_OPERANDS:
        raise ValueError(f"{name}: got {len(shapes)} operands, but the limit is {MAX_OPERANDS}")
    inputs, output_labels, sizes = subscripts.bind(name, equation, shapes)
    numbers = {label: number for number, label in enumerate(sizes)}
    given = [
        tuple(numbers[label] for label, size in zip(labels, shape, strict=True) if size != 1)
        for labels, shape in zip(inputs, shapes, strict=True)
    ]
    output = tuple(numbers[label] for label in output_labels if sizes[label] != 1)
    users = collections.Counter(mode for modes in [*given, output] for mode in set(modes))
    needed = [tuple(mode for mode in dict.fromkeys(modes) if users[mode] > 1) for modes in given]
    extents = list(sizes.values())
    steps = [] if 0 in extents else _steps(name, needed, output, extents, users)
    shape = checks.new_shape(name, [sizes[label] for label in output_labels])
    return _Recipe(given, needed, steps, output, shape)


def _order(inputs: list[Modes], output: Modes, extents: list[int]) -> list[tuple[int, int]]:
    """Pairs of positions in the list of operands, which each pair's result joins."""
    if len(inputs) < 3:
        return [(0, 1)] * (len(inputs) - 1)
    opt_einsum = lazy.import_unseen_by_jit("opt_einsum")  # Few programs get here.
    *terms, result = ("".join(map(opt_einsum.get_symbol, x)) for x in [*inputs, output])
    shapes = [[extents[mode] for mode in modes] for modes in inputs]
    # The search is exhaustive for a few operands, and greedy for many.
    strategy = "auto" if len(inputs) <= 8 else "greedy"
    path, _ = opt_einsum.contract_path(
        f"{','.join(terms)}->{result}", *shapes, shapes=True, optimize=strategy
    )
    waiting, pairs = list(range(len(inputs))), []
    for positions in path:
        first, *others = [waiting.pop(position) for position in sorted(positions, reverse=True)]
        for other in others:
            pairs.append((other, first))
            first = len(inputs) + len(pairs) - 1
        waiting.append(first)
    return pairs


def _steps(
    name: str,
    inputs: list[Modes],
    output: Modes,
    extents: list[int],
    users: collections.Counter[int],
) -> list[_Step]:
    steps: list[_Step] = []
    tensors = list(inputs)
    for first, second in _order(inputs, output, extents):
        a, b = tensors[first], tensors[second]
        users.subtract(set(a) & set(b))
        modes = tuple(mode for mode in dict.fromkeys(a + b) if users[mode] > 1)
        if len(modes) > subscripts.MAX_RANK:
            raise ValueError(
                f"{name}: an intermediate result would have {len(modes)} axes, "
                f"but the limit is {subscripts.MAX_RANK}"
            )
        if len(steps) == len(inputs) - 2:
            modes = output
        if not set(a) <= set(modes):
            modes = _C.cheapest_order(a, b, modes)
        steps.append(_Step(first, second, modes))
        tensors.append(modes)
    return steps


def _reshaped(x: Tensor, shape: Shape) -> Tensor:
    return x if x.shape == shape else _C.ops.reshape(x, shape=shape)


def _squeezed(x: Tensor) -> Tensor:
    return _reshaped(x, tuple([size for size in x.shape if size != 1]))


def _reduced(x: Tensor, dtype: mstype.Type, given: Modes, needed: Modes) -> Tensor:
    """Take the diagonals, and sum over what no other tensor has."""
    x, modes = _squeezed(x), list(given)
    for axis in reversed(range(len(modes))):
        if (first := modes.index(modes[axis])) != axis:
            x = _C.ops.diagonal(x, axes=(first, axis))
            del modes[axis]
    x = blocks.cast(x, dtype)
    summed = [axis for axis, mode in enumerate(modes) if mode not in needed]
    return _squeezed(_C.ops.reduce_sum(x, axes=summed)) if summed else x


def _aligned(x: Tensor, modes: Modes, wanted: Modes) -> Tensor:
    """A view with the wanted modes, of size 1 where x lacks one."""
    if modes == wanted:
        return x
    sizes = dict(zip(modes, x.shape, strict=True))
    x = _C.ops.transpose(x, permutation=[modes.index(mode) for mode in wanted if mode in sizes])
    return _reshaped(x, tuple([sizes.get(mode, 1) for mode in wanted]))


def _pair(a: Tensor, a_modes: Modes, b: Tensor, b_modes: Modes, modes: Modes) -> Tensor:
    if all(mode in modes for mode in a_modes):  # Nothing is summed, and a plain product can fuse.
        return _C.ops.mul(_aligned(a, a_modes, modes), _aligned(b, b_modes, modes))
    if a.dtype is mstype.bool_:  # A count of true terms never rounds to zero.
        return _pair(blocks.widen(a), a_modes, blocks.widen(b), b_modes, modes) != 0
    return _C.ops.contract(a, b, a_modes=a_modes, b_modes=b_modes, out_modes=modes)
