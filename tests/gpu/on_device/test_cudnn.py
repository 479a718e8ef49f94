"""Convolution and attention on cuDNN."""

import gc
import threading

import numpy as np
import pytest
from comparing import assert_same

import mindcore
from mindcore import _C, Tensor, hal, jit, nn, ops
from mindcore.selftest.op_table import networks
from mindcore.selftest.op_table.row import FLOATS, numpy_dtype

HALVES = ("float16", "bfloat16")
CONVOLUTIONS = ("cudnn:conv", "cudnn:conv_grad_input", "cudnn:conv_grad_weight")
ATTENTIONS = ("cudnn:attention", "cudnn:attention_grad")
PADDED = {"groups": 1, **networks.geometry(2, 1, 1, 1, 1)}


def draw(shape, dtype="float32", seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(numpy_dtype(dtype))


def exact(reference, *arrays, **attrs):
    """The reference's results, computed in float64 and rounded to the first array's dtype."""
    results = reference(*(x.astype(np.float64) for x in arrays), **attrs)
    if isinstance(results, tuple):
        return [x.astype(arrays[0].dtype) for x in results]
    return results.astype(arrays[0].dtype)


def misaligned(array):
    """A dense tensor that starts one element into its buffer."""
    return Tensor(np.insert(array.ravel(), 0, 0))[1:].reshape(array.shape)


def counted(counters, names):
    return [counters[name] for name in names]


def engines(counters):
    return {name.split(":")[2] for name in counters.all() if name.startswith("cudnn:engine:")}


def three_convolutions(x, weight, y, attrs=PADDED):
    return (
        _C.ops.conv(x, weight, **attrs),
        _C.ops.conv_grad_input(y, weight, shape=x.shape, **attrs),
        _C.ops.conv_grad_weight(x, y, shape=weight.shape, **attrs),
    )


def check_three_convolutions(dtype, run=three_convolutions, place=Tensor):
    x, weight, y = (draw(shape, dtype) for shape in [(2, 8, 5, 6), (16, 8, 3, 3), (2, 16, 5, 6)])
    found = run(place(x), place(weight), place(y))
    assert_same(found[0], exact(networks.conv, x, weight, **PADDED))
    assert_same(found[1], exact(networks.conv_grad_input, y, weight, shape=x.shape, **PADDED))
    assert_same(found[2], exact(networks.conv_grad_weight, x, y, shape=weight.shape, **PADDED))


@pytest.fixture
def tf32():
    mindcore.set_context(gpu_config={"conv_allow_tf32": True})
    yield
    mindcore.set_context(gpu_config={"conv_allow_tf32": False})


@pytest.mark.parametrize("dtype", FLOATS)
def test_convolution_passes_over_lossy_greedy_and_unfit_engines(dtype, counters):
    check_three_convolutions(dtype)
    assert counted(counters, CONVOLUTIONS) == [1, 1, 1]
    assert engines(counters) == {"tensor_core" if dtype in HALVES else "vector"}
    assert counters["cudnn:channels_last"] == counters.launches().total() == 0


@pytest.mark.parametrize("dtype", FLOATS)
def test_compiled_convolution_is_channels_last_for_tensor_cores(dtype, counters):
    check_three_convolutions(dtype, jit(three_convolutions))
    assert counters["cudnn:channels_last"] == (3 if dtype in HALVES else 0)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("run", [three_convolutions, jit(three_convolutions)], ids=["eager", "jit"])
def test_convolution_of_misaligned_views(dtype, run):
    for place in (Tensor, misaligned, Tensor):
        check_three_convolutions(dtype, run, place)


def tf32_error():
    # Wide enough that tensor cores are the fastest way.
    x, weight = draw((4, 64, 16, 16)), draw((64, 64, 3, 3))
    expected = exact(networks.conv, x, weight, **PADDED)
    found = _C.ops.conv(Tensor(x), Tensor(weight), **PADDED).asnumpy()
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_tf32_is_a_switch_that_is_off_by_default(request):
    assert tf32_error() < 1e-5
    request.getfixturevalue("tf32")
    assert 1e-5 < tf32_error() < 2e-3
    mindcore.set_context(gpu_config={"conv_allow_tf32": False})
    assert tf32_error() < 1e-5


def test_tf32_convolution_is_compiled_channels_last(tf32, counters):
    jit(three_convolutions)(*(Tensor(draw(s)) for s in [(1, 4, 5, 5), (4, 4, 3, 3), (1, 4, 5, 5)]))
    assert (engines(counters), counters["cudnn:channels_last"]) == ({"tf32"}, 3)


def test_a_bias_does_not_take_a_convolution_away_from_cudnn(counters):
    x, weight, bias = draw((2, 3, 5, 5)), draw((4, 3, 3, 3)), draw((1, 4, 1, 1))
    biased = jit(lambda x, weight, bias: _C.ops.conv(x, weight, **PADDED) + bias)
    assert_same(
        biased(*map(Tensor, (x, weight, bias))), exact(networks.conv, x, weight, **PADDED) + bias
    )
    assert counters["cudnn:conv"] == 1


def test_a_compiled_chain_reorders_only_its_input_and_weights(tmp_path):
    def block(channels, width):
        conv = nn.Conv2d(channels, width, 3, dtype=mindcore.float16)
        return [conv, nn.BatchNorm2d(width), nn.ReLU(), nn.MaxPool2d(2, 2)]

    mindcore.set_seed(0)
    net = nn.SequentialCell(*block(3, 8), *block(8, 16)).set_train()
    x = Tensor(draw((4, 3, 8, 8), "float16"))
    step = mindcore.value_and_grad(
        lambda x: net(x).astype(mindcore.float32).square().mean(), None, net.trainable_params()
    )
    expected_loss, expected = step(x)
    mindcore.set_context(save_graphs=True, save_graphs_path=str(tmp_path))
    loss, gradients = jit(step)(x)
    for found, wanted in zip((loss, *gradients), (expected_loss, *expected), strict=True):
        assert_same(found, wanted, 1e-2)
    (graph,) = tmp_path.rglob("*_layouts.ir")
    reorders = [line for line in graph.read_text().splitlines() if " = copy" in line]
    assert len(reorders) == 3, reorders


def test_a_plan_is_built_once_for_equal_nodes(counters):
    x, weight = Tensor(draw((1, 5, 7, 3))), Tensor(draw((5, 5, 3, 3)))

    def deep(x, weight):
        for _ in range(4):
            x = _C.ops.conv(x, weight, **PADDED)
        return x

    jit(deep)(x, weight)
    deep(x, weight)
    # One for aligned operands, one for others, and the greedy engine's, which is dropped.
    assert counters["cudnn:plans"] == 3


def test_plans_that_nothing_uses_are_dropped(counters):
    def live_descriptors_after(widths):
        def sweep(x, weight):
            # Many other kernels push earlier convolutions out of the cache of prepared kernels.
            others = [x[..., :1] + (1000 * widths[0] + i) for i in range(900)]
            return others + [_C.ops.conv(x[..., :width], weight, **PADDED) for width in widths]

        x, weight = ops.ones((1, 1, 1, 2000)), ops.ones((1, 1, 3, 3))
        assert jit(sweep)(x, weight)[-1].asnumpy().sum() == 3 * widths[-1] - 2
        gc.collect()
        return counters["cudnnBackendCreateDescriptor"] - counters["cudnnBackendDestroyDescriptor"]

    live = [live_descriptors_after(range(first, first + 100)) for first in range(100, 1300, 100)]
    assert (np.diff(live) < 0).sum() >= 2


def test_huge_strides_and_padding_do_not_reach_cudnn(counters):
    attrs = {"groups": 1, **networks.geometry(1, 2**30, 1, 2**30, 2**30)}
    found = _C.ops.conv(Tensor([[[2.0, 5.0]]]), Tensor([[[3.0]]]), **attrs)
    assert found.asnumpy().tolist() == [[[0, 6, 0]]]
    assert counters["cudnnBackendExecute"] == 0


def test_threads_and_streams_share_cudnn():
    failures = []

    def work():
        try:
            with hal.StreamCtx(hal.Stream()):
                for _ in range(4):
                    check_three_convolutions("bfloat16", compiled)
                    check_attention("bfloat16", (2, 6, 2, 8), causal=True)
        except Exception as error:
            failures.append(error)

    compiled = jit(three_convolutions)
    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not failures


def split_heads(packed):
    """(batch, tokens, 3, heads, features) to a query, a key and a value, as views."""
    return [packed[:, :, i].swapaxes(1, 2) for i in range(3)]


def attend_and_back(packed, cotangent, causal):
    inputs = split_heads(packed)
    results = _C.ops.attention(*inputs, scale=0.25, causal=causal)
    return *results, *_C.ops.attention_grad(
        cotangent.swapaxes(1, 2), *results, *inputs, scale=0.25, causal=causal
    )


def check_attention(dtype, shape, causal, run=attend_and_back, place=Tensor):
    """`shape` is (batch, tokens, heads, features)."""
    packed, cotangent = draw((*shape[:2], 3, *shape[2:]), dtype), draw(shape, dtype)
    output, log_sum_exp, *gradients = run(place(packed), place(cotangent), causal)
    inputs = [x.astype(np.float64) for x in split_heads(packed)]
    attrs = {"scale": 0.25, "causal": causal}
    results = networks.attention(*inputs, **attrs)
    assert_same(output, results[0].astype(packed.dtype))
    assert_same(log_sum_exp, results[1].astype(np.float32))
    cotangent = cotangent.swapaxes(1, 2).astype(np.float64)
    expected = networks.attention_grad(cotangent, *results, *inputs, **attrs)
    for found, wanted in zip(gradients, expected, strict=True):
        assert_same(found, wanted.astype(packed.dtype))


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("tokens", [128, 50])
def test_attention_on_a_packed_projection_however_it_is_aligned(dtype, causal, tokens):
    compiled = jit(attend_and_back)
    for run in (attend_and_back, compiled):
        for place in (Tensor, misaligned, Tensor, Tensor):
            check_attention(dtype, (2, tokens, 3, 16), causal, run, place)


@pytest.mark.parametrize("run", [attend_and_back, jit(attend_and_back)], ids=["eager", "jit"])
def test_attention_reads_its_views_in_place(run, counters):
    packed, cotangent = (Tensor(draw(s, "bfloat16")) for s in [(1, 128, 3, 2, 8), (1, 128, 2, 8)])
    run(packed, cotangent, True)
    assert counted(counters, ATTENTIONS) == [1, 1]
    assert counters.launches().total() == counters["cuMemcpyDtoDAsync_v2"] == 0


def attention_gradients(query, key, value, *mask, scale=None):
    def attend(*inputs):
        return ops.scaled_dot_product_attention(*inputs, *mask, scale=scale)

    return mindcore.grad(attend, (0, 1, 2))(query, key, value)


def test_the_gradient_of_attention_is_fused_and_replayed(counters):
    scales = (0.5, 0.25)
    step = jit(lambda *inputs: [attention_gradients(*inputs, scale=scale) for scale in scales])
    inputs = [draw((2, 10, 8), "float16", seed) for seed in range(3)]
    tensors, ones = list(map(Tensor, inputs)), [np.ones_like(inputs[0])] * 3
    expected = [
        exact(networks.attention_grad, *ones, *inputs, scale=x, causal=False) for x in scales
    ]
    for _ in range(12):
        assert_same(np.array([[x.asnumpy() for x in found] for found in step(*tensors)]), expected)
    assert min(counted(counters, ATTENTIONS)) >= 2
    assert counters["cublasLtMatmul"] == 0
    assert counters["cuGraphLaunch"] >= 1


@pytest.mark.parametrize("keys", [50, 64, 128])
def test_attention_with_scores_far_below_zero(keys):
    # The weight of a score of 0, such as a key beyond the last would get, overflows here.
    query, key, value = (draw((1, 2, keys, 64), "bfloat16", seed) for seed in range(3))
    query[..., 0], key[..., 0] = 32, -32
    for gradient in attention_gradients(*map(Tensor, (query, key, value))):
        assert np.isfinite(gradient.asnumpy().astype(np.float32)).all()


@pytest.mark.parametrize(
    ("dtype", "queries", "features", "masks", "scale"),
    [
        ("float32", 4, 8, [], 0.5),
        ("float16", 4, 12, [], 0.5),
        ("float16", 4, 264, [], 0.05),
        ("float16", 1, 8, [], 0.5),
        ("float16", 4, 8, [(4, 6)], 0.5),
        ("float16", 4, 8, [], -0.5),
    ],
    ids=["float32", "odd head", "wide head", "one query", "mask", "negative scale"],
)
def test_other_attention_is_decomposed(dtype, queries, features, masks, scale, counters):
    shapes = [(queries, features), (6, features), (6, features), *masks]
    inputs = [draw(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    found = attention_gradients(*map(Tensor, inputs), scale=scale)
    ones = np.ones_like(inputs[0])
    expected = exact(networks.attention_grad, ones, ones, ones, *inputs, scale=scale, causal=False)
    for gradient, wanted in zip(found, expected[:3], strict=True):
        assert_same(gradient, wanted)
    assert counters["cudnnBackendExecute"] == 0


def test_without_engines_the_gpu_still_does_the_work(counters, monkeypatch):
    # Plans are kept, so these shapes occur nowhere else.
    monkeypatch.setenv("MINDCORE_DOUBLE_CUDNN_ENGINES", "none")
    x, weight = draw((1, 8, 3, 7), "float16"), draw((8, 8, 3, 3), "float16")

    def convolve(x, weight):
        return _C.ops.conv(x, weight, **PADDED)

    for run in (convolve, jit(convolve)):
        assert_same(run(Tensor(x), Tensor(weight)), exact(networks.conv, x, weight, **PADDED))
    check_attention("float16", (1, 7, 2, 24), causal=True)
    assert counters["cudnnBackendFinalize"] > 0 == counters["cudnnBackendExecute"]
    assert counters.launches().total() > 0
