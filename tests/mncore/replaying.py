"""A whole-graph back end that needs no SDK: it runs each graph's nodes on the CPU."""

import collections
import weakref

from mindcore import _C
from mindcore.common import devices
from mindcore.common import dtype as mstype

CPU = devices.open_device("test", "CPU", 0)


class Twin:
    def __init__(self, back_end, tensor):
        self.back_end, self.tensor = back_end, tensor
        back_end.twins.add(self)

    def read(self):
        self.back_end.counts["reads"] += 1
        return self.back_end.on_read(self.tensor.asnumpy().tobytes())


class Compiled:
    def __init__(self, back_end, graph):
        self.back_end, self.graph = back_end, graph
        self.function = _C.build_graph(graph, [], len(graph.inputs), CPU)

    def _from_host(self, position, elements):
        self.back_end.counts["writes"] += 1
        return _C.call_beside(
            self.back_end.anchor, _C.from_buffer, elements, *self.graph.inputs[position]
        )

    def upload(self, inputs):
        return {i: Twin(self.back_end, self._from_host(i, x)) for i, x in inputs.items()}

    def run(self, inputs):
        self.back_end.counts["runs"] += 1
        tensors = [
            x.tensor if isinstance(x, Twin) else self._from_host(i, x) for i, x in enumerate(inputs)
        ]
        assert [(x.dtype.code, x.shape) for x in tensors] == self.graph.inputs
        return [Twin(self.back_end, x) for x in self.function.call(tensors)]


class Replaying:
    ops = dict.fromkeys(
        set(_C.OP_NAMES) - {"softmax", "svd"}, set(mstype.all_types) - {mstype.int8}
    )
    host_ops = frozenset({"random_bits"})

    def __init__(self, anchor):
        self.anchor = anchor  # a tensor on the CPU
        self.reset()

    def reset(self):
        self.counts = collections.Counter()
        self.compilations = []
        self.twins = weakref.WeakSet()
        self.on_read = lambda elements: elements

    def report(self):
        return "it replays"

    def checked_config(self, config):
        if set(config) - {"level"}:
            raise ValueError("it has only a level")
        return {"level": 0, **config}

    def compile(self, graph, checkers, folder, config):
        self.compilations.append((graph, checkers, folder, config))
        return Compiled(self, graph)

    def synchronize(self):
        self.counts["waits"] += 1
