"""A leaky ReLU from a kernel of our own: python leaky.py [CPU | GPU | MUSA]"""

import sys
from pathlib import Path

import mindcore
from mindcore import Tensor, ops

target = sys.argv[1] if len(sys.argv) > 1 else "CPU"
mindcore.set_context(device_target=target)
source = Path(__file__).with_suffix(".cc" if target == "CPU" else ".cu")


def bprop(x, dy, out, dout):
    return None, scale_negatives(x, dout)


scale_negatives = ops.Custom(f"{source}:Leaky", lambda x, _: x, lambda x, _: x, "aot", bprop)


@mindcore.jit
def leaky_relu(x):
    return scale_negatives(x, x)


x = Tensor([-10.0, 20.0])
print(leaky_relu(x), mindcore.grad(leaky_relu)(x))
