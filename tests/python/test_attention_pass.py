"""Under jit, attention that is written out in simple ops runs as one kernel each way."""

import math

import numpy as np
import pytest
from comparing import assert_same
from jit_helpers import launches

import mindcore
from mindcore import Tensor, jit, nn, ops

pytestmark = pytest.mark.skipif(
    mindcore.get_context("device_target") != "CPU", reason="only the CPU has these kernels"
)

BOTH = ["attention_chain", "attention_chain_grad"]
QUERIES, KEYS = 53, 61
HEADS = (2, 3, QUERIES, 5), (2, 3, KEYS, 5), (2, 3, KEYS, 7)


def draw(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def seen():
    return ops.tril(ops.ones((QUERIES, KEYS), mindcore.bool_))


def padding():
    """The second example has no key at all."""
    return ops.arange(KEYS) >= Tensor([20, 0]).reshape(2, 1, 1, 1)


def scores(q, k):
    return q @ k.swapaxes(-1, -2)


def mix(logits, v):
    return ops.softmax(logits, -1) @ v


def with_gradients(function, positions=None):
    def run(*inputs):
        def loss(*xs):
            output = function(*xs)
            return (output * ops.arange(output.shape[-1]).cos()).sum(), output

        wanted = tuple(range(len(inputs))) if positions is None else positions
        (_, output), gradients = mindcore.value_and_grad(loss, wanted, has_aux=True)(*inputs)
        return output, *gradients

    return run


def attention_kernels(folder, function, arrays):
    """Also checks that the compiled function gives what the eager one does."""
    tensors = [Tensor(x) for x in arrays]
    compiled = jit(function)
    names, _ = launches(folder, compiled, *tensors)
    for actual, expected in zip(compiled(*tensors), function(*tensors), strict=True):
        assert_same(actual, expected)
    found = [name for name in names if name.startswith("attention")]
    assert not found or "contract" not in names
    return found, names.count("matmul")


def tokens_first(q, k, v):
    q, k, v = (x.swapaxes(1, 2).copy() for x in (q, k, v))
    return mix(q.transpose(0, 2, 1, 3) @ k.transpose(0, 2, 3, 1), v.swapaxes(1, 2))


def by_einsum(q, k, v):
    logits = ops.einsum("bhqd,bkhd->bhqk", q, k.swapaxes(1, 2).copy())
    weights = ops.softmax(logits.masked_fill(padding(), -1e20) / 8, 3)
    return ops.einsum("bhqk,bhkd->bqhd", weights, v)


def cleaned_weights(q, k, v):
    weights = ops.softmax(scores(q, k).masked_fill(padding(), -math.inf), -1)
    return weights.masked_fill(padding(), 0) @ v


def dropped_weights(q, k, v):
    kept = ops.arange(QUERIES * KEYS).reshape(QUERIES, KEYS) % 7 > 1
    weights = ops.softmax(ops.where(seen(), scores(q, k), -math.inf), -1)
    return ops.where(kept, weights * 1.4, 0) @ v


FORMS = {
    "bare": lambda q, k, v: mix(scores(q, k), v),
    "multiplied": lambda q, k, v: mix(0.4 * scores(q, k), v),
    "divided": lambda q, k, v: mix(scores(q, k) / math.sqrt(5), v),
    "scaled query": lambda q, k, v: mix(scores(q * 0.4, k), v),
    "scale for each head": lambda q, k, v: mix(scores(q, k) * ops.arange(3).reshape(3, 1, 1), v),
    "tokens first": tokens_first,
    "transposed scores": lambda q, k, v: mix(scores(k, q).swapaxes(-1, -2) * 0.4, v),
    "three axes": lambda q, k, v: ops.bmm(ops.softmax(scores(q[0], k[0]), 2), v[0]),
    "two axes": lambda q, k, v: mix(scores(q[0, 1], k[0, 1]), v[0, 1]),
    "shared keys": lambda q, k, v: mix(scores(q, k[:, :1]), v[:, :1]),
    "einsum": by_einsum,
    "added -inf": lambda q, k, v: mix(scores(q, k) * 0.4 + ops.where(seen(), 0.0, -math.inf), v),
    "subtracted": lambda q, k, v: mix(scores(q, k) - 1e4 * (1 - seen().float()), v),
    "transposed mask": lambda q, k, v: mix(ops.triu(ops.ones((KEYS, QUERIES))).T + scores(q, k), v),
    "filled -inf": lambda q, k, v: mix((scores(q, k) / 2).masked_fill(~seen(), -math.inf), v),
    "blind rows": lambda q, k, v: mix(scores(q, k).masked_fill(padding(), -math.inf), v),
    "finite fill": lambda q, k, v: mix(scores(q, k).masked_fill(padding(), -1e9), v),
    "two masks": lambda q, k, v: mix(
        ops.where(seen(), scores(q, k) / 2, -3e38).masked_fill(padding(), -1e9), v
    ),
    "cleaned weights": cleaned_weights,
    "dropped weights": dropped_weights,
    "shifted weights": lambda q, k, v: (
        (ops.softmax(ops.where(seen(), scores(q, k), -1e9)) + 0.5) @ v
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_way_of_writing_it_is_recognised(name, tmp_path):
    assert attention_kernels(tmp_path, with_gradients(FORMS[name]), draw(*HEADS)) == (BOTH, 0)


def test_inference_needs_only_the_forward_kernel(tmp_path):
    found = attention_kernels(tmp_path, lambda *xs: [FORMS["filled -inf"](*xs)], draw(*HEADS))
    assert found == (BOTH[:1], 0)


def test_a_gradient_alone_needs_only_the_backward_kernel(tmp_path):
    gradient = mindcore.grad(lambda *xs: FORMS["divided"](*xs).sum(), (0, 1))
    assert attention_kernels(tmp_path, gradient, draw(*HEADS)) == (BOTH[1:], 0)


def test_a_learned_bias_gets_its_gradient(tmp_path):
    def attend(q, k, v, bias):
        return mix(ops.where(seen(), scores(q, k) * 0.4 + bias, -math.inf), v)

    arrays = draw(*HEADS, (3, QUERIES, KEYS))
    assert attention_kernels(tmp_path, with_gradients(attend), arrays) == (BOTH, 0)


def test_a_second_product_may_add_to_the_scores(tmp_path):
    def attend(q, k, v, places):
        return mix((scores(q, k) + scores(q, places)) * 0.4, v)

    # That product stays, and its share of the query's gradient. The keys' gradient serves both.
    assert attention_kernels(tmp_path, with_gradients(attend), draw(*HEADS, HEADS[1])) == (BOTH, 2)


def test_one_attention_may_feed_another(tmp_path):
    def attend(x):
        for _ in range(2):
            x = mix(scores(x, x) * 0.2, x)
        return x

    found, products = attention_kernels(tmp_path, with_gradients(attend), draw(HEADS[0]))
    assert (sorted(found), products) == (sorted(BOTH * 2), 0)


@pytest.mark.parametrize("is_masked", [False, True])
def test_multihead_attention_whose_weights_are_not_used(is_masked, tmp_path):
    layer = nn.MultiheadAttention(12, 3, batch_first=True)

    def attend(x, memory):
        masks = {"attn_mask": ~seen(), "key_padding_mask": padding()[:, 0, 0]} if is_masked else {}
        return layer(x, memory, memory, **masks)[0]

    arrays = draw((2, QUERIES, 12), (2, KEYS, 12))
    assert attention_kernels(tmp_path, with_gradients(attend), arrays)[0] == BOTH


@pytest.mark.parametrize("name", ["filled -inf", "added -inf", "dropped weights"])
def test_nan_and_infinity_spread_through_masked_places(name):
    function = with_gradients(FORMS[name])
    compiled = jit(function)
    for position in range(3):
        for token, bad in (-1, np.nan), (0, np.nan), (-1, np.inf), (0, -np.inf):
            arrays = draw(*HEADS)
            arrays[position][0, 1, token, 2] = bad
            tensors = [Tensor(x) for x in arrays]
            for actual, expected in zip(compiled(*tensors), function(*tensors), strict=True):
                assert_same(actual, expected)


def reused_weights(q, k, v):
    weights = ops.softmax(scores(q, k), -1)
    return weights @ v + weights[..., :7]


def reused_scores(q, k, v):
    logits = scores(q, k)
    return mix(logits * 0.4, v) + logits[..., :7]


def there_and_back(q, k, v):
    weights = ops.softmax(scores(q, k), -1)
    return weights @ (weights.swapaxes(-1, -2) @ q) + v[:, :, :1, :1]


NEAR_MISSES = {
    "reused weights": reused_weights,
    "reused scores": reused_scores,
    "there and back": there_and_back,
    "another axis": lambda q, k, v: ops.softmax(scores(q, k), -2) @ v,
    "capped scores": lambda q, k, v: mix(ops.tanh(scores(q, k)), v),
    "negated scores": lambda q, k, v: mix(1 - scores(q, k), v),
    "learned scale": lambda q, k, v: mix(scores(q, k) * v[0, 0, 0, 0], v),
    "a fill for each key": lambda q, k, v: mix(ops.where(seen(), scores(q, k), -ops.arange(61)), v),
    "more values than heads": lambda q, k, v: mix(scores(q[:1], k[:1]), v),
    "float64": lambda q, k, v: mix(scores(q.double(), k.double()), v.double()),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses_are_left_alone(name, tmp_path):
    assert attention_kernels(tmp_path, with_gradients(NEAR_MISSES[name]), draw(*HEADS))[0] == []


def test_returned_weights_are_left_alone(tmp_path):
    def attend(q, k, v):
        weights = ops.softmax(scores(q, k), -1)
        return weights @ v, weights.swapaxes(-1, -2)

    assert attention_kernels(tmp_path, attend, draw(*HEADS)) == ([], 2)


def test_one_query_stays_with_plain_products(tmp_path):
    arrays = draw((3, 1, 5), (3, KEYS, 5), (3, KEYS, 5))
    assert attention_kernels(tmp_path, lambda *xs: [FORMS["bare"](*xs)], arrays) == ([], 2)


def test_a_recomputed_block_is_recognised(tmp_path):
    def attend(*inputs):
        return mindcore.recompute(FORMS["filled -inf"], *inputs)

    assert attention_kernels(tmp_path, with_gradients(attend), draw(*HEADS)) == (BOTH, 0)


def test_second_derivatives_keep_their_meaning(tmp_path):
    slope = mindcore.grad(lambda *xs: FORMS["filled -inf"](*xs).square().sum())
    assert attention_kernels(tmp_path, with_gradients(slope), draw(*HEADS))[0] == []


def test_the_profiler_counts_the_products():
    compiled, tensors = jit(with_gradients(FORMS["bare"])), [Tensor(x) for x in draw(*HEADS)]
    compiled(*tensors)
    with mindcore.Profiler() as profiler:
        compiled(*tensors)
    flops = {record.kernel.op: record.kernel.flops for record in profiler.records()}
    forward = 2 * 6 * QUERIES * KEYS * (5 + 7)
    assert [flops[name] for name in BOTH] == [forward, 2 * forward]


def written_out(q, k, v, keep):
    return mix(ops.where(keep, scores(q, k) * 0.4, -1e9), v)


def by_the_op(q, k, v, keep):
    return ops.scaled_dot_product_attention(q, k, v, keep, is_causal=True)


@pytest.mark.parametrize("attend", [written_out, by_the_op])
def test_the_arena_is_linear_in_the_length(attend, tmp_path):
    def arena(length):
        tensors = [*map(Tensor, draw(*[(16, length, 2)] * 3)), ops.arange(length) > 5]
        return launches(tmp_path / str(length), with_gradients(attend, (0, 1, 2)), *tensors)[1]

    assert arena(1024) <= 4.1 * arena(256)
