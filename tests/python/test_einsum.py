"""ops.einsum and ops.tensordot. MINDCORE_TEST_DEVICE selects the device."""

import itertools
import string

import numpy as np
import pytest
from comparing import assert_same
from jit_helpers import launches, warm

import mindcore
from mindcore import Tensor, hal, jit, ops
from mindcore.ops import contractions
from mindcore.selftest.op_table.row import ALL, FLOATS, Random


def draw(shapes, dtype="float64"):
    rng = np.random.default_rng(0)
    return [Random(shape).draw(rng, dtype) for shape in shapes]


def evaluate(equation, *arrays):
    return ops.einsum(equation, *map(Tensor, arrays))


EQUATIONS = {
    "ij,jk->ik": [(2, 3), (3, 4)],
    "kj,ji": [(2, 3), (3, 4)],
    "aB": [(2, 3)],  # Capitals sort first.
    " i j , j k -> k i ": [(2, 3), (3, 4)],
    "ij->": [(2, 3)],
    "ii": [(3, 3)],
    "ijiki->kij": [(3, 2, 3, 4, 3)],
    "iij,jkk->ik": [(2, 2, 3), (3, 4, 4)],
    "": [()],
    ",i,->i": [(), (3,), ()],
    "i,j": [(2,), (3,)],
    "ij,ji->ij": [(2, 3), (3, 2)],
    "ij,ji": [(2, 3), (3, 2)],
    "ijx,jky->ik": [(2, 3, 2), (3, 4, 2)],
    "...ij,...jk": [(2, 1, 2, 3), (4, 3, 2)],
    "i...j,j->...i": [(2, 4, 5, 3), (3,)],
    "...i,...i->...": [(3,), (3,)],
    "...ii->i...": [(2, 3, 3)],
    "bij,bjk->bik": [(1, 2, 1), (4, 3, 2)],
    "iz,iz->zi": [(3, 1), (3, 1)],
    "bqhd,bkhd->bhqk": [(2, 3, 4, 5), (2, 6, 4, 5)],
    "mhkn,ukvh->munv": [(2, 3, 4, 5), (3, 4, 2, 3)],
    "bi,oij,bj->bo": [(2, 3), (4, 3, 5), (2, 5)],
    "ab,bc,cd,de,ea": [(2, 3), (3, 4), (4, 2), (2, 3), (3, 2)],
    "ai,bi,ci,i->cab": [(2, 3), (4, 3), (2, 3), (3,)],
    "ij,jk,kl": [(2, 0), (0, 3), (3, 4)],
    "ij,kj->ki": [(0, 3), (2, 3)],
    "i,i->": [(1,), (0,)],
}


@pytest.mark.parametrize("equation", EQUATIONS)
def test_the_grammar_is_numpys(equation):
    arrays = draw(EQUATIONS[equation])
    expected = np.einsum(equation, *arrays)
    assert_same(evaluate(equation, *arrays), expected)
    compiled = jit(lambda *tensors: ops.einsum(equation, *tensors))
    assert_same(warm(compiled, *map(Tensor, arrays)), expected)


@pytest.mark.parametrize("equation", EQUATIONS)
def test_gradients(equation):
    """The sum is linear in each operand, so a direction in its place gives the derivative."""
    arrays = draw(EQUATIONS[equation])
    rng = np.random.default_rng(1)
    weights = rng.standard_normal(np.einsum(equation, *arrays).shape)
    gradient = mindcore.grad(lambda xs: (ops.einsum(equation, *xs) * Tensor(weights)).sum())
    for i, found in enumerate(gradient([Tensor(x) for x in arrays])):
        direction = rng.standard_normal(arrays[i].shape)
        change = np.einsum(equation, *arrays[:i], direction, *arrays[i + 1 :]) * weights
        assert found.shape == direction.shape
        assert (found.asnumpy() * direction).sum() == pytest.approx(change.sum(), rel=1e-9)


@pytest.mark.parametrize("in_axes", [(0, 0), (0, None), (None, 0)], ids=str)
def test_vmap_makes_one_contraction(in_axes, tmp_path):
    shapes = [(2, 3, 2), (4, 3)]
    arrays = draw([x if axis is None else (5, *x) for x, axis in zip(shapes, in_axes, strict=True)])
    mapped = mindcore.vmap(lambda a, b: ops.einsum("iji,kj->ki", a, b), in_axes)
    assert_same(mapped(*map(Tensor, arrays)), np.einsum("...iji,...kj->...ki", *arrays))
    assert launches(tmp_path, mapped, *map(Tensor, arrays))[0] == ["contract"]


def test_sublists():
    a, b = draw([(2, 3, 4), (4, 3)])
    for arguments in [
        (a, [30, 1, 2], b, [2, 1]),
        (a, [..., 7], b, (7, 0), [0, ...]),
        (a, [2, 1, 0]),
        (a, [0, 1, 2], []),
    ]:
        given = [Tensor(x) if isinstance(x, np.ndarray) else x for x in arguments]
        assert_same(ops.einsum(*given), np.einsum(*arguments))


@pytest.mark.parametrize("dtype", ALL)
def test_every_dtype(dtype):
    arrays = draw([(3, 4, 2), (4, 5), (5,)], dtype)
    wide = [x.astype(np.float64) if dtype in FLOATS else x for x in arrays]
    expected = np.einsum("ijx,jk,k->ki", *wide).astype(arrays[0].dtype)
    assert_same(evaluate("ijx,jk,k->ki", *arrays), expected)


def test_operands_are_promoted_before_anything_is_summed():
    small = np.full((2, 3), 100, np.int8)
    assert_same(evaluate("ij,i->", small, np.int32([1, 1])), np.int32(600))


def test_a_sum_of_no_terms_is_zero_beside_a_nan():
    assert_same(evaluate("i,j->j", np.zeros(0), np.array([np.nan])), np.zeros(1))


def test_the_result_is_a_tensor_of_its_own():
    x = Tensor(np.ones((2, 2)))
    for equation in ("ij", "ji", "ii->i"):
        ops.einsum(equation, x)[0] = 5
    assert_same(x, np.ones((2, 2)))


def test_a_chain_of_a_hundred_operands():
    matrices = [np.linalg.qr(x)[0] for x in draw([(3, 3)] * 100)]
    arguments = [x for i, matrix in enumerate(matrices) for x in (Tensor(matrix), [i, i + 1])]
    expected = matrices[0]
    for matrix in matrices[1:]:
        expected = expected @ matrix
    assert_same(ops.einsum(*arguments), expected)


def test_the_order_keeps_intermediate_results_small(tmp_path):
    tensors = [Tensor(x) for x in draw([(1000, 2), (2, 1000), (1000, 2)])]
    names, arena = launches(tmp_path, lambda *xs: ops.einsum("ij,jk,kl", *xs), *tensors)
    assert names == ["contract", "contract"]
    assert arena < 1000 * 1000  # From the left, there would be eight times as many bytes.


def test_orders_are_cached_within_a_bound():
    x = ops.ones((2, 2))
    labels = list(itertools.permutations(string.ascii_letters, 2))
    for first, second in labels[: contractions.CACHED_ORDERS + 10]:
        ops.einsum(first + second, x)
    before = contractions._recipe.cache_info()
    ops.einsum(first + second, x)
    after = contractions._recipe.cache_info()
    assert (after.hits, after.currsize) == (before.hits + 1, contractions.CACHED_ORDERS)


# Each input takes 1 MiB or more, and so would any copy of it or of a large result.
WITHOUT_COPIES = {
    "ji,kj->ki": [(4100, 66), (68, 4100)],
    "bqhd,bkhd->bhqk": [(2, 8, 4, 4100), (2, 9, 4, 4100)],
    "bhqk,bkhd->bqhd": [(2, 4, 600, 60), (2, 60, 4, 600)],
    "ikj,kl->ijl": [(3, 4100, 24), (4100, 66)],
    "ij,bjk->bik": [(66, 4100), (3, 4100, 24)],
    "bi,bi->b": [(520, 520), (520, 520)],
}


@pytest.mark.parametrize("equation", WITHOUT_COPIES)
def test_nothing_is_copied_that_strides_can_express(equation, tmp_path):
    tensors = [Tensor(x) for x in draw(WITHOUT_COPIES[equation], "float32")]
    names, arena = launches(tmp_path, lambda *xs: ops.einsum(equation, *xs), *tensors)
    assert names == ["contract"]
    assert arena < 2**20


def test_transposes_and_diagonals_take_no_memory():
    x = Tensor(np.ones((8, 4, 8)))
    hal.reset_peak_memory_stats()
    before = hal.memory_allocated()
    results = [ops.einsum(equation, x) for equation in ("ijk->kij", "iji->ji")]
    assert [y.shape for y in results] == [(8, 8, 4), (4, 8)]
    assert hal.max_memory_allocated() == before


@pytest.mark.parametrize(
    ("equation", "shapes", "pattern"),
    [
        (
            "ij,jk",
            [(2, 3), (4, 5)],
            "the label 'j' has the size 4 in operand 1, but 3 in operand 0",
        ),
        ("...i,...i", [(2, 3), (4, 3)], "axis -1 of the ellipsis has the size 4 in operand 1"),
        ("i,jj", [(2,), (1, 3)], r"operand 1 repeats the label 'j' .* \(1, 3\)"),
        ("i,ij", [(2,), (2,)], r"operand 1 has 2 labels, but the shape \(2,\)"),
        ("i...j", [(2,)], "operand 0 has 2 labels"),
        ("i,j", [(2,)], "has 2 operands, but got 1"),
        ("i,é", [(2,), (2,)], "operand 1 has the label 'é'"),
        ("..i", [(2,)], r"operand 0 has the label '\.'"),
        ("i->i->i", [(2,)], "the output has the label '-'"),
        ("...i...", [(2,)], "operand 0 has more than one ellipsis"),
        ("i->j", [(2,)], "the output has the label 'j', but no operand"),
        ("i->ii", [(2,)], "the output repeats the label 'i'"),
        ("...i->i", [(2, 2)], "the output needs an ellipsis"),
        ("abcdefg,hijklm", [(1,) * 7, (1,) * 6], "13 axes, but the limit is 12"),
        ("," * 1024, [()] * 1025, "1025 operands, but the limit is 1024"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_errors_name_the_operand_and_the_label(equation, shapes, pattern):
    with pytest.raises(ValueError, match=f"^einsum: .*{pattern}"):
        evaluate(equation, *draw(shapes))


def test_arguments_of_the_wrong_kind():
    x = ops.ones(2)
    for arguments, pattern in [
        ((3, x), "equation must be a str"),
        (("i,i", x, [1, 2]), "operand 1 must be a Tensor, but is list"),
        ((x,), "a sublist after each operand"),
        ((x, "i"), "sublist of operand 0 must be a list"),
        ((x, [0], [0.5]), "sublist of the output takes ints"),
        (("i,i", x.astype("int8"), x.astype("uint64")), "operand 1"),
    ]:
        with pytest.raises(TypeError, match=f"^einsum: .*{pattern}"):
            ops.einsum(*arguments)


@pytest.mark.parametrize("axes", [0, 2, (1, 0), [[-1, 1], [1, 0]], ((), ()), ([0], 2)], ids=str)
def test_tensordot(axes):
    a, b = draw([(2, 3, 4), (3, 4, 2)])
    for function in (ops.tensordot, ops.tensor_dot):
        assert_same(function(Tensor(a), Tensor(b), axes), np.tensordot(a, b, axes))


@pytest.mark.parametrize(
    ("axes", "pattern"),
    [
        (1, r"axes \(1,\) of the shape \(2, 1\) do not match the axes \(0,\)"),
        (3, "cannot sum over 3 axes"),
        (-1, "at least 0"),
        ((0, 1, 1), "a pair"),
        (([0, 0], [0, 1]), "twice"),
        (([0], [0, 1]), "do not match"),
        ((2, 0), "out of range"),
    ],
)
def test_tensordot_refuses(axes, pattern):
    with pytest.raises(ValueError, match=f"^tensordot: .*{pattern}"):
        ops.tensordot(ops.ones((2, 1)), ops.ones((2, 3)), axes)


def test_an_intermediate_result_of_too_many_axes_is_refused():
    """Each of eight operands shares an axis with each other one."""
    labels = [[8 * min(i, j) + max(i, j) for j in range(8) if j != i] for i in range(8)]
    with pytest.raises(ValueError, match=r"intermediate result .* but the limit is 12"):
        ops.einsum(*[x for sublist in labels for x in (ops.ones((2,) * 7), sublist)])
