"""Runs clang-tidy on a build tree's sources, except those that have passed before unchanged."""

from __future__ import annotations

import argparse
import dataclasses
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mindcore/clang-tidy"
CLANG_TIDY = ["clang-tidy-14", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
FINDING = re.compile(r"^(?=.*:\d+:\d+: (?:error|warning): )", re.MULTILINE)
# Headers are included through links in the build tree. Findings should name the real file.
LINKED_HEADER = re.compile(r"^/[^:\n]*/include/(?:mindcore_\w+|_C)/", re.MULTILINE)


@dataclasses.dataclass
class Source:
    path: Path
    compiler: str
    flags: list[str]
    directory: str

    def run(self, *command: str | Path, check: bool) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, cwd=self.directory, capture_output=True, text=True, check=check
        )


def read_sources(tree: Path) -> list[Source]:
    """A file that is compiled several times, once for each instruction set, is listed once."""
    sources: dict[Path, Source] = {}
    for entry in json.loads((tree / "compile_commands.json").read_text()):
        compiler, *flags = shlex.split(entry["command"])
        path = Path(entry["file"]).resolve()
        flags = flags[: flags.index("-o")]  # CMake ends with: -o OBJECT -c SOURCE
        sources.setdefault(path, Source(path, compiler, flags, entry["directory"]))
    return list(sources.values())


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def tool_version() -> str:
    text = subprocess.check_output([CLANG_TIDY[0], "--version"], text=True)
    return next(line for line in text.splitlines() if "version" in line)


def cache_key(source: Source) -> str:
    """Covers every file that the preprocessor reads, whole, because NOLINT is a comment."""
    listing = source.run(source.compiler, *source.flags, "-M", "-H", source.path, check=False)
    headers = re.findall(r"^\.+ (.+)$", listing.stderr, re.MULTILINE)
    files = [ROOT / ".clang-tidy", source.path, *(Path(source.directory, x) for x in headers)]
    parts = [tool_version(), *CLANG_TIDY, *source.flags, str(source.path), *map(digest, files)]
    return hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def findings_in(source: Source) -> list[str]:
    passed = CACHE / cache_key(source)
    if passed.exists():
        return []
    done = source.run(*CLANG_TIDY, source.path, "--", *source.flags, check=False)
    if done.returncode == 0:
        passed.touch()
        return []
    report = LINKED_HEADER.sub("", done.stdout).replace(f"{ROOT}/", "")
    findings = [finding for finding in FINDING.split(report) if finding]
    return findings or [f"{source.path}: exit status {done.returncode}\n{done.stderr}"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("files", type=Path, nargs="*", help="only these sources")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    sources = read_sources(arguments.tree)
    if chosen := {path.resolve() for path in arguments.files}:
        sources = [source for source in sources if source.path in chosen]
        if unknown := chosen - {source.path for source in sources}:
            parser.error(f"{arguments.tree} does not compile {unknown.pop()}")

    CACHE.mkdir(parents=True, exist_ok=True)
    seen: set[str] = set()  # Many sources find the same fault in a header.
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for findings in pool.map(findings_in, sources):
            print(*(x for x in findings if x not in seen), sep="", end="", flush=True)
            seen.update(findings)
    print(f"clang-tidy: {len(seen)} findings in {len(sources)} sources")
    return 1 if seen else 0


if __name__ == "__main__":
    sys.exit(main())
