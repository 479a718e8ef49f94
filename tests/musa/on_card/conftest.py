"""These tests run on whatever MUSA card the process finds: real hardware, or the doubles."""

import os
import sys
import warnings
from pathlib import Path

os.environ.setdefault("MINDCORE_VERIFY_GRAPHS", "1")
os.environ.setdefault("MINDCORE_TEST_DEVICE", "MUSA")
sys.path.append(str(Path(__file__).resolve().parents[2] / "python"))

import pytest

import mindcore


@pytest.fixture(autouse=True)
def _on_the_card():
    """A test must not pass through a quiet fallback to eager mode, or leak its settings."""
    defaults = dict.fromkeys(mindcore.get_context("musa_config"), False)
    mindcore.set_context(device_target="MUSA", musa_config=defaults, unified_memory=False)
    with warnings.catch_warnings():
        warnings.simplefilter("error", mindcore.JitFallbackWarning)
        yield
