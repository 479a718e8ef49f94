"""Differentially private training (DP-SGD)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import numpy as np

import mindcore
from mindcore import Tensor, nn, ops
from mindcore.armour import accounting, running
from mindcore.armour.running import Array, Data, Loss
from mindcore.nn import arguments


class DPModel:
    """Trains a network so that its weights say little about any one example.

    Args:
        network: It sees one example at a time, so it cannot keep batch statistics.
        loss_fn: A function of the network's results and labels; cross-entropy if None.
        optimizer: Gets the noisy mean of the clipped gradients of its parameters.
        noise_multiplier: The deviation of the noise, as a multiple of `norm_bound`.
        norm_bound: The l2 norm to which each example's whole gradient is clipped.
        target_delta: The delta at which epsilon is counted.
        max_eps: If given, `train` refuses to start on work that would take epsilon past it.
        chunk_size: How many examples' gradients are in memory at once.
        seed: Makes the sampling and the noise repeatable, which leaves no privacy from those
            who know it. By default they come from the system's entropy, whatever `set_seed` got.
    """

    def __init__(
        self,
        network: nn.Cell,
        loss_fn: Loss | None,
        optimizer: nn.Optimizer,
        *,
        noise_multiplier: float,
        norm_bound: float = 1.0,
        target_delta: float = 1e-5,
        max_eps: float | None = None,
        chunk_size: int = 32,
        seed: int | None = None,
    ) -> None:
        owner = type(self).__name__
        self._network = running.instance(owner, "network", network, nn.Cell)
        criterion = running.loss_or_default(owner, loss_fn)
        self._optimizer = running.instance(owner, "optimizer", optimizer, nn.Optimizer)
        self._multiplier = arguments.number(self, "noise_multiplier", noise_multiplier, ends="()")
        self._bound = arguments.number(self, "norm_bound", norm_bound, ends="()")
        self._delta = arguments.number(self, "target_delta", target_delta, 0, 1, "()")
        self._max_eps = (
            None if max_eps is None else arguments.number(self, "max_eps", max_eps, ends="()")
        )
        self._chunk_size = arguments.integer(self, "chunk_size", chunk_size)
        self._random = np.random.default_rng(
            None if seed is None else arguments.integer(self, "seed", seed, 0)
        )
        self._spent: Counter[accounting.Mechanism] = Counter()
        self._add_chunk = mindcore.jit(_clipped_sum(network, criterion, optimizer, self._bound))

    def train(self, epoch: int, inputs: Data, labels: Data, batch_size: int) -> None:
        """Train for some epochs, on batches that have `batch_size` examples on average.

        Each step takes each example independently of the others, as the accountant assumes.
        """
        owner = type(self).__name__
        inputs, labels = running.arrays(owner, inputs=inputs, labels=labels)
        rate, steps = accounting.schedule(owner, len(inputs), batch_size, epoch)
        mechanism = accounting.Mechanism(rate, self._multiplier)
        if self._max_eps is not None:
            planned = accounting.epsilon(self._spent + Counter({mechanism: steps}), self._delta)
            if planned > self._max_eps:
                raise ValueError(
                    f"{owner}: {steps} more steps would take epsilon to {planned:.4f}, "
                    f"past max_eps={self._max_eps}"
                )
        with running.mode(self._network, training=True):
            for _ in range(steps):
                rows = np.flatnonzero(self._random.random(len(inputs)) < rate)
                sums = self._noisy_sums(inputs, labels, rows)
                self._spent[mechanism] += 1  # first, so that an interrupt cannot hide a step
                # The true size of the batch is private, so divide by the expected one.
                weights = self._optimizer.parameters
                self._optimizer(
                    [(x / batch_size).astype(w.dtype) for x, w in zip(sums, weights, strict=True)]
                )

    def epsilon(self) -> float:
        """The budget that all steps of this object have spent, at `target_delta`."""
        return accounting.epsilon(self._spent, self._delta)

    def _noisy_sums(self, inputs: Array, labels: Array, rows: Array) -> list[Tensor]:
        deviation = self._multiplier * self._bound
        sums = [
            Tensor(self._random.normal(0, deviation, weight.shape), mindcore.float32)
            for weight in self._optimizer.parameters
        ]
        for start in range(0, len(rows), self._chunk_size):
            # Repeats that do not count fill the last chunk, so one graph serves every batch size.
            chunk = np.resize(rows[start : start + self._chunk_size], self._chunk_size)
            counts = np.arange(self._chunk_size) < len(rows) - start
            sums = self._add_chunk(
                sums, Tensor(inputs[chunk]), Tensor(labels[chunk]), Tensor(counts)
            )
        return sums


def _clipped_sum(
    network: nn.Cell, criterion: Loss, optimizer: nn.Optimizer, bound: float
) -> Callable[[list[Tensor], Tensor, Tensor, Tensor], list[Tensor]]:
    """A function that adds the clipped gradients of the examples that count to some sums."""
    gradient = mindcore.grad(
        lambda x, label: criterion(network(x[None]), label[None]).sum(), None, optimizer.parameters
    )

    def clipped(example: Tensor, label: Tensor, counts: Tensor) -> list[Tensor]:
        parts = [part.astype(mindcore.float32) for part in gradient(example, label)]
        norm = ops.sqrt(ops.addn([(part * part).sum() for part in parts]))
        scale = bound / ops.clamp(norm, min=bound)
        # No scale bounds a NaN, which would give its example away.
        counts = ops.logical_and(counts, ops.isfinite(norm))
        return [ops.where(counts, part * scale, 0.0) for part in parts]

    def add(sums: list[Tensor], inputs: Tensor, labels: Tensor, counts: Tensor) -> list[Tensor]:
        stacks = mindcore.vmap(clipped)(inputs, labels, counts)
        return [total + stack.sum(axis=0) for total, stack in zip(sums, stacks, strict=True)]

    return add
