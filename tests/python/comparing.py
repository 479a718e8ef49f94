"""What "the same result" means."""

import numpy as np

# Relative errors, by norm.
TOLERANCES = {"float64": 1e-12, "float32": 1e-5, "float16": 2e-3, "bfloat16": 2e-2}


def assert_same(actual, expected, tolerance=None):
    """Equal shapes, dtypes, integers, NaNs and infinities; other floats within rounding."""
    actual, expected = (
        x.asnumpy() if hasattr(x, "asnumpy") else np.asarray(x) for x in (actual, expected)
    )
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.dtype.name not in TOLERANCES:
        np.testing.assert_array_equal(actual, expected)
        return
    tolerance = tolerance or TOLERANCES[actual.dtype.name]
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite])
    error = np.linalg.norm(actual[finite] - expected[finite])
    assert error <= tolerance * np.linalg.norm(expected[finite]), f"{actual}\nis not\n{expected}"
