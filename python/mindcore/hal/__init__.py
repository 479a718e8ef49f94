"""Devices, their streams and their memory, with the names of `mindspore.hal`.

Wherever a `device_target` is optional, it defaults to the current device. Where the function is
about one device and takes no `device_id`, the target may carry a number, as in "GPU:1".
"""

from mindcore.hal.device import (
    DeviceProperties,
    device_count,
    get_device_capability,
    get_device_name,
    get_device_properties,
    is_available,
    is_initialized,
)
from mindcore.hal.fallback import cpu_fallback_counts, reset_cpu_fallback_counts
from mindcore.hal.memory import (
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    memory_stats,
    memory_summary,
    reset_max_memory_allocated,
    reset_max_memory_reserved,
    reset_peak_memory_stats,
)
from mindcore.hal.stream import (
    Event,
    Stream,
    StreamCtx,
    current_stream,
    default_stream,
    set_cur_stream,
    synchronize,
)

__all__ = [
    "DeviceProperties",
    "Event",
    "Stream",
    "StreamCtx",
    "cpu_fallback_counts",
    "current_stream",
    "default_stream",
    "device_count",
    "empty_cache",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "is_available",
    "is_initialized",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "memory_summary",
    "reset_cpu_fallback_counts",
    "reset_max_memory_allocated",
    "reset_max_memory_reserved",
    "reset_peak_memory_stats",
    "set_cur_stream",
    "synchronize",
]  # fmt: skip
