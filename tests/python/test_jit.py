"""jit changes speed, never meaning. An unexpected fallback fails a test; see conftest.py."""

import collections
import dataclasses
import datetime
import functools
import gc
import random
import sys
import threading
import time
import types
import warnings
import weakref

import numpy as np
import pytest
from comparing import assert_same

import mindcore
from mindcore import _C, JitFallbackWarning, Tensor, grad, jit, nn, ops
from mindcore.capture.jit import CALLS_PER_GRAPH, MAX_SIGNATURES

FACTOR = 10


def floats(*values):
    return Tensor(np.array(values, np.float32))


def listed(tensor):
    return tensor.asnumpy().tolist()


class Counted:
    """Counts the runs of a function's Python body, where no guard looks."""

    def __init__(self, function):
        runs = self._runs = iter(range(10**9))
        self._peeks = 0

        def counting(*args, **kwargs):
            next(runs)
            return function(*args, **kwargs)

        self.compiled = jit(counting)

    def __call__(self, *args, **kwargs):
        return self.compiled(*args, **kwargs)

    @property
    def runs(self):
        self._peeks += 1
        return next(self._runs) - self._peeks + 1


def warm(function, *args):
    """The first two calls trace. The third is the first that relies on guards alone."""
    return [function(*args) for _ in range(3)][-1]


def fallback_messages(function, calls=5):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = [function() for _ in range(calls)]
    return results, [w for w in caught if w.category is JitFallbackWarning]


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


class TestPythonStateIsNeverStale:
    @staticmethod
    def check(function, change):
        slope = jit(grad(function))
        assert listed(warm(slope, floats(2, 3))) == [40, 60]
        change()
        assert listed(slope(floats(2, 3))) == [80, 120]

    def test_closure(self):
        a = 10

        def change():
            nonlocal a
            a = 20

        self.check(lambda x: a * x**2, change)

    def test_global_of_a_helper(self, monkeypatch):
        self.check(
            lambda x: times_factor(x**2), lambda: monkeypatch.setitem(globals(), "FACTOR", 20)
        )

    def test_cell_attribute(self):
        class Scaled(nn.Cell):
            def __init__(self):
                super().__init__()
                self.a = 10

            def construct(self, x):
                return self.a * x**2

        net = nn.SequentialCell(Scaled())
        self.check(net, lambda: setattr(net[0], "a", 20))

    def test_set_train(self):
        class Moody(nn.Cell):
            def construct(self, x):
                return (20 if self.training else 10) * x**2

        net = Moody()
        self.check(net, net.set_train)

    def test_dict_in_a_list(self):
        options = [{"a": 10}]
        self.check(lambda x: options[0]["a"] * x**2, lambda: options[0].update(a=20))

    def test_array_contents(self):
        array = np.float32([10])
        self.check(lambda x: Tensor(array) * x**2, lambda: array.fill(20))

    def test_slots_and_properties(self):
        @dataclasses.dataclass(slots=True)
        class Options:
            half: int = 5

            @property
            def whole(self):
                return self.half * 2

        options = Options()
        self.check(lambda x: options.whole * x**2, lambda: setattr(options, "half", 10))

    def test_instance_of_a_generated_class(self):
        options = dataclasses.make_dataclass("Options", ["a"])(10)
        self.check(lambda x: options.a * x**2, lambda: setattr(options, "a", 20))

    def test_class_attribute_shadowed_later(self):
        class Options:
            a = 10

        options = Options()
        self.check(lambda x: options.a * x**2, lambda: setattr(options, "a", 20))

    def test_attribute_by_computed_name(self):
        options = type("Options", (), {})()
        options.weight_1 = 10
        self.check(
            lambda x: getattr(options, f"weight_{x.ndim}") * x**2,
            lambda: setattr(options, "weight_1", 20),
        )

    def test_module_that_the_function_imports(self, monkeypatch):
        module = types.ModuleType("some_settings")
        module.a = 10
        monkeypatch.setitem(sys.modules, "some_settings", module)

        def function(x):
            import some_settings

            return some_settings.a * x**2

        self.check(function, lambda: setattr(module, "a", 20))

    def test_package_named_like_a_standard_one(self, monkeypatch, tmp_path):
        module = types.ModuleType("code")
        module.__file__ = str(tmp_path / "code.py")
        monkeypatch.setitem(sys.modules, "code", module)
        exec("a = 10\ndef function(x): return a * x**2", vars(module))
        self.check(module.function, lambda: setattr(module, "a", 20))

    @pytest.mark.parametrize(
        "make", [lambda: mindcore.Parameter(floats(0)), lambda: types.ModuleType("m")]
    )
    def test_attribute_that_appears(self, make):
        owner = make()
        self.check(lambda x: getattr(owner, "a", 10) * x**2, lambda: setattr(owner, "a", 20))

    def test_inherited_attribute_overridden_later(self):
        derived = type("Derived", (type("Base", (), {"a": 10}),), {})
        options = derived()
        self.check(lambda x: options.a * x**2, lambda: setattr(derived, "a", 20))

    @pytest.mark.parametrize("wrap", [collections.ChainMap, types.MappingProxyType, lambda d: d])
    def test_wrapped_mapping(self, wrap):
        inner = collections.UserDict(a=10)
        options = wrap(inner)
        self.check(lambda x: options["a"] * x**2, lambda: inner.update(a=20))

    @pytest.mark.parametrize("size", [None, 4])
    def test_cached_result(self, size):
        options = functools.lru_cache(size)(lambda: {"a": 10})
        options()
        self.check(lambda x: options()["a"] * x**2, lambda: options().update(a=20))

    def test_tensor_contents(self):
        a = floats(10)
        self.check(lambda x: a * x**2, lambda: ops.assign(a, floats(20)))

    def test_view_of_a_changed_tensor(self):
        base = floats(0, 10)
        a = base[1]
        self.check(lambda x: a * x**2, lambda: ops.assign(base, floats(0, 20)))


def times_factor(x):
    return FACTOR * x


def test_state_that_the_code_never_names_may_change_freely():
    net = nn.Dense(2, 2)
    net.seen_batches = 0
    function = Counted(net)
    for net.seen_batches in range(20):
        function(floats(1, 2))
    assert function.runs == 2


def test_alternating_state_keeps_both_graphs():
    net = nn.Dropout(p=0.5)
    function = Counted(net)
    for step in range(20):
        net.set_train(step % 2 == 0)
        assert (0 in listed(function(ops.ones(64)))) == net.training
    assert function.runs == 4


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
        with pytest.raises(IndexError, match="index 2"):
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


class TestFallback:
    def test_a_branch_on_a_value_warns_once_at_the_users_line(self):
        count = floats(0)

        @jit
        def function():
            ops.assign(count, count + 1)
            return count * 10 if count > 2 else -count

        results, (warning,) = fallback_messages(lambda: float(function()))
        assert results == [-1, -2, 30, 40, 50]
        assert (warning.filename, warning.lineno) == (
            __file__,
            function.__wrapped__.__code__.co_firstlineno + 3,
        )

    @pytest.mark.parametrize(
        "nest", [lambda f, w: jit(grad(f, 0, [w])), lambda f, w: grad(jit(f), 0, [w])]
    )
    def test_gradients_cross_the_point_where_tracing_stops(self, nest):
        weight = floats(3)

        def function(x):
            y = x * weight
            return y * x * weight if float(y) > 0 else y

        slopes = nest(function, weight)
        results, _ = fallback_messages(lambda: slopes(floats(2)))
        assert [(listed(dx), listed(dw)) for dx, (dw,) in results] == [([36], [24])] * 5

    def test_appending_to_a_list(self):
        log = []
        function = jit(lambda x: log.append(x * 2))
        inputs = iter(range(5))
        _, (warning,) = fallback_messages(lambda: function(floats(next(inputs))))
        assert [float(x) for x in log] == [0, 2, 4, 6, 8]
        assert "`log`" in str(warning.message)

    def test_editing_a_list_argument(self):
        log = {"seen": []}
        inner = log["seen"]
        function = jit(lambda x, into: into["seen"].append(x + 1))
        fallback_messages(lambda: function(floats(1), log), calls=3)
        assert log["seen"] is inner
        assert [float(x) for x in inner] == [2, 2, 2]

    def test_a_counter_attribute(self):
        class Counter(nn.Cell):
            n = 0

            @jit
            def construct(self, x):
                self.n += 1
                return x * self.n

        net = Counter()
        results, messages = fallback_messages(lambda: float(net(floats(1))))
        assert (results, len(messages)) == ([1, 2, 3, 4, 5], 1)

    @pytest.mark.parametrize(
        "draw",
        [
            lambda: np.random.rand() + 1,
            lambda: random.random() + 1,
            np.random.default_rng(0).random,
            time.perf_counter,
            lambda: np.random.default_rng().random(),
            lambda: datetime.datetime.now().timestamp(),
        ],
    )
    def test_host_randomness_and_clocks(self, draw):
        function = jit(lambda x: x * draw())
        results, messages = fallback_messages(
            lambda: float(function(Tensor(1.0, mindcore.float64))), 8
        )
        assert (len(set(results)), len(messages)) == (8, 1)

    def test_state_that_only_a_second_trace_reveals(self):
        numbers = iter(range(100))
        function = jit(lambda x: x + next(numbers))
        results, (warning,) = fallback_messages(lambda: float(function(floats(0))), 12)
        assert results == list(range(12))
        assert "different work" in str(warning.message)

    @pytest.mark.parametrize("say", [print, functools.partial(print, flush=True)])
    def test_print(self, capsys, say):
        function = jit(lambda x: say("called") or x)
        fallback_messages(lambda: function(floats(1)))
        assert capsys.readouterr().out == "called\n" * 5

    def test_returning_an_object(self):
        box = dataclasses.make_dataclass("Box", ["value"])
        function = jit(lambda x: box(x + 1))
        results, messages = fallback_messages(lambda: float(function(floats(1)).value))
        assert (results, len(messages)) == ([2] * 5, 1)

    def test_fullgraph_raises(self):
        with pytest.raises(RuntimeError, match=r"reads a tensor's value .*test_jit.py"):
            jit(fullgraph=True)(lambda x: x * float(x))(floats(1))

    def test_an_argument_that_always_changes(self):
        def function(x, step):
            return x + step

        counted = jit(function)
        steps = iter(range(1000))
        results, (warning,) = fallback_messages(
            lambda: float(counted(floats(0), next(steps))), 1000
        )
        assert results == list(range(1000))
        assert "`step`" in str(warning.message)
        graphs = [x for x in gc.get_objects() if type(x).__name__ == "GraphCache"]
        assert max(len(cache._signatures) for cache in graphs) <= MAX_SIGNATURES

    def test_an_attribute_that_always_changes(self):
        options = {"step": 0}
        function = jit(lambda x: x + options["step"])

        def call():
            options["step"] += 1
            return float(function(floats(0)))

        results, (warning,) = fallback_messages(call, 40)
        assert results == list(range(1, 41))
        assert "`options`" in str(warning.message)

    def test_compiling_is_rationed_and_resumes(self):
        function = Counted(lambda x: x + 1)
        sizes = random.Random(0)
        _, (warning,) = fallback_messages(lambda: function(ops.ones(sizes.randrange(200))), 300)
        assert "keeps changing" in str(warning.message)
        for _ in range(2 * CALLS_PER_GRAPH):
            function(ops.ones(999))
        runs = function.runs
        function(ops.ones(999))
        assert function.runs == runs


def test_state_that_is_set_up_on_the_first_call_compiles_afterwards():
    cache = {}

    def function(x):
        if "scale" not in cache:
            cache["scale"] = floats(3) + 1
        return x * cache["scale"]

    counted = Counted(function)
    results, messages = fallback_messages(lambda: float(counted(floats(2))), 10)
    assert (results, counted.runs, messages) == ([8] * 10, 3, [])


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
    with pytest.raises(IndexError, match="index 7"):
        slope(ops.ones((1, 3)), Tensor([7]))


def test_a_step_that_sets_its_own_mode_stays_compiled():
    net = nn.Dropout(p=0.5)
    function = Counted(lambda x: net.set_train()(x * 2))
    for _ in range(6):
        for _ in range(10):
            function(floats(1))
        net.set_train(False)
    assert function.runs == 6 + 2


def test_a_users_counter_is_not_mistaken_for_ours():
    class Trainer(nn.Cell):
        def __init__(self):
            super().__init__()
            self.optimizer = nn.Adam([mindcore.Parameter(floats(1), "w")])
            self.global_step = 0

        def construct(self, gradient):
            self.optimizer((gradient,))

    trainer = Trainer()
    function = Counted(trainer)
    for trainer.global_step in range(50):
        function(floats(1))
    assert function.runs == 2


def test_a_first_call_may_fill_a_cache():
    table = functools.lru_cache(lambda size: ops.ones(size) * 2)
    assert listed(warm(jit(lambda x: x * table(1), fullgraph=True), floats(3))) == [6]
