"""From a file and a name to a kernel, which the process keeps until one of its files changes."""

from __future__ import annotations

import os
from pathlib import Path

from mindcore.ops.custom import building
from mindcore.ops.custom.device_kernel import DeviceKernel
from mindcore.ops.custom.host_kernel import HostKernel
from mindcore.ops.custom.kernel import Kernel

_Stamps = list[tuple[int, int, int] | None]

_kernels: dict[tuple[str, str], tuple[Kernel, _Stamps]] = {}
_libraries: dict[Path, _Stamps] = {}  # the user's own, as they were when they were loaded


def find(path: str, name: str) -> Kernel:
    """A program may make its operators anew in each step, so this is quick the second time."""
    known = _kernels.get((path, name))
    if known is None or known[1] != _stamps(known[0].files):
        kernel = _load(Path(path), name)
        known = _kernels[path, name] = kernel, _stamps(kernel.files)
    return known[0]


def _stamps(files: list[Path]) -> _Stamps:
    found = (file.stat() if file.exists() else None for file in files)
    return [x and (x.st_ino, x.st_size, x.st_mtime_ns) for x in found]


def _load(path: Path, name: str) -> Kernel:
    if not path.is_file():
        raise FileNotFoundError(f"Custom({name}): there is no file {str(path)!r}")
    allowed = os.environ.get("MS_CUSTOM_AOT_WHITE_LIST")
    if allowed and not path.resolve().is_relative_to(Path(allowed).resolve()):
        raise PermissionError(f"Custom({name}): {path} lies outside MS_CUSTOM_AOT_WHITE_LIST")
    if path.suffix in (".cu", ".mu"):
        return DeviceKernel(path, name)
    try:
        if path.suffix in (".cc", ".cpp", ".cxx"):
            return HostKernel(*building.build(path), name)
        library = building.open_library(path)
    except OSError as error:
        raise RuntimeError(f"Custom({name}): cannot load {path}: {error}") from None
    if _libraries.setdefault(path, _stamps([path])) != _stamps([path]):
        raise RuntimeError(
            f"Custom({name}): {path} has changed since this process loaded it, "
            "and a library cannot be loaded twice under one name"
        )
    return HostKernel(library, [path], name)
