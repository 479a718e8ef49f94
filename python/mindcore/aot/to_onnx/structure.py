"""Views, reductions, indexing, matrix products and random bits."""

from __future__ import annotations

import functools
import math

import numpy as np

from mindcore.aot.to_onnx.builder import Ints, Rule, Value, where

_LEAST = -(2**63)


def slice_of(x: Value, start: Ints, size: Ints, step: Ints) -> Value:
    if tuple(size) == x.known_shape and min(step, default=1) > 0:
        return x
    ends = [first + count * each for first, count, each in zip(start, size, step, strict=True)]
    ends = [end if end >= 0 else _LEAST for end in ends]  # ONNX counts -1 from the other side.
    return x.op("Slice", start, ends, range(len(size)), step).shaped(size)


def _replaced(values: Ints, axis: int, value: int) -> list[int]:
    return [*values[:axis], value, *values[axis + 1 :]]


def _narrow(x: Value, axis: int, start: int, size: int, step: int = 1) -> Value:
    rank = len(x.shape)
    starts, steps = _replaced([0] * rank, axis, start), _replaced([1] * rank, axis, step)
    return slice_of(x, starts, _replaced(x.shape, axis, size), steps)


def _concat(*parts: Value, axis: int) -> Value:
    first, *others = (part for part in parts if 0 not in part.shape)
    return first.op("Concat", *others, axis=axis)


def _update_slice(x: Value, update: Value, start: Ints, step: Ints, axis: int = 0) -> Value:
    if 0 in update.shape:
        return x
    if axis == len(x.shape):
        return update
    first, count, size = start[axis], update.shape[axis], x.shape[axis]
    old = _narrow(x, axis, first, count, step[axis])
    new = _update_slice(old, update, start, step, axis + 1)
    if old is x:
        return new
    if step[axis] == 1:
        after = _narrow(x, axis, first + count, size - first - count)
        return _concat(_narrow(x, axis, 0, first), new, after, axis=axis).shaped(x.shape)
    sources = np.arange(size)
    sources[first + step[axis] * np.arange(count)] = size + np.arange(count)
    return _concat(x, new, axis=axis).op("Gather", sources, axis=axis).shaped(x.shape)


def _diagonal(x: Value, axes: Ints) -> Value:
    others = [axis for axis in range(len(x.shape)) if axis not in axes]
    size, last = x.shape[axes[0]], len(others)
    flat = x.transpose([*others, *axes]).reshape([*(x.shape[axis] for axis in others), size**2])
    picked = _narrow(flat, last, 0, size, size + 1)
    return picked.transpose([*range(axes[0]), last, *range(axes[0], last)])


def ordered(x: Value) -> Value:
    """Values in the same order, of a dtype that runtimes can search and sort."""
    return x.signed() ^ _LEAST if x.dtype == np.uint64 else x


def holds_nan(x: Value, axes: Ints) -> Value:
    return x.is_nan().cast(np.int32).op("ReduceMax", axes).cast(bool)


def _cumsum(x: Value, axis: int) -> Value:
    return x.signed().op("CumSum", x.builder.constant(axis, np.int64)).shaped(x.shape)


def _integer_sum(x: Value, axis: int) -> Value:
    return _narrow(_cumsum(x, axis), axis, x.shape[axis] - 1, 1)


def _integer_product(x: Value, axis: int) -> Value:
    if (size := x.shape[axis]) == 1:
        return x
    first, second = (_narrow(x, axis, start, size // 2) for start in (0, size // 2))
    product = _integer_product((first * second).shaped(first.shape), axis)
    return (product * _narrow(x, axis, size - 1, 1)).shaped(product.shape) if size % 2 else product


def _total(kind: str, of_integers: Rule) -> Rule:
    """ONNX Runtime may reduce integers in floating point, which rounds and does not wrap."""

    def reduced(x: Value, axes: Ints) -> Value:
        return x.op(kind, axes) if x.is_float and axes else functools.reduce(of_integers, axes, x)

    return reduced


def _extreme(which: str) -> Rule:
    def reduced(x: Value, axes: Ints) -> Value:
        if not axes:  # To ONNX, no axes would mean all.
            return x
        if x.is_float:
            return where(holds_nan(x, axes), math.nan, x.op(f"Reduce{which}", axes))
        if x.dtype == np.int32:
            return x.op(f"Reduce{which}", axes)
        for axis in axes:  # ONNX Runtime's ReduceMax and ReduceMin err on Int64 from 2**31 on.
            position = ordered(x).op(f"Arg{which}", dtype=np.int64, axis=axis)
            x = x.op("GatherElements", position, axis=axis)
        return x

    return reduced


def _argsort(x: Value, axis: int, descending: int, count: int) -> Value:
    def order_of(keys: Value, taken: int) -> Value:
        inputs, dtypes = [keys, keys.operand([taken])], [keys.dtype, np.dtype(np.int64)]
        return x.builder.node("TopK", inputs, dtypes, axis=axis, largest=descending)[1]

    if not x.is_float:
        return order_of(ordered(x), count)
    # TopK is stable, but has no place for NaN. A second sort puts it above the numbers.
    is_nan = x.is_nan()
    order = order_of(where(is_nan, 0, x), x.shape[axis])
    ranks = is_nan.cast(np.int32).op("GatherElements", order, axis=axis)
    return order.op("GatherElements", order_of(ranks, count), axis=axis)


def _gather(x: Value, index: Value, axis: int, wrap: int) -> Value:
    """ONNX always wraps. Whole slices, as of an embedding, need no index for each element."""
    count, source = index.shape[axis], index.unexpanded or index
    lined_up = (1,) * (len(x.shape) - len(source.shape)) + source.shape
    if lined_up[axis] == math.prod(lined_up) == count:
        return x.op("Gather", source.reshape([count]), axis=axis)
    return x.op("GatherElements", index, axis=axis)


def _scatter(
    x: Value, index: Value, updates: Value, axis: int, wrap: int, accumulate: int
) -> Value:
    if 0 in index.shape:
        return x
    if accumulate:
        return x.op("ScatterElements", index, updates, axis=axis, reduction="add")
    # Of several stores to one element the last must win, and ONNX lets any.
    count, build = index.shape[axis], x.builder
    order = build.iota(count).reshape(_replaced([1] * len(x.shape), axis, count))
    last = build.filled(x.shape, -1, np.int64).op(
        "ScatterElements", index, order.broadcast_to(index.shape), axis=axis, reduction="max"
    )
    return where(last < 0, x, updates.op("GatherElements", last, axis=axis))


def _matmul(a: Value, b: Value, bias: Value | None = None) -> Value:
    product = a.op("MatMul", b)
    return product if bias is None else product + bias


def _random_bits(state: Value, shape: Ints) -> Value:
    """Philox-4x32-10. Each word lies in the low half of a UInt64, where a product of two fits."""

    def low(x: Value) -> Value:
        return x & 0xFFFFFFFF

    def high(x: Value) -> Value:
        return x.op("BitShift", 32, direction="RIGHT")

    count = math.prod(shape)
    blocks = (count + 3) // 4
    seed, stream = (_narrow(state.cast(np.uint64), 0, i, 1) for i in range(2))
    block = state.builder.iota(blocks).cast(np.uint64).reshape([blocks, 1])
    words = [low(block), high(block), low(stream), high(stream)]
    for turn in range(10):
        first, second = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        keys = low(seed + turn * 0x9E3779B9), low(high(seed) + turn * 0xBB67AE85)
        words = [
            *(high(second) ^ words[1] ^ keys[0], low(second)),
            *(high(first) ^ words[3] ^ keys[1], low(first)),
        ]
    mixed = words[0].op("Concat", *words[1:], axis=1).reshape([4 * blocks])
    return _narrow(mixed, 0, 0, count).reshape(shape)


# These only move elements, so they take any dtype as it is.
MOVES: dict[str, Rule] = {
    **dict.fromkeys(("identity", "copy", "barrier", "stop_gradient"), lambda x: x),
    "reshape": Value.reshape,
    "transpose": Value.transpose,
    "broadcast_to": Value.broadcast_to,
    "diagonal": _diagonal,
    "slice": slice_of,
    "update_slice": _update_slice,
    "concat": _concat,
    "gather": _gather,
}

RULES: dict[str, Rule] = {
    **MOVES,
    "reduce_sum": _total("ReduceSum", _integer_sum),
    "reduce_prod": _total("ReduceProd", _integer_product),
    "reduce_max": _extreme("Max"),
    "reduce_min": _extreme("Min"),
    "cumsum": _cumsum,
    "argsort": _argsort,
    "scatter": _scatter,
    "matmul": _matmul,
    "random_bits": _random_bits,
}
