"""Everything works on tensors whose device is not the current one, and stays on their device."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from function_table import ROWS, to_framework
from function_table.row import READS_VALUES
from layer_table import CASES
from nn_helpers import CALLS, assert_close, each_mode, in_mode, normal, values_of
from test_functions import assert_matches, is_differentiable
from training_models import CLASSES, cell_step, cnn, functional_step, mlp, transformer

import mindcore as mc
from mindcore import Parameter, Tensor, nn, ops
from mindcore.common import tree


@pytest.fixture(params=["CPU:0", "GPU:0"])
def home(request):
    """Where the test's tensors go. The current device is the other one."""
    mc.set_device("GPU" if request.param == "CPU:0" else "CPU")
    return request.param


def tensors_in(value):
    return [leaf for leaf in tree.flatten(value)[0] if isinstance(leaf, Tensor)]


def moved(value, device):
    return tree.map_leaves(lambda x: x.to(device) if isinstance(x, Tensor) else x, value)


def devices_of(value):
    return {tensor.device for tensor in tensors_in(value)}


def takes_tensors(row):
    return any(isinstance(x, np.ndarray) for x in tree.flatten((row.args, row.kwargs))[0])


def needs_singular_values(row):
    if row.name not in ("norm", "matrix_norm"):
        return row.name in ("svd", "pinv", "lstsq")
    given = inspect.signature(getattr(ops, row.name)).bind(*row.args, **row.kwargs).arguments
    axes = given.get("dim")
    is_of_matrices = row.name == "matrix_norm" or (
        row.args[0].ndim == 2 if axes is None else np.size(axes) == 2
    )
    return is_of_matrices and given.get("ord") in (2, -2, "nuc")


@pytest.mark.parametrize("row", [*filter(takes_tensors, ROWS)], ids=lambda row: row.name)
def test_function(row, home):
    function = getattr(ops, row.name)
    if home == "GPU:0" and needs_singular_values(row):
        args, kwargs = moved(to_framework(mc, (row.args, row.kwargs)), home)
        with pytest.raises(RuntimeError, match=r"GPU:0 has no kernel .*; call .cpu\(\)"):
            function(*args, **kwargs)
        return
    reads_values = row.name in READS_VALUES
    for call in [function] if reads_values else [function, mc.jit(function)]:
        args, kwargs = moved(to_framework(mc, (row.args, row.kwargs)), home)
        result = call(*args, **kwargs)
        assert devices_of(result) == {home}
        assert_matches(result, row.expected)


@pytest.mark.parametrize("row", [*filter(is_differentiable, ROWS)], ids=lambda row: row.name)
def test_gradient_of_function(row):
    def gradients():
        args, kwargs = moved(to_framework(mc, (row.args, row.kwargs)), "CPU")
        floats = [x for x in tensors_in(args) if x.dtype.is_floating_point]

        def first():
            return tensors_in(getattr(ops, row.name)(*args, **kwargs))[0]

        calls = [first] if row.name in READS_VALUES else [first, mc.jit(first)]
        return [mc.grad(call, None, floats)() for call in calls]

    found = gradients()
    assert devices_of(found) == {"CPU:0"}
    mc.set_device("CPU")
    for ours, expected in zip(tensors_in(found), tensors_in(gradients()), strict=True):
        np.testing.assert_array_equal(ours.asnumpy(), expected.asnumpy())


def stored(x, index, value):
    y = x.copy()
    y[index] = value
    return y


MASK = np.array([[True, False, True], [False, True, True]])
HELPER_USERS = {
    "array operand": lambda x: np.ones(3, np.float32) + x * [1, 2, 3],
    "matmul with data": lambda x: [[1.0, 2.0]] @ (x @ np.ones((3, 2), np.float32)),
    "alpha": lambda x: ops.subtract(x.add(2, alpha=3), [1, 2, 3], alpha=2),
    "logic": lambda x: (ops.logical_and(True, x), x.logical_or([0, 1, 0]), x.logical_xor(0)),
    "nested data": lambda x: Tensor([[1.0, 2.0], [3.0, x[0, 0]]]),
    "list index": lambda x: (x[[1, 0]], x[[0, 1], [2, 0]], x[:, :0][[1]], x[MASK], x[True]),
    "tensor in an index": lambda x: x[[0, x.argmax() % 2]],
    "writes": lambda x: (stored(x, 0, 5), stored(x, [1], [1, 2, 3]), stored(x, MASK, 0)),
    "assign": lambda x: (ops.assign(x.copy(), MASK), ops.assign_add(x.copy(), 1)),
    "initial": lambda x: (x.sum(initial=2), x.amax(initial=9), x[:0].amin(initial=1), ops.max(x)),
    "full": lambda x: (ops.full((2,), x[0, 0]), ops.linspace(x[0, 0], 1, 3), x.tril()),
    "like": lambda x: (ops.rand_like(x), ops.randn_like(x, 3), ops.randint_like(x.int(), 0, 9)),
    "distributions": lambda x: (
        ops.uniform((), 0, x.abs()),
        ops.normal((), x, 1),
        ops.bernoulli(x),
    ),
    "dropout": lambda x: (ops.dropout(x), ops.dropout(x, seed=1)),
    "attention": lambda x: ops.scaled_dot_product_attention(x, x, x, x[:, :2] > -9, 0.5, True),
    "unused gradient": lambda x: mc.grad(lambda a, b: a * 2, (0, 1))(x, x),
}


@pytest.mark.parametrize("name", HELPER_USERS)
def test_helper_tensors_follow_the_operands(name, home):
    function, x = HELPER_USERS[name], Tensor(normal(2, 3))
    mc.set_seed(1)
    expected = tensors_in(function(x))
    for call in (function, mc.jit(function)):
        mc.set_seed(1)
        found = call(x.to(home))
        assert devices_of(found) == {home}
        for ours, theirs in zip(tensors_in(found), expected, strict=True):
            assert_close(ours, theirs)


def test_printing_copying_and_pickling(home):
    here = Tensor([[1.5, 2]], mc.bfloat16)
    x = here.to(home)
    assert (str(x), repr(x), f"{x[0, 0]:.1f}", 2 in x) == (str(here), repr(here), "1.5", True)
    weight = Parameter(x)
    weight.set_data(np.ones((1, 2))).set_data(3)
    twins = [copy.copy(x), copy.deepcopy(x), Tensor(x), weight, weight.clone("ones")]
    assert devices_of(twins) == {home}
    loaded = pickle.loads(pickle.dumps(weight))
    assert (loaded.device, loaded.tolist()) == (here.device, [[3, 3]])


ROWS_OF_3, LINES, PLANES, LABELS = (
    normal(4, 3),
    normal(2, 2, 5),
    normal(2, 2, 5, 5),
    np.arange(4) % 3,
)
PLAIN = "GELU Identity LeakyReLU LogSoftmax ReLU ReLU6 SiLU Sigmoid Softmax Tanh Flatten"
LAYERS = {  # the arguments of the constructor, then those of the call
    **dict.fromkeys(PLAIN.split(), ((), ROWS_OF_3)),
    "AdaptiveAvgPool2d": (((2, 3),), PLANES),
    "AvgPool1d": ((2, 2, "same"), LINES),
    "AvgPool2d": ((3, 2, "same"), PLANES),
    "MaxPool1d": ((2, 2, "same"), LINES),
    "MaxPool2d": ((2, 2, "same"), PLANES),
    "BatchNorm1d": ((3,), ROWS_OF_3),
    "BatchNorm2d": ((2,), PLANES),
    "GroupNorm": ((2, 2), LINES),
    "LayerNorm": (((3,),), ROWS_OF_3),
    "Conv1d": ((2, 2, 3), LINES),
    "Conv2d": ((2, 2, 3), PLANES),
    "Conv3d": ((2, 2, 2), PLANES[None]),
    "Conv1dTranspose": ((2, 2, 3, 2), LINES),
    "Conv2dTranspose": ((2, 2, 3, 2, "pad", 0, 1), PLANES),
    "Dense": ((3, 2), ROWS_OF_3),
    "Dropout": ((0.5,), ROWS_OF_3),
    "Embedding": ((3, 2), LABELS),
    "L1Loss": ((), ROWS_OF_3, -ROWS_OF_3),
    "MSELoss": ((), ROWS_OF_3, -ROWS_OF_3),
    "BCEWithLogitsLoss": (("mean", ROWS_OF_3**2), ROWS_OF_3, ROWS_OF_3 % 1),
    "CrossEntropyLoss": ((ROWS_OF_3[0] ** 2,), ROWS_OF_3, LABELS),
    "NLLLoss": ((ROWS_OF_3[0] ** 2,), ROWS_OF_3, LABELS),
    "SoftmaxCrossEntropyWithLogits": ((True,), ROWS_OF_3, LABELS),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer(name, home):
    settings, *inputs = to_framework(mc, LAYERS[name])
    layer = getattr(nn, name)(*settings).set_train()
    mc.set_seed(0)
    expected = copy.deepcopy(layer)(*inputs)
    mc.set_seed(0)
    found = layer.to(home)(*moved(inputs, home))
    assert found.device == home
    assert_close(found, expected)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_case_of_the_layer_table(case, home):
    inputs = to_framework(mc, case.inputs)
    expected = case.build(mc).set_train()(*inputs)
    found = case.build(mc).set_train().to(home)(*moved(inputs, home))
    assert devices_of(found) == {home}
    for pair in zip(tensors_in(found), tensors_in(expected), strict=True):
        assert_close(*pair)


@each_mode
@pytest.mark.parametrize(
    ("model", "make_step"), [(mlp, functional_step), (cnn, cell_step), (transformer, cell_step)]
)
def test_training_where_the_network_was_moved_to(model, make_step, mode):
    def train():
        mc.set_seed(0)
        net, optimizer, x = model()
        step = in_mode(mode, make_step(net.to("CPU").set_train(), optimizer))
        x = x.cpu()
        labels = Tensor(np.arange(net(x).shape[0]) % CLASSES).cpu()
        losses = [step(x, labels).item() for _ in range(CALLS)]
        assert devices_of(list(optimizer.get_parameters())) == {"CPU:0"}
        return losses, values_of(optimizer)

    found = train()
    mc.set_device("CPU")
    np.testing.assert_equal(found, train())
