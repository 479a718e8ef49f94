"""The workloads in mindcore. `build("gpt")(0)` runs one compiled step."""

from __future__ import annotations

import numpy as np

import mindcore
import workloads as spec
from mindcore import Tensor, nn, ops


def tiny(x: Tensor, y: Tensor) -> Tensor:
    return x + y


def chain(x: Tensor, y: Tensor) -> Tensor:
    return ops.softmax(ops.tanh(x * y + 0.5) * ops.sigmoid(x) + y * y, axis=-1)


def mlp() -> nn.Cell:
    return nn.SequentialCell(
        nn.Dense(784, 512), nn.ReLU(), nn.Dense(512, 512), nn.ReLU(), nn.Dense(512, spec.CLASSES)
    )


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


def layer_norm() -> nn.Cell:
    return nn.LayerNorm((spec.GPT_WIDTH,), epsilon=spec.NORM_EPSILON)


class TransformerBlock(nn.Cell):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project_in = nn.SequentialCell(layer_norm(), nn.Dense(width, 3 * width))
        self.project_out = nn.Dense(width, width)
        self.feed_forward = nn.SequentialCell(
            layer_norm(), nn.Dense(width, 4 * width), nn.GELU(), nn.Dense(4 * width, width)
        )

    def construct(self, x: Tensor) -> Tensor:
        batch, tokens, _ = x.shape
        q, k, v = (
            part.reshape(batch, tokens, spec.GPT_HEADS, -1).transpose(0, 2, 1, 3)
            for part in ops.chunk(self.project_in(x), 3, axis=-1)
        )
        attended = ops.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.project_out(attended.transpose(0, 2, 1, 3).reshape(x.shape))
        return x + self.feed_forward(x)


class GPT(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        width = spec.GPT_WIDTH
        self.positions = mindcore.Parameter(ops.zeros((spec.GPT_TOKENS, width), mindcore.float32))
        self.embedding = nn.Embedding(spec.GPT_VOCABULARY, width)
        self.blocks = nn.SequentialCell([TransformerBlock(width) for _ in range(spec.GPT_LAYERS)])
        self.head = nn.SequentialCell(layer_norm(), nn.Dense(width, spec.GPT_VOCABULARY))

    def construct(self, tokens: Tensor) -> Tensor:
        x = self.blocks(self.positions + self.embedding(tokens))
        return self.head(x).reshape(-1, spec.GPT_VOCABULARY)


def conv_norm(inputs: int, outputs: int, size: int, stride: int) -> nn.Cell:
    return nn.SequentialCell(
        nn.Conv2d(inputs, outputs, size, stride, pad_mode="pad", padding=size // 2),
        nn.BatchNorm2d(outputs, eps=spec.NORM_EPSILON),
    )


class ResidualBlock(nn.Cell):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.SequentialCell(
            conv_norm(inputs, outputs, 3, stride), nn.ReLU(), conv_norm(outputs, outputs, 3, 1)
        )
        self.shortcut = nn.Identity() if stride == 1 else conv_norm(inputs, outputs, 1, stride)

    def construct(self, x: Tensor) -> Tensor:
        return ops.relu(self.body(x) + self.shortcut(x))


class ResNet18(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        blocks = [ResidualBlock(*block) for block in spec.RESNET_BLOCKS]
        self.features = nn.SequentialCell(conv_norm(3, 64, 3, 1), nn.ReLU(), *blocks)
        self.head = nn.Dense(512, spec.CLASSES)

    def construct(self, x: Tensor) -> Tensor:
        return self.head(self.features(x).mean(axis=(2, 3)))


FUNCTIONS = {"tiny": tiny, "chain": chain}
NETWORKS = {"mlp": mlp, "lenet": lenet, "gpt": GPT, "resnet18": ResNet18}


def build(name: str, compiled: bool = True) -> spec.Step:
    """Set a workload up. A compiled step raises if any of it would run eagerly."""
    data = [(Tensor(x), Tensor(y)) for x, y in spec.batches(name)]
    function = FUNCTIONS.get(name) or training_step(name)
    if compiled:
        function = mindcore.jit(function, fullgraph=True)
    return lambda index: function(*data[index])


def training_step(name: str):
    network = NETWORKS[name]().set_train()
    weights = network.trainable_params()
    initial = spec.InitialWeights()
    for weight in weights:
        if weight.ndim > 1:
            weight.set_data(Tensor(initial.draw(weight.shape)))
        elif weight.name.endswith("bias"):
            weight.set_data(ops.zeros_like(weight))
    if spec.WORKLOADS[name].optimizer == "adam":
        optimizer = nn.Adam(weights, spec.ADAM_RATE, eps=spec.ADAM_EPSILON)
    else:
        optimizer = nn.Momentum(weights, spec.MOMENTUM_RATE, spec.MOMENTUM)
    criterion = nn.CrossEntropyLoss()
    loss_and_gradients = mindcore.value_and_grad(
        lambda inputs, labels: criterion(network(inputs), labels), None, weights
    )

    def step(inputs: Tensor, labels: Tensor) -> Tensor:
        loss, gradients = loss_and_gradients(inputs, labels)
        optimizer(gradients)
        return loss

    return step


def to_numpy(result: Tensor) -> np.ndarray:
    return result.asnumpy()
