"""BERT: an encoder of text, with a layer norm after each half of a block."""

from __future__ import annotations

from mindcore import Parameter, Tensor, nn, ops
from mindcore.hub.config import Config
from mindcore.hub.models.layers import SelfAttention, check_ids, encoder_feed_forward
from mindcore.hub.weights import Weights
from mindcore.ops import checks


def _norm(config: Config, weights: Weights) -> nn.LayerNorm:
    epsilon = config.number("layer_norm_eps", 1e-12)
    return weights.layer_norm("LayerNorm", config.size("hidden_size"), epsilon)


class Block(nn.Cell):
    def __init__(self, config: Config, weights: Weights) -> None:
        super().__init__()
        self.attention = SelfAttention(config, weights / "attention", "self", dropout=0.1)
        self.attention_norm = _norm(config, weights / "attention.output")
        self.feed_forward = encoder_feed_forward(config, weights)
        self.feed_forward_norm = _norm(config, weights / "output")
        self.dropout = nn.Dropout(p=config.number("hidden_dropout_prob", 0.1))

    def construct(self, x: Tensor, mask: Tensor | None) -> Tensor:
        x = self.attention_norm(x + self.dropout(self.attention(x, mask)))
        y: Tensor = self.feed_forward_norm(x + self.dropout(self.feed_forward(x)))
        return y


class Bert(nn.Cell):
    """The encoder. A subclass adds a head."""

    def __init__(self, config: Config, weights: Weights) -> None:
        super().__init__()
        config.choice("position_embedding_type", "absolute")
        config.choice("is_decoder", False)
        width, tables = config.size("hidden_size"), weights / "embeddings"
        self.max_positions = config.size("max_position_embeddings")
        self.words = tables.embedding("word_embeddings", config.size("vocab_size"), width)
        self.positions = tables.embedding("position_embeddings", self.max_positions, width)
        segments = config.size("type_vocab_size", 2)
        self.segments = tables.embedding("token_type_embeddings", segments, width)
        self.norm = _norm(config, tables)
        self.dropout = nn.Dropout(p=config.number("hidden_dropout_prob", 0.1))
        depth = config.size("num_hidden_layers")
        self.blocks = nn.CellList(
            [Block(config, weights / "encoder.layer" / i) for i in range(depth)]
        )
        tables.discard("position_ids")

    def head(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{self.cls_name} does not define head")

    def construct(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
    ) -> Tensor:
        """All three are (batch, length). The mask is 0 at padding."""
        shape = check_ids(self.cls_name, input_ids, self.max_positions)
        if token_type_ids is None:
            token_type_ids = ops.zeros_like(input_ids)
        checks.has_shape(self.cls_name, "token_type_ids", token_type_ids, shape)
        mask = None
        if attention_mask is not None:
            checks.has_shape(self.cls_name, "attention_mask", attention_mask, shape)
            mask = (attention_mask != 0)[:, None, None, :]
        x = self.words(input_ids) + self.segments(token_type_ids)
        x = self.dropout(self.norm(x + self.positions.embedding_table[: shape[1]].astype(x.dtype)))
        for block in self.blocks:
            x = block(x, mask)
        return self.head(x)


class MaskedWordBert(Bert):
    """Gives the logits of the word at each position, (batch, length, vocabulary)."""

    def __init__(self, config: Config, weights: Weights) -> None:
        super().__init__(config, weights / "bert")
        width, head = config.size("hidden_size"), weights / "cls.predictions"
        self.transform = head.dense("transform.dense", width, width)
        self.activation = config.activation("hidden_act", "gelu")
        self.transform_norm = _norm(config, head / "transform")
        is_tied = config.flag("tie_word_embeddings", True)
        self.word_scores = head.word_scores("decoder", self.words, is_tied)
        bias = "decoder.bias" if "decoder.bias" in head else "bias"
        self.word_bias = Parameter(head.take(bias, config.size("vocab_size")))
        weights.discard("cls.predictions.bias", "cls.seq_relationship.*", "bert.pooler.*")

    def head(self, x: Tensor) -> Tensor:
        logits: Tensor = self.word_scores(self.transform_norm(self.activation(self.transform(x))))
        return logits + self.word_bias


class BertClassifier(Bert):
    """Gives the logits of each text's label, (batch, labels), from its first token."""

    def __init__(self, config: Config, weights: Weights) -> None:
        width, body = config.size("hidden_size"), weights.maybe_under("bert")
        super().__init__(config, body)
        if config.new_labels is not None and "pooler.dense.weight" not in body:
            self.pooler = nn.Dense(width, width)
        else:
            self.pooler = body.dense("pooler.dense", width, width)
        rate = config.number("classifier_dropout", self.dropout.p)
        self.classifier_dropout = nn.Dropout(p=rate)
        self.classifier = weights.classifier("classifier", width, config)
        weights.discard("cls.*")

    def head(self, x: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self.classifier_dropout(ops.tanh(self.pooler(x[:, 0]))))
        return logits
