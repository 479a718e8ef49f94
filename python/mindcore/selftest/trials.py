"""Turns a row of the operator table into calls, each with its inputs and the expected outputs."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mindcore import _C, Tensor
from mindcore.selftest.op_table.row import FLOATS, Array, Row, numpy_dtype

Function = Callable[..., tuple[Tensor, ...]]


class Trial(NamedTuple):
    function: Function
    inputs: list[Array]
    expected: list[Array]
    description: str


def trials_of(row: Row, dtype: str) -> Iterator[Trial]:
    """Each sample in each layout."""
    rng = rng_for(row.name)
    for sample in row.samples:
        arrays = sample.draw(rng, dtype)
        expected = expected_outputs(row, arrays, sample.attrs, dtype)
        for layout, (store, view) in LAYOUTS.items():
            yield Trial(
                _through(view, caller(row.name, sample.attrs)),
                [store(array) for array in arrays],
                expected,
                f"{layout} inputs {[x.shape for x in arrays]} {sample.attrs or ''}".rstrip(),
            )


def rng_for(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def caller(name: str, attrs: Mapping[str, Any]) -> Function:
    op = getattr(_C.ops, name)
    return lambda *tensors: _as_tuple(op(*tensors, **attrs))


def expected_outputs(
    row: Row, arrays: Sequence[Array], attrs: Mapping[str, Any], dtype: str
) -> list[Array]:
    wide = [x.astype(np.float64) if x.dtype.name in FLOATS else x for x in arrays]
    with np.errstate(all="ignore"):
        results = _as_tuple(row.reference(*wide, **attrs))
        dtypes = row.outputs(dtype)[: len(results)]
        return [
            np.asarray(x).astype(numpy_dtype(name)) for x, name in zip(results, dtypes, strict=True)
        ]


def _as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _through(view: Callable[[Tensor], Tensor], call: Function) -> Function:
    return lambda *stored: call(*map(view, stored))


def _scattered(array: Array) -> Array:
    """Transposed, reversed and spread out, so that `_gathered` gives no axis a plain stride."""
    spread = np.zeros([2 * size for size in array.T.shape], array.dtype)
    spread[(slice(None, None, -2),) * array.ndim] = array.T
    return spread


def _gathered(tensor: Tensor) -> Tensor:
    shape = tensor.shape
    window = _C.ops.slice(
        tensor, start=[n - 1 for n in shape], size=[n // 2 for n in shape], step=[-2] * len(shape)
    )
    return _transposed(window)


def _transposed(tensor: Tensor) -> Tensor:
    return _C.ops.transpose(tensor, permutation=list(reversed(range(tensor.ndim))))


# How an array is stored, and the view that shows it again.
LAYOUTS: dict[str, tuple[Callable[[Array], Array], Callable[[Tensor], Tensor]]] = {
    "dense": (lambda array: array, lambda tensor: tensor),
    "transposed": (lambda array: array.T, _transposed),
    "scattered": (_scattered, _gathered),
}
