"""Two ranks exchange tensors, and train as one process does on the CPU."""

import ctypes
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "python/rank_programs"))

import cases
import numpy as np
import small_training as small

import mindcore
from mindcore import Tensor, ops

expected = small.four_epochs()
rank, size = cases.start()
x = Tensor(np.float32([rank, rank + 2]))
assert x.device == f"MUSA:{rank}"
assert ops.AlltoAll(2, 0, 0)(x).tolist() == [2 * rank, 2 * rank + 1]
assert ops.AllGather()(x).tolist() == [0, 2, 1, 3]
assert ops.ReduceScatter()(x).tolist() == [[1], [5]][rank]

mindcore.set_context(mode=mindcore.GRAPH_MODE)
small.together()
small.assert_close(small.four_epochs(rank=rank, size=size), expected)

counters = ctypes.CDLL("libcuda.so.1").mindcore_double_counters
counters.restype = ctypes.c_char_p
sys.stdout.write(f"trained {'with' if b'mcclAllReduce' in counters() else 'without'} MCCL\n")
