"""Runs every row of the operator table under vmap, against a loop over the batch."""

import itertools

import numpy as np
import pytest
from comparing import assert_same
from op_table import ROWS

import mindcore
from mindcore import _C, Tensor, vmap
from mindcore.selftest.op_table.structure import philox
from mindcore.selftest.trials import caller, rng_for


def dtype_of(row):
    return "float32" if "float32" in row.dtypes else row.dtypes[-1]


def cases(name):
    """Samples with choices of inputs to map: every choice, once for each count of inputs."""
    counts = set()
    for sample in ROWS[name].samples:
        count = len(sample.draw(rng_for(name), dtype_of(ROWS[name])))
        choices = [(True,) * count, *(tuple(i == j for j in range(count)) for i in range(count))]
        if count not in counts and count <= 7:
            choices += itertools.product((True, False), repeat=count)
        counts.add(count)
        for mapped in dict.fromkeys(choices):
            if any(mapped) or not count:
                yield sample, mapped


def batch_of(name, sample, mapped, size):
    """The vmapped op, its arguments, and the arguments of each example."""
    rng = rng_for(name)
    shared, *draws = (sample.draw(rng, dtype_of(ROWS[name])) for _ in range(size + 1))
    examples = [[x if m else y for x, y, m in zip(d, shared, mapped, strict=True)] for d in draws]
    # The batch is the last axis of the first input, the second axis of the next, and so on.
    in_axes = [(-1, min(1, x.ndim), 0)[i % 3] if mapped[i] else None for i, x in enumerate(shared)]
    arguments = [
        x
        if axis is None
        else np.stack([x, *(d[i] for d in draws)], axis).take(range(1, size + 1), axis)
        for i, (x, axis) in enumerate(zip(shared, in_axes, strict=True))
    ]
    call = caller(name, sample.attrs)
    # A first argument that no op reads gives the batch its size, even if the op has no inputs.
    function = vmap(lambda _, *inputs: call(*inputs), in_axes=(0, *in_axes))
    return function, [Tensor(x) for x in (np.zeros(size), *arguments)], examples


@pytest.mark.parametrize("name", ROWS)
def test_vmap_matches_a_loop_over_the_batch(name):
    for sample, mapped in cases(name):
        function, arguments, examples = batch_of(name, sample, mapped, 3)
        looped = [caller(name, sample.attrs)(*map(Tensor, example)) for example in examples]
        for found, expected in zip(function(*arguments), zip(*looped, strict=True), strict=True):
            assert_same(found, np.stack([x.asnumpy() for x in expected]))


@pytest.mark.parametrize("name", ROWS)
def test_an_empty_batch_gives_empty_results(name):
    for sample, mapped in itertools.islice(cases(name), 4):
        function, arguments, _ = batch_of(name, sample, mapped, 0)
        one = caller(name, sample.attrs)(
            *map(Tensor, sample.draw(rng_for(name), dtype_of(ROWS[name])))
        )
        found = function(*arguments)
        assert [(y.shape, y.dtype) for y in found] == [((0, *y.shape), y.dtype) for y in one]


@pytest.mark.parametrize("name", ROWS)
def test_the_number_of_ops_does_not_grow_with_the_batch(name, tmp_path):
    def op_count(sample, mapped, size, folder):
        mindcore.set_context(save_graphs=True, save_graphs_path=folder)
        function, arguments, _ = batch_of(name, sample, mapped, size)
        compiled = mindcore.jit(function, fullgraph=True)(*arguments)
        for found, expected in zip(compiled, function(*arguments), strict=True):
            assert_same(found, expected)
        (traced,) = folder.glob("*/00_*.ir")
        return traced.read_text().count(" = ")

    first = ROWS[name].samples[0]
    chosen = [mapped for sample, mapped in cases(name) if sample is first]
    for i, mapped in enumerate(chosen[: len(chosen[0]) + 1]):
        small, large = (op_count(first, mapped, n, tmp_path / f"{i}_{n}") for n in (2, 7))
        assert 0 < large == small


def test_each_example_draws_from_its_own_state():
    states = np.array([[1, 2], [-1, -1], [2**40 + 5, 2**33]])
    found = vmap(lambda state: _C.ops.random_bits(state, shape=(3, 5)))(Tensor(states))
    assert_same(found, np.stack([philox(state, (3, 5)) for state in states]))
