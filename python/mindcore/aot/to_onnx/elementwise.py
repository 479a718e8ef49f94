"""Elementwise ops, with mindcore's results where ONNX's are undefined."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from mindcore.aot.to_onnx.builder import Rule, Value, where

_SAME_NAME = "Abs Exp Log Sqrt Sin Cos Tan Asin Acos Atan Tanh Sigmoid Erf Floor Ceil Round"


def _single(kind: str) -> Rule:
    return lambda x, *others: x.op(kind, *others)


def _sign(x: Value) -> Value:
    if x.is_float:
        return where(x.is_nan(), x, x.op("Sign"))
    return (x > 0).cast(x.dtype) - (x < 0).cast(x.dtype)


def _maximum(a: Value, b: Value | int) -> Value:
    return a.op("Max", b) if a.is_float else where(a > b, a, b)


def _minimum(a: Value, b: Value) -> Value:
    return a.op("Min", b) if a.is_float else where(a < b, a, b)


def _log1p(x: Value) -> Value:
    # The second factor undoes the rounding of the sum.
    rounded = x + 1
    corrected = rounded.op("Log") * (x / (rounded - 1))
    return where(rounded.equals(1) | x.equals(math.inf), x, corrected)


def _has_sign_bit(x: Value) -> Value:
    return (x < 0) | (x.op("Reciprocal") < 0)


def _atan2(a: Value, b: Value) -> Value:
    # Two zeros and two infinities have no quotient.
    slope = where(a.op("Abs").equals(b.op("Abs")), a.op("Sign") * b.op("Sign"), a / b)
    angle = slope.op("Atan")
    return where(_has_sign_bit(b), where(_has_sign_bit(a), angle - math.pi, angle + math.pi), angle)


def _rounds_up(rest: Value, divisor: Value) -> Value:
    """Whether a division that truncates, and left this rest, gave more than the floor."""
    return ~rest.equals(0) & ((rest < 0) ^ (divisor < 0))


def _safe_divisor(b: Value) -> Value:
    """Dividing by 0 traps, and so does dividing the least integer by -1."""
    return where(b.equals(0) | b.equals(-1) if b.dtype.kind == "i" else b.equals(0), 1, b)


def _mod(a: Value, b: Value) -> Value:
    if not a.is_float:
        return a.op("Mod", _safe_divisor(b))
    rest = a.op("Mod", b, fmod=1)
    return where(_rounds_up(rest, b), rest + b, rest)


def _floor_div(a: Value, b: Value) -> Value:
    if a.is_float:
        rest = a.op("Mod", b, fmod=1)
        floor = ((a - rest) / b).op("Round") - _rounds_up(rest, b).cast(a.dtype)
        return where(b.equals(0), a / b, floor)
    divisor = _safe_divisor(b)
    quotient = a / divisor
    floor = quotient - _rounds_up(a - quotient * divisor, divisor).cast(a.dtype)
    return where(b.equals(divisor), floor, a * b)


def _pow(a: Value, b: Value) -> Value:
    """Runtimes take integers' powers in floating point, so those go by repeated squaring."""
    if a.is_float:
        return a.op("Pow", b)
    known = a.builder.arrays.get(b.name)
    bits = np.iinfo(b.dtype).max if known is None or known.min() < 0 else max(known.max(), 1)
    power, square = a.operand(1), a
    for bit in range(int(bits).bit_length()):
        power = where((b & 1 << bit).equals(0), power, power * square)
        square = square * square
    return where((b < 0) & ~a.op("Abs").equals(1), 0, power)


def _shifted(x: Value, count: Value, direction: str) -> Value:
    """ONNX shifts only unsigned integers, and only by less than their width."""
    count = count.cast(np.uint64)
    moved = x.cast(np.uint64).op("BitShift", count & 63, direction=direction)
    return where(count < 64, moved, 0).cast(x.dtype)


def _shift_right(x: Value, count: Value) -> Value:
    sign = x.operand(0) - (x < 0).cast(x.dtype)
    return _shifted(x ^ sign, count, "RIGHT") ^ sign


def cast(x: Value, dtype: np.dtype[Any]) -> Value:
    """From floats to integers it saturates, and NaN gives 0."""
    if not x.is_float or dtype.kind not in "iu":
        return x.cast(dtype)
    x, limits = x.widened(), np.iinfo(dtype)
    is_high, is_low = x >= float(limits.max), x <= float(limits.min)
    inside = where(is_high | is_low | x.is_nan(), 0, x).cast(dtype)
    return where(is_high, limits.max, where(is_low, limits.min, inside))


RULES: dict[str, Rule] = {
    **{kind.lower(): _single(kind) for kind in f"{_SAME_NAME} Add Sub Mul Div".split()},
    "neg": lambda x: (x if x.is_float else x.signed()).op("Neg"),
    "sign": _sign,
    "relu": lambda x: x.op("Relu") if x.is_float else _maximum(x, 0),
    "expm1": lambda x: (x * 0.5).op("Tanh") * (x.op("Exp") + 1),  # It keeps small x's digits.
    "log1p": _log1p,
    "rsqrt": lambda x: x.op("Sqrt").op("Reciprocal"),
    "trunc": lambda x: where(x < 0, x.op("Ceil"), x.op("Floor")),
    "floor_div": _floor_div,
    "mod": _mod,
    "pow": _pow,
    "atan2": _atan2,
    "maximum": _maximum,
    "minimum": _minimum,
    "equal": Value.equals,
    "not_equal": lambda a, b: ~a.equals(b),
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "shift_left": lambda x, count: _shifted(x, count, "LEFT"),
    "shift_right": _shift_right,
    "where": where,
}
