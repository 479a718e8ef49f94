"""Writes a model with its weights inside or, past protobuf's limit, in a file beside it."""

from __future__ import annotations

import glob
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from mindcore.aot.to_onnx.builder import element_type
from mindcore.common.atomic_file import replacing

MAX_MODEL_BYTES = 2**31 - 1
_MAX_INNER_BYTES = 1024  # Runtimes must find shapes and axes in the model itself.
_FRAMING_BYTES = 16  # at most, for a tensor's data
_PAGE_BYTES = 4096  # Aligned data can be mapped into memory.
_DIGEST_DIGITS = 16


def write(path: Path, model: Any, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Readers see the old model or the whole new one, whatever happens in between.

    That holds with two files too, as the one with the weights is named after its contents.
    """
    path = Path(os.path.realpath(path))
    tensors = [
        (
            model.graph.initializer.add(name=name, data_type=element_type(x.dtype), dims=x.shape),
            np.ascontiguousarray(x).reshape(-1).view(np.uint8).data,
        )
        for name, x in arrays.items()
    ]
    size = model.ByteSize() + sum(len(data) + _FRAMING_BYTES for _, data in tensors)
    outer = []
    for tensor, data in tensors:
        if size > MAX_MODEL_BYTES and len(data) > _MAX_INNER_BYTES:
            outer.append((tensor, data))
        else:
            tensor.raw_data = data.tobytes()
    data_path, parts = _lay_out(path, outer)
    if model.ByteSize() > MAX_MODEL_BYTES:
        raise ValueError(f"without its weights, the model takes over {MAX_MODEL_BYTES} bytes")

    outdated, is_new = _data_files_of(path) - {data_path}, not data_path.exists()
    try:
        if parts:
            with replacing(data_path) as file:
                file.writelines(parts)
        with replacing(path) as file:
            file.write(model.SerializeToString())
    except BaseException:
        if parts and is_new and data_path not in _data_files_of(path):
            data_path.unlink(missing_ok=True)
        raise
    for old in outdated:
        old.unlink(missing_ok=True)


def _lay_out(path: Path, tensors: list[tuple[Any, Any]]) -> tuple[Path, list[Any]]:
    """The data file's path and contents. The tensors are told where they lie."""
    digest, parts, offset = hashlib.sha256(), [], 0
    for tensor, data in tensors:
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="offset", value=str(offset))
        tensor.external_data.add(key="length", value=str(len(data)))
        for part in (data, bytes(-len(data) % _PAGE_BYTES)):
            digest.update(part)
            parts.append(part)
            offset += len(part)
    name = f"{path.name}.{digest.hexdigest()[:_DIGEST_DIGITS]}.data"
    for tensor, _ in tensors:
        tensor.external_data.add(key="location", value=name)
    return path.with_name(name), parts


def _data_files_of(path: Path) -> set[Path]:
    """Those that we wrote for the model that is there now."""
    found = set(path.parent.glob(f"{glob.escape(path.name)}.{'[0-9a-f]' * _DIGEST_DIGITS}.data"))
    model = path.read_bytes() if found and path.is_file() else b""
    return {x for x in found if os.fsencode(x.name) in model}
