"""Rows for products, convolution, pooling and the composites."""

import math

import numpy as np

from mindcore.selftest.op_table.elementwise import erf
from mindcore.selftest.op_table.row import NUMBERS, Bad, Random, Row, Sample


def taps(shape, window, stride, dilation, pad_before, pad_after):
    """For each tap of a window, the flat input position that each output reads, or -1."""
    sizes = shape[2:]
    positions = np.arange(math.prod(sizes)).reshape(sizes)
    padded = np.pad(positions, list(zip(pad_before, pad_after, strict=True)), constant_values=-1)
    reach = [(k - 1) * d + 1 for k, d in zip(window, dilation, strict=True)]
    views = np.lib.stride_tricks.sliding_window_view(padded, reach)
    views = views[tuple(slice(None, None, step) for step in (*stride, *dilation))]
    return views.reshape(*views.shape[: len(sizes)], -1)


def unfold(x, table, padding=0.0):
    """(N, C, outputs..., taps)"""
    flat = x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    return np.pad(flat, [(0, 0), (0, 0), (0, 1)], constant_values=padding)[:, :, table]


def fold(unfolded, table, shape):
    flat = np.zeros((*shape[:2], math.prod(shape[2:]) + 1))
    np.add.at(flat, (slice(None), slice(None), table), unfolded)
    return flat[:, :, :-1].reshape(shape)


def in_groups(x, groups):
    return x.reshape(x.shape[0], groups, x.shape[1] // groups, *x.shape[2:])


def kernels(weight, groups):
    return weight.reshape(groups, weight.shape[0] // groups, weight.shape[1], -1)


def conv(x, weight, groups, **geometry):
    patches = in_groups(unfold(x, taps(x.shape, weight.shape[2:], **geometry)), groups)
    y = np.einsum("ngc...t,goct->ngo...", patches, kernels(weight, groups), optimize=True)
    return y.reshape(x.shape[0], weight.shape[0], *y.shape[3:])


def conv_grad_input(y, weight, groups, shape, **geometry):
    table = taps(shape, weight.shape[2:], **geometry)
    patches = np.einsum(
        "ngo...,goct->ngc...t", in_groups(y, groups), kernels(weight, groups), optimize=True
    )
    return fold(patches.reshape(*shape[:2], *table.shape), table, shape)


def conv_grad_weight(x, y, groups, shape, **geometry):
    patches = in_groups(unfold(x, taps(x.shape, shape[2:], **geometry)), groups)
    outputs = math.prod(y.shape[2:])
    patches = patches.reshape(*patches.shape[:3], outputs, patches.shape[-1])
    cotangent = in_groups(y.reshape(*y.shape[:2], outputs), groups)
    return np.einsum("ngcpt,ngop->goct", patches, cotangent, optimize=True).reshape(shape)


def max_pool(x, **geometry):
    table = taps(x.shape, **geometry)
    patches = unfold(x, table, -np.inf)
    winner = patches.argmax(-1)[..., None]
    positions = np.take_along_axis(np.broadcast_to(table, patches.shape), winner, -1)
    return patches.max(-1), positions[..., 0]


def max_pool_grad(y, positions, shape, **_):
    flat = np.zeros((*shape[:2], math.prod(shape[2:]) + 1))
    for index in np.ndindex(y.shape):
        flat[(*index[:2], positions[index])] += y[index]
    return flat[:, :, :-1].reshape(shape)


def any_taps(shape, pooled, settings):
    """For each output, a position in its window or -1."""
    table = np.insert(taps(shape, **settings), 0, -1, axis=-1)
    chosen = np.random.default_rng(0).integers(table.shape[-1], size=(*pooled, 1))
    return np.take_along_axis(table[None, None], chosen, -1)[..., 0].astype(np.int32)


def sum_pool_grad(y, shape, **geometry):
    table = taps(shape, **geometry)
    return fold(np.broadcast_to(y[..., None], (*shape[:2], *table.shape)), table, shape)


def geometry(rank, stride=1, dilation=1, pad_before=0, pad_after=0):
    settings = {
        "stride": stride,
        "dilation": dilation,
        "pad_before": pad_before,
        "pad_after": pad_after,
    }
    return {name: (x,) * rank if isinstance(x, int) else x for name, x in settings.items()}


def slid(shape, channels, window, settings):
    return (shape[0], channels, *taps(shape, window, **settings).shape[:-1])


# The input, the weight, the groups and the geometry.
CONVOLUTIONS = [
    ((2, 3, 9), (4, 3, 3), 1, geometry(1, 2, 1, 1, 2)),
    ((2, 1, 8, 8), (6, 1, 5, 5), 1, geometry(2)),
    ((2, 16, 6, 5), (32, 16, 3, 3), 1, geometry(2, 1, 1, 1, 1)),
    ((2, 16, 6, 6), (16, 16, 1, 1), 1, geometry(2, 2)),
    ((2, 4, 9, 8), (6, 2, 3, 2), 2, geometry(2, (2, 1), (1, 3), (0, 2), (1, 0))),
    ((1, 16, 5, 5), (16, 1, 3, 3), 16, geometry(2, 1, 1, 1, 1)),
    ((1, 2, 4, 5, 3), (3, 2, 2, 3, 2), 1, geometry(3, (1, 2, 1), 1, 1, 0)),
    ((1, 2, 3, 3), (2, 2, 2, 2), 1, geometry(2, 2, 1, 3, 4)),  # windows of nothing but padding
    ((25, 96, 3, 4), (100, 96, 2, 3), 1, geometry(2, (2, 1), 1, (0, 2), (1, 0))),  # wide and small
    ((0, 2, 4, 4), (3, 2, 3, 3), 1, geometry(2)),
]
# The input, the window and the geometry.
POOLINGS = [
    ((2, 3, 9), (3,), geometry(1, 2, 1, 1, 1)),
    ((2, 3, 6, 6), (2, 2), geometry(2, 2)),
    ((1, 2, 7, 8), (3, 2), geometry(2, (1, 3), (2, 1), (1, 0), (0, 1))),
    ((1, 2, 4, 4, 4), (2, 3, 2), geometry(3, 1, 1, 1, 0)),
    ((0, 2, 4, 4), (2, 2), geometry(2)),
]
CONV_CASES = [(x, w, slid(x, w[0], w[2:], s), {"groups": g, **s}) for x, w, g, s in CONVOLUTIONS]
POOL_CASES = [(x, slid(x, x[1], k, s), {"window": k, **s}) for x, k, s in POOLINGS]
PLAIN_CONV = {"groups": 1, **geometry(2)}
PLAIN_POOL = {"window": (2, 2), **geometry(2)}
POOL_ERRORS = [
    Bad(Sample((1, 1, 1, 4), **PLAIN_POOL), ValueError, "input 1, .* effective kernel 2"),
    Bad(Sample((4, 4), **PLAIN_POOL), ValueError, r"\(4, 4\)"),
    Bad(Sample((1, 1, 4, 4), **PLAIN_POOL), TypeError, "Int32", "int32"),
]


def softmax(x, axis):
    weights = np.exp(x - x.max(axis, keepdims=True, initial=-1e300))
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(weights / weights.sum(axis, keepdims=True))


def softmax_grad(cotangent, y, axis):
    return y * (cotangent - (cotangent * y).sum(axis, keepdims=True))


def one_hot(logits, labels):
    return labels[:, None] == np.arange(logits.shape[1])


def cross_entropy(logits, labels, ignore_index):
    losses = -(np.log(softmax(logits, 1)) * one_hot(logits, labels)).sum(1)
    return losses * (labels != ignore_index)


def cross_entropy_grad(logits, labels, cotangent, ignore_index):
    scale = cotangent * (labels != ignore_index)
    return (softmax(logits, 1) - one_hot(logits, labels)) * scale[:, None]


def gelu(x, approximate):
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
    return x / 2 * (1 + (np.tanh(inner) if approximate else erf(x / math.sqrt(2))))


def gelu_grad(cotangent, x, approximate):
    if approximate:  # a complex step, which is exact to rounding
        return cotangent * gelu(x + 1e-100j, True).imag * 1e100
    density = np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    return cotangent * ((1 + erf(x / math.sqrt(2))) / 2 + x * density)


def normalize(x, gamma, beta, axes, epsilon):
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    return (x - mean) / np.sqrt(variance + epsilon) * gamma + beta, mean, variance


def sum_to(x, shape):
    x = x.sum(tuple(range(x.ndim - len(shape))))
    return x.sum(tuple(axis for axis, size in enumerate(shape) if size == 1), keepdims=True)


def normalize_grad(x, gamma, mean, variance, cotangent, axes, epsilon):
    scale = 1 / np.sqrt(variance + epsilon)
    z, g = (x - mean) * scale, cotangent * gamma
    dx = scale * (g - g.mean(axes, keepdims=True) - z * (g * z).mean(axes, keepdims=True))
    return dx, sum_to(cotangent * z, gamma.shape), sum_to(cotangent, gamma.shape)


def widened(dtype):
    return "float64" if dtype == "float64" else "float32"


def attention_scores(query, key, mask, scale, causal):
    scores = query @ key.swapaxes(-1, -2) * scale + mask
    return np.where(np.tri(*scores.shape[-2:]), scores, -np.inf) if causal else scores


def attention(query, key, value, mask=0, *, scale, causal):
    scores = attention_scores(query, key, mask, scale, causal)
    return softmax(scores, -1) @ value, np.logaddexp.reduce(scores, -1, keepdims=True)


class AfterAttention(Sample):
    """A cotangent and the results of attention, in front of its inputs."""

    def draw(self, rng, dtype):
        inputs = super().draw(rng, dtype)
        output, log_sum_exp = attention(*(x.astype(np.float64) for x in inputs), **self.attrs)
        cotangent = Random(output.shape).draw(rng, dtype)
        return [
            cotangent,
            output.astype(cotangent.dtype),
            log_sum_exp.astype(widened(dtype)),
            *inputs,
        ]


def attention_grad(
    cotangent, _output, _log_sum_exp, query, key, value, mask=None, *, scale, causal
):
    weights = softmax(attention_scores(query, key, 0 if mask is None else mask, scale, causal), -1)
    scores = softmax_grad(cotangent @ value.swapaxes(-1, -2), weights, -1)
    found = (
        scores @ key * scale,
        scores.swapaxes(-1, -2) @ query * scale,
        weights.swapaxes(-1, -2) @ cotangent,
    )
    return found if mask is None else (*found, sum_to(scores, mask.shape))


ALONG_AXIS = [((4, 37), -1), ((5, 3, 9), 0), ((2, 5000), 1), ((3, 0), 1), ((0, 3), 1)]
AXIS_ERRORS = [
    Bad(Sample((2, 3), axis=2), ValueError, "axis 2 is out of range"),
    Bad(Sample((2, 3), axis=1), TypeError, "Int32", "int32"),
]
LABELS = [
    ((6, 11), Random((6,), 0, 11, "int32"), 3),
    ((4, 3), np.array([0, -100, 2, 1]), -100),
    ((0, 3), np.zeros(0, int), -1),
]
# The input, the shapes of gamma and of the statistics, and the axes.
NORMS = [
    ((5, 3, 40), (40,), (5, 3, 1), (-1,)),
    ((6, 4, 5, 3), (1, 4, 1, 1), (1, 4, 1, 1), (0, 2, 3)),
    ((300, 8), (1, 8), (1, 8), (0,)),
    ((0, 4), (4,), (0, 1), (1,)),
]
# Query, key, value, and the mask if there is one.
ATTENTIONS: list[tuple[list[tuple[int, ...]], bool]] = [
    ([(2, 3, 5, 8), (2, 3, 5, 8), (2, 3, 5, 8)], True),
    # Fused kernels take heads whose sizes are multiples of 8, and keys in tiles of 128.
    ([(2, 9, 16), (2, 128, 16), (2, 128, 24)], False),
    ([(2, 1, 2, 7, 8), (2, 1, 2, 3, 8), (2, 1, 2, 3, 8)], False),
    ([(2, 4, 6), (2, 7, 6), (2, 7, 3), (2, 1, 7)], False),
    ([(4, 6), (7, 6), (7, 3), (4, 7)], True),
    ([(0, 4, 6), (0, 7, 6), (0, 7, 3)], False),
]
MISFITTING_RESULTS: list[tuple[list[object], str]] = [
    ([(4, 4), (4, 3), (4, 1)], r"cotangent .* got .*\(4, 4\)"),
    ([(4, 3), (4, 5), (4, 1)], r"output .* got .*\(4, 5\)"),
    ([(4, 3), (4, 3), (4,)], r"log-sum-exp .* got .*\(4,\)"),
]

ROWS = [
    Row(
        "matmul",
        np.matmul,
        [
            Sample((5, 7), (7, 3)),
            Sample((1, 7), (7, 1)),
            Sample((130, 1), (1, 9)),
            Sample((2, 3, 5, 7), (7, 4)),
            Sample((2, 1, 5, 7), (3, 7, 4)),
            Sample((5, 7), (1, 1, 7, 4)),
            Sample((256, 5), (5, 256)),  # Lines of 1 KiB are copied to a longer pitch.
            Sample((3, 0), (0, 4)),
            Sample((0, 3), (3, 4)),
        ],
        NUMBERS,
        [
            Bad(Sample((2, 3), (4, 5)), ValueError, r"\(2, 3\) and \(4, 5\)"),
            Bad(Sample((3,), (3, 5)), ValueError, "needs matrices"),
            Bad(Sample((2, 1, 1), (3, 1, 1)), ValueError, "do not broadcast"),
        ],
    ),
    Row(
        "linear",
        lambda x, weight, bias=0: x @ weight.T + bias,
        [
            Sample((4, 7), (3, 7), (3,)),
            Sample((2, 4, 7), (3, 7)),
            Sample((7,), (3, 7), (3,)),
            Sample((4, 0), (3, 0), (3,)),
        ],
        NUMBERS,
        [
            Bad(Sample((4, 7), (3, 6)), ValueError, r"\(4, 7\) .* \(3, 6\)"),
            Bad(Sample((4, 7), (3, 7), (4,)), ValueError, r"bias of shape \(4,\)"),
        ],
    ),
    Row(
        "conv",
        conv,
        [Sample(x, w, **attrs) for x, w, _, attrs in CONV_CASES],
        errors=[
            Bad(
                Sample((1, 1, 5, 5), (1, 1, 3, 3), groups=1, **geometry(2, 1, 4)),
                ValueError,
                "input 5, .* effective kernel 9",
            ),
            Bad(Sample((1, 2, 5, 5), (1, 3, 3, 3), **PLAIN_CONV), ValueError, "2 channels"),
            Bad(
                Sample((1, 1, 5, 5), (1, 1, 3, 3), groups=1, **geometry(2, 0)),
                ValueError,
                r"stride \(0, 0\)",
            ),
            Bad(
                Sample((1, 1, 5, 5), (1, 1, 3, 3), groups=0, **geometry(2)), ValueError, "0 groups"
            ),
            Bad(Sample((1, 1, 5, 5), (1, 1, 3, 3), **PLAIN_CONV), TypeError, "Int32", "int32"),
        ],
    ),
    Row(
        "conv_grad_input",
        conv_grad_input,
        [Sample(y, w, shape=x, **attrs) for x, w, y, attrs in CONV_CASES],
        errors=[
            Bad(
                Sample((1, 1, 2, 2), (1, 1, 3, 3), shape=(1, 1, 5, 5), **PLAIN_CONV),
                ValueError,
                "convolves to",
            )
        ],
    ),
    Row(
        "conv_grad_weight",
        conv_grad_weight,
        [Sample(x, y, shape=w, **attrs) for x, w, y, attrs in CONV_CASES],
        errors=[
            Bad(
                Sample((1, 1, 5, 5), (1, 1, 2, 2), shape=(1, 1, 3, 3), **PLAIN_CONV),
                ValueError,
                "convolves to",
            )
        ],
    ),
    Row(
        "max_pool",
        max_pool,
        [Sample(x, **attrs) for x, _, attrs in POOL_CASES],
        errors=POOL_ERRORS,
        outputs=lambda dtype: [dtype, "int32"],
    ),
    Row(
        "max_pool_grad",
        max_pool_grad,
        [Sample(y, any_taps(x, y, attrs), shape=x, **attrs) for x, y, attrs in POOL_CASES],
        errors=[
            Bad(
                Sample((1, 1, 3, 3), (1, 1, 3, 3), shape=(1, 1, 4, 4), **PLAIN_POOL),
                TypeError,
                "must be Int32",
            )
        ],
    ),
    Row(
        "sum_pool",
        lambda x, **settings: unfold(x, taps(x.shape, **settings)).sum(-1),
        [Sample(x, **attrs) for x, _, attrs in POOL_CASES],
        errors=POOL_ERRORS,
    ),
    Row(
        "sum_pool_grad",
        sum_pool_grad,
        [Sample(y, shape=x, **attrs) for x, y, attrs in POOL_CASES],
        errors=[
            Bad(Sample((1, 1, 2, 2), shape=(1, 1, 4, 4), **PLAIN_POOL), ValueError, "pools to")
        ],
    ),
    Row("softmax", softmax, [Sample(x, axis=axis) for x, axis in ALONG_AXIS], errors=AXIS_ERRORS),
    Row(
        "softmax_grad",
        softmax_grad,
        [Sample(x, x, axis=axis) for x, axis in ALONG_AXIS],
        errors=[Bad(Sample((2, 3), (3, 2), axis=0), ValueError, "differ")],
    ),
    Row(
        "log_softmax",
        lambda x, axis: np.log(softmax(x, axis)),
        [Sample(x, axis=axis) for x, axis in ALONG_AXIS],
        errors=AXIS_ERRORS,
    ),
    Row(
        "cross_entropy",
        cross_entropy,
        [Sample(x, labels, ignore_index=ignored) for x, labels, ignored in LABELS],
        errors=[
            Bad(
                Sample((2, 3), np.array([0, 3]), ignore_index=-100), IndexError, "index 3 .* size 3"
            ),
            Bad(Sample((2, 3), np.array([0, -1]), ignore_index=-100), IndexError, "index -1"),
            Bad(Sample((2, 3), np.array([0]), ignore_index=-100), ValueError, "one label per row"),
            Bad(Sample((2, 3), (2,), ignore_index=-100), TypeError, "integer dtype"),
        ],
        outputs=lambda dtype: [widened(dtype)],
    ),
    Row(
        "cross_entropy_grad",
        cross_entropy_grad,
        [
            Sample(x, labels, Random(x[:1], dtype=widened), ignore_index=ignored)
            for x, labels, ignored in LABELS
        ],
        errors=[
            Bad(Sample((2, 3), np.array([0, 1]), (3,), ignore_index=-1), ValueError, "cotangent")
        ],
    ),
    Row(
        "gelu",
        gelu,
        [
            Sample((3, 41), approximate=True),
            Sample((3, 41), approximate=False),
            Sample((0,), approximate=True),
        ],
        errors=[Bad(Sample((2,), approximate=True), TypeError, "Int32", "int32")],
    ),
    Row(
        "gelu_grad",
        gelu_grad,
        [Sample(x, x, approximate=form) for x in [(3, 41), (0,)] for form in (True, False)],
        errors=[Bad(Sample((2,), (3,), approximate=True), ValueError, "differ")],
    ),
    Row(
        "relu6",
        lambda x: x.clip(0, 6),
        [Sample(Random((3, 41), -4, 10)), Sample((0,))],
        NUMBERS,
        errors=[Bad(Sample((2,)), TypeError, "Bool", "bool")],
    ),
    Row(
        "relu6_grad",
        lambda cotangent, x: cotangent * ((x > 0) & (x <= 6)),
        [Sample((3, 41), Random((3, 41), -4, 10)), Sample((0,), (0,))],
        errors=[Bad(Sample((2,), (3,)), ValueError, "differ")],
    ),
    Row(
        "normalize",
        normalize,
        [Sample(x, gamma, gamma, axes=axes, epsilon=1e-3) for x, gamma, _, axes in NORMS],
        errors=[
            Bad(
                Sample((2, 3), (2,), (2,), axes=(1,), epsilon=0.1),
                ValueError,
                r"gamma of shape \(2,\)",
            ),
            Bad(Sample((2, 3), (3,), (3,), axes=(1,), epsilon=-1.0), ValueError, "epsilon"),
        ],
        outputs=lambda dtype: [dtype, widened(dtype), widened(dtype)],
    ),
    Row(
        "normalize_grad",
        normalize_grad,
        [
            Sample(x, gamma, kept, Random(kept, 1, 3), x, axes=axes, epsilon=1e-3)
            for x, gamma, kept, axes in NORMS
        ],
        ["float32", "float64"],
        [
            Bad(
                Sample((2, 3), (3,), (2,), (2,), (2, 3), axes=(1,), epsilon=0.1),
                ValueError,
                "statistics",
            )
        ],
        outputs=lambda dtype: [dtype] * 3,
    ),
    Row(
        "attention",
        attention,
        [Sample(*inputs, scale=0.3, causal=causal) for inputs, causal in ATTENTIONS],
        errors=[
            Bad(
                Sample((4, 6), (7, 5), (7, 3), scale=1.0, causal=False), ValueError, r"key \(7, 5\)"
            ),
            Bad(Sample((4, 6), (7, 6), (7, 3), (3,), scale=1.0, causal=False), ValueError, "mask"),
        ],
        outputs=lambda dtype: [dtype, widened(dtype)],
    ),
    Row(
        "attention_grad",
        attention_grad,
        [AfterAttention(*inputs, scale=0.3, causal=causal) for inputs, causal in ATTENTIONS],
        errors=[
            Bad(
                Sample(*results, (4, 6), (7, 6), (7, 3), scale=1.0, causal=False), ValueError, cause
            )
            for results, cause in MISFITTING_RESULTS
        ],
        outputs=lambda dtype: [dtype] * 4,
    ),
]
