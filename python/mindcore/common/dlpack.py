"""Shares memory with other libraries, by the array API's DLPack protocol."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mindcore import _C
from mindcore.common import conversion, devices

if TYPE_CHECKING:
    from mindcore.common.tensor import Tensor

_HOST = 1
# DLPack's kinds of memory that another kind's device reads: pinned (3, 11) and managed (13).
_READ_AS = {3: _HOST, 11: _HOST, 13: 2}


def from_numpy(array: NDArray[Any]) -> Tensor:
    """A tensor on the current device. Writing to it never changes the array.

    On the CPU it reads the array's own memory, unless DLPack cannot describe the array, as when it
    is byte-swapped.
    """
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy: needs a NumPy array, but got {type(array).__name__}")
    is_on_host = _C.current_device().plugin.dlpack_type == _HOST
    if is_on_host and array.flags.aligned and array.dtype.kind in "biuf":
        try:
            return from_dlpack(array)
        except BufferError:
            pass
    return conversion.from_data(array)


def from_dlpack(dlpack: Any) -> Tensor:
    """A tensor that reads the memory of another library's array, or of a DLPack capsule.

    It is on the device that holds that memory, and is ready for that device's current stream.
    """
    capsule = _capsule_of(dlpack) if hasattr(dlpack, "__dlpack__") else dlpack
    return _C.from_dlpack(capsule, _holder("from_dlpack", *_C.dlpack_device(capsule)))


def _capsule_of(array: Any) -> Any:
    ordering = {}
    if hasattr(array, "__dlpack_device__"):
        device = _holder("from_dlpack", *array.__dlpack_device__())
        if device.is_asynchronous:
            ordering["stream"] = _C.current_stream(device).vendor_handle()
    try:
        return array.__dlpack__(max_version=(1, 0), **ordering)
    except TypeError:  # It predates versioned capsules.
        return array.__dlpack__(**ordering)


def _holder(caller: str, kind: int, index: int) -> _C.Device:
    readable = _READ_AS.get(kind, kind)
    for target in devices.loadable():
        if devices.plugin_of(target).dlpack_type == readable:
            return devices.open_device(caller, target, 0 if readable == _HOST else int(index))
    raise BufferError(f"{caller}: this build has no back end for DLPack's device type {int(kind)}")


def dlpack_device(tensor: Tensor) -> tuple[int, int]:
    """DLPack's code for the kind of the tensor's device, and the device's number."""
    device = _C.device_of(tensor)
    if not device.plugin.dlpack_type:
        raise BufferError(f"__dlpack__: the memory of {device.name} cannot be shared")
    return device.plugin.dlpack_type, device.index


def to_dlpack(
    tensor: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule of the tensor's memory, which the consumer must not write to.

    Args:
        stream: The vendor's handle of the stream that will read it, which is made to wait for the
            current stream. With None this call waits, and with -1 nothing does.
        max_version: The newest version of DLPack that the consumer knows.
        dl_device: Where the consumer wants the elements. Another device gets a copy.
        copy: True always copies, and False never does.
    """
    source = device = _C.device_of(tensor)
    own = dlpack_device(tensor)
    if dl_device is not None and tuple(dl_device) != own:
        try:
            device = _holder("__dlpack__", *dl_device)
        except (RuntimeError, ValueError) as error:
            raise BufferError(f"__dlpack__: cannot export to {dl_device}: {error}") from error
        if tuple(dl_device) != (device.plugin.dlpack_type, device.index):
            raise BufferError(f"__dlpack__: cannot make memory of the DLPack device {dl_device}")
        if copy is False:
            raise BufferError(f"__dlpack__: going from {source.name} to {device.name} needs a copy")
    _check_stream(stream, device)
    is_moved = device.name != source.name
    if is_moved or copy:
        tensor = _C.moved(tensor, device) if is_moved else _C.ops.copy(tensor)
    versioned = max_version is not None and max_version[0] >= 1
    # Vendors disagree on what 0 means. Waiting here is right for each of them.
    return _C.to_dlpack(tensor, versioned, is_moved or bool(copy), stream or None)


def _check_stream(stream: object, device: _C.Device) -> None:
    if stream is None:
        return
    if not isinstance(stream, int):
        raise TypeError(f"__dlpack__: stream must be an int or None, but is {stream!r}")
    if stream != -1 and not (device.is_asynchronous and 0 <= stream < 2**63):
        raise ValueError(f"__dlpack__: {device.name} has no stream {stream}")
