"""What the tests of autotuning share."""

import numpy as np
import pytest

import mindcore
from mindcore import _C, Tensor, tuning
from mindcore.selftest.op_table.row import numpy_dtype


@pytest.fixture(autouse=True)
def untuned():
    capacity = tuning.statistics().capacity
    yield
    mindcore.set_deterministic(False)
    tuning.disable()
    tuning.clear()
    tuning.resize(capacity)


def draw(shape, dtype="float32"):
    return np.random.default_rng(shape).normal(size=shape).astype(numpy_dtype(dtype))


def multiply(calls=1, rows=2):
    for _ in range(calls):
        Tensor(draw((rows, 3))) @ Tensor(draw((3, 4)))


def force(entry, name):
    _C.add_plan_entries([(entry.device, entry.node, name, [])])
