"""Dense, Embedding, and the layers without parameters that go with them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mindcore import ops
from mindcore.common import dtype as mstype
from mindcore.common.initializer import Init
from mindcore.common.tensor import Tensor
from mindcore.nn import arguments
from mindcore.nn.cell import Cell
from mindcore.nn.layer.activation import get_activation
from mindcore.nn.layer.weights import new_parameter, weight_and_bias


class Dense(Cell):
    """activation(x @ weightᵀ + bias), with a weight of shape (out_channels, in_channels).

    Weight and bias start uniform within ±1/√in_channels. `activation` is a name or a callable.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        has_bias: bool = True,
        activation: str | Callable[[Tensor], Tensor] | None = None,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.in_channels = arguments.integer(self, "in_channels", in_channels)
        self.out_channels = arguments.integer(self, "out_channels", out_channels)
        self.has_bias = arguments.flag(self, "has_bias", has_bias)
        shape = self.out_channels, self.in_channels
        self.weight, self.bias = weight_and_bias(
            self, shape, weight_init, self.out_channels if has_bias else None, bias_init, dtype
        )
        if isinstance(activation, str):
            activation = get_activation(activation, self.cls_name)
        if isinstance(activation, type) or not (activation is None or callable(activation)):
            raise TypeError(f"Dense: activation must be a name or a Cell, but is {activation!r}")
        self.activation = activation

    def construct(self, x: Tensor) -> Tensor:
        y = ops.dense(x, self.weight, self.bias)
        return y if self.activation is None else self.activation(y)

    def extend_repr(self) -> str:
        text = f"input_channels={self.in_channels}, output_channels={self.out_channels}"
        text += ", has_bias=True" if self.has_bias else ""
        return text if self.activation is None else f"{text}, activation={self.activation}"


class Embedding(Cell):
    """Looks up a row of `embedding_table` for each integer.

    The row at `padding_idx` starts at zero, and is then trained like the rest. `use_one_hot` gives
    the same values, so it too is computed by a lookup.
    """

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        use_one_hot: bool = False,
        embedding_table: Init = "normal",
        dtype: mstype.Type = mstype.float32,
        padding_idx: int | None = None,
    ) -> None:
        super().__init__()
        self.vocab_size = arguments.integer(self, "vocab_size", vocab_size)
        self.embedding_size = arguments.integer(self, "embedding_size", embedding_size)
        self.use_one_hot = arguments.flag(self, "use_one_hot", use_one_hot)
        self.dtype = mstype.as_type(dtype)
        self.padding_idx = padding_idx
        shape = self.vocab_size, self.embedding_size
        table = new_parameter(self, "embedding_table", embedding_table, shape, dtype)
        if padding_idx is not None:
            table[arguments.integer(self, "padding_idx", padding_idx, 0, vocab_size - 1)] = 0
        self.embedding_table = table

    def construct(self, ids: Tensor) -> Tensor:
        return ops.embedding(ids, self.embedding_table)

    def extend_repr(self) -> str:
        return self._listed(
            "vocab_size", "embedding_size", "use_one_hot", "embedding_table", "dtype", "padding_idx"
        )


class Dropout(Cell):
    """In training, zeroes each element with probability `p` and scales the rest by 1 / (1 - p).

    The first argument is `keep_prob`, which is 1 - p and counts only without `p`. The result has
    the input's dtype, whichever float type `dtype` is.
    """

    def __init__(
        self, keep_prob: float = 0.5, p: float | None = None, dtype: mstype.Type = mstype.float32
    ) -> None:
        super().__init__()
        if not mstype.as_type(dtype).is_floating_point:
            raise TypeError(f"Dropout: dtype must be a float type, but is {dtype}")
        if p is None:
            arguments.number(self, "keep_prob", keep_prob, 0, 1, "(]")
        else:
            arguments.number(self, "p", p, 0, 1)
        self.keep_prob, self.p = keep_prob, p

    def construct(self, x: Tensor) -> Tensor:
        rate = float(1 - self.keep_prob if self.p is None else self.p)
        return ops.dropout(x, rate) if self.training and rate > 0 else x

    def extend_repr(self) -> str:
        return self._listed("keep_prob" if self.p is None else "p")


class Flatten(Cell):
    """Merges the axes from `start_dim` to `end_dim`, by default all but the batch."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim = arguments.axis(self, "start_dim", start_dim)
        self.end_dim = arguments.axis(self, "end_dim", end_dim)

    def construct(self, x: Tensor) -> Tensor:
        return ops.flatten(x, start_dim=self.start_dim, end_dim=self.end_dim)


class Identity(Cell):
    """Returns its input. It takes any arguments, so that it can stand in for another layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def construct(self, input: Any) -> Any:
        return input
