"""The Tensor class."""

from __future__ import annotations

import builtins
import copy
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mindcore import _C
from mindcore.common import conversion, dlpack, indexing, methods, moves, printing
from mindcore.common import dtype as mstype
from mindcore.common.conversion import AnyTensor
from mindcore.common.members import Members
from mindcore.ops import (
    checks,
    creation,
    elementwise,
    logic,
    products,
    shapes,
)


class Generator(Protocol):
    """What Tensor needs of an initializer."""

    def generate(self, shape: tuple[int, ...], dtype: mstype.Type) -> Tensor: ...


class Tensor(_C.TensorBase, Members):
    """An array of numbers on a device.

    Args:
        input_data: A number, a NumPy array, a Tensor, or nested lists of them. It is copied.
        dtype: By default that of an array or Tensor, int64 for ints and float32 for floats.
        shape: Instead of `input_data`, the shape of a tensor that `init` fills.
        init: An initializer. Without one, the tensor holds zeros.
        const_arg: Must be False: `jit` never takes a tensor argument for a constant.
        device: A name such as "GPU:1". By default, the current device.
    """

    __array_priority__ = 1000  # so that `array * tensor` gives a Tensor, and keeps its gradient
    has_init = False  # An initializer has already run.

    def __init__(
        self,
        input_data: object = None,
        dtype: mstype.Type | None = None,
        shape: Sequence[builtins.int] | None = None,
        init: Generator | None = None,
        const_arg: builtins.bool = False,
        device: str | None = None,
    ) -> None:
        if const_arg is not False:
            raise ValueError("Tensor: const_arg is not supported")
        dtype = None if dtype is None else checks.dtype_or("Tensor", dtype)
        if input_data is not None:
            if shape is not None or init is not None:
                raise ValueError("Tensor: takes either input_data, or shape and init")
            value = conversion.from_data(input_data, dtype)
        elif shape is None:
            raise TypeError("Tensor: needs input_data or a shape")
        elif init is None:
            value = creation.zeros(checks.new_shape("Tensor", shape), dtype)
        elif hasattr(init, "generate"):
            value = init.generate(checks.new_shape("Tensor", shape), dtype or mstype.float32)
        else:
            raise TypeError(f"Tensor: init must be an Initializer, but is {type(init).__name__}")
        _C.initialize(self, value if device is None else moves.move_to(value, device))

    @staticmethod
    def _as_operand(data: Any) -> Any:
        """Called by the core for an operand that is neither a Tensor nor a Python number."""
        if isinstance(data, np.generic) and data.dtype.kind in "biuf":
            return builtins.float(data) if data.dtype.kind == "f" else data.item()
        is_data = isinstance(data, np.ndarray | np.generic | list | tuple)
        return conversion.from_data(data) if is_data else None

    # Leaving and entering mindcore

    from_numpy = staticmethod(dlpack.from_numpy)
    asnumpy = numpy = conversion.to_numpy
    __dlpack__ = dlpack.to_dlpack
    __dlpack_device__ = dlpack.dlpack_device
    __str__ = printing.to_str
    __repr__ = printing.to_repr

    def __array__(
        self, dtype: DTypeLike | None = None, copy: builtins.bool | None = None
    ) -> NDArray[Any]:
        if copy is False:
            raise ValueError("Tensor: an array needs a copy; numpy.from_dlpack shares memory")
        return np.asarray(self.asnumpy(), dtype)

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
        return self.asnumpy().tolist()

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.size != 1:
            raise ValueError(
                f"Tensor: only one element makes a number, but the shape is {self.shape}"
            )
        return self.asnumpy().item()

    def __bool__(self) -> builtins.bool:
        if _C.is_tracing() and self.size == 1:
            return bool(_C.ops.cast(self, dtype=mstype.bool_.code)._decided())
        return bool(self.item())

    def _decided(self) -> builtins.int:
        """The value as an int. Under jit, the graph then holds for that value alone."""
        is_exact = not self.dtype.is_floating_point and self.dtype is not mstype.uint64
        decided = _C.decide(self) if is_exact and self.size == 1 else None
        return int(self.item()) if decided is None else decided

    def __int__(self) -> builtins.int:
        return self._decided()

    def __float__(self) -> builtins.float:
        return float(self.item())

    def __index__(self) -> builtins.int:
        if self.dtype.is_floating_point or self.size != 1:
            raise TypeError(
                f"Tensor: an index is one integer, not {self.dtype} of shape {self.shape}"
            )
        return self._decided()

    def __format__(self, spec: str) -> str:
        if spec and self.size != 1:
            raise TypeError(f"Tensor: the format {spec!r} needs one element, not {self.shape}")
        return format(self.item(), spec) if spec else str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return conversion.unpickle, conversion.pickle_arguments(self), vars(self) or None

    def __copy__(self: AnyTensor) -> AnyTensor:
        twin = conversion.new_instance(type(self), self)
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self: AnyTensor, memo: dict[builtins.int, Any]) -> AnyTensor:
        twin = memo[id(self)] = conversion.new_instance(type(self), _C.ops.copy(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    # Python's protocols. Arithmetic and comparisons are native slots of TensorBase.

    __getitem__ = indexing.get_item
    __setitem__ = indexing.set_item
    __invert__ = logic.logical_not

    def __len__(self) -> builtins.int:
        if self.ndim == 0:
            raise TypeError("Tensor: a scalar has no length, and no items to iterate over")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Operand) -> builtins.bool:
        return bool(logic.equal(self, value).any())

    def __pos__(self) -> Tensor:
        return _C.ops.identity(self)

    def __matmul__(self, other: Operand) -> Tensor:
        return products.matmul(self, _C.call_beside(self, conversion.as_tensor, other))

    def __rmatmul__(self, other: Operand) -> Tensor:
        return products.matmul(_C.call_beside(self, conversion.as_tensor, other), self)

    # Sizes, copies, dtypes and devices

    @property
    def T(self) -> Tensor:
        """A view with the axes reversed."""
        return methods.transpose(self)

    H = T

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes exchanged."""
        return shapes.swapaxes(self, -2, -1)

    mH = mT

    @property
    def data(self) -> Tensor:
        """The present values, through which no gradient flows."""
        return _C.ops.stop_gradient(self)

    @property
    def strides(self) -> tuple[builtins.int, ...]:
        """`stride()` in bytes."""
        return tuple(step * self.itemsize for step in self.stride())

    @property
    def itemsize(self) -> builtins.int:
        """The bytes of one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> builtins.int:
        """The bytes of all elements."""
        return self.size * self.dtype.itemsize

    def dim(self) -> builtins.int:
        """The number of axes."""
        return self.ndim

    def numel(self) -> builtins.int:
        """The number of elements."""
        return self.size

    ndimension, nelement = dim, numel

    def is_signed(self) -> builtins.bool:
        """Whether the dtype has negative values."""
        return self.dtype.is_signed

    def is_contiguous(self) -> builtins.bool:
        """Always True: every function takes every tensor as if it were."""
        return True

    def contiguous(self) -> Tensor:
        """The same values in a tensor that is no view, and so can be written to on its own."""
        return _C.ops.identity(self)

    def value(self) -> Tensor:
        """The present value as a plain Tensor, which later writes leave alone."""
        return _C.ops.identity(self)

    def assign_value(self: AnyTensor, value: Tensor) -> AnyTensor:
        """Store a tensor of the same shape in this one. No gradient flows through it."""
        checks.has_shape("assign_value", "the value", value, self.shape)
        self.copy_(_C.ops.stop_gradient(value))
        return self

    def init_data(self: AnyTensor) -> AnyTensor:
        """This tensor, whose `init` ran when it was created."""
        return self

    def copy(self) -> Tensor:
        """A tensor with memory of its own. Gradients flow through it."""
        return _C.ops.copy(self)

    clone = copy

    def astype(self, dtype: object, copy: builtins.bool = True) -> Tensor:
        """The elements in another dtype. Without `copy`, this tensor if it has that dtype."""
        wanted = checks.dtype_or("astype", dtype)
        return self if wanted is self.dtype and not copy else elementwise.cast(self, wanted)

    to = moves.to
    move_to = moves.move_to
    cpu = moves.cpu
    musa = moves.musa

    bool = methods.converter(mstype.bool_)
    byte = methods.converter(mstype.uint8)
    short = methods.converter(mstype.int16)
    int = methods.converter(mstype.int32)
    long = methods.converter(mstype.int64)
    half = methods.converter(mstype.float16)
    bfloat16 = methods.converter(mstype.bfloat16)
    float = methods.converter(mstype.float32)
    double = methods.converter(mstype.float64)


Operand: TypeAlias = Tensor | float | np.generic | NDArray[Any] | Sequence[Any]

_C.register_types(Tensor, mstype.all_types)
