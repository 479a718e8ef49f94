"""GPT-2: a decoder with learned positions, and a layer norm before each half of a block."""

from __future__ import annotations

from mindcore import Tensor, nn, ops
from mindcore.hub.config import Config
from mindcore.hub.generation import Cache, LanguageModel
from mindcore.hub.models.layers import FeedForward, Past, causal_attention, split_heads
from mindcore.hub.weights import Weights


class Block(nn.Cell):
    def __init__(self, config: Config, weights: Weights, head_width: int) -> None:
        super().__init__()
        width, epsilon = config.size("n_embd"), config.number("layer_norm_epsilon", 1e-5)
        inner = config.size("n_inner", 4 * width)
        self.head_width = head_width
        self.attention_dropout = config.number("attn_pdrop", 0.1)
        self.dropout = nn.Dropout(p=config.number("resid_pdrop", 0.1))
        self.attention_norm = weights.layer_norm("ln_1", width, epsilon)
        self.query_key_value = weights.dense("attn.c_attn", width, 3 * width, transposed=True)
        self.attention_output = weights.dense("attn.c_proj", width, width, transposed=True)
        self.feed_forward_norm = weights.layer_norm("ln_2", width, epsilon)
        self.feed_forward = FeedForward(
            weights.dense("mlp.c_fc", width, inner, transposed=True),
            config.activation("activation_function", "gelu_new"),
            weights.dense("mlp.c_proj", inner, width, transposed=True),
        )
        weights.discard("attn.bias", "attn.masked_bias")  # a stored causal mask

    def construct(
        self, x: Tensor, positions: Tensor, past: Past | None
    ) -> tuple[Tensor, Past | None]:
        heads = split_heads(self.query_key_value(self.attention_norm(x)), self.head_width)
        query, key, value = ops.chunk(heads, 3, 1)
        dropout = self.attention_dropout if self.training else 0
        mixed, past = causal_attention(query, key, value, positions, past, dropout)
        x = x + self.dropout(self.attention_output(mixed))
        return x + self.dropout(self.feed_forward(self.feed_forward_norm(x))), past


class GPT2(LanguageModel):
    def __init__(self, config: Config, weights: Weights) -> None:
        super().__init__(config)
        config.choice("scale_attn_weights", True)
        config.choice("scale_attn_by_inverse_layer_idx", False)
        width, body = config.size("n_embd"), weights.maybe_under("transformer")
        self.max_positions = config.size("n_positions")
        self.key_heads = config.divisor("n_head", width)
        self.head_width = width // self.key_heads
        self.words = body.embedding("wte", config.size("vocab_size"), width)
        self.positions = body.embedding("wpe", self.max_positions, width)
        self.dropout = nn.Dropout(p=config.number("embd_pdrop", 0.1))
        self.blocks = nn.CellList(
            [Block(config, body / "h" / i, self.head_width) for i in range(config.size("n_layer"))]
        )
        self.norm = body.layer_norm("ln_f", width, config.number("layer_norm_epsilon", 1e-5))
        is_tied = config.flag("tie_word_embeddings", True)
        self.head = weights.word_scores("lm_head", self.words, is_tied)

    def features(self, ids: Tensor, positions: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        x = self.dropout(self.words(ids) + self.positions(positions))
        updated = []
        for block, past in zip(self.blocks, cache, strict=True):
            x, past = block(x, positions, past)
            updated.append(past)
        return self.norm(x), updated
