"""Writes a recorded graph as an ONNX model. docs/onnx.md describes the result."""

try:
    import onnx  # noqa: F401
except ImportError as error:
    raise ImportError(
        'export: the format "ONNX" needs the package onnx; install the extra, mindcore[onnx]'
    ) from error
