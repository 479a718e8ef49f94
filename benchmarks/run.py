"""Times mindcore beside other frameworks, and fails unless they all compute the same losses."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import platform
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

from tqdm import tqdm

import processes
import results
import tables
from processes import ProcessError
from results import Contender, Entry
from workloads import (
    CPU_WORKLOADS,
    GPU_WORKLOADS,
    GROWN_WORKLOADS,
    GROWTH,
    HELD_OUT_WORKLOADS,
    REDUCED_WORKLOADS,
    WORKLOADS,
    threads,
)

GPU_CONTENDERS = {
    "mindcore-eager": Contender("mindcore", {"compiled": False}),
    "mindcore-jit": Contender("mindcore", {"compiled": True}),
    "torch-eager": Contender("torch", {"compiled": False}),
    "torch-compile": Contender("torch", {"compiled": True}),
}
CONTENDERS = GPU_CONTENDERS | {
    "jax-jit": Contender("jax", {}),
    "mindspore-jit": Contender("mindspore", {}),
    "onnxruntime": Contender("onnxruntime", {}),
}
PARTS = "steps", "import", "floors", "growth"
LONG_RUN = {"workload": "lenet-small", "steps": [100, 1000, 10_000]}
FORMAT = 1  # of the JSON file
MEANINGLESS = "A rehearsal or a test double: THESE TIMINGS MEAN NOTHING."
STOPPED = "it was stopped before its end"


def variants(contender: Contender, workload: str, device: str) -> list[Contender]:
    """PyTorch's best settings depend on the network and the machine, so it runs with each."""
    spec = WORKLOADS[workload]
    if contender.framework == "onnxruntime":
        return [contender] if spec.is_inference else []
    if contender.framework in ("jax", "mindspore"):
        return [] if spec.bfloat16 else [contender]
    if contender.framework != "torch":
        return [contender]
    is_compiled = contender.options["compiled"]
    # Tensor cores need channels last, and torch.compile converts to it on the CPU too.
    laid_out = contender.using("channels_last") if spec.takes_images else contender
    if device == "GPU":
        return [laid_out, laid_out.using("cuda_graphs")] if is_compiled else [laid_out]
    return [contender, laid_out] if spec.takes_images and not is_compiled else [laid_out]


def entries_for(workload: str, names: list[str], arguments: argparse.Namespace) -> list[Entry]:
    entries = []
    for name in names:
        contender = CONTENDERS[name]
        if arguments.device == "GPU" and not (contender.is_peer and arguments.rehearsal):
            contender = contender.using("gpu")
        entries += [Entry(name, x) for x in variants(contender, workload, arguments.device)]
    return entries


def hardware(device: str) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    model = models[0] if models else "unknown processor"
    host = f"{model} ({platform.machine()}), {len(os.sched_getaffinity(0))} CPUs"
    if device == "CPU":
        return f"{host}, {threads()} threads"
    code = (
        "import mindcore as m; m.set_context(device_target='GPU'); print(m.hal.get_device_name(0))"
    )
    return f"{processes.ask_python(sys.executable, code)}, with {host}"


def program(path: str) -> str:
    if shutil.which(path) is None:
        raise argparse.ArgumentTypeError(f"{path} is not a program")
    return path


def parse_with_shared_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    parser.add_argument("--rounds", type=int, default=3, help="turns for each (default: 3)")
    parser.add_argument(
        "--peer-python",
        type=program,
        default=sys.executable,
        metavar="PATH",
        help="the interpreter that has the other frameworks (default: this one)",
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error(f"--rounds must be at least 1, but is {arguments.rounds}")
    return arguments


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", choices=["CPU", "GPU"], default="CPU", help="(default: CPU)")
    for option, known in (("--workloads", WORKLOADS), ("--contenders", CONTENDERS)):
        text = f"any of {', '.join(known)} (default: those of the device)"
        add(option, nargs="+", choices=list(known), metavar="NAME", help=text)
    add(
        "--parts",
        nargs="*",
        choices=PARTS,
        metavar="NAME",
        help=f"any of {', '.join(PARTS)} (default: all, or the steps if workloads or contenders "
        "are named). With none, --update only prints its file's tables",
    )
    add("--json", type=Path, metavar="FILE", help="also write all figures here, as they come")
    add("--update", action="store_true", help="keep those figures of FILE that are not measured")
    add("--mindspore-python", type=program, metavar="PATH", help="(default: the peers' one)")
    add(
        "--rehearsal",
        action="store_true",
        help="only try the GPU's benchmark out: at a reduced size, with PyTorch on the CPU",
    )
    arguments = parse_with_shared_options(parser)
    if arguments.json and (arguments.json.is_dir() or not arguments.json.parent.is_dir()):
        parser.error(f"--json: {arguments.json} is not a file in a folder that exists")
    if arguments.update and not (arguments.json and arguments.json.exists()):
        parser.error("--update needs --json with the file of an earlier run")

    workloads, contenders, parts = CPU_WORKLOADS | HELD_OUT_WORKLOADS, CONTENDERS, PARTS
    if arguments.device == "GPU" or arguments.rehearsal:
        workloads = REDUCED_WORKLOADS if arguments.rehearsal else GPU_WORKLOADS
        contenders, parts = GPU_CONTENDERS, ("steps",)
    if arguments.parts is None:
        arguments.parts = ["steps"] if arguments.workloads or arguments.contenders else parts
    arguments.workloads = arguments.workloads or list(workloads)
    arguments.contenders = arguments.contenders or list(contenders)
    for option, known in (("contenders", contenders), ("parts", parts)):
        if others := [x for x in getattr(arguments, option) if x not in known]:
            parser.error(f"--{option}: {others[0]} runs only in the CPU's benchmark")
    return arguments


def python_for(contender: Contender, arguments: argparse.Namespace) -> str:
    if contender.framework == "mindspore" and arguments.mindspore_python:
        return arguments.mindspore_python
    return arguments.peer_python if contender.is_peer else sys.executable


def earlier_report(path: Path, machine: str) -> dict[str, Any]:
    try:
        report = json.loads(path.read_bytes())
    except ValueError as error:
        sys.exit(f"--update: {path} is not JSON: {error}")
    if not isinstance(report, dict) or report.get("format") != FORMAT:
        sys.exit(f"--update: {path} is not a report of this benchmark in format {FORMAT}")
    if report["hardware"] != machine:
        sys.exit(f"--update: {path} was measured on {report['hardware']}, but this is {machine}")
    return report


class Benchmark:
    """One run. Each of PARTS has a method that adds to the report."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.device = arguments, arguments.device
        machine = hardware(self.device)
        self.is_real = not arguments.rehearsal and "double" not in machine.lower()
        self.report = {"format": FORMAT, "hardware": machine, "versions": {}, "workloads": {}}
        if arguments.update:
            self.report = earlier_report(arguments.json, machine)
        self.problems: list[str] = []
        self.warnings = [] if self.is_real else [MEANINGLESS]
        self.report |= {"warnings": self.warnings, "problems": self.problems}

    def save(self) -> None:
        if path := self.arguments.json:
            path.write_text(json.dumps(self.report, indent=1))

    def installed(self, names: list[str]) -> list[str]:
        pythons = {
            CONTENDERS[x].framework: python_for(CONTENDERS[x], self.arguments) for x in names
        }
        versions = {name: processes.version_of(name, python) for name, python in pythons.items()}
        print(", ".join(f"{name} {version or 'absent'}" for name, version in versions.items()))
        found = [name for name in names if versions[CONTENDERS[name].framework]]
        lacks_peer = self.device == "GPU" and found != names  # A verdict needs it.
        if not found or lacks_peer or versions.get("mindcore", "not chosen") is None:
            sys.exit("Nothing to measure: `bash build.sh --benchmark` installs what is absent.")
        for name, version in versions.items():
            self.report["versions"][name] = version or self.report["versions"].get(name)
        return found

    def take_turns(self, workload: str, entries: list[Entry], rounds: int) -> None:
        """So that a slow spell of the machine falls on all alike."""
        with tempfile.TemporaryDirectory() as cache, contextlib.ExitStack() as stack:
            sources = {}
            for entry in entries:
                python = python_for(entry.contender, self.arguments)
                source = processes.measure(workload, entry.contender, python, Path(cache))
                sources[entry] = stack.enter_context(contextlib.closing(source))
            for _ in tqdm(range(rounds), workload, leave=False, disable=None):
                for entry, source in list(sources.items()):
                    try:
                        entry.rounds.append(next(source))
                    except ProcessError as error:
                        print(error, file=sys.stderr, flush=True)
                        self.problems.append(f"{workload}: {entry.label} failed")
                        del sources[entry]
                may_drop = self.device == "CPU" and rounds > 1
                for entry in results.outpaced(list(sources)) if may_drop else []:
                    entry.is_outpaced = True
                    sources.pop(entry).close()

    def time_workload(self, workload: str, names: list[str], rounds: int) -> None:
        entries = entries_for(workload, names, self.arguments)
        try:
            self.take_turns(workload, entries, rounds)
        finally:  # What was measured before an interruption is still worth showing.
            self.record(workload, [entry for entry in entries if entry.rounds])

    def record(self, workload: str, measured: list[Entry]) -> None:
        earlier = results.entries_in(self.report, workload)
        entries = list({entry.label: entry for entry in earlier + measured}.values())
        differences = results.disagreements(workload, entries) if entries else []
        self.problems += differences
        verdicts = results.verdicts(entries) if self.device == "GPU" and self.is_real else []
        if differences:
            verdicts = ["no verdict, because the results differ"]
        lines = results.table_rows(workload, entries, self.device) + [f"  {x}" for x in verdicts]
        print(*lines, "", sep="\n", flush=True)
        figures = {entry.label: entry.as_json() for entry in entries}
        self.report["workloads"][workload] = {"contenders": figures, "verdicts": verdicts}
        self.save()

    def measure_steps(self) -> None:
        names = self.installed(self.arguments.contenders)
        print("", results.heading(self.device), sep="\n", flush=True)
        for workload in self.arguments.workloads:
            self.time_workload(workload, names, self.arguments.rounds)
        print(results.legend(self.device))
        if len(names) > 1 and not self.problems:
            print("The first losses and results agree.")

    def measure_import(self) -> None:
        pythons = {"mindcore": sys.executable, "torch": self.arguments.peer_python}
        if processes.version_of("torch", pythons["torch"]):
            self.report["import"] = processes.import_times(pythons, self.arguments.rounds)
        else:
            print("The time to import is left out, since torch is absent.")

    def measure_floors(self) -> None:
        self.report["ceilings"] = processes.ceilings()
        work = self.report.setdefault("work", {})
        for workload in self.arguments.workloads:
            if workload != "tiny":  # It is all overhead.
                work[workload] = processes.probe("least_work", workload)

    def measure_growth(self) -> None:
        for workload in self.arguments.workloads:
            if (grown := f"{workload}-x{GROWTH}") in GROWN_WORKLOADS:
                if not results.fastest(results.entries_in(self.report, workload), "mindcore-jit"):
                    self.time_workload(workload, ["mindcore-jit"], rounds=1)
                self.time_workload(grown, ["mindcore-jit"], rounds=1)
        workload, steps = LONG_RUN.values()
        sizes = {
            name: processes.probe("resident_bytes", workload, compiled, steps)
            for name, compiled in (("mindcore-eager", False), ("mindcore-jit", True))
        }
        self.report["long_run"] = LONG_RUN | {"bytes": sizes}

    def run(self) -> int:
        print(self.report["hardware"], *self.warnings, sep="\n", flush=True)
        try:
            for part in (x for x in PARTS if x in self.arguments.parts):
                try:
                    getattr(self, f"measure_{part}")()
                except ProcessError as error:
                    self.problems.append(f"{part}: {error}")
                self.save()
        except KeyboardInterrupt:
            self.problems.append(STOPPED)
            self.save()
        if self.device == "CPU" and self.is_real:
            print("", tables.markdown(self.report, CONTENDERS), sep="\n")
        print(*self.warnings, sep="\n")
        if self.problems:
            print("The benchmark failed:", *self.problems, sep="\n", file=sys.stderr)
        return 1 if self.problems else 0


def main() -> int:
    try:
        return Benchmark(parse_arguments()).run()
    except ProcessError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main())
