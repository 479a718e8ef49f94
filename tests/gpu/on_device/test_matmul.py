"""Matrix products on cuBLASLt."""

import threading

import numpy as np
import pytest
from comparing import assert_same
from jit_helpers import warm

import mindcore
from mindcore import Tensor, jit, ops
from mindcore.selftest.op_table.row import FLOATS, numpy_dtype


def draw(shape, dtype="float32"):
    return np.random.default_rng(shape).normal(size=shape).astype(numpy_dtype(dtype))


def product(a, b, bias=0.0):
    exact = a.astype(np.float64) @ b.astype(np.float64) + np.asarray(bias).astype(np.float64)
    return exact.astype(a.dtype)


def work(counters):
    """The calls of the library, and the launches of other kernels."""
    return counters["cublasLtMatmul"], counters.launches().total()


def whole(x):
    return x


def flipped(x):
    return x.swapaxes(-1, -2)


def heads_first(x):
    return x.swapaxes(1, 2)


# Each operand is a shape and a view of it, which NumPy and mindcore spell alike. Then come the
# calls of the library and the copies that the product takes.
LAYOUTS = {
    "dense": ((5, 7), whole, (7, 3), whole, 1, 0),
    "a transposed": ((7, 5), flipped, (7, 3), whole, 1, 0),
    "b transposed": ((5, 7), whole, (3, 7), flipped, 1, 0),
    "both transposed": ((7, 5), flipped, (3, 7), flipped, 1, 0),
    "windows": ((9, 12), lambda x: x[1:6, 2:9], (8, 9), lambda x: flipped(x[::3, 1:8]), 1, 0),
    "a strided row": ((7, 4), lambda x: flipped(x[:, 1:2]), (7, 3), whole, 1, 0),
    "a strided column": ((5, 7), whole, (7, 4), lambda x: x[:, 2:3], 1, 0),
    "a dot product": ((1, 7), whole, (7, 1), whole, 1, 0),
    "an outer product": ((5, 3), lambda x: x[:, :1], (1, 4), whole, 1, 0),
    "deep": ((3, 1500), whole, (1500, 5), whole, 1, 0),
    "no unit stride": ((5, 14), lambda x: x[:, ::2], (7, 3), whole, 1, 1),
    "reversed": ((5, 7), lambda x: x[::-1], (7, 3), lambda x: x[:, ::-1], 1, 2),
    "batches": ((2, 3, 5, 7), whole, (2, 3, 4, 7), flipped, 1, 0),
    "one b": ((20, 30, 5, 7), whole, (7, 3), whole, 1, 0),
    "one b, single rows": ((6, 2, 7), lambda x: x[:, :1], (7, 3), whole, 1, 0),
    "one b, gaps in a": ((4, 6, 7), lambda x: x[:, :5], (7, 3), whole, 1, 0),
    "one b, a transposed": ((4, 7, 5), flipped, (7, 3), whole, 1, 0),
    "one a": ((5, 7), whole, (4, 7, 3), whole, 1, 0),
    "batches reversed": ((4, 5, 7), lambda x: x[::-1], (4, 7, 3), whole, 1, 1),
    "b shared by groups": ((2, 3, 5, 7), whole, (2, 1, 7, 3), whole, 1, 0),
    "few heads": ((2, 5, 3, 8), heads_first, (2, 3, 8, 4), whole, 2, 0),
    "many heads": ((17, 5, 18, 8), heads_first, (17, 18, 8, 4), whole, 1, 1),
    "few crossed": ((1, 3, 5, 7), whole, (2, 1, 7, 3), whole, 1, 0),
    "three crossed": ((2, 1, 4, 5, 7), whole, (1, 3, 4, 7, 3), whole, 6, 0),
    "many crossed": ((17, 1, 2, 3), whole, (1, 18, 3, 2), whole, 1, 2),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, dtype):
    a_shape, a_view, b_shape, b_view, _, _ = LAYOUTS[layout]
    a, b = draw(a_shape, dtype), draw(b_shape, dtype)
    assert_same(a_view(Tensor(a)) @ b_view(Tensor(b)), product(a_view(a), b_view(b)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_operands_are_copied_only_where_the_library_cannot_read_them(layout, counters):
    a_shape, a_view, b_shape, b_view, calls, copies = LAYOUTS[layout]
    a, b = a_view(Tensor(draw(a_shape))), b_view(Tensor(draw(b_shape)))
    counters.reset()
    ops.matmul(a, b)
    assert work(counters) == (calls, copies)


@pytest.mark.parametrize("dtype", FLOATS)
def test_one_kernel_serves_views_of_every_alignment(dtype):
    memory = draw((40_000,), dtype)
    on_gpu = Tensor(memory)

    def operands(flat, starts):
        a, b, bias = (flat[start:] for start in starts)
        return a[:8192].reshape(8, 1024), b[:16384].reshape(16, 1024), bias[:16]

    for offset in (0, 1, 2, 4, 8, 16, 0):
        for starts in offset * np.eye(3, dtype=int):
            a, b, bias = operands(memory, starts)
            assert_same(ops.dense(*operands(on_gpu, starts.tolist())), product(a, b.T, bias))


def test_plans_and_the_handle_are_made_once(counters):
    flat, b = Tensor(draw((100,))), Tensor(draw((11, 3)))
    views = [flat[start : start + 44].reshape(4, 11) for start in (0, 1, 3, 16, 0, 1)]
    counters.reset()
    for a in views:
        ops.matmul(a, b)
    assert counters["cublasLtMatmulAlgoGetHeuristic"] == 2
    counters.reset()
    ops.matmul(flipped(b), b)
    assert (counters["cublasLtMatmul"], counters["cublasLtCreate"]) == (1, 0)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_bias_is_part_of_the_call(dtype, counters):
    arrays = draw((2, 5, 8), dtype), draw((8, 6), dtype), draw((6,), dtype)
    a, b, bias = map(Tensor, arrays)
    weight = Tensor(arrays[1].T.copy())
    for function in (jit(lambda: a @ b + bias), lambda: ops.dense(a, weight, bias)):
        counters.reset()
        result = function()
        assert work(counters) == (1, 0)
        assert_same(result, product(*arrays))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("a_shape", "b_shape", "bias_shape"),
    [
        ((5, 8), (8, 6), (6,)),
        ((5, 8), (8, 6), (1, 6)),
        ((1, 8), (8, 6), (6,)),
        ((6, 8), (8, 6), (6, 1)),
        ((5, 8), (8, 6), (5, 6)),
        ((5, 8), (8, 6), ()),
        ((5, 1), (1, 6), (6,)),
        ((5, 8), (8, 1), (1,)),
        ((5, 0), (0, 6), (6,)),
        ((2, 5, 8), (2, 8, 6), (6,)),
    ],
)
def test_jit_agrees_with_eager_mode_on_any_addend(a_shape, b_shape, bias_shape, dtype):
    a, b, bias = (Tensor(draw(shape, dtype)) for shape in (a_shape, b_shape, bias_shape))
    assert_same(warm(jit(lambda a, b, bias: a @ b + bias), a, b, bias), a @ b + bias)


def test_a_strided_bias_and_batches_with_gaps():
    a, weight, bias = draw((3, 6, 8)), draw((4, 8)), draw((8,))
    result = ops.dense(Tensor(a)[:, :5], Tensor(weight), Tensor(bias)[::-2])
    assert_same(result, product(a[:, :5], weight.T, bias[::-2]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_nan_survives_a_bias_and_relu(dtype):
    a, b, bias = draw((4, 8), dtype), draw((8, 8), dtype), draw((8,), dtype)
    a[1, 2] = bias[5] = np.nan
    layer = jit(lambda a, b, bias: ops.relu(a @ b + bias))
    with np.errstate(invalid="ignore"):
        expected = np.maximum(product(a, b, bias), np.zeros((), a.dtype))
    assert_same(warm(layer, Tensor(a), Tensor(b), Tensor(bias)), expected)


def test_a_split_sum_of_halves_stays_in_float32():
    """Each half of this sum is beyond float16's range."""
    a = np.repeat(np.float16([16, -16]), 4096)[None].repeat(8, axis=0)
    a[:, 0] = 17
    b = np.full((8192, 8), 2, np.float16)
    assert_same(Tensor(a) @ Tensor(b), np.full((8, 8), 2, np.float16))


@pytest.mark.parametrize("columns", [24, 96, 157])
def test_a_layer_and_its_gradients_take_no_copies(columns, counters):
    """As in a transformer, whose vocabulary may be odd."""
    arrays = [draw(shape, "bfloat16") for shape in ((2, 16, 24), (columns, 24), (2, 16, columns))]
    x, weight, cotangent = map(Tensor, arrays)
    step = jit(mindcore.value_and_grad(ops.dense, grad_position=(0, 1), sens_param=True))
    counters.reset()
    y, (of_x, of_weight) = step(x, weight, cotangent)
    assert work(counters) == (3, 0)
    assert_same(y, product(arrays[0], arrays[1].T))
    assert_same(of_x, product(arrays[2], arrays[1]))
    assert_same(of_weight, product(arrays[2].reshape(32, -1).T, arrays[0].reshape(32, -1)))


def test_tf32_is_a_switch_that_is_off():
    a, b = draw((512, 512)), draw((512, 256))
    exact = a.astype(np.float64) @ b

    def error():
        return np.linalg.norm((Tensor(a) @ Tensor(b)).asnumpy() - exact) / np.linalg.norm(exact)

    assert error() < 2e-6
    mindcore.set_context(gpu_config={"matmul_allow_tf32": True})
    try:
        has_tf32 = mindcore.hal.get_device_properties(0).major >= 8
        assert (5e-5 if has_tf32 else 0) < error() < 2e-3
        assert_same(Tensor(exact) @ Tensor(exact.T), exact @ exact.T)
    finally:
        mindcore.set_context(gpu_config={"matmul_allow_tf32": False})
    assert error() < 2e-6


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("step", "rows"), [("search", 67), ("launch", 69)])
def test_the_portable_kernel_does_what_the_library_declines(
    step, rows, dtype, counters, monkeypatch
):
    monkeypatch.setenv("MINDCORE_DOUBLE_CUBLASLT_DECLINES", step)
    a, weight, bias = draw((rows, 1100), dtype), draw((66, 1100), dtype), draw((66,), dtype)
    result = ops.dense(Tensor(a), Tensor(weight), Tensor(bias))
    assert counters.launches()["contract"] == 1
    assert_same(result, product(a, weight.T, bias))


def test_threads_share_a_compiled_layer_but_not_its_bias():
    a, b = draw((8, 16)), draw((16, 8))
    layer = jit(lambda a, b, bias: a @ b + bias)
    operands = Tensor(a), Tensor(b)
    warm(layer, *operands, Tensor(draw((8,))))
    results = {}

    def run(number):
        with mindcore.hal.StreamCtx(mindcore.hal.Stream()):
            bias = Tensor(np.full(8, number, np.float32))
            results[number] = [layer(*operands, bias).asnumpy() for _ in range(20)]

    mindcore.hal.synchronize()
    threads = [threading.Thread(target=run, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for number in range(4):
        assert_same(np.stack(results[number]), np.stack([product(a, b, number)] * 20))
