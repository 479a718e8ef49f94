"""The operator table, and the values at the edges, in ONNX Runtime."""

import numpy as np
import pytest
from onnx_running import assert_all_same, assert_exports, exported, kinds_in, run
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

import mindcore
from mindcore import _C, Tensor, ops
from mindcore.selftest.op_table import ALL_ROWS
from mindcore.selftest.op_table.networks import geometry
from mindcore.selftest.op_table.row import INTEGERS
from mindcore.selftest.trials import LAYOUTS, caller, expected_outputs, rng_for

INEXPRESSIBLE = ("eigh", "svd")
# These are valid ONNX, for which ONNX Runtime has no kernel on the CPU.
NO_FLOAT64_KERNEL = """
    cos tan asin acos atan atan2 erf gelu gelu_grad conv conv_grad_input conv_grad_weight sum_pool
    sum_pool_grad
""".split()  # noqa: SIM905


def portable(array):
    """ONNX Runtime's Python interface takes and gives no bfloat16."""
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, x) for name, row in ALL_ROWS.items() for x in row.dtypes if name not in INEXPRESSIBLE],
)
def test_a_row_matches_numpy(name, dtype, tmp_path):
    row, rng = ALL_ROWS[name], rng_for(name)
    drawn = [sample.draw(rng, dtype) for sample in row.samples]
    # The first sample goes through transposed and reversed views.
    layouts = [LAYOUTS["scattered"], *[LAYOUTS["dense"]] * (len(drawn) - 1)]
    stored = [store(x) for (store, _), xs in zip(layouts, drawn, strict=True) for x in xs]

    def all_samples(*inputs):
        pairs = zip(inputs, stored, strict=True)
        tensors = (
            x.astype(mindcore.bfloat16) if y.dtype != portable(y).dtype else x for x, y in pairs
        )
        results = []
        for sample, xs, (_, view) in zip(row.samples, drawn, layouts, strict=True):
            results += caller(name, sample.attrs)(*(view(next(tensors)) for _ in xs))
        return [x.float() if x.dtype == mindcore.bfloat16 else x for x in results]

    arrays = [portable(x) for x in stored]
    path = exported(tmp_path, all_samples, *arrays)
    try:
        # That optimizer rounds a product's factor to float32.
        found = run(path, *arrays, without=["MatMulScaleFusion"] if dtype == "float64" else [])
    except NoKernel:
        if dtype == "float64" and name in NO_FLOAT64_KERNEL:
            pytest.skip("it passes the checker, but ONNX Runtime lacks the kernel")
        raise
    expected = [
        y
        for sample, xs in zip(row.samples, drawn, strict=True)
        for y in expected_outputs(row, xs, sample.attrs, dtype)
    ]
    pairs = zip(found, expected, strict=True)
    assert_all_same(
        [x.astype(y.dtype) if y.dtype.name == "bfloat16" else x for x, y in pairs], expected
    )


def test_the_table_has_every_op():
    assert set(_C.OP_NAMES) == set(ALL_ROWS)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize(
    "name",
    "neg abs sign relu relu6 add mul floor_div mod pow "  # noqa: SIM905
    "maximum minimum less shift_left shift_right".split(),
)
def test_integers_at_the_edges(name, dtype, tmp_path):
    limits = np.iinfo(dtype)
    numbers = (limits.min, -3, -1, 0, 1, 2, 7, 31, 63, 64, 2**31 + 5, 2**53 + 1, limits.max)
    edges = np.array([x for x in numbers if limits.min <= x <= limits.max], dtype)
    operands = [edges[:, None], edges][: len(ALL_ROWS[name].samples[0].inputs)]
    assert_exports(tmp_path, caller(name, {}), *operands)


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint32", "uint64"])
@pytest.mark.parametrize("name", ["reduce_sum", "reduce_prod", "reduce_max", "reduce_min"])
def test_reductions_of_large_integers(name, dtype, tmp_path):
    x = np.random.default_rng(0).integers(0, 2**64, (9, 21), np.uint64) | np.uint64(1)
    x[:3] >>= np.uint64(32)

    def reduced(x):
        return [getattr(_C.ops, name)(x, axes=axes) for axes in ([0], [1], [0, 1])]

    assert_exports(tmp_path, reduced, x.astype(dtype))


EDGES = np.array([np.nan, -np.inf, -3e9, -2.5, -1, -0.0, 0, 0.1, 1, 300, 3e19, np.inf], np.float32)


@pytest.mark.parametrize(
    "name",
    "sign relu relu6 expm1 log1p rsqrt trunc round floor_div mod atan2 "  # noqa: SIM905
    "maximum minimum not_equal".split(),
)
def test_floats_at_the_edges(name, tmp_path):
    operands = [EDGES[:, None], EDGES][: len(ALL_ROWS[name].samples[0].inputs)]
    (found,) = run(exported(tmp_path, caller(name, {}), *operands), *operands)
    (expected,) = caller(name, {})(*map(Tensor, operands))
    np.testing.assert_allclose(found, expected.asnumpy(), rtol=1e-6)


def test_small_arguments_keep_their_digits(tmp_path):
    x = np.array([1e-9, -3e-8, 2e-6], np.float32)
    assert_exports(tmp_path, lambda x: [ops.expm1(x), ops.log1p(x)], x)


def test_casts_saturate(tmp_path):
    dtypes = [getattr(mindcore, name) for name in (*INTEGERS, "bool_")]
    assert_exports(tmp_path, lambda x: [x.astype(dtype) for dtype in dtypes], EDGES)


def test_nan_is_the_extreme(tmp_path):
    def extremes(x):
        return [x.amax(1), x.amin(1), x.argmax(1), x.argmin(1), ops.sort(x, descending=True)[1]]

    assert_exports(tmp_path, extremes, np.stack([EDGES, EDGES[::-1], np.roll(EDGES, 5)]))


@pytest.mark.parametrize("padding", [1, 4])
def test_pools_with_windows_of_padding(padding, tmp_path):
    settings = {"window": (2, 2), **geometry(2, 1, (3, 1), padding, padding)}
    x = np.random.default_rng(0).standard_normal((2, 3, 2, 5), np.float32)
    assert_exports(
        tmp_path, lambda x: [*_C.ops.max_pool(x, **settings), _C.ops.sum_pool(x, **settings)], x
    )


# The table's rows read the statistics too, for which these ops are decomposed.
@pytest.mark.parametrize(
    ("name", "kind"), [("normalize", "LayerNormalization"), ("attention", "Attention")]
)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_first_outputs_alone_keep_the_composite(name, kind, dtype, tmp_path):
    kinds = []
    for sample in ALL_ROWS[name].samples:
        call, arrays = caller(name, sample.attrs), sample.draw(rng_for(name), dtype)
        kinds += kinds_in(assert_exports(tmp_path, lambda *xs, call=call: call(*xs)[:1], *arrays))
    assert kind in kinds


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("mask", [None, (5,), (3, 5), (2, 1, 1, 5), (4, 3, 5), (2, 4, 3, 1)])
def test_attention_with_masks(mask, causal, tmp_path):
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal((2, 4, *x), np.float32) for x in ((3, 8), (5, 8), (5, 6))]
    if mask:
        arrays.append(np.where(rng.random(mask) < 0.6, -np.inf, rng.random(mask)).astype("float32"))
    call = caller("attention", {"scale": 0.3, "causal": causal})
    assert "Attention" in kinds_in(assert_exports(tmp_path, lambda *xs: call(*xs)[:1], *arrays))
