"""The paths of the hand-written kernels that the operator table's small samples do not reach."""

import numpy as np
import pytest

import mindcore
from mindcore import _C, Tensor
from mindcore.selftest.op_table.row import numpy_dtype
from mindcore.selftest.op_table.structure import philox_block

ops = _C.ops


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def small_integers(rng, shape, dtype):
    """Their sums are exact in float32, so the order of adding hides no lost or doubled term."""
    return rng.integers(0 if dtype == "bool" else -3, 4, shape).astype(numpy_dtype(dtype))


def shifted(array, elements):
    """The array on the device, that many elements past an aligned address."""
    padded = Tensor(np.concatenate([np.zeros(elements, array.dtype), array.ravel()]))
    view = ops.slice(padded, start=[elements], size=[array.size], step=[1])
    return ops.reshape(view, shape=array.shape)


def along(index, axis, shape):
    """A 1-D index, broadcast over the other axes of a shape."""
    lined_up = [index.size if i == axis else 1 for i in range(len(shape))]
    full = [index.size if i == axis else size for i, size in enumerate(shape)]
    return ops.broadcast_to(Tensor(index.reshape(lined_up)), shape=full)


def assert_equal(actual, expected):
    actual = actual.asnumpy()
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.dtype.name == "bfloat16":
        actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(actual, expected)


def result_of_bad_call(pattern, call):
    result = call()
    with pytest.raises(IndexError, match=pattern):
        result.asnumpy()
    return result


@pytest.mark.parametrize("dtype", ["uint8", "bfloat16", "float64"])
@pytest.mark.parametrize(("width", "shift"), [(48, 0), (48, 1), (48, 4), (6, 0), (7, 0)])
def test_gather_moves_rows_of_every_alignment(rng, dtype, width, shift):
    table = rng.integers(0, 200, (3, 50, width)).astype(numpy_dtype(dtype))
    index = rng.integers(-50, 50, 70).astype(np.int32)
    found = ops.gather(shifted(table, shift), along(index, 1, table.shape), axis=1, wrap=True)
    assert_equal(found, table[:, index])


def test_gather_reads_reversed_rows_with_an_odd_pitch(rng):
    table = rng.standard_normal((20, 11)).astype(np.float32)
    view = ops.slice(Tensor(table), start=[19, 0], size=[20, 8], step=[-1, 1])
    index = rng.integers(0, 20, 30)
    found = ops.gather(view, along(index, 0, view.shape), axis=0, wrap=False)
    assert_equal(found, table[::-1, :8][index])


@pytest.mark.parametrize(("rows", "bad"), [(3, 3), (3, -4), (3, 2**40), (3, -(2**63)), (0, 0)])
def test_gather_gives_zeros_for_a_bad_index(rows, bad):
    table = Tensor(np.ones((rows, 8), np.float32))
    index = along(np.array([0, bad]), 0, table.shape)
    found = result_of_bad_call(
        f"gather: index {bad} .* size {rows}", lambda: ops.gather(table, index, axis=0, wrap=True)
    )
    assert_equal(found, np.repeat(np.float32([[rows > 0], [0]]), 8, 1))


def skewed_indices(rng, count, limit):
    """Some occur once and some thousands of times, under both of their spellings."""
    index = np.minimum(rng.zipf(2.0, count), limit) - 1
    return np.where(rng.random(count) < 0.5, index, index - limit)


@pytest.mark.parametrize(
    ("dtype", "count", "width", "shift"),
    [
        ("bfloat16", 3000, 16, 0),
        ("bfloat16", 700, 8, 1),
        ("float32", 15000, 1, 0),
        ("float32", 700, 12, 0),
        ("float64", 700, 3, 0),
        ("int8", 700, 32, 0),
        ("bool", 700, 16, 0),
    ],
)
def test_scatter_adds_repeated_rows_and_rounds_once(rng, dtype, count, width, shift):
    table, updates = (small_integers(rng, (rows, width), dtype) for rows in (40, count))
    index = skewed_indices(rng, count, 40)
    expected = table.astype(np.int64)
    np.add.at(expected, index, updates.astype(np.int64))
    operands = Tensor(table), along(index, 0, table.shape), shifted(updates, shift)
    found = ops.scatter(*operands, axis=0, wrap=True, accumulate=True)
    assert_equal(found, expected.astype(table.dtype))


@pytest.mark.parametrize(("dtype", "width"), [("float16", 8), ("int64", 3)])
def test_the_last_of_many_stores_wins(rng, dtype, width):
    table, updates = (rng.integers(0, 2000, (rows, width)).astype(dtype) for rows in (300, 5000))
    index = skewed_indices(rng, 5000, 300)
    operands = Tensor(table), along(index, 0, table.shape), Tensor(updates)
    found = ops.scatter(*operands, axis=0, wrap=True, accumulate=False)
    for row, update in zip(index, updates, strict=True):
        table[row] = update
    assert_equal(found, table)


@pytest.mark.parametrize("index_shape", [(3, 300, 4), (1, 300, 4), (3, 300, 1), (3, 1, 1)])
def test_scatter_keeps_lines_apart(rng, index_shape):
    table, updates = (small_integers(rng, (3, rows, 4), "float32") for rows in (5, 300))
    index = rng.integers(0, 5, index_shape).astype(np.int32)
    places = ops.broadcast_to(Tensor(index), shape=updates.shape)
    found = ops.scatter(Tensor(table), places, Tensor(updates), axis=1, wrap=False, accumulate=True)
    np.add.at(table, (np.arange(3)[:, None, None], places.asnumpy(), np.arange(4)), updates)
    assert_equal(found, table)


@pytest.mark.parametrize("accumulate", [False, True])
def test_scatter_writes_nothing_if_any_index_is_bad(rng, accumulate):
    table = small_integers(rng, (10, 4), "float32")
    index = rng.integers(0, 10, 2500)
    index[-1] = 10
    operands = along(index, 0, table.shape), Tensor(np.full((2500, 4), 9, np.float32))
    x = Tensor(table)
    with pytest.raises(IndexError, match=r"scatter: index 10 .* size 10"):
        _C.in_place.scatter(x, *operands, axis=0, wrap=True, accumulate=accumulate).asnumpy()
    assert_equal(x, table)


def test_a_replayed_scatter_forgets_an_earlier_bad_index():
    @mindcore.jit
    def count(index):
        zeros = ops.broadcast_to(Tensor(np.float32(0)), shape=(4,))
        ones = ops.broadcast_to(Tensor(np.float32(1)), shape=index.shape)
        return ops.scatter(zeros, index, ones, axis=0, wrap=False, accumulate=True)

    for _ in range(4):
        assert_equal(count(Tensor(np.array([3, 1, 3]))), np.float32([0, 1, 0, 2]))
        with pytest.raises(IndexError, match="index 4"):
            count(Tensor(np.array([3, 4, 3]))).asnumpy()


@pytest.mark.parametrize(
    ("shape", "axis", "count"),
    [
        ((9000,), 0, 9000),
        ((2, 4097), 1, 4097),
        ((4500, 3), 0, 7),
        ((11000,), 0, 3000),
        ((700, 5), 1, 5),
        ((4, 100, 9), 1, 60),
        ((3000, 1), 1, 1),
    ],
)
@pytest.mark.parametrize("descending", [False, True])
def test_argsort_is_stable_on_long_and_on_many_lines(rng, shape, axis, count, descending):
    x = rng.integers(-300, 300, shape).astype(np.float32)
    expected = np.argsort(-x if descending else x, axis, kind="stable").take(range(count), axis)
    assert_equal(ops.argsort(Tensor(x), axis=axis, descending=descending, count=count), expected)


@pytest.mark.parametrize(
    "dtype", ["float16", "bfloat16", "float32", "float64", "int8", "int64", "uint16", "uint64"]
)
@pytest.mark.parametrize("descending", [False, True])
def test_argsort_orders_extreme_values(rng, dtype, descending):
    if "float" in dtype:
        values = [-np.inf, -1, -1e-7, -0.0, 0.0, 1e-7, 6e4, np.inf, np.nan, -np.nan]
        ranks = np.array([0, 1, 2, 3, 3, 4, 5, 6, 7, 7])
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values, ranks = [low, low + 1, high // 2, high // 2 + 1, high - 1, high], np.arange(6)
    chosen = rng.integers(0, len(values), 50)
    x = Tensor(np.array(values, numpy_dtype(dtype))[chosen])
    expected = np.argsort(-ranks[chosen] if descending else ranks[chosen], kind="stable")
    assert_equal(ops.argsort(x, axis=0, descending=descending, count=50), expected)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8", "int64"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((20001,), 0), ((3, 4099), 1), ((600, 5), 1), ((2, 150, 37), 1), ((4200, 17), 0)],
)
def test_cumsum_carries_across_segments(rng, dtype, shape, axis):
    x = small_integers(rng, shape, dtype)
    expected = np.cumsum(x.astype(np.int64), axis).astype(x.dtype)
    assert_equal(ops.cumsum(shifted(x, len(shape) - 1), axis=axis), expected)


def test_a_long_cumsum_keeps_its_precision():
    x = np.full(300_000, 0.1, np.float32)
    expected = np.cumsum(x, dtype=np.float64)
    np.testing.assert_allclose(ops.cumsum(Tensor(x), axis=0).asnumpy(), expected, rtol=1e-6)


def test_generators_cover_more_elements_than_the_grid_has_threads():
    size = 4 * 64 * 256 * mindcore.hal.get_device_properties(0).multi_processor_count + 1003
    assert_equal(ops.iota(size=size), np.arange(size))
    state = np.array([-0x123456789ABCDEF, 0x7EDCBA9876543210])
    bits = ops.random_bits(Tensor(state), shape=(size,)).asnumpy().view(np.uint32)
    words = state.view(np.uint32).tolist()
    for block in [*range(0, size // 4, size // 400), size // 4]:
        found = bits[4 * block : 4 * block + 4].tolist()
        assert found == philox_block([block, 0, *words[2:]], words[:2])[: len(found)]
