"""Convolution and pooling."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .elementwise import narrowed, widened
from .structure import Ints


def _padded(x: Tensor, before: Ints, after: Ints, value: float = 0) -> Tensor:
    amounts = [n for pair in zip(before[::-1], after[::-1], strict=True) for n in pair]
    return functional.pad(x, amounts, value=value) if any(amounts) else x


def _split_padding(before: Ints, after: Ints) -> tuple[list[int], list[int], list[int]]:
    """What both sides share, which PyTorch's convolutions add themselves, and the two rests."""
    shared = list(map(min, before, after))
    first, last = ([n - m for n, m in zip(side, shared, strict=True)] for side in (before, after))
    return shared, first, last


def _spatial(namespace: Any, pattern: str, x: Tensor) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(namespace, pattern.format(x.dim() - 2))
    return function


def _conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    pad_before: Ints,
    pad_after: Ints,
    **geometry: Any,
) -> Tensor:
    shared, first, last = _split_padding(pad_before, pad_after)
    convolve = _spatial(functional, "conv{}d", x)
    y: Tensor = convolve(_padded(x, first, last), weight, padding=shared, **geometry)
    return y if bias is None else y + bias


def _conv_grad_input(
    dy: Tensor, weight: Tensor, shape: Ints, pad_before: Ints, pad_after: Ints, **geometry: Any
) -> Tensor:
    shared, first, last = _split_padding(pad_before, pad_after)
    padded = [*shape[:2], *map(sum, zip(shape[2:], first, last, strict=True))]
    adjoint = _spatial(torch.nn.grad, "conv{}d_input", dy)
    dx: Tensor = adjoint(padded, weight, dy, padding=shared, **geometry)
    return _padded(dx, [-n for n in first], [-n for n in last])


def _conv_grad_weight(
    x: Tensor, dy: Tensor, shape: Ints, pad_before: Ints, pad_after: Ints, **geometry: Any
) -> Tensor:
    shared, first, last = _split_padding(pad_before, pad_after)
    adjoint = _spatial(torch.nn.grad, "conv{}d_weight", x)
    dw: Tensor = adjoint(_padded(x, first, last), shape, dy, padding=shared, **geometry)
    return dw


# PyTorch's average pooling has no dilation, so window sums are convolutions with ones.
def _sum_pool(x: Tensor, window: Ints, **geometry: Any) -> Tensor:
    wide, channels = widened(x), x.shape[1]
    ones = torch.ones((channels, 1, *window), dtype=wide.dtype)
    return narrowed(_conv(wide, ones, groups=channels, **geometry), x.dtype)


def _sum_pool_grad(dy: Tensor, window: Ints, **geometry: Any) -> Tensor:
    wide, channels = widened(dy), dy.shape[1]
    ones = torch.ones((channels, 1, *window), dtype=wide.dtype)
    return narrowed(_conv_grad_input(wide, ones, groups=channels, **geometry), dy.dtype)


def _max_pool(
    x: Tensor, window: Ints, stride: Ints, dilation: Ints, pad_before: Ints, pad_after: Ints
) -> tuple[Tensor, Tensor]:
    def pooled(values: Tensor) -> Any:
        pool = _spatial(functional, "max_pool{}d", x)
        return pool(values, window, stride, 0, dilation, return_indices=True)

    padded = _padded(x, pad_before, pad_after, -math.inf)
    maxima, places = pooled(padded)
    # PyTorch takes a window's last NaN, and may take its padding in place of a real -inf. In both
    # cases the place is the first of the highest rank: NaN, then real, then padding.
    ranks = _padded(x.isnan().float(), pad_before, pad_after, -1)
    places = torch.where(maxima.isnan() | (maxima == -math.inf), pooled(ranks)[1], places)
    if padded is not x:
        plane = torch.arange(math.prod(x.shape[2:])).reshape(x.shape[2:])
        places = _padded(plane, pad_before, pad_after, -1).reshape(-1)[places]
    return maxima, places.int()


def _max_pool_grad(dy: Tensor, positions: Tensor, shape: Ints, **_geometry: Any) -> Tensor:
    size = math.prod(shape[2:])
    wide, positions = widened(dy).flatten(2), positions.flatten(2).long()
    inside = positions.clamp(0, size - 1)
    planes = torch.zeros((*shape[:2], size), dtype=wide.dtype)
    sums = planes.scatter_add(2, inside, torch.where(inside == positions, wide, 0))
    return narrowed(sums, dy.dtype).reshape(shape)


OPS: dict[str, Callable[..., Any]] = {
    "conv": _conv,
    "conv_grad_input": _conv_grad_input,
    "conv_grad_weight": _conv_grad_weight,
    "sum_pool": _sum_pool,
    "sum_pool_grad": _sum_pool_grad,
    "max_pool": _max_pool,
    "max_pool_grad": _max_pool_grad,
}
