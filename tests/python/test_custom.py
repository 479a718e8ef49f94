"""ops.Custom on the CPU: C++ kernels and Python functions, under every transform."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from jit_helpers import Counted, fallback_messages, floats, launches, listed, warm

import mindcore as mc
from mindcore import Tensor, nn, ops

ROOT = Path(__file__).parents[2]
KERNELS = Path(__file__).with_name("custom_kernels")

pytestmark = pytest.mark.skipif(mc.get_context("device_target") != "CPU", reason="CPU kernels")


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MINDCORE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "custom_cache"))


def first(x, *_):
    return x


def kernel(name, out_shape=first, out_dtype=first, file="plain.cc", **options):
    return ops.Custom(f"{KERNELS / file}:{name}", out_shape, out_dtype, "aot", **options)


def product():
    """Its derivative is made of itself, anew in each call, as MindSpore's programs do it."""
    return kernel("Mul", bprop=lambda x, y, _, dout: (product()(dout, y), product()(dout, x)))


def test_the_first_use_may_be_under_jit(tmp_path):
    (tmp_path / "new.cc").write_text((KERNELS / "plain.cc").read_text())
    mul = kernel("Mul", file=tmp_path / "new.cc")
    counted = Counted(lambda x: mul(x + 1, x) - 1)
    assert listed(warm(counted, floats(2, 3))) == [5, 11]
    assert counted.runs == 2
    found, _ = launches(tmp_path / "graphs", lambda x: mul(x + 1, x) - 1, floats(2, 3))
    assert found == ["fused", "custom", "fused"]


@pytest.mark.parametrize("wrap", [first, mc.jit])
def test_views_arrive_dense(wrap):
    a = np.arange(12, dtype=np.float32).reshape(3, 4)
    mul = wrap(lambda x: kernel("Mul")(x.T[::-1], x[:, 1].broadcast_to((4, 3))))
    assert listed(mul(Tensor(a))) == (a.T[::-1] * a[:, 1]).tolist()


def test_a_convolution_s_layout_does_not_reach_the_kernel():
    conv = nn.Conv2d(16, 16, 3)
    x = ops.randn(2, 16, 8, 8)
    weights = ops.randn(2, 16, 8, 8)
    result = mc.jit(lambda x: kernel("Mul")(conv(x), weights))(x)
    np.testing.assert_allclose(result.asnumpy(), (conv(x) * weights).asnumpy(), atol=1e-4)


@pytest.mark.parametrize("dtype", mc.dtype.all_types, ids=str)
def test_the_calling_convention(dtype):
    text = kernel("Describe", (80,), mc.uint8)(ops.zeros((2, 0, 3), dtype), 2.5, 1, True)
    described = text.asnumpy().tobytes().rstrip(b"\0").decode()
    assert described == f"{dtype.name}[2,0,3,]float32[]int64[]bool[]uint8[80,]"


@pytest.mark.parametrize("wrap", [first, mc.jit])
def test_no_inputs_and_empty_outputs(wrap):
    assert wrap(kernel("Describe", [10], mc.uint8))().asnumpy().tobytes() == b"uint8[10,]"
    assert wrap(kernel("Fail"))(ops.zeros((0, 2))).shape == (0, 2)


@pytest.mark.parametrize("wrap", [first, mc.jit])
def test_several_outputs(wrap):
    def bprop(x, out, dout):
        return (ops.one_hot(out[1], x.shape[0]).astype(x.dtype) * dout[0],)

    largest = wrap(kernel("Largest", ((), ()), lambda x: (x, mc.int64), bprop=bprop))
    value, position = largest(floats(1, 7, 3))
    assert (value.item(), position.item(), position.dtype) == (7, 1, mc.int64)
    assert listed(mc.grad(lambda x: 2 * largest(x)[0])(floats(1, 7, 3))) == [0, 2, 0]


def test_derivatives_in_any_order_with_jit():
    def cube(x):
        return product()(product()(x, x), x)

    x = floats(2, -3)
    for function in [mc.grad(cube), mc.grad(mc.jit(cube)), mc.jit(mc.grad(cube))]:
        assert listed(warm(function, x)) == [12, 27]
    assert listed(mc.grad(mc.grad(mc.jit(cube)))(x)) == [12, -18]
    assert listed(mc.jvp(cube, x, floats(1, 2))[1]) == [12, 54]


@pytest.mark.parametrize("wrap", [first, mc.jit])
def test_without_bprop_only_a_derivative_through_it_raises(wrap):
    mul = kernel("Mul")
    with pytest.raises(NotImplementedError, match=r"Custom\(Mul\) has no derivative"):
        mc.grad(wrap(lambda x: mul(x, x)))(floats(2))
    beside = wrap(lambda x, y: x * mul(y, y))
    assert listed(mc.grad(beside)(floats(2), floats(3))) == [9]


def test_a_bad_gradient_is_named():
    mul = kernel("Mul", bprop=lambda x, y, out, dout: (dout[:1], None))
    with pytest.raises(ValueError, match=r"Custom\(Mul\).bprop: the gradient of input 0 must have"):
        mc.grad(mul)(floats(1, 2), floats(3, 4))


@pytest.mark.parametrize("wrap", [first, mc.jit])
def test_vmap(wrap):
    rows, shared = Tensor([[1.0, 5.0], [4.0, 3.0], [0.0, 2.0]]), floats(10, 100)
    largest = wrap(mc.vmap(kernel("Largest", ((), ()), (mc.float32, mc.int64))))
    assert list(map(listed, largest(rows))) == [[5, 4, 2], [1, 0, 1]]
    assert [x.shape for x in largest(rows[:0])] == [(0,), (0,)]
    per_example = wrap(mc.vmap(mc.grad(product(), 1), (1, None)))
    assert listed(per_example(rows.T, shared)) == listed(rows)


def test_export_refuses(tmp_path):
    class Net(nn.Cell):
        def construct(self, x):
            return product()(x, x)

    with pytest.raises(RuntimeError, match="cannot hold its op custom"):
        mc.export(Net(), floats(1), file_name=str(tmp_path / "net"), file_format="MINDIR")
    assert not list(tmp_path.iterdir())


def test_a_network_trains_in_graph_mode_and_can_be_copied():
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.weight, self.mul = mc.Parameter(floats(1, 1)), product()

        def construct(self, x):
            return ((self.mul(self.weight, x) - 6) ** 2).sum()

    mc.set_context(mode=mc.GRAPH_MODE)
    net = Net()
    net(floats(2, 3))
    net = copy.deepcopy(net)
    step = nn.TrainOneStepCell(net, nn.SGD(net.trainable_params(), 0.05))
    for _ in range(30):
        step(floats(2, 3))
    np.testing.assert_allclose(net.weight.asnumpy(), [3, 2], rtol=1e-5)
    assert listed(pickle.loads(pickle.dumps(kernel("Mul")))(floats(2), floats(4))) == [8]


@pytest.mark.parametrize(
    ("value", "message"),
    [(1, "Fail failed, and returned 1"), (-1, "threw an exception: bad"), (-2, "an exception$")],
)
def test_a_failure_raises_and_changes_no_parameter(value, message):
    weight = mc.Parameter(floats(0))

    @mc.jit
    def step(x):
        ops.assign_add(weight, floats(1))
        kernel("Fail")(x)

    warm(step, floats(0))
    for function in (kernel("Fail"), step):
        with pytest.raises(RuntimeError, match=message):
            function(floats(value))
    assert listed(weight) == [3]


def sums(axis, **options):
    info = ops.CustomRegOp().attr("axis", "required", "int", value=axis).get_op_info()
    return kernel("Sums", None, file="extra.cc", reg_info=info, **options)


@pytest.mark.parametrize("wrap", [first, mc.jit])
def test_init_infer_shape_and_workspaces(wrap):
    for shape in [(2, 3), (4, 2)]:
        a = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        for axis in (0, 1):
            assert listed(warm(wrap(sums(axis)), Tensor(a))) == (a * a).sum(axis).tolist()


def test_jit_sees_a_changed_attribute():
    op, x = sums(0), Tensor([[1.0, 2.0]])
    compiled = mc.jit(op)
    assert listed(warm(compiled, x)) == [1, 4]
    op.add_prim_attr("axis", 1)
    assert listed(compiled(x)) == [5]


def test_every_type_of_attribute():
    op = kernel("Attributes", (80,), mc.uint8, file="extra.cc")
    values = {"flag": True, "big": 2**62 + 1, "real": 2, "text": 'a"\n', "ints": (1, 2)}
    for name, value in {**values, "table": [[0.5], [], [1, 2]]}.items():
        op.add_prim_attr(name, value)
    assert (
        op().asnumpy().tobytes().rstrip(b"\0")
        == b'1 4611686018427387905 2 a"\n 1,2, 0.5,;;1,2,; 10'
    )
    with pytest.raises(RuntimeError, match="cannot read the attribute big as int64_t"):
        op.add_prim_attr("big", 1.5)()
    with pytest.raises(TypeError, match="the attribute 'big' must be a bool"):
        op.add_prim_attr("big", {})()


def test_failures_of_init_and_infer_shape():
    with pytest.raises(RuntimeError, match="SumsInit failed, and returned 2"):
        sums(0)(ops.ones((2, 2), mc.int32))
    with pytest.raises(RuntimeError, match="SumsInferShape threw .* attribute axis as int64_t"):
        sums("rows")(ops.ones((2, 2)))


def registered(*row, target="CPU", param_type="required"):
    info = ops.CustomRegOp().input(0, "x").input(1, "y", param_type).output(0, "z")
    return info.dtype_format(*row).target(target).get_op_info()


F32 = [ops.DataType.F32_Default] * 3


def test_reg_info_picks_the_target_and_checks_dtypes():
    mul = kernel("Mul", reg_info=[registered(ops.DataType.I8_None, target="GPU"), registered(*F32)])
    assert listed(mul(floats(2), floats(3))) == [6]
    with pytest.raises(TypeError, match=r"are \['float32', 'int32', 'float32'\], but reg_info"):
        mul(floats(2), Tensor([3], mc.int32))
    with pytest.raises(TypeError, match="reg_info has 2 inputs, but the call 1"):
        mul(floats(2))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: ops.Custom("a.cc:F", first, first), TypeError, 'add func_type="aot"'),
        (lambda: ops.Custom(first, first, first, "aot"), TypeError, "func must be a str"),
        (lambda: ops.Custom(first, first, first, "hybrid"), ValueError, "func_type must be"),
        (lambda: ops.Custom("AddCustom", first, first, "aot"), ValueError, "kernel.cc:Name"),
        (lambda: kernel("Mul(); //"), ValueError, "kernel.cc:Name"),
        (lambda: kernel("Mul", file="absent.cc"), FileNotFoundError, "absent.cc"),
        (lambda: kernel("Mul", file=__file__), RuntimeError, "cannot load .*test_custom.py"),
        (lambda: kernel("Absent"), ValueError, 'no extern "C" function Absent'),
        (lambda: kernel("Mul", bprop=1), TypeError, "bprop must be a function"),
        (lambda: kernel("Mul", None), ValueError, "needs out_shape"),
        (lambda: kernel("Mul", first, None), ValueError, "needs out_dtype"),
        (lambda: kernel("Mul", first, "real"), TypeError, "out_dtype: 'real' is not a dtype"),
        (lambda: kernel("Mul", (1.0,)), TypeError, "out_shape must give ints"),
        (lambda: kernel("Mul", (-1,)), ValueError, r"out_shape gives \(-1,\)"),
        (lambda: kernel("Mul", (2**40, 2**40)), MemoryError, "custom: "),
        (lambda: kernel("Mul", (1,) * 13), ValueError, "12"),
        (lambda: kernel("Mul", [(1,)], [mc.int8] * 2), ValueError, "gives 2 outputs"),
        (lambda: kernel("Mul", [(1,)] * 13, [mc.int8] * 13), ValueError, "1 to 12 outputs"),
        (lambda: lambda x, _: kernel("Mul")(x, [x]), TypeError, "input 1 must be a Tensor"),
        (lambda: kernel("Mul").add_prim_attr("k", 1), ValueError, r"cannot read .*\['k'\]"),
        (lambda: kernel("Mul", reg_info="{"), TypeError, "reg_info is not as CustomRegOp"),
        (lambda: kernel("Mul", reg_info=registered(*F32, target="GPU")), ValueError, "for .'GPU"),
        (lambda: kernel("Mul", reg_info=registered(("", "NHWC"))), NotImplementedError, "NHWC"),
        (
            lambda: kernel("Mul", reg_info=registered(*F32, param_type="dynamic")),
            NotImplementedError,
            "dynamic",
        ),
        (
            lambda: kernel("Leaky", file=ROOT / "examples/custom_kernel/leaky.cu"),
            NotImplementedError,
            "Leaky is a kernel for a GPU, but its inputs are on the CPU",
        ),
        (lambda: ops.Custom(lambda x, y: (x, y), first, first), ValueError, "return 1 arrays"),
        (lambda: ops.Custom(np.add, first, mc.int32), TypeError, "return int32, but .* float32"),
        (lambda: ops.Custom(np.add, (2,), first), ValueError, r"return the shape \(2,\)"),
        (lambda: mc.grad(ops.Custom(np.add, first, first)), NotImplementedError, "a bprop"),
        (lambda: mc.vmap(ops.Custom(np.add, first, first)), RuntimeError, "vmap"),
    ],
)
def test_bad_input(make, error, message):
    with pytest.raises(error, match=message):
        make()(floats(1), floats(2))


def test_pyfunc():
    @ops.custom_info_register(registered(*F32))
    def scale(x, factor):
        x *= factor
        return x

    op = ops.Custom(scale, first, first, bprop=lambda x, factor, _, dout: (dout * factor, None))
    x = floats(1, 2)
    assert (listed(op(x, 3.0)), listed(x)) == ([3, 6], [1, 2])
    with pytest.raises(TypeError, match="reg_info allows only"):
        op(x, 3)
    compiled = mc.grad(mc.jit(lambda x: op(x * x, 3.0)))
    results, warnings = fallback_messages(lambda: listed(compiled(x)))
    assert (results, len(warnings)) == ([[6, 12]] * 5, 1)


def printed(*arguments, folder=None):
    command = [sys.executable, "-W", "error::UserWarning", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_example():
    assert printed(ROOT / "examples/custom_kernel/leaky.py") == "[-1. 20.] [0.1 1. ]\n"
