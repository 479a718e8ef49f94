"""Runs Python against the test doubles of CANN's libraries.

    python tests/ascend/ascend_doubles.py -m pytest tests/python/test_op_table.py -k float32
    python tests/ascend/ascend_doubles.py script.py

It fails if the command does, or if a double saw a violation. The doubles are the CMake target
`ascend_doubles`, taken from $MINDCORE_ASCEND_DOUBLES or else from the newest build.

Settings, each with the prefix MINDCORE_DOUBLE_:

    CHIP          Ascend910B3, or another such as Ascend910A or Ascend950PR_9579
    DEVICE_COUNT  2
    MEMORY_BYTES  4 GiB on each device
    FAILS         an entry point that gives an error, or "a transfer" of HCCL
    IGNORED_CALL  aclrtStreamWaitEvent, to make it do nothing
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def home():
    """The folder that stands for CANN's, or None."""
    named = os.environ.get("MINDCORE_ASCEND_DOUBLES")
    homes = [Path(named)] if named else ROOT.glob("build/cmake/*/ascend_doubles")
    built = [x.resolve() for x in homes if (x / "lib64/libopapi.so").exists()]
    return max(built, key=lambda x: (x / "lib64").stat().st_mtime, default=None)


def run(*arguments, variables=None, capture=True, **settings):
    """The finished Python process. It also has `violations`, the text of those that were seen."""
    with tempfile.TemporaryDirectory() as scratch:
        settings["violations"] = violations = Path(scratch, "violations")
        violations.touch()
        environment = os.environ | {"ASCEND_HOME_PATH": home(), "MINDCORE_TEST_DEVICE": "Ascend"}
        environment |= {f"MINDCORE_DOUBLE_{name.upper()}": x for name, x in settings.items()}
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env={name: str(x) for name, x in (environment | (variables or {})).items()},
            cwd=ROOT if capture else None,
            stdout=subprocess.PIPE if capture else None,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        result.violations = violations.read_text()
    return result


if __name__ == "__main__":
    if len(sys.argv) == 1 or home() is None:
        sys.exit(__doc__)
    finished = run(*sys.argv[1:], capture=False)
    sys.exit(finished.violations or finished.returncode != 0)
