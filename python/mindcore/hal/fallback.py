"""What the CPU has run for other devices, under `set_context(cpu_fallback=True)`."""

from __future__ import annotations

from mindcore import _C


def cpu_fallback_counts() -> dict[str, int]:
    """How often each op has run on the CPU for lack of a kernel. A fused region is "fused"."""
    _C.stop_tracing("it calls hal.cpu_fallback_counts")
    return _C.fallback_counts()


def reset_cpu_fallback_counts() -> None:
    """Count from zero again."""
    _C.stop_tracing("it calls hal.reset_cpu_fallback_counts")
    _C.reset_fallback_counts()
