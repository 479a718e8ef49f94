"""jit changes speed, never meaning. An unexpected fallback fails a test; see conftest.py."""

import collections
import gc
import threading
import weakref

import numpy as np
import pytest
from comparing import assert_same
from jit_helpers import Counted, fallback_messages, floats, listed, warm
from late_errors import raises

import mindcore
from mindcore import _C, Tensor, grad, jit, ops


def test_python_runs_only_while_tracing():
    function = Counted(lambda x: x * 2 + 1)
    for i in range(10):
        assert listed(function(floats(i, 1))) == [2 * i + 1, 3]
    assert function.runs == 2
    assert listed(function(floats(1))) == [3]
    assert function.runs == 3


def test_structured_arguments_and_results():
    pair = collections.namedtuple("pair", "a b")

    @jit
    def function(items, *, options):
        return {
            "sum": pair(items[0] + items[1].a, options["scale"]),
            "rest": [None, "text", items[0]],
        }

    for _ in range(3):
        result = function([floats(1), pair(floats(2), 0)], options={"scale": 4})
        assert (listed(result["sum"].a), result["sum"].b) == ([3], 4)
        assert (*result["rest"][:2], listed(result["rest"][2])) == (None, "text", [1])


def test_calls_with_only_tensors_get_a_graph_for_each_form():
    a, b, marked = floats(1), floats(1), floats(1)
    marked.note = "kept"

    def describe(*args):
        leaves, structure = mindcore.common.tree.flatten(args)
        facts = [(x.shape, x.dtype, x is leaves[0], vars(x)) for x in leaves]
        return repr((structure, facts))

    deep = a
    for _ in range(12):
        deep = [deep]
    calls = [
        (), ((),), (a,), (marked,), (a, a), (a, b), ((a, b),), ([a, b],), ([a], b), (a, [b]),
        (a.reshape(1, 1),), (a.reshape(()),), (a.astype(mindcore.int32),), (deep,),
    ]  # fmt: skip
    compiled = jit(describe, fullgraph=True)
    for _ in range(3):
        assert [compiled(*args) for args in calls] == [describe(*args) for args in calls]


def test_constants_that_compare_equal_get_their_own_graphs():
    scale = jit(lambda x, factor: x * factor)
    ones = Tensor(np.int32([1]))
    assert [warm(scale, ones, k).dtype for k in (1, 1.0)] == [mindcore.int32, mindcore.float32]
    assert [np.signbit(warm(scale, ones, k).asnumpy()[0]) for k in (0.0, -0.0)] == [False, True]


def test_nesting_has_a_limit():
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="nested more than 64"):
        jit(lambda x: x)(endless)


class TestWrites:
    def test_each_call_updates_once_and_old_values_stay(self):
        total = floats(0, 0)

        @jit
        def add(x):
            before = total * 1
            ops.assign(total, total + x)
            return before

        snapshots = [(add(floats(1, 2)), total.copy(), ops.stop_gradient(total)) for _ in range(5)]
        for step, (before, copied, aliased) in enumerate(snapshots):
            assert listed(before) == [step, 2 * step]
            assert listed(copied) == listed(aliased) == [step + 1, 2 * step + 2]

    def test_an_update_reuses_the_memory(self):
        weight = ops.ones(1000) + 0
        step = jit(lambda: ops.assign(weight, weight * 0.5 + 1) is None)
        warm(step)
        address = np.from_dlpack(weight).ctypes.data
        step()
        assert np.from_dlpack(weight).ctypes.data == address

    def test_updates_that_read_each_other(self):
        a, b = floats(1, 2), floats(10, 20)

        @jit
        def step():
            new_a, new_b = a + b, ops.flip(a, (0,)) * 2
            ops.assign(a, new_a)
            ops.assign(b, new_b)

        x, y = a.asnumpy(), b.asnumpy()
        for _ in range(5):
            step()
            x, y = x + y, x[::-1] * 2
            assert (listed(a), listed(b)) == (x.tolist(), y.tolist())

    def test_arguments_and_their_bases_are_written_through(self):
        @jit
        def mark(row):
            row[1] = row[1] + 1

        grid = ops.zeros((2, 2))
        for _ in range(4):
            mark(grid[1])
        assert listed(grid) == [[0, 0], [0, 4]]

    @pytest.mark.parametrize("warmed", [False, True])
    def test_writing_to_an_aliased_argument(self, warmed):
        @jit
        def function(a, b):
            a[0] = a[0] + 1
            return b * 1

        if warmed:
            warm(function, floats(0), floats(0))
        x = floats(0)
        results, messages = fallback_messages(lambda: listed(function(x, x[:])))
        assert results == [[1], [2], [3], [4], [5]]
        assert ["another name" in str(w.message) for w in messages] == [True]

    def test_a_bad_index_changes_no_state(self):
        weight, table = floats(1, 1), floats(5, 6)

        @jit
        def step(index):
            ops.assign(weight, weight * 2)
            return table[index]

        warm(step, Tensor([1]))
        with raises(IndexError, match="index 2"):
            step(Tensor([2]))
        assert listed(weight) == [8, 8]

    def test_writes_before_an_exception_stand(self):
        count = floats(0)

        @jit
        def failing(x):
            ops.assign(count, count + 1)
            return x + floats(1, 2, 3)

        with pytest.raises(ValueError, match="do not broadcast"):
            failing(floats(1, 2))
        assert listed(count) == [1]
        assert not _C.is_tracing()


def test_every_nesting_of_jit_and_grad():
    def cube(x):
        return x * x * x

    first = [grad(jit(cube)), jit(grad(cube)), jit(grad(jit(cube))), grad(jit(jit(cube)))]
    for slope in first:
        assert listed(warm(slope, floats(2))) == [12]
        for curvature in (grad(slope), grad(jit(slope)), jit(grad(slope))):
            assert listed(warm(curvature, floats(5))) == [30]


def test_an_unused_output_of_a_compiled_call_sends_back_nothing():
    both = jit(lambda x: (x * 2, ops.sqrt(x)))
    assert listed(warm(grad(lambda x: both(x)[0]), floats(0))) == [2]


def test_calls_from_several_threads():
    weight = Tensor(np.random.default_rng(0).standard_normal((128, 128), np.float32))
    function = jit(lambda x: ops.softmax(ops.tanh(x @ weight) @ weight))
    inputs = [weight * (i + 1) for i in range(4)]
    results = {}

    def work(i):
        results[i] = [function(inputs[i]) for _ in range(30)]

    threads = [threading.Thread(target=work, args=(i,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for i, x in enumerate(inputs):
        for result in results[i]:
            assert_same(result, function.__wrapped__(x))


def test_a_compiled_function_is_collected_with_its_tensors():
    def make():
        weight = floats(1)
        function = jit(lambda x: x * weight)
        warm(function, floats(1))
        return weakref.ref(weight)

    weight = make()
    gc.collect()
    assert weight() is None


def test_a_long_graph_needs_no_deep_recursion():
    def function(x):
        for _ in range(20_000):
            x = x + 1
        return x

    value, slope = jit(mindcore.value_and_grad(function))(floats(0))
    assert (listed(value), listed(slope)) == ([20_000], [1])


def test_identity_among_arguments_and_results_is_kept():
    @jit
    def function(query, key):
        y = query + 1 if query is key else query - 1
        return y, y, key

    x = floats(1)
    for key, expected in [(x, 2), (floats(1), 0)]:
        first, second, returned = warm(function, x, key)
        assert (listed(first), first is second, returned is key) == ([expected], True, True)


def test_an_argument_keeps_its_attributes():
    x = floats(1)
    x.scale = 3
    assert listed(warm(jit(lambda x: x * x.scale), x)) == [3]


def test_keys_that_compare_equal_get_their_own_graphs():
    function = jit(lambda table: [x * key for key, x in table.items()])
    found = [warm(function, {key: Tensor([1])})[0].dtype for key in (1, 1.0)]
    assert found == [mindcore.int64, mindcore.float32]


def test_a_copy_does_not_share_a_numpy_array():
    array, previous = np.zeros(1, np.float32), mindcore.Parameter(floats(0))

    @jit
    def change(x):
        difference = x - previous
        previous.set_data(x)
        return difference

    for array[0] in (1, 2, 3, 4):
        assert listed(change(Tensor.from_numpy(array))) == [1]


def test_a_bad_label_is_reported_even_if_the_loss_is_unused():
    slope = jit(grad(ops.cross_entropy))
    with raises(IndexError, match="index 7"):
        slope(ops.ones((1, 3)), Tensor([7]))
