"""The workloads in PyTorch, with its fused optimizers and fused attention."""

from __future__ import annotations

import atexit
import functools
import importlib
import os
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn import functional

import workloads as spec

GPU = torch.cuda


def chain(x: Tensor, y: Tensor) -> Tensor:
    return torch.softmax(torch.tanh(x * y + 0.5) * torch.sigmoid(x) + y * y, dim=-1)


def relu() -> nn.Module:
    return nn.ReLU(inplace=True)


def relu6() -> nn.Module:
    return nn.ReLU6(inplace=True)


def mlp(size: spec.Perceptron) -> nn.Module:
    hidden = [layer for pair in pairwise(size.widths) for layer in (nn.Linear(*pair), relu())]
    return nn.Sequential(*hidden, nn.Linear(size.widths[-1], size.classes))


def lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5), relu(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), relu(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), relu(), nn.Linear(120, 84), relu(), nn.Linear(84, spec.CLASSES)),
    )


def normed_linear(inputs: int, outputs: int, bias: bool = True) -> nn.Sequential:
    return nn.Sequential(
        nn.LayerNorm(inputs, eps=spec.NORM_EPSILON), nn.Linear(inputs, outputs, bias)
    )


class TransformerBlock(nn.Module):
    def __init__(self, size: spec.Gpt) -> None:
        super().__init__()
        width, self.heads = size.width, size.heads
        self.register_buffer("mask", None if size.reach is None else torch.from_numpy(size.mask()))
        self.project_in = normed_linear(width, 3 * width)
        self.project_out = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            *normed_linear(width, 4 * width),
            nn.GELU(approximate="tanh"),
            nn.Linear(4 * width, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in self.project_in(x).chunk(3, dim=-1)
        )
        if self.mask is None:
            attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            attended = torch.softmax(q @ k.mT * q.shape[-1] ** -0.5 + self.mask, dim=-1) @ v
        x = x + self.project_out(attended.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)


class GPT(nn.Module):
    def __init__(self, size: spec.Gpt) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.zeros(size.tokens, size.width))
        self.embedding = nn.Embedding(size.classes, size.width)
        self.blocks = nn.Sequential(*(TransformerBlock(size) for _ in range(size.layers)))
        self.head = normed_linear(size.width, size.classes, bias=not size.is_tied)
        if size.is_tied:
            self.head[1].weight = self.embedding.weight

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.blocks(self.positions + self.embedding(tokens))).flatten(0, 1)


def conv_norm(
    inputs: int, outputs: int, size: int, stride: int, scale: float = 1, groups: int = 1
) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    norm = nn.BatchNorm2d(outputs, eps=spec.NORM_EPSILON)
    nn.init.constant_(norm.weight, scale)
    return nn.Sequential(conv, norm)


def basic_body(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(
        conv_norm(inputs, outputs, 3, stride), relu(), conv_norm(outputs, outputs, 3, 1)
    )


def bottleneck_body(inputs: int, outputs: int, stride: int) -> nn.Module:
    narrow = outputs // 4
    return nn.Sequential(
        *(conv_norm(inputs, narrow, 1, 1), relu()),
        *(conv_norm(narrow, narrow, 3, stride), relu()),
        conv_norm(narrow, outputs, 1, 1, spec.BRANCH_SCALE),
    )


class ResidualBlock(nn.Module):
    def __init__(
        self, body: Callable[[int, int, int], nn.Module], inputs: int, outputs: int, stride: int
    ) -> None:
        super().__init__()
        self.body = body(inputs, outputs, stride)
        self.shortcut = (
            nn.Identity() if inputs == outputs else conv_norm(inputs, outputs, 1, stride)
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()


def pooled_head(channels: int, classes: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes)]


def vgg(size: spec.Vgg) -> nn.Module:
    features = []
    for inputs, outputs in pairwise(size.channels):
        features += [basic_body(inputs, outputs, 1), relu(), nn.MaxPool2d(2)]
    return nn.Sequential(*features, *pooled_head(size.channels[-1], size.classes))


def resnet18() -> nn.Module:
    return nn.Sequential(
        *(conv_norm(3, 64, 3, 1), relu()),
        *(ResidualBlock(basic_body, *block) for block in spec.RESNET_BLOCKS),
        *pooled_head(512, spec.CLASSES),
    )


def resnet50(size: spec.BottleneckNet) -> nn.Module:
    return nn.Sequential(
        *(conv_norm(3, size.width, 7, 2), relu(), nn.MaxPool2d(3, 2, padding=1)),
        *(ResidualBlock(bottleneck_body, *block) for block in size.blocks()),
        *pooled_head(size.blocks()[-1][1], size.classes),
    )


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, inner: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.has_shortcut = inputs == outputs
        expansion = [conv_norm(inputs, inner, 1, 1), relu6()] if inner > inputs else []
        self.body = nn.Sequential(
            *expansion,
            *(conv_norm(inner, inner, 3, stride, groups=inner), relu6()),
            conv_norm(inner, outputs, 1, 1, spec.BRANCH_SCALE if self.has_shortcut else 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(x) if self.has_shortcut else self.body(x)


def mobilenetv2(size: spec.MobileNet) -> nn.Module:
    return nn.Sequential(
        *(conv_norm(3, size.stem, 3, 2), relu6()),
        *(InvertedResidual(*block) for block in size.blocks()),
        *(conv_norm(size.blocks()[-1][2], size.features, 1, 1), relu6()),
        *pooled_head(size.features, size.classes),
    )


def adamw(weights: list[Tensor]) -> torch.optim.Optimizer:
    groups = [
        {"params": [x for x in weights if x.ndim > 1], "weight_decay": spec.WEIGHT_DECAY},
        {"params": [x for x in weights if x.ndim == 1], "weight_decay": 0},
    ]
    return torch.optim.AdamW(
        groups, spec.ADAMW_RATE, spec.ADAM_DECAYS, spec.ADAM_EPSILON, fused=True
    )


FUNCTIONS = {"tiny": lambda x, y: x + y, "chain": chain}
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
    "adam": lambda x: torch.optim.Adam(x, spec.ADAM_RATE, eps=spec.ADAM_EPSILON, fused=True),
    "adamw": adamw,
    "momentum": lambda x: torch.optim.SGD(x, spec.MOMENTUM_RATE, spec.MOMENTUM, fused=True),
}


def initial_network(name: str) -> nn.Module:
    workload, make = spec.WORKLOADS[name], NETWORKS[spec.family(name)]
    network = make(workload.network) if workload.network else make()
    initial = spec.InitialWeights()
    for path, weight in network.named_parameters():
        if weight.ndim > 1:
            weight.data.copy_(torch.from_numpy(initial.draw(tuple(weight.shape))))
        elif path.endswith("bias"):
            weight.data.zero_()
    if not workload.is_inference:
        return network
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            statistics = initial.draw_statistics(layer.num_features)
            layer.running_mean, layer.running_var = map(torch.from_numpy, statistics)
    return nn.Sequential(network, nn.Softmax(dim=-1)).eval().requires_grad_(False)


def fold_norms(network: nn.Module) -> None:
    """What freezing does for a compiled network, and eager mode leaves to the user."""
    for pair in list(network.modules()):
        if isinstance(pair, nn.Sequential) and isinstance(pair[-1], nn.BatchNorm2d):
            pair[0] = nn.utils.fuse_conv_bn_eval(pair[0], pair[1])
            del pair[1]


def build(
    name: str,
    compiled: bool = True,
    gpu: bool = False,
    channels_last: bool = False,
    cuda_graphs: bool = False,
) -> spec.Step:
    """Set a workload up."""
    if gpu:
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False  # float32 means float32, as in mindcore
    device = "cuda" if gpu else "cpu"
    mode = "reduce-overhead" if cuda_graphs else None
    prepare = functools.partial(torch.compile, mode=mode) if compiled else lambda function: function
    data = [[torch.from_numpy(x).to(device) for x in pair] for pair in spec.batches(name)]
    if spec.family(name) in FUNCTIONS:
        if cuda_graphs:  # Or each call would copy its operands.
            for pair in data:
                for operand in pair:
                    torch._dynamo.mark_static_address(operand)
        function = prepare(FUNCTIONS[spec.family(name)])
        return lambda index: function(*data[index])

    layout = torch.channels_last if channels_last else torch.contiguous_format
    data = [(inputs.to(memory_format=layout), labels.long()) for inputs, labels in data]
    workload, network = spec.WORKLOADS[name], initial_network(name).to(device, memory_format=layout)
    if workload.is_inference:
        if compiled:
            # As an option of torch.compile it comes too late, when the weights are already inputs.
            importlib.import_module("torch._inductor.config").freezing = True
        else:
            fold_norms(network)
        infer = prepare(network)
        return torch.inference_mode()(lambda index: infer(data[index][0]))

    optimizer = OPTIMIZERS[workload.optimizer](list(network.parameters()))

    def loss_of(inputs: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(network(inputs), labels)

    def mixed_loss_of(inputs: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(device, torch.bfloat16):
            return functional.cross_entropy(network(inputs).float(), labels)

    forward = prepare(mixed_loss_of if workload.bfloat16 else loss_of)

    def step(index: int) -> Tensor:
        optimizer.zero_grad()
        if cuda_graphs:
            torch.compiler.cudagraph_mark_step_begin()
        loss = forward(*data[index])
        loss.backward()
        optimizer.step()
        return loss

    return step


def build_rank(name: str) -> spec.Rank:
    """Set up one rank of DistributedDataParallel on Gloo, or for one rank the plain network."""
    rank, size = (int(os.environ[f"OMPI_COMM_WORLD_{x}"]) for x in ("RANK", "SIZE"))
    data = [(torch.from_numpy(x), torch.from_numpy(y).long()) for x, y in spec.batches(name, rank)]
    network = initial_network(name)
    if size > 1:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        store = distributed.FileStore(os.environ[spec.MEETING_FILE], size)
        distributed.init_process_group("gloo", store=store, rank=rank, world_size=size)
        atexit.register(distributed.destroy_process_group)
        network = nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True)
    optimizer = OPTIMIZERS[spec.WORKLOADS[name].optimizer](list(network.parameters()))

    def step(index: int) -> Tensor:
        inputs, labels = data[index]
        optimizer.zero_grad()
        loss = functional.cross_entropy(network(inputs), labels)
        loss.backward()
        optimizer.step()
        return loss

    def optimizer_bytes() -> int:
        return sum(x.nbytes for state in optimizer.state.values() for x in state.values())

    return spec.Rank(step, optimizer_bytes)


def to_numpy(result: Tensor) -> np.ndarray:
    return result.detach().cpu().numpy()
