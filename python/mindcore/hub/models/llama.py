"""Llama: a decoder with rotary positions, RMS norms, grouped queries and a gated feed-forward."""

from __future__ import annotations

import numpy as np

from mindcore import Parameter, Tensor, float32, nn, ops
from mindcore.hub.config import Config
from mindcore.hub.generation import Cache, LanguageModel
from mindcore.hub.models.layers import Past, causal_attention, split_heads
from mindcore.hub.weights import Weights

Turns = tuple[Tensor, Tensor]  # cosines and sines, of (length, head width / 2)


def rotary_frequencies(config: Config, head_width: int) -> Tensor:
    """The angle by which each pair of a head's channels turns from one position to the next."""
    rope = config.section("rope_scaling" if config.get("rope_scaling") else "rope_parameters")
    base = rope.number("rope_theta", config.number("rope_theta", 10_000))
    frequencies = base ** -(np.arange(0, head_width, 2) / head_width)
    kind = rope.choice("type" if rope.get("type") else "rope_type", "default", "linear", "llama3")
    if kind == "linear":
        frequencies /= rope.number("factor")
    elif kind == "llama3":  # Pairs that turn seldom in the original context are slowed down.
        turns = frequencies * rope.size("original_max_position_embeddings") / (2 * np.pi)
        bounds = rope.number("low_freq_factor"), rope.number("high_freq_factor")
        frequencies *= np.interp(turns, bounds, (1 / rope.number("factor"), 1))
    return Tensor(frequencies, float32)


def rotate(x: Tensor, turns: Turns) -> Tensor:
    (cos, sin), (first, second) = turns, ops.chunk(x, 2, -1)
    return ops.cat((first * cos - second * sin, second * cos + first * sin), -1)


class RMSNorm(nn.Cell):
    def __init__(self, config: Config, weights: Weights) -> None:
        super().__init__()
        self.gamma = Parameter(weights.take("weight", config.size("hidden_size")))
        self.epsilon = config.number("rms_norm_eps", 1e-6)

    def construct(self, x: Tensor) -> Tensor:
        return ops.rms_norm(x, self.gamma, self.epsilon)[0]


class Attention(nn.Cell):
    def __init__(self, config: Config, weights: Weights) -> None:
        super().__init__()
        width, heads = config.size("hidden_size"), config.size("num_attention_heads")
        self.key_heads = config.divisor("num_key_value_heads", heads, heads)
        self.head_width = config.size("head_dim", width // heads)
        self.dropout = config.number("attention_dropout", 0)
        has_bias = config.flag("attention_bias", False)
        self.query = weights.dense("q_proj", width, heads * self.head_width, has_bias)
        self.key = weights.dense("k_proj", width, self.key_heads * self.head_width, has_bias)
        self.value = weights.dense("v_proj", width, self.key_heads * self.head_width, has_bias)
        self.output = weights.dense("o_proj", heads * self.head_width, width, has_bias)

    def construct(
        self, x: Tensor, positions: Tensor, turns: Turns, past: Past | None
    ) -> tuple[Tensor, Past | None]:
        query = rotate(split_heads(self.query(x), self.head_width), turns)
        key = rotate(split_heads(self.key(x), self.head_width), turns)
        value = split_heads(self.value(x), self.head_width)
        dropout = self.dropout if self.training else 0
        mixed, past = causal_attention(query, key, value, positions, past, dropout)
        return self.output(mixed), past


class Block(nn.Cell):
    def __init__(self, config: Config, weights: Weights) -> None:
        super().__init__()
        width, inner = config.size("hidden_size"), config.size("intermediate_size")
        has_bias = config.flag("mlp_bias", False)
        self.attention_norm = RMSNorm(config, weights / "input_layernorm")
        self.attention = Attention(config, weights / "self_attn")
        self.feed_forward_norm = RMSNorm(config, weights / "post_attention_layernorm")
        self.activation = config.activation("hidden_act", "silu")
        self.gate = weights.dense("mlp.gate_proj", width, inner, has_bias)
        self.up = weights.dense("mlp.up_proj", width, inner, has_bias)
        self.down = weights.dense("mlp.down_proj", inner, width, has_bias)
        weights.discard("self_attn.rotary_emb.inv_freq")  # The config gives them.

    def construct(
        self, x: Tensor, positions: Tensor, turns: Turns, past: Past | None
    ) -> tuple[Tensor, Past | None]:
        mixed, past = self.attention(self.attention_norm(x), positions, turns, past)
        x = x + mixed
        normed = self.feed_forward_norm(x)
        return x + self.down(self.activation(self.gate(normed)) * self.up(normed)), past


class Llama(LanguageModel):
    def __init__(self, config: Config, weights: Weights) -> None:
        super().__init__(config)
        width, body = config.size("hidden_size"), weights.maybe_under("model")
        self.max_positions = config.size("max_position_embeddings")
        self.words = body.embedding("embed_tokens", config.size("vocab_size"), width)
        depth = config.size("num_hidden_layers")
        blocks = [Block(config, body / "layers" / i) for i in range(depth)]
        self.blocks = nn.CellList(blocks)
        self.key_heads = blocks[0].attention.key_heads
        self.head_width = blocks[0].attention.head_width
        self.frequencies = rotary_frequencies(config, self.head_width)
        self.norm = RMSNorm(config, body / "norm")
        is_tied = config.flag("tie_word_embeddings", False)
        self.head = weights.word_scores("lm_head", self.words, is_tied)

    def features(self, ids: Tensor, positions: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        angles = positions[:, None] * self.frequencies
        x, turns = self.words(ids), (ops.cos(angles), ops.sin(angles))
        updated = []
        for block, past in zip(self.blocks, cache, strict=True):
            x, past = block(x, positions, turns, past)
            updated.append(past)
        return self.norm(x), updated
