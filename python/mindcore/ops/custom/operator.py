"""The operator: its arguments, the types of its outputs, and its derivative."""

from __future__ import annotations

import math
import numbers
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mindcore import _C
from mindcore.capture.guards import Unguarded
from mindcore.common import dtype as mstype
from mindcore.common import lazy
from mindcore.common.bprop import call_with_bprop
from mindcore.common.tensor import Tensor
from mindcore.ops.custom import registration
from mindcore.ops.custom.kernel import Attributes, Kernel, Operand, Shape
from mindcore.ops.primitive import Primitive

__all__ = ["Custom"]


class Custom(Primitive):
    """An operator that runs a kernel of your own.

    Args:
        func: With "aot", "FILE:NAME". The file is C++ (.cc, .cpp, .cxx) or a shared library for the
            CPU, or CUDA C++ (.cu, .mu) for a GPU. With "pyfunc", a function of NumPy arrays.
        out_shape: The output's shape, or a tuple of shapes, or a function that gives this from the
            inputs' shapes.
        out_dtype: The same for dtypes.
        func_type: "aot" or "pyfunc".
        bprop: From the inputs, `out` and `dout` to a tuple of the inputs' gradients.
        reg_info: What `CustomRegOp.get_op_info` gives, or one such for each target.
    """

    def __init__(
        self,
        func: str | Callable[..., Any],
        out_shape: Any = None,
        out_dtype: Any = None,
        func_type: str = "pyfunc",
        bprop: Callable[..., Any] | None = None,
        reg_info: Any = None,
    ) -> None:
        super().__init__("Custom")
        if func_type not in ("aot", "pyfunc"):
            raise ValueError(f'Custom: func_type must be "aot" or "pyfunc", but is {func_type!r}')
        if func_type == "pyfunc" and not callable(func):
            raise TypeError(f'Custom: func is {func!r}, which is no function; add func_type="aot"')
        if bprop is not None and not callable(bprop):
            raise TypeError(f"Custom: bprop must be a function, but is {bprop!r}")
        self._file = _KernelFile(func) if func_type == "aot" else None
        name = self._file.name if self._file else getattr(func, "__name__", "pyfunc")
        self._label = f"Custom({name})"
        if out_dtype is None:
            raise ValueError(f"{self._label} needs out_dtype")
        self.func, self.func_type, self.bprop = func, func_type, bprop
        self.out_shape, self.out_dtype = out_shape, out_dtype
        self._registered = registration.parse(
            self._label, getattr(func, "reg_info", None) if reg_info is None else reg_info
        )

    def __call__(self, *inputs: Any) -> Any:
        for position, x in enumerate(inputs):
            if not isinstance(x, Tensor | numbers.Real):
                raise TypeError(
                    f"{self._label}: input {position} must be a Tensor or a number, "
                    f"but is {type(x).__name__}"
                )
        if self.bprop is None and self._file is not None:  # The op itself refuses a derivative.
            return self._forward(*inputs)
        bprop = self.bprop or self._refuse_derivative
        return call_with_bprop(self._label, self._forward, bprop, (), inputs, {})

    def _refuse_derivative(self, *_: Any) -> None:
        raise NotImplementedError(f"{self._label} has no derivative; give it a bprop")

    def _forward(self, *inputs: Any) -> Any:
        return _C.call_beside(None, self._compute, *inputs)

    def _compute(self, *inputs: Any) -> Any:
        tensors = [x if isinstance(x, Tensor) else Tensor(x) for x in inputs]
        registered = registration.for_target(self._label, self._registered, _C.current_device())
        attributes = {**registered.attributes, **self.attrs}
        outputs, is_tuple = self._outputs(tensors, attributes)
        registered.check(self._label, [x.dtype for x in tensors], [x.dtype for x in outputs])
        if self._file is not None:
            results = self._file.kernel().run(tensors, outputs, attributes)
        elif attributes:
            raise ValueError(f"{self._label}: a pyfunc cannot read the attributes {[*attributes]}")
        else:
            results = _run_python(self._label, self.func, inputs, outputs)
        return tuple(results) if is_tuple else results[0]

    def _outputs(self, inputs: list[Tensor], attributes: Attributes) -> tuple[list[Operand], bool]:
        shapes, dtypes = self.out_shape, self.out_dtype
        if callable(shapes):
            shapes = shapes(*(list(x.shape) for x in inputs))
        elif shapes is None:
            shapes = self._file and self._file.kernel().infer_shape(inputs, attributes)
            if shapes is None:
                raise ValueError(f"{self._label} needs out_shape")
        if callable(dtypes) and not isinstance(dtypes, type):
            dtypes = dtypes(*(mstype.TensorType(x.dtype) for x in inputs))
        is_tuple = isinstance(dtypes, tuple | list)
        if not is_tuple:
            shapes, dtypes = [shapes], [dtypes]
        elif not isinstance(shapes, tuple | list) or len(shapes) != len(dtypes):
            raise ValueError(
                f"{self._label}: out_dtype gives {len(dtypes)} outputs, but out_shape {shapes!r}"
            )
        pairs = zip(dtypes, shapes, strict=True)
        return [Operand(_dtype(self._label, x), _shape(self._label, y)) for x, y in pairs], is_tuple


class _KernelFile(Unguarded):
    """Finds its kernel on first use, and then keeps it."""

    def __init__(self, func: object) -> None:
        if not isinstance(func, str):
            raise TypeError(f'Custom: with func_type="aot", func must be a str, but is {func!r}')
        path, _, self.name = func.rpartition(":")
        if not path or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", self.name):
            raise ValueError(f'Custom: func must be like "kernel.cc:Name", but is {func!r}')
        self._path = os.path.abspath(path)
        self._kernel: Kernel | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _KernelFile, (f"{self._path}:{self.name}",)

    def kernel(self) -> Kernel:
        if self._kernel is None:
            loading = lazy.import_unseen_by_jit("mindcore.ops.custom.loading")
            self._kernel = lazy.unseen_by_jit(lambda: loading.find(self._path, self.name))
        return self._kernel


def _dtype(label: str, given: object) -> mstype.Type:
    try:
        return mstype.as_type(given.element if isinstance(given, mstype.TensorType) else given)
    except TypeError as error:
        raise TypeError(f"{label}: out_dtype: {error}") from None


def _shape(label: str, given: object) -> Shape:
    if not isinstance(given, tuple | list) or not all(
        isinstance(size, numbers.Integral) for size in given
    ):
        raise TypeError(f"{label}: out_shape must give ints for each dtype, but gives {given!r}")
    if not all(0 <= size < 2**63 for size in given):
        raise ValueError(f"{label}: out_shape gives {given!r}, but sizes are from 0 to 2**63 - 1")
    return tuple(map(int, given))


def _run_python(
    label: str, function: Any, inputs: Sequence[Any], outputs: Sequence[Operand]
) -> list[Tensor]:
    returned = function(*(x.asnumpy().copy() if isinstance(x, Tensor) else x for x in inputs))
    arrays = list(map(np.asarray, returned if isinstance(returned, tuple) else [returned]))
    if len(arrays) != len(outputs):
        raise ValueError(f"{label} must return {len(outputs)} arrays, but returned {len(arrays)}")
    for array, (dtype, shape) in zip(arrays, outputs, strict=True):
        if array.dtype.name != dtype.name:
            raise TypeError(f"{label} must return {dtype.name}, but returned {array.dtype}")
        if array.size != math.prod(shape):
            raise ValueError(f"{label} must return the shape {shape}, but returned {array.shape}")
    return [Tensor(x.reshape(y.shape), y.dtype) for x, y in zip(arrays, outputs, strict=True)]
