"""The vision transformer: an encoder whose tokens are an image's patches, and one for its class."""

from __future__ import annotations

from mindcore import Parameter, Tensor, nn, ops
from mindcore.hub.config import Config
from mindcore.hub.models.layers import SelfAttention, encoder_feed_forward
from mindcore.hub.weights import Weights
from mindcore.ops import checks


class Block(nn.Cell):
    def __init__(self, config: Config, weights: Weights, width: int, epsilon: float) -> None:
        super().__init__()
        self.attention_norm = weights.layer_norm("layernorm_before", width, epsilon)
        self.attention = SelfAttention(config, weights / "attention", "attention", dropout=0)
        self.feed_forward_norm = weights.layer_norm("layernorm_after", width, epsilon)
        self.feed_forward = encoder_feed_forward(config, weights)
        self.dropout = nn.Dropout(p=config.number("hidden_dropout_prob", 0))

    def construct(self, x: Tensor) -> Tensor:
        x = x + self.dropout(self.attention(self.attention_norm(x)))
        y: Tensor = x + self.dropout(self.feed_forward(self.feed_forward_norm(x)))
        return y


class ViT(nn.Cell):
    def __init__(self, config: Config, weights: Weights) -> None:
        super().__init__()
        width, epsilon = config.size("hidden_size"), config.number("layer_norm_eps", 1e-12)
        side, patch = config.size("image_size"), config.size("patch_size")
        channels, depth = config.size("num_channels", 3), config.size("num_hidden_layers")
        body = weights.maybe_under("vit")
        tables = body / "embeddings"
        self.image_shape = channels, side, side
        self.patches = tables.conv(
            "patch_embeddings.projection", channels, width, patch, stride=patch, has_bias=True
        )
        self.class_token = Parameter(tables.take("cls_token", 1, 1, width))
        tokens = 1 + (side // patch) ** 2
        self.positions = Parameter(tables.take("position_embeddings", 1, tokens, width))
        self.dropout = nn.Dropout(p=config.number("hidden_dropout_prob", 0))
        self.blocks = nn.SequentialCell(
            *(Block(config, body / "encoder.layer" / i, width, epsilon) for i in range(depth))
        )
        self.norm = body.layer_norm("layernorm", width, epsilon)
        self.classifier = weights.classifier("classifier", width, config)
        body.discard("pooler.*")

    def construct(self, pixel_values: Tensor) -> Tensor:
        """Normalized images of (batch, channels, height, width) give logits of (batch, labels)."""
        batch = checks.shape_of("ViT", pixel_values)[:1]
        checks.has_shape("ViT", "pixel_values", pixel_values, (*batch, *self.image_shape))
        patches = ops.flatten(self.patches(pixel_values), start_dim=2).swapaxes(1, 2)
        x = ops.cat((self.class_token.broadcast_to((*batch, -1, -1)), patches), 1)
        x = self.blocks(self.dropout(x + self.positions))
        logits: Tensor = self.classifier(self.norm(x[:, 0]))
        return logits
