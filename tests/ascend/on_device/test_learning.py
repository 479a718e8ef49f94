"""The benchmark's LeNet and GPT, made small, learn as on the CPU."""

import dataclasses

import pytest
from test_model_training import SMALL, losses_on

from workloads import WORKLOADS


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize(("in_bfloat16", "tolerance"), [(False, 1e-4), (True, 2e-2)])
@pytest.mark.parametrize("name", SMALL)
def test_losses_are_the_cpus(monkeypatch, name, in_bfloat16, tolerance, is_compiled):
    changes = SMALL[name] | {"bfloat16": in_bfloat16}
    monkeypatch.setitem(WORKLOADS, name, dataclasses.replace(WORKLOADS[name], **changes))
    on_cpu, on_npu = losses_on("CPU", name, False), losses_on("Ascend", name, is_compiled)
    assert on_npu == pytest.approx(on_cpu, rel=tolerance)
    assert on_npu[-1] < 0.9 * on_npu[0]
