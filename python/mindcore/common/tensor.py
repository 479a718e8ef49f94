"""The Tensor class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mindcore import _C
from mindcore.common import conversion
from mindcore.common import dtype as mstype


class Tensor(_C.TensorBase):
    """An array of numbers on a device."""

    __array_priority__ = 1000  # so that `array * tensor` gives a Tensor, and keeps its gradient

    def __init__(self, input_data: object, dtype: mstype.Type | None = None) -> None:
        if isinstance(input_data, Tensor):
            value = input_data if dtype is None else _C.ops.cast(input_data, dtype=dtype.code)
        else:
            value = conversion.from_data(input_data, dtype)
        _C.initialize(self, value)

    @staticmethod
    def _as_operand(data: object) -> Tensor | float | None:
        """Called by the core for an operand that is neither a Tensor nor a Python number."""
        if isinstance(data, np.generic) and data.dtype.kind in "biuf":
            return data.item()  # type: ignore[return-value]
        return conversion.from_data(data) if isinstance(data, np.ndarray | list | tuple) else None

    def asnumpy(self) -> NDArray[Any]:
        """A copy of the elements, as a NumPy array."""
        return conversion.to_numpy(self)

    def __bool__(self) -> bool:
        return bool(self.asnumpy())

    def __float__(self) -> float:
        return float(self.asnumpy().item())

    def __repr__(self) -> str:
        return str(self.asnumpy())


Operand: TypeAlias = Tensor | float | np.generic | NDArray[Any] | Sequence[Any]

_C.register_types(Tensor, mstype.all_types)
