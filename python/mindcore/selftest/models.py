"""Small networks, each with an optimizer and a batch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import mindcore
from mindcore import Parameter, Tensor, nn, ops

CLASSES = 5
Setup = tuple[nn.Cell, nn.Optimizer, Tensor]


def normal(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


class Residual(nn.Cell):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.SequentialCell(
            nn.Conv2d(inputs, outputs, 3, stride),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3),
            nn.BatchNorm2d(outputs),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def construct(self, x: Tensor) -> Any:
        return ops.relu(self.body(x) + self.shortcut(x))


def cnn() -> Setup:
    net = nn.SequentialCell(
        nn.Conv2d(3, 16, 3, has_bias=True),
        nn.MaxPool2d(2, 2),
        Residual(16, 16, 1),
        Residual(16, 32, 2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Dense(32, CLASSES),
    )
    optimizer = nn.Momentum(net.trainable_params(), 0.03, 0.9, weight_decay=1e-3)
    return net, optimizer, Tensor(normal(6, 3, 12, 12))


class Block(nn.Cell):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm((width,))
        self.qkv = nn.Dense(width, 3 * width, has_bias=False)
        self.out = nn.Dense(width, width)
        self.mlp = nn.SequentialCell(
            nn.LayerNorm((width,)),
            nn.Dense(width, 2 * width),
            nn.GELU(),
            nn.Dense(2 * width, width),
        )

    def construct(self, x: Tensor) -> Any:
        qkv = self.qkv(self.norm(x)).reshape(*x.shape[:2], 3, self.heads, -1)
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        mixed = ops.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.out(mixed.permute(0, 2, 1, 3).reshape(x.shape))
        return x + self.mlp(x)


class Transformer(nn.Cell):
    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(CLASSES, width, embedding_table="xavier_uniform")
        self.places = Parameter(normal(length, width) / 4)
        self.blocks = nn.CellList([Block(width, 2) for _ in range(2)])
        self.head = nn.Dense(width, CLASSES, has_bias=False)
        self.head.weight = self.tokens.embedding_table

    def construct(self, ids: Tensor) -> Any:
        x = self.tokens(ids) + self.places
        for block in self.blocks:
            x = block(x)
        return self.head(x).reshape(-1, CLASSES)


def transformer() -> Setup:
    net = Transformer(6, 16)
    optimizer = nn.AdamWeightDecay(net.trainable_params(), 3e-3, weight_decay=0.01)
    return net, optimizer, Tensor(np.random.default_rng(0).integers(CLASSES, size=(4, 6)))


def functional_step(net: nn.Cell, optimizer: nn.Optimizer) -> Callable[[Tensor, Tensor], Any]:
    loss = nn.CrossEntropyLoss()
    gradient = mindcore.value_and_grad(lambda x, y: loss(net(x), y), None, optimizer.parameters)

    def step(x: Tensor, y: Tensor) -> Any:
        value, gradients = gradient(x, y)
        optimizer(gradients)
        return value

    return step
