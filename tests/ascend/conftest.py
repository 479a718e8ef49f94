from xml.etree import ElementTree

import ascend_doubles
import pytest

from mindcore.common import devices

# These need an NPU or the doubles in their own process. test_ascend_suites.py starts one for them.
collect_ignore = ["on_device", "doubles"]


@pytest.fixture
def on_doubles():
    """`ascend_doubles.run`."""
    if "Ascend" not in devices.BUILT or ascend_doubles.home() is None:
        pytest.skip("the Ascend back end and its doubles are not built: run `bash build.sh --test`")
    return ascend_doubles.run


@pytest.fixture
def passes(on_doubles, tmp_path):
    """Runs pytest against the doubles. Nothing may fail or be skipped."""

    def check(*arguments, **settings):
        report = tmp_path / "report.xml"
        options = "-q", "--tb=short", "-pno:cacheprovider", f"--junitxml={report}"
        result = on_doubles("-m", "pytest", *options, *arguments, **settings)
        assert (result.returncode, result.violations) == (0, ""), result.stdout
        assert ElementTree.parse(report).find(".//skipped") is None, result.stdout

    return check
