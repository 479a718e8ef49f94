"""The CPU benchmark's report as Markdown, with each ratio beside its bar and its goal."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import results
from results import BASELINE, Entry, duration, fastest
from workloads import CPU_WORKLOADS, GROWTH, HELD_OUT_WORKLOADS, WORKLOADS

Row = list[str]
Found = dict[str, list[Entry]]  # for each workload


class Target(NamedTuple):
    """The goal lies beyond the bar: above it for a speed-up, and below it for a share."""

    bar: float
    goal: float

    def cells(self, ratio: float) -> Row:
        sign = 1 if self.goal > self.bar else -1
        reached = "goal" if sign * ratio >= sign * self.goal else "bar"
        reached = reached if sign * ratio >= sign * self.bar else "MISSED"
        return [f"{ratio:.{3 if ratio < 1 else 2}f}", f"{self.bar:g}", f"{self.goal:g}", reached]


VERDICT = ["Bar", "Goal", "Reached"]
AVERAGED = ["mlp", "lenet", "gpt", "resnet18"]
COMPILED = dict.fromkeys([*AVERAGED, *HELD_OUT_WORKLOADS], Target(1.25, 1.6)) | {
    "chain": Target(1.5, 2.5),
    "mobilenetv2": Target(1.5, 2.5),
    "resnet50-inference": Target(1, 1.5),
}
MEAN = Target(1.7, 2.5)
EAGER, TINY = Target(1, 1.5), Target(2, 5)
FIRST_STEP, IMPORT, MEMORY = Target(0.2, 0.05), Target(0.2, 0.1), Target(0.6, 0.4)


def mebibytes(count: float) -> str:
    return f"{count / 2**20:,.0f} MiB"


def peak(entry: Entry) -> int:
    return entry.memory("peak_bytes")


def title(workload: str) -> str:
    return f"{workload} (held out)" if workload in HELD_OUT_WORKLOADS else workload


def table(caption: str, headings: Sequence[str], rows: Iterable[Row]) -> list[str]:
    """Nothing, if there are no rows."""
    header, *lines = (f"| {' | '.join(cells)} |" for cells in (headings, *rows))
    return [caption, "", header, "|---" * len(headings) + "|", *lines, ""] if lines else []


def contests(found: Found, name: str) -> Iterator[tuple[str, Entry, list[Entry]]]:
    """Each workload in which that contender of ours met peers, with it and them."""
    for workload, entries in found.items():
        ours, peers = fastest(entries, name), [x for x in entries if x.contender.is_peer]
        if ours and peers:
            yield workload, ours, peers


def compiled_rows(found: Found) -> Iterator[Row]:
    gains = {}
    for workload, ours, peers in contests(found, "mindcore-jit"):
        if workload in COMPILED:
            peer = min(peers, key=lambda x: x.step)
            gains[workload] = peer.step / ours.step
            times = duration(ours.step), duration(peer.step), peer.name
            yield [title(workload), *times, *COMPILED[workload].cells(gains[workload])]
    if gains.keys() >= set(AVERAGED):
        mean = statistics.geometric_mean(gains[x] for x in AVERAGED)
        yield [f"Geometric mean of {', '.join(AVERAGED)}", "", "", "", *MEAN.cells(mean)]


def eager_rows(found: Found) -> Iterator[Row]:
    for workload, ours, peers in contests(found, "mindcore-eager"):
        target = EAGER if WORKLOADS[workload].optimizer else TINY if workload == "tiny" else None
        if target and (peer := fastest(peers, BASELINE)):
            times = duration(ours.step), duration(peer.step)
            yield [title(workload), *times, *target.cells(peer.step / ours.step)]


def first_step_rows(found: Found) -> Iterator[Row]:
    for workload, ours, peers in contests(found, "mindcore-jit"):
        if jax := fastest(peers, "jax-jit"):
            compiled = fastest(peers, "torch-compile")
            times = (duration(x.first_step) if x else "" for x in (ours, compiled, jax))
            share = max(ours.first_step - ours.step, 0) / jax.first_step
            yield [title(workload), *times, *FIRST_STEP.cells(share)]


def import_rows(times: dict[str, float]) -> Iterator[Row]:
    if times:
        ours, peer = times["mindcore"], times["torch"]
        yield [duration(ours), duration(peer), *IMPORT.cells(ours / peer)]


def memory_rows(found: Found) -> Iterator[Row]:
    for workload, ours, peers in contests(found, "mindcore-jit"):
        if WORKLOADS[workload].optimizer:
            eager, leanest = fastest(found[workload], "mindcore-eager"), min(peers, key=peak)
            sizes = (mebibytes(peak(x)) if x else "" for x in (eager, ours, leanest))
            yield [title(workload), *sizes, leanest.name, *MEMORY.cells(peak(ours) / peak(leanest))]


def step_rows(found: Found, names: list[str]) -> Iterator[Row]:
    def cell(entry: Entry | None) -> str:
        return duration(entry.step) + " †" * entry.is_outpaced if entry else ""

    for workload, entries in found.items():
        yield [title(workload), *(cell(fastest(entries, name)) for name in names)]


def floor_rows(found: Found, report: dict[str, Any]) -> Iterator[Row]:
    for workload, work in report.get("work", {}).items():
        if ours := fastest(found.get(workload, []), "mindcore-jit"):
            floors = {kind: work[kind] / rate for kind, rate in report["ceilings"].items()}
            floor = max(floors.values())
            bound = "arithmetic" if floor == floors["flops"] else "memory"
            counts = f"{work['flops'] / 1e9:.3g}", f"{work['bytes'] / 1e6:,.0f}"
            times = duration(floor), bound, duration(ours.step), f"{ours.step / floor:.2f}"
            yield [title(workload), *counts, *times]


def growth_rows(found: Found) -> Iterator[Row]:
    for workload in CPU_WORKLOADS:
        names = workload, f"{workload}-x{GROWTH}"
        small, large = (fastest(found.get(name, []), "mindcore-jit") for name in names)
        if small and large:
            times = duration(small.step), duration(large.step), f"{large.step / small.step:.1f}"
            sizes = mebibytes(peak(small)), mebibytes(peak(large))
            yield [workload, *times, *sizes, f"{peak(large) / peak(small):.1f}"]


def long_run_table(run: dict[str, Any] | None) -> list[str]:
    if run is None:
        return []
    return table(
        f"Resident memory in a long run of {run['workload']}:",
        ["Contender", *(f"After {count:,} steps" for count in run["steps"])],
        ([name, *(f"{x / 2**20:.1f} MiB" for x in sizes)] for name, sizes in run["bytes"].items()),
    )


def setting(report: dict[str, Any], found: Found) -> list[str]:
    versions = (f"{name} {version or 'absent'}" for name, version in report["versions"].items())
    lines = [", ".join([report["hardware"], *versions]) + "."]
    mixed = [name for name, entries in found.items() if len({x.run for x in entries}) > 1]
    if mixed:
        lines.append(f"The contenders of {', '.join(mixed)} were timed in separate runs.")
    return [*lines, ""]


def markdown(report: dict[str, Any], contenders: Iterable[str]) -> str:
    """It leaves out the workloads whose results differ."""
    stored = {x: results.entries_in(report, x) for x in WORKLOADS if x in report["workloads"]}
    found = {name: x for name, x in stored.items() if x and not results.disagreements(name, x)}
    shown = {name: x for name, x in found.items() if name in CPU_WORKLOADS | HELD_OUT_WORKLOADS}
    names = [name for name in contenders if any(fastest(x, name) for x in shown.values())]
    ceilings = report.get("ceilings", {"flops": 0, "bytes": 0})
    lines = setting(report, shown)
    lines += table(
        "Compiled steps against the fastest peer:",
        ["Workload", "mindcore `jit`", "Fastest peer", "Which", "Speed-up", *VERDICT],
        compiled_rows(shown),
    )
    lines += table(
        "Eager steps against PyTorch's:",
        ["Workload", "mindcore eager", "PyTorch eager", "Speed-up", *VERDICT],
        eager_rows(shown),
    )
    lines += table(
        "Time to the first compiled step, with cold caches. "
        "The share is ours, less one step, over JAX's:",
        ["Workload", "mindcore `jit`", "`torch.compile`", "JAX `jit`", "Share", *VERDICT],
        first_step_rows(shown),
    )
    lines += table(
        "Time to import:",
        ["`import mindcore`", "`import torch`", "Share", *VERDICT],
        import_rows(report.get("import", {})),
    )
    lines += table(
        "Peak memory of the process while training. The share is of `jit` over the leanest peer:",
        [
            "Workload",
            "mindcore eager",
            "mindcore `jit`",
            "Leanest peer",
            "Which",
            "Share",
            *VERDICT,
        ],
        memory_rows(shown),
    )
    lines += table(
        "Time per step of every contender. † ran one round only, being over twice as slow as the "
        "fastest peer:",
        ["Workload", *names],
        step_rows(shown, names),
    )
    lines += table(
        f"Distance from the floor, at ceilings of {ceilings['flops'] / 1e9:.0f} GFLOP/s and "
        f"{ceilings['bytes'] / 1e9:.0f} GB/s:",
        ["Workload", "GFLOP", "MB", "Floor", "Set by", "mindcore `jit`", "Step / floor"],
        floor_rows(shown, report),
    )
    lines += table(
        f"Compiled steps at {GROWTH} times the batch:",
        ["Workload", "Step", "Grown", "Ratio", "Peak memory", "Grown", "Ratio"],
        growth_rows(found),
    )
    return "\n".join(lines + long_run_table(report.get("long_run")))
