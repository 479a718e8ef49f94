"""Rows for the functions of linear algebra."""

import numpy as np

from function_table.row import differing_row, f32, ints, row
from mindcore.selftest.op_table.linear_algebra import lu, svd

a = f32([[[1, 4, 2], [5, 1, -1], [2, -3, 6]], [[3, 1, 0], [-1, 4, 1], [0.5, 2, 5]]])
b, tall = a[..., :2] / 2 + 1, f32([[4, 1], [1, 3], [-2, 0.5], [1, 1]])
definite = a @ a.swapaxes(1, 2)
factor = np.linalg.cholesky(definite)
packed, swaps, order = lu(a)
pivots = ints(swaps + 1)

row("cholesky", factor, definite)
row("cholesky", factor[0].T, definite[0], upper=True)
row("cholesky_solve", np.linalg.solve(definite, b), b, factor)
row("cholesky_solve", np.linalg.solve(definite[0], b[0]), b[0], factor[0].T.copy(), upper=True)
row("cholesky_inverse", np.linalg.inv(definite[0]), factor[0])
row("inverse", np.linalg.inv(a), a)
row("matrix_solve", np.linalg.solve(a, b), a, b)
row("matrix_solve", np.linalg.solve(a[0].T, b[0]), a[0], b[0], adjoint=True)
row("det matrix_determinant", np.linalg.det(a), a)
row("slogdet log_matrix_determinant", tuple(np.linalg.slogdet(a)), a)
row("logdet", np.log(np.linalg.det(definite)), definite)
row("matrix_power", np.linalg.matrix_power(a / 4, 5), a / 4, 5)
row("matrix_power", np.linalg.matrix_power(a, -2), a, -2)
row("matrix_power", ints([[1, 0], [0, 1]]), ints([[1, 2], [3, 4]]), 0)
row("qr", tuple(np.linalg.qr(tall)), tall)
row("qr", tuple(np.linalg.qr(tall.T)), tall.T.copy(), "complete")
row("svd", np.linalg.svd(a, compute_uv=False), a, compute_uv=False)
row("svd", tuple(map(f32, svd(a, complete=False))), a)
row("pinv", np.linalg.pinv(tall), tall)
differing_row(
    "MindSpore gives the wrong shape for a batch", "pinv", np.linalg.inv(definite), definite,
    hermitian=True,
)  # fmt: skip
row("lstsq", np.linalg.pinv(tall) @ tall[::-1], tall, tall[::-1].copy())
row("lu_solve", np.linalg.solve(a, b), b, packed, pivots)
row(
    "lu_unpack",
    (f32(np.eye(3)[order].swapaxes(1, 2)), f32(np.tril(packed, -1) + np.eye(3)), np.triu(packed)),
    packed,
    pivots,
)
