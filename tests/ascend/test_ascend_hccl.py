"""The HCCL layer against the doubles, under a real mpirun."""

import re

import ascend_doubles
import pytest

from mindcore.common import devices

MPI_LAYER = devices.BUILT["CPU"].with_name("mindcore_mpi.so")
pytestmark = pytest.mark.skipif(not MPI_LAYER.exists(), reason="mindcore was built without MPI")

LAUNCH = (
    "import sys; sys.path.append('tests/python'); from mpi_helpers import mpirun; "
    "job = mpirun(2, *sys.argv[1:]); print(job.stdout); sys.exit(job.returncode)"
)
PROGRAM = ascend_doubles.ROOT / "tests/ascend/hccl_ranks.py"


@pytest.mark.parametrize("name", ["exchanges", "trains"])
def test_two_ranks(on_doubles, name):
    job = on_doubles("-c", LAUNCH, PROGRAM, name)
    assert (job.returncode, job.violations) == (0, ""), job.stdout


def test_ranks_that_go_through_the_host_can_share_an_npu(on_doubles):
    variables = {"MINDCORE_TEST_BACKEND": "mccl"}
    job = on_doubles("-c", LAUNCH, PROGRAM, "exchanges", variables=variables, device_count=1)
    assert (job.returncode, job.violations) == (0, ""), job.stdout


@pytest.mark.parametrize(
    ("settings", "dtype", "message"),
    [
        ({"fails": "HcclGetRootInfo"}, "float32", r"root on rank 0 \(error 4, internal error\)"),
        ({"fails": "a transfer"}, "float32", r"finish an earlier collective \(error 4"),
        ({"device_count": 1}, "float32", r"each rank needs an NPU of its own \(error 1"),
        ({}, "float64", r'HCCL cannot reduce Float64; communication.init\("mccl"\)'),
    ],
)
def test_every_rank_hears_of_a_failure(on_doubles, settings, dtype, message):
    job = on_doubles("-c", LAUNCH, PROGRAM, "prints_its_error", dtype, **settings)
    assert len(re.findall(rf"{message}.*?\(caught\)", job.stdout)) == 2, job.stdout
