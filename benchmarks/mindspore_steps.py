"""The workloads in MindSpore, from mindcore's source. That takes a process without mindcore."""

from __future__ import annotations

import sys

import mindspore
from mindspore import Tensor

import workloads as spec

sys.modules["mindcore"] = mindspore  # The reverse of `mindcore.compat.install`.

from mindcore_steps import step_function, to_numpy  # noqa: E402

__all__ = ["build", "to_numpy"]

mindspore.set_device("CPU")
mindspore.device_context.cpu.op_tuning.threads_num(spec.threads())


def build(name: str) -> spec.Step:
    """Set a workload up. `jit` is faster than eager mode, and its level O1 gains nothing."""
    data = [(Tensor(x), Tensor(y)) for x, y in spec.batches(name)]
    function = mindspore.jit(step_function(name))

    def step(index: int) -> Tensor:
        result = function(*data[index])
        result.asnumpy()  # The kernels run behind Python, and this waits for them.
        return result

    return step
