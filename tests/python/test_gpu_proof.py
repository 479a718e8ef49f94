"""The scripts that carry mindcore to an offline GPU host and run it there. None needs a GPU."""

import argparse
import contextlib
import io
import os
import platform
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

import pack_gpu_proof
import prove_gpu

ROOT = Path(__file__).resolve().parents[2]
needs_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="packs a git checkout")


def run(script, *arguments, folder=ROOT):
    command = [sys.executable, ROOT / "scripts" / script, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.fixture
def pack(tmp_path):
    for package in pack_gpu_proof.PACKAGES:
        (tmp_path / f"{package}-1.0-py3-none-any.whl").write_text(package)
    return lambda: run("pack_gpu_proof.py", "--wheels", tmp_path, "--output", tmp_path / "a.tgz")


@needs_git
def test_the_archive_holds_the_sources_the_headers_and_the_wheels(pack, tmp_path):
    assert pack().returncode == 0
    with tarfile.open(tmp_path / "a.tgz") as archive:
        sizes = {x.name.removeprefix("mindcore-proof/"): x.size for x in archive}
    assert sum(sizes.values()) < 50 * 2**20  # The real wheels need room too.
    assert set(sizes) > {
        "CMakeLists.txt",
        "device/gpu/CMakeLists.txt",
        "scripts/prove_gpu.py",
        "benchmarks/run.py",
        prove_gpu.TABLE,
        prove_gpu.TRAINING,
        "build/carried/include/eigen3/Eigen/Core",
        "build/carried/include/eigen3/unsupported/Eigen/SpecialFunctions",
        "build/carried/share/eigen3/cmake/Eigen3Config.cmake",
        "build/carried/wheels/ml_dtypes-1.0-py3-none-any.whl",
        "build/carried/wheels/opt_einsum-1.0-py3-none-any.whl",
        "build/carried/wheels/tqdm-1.0-py3-none-any.whl",
    }
    assert ("build/carried/include/xbyak/xbyak.h" in sizes) == (platform.machine() == "x86_64")
    assert [x for x in sizes if x.endswith((".so", ".pyc")) or x.startswith(".git/")] == []


@needs_git
def test_an_archive_of_60_mib_is_refused_and_the_old_one_kept(pack, tmp_path):
    (tmp_path / "a.tgz").write_text("old")
    os.truncate(tmp_path / "tqdm-1.0-py3-none-any.whl", 60 * 2**20)
    done = pack()
    assert done.returncode == 1
    assert "must stay under 60 MiB" in done.stderr
    assert "tqdm-1.0" in done.stderr
    assert (tmp_path / "a.tgz").read_text() == "old"


def in_parallel(folder, text, jobs=2):
    (folder / "test_some.py").write_text(f"import os, pytest\n{text}")
    return run("parallel_pytest.py", f"--jobs={jobs}", "--", ".", folder=folder)


def test_each_test_runs_once(tmp_path):
    text = "@pytest.mark.parametrize('n', range(20))\ndef test(n): open(str(n), 'x').close()"
    done = in_parallel(tmp_path, text)
    assert (done.returncode, done.stdout) == (0, "Of 20 tests: 20 passed\n")
    assert len(list(tmp_path.glob("[0-9]*"))) == 20


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [("assert 0", "failed"), ("pytest.skip()", "skipped"), ("os._exit(3)", "unfinished")],
)
def test_a_test_that_does_not_pass_fails_the_run_and_spoils_no_other(tmp_path, fault, outcome):
    text = f"def test_a(): os.spoilt = 1; {fault}\ndef test_b(): assert not hasattr(os, 'spoilt')"
    done = in_parallel(tmp_path, text, jobs=1)
    assert done.returncode == 1
    assert f"{outcome} test_some.py::test_a\n" in done.stdout
    assert "1 passed" in done.stdout.splitlines()[-1]


@pytest.mark.parametrize("text", ["import nothing_such", "pytest.importorskip('nothing_such')"])
def test_a_module_that_does_not_load_fails_the_run(tmp_path, text):
    (tmp_path / "test_other.py").write_text("def test(): assert True")
    done = in_parallel(tmp_path, text, jobs=1)
    assert done.returncode == 1
    assert "nothing_such" in done.stdout
    assert "1 passed" in done.stdout.splitlines()[-1]


def test_a_run_of_no_tests_fails(tmp_path):
    assert in_parallel(tmp_path, "", jobs=1).returncode == 1


def prove(monkeypatch, folder, stage_minutes=10, **codes):
    """Runs stages that are each a line of Python. Gives the verdict and the summary."""
    stages = {name: prove_gpu.Stage([["-c", code]], 0.1) for name, code in codes.items()}
    monkeypatch.setattr(prove_gpu, "stages", lambda *_: stages)
    arguments = argparse.Namespace(stages=list(stages), results=folder, jobs=1, installed=True)
    vars(arguments).update(rehearsal=False, stage_minutes=stage_minutes, total_minutes=20)
    summary = io.StringIO()
    return prove_gpu.prove(arguments, summary), summary.getvalue()


def test_a_failed_stage_hides_no_later_one(monkeypatch, tmp_path):
    passed, summary = prove(monkeypatch, tmp_path, first="exit('why')", second="print(6 * 7)")
    assert not passed
    for part in ("first: FAILED", "    why\n", "second: passed", "The run FAILED in first:"):
        assert part in summary
    assert (tmp_path / "second.log").read_text().endswith("42\n")


def test_only_a_failed_build_ends_the_run(monkeypatch, tmp_path):
    assert prove(monkeypatch, tmp_path, build="pass", other="pass")[0]
    passed, summary = prove(monkeypatch, tmp_path, build="exit(1)", other="pass")
    assert not passed
    assert "other" not in summary


def test_a_stage_is_ended_at_its_limit_with_its_children(monkeypatch, tmp_path):
    code = "import os; os.system('echo $$; exec sleep 600')"
    passed, summary = prove(monkeypatch, tmp_path, stage_minutes=0.05, slow=code)
    assert not passed
    assert "slow: TIMED OUT" in summary
    command = Path("/proc", (tmp_path / "slow.log").read_text().split()[-1], "cmdline")
    for _ in range(100):  # A signal takes a moment.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if command.read_text():
                time.sleep(0.1)
                continue
        return
    pytest.fail("the stage's child is still running")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("everything", "there is no stage 'everything'"),
        ("--jobs=0", "--jobs must be above 0"),
        ("--total-minutes=nan", "--total-minutes must be above 0"),
        ("build --installed", "no stage is left"),
        ("--results=README.md", "--results: "),
    ],
)
def test_bad_options_are_refused(arguments, message):
    done = run("prove_gpu.py", *arguments.split())
    assert done.returncode == 2
    assert message in done.stderr
