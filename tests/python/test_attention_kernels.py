"""The op `attention` on sizes that cross the CPU's blocks. op_table has the small ones."""

import os
import subprocess
import sys

import numpy as np
import pytest
from comparing import assert_same

import mindcore
from mindcore import _C, Tensor
from mindcore.selftest.op_table.networks import attention, attention_grad

pytestmark = pytest.mark.skipif(
    mindcore.get_context("device_target") != "CPU", reason="the sizes are the CPU's"
)


def draw(batch, queries, keys, features, values, mask=None):
    """A cotangent, and the inputs."""
    rng = np.random.default_rng(0)
    sides = (queries, values), (queries, features), (keys, features), (keys, values)
    shapes = [(*batch, *side) for side in sides] + ([] if mask is None else [mask])
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def both_passes(cotangent, *inputs, **attrs):
    results = _C.ops.attention(*inputs, **attrs)
    return [*results, *_C.ops.attention_grad(cotangent, *results, *inputs, **attrs)]


def assert_as_decomposed(arrays, **attrs):
    """Float64 has no kernel."""
    actual = both_passes(*map(Tensor, arrays), **attrs)
    expected = both_passes(*(Tensor(x.astype(np.float64)) for x in arrays), **attrs)
    for found, wanted in zip(actual, expected, strict=True):
        assert_same(found, wanted.float())


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    "sizes",
    [
        ((2, 3), 97, 97, 17, 33),
        ((), 401, 130, 8, 5, (130,)),  # One head is cut into parts.
        ((3,), 200, 211, 1, 1, (3, 200, 211)),
        ((2,), 50, 1100, 64, 40, (50, 1)),  # The keys take several products.
        ((2, 2), 1, 49, 3, 8, (2, 1, 1, 49)),
    ],
)
def test_against_numpy(sizes, causal):
    arrays = draw(*sizes)
    attrs = {"scale": 0.3, "causal": causal}
    cotangent, *inputs = (x.astype(np.float64) for x in arrays)
    expected = *attention(*inputs, **attrs), *attention_grad(cotangent, 0, 0, *inputs, **attrs)
    for found, wanted in zip(both_passes(*map(Tensor, arrays), **attrs), expected, strict=True):
        # Where a row has one key, or a mask shifts whole rows, a gradient is 0 but for rounding.
        error = np.linalg.norm(found.asnumpy() - wanted)
        assert found.shape == wanted.shape
        assert error <= 1e-5 * max(np.linalg.norm(wanted), np.sqrt(wanted.size))


def test_strided_operands_give_the_same_bits():
    arrays = draw((2, 3), 70, 55, 9, 20, (70, 55))
    expected = both_passes(*map(Tensor, arrays), scale=0.3, causal=True)
    for axes in (-1, -2), (0, -2):
        views = [Tensor(x.swapaxes(*axes).copy()).swapaxes(*axes) for x in arrays]
        views[2] = Tensor(np.repeat(arrays[2], 2, -1)[:, :, ::-1].copy())[:, :, ::-1, ::2]
        for found, wanted in zip(
            both_passes(*views, scale=0.3, causal=True), expected, strict=True
        ):
            np.testing.assert_array_equal(found.asnumpy(), wanted.asnumpy())


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("position", range(5))
def test_skipped_keys_hide_no_nan_or_infinity(position, bad):
    for token in 0, -1:
        arrays = draw((2,), 60, 110, 4, 4, (2, 60, 110))
        arrays[position][0, token, 0] = bad
        assert_as_decomposed(arrays, scale=0.5, causal=True)


def test_rows_without_keys():
    arrays = draw((2,), 60, 70, 4, 4, (2, 60, 70))
    arrays[4][0, :50] = arrays[4][1, 3] = arrays[4][1, :, 20:] = -np.inf
    arrays[4][0, 7, 69] = np.nan
    assert_as_decomposed(arrays, scale=0.5, causal=False)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_constant_mask_gets_no_cotangent(dtype):
    tensors = [Tensor(x.astype(dtype)) for x in draw((2,), 5, 7, 4, 4, (5, 7))]
    attrs = {"scale": 0.5, "causal": False}
    output, log_sum_exp, *expected = both_passes(*tensors, **attrs)
    inputs = tensors[0], output, log_sum_exp, *tensors[1:]
    actual = _C.ops.attention_grad(*inputs, **attrs, constant_mask=True)
    for found, wanted in zip(actual, expected[:3], strict=True):
        assert_same(found, wanted)


ELSEWHERE = """
import sys, numpy as np
from mindcore import Tensor, _C
g, *inputs = map(Tensor, np.load(sys.argv[1]))
results = _C.ops.attention(*inputs, scale=0.3, causal=True)
found = results[0], *_C.ops.attention_grad(g, *results, *inputs, scale=0.3, causal=True)
np.save(sys.argv[2], [x.asnumpy() for x in found])
"""


def test_other_thread_counts_and_instruction_sets(tmp_path):
    np.save(tmp_path / "inputs.npy", draw((), 401, 401, 19, 19))

    def results(**variables):
        command = sys.executable, "-c", ELSEWHERE, tmp_path / "inputs.npy", tmp_path / "results.npy"
        subprocess.run(command, env=os.environ | variables, check=True)
        return np.load(tmp_path / "results.npy")

    alone = results(OMP_NUM_THREADS="1")
    np.testing.assert_array_equal(results(OMP_NUM_THREADS="3"), alone)
    assert_same(results(MINDCORE_CPU_ISA="baseline"), alone)
    assert_same(results(MINDCORE_CPU_ISA="avx2"), alone)
