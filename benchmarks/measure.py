"""Measures one workload in one framework, and prints the figures as JSON. run.py starts this.

Each line of input asks for another round.
"""

from __future__ import annotations

import gc
import importlib
import itertools
import json
import math
import sys
import time
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from workloads import WORKLOADS, Step

CHECKED_STEPS = 4
CHECKED_ELEMENTS = 64
ROUND_SECONDS = 1.5  # On the CPU, a round starts no sample after so long.
FIGURES = "figures: "  # sets our lines apart from a framework's own


def timed_rounds(
    module: ModuleType, name: str, step: Step, on_gpu: bool = False, seconds: float = math.inf
) -> Iterator[dict[str, Any]]:
    workload = WORKLOADS[name]
    gpu = module.GPU if on_gpu else None  # Both frameworks use the same names.

    def time_when_idle() -> float:
        if gpu:
            gpu.synchronize()
        return time.perf_counter()

    def checked_step() -> tuple[float, list[float]]:
        start = time_when_idle()
        result = step(
            0
        )  # On one batch the loss falls quickly, so a wrong gradient or update shows.
        duration = time_when_idle() - start
        flat = module.to_numpy(result).ravel()
        places = np.linspace(0, flat.size - 1, min(flat.size, CHECKED_ELEMENTS), dtype=int)
        return duration, flat[places].tolist()

    durations, checked = zip(*(checked_step() for _ in range(CHECKED_STEPS)), strict=True)
    first = {"values": [x for values in checked for x in values], "first_step": durations[0]}

    if gpu:  # What tuning and compiling took for a moment is not what training needs.
        gc.collect()
        gpu.empty_cache()
        gpu.reset_peak_memory_stats()

    count, order = workload.steps_per_sample, itertools.cycle(range(workload.batches))

    def sample() -> float:
        indices = list(itertools.islice(order, count))
        start = time_when_idle()
        for index in indices:
            step(index)
        return (time_when_idle() - start) / count

    samples = [durations[-1]] if durations[-1] > seconds else []  # One such step fills a round.
    while True:
        if count > 1:  # Short steps need more warm-up.
            sample()
        while len(samples) < workload.samples and count * sum(samples) < seconds:
            samples.append(sample())
        # `getrusage` would count the parent's memory too.
        figures = first | {"samples": samples, "peak_bytes": memory_status("VmHWM")}
        if gpu:
            figures["allocated_bytes"] = gpu.max_memory_allocated()
            figures["reserved_bytes"] = gpu.max_memory_reserved()
        yield figures
        samples = []


def memory_status(field: str) -> int:
    """In bytes: VmRSS is what is resident, and VmHWM the most that ever was."""
    with open("/proc/self/status") as status:
        line = next(line for line in status if line.startswith(f"{field}:"))
    return int(line.split()[1]) * 1024


def main(framework: str, name: str, options: dict[str, bool]) -> None:
    module = importlib.import_module(f"{framework}_steps")
    step, on_gpu = module.build(name, **options), options.get("gpu", False)
    for figures in timed_rounds(module, name, step, on_gpu, math.inf if on_gpu else ROUND_SECONDS):
        print(FIGURES + json.dumps(figures), flush=True)
        if not sys.stdin.readline():
            break


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], json.loads(sys.argv[3]))
