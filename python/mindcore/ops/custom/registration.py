"""`reg_info`: the dtypes that a kernel takes, and the values of its attributes."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from mindcore import _C
from mindcore.common.dtype import Type

__all__ = ["CustomRegOp", "DataType", "custom_info_register"]

_Function = TypeVar("_Function")
_PLAIN = "DefaultFormat"


class DataType:
    """A dtype and a format, for `CustomRegOp.dtype_format`. Every tensor has the default format."""

    None_None, None_Default = ("", ""), ("", _PLAIN)
    BOOL_None, BOOL_Default = ("bool", ""), ("bool", _PLAIN)
    I8_None, I8_Default = ("int8", ""), ("int8", _PLAIN)
    I16_None, I16_Default = ("int16", ""), ("int16", _PLAIN)
    I32_None, I32_Default = ("int32", ""), ("int32", _PLAIN)
    I64_None, I64_Default = ("int64", ""), ("int64", _PLAIN)
    U8_None, U8_Default = ("uint8", ""), ("uint8", _PLAIN)
    U16_None, U16_Default = ("uint16", ""), ("uint16", _PLAIN)
    U32_None, U32_Default = ("uint32", ""), ("uint32", _PLAIN)
    U64_None, U64_Default = ("uint64", ""), ("uint64", _PLAIN)
    F16_None, F16_Default = ("float16", ""), ("float16", _PLAIN)
    BF16_None, BF16_Default = ("bfloat16", ""), ("bfloat16", _PLAIN)
    F32_None, F32_Default = ("float32", ""), ("float32", _PLAIN)
    F64_None, F64_Default = ("float64", ""), ("float64", _PLAIN)


class CustomRegOp:
    """Builds the `reg_info` of `Custom`. Each method but `get_op_info` gives the builder back."""

    def __init__(self, op_name: str = "Custom") -> None:
        self._info: dict[str, Any] = {"op_name": op_name}

    def input(
        self, index: int | None = None, name: str | None = None, param_type: str = "required"
    ) -> CustomRegOp:
        """Declare the next input."""
        return self._add("inputs", {"index": index, "name": name, "paramType": param_type})

    def output(
        self, index: int | None = None, name: str | None = None, param_type: str = "required"
    ) -> CustomRegOp:
        """Declare the next output."""
        return self._add("outputs", {"index": index, "name": name, "paramType": param_type})

    def attr(
        self,
        name: str | None = None,
        param_type: str | None = None,
        value_type: str | None = None,
        *,
        value: Any = None,
    ) -> CustomRegOp:
        """Declare an attribute. The kernel chooses the type that it reads the value as."""
        entry = {"name": name, "paramType": param_type, "type": value_type, "value": value}
        return self._add("attr", entry)

    def dtype_format(self, *args: tuple[str, str]) -> CustomRegOp:
        """Allow one combination: a `DataType` for each input, then each output."""
        return self._add("dtype_format", args)

    def target(self, target: str | None = None) -> CustomRegOp:
        """Name the `device_target` that this is about."""
        self._info["target"] = target
        return self

    def get_op_info(self) -> dict[str, Any]:
        """The `reg_info`."""
        return dict(self._info)

    def _add(self, key: str, entry: object) -> CustomRegOp:
        self._info[key] = [*self._info.get(key, ()), entry]
        return self


def custom_info_register(*reg_info: Any) -> Callable[[_Function], _Function]:
    """Decorate a function, to give it the `reg_info` that `Custom` uses by default."""

    def register(function: _Function) -> _Function:
        vars(function)["reg_info"] = reg_info
        return function

    return register


class Registered(NamedTuple):
    """One target's `reg_info`. What is empty or 0 was not said."""

    target: str
    input_count: int
    output_count: int
    combinations: list[list[str]]
    attributes: dict[str, Any]

    def check(self, label: str, inputs: Sequence[Type], outputs: Sequence[Type]) -> None:
        for what, count, given in [
            ("inputs", self.input_count, inputs),
            ("outputs", self.output_count, outputs),
        ]:
            if count not in (0, len(given)):
                raise TypeError(f"{label}: reg_info has {count} {what}, but the call {len(given)}")
        names = [dtype.name for dtype in (*inputs, *outputs)]
        if self.combinations and not any(
            len(row) == len(names) and all(x in ("", y) for x, y in zip(row, names, strict=True))
            for row in self.combinations
        ):
            raise TypeError(
                f"{label}: the inputs and outputs are {names}, "
                f"but reg_info allows only {self.combinations}"
            )


def parse(label: str, reg_info: Any) -> list[Registered]:
    if reg_info is None:
        return [Registered("", 0, 0, [], {})]
    listed = reg_info if isinstance(reg_info, list | tuple) else [reg_info]
    try:
        return [_parse_one(label, json.loads(x) if isinstance(x, str) else x) for x in listed]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise TypeError(f"{label}: reg_info is not as CustomRegOp makes it: {error!r}") from None


def _parse_one(label: str, info: dict[str, Any]) -> Registered:
    inputs, outputs = info.get("inputs", ()), info.get("outputs", ())
    rows = info.get("dtype_format", ())
    unsupported = {x.get("paramType", "required") for x in (*inputs, *outputs)} - {"required"}
    unsupported |= {layout for row in rows for _, layout in row} - {"", _PLAIN}
    if unsupported:
        raise NotImplementedError(f"{label}: reg_info cannot have {sorted(unsupported)}")
    attributes = {x["name"]: x["value"] for x in info.get("attr", ()) if x.get("value") is not None}
    combinations = [[dtype for dtype, _ in row] for row in rows]
    return Registered(info.get("target") or "", len(inputs), len(outputs), combinations, attributes)


def for_target(label: str, registered: list[Registered], device: _C.Device) -> Registered:
    for entry in registered:
        if entry.target in ("", device.target):
            return entry
    targets = [entry.target for entry in registered]
    raise ValueError(f"{label}: reg_info is for {targets}, but the inputs are on {device.name}")
