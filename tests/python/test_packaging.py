"""The wheel, and what build.sh and CMake say when they cannot build one."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import mindcore

ROOT = Path(__file__).resolve().parents[2]
WHEEL = os.environ.get("MINDCORE_WHEEL")
needs_wheel = pytest.mark.skipif(not WHEEL, reason="`bash build.sh --test` names the wheel")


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
def test_the_wheel_holds_sources_types_and_two_binaries():
    with zipfile.ZipFile(WHEEL) as wheel:
        names = [x for x in wheel.namelist() if x.startswith("mindcore/") and not x.endswith("/")]
    source = ROOT / "python"
    texts = [path for end in ("py", "pyi", "typed") for path in source.glob(f"mindcore/**/*.{end}")]
    binaries = [
        f"mindcore/{Path(mindcore._C.__file__).name}",
        "mindcore/plugins/libmindcore_cpu.so",
    ]
    assert sorted(names) == sorted([str(path.relative_to(source)) for path in texts] + binaries)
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
        ("-e tpu", "the only target, but got 'tpu'"),
        ("-e", "the only target, but got ''"),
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


@pytest.mark.parametrize(
    ("options", "environment", "package"),
    [
        ([], {"CXX": "no-such-compiler"}, "g++"),
        (["-DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON"], {}, "libeigen3-dev"),
    ],
)
def test_cmake_names_the_command_that_installs_a_package(tmp_path, options, environment, package):
    options = [*options, f"-DPython_EXECUTABLE={sys.executable}"]
    done = run(tmp_path, "cmake", "-G", "Ninja", *options, ROOT, **environment)
    assert done.returncode != 0
    assert f"sudo apt-get install {package}" in done.stderr
