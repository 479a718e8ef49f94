"""Finding CANN, telling chips apart, and reporting CANN's errors. Each needs a new process."""

import ctypes.util
import re
import textwrap

import ascend_doubles
import pytest

START = """
import mindcore
from mindcore import Tensor, hal, ops
def attempt(action):
    try:
        print(action())
    except Exception as error:
        print(f"{type(error).__name__}: {error}")
def choose():
    mindcore.set_context(device_target="Ascend")
"""


@pytest.fixture
def printed(on_doubles):
    def run(source, **settings):
        result = on_doubles("-c", START + textwrap.dedent(source), **settings)
        assert (result.returncode, result.violations) == (0, ""), result.stdout
        return result.stdout

    return run


def test_without_cann_the_error_names_the_library_and_the_variable(printed, tmp_path):
    if ctypes.util.find_library("ascendcl"):
        pytest.skip("CANN is installed where the loader finds it")
    nowhere = {"ASCEND_HOME_PATH": tmp_path, "ASCEND_TOOLKIT_HOME": "", "LD_LIBRARY_PATH": ""}
    output = printed("attempt(choose); print(hal.is_available('Ascend'))", variables=nowhere)
    assert re.fullmatch(r"RuntimeError: .*libascendcl\.so.*ASCEND_HOME_PATH.*\nFalse\n", output)


@pytest.mark.parametrize("variable", ["ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "LD_LIBRARY_PATH"])
def test_each_variable_of_set_env_finds_cann(on_doubles, variable):
    home = ascend_doubles.home()
    variables = {"ASCEND_HOME_PATH": "", variable: home / "lib64" if "LD" in variable else home}
    result = on_doubles("-m", "mindcore", "check", "Ascend", variables=variables)
    assert result.returncode == 0, result.stdout
    assert f"found {home}/lib64/libopapi.so" in result.stdout
    assert "Ascend910B3" in result.stdout


def test_an_unknown_chip_is_refused(printed):
    output = printed("attempt(lambda: (choose(), Tensor([1.0]) + 1))", chip="Ascend310P3")
    assert re.match("RuntimeError: .*'Ascend310P3' is not supported", output)


def test_the_first_generation_rounds_float32_products_only_when_allowed(printed):
    source = """
        choose()
        x = Tensor([[1 + 2.0**-20]])
        attempt(lambda: x @ x)
        attempt(lambda: (x.half() @ x.half()).tolist())
        mindcore.set_context(ascend_config={"precision_mode": "allow_fp32_to_fp16"})
        attempt(lambda: (x @ x).tolist())
        attempt(lambda: x.to(mindcore.bfloat16))
    """
    refusal, in_float16, allowed, bfloat16 = printed(source, chip="Ascend910A").splitlines()
    assert re.match("RuntimeError: matmul: the Ascend910A .*allow_fp32_to_fp16", refusal)
    assert in_float16 == allowed == "[[1.0]]"
    assert re.match("NotImplementedError: cast: .*no kernel", bfloat16)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("aclInit", r"CANN cannot start \(error 100000\)"),
        ("aclnnExpGetWorkspaceSize", r"exp: .*aclnnExpGetWorkspaceSize \(error 161002\)"),
        ("aclnnExp", r"exp: .*aclnnExp \(error 161002\)"),
        ("aclrtSynchronizeStream", r"wait for a stream \(error 507015\)"),
    ],
)
def test_errors_carry_the_vendors_code_and_text(printed, call, message):
    output = printed("attempt(lambda: (choose(), ops.exp(Tensor(1.0)).item()))", fails=call)
    assert re.match(f"RuntimeError: .*{message}: EZ9999: a planted failure", output), output


def test_a_full_device_empties_its_cache_and_then_raises(printed):
    source = """
        choose()
        for size in 150_000, 200_000, 300_000, 100:
            attempt(lambda: Tensor(1.0).broadcast_to((size,)).neg()[-1].item())
    """
    first, second, full, last = printed(source, memory_bytes=2**20).splitlines()
    assert first == second == last == "-1.0"
    assert re.match(r"MemoryError: .*allocate 1200000 bytes .*\(error 207001\): EL0004", full)


def test_a_forked_child_is_refused(printed):
    source = """
        import os
        choose()
        x = Tensor([1.0])
        if os.fork() == 0:
            attempt(lambda: x + x)
        else:
            os.wait()
    """
    assert re.search("RuntimeError: .*forked.*'spawn'", printed(source))
