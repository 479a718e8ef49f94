"""Between tensors and NumPy arrays or Python data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mindcore import _C
from mindcore.common import dtype as mstype

if TYPE_CHECKING:
    from mindcore.common.tensor import Tensor


def from_data(data: object, dtype: mstype.Type | None = None) -> Tensor:
    """Copy host data into a tensor. NumPy data keeps its dtype; Python floats become float32."""
    array = np.asarray(data)
    if array.dtype.kind not in "biuf" and array.dtype.name != "bfloat16":
        raise TypeError(f"Tensor: cannot hold {type(data).__name__} data of dtype {array.dtype}")
    if dtype is None and array.dtype == np.float64 and not isinstance(data, np.ndarray | np.generic):
        dtype = mstype.float32
    own = mstype.as_type(array.dtype)
    native = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    tensor = _C.from_buffer(native.reshape(-1).view(np.uint8), own.code, array.shape)
    return tensor if dtype is None or dtype is own else _C.ops.cast(tensor, dtype=dtype.code)


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    """Copy a tensor into a new array."""
    array = np.empty(tensor.shape, mstype.dtype_to_nptype(tensor.dtype))
    _C.to_buffer(tensor, array.reshape(-1).view(np.uint8))
    return array
