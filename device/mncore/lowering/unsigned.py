"""The uint64 ops that random integers and indices need, on the same bits as int64."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import elementwise, structure

_TOP_BIT = -(2**63)


def _halved(x: Tensor) -> Tensor:
    return (x >> 1) & ~_TOP_BIT


def _cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    if not dtype.is_floating_point:
        return x.to(dtype)
    # The lowest bit is kept, so that halving changes no rounding.
    return torch.where(x < 0, (_halved(x) | (x & 1)).to(dtype) * 2, x.to(dtype))


def from_float(x: Tensor, dtype: torch.dtype) -> Tensor:
    saturated, x = elementwise.OPS["cast"], elementwise.widened(x).clamp(min=0)
    high = saturated(x - 2.0**63, dtype) | _TOP_BIT
    return torch.where(x >= 2.0**63, high, saturated(x, dtype))


def _mod(a: Tensor, b: Tensor) -> Tensor:
    # Either way it is below twice the divisor.
    rest = torch.where(b > 0, torch.remainder(_halved(a), b.clamp(min=1)) * 2 + (a & 1), a)
    return torch.where(b == 0, 0, torch.where(rest ^ _TOP_BIT >= b ^ _TOP_BIT, rest - b, rest))


def _argsort(x: Tensor, **attributes: int) -> Any:
    return structure.OPS["argsort"](x ^ _TOP_BIT, **attributes)


OPS: dict[str, Callable[..., Any]] = {
    "cast": _cast,
    "mod": _mod,
    "minimum": lambda a, b: torch.minimum(a ^ _TOP_BIT, b ^ _TOP_BIT) ^ _TOP_BIT,
    "argsort": _argsort,
}

_BLIND_TO_SIGN = """
    identity copy barrier stop_gradient reshape transpose broadcast_to slice concat add sub
    mul equal not_equal where bitwise_and bitwise_or bitwise_xor shift_left
"""
SUPPORTED = frozenset({*OPS, *_BLIND_TO_SIGN.split()})
