"""Views, reductions, indexing and matrix products."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .elementwise import narrowed, widened

Ints = Sequence[int]


def dense(x: Tensor) -> Tensor:
    """A result, which shares no memory with an input or another result."""
    return x.clone(memory_format=torch.contiguous_format)


def extremes(index: Tensor) -> Tensor:
    return torch.stack([index.min(), index.max()]).long()


def _same(x: Tensor) -> Tensor:
    return x


def _ascending(start: int, size: int, step: int) -> tuple[int, int, int]:
    """The start, end and step of a window, taken from its low end."""
    ends = start, start + (size - 1) * step
    return min(ends), max(ends) + 1, abs(step)


def _backward_axes(step: Ints) -> list[int]:
    return [axis for axis, each in enumerate(step) if each < 0]


def _slice(x: Tensor, start: Ints, size: Ints, step: Ints) -> Tensor:
    x = x[tuple(slice(*_ascending(*each)) for each in zip(start, size, step, strict=True))]
    return x.flip(axes) if (axes := _backward_axes(step)) else x


def _update_slice(x: Tensor, update: Tensor, start: Ints, step: Ints) -> Tensor:
    def pasted(base: Tensor, axis: int) -> Tensor:
        if axis == base.dim():
            return update.flip(axes) if (axes := _backward_axes(step)) else update
        if update.shape[axis] == base.shape[axis]:
            return pasted(base, axis + 1)
        window = _ascending(start[axis], update.shape[axis], step[axis])
        part = base[(slice(None),) * axis + (slice(*window),)]
        return torch.slice_scatter(base, pasted(part, axis + 1), axis, *window)

    return pasted(x, 0)


def _summable(x: Tensor) -> Tensor:
    """Sums of Bool are those of integers, and then "not zero"."""
    return x.int() if x.dtype == torch.bool else widened(x)


def _reduction(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduced(x: Tensor, axes: Ints) -> Tensor:
        # To PyTorch, no axes would mean all.
        return narrowed(reduce(_summable(x), axes, keepdim=True), x.dtype) if axes else x

    return reduced


def _product(x: Tensor, axes: Ints, keepdim: bool) -> Tensor:
    for axis in axes:
        x = x.prod(axis, keepdim=keepdim)
    return x


def _argsort(x: Tensor, axis: int, descending: int, count: int) -> Tensor:
    order = torch.sort(_summable(x), stable=True, dim=axis, descending=bool(descending))[1]
    return order.narrow(axis, 0, count)


def _clamped(index: Tensor, size: int, wrap: int) -> Tensor:
    index = narrowed(index, torch.int64)
    return (torch.where(index < 0, index + size, index) if wrap else index).clamp(0, size - 1)


def _gather(x: Tensor, index: Tensor, axis: int, wrap: int) -> Tensor:
    return x.gather(axis, _clamped(index, x.shape[axis], wrap))


def _scatter(
    x: Tensor, index: Tensor, updates: Tensor, axis: int, wrap: int, accumulate: int
) -> Tensor:
    index = _clamped(index, x.shape[axis], wrap)
    if accumulate:
        return narrowed(_summable(x).scatter_add(axis, index, _summable(updates)), x.dtype)
    # Of several stores to one element the last must win, and PyTorch lets any.
    order = torch.arange(index.shape[axis]).reshape(-1, *[1] * (x.dim() - 1 - axis))
    last = torch.full(x.shape, -1).scatter_reduce(axis, index, order.expand(index.shape), "amax")
    return torch.where(last < 0, x, updates.gather(axis, last.clamp(min=0)))


def _matmul(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    return a @ b if bias is None else a @ b + bias


OPS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("identity", "copy", "barrier", "stop_gradient"), _same),
    "reshape": lambda x, shape: x.reshape(shape),
    "transpose": lambda x, permutation: x.permute(permutation),
    "broadcast_to": lambda x, shape: x.expand(shape),
    "diagonal": lambda x, axes: x.diagonal(0, *axes).movedim(-1, axes[0]),
    "slice": _slice,
    "update_slice": _update_slice,
    "concat": lambda *parts, axis: torch.cat(parts, axis),
    "reduce_sum": _reduction(torch.sum),
    "reduce_prod": _reduction(_product),
    "reduce_max": _reduction(torch.amax),
    "reduce_min": _reduction(torch.amin),
    "cumsum": lambda x, axis: narrowed(_summable(x).cumsum(axis), x.dtype),
    "argsort": _argsort,
    "gather": _gather,
    "scatter": _scatter,
    "iota": lambda size: torch.arange(0, size),
    "matmul": _matmul,
}
