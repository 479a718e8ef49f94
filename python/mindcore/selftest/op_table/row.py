"""What a row of the operator table holds."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("float16", "bfloat16", "float32", "float64")
NUMBERS = INTEGERS + FLOATS
ALL = ("bool", *NUMBERS)


def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


@dataclasses.dataclass
class Random:
    """An input drawn between `low` and `high`. `dtype` replaces or maps the one under test."""

    shape: tuple[int, ...]
    low: float = -3.0
    high: float = 3.0
    dtype: str | Callable[[str], str] | None = None

    def draw(self, rng: np.random.Generator, dtype: str) -> Array:
        dtype = self.dtype(dtype) if callable(self.dtype) else self.dtype or dtype
        if dtype == "bool":
            return np.asarray(rng.random(self.shape) < 0.5)
        low = max(self.low, 0) if dtype in UNSIGNED else self.low
        values = rng.uniform(low, self.high, self.shape)
        return np.asarray(np.floor(values) if dtype in INTEGERS else values).astype(
            numpy_dtype(dtype)
        )


class Sample:
    """One call. An input is a shape, a Random, or an array that is passed as it is."""

    def __init__(self, *inputs: Any, **attrs: Any) -> None:
        self.inputs = [Random(x) if isinstance(x, tuple) else x for x in inputs]
        self.attrs = attrs

    def draw(self, rng: np.random.Generator, dtype: str) -> list[Array]:
        return [x.draw(rng, dtype) if isinstance(x, Random) else x for x in self.inputs]


@dataclasses.dataclass
class Bad:
    """A call that must raise `error`, with a message that matches `pattern` after the op's name."""

    sample: Sample
    error: type
    pattern: str
    dtype: str = "float32"


@dataclasses.dataclass
class Row:
    name: str
    # Gets floats as float64, and gives one array or a tuple of them.
    reference: Callable[..., Any]
    samples: Sequence[Sample]
    dtypes: Sequence[str] = FLOATS
    errors: Sequence[Bad] = ()
    # The output dtypes, given the one under test. By default there is one output, of that dtype.
    outputs: Callable[[str], Sequence[str]] = lambda dtype: [dtype]
    # False where the derivative is zero by definition, whatever finite differences say.
    differentiable: bool = True
    # True where other devices have neither a kernel nor a decomposition.
    needs_cpu: bool = False
