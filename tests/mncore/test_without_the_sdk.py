"""What a machine without MLSDK sees. tests/external/mncore has the tests that need PyTorch."""

import os
import subprocess
import sys

import pytest

from mindcore.common import devices

pytestmark = pytest.mark.skipif(
    not (devices.BUILT["CPU"].parent / "mncore").is_dir(),
    reason="mindcore was built without MN-Core",
)

PROGRAM = """
import sys
import mindcore

assert not {"torch", "mlsdk", "mindcore.graph_back_ends"} & set(sys.modules)
assert not mindcore.hal.is_available("MN-Core")
try:
    mindcore.set_context(device_target="MN-Core")
except RuntimeError as error:
    print(error)
assert mindcore.get_context("device_target") == "CPU"
"""
ABSENT = "raise ModuleNotFoundError('it is not installed')"


@pytest.mark.parametrize(
    ("modules", "cause"),
    [
        ({"mlsdk": ABSENT}, "cannot import the module mlsdk"),
        ({"mlsdk": "raise OSError('libgpfn3.so is missing')"}, "libgpfn3.so is missing"),
        ({"mlsdk": "Client = None"}, "PyPI's package of that name is unrelated"),
        ({"mlsdk": "MNDevice = None", "torch": ABSENT}, "cannot import the module torch"),
    ],
)
def test_set_context_names_the_module_and_the_variable(tmp_path, modules, cause):
    for name, text in modules.items():
        (tmp_path / f"{name}.py").write_text(text)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    printed = subprocess.check_output(
        [sys.executable, "-c", PROGRAM], env={**os.environ, "PYTHONPATH": path}, text=True
    )
    assert cause in printed
    assert "PYTHONPATH" in printed
