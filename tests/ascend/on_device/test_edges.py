"""Values and shapes at which CANN's operators differ from ours. The CPU says what is right."""

import numpy as np
import pytest
from comparing import assert_same

import mindcore
from mindcore import _C, Tensor
from mindcore.selftest.op_table.networks import geometry
from mindcore.selftest.op_table.row import ALL, INTEGERS, numpy_dtype

NAN, INF = np.nan, np.inf
RNG = np.random.default_rng(0)


def assert_as_on_cpu(name, *arrays, **attrs):
    """Gives the first result of each device."""
    op = getattr(_C.ops, name)
    results = [op(*(Tensor(x).to(where) for x in arrays), **attrs) for where in ("Ascend", "CPU")]
    found, expected = (x if isinstance(x, tuple) else (x,) for x in results)
    for one, other in zip(found, expected, strict=True):
        assert str(one.device).startswith("Ascend")
        assert_same(one, other)
    return found[0].asnumpy(), expected[0].asnumpy()


def extremes(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype not in INTEGERS:
        values = [NAN, INF, -INF, 0, -0.0, 0.5, -0.4, 2.5, -129.5, 300, 6e4, 2.0**31, -3e9, 2.0**63]
        with np.errstate(over="ignore"):
            return np.array(values).astype(numpy_dtype(dtype))
    limits = np.iinfo(dtype)
    ends = np.array([limits.min, limits.min + 1, limits.max, limits.max // 3], dtype)
    return np.concatenate([ends, np.array([0, 1, -1, 2, -3, 7, 31, 32, 63, 64, 200]).astype(dtype)])


@pytest.mark.parametrize("source", ALL)
def test_casts_wrap_and_saturate(source):
    for target in ALL:
        code = Tensor(np.zeros(1, numpy_dtype(target))).dtype.code
        assert_as_on_cpu("cast", extremes(source), dtype=code)


@pytest.mark.parametrize("dtype", [x for x in INTEGERS if x != "uint64"])
def test_integers_wrap_and_never_trap(dtype):
    x = extremes(dtype)
    for name in "add", "sub", "mul", "floor_div", "mod", "pow", "shift_left", "shift_right":
        assert_as_on_cpu(name, x[:, None], x)
    for name in "neg", "abs", "sign":
        assert_as_on_cpu(name, x)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_nan_and_the_sign_of_zero(dtype):
    x = extremes(dtype)
    for name in "sign", "round", "relu":
        found, expected = assert_as_on_cpu(name, x)
        np.testing.assert_array_equal(np.signbit(found[1:]), np.signbit(expected[1:]))
    for name in "maximum", "minimum":
        assert_as_on_cpu(name, x[:, None], x)


@pytest.mark.parametrize("dtype", ["float32", "float64", "uint64"])
def test_sorting_is_stable_and_puts_nan_last(dtype):
    x = np.concatenate([extremes(dtype), -extremes(dtype)])
    for descending in False, True:
        assert_as_on_cpu("argsort", x, axis=0, descending=descending, count=len(x))


@pytest.mark.parametrize(
    "settings", [geometry(2, 2, 1, 1, 1), geometry(2, 1, 2), geometry(2, 2, 1, 3, 0)]
)
def test_max_pool_with_nan_infinities_and_ties(settings):
    x = RNG.choice(np.float32([NAN, INF, -INF, -INF, -INF, 1, 1]), (2, 2, 6, 7))
    x[0, 0] = -INF
    assert_as_on_cpu("max_pool", x, window=(2, 2), **settings)


def test_the_gradient_of_max_pool_keeps_what_is_not_finite():
    dy, positions = np.float32([[[NAN, -INF, INF, 1]]]), np.int32([[[1, 2, -1, 8]]])
    assert_as_on_cpu("max_pool_grad", dy, positions, window=(2,), shape=(1, 1, 8), **geometry(1, 2))


def test_a_variance_far_below_epsilon():
    x, ones = RNG.standard_normal((3, 8), np.float32) * 1e-5, np.ones(8, np.float32)
    assert_as_on_cpu("normalize", x, ones, ones, axes=(1,), epsilon=1e-3)


def test_a_product_with_more_batch_axes_than_cann_takes():
    a, b = (RNG.random(x, np.float32) for x in [(2, 1, 2, 1, 2, 3, 4), (3, 1, 1, 2, 4, 5)])
    assert_as_on_cpu("matmul", a, b)


def test_an_index_that_is_broadcast_along_the_axis():
    index = _C.ops.broadcast_to(Tensor([1]), shape=(3,))
    for accumulate, expected in (False, [0, 5]), (True, [0, 12]):
        settings = {"axis": 0, "wrap": False, "accumulate": accumulate}
        found = _C.ops.scatter(Tensor([0, 0]), index, Tensor([3, 4, 5]), **settings)
        assert found.tolist() == expected


def test_what_cann_lacks_raises():
    with pytest.raises(NotImplementedError, match="tanh: .*Ascend:0 has no kernel .*Float64"):
        mindcore.ops.tanh(Tensor([1.0], mindcore.float64))
    with pytest.raises(NotImplementedError, match="neg: .*Ascend:0 has no kernel"):
        -Tensor(np.ones((2,) * 9, np.float32))
