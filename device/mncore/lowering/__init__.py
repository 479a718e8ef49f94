"""What each primitive means in basic PyTorch ops. docs/device-api.md defines the primitives.

A function takes its op's inputs and attributes. It looks at shapes and dtypes, never at values.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch

from mindcore.common import dtype as mstype
from mindcore.graph_back_ends import TensorType

from . import elementwise, structure, unsigned, windows

OPS = {**elementwise.OPS, **structure.OPS, **windows.OPS}
# All that an emitted step may name.
NAMES = {
    **OPS,
    **{f"unsigned_{op}": function for op, function in unsigned.OPS.items()},
    "float_to_unsigned": unsigned.from_float,
    "dense": structure.dense,
    "extremes": structure.extremes,
    "torch": torch,
}

_NATIVE = frozenset(mstype.all_types) - {mstype.uint16, mstype.uint32, mstype.uint64}
DTYPES = {op: _NATIVE | {mstype.uint64} if op in unsigned.SUPPORTED else _NATIVE for op in OPS}


def carrier(kind: TensorType) -> torch.dtype:
    """PyTorch has next to no ops on uint64, so its bits travel as int64."""
    dtype: torch.dtype = getattr(torch, kind.dtype.name.replace("uint64", "int64"))
    return dtype


def name_for(op: str, operands: Sequence[TensorType], result: TensorType) -> str:
    if op == "cast" and result.dtype is mstype.uint64 and operands[0].dtype.is_floating_point:
        return "float_to_unsigned"
    is_unsigned = op in unsigned.OPS and operands[0].dtype.name == "uint64"
    return f"unsigned_{op}" if is_unsigned else op
