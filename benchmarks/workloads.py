"""What every framework shares: the workloads' sizes, settings, data and initial weights."""

from __future__ import annotations

import dataclasses
import functools
import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Step = Callable[[int], Any]
"""Runs a workload once on the batch with the given index, and returns its loss or result."""


@dataclasses.dataclass(frozen=True)
class Rank:
    """One process's share of data-parallel training."""

    step: Step
    optimizer_bytes: Callable[[], int]  # of its state in this process


MEETING_FILE = "BENCHMARK_MEETING_FILE"  # the variable that says where PyTorch's ranks meet

CLASSES = 10
RESNET_BLOCKS = [  # input channels, output channels, stride
    (64, 64, 1), (64, 64, 1), (64, 128, 2), (128, 128, 1),
    (128, 256, 2), (256, 256, 1), (256, 512, 2), (512, 512, 1),
]  # fmt: skip
NORM_EPSILON = 1e-5
# The first scale of a bottleneck's last norm. At 1, ResNet-50's gradients are so sensitive that
# rounding alone moves the second loss by several percent, and a comparison would show little.
BRANCH_SCALE = 0.1
MOMENTUM_RATE, MOMENTUM = 0.01, 0.9
# Frameworks add epsilon before or after Adam's bias correction. One this small hides the choice.
ADAM_RATE, ADAM_EPSILON = 1e-3, 1e-12
ADAM_DECAYS = 0.9, 0.999
ADAMW_RATE, WEIGHT_DECAY = 1e-4, 0.1  # Only matrices decay.


@dataclasses.dataclass(frozen=True)
class Gpt:
    """A decoder with learned positions, and a norm before each part of a block."""

    layers: int
    width: int
    heads: int
    classes: int  # the vocabulary
    tokens: int
    is_tied: bool = True  # The head is the embedding table, with no bias.
    # Makes it an encoder, whose tokens see so far to either side, with attention written by hand.
    reach: int | None = None

    def mask(self) -> NDArray[np.float32]:
        """What attention by hand adds to its scores."""
        ahead = np.arange(self.tokens) - np.arange(self.tokens)[:, None]
        is_seen = ahead <= 0 if self.reach is None else abs(ahead) <= self.reach
        return np.where(is_seen, 0, -np.inf).astype(np.float32)


@dataclasses.dataclass(frozen=True)
class Perceptron:
    """Dense layers with ReLU between them."""

    widths: tuple[int, ...]  # of the input and the hidden layers
    classes: int


@dataclasses.dataclass(frozen=True)
class Vgg:
    """Stages of two 3 x 3 convolutions, each with BatchNorm and ReLU, and a 2 x 2 max pool."""

    channels: tuple[int, ...]  # of the input and the stages
    classes: int


@dataclasses.dataclass(frozen=True)
class BottleneckNet:
    """A ResNet of bottleneck blocks, which stride in their 3 x 3 convolution."""

    depths: tuple[int, ...]
    width: int
    classes: int

    def blocks(self) -> list[tuple[int, int, int]]:
        """The input channels, output channels and stride of each."""
        blocks, inputs = [], self.width
        for stage, depth in enumerate(self.depths):
            outputs = 4 * self.width * 2**stage
            blocks += [(inputs, outputs, 2 if stage else 1)] + [(outputs, outputs, 1)] * (depth - 1)
            inputs = outputs
        return blocks


@dataclasses.dataclass(frozen=True)
class MobileNet:
    """MobileNetV2, without the dropout before its head, whose draws differ between frameworks."""

    stem: int
    stages: tuple[tuple[int, int, int, int], ...]  # expansion, channels, blocks, first stride
    features: int
    classes: int

    def blocks(self) -> list[tuple[int, int, int, int]]:
        """The input, inner and output channels and the stride of each."""
        blocks, inputs = [], self.stem
        for expansion, outputs, count, first_stride in self.stages:
            for stride in [first_stride] + [1] * (count - 1):
                blocks.append((inputs, expansion * inputs, outputs, stride))
                inputs = outputs
        return blocks


MLP = Perceptron((784, 512, 512), CLASSES)
SMALL_GPT = Gpt(layers=4, width=256, heads=4, classes=256, tokens=128, is_tied=False)
# GPT-2's 50,257 tokens are padded to a multiple of 64, as is usual for tensor cores.
GPT2 = Gpt(layers=12, width=768, heads=12, classes=50304, tokens=1024)
RESNET50 = BottleneckNet(depths=(3, 4, 6, 3), width=64, classes=1000)
MOBILENET_V2 = MobileNet(
    stem=32,
    stages=(
        (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2),
        (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1),
    ),
    features=1280,
    classes=1000,
)  # fmt: skip


@dataclasses.dataclass(frozen=True)
class Workload:
    """The shape of a workload's input, and how much of it to time."""

    shape: tuple[int, ...]
    optimizer: str | None  # None: a network's inference, or without one a function of two tensors
    samples: int  # in a round
    steps_per_sample: int
    batches: int = 1  # enough that the network does not learn them by heart while it is timed
    # None: the workload's name says which.
    network: Gpt | Perceptron | Vgg | BottleneckNet | MobileNet | None = None
    # As under PyTorch's autocast: products take and give bfloat16. Weights, the optimizer's state,
    # a norm's statistics and the loss are float32.
    bfloat16: bool = False

    @property
    def takes_images(self) -> bool:
        return len(self.shape) == 4

    @property
    def is_inference(self) -> bool:
        return self.optimizer is None and self.network is not None

    @property
    def classes(self) -> int:
        return self.network.classes if self.network else CLASSES


CPU_WORKLOADS = {
    "tiny": Workload((8,), None, samples=7, steps_per_sample=5000),
    "chain": Workload((4096, 1024), None, samples=7, steps_per_sample=2),
    "mlp": Workload((64, 784), "adam", samples=7, steps_per_sample=10, batches=32, network=MLP),
    "lenet": Workload((64, 1, 32, 32), "momentum", samples=7, steps_per_sample=5, batches=16),
    "gpt": Workload(
        (8, SMALL_GPT.tokens), "adam", samples=9, steps_per_sample=1, batches=4, network=SMALL_GPT
    ),
    "resnet18": Workload((32, 3, 32, 32), "momentum", samples=5, steps_per_sample=1, batches=4),
    "mobilenetv2": Workload(
        (16, 3, 96, 96), "momentum", samples=7, steps_per_sample=1, batches=4, network=MOBILENET_V2
    ),
    "resnet50-inference": Workload(
        (1, 3, 224, 224), None, samples=7, steps_per_sample=1, batches=4, network=RESNET50
    ),
}

# Nothing is tuned on these. Their sizes are odd, and no multiple of a vector's.
_held_out = functools.partial(Workload, samples=5, steps_per_sample=1, batches=8)
HELD_OUT_WORKLOADS = {
    "mlp-odd": _held_out(
        (93, 601),
        "adam",
        steps_per_sample=5,
        batches=32,
        network=Perceptron((601, 1021, 333, 177), classes=37),
    ),
    "vgg": _held_out((13, 3, 45, 37), "momentum", network=Vgg((3, 27, 53, 101), classes=37)),
    "encoder": _held_out(
        (7, 97), "adam", network=Gpt(3, 185, 5, classes=311, tokens=97, is_tied=False, reach=29)
    ),
}

GROWTH = 10


def with_batch(name: str, batch: int, **changes: Any) -> Workload:
    workload = CPU_WORKLOADS[name]
    return dataclasses.replace(workload, shape=(batch, *workload.shape[1:]), **changes)


GROWN_WORKLOADS = {
    f"{name}-x{GROWTH}": with_batch(name, GROWTH * workload.shape[0], steps_per_sample=1)
    for name, workload in CPU_WORKLOADS.items()
    if name != "tiny"
}

_mixed = functools.partial(Workload, samples=7, steps_per_sample=10, batches=2, bfloat16=True)
GPU_WORKLOADS = {
    # A sample ends with a wait for the device, which many steps have to outweigh.
    "chain-gpu": dataclasses.replace(CPU_WORKLOADS["chain"], steps_per_sample=500),
    "gpt2": _mixed((8, GPT2.tokens), "adamw", network=GPT2),
    "resnet50": _mixed((128, 3, 224, 224), "momentum", network=RESNET50),
}

_reduced = functools.partial(_mixed, samples=1, steps_per_sample=1)
REDUCED_WORKLOADS = {
    "chain-reduced": Workload((16, 1024), None, samples=1, steps_per_sample=1),
    "gpt2-reduced": _reduced((2, 32), "adamw", network=Gpt(2, 128, 2, classes=128, tokens=32)),
    "resnet50-reduced": _reduced((4, 3, 32, 32), "momentum", network=BottleneckNet((2, 1), 8, 16)),
}
WORKLOADS = CPU_WORKLOADS | HELD_OUT_WORKLOADS | GROWN_WORKLOADS | GPU_WORKLOADS | REDUCED_WORKLOADS
WORKLOADS["lenet-small"] = with_batch("lenet", 4, batches=512)  # for a run of many steps


def threads() -> int:
    """How many each framework computes with on the CPU."""
    return int(os.environ.get("OMP_NUM_THREADS") or len(os.sched_getaffinity(0)))


def batches(name: str, rank: int = 0) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    """Pairs of inputs and labels, or of the two operands where there is no network.

    Each rank gets other ones, so its later losses show whether the others' gradients arrive.
    """
    workload = WORKLOADS[name]
    shape = workload.shape
    random = np.random.default_rng([0, rank])

    def batch() -> tuple[NDArray[Any], NDArray[Any]]:
        if isinstance(workload.network, Gpt):
            tokens, labels = random.integers(workload.classes, size=(2, *shape), dtype=np.int32)
            return tokens, labels.ravel()
        inputs = random.standard_normal(shape, np.float32)
        if workload.optimizer is None and not workload.is_inference:
            return inputs, random.standard_normal(shape, np.float32)
        return inputs, random.integers(workload.classes, size=shape[0], dtype=np.int32)

    return [batch() for _ in range(workload.batches)]


def family(name: str) -> str:
    """What a workload computes, whatever its size: "chain" for "chain-gpu"."""
    return name.partition("-")[0]


class InitialWeights:
    """Gives equal weights to networks that ask for them in the same order.

    Only matrices and filters are drawn, with outputs first. Biases start at 0.
    """

    def __init__(self) -> None:
        self._random = np.random.default_rng(1)
        self._statistics = np.random.default_rng(2)

    def draw(self, shape: tuple[int, ...]) -> NDArray[np.float32]:
        return self._random.standard_normal(shape, np.float32) / math.sqrt(math.prod(shape[1:]))

    def draw_statistics(self, channels: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The running mean and variance of the next BatchNorm, for inference."""
        mean, variance = self._statistics.random((2, channels), np.float32)
        return (mean - 0.5) / 2, variance + 0.5
