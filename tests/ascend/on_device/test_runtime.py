"""Streams, memory, late errors and options."""

import ctypes
import threading

import numpy as np
import pytest

import mindcore
from mindcore import Parameter, Tensor, hal, ops
from mindcore.device_context.ascend import op_precision

FINE = 1 + 2.0**-20  # float32 holds it, and HF32 and float16 do not


def products():
    x, one = Tensor(np.full((1, 1, 1, 1), FINE, np.float32)), ops.ones((1, 1, 1, 1))
    return float(ops.matmul(x, one)), float(ops.conv2d(x, one))


def test_float32_products_are_exact_until_hf32_is_allowed():
    assert products() == (FINE, FINE)
    op_precision.matmul_allow_hf32(True)
    assert products() == (1, FINE)
    mindcore.set_context(ascend_config={"matmul_allow_hf32": False, "conv_allow_hf32": True})
    assert products() == (FINE, 1)
    with pytest.raises(TypeError, match="conv_allow_hf32 must be a bool"):
        op_precision.conv_allow_hf32(1)


def test_a_bad_index_is_raised_once_and_changes_no_state():
    weight = Parameter(Tensor([1.0, 2.0]))

    @mindcore.jit
    def step(index):
        ops.assign(weight, weight + ops.gather(weight, index, 0))

    step(Tensor([0, 7]))
    with pytest.raises(IndexError, match="index 7 is out of range for an axis of size 2"):
        hal.synchronize()
    assert weight.tolist() == [1, 2]
    step(Tensor([1, 0]))
    assert weight.tolist() == [3, 3]


def test_a_stream_gets_no_memory_that_another_still_reads():
    side, x = hal.Stream(), Tensor(np.arange(50_000.0, dtype=np.float32))
    hal.empty_cache()
    y = -x
    z = -y
    del y
    reserved = hal.memory_reserved()
    with hal.StreamCtx(side):
        reused = x * x
    assert hal.memory_reserved() == reserved
    side.synchronize()
    assert (float(z[3]), float(reused[3])) == (3, 9)


def test_events_order_streams_and_time_them():
    side, start, end = hal.Stream(), hal.Event(True), hal.Event(True)
    assert start.query()
    start.record()
    x = Tensor([1.0, 2.0, 3.0]) * 2
    end.record()
    side.wait_event(end)
    with hal.StreamCtx(side):
        assert (x + 1).tolist() == [3, 5, 7]
    assert start.elapsed_time(end) > 0


def test_other_threads_and_devices():
    results = []
    x = Tensor([1.0, 2.0, 3.0])
    thread = threading.Thread(target=lambda: results.append((x * x).tolist()))
    thread.start()
    thread.join()
    far = x.to(f"Ascend:{hal.device_count() - 1}")
    assert [*results, (far * far).tolist(), (x * x).tolist()] == [[1, 4, 9]] * 3


def test_memory_is_cached_counted_and_given_back():
    hal.empty_cache()
    before = hal.memory_allocated(), hal.memory_reserved()
    y = ops.sign(Tensor(np.ones(4096, np.float32)))
    assert hal.memory_allocated() == before[0] + 4 * 4096
    del y  # Its work is still queued.
    assert hal.memory_reserved() > before[1]
    hal.empty_cache()
    assert (hal.memory_allocated(), hal.memory_reserved()) == before


@pytest.mark.needs_doubles
def test_numbers_cost_no_wait_and_calls_leak_nothing(calls):
    x = Tensor([1.0, 2.0, 3.0])
    waits = calls("aclrtSynchronizeStream")
    y = ops.softmax(x * 2.5 + 1).sum()
    assert calls("aclrtSynchronizeStream") == waits
    assert float(y) == pytest.approx(1)
    assert ctypes.CDLL("libnnopbase.so").mindcore_double_live_objects() == 0


@pytest.mark.needs_doubles
def test_layers_reach_the_native_operators(calls):
    nn = mindcore.nn
    layers = [nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.MaxPool2d(2, 2), nn.AvgPool2d(2, 2)]
    net = nn.SequentialCell([*layers, nn.Flatten(), nn.LayerNorm((8,)), nn.GELU(), nn.Softmax()])
    names = ["Convolution", "BatchNorm", "AvgPool2d", "LayerNorm", "Softmax"]
    names += [f"{x}Backward" for x in names] + ["MaxPool2dWithIndices", "GeluV2", "GeluBackwardV2"]
    before = {name: calls(f"aclnn{name}") for name in names}
    mindcore.grad(net.set_train())(ops.ones((2, 1, 8, 8)))
    assert [name for name in names if calls(f"aclnn{name}") == before[name]] == []


@pytest.mark.needs_doubles
def test_determinism_is_passed_on(calls):
    before = calls("aclrtCtxSetSysParamOpt")
    for is_on in True, False:
        mindcore.set_deterministic(is_on)
        hal.synchronize()
    assert calls("aclrtCtxSetSysParamOpt") == before + 2
