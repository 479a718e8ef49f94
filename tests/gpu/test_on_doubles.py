"""The real GPU plugin against the doubles, and every kernel that it made under the real NVRTC."""

import os
from xml.etree import ElementTree

import pytest
import real_nvrtc

OP_TABLE = "tests/python/test_op_table.py"
ON_DEVICE = "tests/gpu/on_device"


@pytest.fixture
def check_suite(on_doubles, toolkit, tmp_path):
    """Runs pytest against the doubles, and then compiles every source that the run made."""

    def check(*arguments, **settings):
        report, sources = tmp_path / "report.xml", tmp_path / "sources"
        options = ["-q", "--tb=short", f"-n{len(os.sched_getaffinity(0))}", f"--junitxml={report}"]
        result = on_doubles("-m", "pytest", *options, *arguments, sources=sources, **settings)
        assert result.returncode == 0, result.stdout
        assert not result.violations, result.violations
        assert ElementTree.parse(report).find(".//skipped") is None, result.stdout
        failures = real_nvrtc.failures(toolkit, sources)
        assert not failures, f"{len(failures)} sources fail:\n\n" + "\n\n".join(failures[:5])

    return check


def test_the_operator_table(check_suite):
    check_suite(OP_TABLE)


def test_every_candidate_of_the_autotuner(check_suite):
    check_suite("tests/python/test_tuning.py")


def test_the_profiler(check_suite):
    check_suite("tests/python/test_profiler.py")


def test_the_tests_that_also_run_on_hardware(check_suite):
    check_suite(ON_DEVICE)


def test_training_with_the_allocator_that_users_get(check_suite, monkeypatch):
    monkeypatch.setenv("MINDCORE_GPU_EXACT_ALLOCATIONS", "0")
    check_suite(f"{ON_DEVICE}/test_model_training.py")


def test_reductions_with_a_warp_of_128(check_suite):
    names = "reduc or argm or softmax or norm or cumsum or sort or cross_entropy"
    check_suite(OP_TABLE, ON_DEVICE, "-k", f"({names}) and (float32 or on_device)", warp_size=128)


def test_control_flow_and_threads(check_suite):
    names = ("control_flow", "jit_branches", "jit_threads")
    check_suite(*(f"tests/python/test_{name}.py" for name in names))
