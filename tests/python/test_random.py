"""Seeds, and the distributions of the random functions."""

import collections
import math
import subprocess
import sys

import numpy as np
import pytest

import mindcore as mc
from mindcore import Tensor, ops

COUNT = 50_000
DRAWS = {
    "rand": lambda **seed: ops.rand(4, 8, **seed),
    "randn": lambda **seed: ops.randn((4, 8), dtype=mc.float64, **seed),
    "randint": lambda **seed: ops.randint(-9, 9, (32,), **seed),
    "rand_like": lambda **seed: ops.rand_like(ops.ones(32, mc.float16), **seed),
    "randn_like": lambda **seed: ops.randn_like(ops.ones(32), **seed),
    "randint_like": lambda **seed: ops.randint_like(ops.arange(32), 0, 9, **seed),
    "uniform": lambda **seed: ops.uniform((32,), -1.0, 3.0, **seed),
    "normal": lambda **seed: ops.normal((32,), 1.0, 2.0, **seed),
    "bernoulli": lambda **seed: ops.bernoulli(ops.ones(64), **seed),
    "dropout": lambda **seed: ops.dropout(ops.ones(64), **seed),
}


@pytest.fixture(autouse=True)
def _seeded():
    mc.set_seed(0)


def sequence(draw, seed):
    mc.set_seed(seed)
    return [draw().asnumpy() for _ in range(4)]


@pytest.mark.parametrize("draw", [*DRAWS.values(), lambda: ops.randperm(32, -1)])
def test_a_seed_fixes_the_sequence_in_both_modes(draw):
    expected, compiled = sequence(draw, 1), mc.jit(draw)
    assert len({array.tobytes() for array in expected + sequence(draw, 2)}) == 8
    for function in (draw, compiled, compiled):
        np.testing.assert_allclose(sequence(function, 1), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", DRAWS)
def test_a_seed_argument_stands_in_for_the_global_seed(name):
    expected = sequence(DRAWS[name], 5)
    np.testing.assert_array_equal(sequence(lambda: DRAWS[name](seed=5), 6), expected)


def test_only_unseeded_processes_differ():
    code = "import mindcore as m; print(m.get_seed(), m.ops.rand(4, seed=1), '|', m.ops.rand(4))"
    runs = [subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2)]
    first, second = (run.split("|") for run in runs)
    assert first[0].startswith("None")
    assert first[0] == second[0]
    assert first[1] != second[1]


@pytest.mark.parametrize("seed", [7, 2**64 - 1])
def test_set_seed_also_seeds_numpy(seed):
    mc.set_seed(seed)
    first = np.random.rand()
    mc.set_seed(seed)
    assert (np.random.rand(), mc.get_seed()) == (first, seed)


def assert_distribution(samples, cdf):
    """The Kolmogorov-Smirnov test, at a level of about one in a million."""
    values = np.sort(samples.double().asnumpy().ravel())
    gaps = np.vectorize(cdf)(values) - np.arange(values.size) / values.size
    assert abs(gaps).max() < 2.7 / values.size**0.5


@pytest.mark.parametrize("dtype", mc.dtype.float_type, ids=str)
def test_uniform_and_normal_in_every_float_dtype(dtype):
    unit, wide = ops.rand(COUNT, dtype=dtype), ops.uniform(COUNT, 1, 2, dtype=dtype)
    gaussian = ops.randn(COUNT, dtype=dtype)
    assert unit.dtype is wide.dtype is gaussian.dtype is dtype
    assert 0 <= unit.min() <= unit.max() < 1 <= wide.min() <= wide.max() < 2
    assert_distribution(unit, lambda x: x)
    assert_distribution(wide, lambda x: x - 1)
    assert_distribution(gaussian, lambda x: (1 + math.erf(x / 2**0.5)) / 2)


def test_float64_has_its_full_precision():
    values = ops.rand(100, dtype=mc.float64)
    assert (values * 2**52 % 1 != 0).any()


def test_parameters_broadcast_and_get_gradients():
    samples = ops.normal((COUNT,), Tensor([[0.0], [10.0]]), 2.0)
    np.testing.assert_allclose(samples.mean(1), [0, 10], atol=0.05)
    np.testing.assert_allclose(samples.std(1), [2, 2], atol=0.05)
    assert mc.grad(lambda mean: ops.normal((5,), mean, 1.0))(Tensor(0.0)).item() == 5
    chances = Tensor([0, 0.3, 1])
    coins = ops.bernoulli(ops.zeros((COUNT, 3), mc.int8), chances)
    assert coins.dtype is mc.int8
    np.testing.assert_allclose(coins.mean(0), chances, rtol=0.03)


@pytest.mark.parametrize("dtype", mc.dtype.int_type + mc.dtype.uint_type, ids=str)
def test_integers_cover_their_range(dtype):
    low, high = int(np.iinfo(dtype.name).min), int(np.iinfo(dtype.name).max) + 1
    whole = ops.randint(low, high, (COUNT,), dtype=dtype)
    assert whole.dtype is dtype
    assert_distribution(whole, lambda x: (x - low) / (high - low))
    for start in (low, high - 3):
        values = ops.uniform((100,), start, start + 3, dtype=dtype).tolist()
        assert set(values) == set(range(start, start + 3))


def test_randperm():
    assert sorted(ops.randperm(100).tolist()) == list(range(100))
    assert ops.randperm(20).tolist() == ops.randperm(20).tolist()
    assert ops.randperm(20, 1).tolist() != ops.randperm(20).tolist()
    assert ops.randperm(20, 0, 1).tolist() != ops.randperm(20).tolist()
    orders = collections.Counter(tuple(ops.randperm(3, -1).tolist()) for _ in range(600))
    assert len(orders) == 6
    assert min(orders.values()) > 60


@pytest.mark.parametrize("wrap", [lambda f: f, mc.jit], ids=["eager", "jit"])
def test_dropout_uses_one_mask_forward_and_backward(wrap):
    x = ops.ones(COUNT)
    y, gradient = wrap(mc.value_and_grad(lambda x: ops.dropout(x, 0.2)))(x)
    assert set(y.tolist()) == {0, 1.25}
    assert (y == 0).mean().item() == pytest.approx(0.2, abs=0.01)
    assert (y == gradient).all()
    assert not ops.dropout(x * np.inf, 1.0).any()


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "set_seed: .*-1", lambda: mc.set_seed(-1)),
        (TypeError, "set_seed: .*float", lambda: mc.set_seed(1.0)),
        (ValueError, "rand: .*-2", lambda: ops.rand(2, seed=-2)),
        (TypeError, "randn: .*Int32", lambda: ops.randn(2, dtype=mc.int32)),
        (ValueError, r"randint: \[3, 3\)", lambda: ops.randint(3, 3, (1,))),
        (ValueError, "randint: .*Int8", lambda: ops.randint(0, 129, (1,), dtype=mc.int8)),
        (ValueError, "randperm: .*200", lambda: ops.randperm(200, dtype=mc.int8)),
        (ValueError, "normal: .*broadcast", lambda: ops.normal((2,), ops.ones(3), 1)),
        (ValueError, "bernoulli: p .*2", lambda: ops.bernoulli(ops.ones(1), 2)),
    ],
)
def test_bad_arguments(error, message, call):
    with pytest.raises(error, match=message):
        call()
    assert mc.get_seed() == 0
