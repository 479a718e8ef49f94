"""Activation functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mindcore import _C
from mindcore.common import dtype as mstype
from mindcore.ops import blocks, checks, random

if TYPE_CHECKING:
    from mindcore.common.tensor import Tensor

__all__ = [
    "celu", "elu", "fast_gelu", "gelu", "glu", "hardshrink", "hardsigmoid", "hardswish", "hardtanh",
    "leaky_relu", "log_softmax", "logsigmoid", "mish", "prelu", "relu", "relu6", "rrelu", "selu",
    "silu", "softmax", "softmin", "softplus", "softshrink", "softsign", "swiglu", "tanhshrink",
    "threshold",
]  # fmt: skip


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(input, 0). With `inplace` the result is stored in the input too."""
    result = _C.ops.relu(input)
    if inplace is False or not checks.flag("relu", "inplace", inplace):
        return result
    _C.assign(input, result)
    return input


def relu6(x: Tensor) -> Tensor:
    """x limited to [0, 6]."""
    return _C.ops.relu6(x)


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


def softmin(x: Tensor, axis: int = -1, *, dtype: mstype.Type | None = None) -> Tensor:
    """`softmax` of -x."""
    checks.shape_of("softmin", x)
    return softmax(
        -(x if dtype is None else blocks.cast(x, checks.dtype_or("softmin", dtype))), axis
    )


def _widened(name: str, x: Tensor) -> Tensor:
    checks.float_shape(name, x)
    return blocks.widen(x)


def _exponential_linear(name: str, x: Tensor, alpha: float, rate: float, scale: float) -> Tensor:
    wide = _widened(name, x)
    positive = wide > 0
    # The branch that is not taken must not overflow, or its gradient would be NaN.
    curve = _C.ops.expm1(_C.ops.where(positive, 0, wide) * rate) * alpha
    return blocks.cast(_C.ops.where(positive, wide, curve) * scale, x.dtype)


def elu(input_x: Tensor, alpha: float = 1.0) -> Tensor:
    """x where it is positive, and alpha * (exp(x) - 1) elsewhere."""
    return _exponential_linear("elu", input_x, checks.number("elu", "alpha", alpha), 1, 1)


def celu(x: Tensor, alpha: float = 1.0) -> Tensor:
    """x where it is positive, and alpha * (exp(x / alpha) - 1) elsewhere."""
    if checks.number("celu", "alpha", alpha) == 0:
        raise ValueError("celu: alpha must not be 0")
    return _exponential_linear("celu", x, alpha, 1 / alpha, 1)


def selu(input_x: Tensor) -> Tensor:
    """`elu` with the alpha and the scale that preserve a mean of 0 and a variance of 1."""
    return _exponential_linear("selu", input_x, 1.6732632423543772, 1, 1.0507009873554805)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with one slope, or with one for each channel (axis 1)."""
    shape, given = checks.float_shape("prelu", input), checks.float_shape("prelu", weight)
    if weight.size != 1 and (len(shape) < 2 or given != shape[1:2]):
        raise ValueError(
            f"prelu: an input of shape {shape} needs one slope, or one for each channel, "
            f"but the weight has the shape {given}"
        )
    slopes = blocks.along(weight, 1, len(shape)) if weight.size != 1 else weight.reshape(())
    return _C.ops.where(input > 0, input, input * blocks.cast(slopes, input.dtype))


def rrelu(input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3) -> Tensor:
    """`leaky_relu` with a slope for each element that is drawn from [lower, upper)."""
    wide = _widened("rrelu", input)
    if not checks.number("rrelu", "lower", lower) <= checks.number("rrelu", "upper", upper):
        raise ValueError(f"rrelu: lower {lower} must not exceed upper {upper}")
    slopes = random.rand_like(wide) * (upper - lower) + lower
    return blocks.cast(_C.ops.where(wide >= 0, wide, wide * slopes), input.dtype)


def hardsigmoid(input: Tensor) -> Tensor:
    """(input + 3) / 6, limited to [0, 1]."""
    x = _widened("hardsigmoid", input)
    return blocks.cast(_C.ops.where(x >= 3, 1, _C.ops.relu(x + 3) / 6), input.dtype)


def hardswish(input: Tensor) -> Tensor:
    """input * hardsigmoid(input)."""
    x = _widened("hardswish", input)
    return blocks.cast(
        _C.ops.where(x < -3, 0, _C.ops.where(x > 3, x, x * (x + 3) / 6)), input.dtype
    )


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """The input limited to [min_val, max_val]."""
    name = "hardtanh"
    checks.shape_of(name, input)
    if not checks.number(name, "min_val", min_val) <= checks.number(name, "max_val", max_val):
        raise ValueError(f"{name}: min_val {min_val} must not exceed max_val {max_val}")
    return _C.ops.minimum(_C.ops.maximum(input, min_val), max_val)


def _is_small(name: str, x: Tensor, lambd: float) -> Tensor:
    checks.float_shape(name, x)
    if not checks.number(name, "lambd", lambd) >= 0:
        raise ValueError(f"{name}: lambd must not be negative, but is {lambd}")
    return abs(x) <= lambd


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """0 within ±lambd, and the input elsewhere."""
    return _C.ops.where(_is_small("hardshrink", input, lambd), 0, input)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """The input moved towards 0 by lambd, but not past it."""
    is_small = _is_small("softshrink", input, lambd)
    return _C.ops.where(is_small, 0, _C.ops.where(input > 0, input - lambd, input + lambd))


def tanhshrink(input: Tensor) -> Tensor:
    """input - tanh(input)."""
    checks.shape_of("tanhshrink", input)
    x = blocks.widen(input)
    return blocks.cast(x - _C.ops.tanh(x), blocks.float_dtype(input))


def threshold(input: Tensor, thr: float, value: float) -> Tensor:
    """`value` where the input is at most `thr`, and the input elsewhere."""
    checks.float_shape("threshold", input)
    is_low = input <= checks.number("threshold", "thr", thr)
    return _C.ops.where(is_low, checks.number("threshold", "value", value), input)


def softsign(x: Tensor) -> Tensor:
    """x / (1 + |x|)."""
    wide = _widened("softsign", x)
    return blocks.cast(wide / (1 + abs(wide)), x.dtype)


def logsigmoid(x: Tensor) -> Tensor:
    """log(sigmoid(x)), without underflow."""
    return blocks.cast(-log1p_exp(-_widened("logsigmoid", x)), x.dtype)


def mish(x: Tensor) -> Tensor:
    """x * tanh(softplus(x))."""
    wide = _widened("mish", x)
    return blocks.cast(wide * _C.ops.tanh(log1p_exp(wide)), x.dtype)


def fast_gelu(x: Tensor) -> Tensor:
    """x * sigmoid(1.702 * x), which is close to `gelu`."""
    wide = _widened("fast_gelu", x)
    return blocks.cast(wide * _C.ops.sigmoid(wide * 1.702), x.dtype)


def _halves(name: str, x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    shape = checks.float_shape(name, x)
    axis = checks.axis_in(name, axis, shape)
    half, odd = divmod(shape[axis], 2)
    if odd:
        raise ValueError(f"{name}: axis {axis} of the shape {shape} cannot be halved")
    return blocks.narrow(x, axis, 0, half), blocks.narrow(x, axis, half, half)


def glu(x: Tensor, axis: int = -1) -> Tensor:
    """a * sigmoid(b), where a and b are the halves of an axis."""
    a, b = _halves("glu", x, axis)
    return a * _C.ops.sigmoid(b)


def swiglu(input: Tensor, dim: int = -1) -> Tensor:
    """silu(a) * b, where a and b are the halves of an axis."""
    a, b = _halves("swiglu", input, dim)
    return silu(a) * b
