"""ResNet: stages of residual blocks of convolutions, each stage at half the resolution."""

from __future__ import annotations

from mindcore import Tensor, nn, ops
from mindcore.hub.config import Config
from mindcore.hub.weights import Weights


def conv_and_norm(weights: Weights, inputs: int, outputs: int, size: int, stride: int) -> nn.Cell:
    return nn.SequentialCell(
        weights.conv("convolution", inputs, outputs, size, stride, padding=size // 2),
        weights.batch_norm("normalization", outputs),
    )


class Block(nn.Cell):
    def __init__(
        self, config: Config, weights: Weights, inputs: int, outputs: int, stride: int
    ) -> None:
        super().__init__()
        if config.choice("layer_type", "bottleneck", "basic") == "basic":
            plan = [(inputs, outputs, 3, stride), (outputs, outputs, 3, 1)]
        else:
            narrow, is_early = outputs // 4, config.flag("downsample_in_bottleneck", False)
            first, second = (stride, 1) if is_early else (1, stride)
            plan = [
                (inputs, narrow, 1, first),
                (narrow, narrow, 3, second),
                (narrow, outputs, 1, 1),
            ]
        self.layers = nn.CellList(
            [conv_and_norm(weights / "layer" / i, *sizes) for i, sizes in enumerate(plan)]
        )
        if inputs == outputs and stride == 1:
            self.shortcut: nn.Cell = nn.Identity()
        else:
            self.shortcut = conv_and_norm(weights / "shortcut", inputs, outputs, 1, stride)

    def construct(self, x: Tensor) -> Tensor:
        shortcut, (*inner, last) = self.shortcut(x), self.layers
        for layer in inner:
            x = ops.relu(layer(x))
        return ops.relu(last(x) + shortcut)


class ResNet(nn.Cell):
    def __init__(self, config: Config, weights: Weights) -> None:
        super().__init__()
        config.choice("hidden_act", "relu")
        depths, widths = config.sizes("depths"), config.sizes("hidden_sizes")
        if len(depths) != len(widths):
            config.refuse("depths", "as long as hidden_sizes")
        body, width = weights.maybe_under("resnet"), config.size("embedding_size")
        self.stem = nn.SequentialCell(
            conv_and_norm(body / "embedder.embedder", config.size("num_channels", 3), width, 7, 2),
            nn.ReLU(),
            nn.MaxPool2d(3, 2, "pad", 1),
        )
        blocks: list[nn.Cell] = []
        for stage, (depth, outputs) in enumerate(zip(depths, widths, strict=True)):
            shrinks = stage > 0 or config.flag("downsample_in_first_stage", False)
            for i in range(depth):
                own = body / "encoder.stages" / stage / "layers" / i
                blocks.append(Block(config, own, width, outputs, 2 if shrinks and i == 0 else 1))
                width = outputs
        self.blocks = nn.SequentialCell(blocks)
        self.classifier = weights.classifier("classifier.1", width, config)

    def construct(self, pixel_values: Tensor) -> Tensor:
        """Normalized images of (batch, channels, height, width) give logits of (batch, labels)."""
        logits: Tensor = self.classifier(self.blocks(self.stem(pixel_values)).mean((2, 3)))
        return logits
