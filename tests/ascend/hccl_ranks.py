"""Programs for two ranks. The argument names one."""

import dataclasses
import os
import sys
from pathlib import Path

sys.path += [
    str(Path(__file__).resolve().parents[2] / x) for x in ("benchmarks", "tests/gpu/on_device")
]

import numpy as np
import pytest
from test_model_training import SMALL, STEPS

import mindcore
import mindcore_steps
from mindcore import Tensor, communication, nn, ops
from workloads import WORKLOADS

mindcore.set_context(device_target="Ascend")
communication.init(os.environ.get("MINDCORE_TEST_BACKEND"), timeout=300)
RANK = communication.get_rank()


def exchanges():
    both = np.array([[1, -2, 3, 0], [-4, 5, 6, 7]])
    for name in "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32":
        x = Tensor(both[RANK], getattr(mindcore, name))
        for op, reduce in ("sum", np.sum), ("prod", np.prod), ("max", np.max), ("min", np.min):
            assert ops.AllReduce(op)(x).tolist() == reduce(both, 0).tolist()
            assert ops.ReduceScatter(op)(x).tolist() == reduce(both, 0).reshape(2, 2)[RANK].tolist()
        assert ops.AllGather()(x).tolist() == both.ravel().tolist()
        assert ops.AlltoAll(2, 0, 0)(x).tolist() == both.reshape(2, 2, 2)[:, RANK].ravel().tolist()
        assert ops.Broadcast(1)((x,))[0].tolist() == both[1].tolist()
    assert ops.AllReduce()(Tensor(np.uint32([2**31 + RANK]))).tolist() == [1]
    assert np.isnan(ops.AllReduce("max")(Tensor([[np.nan], [1.0]][RANK])).item())


def losses_on(device, name, is_compiled):
    mindcore.set_context(device_target=device)
    workload = WORKLOADS[name]
    network, optimizer = mindcore_steps.network_and_optimizer(name)
    reducer = nn.DistributedGradReducer(optimizer.parameters, mean=True, degree=2)
    rng = np.random.default_rng(RANK)
    if name == "gpt":
        inputs, labels = rng.integers(32, size=workload.shape), rng.integers(32, size=32)
    else:
        inputs, labels = rng.standard_normal(workload.shape, np.float32), rng.integers(10, size=4)

    def forward(inputs, labels):
        return ops.cross_entropy(network(inputs).reshape(len(labels), -1), labels)

    def step(*batch):
        loss, gradients = mindcore.value_and_grad(forward, None, optimizer.parameters)(*batch)
        optimizer(reducer(gradients))
        return loss

    run = mindcore.jit(step) if is_compiled else step
    losses = [run(Tensor(inputs), Tensor(labels)) for _ in range(STEPS)]
    assert str(losses[0].device).startswith(device)
    return [float(loss) for loss in losses]


def trains():
    """Each rank has its own batch, and the CPU's gradients go through MPI."""
    for name, changes in SMALL.items():
        WORKLOADS[name] = dataclasses.replace(WORKLOADS[name], **changes)
        expected = losses_on("CPU", name, False)
        assert expected[-1] < expected[0]
        for is_compiled in False, True:
            assert losses_on("Ascend", name, is_compiled) == pytest.approx(expected, rel=1e-4)


def prints_its_error():
    try:
        ops.AllReduce()(Tensor([1.0], getattr(mindcore, sys.argv[2]))).tolist()
    except RuntimeError as error:
        print(f"{error} (caught)", flush=True)


globals()[sys.argv[1]]()
