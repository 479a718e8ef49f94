"""Runs the programs of rank_programs/ under a real mpirun."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from mindcore.common import devices

PROGRAMS = Path(__file__).parent / "rank_programs"
HUNG_AFTER = 600  # seconds; only so that a hang ends

needs_mpi = pytest.mark.skipif(
    not (devices.BUILT["CPU"].parent / "mindcore_mpi.so").exists(),
    reason="mindcore was built without MPI",
)


def mpirun(ranks, program, *arguments, flags=("--bind-to", "none"), env=None):
    """The finished job, with the output and the errors of all ranks together in `stdout`."""
    assert shutil.which("mpirun"), "mpirun is missing: install openmpi-bin"
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    # Skips the search for networks that one machine does not need.
    local = ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
    command = [sys.executable, PROGRAMS / program, *arguments]
    launcher = ["mpirun", "--oversubscribe", *as_root, *local, *flags, "-n", str(ranks)]
    # Jobs of other tests would race with this one to make and delete Open MPI's folder.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return subprocess.run(
            [*launcher, *map(str, command)],
            env={**(os.environ if env is None else env), "TMPDIR": folder},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=HUNG_AFTER,
            check=False,
        )


def run_cases(ranks, program, *arguments):
    """Runs a program that ends in `cases.run`, and gives the names of the cases that passed."""
    job = mpirun(ranks, program, *arguments)
    assert job.returncode == 0, job.stdout
    return [x.removeprefix("passed ") for x in job.stdout.splitlines() if x.startswith("passed ")]
