"""`mindcore.summary`: a table of a network's layers."""

from __future__ import annotations

import dataclasses
from typing import Any

from mindcore import _C
from mindcore.common import seed, tree
from mindcore.common.tensor import Tensor
from mindcore.insight.watching import Watcher
from mindcore.nn.cell import Cell
from mindcore.nn.wrap.skipping import Snapshot


@dataclasses.dataclass
class Layer:
    """A Cell of the network.

    Attributes:
        path: As in `cells_and_names`.
        kind: The name of its class.
        parameters: The elements of its Parameters, and of those of the Cells beneath it.
        calls: How often it was called.
        output_shapes: Of the Tensors that its first call gave.
    """

    path: str
    kind: str
    parameters: int
    calls: int = 0
    output_shapes: list[tuple[int, ...]] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(repr=False)
class NetworkSummary:
    """It prints as a table. The totals count a shared Parameter once."""

    layers: list[Layer]
    parameters: int
    trainable_parameters: int
    parameter_bytes: int

    def __repr__(self) -> str:
        rows = [("layer", "output", "parameters", "calls"), *map(_row, self.layers)]
        aligners = str.ljust, str.ljust, str.rjust, str.rjust
        columns = [
            [align(text, width) for text in column]
            for align, column in zip(aligners, zip(*rows, strict=True), strict=True)
            for width in [max(map(len, column))]
        ]
        totals = (
            f"{self.parameters:,} parameters, {self.trainable_parameters:,} of them trainable, "
            f"in {self.parameter_bytes:,} bytes"
        )
        return "\n".join([*map("  ".join, zip(*columns, strict=True)), totals])


def _row(layer: Layer) -> tuple[str, str, str, str]:
    steps = layer.path.split(".")
    name = f"{'  ' * len(steps)}{steps[-1]} ({layer.kind})" if layer.path else layer.kind
    shapes = ", ".join(map(str, layer.output_shapes))
    return name, shapes, f"{layer.parameters:,}", str(layer.calls)


class _ShapeWatcher(Watcher):
    def __init__(self, network: Cell) -> None:
        super().__init__("summary", network)
        self.layers = {
            id(cell): Layer(path, cell.cls_name, sum(x.size for x in cell.get_parameters()))
            for path, cell in self.cells.items()
        }

    def before(self, cell: Cell, args: tuple[Any, ...]) -> None:
        self.layers[id(cell)].calls += 1

    def after(self, cell: Cell, args: tuple[Any, ...], output: Any) -> None:
        if (layer := self.layers[id(cell)]).calls == 1:
            leaves, _ = tree.flatten(output)
            layer.output_shapes = [x.shape for x in leaves if isinstance(x, Tensor)]


def summary(network: Cell, /, *inputs: Any, **kwargs: Any) -> NetworkSummary:
    """Each Cell's output shapes and parameter count, from one call with these arguments.

    The result prints as a table. Parameters and mindcore's random state stay as they are.
    """
    _C.stop_tracing("it calls summary")
    watcher = _ShapeWatcher(network)
    parameters = list(network.get_parameters())
    before = Snapshot([*parameters, seed.generator.state_here()])
    # In a capture, jit is bypassed, so that no cached graph hides a Cell from the hooks.
    capture = _C.Capture([], lambda reason: None)
    capture.stores_writes = False
    try:
        with watcher.watching():
            network(*inputs, **kwargs)
    finally:
        if capture.is_recording:  # Tensors that the network has kept need their values.
            capture.run_eagerly()
        before.restore()  # If it read a value on the host, the rest of it ran eagerly.
    return NetworkSummary(
        list(watcher.layers.values()),
        sum(x.size for x in parameters),
        sum(x.size for x in parameters if x.requires_grad),
        sum(x.size * x.dtype.itemsize for x in parameters),
    )
