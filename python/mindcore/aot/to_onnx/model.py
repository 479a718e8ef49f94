"""The model of a recorded function: its inputs, weights and outputs, and their names."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from onnx import helper

from mindcore import __mindcore_version__
from mindcore.aot.stored import RANDOM, StoredGraph
from mindcore.aot.templates import Place
from mindcore.aot.to_onnx import files, translating
from mindcore.aot.to_onnx.builder import Builder, names_read_by
from mindcore.common import tree
from mindcore.common.tensor import Tensor

# Older runtimes can read what needs no newer operators. The rules mean the same in both sets.
OPSET, OPSET_WITH_ATTENTION = 20, 23


def write(stored: StoredGraph, path: Path, state: Sequence[Tensor | None]) -> None:
    """Raises ValueError for a function that ONNX cannot express."""
    _check(stored)
    graph, build, paths = stored.graph, Builder(), stored.interface.paths()
    # Weights come first, so that where two names meet it is not theirs that changes.
    values = {
        position: build.initializer(entry.name, tensor.asnumpy())
        for position, (entry, tensor) in enumerate(
            zip(stored.state, state, strict=True), len(paths)
        )
        if tensor is not None
    }
    inputs = []
    for position, kind in enumerate(graph.inputs):
        if position not in values:
            name = paths[position] if position < len(paths) else "random_state"
            values[position] = build.value(name, translating.numpy_dtype(kind), kind.shape)
            inputs.append(values[position])
    places = [values[position] for position in range(len(graph.inputs))]
    places += translating.Translator(build).inline(graph, places)

    leaves = zip(tree.paths(stored.result.structure, "output"), stored.result.leaves, strict=True)
    results = [(name, places[leaf.position]) for name, leaf in leaves if type(leaf) is Place]
    if stored.updated_inputs:
        results.append(("next_random_state", places[-1]))
    names, outputs = zip(*results, strict=True)
    body = build.graph(stored.name or "graph", inputs, outputs, names)
    opsets = [
        helper.make_opsetid("", OPSET_WITH_ATTENTION if "Attention" in build.kinds else OPSET)
    ]
    model = helper.make_model(
        body,
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="mindcore",
        producer_version=__mindcore_version__,
    )
    read = set(names_read_by(body.node))
    files.write(path, model, {name: x for name, x in build.arrays.items() if name in read})


def _check(stored: StoredGraph) -> None:
    if lacking := translating.INEXPRESSIBLE.intersection(translating.ops_in(stored.graph)):
        raise ValueError(f"ONNX cannot express {' and '.join(sorted(lacking))}")
    names = [*stored.interface.paths(), *(x.role != RANDOM and x.name for x in stored.state)]
    if changed := [names[position] for position in stored.updated_inputs if names[position]]:
        others = f" and {len(changed) - 1} more" if len(changed) > 1 else ""
        raise ValueError(
            f"it writes to `{changed[0]}`{others}, and an ONNX model keeps no state; "
            "call set_train(False), or return the new values"
        )
    if not stored.result.places():
        raise ValueError("it returns no Tensor")
