"""A compiled function follows the Python state that it reads, and no other."""

import collections
import dataclasses
import functools
import sys
import types

import numpy as np
import pytest
from jit_helpers import Counted, floats, listed, warm

import mindcore
from mindcore import Tensor, grad, jit, nn, ops

FACTOR = 10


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


def test_a_store_that_python_has_specialised_is_seen():
    class Settings:
        scale = 0

    def set_scale(settings, scale):
        settings.scale = scale

    settings = Settings()
    set_scale(settings, 1)
    scaled = jit(lambda x: x * settings.scale)
    for scale in (1, 2, 1, 3):
        for _ in range(100):
            set_scale(settings, scale)
        assert listed(warm(scaled, floats(1))) == [scale]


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
