"""Argument checks. Each takes the public function's name first, to put it in the error."""

from __future__ import annotations

import functools
import math
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

import numpy as np

from mindcore import _C
from mindcore.common import dtype as mstype

if TYPE_CHECKING:
    from mindcore.common.tensor import Tensor

Shape: TypeAlias = tuple[int, ...]
Ints: TypeAlias = int | Sequence[int]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def renamed_keyword(old: str, new: str) -> Callable[[_Function], _Function]:
    """Makes a function take MindSpore 1's name for an argument too, outside its signature."""

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def renaming(*args: Any, **kwargs: Any) -> Any:
            if old in kwargs:
                if new in kwargs:
                    raise TypeError(f"{function.__name__}: got both {new} and its old name {old}")
                kwargs[new] = kwargs.pop(old)
            return function(*args, **kwargs)

        return cast("_Function", renaming)

    return decorate


def shape_of(name: str, x: object) -> Shape:
    """The shape of x, which must be a Tensor."""
    if not isinstance(x, _C.TensorBase):
        raise TypeError(f"{name}: needs a Tensor, but got {type(x).__name__}")
    return x.shape


def float_shape(name: str, x: Tensor) -> Shape:
    """The shape of x, which must be a Tensor of floats."""
    shape = shape_of(name, x)
    if not x.dtype.is_floating_point:
        raise TypeError(f"{name}: needs a float dtype, but got {x.dtype}")
    return shape


def index_shape(name: str, x: Tensor) -> Shape:
    """The shape of x, which must be a Tensor of integers."""
    shape = shape_of(name, x)
    if not x.dtype.is_integer:
        raise TypeError(f"{name}: indices need an integer dtype, but got {x.dtype}")
    return shape


def has_shape(name: str, argument: str, x: object, shape: Shape) -> None:
    found = shape_of(name, x)
    if found != shape:
        raise ValueError(f"{name}: {argument} must have the shape {shape}, but has {found}")


def has_rank(name: str, rank: int, *tensors: Tensor) -> None:
    for shape in shapes_of(name, tensors):
        if len(shape) != rank:
            raise ValueError(f"{name}: needs a {rank}-D tensor, but got the shape {shape}")


def shapes_of(name: str, tensors: Sequence[Tensor]) -> list[Shape]:
    """The shapes in a tuple or list of one or more Tensors."""
    if not isinstance(tensors, tuple | list):
        raise TypeError(f"{name}: needs a tuple or list, but got {type(tensors).__name__}")
    if not tensors:
        raise ValueError(f"{name}: needs at least one Tensor")
    return [shape_of(name, x) for x in tensors]


def common_shape(name: str, tensors: Sequence[Tensor]) -> Shape:
    shape, *others = dict.fromkeys(shapes_of(name, tensors))
    if others:
        raise ValueError(f"{name}: the shapes {shape} and {others[0]} differ")
    return shape


def broadcast(name: str, *shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(f"{name}: the shapes {shapes} do not broadcast together") from None


def fits_into(name: str, argument: str, shape: Shape, target: Shape) -> None:
    """Check that a shape broadcasts to the target."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    if len(shape) > len(target) or any(size not in (1, full) for size, full in pairs):
        raise ValueError(f"{name}: {argument} of shape {shape} does not broadcast to {target}")


def integer(name: str, argument: str, value: Any, least: int | None = None) -> int:
    if type(value) is not int:
        if isinstance(value, bool) or not hasattr(value, "__index__"):
            raise TypeError(f"{name}: {argument} takes ints, but got {value!r}")
        value = operator.index(value)
    if least is not None and value < least:
        raise ValueError(f"{name}: {argument} must be at least {least}, but got {value}")
    return int(value)


def integers(name: str, argument: str, values: Any, least: int | None = None) -> Shape:
    """A tuple, from one int or from a tuple, list, array or Tensor of them."""
    if type(values) is tuple:  # Layers pass what they have stored, several times in each call.
        for value in values:
            if type(value) is not int or (least is not None and value < least):
                break
        else:
            return values
    if hasattr(values, "tolist"):
        values = values.tolist()
    if not isinstance(values, (tuple, list, range)):
        values = (values,)
    return tuple([integer(name, argument, value, least) for value in values])


def new_shape(name: str, size: Any) -> Shape:
    """The shape of a tensor that is about to be created."""
    shape = integers(name, "the shape", size, 0)
    if math.prod(shape) >= 2**56:
        raise MemoryError(f"{name}: no memory can hold a tensor of shape {shape}")
    return shape


def number(name: str, argument: str, value: object) -> float:
    if not isinstance(value, float | int | numbers.Real):
        raise TypeError(f"{name}: {argument} must be a number, but is {type(value).__name__}")
    return float(value)


def positive(name: str, argument: str, value: object) -> float:
    found = number(name, argument, value)
    if not found > 0:
        raise ValueError(f"{name}: {argument} must be positive, but is {value}")
    return found


def probability(name: str, argument: str, value: object) -> float:
    chance = number(name, argument, value)
    if not 0 <= chance <= 1:
        raise ValueError(f"{name}: {argument} must be between 0 and 1, but is {value}")
    return chance


def flag(name: str, argument: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{name}: {argument} must be a bool, but is {value!r}")
    return value


def one_of(name: str, argument: str, value: object, choices: tuple[object, ...]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name}: {argument} must be one of {choices}, but is {value!r}")


def dtype_or(name: str, dtype: object, default: mstype.Type | None = None) -> mstype.Type:
    """The Type that `dtype` stands for, or the default for None."""
    try:
        return mstype.as_type(default if dtype is None else dtype)
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from None


def axis_in(name: str, axis: object, shape: Shape, added: int = 0) -> int:
    """An axis counted from 0. `added` is the number of axes that the result gains."""
    position = integer(name, "the axis", axis)
    rank = len(shape) + added
    if not -rank <= position < rank:
        raise ValueError(f"{name}: axis {position} is out of range for the shape {shape}")
    return position % rank


def axes_in(name: str, axes: object, shape: Shape) -> Shape:
    found = tuple([axis_in(name, axis, shape) for axis in integers(name, "the axis", axes)])
    if len(set(found)) < len(found):
        raise ValueError(f"{name}: the axes {axes} name an axis of the shape {shape} twice")
    return found
