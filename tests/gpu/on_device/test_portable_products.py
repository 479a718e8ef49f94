"""The tiled kernel behind the products that the libraries decline. Its tiles are 64 x 64 x 16."""

import numpy as np
import pytest
from comparing import assert_same

from mindcore import _C, Tensor
from mindcore.selftest.op_table import networks
from mindcore.selftest.op_table.row import FLOATS, numpy_dtype


def integers(shape, dtype):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, True)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64", "uint64"])
@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [(1, 1, 1), (63, 15, 65), (64, 16, 64), (65, 17, 63), (130, 257, 3), (2, 2049, 70)],
)
def test_integer_matmul_wraps_across_tile_edges(rows, depth, columns, dtype):
    a, b = integers((rows, depth), dtype), integers((depth, columns), dtype)
    assert_same(Tensor(a) @ Tensor(b), a @ b)


def test_integer_matmul_reads_views_and_broadcasts():
    a, b = integers((2, 1, 3, 40, 70), "int32"), integers((4, 1, 5, 20), "int32")

    def multiply(a, b):
        return a[:, :, ::-1, ::2].swapaxes(-1, -2) @ b[..., ::-1].swapaxes(-1, -2)

    assert_same(multiply(Tensor(a), Tensor(b)), multiply(a, b))


def test_the_most_axes():
    a, b = integers((2, 1) * 5 + (2, 3), "int32"), integers((1, 2) * 5 + (3, 2), "int32")
    assert_same(Tensor(a) @ Tensor(b), a @ b)


# x's shape, the weight's, groups, stride, dilation, pad_before and pad_after. Some windows hold
# only padding.
GEOMETRIES = {
    "wide": ((2, 67, 35), (66, 67, 2), 1, [1], [1], [0], [3]),
    "groups": ((3, 6, 9, 8), (4, 3, 3, 2), 2, [2, 3], [2, 1], [1, 3], [6, 0]),
    "depthwise": ((2, 5, 7, 7), (10, 1, 3, 3), 5, [1, 2], [1, 2], [4, 0], [1, 2]),
    "volumes": ((2, 4, 5, 4, 6), (6, 2, 2, 3, 1), 2, [2, 1, 3], [3, 1, 2], [0, 1, 2], [5, 2, 0]),
    "many positions": ((3, 2, 30, 31), (3, 2, 2, 2), 1, [1, 1], [1, 1], [0, 3], [1, 0]),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", GEOMETRIES)
def test_convolutions_for_which_cudnn_has_no_engine(name, dtype, counters, monkeypatch):
    monkeypatch.setenv("MINDCORE_DOUBLE_CUDNN_ENGINES", "none")
    dtype = numpy_dtype(dtype)
    x_shape, weight_shape, *settings = GEOMETRIES[name]
    names = ("groups", "stride", "dilation", "pad_before", "pad_after")
    attrs = dict(zip(names, settings, strict=True))
    rng = np.random.default_rng(0)
    x, weight = (rng.normal(size=shape).astype(dtype) for shape in (x_shape, weight_shape))
    y = rng.normal(size=networks.conv(np.zeros(x_shape), np.zeros(weight_shape), **attrs).shape)
    y = y.astype(dtype)
    for op, inputs, more in (
        ("conv", (x, weight), {}),
        ("conv_grad_input", (y, weight), {"shape": x_shape}),
        ("conv_grad_weight", (x, y), {"shape": weight_shape}),
    ):
        exact = getattr(networks, op)(*(v.astype(np.float64) for v in inputs), **attrs, **more)
        assert_same(getattr(_C.ops, op)(*map(Tensor, inputs), **attrs, **more), exact.astype(dtype))
    assert counters.launches()["contract"] == 3


def test_a_convolution_reads_views_where_they_lie(counters, monkeypatch):
    monkeypatch.setenv("MINDCORE_DOUBLE_CUDNN_ENGINES", "none")
    rng = np.random.default_rng(0)
    x, weight = rng.normal(size=(2, 11, 4)), rng.normal(size=(6, 2, 5))
    attrs = {"groups": 2, "stride": [2], "dilation": [1], "pad_before": [1], "pad_after": [2]}

    def views(x, weight):
        return x.swapaxes(1, 2)[..., ::-1], weight[::-1, :, ::2]

    result = _C.ops.conv(*views(Tensor(x), Tensor(weight)), **attrs)
    assert_same(result, networks.conv(*views(x, weight), **attrs))
    assert counters.launches() == {"contract": 1}


def test_a_deep_sum_is_shared_among_blocks(counters):
    ones = Tensor(np.ones((1, 5000), np.int32))
    assert_same(ones @ ones.swapaxes(0, 1), np.int32([[5000]]))
    assert counters.launches() == {"contract": 1, "add_parts": 1}
