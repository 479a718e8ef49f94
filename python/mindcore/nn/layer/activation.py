"""Activation functions as Cells."""

from __future__ import annotations

import math

from mindcore import ops
from mindcore.common.tensor import Tensor
from mindcore.nn import arguments
from mindcore.nn.cell import Cell


class _WithoutSettings(Cell):
    def __init__(self) -> None:
        super().__init__()


class ReLU(_WithoutSettings):
    """max(x, 0)."""

    def construct(self, input: Tensor) -> Tensor:
        return ops.relu(input)


class ReLU6(_WithoutSettings):
    """min(max(x, 0), 6)."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.relu6(x)


class SiLU(_WithoutSettings):
    """x·sigmoid(x)."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.silu(x)


class Sigmoid(_WithoutSettings):
    """1 / (1 + exp(-x))."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.sigmoid(x)


class Tanh(_WithoutSettings):
    """The hyperbolic tangent."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.tanh(x)


class LeakyReLU(Cell):
    """x where it is positive, and alpha·x elsewhere."""

    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__()
        self.alpha = arguments.number(self, "alpha", alpha, -math.inf, ends="()")

    def construct(self, x: Tensor) -> Tensor:
        return ops.leaky_relu(x, self.alpha)


class GELU(Cell):
    """x times the normal distribution function of x, by default in its tanh approximation."""

    def __init__(self, approximate: bool = True) -> None:
        super().__init__()
        self.approximate = "tanh" if arguments.flag(self, "approximate", approximate) else "none"

    def construct(self, x: Tensor) -> Tensor:
        return ops.gelu(x, approximate=self.approximate)


class _AlongAxis(Cell):
    def __init__(self, axis: int | tuple[int] = -1) -> None:
        super().__init__()
        only = axis[0] if isinstance(axis, tuple) and len(axis) == 1 else axis
        self.axis = arguments.axis(self, "axis", only)


class Softmax(_AlongAxis):
    """exp(x), scaled to sum to 1 along `axis`."""

    def construct(self, input: Tensor) -> Tensor:
        return ops.softmax(input, self.axis)


class LogSoftmax(_AlongAxis):
    """The logarithm of Softmax, without its underflow."""

    def construct(self, x: Tensor) -> Tensor:
        return ops.log_softmax(x, self.axis)


_BY_NAME: dict[str, type[Cell]] = {
    kind.__name__.lower(): kind
    for kind in (GELU, LeakyReLU, LogSoftmax, ReLU, ReLU6, Sigmoid, SiLU, Softmax, Tanh)
}


def get_activation(name: str | None, prim_name: str | None = None) -> Cell | None:
    """A new activation Cell for a lower-case name such as 'relu', or None for None.

    `prim_name` is the caller to name in the error for an unknown name.
    """
    if name is None:
        return None
    if name not in _BY_NAME:
        raise ValueError(
            f"{prim_name or 'get_activation'}: the activation {name!r} is not one of "
            + ", ".join(_BY_NAME)
        )
    return _BY_NAME[name]()
