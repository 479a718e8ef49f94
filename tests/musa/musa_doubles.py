"""Runs Python against the test doubles of the MUSA SDK.

    python tests/musa/musa_doubles.py S4000 -m pytest tests/python/test_op_table.py

The first argument is the card: S80, S4000 or S5000. It fails if the command does, or if a double
saw a violation. The doubles are the CMake target `musa_doubles`, and are taken from
$MINDCORE_MUSA_DOUBLES or else from the newest build/cmake/*/musa_doubles.

They have the settings of tests/gpu/with_doubles.py, and MINDCORE_DOUBLE_MUSA_FAILS, which makes
"compile", muModuleLoadData or a product of muBLAS fail.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Each card with an SDK of its time, and the files that this lacks.
CARDS = {
    "S80": ("2.1", 128, 30100, ("libmtrtc.so", "libmccl.so.2")),
    "S4000": ("2.2", 128, 40300, ("libmtrtc.so",)),
    "S5000": ("3.1", 32, 50100, ()),
}


def doubles_folder():
    """The folder that holds the built doubles, or None."""
    named = os.environ.get("MINDCORE_MUSA_DOUBLES")
    folders = [Path(named)] if named else ROOT.glob("build/cmake/*/musa_doubles")
    built = [folder for folder in folders if (folder / "bin/mcc").exists()]
    return max(built, key=os.path.getmtime).resolve() if built else None


def environment(scratch, card, without=(), **settings):
    """Lays out an SDK in `scratch`, and gives the variables that select it."""
    capability, warp_size, version, absent = CARDS[card]
    for part in ("bin", "lib"):
        (scratch / "sdk" / part).mkdir(parents=True)
        for file in (doubles_folder() / part).iterdir():
            if file.name not in (*absent, *without):
                (scratch / "sdk" / part / file.name).symlink_to(file)
    settings = {
        "compute_capability": capability,
        "warp_size": warp_size,
        "driver_version": version,
        "violations": scratch / "violations",
        **settings,
    }
    return {
        "MINDCORE_GPU_EXACT_ALLOCATIONS": "1",  # so that an overrun of one byte is seen
        **os.environ,
        "MUSA_HOME": str(scratch / "sdk"),
        "MINDCORE_TEST_DEVICE": "MUSA",
        "MINDCORE_CACHE_DIR": str(scratch / "cache"),
        **{f"MINDCORE_DOUBLE_{name.upper()}": str(value) for name, value in settings.items()},
    }


def run(scratch, card, arguments, capture=True, **settings):
    """The finished Python process, with the doubles' `violations`."""
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} if capture else {}
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=environment(scratch, card, **settings),
        text=True,
        check=False,
        **output,
    )
    violations = scratch / "violations"
    result.violations = violations.read_text() if violations.exists() else ""
    return result


def main(card=None, *arguments):
    if card not in CARDS or not arguments:
        return __doc__
    if doubles_folder() is None:
        return "The doubles were not found. Build them, or set MINDCORE_MUSA_DOUBLES."
    with tempfile.TemporaryDirectory() as scratch:
        result = run(Path(scratch), card, arguments, capture=False)
    return f"The doubles saw:\n{result.violations}" if result.violations else result.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
