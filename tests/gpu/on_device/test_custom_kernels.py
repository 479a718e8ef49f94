"""ops.Custom with __global__ kernels."""

import os
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from jit_helpers import floats, launches, listed, warm

import mindcore as mc
from mindcore import Tensor, ops

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples/custom_kernel"

TILES = """
#include <cstdint>
#include <cuda_runtime.h>

// Transposes and scales a matrix through shared memory.
extern "C" __global__ void __launch_bounds__(8 * (2 + 2))
Transpose(const float* __restrict__ x, float* y, int rows, int64_t columns, float scale) {
  __shared__ float tile[4][8];
  const int row = blockIdx.y * 4, column = blockIdx.x * 8;
  if (row + threadIdx.y < rows && column + threadIdx.x < columns)
    tile[threadIdx.y][threadIdx.x] = x[(row + threadIdx.y) * columns + column + threadIdx.x];
  __syncthreads();
  const int thread = threadIdx.y * 8 + threadIdx.x, i = thread % 4, j = thread / 4;
  if (row + i < rows && column + j < columns) y[(column + j) * rows + row + i] = tile[i][j] * scale;
}
"""
SCALE = """
template <typename T, typename Factor>
__global__ void Scale(const T* x, T* y, bool* is_negative, size_t size, Factor factor) {
  static_assert(sizeof(Factor) == sizeof(Wide<T>));
  for (size_t i = thread_in_grid(); i < size; i += threads_in_grid()) {
    y[i] = narrow<T>(widen(x[i]) * factor);
    is_negative[i] = widen(x[i]) < 0;
  }
}
"""
VALUE = "__global__ void Value(float* y, int) { if (threadIdx.x == 0) *y = VALUE; }\n"


def first(x, *_):
    return x


@pytest.fixture
def kernel(tmp_path):
    def make(name, source, out_shape=first, out_dtype=first, bprop=None, **attributes):
        path = tmp_path / 'a "kernel\\.cu'
        path.write_text(source)
        op = ops.Custom(f"{path}:{name}", out_shape, out_dtype, "aot", bprop)
        for item in attributes.items():
            op.add_prim_attr(*item)
        return op

    return make


@pytest.fixture
def cube(kernel):
    source = re.search(r"```cuda\n(.*?)```", (ROOT / "docs/custom.md").read_text(), re.S)[1]
    return kernel("Cube", source, bprop=lambda x, _, dout: (3 * x * x * dout,))


def test_the_docs_under_every_transform(cube, tmp_path):
    a = np.arange(600, dtype=np.float32).reshape(2, 300) % 17
    x = Tensor(a)
    for function in (cube, mc.jit(cube), mc.vmap(cube)):
        assert listed(function(x.T[:3])) == (a.T[:3] ** 3).tolist()
        assert listed(function(x)) == (a**3).tolist()
    for function in (mc.grad(cube), mc.grad(mc.jit(cube)), mc.jit(mc.grad(cube))):
        assert listed(warm(function, x)) == (3 * a * a).tolist()
    assert cube(x[:0]).shape == (0, 300)
    assert launches(tmp_path / "graphs", cube, x)[0] == ["custom"]


def test_a_replayed_graph(cube):
    chain = mc.jit(lambda x: cube(cube(x) + 1) - cube(x + 1))
    for value in range(8):
        assert listed(chain(floats(value % 3))) == [
            ((value % 3) ** 3 + 1) ** 3 - (value % 3 + 1) ** 3
        ]


def test_the_example(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["leaky.py", os.environ["MINDCORE_TEST_DEVICE"]])
    runpy.run_path(str(EXAMPLE / "leaky.py"))
    assert capsys.readouterr().out == "[-1. 20.] [0.1 1. ]\n"


def test_a_launch_of_two_dimensions_with_arguments(kernel):
    transpose = kernel(
        "Transpose",
        TILES,
        lambda x: x[::-1],
        block=(8, 4),
        grid=lambda x: (-(-x[1] // 8), -(-x[0] // 4)),
        arguments=lambda x: (*x, 0.5),
    )
    for shape in [(5, 11), (9, 3)]:
        a = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        assert listed(transpose(Tensor(a))) == (a.T / 2).tolist()


@pytest.mark.parametrize(("dtype", "factor"), [(mc.float16, 1.5), (mc.float64, 0.1)], ids=str)
def test_dtypes_and_several_outputs(kernel, dtype, factor):
    attributes = {"grid": 1, "block": 2, "arguments": (3, factor)}
    scale = kernel("Scale", SCALE, lambda x: (x, x), lambda x: (x, mc.bool_), **attributes)
    y, is_negative = scale(Tensor([1, -2, 4], dtype))
    assert (y.dtype, listed(y)) == (dtype, [factor, -2 * factor, 4 * factor])
    assert listed(is_negative) == [False, True, False]


def test_headers_are_part_of_the_source(kernel, tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "outer.h").write_text('#include "inner/once.h" // why\n#define VALUE kValue\n')
    (tmp_path / "stop.h").write_text("*/ #error")
    source = '#include "outer.h"\n#include "inner/once.h"\n/*\n#include "stop.h"\n*/\n' + VALUE
    kernel("Value", source)
    for value in (1, 22):
        header = f'#pragma once\n#include "../outer.h"\nconstexpr int kValue = {value};'
        (tmp_path / "inner/once.h").write_text(header)
        (path,) = tmp_path.glob("*.cu")
        assert ops.Custom(f"{path}:Value", (), mc.float32, "aot")().item() == value


def test_compiler_errors_name_the_user_s_line(kernel, tmp_path):
    (tmp_path / "empty.h").write_text("\n\n\n")
    with pytest.raises(RuntimeError, match=r"(?s)kernel\?\.cu[:(]4\b.*VALUE"):
        kernel("Value", '#include "empty.h"\n/*\n*/\n' + VALUE, (), mc.float32)()
    with pytest.raises(RuntimeError, match="the call of Value"):
        kernel("Value", "#define VALUE 1\n" + VALUE, (), mc.int32)()


@pytest.mark.parametrize(
    ("source", "attributes", "error", "message"),
    [
        ('extern "C" int Value(int n) {}', {}, NotImplementedError, "a function for the host"),
        ("extern __shared__ float x[];", {}, NotImplementedError, "need a fixed size"),
        (VALUE, {"blocks": 1}, ValueError, "but no 'blocks'"),
        (VALUE, {"block": (64, 32)}, ValueError, "1 to 1024 threads"),
        (VALUE, {"block": 0}, ValueError, "1 to 1024 threads"),
        (VALUE, {"grid": (1, 65536)}, ValueError, "grid must be 1 to 3 ints"),
        (VALUE, {"grid": 1.5}, ValueError, "grid must be 1 to 3 ints"),
        (VALUE, {"arguments": ["1); //"]}, ValueError, "at most 12 numbers"),
        (VALUE, {"arguments": 2**63}, ValueError, "too large"),
    ],
)
def test_bad_input(kernel, source, attributes, error, message):
    with pytest.raises(error, match=message):
        kernel("Value", source, (), mc.float32, **attributes)()


def test_headers_nest_only_so_deep(kernel, tmp_path):
    for i in range(70):
        (tmp_path / f"{i}.h").write_text(f'#include "{i + 1}.h"')
    with pytest.raises(ValueError, match="nest more than 64 deep"):
        kernel("Value", '#include "0.h"')(floats(1))


def test_a_function_for_the_cpu_follows_its_inputs():
    leaky = ops.Custom(f"{EXAMPLE}/leaky.cc:Leaky", first, first, "aot")
    x = floats(-10)
    with pytest.raises(NotImplementedError, match="Leaky is a function for the CPU, but"):
        leaky(x, x)
    assert listed(leaky(x.to("CPU"), 5.0)) == [0.5]
