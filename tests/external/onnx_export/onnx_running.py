"""Exports a function, and gives the file to ONNX's checker and to ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime

import mindcore
from mindcore.selftest.comparing import difference


def exported(folder, function, *arrays):
    path = folder / "model.onnx"
    mindcore.export(function, *map(mindcore.Tensor, arrays), file_name=path, file_format="ONNX")
    onnx.checker.check_model(path, full_check=True)
    return path


def session_of(path, without=()):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(
        path, options, ["CPUExecutionProvider"], disabled_optimizers=without
    )


def run(path, *arrays, without=()):
    session = session_of(path, without)
    names = [x.name for x in session.get_inputs()]
    return session.run(
        None, {n: np.array(x, order="C") for n, x in zip(names, arrays, strict=True)}
    )


def kinds_in(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def assert_all_same(found, expected, tolerance=None):
    differences = [difference(x, y, tolerance) for x, y in zip(found, expected, strict=True)]
    assert not any(differences), {i: x for i, x in enumerate(differences) if x}


def assert_exports(folder, function, *arrays, tolerance=None):
    """The function returns a list, which is the same in ONNX Runtime and in eager mode."""
    path = exported(folder, function, *arrays)
    assert_all_same(run(path, *arrays), function(*map(mindcore.Tensor, arrays)), tolerance)
    return path
