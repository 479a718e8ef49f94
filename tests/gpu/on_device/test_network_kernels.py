"""The paths of the pooling and loss kernels that the operator table's samples do not reach."""

import numpy as np
import pytest
from comparing import assert_same
from test_kernels import assert_equal, result_of_bad_call, shifted, small_integers

import mindcore
from mindcore import _C, Tensor
from mindcore.selftest.op_table import networks
from mindcore.selftest.op_table.row import numpy_dtype

ops = _C.ops


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def pools(x, **settings):
    peaks, positions = ops.max_pool(x, **settings)
    sums = ops.sum_pool(x, **settings)
    return (
        peaks,
        positions,
        sums,
        ops.max_pool_grad(sums, positions, shape=x.shape, **settings),
        ops.sum_pool_grad(sums, shape=x.shape, **settings),
    )


def assert_pools(found, x, settings):
    wide = x.astype(np.float64)
    peaks, positions = networks.max_pool(wide, **settings)
    sums = networks.unfold(wide, networks.taps(x.shape, **settings)).sum(-1)
    expected = (
        peaks.astype(x.dtype),
        positions.astype(np.int32),
        sums.astype(x.dtype),
        networks.max_pool_grad(sums, positions, x.shape).astype(x.dtype),
        networks.sum_pool_grad(sums, x.shape, **settings).astype(x.dtype),
    )
    for tensor, array in zip(found, expected, strict=True):
        assert_equal(tensor, array)


@pytest.mark.parametrize(
    ("shape", "window", "geometry"),
    [
        ((2, 3, 17, 14), (3, 3), networks.geometry(2, 2, 1, 1, 1)),
        ((1, 2, 9, 11), (2, 3), networks.geometry(2, (4, 2), (2, 3), (7, 4), (6, 8))),
        ((2, 2, 5, 6, 7), (2, 3, 2), networks.geometry(3, (2, 1, 3), (2, 1, 2), 1, 2)),
        ((1, 2, 0, 3), (2, 2), networks.geometry(2, 1, 1, 1, 2)),
    ],
)
def test_pools_with_ties_gaps_and_windows_of_padding(rng, shape, window, geometry):
    x = small_integers(rng, shape, "float32")
    settings = {"window": window, **geometry}
    assert_pools(pools(Tensor(x), **settings), x, settings)


@pytest.mark.parametrize(("dtype", "channels"), [("bfloat16", 16), ("float16", 12)])
def test_pools_keep_a_convolution_s_layout(rng, tmp_path, dtype, channels):
    x = small_integers(rng, (2, channels, 9, 10), dtype)
    identity = np.eye(channels, dtype=x.dtype)[:, :, None, None]
    settings = {"window": (3, 3), **networks.geometry(2, 2, 1, 1, 1)}

    @mindcore.jit
    def step(x, weight):
        return pools(ops.conv(x, weight, groups=1, **networks.geometry(2)), **settings)

    mindcore.set_context(save_graphs=True, save_graphs_path=tmp_path)
    assert_pools(step(Tensor(x), Tensor(identity)), x, settings)
    (graph,) = tmp_path.rglob("*_layouts.ir")
    pool_lines = [line for line in graph.read_text().splitlines() if "_pool" in line]
    assert len(pool_lines) == 4
    assert all(f"block {channels}" in line for line in pool_lines)


def test_max_pool_picks_the_first_nan_and_the_first_of_only_infinities():
    x = np.float32([[[-np.inf, -np.inf, 1, np.nan, np.nan, np.inf, 2, 2]]])
    peaks, positions = ops.max_pool(Tensor(x), window=(3,), **networks.geometry(1, 3, 1, 1, 0))
    assert_equal(peaks, np.float32([[[-np.inf, np.nan, np.inf]]]))
    assert_equal(positions, np.int32([[[0, 3, 5]]]))


def test_pools_with_coordinates_beyond_32_bits():
    x = Tensor(np.float32([[[5, 7, 6]]]))
    settings = {"window": (2,), **networks.geometry(1, 2**30, 2, 2**30, 2**30)}
    expected = [-np.inf, 6, -np.inf], [-1, 2, -1], [0, 11, 0], [0, 0, 11], [11, 0, 11]
    for tensor, values in zip(pools(x, **settings), expected, strict=True):
        assert tensor.asnumpy().tolist() == [[values]]


def assert_cross_entropy(tensor, logits, labels, ignore_index):
    """Compares with the decomposition's formulas, which also say what infinities give."""
    loss_dtype = networks.widened(logits.dtype.name)
    cotangent = np.linspace(1, 2, len(labels)).astype(loss_dtype)
    x = logits.astype(np.float64)
    ignored = (labels == ignore_index)[:, None]
    with np.errstate(all="ignore"):
        scores = x - x.max(1, keepdims=True)
        total = np.exp(scores).sum(1, keepdims=True)
        picked = np.take_along_axis(scores, np.where(ignored, 0, labels[:, None]), 1)
        losses = np.where(ignored, 0, np.log(total) - picked)[:, 0]
        slopes = (np.exp(scores) / total - networks.one_hot(x, labels)) * cotangent[:, None]

    found = ops.cross_entropy(tensor, Tensor(labels), ignore_index=ignore_index)
    assert_same(found, losses.astype(loss_dtype))
    found = ops.cross_entropy_grad(
        tensor, Tensor(labels), Tensor(cotangent), ignore_index=ignore_index
    )
    # Element by element, since a norm would see only the labelled class. There `chance - 1`
    # cancels, which magnifies the two last places by which hardware's exp2 may be off.
    tolerance = {"bfloat16": 2**-8, "float16": 2**-10, "float32": 1e-4, "float64": 1e-12}
    np.testing.assert_allclose(
        found.asnumpy().astype(np.float64),
        np.where(ignored, 0, slopes),
        rtol=tolerance[logits.dtype.name] + 1e-5 * (logits.itemsize == 2),
        atol=1e-7 * (logits.dtype.name == "float16"),
    )


@pytest.mark.parametrize(
    ("dtype", "rows", "classes", "shift"),
    [
        ("bfloat16", 9, 50257, 0),
        ("bfloat16", 3, 20001, 3),
        ("float16", 21, 301, 0),
        ("float32", 11, 1001, 0),
        ("float32", 700, 2, 0),
        ("float64", 9, 131, 0),
    ],
)
def test_cross_entropy_on_rows_of_every_alignment(rng, dtype, rows, classes, shift):
    logits = rng.standard_normal((rows, classes)).astype(numpy_dtype(dtype))
    labels = rng.integers(0, classes, rows)
    labels[:3] = classes - 1, 0, -100
    assert_cross_entropy(shifted(logits, shift), logits, labels, -100)


@pytest.mark.parametrize("classes", [3, 2100])
def test_cross_entropy_with_infinities_and_nan(rng, classes):
    logits = rng.standard_normal((9, classes)).astype(np.float32)
    logits[0, :-2] = logits[1, -1] = logits[2] = -np.inf
    logits[3, 1] = logits[4, -1] = np.inf
    logits[5, 0] = logits[6, 1] = np.nan
    logits[7] = np.finfo(np.float32).min
    logits[8] += 1e4
    labels = np.full(9, classes - 1, np.int16)
    labels[6] = -1
    assert_cross_entropy(Tensor(logits), logits, labels, -1)


@pytest.mark.parametrize(
    ("classes", "label", "reported"),
    [
        (3, np.int8(-2), -2),
        (3, np.uint8(255), 255),
        (3, np.uint64(2**64 - 1), 2**63 - 1),
        (0, np.int32(-1), 0),
    ],
)
def test_cross_entropy_reports_bad_labels_of_every_dtype(classes, label, reported):
    logits, labels = Tensor(np.ones((1, classes), np.float32)), Tensor(np.array([label]))
    found = result_of_bad_call(
        f"cross_entropy: index {reported} .* size {classes}",
        lambda: ops.cross_entropy(logits, labels, ignore_index=-1),
    )
    assert_equal(found, np.float32([0]))


def test_the_public_loss_reads_half_logits_without_a_wide_copy(rng):
    logits = Tensor(rng.standard_normal((32, 4001)).astype(numpy_dtype("bfloat16")))
    labels = Tensor(rng.integers(0, 4001, 32))
    step = mindcore.value_and_grad(mindcore.ops.cross_entropy)
    mindcore.hal.reset_max_memory_allocated()
    before = mindcore.hal.memory_allocated()
    found = step(logits, labels)
    assert mindcore.hal.max_memory_allocated() - before < 4 * logits.size
    for half, wide in zip(found, step(logits.astype(mindcore.float32), labels), strict=True):
        assert_same(half, wide.astype(mindcore.bfloat16), 1e-3)
