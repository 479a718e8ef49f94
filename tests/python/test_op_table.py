"""Runs every row of the operator table. MINDCORE_TEST_DEVICE selects the device."""

import re

import numpy as np
import pytest
from comparing import assert_same
from late_errors import raises
from op_table import ALL_ROWS, ROWS

import mindcore
from mindcore import _C, Tensor
from mindcore.selftest.op_table.structure import philox_block
from mindcore.selftest.trials import caller, expected_outputs, rng_for, trials_of

CASES = [(name, dtype) for name, row in ROWS.items() for dtype in row.dtypes]


def test_every_op_has_a_row():
    assert sorted(ALL_ROWS) == sorted(_C.OP_NAMES)


@pytest.mark.parametrize("name", ROWS)
def test_row_has_an_error_case_and_an_empty_sample(name):
    row, dtype = ROWS[name], ROWS[name].dtypes[-1]
    assert row.errors

    def arrays_of(sample):
        inputs = sample.draw(rng_for(name), dtype)
        return inputs + expected_outputs(row, inputs, sample.attrs, dtype)

    assert any(array.size == 0 for sample in row.samples for array in arrays_of(sample))


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_eager_and_jit_match_numpy_in_every_layout(name, dtype):
    for function, arrays, expected, _ in trials_of(ROWS[name], dtype):
        tensors = [Tensor(array) for array in arrays]
        eager = function(*tensors)
        compiled = mindcore.jit(function)(*tensors)
        for from_eager, from_jit, reference in zip(eager, compiled, expected, strict=True):
            assert_same(from_eager, reference)
            assert_same(from_jit, from_eager)
        for tensor, array in zip(tensors, arrays, strict=True):
            np.testing.assert_array_equal(tensor.asnumpy(), array)


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize("mode", ["eager", "jit"])
def test_bad_calls_name_the_op_and_the_cause(name, mode):
    for bad in ROWS[name].errors:
        call = caller(name, bad.sample.attrs)
        tensors = [Tensor(array) for array in bad.sample.draw(rng_for(name), bad.dtype)]
        with raises(bad.error, match=f"^{re.escape(name)}: .*{bad.pattern}"):
            (mindcore.jit(call) if mode == "jit" else call)(*tensors)


def inner_product(tensors, others):
    products = [x * other for x, other in zip(tensors, others, strict=True)]
    sums = [_C.ops.reduce_sum(x, axes=list(range(x.ndim))) for x in products]
    return sum(_C.ops.reshape(x, shape=()) for x in sums)


def like(rng, tensors):
    return [Tensor(rng.standard_normal(x.shape), mindcore.float64) for x in tensors]


def differentiate(function, point, rng):
    """Checks a gradient of `function` against a central difference, and returns that gradient."""
    weights = like(rng, function(point))

    def scalar(inputs):
        # Squared, so that even a linear op has a second derivative.
        outputs = function(inputs)
        return inner_product([y + y * y * 0.05 for y in outputs], weights)

    gradient = mindcore.grad(scalar)
    eager = gradient(point)
    for other_way in (mindcore.jit(gradient), mindcore.grad(mindcore.jit(scalar))):
        for found, expected in zip(other_way(point), eager, strict=True):
            np.testing.assert_allclose(found.asnumpy(), expected.asnumpy(), rtol=1e-9, atol=1e-9)

    step = 1e-6
    for i, direction in enumerate(like(rng, point)):
        ahead, behind = (
            float(scalar([*point[:i], point[i] + direction * h, *point[i + 1 :]]))
            for h in (step, -step)
        )
        terms = (eager[i] * direction).asnumpy()
        # The difference itself is uncertain by the rounding of the two values.
        margin = 1e-6 * np.abs(terms).sum() + 1e-8 * max(abs(ahead), 1)
        assert abs(terms.sum() - (ahead - behind) / (2 * step)) <= margin
    return gradient


@pytest.mark.parametrize("name", [name for name, dtype in CASES if dtype == "float64"])
def test_derivatives_match_finite_differences_to_second_order(name):
    row, rng = ROWS[name], rng_for(name)
    for sample in row.samples:
        tensors = [Tensor(array) for array in sample.draw(rng, "float64")]
        floats = [i for i, x in enumerate(tensors) if x.dtype is mindcore.float64]
        if not floats or not all(np.isfinite(tensors[i].asnumpy()).all() for i in floats):
            continue

        def function(inputs, tensors=tensors, floats=floats, call=caller(name, sample.attrs)):  # noqa: B008
            given = dict(zip(floats, inputs, strict=True))
            outputs = call(*[given.get(i, x) for i, x in enumerate(tensors)])
            return [_C.ops.cast(y, dtype=mindcore.float64.code) for y in outputs]

        point = [tensors[i] for i in floats]
        if row.differentiable:
            differentiate(differentiate(function, point, rng), point, rng)
        else:
            assert not any(x.asnumpy().any() for x in mindcore.grad(function)(point))


def test_the_reference_generator_gives_the_published_answers():
    # The known-answer vectors of Random123 for Philox-4x32-10.
    assert philox_block([0] * 4, [0] * 2) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    ones = 2**32 - 1
    assert philox_block([ones] * 4, [ones] * 2) == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]
