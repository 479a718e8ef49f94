"""What the tests of Cells share."""

import numpy as np
import pytest

import mindcore
from mindcore import Tensor
from mindcore.selftest.models import normal as normal

each_mode = pytest.mark.parametrize("mode", ["eager", "jit", "graph"])

# jit traces the first two calls, so only a third runs a stored graph under its guards.
CALLS = 3


def in_mode(mode, function):
    """The function to call, after setting the context for this mode."""
    mindcore.set_context(mode=mindcore.GRAPH_MODE if mode == "graph" else mindcore.PYNATIVE_MODE)
    return mindcore.jit(function) if mode == "jit" else function


def values_of(cell):
    return {path: parameter.asnumpy() for path, parameter in cell.parameters_and_names()}


def assert_close(actual, expected, tolerance=1e-5):
    """Equal shapes, and a small relative error by norm."""
    actual = actual.asnumpy() if isinstance(actual, Tensor) else np.asarray(actual)
    expected = expected.asnumpy() if isinstance(expected, Tensor) else np.asarray(expected)
    assert actual.shape == expected.shape
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)
