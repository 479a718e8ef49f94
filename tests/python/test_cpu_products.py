"""The CPU's own float32 products, convolutions and pooling, at sizes that cross their blocks.

The reference is float64, which other kernels compute, and the operator table checks those.
"""

import os
import subprocess
import sys

import numpy as np
import pytest
from comparing import assert_same
from tuning_helpers import draw, force, untuned  # noqa: F401

import mindcore
from mindcore import _C, Tensor, ops, tuning

pytestmark = pytest.mark.skipif(
    mindcore.get_context("device_target") != "CPU", reason="these kernels are the CPU's"
)

PRODUCTS = [  # batch axes, rows, columns, depth
    ((), 1, 1, 1), ((), 7, 9, 3), ((), 103, 37, 801), ((), 55, 1100, 70), ((), 9, 5, 30001),
    ((), 1, 131, 4201), ((), 131, 1, 77), ((), 3, 203, 517), ((), 200, 333, 390),
    ((700,), 3, 4, 5), ((3,), 50, 41, 67), ((5, 2), 13, 17, 19), ((3,), 1, 35, 99),
]  # fmt: skip


@pytest.mark.parametrize("flipped", ["", "a", "b", "ab"])
@pytest.mark.parametrize(("batch", "rows", "columns", "depth"), PRODUCTS)
def test_products(batch, rows, columns, depth, flipped):
    def operand(name, height, width):
        if name not in flipped:
            return Tensor(draw((*batch, height, width + 1)))[..., 1:]
        return Tensor(draw((*batch, width, height))).swapaxes(-1, -2)

    a, b = operand("a", rows, depth), operand("b", depth, columns)
    expected = a.asnumpy().astype(np.float64) @ b.asnumpy()
    assert_same(a @ b, expected.astype(np.float32))
    if not batch:
        bias = draw((columns,))
        actual = mindcore.jit(lambda a, b, bias: a @ b + bias)(a, b, Tensor(bias))
        assert_same(actual, (expected + bias).astype(np.float32))


def test_products_of_odd_strides():
    a = Tensor(draw((4, 60, 90)))[::-2, ::3, ::-1]
    b = ops.broadcast_to(Tensor(draw((90, 70)))[:, ::2], (2, 90, 35))
    assert_same(a @ b, (a.asnumpy().astype(np.float64) @ b.asnumpy()).astype(np.float32))


def case(x, out, kernel, stride=1, pad=0, dilation=1, groups=1, *, way="tiles"):
    def each(value):
        return value if isinstance(value, tuple) else (value,) * (len(x) - 2)

    before, after = pad if isinstance(pad, list) else (pad, pad)
    attrs = {"stride": each(stride), "dilation": each(dilation), "groups": groups}
    attrs |= {"pad_before": each(before), "pad_after": each(after)}
    weight = (out, x[1] // groups, *each(kernel))
    return pytest.param(x, weight, attrs, way, id=f"{way}-{x}-{weight}-{stride}-{pad}")


CONVOLUTIONS = [
    case((5, 1, 19, 23), 6, 5),
    case((5, 6, 14, 13), 17, 5),
    case((2, 3, 70, 67), 20, 7, 2, 3),
    case((1, 21, 37, 35), 9, (3, 2), 1, [(0, 1), (2, 0)]),
    case((3, 64, 9, 10), 40, 3, 2, 1),
    case((3, 24, 7, 5), 150, 1),
    case((3, 40, 9, 8), 24, 1, 2),
    case((2, 9, 4, 4), 9, 1, 2, 1),
    case((2, 4, 6, 6), 11, 1),
    case((2, 40, 11, 12), 3, (5, 3), 1, [(2, 0), (1, 4)], (1, 2)),
    case((2, 6, 9, 9), 48, 3, 1, 1),
    case((3, 34, 5, 7), 50, 1, groups=2),
    case((9, 70, 3, 3), 50, 1),
    case((7, 64, 3, 3), 10, 3),
    case((2, 18, 12, 11), 30, 3, 1, 2, 2, 3),
    case((2, 5, 9, 9), 10, 3, groups=5),
    case((1, 2, 9000), 2, 130, groups=2),
    case((1, 3, 40, 41), 70, 4, 2, 1),
    case((2, 10, 131), 13, 9, 3, 4),
    case((2, 5, 5, 7, 6), 9, (2, 3, 3), (1, 2, 1), 1),
    case((3, 35, 13, 10), 21, 3, 1, 1, way="winograd"),
    case((2, 3, 37, 41), 9, 3, way="winograd"),
    case((1, 83, 7, 6), 141, 3, 1, 1, way="winograd"),
    case((1, 270, 3, 3), 17, 3, 1, [(0, 3), (2, 1)], way="winograd"),
    case((1, 16, 3, 3), 16, 3, way="winograd"),
    case((3, 123, 11, 9), 123, 3, 1, 1, groups=123, way="depthwise"),
    case((2, 32, 12, 13), 32, 5, 2, [1, 2], groups=32, way="depthwise"),
    case((2, 3, 40), 3, 4, 5, 6, 2, groups=3, way="depthwise"),
    case((1, 10, 5, 6, 7), 10, 3, (1, 2, 1), 1, groups=10, way="depthwise"),
]


def with_gradients(attrs):
    def forward(x, weight, bias):
        return _C.ops.conv(x * 2, weight, **attrs) + bias

    def run(x, weight, bias):
        y, pull_back = mindcore.vjp(forward, x, weight, bias)
        waves = ops.sin(ops.arange(y.size).astype(mindcore.float64)).reshape(y.shape)
        return y, *pull_back(waves.astype(y.dtype))[:2]

    return run


def operands(x, weight, dtype="float32"):
    shapes = x, weight, (weight[0], *[1] * (len(x) - 2))
    return [Tensor(draw(shape).astype(dtype)) for shape in shapes]


def run_by(way, function, inputs):
    """Tuning shows the nodes, and that each has that candidate."""
    tuning.enable(calls=2, candidates=2)
    for _ in range(3):
        function(*inputs)
    tuning.disable()
    for entry in tuning.entries():
        assert way in entry.seconds
        force(entry, way)
    return function(*inputs)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("x", "weight", "attrs", "way"), CONVOLUTIONS)
def test_convolutions(x, weight, attrs, way, compiled):
    function = with_gradients(attrs)
    expected = function(*operands(x, weight, "float64"))
    actual = run_by(way, mindcore.jit(function) if compiled else function, operands(x, weight))
    for got, wanted in zip(actual, expected, strict=True):
        assert_same(got, wanted.asnumpy().astype(np.float32))


@pytest.mark.parametrize("shape", [(16, 8, 100, 100), (1, 8, 1, 200_000)])
@pytest.mark.parametrize("groups", [1, 8])
def test_weight_gradients_keep_their_digits_in_long_sums(shape, groups):
    x, weight = Tensor(np.full(shape, 0.1, np.float32)), Tensor(draw((8, 8 // groups, 1, 1)))
    gradient = mindcore.grad(lambda w: ops.conv2d(x, w, groups=groups).sum())(weight)
    assert_same(gradient, np.full(weight.shape, 0.1 * x.size / 8, np.float32), 1e-4)


def same_padded(x, weight):
    return ops.conv2d(x, weight, pad_mode="same")


@pytest.mark.parametrize("value", [np.inf, np.nan, 3e38])
def test_winograd_spreads_no_infinity_or_nan(value):
    x, weight = draw((4, 32, 16, 16)), draw((32, 32, 3, 3)) / 8
    x[1, 2, 5, 5] = value

    def results(dtype):
        image, filters = Tensor(x.astype(dtype)), Tensor(weight.astype(dtype))
        y, pull_back = mindcore.vjp(same_padded, image, filters)
        calm = Tensor(draw(y.shape).astype(dtype) / 8)
        return y, pull_back(image)[0], pull_back(calm)[1]

    for got, wanted in zip(results("float32"), results("float64"), strict=True):
        assert_same(got, wanted.asnumpy().astype(np.float32))


def test_winograd_can_be_turned_off():
    """Small integers add up exactly, unless they go through its transforms."""
    x, weight = (np.rint(draw(shape) * 3) for shape in [(4, 32, 16, 16), (32, 32, 3, 3)])
    exact = same_padded(Tensor(x.astype(np.float64)), Tensor(weight.astype(np.float64))).asnumpy()
    compiled = mindcore.jit(same_padded)

    def are_exact():
        results = [f(Tensor(x), Tensor(weight)).asnumpy() for f in (same_padded, compiled)]
        return [np.array_equal(result, exact) for result in results]

    assert are_exact() == [False, False]
    try:
        mindcore.set_context(cpu_config={"conv_allow_winograd": False})
        assert mindcore.get_context("cpu_config") == {"conv_allow_winograd": False}
        assert are_exact() == [True, True]
    finally:
        mindcore.set_context(cpu_config={"conv_allow_winograd": True})


@pytest.mark.parametrize(("window", "stride", "pad"), [(2, 2, 0), (3, 2, 1), (2, 3, 3)])
@pytest.mark.parametrize("channels", [6, 19])
def test_max_pool_of_channels_last(channels, window, stride, pad):
    x = np.rint(draw((3, channels, 11, 9)))  # with ties
    x[0, 1, 2:4, 2:4], x[1, 2, :4, :4] = np.nan, -np.inf
    attrs = {"window": (window,) * 2, "stride": (stride,) * 2, "dilation": (1, 1)}
    attrs |= {"pad_before": (pad, pad), "pad_after": (pad, pad)}

    def pooled(x, weight):
        return _C.ops.max_pool(ops.conv2d(x, weight, groups=channels), **attrs)

    inputs = Tensor(x), ops.ones((channels, 1, 1, 1), mindcore.float32)
    for got, wanted in zip(mindcore.jit(pooled)(*inputs), pooled(*inputs), strict=True):
        np.testing.assert_array_equal(got.asnumpy(), wanted.asnumpy())


@pytest.mark.parametrize(
    ("threads", "instruction_set"), [(1, "baseline"), (2, ""), (3, "avx2"), (5, "")]
)
def test_other_threads_and_vectors(threads, instruction_set):
    settings = {"OMP_NUM_THREADS": str(threads), "MINDCORE_CPU_ISA": instruction_set}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    done = subprocess.run(
        [*command, "-k", "not other_threads"],
        env={**os.environ, **settings, "OMP_WAIT_POLICY": "passive"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-3000:]
