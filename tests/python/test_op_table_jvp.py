"""Runs every row of the operator table under jvp."""

import numpy as np
import pytest
from op_table import ROWS
from test_op_table import like

import mindcore
from mindcore import Tensor, jit, jvp
from mindcore.selftest.trials import caller, rng_for

STEP = 1e-6


def calls(name):
    """For each sample, the op as a function of its float64 inputs, and those inputs."""
    row, rng = ROWS[name], rng_for(name)
    for sample in row.samples:
        arrays = sample.draw(rng, "float64" if "float64" in row.dtypes else row.dtypes[-1])
        floats = [i for i, x in enumerate(arrays) if x.dtype == np.float64]
        if not all(np.isfinite(arrays[i]).all() for i in floats):
            continue
        tensors = [Tensor(array) for array in arrays]

        def function(*inputs, tensors=tensors, floats=floats, call=caller(name, sample.attrs)):  # noqa: B008
            given = dict(zip(floats, inputs, strict=True))
            return call(*[given.get(i, x) for i, x in enumerate(tensors)])

        yield function, [tensors[i] for i in floats]


@pytest.mark.parametrize("name", ROWS)
def test_jvp_matches_finite_differences(name):
    rng, checked = rng_for(f"{name} tangents"), 0
    for function, point in calls(name):
        direction = like(rng, point)
        outputs, tangents = jvp(function, point, direction)
        compiled = jit(lambda x, v, function=function: jvp(function, x, v)[1])(point, direction)
        ahead, behind = (
            function(*[x + v * h for x, v in zip(point, direction, strict=True)])
            for h in (STEP, -STEP)
        )
        for y, tangent, from_jit, a, b in zip(
            outputs, tangents, compiled, ahead, behind, strict=True
        ):
            checked += 1
            assert (tangent.shape, tangent.dtype) == (y.shape, y.dtype)
            found = tangent.asnumpy().astype(np.float64)
            np.testing.assert_allclose(
                from_jit.asnumpy().astype(np.float64), found, rtol=1e-9, atol=1e-9
            )
            if not (point and ROWS[name].differentiable and y.dtype.is_floating_point):
                assert not found.any()
            elif y.dtype is mindcore.float64:
                a, b = a.asnumpy(), b.asnumpy()
                # The difference itself is uncertain by the rounding of the two values.
                margin = 1e-6 * np.abs(found) + 1e-8 * np.abs(a).max(initial=1)
                crosses_a_jump = np.abs(a - b) > 0.1  # as mod's results can
                assert crosses_a_jump.sum() <= a.size // 1000
                assert (np.abs(found - (a - b) / (2 * STEP)) <= margin)[~crosses_a_jump].all()
            else:  # A cast to a narrower float, whose steps a difference would show.
                np.testing.assert_array_equal(tangent.asnumpy(), function(*direction)[0].asnumpy())
    assert checked
