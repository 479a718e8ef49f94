"""A `__global__` kernel. The device's plugin compiles it, and keeps the result on disk."""

from __future__ import annotations

import math
import numbers
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mindcore import _C
from mindcore.common import dtype as mstype
from mindcore.common.tensor import Tensor
from mindcore.ops.custom.kernel import Attributes, Operand, coded

MAX_SOURCE_CHARACTERS = 16 << 20
MAX_INCLUDE_DEPTH = 64
MAX_ARGUMENTS = 12

_LAUNCH_ATTRIBUTES = ("arguments", "block", "grid")
_MOST_THREADS = 1024
_LARGEST = {"block": (1024, 1024, 64), "grid": (2**31 - 1, 65535, 65535)}

_STRING_OR_COMMENT = re.compile(
    r"""  "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | (//(?:\\\n|[^\n])*) | (/\*.*?\*/) """,
    re.DOTALL | re.VERBOSE,
)
_INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]\s*(?:/\*\*/\s*)*')
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
# The run-time compiler has no headers, but what kernels need of these is there without them.
_BUILT_IN = {"cmath", "math.h", "cstddef", "stddef.h", "cstdint", "stdint.h"} | {
    f"{vendor}{part}.h" for vendor in ("cuda", "musa") for part in ("", "_runtime")
}
# The plugin's own entry calls the kernel, so that becomes a function, with the entry's bounds.
_AS_FUNCTION = {
    "__global__": "__device__",
    "__launch_bounds__": "MC_NO_BOUNDS",
    "__grid_constant__": "",
}


class DeviceKernel:
    def __init__(self, path: Path, name: str) -> None:
        self.files: list[Path] = []
        self._label = f"Custom({name})"
        self._characters = 0
        source = self._with_headers(path, ())
        if re.search(rf"\bint\s+{name}\s*\(", source):
            raise NotImplementedError(
                f"{self._label}: in {path}, {name} is a function for the host. Name the __global__ "
                "kernel, which mindcore launches itself, and take the host's code out of the file"
            )
        if re.search(r"\bextern\s+__shared__\b", source):
            raise NotImplementedError(f"{self._label}: __shared__ arrays need a fixed size")
        source = re.sub(rf"\b(?:{'|'.join(_AS_FUNCTION)})\b", lambda x: _AS_FUNCTION[x[0]], source)
        self._kernel = _C.CustomKernel.make(name, 0, 0, "#define MC_NO_BOUNDS(...)\n" + source)

    def infer_shape(self, inputs: Sequence[Tensor], attributes: Attributes) -> None:
        return None

    def run(
        self, inputs: Sequence[Tensor], outputs: Sequence[Operand], attributes: Attributes
    ) -> list[Tensor]:
        if unknown := [name for name in attributes if name not in _LAUNCH_ATTRIBUTES]:
            raise ValueError(
                f"{self._label}: a GPU kernel has the attributes {_LAUNCH_ATTRIBUTES}, "
                f"but no {unknown[0]!r}"
            )

        def attribute(name: str, default: int) -> Sequence[Any]:
            value = attributes.get(name, default)
            if callable(value):
                value = value(*(list(x.shape) for x in inputs))
            return value if isinstance(value, tuple | list) else [value]

        size = math.prod(outputs[0].shape) if outputs else 0
        block = self._extents("block", attribute("block", 256))
        if not 0 < math.prod(block) <= _MOST_THREADS:
            raise ValueError(f"{self._label}: a block has 1 to {_MOST_THREADS} threads: {block}")
        grid = self._extents("grid", attribute("grid", -(-size // math.prod(block))))
        arguments = self._arguments(attribute("arguments", size))
        return self._kernel.run(inputs, coded(outputs), {"grid": grid, "block": block, **arguments})

    def _extents(self, name: str, given: Sequence[Any]) -> list[int]:
        if not 1 <= len(given) <= 3 or not all(
            isinstance(x, numbers.Integral) and 0 <= int(x) <= most
            for x, most in zip(given, _LARGEST[name], strict=False)
        ):
            raise ValueError(
                f"{self._label}: {name} must be 1 to 3 ints from 0 to {_LARGEST[name]}, "
                f"but is {given!r}"
            )
        return [*map(int, given), 1, 1][:3]

    def _arguments(self, given: Sequence[Any]) -> dict[str, Sequence[int]]:
        """Each one as the bits of a word, and as a dtype."""
        real = "<d", mstype.float64
        forms = [("<q", mstype.int64) if isinstance(x, numbers.Integral) else real for x in given]
        if len(given) > MAX_ARGUMENTS or not all(isinstance(x, numbers.Real) for x in given):
            raise ValueError(
                f"{self._label}: arguments must be at most {MAX_ARGUMENTS} numbers: {given!r}"
            )
        try:
            words = [struct.pack(form, x) for (form, _), x in zip(forms, given, strict=True)]
        except struct.error:
            raise ValueError(f"{self._label}: an argument is too large: {given!r}") from None
        return {
            "arguments": [int.from_bytes(word, "little", signed=True) for word in words],
            "argument_dtypes": [dtype.code for _, dtype in forms],
        }

    def _with_headers(self, path: Path, including: tuple[Path, ...]) -> str:
        """The file's text with that of its own headers, so that the plugin's cache sees them."""
        path = path.resolve()
        if path in including:
            return ""
        text = path.read_text("utf-8-sig", errors="replace")
        self._characters += len(text)
        if self._characters > MAX_SOURCE_CHARACTERS or len(including) > MAX_INCLUDE_DEPTH:
            raise ValueError(
                f"{self._label}: with {path}, the source has more than {MAX_SOURCE_CHARACTERS} "
                f"characters, or headers nest more than {MAX_INCLUDE_DEPTH} deep"
            )
        if path not in self.files:
            self.files.append(path)
        text, is_once = _ONCE.subn("", _STRING_OR_COMMENT.sub(_without_comment, text))
        shown = re.sub(r"[^\w ./+-]", "?", str(path))
        lines = [f'#line 1 "{shown}"']
        for number, line in enumerate(text.split("\n"), 1):
            found = _INCLUDE.fullmatch(line)
            if found and found[1] == '"' and (header := path.parent / found[2]).is_file():
                lines.append(self._with_headers(header, (*including, path)))
                lines.append(f'#line {number + 1} "{shown}"')
            else:
                lines.append("" if found and found[2] in _BUILT_IN else line)
        if is_once:
            guard = f"MC_INCLUDED_{self.files.index(path)}"
            lines = [f"#ifndef {guard}", f"#define {guard}", *lines, "#endif"]
        return "\n".join(lines)


def _without_comment(found: re.Match[str]) -> str:
    """Lines keep their numbers."""
    breaks = "\n" * found[0].count("\n")
    return breaks if found[1] else f"/*{breaks}*/" if found[2] else found[0]
