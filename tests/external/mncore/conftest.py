"""These tests run on the double of MLSDK, or with MINDCORE_MNCORE_DEVICE set on the real one."""

import os
import sys
import warnings
from pathlib import Path

import pytest

import mindcore
from mindcore.common import devices

TESTS = Path(__file__).parents[2]
sys.path.append(str(TESTS / "python"))


@pytest.fixture(scope="session")
def sdk(tmp_path_factory):
    pytest.importorskip("torch")
    if not (devices.BUILT["CPU"].parent / "mncore").is_dir():
        pytest.skip("mindcore was built without MN-Core")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MINDCORE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        if "MINDCORE_MNCORE_DEVICE" not in os.environ:
            doubles = str(TESTS / "mncore" / "doubles")
            patch.syspath_prepend(doubles)
            patch.setenv("PYTHONPATH", doubles, prepend=os.pathsep)
        import mlsdk

        yield mlsdk


@pytest.fixture
def double(sdk):
    """The double, with its counts at zero."""
    if not hasattr(sdk, "counts"):
        pytest.skip("it looks inside the double")
    sdk.counts.clear()
    sdk.compilations.clear()
    return sdk


@pytest.fixture(autouse=True)
def _on_mncore(sdk, tmp_path):
    config = {"codegen_dir": tmp_path, "float_dtype": "float", "resident": True, "options": {}}
    mindcore.set_context(device_target="MN-Core", device_config=config)
    with warnings.catch_warnings():
        warnings.simplefilter("error", mindcore.JitFallbackWarning)
        yield
    mindcore.set_context(device_target="CPU", mode=mindcore.PYNATIVE_MODE)
