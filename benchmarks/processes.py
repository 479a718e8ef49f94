"""Starts the processes in which the benchmark measures."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

from measure import FIGURES
from results import Contender
from workloads import threads

FOLDER = Path(__file__).parent
THREAD_COUNTS = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"


class ProcessError(Exception):
    """A program that the benchmark started has failed."""

    def __init__(self, command: Sequence[str], status: int, errors: str) -> None:
        super().__init__(f"{' '.join(command)}: exit status {status}\n{errors}")


def environment_with(**variables: str) -> dict[str, str]:
    return os.environ | dict.fromkeys(THREAD_COUNTS, str(threads())) | variables


def output_of(*command: str, **variables: str) -> str:
    done = subprocess.run(
        command,
        env=environment_with(**variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise ProcessError(command, done.returncode, done.stderr)
    return done.stdout


def ask_python(python: str, code: str, *arguments: str, **variables: str) -> str:
    """The last line that the code prints."""
    # The checkout has a C++ folder named mindcore.
    start = "import importlib.util, sys\nsys.path[:] = filter(None, sys.path)\n"
    output = output_of(python, "-c", start + code, *arguments, **variables)
    return output.strip().rpartition("\n")[2]


def probe(function: str, *arguments: Any) -> Any:
    """What a function of mindcore_probes.py returns in a fresh process."""
    code = (
        "sys.path.insert(0, sys.argv[1]); import json, mindcore_probes\n"
        "print(json.dumps(getattr(mindcore_probes, sys.argv[2])(*json.loads(sys.argv[3]))))"
    )
    return json.loads(
        ask_python(sys.executable, code, str(FOLDER), function, json.dumps(arguments))
    )


def version_of(framework: str, python: str) -> str | None:
    """None if the framework is not installed. One that is broken stops the run."""
    code = "if importlib.util.find_spec(sys.argv[1]): print(__import__(sys.argv[1]).__version__)"
    return ask_python(python, code, framework) or None


def import_times(pythons: dict[str, str], rounds: int) -> dict[str, float]:
    """The least time that each framework takes to import, with all bytecode cached."""
    code = (
        "from time import perf_counter as now\n"
        "start = now(); __import__(sys.argv[1]); print(now() - start)"
    )
    times: dict[str, list[float]] = {name: [] for name in pythons}
    with tempfile.TemporaryDirectory() as cache:
        caching = {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        for name, python in list(pythons.items()) * (1 + rounds):  # The first fills the cache.
            times[name].append(float(ask_python(python, code, name, **caching)))
    return {name: min(seconds) for name, seconds in times.items()}


def ceilings() -> dict[str, float]:
    """What the CPUs can do at most, in `flops` and `bytes` per second."""
    flags = "-std=c++20", "-O3", "-march=native", "-ffp-contract=fast", "-fopenmp"
    with tempfile.TemporaryDirectory() as folder:
        source, program = str(FOLDER / "ceilings.cpp"), f"{folder}/ceilings"
        output_of("sh", "-c", '${CXX:-c++} "$@"', "sh", *flags, source, "-o", program)
        return json.loads(output_of(program))


def measure(
    workload: str, contender: Contender, python: str, cache: Path
) -> Generator[dict[str, Any], None, None]:
    """The figures of one round after another. Nothing of it runs between them."""
    # Kernels from elsewhere would hide the time to the first step.
    own = str(cache / f"{workload}-{contender.options.get('compiled')}")
    caches = dict.fromkeys(["MINDCORE_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"], own)
    script, options = str(FOLDER / "measure.py"), json.dumps(contender.options)
    command = python, script, contender.framework, workload, options
    while contender.options.get("gpu"):  # A process that waited would keep the GPU's memory.
        yield json.loads(output_of(*command, **caches).rpartition(FIGURES)[2].splitlines()[0])
    yield from rounds_of_one_process(command, environment_with(**caches))


def rounds_of_one_process(
    command: Sequence[str], environment: dict[str, str]
) -> Generator[dict[str, Any], None, None]:
    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            preexec_fn=os.setpgrp,  # noqa: PLW1509, since `process_group` needs Python 3.11
        ) as process,
    ):
        try:
            for line in process.stdout:
                if FIGURES in line:
                    os.killpg(process.pid, signal.SIGSTOP)  # Idle thread pools may spin.
                    yield json.loads(line.partition(FIGURES)[2])
                    os.killpg(process.pid, signal.SIGCONT)
                    with contextlib.suppress(BrokenPipeError):  # Its status then says why.
                        os.write(process.stdin.fileno(), b"\n")
            status = process.wait()
            errors.seek(0)
            raise ProcessError(command, status, errors.read())
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
