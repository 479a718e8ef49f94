"""Each benchmark workload learns in mindcore as it does in PyTorch."""

import numpy as np
import pytest

import mindcore_steps
from results import tolerance
from workloads import CPU_WORKLOADS, HELD_OUT_WORKLOADS, REDUCED_WORKLOADS, WORKLOADS

pytest.importorskip("torch")

import torch_steps


def first_results(module, name, compiled):
    step = module.build(name, compiled)
    return [module.to_numpy(step(0)) for _ in range(3)]


@pytest.mark.parametrize("name", CPU_WORKLOADS | HELD_OUT_WORKLOADS | REDUCED_WORKLOADS)
def test_the_first_steps_equal_those_of_pytorch(name):
    expected = first_results(torch_steps, name, compiled=False)
    first_tolerance = 2e-3 if WORKLOADS[name].bfloat16 else 1e-4
    for compiled in (False, True):
        actual = first_results(mindcore_steps, name, compiled)
        np.testing.assert_allclose(actual[0], expected[0], rtol=first_tolerance, equal_nan=False)
        np.testing.assert_allclose(actual, expected, rtol=tolerance(name), equal_nan=False)
