"""mindcore.hal, moves that go nowhere, and `python -m mindcore`, on whichever device is current."""

import gc
import subprocess
import sys
import threading

import numpy as np
import pytest
from jit_helpers import fallback_messages, warm

import mindcore as mc
from mindcore import Tensor, hal, nn, ops

TARGET = mc.get_context("device_target")
MIB = 2**20


def test_the_current_target_is_described():
    assert hal.is_available(TARGET)
    assert hal.is_initialized(TARGET)
    assert hal.device_count() == hal.device_count(TARGET) >= 1
    found = hal.get_device_properties(0)
    assert found.name == hal.get_device_name(0, TARGET) != ""
    assert hal.get_device_capability(0) == (found.major, found.minor)
    assert 0 < found.free_memory <= found.total_memory
    assert found.multi_processor_count >= 1


def test_a_known_target_that_is_missing():
    assert not hal.is_available("Ascend")
    assert not hal.is_initialized("Ascend")
    assert hal.device_count("Ascend") == 0


def recorded(enable_timing):
    return hal.current_stream().record_event(hal.Event(enable_timing))


BAD_CALLS = [
    (ValueError, "is_available: .*'TPU'.*'CPU'", lambda: hal.is_available("TPU")),
    (TypeError, "device_count: .*must be a str", lambda: hal.device_count(0)),
    (ValueError, "no device .*:99", lambda: hal.get_device_name(99)),
    (ValueError, "no device .*:-1", lambda: hal.get_device_properties(-1)),
    (TypeError, "device_id must be an int", lambda: hal.get_device_capability("0")),
    (RuntimeError, "no Ascend back end|libascendcl", lambda: hal.memory_stats("Ascend")),
    (RuntimeError, "no device CPU:1", lambda: hal.synchronize("CPU:1")),
    (TypeError, "Stream: priority", lambda: hal.Stream("high")),
    (TypeError, "enable_timing must be a bool", lambda: hal.Event(1)),
    (TypeError, "wait_event: needs a hal.Event", lambda: hal.Stream().wait_event(None)),
    (TypeError, "wait_stream: needs a hal.Stream", lambda: hal.Stream().wait_stream(0)),
    (TypeError, "record: needs a hal.Stream", lambda: hal.Event().record(0)),
    (TypeError, "StreamCtx: needs a hal.Stream", lambda: hal.StreamCtx(0)),
    (TypeError, "set_cur_stream: needs a hal.Stream", lambda: hal.set_cur_stream(0)),
    (RuntimeError, "enable_timing", lambda: recorded(True).elapsed_time(recorded(False))),
    (RuntimeError, "recorded", lambda: recorded(True).elapsed_time(hal.Event(True))),
    (ValueError, "to: .*'cuda'.*'GPU'", lambda: ops.ones(1).to("cuda")),
    (ValueError, "to: .*'CPU:x'", lambda: ops.ones(1).to("CPU:x")),
    (RuntimeError, "no device CPU:7", lambda: ops.ones(1).to("CPU:7")),
    (TypeError, "to: 3 is not a dtype", lambda: ops.ones(1).to(3)),
    (TypeError, "to: takes one dtype", lambda: ops.ones(1).to(mc.int8, mc.int16)),
    (TypeError, "move_to: needs the name", lambda: ops.ones(1).move_to(None)),
    (TypeError, "ReLU.to: needs the name", lambda: nn.ReLU().to(mc.float16)),
    (ValueError, "has no stream -2", lambda: ops.ones(1).__dlpack__(stream=-2)),
    (TypeError, "stream must be an int", lambda: ops.ones(1).__dlpack__(stream="1")),
]


@pytest.mark.parametrize(("error", "pattern", "call"), BAD_CALLS, ids=[c[1] for c in BAD_CALLS])
def test_bad_calls(error, pattern, call):
    with pytest.raises(error, match=pattern):
        call()


def test_memory_statistics_follow_a_tensor():
    gc.collect()
    hal.empty_cache()
    hal.reset_peak_memory_stats()
    start = hal.memory_allocated()
    assert hal.max_memory_allocated() == start
    x = Tensor(np.zeros(32 * MIB, np.uint8))
    assert hal.memory_reserved() >= hal.memory_allocated() == start + x.nbytes
    del x
    cached = hal.memory_stats()
    assert cached["total_allocated_memory"] == start
    assert cached["total_idle_memory"] >= 32 * MIB
    assert "max_allocated_memory" in hal.memory_summary()

    hal.empty_cache()
    assert hal.memory_reserved() <= cached["total_reserved_memory"] - 32 * MIB
    assert hal.max_memory_allocated() == start + 32 * MIB
    hal.reset_max_memory_allocated()
    assert hal.max_memory_allocated() == start
    assert hal.max_memory_reserved() == cached["max_reserved_memory"]
    hal.reset_max_memory_reserved()
    assert hal.max_memory_reserved() == hal.memory_reserved()


def test_the_current_stream_nests_and_belongs_to_a_thread():
    outer, inner, seen = hal.Stream(), hal.Stream(), []
    assert len({outer, inner, hal.default_stream(), hal.current_stream()}) == 3
    with hal.StreamCtx(outer):
        with pytest.raises(KeyError), hal.StreamCtx(inner), hal.StreamCtx(None):
            assert hal.current_stream() == inner
            raise KeyError
        assert hal.current_stream() == outer
        thread = threading.Thread(target=lambda: seen.append(hal.current_stream()))
        thread.start()
        thread.join()
    assert seen == [hal.default_stream()] == [hal.current_stream()]


def test_streams_hand_work_on_through_events():
    first, second = hal.Stream(), hal.Stream()
    with hal.StreamCtx(first):
        x = Tensor([1.0, 2.0]) * 2
    second.wait_stream(first)
    with hal.StreamCtx(second):
        y = x + 1
        done = second.record_event()
    done.wait()
    assert y.tolist() == [3, 5]
    assert done.query()
    second.synchronize()
    assert second.query()
    assert hal.Event().query()


def test_elapsed_time_covers_the_work_between_two_events():
    x, start, end = ops.ones(1000), recorded(True), hal.Event(enable_timing=True)
    x.exp()
    end.record()
    assert start.elapsed_time(end) > 0 == start.elapsed_time(start)


@pytest.mark.parametrize("call", [hal.synchronize, hal.memory_allocated, lambda: recorded(False)])
def test_jit_does_not_drop_a_call_of_hal(call):
    x = ops.ones(1)
    function = mc.jit(lambda x: [x + 1, call()][0])
    results, messages = fallback_messages(lambda: function(x).item())
    assert (results, len(messages)) == ([2] * 5, 1)


def test_a_move_to_the_same_device_is_free():
    x = ops.ones(2)
    assert x.to(TARGET) is x.to(x.device) is x.to(x) is x.to(device=TARGET, dtype=x.dtype) is x
    for twin in (x.move_to(TARGET), x.to(TARGET, copy=True), x.to(x.dtype, False, True)):
        twin[0] = 5
    assert x.tolist() == [1, 1]
    for y in (x.to(TARGET, mc.int8), x.to("Int8"), x.to(dtype=mc.int8), x.to(mc.int8, True)):
        assert (y.dtype, y.device) == (mc.int8, x.device)
    net = nn.Dense(2, 1)
    function = mc.jit(lambda x: net.to(TARGET)(x.to(TARGET).move_to(TARGET)), fullgraph=True)
    assert warm(function, x).item() == pytest.approx(net(x).item())


def command(*arguments):
    line = [sys.executable, "-m", "mindcore", *arguments]
    return subprocess.run(line, capture_output=True, text=True, check=False, timeout=300)


def test_check_lists_every_back_end_and_sums_on_those_present():
    result = command("check")
    assert result.returncode == 0, result.stdout + result.stderr
    for text in ("CPU: 1 device", "instruction set", "\nGPU: ", "Ascend: not available"):
        assert text in result.stdout
    assert f"{TARGET}:0 sums 1 to 1000 to 500500: ok" in result.stdout


def test_check_can_require_a_target():
    assert [command(*x).returncode for x in (["check", "CPU"], ["check", "Ascend"], [])] == [
        0,
        1,
        2,
    ]
