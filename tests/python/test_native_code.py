"""The CPU's native loops against its interpreter. Run as a script, this prints a tier's results."""

import hashlib
import json
import os
import pathlib
import subprocess
import sys

import numpy as np
import pytest

import mindcore
from mindcore import Parameter, Tensor
from mindcore._C import ops

SEEDS = range(int(os.environ.get("MINDCORE_TEST_REGIONS", "120")))
SHAPES = [
    (1, 1, 131), (3, 5, 16), (2, 9, 17), (5, 7, 24), (3, 4, 31), (2, 33, 32), (4, 3, 45),
    (2, 150, 3), (7, 40, 8), (2, 3, 257), (1, 300, 70), (2, 20, 530), (1, 2, 4099), (1, 3, 6150),
    (67, 2, 19), (1, 2, 16900), (3, 411, 24), (2, 700, 6), (1, 150, 1100),
]  # fmt: skip
SPECIALS = np.float32([np.nan, np.inf, -np.inf, -0.0, 0.0, 1e-42, -100.0, 3e38, 0.5, 2.5])
UNARY = [
    "neg", "abs", "sign", "relu", "exp", "sqrt", "rsqrt", "tanh", "sigmoid", "erf", "floor", "ceil",
    "round", "trunc", "sin",
]  # fmt: skip
BINARY = ["add", "sub", "mul", "add", "sub", "mul", "div", "maximum", "minimum"]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
REDUCTIONS = ["reduce_sum", "reduce_sum", "reduce_sum", "reduce_max", "reduce_min", "reduce_prod"]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def operand(rng, shape, has_specials):
    """A tensor, and the view of it that broadcasts to the shape."""
    form = pick(rng, ["dense"] * 3 + ["broadcast"] * 2 + ["window", "stepped", "transposed"])
    if form == "broadcast":
        shape = tuple(pick(rng, [1, size]) for size in shape)
    a, b, c = shape
    stored, view = {
        "window": ((a, b, c + 3), lambda x: x[..., 1:-2]),
        "stepped": ((a, b, 2 * c), lambda x: x[..., ::-2]),
        "transposed": ((a, c, b), lambda x: x.transpose(0, 2, 1)),
    }.get(form, (shape, lambda x: x))
    values = rng.standard_normal(stored, np.float32) * 3
    if has_specials:
        values = np.where(rng.random(stored) < 0.02, rng.choice(SPECIALS, stored), values)
    return Tensor(values > 0 if rng.random() < 0.2 else values), view


def random_results(rng, inputs, axes):
    masks = [x for x in inputs if x.dtype == mindcore.bool_]
    floats = [x.to(mindcore.float32) for x in inputs]
    for _ in range(pick(rng, [1, 3, 8, 20, 70])):
        a, b = pick(rng, floats[-3:]), pick(rng, floats)
        kind = rng.random()
        if kind < 0.25:
            name = pick(rng, UNARY)
            # Or NaN would soon be all that there is to compare.
            a = {"sqrt": abs(a), "rsqrt": abs(a) + 1, "exp": ops.minimum(a, 9)}.get(name, a)
            floats.append(getattr(ops, name)(a))
        elif kind < 0.65:
            floats.append(getattr(ops, pick(rng, BINARY))(a, pick(rng, [b, b, b, 1.5])))
        elif kind < 0.75 or not masks:
            masks.append(
                pick(rng, [getattr(ops, pick(rng, COMPARISONS))(a, b), a.to(mindcore.bool_)])
            )
        elif kind < 0.8:
            combine = pick(rng, [ops.bitwise_and, ops.bitwise_or, ops.bitwise_xor])
            masks.append(combine(pick(rng, masks), masks[-1]))
        elif kind < 0.9 or not axes:
            floats.append(ops.where(pick(rng, masks), *pick(rng, [(a, b), (a, 0), (0, a)])))
        else:
            floats.append(getattr(ops, pick(rng, REDUCTIONS))(a, axes=axes))
    # A sum of many values joins them in one kernel, where they outnumber the registers.
    total = sum(floats[:: -pick(rng, [1, 4])])
    reduced = [getattr(ops, pick(rng, REDUCTIONS))(total, axes=axes)] if axes else []
    return [total, *reduced, *floats[-2:], *masks[-1:]]


def run_program(seed):
    rng = np.random.default_rng(seed)
    shape, axes = pick(rng, SHAPES), pick(rng, [[], [], [2], [0, 1], [0, 2], [1], [0, 1, 2]])
    operands = [operand(rng, shape, seed % 2) for _ in range(rng.integers(1, 12))]
    tensors, views = zip(*operands, strict=True)
    state = Parameter(Tensor(rng.standard_normal(shape, np.float32)))

    def program(*tensors):
        inputs = [view(x) for view, x in zip(views, tensors, strict=True)]
        total, *others = random_results(np.random.default_rng(seed), [*inputs, state * 1], axes)
        mindcore.ops.assign(state, total + state)
        return others

    results = (program if seed % 8 == 7 else mindcore.jit(program, fullgraph=True))(*tensors)
    digest = hashlib.sha256()
    for result in (state, *results):
        values = result.asnumpy()
        digest.update(np.where(values != values, np.nan, values).tobytes())  # NaNs are alike.
    return digest.hexdigest()


def generated_code():
    """The permissions of the executable mappings that no file backs."""
    rows = [line.split() for line in pathlib.Path("/proc/self/maps").read_text().splitlines()]
    return sorted({row[1] for row in rows if len(row) == 5 and "x" in row[1]})


def run_script(setting, instruction_set=""):
    variables = os.environ | {"MINDCORE_CPU_NATIVE": setting, "MINDCORE_CPU_ISA": instruction_set}
    command = [sys.executable, __file__]
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=False)


PROCESSOR_FLAGS = {"avx2": {"avx2", "fma"}, "avx512": {"avx512bw", "avx512dq", "avx512vl"}}


@pytest.mark.parametrize("isa", PROCESSOR_FLAGS)
def test_native_loops_give_the_interpreters_bits_from_pages_that_cannot_be_written(isa):
    if not PROCESSOR_FLAGS[isa] <= set(pathlib.Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"this processor lacks {isa}")
    runs = [run_script("1", isa), run_script("0", isa)]
    assert [run.returncode for run in runs] == [0, 0], runs
    native, interpreted = (json.loads(run.stdout) for run in runs)
    assert (native["code"], interpreted["code"]) == (["r-xp"], [])
    assert [i for i in SEEDS if native["digests"][i] != interpreted["digests"][i]] == []


REFUSING_HOST = """
import ctypes, sys
PR_SET_MDWE = 65  # From then on, no memory of this process may become executable.
if ctypes.CDLL(None).prctl(PR_SET_MDWE, 1, 0, 0, 0) != 0:
    sys.exit(77)
import mindcore
print((mindcore.ops.ones((30, 40)) * 2).sum().asnumpy())
"""


def test_a_host_that_refuses_executable_memory_gets_the_interpreter():
    run = subprocess.run([sys.executable, "-c", REFUSING_HOST], capture_output=True, check=False)
    if run.returncode == 77:
        pytest.skip("needs Linux 6.3")
    assert run.stdout == b"2400.0\n", run.stderr


def test_an_unknown_setting_is_refused():
    assert "MINDCORE_CPU_NATIVE must be 0 or 1, but is 'no'" in run_script("no").stderr


@pytest.mark.parametrize(
    "shape", [(4, 8), (8, 4), (3, 70), (9, 13), (37, 100), (130, 67), (300, 261)]
)
def test_transposing_copies(shape):
    values = np.arange(2 * np.prod(shape), dtype=np.float32).reshape(2, *shape)
    flipped = values.transpose(0, 2, 1)
    np.testing.assert_array_equal((Tensor(values).transpose(0, 2, 1) + 1).asnumpy(), flipped + 1)


@pytest.mark.parametrize("columns", [3, 16, 64, 1100])
@pytest.mark.parametrize("elements", [8000, 17000, 21000, 70000, 300000])
def test_column_sums_around_the_sizes_where_chunks_and_threads_set_in(elements, columns):
    values = np.random.default_rng(0).integers(-9, 9, (elements // columns, columns))
    total = Tensor(values.astype(np.float32)).sum(0)
    np.testing.assert_array_equal(total.asnumpy(), values.sum(0))


if __name__ == "__main__":
    mindcore.set_context(device_target="CPU")
    digests = [run_program(seed) for seed in SEEDS]
    print(json.dumps({"digests": digests, "code": generated_code()}))
