"""Times every kernel, and tells which Cell and line it came from."""

from mindcore.profiler.profiler import Profiler, ProfilerActivity
from mindcore.profiler.records import Kernel, Operand, Record

__all__ = ["Kernel", "Operand", "Profiler", "ProfilerActivity", "Record"]
