"""Training on adversarial examples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

import numpy as np

import mindcore
from mindcore import Tensor, nn
from mindcore.armour import running
from mindcore.armour.attacks import (
    Attack,
    Bounds,
    FastGradientSignMethod,
    ProjectedGradientDescent,
    check_within,
    checked_bounds,
)
from mindcore.armour.running import Array, Data, Loss
from mindcore.nn import arguments


class AdversarialDefense:
    """Trains on examples as they are given, by default with cross-entropy and momentum."""

    def __init__(
        self, network: nn.Cell, loss_fn: Loss | None = None, optimizer: nn.Optimizer | None = None
    ) -> None:
        owner = type(self).__name__
        self._network = running.instance(owner, "network", network, nn.Cell)
        criterion = running.loss_or_default(owner, loss_fn)
        if optimizer is None:
            optimizer = nn.Momentum(network.trainable_params(), learning_rate=0.01, momentum=0.9)
        running.instance(owner, "optimizer", optimizer, nn.Optimizer)
        loss_and_gradients = mindcore.value_and_grad(
            lambda x, labels: criterion(network(x), labels).mean(), None, optimizer.parameters
        )

        def step(inputs: Tensor, labels: Tensor) -> Tensor:
            loss, gradients = loss_and_gradients(inputs, labels)
            optimizer(gradients)
            return cast("Tensor", loss)

        self._step = mindcore.jit(step)

    def defense(self, inputs: Data, labels: Data) -> float:
        """Take one training step, and return its loss."""
        inputs, labels = running.arrays(type(self).__name__, inputs=inputs, labels=labels)
        inputs = self._prepared(inputs, labels)
        with running.mode(self._network, training=True):
            return float(self._step(Tensor(inputs), Tensor(labels)))

    def batch_defense(
        self, inputs: Data, labels: Data, batch_size: int = 32, epochs: int = 5
    ) -> float:
        """Train on shuffled batches, and return the mean loss of the last epoch."""
        owner = type(self).__name__
        inputs, labels = running.arrays(owner, inputs=inputs, labels=labels)
        for _ in range(arguments.integer(self, "epochs", epochs)):
            order = running.batches(owner, np.random.permutation(len(inputs)), batch_size)
            total = sum(len(rows) * self.defense(inputs[rows], labels[rows]) for rows in order)
        return total / len(inputs)

    def _prepared(self, inputs: Array, labels: Array) -> Array:
        return inputs


class AdversarialDefenseWithAttacks(AdversarialDefense):
    """Replaces `replace_ratio` of each batch by adversarial examples, from the attacks in turn."""

    def __init__(
        self,
        network: nn.Cell,
        attacks: Sequence[Attack],
        loss_fn: Loss | None = None,
        optimizer: nn.Optimizer | None = None,
        bounds: Bounds = (0.0, 1.0),
        replace_ratio: float = 0.5,
    ) -> None:
        super().__init__(network, loss_fn, optimizer)
        owner = type(self).__name__
        if not isinstance(attacks, Sequence) or not attacks:
            raise ValueError(f"{owner}: attacks must be a list of one or more, but is {attacks!r}")
        self._attacks = [running.instance(owner, "each attack", x, Attack) for x in attacks]
        self._bounds = checked_bounds(owner, bounds)
        self._ratio = arguments.number(self, "replace_ratio", replace_ratio, 0, 1, "[]")

    def _prepared(self, inputs: Array, labels: Array) -> Array:
        check_within(type(self).__name__, inputs, self._bounds)
        chosen = np.random.permutation(len(inputs))[: math.ceil(self._ratio * len(inputs))]
        mixed = inputs.copy()
        for attack, rows in zip(
            self._attacks, np.array_split(chosen, len(self._attacks)), strict=True
        ):
            if len(rows):
                mixed[rows] = attack.generate(inputs[rows], labels[rows])
        self._attacks.append(self._attacks.pop(0))  # so that small batches reach every attack
        return mixed


class NaturalAdversarialDefense(AdversarialDefenseWithAttacks):
    """Training on the examples of `FastGradientSignMethod`."""

    def __init__(
        self,
        network: nn.Cell,
        loss_fn: Loss | None = None,
        optimizer: nn.Optimizer | None = None,
        bounds: Bounds = (0.0, 1.0),
        replace_ratio: float = 0.5,
        eps: float = 0.1,
    ) -> None:
        attack = FastGradientSignMethod(network, eps, bounds=bounds, loss_fn=loss_fn)
        super().__init__(network, [attack], loss_fn, optimizer, bounds, replace_ratio)


class ProjectedAdversarialDefense(AdversarialDefenseWithAttacks):
    """Training on the examples of `ProjectedGradientDescent`."""

    def __init__(
        self,
        network: nn.Cell,
        loss_fn: Loss | None = None,
        optimizer: nn.Optimizer | None = None,
        bounds: Bounds = (0.0, 1.0),
        replace_ratio: float = 0.5,
        eps: float = 0.3,
        eps_iter: float = 0.1,
        nb_iter: int = 5,
        norm_level: float | str = "inf",
    ) -> None:
        attack = ProjectedGradientDescent(
            network, eps, eps_iter, bounds, nb_iter=nb_iter, norm_level=norm_level, loss_fn=loss_fn
        )
        super().__init__(network, [attack], loss_fn, optimizer, bounds, replace_ratio)
