"""`compat.install` and `python -m mindcore run`. They change a process, so each gets its own."""

import os
import signal
import subprocess
import sys
import textwrap
import zipfile

import pytest

import mindcore


@pytest.fixture
def python(tmp_path):
    """Runs Python in a folder of its own, with another package named mindspore installed."""
    (tmp_path / "site/mindspore").mkdir(parents=True)
    (tmp_path / "site/mindspore/__init__.py").write_text("IS_THE_OTHER = True")
    (tmp_path / "site/mindspore/mint.py").touch()
    path = [str(tmp_path / "site"), os.path.dirname(mindcore.__path__[0])]

    def run(*arguments, **files):
        for name, text in files.items():
            (tmp_path / "a folder").mkdir(exist_ok=True)
            (tmp_path / "a folder" / f"{name}.py").write_text(textwrap.dedent(text))
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    return run


RUN, SCRIPT = ("-m", "mindcore", "run"), "a folder/main.py"


def test_a_compiled_function_may_be_the_first_to_need_a_library(python):
    program = """
        import mindcore
        from mindcore import ops

        cube = mindcore.jit(lambda x: ops.einsum("ij,jk,kl->il", x, x, x), fullgraph=True)
        print([float(cube(ops.ones((2, 2)) * n)[0, 0]) for n in (1, 2, 3)])
    """
    assert python("-c", textwrap.dedent(program)).stdout == "[4.0, 32.0, 108.0]\n"


def test_every_module_is_the_same_object(python):
    program = """
        import importlib.util, pickle, pkgutil, sys
        import mindcore
        heavy = {"PIL", "google.protobuf", "multiprocessing", "mindcore.dataset", "mindcore.train"}
        heavy |= {"logging", "mindcore.aot", "mindcore.tuning", "opt_einsum"}
        assert not heavy & sys.modules.keys(), heavy & sys.modules.keys()
        own_version = mindcore.__version__
        mindcore.compat.install()
        mindcore.compat.install()
        import mindspore

        assert (mindspore.__version__, mindspore.__mindcore_version__) == ("2.10.0", own_version)
        assert mindspore.jit(lambda: mindspore.communication.get_rank(), fullgraph=True)() == 0
        functions = {name: x for name, x in vars(mindcore.ops).items() if callable(x)}
        for found in pkgutil.walk_packages(mindcore.__path__, "mindspore."):
            try:
                module = importlib.import_module(found.name)
            except ImportError as error:  # The one package that is nothing without its extra.
                assert found.name == "mindspore.aot.to_onnx" and "[onnx]" in str(error), error
                continue
            own_name = found.name.replace("mindspore", "mindcore", 1)
            assert module is sys.modules[own_name] and module.__spec__.name == own_name
        assert all(getattr(mindcore.ops, name) is x for name, x in functions.items())
        assert pickle.loads(b"cmindspore.common.tensor\\nTensor\\n.") is mindcore.Tensor
        assert importlib.util.find_spec("mindspore.mint") is None
        try:
            import mindspore.mint.nn
        except ImportError as error:
            print(error)
    """
    result = python(SCRIPT, main=program)
    assert (result.stderr, result.stdout) == ("", "No module named 'mindspore.mint'\n")


def test_installing_after_the_other_package_was_imported(python):
    result = python("-c", "import mindspore, mindcore; mindcore.compat.install()")
    assert "ImportError: compat.install: mindspore was already imported" in result.stderr
    assert "site/mindspore/__init__.py" in result.stderr


def test_children_get_mindcore_too(python):
    program = """
        import multiprocessing, subprocess, sys
        import mindspore

        def doubled(x):
            return x * 2, mindspore.__name__

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(*pool.apply(doubled, (mindspore.Tensor([1, 2]),)), flush=True)
            subprocess.run([sys.executable, "-c", "import mindspore.nn as nn; print(nn.__name__)"])
    """
    result = python(*RUN, SCRIPT, main=program)
    assert (result.stderr, result.stdout) == ("", "[2 4] mindcore\nmindcore.nn\n")


SHOWS_ITSELF = """
    import atexit, sys
    atexit.register(lambda: print(sys.modules["__main__"].__file__))
    print(__name__, __package__, sys.argv, sys.path[0], sorted(globals()))
    sys.exit(3)
"""


@pytest.mark.parametrize("way", [[SCRIPT], ["-m", "a folder.main"], ["app.zip"]], ids=" ".join)
def test_a_program_sees_what_python_shows_it(python, tmp_path, way):
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("__main__.py", textwrap.dedent(SHOWS_ITSELF))
    command = [*way, "-h", "--", "-m", "two words"]
    theirs, ours = python(*command, main=SHOWS_ITSELF), python(*RUN, *command)
    assert (ours.returncode, ours.stderr, ours.stdout) == (3, "", theirs.stdout)


@pytest.mark.parametrize(
    ("program", "status"),
    [("def f():\n    1 / 0\nf()", 1), ("x = (", 1), ("raise KeyboardInterrupt", -signal.SIGINT)],
)
def test_a_failure_reads_as_under_python(python, program, status):
    theirs, ours = python(SCRIPT, main=program), python(*RUN, SCRIPT)
    assert (ours.returncode, ours.stderr) == (status, theirs.stderr)


def test_what_is_absent_is_named(python):
    result = python(*RUN, SCRIPT, main="import mindspore.mint")
    assert result.stderr.endswith("for MindSpore here, and has no mindspore.mint.\n")
    result = python(*RUN, "absent.py")
    assert (result.returncode, "cannot open 'absent.py'" in result.stderr) == (2, True)
