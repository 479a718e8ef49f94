"""The workloads in mindcore. `build("gpt")(0)` runs one compiled step.

mindspore_steps.py runs this same source in MindSpore.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np

import mindcore
import workloads as spec
from mindcore import Tensor, communication, nn, ops

GPU = mindcore.hal


def tiny(x: Tensor, y: Tensor) -> Tensor:
    return x + y


def chain(x: Tensor, y: Tensor) -> Tensor:
    return ops.softmax(ops.tanh(x * y + 0.5) * ops.sigmoid(x) + y * y, axis=-1)


def mlp(size: spec.Perceptron) -> nn.Cell:
    hidden = [cell for pair in pairwise(size.widths) for cell in (nn.Dense(*pair), nn.ReLU())]
    return nn.SequentialCell(*hidden, nn.Dense(size.widths[-1], size.classes))


def lenet() -> nn.Cell:
    return nn.SequentialCell(
        nn.Conv2d(1, 6, 5, pad_mode="valid", has_bias=True),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Conv2d(6, 16, 5, pad_mode="valid", has_bias=True),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Flatten(),
        nn.Dense(400, 120),
        nn.ReLU(),
        nn.Dense(120, 84),
        nn.ReLU(),
        nn.Dense(84, spec.CLASSES),
    )


def normed_dense(inputs: int, outputs: int, has_bias: bool = True) -> nn.SequentialCell:
    return nn.SequentialCell(
        nn.LayerNorm((inputs,), epsilon=spec.NORM_EPSILON),
        nn.Dense(inputs, outputs, has_bias=has_bias),
    )


class CausalAttention(nn.Cell):
    def construct(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return ops.scaled_dot_product_attention(q, k, v, is_causal=True)


class AttentionByHand(nn.Cell):
    def __init__(self, size: spec.Gpt) -> None:
        super().__init__()
        self.scale = (size.width // size.heads) ** -0.5
        self.mask = Tensor(size.mask())

    def construct(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        scores = ops.matmul(q, k.transpose(0, 1, 3, 2)) * self.scale + self.mask
        return ops.matmul(ops.softmax(scores, axis=-1), v)


class TransformerBlock(nn.Cell):
    def __init__(self, size: spec.Gpt) -> None:
        super().__init__()
        width, self.heads = size.width, size.heads
        # MindSpore has no fused attention for CPUs.
        is_fused = size.reach is None and hasattr(ops, "scaled_dot_product_attention")
        self.attention = CausalAttention() if is_fused else AttentionByHand(size)
        self.project_in = normed_dense(width, 3 * width)
        self.project_out = nn.Dense(width, width)
        self.feed_forward = nn.SequentialCell(
            *normed_dense(width, 4 * width), nn.GELU(), nn.Dense(4 * width, width)
        )

    def construct(self, x: Tensor) -> Tensor:
        batch, tokens, _ = x.shape
        q, k, v = (
            part.reshape(batch, tokens, self.heads, -1).transpose(0, 2, 1, 3)
            for part in ops.chunk(self.project_in(x), 3, axis=-1)
        )
        attended = self.attention(q, k, v)
        x = x + self.project_out(attended.transpose(0, 2, 1, 3).reshape(x.shape))
        return x + self.feed_forward(x)


class GPT(nn.Cell):
    def __init__(self, size: spec.Gpt) -> None:
        super().__init__()
        self.positions = mindcore.Parameter(ops.zeros((size.tokens, size.width), mindcore.float32))
        self.embedding = nn.Embedding(size.classes, size.width)
        self.blocks = nn.SequentialCell([TransformerBlock(size) for _ in range(size.layers)])
        self.head = normed_dense(size.width, size.classes, has_bias=not size.is_tied)
        if size.is_tied:
            self.head[1].weight = self.embedding.embedding_table

    def construct(self, tokens: Tensor) -> Tensor:
        x = self.blocks(self.positions + self.embedding(tokens))
        return self.head(x).reshape(tokens.size, -1)


def conv_norm(
    inputs: int, outputs: int, size: int, stride: int, scale: float = 1, groups: int = 1
) -> nn.Cell:
    return nn.SequentialCell(
        nn.Conv2d(inputs, outputs, size, stride, pad_mode="pad", padding=size // 2, group=groups),
        nn.BatchNorm2d(outputs, eps=spec.NORM_EPSILON, gamma_init=scale),
    )


def basic_body(inputs: int, outputs: int, stride: int) -> nn.Cell:
    return nn.SequentialCell(
        conv_norm(inputs, outputs, 3, stride), nn.ReLU(), conv_norm(outputs, outputs, 3, 1)
    )


def bottleneck_body(inputs: int, outputs: int, stride: int) -> nn.Cell:
    narrow = outputs // 4
    return nn.SequentialCell(
        *(conv_norm(inputs, narrow, 1, 1), nn.ReLU()),
        *(conv_norm(narrow, narrow, 3, stride), nn.ReLU()),
        conv_norm(narrow, outputs, 1, 1, spec.BRANCH_SCALE),
    )


class ResidualBlock(nn.Cell):
    def __init__(
        self, body: Callable[[int, int, int], nn.Cell], inputs: int, outputs: int, stride: int
    ) -> None:
        super().__init__()
        self.body = body(inputs, outputs, stride)
        self.shortcut = (
            nn.Identity() if inputs == outputs else conv_norm(inputs, outputs, 1, stride)
        )

    def construct(self, x: Tensor) -> Tensor:
        return ops.relu(self.body(x) + self.shortcut(x))


class PooledClassifier(nn.Cell):
    def __init__(self, features: list[nn.Cell], channels: int, classes: int) -> None:
        super().__init__()
        self.features = nn.SequentialCell(features)
        self.head = nn.Dense(channels, classes)

    def construct(self, x: Tensor) -> Tensor:
        return self.head(self.features(x).mean(axis=(2, 3)))


def vgg(size: spec.Vgg) -> nn.Cell:
    features = []
    for inputs, outputs in pairwise(size.channels):
        features += [basic_body(inputs, outputs, 1), nn.ReLU(), nn.MaxPool2d(2, 2)]
    return PooledClassifier(features, size.channels[-1], size.classes)


def resnet18() -> nn.Cell:
    blocks = [ResidualBlock(basic_body, *block) for block in spec.RESNET_BLOCKS]
    return PooledClassifier([conv_norm(3, 64, 3, 1), nn.ReLU(), *blocks], 512, spec.CLASSES)


def resnet50(size: spec.BottleneckNet) -> nn.Cell:
    stem = conv_norm(3, size.width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, "pad", padding=1)
    blocks = [ResidualBlock(bottleneck_body, *block) for block in size.blocks()]
    return PooledClassifier([*stem, *blocks], size.blocks()[-1][1], size.classes)


class InvertedResidual(nn.Cell):
    def __init__(self, inputs: int, inner: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.has_shortcut = inputs == outputs
        expansion = [conv_norm(inputs, inner, 1, 1), nn.ReLU6()] if inner > inputs else []
        self.body = nn.SequentialCell(
            *expansion,
            *(conv_norm(inner, inner, 3, stride, groups=inner), nn.ReLU6()),
            conv_norm(inner, outputs, 1, 1, spec.BRANCH_SCALE if self.has_shortcut else 1),
        )

    def construct(self, x: Tensor) -> Tensor:
        return x + self.body(x) if self.has_shortcut else self.body(x)


def mobilenetv2(size: spec.MobileNet) -> nn.Cell:
    features = [
        *(conv_norm(3, size.stem, 3, 2), nn.ReLU6()),
        *(InvertedResidual(*block) for block in size.blocks()),
        *(conv_norm(size.blocks()[-1][2], size.features, 1, 1), nn.ReLU6()),
    ]
    return PooledClassifier(features, size.features, size.classes)


class InBfloat16(nn.Cell):
    """Runs a Dense or a Conv2d on bfloat16 copies of its input and its float32 parameters."""

    def __init__(self, layer: nn.Dense | nn.Conv2d) -> None:
        super().__init__(auto_prefix=False)
        self.layer = layer

    def construct(self, x: Tensor) -> Tensor:
        layer = self.layer
        operands = [y.to(mindcore.bfloat16) for y in (x, layer.weight, layer.bias) if y is not None]
        if isinstance(layer, nn.Dense):
            return ops.dense(*operands)
        return ops.conv2d(
            *operands, stride=layer.stride, pad_mode=layer.pad_mode, padding=layer.padding
        )


def multiply_in_bfloat16(network: nn.Cell) -> None:
    for _, parent in list(network.cells_and_names()):
        for name, child in parent.name_cells().items():
            if isinstance(child, nn.Dense | nn.Conv2d):
                parent.insert_child_to_cell(name, InBfloat16(child))


class BiasCorrected(nn.learning_rate_schedule.LearningRateSchedule):
    """A value times a power of Adam's correction of the early steps."""

    def __init__(self, value: float, power: int) -> None:
        super().__init__()
        self.value, self.power = value, power

    def construct(self, global_step: Tensor) -> Tensor:
        first, second = (1 - decay ** (global_step + 1.0) for decay in spec.ADAM_DECAYS)
        return self.value * (ops.sqrt(second) / first) ** self.power


def adamw(weights: list[mindcore.Parameter]) -> nn.Optimizer:
    """AdamWeightDecay lacks the correction, so the rate brings it and the decay takes it out."""
    decay = BiasCorrected(spec.WEIGHT_DECAY, -1)
    groups = [
        {"params": [x for x in weights if x.ndim > 1], "weight_decay": decay},
        {"params": [x for x in weights if x.ndim == 1]},
    ]
    rate = BiasCorrected(spec.ADAMW_RATE, 1)
    return nn.AdamWeightDecay(groups, rate, *spec.ADAM_DECAYS, eps=spec.ADAM_EPSILON)


FUNCTIONS = {"tiny": tiny, "chain": chain}
NETWORKS = {
    "mlp": mlp,
    "lenet": lenet,
    "gpt": GPT,
    "gpt2": GPT,
    "encoder": GPT,
    "vgg": vgg,
    "resnet18": resnet18,
    "resnet50": resnet50,
    "mobilenetv2": mobilenetv2,
}
OPTIMIZERS = {
    "adam": lambda weights: nn.Adam(weights, spec.ADAM_RATE, eps=spec.ADAM_EPSILON),
    "adamw": adamw,
    "momentum": lambda weights: nn.Momentum(weights, spec.MOMENTUM_RATE, spec.MOMENTUM),
}


def build(name: str, compiled: bool = True, gpu: bool = False) -> spec.Step:
    """Set a workload up. A compiled step raises if any of it would run eagerly."""
    if gpu:
        mindcore.set_context(device_target="GPU")
    data = [(Tensor(x), Tensor(y)) for x, y in spec.batches(name)]
    function = step_function(name)
    if compiled:
        function = mindcore.jit(function, fullgraph=True)
    return lambda index: function(*data[index])


def step_function(name: str) -> Callable[[Tensor, Tensor], Tensor]:
    make_step = inference_step if spec.WORKLOADS[name].is_inference else training_step
    return FUNCTIONS.get(spec.family(name)) or make_step(name)


def build_rank(name: str, sharded: bool = False) -> spec.Rank:
    """Set up one rank of a data-parallel job."""
    communication.init()
    mindcore.set_auto_parallel_context(
        parallel_mode="data_parallel", gradients_mean=True, enable_parallel_optimizer=sharded
    )
    data = [(Tensor(x), Tensor(y)) for x, y in spec.batches(name, communication.get_rank())]
    network, optimizer = network_and_optimizer(name)
    with_loss = nn.WithLossCell(network, nn.CrossEntropyLoss())
    step = mindcore.jit(nn.TrainOneStepCell(with_loss, optimizer).set_train(), fullgraph=True)

    def optimizer_bytes() -> int:
        weights = set(map(id, network.get_parameters()))
        return sum(x.nbytes for x in optimizer.get_parameters() if id(x) not in weights)

    return spec.Rank(lambda index: step(*data[index]), optimizer_bytes)


def initial_network(name: str) -> nn.Cell:
    workload, make = spec.WORKLOADS[name], NETWORKS[spec.family(name)]
    network = make(workload.network) if workload.network else make()
    initial = spec.InitialWeights()
    for weight in network.trainable_params():
        if weight.ndim > 1:
            weight.set_data(Tensor(initial.draw(weight.shape)))
        elif weight.name.endswith("bias"):
            weight.set_data(ops.zeros_like(weight))
    for _, cell in network.cells_and_names():
        if workload.is_inference and isinstance(cell, nn.BatchNorm2d):
            mean, variance = initial.draw_statistics(cell.num_features)
            cell.moving_mean.set_data(Tensor(mean))
            cell.moving_variance.set_data(Tensor(variance))
    return network.set_train(not workload.is_inference)


def network_and_optimizer(name: str) -> tuple[nn.Cell, nn.Optimizer]:
    workload, network = spec.WORKLOADS[name], initial_network(name)
    weights = network.trainable_params()
    if workload.bfloat16:
        multiply_in_bfloat16(network)
    return network.set_train(), OPTIMIZERS[workload.optimizer](weights)


def inference_step(name: str) -> Callable[[Tensor, Tensor], Tensor]:
    network = initial_network(name)

    def step(inputs: Tensor, _labels: Tensor) -> Tensor:
        return ops.softmax(network(inputs), axis=-1)

    return step


def training_step(name: str) -> Callable[[Tensor, Tensor], Tensor]:
    is_mixed = spec.WORKLOADS[name].bfloat16
    network, optimizer = network_and_optimizer(name)

    def forward(inputs: Tensor, labels: Tensor) -> Tensor:
        if not is_mixed:
            return ops.cross_entropy(network(inputs), labels)
        # It works in float32 inside, so a float32 copy of the scores would add nothing.
        losses = ops.cross_entropy(network(inputs), labels, reduction="none")
        return losses.to(mindcore.float32).mean()

    loss_and_gradients = mindcore.value_and_grad(forward, None, optimizer.parameters)

    def step(inputs: Tensor, labels: Tensor) -> Tensor:
        loss, gradients = loss_and_gradients(inputs, labels)
        optimizer(gradients)
        return loss

    return step


def to_numpy(result: Tensor) -> np.ndarray:
    return result.asnumpy()
