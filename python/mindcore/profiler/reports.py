"""A profile as a table for people, and as a trace in Chrome's format, which Perfetto opens."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from mindcore.profiler.records import Kernel, Operand, Record

_HEADINGS = ("ms", "%", "calls", "us/call", "GFLOP/s", "GB/s", "kernel", "cell", "line", "operands")
_NUMBER_COLUMNS = 6
_LONGEST_NAME = 44
_MOST_OPERANDS = 4


class Span(NamedTuple):
    """One launch. Its start is on the clock of `time.monotonic`."""

    kernel: Kernel
    thread: int
    start: float
    seconds: float


def table(records: Sequence[Record], limit: int | None) -> str:
    """The first `limit` records, and then the totals of all."""
    total = sum(record.seconds for record in records)
    rows: list[tuple[str, ...]] = [_HEADINGS]
    for record in records[:limit]:
        kernel = record.kernel
        operands = f"{_shapes(kernel.inputs)} -> {_shapes(kernel.outputs)}"
        place = f"{os.path.basename(kernel.file)}:{kernel.line}" if kernel.file else ""
        place += " backward" * kernel.is_backward
        rows.append((*_figures([record], total), _cut(kernel.name), kernel.cell, place, operands))
    if rest := records[len(rows) - 1 :]:
        rows.append((*_figures(rest, total), f"{len(rest)} more", "", "", ""))
    rows.append((*_figures(records, total), "total", "", "", ""))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            text.rjust(width) if column < _NUMBER_COLUMNS else text.ljust(width)
            for column, (text, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def _figures(records: Sequence[Record], total: float) -> tuple[str, ...]:
    seconds = sum(record.seconds for record in records)
    calls = sum(record.calls for record in records)

    def ratio(amount: float, per: float) -> str:
        return f"{amount / per:.1f}" if amount and per else ""

    return (
        f"{seconds * 1e3:.3f}",
        ratio(100 * seconds, total),
        str(calls),
        ratio(seconds * 1e6, calls),
        ratio(sum(record.flops for record in records) / 1e9, seconds),
        ratio(sum(record.bytes for record in records) / 1e9, seconds),
    )


def _cut(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."


def _shapes(operands: Sequence[Operand], most: int | None = _MOST_OPERANDS) -> str:
    shown = [
        f"{'' if dtype == 'Float32' else dtype}[{','.join(map(str, shape))}]"
        for dtype, shape in operands[:most]
    ]
    more = len(operands) - len(shown)
    return " ".join(shown) + f" +{more}" * (more > 0)


def trace_events(spans: Iterable[Span], steps: Sequence[float]) -> Iterator[dict[str, Any]]:
    """Each thread has a track for each device. `steps` are the times at which steps ended."""
    process = os.getpid()
    tracks: dict[tuple[str, int], int] = {}
    descriptions: dict[Kernel, dict[str, Any]] = {}
    for kernel, thread, start, seconds in spans:
        if (track := tracks.get((kernel.device, thread))) is None:
            track = tracks[kernel.device, thread] = len(tracks) + 1
            title = {"name": f"{kernel.device}, thread {thread}"}
            yield {"ph": "M", "name": "thread_name", "pid": process, "tid": track, "args": title}
        if (description := descriptions.get(kernel)) is None:
            description = descriptions[kernel] = _description(kernel)
        times = {"ts": round(start * 1e6, 3), "dur": round(seconds * 1e6, 3)}
        yield {"ph": "X", "pid": process, "tid": track, **times, **description}
    for number, end in enumerate(steps):
        name = f"end of step {number}"
        yield {"ph": "i", "s": "p", "name": name, "pid": process, "ts": round(end * 1e6, 3)}


def _description(kernel: Kernel) -> dict[str, Any]:
    return {
        "name": kernel.name,
        "cat": "backward" if kernel.is_backward else "forward",
        "args": {
            "cell": kernel.cell,
            "line": f"{kernel.file}:{kernel.line}",
            "inputs": _shapes(kernel.inputs, None),
            "outputs": _shapes(kernel.outputs, None),
            "attributes": ", ".join(f"{name}={value}" for name, value in kernel.attributes),
            "flops": kernel.flops,
            "bytes": kernel.bytes,
        },
    }
