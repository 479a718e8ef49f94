"""The benchmark's workloads and its verdicts. Nothing here depends on how long anything takes."""

import itertools
import json
import os
import re
import subprocess
import sys
import venv

import numpy as np
import pytest

import compile_time
import mindcore
import mindcore_probes
import mindcore_steps
import processes
import results
import run
import tables
from workloads import CPU_WORKLOADS, HELD_OUT_WORKLOADS, REDUCED_WORKLOADS, WORKLOADS


def benchmark(*arguments):
    command = [sys.executable, run.__file__, "--rounds", "1", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def entry(name, *rounds, step=1.0, first=2.0, peak=3, allocated=100, reserved=200):
    figures = {"samples": [step], "first_step": first, "peak_bytes": peak * 2**20}
    figures |= {"allocated_bytes": allocated * 2**20, "reserved_bytes": reserved * 2**20}
    return run.Entry(name, run.CONTENDERS[name], [{**figures, "values": x} for x in rounds])


def markdown_rows(workloads, **parts):
    stored = {
        name: {"contenders": {x.label: x.as_json() for x in entries}}
        for name, entries in workloads.items()
    }
    report = {"hardware": "A CPU", "versions": {}, "workloads": stored} | parts
    return [line.strip("| ") for line in tables.markdown(report, run.CONTENDERS).splitlines()]


@pytest.fixture
def pretend(monkeypatch):
    """Runs the benchmark's main program with a given function in the place of its processes."""

    def main(measure, *arguments, gpu="A GPU"):
        def rounds(_, contender, *rest):
            return (measure(contender) for _ in itertools.count())

        monkeypatch.setattr(processes, "measure", rounds)
        monkeypatch.setattr(processes, "version_of", lambda *_: "1.0")
        monkeypatch.setattr(run, "hardware", lambda _: gpu)
        monkeypatch.setattr(sys, "argv", ["run.py", *map(str, arguments)])
        return run.main()

    return main


@pytest.mark.parametrize("name", CPU_WORKLOADS | HELD_OUT_WORKLOADS | REDUCED_WORKLOADS)
def test_a_workload_compiles_whole_and_equals_eager_mode(name):
    def first_results(compiled):
        step = mindcore_steps.build(name, compiled)
        return [step(0).asnumpy() for _ in range(2)]

    compiled = first_results(True)
    tolerance = 5e-3 if WORKLOADS[name].bfloat16 else 1e-4
    np.testing.assert_allclose(compiled, first_results(False), rtol=tolerance, equal_nan=False)
    if WORKLOADS[name].optimizer:
        assert compiled[1] < compiled[0]


@pytest.mark.parametrize(("name", "count"), [("resnet50", 25_557_032), ("mobilenetv2", 3_504_872)])
def test_a_standard_network_has_its_published_number_of_weights(name, count):
    network = mindcore_steps.NETWORKS[name](WORKLOADS[name].network)
    assert sum(weight.size for weight in network.trainable_params()) == count


@pytest.mark.parametrize("name", ["gpt2-reduced", "resnet50-reduced"])
def test_every_product_of_a_mixed_workload_is_bfloat16(name, tmp_path):
    step = mindcore_steps.build(name)
    mindcore.set_context(save_graphs=True, save_graphs_path=tmp_path)
    assert step(0).dtype is mindcore.float32
    lines = next(tmp_path.glob("*/00_traced.ir")).read_text().splitlines()
    products = [x for x in lines if re.search(r"= (matmul|linear|conv|attention)", x)]
    assert len(products) > 20
    assert [x for x in products if "BFloat16" not in x.partition("=")[0]] == []


@pytest.mark.parametrize("wrong", [1.01, 0.0, np.nan, np.inf])
def test_a_wrong_loss_in_any_round_is_reported(wrong):
    entries = [entry("mindcore-jit", [2, 1], [2, wrong]), entry("torch-eager", [2, 1.0001])]
    assert results.disagreements("mlp", entries) == [
        f"mlp: value 1 is {wrong:g} in mindcore-jit, but 1.0001 in torch-eager"
    ]


def test_ratios_are_to_the_fastest_peer_and_to_eager_pytorch():
    steps = {"mindcore-jit": 0.001, "torch-eager": 0.004, "jax-jit": 0.002}
    entries = [entry(name, [1], step=step) for name, step in steps.items()]
    for device, memory in (("CPU", "3 MiB"), ("GPU", "100 MiB 200 MiB")):
        row = results.table_rows("mlp", entries, device)[0]
        assert " ".join(row.split()) == f"mlp mindcore-jit 1.00 ms 2.00 s {memory} 0.50 0.25"


@pytest.mark.parametrize(
    ("ours", "bar", "goal"),
    [
        ({"step": 1.0}, "met", "met"),
        ({"step": 1.01}, "met", "MISSED"),
        ({"step": 2.0}, "met", "MISSED"),
        ({"step": 2.01}, "MISSED", "MISSED"),
        ({"allocated": 101}, "MISSED", "met"),
        ({"reserved": 201}, "MISSED", "met"),
    ],
)
def test_the_verdict_is_against_eager_pytorch_and_the_fastest_compiled_one(ours, bar, goal):
    peers = [("torch-eager", 2.0), ("torch-compile", 1.9), ("torch-compile", 1.3)]
    entries = [entry("mindcore-jit", [1], **ours), *(entry(x, [1], step=t) for x, t in peers)]
    verdicts = [line.partition(":")[0] for line in results.verdicts(entries)]
    assert verdicts == [f"the bar is {bar}", f"the goal of 1.3 is {goal}"]


@pytest.mark.parametrize(
    ("gpu", "options", "is_real"),
    [("A GPU", [], True), ("A GPU", ["--rehearsal"], False), ("A test double", [], False)],
)
def test_only_real_timings_get_a_verdict(pretend, capsys, tmp_path, gpu, options, is_real):
    figures, path = entry("mindcore-jit", [1]).rounds[0], tmp_path / "figures.json"
    assert pretend(lambda _: figures, "--device=GPU", "--json", path, *options, gpu=gpu) == 0
    for text in (capsys.readouterr().out, path.read_text()):
        assert text.count("the bar is met") == 3 * is_real
        assert ("TIMINGS MEAN NOTHING" in text) != is_real


def test_a_contender_that_crashes_fails_the_run_but_hides_no_other(pretend, capsys, tmp_path):
    def measure(contender):
        assert contender.options["gpu"]
        if contender.options.get("cuda_graphs"):
            raise run.ProcessError(["python"], 1, "its traceback")
        return entry("mindcore-jit", [1]).rounds[0]

    assert pretend(measure, "--device=GPU", "--json", tmp_path / "figures.json") == 1
    assert "its traceback" in capsys.readouterr().err
    report = json.loads((tmp_path / "figures.json").read_text())
    assert "gpt2: torch-compile cuda-graphs failed" in report["problems"]
    assert list(report["workloads"]["resnet50"]["contenders"]) == [
        "mindcore-eager",
        "mindcore-jit",
        "torch-eager channels-last",
        "torch-compile channels-last",
    ]


def test_a_run_that_is_stopped_shows_what_it_has(pretend, capsys):
    def measure(contender):
        if contender.is_peer:
            raise KeyboardInterrupt
        return entry("mindcore-jit", [1]).rounds[0]

    assert pretend(measure, "--workloads", "mlp", "gpt") == 1
    lines = capsys.readouterr().out.splitlines()
    rows = [line.split()[:2] for line in lines if line.startswith(("mlp", "gpt"))]
    assert rows == [["mlp", "mindcore-eager"], ["mlp", "mindcore-jit"]]


def test_a_step_is_the_median_of_the_best_round():
    ours = entry("mindcore-jit", [1], [1])
    ours.rounds[0]["samples"], ours.rounds[1]["samples"] = [1, 5, 6], [3, 4, 9]
    assert ours.step == 4


def test_the_tables_put_each_ratio_beside_its_bar_and_goal():
    def contest(peer_step):
        return [
            entry("mindcore-eager", [1], step=4.0, peak=70),
            entry("mindcore-jit", [1], step=1.0, first=3.0, peak=50),
            entry("torch-eager", [1], step=10.0, peak=100),
            entry("jax-jit", [1], step=peer_step, first=8.0, peak=200),
        ]

    steps = {"mlp": 1.0, "lenet": 1.25, "gpt": 1.6, "resnet18": 8.0, "tiny": 1.0}
    workloads = {name: contest(step) for name, step in steps.items()}
    workloads["gpt-x10"] = [entry("mindcore-jit", [1], step=9.0, peak=400)]
    work = {"mlp": {"flops": 8e9, "bytes": 1e9}, "gpt": {"flops": 8e9, "bytes": 5e9}}
    parts = {"import": {"mindcore": 0.1, "torch": 1}, "ceilings": {"flops": 32e9, "bytes": 10e9}}
    expected = {
        "mlp | 1.00 s | 1.00 s | jax-jit | 1.00 | 1.25 | 1.6 | MISSED",
        "lenet | 1.00 s | 1.25 s | jax-jit | 1.25 | 1.25 | 1.6 | bar",
        "gpt | 1.00 s | 1.60 s | jax-jit | 1.60 | 1.25 | 1.6 | goal",
        "Geometric mean of mlp, lenet, gpt, resnet18 |  |  |  | 2.00 | 1.7 | 2.5 | bar",
        "mlp | 4.00 s | 10.0 s | 2.50 | 1 | 1.5 | goal",
        "tiny | 4.00 s | 10.0 s | 2.50 | 2 | 5 | bar",
        "mlp | 3.00 s |  | 8.00 s | 0.250 | 0.2 | 0.05 | MISSED",
        "100 ms | 1.00 s | 0.100 | 0.2 | 0.1 | goal",
        "mlp | 70 MiB | 50 MiB | 100 MiB | torch-eager | 0.500 | 0.6 | 0.4 | bar",
        "mlp | 8 | 1,000 | 250 ms | arithmetic | 1.00 s | 4.00",
        "gpt | 8 | 5,000 | 500 ms | memory | 1.00 s | 2.00",
        "gpt | 1.00 s | 9.00 s | 9.0 | 50 MiB | 400 MiB | 8.0",
    }
    assert expected - set(markdown_rows(workloads, work=work, **parts)) == set()

    workloads["gpt"][1].rounds[0]["values"] = [2]
    assert [x for x in markdown_rows(workloads) if "gpt" in x] == []


def test_a_slow_peer_runs_once_unless_a_ratio_needs_it(pretend, capsys):
    steps = {"mindcore": 9.0, "torch": 5.0, "jax": 1.0, "mindspore": 2.0}
    calls = []

    def measure(contender):
        calls.append(contender.framework)
        return entry("mindcore-jit", [1], step=steps[contender.framework]).rounds[0]

    assert pretend(measure, "--workloads", "mlp", "--rounds", 2) == 0
    first, second = ["mindcore"] * 2 + ["torch"], ["jax", "mindspore"]
    assert calls == [*first, "torch", *second, *first, *second]
    row = "| mlp | 9.00 s | 9.00 s | 5.00 s | 5.00 s † | 1.00 s | 2.00 s |"
    assert row in capsys.readouterr().out


def test_an_update_replaces_only_what_it_measures(pretend, capsys, tmp_path):
    def stored(name, framework, step):
        rounds = [{"values": [1], "samples": [step], "first_step": 2, "peak_bytes": 3}]
        contender = {"framework": framework, "options": {}}
        return {
            "name": name,
            "contender": contender,
            "rounds": rounds,
            "run": "earlier",
            "is_outpaced": False,
        }

    both = [stored("mindcore-jit", "mindcore", 3), stored("jax-jit", "jax", 6)]
    workloads = {name: {"contenders": {x["name"]: x for x in both}} for name in ("mlp", "gpt")}
    report = {"format": 1, "hardware": "A CPU", "versions": {}, "workloads": workloads}
    path, figures = tmp_path / "figures.json", entry("mindcore-jit", [1]).rounds[0]
    path.write_text(json.dumps(report))
    options = "--json", path, "--update"
    part = "--workloads", "mlp", "--contenders", "mindcore-jit"
    assert pretend(lambda _: figures, *options, *part, gpu="A CPU") == 0
    capsys.readouterr()
    assert pretend(None, *options, "--parts", gpu="A CPU") == 0
    printed = capsys.readouterr().out
    assert "| mlp | 1.00 s | 6.00 s | jax-jit | 6.00 |" in printed
    assert "| gpt | 3.00 s | 6.00 s | jax-jit | 2.00 |" in printed
    assert "The contenders of mlp were timed in separate runs." in printed

    with pytest.raises(SystemExit, match="was measured on A CPU, but this is A GPU"):
        pretend(None, *options)
    for text, cause in (("{", "is not JSON"), ('{"format": 2}', "in format 1")):
        path.write_text(text)
        with pytest.raises(SystemExit, match=cause):
            pretend(None, *options)
        assert path.read_text() == text


def test_one_process_serves_all_rounds_and_rests_between_them():
    code = "import os\nwhile True: print('noise\\nfigures:', os.getpid(), flush=True); input()"
    rounds = processes.rounds_of_one_process([sys.executable, "-c", code], os.environ)
    pid = next(rounds)
    assert os.WIFSTOPPED(os.waitpid(pid, os.WUNTRACED)[1])
    assert next(rounds) == pid
    rounds.close()
    assert not os.path.exists(f"/proc/{pid}")


def test_each_round_on_a_gpu_has_a_process_of_its_own(monkeypatch, tmp_path):
    (tmp_path / "measure.py").write_text("import os; print('figures:', os.getpid(), '\\nnoise')")
    monkeypatch.setattr(processes, "FOLDER", tmp_path)
    contender = run.CONTENDERS["mindcore-jit"].using("gpu")
    rounds = processes.measure("gpt2", contender, sys.executable, tmp_path)
    assert next(rounds) != next(rounds)


def test_a_process_that_fails_shows_its_errors():
    with pytest.raises(processes.ProcessError, match="exit status 1\n(?s:.*)ZeroDivisionError"):
        next(processes.rounds_of_one_process([sys.executable, "-c", "1 / 0"], os.environ))


def test_the_floor_counts_the_products_and_the_state_of_a_step():
    first, others = 784 * 512, 512 * 512 + 512 * 10
    weights = first + others + 512 + 512 + 10
    assert mindcore_probes.least_work("mlp") == {
        "flops": 2 * 64 * (2 * first + 3 * others),  # The input needs no gradient.
        "bytes": 4 * (64 * 784 + 64 + 1 + 6 * weights),
    }


def test_a_probe_runs_in_a_process_of_its_own():
    sizes = processes.probe("resident_bytes", "lenet-small", True, [3, 5])
    assert len(sizes) == 2
    assert min(sizes) > 2**20


def test_absent_peers_are_reported(tmp_path):
    venv.create(tmp_path, symlinks=True)
    done = benchmark("--workloads", "tiny", "--peer-python", tmp_path / "bin/python")
    assert done.returncode == 0, done.stderr
    assert "torch absent, jax absent, mindspore absent, onnxruntime absent" in done.stdout
    rows = [line.split() for line in done.stdout.splitlines() if line.startswith("tiny")]
    assert [row[1] for row in rows] == ["mindcore-eager", "mindcore-jit"]


def test_the_run_fails_when_results_differ(pretend, capsys):
    def measure(contender):
        return entry("mindcore-jit", [1 + contender.options["compiled"]]).rounds[0]

    assert pretend(measure, "--contenders", "mindcore-eager", "mindcore-jit") == 1
    assert "gpt: value 0 is 2 in mindcore-jit, but 1 in mindcore-eager" in capsys.readouterr().err


@pytest.mark.parametrize(
    "option",
    [
        "--device",
        "--workloads",
        "--contenders",
        "--parts",
        "--rounds",
        "--peer-python",
        "--mindspore-python",
    ],
)
def test_a_bad_option_is_refused(option):
    done = benchmark(option, "0")
    assert done.returncode == 2
    assert option in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("form", compile_time.FORMS.values(), ids=list(compile_time.FORMS))
def test_compile_time_is_measured_on_graphs_of_the_stated_size(form):
    count = compile_time.count_for(form, 2000)
    assert compile_time.traced_nodes(form, count) == pytest.approx(2000, rel=0.03)


@pytest.mark.parametrize(("power", "status"), [(1.1, 0), (1.2, 1)])
def test_compile_time_must_grow_linearly(monkeypatch, capsys, power, status):
    monkeypatch.setattr(compile_time, "in_fresh_process", lambda _, nodes, device: nodes**power)
    monkeypatch.setattr(sys, "argv", ["compile_time.py"])
    assert compile_time.main() == status
    assert f"{10**power:.1f}" in capsys.readouterr().out


def test_compile_time_is_measured_in_a_process_of_its_own():
    assert compile_time.in_fresh_process("chain", 100, "CPU") > 0
