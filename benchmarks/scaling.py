"""Times gpt on two one-thread ranks, against one rank and PyTorch's DistributedDataParallel.

Each rank has a batch of the same size. It fails unless the frameworks compute the same losses.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from tqdm import tqdm

import processes
import results
import run
from results import Contender, Entry
from workloads import MEETING_FILE, WORKLOADS

WORKLOAD = "gpt"
RANKS = 2
BAR = 1.8  # times the throughput of one rank
OURS = Contender("mindcore", {})
PEER = Contender("torch", {})
LEGEND = "step: the median of the best round; sharded has one. Memory is that of the first rank."


def measure(contender: Contender, ranks: int, python: str, cache: str) -> dict[str, Any]:
    flags = ["-n", str(ranks), "--oversubscribe", "--bind-to", "none"]
    flags += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]  # shared memory
    flags += ["--allow-run-as-root"] if os.geteuid() == 0 else []
    script = str(Path(__file__).with_name("measure_rank.py"))
    command = python, script, contender.framework, WORKLOAD, json.dumps(contender.options)
    threads = dict.fromkeys(processes.THREAD_COUNTS, "1")
    with tempfile.TemporaryDirectory() as folder:
        places = {MEETING_FILE: f"{folder}/ranks", "MINDCORE_CACHE_DIR": cache}
        output = processes.output_of("mpirun", *flags, *command, **threads, **places)
    return json.loads(output.splitlines()[-1])


def throughput(ranks: int, entry: Entry) -> float:
    """In tokens per second."""
    batch, tokens = WORKLOADS[WORKLOAD].shape
    return ranks * batch * tokens / entry.step


def row(contender: str, *cells: object) -> str:
    return f"{contender:<22}" + "".join(f"{cell:>13}" for cell in cells)


def table(jobs: list[tuple[int, Entry]]) -> list[str]:
    alone = {x.contender.framework: throughput(1, x) for ranks, x in jobs if ranks == 1}
    lines = [
        row("contender", "ranks", "step", "tokens/s", "/ one rank", "optimizer", "peak memory")
    ]
    for ranks, entry in jobs:
        speed = throughput(ranks, entry)
        gain = speed / alone[entry.contender.framework]
        times = results.duration(entry.step), f"{speed:.0f}", f"{gain:.2f}"
        memory = (f"{entry.memory(x) / 2**20:.1f} MiB" for x in ("optimizer_bytes", "peak_bytes"))
        lines.append(row(entry.label, ranks, *times, *memory))
    return [*lines, LEGEND]


def verdict(ratio: float, bar: float, other: str) -> str:
    outcome = "met" if ratio >= bar else "MISSED"
    return f"The bar of {bar} is {outcome}: {ratio:.2f} times the throughput of {other}."


def compare(arguments: argparse.Namespace) -> int:
    pythons = {x.framework: run.python_for(x, arguments) for x in (OURS, PEER)}
    versions = {name: processes.version_of(name, python) for name, python in pythons.items()}
    if not all(versions.values()) or shutil.which("mpirun") is None:
        sys.exit("This needs mindcore, PyTorch and mpirun: `bash build.sh --benchmark --scaling`.")
    print(", ".join(f"{name} {version}" for name, version in versions.items()))
    print(run.hardware("CPU"), end="\n\n", flush=True)

    one, many = Entry("mindcore-jit", OURS), Entry("mindcore-jit", OURS)
    sharded = Entry("mindcore-jit", OURS.using("sharded"))
    peer, ddp = Entry("torch-eager", PEER), Entry("torch-ddp", PEER)
    jobs = [(1, one), (RANKS, many), (RANKS, sharded), (1, peer), (RANKS, ddp)]
    # In turns, so that a slow spell of the machine falls on all alike.
    turns = jobs + [job for job in jobs if job[1] is not sharded] * (arguments.rounds - 1)
    with tempfile.TemporaryDirectory() as cache:
        for ranks, entry in tqdm(turns, WORKLOAD, leave=False, disable=None):
            python = pythons[entry.contender.framework]
            entry.rounds.append(measure(entry.contender, ranks, python, cache))
    print(*table(jobs), sep="\n", end="\n\n")

    problems = results.disagreements(WORKLOAD, [one, peer])
    problems += results.disagreements(WORKLOAD, [many, sharded, ddp])
    if problems:
        print("The benchmark failed:", *problems, sep="\n", file=sys.stderr)
        return 1
    print("The first losses agree.")
    print(verdict(throughput(RANKS, many) / throughput(1, one), BAR, "one rank"))
    print(verdict(throughput(RANKS, many) / throughput(RANKS, ddp), 1, ddp.label))
    return 0


if __name__ == "__main__":
    try:
        sys.exit(
            compare(run.parse_with_shared_options(argparse.ArgumentParser(description=__doc__)))
        )
    except processes.ProcessError as error:
        sys.exit(str(error))
