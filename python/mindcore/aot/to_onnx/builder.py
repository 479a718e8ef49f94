"""Collects ONNX nodes. Rules make them through the methods and operators of Value."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray
from onnx import helper

Ints = Sequence[int]
Rule = Callable[..., Any]  # from an op's inputs and attributes to its output or outputs

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)

# ONNX has few operators for these dtypes, and runtimes have fewer. The wider one holds each value.
_WIDER = {
    **dict.fromkeys(("float16", "bfloat16"), "float32"),
    **dict.fromkeys(("bool", "int8", "int16", "uint8", "uint16"), "int32"),
    "uint32": "int64",
}


def element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _operator(kind: str, dtype: DTypeLike | None = None) -> Callable[[Value, Any], Value]:
    return lambda self, other: self.op(kind, other, dtype=dtype)


@dataclasses.dataclass(frozen=True, eq=False)
class Value:
    builder: Builder
    name: str
    dtype: np.dtype[Any]
    known_shape: tuple[int, ...] | None = None  # A rule's inputs have one.
    unexpanded: Value | None = None  # what it is a broadcast of

    __add__ = _operator("Add")
    __sub__ = _operator("Sub")
    __mul__ = _operator("Mul")
    __truediv__ = _operator("Div")
    __lt__ = _operator("Less", bool)
    __le__ = _operator("LessOrEqual", bool)
    __gt__ = _operator("Greater", bool)
    __ge__ = _operator("GreaterOrEqual", bool)
    equals = _operator("Equal", bool)

    def __and__(self, other: Any) -> Value:
        return self.op("And" if self.dtype == bool else "BitwiseAnd", other)

    def __or__(self, other: Any) -> Value:
        return self.op("Or" if self.dtype == bool else "BitwiseOr", other)

    def __xor__(self, other: Any) -> Value:
        return self.op("Xor" if self.dtype == bool else "BitwiseXor", other)

    def __invert__(self) -> Value:
        return self.op("Not")

    @property
    def shape(self) -> tuple[int, ...]:
        assert self.known_shape is not None
        return self.known_shape

    @property
    def is_float(self) -> bool:
        return self.dtype.kind not in "biu"

    def op(
        self, kind: str, *others: Any, dtype: DTypeLike | None = None, **attributes: Any
    ) -> Value:
        """A node's only output, which has our dtype unless another is given."""
        inputs = [self, *map(self.operand, others)]
        dtypes = [self.dtype if dtype is None else dtype]
        return self.builder.node(kind, inputs, dtypes, **attributes)[0]

    def operand(self, other: Any) -> Value:
        """A number becomes a constant of our dtype, and a sequence one of Int64."""
        if isinstance(other, Value):
            return other
        return self.builder.constant(other, np.int64 if np.ndim(other) else self.dtype)

    def shaped(self, shape: Ints | None) -> Value:
        return dataclasses.replace(self, known_shape=None if shape is None else tuple(shape))

    def cast(self, dtype: DTypeLike) -> Value:
        if self.dtype == np.dtype(dtype):
            return self
        return self.op("Cast", dtype=dtype, to=element_type(dtype)).shaped(self.known_shape)

    def widened(self) -> Value:
        return self.cast(_WIDER.get(self.dtype.name, self.dtype))

    def signed(self) -> Value:
        """For ops that are blind to the sign, UInt64's bits travel as Int64."""
        return self.cast(np.int64) if self.dtype == np.uint64 else self.widened()

    def is_nan(self) -> Value:
        return self.op("IsNaN", dtype=bool)

    def reshape(self, shape: Ints) -> Value:
        return self if self.known_shape == tuple(shape) else self.op("Reshape", shape).shaped(shape)

    def transpose(self, permutation: Ints) -> Value:
        if list(permutation) == sorted(permutation):
            return self
        shape = self.known_shape and [self.shape[axis] for axis in permutation]
        return self.op("Transpose", perm=permutation).shaped(shape)

    def broadcast_to(self, shape: Ints) -> Value:
        if self.known_shape == tuple(shape):
            return self
        source = self.widened() if self.dtype == BFLOAT16 else self
        expanded = source.op("Expand", shape).cast(self.dtype).shaped(shape)
        return dataclasses.replace(expanded, unexpanded=self if self.known_shape else None)


def where(condition: Value, a: Value | float, b: Value | float) -> Value:
    """One of the two may be a number."""
    like = a if isinstance(a, Value) else b
    assert isinstance(like, Value)
    first, second = (like.operand(x).signed() for x in (a, b))
    return condition.op("Where", first, second, dtype=first.dtype).cast(like.dtype)


class Builder:
    def __init__(self) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}  # the initializers, which all subgraphs see
        self.kinds: set[str] = set()
        self.depth = 0
        self._nodes: list[Any] = []
        self._names = {""}  # To ONNX, no name means no input.
        self._numbers = itertools.count()
        self._constants: dict[object, Value] = {}

    def unique(self, name: str) -> str:
        candidate = name
        while candidate in self._names:
            candidate = f"{name}_{next(self._numbers)}"
        self._names.add(candidate)
        return candidate

    def value(self, name: str, dtype: DTypeLike, shape: tuple[int, ...] | None = None) -> Value:
        return Value(self, self.unique(name), np.dtype(dtype), shape)

    def initializer(self, name: str, array: NDArray[Any]) -> Value:
        value = self.value(name, array.dtype, array.shape)
        self.arrays[value.name] = array
        return value

    def constant(self, elements: Any, dtype: DTypeLike) -> Value:
        array = np.asarray(elements, dtype)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            self._constants[key] = self.initializer("/constant", array)
        return self._constants[key]

    def filled(self, shape: Ints, number: float, dtype: DTypeLike) -> Value:
        if 0 in shape:
            return self.constant(np.empty(shape, dtype), dtype)
        return self.constant(number, dtype).broadcast_to(shape)

    def iota(self, size: int) -> Value:
        return self.constant(0, np.int64).op("Range", size, 1).shaped([size])

    def node(
        self, kind: str, inputs: Sequence[Value], dtypes: Sequence[DTypeLike], **attributes: Any
    ) -> list[Value]:
        outputs = [self.value(f"/{kind}", dtype) for dtype in dtypes]
        self._append(kind, [x.name for x in inputs], [x.name for x in outputs], **attributes)
        return outputs

    def _append(self, kind: str, inputs: list[str], outputs: list[str], **attributes: Any) -> None:
        self.kinds.add(kind)
        self._nodes.append(helper.make_node(kind, inputs, outputs, outputs[0], **attributes))

    @contextlib.contextmanager
    def subgraph(self) -> Iterator[None]:
        """Meanwhile nodes go to a graph of their own, which `graph` gives."""
        outer, self._nodes = self._nodes, []
        self.depth += 1
        yield
        self.depth -= 1
        self._nodes = outer

    def graph(
        self,
        name: str,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        names: Sequence[str] = (),
    ) -> Any:
        """A GraphProto of the nodes that the outputs need."""
        names = names or ["/result"] * len(outputs)
        results = [self.value(n, x.dtype, x.shape) for n, x in zip(names, outputs, strict=True)]
        for output, result in zip(outputs, results, strict=True):
            self._append("Identity", [output.name], [result.name])
        needed, nodes = {x.name for x in results}, []
        for node in reversed(self._nodes):
            if not needed.isdisjoint(node.output):
                needed.update(names_read_by([node]))
                nodes.append(node)
        taken, given = (
            [helper.make_tensor_value_info(x.name, element_type(x.dtype), x.shape) for x in values]
            for values in (inputs, results)
        )
        return helper.make_graph(nodes[::-1], name, taken, given)


def names_read_by(nodes: Sequence[Any]) -> Iterator[str]:
    for node in nodes:
        yield from node.input
        for attribute in node.attribute:
            yield from names_read_by(attribute.g.node)
