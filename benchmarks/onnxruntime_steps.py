"""The inference workloads in ONNX Runtime, as PyTorch exports them."""

from __future__ import annotations

import subprocess
import sys
import tempfile

import numpy as np
import onnxruntime

import workloads as spec


def export(name: str, path: str) -> None:
    import torch

    from torch_steps import initial_network

    inputs = torch.from_numpy(spec.batches(name)[0][0])
    torch.onnx.export(initial_network(name), (inputs,), path, input_names=["x"], dynamo=False)


def build(name: str) -> spec.Step:
    """Set a workload up."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = spec.threads()
    with tempfile.NamedTemporaryFile(suffix=".onnx") as model:
        # In another process, so that PyTorch's memory does not count.
        subprocess.run([sys.executable, __file__, name, model.name], check=True)
        session = onnxruntime.InferenceSession(model.name, options, ["CPUExecutionProvider"])
    feeds = [{"x": inputs} for inputs, _ in spec.batches(name)]
    return lambda index: session.run(None, feeds[index])[0]


def to_numpy(result: np.ndarray) -> np.ndarray:
    return result


if __name__ == "__main__":
    export(*sys.argv[1:])
