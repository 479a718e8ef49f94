"""Linear algebra, which the GPU runs as elementwise steps, beside the CPU's kernels."""

import manual
import numpy as np
import pytest
from comparing import assert_same

import mindcore
from mindcore import _C, Tensor, hal, ops
from mindcore.scipy import linalg

# The first needs two swaps. The second starts with a column of zeros.
MATRICES = np.array([[[1.0, 2, 9], [5, 1, -1], [2, -7, 6]], [[0, 1, 3], [0, 4, 1], [0, 2, 5]]])


@pytest.mark.parametrize(
    "function",
    [
        _C.ops.lu,
        lambda x: ops.qr(x[..., :2], "complete"),
        lambda x: [ops.inverse(x[0])],
        lambda x: [ops.cholesky(x[0] @ x[0].T)],
    ],
    ids=["lu", "qr", "inverse", "cholesky"],
)
def test_the_steps_give_what_the_cpu_does(function):
    x = Tensor(MATRICES)
    for found, expected in zip(function(x), function(x.cpu()), strict=True):
        assert found.device == x.device
        assert_same(found, expected)


def test_an_indefinite_matrix_gives_nan():
    assert np.isnan(ops.cholesky(-ops.ones((1, 1))).item())


def test_what_the_device_lacks_says_to_use_the_cpu():
    for function in (ops.svd, ops.pinv, linalg.eigh):
        with pytest.raises(RuntimeError, match=r"GPU:0 has no kernel.*\.cpu\(\)"):
            function(Tensor(MATRICES))
    with pytest.raises(ValueError, match=r"limit is 256 .*\.cpu\(\)"):
        ops.inverse(Tensor(np.eye(257)))


def test_with_the_fallback_the_cpu_steps_in_between_the_devices_own_kernels():
    def function(x):
        values = ops.svd((x * 2).swapaxes(1, 2), compute_uv=False)
        return ops.cumsum(values + 1, 1) * 3

    x = Tensor(MATRICES)
    expected, compiled = function(x.cpu()), mindcore.jit(function)
    hal.reset_cpu_fallback_counts()
    mindcore.set_context(cpu_fallback=True)
    try:
        for call in [function, *[compiled] * 6]:  # A list without it would be replayed by then.
            found = call(x)
            assert found.device == x.device
            assert_same(found, expected)
    finally:
        mindcore.set_context(cpu_fallback=False)
    with pytest.raises(NotImplementedError, match="no kernel"):
        compiled(x)
    assert hal.cpu_fallback_counts() == {"svd": 7}


def test_the_sample_of_the_fallback_in_the_docs(tmp_path):
    manual.run(manual.samples("docs/devices.md")[0], tmp_path)
