"""Times mindcore beside PyTorch and JAX, and fails unless they all compute the same losses."""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from workloads import WORKLOADS

TOLERANCE = 2e-3  # relative; rounding differences grow with each update
BASELINE = "torch-eager"
COLUMNS = "{:<10}{:<30}{:>10}{:>12}{:>13}{:>16}{:>15}"
LEGEND = """\
step: the median of all rounds. first step: in the first round, with compilation.
peak memory: resident, of the whole process. Ratios are of step times: below 1 is faster."""


@dataclasses.dataclass(frozen=True)
class Contender:
    framework: str
    options: dict[str, bool]  # for the framework's `build`

    @property
    def is_peer(self) -> bool:
        return self.framework != "mindcore"


CONTENDERS = {
    "mindcore-eager": Contender("mindcore", {"compiled": False}),
    "mindcore-jit": Contender("mindcore", {"compiled": True}),
    "torch-eager": Contender("torch", {"compiled": False}),
    "torch-compile": Contender("torch", {"compiled": True}),
    "jax-jit": Contender("jax", {}),
}


@dataclasses.dataclass
class Entry:
    """One way in which a contender runs a workload, and what measure.py found in each round."""

    name: str
    contender: Contender
    rounds: list[dict[str, Any]] = dataclasses.field(default_factory=list)

    @property
    def label(self) -> str:
        return self.name + (" channels-last" if "channels_last" in self.contender.options else "")

    @property
    def step(self) -> float:
        return statistics.median(x for figures in self.rounds for x in figures["samples"])


def entries_for(workload: str, names: list[str]) -> list[Entry]:
    """PyTorch's faster layout depends on the network and the machine, so it runs in both."""
    entries = []
    for name in names:
        contender = CONTENDERS[name]
        entries.append(Entry(name, contender))
        if contender.framework == "torch" and WORKLOADS[workload].takes_images:
            options = {**contender.options, "channels_last": True}
            entries.append(Entry(name, Contender("torch", options)))
    return entries


def version_of(framework: str, python: str) -> str | None:
    """None if the framework is not installed. One that is broken stops the run."""
    code = (
        "import importlib.util, sys\n"
        "sys.path[:] = filter(None, sys.path)\n"  # The checkout has a C++ folder named mindcore.
        "if importlib.util.find_spec(sys.argv[1]): print(__import__(sys.argv[1]).__version__)"
    )
    return run_python(python, "-c", code, framework).strip() or None


def run_python(python: str, *arguments: str) -> str:
    done = subprocess.run([python, *arguments], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stderr}\n{python} {' '.join(arguments)}: exit status {done.returncode}")
    return done.stdout


def measure(workload: str, contender: Contender, python: str) -> dict[str, Any]:
    script = str(Path(__file__).with_name("measure.py"))
    options = json.dumps(contender.options)
    output = run_python(python, script, contender.framework, workload, options)
    return json.loads(output.splitlines()[-1])


def disagreements(workload: str, entries: list[Entry]) -> list[str]:
    """One message for each entry whose losses, in any round, are not those of the reference."""
    reference = next((entry for entry in entries if entry.contender.is_peer), entries[0])
    expected = reference.rounds[0]["values"]
    messages = []
    for entry in entries:
        for values in (figures["values"] for figures in entry.rounds):
            close = np.isclose(values, expected, rtol=TOLERANCE, atol=0) & np.isfinite(values)
            if not close.all():
                at = int(close.argmin())
                messages.append(
                    f"{workload}: value {at} is {values[at]:.7g} in {entry.label}, "
                    f"but {expected[at]:.7g} in {reference.label}"
                )
                break
    return messages


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    value = seconds * scale
    return f"{value:.{2 if value < 10 else 1}f} {unit}"


def table_rows(workload: str, entries: list[Entry]) -> list[str]:
    fastest_peer = min((x.step for x in entries if x.contender.is_peer), default=None)
    baseline = min((x.step for x in entries if x.name == BASELINE), default=None)
    return [
        COLUMNS.format(
            workload,
            entry.label,
            duration(entry.step),
            duration(entry.rounds[0]["first_step"]),
            f"{max(figures['peak_bytes'] for figures in entry.rounds) / 2**20:.0f} MiB",
            *(f"{entry.step / other:.2f}" if other else "-" for other in (fastest_peer, baseline)),
        )
        for entry in entries
    ]


def hardware() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    model = models[0] if models else "unknown processor"
    return f"{model} ({platform.machine()}), {len(os.sched_getaffinity(0))} CPUs"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, known in (("--workloads", WORKLOADS), ("--contenders", CONTENDERS)):
        parser.add_argument(
            option,
            nargs="+",
            choices=list(known),
            default=list(known),
            metavar="NAME",
            help=f"any of {', '.join(known)} (default: all)",
        )
    parser.add_argument("--rounds", type=int, default=3, help="processes for each (default: 3)")
    parser.add_argument(
        "--peer-python",
        default=sys.executable,
        metavar="PATH",
        help="the interpreter that has PyTorch and JAX (default: this one)",
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error(f"--rounds must be at least 1, but is {arguments.rounds}")
    if shutil.which(arguments.peer_python) is None:
        parser.error(f"--peer-python: {arguments.peer_python} is not a program")
    return arguments


def compare(arguments: argparse.Namespace) -> int:
    def python_for(contender: Contender) -> str:
        return arguments.peer_python if contender.is_peer else sys.executable

    chosen = {name: CONTENDERS[name] for name in arguments.contenders}
    pythons = {contender.framework: python_for(contender) for contender in chosen.values()}
    versions = {framework: version_of(framework, python) for framework, python in pythons.items()}
    print(hardware())
    print(", ".join(f"{name} {version or 'absent'}" for name, version in versions.items()))
    names = [name for name, contender in chosen.items() if versions[contender.framework]]
    if not names or versions.get("mindcore", "not chosen") is None:
        sys.exit("Nothing to measure: `bash build.sh --benchmark` installs what is absent.")

    headings = "step", "first step", "peak memory", "/ fastest peer", f"/ {BASELINE}"
    print("\n" + COLUMNS.format("workload", "contender", *headings), flush=True)
    problems = []
    for workload in arguments.workloads:
        entries = entries_for(workload, names)
        # In turns, so that a slow spell of the machine falls on all alike.
        for entry in tqdm(entries * arguments.rounds, workload, leave=False, disable=None):
            entry.rounds.append(measure(workload, entry.contender, python_for(entry.contender)))
        print(*table_rows(workload, entries), "", sep="\n", flush=True)
        problems += disagreements(workload, entries)
    print(LEGEND)
    if problems:
        print("The results differ:", *problems, sep="\n", file=sys.stderr)
        return 1
    if len(names) > 1:
        print(f"The first losses and results agree within {TOLERANCE:g}.")
    return 0


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as cache:
        # An earlier run's kernels would hide torch.compile's time to the first step.
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", cache)
        return compare(arguments)


if __name__ == "__main__":
    sys.exit(main())
