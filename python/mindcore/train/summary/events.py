"""Turns arrays into the records of an event file."""

from __future__ import annotations

import functools
import io
import struct
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mindcore.common import proto_text
from mindcore.insight.scopes import ScopedNode

FILE_VERSION = "brain.Event:2"

_SOURCE = Path(__file__).with_name("event.proto")
_BUCKETS = 30

Value = dict[str, Any]  # the fields of that message


def record(**fields: Any) -> bytes:
    """An Event of this moment, with its length and checksums."""
    data = encoded("Event", wall_time=time.time(), **fields)
    length = struct.pack("<Q", len(data))
    return length + checksum(length) + data + checksum(data)


def encoded(kind: str, **fields: Any) -> bytes:
    data: bytes = proto_text.new_message(_SOURCE, kind, **fields).SerializeToString()
    return data


def checksum(data: bytes) -> bytes:
    """CRC-32C, rotated and offset as the format asks."""
    table, crc = _crc_table(), 0xFFFFFFFF
    for byte in data:
        crc = table[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


@functools.cache
def _crc_table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [(x >> 1) ^ (0x82F63B78 * (x & 1)) for x in table]
    return table


def scalar(tag: str, array: np.ndarray) -> Iterator[Value]:
    if array.size != 1:
        raise ValueError(f"the scalar {tag!r} needs one element, but has the shape {array.shape}")
    yield {"tag": tag, "scalar": array.item()}


def histogram(tag: str, array: np.ndarray) -> Iterator[Value]:
    finite = array[np.isfinite(array)]
    if not finite.size:
        raise ValueError(f"the histogram {tag!r} has no finite element")
    low, high = finite.min(), finite.max()
    edges = np.linspace(low, high, _BUCKETS + 1 if low < high else 2)
    fields = {"min": low, "max": high, "count": finite.size, "sum": finite.sum()}
    fields |= {"sum_of_squares": finite @ finite, "upper_edges": edges[1:].tolist()}
    yield {"tag": tag, "histogram": fields | {"counts": np.histogram(finite, edges)[0].tolist()}}


def image(tag: str, array: np.ndarray) -> Iterator[Value]:
    from PIL import Image

    if array.ndim != 4 or array.shape[1] not in (1, 3) or not array.size:
        raise ValueError(f"the image {tag!r} must be (N, 1 or 3, H, W), but is {array.shape}")
    array = np.nan_to_num(array, posinf=0, neginf=0)
    low, high = array.min(), array.max()
    if low < 0 or high > 255:
        array = (array - low) / ((high - low) or 1) * 255
    elif high <= 1:
        array = array * 255
    count, channels, height, width = array.shape
    for index, pixels in enumerate(array.round().astype(np.uint8).transpose(0, 2, 3, 1)):
        Image.fromarray(pixels if channels == 3 else pixels[..., 0]).save(
            png := io.BytesIO(), "PNG"
        )
        fields = {"height": height, "width": width, "channels": channels, "png": png.getvalue()}
        yield {"tag": tag if count == 1 else f"{tag}/{index}", "image": fields}


def graph(nodes: Sequence[ScopedNode]) -> bytes:
    """TensorBoard groups the nodes by the parts of their names."""
    return encoded("Graph", nodes=map(_node, nodes))


def _node(node: ScopedNode) -> dict[str, Any]:
    texts = {name: str(value) for name, value in node.attributes.items()}
    if node.outputs:
        texts["dtype"] = ", ".join(kind.dtype.name for kind in node.outputs)
    shapes = [{"axes": [{"size": size} for size in kind.shape]} for kind in node.outputs]
    values: dict[str, Any] = {name: {"text": text.encode()} for name, text in texts.items()}
    values["_output_shapes"] = {"list": {"shapes": shapes}}
    return {
        "name": node.name,
        "op": "Const" if node.op == "constant" else node.op,  # which is drawn inside its reader
        "inputs": [f"{name}:{index}" if index else name for name, index in node.inputs],
        "attributes": [{"key": name, "value": value} for name, value in values.items()],
    }
