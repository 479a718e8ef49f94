"""Each row of the operator table in one dtype and layout, which takes few compiles."""

import pytest
from comparing import assert_same
from op_table import ROWS
from test_op_table import caller, expected_outputs, rng_for

from mindcore import Tensor

DTYPES = ("float32", "float16", "int32", "int64", "bool")


def cases():
    for turn, (name, row) in enumerate(ROWS.items()):
        dtypes = [dtype for dtype in DTYPES if dtype in row.dtypes] or row.dtypes
        yield name, dtypes[turn % len(dtypes)]


@pytest.mark.parametrize(("name", "dtype"), list(cases()))
def test_it_matches_numpy(name, dtype):
    row = ROWS[name]
    # Products are the back end's own work. The others share their kernels with the GPU.
    is_own = name == "matmul" or name.startswith("conv")
    for sample in row.samples if is_own else row.samples[:1]:
        arrays = sample.draw(rng_for(name), dtype)
        found = caller(name, sample.attrs)(*map(Tensor, arrays))
        expected = expected_outputs(row, arrays, sample.attrs, dtype)
        for tensor, array in zip(found, expected, strict=True):
            assert tensor.device == "MUSA:0"
            assert_same(tensor, array)
