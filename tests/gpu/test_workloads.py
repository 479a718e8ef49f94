"""The benchmark's workloads at their full size, in a dry run that skips their arithmetic."""

import json
from pathlib import Path

import pytest
import real_nvrtc

from workloads import GPU_WORKLOADS, WORKLOADS

SCRIPT = Path(__file__).with_name("dry_run.py")
H100 = {"memory_bytes": 80 * 10**9, "multiprocessors": 132}
NAMES = ["tiny", "chain", "mlp", "lenet", "gpt", "resnet18", *GPU_WORKLOADS]


@pytest.mark.parametrize("mode", ["eager", "compiled"])
@pytest.mark.parametrize("name", NAMES)
def test_every_kernel_compiles_under_the_real_nvrtc(
    on_doubles, toolkit, tmp_path, monkeypatch, name, mode
):
    monkeypatch.setenv("MINDCORE_GPU_EXACT_ALLOCATIONS", "0")
    done = on_doubles(SCRIPT, name, mode, dry_run=1, sources=tmp_path, **H100)
    assert done.returncode == 0, done.stdout
    assert not done.violations
    assert real_nvrtc.failures(toolkit, tmp_path) == []

    figures = json.loads(done.stdout.splitlines()[-1])
    calls = figures["last_step"]
    assert calls.keys().isdisjoint(["compilations", "allocations"])
    # An eager optimizer waits once, to learn that no label was out of range.
    assert calls.get("synchronisations", 0) <= (mode == "eager")
    if mode == "compiled" and WORKLOADS[name].optimizer:
        assert calls["cuGraphLaunch"] == 1
        assert "cuLaunchKernel" not in calls
        assert figures["reserved_bytes"] < 1.1 * figures["allocated_bytes"] + 2**25
