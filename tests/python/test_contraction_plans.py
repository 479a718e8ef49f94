"""Plans, and every candidate of the op "contract". MINDCORE_TEST_DEVICE selects the device."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from comparing import assert_same
from jit_helpers import Counted, warm

import mindcore
from mindcore import Contraction, Tensor, hal, jit, tuning
from mindcore.selftest.op_table.row import Random

EQUATION = "mhkn,ukvh->munv"
SHAPES = (6, 4, 5, 7), (3, 5, 8, 4), (6, 3, 7, 8)
EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "tune_contraction.py"


def draw(shapes=SHAPES, dtype="float32"):
    rng = np.random.default_rng(0)
    return [Random(shape).draw(rng, dtype) for shape in shapes]


def exact(equation, a, b):
    wide = np.int64 if a.dtype.kind == "i" else np.float64
    return np.einsum(equation, a.astype(wide), b.astype(wide))


def planned(dtype="float32", **limit):
    return Contraction(EQUATION, *SHAPES[:2], dtype).plan(**limit)


@pytest.fixture
def tuner():
    tuning.clear()
    yield tuning
    tuning.disable()
    tuning.clear()


def as_strided(array, how):
    if how == "reversed":
        return Tensor(array[::-1].copy())[::-1]
    if how == "transposed":
        return Tensor(array.T.copy()).transpose(*reversed(range(array.ndim)))
    return Tensor(np.append(array.dtype.type(0), array))[1:].reshape(array.shape)


@pytest.mark.parametrize(
    ("equation", "shapes", "dtype", "how"),
    [
        (EQUATION, SHAPES[:2], "float32", "offset"),
        (EQUATION, SHAPES[:2], "float64", "reversed"),
        (EQUATION, SHAPES[:2], "bfloat16", "transposed"),
        (EQUATION, SHAPES[:2], "int8", "offset"),
        ("bhqk,bkhd->bqhd", [(2, 3, 4, 5), (2, 5, 3, 6)], "float32", "transposed"),
        ("ikb,kjb->jib", [(4, 5, 3), (5, 6, 3)], "float32", "offset"),
        ("ab,cd->cadb", [(2, 3), (4, 5)], "float32", "reversed"),
        ("axbycz,zdyexf->fedcba", [(2,) * 6] * 2, "float32", "offset"),
    ],
)
def test_every_candidate_gives_the_same_result(tuner, equation, shapes, dtype, how):
    a, b = draw(shapes, dtype)
    plan = Contraction(equation, *shapes, dtype).plan()
    tuner.enable(calls=16, candidates=16)
    operands = as_strided(a, how), as_strided(b, how)
    for _ in range(17):
        assert_same(plan(*operands), exact(equation, a, b).astype(a.dtype))
    (entry,) = tuner.entries()
    assert len(entry.seconds) >= 3
    if how == "offset":
        assert set(entry.seconds) == set(plan.candidates)


def test_more_modes_than_a_tensor_has_axes():
    equation = "abcdefgxy,yxhijkl->lakbjcidhefg"
    a, b = draw([(2,) * 9, (2,) * 7], "float64")
    plan = Contraction(equation, a.shape, b.shape, "float64").plan()
    assert_same(plan(Tensor(a), Tensor(b)), exact(equation, a, b))


def test_estimates_are_those_of_the_candidates():
    contraction = Contraction(EQUATION, *SHAPES[:2])
    sizes = contraction.candidates()
    least, usual, most = map(contraction.estimate_workspace, ("min", "default", "max"))
    assert least == min(sizes.values()) < most == max(sizes.values())
    assert usual == next(iter(sizes.values()))
    copied = sum(4 * np.prod(shape) for shape in SHAPES)
    assert sizes["matmul copying a,b,out"] >= copied


def test_no_candidate_repeats_its_operands_many_times():
    each = 4 * 48**4
    assert Contraction(EQUATION, (48,) * 4, (48,) * 4).estimate_workspace("max") < 10 * each


@pytest.mark.parametrize("is_tuned", [False, True])
def test_a_run_stays_within_the_limit(tuner, is_tuned):
    contraction = Contraction(EQUATION, *SHAPES[:2])
    a, b, _ = draw()
    operands = Tensor(a), Tensor(b)
    if is_tuned:
        tuner.enable(calls=16, candidates=16)
    for limit in sorted(set(contraction.candidates().values())):
        plan = contraction.plan(limit)
        assert plan.workspace_size == limit
        for _ in range(len(plan.candidates) if is_tuned else 1):
            hal.reset_peak_memory_stats()
            d = plan(*operands)
            # Allocators round sizes up, by less than a quarter.
            assert hal.max_memory_allocated() - hal.memory_allocated() <= limit * 1.25
            assert_same(d, exact(EQUATION, a, b).astype(np.float32))
            del d


def test_an_impossible_limit_is_refused_with_the_sizes():
    # One loop nest cannot hold 14 modes, and no matmul can read sums in opposite orders in place.
    equation, shapes = "abcdefxy,yxghijkl->abcdefghijkl", [(2,) * 8] * 2
    contraction = Contraction(equation, *shapes, "int32")
    least = contraction.estimate_workspace("min")
    with pytest.raises(ValueError, match=f"limit is {least - 1} bytes, .* at least {least};"):
        contraction.plan(least - 1)
    assert contraction.plan(least).workspace_size == least


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
def test_alpha_and_beta_belong_to_the_run(dtype):
    plan, (a, b, c) = planned(dtype), draw(dtype=dtype)
    for alpha, beta in [(1, 1), (-0.5, 2), (0, 0.25), (np.float32(3), Tensor(0.5))]:
        expected = float(alpha) * exact(EQUATION, a, b) + float(beta) * c
        found = plan(Tensor(a), Tensor(b), Tensor(c), alpha=alpha, beta=beta)
        assert_same(found, expected.astype(dtype))
    assert_same(plan(Tensor(a), Tensor(b), Tensor(c)), (exact(EQUATION, a, b) + c).astype(dtype))


def test_a_beta_of_zero_ignores_c():
    plan, (a, b, c) = planned(), draw()
    c[0], c[1] = np.nan, np.inf
    expected = (2 * exact(EQUATION, a, b)).astype(np.float32)
    assert_same(plan(Tensor(a), Tensor(b), alpha=2), expected)
    for beta in (0, 0.0, Tensor(0.0)):
        assert_same(plan(Tensor(a), Tensor(b), Tensor(c), alpha=2, beta=beta), expected)
    assert np.isnan(plan(Tensor(a), Tensor(b), Tensor(c), beta=Tensor(1.0)).asnumpy()[0]).all()


def test_integers_and_empty_tensors():
    plan = Contraction("ij,jk", (2, 0), (0, 3), mindcore.int32).plan(0)
    a, b, c = map(Tensor, draw([(2, 0), (0, 3), (2, 3)], "int32"))
    assert (plan.candidates, plan.workspace_size) == ({}, 0)
    assert_same(plan(a, b, c, alpha=2, beta=3), 3 * c.asnumpy())
    with pytest.raises(TypeError, match="alpha must be an integer"):
        plan(a, b, alpha=0.5)


def test_one_graph_serves_every_alpha_and_beta():
    plan, (a, b, c) = planned(workspace_limit=2**20), draw()
    step = Counted(lambda a, b, c, alpha, beta: plan(a, b, c, alpha=alpha, beta=beta))
    for alpha, beta in [(1.0, 2.0), (3.0, 0.0), (-1.0, 0.5), (0.5, 4.0)]:
        expected = (alpha * exact(EQUATION, a, b) + beta * c).astype(np.float32)
        assert_same(step(*map(Tensor, (a, b, c, alpha, beta))), expected)
    assert step.runs == 2


def test_gradients():
    plan, (a, b, c) = planned("float64"), draw(dtype="float64")
    (w,) = draw(SHAPES[2:], "float64")

    def loss(a, b, c, alpha, beta):
        return (plan(a, b, c, alpha=alpha, beta=beta) * Tensor(w)).sum()

    gradient = mindcore.grad(loss, grad_position=(0, 1, 2, 3, 4))
    for beta in (0.5, 0.0):
        point = [Tensor(x) for x in (a, b, c, np.array(2.0), np.array(beta))]
        expected = [
            2 * np.einsum("munv,ukvh->mhkn", w, b),
            2 * np.einsum("munv,mhkn->ukvh", w, a),
            beta * w,
            (w * exact(EQUATION, a, b)).sum(),
            (w * c).sum(),
        ]
        for found in (gradient(*point), warm(jit(gradient), *point)):
            for tensor, reference in zip(found, expected, strict=True):
                assert_same(tensor, reference)


def test_operands_are_checked_against_the_plan():
    plan, (a, b, c) = planned(), map(Tensor, draw())
    for call, error, pattern in [
        (lambda: plan(b, a), ValueError, r"a must have the shape \(6, 4, 5, 7\), but has \(3,"),
        (lambda: plan(a, b, c[0]), ValueError, r"c must have the shape \(6, 3, 7, 8\)"),
        (lambda: plan(a, b.astype("float16")), TypeError, "b must be Float32, but is Float16"),
        (lambda: plan(a, b.asnumpy()), TypeError, "needs a Tensor"),
        (lambda: plan(a, b, beta=1), ValueError, "without c"),
        (lambda: plan(a, b, alpha=c), ValueError, r"alpha must have the shape \(\)"),
        (lambda: plan(a, b, c, beta="1"), TypeError, "beta must be a number"),
        (lambda: planned(workspace_limit=-1), ValueError, "at least 0"),
        (lambda: planned("bool"), TypeError, "Bool"),
        (lambda: plan.contraction.estimate_workspace("some"), ValueError, "preference"),
        (lambda: Contraction("ii,i", (2, 2), (2,)), ValueError, "operand 0 .* label 'i'"),
        (lambda: Contraction("i,ij->", (2,), (2, 3)), ValueError, "operand 1 .* label 'j'"),
        (lambda: Contraction("i,i", (1,), (2,)), ValueError, "operand 0 .* label 'i'"),
        (lambda: Contraction("i", (2,), (2,)), ValueError, "1 operands, but got 2"),
    ]:
        with pytest.raises(error, match=pattern):
            call()


def test_the_example_tunes_and_a_second_process_finds_its_choice(tmp_path):
    device = os.environ.get("MINDCORE_TEST_DEVICE", "CPU")
    command = [sys.executable, "-W", "error::UserWarning", EXAMPLE, tmp_path / "plans.json"]
    command += ["--device", device, "--size", "8"]
    first, second = (subprocess.check_output(command, text=True) for _ in range(2))

    offered = re.findall(r"^Candidate: (.*) \((\d+) bytes", first, re.M)[:3]
    timed = dict(re.findall(r"^Timed: (.*) \((.*) ms\)", first, re.M))
    assert set(timed) == {name for name, _ in offered}
    assert len({workspace for _, workspace in offered}) >= 2  # They really differ.
    (chosen,) = re.findall("^Chosen: (.*)", first, re.M)
    assert chosen in timed
    assert first.startswith("Plans loaded: 0\n")
    assert second.startswith("Plans loaded: 1\n")
    assert second.endswith(f"Found in the cache: {chosen}\n")
    errors = re.findall("relative error (.*)", first + second)
    assert [float(error) < 1e-5 for error in errors] == [True] * 6
