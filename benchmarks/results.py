"""What the benchmark found, and how it is checked, judged and shown."""

from __future__ import annotations

import dataclasses
import statistics
import time
from typing import Any

import numpy as np

from workloads import WORKLOADS

BASELINE = "torch-eager"
OUTPACED = 2  # times the step of the fastest peer
THIS_RUN = time.strftime("%Y-%m-%d %H:%M:%S")
GOAL = 1.3  # times the speed of torch.compile
# The figures of memory that a table shows for each device, with their headings.
MEMORY = {
    "CPU": {"peak_bytes": "peak memory"},
    "GPU": {"allocated_bytes": "allocated", "reserved_bytes": "reserved"},
}
LEGENDS = {
    "CPU": "peak memory: resident, of the whole process.",
    "GPU": "allocated, reserved: peaks after warm-up, by each framework's allocator.\n"
    "cuda-graphs counts activations as reserved only, and starts with torch-compile's kernels.",
}


@dataclasses.dataclass(frozen=True)
class Contender:
    framework: str
    options: dict[str, bool]  # for the framework's `build`

    @property
    def is_peer(self) -> bool:
        return self.framework != "mindcore"

    def using(self, *options: str) -> Contender:
        return Contender(self.framework, self.options | dict.fromkeys(options, True))


@dataclasses.dataclass(eq=False)
class Entry:
    """One way in which a contender runs a workload, and what measure.py found in each round."""

    name: str
    contender: Contender
    rounds: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    run: str = THIS_RUN
    is_outpaced: bool = False  # and so left out after the first round

    @property
    def label(self) -> str:
        variants = [x for x in self.contender.options if x not in ("compiled", "gpu")]
        return " ".join([self.name, *variants]).replace("_", "-")

    @property
    def step(self) -> float:
        return min(statistics.median(figures["samples"]) for figures in self.rounds)

    @property
    def first_step(self) -> float:
        return self.rounds[0]["first_step"]

    def as_json(self) -> dict[str, Any]:
        return {"step": self.step} | dataclasses.asdict(self)

    def memory(self, figure: str) -> int:
        """0 if it was not measured."""
        return max(figures.get(figure, 0) for figures in self.rounds)


def entries_in(report: dict[str, Any], workload: str) -> list[Entry]:
    stored = report["workloads"].get(workload, {}).get("contenders", {}).values()
    return [
        Entry(x["name"], Contender(**x["contender"]), x["rounds"], x["run"], x["is_outpaced"])
        for x in stored
    ]


def tolerance(workload: str) -> float:
    """Relative. Rounding differences grow with each update."""
    return 5e-3 if WORKLOADS[workload].bfloat16 else 2e-3


def disagreements(workload: str, entries: list[Entry]) -> list[str]:
    """One message for each entry whose losses, in any round, are not those of the reference."""
    reference = next((entry for entry in entries if entry.contender.is_peer), entries[0])
    expected = reference.rounds[0]["values"]
    messages = []
    for entry in entries:
        for values in (figures["values"] for figures in entry.rounds):
            close = np.isclose(values, expected, tolerance(workload), atol=0) & np.isfinite(values)
            if not close.all():
                at = int(close.argmin())
                messages.append(
                    f"{workload}: value {at} is {values[at]:.7g} in {entry.label}, "
                    f"but {expected[at]:.7g} in {reference.label}"
                )
                break
    return messages


def fastest(entries: list[Entry], name: str) -> Entry | None:
    return min((x for x in entries if x.name == name), key=lambda x: x.step, default=None)


def outpaced(entries: list[Entry]) -> list[Entry]:
    """The peers whose first round was so slow that no ratio will depend on them."""
    peers = [x for x in entries if x.contender.is_peer and len(x.rounds) == 1]
    limit = OUTPACED * min((x.step for x in peers), default=0)
    return [x for x in peers if x.step > limit and x is not fastest(peers, BASELINE)]


def verdicts(entries: list[Entry]) -> list[str]:
    """How a compiled step on the GPU stands to the bar and to the goal."""
    ours, eager, compiled = (
        fastest(entries, name) for name in ("mindcore-jit", BASELINE, "torch-compile")
    )
    lines = []
    if ours and eager:
        speed = eager.step / ours.step
        allocated, reserved = (ours.memory(x) / eager.memory(x) for x in MEMORY["GPU"])
        lines.append(
            f"the bar is {'met' if speed >= 1 >= max(allocated, reserved) else 'MISSED'}: "
            f"{speed:.2f} times the speed of {eager.label}, with {allocated:.2f} of its "
            f"allocated and {reserved:.2f} of its reserved memory"
        )
    if ours and compiled:
        speed = compiled.step / ours.step
        lines.append(
            f"the goal of {GOAL} is {'met' if speed >= GOAL else 'MISSED'}: "
            f"{speed:.2f} times the speed of {compiled.label}"
        )
    return lines


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    value = seconds * scale
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def row(workload: str, contender: str, *cells: str) -> str:
    return f"{workload:<24}{contender:<40}" + "".join(f"{cell:>15}" for cell in cells)


def heading(device: str) -> str:
    figures = "step", "first step", *MEMORY[device].values()
    return row("workload", "contender", *figures, "/ fastest peer", f"/ {BASELINE}")


def table_rows(workload: str, entries: list[Entry], device: str) -> list[str]:
    fastest_peer = min((x.step for x in entries if x.contender.is_peer), default=None)
    baseline = min((x.step for x in entries if x.name == BASELINE), default=None)
    return [
        row(
            workload,
            entry.label,
            duration(entry.step),
            duration(entry.first_step),
            *(f"{x / 2**20:.0f} MiB" if x else "-" for x in map(entry.memory, MEMORY[device])),
            *(f"{entry.step / other:.2f}" if other else "-" for other in (fastest_peer, baseline)),
        )
        for entry in entries
    ]


def legend(device: str) -> str:
    return (
        "step: the median of the best round. first step: in the first round, with compilation.\n"
        f"{LEGENDS[device]}\nRatios are of step times: below 1 is faster."
    )
