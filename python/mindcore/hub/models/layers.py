"""The parts that several architectures share."""

from __future__ import annotations

from typing import NamedTuple

from mindcore import Tensor, nn, ops
from mindcore.common.devices import follows_operands
from mindcore.hub.config import Activation, Config
from mindcore.hub.weights import Weights
from mindcore.ops import checks


class Past(NamedTuple):
    """One block's key-value cache. Both are (batch, key heads, places, head width)."""

    keys: Tensor
    values: Tensor


def check_ids(name: str, ids: Tensor, max_positions: int) -> tuple[int, ...]:
    shape = checks.shape_of(name, ids)
    if len(shape) != 2 or not 1 <= shape[1] <= max_positions:
        raise ValueError(
            f"{name}: needs ids of (batch, length), with a length from 1 to {max_positions}, "
            f"but got the shape {shape}"
        )
    return checks.index_shape(name, ids)


def split_heads(x: Tensor, head_width: int) -> Tensor:
    """From (batch, length, width) to (batch, heads, length, head width)."""
    batch, length, width = x.shape
    return x.reshape(batch, length, width // head_width, head_width).swapaxes(1, 2)


def join_heads(x: Tensor) -> Tensor:
    batch, heads, length, head_width = x.shape
    return x.swapaxes(1, 2).reshape(batch, length, heads * head_width)


@follows_operands
def causal_attention(
    query: Tensor, key: Tensor, value: Tensor, positions: Tensor, past: Past | None, dropout: float
) -> tuple[Tensor, Past | None]:
    """Each token attends to itself and to those before it, which may be in the cache.

    There may be fewer heads of keys than of queries: each then serves a group of them.
    """
    batch, key_heads, length, head_width = key.shape
    group = query.shape[1] // key_heads
    if past is None:
        if group > 1:
            key, value = (ops.repeat_interleave(x, group, 1) for x in (key, value))
        mixed = ops.scaled_dot_product_attention(query, key, value, None, dropout, is_causal=True)
        return join_heads(mixed), None

    places = positions.reshape(length, 1).broadcast_to(key.shape)
    past = Past(ops.scatter(past.keys, 2, places, key), ops.scatter(past.values, 2, places, value))
    # A group's queries become rows of one head, so the cache is read once and never repeated.
    rows = query.reshape(batch, key_heads, group * length, head_width)
    is_visible = ops.arange(past.keys.shape[2]) <= positions.tile((group,))[:, None]
    mixed = ops.scaled_dot_product_attention(rows, past.keys, past.values, is_visible, dropout)
    return join_heads(mixed.reshape(query.shape)), past


class SelfAttention(nn.Cell):
    """BERT's and ViT's, in which every token sees all that the mask allows."""

    def __init__(self, config: Config, weights: Weights, inner_name: str, dropout: float) -> None:
        super().__init__()
        width, has_bias = config.size("hidden_size"), config.flag("qkv_bias", True)
        self.head_width = width // config.divisor("num_attention_heads", width)
        self.dropout = config.number("attention_probs_dropout_prob", dropout)
        self.query = weights.dense(f"{inner_name}.query", width, width, has_bias)
        self.key = weights.dense(f"{inner_name}.key", width, width, has_bias)
        self.value = weights.dense(f"{inner_name}.value", width, width, has_bias)
        self.output = weights.dense("output.dense", width, width)

    def construct(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        projections = self.query, self.key, self.value
        query, key, value = (split_heads(layer(x), self.head_width) for layer in projections)
        dropout = self.dropout if self.training else 0
        mixed = ops.scaled_dot_product_attention(query, key, value, mask, dropout)
        y: Tensor = self.output(join_heads(mixed))
        return y


class FeedForward(nn.Cell):
    def __init__(self, up: nn.Dense, activation: Activation, down: nn.Dense) -> None:
        super().__init__()
        self.up, self.activation, self.down = up, activation, down

    def construct(self, x: Tensor) -> Tensor:
        y: Tensor = self.down(self.activation(self.up(x)))
        return y


def encoder_feed_forward(config: Config, weights: Weights) -> FeedForward:
    """BERT's and ViT's."""
    width, inner = config.size("hidden_size"), config.size("intermediate_size")
    return FeedForward(
        weights.dense("intermediate.dense", width, inner),
        config.activation("hidden_act", "gelu"),
        weights.dense("output.dense", inner, width),
    )
