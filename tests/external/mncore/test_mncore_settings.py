"""Devices, folders and precision, through set_context and compile_automap."""

import os
import subprocess
import sys

import manual
import numpy as np
import pytest
from comparing import assert_same
from nn_helpers import normal

import mindcore
from mindcore import Tensor, hal, nn

A, B = normal(4, 64), normal(64, 3)


def product(a, b):
    return a @ b


def dtypes_of_products(program):
    nodes = [node for node in program.graph.nodes if "matmul" in str(node.target)]
    return [str(node.meta["val"].dtype) for node in nodes]


def test_float_dtype_lowers_products_and_compiles_again(double):
    compiled = mindcore.jit(product)
    assert_same(compiled(Tensor(A), Tensor(B)), A @ B)
    mindcore.set_context(device_config={"float_dtype": "half"})
    assert_same(compiled(Tensor(A), Tensor(B)), A @ B, 2e-3)
    assert [dtypes_of_products(x[2]) for x in double.compilations] == [
        ["torch.float32"],
        ["torch.float16"],
    ]
    assert [x[1] for x in double.compilations] == [{"float_dtype": "float"}] * 2


def test_compile_automap_fills_its_folder_at_once_and_loading_reuses_it(double, tmp_path):
    net, folder = nn.Dense(64, 3), tmp_path / 'a "step"\n'
    expected = net(Tensor(A))
    compiled = mindcore.compile_automap(net, (Tensor(A),), {}, folder, {"float_dtype": "bfloat16"})
    ((place, _, program),) = double.compilations
    assert place.parents[2] == folder and (place.parent / "step.py").is_file()
    assert dtypes_of_products(program) == ["torch.bfloat16"]
    assert_same(compiled(Tensor(A)), expected, 2e-2)

    loaded = mindcore.load_codegen_dir(folder)
    assert_same(loaded(Tensor(A)), compiled(Tensor(A)))
    assert (double.counts["compilations"], double.counts["loads"]) == (1, 1)

    (place / "model.pt2").unlink()
    assert_same(mindcore.load_codegen_dir(folder)(Tensor(A)), expected, 2e-2)
    assert double.counts["compilations"] == 2


def test_options_reach_the_sdk_and_a_changed_preset_compiles_again(double, tmp_path):
    preset = tmp_path / "O1.json"
    mindcore.set_context(device_config={"options": {"option_json": str(preset)}})
    for text in ("{}", "{}", '{"a": 1}'):
        preset.write_text(text)
        mindcore.jit(product)(Tensor(A), Tensor(B))
    options = {"float_dtype": "float", "option_json": str(preset)}
    assert [x[1] for x in double.compilations] == [options] * 2


def test_the_sdks_errors_keep_their_text_and_leave_nothing_to_load(double):
    mindcore.set_context(device_config={"options": {"speed": 11}})
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"compile .*step\.py: ValueError: unknown option"):
            mindcore.jit(product)(Tensor(A), Tensor(B))
    assert double.counts["loads"] == 0


def test_synchronize_waits_for_the_sdk(double):
    mindcore.jit(product)(Tensor(A), Tensor(B))
    hal.synchronize()
    assert double.counts["waits"] == 1


@pytest.mark.parametrize(
    ("config", "error", "message"),
    [
        ({"devise": "emu2"}, ValueError, "no 'devise'"),
        ({"device": 0}, TypeError, "device must be a str"),
        ({"resident": 1}, TypeError, "resident must be a bool"),
        ({"options": {"a": np.zeros(1)}}, TypeError, "plain values"),
    ],
)
def test_a_bad_setting_changes_none(config, error, message):
    before = mindcore.get_context("device_config")
    with pytest.raises(error, match=message):
        mindcore.set_context(device_config={"float_dtype": "half", **config})
    assert mindcore.get_context("device_config") == before


CHOOSING = """
import os
import pytest
import mindcore
import mlsdk

def choose(name):
    mindcore.set_context(device_target="MN-Core", device_config={"device": name})

with pytest.raises(RuntimeError, match="'mncore2:9': RuntimeError: no board has the index 9"):
    choose("mncore2:9")
assert mindcore.get_context("device_target") == "CPU"
choose("emu2")
assert mlsdk.Context.current.device.name == "emu2"
with pytest.raises(RuntimeError, match="uses 'emu2', and cannot change to 'pfvm:cpu'"):
    choose("pfvm:cpu")
if os.fork() == 0:
    with pytest.raises(RuntimeError, match="forked"):
        mindcore.hal.synchronize()
    os._exit(7)
assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
"""


def test_a_process_has_the_one_device_that_it_chose(double):
    run = subprocess.run(
        [sys.executable, "-c", CHOOSING],
        env=os.environ,
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stderr


def test_the_sample_in_the_docs(tmp_path):
    step = "print(mindcore.jit(abs)(mindcore.Tensor([-2.0])))  # [2.]\n"
    (tmp_path / "work").mkdir()
    manual.run(manual.samples("docs/devices.md")[1] + step, tmp_path / "work")
    assert len(list(tmp_path.glob("work/build/steps/mncore/*/step.py"))) == 1
