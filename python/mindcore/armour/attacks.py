"""Adversarial examples from the gradient of a network's loss."""

from __future__ import annotations

import math

import numpy as np

import mindcore
from mindcore import Tensor, nn, ops
from mindcore.armour import running
from mindcore.armour.running import Array, Data, Loss
from mindcore.nn import arguments

Bounds = tuple[float, float]


def checked_bounds(owner: str, bounds: Bounds) -> Bounds:
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise TypeError(f"{owner}: bounds must be a pair (lowest, highest), but is {bounds!r}")
    low = arguments.finite(owner, "bounds[0]", bounds[0])
    return low, arguments.number(owner, "bounds[1]", bounds[1], low, ends="()")


def check_within(owner: str, inputs: Array, bounds: Bounds) -> None:
    """Clipping such inputs would change them by more than the radius, and falsify the scores."""
    if inputs.dtype.kind in "biu":
        raise TypeError(f"{owner}: inputs must be floats, but are {inputs.dtype}")
    low, high = np.array(bounds, inputs.dtype)
    if inputs.min() < low or inputs.max() > high:
        raise ValueError(
            f"{owner}: inputs range from {inputs.min()} to {inputs.max()}, outside bounds={bounds}"
        )


class Attack:
    """The base of attacks. A subclass defines `generate`."""

    is_targeted = False

    def generate(self, inputs: Data, labels: Data) -> Array:
        """An adversarial example for each of the inputs."""
        raise NotImplementedError(f"{type(self).__name__} does not define generate")

    def batch_generate(self, inputs: Data, labels: Data, batch_size: int = 64) -> Array:
        """`generate`, a batch at a time."""
        owner = type(self).__name__
        columns = running.arrays(owner, inputs=inputs, labels=labels)
        parts = (running.batches(owner, column, batch_size) for column in columns)
        return np.concatenate([self.generate(x, y) for x, y in zip(*parts, strict=True)])


class BasicIterativeMethod(Attack):
    """Steps along the sign of the loss's gradient, with no element moved further than `eps`.

    Args:
        network: Gives logits. It runs in evaluation mode, and is left as it was.
        eps: The radius, as a share of the range of `bounds`.
        eps_iter: The length of a step, in the same unit.
        bounds: The lowest and the highest value of an input.
        is_targeted: Whether to move towards the labels rather than away from them.
        nb_iter: The number of steps.
        loss_fn: A function of logits and labels; cross-entropy by default.
    """

    def __init__(
        self,
        network: nn.Cell,
        eps: float = 0.3,
        eps_iter: float = 0.1,
        bounds: Bounds = (0.0, 1.0),
        is_targeted: bool = False,
        nb_iter: int = 5,
        loss_fn: Loss | None = None,
    ) -> None:
        owner = type(self).__name__
        self._network = running.instance(owner, "network", network, nn.Cell)
        self._bounds = checked_bounds(owner, bounds)
        self._radius = self._length("eps", eps)
        self._stride = self._length("eps_iter", eps_iter)
        self.is_targeted = arguments.flag(self, "is_targeted", is_targeted)
        self._steps = arguments.integer(self, "nb_iter", nb_iter)
        criterion = running.loss_or_default(owner, loss_fn)
        gradient = mindcore.grad(lambda x, labels: criterion(network(x), labels).sum())

        def step(point: Tensor, origin: Tensor, labels: Tensor) -> Tensor:
            uphill = self._stride * self._direction(gradient(point, labels))
            return self._confine(point - uphill if self.is_targeted else point + uphill, origin)

        self._step = mindcore.jit(step)

    def generate(self, inputs: Data, labels: Data) -> Array:
        owner = type(self).__name__
        inputs, labels = running.arrays(owner, inputs=inputs, labels=labels)
        check_within(owner, inputs, self._bounds)
        origin, targets = Tensor(inputs), Tensor(labels)
        point = self._confine(origin + self._first_offset(origin), origin)
        with running.mode(self._network, training=False):
            for _ in range(self._steps):
                point = self._step(point, origin, targets)
        examples: Array = point.asnumpy()
        if np.isnan(examples).any():
            raise ValueError(f"{owner}: the gradient of the loss is not finite")
        return examples

    def _length(self, name: str, share: float) -> float:
        low, high = self._bounds
        return arguments.number(self, name, share, ends="()") * (high - low)

    def _first_offset(self, origin: Tensor) -> Tensor:
        return ops.zeros_like(origin)

    def _direction(self, gradient: Tensor) -> Tensor:
        # A NaN must reach the result: standing still would make a broken network look robust.
        return ops.where(ops.isnan(gradient), gradient, ops.sign(gradient))

    def _into_ball(self, offset: Tensor) -> Tensor:
        return ops.clamp(offset, -self._radius, self._radius)

    def _confine(self, point: Tensor, origin: Tensor) -> Tensor:
        return ops.clamp(origin + self._into_ball(point - origin), *self._bounds)


class FastGradientSignMethod(BasicIterativeMethod):
    """One step of length `eps`, of which `alpha`, if given, is first taken in a random direction.

    The other arguments are those of `BasicIterativeMethod`.
    """

    def __init__(
        self,
        network: nn.Cell,
        eps: float = 0.07,
        alpha: float | None = None,
        bounds: Bounds = (0.0, 1.0),
        is_targeted: bool = False,
        loss_fn: Loss | None = None,
    ) -> None:
        eps = arguments.number(self, "eps", eps, ends="()")
        alpha = 0.0 if alpha is None else arguments.number(self, "alpha", alpha, 0, eps)
        super().__init__(network, eps, eps - alpha, bounds, is_targeted, 1, loss_fn)
        self._jump = self._radius * alpha / eps

    def _first_offset(self, origin: Tensor) -> Tensor:
        if not self._jump:
            return super()._first_offset(origin)
        return self._jump * ops.sign(ops.randn_like(origin))


class ProjectedGradientDescent(BasicIterativeMethod):
    """`BasicIterativeMethod` from a random start, in a ball of the norm "inf" or 2."""

    def __init__(
        self,
        network: nn.Cell,
        eps: float = 0.3,
        eps_iter: float = 0.1,
        bounds: Bounds = (0.0, 1.0),
        is_targeted: bool = False,
        nb_iter: int = 5,
        norm_level: float | str = "inf",
        loss_fn: Loss | None = None,
    ) -> None:
        super().__init__(network, eps, eps_iter, bounds, is_targeted, nb_iter, loss_fn)
        self._is_euclidean = norm_level in (2, "2", "l2")
        if not self._is_euclidean and norm_level not in (math.inf, "inf", "linf", "np.inf"):
            raise ValueError(
                f"{type(self).__name__}: norm_level must be 'inf' or 2, but is {norm_level!r}"
            )

    def _first_offset(self, origin: Tensor) -> Tensor:
        return self._radius * (2 * ops.rand_like(origin) - 1)

    def _direction(self, gradient: Tensor) -> Tensor:
        if not self._is_euclidean:
            return super()._direction(gradient)
        # A confident network's gradient is so small that its squares would underflow.
        largest = ops.amax(ops.abs(gradient), tuple(range(1, gradient.ndim)), keepdims=True)
        scaled = gradient / ops.where(largest > 0, largest, ops.ones_like(largest))
        return scaled / ops.clamp(_norms(scaled), min=1.0)

    def _into_ball(self, offset: Tensor) -> Tensor:
        if not self._is_euclidean:
            return super()._into_ball(offset)
        return offset / ops.clamp(_norms(offset) / self._radius, min=1.0)


def _norms(rows: Tensor) -> Tensor:
    return ops.sqrt(ops.sum(rows * rows, tuple(range(1, rows.ndim)), keepdim=True))
