"""Autotuning on real candidates. Which is fastest is for tests/cpp/tuning_test.cpp to check."""

import threading

import numpy as np
import pytest
from comparing import assert_same
from late_errors import raises
from tuning_helpers import draw, force, multiply, untuned  # noqa: F401

import mindcore
from mindcore import _C, Parameter, Tensor, jit, ops, tuning
from mindcore.selftest.op_table import networks
from mindcore.selftest.op_table.row import FLOATS

MODES = pytest.mark.parametrize("wrap", [lambda f: f, jit], ids=["eager", "jit"])
NARROW = [dtype for dtype in FLOATS if dtype != "float64"]
EVERY = 12  # more than any node here has candidates


def check_every_candidate(call, expected):
    """Both while they take turns, and once each has been chosen."""
    tuning.enable(EVERY, EVERY)
    for _ in range(EVERY):
        assert_same(call(), expected)
    tuning.disable()
    (entry,) = tuning.entries()
    assert 2 <= len(entry.seconds) < EVERY
    for name in entry.seconds:
        force(entry, name)
        hits = tuning.statistics().hits
        assert_same(call(), expected)
        assert tuning.statistics().hits == hits + 1


def exact(reference, *arrays, **attrs):
    return reference(*(x.astype(np.float64) for x in arrays), **attrs).astype(arrays[0].dtype)


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize(
    ("a", "b", "view"),
    [
        ((5, 7), (7, 3), lambda x: x),
        ((7, 5), (3, 7), lambda x: x.swapaxes(-1, -2)),
        ((2, 6, 8), (8, 8), lambda x: x[..., 1:, 1:]),
        ((2, 1, 4, 6), (3, 6, 5), lambda x: x),
    ],
    ids=["plain", "transposed", "sliced", "batched"],
)
def test_every_candidate_multiplies_alike(a, b, view, dtype):
    a, b = draw(a, dtype), draw(b, dtype)
    left, right = view(Tensor(a)), view(Tensor(b))
    check_every_candidate(lambda: _C.ops.matmul(left, right), exact(np.matmul, view(a), view(b)))


@MODES
def test_every_candidate_adds_the_bias(wrap):
    x, weight, bias = draw((2, 5, 8)), draw((6, 8)), draw((6,))
    dense, tensors = wrap(ops.dense), [Tensor(array) for array in (x, weight, bias)]
    check_every_candidate(lambda: dense(*tensors), x @ weight.T + bias)


CONVOLUTIONS = {
    "1d": ((2, 16, 9), (17, 16, 3), 1, networks.geometry(1, 1, 2, 1, 2)),
    "2d": ((2, 16, 6, 5), (32, 16, 3, 2), 1, networks.geometry(2, 1, 1, 1, 0)),
    "rows skipped": (
        (1, 16, 7, 4),
        (16, 16, 2, 2),
        1,
        networks.geometry(2, 1, 1, 1, 1) | {"stride": (2, 1)},
    ),
    "groups": ((2, 4, 7, 7), (6, 2, 3, 3), 2, networks.geometry(2, 2, 1, 1, 1)),
    "3d": ((1, 16, 3, 3, 4), (16, 16, 2, 2, 2), 1, networks.geometry(3, 1, 1, 0, 1)),
}


@pytest.mark.parametrize("op", ["conv", "conv_grad_input", "conv_grad_weight"])
@pytest.mark.parametrize(
    ("case", "dtype", "wrap"),
    [
        *((case, "float32", lambda f: f) for case in CONVOLUTIONS),
        ("2d", "float32", jit),
        ("2d", "float16", jit),
        ("2d", "bfloat16", lambda f: f),
    ],
)
def test_every_candidate_convolves_alike(op, case, dtype, wrap):
    shape, kernel, groups, geometry = CONVOLUTIONS[case]
    attrs = {"groups": groups, **geometry}
    x, weight = draw(shape, dtype), draw(kernel, dtype)
    y = exact(networks.conv, x, weight, **attrs)
    arrays, more = {
        "conv": ((x, weight), {}),
        "conv_grad_input": ((y, weight), {"shape": shape}),
        "conv_grad_weight": ((x, y), {"shape": kernel}),
    }[op]
    attrs |= more
    native, tensors = getattr(_C.ops, op), [Tensor(array) for array in arrays]
    run = wrap(lambda a, b: native(a, b, **attrs))
    check_every_candidate(lambda: run(*tensors), exact(getattr(networks, op), *arrays, **attrs))


@MODES
def test_the_entry_comes_with_the_last_timed_call(wrap):
    product, x = wrap(lambda x: x @ x), Tensor(draw((4, 4)))
    product(x)  # A kernel that is already prepared gets tuned too.
    for _ in range(3):
        tuning.enable(calls=3)  # The same settings again do not start over.
        assert tuning.entries() == []
        product(x)
    (entry,) = tuning.entries()
    assert entry.node == "matmul(Float32(4, 4), Float32(4, 4)) -> Float32(4, 4)"
    assert entry.chosen == min(entry.seconds, key=entry.seconds.get)
    for _ in range(4):
        product(x)
    assert tuning.entries() == [entry]
    assert tuning.statistics() == (1, 1024, 0, 1)


def test_nothing_is_tuned_unless_asked():
    multiply(10)
    assert tuning.statistics() == (0, 1024, 0, 0)


def test_strides_and_dtypes_have_entries_of_their_own():
    tuning.enable(calls=2)
    x = Tensor(draw((4, 4)))
    for a in (x, x.T, x.astype(mindcore.float16)) * 2:
        a @ a
    assert len({entry.node for entry in tuning.entries()}) == 3


def test_updates_happen_once_and_a_bad_index_still_changes_nothing():
    start = draw((4, 4)) / 4
    weight, expected = Parameter(Tensor(start)), start

    @jit
    def step(index):
        rows = ops.gather(weight, index, 0)
        ops.assign(weight, rows @ weight + 0.5)

    tuning.enable(calls=4)
    for call in range(6):
        if call == 1:
            with raises(IndexError):
                step(Tensor([0, 1, 2, 9]))
        else:
            step(Tensor([0, 1, 2, 3]))
            expected = expected @ expected + np.float32(0.5)
        assert_same(weight, expected, 1e-4)
    assert len(tuning.entries()) == 1


def test_threads_share_the_turns():
    a = draw((16, 16))
    x, product, results = Tensor(a), jit(lambda x: x @ x), []

    def work():
        results.extend(run(x) for run in (product, lambda x: x @ x) * 10)

    tuning.enable(calls=30)
    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(results) == 80
    for result in results:
        assert_same(result, a @ a)
    assert len(tuning.entries()) == 1


def test_a_cache_smaller_than_the_work_keeps_the_latest_and_tuning_ends():
    tuning.resize(2)
    tuning.enable(calls=2)
    for _ in range(5):
        for rows in (2, 3, 5):
            multiply(rows=rows)
    assert [entry.node.split("-> ")[1] for entry in tuning.entries()] == [
        "Float32(3, 4)",
        "Float32(5, 4)",
    ]
    assert tuning.statistics() == (2, 2, 0, 3)


def test_a_choice_that_the_device_lacks_is_tuned_again():
    tuning.enable(calls=2)
    multiply(2)
    force(tuning.entries()[0], "gone")
    multiply(2)
    (entry,) = tuning.entries()
    assert entry.chosen in entry.seconds


def test_deterministic_mode_turns_tuning_off():
    tuning.enable(calls=2)
    mindcore.set_context(deterministic="ON")
    assert mindcore.get_context("deterministic") == "ON"
    multiply(4)
    assert tuning.statistics() == (0, 1024, 0, 0)
    mindcore.set_deterministic(False)
    assert mindcore.get_context("deterministic") == "OFF"
    multiply(2)
    assert len(tuning.entries()) == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tuning.enable(1), ValueError, "calls must be from 2 to 1024, but is 1"),
        (lambda: tuning.enable(True), TypeError, "calls must be an int"),
        (lambda: tuning.enable(4, 2**70), ValueError, "candidates must be from 2"),
        (lambda: tuning.resize(0), ValueError, "capacity must be from 1 to 65536"),
        (lambda: mindcore.set_deterministic("ON"), TypeError, "takes a bool"),
        (lambda: mindcore.set_context(deterministic=True), ValueError, "'ON' or 'OFF'"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
