"""Builds a C++ file into a library, and keeps that on disk.

An entry's name is a hash of the compiler's identity and of the preprocessed source. It holds the
library, then `FORMAT`, then the library's SHA-256; the loader ignores those last two.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mindcore.common import atomic_file

FORMAT = b"mindcore-custom 1\n"

_EXTRA_HEADER = Path(__file__).parent / "include" / "custom_aot_extra.h"
_FLAGS = ("-std=c++17", "-O2", "-fPIC")
# The preprocessor's note that it enters a file, which is no system header.
_LINE_MARKER = re.compile(rb'^# \d+ "((?:[^"\\<]|\\.)(?:[^"\\]|\\.)*)" 1$', re.MULTILINE)


def build(source: Path) -> tuple[ctypes.CDLL, list[Path]]:
    """The loaded library, and the source with its headers."""
    compiler = _compiler(source)
    preprocess = [*compiler, "-E", "-iquote", ".", "-I", str(_EXTRA_HEADER.parent), str(source)]
    text = _run(source, preprocess).stdout
    headers = [_marked_path(name) for name in dict.fromkeys(_LINE_MARKER.findall(text))]
    if any(x.name == _EXTRA_HEADER.name and x != _EXTRA_HEADER for x in headers):
        # MindSpore's programs keep its header beside their source. Ours takes its place.
        text = _run(source, [*preprocess, "-include", str(_EXTRA_HEADER)]).stdout
    # This names the compiler's version, and what an option such as -march=native stands for.
    identity = _run(source, [*compiler, "-###", "-E", "-xc++", os.devnull]).stderr
    if b"gcc version" in identity:  # An edited file must not share statics with its old library.
        compiler.append("-fno-gnu-unique")
    key = hashlib.sha256(repr((FORMAT, compiler, identity)).encode() + text).hexdigest()
    entry = _cache_folder() / "custom" / f"{key}.so"
    files = [source, *headers]
    with _one_at_a_time(entry):
        if _is_whole(entry):
            return open_library(entry), files
        with tempfile.TemporaryDirectory() as scratch:
            unit, built = Path(scratch, "kernel.ii"), Path(scratch, entry.name)
            unit.write_bytes(text)  # What was hashed is built, even if a file changes meanwhile.
            _run(source, [*compiler, "-shared", str(unit), "-o", str(built)])
            return open_library(entry if _store(built.read_bytes(), entry) else built), files


def open_library(path: Path) -> ctypes.CDLL:
    """Calls the loader itself, since ctypes loses its message where a path is not UTF-8."""
    process = ctypes.CDLL(None)
    dlopen, dlerror = process.dlopen, process.dlerror
    dlopen.restype, dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
    handle = dlopen(os.fsencode(path), os.RTLD_NOW)
    if handle is None:
        raise OSError(os.fsdecode(dlerror()))
    return ctypes.CDLL(str(path), handle=handle)


def _compiler(source: Path) -> list[str]:
    named = shlex.split(os.environ.get("CXX", ""))
    choices = named[:1] or ["c++", "g++", "clang++"]
    found = next(filter(None, map(shutil.which, choices)), None)
    if found is None:
        raise RuntimeError(
            f"Custom: {source} needs a C++ compiler, but there is no {' or '.join(choices)}; "
            "install one, or set CXX"
        )
    return [found, *named[1:], *_FLAGS, *shlex.split(os.environ.get("CXXFLAGS", ""))]


def _run(source: Path, command: list[str]) -> subprocess.CompletedProcess[bytes]:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(
            f"Custom: {command[0]} cannot compile {source} (status {done.returncode}):\n"
            + done.stderr.decode(errors="replace")
        )
    return done


def _marked_path(escaped: bytes) -> Path:
    return Path(os.fsdecode(escaped.decode("unicode_escape").encode("latin-1"))).absolute()


def _cache_folder() -> Path:
    if named := os.environ.get("MINDCORE_CACHE_DIR"):
        return Path(named).absolute()
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(shared, "mindcore").absolute()


@contextlib.contextmanager
def _one_at_a_time(entry: Path) -> Iterator[None]:
    """One rank builds for all. Where locks fail each builds, which only costs time."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            lock = held.enter_context(entry.with_suffix(".lock").open("ab"))
            fcntl.flock(lock, fcntl.LOCK_EX)
            held.callback(fcntl.flock, lock, fcntl.LOCK_UN)  # A forked child shares the file.
        yield


def _sealed(library: bytes) -> bytes:
    return library + FORMAT + hashlib.sha256(library).digest()


def _is_whole(entry: Path) -> bool:
    """Loading a library that was cut short would end the process."""
    try:
        content = entry.read_bytes()
    except OSError:
        return False
    return content == _sealed(content[: -len(_sealed(b""))])


def _store(library: bytes, entry: Path) -> bool:
    try:
        with atomic_file.replacing(entry) as file:
            file.write(_sealed(library))
    except OSError:
        return False
    return True
