"""A function in a library, with the optional functions NAMEInit and NAMEInferShape beside it."""

from __future__ import annotations

import ctypes
import numbers
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mindcore import _C
from mindcore.common import dtype as mstype
from mindcore.common.tensor import Tensor
from mindcore.ops.custom.kernel import Attributes, Operand, Shape, coded

_MOST_NUMBERS = 12  # of axes or workspaces
_Readings = tuple[tuple[bytes, bytes], ...]


class HostKernel:
    def __init__(self, library: ctypes.CDLL, files: list[Path], name: str) -> None:
        self.files = files
        self._library, self._name, self._label = library, name, f"Custom({name})"
        self._function = self._address(name)
        if not self._function:
            raise ValueError(f'{self._label}: {files[0]} has no extern "C" function {name}')
        self._has_extra = bool(self._address("mindcore_extra_make"))
        if not self._has_extra and any(self._address(name + x) for x in ("Init", "InferShape")):
            raise NotImplementedError(
                f"{self._label}: {name}Init and {name}InferShape work only in a file that was "
                "built with mindcore's custom_aot_extra.h; name the source in place of a library"
            )
        self._plain = _C.CustomKernel.make(name, self._function, 0, "")
        self._shapes: dict[object, Shape] = {}
        self._initialized: dict[object, tuple[_C.CustomKernel, list[Operand]]] = {}

    def infer_shape(self, inputs: Sequence[Tensor], attributes: Attributes) -> Shape | None:
        if not self._address(self._name + "InferShape"):
            return None
        key = _operands(inputs), _readings(self._label, attributes)
        if key not in self._shapes:
            self._shapes[key] = self._ask("InferShape", key[0], self._make_extra(key[1]))
        return self._shapes[key]

    def run(
        self, inputs: Sequence[Tensor], outputs: Sequence[Operand], attributes: Attributes
    ) -> list[Tensor]:
        if not self._has_extra:
            if attributes:
                raise ValueError(
                    f"{self._label} cannot read the attributes {[*attributes]}, because it was not "
                    "built with mindcore's custom_aot_extra.h"
                )
            return self._plain.run(inputs, coded(outputs), {})
        key = (*_operands(inputs), *outputs), _readings(self._label, attributes)
        kernel, workspaces = self._initialized.get(key) or self._initialized.setdefault(
            key, self._initialize(*key)
        )
        # As outputs that nobody reads, workspaces get their place in a graph's memory plan.
        return kernel.run(inputs, coded([*outputs, *workspaces]), {})[: len(outputs)]

    def _address(self, symbol: str) -> int:
        try:
            return ctypes.cast(self._library[symbol], ctypes.c_void_p).value or 0
        except (AttributeError, UnicodeDecodeError):  # The loader's message has the path.
            return 0

    def _initialize(
        self, operands: Sequence[Operand], readings: _Readings
    ) -> tuple[_C.CustomKernel, list[Operand]]:
        extra = self._make_extra(readings)
        sizes = self._ask("Init", operands, extra) if self._address(self._name + "Init") else ()
        kernel = _C.CustomKernel.make(self._name, self._function, extra, "")
        return kernel, [Operand(mstype.uint8, (size,)) for size in sizes]

    def _make_extra(self, readings: _Readings) -> int:
        make = self._library.mindcore_extra_make
        make.restype = ctypes.c_void_p
        keys = _array(ctypes.c_char_p, [key for key, _ in readings])
        values = _array(ctypes.c_char_p, [value for _, value in readings])
        sizes = _array(ctypes.c_int64, [len(value) for _, value in readings])
        return int(make(len(readings), keys, values, sizes))

    def _ask(self, suffix: str, operands: Sequence[Operand], extra: int) -> tuple[int, ...]:
        """The shape that InferShape gives, or the sizes of Init's workspaces."""
        ask = self._library.mindcore_extra_ask
        ask.restype = ctypes.c_char_p
        shapes = [_array(ctypes.c_int64, [*x.shape, 0]) for x in operands]
        answer, count = _array(ctypes.c_int64, [0] * _MOST_NUMBERS), ctypes.c_int(_MOST_NUMBERS)
        failure = ask(
            ctypes.c_void_p(self._address(self._name + suffix)),
            suffix == "Init",
            _array(ctypes.c_int, [len(x.shape) for x in operands]),
            _array(ctypes.c_void_p, list(map(ctypes.addressof, shapes))),
            _array(ctypes.c_char_p, [x.dtype.name.encode() for x in operands]),
            ctypes.c_void_p(extra),
            answer,
            ctypes.byref(count),
        )
        if failure is not None:
            raise RuntimeError(
                f"{self._label}: {self._name}{suffix} {failure.decode(errors='replace')}"
            )
        return tuple(answer[: count.value])


def _operands(tensors: Sequence[Tensor]) -> tuple[Operand, ...]:
    return tuple(Operand(x.dtype, x.shape) for x in tensors)


def _array(kind: Any, values: Sequence[Any]) -> Any:
    return (kind * len(values))(*values)


def _readings(label: str, attributes: Attributes) -> _Readings:
    """Each value as bytes, under the key "NAME as TYPE" for each type that it can be read as."""
    readings = []
    for name, value in attributes.items():
        if not (found := list(_readings_of(value))):
            raise TypeError(
                f"{label}: the attribute {name!r} must be a bool, a str, a number, or a list of "
                f"numbers or of such lists, but is {value!r}"
            )
        readings += [(f"{name} as {kind}".encode(), content) for kind, content in found]
    return tuple(readings)


def _readings_of(value: Any) -> Iterator[tuple[str, bytes]]:
    if isinstance(value, str):
        yield "string", value.encode()
    if isinstance(value, bool | np.bool_):
        yield "bool", bytes([bool(value)])
    for kind, dtype, family in [("int64_t", "i8", numbers.Integral), ("float", "f4", numbers.Real)]:
        if isinstance(value, family):
            yield kind, np.array(value, dtype).tobytes()
        if _is_list_of(value, family):
            yield f"vector<{kind}>", np.array(value, dtype).tobytes()
        if isinstance(value, list | tuple) and all(_is_list_of(row, family) for row in value):
            table = f"vector<vector<{kind}>>"
            yield table, np.int64(len(value)).tobytes()
            yield from ((f"{table}{i}", np.array(x, dtype).tobytes()) for i, x in enumerate(value))


def _is_list_of(value: object, family: type) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, family) for item in value)
