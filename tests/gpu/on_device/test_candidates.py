"""Which algorithm or engine runs under autotuning and in deterministic mode, and what replays."""

import pytest
from tuning_helpers import draw, force, multiply, untuned  # noqa: F401

import mindcore
from mindcore import _C, Tensor, jit, ops, tuning
from mindcore.selftest.op_table import networks


def ran(counters, prefix):
    """The counts since the last time."""
    found = {k.removeprefix(prefix): n for k, n in counters.all().items() if k.startswith(prefix)}
    counters.reset()
    return found


def convolve():
    x, geometry = Tensor(draw((2, 8, 5, 6))), networks.geometry(2, 1, 1, 1, 1)
    return _C.ops.conv(x, Tensor(draw((16, 8, 3, 3))), groups=1, **geometry)


def test_each_call_runs_one_algorithm_and_a_name_finds_it_again(counters):
    tuning.enable(calls=3)
    for tile in "123":
        multiply()
        assert ran(counters, "cublaslt:tile:") == {tile: 1}
    (entry,) = tuning.entries()
    for tile, name in zip("123", entry.seconds, strict=True):
        force(entry, name)
        multiply(2)
        assert ran(counters, "cublaslt:tile:") == {tile: 2}


def test_only_precise_engines_take_turns_and_knobs_tell_them_apart(counters):
    tuning.enable(calls=3)
    for _ in range(3):
        convolve()
    engines = ["vector", "tiled_vector", "generic"]
    assert ran(counters, "cudnn:engine:") == dict.fromkeys(engines, 1)
    (entry,) = tuning.entries()
    for engine, name in zip(engines, entry.seconds, strict=True):
        force(entry, name)
        convolve()
        assert ran(counters, "cudnn:engine:") == {engine: 1}


def test_a_choice_made_with_tf32_does_not_apply_without():
    tuning.enable(calls=2)
    try:
        mindcore.set_context(gpu_config={"matmul_allow_tf32": True})
        multiply(2)
    finally:
        mindcore.set_context(gpu_config={"matmul_allow_tf32": False})
    multiply(2)
    with_tf32, without = tuning.entries()
    assert with_tf32.node == without.node + " with tf32"


@pytest.mark.parametrize("wrap", [lambda f: f, jit], ids=["eager", "jit"])
def test_deterministic_mode_skips_engines_whose_results_vary(counters, wrap):
    weight, geometry = Tensor(draw((16, 8, 3, 3))), networks.geometry(2, 1, 1, 1, 1)
    run = wrap(lambda x: _C.ops.conv(x, weight, groups=1, **geometry))
    for is_on, engine in [(False, "vector"), (True, "generic"), (False, "vector")]:
        mindcore.set_deterministic(is_on)
        run(Tensor(draw((2, 8, 5, 6))))
        assert ran(counters, "cudnn:engine:") == {engine: 1}


def test_deterministic_mode_keeps_the_gradient_of_attention_from_cudnn(counters):
    x = Tensor(draw((1, 2, 64, 16), "float16"))
    for is_on in (False, True):
        mindcore.set_deterministic(is_on)
        results = _C.ops.attention(x, x, x, scale=0.25, causal=False)
        _C.ops.attention_grad(x, *results, x, x, x, scale=0.25, causal=False)
        assert ran(counters, "cudnn:attention") == ({"": 1} if is_on else {"": 1, "_grad": 1})


def test_replay_waits_for_the_tuning_and_then_resumes(counters):
    x, narrow = Tensor(draw((8, 8))), Tensor(draw((8, 4)))
    step = jit(lambda x: ops.tanh(ops.tanh(x @ x) @ narrow))
    for _ in range(12):
        step(x)
    assert counters["cuGraphLaunch"] > 0

    tuning.enable(calls=6, candidates=3)
    counters.reset()
    for _ in range(6):
        step(x)
    assert counters["cuGraphLaunch"] == counters["cuGraphInstantiateWithFlags"] == 0
    assert counters["cublasLtMatmul"] == 12
    assert len(tuning.entries()) == 2

    for _ in range(12):
        step(x)
    counters.reset()
    step(x)
    assert (counters["cuGraphLaunch"], counters["cublasLtMatmul"]) == (1, 0)
