"""What a run was made of: a row of the HParams page, and a JSON text on the Text page."""

from __future__ import annotations

import hashlib
import json
import os
import textwrap
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from mindcore.common.tensor import Tensor
from mindcore.train.summary import events

VERSION = 1
TAG = "lineage"

Setting = bool | int | float | str

_FLOAT, _STRING = 1, 7  # the codes of dtypes
_EXACT_INTEGERS = 2**53


def plain(value: object) -> Any:
    """A tensor, an array or a path as JSON can hold it."""
    if isinstance(value, Tensor):
        value = value.asnumpy()
    if isinstance(value, np.ndarray | np.generic):
        if value.size != 1:
            return value.tolist()
        # By way of its shortest text, so that a float32 0.1 reads 0.1.
        return float(str(value.flat[0])) if value.dtype == np.float32 else value.item()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def settings(caller: str, given: Mapping[str, Any]) -> dict[str, Setting]:
    if not isinstance(given, Mapping):
        raise TypeError(f"{caller}: needs a dict of hyperparameters, but got {given!r}")
    found = {name: plain(value) for name, value in given.items()}
    for name, value in found.items():
        if not isinstance(name, str) or not isinstance(value, Setting):
            raise TypeError(
                f"{caller}: a hyperparameter is a str with a number, a bool, a str or a path, "
                f"but {name!r} has a {type(value).__name__}"
            )
    return found


def hyperparameters(values: Mapping[str, Setting]) -> events.Value:
    entries = [{"key": _valid(name), "value": _setting(value)} for name, value in values.items()]
    start = {"settings": entries, "start_time": time.time()}
    return {
        "tag": "_hparams_/session_start_info",
        "metadata": {"plugin": {"name": "hparams", "content": events.encoded("Run", start=start)}},
        "tensor": {"dtype": _FLOAT, "shape": {"axes": [{"size": 0}]}},
    }


def _setting(value: Setting) -> dict[str, Setting]:
    if isinstance(value, bool):
        return {"flag": value}
    # The page gets JSON, which has neither NaN, infinities nor long integers.
    if isinstance(value, str) or not abs(value) <= _EXACT_INTEGERS:
        return {"text": _valid(str(value))}
    return {"number": value}


def _valid(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()  # A path may be no valid Unicode.


def text(facts: Mapping[str, Any]) -> events.Value:
    def convert(value: object) -> Any:
        if (converted := plain(value)) is value:
            raise TypeError(f"add_lineage: JSON cannot hold a {type(value).__name__}")
        return converted

    fields = {"version": VERSION, **facts}
    # The page reads Markdown, and shows what is indented as it is.
    block = textwrap.indent(json.dumps(fields, indent=2, default=convert), "    ")
    return {
        "tag": TAG,
        "metadata": {"plugin": {"name": "text"}},
        "tensor": {"dtype": _STRING, "shape": {}, "strings": [block.encode()]},
    }


def of_checkpoint(path: str | os.PathLike[str]) -> dict[str, str]:
    """The digest finds the run after the file has been moved or renamed."""
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return {"checkpoint": os.path.abspath(path), "checkpoint_sha256": digest.hexdigest()}
