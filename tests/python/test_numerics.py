"""Special values, promotion, and results that must not depend on how the work is split."""

import os
import subprocess
import sys

import numpy as np
import pytest
from comparing import assert_same

import mindcore
from mindcore import Tensor
from mindcore._C import ops
from mindcore.selftest.op_table.elementwise import erf
from mindcore.selftest.op_table.row import ALL, numpy_dtype

LOWEST = np.finfo(np.float32).min
both_modes = pytest.mark.parametrize("mode", [lambda f: f, mindcore.jit], ids=["eager", "jit"])


def floats(*values):
    return Tensor(np.array(values, np.float32))


@pytest.mark.parametrize("constant", [float("nan"), float("inf"), float("-inf"), -0.0, 1 / 3])
def test_constants_survive_compilation_bit_for_bit(constant):
    def function(x):
        return x * (1 / 3), ops.where(x > 0, x, constant), x * constant, x + 0.0, x + -0.0

    x = floats(-2, -0.0, 0, 0.1, 7)
    for compiled, eager in zip(mindcore.jit(function)(x), function(x), strict=True):
        assert compiled.asnumpy().tobytes() == eager.asnumpy().tobytes()


@both_modes
def test_nan_is_seen_and_kept_inside_fused_code(mode):
    def function(x):
        y = ops.relu(x * 2)
        return y != y, ops.reduce_max(y, axes=[0]), ops.minimum(y, 0)

    values = np.arange(70, dtype=np.float32)
    values[37] = np.nan
    is_nan, peak, least = mode(function)(Tensor(values))
    assert_same(is_nan, np.isnan(values))
    assert_same(peak, np.float32([np.nan]))
    assert_same(least, values * 0)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("exp", np.exp),
        ("tanh", np.tanh),
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x))),
        ("erf", erf),
        ("log", np.log),
        ("sqrt", np.sqrt),
        ("sin", np.sin),
        ("cos", np.cos),
    ],
)
def test_vector_math_over_the_whole_range(name, reference):
    sizes = np.float32([0, *np.logspace(-30, 38, 400), *np.linspace(0, 87, 400), np.inf, np.nan])
    x = np.concatenate([sizes, -sizes])
    with np.errstate(all="ignore"):
        expected = reference(x.astype(np.float64)).astype(np.float32)
    slack = 2e-7 if name in ("sin", "cos") else 1e-37
    np.testing.assert_allclose(getattr(ops, name)(Tensor(x)).asnumpy(), expected, 1e-6, slack)


@both_modes
@pytest.mark.parametrize("length", range(1, 34))
def test_nothing_overflows_in_vector_tails(mode, length):
    scores = np.resize(np.float32([1e4, 0, LOWEST]), length)
    winners = (scores == 1e4).astype(np.float32)
    assert_same(mode(lambda x: ops.softmax(x, axis=0))(Tensor(scores)), winners / winners.sum())

    extremes = np.resize(np.float32([1e4, -1e4]), length)
    for approximate in (True, False):
        gelu = mindcore.value_and_grad(lambda x, form=approximate: ops.gelu(x, approximate=form))
        value, slope = mode(gelu)(Tensor(extremes))
        np.testing.assert_array_equal(value.asnumpy(), np.maximum(extremes, 0))
        np.testing.assert_array_equal(slope.asnumpy(), extremes > 0)


@both_modes
def test_gradient_of_a_log_sum_with_an_underflowing_term(mode):
    def log_sum_exp(x):
        return (x - ops.log_softmax(x, axis=0)) / 2

    assert_same(mode(mindcore.grad(log_sum_exp))(floats(-200, 0)), np.float32([0, 1]))


@both_modes
def test_a_fully_masked_sample_leaves_the_other_alone(mode):
    def loss(query, key, value, mask):
        attended, _ = ops.attention(query, key, value, mask, scale=0.5, causal=False)
        return ops.slice(attended, start=(0, 0, 0), size=(1, 3, 4), step=(1, 1, 1))

    arrays = [*np.random.default_rng(0).standard_normal((3, 2, 3, 4), np.float32)]
    arrays.append(np.float32([[[0, 0, -np.inf]], [[-np.inf] * 3]]))
    gradient = mode(mindcore.grad(loss, (0, 1, 2)))
    together = gradient(*map(Tensor, arrays))
    alone = gradient(*(Tensor(array[:1]) for array in arrays))
    for of_both, of_one in zip(together, alone, strict=True):
        assert_same(of_both, np.concatenate([of_one.asnumpy(), np.zeros((1, 3, 4), np.float32)]))


@both_modes
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((3_000_000,), 0), ((400_000, 3), 0), ((2, 500_000), 1)]
)
def test_long_sums_stay_accurate(mode, dtype, shape, axis):
    values = np.full(shape, 0.01, dtype)
    total = mode(lambda x: ops.reduce_sum(x, axes=[axis]))(Tensor(values))
    assert_same(total, values.sum(axis, np.float64, keepdims=True).astype(dtype))


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ("int64", "float16", "float16"),
        ("int8", "uint8", "int16"),
        ("int32", "uint8", "int32"),
        ("float16", "bfloat16", "float32"),
        ("bool", "uint32", "uint32"),
        ("float32", "float64", "float64"),
        ("int32", 1.5, "float32"),
        ("float16", 1.5, "float16"),
        ("uint8", 1, "uint8"),
        ("bool", 1, "int64"),
        ("bool", True, "bool"),
    ],
)
def test_promotion(left, right, result):
    x = Tensor(np.ones(2, numpy_dtype(left)))
    y = Tensor(np.ones((), numpy_dtype(right))) if isinstance(right, str) else right
    assert (x + y).dtype.name == (y + x).dtype.name == result


def test_wide_unsigned_types_mix_with_no_other():
    with pytest.raises(TypeError, match="add: UInt32 and Int32"):
        Tensor(np.ones(2, np.uint32)) + Tensor(np.ones(2, np.int32))


def test_scalars_keep_the_precision_of_the_tensor():
    assert_same(Tensor(np.float64([3])) * 0.1, np.float64([3]) * 0.1, 1e-16)
    assert_same(Tensor(np.int64([0])) + (2**62 + 1), np.int64([2**62 + 1]))
    assert_same(Tensor(np.uint64([0])) + (2**64 - 1), np.uint64([2**64 - 1]))
    with pytest.raises(ValueError, match="64 bits"):
        Tensor(np.int64([0])) + 2**64


def test_comparing_with_a_number_out_of_range():
    pixels = Tensor(np.uint8([0, 255]))
    assert_same(pixels < 256, [True, True])
    assert_same(pixels == -1, [False, False])
    assert_same(Tensor(np.uint64([2**64 - 1])) > -1, [True])


@both_modes
def test_integer_division_never_traps(mode):
    least = np.iinfo(np.int32).min
    x, y = Tensor(np.int32([7, least, -7])), Tensor(np.int32([0, -1, 2]))
    quotient, remainder = mode(lambda x, y: (x // y, x % y))(x, y)
    assert_same(quotient, np.int32([0, least, -4]))
    assert_same(remainder, np.int32([0, 0, 1]))


@pytest.mark.parametrize("source", ALL)
def test_every_cast(source):
    values = np.array([0, 1, 2.75, 100] * 9).astype(numpy_dtype(source))
    for target in mindcore.dtype.all_types:
        expected = values.astype(np.float64).astype(numpy_dtype(target.name))
        assert ops.cast(Tensor(values), dtype=target.code).asnumpy().tobytes() == expected.tobytes()


def test_floats_saturate_when_cast_to_integers():
    converted = ops.cast(floats(np.nan, np.inf, -3e9, -1.5), dtype=mindcore.int32.code)
    assert_same(converted, np.int32([0, 2**31 - 1, -(2**31), -1]))


@both_modes
def test_an_impossible_allocation_leaves_the_process_usable(mode):
    with pytest.raises(MemoryError, match="cannot allocate"):
        mode(lambda x: ops.broadcast_to(x, shape=(2**44,)) + ops.iota(size=2**44))(floats(1))
    assert_same(floats(1) + 1, np.float32([2]))


DIGEST = """
import hashlib, numpy as np, mindcore
from mindcore._C import ops
x = mindcore.Tensor(np.random.default_rng(0).standard_normal((37, 8, 1500), np.float32))
digest = hashlib.sha256()
for axes in ([0, 1, 2], [0, 2], [0], [2]):
    normalized = ops.normalize(x, 2.0, 1.0, axes=axes, epsilon=0.1)
    for y in (ops.reduce_sum(x * x, axes=axes), *normalized):
        digest.update(y.asnumpy().tobytes())
print(digest.hexdigest())
"""


def run_python(arguments, **variables):
    return subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
        timeout=600,
    )


def test_sums_depend_on_neither_threads_nor_instruction_set():
    settings = [("1", "baseline"), ("2", "avx2"), ("3", "avx512"), ("7", "avx512")]
    runs = [
        run_python(["-c", DIGEST], OMP_NUM_THREADS=n, MINDCORE_CPU_ISA=isa) for n, isa in settings
    ]
    assert [run.returncode for run in runs] == [0] * 4, runs
    assert len({run.stdout for run in runs}) == 1


@pytest.mark.parametrize("instruction_set", ["baseline", "avx2"])
def test_the_narrower_loops_pass_too(instruction_set):
    folder = os.path.dirname(__file__)
    selection = "(every_layout and float32) or vector_math or vector_tails or every_cast"
    files = [__file__, os.path.join(folder, "test_op_table.py")]
    run = run_python(
        ["-m", "pytest", "-qx", "-pno:cacheprovider", "-k", selection, *files],
        MINDCORE_CPU_ISA=instruction_set,
    )
    assert run.returncode == 0, run.stdout


def test_an_unknown_instruction_set_is_refused():
    assert (
        "must be baseline, avx2 or avx512"
        in run_python(["-c", "import mindcore"], MINDCORE_CPU_ISA="mmx").stderr
    )


FORK = """
import os, numpy as np, mindcore
x = mindcore.Tensor(np.ones((600, 600), np.float32))
work = lambda: (mindcore._C.ops.matmul(x, x) + x).asnumpy()[0, 0]
work()
if os.fork() == 0:
    os._exit(0 if work() == 601 else 1)
assert os.wait()[1] == 0 and work() == 601
"""


def test_a_forked_child_can_compute():
    run = run_python(["-c", FORK], OMP_NUM_THREADS="2")
    assert run.returncode == 0, run.stderr


def test_exp_reaches_zero_and_infinity():
    x = floats(-np.inf, -1e9, -105, -100, 88.7, 88.8)
    with np.errstate(over="ignore"):
        expected = np.exp(x.asnumpy().astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(ops.exp(x).asnumpy(), expected, rtol=1e-6, atol=0)


def test_a_window_far_larger_than_its_input():
    pooled = mindcore.nn.MaxPool2d(10**6, 1, "same")(Tensor(np.float32([[[[1, 2], [4, 3]]]])))
    assert_same(pooled, np.full((1, 1, 2, 2), 4, np.float32))
