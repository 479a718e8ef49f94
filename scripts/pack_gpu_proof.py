"""Packs what an offline GPU host needs to run prove_gpu.py: sources, headers and a few wheels."""

from __future__ import annotations

import argparse
import os
import platform
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIMIT = 60 * 2**20
CARRIED = Path("build/carried")  # a prefix for CMake, and the folder `wheels`
PACKAGES = ["ml_dtypes", "opt_einsum", "tqdm"]
LIBRARY_FOLDERS = {  # by Debian package
    "libeigen3-dev": ["include/eigen3", "share/eigen3/cmake"],
    "libxbyak-dev": ["include/xbyak"],
}

Files = dict[Path, Path]  # from the name in the archive to the file here


def sources() -> Files:
    """The tracked files as they are now, committed or not."""
    done = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, check=False)
    names = [Path(os.fsdecode(name)) for name in done.stdout.split(b"\0") if name]
    if done.returncode != 0 or not names:
        sys.exit(f"{ROOT} is not a git checkout, so its sources cannot be listed")
    return {name: ROOT / name for name in names if (ROOT / name).is_file()}


def library(package: str) -> Files:
    named = os.environ.get("CMAKE_PREFIX_PATH", "").split(os.pathsep)
    for prefix in map(Path, [*filter(None, named), "/usr/local", "/usr"]):
        folders = [prefix / name for name in LIBRARY_FOLDERS[package]]
        if all(folder.is_dir() for folder in folders):
            files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
            return {CARRIED / path.relative_to(prefix): path for path in files}
    sys.exit(f"{package} was not found. Set CMAKE_PREFIX_PATH, or run: apt-get install {package}")


def download_wheels(folder: Path, python_version: str, machine: str) -> None:
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", f"--dest={folder}"]
    command += ["--only-binary=:all:", f"--python-version={python_version}"]
    command += [f"--platform=manylinux_2_{glibc}_{machine}" for glibc in (28, 27, 17)]
    if subprocess.run([*command, *PACKAGES], check=False).returncode != 0:
        sys.exit("pip could not download the wheels. --wheels names a folder that has them.")


def wheels(folder: Path) -> Files:
    files = {}
    for package in PACKAGES:
        found = list(folder.glob(f"{package}-*.whl"))
        if len(found) != 1:
            sys.exit(f"{folder} must hold one wheel of {package}, but holds {len(found)}")
        files[CARRIED / "wheels" / found[0].name] = found[0]
    return files


def write_archive(path: Path, files: Files) -> None:
    """The limit is on the unpacked size too, so that either form can be carried."""
    size = sum(file.stat().st_size for file in files.values())
    if size >= LIMIT:
        largest = max(files.values(), key=lambda file: file.stat().st_size)
        sys.exit(
            f"The files take {size / 2**20:.1f} MiB, but must stay under {LIMIT // 2**20} MiB. "
            f"The largest is {largest}."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.part")
    with tarfile.open(draft, "w:gz", compresslevel=6, dereference=True) as archive:
        for name, file in sorted(files.items()):
            archive.add(file, "mindcore-proof" / name)
    draft.replace(path)
    print(f"Wrote {path}: {path.stat().st_size / 2**20:.1f} MiB, {size / 2**20:.1f} MiB unpacked")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    default = ROOT / "build/mindcore-proof.tar.gz"
    parser.add_argument("--output", type=Path, default=default, metavar="FILE", help="the archive")
    parser.add_argument("--python-version", default="3.12", help="of the host")
    parser.add_argument("--machine", default=platform.machine(), help="the host's processor")
    parser.add_argument(
        "--wheels", type=Path, metavar="FOLDER", help=f"has {', '.join(PACKAGES)}: no download"
    )
    arguments = parser.parse_args()
    if not re.fullmatch(r"3\.\d\d", arguments.python_version):
        parser.error(f"--python-version must be like 3.12, but is {arguments.python_version!r}")
    if arguments.output.is_dir():
        parser.error(f"--output must be a file, but {arguments.output} is a folder")
    files = sources() | library("libeigen3-dev")
    if arguments.machine == "x86_64":
        files |= library("libxbyak-dev")
    with tempfile.TemporaryDirectory() as downloads:
        if arguments.wheels is None:
            download_wheels(Path(downloads), arguments.python_version, arguments.machine)
        try:
            write_archive(arguments.output, files | wheels(arguments.wheels or Path(downloads)))
        except OSError as error:
            sys.exit(f"{arguments.output} cannot be written: {error}")


if __name__ == "__main__":
    main()
