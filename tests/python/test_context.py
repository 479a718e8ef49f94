"""Settings, graph dumps, and the life of the process."""

import subprocess
import sys

import pytest

import mindcore
from mindcore import context, ops


def test_settings_are_read_back():
    context.set_context(mode=context.GRAPH_MODE, device_id=0)
    assert context.get_context("mode") == mindcore.GRAPH_MODE
    assert ops.ones(1).device == f"{context.get_context('device_target')}:0"


@pytest.mark.parametrize(
    ("setting", "error", "pattern"),
    [
        ({"device_target": "TPU"}, ValueError, "'TPU'.*'CPU'"),
        ({"device_target": "../CPU"}, ValueError, "no device_target"),
        ({"device_target": 3}, TypeError, "device_target"),
        ({"device_id": -1}, ValueError, "device_id"),
        ({"device_id": 4000}, RuntimeError, "no device .*:4000"),
        ({"device_target": "Ascend"}, RuntimeError, "no Ascend back end|libascendcl"),
        ({"cpu_config": {"winograd": False}}, ValueError, "cpu_config takes .* has 'winograd'"),
        ({"gpu_config": True}, TypeError, "gpu_config must be a dict"),
        ({"gpu_config": {"conv_allow_tf32": True, "x": True}}, ValueError, "has 'x'"),
        ({"gpu_config": {"conv_allow_tf32": 1}}, TypeError, "conv_allow_tf32 must be a bool"),
        ({"gpu_config": {"conv_allow_tf32": True}, "device_id": 99}, RuntimeError, "no device"),
        ({"unified_memory": 1}, TypeError, "unified_memory must be a bool"),
        (
            {
                "device_target": "CPU",
                "gpu_config": {"conv_allow_tf32": True},
                "unified_memory": True,
            },
            RuntimeError,
            "CPU has no option 'unified_memory'",
        ),
        ({"cpu_fallback": "on"}, TypeError, "cpu_fallback must be a bool"),
        ({"cpu_fallback": True, "device_id": 99}, RuntimeError, "no device"),
        ({"save_graphs": "yes"}, TypeError, "save_graphs"),
        ({"no_such_setting": 1}, TypeError, "no_such_setting"),
    ],
)
def test_a_bad_setting_changes_nothing(setting, error, pattern):
    def observed():
        names = [*vars(context.settings), "cpu_config", "gpu_config", "unified_memory"]
        return [*map(context.get_context, names), ops.ones(1).device]

    before = observed()
    with pytest.raises(error, match=pattern):
        context.set_context(mode=context.GRAPH_MODE, **setting)
    assert observed() == before


def test_options_start_off_and_change_one_by_one():
    off = {"matmul_allow_tf32": False, "conv_allow_tf32": False}
    assert context.get_context("gpu_config") == off
    assert context.get_context("unified_memory") is False
    try:
        context.set_context(gpu_config={"conv_allow_tf32": True}, unified_memory=False)
        context.set_context(gpu_config={"matmul_allow_tf32": False})
        assert context.get_context("gpu_config") == {**off, "conv_allow_tf32": True}
    finally:
        context.set_context(gpu_config=off)


def test_save_graphs_writes_the_ir_after_each_pass(tmp_path):
    def function(x):
        return ops.softmax(x * 1 + 2)

    function.__name__ = "../odd name"
    context.set_context(save_graphs=True, save_graphs_path=tmp_path / "my graphs")
    mindcore.jit(function)(ops.ones((2, 3)))

    (folder,) = (tmp_path / "my graphs").iterdir()
    texts = {path.stem[3:]: path.read_text() for path in sorted(folder.iterdir())}
    assert list(texts) == [
        *("traced", "simplify", "common_nodes", "cross_entropy", "attention", "decompose"),
        *("windows", "widening", "guard_updates", "epilogues", "layouts", "reshapes"),
        *("cheap_work", "fusion", "overlap", "launches"),
    ]
    assert "= mul(" in texts["traced"]
    assert "= mul(" not in texts["common_nodes"]
    assert "= softmax(" in texts["common_nodes"]
    assert "= reduce_max(" in texts["decompose"]
    assert texts["launches"].startswith("1 launches")


def test_a_dump_that_cannot_be_written_is_reported(tmp_path):
    (tmp_path / "file").touch()
    context.set_context(save_graphs=True, save_graphs_path=tmp_path / "file")
    function = mindcore.jit(ops.exp)
    with pytest.raises(RuntimeError, match=r"save_graphs cannot write .*file"):
        function(ops.ones(1))


BUSY_AT_EXIT = """
import threading, time, mindcore
x = mindcore.ops.ones(100_000)
def work():
    while True:
        x + x
threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
"""


def test_exiting_while_a_daemon_thread_computes():
    for _ in range(3):
        subprocess.run([sys.executable, "-c", BUSY_AT_EXIT], check=True, timeout=300)
