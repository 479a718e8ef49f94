"""examples/plugin, built by pip against the installed wheel, and packages that go wrong."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import mindcore

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/plugin"
INCLUDE = Path(mindcore.__file__).parent / "include"
pytestmark = pytest.mark.skipif(
    not os.environ.get("MINDCORE_WHEEL"), reason="`bash build.sh --test` installs the wheel"
)


def python(site, *arguments, status=0):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=site,
        env={**os.environ, "PYTHONPATH": str(site)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    offline = ["--no-build-isolation", "--no-index", "--no-cache-dir"]
    python(site, "-m", "pip", "install", *offline, "--target", site, EXAMPLE)
    return site


def test_a_device_raises_for_what_it_lacks_until_the_cpu_may_step_in(example):
    program = """
        import pytest, mindcore
        from mindcore import Tensor, hal, ops

        mindcore.set_context(device_target="Example")
        x, whole = Tensor([1.0, 4.0]), Tensor([1, 4])
        assert ((x * x + 1).tolist(), x.device) == ([2, 17], "Example:0")

        def function(x):
            return ops.sqrt(x * x + x * 8 + 16)

        def all_raise():
            for call in (function, compiled, lambda _: whole + whole):
                with pytest.raises(NotImplementedError, match="Example:0 has no .*cpu_fallback"):
                    call(x)

        compiled = mindcore.jit(function, fullgraph=True)
        all_raise()
        assert hal.cpu_fallback_counts() == {}
        mindcore.set_context(cpu_fallback=True)
        for result in (function(x), compiled(x), compiled(x), compiled(x)):
            assert (result.tolist(), result.device) == ([5, 8], "Example:0")
        assert (whole + whole).tolist() == [2, 8]
        assert hal.cpu_fallback_counts() == {"sqrt": 4, "add": 1}
        hal.reset_cpu_fallback_counts()
        mindcore.set_context(cpu_fallback=False)
        all_raise()
        assert hal.cpu_fallback_counts() == {}
        with pytest.raises(NotImplementedError, match="Example has no option 'unified_memory'"):
            mindcore.set_context(unified_memory=True)
    """
    python(example, "-c", textwrap.dedent(program))


def test_an_added_kernel_runs_eagerly_and_compiled_and_leaves_other_dtypes_alone(example):
    program = """
        import mindcore
        from mindcore import Tensor, ops

        x = Tensor([[-1.0, 2.0], [9.0, 3.0]]).T
        for result in (ops.relu6(x), mindcore.jit(ops.relu6)(x), ops.relu6(x.half())):
            assert result.tolist() == [[0, 6], [2, 3]]
        mindcore.run_check()
    """
    text = python(example, "-c", textwrap.dedent(program))
    assert "mindcore-example 1.0 adds kernels\n  launches of relu6: 2\n" in text


def test_the_full_check_tells_lacks_from_failures(example):
    command = "-m mindcore check --device Example --full --ops add gather --dtypes float32 int32"
    text = python(example, *command.split(), status=1)
    assert "add: lacks int32\n  gather: lacks int32, float32\n2 passed, 6 lacking, 0 failed" in text
    assert "cnn, eager on Example: FAILED: NotImplementedError" in text

    text = python(example, *command.split(), "--cpu-fallback")
    assert "8 passed, 0 lacking, 0 failed" in text
    assert "Run on the CPU for lack of a kernel: add " in text


def install(site, name, group, target, table):
    """A package whose library is written in C, and has `table` among its fields."""
    source = f"""
        #include <mindcore_device.h>
        static McDeviceApi api = {{.struct_size = sizeof(api), {table}}};
        const McDeviceApi* mindcore_device_api(void) {{ return &api; }}
    """
    command = ["cc", "-w", "-shared", "-fPIC", f"-I{INCLUDE}", "-xc", "-", f"-o{site / name}.lib"]
    subprocess.run(command, input=source, text=True, check=True)
    (site / f"{name}.py").write_text(f"LIBRARY = {f'{site / name}.lib'!r}")
    (info := site / f"{name}-2.5.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 2.5\n")
    (info / "entry_points.txt").write_text(f"[mindcore.{group}]\n{target} = {name}:LIBRARY\n")


def test_plugins_that_do_not_fit_are_refused_by_name_and_the_rest_still_works(tmp_path):
    future, current = ".abi_version = MC_ABI_VERSION + 1", ".abi_version = MC_ABI_VERSION"
    # None of these is ever called.
    kernels = "".join(
        f", .{name} = (void*)mindcore_device_api"
        for name in ("last_error", "supports", "prepare", "launch", "release")
    )
    install(tmp_path, "newer", "devices", "New", future)
    install(tmp_path, "faster", "kernels", "CPU", future)
    install(tmp_path, "hollow", "devices", "Hollow", f'{current}, .name = "Hollow"')
    install(tmp_path, "bare", "devices", "Bare", f'{current}, .name = "Bare"{kernels}')
    install(tmp_path, "misnamed", "devices", "This", f'{current}, .name = "That"{kernels}')
    for name in ("one", "two"):
        install(tmp_path, name, "devices", "Twin", current)
    install(tmp_path, "gone", "devices", "Gone", current)
    (tmp_path / "gone.py").unlink()
    program = """
        import pytest

        with pytest.warns(RuntimeWarning, match="CPU from faster 2.5 is refused: .* ABI 2 "):
            import mindcore
        for target, pattern in {
            "New": "New from newer 2.5 is refused: .*newer.lib: .* ABI 2 .* ABI 1",
            "Hollow": "hollow 2.5 is refused: .* lacks 'last_error'",
            "Bare": "lacks 'device_count'",
            "This": "misnamed 2.5 is refused: its table names the device 'That'",
            "Twin": "one 2.5 and two 2.5 each add a device Twin",
            "Gone": "gone 2.5 is refused: No module named 'gone'",
        }.items():
            with pytest.raises(RuntimeError, match=pattern):
                mindcore.set_context(device_target=target)
        assert mindcore.ops.ones(3).sum() == 3
    """
    python(tmp_path, "-c", textwrap.dedent(program))


def test_an_import_loads_nothing_for_a_device_that_is_not_chosen(tmp_path):
    install(tmp_path, "newer", "devices", "New", ".abi_version = 0")
    program = "import sys, mindcore; print({'newer', 'importlib.metadata'} & sys.modules.keys())"
    assert python(tmp_path, "-c", program) == "set()\n"
