"""Walks a graph, and gives each node to its rule."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mindcore.aot import graphs
from mindcore.aot.graphs import Graph, Node, TensorType
from mindcore.aot.to_onnx import composites, elementwise, structure, windows
from mindcore.aot.to_onnx.builder import BFLOAT16, Builder, Value
from mindcore.aot.to_onnx.decomposing import Decomposer

INEXPRESSIBLE = frozenset({"eigh", "svd"})

_PRIMITIVES = {**elementwise.RULES, **structure.RULES, **windows.RULES}
_TAKE_ANY_DTYPE = frozenset({*structure.MOVES, "where", "bitwise_and", "bitwise_or", "bitwise_xor"})
# A network in float16 stays so where its time goes. Other ops compute in float32, as ours do.
_TAKE_FLOAT16 = frozenset(
    "add sub mul div neg relu relu6 gelu tanh sigmoid softmax matmul linear conv "  # noqa: SIM905
    "conv_grad_input max_pool attention".split()
)

_decomposer = Decomposer([*_PRIMITIVES, "cast", "iota"])


def numpy_dtype(kind: TensorType) -> np.dtype[Any]:
    return BFLOAT16 if kind.dtype.name == "bfloat16" else np.dtype(kind.dtype.name)


def ops_in(graph: Graph) -> Iterator[str]:
    for node in graph.nodes:
        yield node.op
        for inner in node.graphs:
            yield from ops_in(inner)


class Translator:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._decompositions: dict[object, Graph] = {}

    def inline(self, graph: Graph, inputs: Sequence[Value]) -> list[Value]:
        """Adds the graph's nodes to the builder's present graph, and gives its outputs."""
        if self._builder.depth > graphs.MAX_NESTING:
            raise ValueError(f"branches and loops are nested more than {graphs.MAX_NESTING} deep")
        values, types = list(inputs), list(graph.inputs)
        read = {*graph.outputs, *(value for node in graph.nodes for value in node.inputs)}
        for node in graph.nodes:
            operands = [values[value] for value in node.inputs]
            needs_all = not read.isdisjoint(range(len(values) + 1, len(values) + len(node.outputs)))
            results = self._translated(node, operands, needs_all)
            if results is None:
                decomposition = self._decomposition(node, [types[value] for value in node.inputs])
                results = self.inline(decomposition, operands)
            for result, kind in zip(results, node.outputs, strict=True):
                values.append(result.cast(numpy_dtype(kind)).shaped(kind.shape))
            types += node.outputs
        return [values[value] for value in graph.outputs]

    def _translated(self, node: Node, operands: list[Value], needs_all: bool) -> list[Value] | None:
        """The outputs, perhaps of wider dtypes. None where the op must be decomposed."""
        build, kind = self._builder, node.outputs[0]
        if all(0 in output.shape for output in node.outputs):
            return self._filled(node, [0] * len(node.outputs))
        match node.op:
            case "constant":
                array = np.frombuffer(node.data, numpy_dtype(kind)).reshape(kind.shape)
                return [build.constant(array, array.dtype)]
            case "iota":
                return [build.iota(kind.shape[0])]
            case "cast":
                return [elementwise.cast(operands[0], numpy_dtype(kind))]
            case "custom_gradient":
                return operands[: len(node.outputs)]
            case "branch":
                return self._branch(node, operands)
            case "loop":
                return self._loop(node, operands)
        has_empty = any(0 in x.shape for x in operands)
        if has_empty and node.op in _PRIMITIVES and node.op not in (*structure.MOVES, "scatter"):
            return self._of_nothing(node, operands)
        if node.op not in _TAKE_ANY_DTYPE:
            keeps_half = node.op in _TAKE_FLOAT16
            operands = [
                x if keeps_half and x.dtype == np.float16 else x.widened() for x in operands
            ]
        if node.op in _PRIMITIVES:
            results = _PRIMITIVES[node.op](*operands, **node.attributes)
            return [results] if isinstance(results, Value) else list(results)
        if node.op not in composites.RULES or needs_all or has_empty:
            return None
        first = composites.RULES[node.op](*operands, **node.attributes)
        return None if first is None else [first] * len(node.outputs)  # Nobody reads the others.

    def _decomposition(self, node: Node, operands: list[TensorType]) -> Graph:
        key = node.op, tuple(operands), repr(node.attributes)
        if key not in self._decompositions:
            self._decompositions[key] = _decomposer.decompose(node, operands)
        return self._decompositions[key]

    def _filled(self, node: Node, numbers: Sequence[float]) -> list[Value]:
        pairs = zip(node.outputs, numbers, strict=True)
        return [self._builder.filled(kind.shape, x, numpy_dtype(kind)) for kind, x in pairs]

    def _of_nothing(self, node: Node, operands: list[Value]) -> list[Value]:
        """Sums, products and maxima of no elements, on which runtimes differ."""
        if node.op == "max_pool":
            return self._filled(node, [-math.inf, -1])
        if node.op in ("matmul", "conv") and len(operands) == 3:
            return [operands[2].broadcast_to(node.outputs[0].shape)]
        return self._filled(node, [int(node.op == "reduce_prod")])

    def _branch(self, node: Node, operands: list[Value]) -> list[Value]:
        build, branches = self._builder, {}
        for name, graph in zip(("then_branch", "else_branch"), node.graphs, strict=True):
            with build.subgraph():
                branches[name] = build.graph(name, [], self.inline(graph, operands[1:]))
        return build.node("If", operands[:1], list(map(numpy_dtype, node.outputs)), **branches)

    def _loop(self, node: Node, operands: list[Value]) -> list[Value]:
        build, (test, body) = self._builder, node.graphs
        initial, fixed = operands[: len(node.outputs)], operands[len(node.outputs) :]
        with build.subgraph():
            own = [build.value("/round", np.int64, ()), build.value("/goes_on", bool, ())]
            carried = [build.value("/carried", x.dtype, x.shape) for x in initial]
            updated = self.inline(body, [*carried, *fixed])
            goes_on = self.inline(test, [*updated, *fixed])[0].reshape(())
            graph = build.graph("body", [*own, *carried], [goes_on, *updated])
        no_limit = Value(build, "", np.dtype(np.int64))
        inputs = [no_limit, self.inline(test, operands)[0].reshape(()), *initial]
        return build.node("Loop", inputs, [x.dtype for x in initial], body=graph)
