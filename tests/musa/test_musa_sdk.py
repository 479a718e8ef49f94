"""Finding the SDK, its errors, and the doubles' own rules."""

import re
import shutil

import pytest

START = """
import mindcore, numpy as np
mindcore.set_context(device_target="MUSA")
x = mindcore.Tensor(np.float32([[1, 2], [3, 4]]))
"""


def assert_raises(result, message):
    assert (result.returncode, result.violations) == (1, ""), result.stdout
    assert re.search(message, result.stdout, re.DOTALL), result.stdout


def test_an_absent_sdk_is_named_with_the_variable_to_set(on_card):
    if shutil.which("mcc"):
        pytest.skip("this machine has a MUSA SDK")
    parts = "libmusa.so.1", "libmublas.so.1", "mcc"
    each = ".*".join(f"{part}[^\n]*set MUSA_HOME" for part in parts)
    assert_raises(
        on_card("S80", "-c", START, without=parts), f"set_context.*RuntimeError: .*{each}"
    )


def test_check_lists_what_it_found(passes, monkeypatch):
    output = passes("S5000", "-m", "mindcore", "check", "MUSA", without=["mcc"])
    for part in ("libmusa.so.1", "libmublas.so.1", "libmtrtc.so", "libmccl.so.2"):
        assert re.search(f"found .*/sdk/lib/{part}\n", output), output
    monkeypatch.setenv("MINDCORE_MUSA_MTRTC", "0")
    assert "/sdk/bin/mcc\n" in passes("S5000", "-m", "mindcore", "check", "MUSA")


@pytest.mark.parametrize(
    ("card", "settings", "message"),
    [
        ("S80", {"device_count": 0}, r"cannot start: MUSA_ERROR_NO_DEVICE \(error 100\)"),
        ("S80", {"musa_fails": "compile"}, r"mcc cannot compile .*\(status 1\).*planted"),
        ("S5000", {"musa_fails": "compile"}, r"MTRTC_ERROR_COMPILATION \(error 6\).*planted"),
        ("S5000", {"musa_fails": "muModuleLoadData"}, r"MUSA_ERROR_INVALID_IMAGE \(error 200\)"),
        (
            "S5000",
            {"musa_fails": "mublasSgemmStridedBatched"},
            r"muBLAS cannot multiply: MUBLAS_STATUS_INTERNAL_ERROR \(error 6\)",
        ),
    ],
)
def test_the_vendors_errors_come_with_code_and_text(on_card, card, settings, message):
    assert_raises(on_card(card, "-c", START + "-(x @ x)", **settings), f"RuntimeError: .*{message}")


def test_unified_memory_exceeds_the_cards_own(on_card, passes):
    large = "assert mindcore.Tensor(np.ones(2**22, np.float32))[-1].item() == 1"
    unified = f"{START}mindcore.set_context(unified_memory=True)\n{large}"
    assert_raises(on_card("S5000", "-c", START + large, memory_bytes=2**23), "MemoryError")
    passes("S5000", "-c", unified, memory_bytes=2**23)
    assert_raises(on_card("S80", "-c", unified), "NotImplementedError: .*has no unified memory")


def test_an_old_sdk_keeps_true_float32(passes):
    program = """
mindcore.set_context(musa_config={"matmul_allow_tf32": True})
eye = mindcore.Tensor(np.float32(np.eye(2) * (1 + 2**-16)))
assert (x @ eye).tolist()[0][0] == 1 + 2**-16
"""
    passes("S4000", "-c", START + program, driver_version=30100)


def test_the_doubles_refuse_what_only_cuda_takes(on_card):
    program = """
import ctypes as c, os
mu, blas, rtc = (c.CDLL(os.environ["MUSA_HOME"] + f"/lib/lib{x}")
                 for x in ("musa.so.1", "mublas.so.1", "mtrtc.so"))
assert not hasattr(mu, "muMemAlloc") and not hasattr(mu, "muGraphLaunch")
context, handle, program, one = c.c_void_p(), c.c_void_p(), c.c_void_p(), c.byref(c.c_float(1))
mu.muInit(0), mu.muDevicePrimaryCtxRetain(c.byref(context), 0), mu.muCtxPushCurrent_v2(context)
blas.mublasCreate(c.byref(handle))
matrix = None, 1, c.c_int64(1)
assert blas.mublasSgemmStridedBatched(handle, 0, 0, 1, 1, 1, one, *matrix, *matrix, one, *matrix, 1)
rtc.mtrtcCreateProgram(c.byref(program), b"", b"k.mu", 0, None, None)
assert rtc.mtrtcCompileProgram(program, 1, (c.c_char_p * 1)(b"--std=c++17"))
rtc.mtrtcCreateProgram(c.byref(program), b"double x;", b"k.mu", 0, None, None)
assert rtc.mtrtcCompileProgram(program, 1, (c.c_char_p * 1)(b"--gpu-architecture=mp_21"))
"""
    result = on_card("S5000", "-c", program)
    assert result.returncode == 0, result.stdout
    for rule in ("not 111, 112 or 113", "rejects --std=c++17", "uses float64"):
        assert rule in result.violations
