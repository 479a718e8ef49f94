"""What the tests of jit share."""

import re
import warnings

import numpy as np

from mindcore import JitFallbackWarning, Tensor, jit, set_context


def floats(*values):
    return Tensor(np.array(values, np.float32))


def listed(tensor):
    return tensor.asnumpy().tolist()


class Counted:
    """Counts the runs of a function's Python body, where no guard looks."""

    def __init__(self, function):
        runs = self._runs = iter(range(10**9))
        self._peeks = 0

        def counting(*args, **kwargs):
            next(runs)
            return function(*args, **kwargs)

        self.compiled = jit(counting)

    def __call__(self, *args, **kwargs):
        return self.compiled(*args, **kwargs)

    @property
    def runs(self):
        self._peeks += 1
        return next(self._runs) - self._peeks + 1


def warm(function, *args):
    """The first two calls trace. The third is the first that relies on guards alone."""
    return [function(*args) for _ in range(3)][-1]


def launches(folder, function, *tensors):
    """The ops that the compiled function launches, and the bytes of its arena."""
    set_context(save_graphs=True, save_graphs_path=str(folder))
    jit(function)(*tensors)
    (listing,) = folder.glob("*/*launches.ir")
    text = listing.read_text()
    return re.findall(r"^  (\w+)", text, re.M), int(re.search(r"arena of (\d+)", text)[1])


def fallback_messages(function, calls=5):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = [function() for _ in range(calls)]
    return results, [w for w in caught if w.category is JitFallbackWarning]
