"""What every framework shares: the workloads' sizes, settings, data and initial weights."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Step = Callable[[int], Any]
"""Runs a workload once on the batch with the given index, and returns its loss or result."""

CLASSES = 10
GPT_LAYERS, GPT_WIDTH, GPT_HEADS, GPT_VOCABULARY, GPT_TOKENS = 4, 256, 4, 256, 128
RESNET_BLOCKS = [  # input channels, output channels, stride
    (64, 64, 1), (64, 64, 1), (64, 128, 2), (128, 128, 1),
    (128, 256, 2), (256, 256, 1), (256, 512, 2), (512, 512, 1),
]  # fmt: skip
NORM_EPSILON = 1e-5
MOMENTUM_RATE, MOMENTUM = 0.01, 0.9
# Frameworks add epsilon before or after Adam's bias correction. One this small hides the choice.
ADAM_RATE, ADAM_EPSILON = 1e-3, 1e-12


@dataclasses.dataclass(frozen=True)
class Workload:
    """The shape of a workload's input, and how much of it to time."""

    shape: tuple[int, ...]
    optimizer: str | None  # None: a function of two tensors, with no training
    samples: int
    steps_per_sample: int
    batches: int = 1  # enough that the network does not learn them by heart while it is timed

    @property
    def takes_images(self) -> bool:
        return len(self.shape) == 4


WORKLOADS = {
    "tiny": Workload((8,), None, samples=21, steps_per_sample=5000),
    "chain": Workload((4096, 1024), None, samples=21, steps_per_sample=2),
    "mlp": Workload((64, 784), "adam", samples=21, steps_per_sample=10, batches=32),
    "lenet": Workload((64, 1, 32, 32), "momentum", samples=21, steps_per_sample=5, batches=16),
    "gpt": Workload((8, GPT_TOKENS), "adam", samples=9, steps_per_sample=1, batches=4),
    "resnet18": Workload((32, 3, 32, 32), "momentum", samples=5, steps_per_sample=1, batches=4),
}


def batches(name: str) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    """Pairs of inputs and labels, or of the two operands where there is no training."""
    workload = WORKLOADS[name]
    shape = workload.shape
    random = np.random.default_rng(0)

    def batch() -> tuple[NDArray[Any], NDArray[Any]]:
        if name == "gpt":
            tokens, labels = random.integers(GPT_VOCABULARY, size=(2, *shape), dtype=np.int32)
            return tokens, labels.ravel()
        inputs = random.standard_normal(shape, np.float32)
        if workload.optimizer is None:
            return inputs, random.standard_normal(shape, np.float32)
        return inputs, random.integers(CLASSES, size=shape[0], dtype=np.int32)

    return [batch() for _ in range(workload.batches)]


class InitialWeights:
    """Gives equal weights to networks that ask for them in the same order.

    Only matrices and filters are drawn, with outputs first. Biases start at 0 and scales at 1.
    """

    def __init__(self) -> None:
        self._random = np.random.default_rng(1)

    def draw(self, shape: tuple[int, ...]) -> NDArray[np.float32]:
        return self._random.standard_normal(shape, np.float32) / math.sqrt(math.prod(shape[1:]))
