"""Prints where a workload's step spends its time in mindcore, kernel by kernel."""

from __future__ import annotations

import argparse
from pathlib import Path

import mindcore
import mindcore_steps
import workloads as spec
from measure import CHECKED_STEPS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workload", choices=list(spec.WORKLOADS), metavar="NAME", help=", ".join(spec.WORKLOADS))
    add("--device", choices=["CPU", "GPU"], default="CPU", help="(default: CPU)")
    add("--eager", action="store_true", help="without jit")
    add("--steps", type=int, default=3, metavar="N", help="to profile, after warm-up (default: 3)")
    add("--rows", type=int, default=40, metavar="N", help="of the table (default: 40)")
    add("--trace", type=Path, metavar="FILE", help="also write a trace for Perfetto")
    arguments = parser.parse_args()
    if min(arguments.steps, arguments.rows) < 1:
        parser.error("--steps and --rows must be at least 1")

    step = mindcore_steps.build(arguments.workload, not arguments.eager, arguments.device == "GPU")
    for _ in range(CHECKED_STEPS):
        step(0)
    with mindcore.Profiler() as profiler:
        for number in range(arguments.steps):
            step(number % spec.WORKLOADS[arguments.workload].batches)
            profiler.step()
    print(profiler.table(arguments.rows))
    if arguments.trace:
        profiler.export_trace(arguments.trace)


if __name__ == "__main__":
    main()
