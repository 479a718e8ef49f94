"""What a profile knows of each kernel, and how much arithmetic that kernel stands for."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple


class Operand(NamedTuple):
    """The type of a kernel's input or output."""

    dtype: str
    shape: tuple[int, ...]


class Kernel(NamedTuple):
    """A kernel, and the place in the program that launches it.

    Attributes:
        op: What the device ran, such as "matmul", or "fused" for a fused region.
        origin: The op that the program called, such as "linear". For a region, that of its end.
        fused_ops: The ops in a region, each once.
        bytes: Of all operands. An element that is broadcast counts once.
        cell: The path and the class of the innermost Cell. Empty outside any.
        file, line: The innermost place outside mindcore.
        is_backward: It differentiates the op at that place.
    """

    op: str
    origin: str
    fused_ops: tuple[str, ...]
    device: str
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    attributes: tuple[tuple[str, Any], ...]
    bytes: int
    cell: str
    file: str
    line: int
    is_backward: bool

    @property
    def name(self) -> str:
        """Such as "conv", "linear: matmul" or "softmax: reduce_max+sub+exp+reduce_sum+div"."""
        work = "+".join(self.fused_ops) or self.op
        if self.origin == "copy" and work == "cast":  # In a region, that is how a copy is written.
            return "copy"
        return work if self.origin in (work, *self.fused_ops) else f"{self.origin}: {work}"

    @property
    def flops(self) -> int:
        """Twice the multiply-adds of a product's definition, however it is computed. Else 0."""
        count = _MULTIPLY_ADDS.get(self.op)
        return 0 if count is None else 2 * count(self)


class Record(NamedTuple):
    """All launches of one kernel from one place."""

    kernel: Kernel
    calls: int
    seconds: float

    @property
    def flops(self) -> int:
        """Of all calls."""
        return self.calls * self.kernel.flops

    @property
    def bytes(self) -> int:
        """Of all calls."""
        return self.calls * self.kernel.bytes


def kernel_from(fields: tuple[Any, ...]) -> Kernel:
    """From a row of `_C.stop_profile`."""
    kernel = Kernel(*fields)
    return kernel._replace(
        inputs=tuple(map(Operand._make, kernel.inputs)),
        outputs=tuple(map(Operand._make, kernel.outputs)),
    )


def _convolution(result: Operand, weight: Operand) -> int:
    return math.prod(result.shape) * math.prod(weight.shape[1:])


def _attention(kernel: Kernel, first_input: int) -> int:
    """Both products, for the pairs of a query and a key that a causal mask leaves."""
    query, key, value = (x.shape for x in kernel.inputs[first_input : first_input + 3])
    pairs = query[-2] * key[-2]
    if dict(kernel.attributes).get("causal"):
        side = min(query[-2], key[-2])
        pairs = side * (side + 1) // 2 + (query[-2] - side) * key[-2]
    return math.prod(query[:-2]) * pairs * (query[-1] + value[-1])


def _contraction(kernel: Kernel) -> int:
    attributes = dict(kernel.attributes)
    modes = attributes["a_modes"] + attributes["b_modes"]
    sizes = kernel.inputs[0].shape + kernel.inputs[1].shape
    return math.prod(dict(zip(modes, sizes, strict=True)).values())


def _product(kernel: Kernel) -> int:
    return math.prod(kernel.outputs[0].shape) * kernel.inputs[0].shape[-1]


_MULTIPLY_ADDS: dict[str, Callable[[Kernel], int]] = {
    "matmul": _product,
    "linear": _product,
    "conv": lambda kernel: _convolution(kernel.outputs[0], kernel.inputs[1]),
    "conv_grad_input": lambda kernel: _convolution(kernel.inputs[0], kernel.inputs[1]),
    "conv_grad_weight": lambda kernel: _convolution(kernel.inputs[1], kernel.outputs[0]),
    "attention": lambda kernel: _attention(kernel, 0),
    "attention_grad": lambda kernel: 2 * _attention(kernel, 3),
    "attention_chain": lambda kernel: _attention(kernel, 0),
    "attention_chain_grad": lambda kernel: 2 * _attention(kernel, 1),
    "contract": _contraction,
}
