"""mindcore.Profiler, on the device under test."""

import inspect
import json
import threading
import time

import numpy as np
import pytest

import mindcore as mc
from mindcore import Profiler, nn, ops
from mindcore.profiler import ProfilerActivity
from mindcore.profiler import profiler as profiler_module


def ones(*shape):
    return mc.Tensor(np.ones(shape, np.float32))


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(i for i, line in enumerate(lines) if text in line)


def total(profiler, field):
    return sum(getattr(record, field) for record in profiler.records())


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.layers = nn.CellList([nn.Dense(4, 6)])
        self.head = nn.Dense(6, 2)

    def construct(self, x):
        hidden = self.layers[0](x)
        return self.head(ops.tanh(hidden))


@pytest.mark.parametrize("form", ["eager", "jit_of_grad", "grad_of_jit", "graph", "recomputed"])
def test_products_name_their_cell_and_line_in_both_directions(form):
    net, x = Net(), ones(3, 4)
    if form == "graph":
        mc.set_context(mode=mc.GRAPH_MODE)
    if form == "recomputed":
        net.head.recompute()
    step = mc.grad(mc.jit(net) if form == "grad_of_jit" else net, None, net.trainable_params())
    if form == "jit_of_grad":
        step = mc.jit(step)
    step(x), step(x)  # It compiles before the profiler starts.
    with Profiler() as profiler:
        step(x), step(x)

    flops = {}
    for record in profiler.records():
        kernel = record.kernel
        assert kernel.file == __file__
        assert record.seconds > 0
        if record.flops:
            place = kernel.cell, kernel.line, kernel.is_backward
            flops[place] = flops.get(place, 0) + record.flops
    first = "Net.layers.0 (Dense)", line_of(Net, "self.layers[0](x)")
    head = "Net.head (Dense)", line_of(Net, "self.head(ops")
    expected = {(*first, False): 288, (*first, True): 288, (*head, True): 288}
    if form != "jit_of_grad":  # Only there is it known that nothing needs the result.
        expected[(*head, False)] = 144
    assert flops == expected


@pytest.mark.parametrize("size", [4, 1 << 14])  # The larger runs without the GIL.
def test_a_shared_kernel_names_each_caller(size):
    x = ones(size)

    def twice():
        ops.softmax(x)  # first
        ops.softmax(x)  # second

    with Profiler() as profiler:
        twice()
    assert {(x.kernel.origin, x.kernel.cell, x.kernel.line) for x in profiler.records()} == {
        ("softmax", "", line_of(twice, "first")),
        ("softmax", "", line_of(twice, "second")),
    }


def test_a_fused_region_counts_each_operand_once():
    function, x, y = mc.jit(lambda x, y: ops.exp(x * y + x)), ones(8, 4), ones(4)
    function(x, y), function(x, y)
    with Profiler() as profiler:
        function(x, y)
    [record] = profiler.records()
    assert (record.kernel.name, record.calls, record.flops) == ("mul+add+exp", 1, 0)
    assert record.bytes == 4 * (32 + 4 + 32)
    assert sorted(x.shape for x in record.kernel.inputs) == [(4,), (8, 4)]
    assert "-> [8,4]" in str(profiler)


def test_flops_of_a_convolution_and_its_gradients():
    x, weight = ones(2, 4, 7, 7), ones(6, 2, 3, 3)
    with Profiler() as profiler:
        mc.grad(lambda x, w: ops.conv2d(x, w, stride=2, groups=2), (0, 1))(x, weight)
    forward = 2 * (2 * 6 * 3 * 3) * (2 * 3 * 3)
    assert {x.kernel.op: x.flops for x in profiler.records() if x.flops} == dict.fromkeys(
        ("conv", "conv_grad_input", "conv_grad_weight"), forward
    )


def test_flops_of_attention_and_of_a_contraction():
    query, key, value = ones(2, 3, 4), ones(2, 5, 4), ones(2, 5, 6)
    with Profiler() as attention:
        ops.scaled_dot_product_attention(query, key, value)
    assert total(attention, "flops") == 2 * 2 * 3 * 5 * (4 + 6)
    with Profiler() as contraction:
        ops.einsum("bik,bjk->ij", query, key)
    assert total(contraction, "flops") == 2 * 2 * 3 * 4 * 5


@pytest.mark.parametrize(("queries", "keys"), [(3, 5), (5, 3)])
def test_causal_attention_counts_the_visible_pairs(queries, keys):
    with Profiler() as profiler:
        ones(1) + 1
    shapes = [(2, queries, 4), (2, keys, 4), (2, keys, 6)]
    inputs = tuple(mc.profiler.Operand("Float32", shape) for shape in shapes)
    kernel = profiler.records()[0].kernel
    kernel = kernel._replace(op="attention", inputs=inputs, attributes=(("causal", 1),))
    flops = 2 * 2 * np.tri(queries, keys).sum() * (4 + 6)
    assert kernel.flops == flops
    assert kernel._replace(op="attention_grad", inputs=inputs[:1] * 3 + inputs).flops == 2 * flops


def test_mindspores_way_writes_a_table_and_a_trace(tmp_path):
    x = ones(4)
    profiler = Profiler(output_path=str(tmp_path), start_profile=False)
    abs(x)
    before = time.monotonic()
    for _ in range(2):
        profiler.start()
        x + x
        profiler.step()
        profiler.stop()
        x * x
    profiler.add_metadata_json("sizes", "[1, 2]")
    profiler.analyse()

    trace = json.loads((tmp_path / "profiler/trace_0.json").read_text())
    assert trace["metadata"] == {"sizes": [1, 2]}
    events = sorted((x for x in trace["traceEvents"] if x["ph"] != "M"), key=lambda x: x["ts"])
    assert [x["name"] for x in events] == ["add", "end of step 0", "add", "end of step 1"]
    assert before < events[0]["ts"] / 1e6 < time.monotonic()
    durations = sum(x.get("dur", 0) for x in events)
    assert durations == pytest.approx(total(profiler, "seconds") * 1e6, abs=0.01)
    assert events[0]["args"]["line"].startswith(f"{__file__}:")
    assert (tmp_path / "profiler/kernels_0.txt").read_text() == profiler.table() + "\n"
    assert [(x.kernel.op, x.calls) for x in profiler.records()] == [("add", 2)]


def test_a_full_trace_leaves_the_records_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(profiler_module, "MAX_TRACED_LAUNCHES", 3)
    x = ones(4)
    with Profiler() as profiler:
        for count in range(1, 6):
            x + x
            assert total(profiler, "calls") == count  # Reading does not stop it.
    profiler.export_trace(tmp_path / "trace.json", pretty=True)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [x["ph"] for x in events] == ["M", "X", "X", "X"]


def test_other_threads_count_and_other_devices_can_be_left_out():
    x = ones(4)
    own = ProfilerActivity(x.device.partition(":")[0])
    for activity, calls in ((own, 1), (ProfilerActivity.NPU, 0)):
        with Profiler(activities=[activity]) as profiler:
            thread = threading.Thread(target=lambda: x + x)
            thread.start()
            thread.join()
        assert total(profiler, "calls") == calls
        assert str(profiler).splitlines()[-1].endswith("total")


def test_one_runs_at_a_time_and_a_dropped_one_stops():
    first = Profiler()
    with pytest.raises(RuntimeError, match="another one is running"):
        Profiler()
    ones(2) + 1
    assert total(first, "calls") == 1
    del first
    with Profiler() as second:
        pass
    assert second.records() == []


def test_under_jit_it_runs_on_every_call():
    profiler = Profiler(start_profile=False)

    @mc.jit
    def function(x):
        with profiler:
            return x + x

    with pytest.warns(mc.JitFallbackWarning, match="starts a Profiler"):
        for _ in range(4):
            function(ones(2))
    assert total(profiler, "calls") == 4


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Profiler(profile_memory=True), ValueError, "profile_memory must be False"),
        (lambda: Profiler(colour=1), TypeError, "no setting 'colour'"),
        (lambda: Profiler(output_path=1), TypeError, "output_path"),
        (lambda: Profiler(start_profile=1), TypeError, "start_profile"),
        (lambda: Profiler(activities=["CPU"]), TypeError, "activities"),
        (lambda: Profiler(start_profile=False).analyse(step_list=[1]), ValueError, "step_list"),
        (lambda: Profiler(start_profile=False).table(-1), ValueError, "limit"),
        (lambda: Profiler(start_profile=False).add_metadata("a", 1), TypeError, "two strs"),
        (lambda: Profiler(start_profile=False).add_metadata_json("a", "{"), ValueError, "not JSON"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
