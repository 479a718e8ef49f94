"""Convolution and pooling."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mindcore.aot.to_onnx.builder import Ints, Rule, Value, where
from mindcore.aot.to_onnx.structure import slice_of


class _Geometry(NamedTuple):
    stride: Ints
    dilation: Ints
    pad_before: Ints
    pad_after: Ints

    def attributes(self) -> dict[str, Ints]:
        pads = [*self.pad_before, *self.pad_after]
        return {"strides": self.stride, "dilations": self.dilation, "pads": pads}

    def room(self, sizes: Ints, window: Ints) -> NDArray[Any]:
        """How far a window can slide along each axis."""
        padded = np.add(sizes, self.pad_before) + self.pad_after
        return np.asarray(padded - np.subtract(window, 1) * self.dilation - 1)

    def pads_less_than(self, window: Ints) -> bool:
        """Runtimes pool only then."""
        return bool((np.maximum(self.pad_before, self.pad_after) < window).all())

    def sees_input(self, sizes: Ints, window: Ints) -> NDArray[Any]:
        """For each place of the window, whether it holds more than padding."""
        along_axes = []
        for axis, room in enumerate(self.room(sizes, window)):
            starts = np.arange(0, room + 1, self.stride[axis]) - self.pad_before[axis]
            taps = starts[:, None] + np.arange(window[axis]) * self.dilation[axis]
            along_axes.append(((taps >= 0) & (taps < sizes[axis])).any(axis=1))
        return np.asarray(functools.reduce(np.logical_and.outer, along_axes))


def _conv(
    x: Value, weight: Value, bias: Value | None = None, *, groups: int, **geometry: Ints
) -> Value:
    settings: dict[str, Any] = {"group": groups, **_Geometry(**geometry).attributes()}
    if bias is None:
        return x.op("Conv", weight, **settings)
    per_channel = (weight.shape[0], *[1] * (len(x.shape) - 2))
    if bias.shape in (per_channel, (1, *per_channel)):
        return x.op("Conv", weight, bias.reshape(per_channel[:1]), **settings)
    return x.op("Conv", weight, **settings) + bias


def _conv_grad_input(dy: Value, weight: Value, shape: Ints, groups: int, **geometry: Ints) -> Value:
    slide = _Geometry(**geometry)
    unreached = (slide.room(shape[2:], weight.shape[2:]) % slide.stride).tolist()
    settings: dict[str, Any] = {"group": groups, "output_padding": unreached, **slide.attributes()}
    return dy.op("ConvTranspose", weight, **settings)


def _conv_grad_weight(
    x: Value, dy: Value, shape: Ints, groups: int, stride: Ints, dilation: Ints, **padding: Ints
) -> Value:
    """A convolution in which examples and channels change places, as do stride and dilation."""
    batch, sizes, rank = x.shape[0], x.shape[2:], len(shape)
    swapped = [1, 0, *range(2, rank)]
    images = x.reshape([batch, groups, shape[1], -1]).transpose([2, 1, 0, 3])
    images = images.reshape([shape[1], groups * batch, *sizes])
    sums = _conv(
        images,
        dy.transpose(swapped),
        None,
        groups=groups,
        stride=dilation,
        dilation=stride,
        **padding,
    )
    return slice_of(sums.transpose(swapped), [0] * rank, shape, [1] * rank)


def _ones_for(x: Value, window: Ints) -> Value:
    return x.builder.filled([x.shape[1], 1, *window], 1, x.dtype)


def _sum_pool(x: Value, window: Ints, **geometry: Ints) -> Value:
    slide = _Geometry(**geometry)
    if not slide.pads_less_than(window):
        return _conv(x, _ones_for(x, window), None, groups=x.shape[1], **geometry)
    settings: dict[str, Any] = {"kernel_shape": window, **slide.attributes()}
    return x.op("AveragePool", count_include_pad=1, **settings) * math.prod(window)


def _sum_pool_grad(dy: Value, window: Ints, shape: Ints, **geometry: Ints) -> Value:
    return _conv_grad_input(dy, _ones_for(dy, window), shape, shape[1], **geometry)


def _max_pool(x: Value, window: Ints, **geometry: Ints) -> tuple[Value, Value]:
    slide, sizes, build = _Geometry(**geometry), x.shape[2:], x.builder
    settings: dict[str, Any] = {"kernel_shape": window, **slide.attributes()}
    places = build.iota(math.prod(sizes)).reshape(sizes)
    plane = math.prod(sizes)
    if not slide.pads_less_than(window):
        x = x.op("Pad", [0, 0, *slide.pad_before, 0, 0, *slide.pad_after], -math.inf)
        places = places.op("Pad", settings.pop("pads"), -1)
        plane = int(np.prod(np.add(sizes, slide.pad_before) + slide.pad_after))
    # Two nodes, as most graphs need no positions, and runtimes are faster without.
    maxima = x.op("MaxPool", **settings)
    found = build.node("MaxPool", [x], [x.dtype, np.dtype(np.int64)], **settings)[1]
    positions = places.reshape([plane]).op("Gather", found.op("Mod", plane))
    if (sees_input := slide.sees_input(sizes, window)).all():
        return maxima, positions
    is_real = build.constant(sees_input, bool)
    return where(is_real, maxima, -math.inf), where(is_real, positions, -1)


def _max_pool_grad(dy: Value, positions: Value, shape: Ints, **_geometry: Ints) -> Value:
    size, flat = math.prod(shape[2:]), [*shape[:2], -1]
    inside = (positions >= 0) & (positions < size)
    index, updates = (where(inside, x, 0).reshape(flat) for x in (positions, dy))
    planes = dy.builder.filled([*shape[:2], size], 0, dy.dtype)
    return planes.op("ScatterElements", index, updates, axis=2, reduction="add").reshape(shape)


RULES: dict[str, Rule] = {
    "conv": _conv,
    "conv_grad_input": _conv_grad_input,
    "conv_grad_weight": _conv_grad_weight,
    "sum_pool": _sum_pool,
    "sum_pool_grad": _sum_pool_grad,
    "max_pool": _max_pool,
    "max_pool_grad": _max_pool_grad,
}
