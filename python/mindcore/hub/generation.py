"""Language models that continue a text, one token at a time."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from mindcore import Tensor, bool_, float32, int64, jit, nn, ops
from mindcore.common.devices import follows_operands
from mindcore.hub.config import Config
from mindcore.hub.models.layers import Past, check_ids
from mindcore.ops import checks

# A cache has a multiple of so many places, so that texts of similar lengths share a graph.
CACHE_GRANULE = 128

Cache = Sequence[Past | None]  # one for each block


class LanguageModel(nn.Cell):
    """What GPT-2 and Llama share. A subclass defines `features`, and sets the attributes below."""

    blocks: nn.CellList
    head: nn.Dense
    max_positions: int
    key_heads: int
    head_width: int

    def __init__(self, config: Config) -> None:
        super().__init__()
        ends = config.get("eos_token_id", [])
        self.end_tokens = tuple(ends) if isinstance(ends, list) else (ends,)
        if not all(type(token) is int for token in self.end_tokens):
            config.refuse("eos_token_id", "an integer or a list of them")

    def features(self, ids: Tensor, positions: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        """What the head reads for the tokens at these positions, and the cache with them in it."""
        raise NotImplementedError(f"{self.cls_name} does not define features")

    @follows_operands
    def construct(self, input_ids: Tensor) -> Tensor:
        """Ids of (batch, length) give each next token's logits, (batch, length, vocabulary)."""
        _, length = check_ids(self.cls_name, input_ids, self.max_positions)
        x, _ = self.features(input_ids, ops.arange(length), [None] * len(self.blocks))
        logits: Tensor = self.head(x)
        return logits

    def _advance(self, ids: Tensor, positions: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        x, cache = self.features(ids, positions, cache)
        return self.head(x[:, -1]), cache

    @jit
    def decode_step(self, ids: Tensor, positions: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        """The position is a tensor and the cache never grows, so one graph serves every step."""
        return self._advance(ids, positions, cache)

    def generate(
        self,
        input_ids: Tensor | Sequence[Sequence[int]],
        max_new_tokens: int = 32,
        *,
        do_sample: bool = False,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        eos_token_id: int | Sequence[int] | None = None,
    ) -> Tensor:
        """The prompts, of (batch, length), followed by new tokens.

        Args:
            input_ids: Prompts of one length, without padding.
            max_new_tokens: The most tokens to add.
            do_sample: Draw each token, as `set_seed` decides, and do not just take the likeliest.
            temperature: What the logits are divided by before a draw.
            top_k: Draw among so many of the likeliest tokens.
            top_p: Of those, draw among the fewest whose probabilities add up to this.
            eos_token_id: The tokens that end a text: by default the config's, and none with `()`.
                A text that has ended repeats its last token until all have.
        """
        choose = _chooser(do_sample, temperature, top_k, top_p)
        prompts = input_ids if isinstance(input_ids, Tensor) else Tensor(input_ids)
        batch, length = check_ids("generate", prompts, self.max_positions)
        total = length + checks.integer("generate", "max_new_tokens", max_new_tokens, 0)
        if total > self.max_positions:
            raise ValueError(
                f"generate: {length} tokens and {max_new_tokens} new ones are more than the "
                f"model's {self.max_positions} positions"
            )
        ends = self.end_tokens if eos_token_id is None else eos_token_id
        ends = checks.integers("generate", "eos_token_id", ends)

        device = self.head.weight.device
        places = math.ceil(total / CACHE_GRANULE) * CACHE_GRANULE
        empty = ops.zeros((batch, self.key_heads, places, self.head_width)).to(device)
        cache: Cache = [Past(empty.copy(), empty.copy()) for _ in self.blocks]
        has_ended = ops.zeros((batch, 1), bool_).to(device)
        pieces = [prompts.astype(int64).to(device)]
        for stop in range(length, total):
            positions = ops.arange(stop - pieces[-1].shape[1], stop).to(device)
            # Prompts come in many lengths, and each is read once, so they get no graphs.
            advance = self._advance if stop == length else self.decode_step
            logits, cache = advance(pieces[-1], positions, cache)
            pieces.append(ops.where(has_ended, pieces[-1][:, -1:], choose(logits)))
            for end in ends:
                has_ended = has_ended | (pieces[-1] == end)
            if has_ended.all():
                break
        return ops.cat(pieces, 1)


def _chooser(
    do_sample: bool, temperature: float | None, top_k: int | None, top_p: float | None
) -> Callable[[Tensor], Tensor]:
    """A function from logits to tokens of (batch, 1)."""
    name = "generate"
    if not checks.flag(name, "do_sample", do_sample):
        if (temperature, top_k, top_p) != (None, None, None):
            raise ValueError(f"{name}: temperature, top_k and top_p need do_sample=True")
        return functools.partial(ops.argmax, dim=-1, keepdim=True)
    divisor = 1 if temperature is None else checks.positive(name, "temperature", temperature)
    count = None if top_k is None else checks.integer(name, "top_k", top_k, 1)
    if top_p is not None and not 0 < checks.number(name, "top_p", top_p) <= 1:
        raise ValueError(f"{name}: top_p must be in (0, 1], but is {top_p}")

    def draw(logits: Tensor) -> Tensor:
        logits = logits.astype(float32) / divisor
        if count is None and top_p is None:
            return ops.multinomial(ops.softmax(logits), 1).astype(int64)
        logits, tokens = ops.topk(logits, min(count or logits.shape[1], logits.shape[1]))
        chances = ops.softmax(logits)
        if top_p is not None:
            chances = ops.where(ops.cumsum(chances, 1) - chances < top_p, chances, 0)
        return ops.gather_elements(tokens, 1, ops.multinomial(chances, 1)).astype(int64)

    return draw
