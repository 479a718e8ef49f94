"""These tests run on whatever NPU the process finds: real hardware, or the doubles.

`-m "not needs_doubles"` leaves out those that cannot run on hardware.
"""

import ctypes
import os
import sys
import warnings
from pathlib import Path

os.environ.setdefault("MINDCORE_VERIFY_GRAPHS", "1")
sys.path += [str(Path(__file__).resolve().parents[2] / x) for x in ("python", "gpu/on_device")]

import pytest

import mindcore


@pytest.fixture
def calls():
    """Gives how often the doubles' entry point of that name has been called."""
    count = ctypes.CDLL("libascendcl.so").mindcore_double_calls
    count.restype = ctypes.c_int64
    return lambda name: count(name.encode())


@pytest.fixture(autouse=True)
def _on_the_npu():
    exact = {"matmul_allow_hf32": False, "conv_allow_hf32": False, "precision_mode": ""}
    mindcore.set_context(device_target="Ascend", ascend_config=exact)
    with warnings.catch_warnings():
        warnings.simplefilter("error", mindcore.JitFallbackWarning)
        yield
    mindcore.hal.synchronize()
