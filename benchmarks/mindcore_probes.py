"""What the benchmark asks of mindcore beside timings, each in a fresh process."""

from __future__ import annotations

import mindcore
import mindcore_steps
import workloads as spec
from measure import memory_status

STATE_COPIES = {"momentum": 2, "adam": 3, "adamw": 3}  # the weights, and the optimizer's slots


def least_work(name: str) -> dict[str, int]:
    """The `flops` of a step's products, and the `bytes` that it cannot avoid moving.

    Those are its data and its weights, and in training the weights and their slots both ways.
    """
    workload, (inputs, others) = spec.WORKLOADS[name], spec.batches(name)[0]
    step = mindcore_steps.build(name, compiled=False)
    with mindcore.Profiler() as profiler:
        result = step(0)
    moved = inputs.nbytes + others.nbytes + result.nbytes
    if spec.family(name) in mindcore_steps.NETWORKS:
        weights = sum(x.nbytes for x in mindcore_steps.initial_network(name).trainable_params())
        moved += weights * (2 * STATE_COPIES[workload.optimizer] if workload.optimizer else 1)
    return {"flops": sum(record.flops for record in profiler.records()), "bytes": moved}


def resident_bytes(name: str, compiled: bool, counts: list[int]) -> list[int]:
    """The process's memory after each of those numbers of steps."""
    step, batches = mindcore_steps.build(name, compiled), spec.WORKLOADS[name].batches
    found = []
    for number in range(1, max(counts) + 1):
        step(number % batches)
        if number in counts:
            found.append(memory_status("VmRSS"))
    return found
