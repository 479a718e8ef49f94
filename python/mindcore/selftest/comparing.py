"""What "the same result" means."""

from __future__ import annotations

from typing import Any

import numpy as np

# Relative errors, by norm.
TOLERANCES = {"float64": 1e-12, "float32": 1e-5, "float16": 2e-3, "bfloat16": 2e-2}


def difference(actual: Any, expected: Any, tolerance: float | None = None) -> str | None:
    """None for equal shapes, dtypes, integers, NaNs and infinities, and floats within rounding."""
    actual, expected = (
        x.asnumpy() if hasattr(x, "asnumpy") else np.asarray(x) for x in (actual, expected)
    )
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"it is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    if actual.dtype.name not in TOLERANCES:
        return _inequality(actual, expected)
    tolerance = tolerance or TOLERANCES[actual.dtype.name]
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(expected)
    error, size = (np.linalg.norm(x) for x in (actual[finite] - expected[finite], expected[finite]))
    if error <= tolerance * size:
        return _inequality(actual[~finite], expected[~finite])
    return f"the relative error is {error / size if size else np.inf:.1e}, above {tolerance:.0e}"


def _inequality(actual: Any, expected: Any) -> str | None:
    differs = (actual != expected) & ((actual == actual) | (expected == expected))  # NaN is NaN.
    if not differs.any():
        return None
    return f"it has {actual[differs][0]} for {expected[differs][0]} ({differs.sum()} such)"
