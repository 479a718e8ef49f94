"""Rows for factorisations. They are small, since a GPU compiles kernels for each column."""

import numpy as np

from mindcore.selftest.op_table.row import Bad, Random, Row, Sample

WIDE = ("float32", "float64")


class Dominant(Random):
    """Far from singular, with distinct eigenvalues that are positive."""

    def draw(self, rng, dtype):
        diagonal = np.eye(*self.shape[-2:]) * (10 + 10 * np.arange(self.shape[-1]))
        return (super().draw(rng, dtype) + diagonal).astype(dtype)


def each_matrix(function):
    def apply(a, *others, **attrs):
        if a.ndim == 2:
            return function(a, *others, **attrs)
        results = [function(*parts, **attrs) for parts in zip(a, *others, strict=True)]
        return tuple(map(np.stack, zip(*results, strict=True)))

    return apply


def triangular_solve(a, b, lower, checked):
    return np.linalg.solve(np.tril(a) if lower else np.triu(a), b)


@each_matrix
def lu(a):
    a, swaps, order = a.copy(), np.arange(len(a)), np.arange(len(a))
    for k in range(len(a)):
        swaps[k] = best = k + np.abs(a[k:, k]).argmax()
        a[[k, best]], order[[k, best]] = a[[best, k]], order[[best, k]]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return a, swaps, order


def signs_of_largest(vectors):
    return np.array([np.sign(x[np.abs(x).argmax()]) for x in vectors.T])


@each_matrix
def eigh(a):
    values, vectors = np.linalg.eigh(a)
    return values, vectors * signs_of_largest(vectors)


@each_matrix
def svd(a, complete):
    u, s, v = np.linalg.svd(a, complete)
    return s, u * signs_of_largest(u), v.T * signs_of_largest(u)


def bad_matrices(**attrs):
    return [
        Bad(Sample((3,), **attrs), ValueError, r"matrices, but got the shape \(3,\)"),
        Bad(Sample((2, 2), **attrs), TypeError, "Float32 or Float64", "float16"),
    ]


NOT_SQUARE = [Bad(Sample((2, 3)), ValueError, r"square matrices, but got the shape \(2, 3\)")]
LOWER = {"lower": True, "checked": True}

ROWS = [
    Row(
        "triangular_solve",
        triangular_solve,
        [
            Sample(Dominant((2, 2, 2)), (2, 2, 2), **LOWER),
            Sample((0, 0), (0, 2), lower=False, checked=False),
        ],
        WIDE,
        [Bad(Sample((2, 2), (3, 1), **LOWER), ValueError, r"\(3, 1\) does not fit")],
    ),
    Row(
        "lu",
        lu,
        [Sample((2, 2, 2)), Sample((0, 0))],
        WIDE,
        NOT_SQUARE,
        lambda dtype: [dtype, "int64", "int64"],
    ),
    Row(
        "cholesky",
        np.linalg.cholesky,
        [Sample(Dominant((2, 2, 2))), Sample((0, 0))],
        WIDE,
        NOT_SQUARE,
    ),
    Row(
        "qr",
        lambda a, complete: tuple(np.linalg.qr(a, "complete" if complete else "reduced")),
        [Sample(Dominant((2, 2, 2)), complete=False), Sample((0, 2), complete=True)],
        WIDE,
        bad_matrices(complete=False),
        lambda dtype: [dtype] * 2,
    ),
    Row(
        "eigh",
        eigh,
        [Sample(Dominant((2, 4, 4))), Sample((0, 0))],
        WIDE,
        NOT_SQUARE + bad_matrices(),
        lambda dtype: [dtype] * 2,
        needs_cpu=True,
    ),
    Row(
        "svd",
        svd,
        [
            Sample(Dominant((2, 4, 3)), complete=False),
            Sample(Dominant((2, 4)), complete=False),
            Sample(Dominant((3, 3)), complete=True),
            Sample((0, 2), complete=False),
        ],
        WIDE,
        bad_matrices(complete=False),
        lambda dtype: [dtype] * 3,
        needs_cpu=True,
    ),
]
