"""Ways to choose the first values of a parameter."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from mindcore.common import conversion
from mindcore.common import dtype as mstype
from mindcore.common.tensor import Tensor

__all__ = [
    "Constant",
    "HeNormal",
    "HeUniform",
    "Initializer",
    "Normal",
    "One",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
    "Zero",
    "initializer",
]

_FARTHEST_TAIL = 10_000  # in sigmas; much further out, float64 cannot tell the samples apart


class Initializer:
    """The base of initializers. A subclass fills a NumPy array in `_initialize(self, arr)`."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _initialize(self, arr: NDArray[Any]) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _initialize(self, arr)")

    def __call__(self, arr: NDArray[Any]) -> None:
        self._initialize(arr)

    def generate(self, shape: Sequence[int], dtype: mstype.Type = mstype.float32) -> Tensor:
        """A new tensor of this shape and dtype."""
        host_type = mstype.float32 if dtype is mstype.bfloat16 else dtype
        array = np.zeros(tuple(shape), mstype.dtype_to_nptype(host_type))
        self._initialize(array)
        return conversion.from_data(array, dtype)


class Zero(Initializer):
    """Zeros."""

    def _initialize(self, arr: NDArray[Any]) -> None:
        arr.fill(0)


class One(Initializer):
    """Ones."""

    def _initialize(self, arr: NDArray[Any]) -> None:
        arr.fill(1)


class Constant(Initializer):
    """One number everywhere, or an array that broadcasts to the shape."""

    def __init__(self, value: float | NDArray[Any]) -> None:
        super().__init__(value=value)
        if not isinstance(value, numbers.Real | np.ndarray | np.generic):
            raise TypeError(f"Constant: value must be a number or an array, but is {value!r}")
        self.value = value

    def _initialize(self, arr: NDArray[Any]) -> None:
        arr[...] = self.value


class Uniform(Initializer):
    """Uniform between -scale and scale."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = _spread(self, "scale", scale)

    def _initialize(self, arr: NDArray[Any]) -> None:
        _fill_uniform(arr, self.scale)


class Normal(Initializer):
    """Normal, with standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.01, mean: float = 0.0) -> None:
        super().__init__(sigma=sigma, mean=mean)
        self.sigma = _spread(self, "sigma", sigma)
        self.mean = mean

    def _initialize(self, arr: NDArray[Any]) -> None:
        _fill_normal(arr, self.sigma, self.mean)


class TruncatedNormal(Initializer):
    """Normal, but only between `a` and `b`. Those are values, not multiples of `sigma`."""

    def __init__(
        self, sigma: float = 0.01, mean: float = 0.0, a: float = -2.0, b: float = 2.0
    ) -> None:
        super().__init__(sigma=sigma, mean=mean, a=a, b=b)
        if not (_spread(self, "sigma", sigma) > 0 and a < b and math.isfinite(mean)):
            raise ValueError(
                "TruncatedNormal: needs sigma > 0, a finite mean and a < b, "
                f"but got sigma={sigma}, mean={mean}, a={a}, b={b}"
            )
        if max(a - mean, mean - b) > _FARTHEST_TAIL * sigma:
            raise ValueError(
                f"TruncatedNormal: [{a}, {b}] is over {_FARTHEST_TAIL} sigmas from the mean {mean}"
            )
        self.sigma, self.mean, self.a, self.b = sigma, mean, a, b

    def _initialize(self, arr: NDArray[Any]) -> None:
        low, high = (self.a - self.mean) / self.sigma, (self.b - self.mean) / self.sigma
        values = _truncated_standard_normal(arr.size, low, high) * self.sigma + self.mean
        arr[...] = values.clip(self.a, self.b).reshape(arr.shape)


class _Xavier(Initializer):
    def __init__(self, gain: float = 1) -> None:
        super().__init__(gain=gain)
        self.gain = _spread(self, "gain", gain)

    def _sigma(self, shape: Sequence[int]) -> float:
        return self.gain * math.sqrt(2 / sum(_fans(self, shape)))


class XavierNormal(_Xavier):
    """Normal, with variance gain² · 2 / (fan_in + fan_out)."""

    def _initialize(self, arr: NDArray[Any]) -> None:
        _fill_normal(arr, self._sigma(arr.shape))


class XavierUniform(_Xavier):
    """Uniform, with variance gain² · 2 / (fan_in + fan_out)."""

    def _initialize(self, arr: NDArray[Any]) -> None:
        _fill_uniform(arr, math.sqrt(3) * self._sigma(arr.shape))


_GAINS = {"tanh": 5 / 3, "relu": math.sqrt(2), "sigmoid": 1.0, "linear": 1.0} | {
    f"conv{kind}{rank}d": 1.0 for kind in ("", "_transpose") for rank in (1, 2, 3)
}


class _He(Initializer):
    def __init__(
        self, negative_slope: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
    ) -> None:
        super().__init__(negative_slope=negative_slope, mode=mode, nonlinearity=nonlinearity)
        name = type(self).__name__
        if mode not in ("fan_in", "fan_out"):
            raise ValueError(f"{name}: mode must be 'fan_in' or 'fan_out', but is {mode!r}")
        known = ["leaky_relu", *_GAINS]
        if nonlinearity not in known:
            raise ValueError(f"{name}: nonlinearity {nonlinearity!r} is not one of {known}")
        self.negative_slope, self.mode, self.nonlinearity = negative_slope, mode, nonlinearity

    def _sigma(self, shape: Sequence[int]) -> float:
        gain = _GAINS.get(self.nonlinearity) or math.sqrt(2 / (1 + self.negative_slope**2))
        fan_in, fan_out = _fans(self, shape)
        return gain / math.sqrt(fan_in if self.mode == "fan_in" else fan_out)


class HeNormal(_He):
    """Normal, with variance gain² / fan. The gain makes up for `nonlinearity`."""

    def _initialize(self, arr: NDArray[Any]) -> None:
        _fill_normal(arr, self._sigma(arr.shape))


class HeUniform(_He):
    """Uniform, with variance gain² / fan. The gain makes up for `nonlinearity`."""

    def _initialize(self, arr: NDArray[Any]) -> None:
        _fill_uniform(arr, math.sqrt(3) * self._sigma(arr.shape))


Init: TypeAlias = Tensor | Initializer | str | float

_BY_NAME: dict[str, type[Initializer]] = {
    "zero": Zero,
    "zeros": Zero,
    "one": One,
    "ones": One,
    "uniform": Uniform,
    "normal": Normal,
    "truncatednormal": TruncatedNormal,
    "xaviernormal": XavierNormal,
    "xavieruniform": XavierUniform,
    "henormal": HeNormal,
    "heuniform": HeUniform,
}


def initializer(
    init: Init, shape: Sequence[int] | int | None = None, dtype: mstype.Type = mstype.float32
) -> Tensor:
    """A tensor filled by an Initializer, the name of one (such as 'he_normal') or a number.

    A Tensor of the right shape is returned as it is.
    """
    sizes = None if shape is None else _checked_shape(shape)
    if isinstance(init, Tensor):
        if sizes is not None and sizes != init.shape:
            raise ValueError(f"initializer: needs shape {sizes}, but the Tensor has {init.shape}")
        return init
    if isinstance(init, str):
        kind = _BY_NAME.get(init.lower().replace("_", ""))
        if kind is None:
            raise ValueError(f"initializer: {init!r} is not one of {', '.join(_BY_NAME)}")
        init = kind()
    elif isinstance(init, numbers.Real) and not isinstance(init, bool):  # as in Dense(2, 3, False)
        init = Constant(cast("float", init))
    if not isinstance(init, Initializer):
        raise TypeError(
            "initializer: init must be an Initializer, a name, a number or a Tensor, "
            f"but is {type(init).__name__}"
        )
    if sizes is None:
        raise ValueError(f"initializer: {type(init).__name__} needs a shape")
    return init.generate(sizes, mstype.as_type(dtype))


def _checked_shape(shape: Any) -> tuple[int, ...]:
    sizes = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    if not all(isinstance(size, numbers.Integral) for size in sizes):
        raise TypeError(f"initializer: shape must be ints, but is {shape!r}")
    if any(size < 0 for size in sizes):
        raise ValueError(f"initializer: sizes must not be negative, but shape is {shape!r}")
    return tuple(map(int, sizes))


def _spread(owner: Initializer, name: str, value: float) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{type(owner).__name__}: {name} must be a number, but is {value!r}")
    if not 0 <= value < math.inf:
        raise ValueError(f"{type(owner).__name__}: {name} must be finite and >= 0, but is {value}")
    return value


def _fans(owner: Initializer, shape: Sequence[int]) -> tuple[int, int]:
    """How many inputs feed each output of a weight (out, in, *kernel), and the reverse."""
    if len(shape) < 2:
        raise ValueError(f"{type(owner).__name__}: needs two axes or more, but shape is {shape}")
    kernel = math.prod(shape[2:])
    return max(shape[1] * kernel, 1), max(shape[0] * kernel, 1)


def _generator() -> np.random.Generator:
    """A fast generator that follows NumPy's global one, which `set_seed` seeds."""
    return np.random.default_rng(np.random.randint(2**32, size=4, dtype=np.uint32))


def _fill_uniform(arr: NDArray[Any], bound: float) -> None:
    arr[...] = _generator().uniform(-bound, bound, arr.shape)


def _fill_normal(arr: NDArray[Any], sigma: float, mean: float = 0.0) -> None:
    arr[...] = _generator().normal(mean, sigma, arr.shape)


def _truncated_standard_normal(count: int, low: float, high: float) -> NDArray[np.float64]:
    """Rejection sampling that keeps a few percent of its draws at worst, even far in a tail."""
    generator = _generator()
    peak = min(max(low, 0.0), high)
    reach = math.hypot(peak, 9)  # Past this the density is below e^-40 of its peak.
    values, filled = np.empty(count), 0
    while (missing := count - filled) > 0:
        if low < -1 and high > 1:
            draws = generator.standard_normal(missing)
            kept = draws[(draws >= low) & (draws <= high)]
        else:
            draws = generator.uniform(max(low, -reach), min(high, reach), missing)
            kept = draws[generator.random(missing) < np.exp((peak - draws) * (peak + draws) / 2)]
        values[filled : filled + kept.size] = kept
        filled += kept.size
    return values
