"""The operator table in compiled functions. A row's samples share a graph, as tracing is slow."""

import os
import re

import numpy as np
import pytest
from comparing import assert_same

import mindcore
from mindcore import Tensor, ops
from mindcore.selftest.op_table import ALL_ROWS
from mindcore.selftest.trials import LAYOUTS, caller, expected_outputs, rng_for

DTYPES = os.environ.get("MINDCORE_MNCORE_DTYPES", "float32 float16 int32 int64 bool").split()
ROWS = {name: row for name, row in ALL_ROWS.items() if not row.needs_cpu}


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, x) for name, row in ROWS.items() for x in row.dtypes if x in DTYPES]
)
def test_a_row_matches_numpy(name, dtype):
    row, rng = ROWS[name], rng_for(name)
    drawn = [sample.draw(rng, dtype) for sample in row.samples]
    # The first sample goes through transposed and reversed views.
    layouts = [LAYOUTS["scattered"], *[LAYOUTS["dense"]] * (len(drawn) - 1)]
    calls = [caller(name, sample.attrs) for sample in row.samples]

    def all_samples(inputs):
        cases = zip(calls, layouts, inputs, strict=True)
        return [call(*map(view, tensors)) for call, (_, view), tensors in cases]

    stored = [[Tensor(store(x)) for x in xs] for (store, _), xs in zip(layouts, drawn, strict=True)]
    results = mindcore.jit(all_samples)(stored)
    for sample, arrays, found in zip(row.samples, drawn, results, strict=True):
        for x, y in zip(found, expected_outputs(row, arrays, sample.attrs, dtype), strict=True):
            assert x.device == "MN-Core:0"
            assert_same(x, y)


@pytest.mark.parametrize("name", ROWS)
def test_bad_calls_name_the_op_and_the_cause(name):
    for bad in ROWS[name].errors:
        tensors = [Tensor(array) for array in bad.sample.draw(rng_for(name), bad.dtype)]
        with pytest.raises(bad.error, match=f"^{re.escape(name)}: .*{bad.pattern}"):
            mindcore.jit(caller(name, bad.sample.attrs))(*tensors)


def test_random_numbers_are_those_of_eager_mode():
    def draw():
        return [
            ops.dropout(ops.ones((5, 7)), 0.5),
            ops.randn(9),
            ops.rand(9, dtype=mindcore.float64),
            ops.randint(-5, 12, (40,)),
            ops.randint(-(2**62), 2**62 + 2**61 + 3, (40,)),
            ops.randperm(11, seed=-1),
        ]

    def three_draws(function):
        mindcore.set_seed(3)
        return [x for _ in range(3) for x in function()]

    for found, expected in zip(three_draws(mindcore.jit(draw)), three_draws(draw), strict=True):
        assert_same(found, expected)


def test_uint64_remainders_and_casts():
    edges = np.array([0, 1, 7, 2**62 + 1, 2**63 - 1, 2**63, 2**63 + 5, 2**64 - 1], np.uint64)
    a, b = Tensor(edges[:, None]), Tensor(edges)
    rest, real = mindcore.jit(lambda a, b: (a % b, b.astype(mindcore.float32)))(a, b)
    assert rest.tolist() == [[x % y if y else 0 for y in edges.tolist()] for x in edges.tolist()]
    assert_same(real, edges.astype(np.float32))
    reals = Tensor([np.nan, -3.0, 2.5, 2.0**63, 1.5 * 2**63, 2.0**64, np.inf], mindcore.float32)
    whole = mindcore.jit(lambda x: x.astype(mindcore.uint64))(reals)
    assert whole.tolist() == [0, 0, 2, 2**63, 3 * 2**62, 2**64 - 1, 2**64 - 1]


def test_a_python_branch_after_a_compiled_one():
    """Tracing needs the first one's result, so MLSDK compiles and writes files in mid-trace."""

    @mindcore.jit
    def function(x):
        x = ops.cond(x.sum() > 0, lambda a: a * 2, lambda a: -a, (x,))
        return x + 1 if x.max() > 3 else x - 1

    for _ in range(3):
        assert [function(Tensor([x])).item() for x in (2.0, -2.0)] == [5, 1]


@pytest.mark.parametrize(
    ("function", "dtype", "message"),
    [
        (ops.svd, "float32", "svd: MN-Core cannot compile svd"),
        (lambda x: x + x, "uint32", "add: MN-Core cannot compile add for UInt32"),
        (lambda x: x < 3, "uint64", "less: MN-Core cannot compile less for UInt64"),
    ],
)
def test_what_it_lacks_raises_under_jit_and_runs_outside(function, dtype, message):
    x = Tensor(np.eye(2, dtype=dtype))
    with pytest.raises(NotImplementedError, match=message):
        mindcore.jit(function)(x)
    function(x)
