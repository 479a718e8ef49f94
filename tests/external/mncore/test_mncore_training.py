"""Compiled steps learn as on the CPU, and their state stays on the device."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
from mpi_helpers import needs_mpi, run_cases
from nn_helpers import assert_close, normal, values_of
from training_models import CLASSES, cell_step, cnn, mlp

import mindcore
import mindcore_steps
from mindcore import Tensor, nn
from workloads import WORKLOADS, Gpt

SMALL = {
    "lenet": {"shape": (4, 1, 32, 32)},
    "gpt": {"shape": (2, 16), "network": Gpt(2, 64, 2, classes=32, tokens=16, is_tied=False)},
}


@pytest.mark.parametrize("name", SMALL)
def test_losses_fall_and_match_the_cpus(monkeypatch, name):
    def losses_on(device, compiled):
        mindcore.set_context(device_target=device)
        step = mindcore_steps.build(name, compiled)
        return [float(step(0)) for _ in range(5)]

    monkeypatch.setitem(WORKLOADS, name, dataclasses.replace(WORKLOADS[name], **SMALL[name]))
    losses = losses_on("MN-Core", compiled=True)
    assert losses == pytest.approx(losses_on("CPU", compiled=False), rel=1e-4)
    assert losses[-1] < 0.9 * losses[0]


def start(model):
    mindcore.set_seed(1)
    net, optimizer, x = model()
    labels = Tensor(np.arange(len(x)) % CLASSES, mindcore.int32)
    return net, optimizer, cell_step(net.set_train(), optimizer), x, labels


@pytest.mark.parametrize(("model", "resident"), [(cnn, True), (mlp, True), (mlp, False)])
def test_graph_mode_trains_as_the_cpu_while_the_host_reads_and_writes(model, resident, tmp_path):
    def train(device, mode):
        mindcore.set_context(device_target=device, mode=mode)
        net, optimizer, step, x, labels = start(model)
        weight, losses = net.trainable_params()[0], []
        changes = [
            lambda: mindcore.save_checkpoint(step, tmp_path / f"{device}.ckpt"),
            lambda: weight.set_data(weight * 0.5),
            lambda: weight.__setitem__(0, 0.125),
            lambda: optimizer.learning_rate.set_data(optimizer.learning_rate * 0.5),
            lambda: mindcore.load_checkpoint(tmp_path / f"{device}.ckpt", step),
        ]
        for change in changes:
            losses += [float(step(x, labels)) for _ in range(2)]
            change()
        return [*losses, float(step(x, labels))], values_of(net)

    mindcore.set_context(device_config={"resident": resident})
    losses, values = train("MN-Core", mindcore.GRAPH_MODE)
    expected_losses, expected_values = train("CPU", mindcore.PYNATIVE_MODE)
    assert losses == pytest.approx(expected_losses, rel=1e-4)
    for path, value in values.items():
        assert_close(value, expected_values[path], 1e-4)


def test_a_step_moves_only_its_batch_and_its_loss(double):
    net = nn.Dense(40, CLASSES)
    step = mindcore.jit(cell_step(net, nn.Adam(net.trainable_params())))

    def bytes_of_a_step():
        double.counts.clear()
        step(Tensor(normal(2, 40)), Tensor([0, 1], mindcore.int32)).item()
        assert double.counts["runs"] == 1
        return double.counts["bytes_to_device"], double.counts["bytes_to_host"]

    steps = [bytes_of_a_step() for _ in range(4)]
    batch, loss_and_extremes = 2 * 40 * 4 + 2 * 4, 4 + 2 * 8
    assert steps[0][0] > batch + 3 * net.weight.nbytes
    assert steps[2:] == [(batch, loss_and_extremes)] * 2
    assert len(double.compilations) == 1

    mindcore.set_context(device_config={"resident": False})
    assert min(*bytes_of_a_step(), *bytes_of_a_step(), *bytes_of_a_step()) > 3 * net.weight.nbytes


def test_a_bad_label_changes_no_state():
    _, optimizer, step, x, labels = start(mlp)
    step = mindcore.jit(step)
    for _ in range(3):
        step(x, labels)
    before, bad = values_of(optimizer), labels.copy()
    bad[-1] = CLASSES
    with pytest.raises(IndexError, match=f"^cross_entropy: index {CLASSES} is out of range"):
        step(x, bad)
    np.testing.assert_equal(values_of(optimizer), before)


@needs_mpi
def test_two_ranks_train_as_one_process_on_the_cpu(tmp_path):
    assert run_cases(2, Path(__file__).parent / "two_ranks.py", tmp_path) == ["training"]
