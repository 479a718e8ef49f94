"""The benchmark's LeNet and GPT, made small enough for the doubles, learn as on the CPU."""

import dataclasses

import pytest

import mindcore
import mindcore_steps
from workloads import WORKLOADS, Gpt

SMALL = {
    "lenet": {"shape": (4, 1, 32, 32)},
    "gpt": {"shape": (2, 16), "network": Gpt(2, 64, 2, classes=32, tokens=16, is_tied=False)},
}


@pytest.mark.parametrize("mode", ["eager", "compiled"])
@pytest.mark.parametrize("name", SMALL)
def test_losses_fall_and_match_the_cpus(monkeypatch, name, mode):
    monkeypatch.setitem(WORKLOADS, name, dataclasses.replace(WORKLOADS[name], **SMALL[name]))
    losses = {}
    for target in ("CPU", "MUSA"):
        mindcore.set_context(device_target=target)
        step = mindcore_steps.build(name, target == "MUSA" and mode == "compiled")
        results = [step(0) for _ in range(4)]
        assert all(loss.device.startswith(target) for loss in results)
        losses[target] = [float(loss) for loss in results]
    assert losses["MUSA"] == pytest.approx(losses["CPU"], rel=1e-4)
    assert losses["MUSA"][-1] < 0.9 * losses["MUSA"][0]
