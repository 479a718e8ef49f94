"""The state of the random number generator."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mindcore import _C
from mindcore.common import conversion

if TYPE_CHECKING:
    from mindcore.common.tensor import Tensor


def make_state(seed: int, stream: int) -> Tensor:
    """The (seed, stream) pair that `random_bits` takes."""
    return conversion.from_data(np.array([seed, stream], np.uint64).view(np.int64))


# One tensor that is never replaced, so that a compiled step reads and advances it on every call.
_state = make_state(int.from_bytes(os.urandom(8), "little"), 0)
_ONE_STREAM = make_state(0, 1)
_drawing = threading.RLock()  # so that two threads never take the same stream
_seed: int | None = None


def checked_seed(name: str, seed: object) -> int:
    if not isinstance(seed, int | np.integer) or isinstance(seed, bool):
        raise TypeError(f"{name}: the seed must be an int, but is {type(seed).__name__}")
    if not 0 <= int(seed) < 2**64:
        raise ValueError(f"{name}: the seed must be between 0 and 2**64 - 1, but is {seed}")
    return int(seed)


def set_seed(seed: int) -> None:
    """Make the random numbers that follow repeatable, those of `numpy.random` included."""
    global _seed  # noqa: PLW0603
    _seed = checked_seed("set_seed", seed)
    _C.stop_tracing("it calls set_seed")
    _C.assign(_state, make_state(_seed, 0))
    np.random.seed(_seed if _seed < 2**32 else divmod(_seed, 2**32))


def get_seed() -> int | None:
    """The last seed that `set_seed` was given, if any."""
    return _seed


def draw_words(name: str, shape: Sequence[int], seed: int | None) -> Tensor:
    """Random int32 words from a stream of their own. A seed stands in for the global one."""
    with _drawing:
        state = _C.ops.identity(_state)
        _C.assign(_state, state + _ONE_STREAM)
    if seed is not None:
        state = state * _ONE_STREAM + make_state(checked_seed(name, seed), 0)
    return _C.ops.random_bits(state, shape=shape)
