"""Writes a graph as the function that MLSDK compiles: straight-line PyTorch from dict to dict.

Only numbers, and names from our own tables, go into the source.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from mindcore.graph_back_ends import Graph, Node, TensorType

from . import lowering

EXTREMES = "index_extremes"  # the output with the least and the greatest index of each check

_INDEXING = ("gather", "scatter")


class IndexCheck(NamedTuple):
    """The device cannot raise. So it clamps indices, and the host looks at their extremes."""

    op: str
    size: int
    wraps: bool

    def confirm(self, least: int, greatest: int) -> None:
        for index in (least, greatest):
            if not (-self.size if self.wraps else 0) <= index < self.size:
                raise IndexError(
                    f"{self.op}: index {index} is out of range for an axis of size {self.size}"
                )


@dataclasses.dataclass
class Step:
    source: str
    inputs: dict[int, tuple[str, TensorType]]  # by their positions in the graph
    outputs: list[str]
    checks: list[IndexCheck]

    def function(self, filename: str) -> Callable[..., Any]:
        names: dict[str, Any] = {**lowering.NAMES, "__name__": "step"}
        exec(compile(self.source, filename, "exec"), names)
        function: Callable[..., Any] = names["step"]
        return function

    def sample(self) -> dict[str, torch.Tensor]:
        return {
            name: torch.zeros(kind.shape, dtype=lowering.carrier(kind))
            for name, kind in self.inputs.values()
        }


def emit(graph: Graph, checkers: Sequence[str]) -> Step:
    types = list(graph.inputs)
    lines: list[str] = []
    read = set(graph.outputs)
    checks, extremes = [], []
    blamed = iter(checkers)
    for node in graph.nodes:
        operands = [types[value] for value in node.inputs]
        if node.op in _INDEXING:
            op, size = next(blamed), operands[0].shape[_integer(node, "axis")]
            if not _is_empty(operands[1]):
                checks.append(IndexCheck(op, size, bool(node.attributes["wrap"])))
                extremes.append(f"extremes(v{node.inputs[1]})")
                read.add(node.inputs[1])
        expression, used = _expression(node, operands)
        read.update(used)
        results = range(len(types), len(types) + len(node.outputs))
        lines.append(f"{_names(results)} = {expression}")
        types += node.outputs

    inputs = {i: (f"in{i}", kind) for i, kind in enumerate(graph.inputs) if i in read}
    returned = {f"out{i}": f"dense(v{value})" for i, value in enumerate(graph.outputs)}
    outputs = list(returned)
    if checks:
        returned[EXTREMES] = f"torch.stack([{', '.join(extremes)}])"
    body = [
        *(f"v{i} = inputs[{x!r}]  # {kind.dtype}{kind.shape}" for i, (x, kind) in inputs.items()),
        *lines,
        "return {",
        *(f"    {name!r}: {value}," for name, value in returned.items()),
        "}",
    ]
    return Step("\n    ".join(["def step(inputs):", *body]) + "\n", inputs, outputs, checks)


def _expression(node: Node, operands: list[TensorType]) -> tuple[str, list[int]]:
    """The node's results, and the values that they are made from."""
    kind = node.outputs[0]
    if node.op == "constant":
        value = torch.frombuffer(bytearray(node.data), dtype=lowering.carrier(kind)).item()
        return _filled(kind, value), []
    if any(map(_is_empty, operands)):
        return _without_empty_operands(node, operands)
    attributes: dict[str, object] = dict(node.attributes)
    if node.op == "cast":
        attributes["dtype"] = lowering.carrier(kind)
    call = ", ".join(
        [*(f"v{x}" for x in node.inputs), *map("{0[0]}={0[1]!r}".format, attributes.items())]
    )
    return f"{lowering.name_for(node.op, operands, kind)}({call})", node.inputs


def _without_empty_operands(node: Node, operands: list[TensorType]) -> tuple[str, list[int]]:
    """MLSDK never meets an empty tensor."""
    kind = node.outputs[0]
    present = [x for x, given in zip(node.inputs, operands, strict=True) if not _is_empty(given)]
    if node.op == "concat":
        return f"concat({_names(present)}, axis={_integer(node, 'axis')})", present
    if node.op in ("update_slice", "scatter"):
        return _names(present), present
    if node.op == "max_pool":
        return f"{_filled(kind, -math.inf)}, {_filled(node.outputs[1], -1)}", []
    neutral = _filled(kind, int(node.op == "reduce_prod"))
    if node.op in ("matmul", "conv") and len(operands) == 3:
        return f"add({neutral}, v{node.inputs[2]})", node.inputs[2:]
    return neutral, []


def _filled(kind: TensorType, value: float) -> str:
    number = repr(value) if math.isfinite(value) else f"float('{value}')"
    return f"torch.full({kind.shape}, {number}, dtype={lowering.carrier(kind)})"


def _names(values: Sequence[int]) -> str:
    return ", ".join(f"v{value}" for value in values)


def _integer(node: Node, name: str) -> int:
    value = node.attributes[name]
    assert isinstance(value, int)
    return value


def _is_empty(kind: TensorType) -> bool:
    return 0 in kind.shape
