"""The wheel, and what build.sh and CMake say when they cannot build one."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import mindcore
import mindcore._data

ROOT = Path(__file__).resolve().parents[2]
WHEEL = os.environ.get("MINDCORE_WHEEL")
needs_wheel = pytest.mark.skipif(not WHEEL, reason="`bash build.sh --test` names the wheel")
HAS_GPU = os.environ.get("MINDCORE_WITH_GPU") == "ON"
HAS_MPI = os.environ.get("MINDCORE_WITH_MPI") == "ON"
needs_gpu_wheel = pytest.mark.skipif(
    not (WHEEL and HAS_GPU), reason="`bash build.sh --test` builds it if nvcc exists"
)
NVIDIA_LIBRARY = re.compile(r"lib(?:cuda|cublas|cudnn|nv)\w*")


def run(folder, *command, **environment):
    environment = {**os.environ, **environment}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )


@pytest.fixture
def build(tmp_path):
    """Runs a copy of build.sh that has no sources, so that a fault cannot start a real build."""
    copy = tmp_path / "a checkout"
    shutil.copytree(ROOT / "scripts", copy / "scripts")
    script = shutil.copy(ROOT / "build.sh", copy)
    return lambda *arguments, **environment: run(
        tmp_path, "bash", script, *arguments, **environment
    )


def test_the_version_is_that_of_pyproject():
    assert f'\nversion = "{mindcore.__version__}"\n' in (ROOT / "pyproject.toml").read_text()


@needs_wheel
def test_the_tests_import_the_installed_wheel():
    installed = importlib.metadata.distribution("mindcore").locate_file("mindcore/__init__.py")
    assert Path(mindcore.__file__).samefile(installed)
    assert list(Path(WHEEL).parent.iterdir()) == [Path(WHEEL)]


@needs_wheel
def test_the_wheel_holds_sources_types_and_binaries():
    with zipfile.ZipFile(WHEEL) as wheel:
        names = [x for x in wheel.namelist() if x.startswith("mindcore/") and not x.endswith("/")]
    source = ROOT / "python"
    texts = [
        path
        for end in ("py", "pyi", "typed", "proto", "h")
        for path in source.glob(f"mindcore/**/*.{end}")
    ]
    binaries = [
        *(f"mindcore/{Path(module.__file__).name}" for module in (mindcore._C, mindcore._data)),
        "mindcore/plugins/libmindcore_cpu.so",
        *(["mindcore/plugins/mindcore_mpi.so"] if HAS_MPI else []),
        *(
            f"mindcore/plugins/libmindcore_{name.lower()}.so"
            for name in ("GPU", "ASCEND", "MUSA")
            if os.environ.get(f"MINDCORE_WITH_{name}") == "ON"
        ),
    ]
    for_plugins = ["mindcore/cmake/mindcore-config.cmake", "mindcore/include/mindcore_device.h"]
    copied = [str(path.relative_to(source)) for path in texts]
    if os.environ.get("MINDCORE_WITH_MNCORE") == "ON":
        devices = ROOT / "device"
        copied += [
            f"mindcore/plugins/{x.relative_to(devices)}" for x in devices.glob("mncore/**/*.py")
        ]
    assert sorted(names) == sorted(copied + binaries + for_plugins)
    with zipfile.ZipFile(WHEEL) as wheel:
        assert not [x for x in wheel.namelist() if "libmpi" in x or "libopen-" in x]
    assert {"mindcore/py.typed", "mindcore/_C/__init__.pyi"} <= set(names)


@needs_wheel
def test_the_plugin_loads_bundled_libraries():
    plugin = Path(mindcore.__file__).parent / "plugins/libmindcore_cpu.so"
    lines = run(ROOT, "ldd", plugin).stdout.splitlines()
    libraries = [
        line for line in lines if line.strip().startswith(("libdnnl", "libgomp", "libomp"))
    ]
    assert libraries
    assert all("/mindcore.libs/" in line for line in libraries), libraries


@needs_gpu_wheel
def test_nothing_of_nvidias_is_bundled_linked_or_loaded_by_an_import(tmp_path):
    with zipfile.ZipFile(WHEEL) as wheel:
        assert NVIDIA_LIBRARY.findall(" ".join(wheel.namelist())) == []
    for binary in Path(mindcore.__file__).parent.rglob("*.so"):
        linked = run(tmp_path, "ldd", binary).stdout
        assert "libc.so" in linked
        assert NVIDIA_LIBRARY.findall(linked) == []
    code = "import mindcore; print(mindcore.ops.ones(3).sum(), open('/proc/self/maps').read())"
    loaded = run(tmp_path, sys.executable, "-c", code).stdout
    assert loaded.startswith("3.0 ")
    assert NVIDIA_LIBRARY.findall(loaded) == []


@needs_gpu_wheel
def test_an_extra_names_the_libraries_that_the_plugin_loads(tmp_path):
    report = run(tmp_path, sys.executable, "-m", "mindcore", "check").stdout
    major = re.search(r"libnvrtc\.so\.(\d+)", report)[1]
    requirements = map(Requirement, importlib.metadata.requires("mindcore"))
    extra = [x for x in requirements if x.marker and x.marker.evaluate({"extra": f"cuda{major}"})]
    for library, version in (("nvrtc", major), ("cublas", major), (f"cudnn-cu{major}", 9)):
        (requirement,) = (x for x in extra if library in x.name)
        assert f"{version}.8" in requirement.specifier
        assert f"{int(version) + 1}.0" not in requirement.specifier


def test_help_and_the_docs_name_the_same_options(build):
    done = build("--help")
    assert done.returncode == 0
    options = [line.split()[0] for line in done.stdout.splitlines() if line.startswith("  -")]
    assert "--example" in options
    page = (ROOT / "docs/building.md").read_text()
    assert [option for option in options if f"`{option.rstrip(',')}" not in page] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--fast", "unknown option '--fast'"),
        ("-e tpu", "mncore or all, but got 'tpu'"),
        ("-e", "mncore or all, but got ''"),
        ("-e ascend", "these sources have no device/ascend"),  # The copy has none.
        ("-e musa --benchmark", "runs only on the CPU and on NVIDIA's GPUs"),
        ("-e gpu --test-external", "runs only on the CPU"),
        ("-e gpu --benchmark --generation", "--generation runs only on the CPU"),
        ("-j", "-j needs a number"),
        ("-j 0", "but got '0'"),
        ("-jmany", "but got 'many'"),
        ("--test --lint", "not both --test and --lint"),
        ("--test --fast", "unknown option '--fast'"),
        ("-e cpu -- more", "nothing here takes arguments"),
    ],
)
def test_bad_options_are_refused(build, arguments, message):
    done = build(*arguments.split())
    assert done.returncode == 2
    assert message in done.stderr


def test_build_sh_names_the_command_that_installs_a_compiler(build):
    done = build("-e", "cpu", CXX="no-such-compiler")
    assert done.returncode == 2
    assert "sudo apt-get install g++" in done.stderr


def test_the_dockerfile_installs_what_build_sh_requires():
    lists = re.findall(r"build_packages\+?=\((.*)\)", (ROOT / "build.sh").read_text())
    required = set(" ".join(lists).split())
    assert "cmake" in required
    assert required <= set(re.findall(r"[\w+-]+", (ROOT / "Dockerfile").read_text()))


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.mark.parametrize(
    ("release", "message"),
    [
        ("11.8", "needs the CUDA Toolkit 12 or 13"),
        ("12.4", "pip install 'nvidia-cudnn-cu12==9.*'"),
        ("13.0", "pip install 'nvidia-cudnn-cu13==9.*'"),
    ],
)
def test_an_old_toolkit_or_one_without_cudnn_is_refused_at_once(build, tmp_path, release, message):
    write_program(tmp_path / "cuda/bin/nvcc", f"echo 'Cuda compilation tools, release {release},'")
    write_program(tmp_path / "c++", "! grep -q cudnn")  # It has every other header.
    done = build(
        "-e", "gpu", CUDA_HOME=tmp_path / "cuda", CXX=tmp_path / "c++", CMAKE_PREFIX_PATH=""
    )
    assert done.returncode == 2
    assert message in done.stderr
    assert not (tmp_path / "a checkout/.venv").exists()


def test_a_missing_toolkit_is_named(build, tmp_path):
    script = tmp_path / "a checkout/scripts/gpu.sh"
    script.write_text(script.read_text().replace("command -v nvcc", "command -v no-such-nvcc"))
    done = build("-e", "gpu")
    assert done.returncode == 2
    assert "-e gpu needs the CUDA Toolkit" in done.stderr


@pytest.mark.parametrize(
    ("options", "environment", "package"),
    [
        ([], {"CXX": "no-such-compiler"}, "g++"),
        (["-DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON"], {}, "libeigen3-dev"),
        (["-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON"], {}, "libopenmpi-dev"),
    ],
)
def test_cmake_names_the_command_that_installs_a_package(tmp_path, options, environment, package):
    options = [*options, f"-DPython_EXECUTABLE={sys.executable}"]
    done = run(tmp_path, "cmake", "-G", "Ninja", *options, ROOT, **environment)
    assert done.returncode != 0
    assert f"sudo apt-get install {package}" in done.stderr
