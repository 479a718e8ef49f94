"""The real plugin against the doubles of each card.

Every new kernel costs a compile, and the S5000's are mostly those of the GPU's tests. So it gets
the broad ones. docs/devices.md has the commands for the whole operator table.
"""

import re
import shutil
import subprocess

import pytest

ON_CARD = "tests/musa/on_card"
FEATURES = f"{ON_CARD}/test_card_features.py"
TRAINING = f"{ON_CARD}/test_card_training.py"
PYTEST = "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"


def assert_all_ran(output):
    assert re.search(r"^\d+ passed(, \d+ deselected)? in ", output, re.MULTILINE), output


def test_each_operator_and_training_on_the_s5000(passes):
    assert_all_ran(passes("S5000", *PYTEST, ON_CARD, "-k", "not eager"))


def test_the_s4000_with_mcc_and_warps_of_128(passes):
    assert_all_ran(passes("S4000", *PYTEST, FEATURES, "-k", "warps or tf32 or true_or_refused"))


def test_the_s80_without_float64(passes):
    names = "not one_pass and not eager and not gpt"
    output = passes("S80", *PYTEST, "-s", FEATURES, TRAINING, "-k", names)
    assert_all_ran(output)
    assert output.count("has no float64, so it is computed in float32") == 1


def test_clang_14_takes_the_source_as_mtrtc_gets_it(passes, tmp_path):
    """mcc and MTRTC are built on it. MTRTC cannot be told a standard, so this takes an old one."""
    if (clang := shutil.which("clang++-14")) is None:
        pytest.skip("clang++-14 is not installed")
    passes("S5000", *PYTEST, FEATURES, "-k", "warps", sources=tmp_path)
    options = "-x cuda --cuda-device-only -nocudainc -nocudalib -std=c++14 -fsyntax-only -w"
    builtins = "-include", "tests/musa/doubles/clang_builtins.cuh"
    sources = list(tmp_path.glob("*.mu"))
    assert sources
    subprocess.run([clang, *options.split(), *builtins, *sources], check=True)
