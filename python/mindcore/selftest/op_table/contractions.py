"""Rows for the ops that einsum is made of."""

import numpy as np

from mindcore.selftest.op_table.row import ALL, NUMBERS, Bad, Row, Sample


def contraction(equation, a_shape, b_shape, **attrs):
    a, b, out = ([ord(x) for x in term] for term in equation.replace("->", ",").split(","))
    return Sample(a_shape, b_shape, a_modes=a, b_modes=b, out_modes=out, **attrs)


def contract(a, b, a_modes, b_modes, out_modes, workspace_limit=None):
    terms = ("".join(map(chr, modes)) for modes in (a_modes, b_modes, out_modes))
    return np.einsum("{},{}->{}".format(*terms), a, b)


def diagonal(x, axes):
    labels = list(range(x.ndim))
    first, second = sorted(labels[axis] for axis in axes)
    labels[second] = first
    return np.einsum(x, labels, labels[:second] + labels[second + 1 :])


ROWS = [
    Row(
        "contract",
        contract,
        [
            contraction("ij,jk->ki", (5, 7), (7, 3)),
            contraction("mhkn,ukvh->munv", (3, 2, 4, 5), (2, 4, 3, 2), workspace_limit=2**30),
            contraction("bi,bi->b", (4, 9), (4, 9)),
            contraction("ij,->ji", (3, 1), ()),
            contraction("ij,jk->ik", (3, 0), (0, 4)),
            contraction("ij,jk->ik", (0, 3), (3, 4)),
        ],
        NUMBERS,
        [
            Bad(contraction("ij,jk->ik", (2, 3), (4, 5)), ValueError, r"\(3,\) in a, but \(4,\)"),
            Bad(contraction("ij,j->i", (2,), (2,)), ValueError, r"axes of the shape \(2,\)"),
            Bad(contraction("ij,j->", (2, 2), (2,)), ValueError, "105 is only in a_modes"),
            Bad(contraction("i,i->k", (2,), (2,)), ValueError, "107 is only in out_modes"),
            Bad(contraction("ii,i->", (2, 2), (2,)), ValueError, "105 is twice in a_modes"),
            Bad(contraction("i,i->", (2,), (2,)), TypeError, "Bool", "bool"),
        ],
    ),
    Row(
        "diagonal",
        diagonal,
        [Sample((4, 4), axes=(0, 1)), Sample((3, 2, 3), axes=(-1, 0)), Sample((0, 0), axes=(0, 1))],
        ALL,
        [
            Bad(Sample((2, 3), axes=(0, 1)), ValueError, r"\(2, 3\) are not two of one size"),
            Bad(Sample((2, 2), axes=(0,)), ValueError, "not two"),
        ],
    ),
]
