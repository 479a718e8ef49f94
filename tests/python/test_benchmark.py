"""The benchmark's workloads and its verdicts. Nothing here depends on how long anything takes."""

import subprocess
import sys
import venv

import numpy as np
import pytest

import mindcore_steps
import run
from workloads import WORKLOADS


def benchmark(*arguments):
    command = [sys.executable, run.__file__, "--rounds", "1", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def entry(name, *rounds, step=1.0):
    figures = {"samples": [step], "first_step": 2.0, "peak_bytes": 3 * 2**20}
    return run.Entry(name, run.CONTENDERS[name], [{**figures, "values": x} for x in rounds])


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_compiles_whole_and_equals_eager_mode(name):
    def results(compiled):
        step = mindcore_steps.build(name, compiled)
        return [step(0).asnumpy() for _ in range(2)]

    compiled = results(True)
    np.testing.assert_allclose(compiled, results(False), rtol=1e-4, equal_nan=False)
    if WORKLOADS[name].optimizer:
        assert compiled[1] < compiled[0]


@pytest.mark.parametrize("wrong", [1.01, 0.0, np.nan, np.inf])
def test_a_wrong_loss_in_any_round_is_reported(wrong):
    entries = [entry("mindcore-jit", [2, 1], [2, wrong]), entry("torch-eager", [2, 1.0001])]
    assert run.disagreements("mlp", entries) == [
        f"mlp: value 1 is {wrong:g} in mindcore-jit, but 1.0001 in torch-eager"
    ]


def test_ratios_are_to_the_fastest_peer_and_to_eager_pytorch():
    steps = {"mindcore-jit": 0.001, "torch-eager": 0.004, "jax-jit": 0.002}
    rows = run.table_rows("mlp", [entry(name, [1], step=step) for name, step in steps.items()])
    assert " ".join(rows[0].split()) == "mlp mindcore-jit 1.00 ms 2.00 s 3 MiB 0.50 0.25"


def test_absent_peers_are_reported(tmp_path):
    venv.create(tmp_path, symlinks=True)
    done = benchmark("--workloads", "tiny", "--peer-python", tmp_path / "bin/python")
    assert done.returncode == 0, done.stderr
    assert "torch absent, jax absent" in done.stdout
    rows = [line.split() for line in done.stdout.splitlines() if line.startswith("tiny")]
    assert [row[1] for row in rows] == ["mindcore-eager", "mindcore-jit"]


def test_the_run_fails_when_results_differ(monkeypatch, capsys):
    def measure(workload, contender, python):
        return entry("mindcore-jit", [1 + contender.options["compiled"]]).rounds[0]

    monkeypatch.setattr(run, "measure", measure)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", "unused")
    monkeypatch.setattr(sys, "argv", ["run.py", "--contenders", "mindcore-eager", "mindcore-jit"])
    assert run.main() == 1
    assert "gpt: value 0 is 2 in mindcore-jit, but 1 in mindcore-eager" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--workloads", "--contenders", "--rounds", "--peer-python"])
def test_a_bad_option_is_refused(option):
    done = benchmark(option, "0")
    assert done.returncode == 2
    assert option in done.stderr.splitlines()[-1]
