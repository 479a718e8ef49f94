"""The interface for whole-graph back ends, with one that replays graphs on the CPU."""

import concurrent.futures
import gc
import warnings

import numpy as np
import pytest
from replaying import Replaying

import mindcore
from mindcore import Parameter, Tensor, graph_back_ends, hal, nn, ops
from mindcore.common import devices

NAME = "Replaying"
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module")
def registered():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("TARGETS", "enabled_options"):  # Other tests must not meet it.
            patch.setattr(devices, name, getattr(devices, name))
        graph_back_ends.register(NAME, back_end := Replaying(Tensor(0).cpu()))
        yield back_end


@pytest.fixture(autouse=True)
def back_end(registered):
    before = mindcore.get_context("device_target")
    config = {"codegen_dir": None, "float_dtype": "float", "level": 0}
    mindcore.set_context(device_target=NAME, device_config=config)
    registered.reset()
    with warnings.catch_warnings():
        warnings.simplefilter("error", mindcore.JitFallbackWarning)
        yield registered
    mindcore.set_context(device_target=before, mode=mindcore.PYNATIVE_MODE)


def ops_of(compilation):
    return [node.op for node in compilation[0].nodes]


def counter():
    """A weight that two compiled steps have raised from X to X + 2, and the step."""
    weight = Parameter(X, "weight")

    @mindcore.jit
    def step():
        ops.assign_add(weight, ops.ones_like(weight))

    step(), step()
    return weight, step


def test_eager_code_never_reaches_the_back_end(back_end):
    y = ops.softmax(Tensor(X) @ Tensor(X).T)
    assert y.device == f"{NAME}:0"
    np.testing.assert_allclose(y.sum(-1).cpu().asnumpy(), [1, 1], rtol=1e-6)
    assert not back_end.counts


def test_it_gets_one_optimised_graph(back_end):
    def function(x, index):
        ops.tan(x)
        return ops.softmax(ops.sin(x) + ops.sin(x) * 1), x[:, index], x, x[:0] + 1, x + Tensor(X)

    x, index = Tensor(X), Tensor([2, 0])
    for found, expected in zip(mindcore.jit(function)(x, index), function(x, index), strict=True):
        np.testing.assert_allclose(found.asnumpy(), expected.asnumpy(), rtol=1e-6)
    (compilation,) = back_end.compilations
    graph, checkers = compilation[:2]
    assert ops_of(compilation).count("sin") == 1
    assert "exp" in ops_of(compilation)
    assert not {"tan", "softmax", "fused", "constant"} & set(ops_of(compilation))
    assert (len(graph.inputs), len(graph.outputs), checkers) == (3, 3, ["gather"])


def test_state_stays_there_until_the_host_reads_it(back_end):
    weight, step = counter()
    step()
    assert back_end.counts == {"runs": 3, "writes": 1}
    for _ in range(2):
        np.testing.assert_array_equal(weight.asnumpy(), X + 3)
    step()
    assert back_end.counts == {"runs": 4, "writes": 1, "reads": 1}


def test_what_it_only_reads_stays_there_from_the_second_call(back_end):
    weight = Parameter(X, "weight")
    doubled = mindcore.jit(lambda: weight * 2)
    results = [doubled() for _ in range(5)]
    assert back_end.counts["writes"] == 2
    weight[1, 1] = 100
    assert (results[-1][1, 1], doubled()[1, 1]) == (8, 200)


def assign_element(w):
    w[1, 2] = -1


def assign_through_a_view(w):
    w[1][1:] = -1


def add_in_place(w):
    w[...] += 10


def scatter(w):
    w[[1, 0], [0, 2]] = -1


@pytest.mark.parametrize("write", [assign_element, assign_through_a_view, add_in_place, scatter])
@pytest.mark.parametrize("is_read_first", [False, True])
def test_the_next_step_sees_a_write_on_the_host(write, is_read_first):
    weight, step = counter()
    if is_read_first:
        weight.asnumpy()
    write(weight)
    write(expected := X + 2)
    step()
    np.testing.assert_array_equal(weight.asnumpy(), expected + 1)


@pytest.mark.parametrize(
    "view", [lambda x: x[1], lambda x: x[:1], lambda x: x.T, lambda x: x.reshape(3, 2)]
)
def test_a_view_of_a_result_has_the_right_elements(view):
    negated = mindcore.jit(lambda x: -x)
    for use in (negated, lambda x: -x, lambda x: -x.cpu()):
        given = view(negated(Tensor(X)))
        for _ in range(3):
            np.testing.assert_array_equal(use(given).asnumpy(), view(X))


def test_an_old_value_outlives_later_steps_and_then_frees_its_twin(back_end):
    weight, step = counter()
    old = ops.stop_gradient(weight)
    step(), step()
    assert len(back_end.twins) == 2
    np.testing.assert_array_equal(old.asnumpy(), X + 2)
    del old
    gc.collect()
    assert len(back_end.twins) == 1


def test_checkpoints_hold_the_values_on_the_device(tmp_path):
    weight, step = counter()
    mindcore.save_checkpoint([{"name": "weight", "data": weight}], tmp_path / "a.ckpt")
    step()
    weight.set_data(mindcore.load_checkpoint(tmp_path / "a.ckpt")["weight"] * 2)
    step()
    np.testing.assert_array_equal(weight.asnumpy(), (X + 2) * 2 + 1)


@pytest.mark.parametrize("mode", ["jit", "graph", "only the network"])
def test_training_with_dropout_matches_the_cpu(back_end, mode):
    def losses(mode):
        mindcore.set_seed(0)
        net = nn.SequentialCell(nn.Dense(3, 8), nn.Dropout(p=0.3), nn.Dense(8, 2)).set_train()
        forward = mindcore.jit(net) if mode == "only the network" else net
        with_loss = nn.WithLossCell(net, nn.CrossEntropyLoss())
        step = nn.TrainOneStepCell(with_loss, nn.Adam(net.trainable_params(), 0.05))
        if mode == "only the network":
            gradient = mindcore.value_and_grad(
                lambda x, y: ops.cross_entropy(forward(x), y), None, step.optimizer.parameters
            )
            return [
                (float(loss), step.optimizer(gradients))[0]
                for _ in range(5)
                for loss, gradients in [gradient(Tensor(X), Tensor([0, 1]))]
            ]
        mindcore.set_context(mode=mindcore.GRAPH_MODE if mode == "graph" else 1)
        step = mindcore.jit(step) if mode == "jit" else step
        return [float(step(Tensor(X), Tensor([0, 1]))) for _ in range(5)]

    found = losses(mode)
    names = [op for compilation in back_end.compilations for op in ops_of(compilation)]
    assert "linear" in names and "random_bits" not in names
    assert back_end.counts["runs"] == (15 if mode == "only the network" else 5)
    mindcore.set_context(device_target="CPU")
    assert found == pytest.approx(losses("eager"), rel=1e-4)


def test_the_host_takes_branches_and_loops(back_end):
    @mindcore.jit
    def function(x):
        x = ops.cond(x.sum() > 0, lambda a: a * 2, lambda a: -a, (x,))
        x = ops.while_loop(lambda a: a.sum() < 100, lambda a: a * 3, x)
        return x + 1 if x.max() > 60 else x - 1

    for _ in range(3):
        np.testing.assert_array_equal(function(Tensor(X)).asnumpy(), X * 18 + 1)
        np.testing.assert_array_equal(function(Tensor(-X)).asnumpy(), X * 9 - 1)
    assert {"neg", "mul", "sub"} <= {op for x in back_end.compilations for op in ops_of(x)}


def test_concurrent_steps_all_take_effect():
    weight, step = counter()
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: (step(), weight.asnumpy()), range(60)))
    np.testing.assert_array_equal(weight.asnumpy(), X + 62)


def test_a_failed_read_loses_nothing(back_end):
    weight, _ = counter()
    back_end.on_read = lambda elements: elements[1:]
    with pytest.raises(RuntimeError, match="23 bytes for a tensor of 24"):
        weight + 1
    back_end.on_read = lambda _: 1 / 0
    with pytest.raises(ZeroDivisionError):
        weight[0, 0] = 5
    back_end.on_read = lambda elements: elements
    np.testing.assert_array_equal(weight.asnumpy(), X + 2)


def test_an_op_or_a_dtype_that_it_lacks_raises():
    with pytest.raises(NotImplementedError, match=f"neg: {NAME} cannot compile neg for Int8"):
        mindcore.jit(ops.neg)(Tensor(X, mindcore.int8))
    with pytest.raises(NotImplementedError, match=f"svd: {NAME} cannot compile svd"):
        mindcore.jit(ops.svd)(Tensor(X))


def test_the_cpu_fallback_is_opt_in_and_counted(back_end):
    def function(x):
        return ops.svd(x * 2, compute_uv=False) + (-x.astype(mindcore.int8)).astype(x.dtype)[:, 0]

    compiled = mindcore.jit(function)
    hal.reset_cpu_fallback_counts()
    mindcore.set_context(cpu_fallback=True)
    try:
        for _ in range(3):
            np.testing.assert_allclose(compiled(Tensor(X)).numpy(), function(Tensor(X)).numpy())
    finally:
        mindcore.set_context(cpu_fallback=False)
    assert hal.cpu_fallback_counts() == {"svd": 3, "neg": 3, "cast": 6}
    assert {"mul", "add"} <= {op for x in back_end.compilations for op in ops_of(x)}
    with pytest.raises(NotImplementedError, match="cpu_fallback=True"):
        compiled(Tensor(X))


def test_settings_reach_it_and_make_jit_compile_again(back_end, tmp_path, monkeypatch):
    monkeypatch.setenv("MINDCORE_CACHE_DIR", str(tmp_path / "cache"))
    square = mindcore.jit(lambda x: x @ x.T)
    square(Tensor(X))
    config = {"codegen_dir": str(tmp_path), "float_dtype": "half", "level": 2}
    mindcore.set_context(device_config=config)
    assert mindcore.get_context("device_config") == config
    square(Tensor(X))
    mindcore.compile_automap(square, (Tensor(X),), {}, tmp_path / "stored")
    mindcore.load_codegen_dir(tmp_path / "stored")
    assert [("cast" in ops_of(x), x[2], x[3]["level"]) for x in back_end.compilations] == [
        (False, tmp_path / "cache", 0),
        (True, tmp_path, 2),
        *[(False, tmp_path / "stored", 2)] * 2,
    ]


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"device_config": ["level"]}, TypeError, "must be a dict"),
        ({"device_config": {"level": 1, "float_dtype": "double"}}, ValueError, "float_dtype"),
        ({"device_config": {"level": 1, "codegen_dir": 3}}, TypeError, "must be a path"),
        ({"device_config": {"float_dtype": "half", "speed": 1}}, ValueError, "only a level"),
        ({"device_config": {"level": 1}, "device_target": "CPU"}, ValueError, "not for CPU"),
        ({"device_config": {"level": 1}, "device_id": 1}, RuntimeError, "no device"),
    ],
)
def test_a_bad_setting_changes_none(settings, error, message):
    before = mindcore.get_context("device_config")
    with pytest.raises(error, match=message):
        mindcore.set_context(**settings)
    assert mindcore.get_context("device_config") == before


def test_it_is_a_device_like_the_others(back_end):
    assert devices.plugin_of(NAME).report() == b"it replays"
    assert hal.device_count(NAME) == 1
    hal.synchronize()
    assert back_end.counts == {"waits": 1}
    with pytest.raises(BufferError, match="cannot be shared"):
        np.from_dlpack(Tensor(X))
    with pytest.raises(ValueError, match="already"):
        graph_back_ends.register("CPU", back_end)
