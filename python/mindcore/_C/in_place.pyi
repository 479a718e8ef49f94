"""Ops that store their result in their first tensor, in its own memory if nothing else holds it."""

from collections.abc import Sequence

from mindcore.common.tensor import Tensor

def update_slice(
    x: Tensor, update: Tensor, /, *, start: Sequence[int], step: Sequence[int]
) -> None: ...
def scatter(
    x: Tensor, index: Tensor, updates: Tensor, /, *, axis: int, wrap: bool, accumulate: bool
) -> None: ...
