"""The methods of Tensor that take it to another device."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mindcore import _C
from mindcore.common import conversion, devices
from mindcore.common import dtype as mstype
from mindcore.ops import checks

if TYPE_CHECKING:
    from mindcore.common.tensor import Tensor


def to(
    self: Tensor,
    device: object = None,
    dtype: object = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Tensor:
    """This tensor on a device, in a dtype, or both. Gradients flow back to it.

    Args:
        device: A name such as "CPU", "GPU" or "GPU:1". A dtype may stand here instead, or a Tensor
            whose device and dtype to take.
        dtype: The dtype, where a device comes first.
        non_blocking: Has no effect. Work that follows the move always sees its result.
        copy: Give a new tensor even if nothing changes.
    """
    if device is not None and not _names_a_device(device):
        if isinstance(dtype, bool):  # to(dtype, non_blocking, copy)
            non_blocking, copy = dtype, copy or non_blocking
            dtype = None
        if dtype is not None:
            raise TypeError(f"to: takes one dtype, but got {device!r} and {dtype!r}")
        is_model = conversion.is_tensor
        device, dtype = (device.device, device.dtype) if is_model(device) else (None, device)
    checks.flag("to", "non_blocking", non_blocking)
    checks.flag("to", "copy", copy)
    wanted = checks.dtype_or("to", dtype, self.dtype)
    moved = self if device is None else _C.moved(self, devices.find("to", device))
    return moved.astype(wanted, copy and moved is self)


def _names_a_device(value: object) -> bool:
    return isinstance(value, str) and all(value.lower() != dtype.name for dtype in mstype.all_types)


def move_to(self: Tensor, to: str, blocking: bool = True) -> Tensor:
    """A new tensor on a device such as "GPU". `blocking` has no effect."""
    checks.flag("move_to", "blocking", blocking)
    if not isinstance(to, str):
        raise TypeError(f"move_to: needs the name of a device, but got {to!r}")
    return _C.ops.identity(_C.moved(self, devices.find("move_to", to)))


def cpu(self: Tensor) -> Tensor:
    """This tensor on the CPU."""
    return _C.moved(self, devices.find("cpu", devices.HOST))


def musa(self: Tensor, device: int | None = None) -> Tensor:
    """This tensor on the MUSA card of that number, or as `to("MUSA")` without one."""
    if device is None:
        return _C.moved(self, devices.find("musa", "MUSA"))
    return _C.moved(self, devices.open_device("musa", "MUSA", device))
