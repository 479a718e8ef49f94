"""What `Custom` needs of a kernel, whichever device it is for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from mindcore.common.dtype import Type
from mindcore.common.tensor import Tensor

Shape = tuple[int, ...]
Attributes = Mapping[str, Any]


class Operand(NamedTuple):
    dtype: Type
    shape: Shape


class Kernel(Protocol):
    files: list[Path]  # that it was made of

    def infer_shape(self, inputs: Sequence[Tensor], attributes: Attributes) -> Shape | None:
        """None if the kernel has no shape rule of its own."""

    def run(
        self, inputs: Sequence[Tensor], outputs: Sequence[Operand], attributes: Attributes
    ) -> list[Tensor]: ...


def coded(outputs: Sequence[Operand]) -> list[tuple[int, Shape]]:
    return [(x.dtype.code, x.shape) for x in outputs]
