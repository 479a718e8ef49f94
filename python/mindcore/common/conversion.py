"""Between tensors and Python data, NumPy arrays and pickles."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeGuard, TypeVar

import numpy as np
from numpy.typing import NDArray

from mindcore import _C
from mindcore.common import dtype as mstype

if TYPE_CHECKING:
    from mindcore.common.tensor import Tensor

AnyTensor = TypeVar("AnyTensor", bound="Tensor")

MAX_NESTING = 32
PICKLE_VERSION = 1


def is_tensor(value: object) -> TypeGuard[Tensor]:
    return isinstance(value, _C.TensorBase)


def as_tensor(data: object) -> Tensor:
    """A Tensor as it is, and anything else through `from_data`."""
    return data if is_tensor(data) else from_data(data)


def from_data(data: object, dtype: mstype.Type | None = None) -> Tensor:
    """Copy data into a tensor. Arrays keep their dtype; Python floats become float32."""
    if is_tensor(data):
        tensor = data
    elif isinstance(data, np.ndarray | np.generic) or hasattr(data, "__array__"):
        tensor = _from_array(_narrowed(np.asarray(data), dtype))
    elif holds_tensors(kinds := leaf_types(data)):
        tensor = _C.call_beside(_first_tensor(data), _stacked, data, dtype)
    else:
        tensor = _from_array(_narrowed(_to_array(data, kinds, dtype), dtype or mstype.float32))
    if dtype is None or dtype is tensor.dtype:
        return tensor
    return _C.ops.cast(tensor, dtype=dtype.code)


def leaf_types(data: object, depth: int = 0) -> set[type]:
    """The types of the items in nested lists and tuples."""
    if not isinstance(data, list | tuple):
        return {type(data)}
    if depth == MAX_NESTING:
        raise ValueError(
            f"Tensor: the data is nested more than {MAX_NESTING} deep, or holds itself"
        )
    kinds = set(map(type, data))
    if any(issubclass(kind, list | tuple) for kind in kinds):
        # Each distinct row once, so that `[row] * n` nested many times takes no time.
        rows = {id(item): item for item in data}.values()
        return set().union(*[leaf_types(row, depth + 1) for row in rows])
    return kinds


def holds_tensors(kinds: set[type]) -> bool:
    return any(issubclass(kind, _C.TensorBase) for kind in kinds)


def _first_tensor(items: Any) -> Any:
    while not is_tensor(items):
        items = next(item for item in items if holds_tensors(leaf_types(item)))
    return items


def _stacked(items: Any, dtype: mstype.Type | None) -> Tensor:
    """Joined by ops, so that gradients flow and `jit` needs no values."""
    parts = [from_data(item, dtype) for item in items]
    shapes = list(dict.fromkeys(part.shape for part in parts))
    if len(shapes) > 1:
        raise ValueError(f"Tensor: the data is ragged, with the shapes {shapes[0]} and {shapes[1]}")
    return _C.ops.concat(*[_C.ops.reshape(part, shape=(1, *part.shape)) for part in parts], axis=0)


def _to_array(data: object, kinds: set[type], dtype: mstype.Type | None) -> NDArray[Any]:
    for kind in kinds:
        if not issubclass(kind, int | float | range) and not hasattr(kind, "__array__"):
            raise TypeError(f"Tensor: needs numbers, but the data holds {kind.__name__}")
    try:
        array = np.asarray(data)
        # NumPy gives objects or floats for ints that no one integer dtype holds.
        has_lost_ints = array.size > 0 and array.dtype.kind == "f" and kinds <= {int, bool}
        if array.dtype.kind != "O" and not has_lost_ints:
            return array
        if float in kinds or (dtype is not None and dtype.is_floating_point):
            return np.asarray(data, np.float64)
        if min(np.ravel(np.asarray(data, object))) >= 0:
            return np.asarray(data, np.uint64)
    except ValueError as error:
        raise ValueError(f"Tensor: the data is ragged ({error})") from None
    except OverflowError:
        pass
    raise ValueError("Tensor: the ints do not all fit in int64, nor all in uint64")


def _narrowed(array: NDArray[Any], dtype: mstype.Type | None) -> NDArray[Any]:
    """The host turns float64 into a narrower float, since many devices have no float64."""
    if array.dtype != np.float64 or dtype not in (mstype.float32, mstype.float16, mstype.bfloat16):
        return array
    with np.errstate(all="ignore"):
        return array.astype(np.float32)


def _from_array(array: NDArray[Any]) -> Tensor:
    try:
        dtype = mstype.as_type(array.dtype)
    except TypeError:
        raise TypeError(f"Tensor: cannot hold data of dtype {array.dtype}") from None
    native = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    return _C.from_buffer(native.reshape(-1).view(np.uint8), dtype.code, array.shape)


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    """A copy of the elements, as a NumPy array."""
    array = np.empty(tensor.shape, mstype.dtype_to_nptype(tensor.dtype))
    _C.to_buffer(tensor, array.reshape(-1).view(np.uint8))
    return array


def new_instance(kind: type[AnyTensor], value: Tensor) -> AnyTensor:
    """An instance of Tensor or a subclass, made without calling its constructor."""
    instance = _C.TensorBase.__new__(kind)
    _C.initialize(instance, value)
    return instance


def pickle_arguments(tensor: Tensor) -> tuple[Any, ...]:
    """What `unpickle` takes: the class, the version, the dtype, the shape, little-endian bytes."""
    words = np.empty(tensor.size, f"u{tensor.dtype.itemsize}")
    _C.to_buffer(tensor, words.view(np.uint8))
    data = words.astype(f"<u{words.itemsize}", copy=False).tobytes()
    return type(tensor), PICKLE_VERSION, tensor.dtype.name, tensor.shape, data


def unpickle(kind: type[AnyTensor], version: int, *payload: Any) -> AnyTensor:
    """Stored pickles name this function, so it must keep its module and its name."""
    if version != PICKLE_VERSION:
        raise ValueError(
            f"Tensor: the pickle has version {version}, but this mindcore reads {PICKLE_VERSION}"
        )
    name, shape, data = payload
    dtype = mstype.as_type(name)
    words = np.frombuffer(data, f"<u{dtype.itemsize}").astype(f"u{dtype.itemsize}", copy=False)
    return new_instance(kind, _C.from_buffer(words.view(np.uint8), dtype.code, shape))
