"""Makes layers out of a checkpoint's tensors, and accounts for every one of them."""

from __future__ import annotations

import fnmatch

from mindcore import Tensor, float32, nn
from mindcore.hub.config import Config


class Weights:
    """The tensors that no layer has taken yet. `weights / "encoder"` are those under that name.

    Shapes are checked before a layer is made, so a wrong config allocates nothing.
    """

    def __init__(self, source: str, tensors: dict[str, Tensor], prefix: str = "") -> None:
        self._source, self._tensors, self._prefix = source, tensors, prefix

    def __truediv__(self, name: str | int) -> Weights:
        return Weights(self._source, self._tensors, f"{self._prefix}{name}.")

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._tensors

    def maybe_under(self, name: str) -> Weights:
        """For a prefix that some checkpoints leave out."""
        is_there = any(key.startswith(f"{self._prefix}{name}.") for key in self._tensors)
        return self / name if is_there else self

    def take(self, name: str, *shape: int) -> Tensor:
        """The tensor, in float32."""
        name = self._prefix + name
        if (tensor := self._tensors.pop(name, None)) is None:
            raise ValueError(f"hub: {self._source!r} lacks the weight {name!r}")
        if tensor.shape != shape or not tensor.dtype.is_floating_point:
            raise ValueError(
                f"hub: the weight {name!r} of {self._source!r} is {tensor.dtype} of shape "
                f"{tensor.shape}, but the config needs floats of shape {shape}"
            )
        return tensor.astype(float32)

    def discard(self, *patterns: str) -> None:
        """Drop tensors that the model does without. `*` stands for any text."""
        for pattern in patterns:
            for name in fnmatch.filter(self._tensors, self._prefix + pattern):
                del self._tensors[name]

    def check_all_taken(self) -> None:
        if names := sorted(self._tensors):
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            raise ValueError(
                f"hub: {self._source!r} has weights for which its config has no place: "
                f"{', '.join(names[:5])}{more}"
            )

    def dense(
        self, name: str, inputs: int, outputs: int, has_bias: bool = True, transposed: bool = False
    ) -> nn.Dense:
        if transposed:
            weight = self.take(f"{name}.weight", inputs, outputs).swapaxes(0, 1)
        else:
            weight = self.take(f"{name}.weight", outputs, inputs)
        bias = self.take(f"{name}.bias", outputs) if has_bias else None
        return nn.Dense(inputs, outputs, weight, bias, has_bias)

    def embedding(self, name: str, count: int, width: int) -> nn.Embedding:
        table = self.take(f"{name}.weight", count, width)
        return nn.Embedding(count, width, embedding_table=table)

    def word_scores(self, name: str, words: nn.Embedding, is_tied: bool) -> nn.Dense:
        """The layer that scores each word. A tied one shares the embedding's Parameter."""
        table = words.embedding_table
        count, width = table.shape
        if is_tied and f"{name}.weight" not in self:
            layer = nn.Dense(width, count, table, has_bias=False)
        else:
            layer = self.dense(name, width, count, has_bias=False)
            is_tied = is_tied and bool((layer.weight == table).all())
        if is_tied:
            layer.weight = table
        return layer

    def classifier(self, name: str, width: int, config: Config) -> nn.Dense:
        """The stored one, or a random one if the user asked for other labels."""
        if config.new_labels is not None:
            self.discard(f"{name}.*")
            return nn.Dense(width, config.new_labels)
        labels = len(config.section("id2label").values) or config.size("num_labels", 2)
        return self.dense(name, width, labels)

    def layer_norm(self, name: str, width: int, epsilon: float) -> nn.LayerNorm:
        parts = ("gamma", "beta") if f"{name}.gamma" in self else ("weight", "bias")
        gamma, beta = (self.take(f"{name}.{part}", width) for part in parts)
        return nn.LayerNorm((width,), gamma_init=gamma, beta_init=beta, epsilon=epsilon)

    def batch_norm(self, name: str, channels: int) -> nn.BatchNorm2d:
        self.discard(f"{name}.num_batches_tracked")
        parts = "weight", "bias", "running_mean", "running_var"
        gamma, beta, mean, variance = (self.take(f"{name}.{part}", channels) for part in parts)
        return nn.BatchNorm2d(
            channels,
            gamma_init=gamma,
            beta_init=beta,
            moving_mean_init=mean,
            moving_var_init=variance,
        )

    def conv(
        self,
        name: str,
        inputs: int,
        outputs: int,
        size: int,
        stride: int,
        padding: int = 0,
        has_bias: bool = False,
    ) -> nn.Conv2d:
        return nn.Conv2d(
            inputs,
            outputs,
            size,
            stride,
            "pad",
            padding,
            has_bias=has_bias,
            weight_init=self.take(f"{name}.weight", outputs, inputs, size, size),
            bias_init=self.take(f"{name}.bias", outputs) if has_bias else None,
        )
