"""The workloads in PyTorch, with its fused optimizers and fused attention."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import workloads as spec


def chain(x: Tensor, y: Tensor) -> Tensor:
    return torch.softmax(torch.tanh(x * y + 0.5) * torch.sigmoid(x) + y * y, dim=-1)


def relu() -> nn.Module:
    return nn.ReLU(inplace=True)


def mlp() -> nn.Module:
    return nn.Sequential(
        nn.Linear(784, 512), relu(), nn.Linear(512, 512), relu(), nn.Linear(512, spec.CLASSES)
    )


def lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5), relu(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), relu(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), relu(), nn.Linear(120, 84), relu(), nn.Linear(84, spec.CLASSES)),
    )


def normed_linear(outputs: int) -> nn.Module:
    width = spec.GPT_WIDTH
    return nn.Sequential(nn.LayerNorm(width, eps=spec.NORM_EPSILON), nn.Linear(width, outputs))


class TransformerBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project_in = normed_linear(3 * width)
        self.project_out = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            normed_linear(4 * width), nn.GELU(approximate="tanh"), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            part.unflatten(-1, (spec.GPT_HEADS, -1)).transpose(1, 2)
            for part in self.project_in(x).chunk(3, dim=-1)
        )
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.project_out(attended.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)


class GPT(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        width = spec.GPT_WIDTH
        self.positions = nn.Parameter(torch.zeros(spec.GPT_TOKENS, width))
        self.embedding = nn.Embedding(spec.GPT_VOCABULARY, width)
        self.blocks = nn.Sequential(*(TransformerBlock(width) for _ in range(spec.GPT_LAYERS)))
        self.head = normed_linear(spec.GPT_VOCABULARY)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.blocks(self.positions + self.embedding(tokens))).flatten(0, 1)


def conv_norm(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs, eps=spec.NORM_EPSILON),
    )


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv_norm(inputs, outputs, 3, stride), relu(), conv_norm(outputs, outputs, 3, 1)
        )
        self.shortcut = nn.Identity() if stride == 1 else conv_norm(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()


def resnet18() -> nn.Module:
    return nn.Sequential(
        *(conv_norm(3, 64, 3, 1), relu()),
        *(ResidualBlock(*block) for block in spec.RESNET_BLOCKS),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, spec.CLASSES)),
    )


FUNCTIONS = {"tiny": lambda x, y: x + y, "chain": chain}
NETWORKS = {"mlp": mlp, "lenet": lenet, "gpt": GPT, "resnet18": resnet18}


def build(name: str, compiled: bool = True, channels_last: bool = False) -> spec.Step:
    """Set a workload up."""
    prepare = torch.compile if compiled else lambda function: function
    layout = torch.channels_last if channels_last else torch.contiguous_format
    data = [(torch.from_numpy(x), torch.from_numpy(y)) for x, y in spec.batches(name)]
    if name in FUNCTIONS:
        function = prepare(FUNCTIONS[name])
        return lambda index: function(*data[index])

    data = [(inputs.to(memory_format=layout), labels.long()) for inputs, labels in data]
    network = NETWORKS[name]()
    initial = spec.InitialWeights()
    for path, weight in network.named_parameters():
        if weight.ndim > 1:
            weight.data.copy_(torch.from_numpy(initial.draw(tuple(weight.shape))))
        elif path.endswith("bias"):
            weight.data.zero_()
    weights = network.to(memory_format=layout).parameters()
    if spec.WORKLOADS[name].optimizer == "adam":
        optimizer = torch.optim.Adam(weights, spec.ADAM_RATE, eps=spec.ADAM_EPSILON, fused=True)
    else:
        optimizer = torch.optim.SGD(weights, spec.MOMENTUM_RATE, spec.MOMENTUM, fused=True)
    forward = prepare(lambda inputs, labels: functional.cross_entropy(network(inputs), labels))

    def step(index: int) -> Tensor:
        optimizer.zero_grad()
        loss = forward(*data[index])
        loss.backward()
        optimizer.step()
        return loss

    return step


def to_numpy(result: Tensor) -> np.ndarray:
    return result.detach().numpy()
