"""Elementwise ops and casts, with mindcore's results where PyTorch's are undefined or errors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_SAME_NAME = """
    neg abs relu exp expm1 log log1p sqrt rsqrt sin cos tan asin acos atan tanh sigmoid erf floor
    ceil round trunc add sub mul div pow atan2 maximum minimum not_equal less less_equal greater
    greater_equal bitwise_and bitwise_or bitwise_xor where
"""


def widened(x: Tensor) -> Tensor:
    """Half types compute in float32 wherever there is more than one rounding."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def narrowed(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x if x.dtype == dtype else x.to(dtype)


def _sign(x: Tensor) -> Tensor:
    return torch.where(x.isnan(), x, x.sign()) if x.is_floating_point() else x.sign()


def _safe_divisor(b: Tensor) -> Tensor:
    """Dividing by 0 traps, and so does dividing the least integer by -1."""
    return torch.where((b == 0) | (b == -1) if b.dtype.is_signed else b == 0, 1, b)


def _floor_div(a: Tensor, b: Tensor) -> Tensor:
    if a.is_floating_point():
        return narrowed(torch.floor_divide(widened(a), widened(b)), a.dtype)
    divisor = _safe_divisor(b)
    return torch.where(b == divisor, torch.floor_divide(a, divisor), a * b)


def _mod(a: Tensor, b: Tensor) -> Tensor:
    if a.is_floating_point():
        return narrowed(torch.remainder(widened(a), widened(b)), a.dtype)
    return torch.remainder(a, _safe_divisor(b))


def _shift_left(a: Tensor, b: Tensor) -> Tensor:
    count = b.clamp(0, torch.iinfo(a.dtype).bits - 1)
    return torch.where(count == b, torch.bitwise_left_shift(a, count), 0)


def _shift_right(a: Tensor, b: Tensor) -> Tensor:
    count = b.clamp(0, torch.iinfo(a.dtype).bits - 1)
    return torch.where(count == b, torch.bitwise_right_shift(a, count), -(a < 0).to(a.dtype))


def _cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    if dtype == torch.bool or dtype.is_floating_point or not x.is_floating_point():
        return x.to(dtype)
    x, limits = widened(x), torch.iinfo(dtype)
    is_high, is_low = x >= float(limits.max), x <= float(limits.min)
    inside = torch.where(is_high | is_low | x.isnan(), 0, x).to(dtype)
    return torch.where(is_high, limits.max, torch.where(is_low, limits.min, inside))


OPS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in _SAME_NAME.split()},
    "equal": torch.eq,
    "sign": _sign,
    "floor_div": _floor_div,
    "mod": _mod,
    "shift_left": _shift_left,
    "shift_right": _shift_right,
    "cast": _cast,
}
