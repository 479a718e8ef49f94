"""What the option `float_dtype` does to a graph."""

from __future__ import annotations

from mindcore.aot.graphs import Graph, Node, TensorType
from mindcore.common import dtype as mstype

FLOAT_DTYPES = {"float": mstype.float32, "half": mstype.float16, "bfloat16": mstype.bfloat16}

# The ops that gain from a half type, each with the inputs that must stay as they are.
PRODUCTS: dict[str, tuple[int, ...]] = {
    "matmul": (),
    "linear": (),
    "contract": (),
    "conv": (),
    "conv_grad_input": (),
    "conv_grad_weight": (),
    "attention": (),
    "attention_grad": (2,),  # the log-sum-exp
}


def named(caller: str, name: object) -> mstype.Type:
    if not isinstance(name, str) or name not in FLOAT_DTYPES:
        raise ValueError(
            f"{caller}: float_dtype must be one of {tuple(FLOAT_DTYPES)}, but is {name!r}"
        )
    return FLOAT_DTYPES[name]


def lower(graph: Graph, dtype: mstype.Type) -> Graph:
    """Float32 products take their operands in `dtype`, and their results are widened again."""
    if dtype is mstype.float32:
        return graph
    types, nodes = list(graph.inputs), []
    renamed = list(range(len(types)))  # for each of the old graph's values

    def append(node: Node) -> range:
        nodes.append(node)
        types.extend(node.outputs)
        return range(len(types) - len(node.outputs), len(types))

    def cast(value: int, code: int) -> int:
        if types[value].code == code:
            return value
        return append(Node("cast", [value], [types[value]._replace(code=code)], {"dtype": code}))[0]

    for node in graph.nodes:
        inputs = [renamed[value] for value in node.inputs]
        if node.op not in PRODUCTS or node.outputs[0].dtype is not mstype.float32:
            inner = tuple(lower(graph, dtype) for graph in node.graphs)
            renamed += append(node._replace(inputs=inputs, graphs=inner))
            continue
        inputs = [
            value if position in PRODUCTS[node.op] else cast(value, dtype.code)
            for position, value in enumerate(inputs)
        ]
        outputs = [TensorType(dtype.code, kind.shape) for kind in node.outputs]
        if node.op == "attention":
            outputs[1] = node.outputs[1]  # the log-sum-exp again
        results = append(node._replace(inputs=inputs, outputs=outputs))
        renamed += [cast(value, mstype.float32.code) for value in results]
    return Graph(graph.inputs, nodes, [renamed[value] for value in graph.outputs])
