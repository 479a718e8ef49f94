"""Runs a program in both modes, and compares every result and all state after each call."""

import functools
import itertools

import numpy as np
from comparing import assert_same
from jit_helpers import Counted

import mindcore
from mindcore import Parameter, Tensor, ops
from mindcore.common import tree
from mindcore.selftest.comparing import TOLERANCES

FILE = "<random program>"
DTYPE_NAMES = ["float16", "bfloat16", "float32", "float64", "uint8", "int32", "int64"]
# Four paths are traced twice each, and once more after a change of `options`.
MOST_CALLS = 20


@functools.lru_cache(maxsize=1)
def compiled_source(source):
    return compile(source, FILE, "exec")


class Run:
    """A program with state of its own. Its data depend only on its seed."""

    def __init__(self, program, is_compiled):
        self.compiled = None
        rng = np.random.default_rng(program.seed)
        self._dials = rng.integers(0, 4, (2, 3))
        self._changes_options = rng.random() < 0.1
        self._names = {name: getattr(mindcore, name) for name in DTYPE_NAMES} | {
            "ops": ops,
            "Tensor": Tensor,
            "Parameter": Parameter,
            "count": Parameter(Tensor(0), requires_grad=False),
            "options": {"scale": 0.75},
            "near_one": lambda shape, dtype: Tensor(rng.uniform(0.5, 1.5, shape), dtype),
            "integers": lambda shape, dtype: Tensor(rng.integers(0, 7, shape), dtype),
            "bools": lambda shape: Tensor(rng.random(shape) < 0.5),
            "jit": self._jit if is_compiled else lambda function: function,
            "with_gradients": lambda f: mindcore.value_and_grad(
                f, (0, 1, 2), self._names["weights"]
            ),
            "with_slope": with_slope,
            "batched": lambda f: mindcore.vmap(f, (0, None, 0, None, 0, None)),
        }
        exec(compiled_source(program.source), self._names)
        mindcore.set_seed(program.seed)

    def _jit(self, function):
        self.compiled = Counted(function)
        return self.compiled

    def call(self, number):
        """All that can be seen after a call, by name."""
        names = self._names
        if number == 2 and self._changes_options:
            names["options"]["scale"] = 0.5
        arguments = [*names["arguments"](), Tensor(self._dials[number % 2])]
        results, _ = tree.flatten(names["run"](*arguments))
        groups = {"result": results, "argument": arguments, "weight": names["weights"]}
        seen = {f"{kind} {i}": x for kind, group in groups.items() for i, x in enumerate(group)}
        seen["count"] = names["count"]
        return {name: x.asnumpy() for name, x in seen.items()}


def with_slope(function):
    """Gradients of this are of second order. The larger first term keeps them from cancelling."""
    both = mindcore.value_and_grad(function, (0, 1))

    def sloped(*arguments):
        results, slopes = both(*arguments)
        return [x * 8 for x in results], slopes

    return sloped


def check(program):
    """Returns how often the program was traced. It is called until graphs have served it alone."""
    run = Run(program, is_compiled=True)
    found = []
    for number in itertools.count():
        found.append(run.call(number))
        traces = run.compiled.runs
        if len(found) - traces >= (2 if program.has_branches else 1):
            break
        assert number < MOST_CALLS, "it does not stay compiled"
    found[-1]["next draw"] = ops.rand(2).asnumpy()

    run = Run(program, is_compiled=False)
    expected = [run.call(number) for number in range(len(found))]
    expected[-1]["next draw"] = ops.rand(2).asnumpy()

    tolerance = max(TOLERANCES[dtype] for dtype in program.dtypes)
    for number, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        assert ours.keys() == theirs.keys(), f"call {number} returns other results"
        for name, a in ours.items():
            b = theirs[name]
            if (a.shape, a.dtype, a.tobytes()) != (b.shape, b.dtype, b.tobytes()):
                try:
                    assert_same(a, b, tolerance)
                except AssertionError as error:
                    raise AssertionError(f"call {number}, {name}: {error}") from None
    return traces
