"""`python -m mindcore port`."""

import sys

import pytest

from mindcore import __main__ as command_line
from mindcore.commands import port


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    """Gives the command's status, and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mindcore", "port", *arguments])
        try:
            status = command_line.main()
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("cuda", "musa"),
    [
        ("#include <cuda_runtime.h>", "#include <musa_runtime.h>"),
        ('# include "cuda.h"', '# include "musa.h"'),
        ("__nv_bfloat162 a; nv_bfloat16 b;", "__mt_bfloat162 a; mt_bfloat16 b;"),
        ("#if defined(__CUDACC__) && __CUDACC_RTC__", "#if defined(__MUSACC__) && __MUSACC_RTC__"),
        ("cuComplex z = make_cuFloatComplex(1, 2);", "muComplex z = make_muFloatComplex(1, 2);"),
        ("f(1'000, nv_bfloat16('\"'), curand(s))", "f(1'000, mt_bfloat16('\"'), murand(s))"),
    ],
)
def test_names_are_translated(cuda, musa):
    assert port.translate(cuda) == (musa, [])


@pytest.mark.parametrize(
    "source",
    [
        "// asm \\\n __nv_bfloat16",
        "/* cudaMalloc\n double */ int cube, my_nv_bfloat16, current;",
        'printf("a \\" __CUDA_ARCH__", R"x(" asm )" )x");',
        "/* never closed: asm",
        "#include <math.h>\nint i = threadIdx.x % 320;",
    ],
)
def test_comments_literals_and_other_names_stay(source):
    assert port.translate(source) == (source, [])


def test_what_is_left_is_listed_by_line(run, tmp_path):
    lines = {
        "#include <mma.h>": "mma.h",
        "#include <cuda_fp16.h>": "cuda_fp16.h",
        "#if __CUDA_ARCH__ >= 800": "__CUDA_ARCH__",
        'asm volatile("trap;");': "asm",
        "x += __shfl_down_sync(~0u, x, 16) + __shfl_down_sync(~0u, x, 8);": "__shfl_down_sync",
        "int lane = threadIdx.x & 31;": "threadIdx.x & 31",
        "k<<<1, 1>>>();": "<<<",
        "cublasSgemm(h);": "cublasSgemm",
    }
    (tmp_path / "k.cu").write_text("/*\n*/\n" + "\n".join(lines))
    status, output = run("k.cu")
    listed = [line.split(": ")[:2] for line in output.splitlines() if line.startswith("k.mu:")]
    assert listed == [[f"k.mu:{i}", name] for i, name in enumerate(lines.values(), 3)]
    assert status == 1
    assert "<musa_fp16.h>\n#if __MUSA_ARCH__ >= 800" in (tmp_path / "k.mu").read_text()


def test_other_bytes_are_kept_and_no_file_is_lost(run, tmp_path):
    source, output = tmp_path / "k.cu", tmp_path / "k.mu"
    source.write_bytes(b"// \xd6\xd0\xce\xc4\r\nnv_bfloat16 x;\r\n")
    output.write_text("mine")
    assert "k.mu exists" in run("k.cu")[1]
    assert "is the source itself" in run("k.cu", "-o", "./k.cu", "--force")[1]
    assert output.read_text() == "mine"
    assert run("k.cu", "--force") == (0, "wrote k.mu; left to do by hand: nothing\n")
    assert output.read_bytes() == source.read_bytes().replace(b"nv_", b"mt_")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent.cu", "No such file"), (".", "Is a directory"), ("large.cu", "up to 16 MiB")],
)
def test_a_bad_source_is_refused(run, tmp_path, name, cause):
    (tmp_path / "large.cu").write_bytes(b" " * (port.MOST_BYTES + 1))
    status, output = run(name)
    assert (status, cause in output) == (2, True)
    assert not list(tmp_path.glob("*.mu"))
