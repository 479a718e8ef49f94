"""Activation functions, and embedding."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mindcore import _C
from mindcore.common import dtype as mstype
from mindcore.ops import blocks, checks

if TYPE_CHECKING:
    from mindcore.common.tensor import Tensor


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(input, 0). With `inplace` the result is stored in the input too."""
    result = _C.ops.relu(input)
    if inplace is False or not checks.flag("relu", "inplace", inplace):
        return result
    _C.assign(input, result)
    return input


def relu6(x: Tensor) -> Tensor:
    """x limited to [0, 6]."""
    positive = _C.ops.relu(x)
    return _C.ops.where(positive > 6, 6, positive)


def leaky_relu(input: Tensor, alpha: float = 0.2) -> Tensor:
    """The input where it is positive, and alpha * input elsewhere."""
    checks.shape_of("leaky_relu", input)
    return _C.ops.where(input > 0, input, input * checks.number("leaky_relu", "alpha", alpha))


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """The input times the normal distribution function: exact, or in its 'tanh' form."""
    checks.one_of("gelu", "approximate", approximate, ("none", "tanh"))
    return _C.ops.gelu(input, approximate=approximate == "tanh")


def silu(input: Tensor) -> Tensor:
    """input * sigmoid(input)."""
    return _C.ops.sigmoid(input) * input


def log1p_exp(x: Tensor) -> Tensor:
    """log(1 + exp(x)) without overflow. Unlike abs, `where` keeps derivatives right at 0."""
    positive = x > 0
    return _C.ops.where(positive, x, 0) + _C.ops.log1p(_C.ops.exp(_C.ops.where(positive, -x, x)))


def softplus(input: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    """log(1 + exp(beta * input)) / beta, or the input itself where beta * input > threshold."""
    checks.float_shape("softplus", input)
    x = blocks.widen(input)
    scaled = x * checks.number("softplus", "beta", beta)
    is_linear = scaled > checks.number("softplus", "threshold", threshold)
    return blocks.cast(_C.ops.where(is_linear, x, log1p_exp(scaled) / beta), input.dtype)


def softmax(input: Tensor, axis: int = -1, *, dtype: mstype.Type | None = None) -> Tensor:
    """exp(input), scaled to sum to 1 along an axis. The input is first cast to `dtype`."""
    if dtype is not None:
        input = blocks.cast(input, checks.dtype_or("softmax", dtype))
    return _C.ops.softmax(input, axis=checks.integer("softmax", "the axis", axis))


def log_softmax(logits: Tensor, axis: int = -1) -> Tensor:
    """The logarithm of `softmax`, without underflow."""
    return _C.ops.log_softmax(logits, axis=checks.integer("log_softmax", "the axis", axis))


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    """The rows of `weight` that the input lists. The row `padding_idx` gets no gradient.

    `max_norm`, with its `norm_type`, and `scale_grad_by_freq` are not supported.
    """
    shape = checks.index_shape("embedding", input)
    if len(checks.shape_of("embedding", weight)) != 2:
        raise ValueError(f"embedding: the weight must be 2-D, but has the shape {weight.shape}")
    if max_norm is not None or norm_type != 2 or scale_grad_by_freq:
        raise ValueError("embedding: max_norm, norm_type and scale_grad_by_freq are not supported")
    rows = blocks.take(weight, input, 0, wrap=False)
    if padding_idx is None:
        return rows
    count = weight.shape[0]
    if not -count <= checks.integer("embedding", "padding_idx", padding_idx) < count:
        raise IndexError(f"embedding: padding_idx {padding_idx} is out of range for {count} rows")
    is_padding = _C.ops.reshape(input, shape=(*shape, 1)) == padding_idx % count
    return _C.ops.where(is_padding, _C.ops.stop_gradient(rows), rows)
