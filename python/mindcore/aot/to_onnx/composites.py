"""The composites that ONNX has operators for.

A rule gives the op's first output, or None for a case that is left to the op's decomposition.
"""

from __future__ import annotations

import math
import string

import numpy as np

from mindcore.aot.to_onnx.builder import Ints, Rule, Value, where
from mindcore.aot.to_onnx.structure import holds_nan, ordered


def _linear(x: Value, weight: Value, *bias: Value) -> Value | None:
    if not x.is_float:
        return None
    rows = x.reshape([math.prod(x.shape[:-1]), x.shape[-1]])
    y = rows.op("Gemm", weight, *bias, transB=1).shaped([rows.shape[0], weight.shape[0]])
    return y.reshape([*x.shape[:-1], weight.shape[0]])


def _contract(
    a: Value, b: Value, a_modes: Ints, b_modes: Ints, out_modes: Ints, workspace_limit: int = 0
) -> Value | None:
    modes = sorted({*a_modes, *b_modes})
    if not (a.is_float and a_modes and b_modes) or len(modes) > len(string.ascii_lowercase):
        return None
    letters = dict(zip(modes, string.ascii_lowercase, strict=False))
    terms = ("".join(letters[mode] for mode in term) for term in (a_modes, b_modes, out_modes))
    return a.op("Einsum", b, equation="{},{}->{}".format(*terms))


def _position(kind: str) -> Rule:
    def found(x: Value, axis: int) -> Value:
        position = ordered(x).op(kind, dtype=np.int64, axis=axis)
        if not x.is_float:
            return position
        first_nan = x.is_nan().cast(np.int32).op("ArgMax", dtype=np.int64, axis=axis)
        return where(holds_nan(x, [axis]), first_nan, position)

    return found


def _cross_entropy(logits: Value, labels: Value, ignore_index: int) -> Value:
    return logits.op(
        "SoftmaxCrossEntropyLoss",
        labels.cast(np.int64),
        reduction="none",
        ignore_index=ignore_index,
    )


def _normalize(x: Value, gamma: Value, beta: Value, axes: Ints, epsilon: float) -> Value | None:
    first = len(x.shape) - len(axes)
    if x.dtype != np.float32 or min(axes, default=-1) != first:
        return None
    shape = x.shape[first:]
    if gamma.shape == (1,) * (len(gamma.shape) - len(shape)) + shape:
        affine = gamma.reshape(shape), beta.reshape(shape)
        return x.op("LayerNormalization", *affine, axis=first, epsilon=float(epsilon))
    ones = x.builder.filled(shape, 1, x.dtype)
    return x.op("LayerNormalization", ones, axis=first, epsilon=float(epsilon)) * gamma + beta


def _attention(
    query: Value, key: Value, value: Value, mask: Value | None = None, *, scale: float, causal: int
) -> Value | None:
    # ONNX takes the root of the scale, which it holds in 32 bits.
    if len(query.shape) != 4 or scale <= 0 or query.dtype == np.float64:
        return None
    if mask is None:
        return query.op("Attention", key, value, scale=float(scale), is_causal=causal)
    queries, keys = query.shape[2], key.shape[2]
    mask = mask.broadcast_to(np.broadcast_shapes(mask.shape, (1, 1, queries, keys)))
    if causal:
        is_future = mask.builder.iota(keys) > mask.builder.iota(queries).reshape([queries, 1])
        mask = where(is_future, -math.inf, mask)
    # A query whose keys are all masked gets zeros.
    is_blind = mask.op("ReduceMax", [-1]).equals(-math.inf)
    return where(is_blind, 0, query.op("Attention", key, value, mask, scale=float(scale)))


RULES: dict[str, Rule] = {
    "linear": _linear,
    "contract": _contract,
    "argmax": _position("ArgMax"),
    "argmin": _position("ArgMin"),
    "softmax": lambda x, axis: x.op("Softmax", axis=axis),
    "log_softmax": lambda x, axis: x.op("LogSoftmax", axis=axis),
    "cross_entropy": _cross_entropy,
    "gelu": lambda x, approximate: x.op("Gelu", approximate="tanh" if approximate else "none"),
    "relu6": lambda x: x.op("Clip", 0, 6) if x.is_float else None,
    "normalize": _normalize,
    "attention": _attention,
}
