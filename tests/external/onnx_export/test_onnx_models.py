"""Whole networks in ONNX Runtime, and what export does with names, state and files."""

import os

import numpy as np
import onnx
import pytest
from onnx_running import assert_all_same, assert_exports, exported, kinds_in, run, session_of

import mindcore
import mindcore_steps
import workloads
from mindcore import Tensor, hub, nn, ops
from mindcore.aot.to_onnx import files

X = np.random.default_rng(0).standard_normal((3, 40), np.float32)


def assert_network_exports(folder, network, inputs):
    path = exported(folder, network, inputs)
    (found,), expected = run(path, inputs), network(Tensor(inputs)).asnumpy()
    print(f"relative error {np.linalg.norm(found - expected) / np.linalg.norm(expected):.1e}")
    assert_all_same([found], [expected], 1e-4)
    graph = onnx.load(path).graph
    assert {x.name for x in network.trainable_params()} <= {x.name for x in graph.initializer}
    return {node.op_type for node in graph.node}


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("lenet", {"Conv", "MaxPool", "Gemm"}),
        ("resnet50-inference", {"Conv", "MaxPool", "Gemm"}),
        ("gpt", {"Gather", "LayerNormalization", "Attention", "Gelu", "Gemm"}),
    ],
)
def test_the_benchmarks_networks(name, kinds, tmp_path):
    network = mindcore_steps.initial_network(name).set_train(False)
    assert kinds <= assert_network_exports(tmp_path, network, workloads.batches(name)[0][0])


def test_pretrained_resnet50(tmp_path):
    images = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    assert_network_exports(tmp_path, hub.load("microsoft/resnet-50"), images)


def test_pretrained_gpt2(tmp_path):
    tokens = np.random.default_rng(0).integers(50257, size=(2, 16))
    kinds = assert_network_exports(tmp_path, hub.load("openai-community/gpt2"), tokens)
    assert {"Gather", "LayerNormalization", "Attention", "Gelu", "Gemm"} <= kinds


def test_names_follow_arguments_results_and_parameters(tmp_path):
    weight = mindcore.Parameter(Tensor(X), "x")

    def function(x, pair):
        y = x * weight
        return {"y": y, "again": y, "same": pair[1], "weight": weight, "count": 3}

    arguments = Tensor(X), (Tensor(X), Tensor(X))
    mindcore.export(function, *arguments, file_name=tmp_path / "a.v2", file_format="ONNX")
    session = session_of(tmp_path / "a.v2.onnx")
    assert [x.name for x in session.get_inputs()] == ["x_0", "pair[0]", "pair[1]"]
    names = [f"output[{key!r}]" for key in ("y", "again", "same", "weight")]
    assert [x.name for x in session.get_outputs()] == names
    found = session.run(None, {"x_0": X + 1, "pair[0]": X, "pair[1]": -X})
    assert_all_same(found, [(X + 1) * X, (X + 1) * X, -X, X])


def test_branches_and_loops(tmp_path):
    dense = nn.Dense(40, 40)

    def function(x, rounds):
        def step(carried):
            count, y = carried
            return count + 1, ops.cond(y.sum() > 0, lambda a: -ops.abs(a), dense, (y,)) + x

        return ops.while_loop(
            lambda carried: carried[0] < rounds, step, (ops.zeros_like(rounds), x)
        )

    path = exported(tmp_path, function, X, np.array(2))
    assert "Loop" in kinds_in(path)
    for rounds in map(np.array, (0, 1, 5)):
        assert_all_same(run(path, X, rounds), function(Tensor(X), Tensor(rounds)))


def test_gradients(tmp_path):
    network = mindcore_steps.lenet()
    images, labels = workloads.batches("lenet")[0]
    gradients = mindcore.grad(
        lambda x, y: ops.cross_entropy(network(x), y), None, network.trainable_params()
    )
    assert_exports(tmp_path, gradients, images[:4], labels[:4], tolerance=1e-4)


def test_the_random_state_is_an_input_and_an_output(tmp_path):
    def draw(x):
        return [ops.dropout(x, 0.5), ops.randn(9), ops.randint(-5, 12, (40,))]

    path, state = exported(tmp_path, draw, X), np.array([3, 0])
    mindcore.set_seed(3)
    for _ in range(2):
        *found, state = session_of(path).run(None, {"x": X, "random_state": state})
        assert_all_same(found, draw(Tensor(X)))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: ops.svd(x.T @ x)[0], "ONNX cannot express svd"),
        (lambda x: (ops.svd(x), mindcore._C.ops.eigh(x @ x.T)), "cannot express eigh and svd"),
        (lambda x: ops.cond(x.sum() > 0, lambda a: ops.svd(a)[0], lambda a: a[:, 0], (x,)), "svd"),
        (nn.BatchNorm1d(40).set_train(), "writes to `mean` and 1 more.*set_train"),
        (lambda x: ops.assign(x, x + 1), "writes to `x`,"),
        (lambda x: None, "returns no Tensor"),
    ],
)
def test_what_onnx_cannot_hold_is_named(function, message, tmp_path):
    with pytest.raises(ValueError, match=f"^export: .*{message}"):
        exported(tmp_path, function, X)
    assert not list(tmp_path.iterdir())


def test_weights_past_the_limit_lie_beside_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_MODEL_BYTES", 5000)
    stranger = tmp_path / f"model.onnx.{'0' * 16}.data"
    stranger.touch()
    for _ in range(2):  # The second export removes the first one's weights.
        network = nn.SequentialCell(nn.Dense(40, 50), nn.Dense(50, 30))
        assert_network_exports(tmp_path, network, X)
        assert len(list(tmp_path.iterdir())) == 3
    exported(tmp_path, nn.ReLU(), X)
    assert set(tmp_path.iterdir()) == {tmp_path / "model.onnx", stranger}
    monkeypatch.setattr(files, "MAX_MODEL_BYTES", 100)
    with pytest.raises(ValueError, match="without its weights, the model takes over 100 bytes"):
        exported(tmp_path, network, X)


def test_a_model_of_over_two_gigabytes(tmp_path):
    rows = 2**19 + 1
    table = mindcore.Parameter(ops.arange(rows).float()[:, None] + ops.zeros((1, 1024)), "table")
    index = np.array([0, 7, rows - 1])
    path = exported(tmp_path, lambda index: table[index], index)
    (data,) = tmp_path.glob("*.data")
    assert data.stat().st_size > 2**31
    assert_all_same(run(path, index), [np.tile(index[:, None].astype(np.float32), 1024)])
    data.unlink()


@pytest.mark.parametrize(("limit", "failing"), [(2**20, 0), (5000, 0), (5000, 2)])
def test_a_failed_write_leaves_the_old_model(limit, failing, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_MODEL_BYTES", limit)
    old = nn.Dense(40, 50)
    path = exported(tmp_path, old, X)
    before, calls = set(tmp_path.iterdir()), iter(range(9))

    def fsync(_descriptor):
        if next(calls) == failing:
            raise OSError("the disk is full")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="the disk is full"):
        exported(tmp_path, nn.Dense(40, 50), X)
    assert set(tmp_path.iterdir()) == before
    assert_all_same(run(path, X), [old(Tensor(X))])
