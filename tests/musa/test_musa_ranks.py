"""Two ranks against the doubles, under a real mpirun."""

import re

import musa_doubles
import pytest

from mindcore.common import devices

pytestmark = pytest.mark.skipif(
    not devices.BUILT["CPU"].with_name("mindcore_mpi.so").exists(), reason="there is no MPI layer"
)

LAUNCH = """
import sys
sys.path.append("tests/python")
from mpi_helpers import mpirun
job = mpirun(2, sys.argv[1])
print(job.stdout)
sys.exit(job.returncode)
"""
JOB = "-c", LAUNCH, musa_doubles.ROOT / "tests/musa/musa_ranks.py"


@pytest.mark.parametrize(
    ("card", "variables", "way"),
    [
        ("S4000", {"MINDCORE_TEST_BACKEND": "mccl"}, "with"),
        ("S4000", {"USE_MCCL": "0"}, "without"),
        ("S80", {}, "without"),
    ],
)
def test_two_ranks_train_as_one_does_on_the_cpu(passes, monkeypatch, card, variables, way):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert passes(card, *JOB).count(f"trained {way} MCCL") == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"without": ["libmccl.so.2"]}, "need MCCL: libmccl.so.2 .*MUSA_HOME.*USE_MCCL=0"),
        ({"nccl_fails": "mcclGetUniqueId"}, r"MCCL cannot make .*: system error \(error 2\)"),
    ],
)
def test_a_failure_of_mccl_ends_the_job(on_card, settings, message):
    job = on_card("S4000", *JOB, **settings)
    assert job.returncode != 0
    assert re.search(message, job.stdout), job.stdout
