"""A composite as a graph of primitives, by the op's own definition in the core.

The core decomposes only for a back end. So a private one is given the op, and keeps what arrives.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mindcore import _C
from mindcore.aot import graphs
from mindcore.aot.graphs import Graph, Node, TensorType
from mindcore.common import devices
from mindcore.common import dtype as mstype


def _zeros(kind: TensorType) -> bytes:
    return bytes(math.prod(kind.shape) * kind.dtype.itemsize)


class _Result:
    """The Twin of a value of the received graph. Reading it tells which value that is."""

    def __init__(self, value: int, kind: TensorType, reads: list[int]) -> None:
        self.value, self.kind, self.reads = value, kind, reads

    def read(self) -> bytes:
        self.reads.append(self.value)
        return _zeros(self.kind)


class Decomposer:
    """It is the back end and the compiled graph of graph_back_ends.py. Nothing is computed."""

    host_ops: frozenset[str] = frozenset()

    def __init__(self, primitives: Iterable[str]) -> None:
        self.ops = dict.fromkeys(primitives, mstype.all_types)
        self._lock = threading.Lock()
        self._device: _C.Device | None = None
        self._received = Graph([], [], [])
        self._inputs: Sequence[bytearray] = ()
        self._reads: list[int] = []

    def decompose(self, node: Node, operands: list[TensorType]) -> Graph:
        """A graph from the node's operands to its outputs."""
        with self._lock:
            self._received, self._inputs = Graph([], [], []), ()
            return _C.outside_graph(lambda: self._spliced(operands, self._call(node, operands)))

    def _call(self, node: Node, operands: list[TensorType]) -> list[Any]:
        if self._device is None:  # A process has room for few back ends, so ours opens late.
            plugin = _C.graph_plugin(devices.plugin_of(devices.HOST), "ONNX", self, self._compile)
            self._device = _C.Device.open(plugin, 0)
        # No pass removes a barrier. So the operands arrive first and in order, even unused ones,
        # and no two outputs are one value.
        count, given = len(operands), len(node.outputs)
        nodes = [
            *(Node("barrier", [i], [kind], {}) for i, kind in enumerate(operands)),
            node._replace(inputs=list(range(count, 2 * count))),
            *(Node("barrier", [2 * count + i], [kind], {}) for i, kind in enumerate(node.outputs)),
        ]
        outputs = [*range(count, 2 * count), *range(2 * count + given, 2 * (count + given))]
        compiled = _C.build_graph(Graph(operands, nodes, outputs), [], count, self._device)
        tensors = [_C.moved(_C.from_buffer(_zeros(kind), *kind), self._device) for kind in operands]
        results = compiled.call(tensors)
        assert isinstance(results, list)
        return results[count:]

    def _spliced(self, operands: list[TensorType], results: list[Any]) -> Graph:
        """Puts back the constants, which the core keeps outside of a back end's graph."""
        received = self._received
        present = [i for i, kind in enumerate(operands) if 0 not in kind.shape]
        constants = list(zip(received.inputs, self._inputs, strict=True))[len(present) :]
        nodes = [
            *(Node("identity", [i], [operands[i]], {}) for i in present),
            *(Node("constant", [], [kind], {}, bytes(data)) for kind, data in constants),
            *(x._replace(inputs=[i + len(operands) for i in x.inputs]) for x in received.nodes),
        ]
        outputs, count = [], len(operands) + sum(len(node.outputs) for node in nodes)
        for result in results:
            self._reads.clear()
            elements = result.asnumpy().tobytes()
            outputs.append(self._reads[0] + len(operands) if self._reads else count)
            if not self._reads:
                kind = TensorType(result.dtype.code, result.shape)
                nodes.append(Node("constant", [], [kind], {}, elements))
                count += 1
        self._inputs = ()
        return Graph(operands, nodes, outputs)

    def _compile(self, compiled: _C.Compiled, _checkers: list[str]) -> Decomposer:
        self._received = graphs.from_tuples(_C.describe_graph(compiled)[0])
        return self

    def run(self, inputs: Sequence[bytearray], /) -> list[_Result]:
        self._inputs, graph = inputs, self._received
        types = [*graph.inputs, *(kind for node in graph.nodes for kind in node.outputs)]
        return [_Result(value, types[value], self._reads) for value in graph.outputs]

    def upload(self, _inputs: Mapping[int, bytearray], /) -> dict[int, _Result]:
        return {}

    def report(self) -> str:
        return ""
