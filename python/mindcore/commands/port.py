"""Turn a CUDA kernel for `ops.Custom` into MUSA source, and list what is left to do by hand."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path
from typing import NamedTuple

MOST_BYTES = 2**24

# Comments and literals come first, so that nothing inside them counts as code.
_TOKEN = re.compile(
    r"""
      //(?:\\\r?\n|[^\n])* | /\*.*?(?:\*/|\Z)
    | (?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)
    | "(?:\\.|[^"\\\n])*"? | '(?:\\.|[^'\\\n])*'? | \d(?:'?\w)*
    | \#[ \t]*include[ \t]*[<"](?P<header>[^<>"\n]{1,255})[>"]
    | (?P<lanes>threadIdx\.x\s*(?:[%/]\s*32|&\s*(?:31|0x1[fF])|>>\s*5)[uU]?\b)
    | (?P<name>[A-Za-z_]\w*|<<<)
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)

_WARPS = "it assumes warps of 32 threads, but they have 128 on the S80, S3000 and S4000"
_NO_HEADERS = "renamed, but ops.Custom promises no system headers"

# (pattern of a whole name, what it becomes, what is left to do). The first that matches counts.
_Rule = tuple[str, str | None, str | None]
_NAMES: tuple[_Rule, ...] = (
    (r"__CUDA_ARCH__", "__MUSA_ARCH__", "renamed, but its values are 210, 220 and 310"),
    (r"__CUDACC(_RTC)?__", r"__MUSACC\1__", None),
    (r"(__)?nv_bfloat16(2?)", r"\1mt_bfloat16\2", None),
    (r"(make_)?cu((?:Float|Double)?Complex)", r"\1mu\2", None),
    (r"cuda([A-Z]\w*)", r"musa\1", "renamed, but ops.Custom runs no host code"),
    (r"curand(\w*)", r"murand\1", None),
    (r"asm|__asm|__asm__", None, "MUSA has no PTX"),
    (r"<<<", None, "ops.Custom launches the kernel itself"),
    (r"__(shfl|ballot|match|reduce)\w*|__(any|all)(_sync)?|__activemask|__syncwarp", None, _WARPS),
    (r"nvcuda|wmma", None, "MUSA's tensor cores have another interface"),
    (r"double", None, "the S80 and S3000 have no float64"),
    (
        r"cuda|cu[A-Z]\w*|cu(blas|dnn|fft|solver|sparse)\w*|_*(CUDA|CUBLAS|CUDNN)\w*|__nv\w*",
        None,
        "no MUSA name is known for it",
    ),
)
_HEADERS: tuple[_Rule, ...] = (
    (r"cuda(|_runtime)\.h", r"musa\1.h", None),
    (r"cuda(_fp16|_bf16|_runtime_api|_pipeline)\.h", r"musa\1.h", _NO_HEADERS),
    (r"cu(Complex|rand|rand_kernel)\.h", r"mu\1.h", _NO_HEADERS),
    (
        r"(cuda|cub/|cublas|cudnn|cutlass/|cute/|thrust/|nv|cooperative_groups).*|mma\.h",
        None,
        "no MUSA header is known that MTRTC can compile in its place",
    ),
    (r".*\.cuh?", None, "that file needs porting too"),
)
_RULES = {"name": _NAMES, "header": _HEADERS, "lanes": ((r"(?s).*", None, _WARPS),)}


class Leftover(NamedTuple):
    line: int
    text: str
    cause: str


def translate(source: str) -> tuple[str, list[Leftover]]:
    """The MUSA source, in which lines keep their numbers, and what still needs a person."""
    leftovers: dict[Leftover, None] = {}
    line, counted = 1, 0

    def translated(token: re.Match[str]) -> str:
        nonlocal line, counted
        kind = token.lastgroup
        for pattern, replacement, cause in _RULES.get(kind or "", ()):
            if kind is None or not (found := re.fullmatch(pattern, token[kind])):
                continue
            if cause is not None:
                line, counted = line + source.count("\n", counted, token.start()), token.start()
                leftovers[Leftover(line, " ".join(found[0].split()), cause)] = None
            before, after = token.span(kind)
            new = found[0] if replacement is None else found.expand(replacement)
            return source[token.start() : before] + new + source[after : token.end()]
        return token[0]

    return _TOKEN.sub(translated, source), list(leftovers)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="a CUDA file of up to 16 MiB")
    parser.add_argument("-o", "--output", type=Path, help="by default, the same name with .mu")
    parser.add_argument("--force", action="store_true", help="replace the output if it exists")
    parser.epilog = "The status is 1 if something is left to do, and 2 if nothing was written."
    parser.set_defaults(refuse=parser.error)


def run(arguments: argparse.Namespace) -> int:
    source: Path = arguments.source
    try:
        with source.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES or b"\0" in content:
            arguments.refuse(f"{source} is not a text file of up to 16 MiB")
        output: Path = arguments.output or source.with_suffix(".mu")
        if output.exists() and output.samefile(source):
            arguments.refuse(f"{output} is the source itself; name another file with -o")
        # Latin-1 gives back every byte, whatever the encoding of the comments.
        ported, leftovers = translate(content.decode("latin-1"))
        with output.open("wb" if arguments.force else "xb") as result:
            result.write(ported.encode("latin-1"))
    except FileExistsError as error:
        arguments.refuse(f"{error.filename} exists; --force replaces it")
    except OSError as error:
        arguments.refuse(str(error))
    for line, text, cause in leftovers:
        print(f"{output}:{line}: {text}: {cause}", file=sys.stderr)
    print(f"wrote {output}; left to do by hand: {len(leftovers) or 'nothing'}")
    return int(bool(leftovers))
