"""Tensor and mindcore.ops beside MindSpore: signatures, values, dtypes and printed forms."""

import inspect
import sys
from pathlib import Path

import numpy as np
import pytest

import mindcore as mc
from mindcore.common import tree

ms = pytest.importorskip("mindspore")

sys.path.append(str(Path(__file__).parents[1] / "python"))
from function_table import FUNCTIONS, ROWS, to_framework  # noqa: E402
from function_table.row import CHANGES_ITS_INPUT, ONLY_OURS, WITHOUT_SIGNATURE  # noqa: E402
from method_table import SHARED as METHOD_CALLS  # noqa: E402


def parameters(function):
    return [
        (p.name, p.kind, repr(p.default).replace("mindspore", "mindcore"))
        for p in inspect.signature(function).parameters.values()
    ]


@pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - ONLY_OURS - WITHOUT_SIGNATURE))
def test_signature(name):
    assert parameters(getattr(mc.ops, name)) == parameters(getattr(ms.ops, name))


def test_every_public_member_of_tensor_but_two_is_mindspores():
    members = {name for name in dir(mc.Tensor) if name[0] != "_"}
    assert members - set(dir(ms.Tensor)) == {"cpu", "musa"}


def run(framework, row):
    args, kwargs = to_framework(framework, (row.args, row.kwargs))
    if row.name in CHANGES_ITS_INPUT:
        args = framework.Parameter(args[0]), *args[1:]
    results = tree.flatten(getattr(framework.ops, row.name)(*args, **kwargs))[0]
    return [result.asnumpy() for result in results]


def numbered(rows):
    """Each row by its function's name and its place among that function's rows."""
    names = [row.name for row in rows]
    return {f"{row.name}-{names[:i].count(row.name)}": row for i, row in enumerate(rows)}


SHARED = numbered([row for row in ROWS if row.name not in ONLY_OURS])
# Each must go on failing, so that the list stays true.
NO_CPU_KERNEL = ["round-1", "isinf-1", "nonzero-1", "embedding-0", "layer_norm-0", "layer_norm-1"]
NO_CPU_KERNEL += ["conv_transpose2d-0", "conv_transpose2d-1"]
DIFFERENCES = {
    "full-1": "MindSpore truncates a float fill value to int64",
    "mean-2": "MindSpore truncates the mean of integers",
    "conv2d-1": "MindSpore's function takes pad_mode in lower case only",
    **dict.fromkeys(NO_CPU_KERNEL, "MindSpore has no CPU kernel for it"),
    **{key: row.difference for key, row in SHARED.items() if row.difference},
}


@pytest.mark.parametrize(
    "key",
    [
        pytest.param(key, marks=pytest.mark.xfail(reason=DIFFERENCES[key], strict=True))
        if key in DIFFERENCES
        else key
        for key in SHARED
    ],
)
def test_values_and_dtypes(key):
    for ours, theirs in zip(run(mc, SHARED[key]), run(ms, SHARED[key]), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


SHAPES = [(), (0,), (1,), (7,), (12,), (13,), (24,), (25,), (1000,), (1001,), (2, 0), (1, 1)]
SHAPES += [(6, 6), (7, 6), (2, 30), (40, 50), (2, 3, 4), (7, 1, 2), (8, 8, 8), (1, 3, 3, 4)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", mc.dtype.all_types, ids=str)
def test_printing(dtype, shape):
    rng = np.random.default_rng(0)
    array = np.asarray(rng.standard_normal(shape) * 10 ** rng.uniform(-1, 3, shape), np.float32)
    if not dtype.is_floating_point:
        array = np.asarray(array > 0 if dtype is mc.bool_ else array.astype(int), dtype.name)
    elif array.size > 3:
        array.flat[:3] = np.nan, -np.inf, -0.0
    ours, theirs = mc.Tensor(array, dtype), ms.Tensor(array, getattr(ms, dtype.name))
    assert repr(ours) == repr(theirs)
    assert str(ours) == str(theirs)


@pytest.mark.parametrize(
    "data",
    [True, 3, 2**63, 0.5, [1, 2.5], [True, 2], [], np.float64(1), [np.ones(2)], [np.int8(1)]],
    ids=repr,
)
def test_construction(data):
    assert repr(mc.Tensor(data)) == repr(ms.Tensor(data))


METHODS = [
    lambda x: (x.sum(), x.int().sum(1), x.sum(1, True), x.sum(axis=0, keepdims=True)),
    lambda x: (x.mean(0), x.mean(axis=1, keep_dims=True), x.var(), x.std(1, 1), x.prod(1)),
    lambda x: (x.max(), x.max(1), x.max(axis=1), x.min(0, True), x.max((0, 1))),
    lambda x: (x.argmax(), x.argmax(axis=1), x.argmin(1), x.sort(), x.argsort(), x.topk(2)),
    lambda x: (x.cumsum(), x.int().cumsum(0), x.astype("uint8").cumsum(1)),
    lambda x: (x.T, x.transpose(), x.transpose(0, 1), x.transpose((0, 1)), x.permute(1, 0)),
    lambda x: (x.flatten(), x.flatten("F"), x.view(3, 2), x.squeeze(0), x.split(2, 1)),
    lambda x: (x.gather(1, x.long()[:, :1] % 3), x.gather(x.long()[0] % 2, 0)),
    lambda x: (~x, ~(x > 1), +x, x @ x.T, x.where(x > 1, -x), x.astype(int), x.half()),
    lambda x: (x[1], x[:, ::-1], x[None, ..., 0], x[[1, 0]], x[x > 1], x[[0, 1], [2, 0]]),
]


METHODS += [lambda x, call=call: call(x, type(x)) for call, _ in METHOD_CALLS.values()]


@pytest.mark.parametrize("call", METHODS, ids=range(len(METHODS)))
def test_methods(call):
    array = np.array([[3, 1, 2], [0, 5, 4]], np.float32)
    ours, theirs = (tree.flatten(call(framework.Tensor(array))) for framework in (mc, ms))
    assert ours[1] == theirs[1]
    for mine, other in zip(ours[0], theirs[0], strict=True):
        assert (mine.shape, str(mine.dtype)) == (other.shape, str(other.dtype))
        np.testing.assert_allclose(mine.asnumpy(), other.asnumpy(), rtol=1e-6)
