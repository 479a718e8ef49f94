"""export, load and GraphCell."""

import copy
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from aot_helpers import Net, drawn, labelled_batch, training_step, values_of
from comparing import assert_same
from op_table import ROWS

import mindcore as ms
from mindcore import _C, Tensor, nn, ops
from mindcore.common import tree

DATA = Path(__file__).parent / "data"


@pytest.fixture
def reloaded(tmp_path):
    def export_and_load(net, *inputs):
        ms.export(net, *inputs, file_name=tmp_path / "net", file_format="MINDIR")
        return nn.GraphCell(ms.load(tmp_path / "net.mindir"))

    return export_and_load


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
def test_it_computes_what_the_network_does(reloaded, mode):
    ms.set_context(mode=mode)
    net, x = Net(), drawn(4, 1, 4, 4, seed=1)
    cell = reloaded(net, drawn(4, 1, 4, 4))
    assert list(map(repr, cell.get_parameters())) == list(map(repr, net.get_parameters()))
    for function in (cell, ms.jit(cell, fullgraph=True), copy.deepcopy(cell), reloaded(cell, x)):
        for _ in range(3):
            assert_same(function(x=x), net(x), 1e-4)
    assert_same(ms.grad(cell)(x), ms.grad(net)(x), 1e-4)
    with pytest.raises(ValueError, match=r"Net: `x` is a Float32 Tensor of shape \(2, 1, 4, 4\)"):
        cell(x[:2])


@pytest.mark.parametrize("wrap", [lambda step: step, ms.jit], ids=["eager", "jit"])
def test_it_trains_like_the_network(reloaded, wrap):
    net, batch = Net(0.3).set_train(), labelled_batch()
    cell = reloaded(net, batch.images)
    for model in (net, cell):
        ms.set_seed(3)
        step = wrap(training_step(model))
        for _ in range(4):
            step(batch)
    assert values_of(net) != values_of(Net())
    for actual, expected in zip(cell.get_parameters(), net.get_parameters(), strict=True):
        assert_same(actual, expected, 1e-3)


def test_exporting_changes_neither_the_state_nor_the_random_numbers(reloaded):
    net = Net(0.5).set_train()
    before = values_of(net)
    ms.set_seed(7)
    expected = [ops.rand(3).tolist() for _ in range(2)]
    ms.set_seed(7)
    for numbers in expected:
        reloaded(net, drawn(4, 1, 4, 4))
        assert ops.rand(3).tolist() == numbers
    assert values_of(net) == before


@pytest.mark.parametrize("name", ROWS)
def test_every_op_and_its_derivative_are_stored(reloaded, name):
    row = ROWS[name]
    sample, dtype = row.samples[0], "float32" if "float32" in row.dtypes else row.dtypes[-1]
    inputs = [Tensor(x) for x in sample.draw(np.random.default_rng(0), dtype)]

    def function(*tensors):
        return getattr(_C.ops, name)(*tensors, **sample.attrs)

    floats = tuple(i for i, x in enumerate(inputs) if x.dtype.is_floating_point)
    if floats and tree.flatten(function(*inputs))[0][0].dtype.is_floating_point:
        function = ms.value_and_grad(function, floats)
    results = (tree.flatten(f(*inputs))[0] for f in (reloaded(function, *inputs), ms.jit(function)))
    for pair in zip(*results, strict=True):
        assert_same(*pair)


@pytest.mark.parametrize("dtype", ms.dtype.all_types, ids=str)
def test_state_and_constants_of_every_dtype(reloaded, dtype):
    state, empty = Tensor([[0, 1, 1], [1, 0, 1]], dtype).T, ms.Parameter(ops.zeros((0, 2), dtype))
    cell = reloaded(lambda: ops.cat([state, empty, Tensor([[1, 0]], dtype)]))
    assert_same(cell(), Tensor([[0, 1], [1, 0], [1, 1], [1, 0]], dtype))


def test_a_bprop_is_never_replaced_by_another_derivative(reloaded):
    class Rounding(nn.Cell):
        def construct(self, x):
            return ops.floor(x)

        def bprop(self, x, out, dout):
            return (dout * 3,)

    x = Tensor([1.5])
    cell = reloaded(Rounding(), x)
    assert cell(x).tolist() == [1]
    with pytest.raises(RuntimeError, match="bprop"):
        ms.grad(cell)(x)
    assert reloaded(ms.grad(Rounding()), x)(x).tolist() == [3]


def test_params_init_and_cells_that_share_a_graph(reloaded):
    first = reloaded(nn.Dense(2, 1, weight_init="ones", bias_init="zeros"), drawn(1, 2))
    second = nn.GraphCell(first.graph, {"bias": Tensor([5.0]), "unknown": Tensor([1.0])})
    assert [cell(ops.ones((1, 2))).item() for cell in (first, second)] == [2, 7]
    with pytest.raises(ValueError, match=r"'bias' has shape \(1,\)"):
        nn.GraphCell(first.graph, {"bias": drawn(2)})
    for bad in ({"bias": 1.0}, {0: drawn(1)}, [drawn(1)]):
        with pytest.raises(TypeError, match="params_init must be a dict"):
            nn.GraphCell(first.graph, bad)
    with pytest.raises(TypeError, match="needs what load"):
        nn.GraphCell("net.mindir")


def test_parameters_of_one_name_stay_apart(reloaded):
    a, b = ms.Parameter(1.0, "construct"), ms.Parameter(2.0, "construct")
    assert values_of(reloaded(lambda: a - b)) == {"construct": 1, "construct_1": 2}


def test_file_names_and_formats(tmp_path):
    for name in ("a.mindir", "b.v2", "new/c"):
        ms.export(nn.ReLU(), drawn(1), file_name=str(tmp_path / name), file_format="MINDIR")
    written = sorted(str(x.relative_to(tmp_path)) for x in tmp_path.rglob("*") if x.is_file())
    assert written == ["a.mindir", "b.v2.mindir", "new/c.mindir"]
    with pytest.raises(ValueError, match='must be "MINDIR" or "ONNX", but is .AIR'):
        ms.export(nn.ReLU(), drawn(1), file_name=tmp_path / "d", file_format="AIR")
    with pytest.raises(ValueError, match="must name a file"):
        ms.export(nn.ReLU(), drawn(1), file_name=f"{tmp_path}/")


def test_onnx_without_its_package_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "mindcore.aot.to_onnx", raising=False)
    with pytest.raises(ImportError, match=r"mindcore\[onnx\]"):
        ms.export(nn.ReLU(), drawn(1), file_name=tmp_path / "a", file_format="ONNX")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file(reloaded, tmp_path, monkeypatch):
    reloaded(lambda: 1)

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        reloaded(lambda: 2)
    assert os.listdir(tmp_path) == ["net.mindir"]
    assert nn.GraphCell(ms.load(tmp_path / "net.mindir"))() == 1


def test_files_of_version_1_still_load():
    """Both were written when the format was new, and must never be written again."""
    cell = nn.GraphCell(ms.load(DATA / "graph_v1.mindir"))
    assert values_of(cell) == {"weight": [[1, 2], [3, 4]], "bias": [0.5, -20]}
    assert cell(ops.ones((1, 2))).tolist() == [[3.5, 0]]

    # calls += 1; the value is point.x * scale, negated if flags["flip"], with a default scale of 4.
    function = ms.load_codegen_dir(DATA / "codegen_v1")
    for flip, expected in [(False, [4, 8]), (True, [-4, -8])]:
        result = function({"x": Tensor([1.0, 2.0])}, flags={"flip": Tensor(flip)})
        assert (result.value.tolist(), result.label) == (expected, "grown")
        assert result.noise.shape == (2,)
    assert values_of(function) == {"calls": 2}


def test_branches_and_loops_of_version_1_still_load():
    """x doubles while it is under 10, and is then negated if `flip`."""
    cell = nn.GraphCell(ms.load(DATA / "control_flow_v1.mindir"))
    assert cell(Tensor(3.0), Tensor(False)).item() == 12
    assert cell(Tensor(1.0), Tensor(True)).item() == -16
