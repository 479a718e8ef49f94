"""Rows for the elementwise ops and casts."""

import math

import numpy as np

from mindcore.selftest.op_table.row import ALL, FLOATS, INTEGERS, NUMBERS, Bad, Random, Row, Sample

# A scalar, a vector tail, several tiles, and nothing.
UNARY_SHAPES = [(), (7,), (3, 5, 131), (0, 3)]
BINARY_SHAPES = [((), ()), ((4, 33), (4, 33)), ((3, 1, 70), (9, 1)), ((2100,), ()), ((0, 3), (3,))]
MISMATCH = Bad(Sample((2, 3), (4,)), ValueError, r"\(2, 3\) and \(4,\)")

erf = np.vectorize(math.erf, otypes=[float])


def unary(name, reference, low=-3, high=3, dtypes=FLOATS):
    samples = [Sample(Random(shape, low, high)) for shape in UNARY_SHAPES]
    errors = [Bad(Sample((2,), (2,)), TypeError, "takes 1 tensors, but got 2")]
    if dtypes is NUMBERS:
        errors.append(Bad(Sample((2,)), TypeError, "Bool", "bool"))
    return Row(name, reference, samples, dtypes, errors)


def binary(name, reference, dtypes, left=(-50, 50), right=(-50, 50), **options):
    samples = [Sample(Random(a, *left), Random(b, *right)) for a, b in BINARY_SHAPES]
    errors = [MISMATCH, Bad(Sample((2,)), TypeError, "needs 2 tensors, but got 1")]
    if "float32" not in dtypes:
        errors.append(Bad(Sample((2,), (2,)), TypeError, "Float32"))
    return Row(name, reference, samples, dtypes, errors, **options)


def comparison(name, reference):
    return binary(name, reference, ALL, (-2, 2), (-2, 2), outputs=lambda _: ["bool"])


ROWS = [
    unary("neg", np.negative, dtypes=NUMBERS),
    unary("abs", np.abs, dtypes=NUMBERS),
    unary("sign", np.sign, dtypes=NUMBERS),
    unary("relu", lambda x: np.maximum(x, 0), dtypes=NUMBERS),
    unary("exp", np.exp),
    unary("expm1", np.expm1),
    unary("log", np.log, 0.1),
    unary("log1p", np.log1p, -0.9),
    unary("sqrt", np.sqrt, 0.1),
    unary("rsqrt", lambda x: 1 / np.sqrt(x), 0.1),
    unary("sin", np.sin, -30, 30),
    unary("cos", np.cos, -30, 30),
    unary("tan", np.tan, -1.4, 1.4),
    unary("asin", np.arcsin, -0.9, 0.9),
    unary("acos", np.arccos, -0.9, 0.9),
    unary("atan", np.arctan),
    unary("tanh", np.tanh),
    unary("sigmoid", lambda x: 1 / (1 + np.exp(-x))),
    unary("erf", erf),
    unary("floor", np.floor),
    unary("ceil", np.ceil),
    unary("round", np.rint),
    unary("trunc", np.trunc),
    binary("add", np.add, ALL),
    binary("sub", np.subtract, NUMBERS),
    binary("mul", np.multiply, ALL),
    binary("div", np.divide, FLOATS, right=(1, 9)),
    binary("floor_div", np.floor_divide, NUMBERS, right=(1, 9)),
    binary("mod", np.mod, NUMBERS, right=(1, 9)),
    binary("pow", np.power, NUMBERS, (0.5, 4), (0, 5)),
    binary("atan2", np.arctan2, FLOATS),
    binary("maximum", np.maximum, ALL),
    binary("minimum", np.minimum, ALL),
    comparison("equal", np.equal),
    comparison("not_equal", np.not_equal),
    comparison("less", np.less),
    comparison("less_equal", np.less_equal),
    comparison("greater", np.greater),
    comparison("greater_equal", np.greater_equal),
    binary("bitwise_and", np.bitwise_and, ("bool", *INTEGERS)),
    binary("bitwise_or", np.bitwise_or, ("bool", *INTEGERS)),
    binary("bitwise_xor", np.bitwise_xor, ("bool", *INTEGERS)),
    binary("shift_left", np.left_shift, INTEGERS, right=(0, 70)),
    binary("shift_right", np.right_shift, INTEGERS, right=(0, 70)),
    Row(
        "where",
        np.where,
        [
            Sample(Random((4, 1, 37), dtype="bool"), (5, 37), ()),
            Sample(Random((0,), dtype="bool"), (2, 0), (1,)),
        ],
        ALL,
        [Bad(Sample((2,), (2,), (2,)), TypeError, "must be Bool, but is Float32")],
    ),
    Row(
        "cast",
        lambda x, dtype: x,
        [Sample((3, 41), dtype=12), Sample((0,), dtype=12)],
        ALL,
        [Bad(Sample((2,), dtype=99), TypeError, "99")],
        outputs=lambda _: ["float64"],
    ),
]
