"""The Profiler."""

from __future__ import annotations

import enum
import json
import os
import struct
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mindcore import _C
from mindcore.capture import guards
from mindcore.common import atomic_file, hints
from mindcore.communication import management
from mindcore.profiler import reports
from mindcore.profiler.records import Kernel, Record, kernel_from

MAX_TRACED_LAUNCHES = 1_000_000  # Later ones count only in the records.

_SPAN = struct.Struct("iidd")  # as Profile::Span
_SETTINGS = hints.Hints(
    {"data_simplification": True, "record_shapes": False},
    fixed={
        "aic_metrics": None, "data_process": False, "hbm_ddr": False, "l2_cache": False,
        "on_trace_ready": None, "parallel_strategy": False, "pcie": False, "profile_memory": False,
        "profiler_level": None, "schedule": None, "sync_enable": True, "with_stack": False,
    },
)  # fmt: skip
_ANALYSIS = hints.Hints({}, fixed={"offline_path": None, "step_list": None, "mode": "sync"})


class ProfilerActivity(enum.Enum):
    """A kind of device whose kernels a Profiler reports."""

    NPU = "NPU"
    GPU = "GPU"
    CPU = "CPU"


class Profiler(guards.Unguarded):
    """Times the kernels of all threads, eager or compiled. Only one can run at a time.

    `with Profiler() as profiler: ...` runs it for a block, and `print(profiler)` shows the slowest
    kernels. Only `analyse` and `export_trace` write files.

    Args:
        output_path: `analyse` writes into its subfolder `profiler`.
        start_profile: Start at once.
        activities: The kinds of device to report. By default, all.
        **settings: MindSpore's others. Those that would add to the profile must keep their default.
    """

    _owner: int | None = None  # the process in which it runs

    def __init__(
        self,
        *,
        output_path: str | os.PathLike[str] = "./data",
        start_profile: bool = True,
        activities: Iterable[ProfilerActivity] | None = None,
        **settings: Any,
    ) -> None:
        _SETTINGS.check("Profiler", settings)
        if not isinstance(output_path, str | os.PathLike):
            raise TypeError(f"Profiler: output_path must be a path, but is {output_path!r}")
        if not isinstance(start_profile, bool):
            raise TypeError(f"Profiler: start_profile must be a bool, but is {start_profile!r}")
        self._targets = None if activities is None else _targets_of(activities)
        self._folder = Path(output_path).absolute() / "profiler"
        self._records: dict[Kernel, Record] = {}
        self._timelines: list[tuple[list[Kernel], bytes]] = []  # one for each start and stop
        self._step_ends: list[float] = []
        self._metadata: dict[str, Any] = {}
        if start_profile:
            self.start()

    def __enter__(self) -> Profiler:
        self.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self.stop()

    def __del__(self) -> None:
        if self._is_running:
            _C.stop_profile()

    def __str__(self) -> str:
        return self.table(30)

    @property
    def _is_running(self) -> bool:
        return self._owner is not None and self._owner == os.getpid()

    def start(self) -> None:
        """Start, or go on after `stop`. It has no effect while running."""
        _C.stop_tracing("it starts a Profiler")
        if not self._is_running:
            traced = sum(len(spans) for _, spans in self._timelines) // _SPAN.size
            _C.start_profile(MAX_TRACED_LAUNCHES - traced)
            self._owner = os.getpid()

    def stop(self) -> None:
        """Stop, and keep what has been measured. It has no effect unless running."""
        _C.stop_tracing("it stops a Profiler")
        if not self._is_running:
            return
        self._owner = None
        rows, spans = _C.stop_profile()
        kernels = [kernel_from(fields) for fields, _, _ in rows]
        for kernel, (_, calls, seconds) in zip(kernels, rows, strict=True):
            old = self._records.get(kernel, Record(kernel, 0, 0.0))
            self._records[kernel] = Record(kernel, old.calls + calls, old.seconds + seconds)
        if spans:
            self._timelines.append((kernels, spans))

    def step(self) -> None:
        """Mark the end of a step in the trace."""
        _C.stop_tracing("it marks a Profiler's step")
        if self._is_running and len(self._step_ends) < MAX_TRACED_LAUNCHES:
            self._step_ends.append(time.monotonic())

    def add_metadata(self, key: str, value: str) -> None:
        """Put a text into the trace's `metadata`."""
        if not isinstance(key, str) or not isinstance(value, str):
            raise TypeError(f"Profiler: metadata must be two strs, but is {key!r} and {value!r}")
        self._metadata[key] = value

    def add_metadata_json(self, key: str, value: str) -> None:
        """The same for a value that is given as JSON."""
        try:
            parsed = json.loads(value)
        except ValueError as error:
            raise ValueError(f"Profiler: the metadata {key!r} is not JSON: {error}") from None
        self.add_metadata(key, value)
        self._metadata[key] = parsed

    def records(self) -> list[Record]:
        """One for each kernel and place so far, from the one that took the most time."""
        self._collect()
        reported = [x for x in self._records.values() if self._reports(x.kernel)]
        return sorted(reported, key=lambda record: -record.seconds)

    def table(self, limit: int | None = None) -> str:
        """The first `limit` records as text, with the totals of all."""
        if limit is not None and (type(limit) is not int or limit < 0):
            raise ValueError(f"Profiler.table: limit must be a count or None, but is {limit!r}")
        return reports.table(self.records(), limit)

    def export_trace(self, path: str | os.PathLike[str], pretty: bool = False) -> None:
        """Write the launches so far in Chrome's trace format. `pretty` indents the JSON."""
        self._collect()
        encode = json.JSONEncoder(indent=2 if pretty else None).encode
        with atomic_file.replacing(Path(path)) as file:
            file.write(f'{{"metadata": {encode(self._metadata)}, "traceEvents": ['.encode())
            for number, event in enumerate(reports.trace_events(self._spans(), self._step_ends)):
                file.write(f"{',' * (number > 0)}\n{encode(event)}".encode())
            file.write(b"\n]}\n")

    def analyse(
        self,
        offline_path: None = None,
        pretty: bool = False,
        step_list: None = None,
        mode: str = "sync",
    ) -> None:
        """Stop, and write `kernels_RANK.txt` and `trace_RANK.json`. Only `pretty` may be set."""
        given = {"offline_path": offline_path, "step_list": step_list, "mode": mode}
        _ANALYSIS.check("Profiler.analyse", given)
        self.stop()
        rank = management.get_rank() if management.GlobalComm.INITED else 0
        self.export_trace(self._folder / f"trace_{rank}.json", pretty)
        with atomic_file.replacing(self._folder / f"kernels_{rank}.txt") as file:
            file.write(f"{self.table()}\n".encode(errors="backslashreplace"))

    def _collect(self) -> None:
        if self._is_running:
            self.stop()
            self.start()

    def _reports(self, kernel: Kernel) -> bool:
        return self._targets is None or kernel.device.partition(":")[0] in self._targets

    def _spans(self) -> Iterator[reports.Span]:
        for kernels, spans in self._timelines:
            for row, thread, start, seconds in _SPAN.iter_unpack(spans):
                if self._reports(kernels[row]):
                    yield reports.Span(kernels[row], thread, start, seconds)


def _targets_of(activities: Iterable[ProfilerActivity]) -> set[str]:
    listed = list(activities) if isinstance(activities, Iterable) else []
    if not listed or not all(isinstance(x, ProfilerActivity) for x in listed):
        raise TypeError(f"Profiler: activities must list ProfilerActivity, but is {activities!r}")
    return {"Ascend" if x is ProfilerActivity.NPU else x.value for x in listed}
