"""The class-style operators: every case of operator_table.py, and what Primitive offers."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from function_table import to_framework
from jit_helpers import Counted, floats, listed, warm
from operator_table import CASES

import mindcore as mc
from mindcore import Tensor, nn, ops
from mindcore.common import tree

OPERATORS = {name for name, x in vars(ops.operations).items() if isinstance(x, type)}
RANDOM = {"StandardNormal", "UniformReal", "UniformInt", "Multinomial"}
READS_VALUES = {"MaskedSelect", "NonZero", "Unique", "LinSpace"}


def assert_matches(result, expected):
    (results, structure), (references, wanted) = tree.flatten(result), tree.flatten(expected)
    assert structure == wanted
    for value, reference in zip(results, references, strict=True):
        if isinstance(reference, int):
            assert (type(value), value) == (int, reference)
        else:
            assert (value.shape, value.dtype.name) == (reference.shape, reference.dtype.name)
            np.testing.assert_allclose(value.asnumpy(), reference, rtol=1e-4, atol=1e-5)


def test_every_operator_has_a_case_and_a_docstring():
    others = {"DType", "Partial", "Print", "ReduceOp"}
    others |= {"Custom"}  # in test_custom.py
    others |= {"AlltoAll", "Barrier", "Receive", "Send"}  # in test_collectives.py
    assert {case.name for case in CASES} | RANDOM | others == OPERATORS
    assert all(getattr(ops, name).__doc__ for name in OPERATORS)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_eager_and_compiled(case):
    def call(*inputs):
        return getattr(ops, case.name)(**attributes)(*inputs)

    attributes = to_framework(mc, case.attributes)
    for function in [call] if case.name in READS_VALUES else [call, mc.jit(call)]:
        inputs = to_framework(mc, case.inputs)
        assert_matches(function(*inputs), case.expected)
        if case.state:
            assert_matches(inputs[: len(case.state)], case.state)


VIEWS = {"BroadcastTo", "ExpandDims", "Flatten", "Reshape", "Split", "Squeeze", "Transpose"}
VIEWS |= {"Depend", "Slice", "StridedSlice", "Unpack", "Unstack"}


def test_writing_to_a_result_leaves_the_inputs_alone():
    for case in CASES:
        if case.state or case.name in VIEWS:
            continue
        attributes, inputs = to_framework(mc, (case.attributes, case.inputs))
        for result in tree.flatten(getattr(ops, case.name)(**attributes)(*inputs))[0]:
            if isinstance(result, Tensor):
                result[...] = 1
        for after, before in zip(*(tree.flatten(x)[0] for x in (inputs, case.inputs)), strict=True):
            if isinstance(after, Tensor):
                np.testing.assert_array_equal(after.asnumpy(), before, case.name)


def test_operators_that_give_no_tensor(capsys):
    assert ops.DType()(floats(1)) is mc.float32
    assert ops.Partial()(divmod, 7)(2) == (3, 1)
    ops.Print()("loss", Tensor(2))
    assert capsys.readouterr().out == "loss\nTensor(shape=[], dtype=Int64, value= 2)\n"


def test_svd():
    x = floats([3, 0], [1, 2], [0, 1])
    values, left, right = ops.Svd()(x)
    np.testing.assert_allclose(left * values @ right.T, x, atol=1e-5)


def test_random_operators():
    mc.set_seed(0)
    normal, uniform = ops.StandardNormal()((4000,)), ops.UniformReal()((4000,))
    np.testing.assert_allclose(
        [normal.mean(), normal.std(), uniform.mean()], [0, 1, 0.5], atol=0.05
    )
    bounds = Tensor(2, mc.int32), Tensor(4, mc.int32)
    assert set(listed(ops.UniformInt()((99,), *bounds))) == {2, 3}
    assert set(listed(ops.Multinomial()(floats(1, 0, 1), 99))) == {0, 2}
    seeded = ops.StandardNormal(seed=1, seed2=2)
    assert listed(seeded((2,))) != listed(seeded((2,)))


@pytest.mark.parametrize("name", ["Dropout", "Dropout2D"])
def test_dropout_returns_its_mask(name):
    mc.set_seed(0)
    y, mask = mc.jit(getattr(ops, name)(0.25))(ops.ones((20, 100, 1, 2)))
    assert listed(y) == listed(mask * 4.0)
    assert (y != 0).astype(mc.float32).mean().item() == pytest.approx(0.25, abs=0.04)
    assert (listed(y[..., 0]) == listed(y[..., 1])) == (name == "Dropout2D")


def test_the_norm_of_zeros_has_a_finite_gradient():
    assert listed(mc.grad(ops.LpNorm(0))(floats(0, 0))) == [0, 0]


def test_signatures_attributes_and_copies():
    split = ops.Split(1, output_num=2)
    assert list(inspect.signature(ops.Split).parameters) == ["axis", "output_num"]
    assert list(inspect.signature(split).parameters) == ["input_x"]
    assert (split.name, split.axis, repr(split)) == (
        "Split",
        1,
        "Prim[Split]<axis=1, output_num=2>",
    )
    assert isinstance(split, ops.Primitive)
    assert ops.operations.nn_ops.ApplyMomentum is ops.ApplyMomentum
    for other in (copy.deepcopy(split), pickle.loads(pickle.dumps(split))):
        assert listed(other(floats([1, 2]))[1]) == [[2]]
    assert {pickle.loads(pickle.dumps(getattr(ops, x))) for x in OPERATORS} == {
        getattr(ops, x) for x in OPERATORS
    }


def test_a_compiled_cell_follows_its_operators_attributes():
    class Joining(nn.Cell):
        def __init__(self):
            super().__init__()
            self.concat = ops.Concat()

        def construct(self, x):
            return ops.ReduceSum(True)(self.concat((x, x)), 1)

    net, x = Joining(), floats([1, 2])
    compiled = Counted(net)
    assert listed(warm(compiled, x)) == [[3], [3]]
    assert compiled.runs == 2
    net.concat.add_prim_attr("axis", 1).add_prim_attr("side_effect_mem", True)
    assert listed(compiled(x)) == [[6]]


@pytest.mark.parametrize(
    ("call", "error", "pattern"),
    [
        (lambda x: ops.Concat(0, 1), TypeError, "Concat: too many"),
        (lambda x: ops.Concat(0, axis=1), TypeError, "Concat: multiple values"),
        (lambda x: ops.Concat(dim=1), TypeError, "Concat: .*'dim'"),
        (lambda x: ops.Conv2D(3), TypeError, "Conv2D: .*'kernel_size'"),
        (lambda x: ops.Add().add_prim_attr("alpha", 2), ValueError, "no 'alpha'"),
        (lambda x: ops.Add().shard(((2,), (2,))), NotImplementedError, "shard"),
        (lambda x: ops.Add().set_device("Ascend"), NotImplementedError, "inputs' device"),
        (
            lambda x: ops.Add().add_prim_attr("primitive_target", "Ascend"),
            NotImplementedError,
            "to",
        ),
        (lambda x: ops.Add().recompute(), NotImplementedError, "Cell.recompute"),
        (ops.Primitive("Mine"), NotImplementedError, "Mine has no kernel"),
        (lambda x: ops.Range(10)(0, 2**50, 1), ValueError, "longer than maxlen, 10"),
        (ops.Split(1, 2), ValueError, "2 does not divide the size 3"),
        (ops.Unstack(0, 2), ValueError, "num is 2"),
        (lambda x: ops.MatMul()(x, x), ValueError, "two matrices"),
        (lambda x: ops.Conv2D(2, 3)(x, x), ValueError, "out_channel 2 .* do not fit"),
        (ops.MaxPool(data_format="NHWC"), ValueError, "data_format"),
        (ops.Pad(((1, 1),)), ValueError, "a pair for each axis"),
        (ops.ResizeBilinear((2, 2), True, True), ValueError, "exclude each other"),
        (ops.AllReduce("mean"), ValueError, "op must be one of"),
        (ops.AllGather("others"), ValueError, "no group 'others'"),
        (lambda x: ops.Broadcast(1)((x,)), ValueError, "ranks 0 to 0, but got 1"),
    ],
)
def test_errors(call, error, pattern):
    with pytest.raises(error, match=pattern):
        call(ops.ones((1, 3, 3, 3)))


def test_primitives_of_ones_own():
    class Scale(ops.PrimitiveWithInfer):
        @ops.prim_attr_register
        def __init__(self, factor, offset=1):
            self.init_prim_io_names(["x"], ["y"])

        def infer_value(self, x):
            return x * self.factor + self.offset

    assert repr(Scale(3)) == "Prim[Scale]<factor=3, offset=1>"
    assert listed(warm(mc.jit(Scale(3)), floats(2))) == [7]
