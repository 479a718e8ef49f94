"""A tensor's str and repr, in MindSpore's format."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mindcore.common import dtype as mstype

if TYPE_CHECKING:
    from mindcore.common.tensor import Tensor

_EDGE = 3  # items that a shortened axis shows at each end
_LONGEST_VECTOR = 1000
_FORMATS = {mstype.float16: "11.4e", mstype.float32: "15.8e", mstype.float64: "15.8e"}


def _elements(tensor: Tensor) -> NDArray[Any]:
    return (tensor.float() if tensor.dtype is mstype.bfloat16 else tensor).asnumpy()


def to_str(tensor: Tensor) -> str:
    """As NumPy prints the elements."""
    if tensor.dtype is mstype.bfloat16:
        return np.array2string(_elements(tensor), formatter={"all": "{:f}".format})
    return str(_elements(tensor))


def to_repr(tensor: Tensor) -> str:
    """The shape, the dtype and the elements."""
    head = f"Tensor(shape={list(tensor.shape)}, dtype={tensor.dtype}, value="
    return head + ("\n" if tensor.ndim > 1 else " ") + _values(tensor) + ")"


def _values(tensor: Tensor) -> str:
    if tensor.size == 0:
        return ""
    dtype, array = tensor.dtype, _elements(tensor)
    plain = "g" if dtype.is_floating_point else ""
    if array.ndim == 0:
        return format(array.item(), plain)
    longest = _LONGEST_VECTOR if array.ndim == 1 else 2 * _EDGE
    shortened = [size > longest for size in array.shape]
    for axis in np.flatnonzero(shortened):
        array = array.take([*range(_EDGE), *range(-_EDGE, 0)], int(axis))
    texts = [format(item, _FORMATS.get(dtype, plain)) for item in array.ravel().tolist()]
    if dtype not in _FORMATS:
        width = 5 if dtype is mstype.bool_ else max(map(len, texts))
        texts = [text.rjust(width) for text in texts]
    per_line = 12 if dtype in _FORMATS or dtype is mstype.bool_ else 24
    return _nested(np.array(texts, object).reshape(array.shape), shortened, per_line, 1)


def _nested(texts: NDArray[Any], shortened: list[bool], per_line: int, indent: int) -> str:
    if texts.ndim == 1:
        items, comma, gap = texts.tolist(), ", ", " ... "
        for i in range(per_line, len(items), per_line):
            items[i] = "\n " + items[i]
        if len(items) % per_line == 0:
            items[-1] += "\n "
    else:
        items = [_nested(row, shortened[1:], per_line, indent + 1) for row in texts]
        newline = "\n" + " " * indent
        comma, gap = "," + newline, f",{newline}...{newline}"
    runs = [items[:_EDGE], items[_EDGE:]] if shortened[0] else [items]
    return "[" + gap.join(comma.join(run) for run in runs) + "]"
