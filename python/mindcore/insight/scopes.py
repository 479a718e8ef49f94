"""A network's graph, with each op under the Cell that applied it."""

from __future__ import annotations

import collections
import re
import traceback
from collections.abc import Sequence
from typing import Any, NamedTuple

from mindcore import _C
from mindcore.aot import graphs, recording
from mindcore.capture.rehearsal import rehearse
from mindcore.common import dtype as mstype
from mindcore.common import tree
from mindcore.common.tensor import Tensor
from mindcore.insight.watching import Watcher
from mindcore.nn.cell import Cell


class ScopedNode(NamedTuple):
    name: str  # such as "Net/Dense[head]/linear"
    op: str
    inputs: list[tuple[str, int]]  # a node's name, and which of its outputs
    outputs: list[graphs.TensorType]
    attributes: dict[str, Any]


class _Marker(Watcher):
    """A traced graph lists ops in the order of the program, but does not name their Cells.

    So whenever another Cell becomes the innermost, this applies an op of its own as a mark.
    """

    def __init__(self, caller: str, network: Cell) -> None:
        super().__init__(caller, network)
        self.marked_paths: list[str] = []
        self._open_paths = [""]
        self._marks: list[Tensor] = []
        self._operand: Any = None

    def call(self, operand: Tensor, *inputs: Any) -> list[Tensor]:
        """The marks, and then the network's outputs."""
        self._operand, self.marked_paths = operand, []
        try:
            leaves, _ = tree.flatten(self.cells[""](*inputs))
            return self._marks + [x for x in leaves if isinstance(x, Tensor)]
        finally:
            self._operand, self._marks = None, []

    def before(self, cell: Cell, args: tuple[Any, ...]) -> None:
        self._open_paths.append(self.paths[id(cell)])
        self._mark()

    def after(self, cell: Cell, args: tuple[Any, ...], output: Any) -> None:
        self._open_paths.pop()
        self._mark()

    def _mark(self) -> None:
        if not _is_in_a_branch_or_loop():
            self._marks.append(-self._operand)
            self.marked_paths.append(self._open_paths[-1])

    def scope(self, path: str) -> str:
        steps = path.split(".") if path else []
        names = [self.cells[""].cls_name]
        for depth, step in enumerate(steps, 1):
            cell = self.cells.get(".".join(steps[:depth]))
            names.append(step if cell is None else f"{cell.cls_name}[{step}]")
        return "/".join(map(_plain, names)) + "/"


def _is_in_a_branch_or_loop() -> bool:
    """The ops there go into a graph of their own, which is one node of ours."""
    return any(frame.f_code is rehearse.__code__ for frame, _ in traceback.walk_stack(None))


def _plain(name: str) -> str:
    """Without the characters that mean something in a node's name."""
    return re.sub(r"[^\w.\[\]-]", "_", name)


def scoped_nodes(caller: str, network: Cell, inputs: Sequence[Any]) -> list[ScopedNode]:
    """Raises RuntimeError unless the call is one graph, as `export` does. No tensor changes."""
    marker = _Marker(caller, network)

    def construct(*arguments: Any) -> list[Tensor]:
        return marker.call(*arguments)

    construct.__name__ = network.cls_name
    operand = _C.call_beside(None, lambda *_: Tensor(0.0), *tree.flatten(list(inputs))[0])
    with marker.watching():
        stored, state = recording.record(
            caller, construct, (operand, *inputs), {}, mstype.float32, None
        )
    graph = stored.graph
    nodes: list[ScopedNode] = []
    producers: list[tuple[str, int]] = [("", 0)]  # for each value, from the marks' operand on
    taken: set[str] = set()
    counts: collections.Counter[str] = collections.Counter()

    def add(wish: str, node: graphs.Node) -> None:
        name = wish
        while name in taken:
            counts[wish] += 1
            name = f"{wish}_{counts[wish]}"
        taken.add(name)
        sources = [producers[value] for value in node.inputs]
        nodes.append(ScopedNode(name, node.op, sources, node.outputs, node.attributes))
        producers.extend((name, index) for index in range(len(node.outputs)))

    homes = {id(x): path.rpartition(".") for path, x in network.parameters_and_names()}
    first_state = len(graph.inputs) - len(state)
    for kind in graph.inputs[1:first_state]:
        add("input", graphs.Node("input", [], [kind], {}))
    for kind, tensor in zip(graph.inputs[first_state:], state, strict=True):
        path, _, name = homes.get(id(tensor), ("", "", "state"))
        op = "parameter" if id(tensor) in homes else "state"
        add(marker.scope(path) + _plain(name), graphs.Node(op, [], [kind], {}))
    scopes, scope = map(marker.scope, marker.marked_paths), marker.scope("")
    for node in graph.nodes:
        if node.inputs == [0]:
            scope = next(scopes)
            producers.append(("", 0))
        else:
            add(scope + node.op, node)
    results = graph.outputs[: len(graph.outputs) - len(stored.updated_inputs)]
    for value in results[len(marker.marked_paths) :]:
        add("output", graphs.Node("output", [value], [], {}))
    return nodes
