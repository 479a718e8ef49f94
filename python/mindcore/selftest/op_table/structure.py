"""Rows for views, reductions, indexing and generators."""

import math

import numpy as np

from mindcore.selftest.op_table.row import ALL, NUMBERS, Bad, Random, Row, Sample


def window(start, size, step):
    return np.ix_(*[a + c * np.arange(b) for a, b, c in zip(start, size, step, strict=True)])


def update_slice(x, update, start, step):
    result = x.copy()
    result[window(start, update.shape, step)] = update
    return result


def scatter(x, index, updates, axis, wrap, accumulate):
    result = x.copy()
    for position in np.ndindex(index.shape):
        target = list(position)
        target[axis] = index[position]
        old = result[tuple(target)]
        result[tuple(target)] = np.add(old, updates[position]) if accumulate else updates[position]
    return result


def argsort(x, axis, descending, count):
    keys = x.astype(np.float64)
    order = np.argsort(-keys if descending else keys, axis, kind="stable")
    return order.take(range(count), axis)


def philox(state, shape):
    """Philox-4x32-10. test_op_table.py checks this against the authors' published answers."""
    seed, stream = (int(word) % 2**64 for word in state)
    words = []
    for block in range(-(-math.prod(shape) // 4)):
        words += philox_block([block, 0, stream % 2**32, stream >> 32], [seed % 2**32, seed >> 32])
    return np.array(words[: math.prod(shape)], np.uint32).view(np.int32).reshape(shape)


def philox_block(counter, key):
    for _ in range(10):
        high0, low0 = divmod(0xD2511F53 * counter[0], 2**32)
        high1, low1 = divmod(0xCD9E8D57 * counter[2], 2**32)
        counter = [high1 ^ counter[1] ^ key[0], low1, high0 ^ counter[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return counter


def indices(shape, low, high, dtype="int64"):
    return Random(shape, low, high, dtype)


def unchanged(name, **options):
    errors = [Bad(Sample(), TypeError, "needs 1 tensors")]
    return Row(name, lambda x: x, [Sample((3, 4)), Sample((0,))], ALL, errors, **options)


BAD_AXIS = r"axis 2 is out of range for the shape \(2, 3\)"
# Rows, columns, both at once, long rows, tall columns, everything, and no axis.
REDUCTIONS = [
    ((5, 37), (1,)),
    ((37, 5), (0,)),
    ((3, 4, 5, 8), (0, -2)),
    ((3, 4, 9), (0, 2)),
    ((2, 5000), (-1,)),
    ((5000, 8), (0,)),
    ((40, 1100), (0,)),
    ((70, 600), (0, 1)),
    ((3, 1), (1,)),
    ((), ()),
    ((0, 3), (1,)),
]


def reduction(name, reference, low=-3, high=3, longest=math.inf):
    shapes = [(s, axes) for s, axes in REDUCTIONS if math.prod(s) <= longest]
    errors = [
        Bad(Sample((2, 3), axes=(2,)), ValueError, BAD_AXIS),
        Bad(Sample((2, 3), axes=(1, -1)), ValueError, "twice"),
        Bad(Sample((2, 3)), TypeError, "'axes' is missing"),
    ]
    if reference in (np.max, np.min):
        errors.append(Bad(Sample((0, 3), axes=(0,)), ValueError, "no element"))
    else:
        shapes += [((0, 3), (0,)), ((3, 0), (1,))]
    samples = [Sample(Random(shape, low, high), axes=axes) for shape, axes in shapes]
    return Row(name, lambda x, axes: reference(x, axes, keepdims=True), samples, ALL, errors)


def position(name, reference):
    with_nan = np.array([[1, np.nan, 5, np.nan], [2, 2, 1, 1]], np.float32)
    return Row(
        name,
        lambda x, axis: reference(x, axis, keepdims=True),
        [
            Sample((4, 70), axis=-1),
            Sample((70, 4), axis=0),
            Sample(with_nan, axis=1),
            Sample((0, 2), axis=1),
        ],
        ALL,
        [
            Bad(Sample((2, 3), axis=2), ValueError, BAD_AXIS),
            Bad(Sample((2, 0), axis=1), ValueError, "no element"),
        ],
        outputs=lambda _: ["int64"],
    )


ROWS = [
    unchanged("identity"),
    unchanged("copy"),
    unchanged("barrier"),
    Row(
        "recompute_mark",
        lambda opens: np.zeros(0, bool),
        [Sample(opens=False)],
        ["bool"],
        [Bad(Sample(), TypeError, "opens")],
    ),
    unchanged("stop_gradient", differentiable=False),
    Row(
        "reshape",
        lambda x, shape: x.reshape(shape),
        [
            Sample((2, 3, 4), shape=(-1, 2, 1, 2)),
            Sample((4, 6), shape=(6, 4)),
            Sample((0, 3), shape=(3, 0)),
        ],
        ALL,
        [
            Bad(Sample((2, 3), shape=(4, -1)), ValueError, r"6 elements .* \(4, -1\)"),
            Bad(Sample((2, 3), shape=(-1, -1)), ValueError, "more than one -1"),
            Bad(Sample((2, 3), shape=(-2, -3)), ValueError, "negative"),
            Bad(Sample((1,), shape=(1,) * 13), ValueError, "at most 12 axes"),
            Bad(Sample((2, 3), shape=(2.0, 3)), TypeError, "takes ints"),
        ],
    ),
    Row(
        "transpose",
        lambda x, permutation: x.transpose(permutation),
        [
            Sample((2, 3, 4), permutation=(-1, 0, 1)),
            Sample((70, 90), permutation=(1, 0)),
            Sample((0, 2), permutation=(1, 0)),
        ],
        ALL,
        [Bad(Sample((2, 3), permutation=(0,)), ValueError, "not a permutation")],
    ),
    Row(
        "broadcast_to",
        np.broadcast_to,
        [Sample((3, 1), shape=(2, 3, 4)), Sample((1,), shape=(0,))],
        ALL,
        [
            Bad(
                Sample((2, 3), shape=(4, 3)), ValueError, r"\(2, 3\) does not broadcast to \(4, 3\)"
            ),
            Bad(Sample((1,), shape=(2**40, 2**40)), MemoryError, r"2\*\*56"),
        ],
    ),
    Row(
        "slice",
        lambda x, start, size, step: x[window(start, size, step)],
        [
            Sample((6, 7), start=(1, 6), size=(3, 3), step=(2, -2)),
            Sample((6,), start=(6,), size=(0,), step=(1,)),
        ],
        ALL,
        [
            Bad(
                Sample((4,), start=(2,), size=(3,), step=(1,)),
                IndexError,
                r"leaves the shape \(4,\)",
            ),
            Bad(Sample((4,), start=(0,), size=(3,), step=(2**62,)), IndexError, "leaves the shape"),
            Bad(Sample((4,), start=(0,), size=(3,), step=(0,)), ValueError, "zero"),
        ],
    ),
    reduction("reduce_sum", np.sum, 0, 1.5),
    reduction("reduce_prod", np.prod, 0.6, 1.5, longest=500),
    reduction("reduce_max", np.max, -100, 100),
    reduction("reduce_min", np.min, -100, 100),
    position("argmax", np.argmax),
    position("argmin", np.argmin),
    Row(
        "cumsum",
        np.cumsum,
        [Sample((3, 40), axis=-1), Sample((4, 5, 6), axis=1), Sample((0, 2), axis=0)],
        ALL,
        [Bad(Sample((2, 3), axis=2), ValueError, BAD_AXIS)],
        outputs=lambda dtype: ["int64" if dtype == "bool" else dtype],
    ),
    Row(
        "update_slice",
        update_slice,
        [
            Sample((6, 7), (3, 3), start=(1, 6), step=(2, -2)),
            Sample((5,), (5,), start=(0,), step=(1,)),
            Sample((5,), (0,), start=(5,), step=(1,)),
        ],
        ALL,
        [Bad(Sample((4,), (3,), start=(2,), step=(1,)), IndexError, "leaves the shape")],
    ),
    Row(
        "gather",
        lambda x, index, axis, wrap: np.take_along_axis(x, index.astype(np.int64), axis),
        [
            Sample((4, 5), indices((4, 9), -5, 5), axis=1, wrap=True),
            Sample((4, 3, 2), indices((6, 3, 2), 0, 4, "int32"), axis=0, wrap=False),
            Sample((4,), indices((3,), 0, 4, "uint8"), axis=0, wrap=False),
            Sample((0, 2), indices((0, 2), 0, 1), axis=0, wrap=False),
        ],
        ALL,
        [
            Bad(Sample((4,), np.array([1, 4]), axis=0, wrap=True), IndexError, "index 4 .* size 4"),
            Bad(Sample((4,), np.array([-5]), axis=0, wrap=True), IndexError, "index -5"),
            Bad(Sample((4,), np.array([-1]), axis=0, wrap=False), IndexError, "index -1"),
            Bad(
                Sample((4,), np.array([2**64 - 1], np.uint64), axis=0, wrap=True),
                IndexError,
                "index",
            ),
            Bad(Sample((0,), np.array([0]), axis=0, wrap=True), IndexError, "size 0"),
            Bad(Sample((4,), (2,), axis=0, wrap=True), TypeError, "integer dtype"),
            Bad(Sample((4, 2), np.zeros((1, 3), int), axis=0, wrap=True), ValueError, r"\(1, 3\)"),
        ],
    ),
    Row(
        "scatter",
        scatter,
        [
            Sample((4, 5), indices((4, 9), -5, 5), (4, 9), axis=1, wrap=True, accumulate=True),
            Sample(
                (4, 5), indices((7, 5), 0, 4, "int32"), (7, 5), axis=0, wrap=False, accumulate=False
            ),
            Sample((4,), indices((0,), 0, 4), (0,), axis=0, wrap=False, accumulate=True),
        ],
        ALL,
        [
            Bad(
                Sample((4,), np.array([4]), (1,), axis=0, wrap=True, accumulate=False),
                IndexError,
                "index 4",
            ),
            Bad(
                Sample((4,), np.array([0]), (2,), axis=0, wrap=True, accumulate=False),
                ValueError,
                "do not match",
            ),
        ],
    ),
    Row(
        "concat",
        lambda *parts, axis: np.concatenate(parts, axis),
        [
            Sample((2, 3), (2, 0), (2, 5), axis=-1),
            Sample((2, 3), axis=0),
            Sample((0,), (0,), axis=0),
        ],
        ALL,
        [Bad(Sample((2, 3), (3, 3), axis=1), ValueError, r"\(2, 3\) and \(3, 3\)")],
    ),
    Row(
        "argsort",
        argsort,
        [
            Sample((3, 50), axis=-1, descending=False, count=50),
            Sample((50, 3), axis=0, descending=True, count=4),
            Sample(np.array([2, np.nan, -np.inf, 2]), axis=0, descending=False, count=4),
            Sample((0, 3), axis=0, descending=True, count=0),
        ],
        NUMBERS,
        [Bad(Sample((2, 3), axis=1, descending=True, count=4), ValueError, "cannot take 4")],
        outputs=lambda _: ["int64"],
    ),
    Row(
        "iota",
        lambda size: np.arange(0, size),
        [Sample(size=5), Sample(size=20_000), Sample(size=0)],
        ["int64"],
        [Bad(Sample(size=-1), ValueError, "negative")],
    ),
    Row(
        "random_bits",
        philox,
        [Sample(np.array([-7, 2**40 + 3]), shape=(3, 47)), Sample(np.array([0, 0]), shape=(0,))],
        ["int32"],
        [Bad(Sample((2,), shape=(3,)), TypeError, "state must be Int64")],
    ),
]
