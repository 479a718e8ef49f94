"""Cell, the base of every layer, loss, optimizer and network."""

from __future__ import annotations

import reprlib
import textwrap
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, TypeVar

from mindcore import _C
from mindcore.capture import guards, tracing
from mindcore.capture.jit import call_method, jit
from mindcore.common import devices, seed
from mindcore.common import dtype as mstype
from mindcore.common.api import JitConfig
from mindcore.common.bprop import call_with_bprop
from mindcore.common.parameter import Parameter
from mindcore.common.recompute import recompute
from mindcore.common.tensor import Tensor
from mindcore.context import PYNATIVE_MODE, settings
from mindcore.nn import precision
from mindcore.nn.hooks import Hookable
from mindcore.nn.state_dict import Stateful

_Cell = TypeVar("_Cell", bound="Cell")


class Cell(Stateful, Hookable):
    """A function with state. A subclass sets attributes in `__init__` and defines `construct`.

    Attributes that are Parameters, ParameterTuples or Cells belong to it. Those in a plain list do
    not: use a CellList or a ParameterTuple.

    A subclass that defines `bprop(self, *inputs, out, dout)` has that as its derivative. It returns
    a tuple with the gradient of each input, or None for zero. If `self.internal_params` lists
    Parameters, it returns that tuple and a dict of their gradients.

    Args:
        auto_prefix: Assigning a child Cell renames its parameters to their paths from this Cell.
        flags: What to give to `add_flags`.
    """

    bprop: Callable[..., Any] | None = None
    internal_params: Sequence[Parameter] = ()
    _recomputes = False
    _compute_dtype: mstype.Type | None = None
    _takes_casts = True
    _has_jit_methods = False
    _flags: tuple[tuple[str, Any], ...] = ()
    _example_inputs: tuple[tuple[Any, ...], dict[str, Any]] | None = None
    phase = "train"

    def __init__(self, auto_prefix: bool = True, flags: dict[str, Any] | None = None) -> None:
        super().__init__(auto_prefix)
        self.training = False
        self.phase = "train"  # Only user code reads it.
        self.requires_grad = False
        if flags:
            self.add_flags(**flags)

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        """What a call computes."""
        raise NotImplementedError(f"{self.cls_name} does not define construct")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._is_plain and self.bprop is None and settings.mode == PYNATIVE_MODE:
            return self.construct(*args, **kwargs)
        if self._hooks:
            return self._call_with_hooks(self._call_in_mode, args, kwargs)
        return self._call_in_mode(*args, **kwargs)

    def _call_in_mode(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._compute_dtype is not None and self._has_jit_methods:
            # Such a method would find new casts of the weights on each call, and compile again.
            return self._call_compiled(*args, **kwargs)
        if settings.mode == PYNATIVE_MODE or _is_jitted(self.construct):
            return self._computation()(*args, **kwargs)
        return self._call_compiled(*args, **kwargs)

    def _call_compiled(self, /, *args: Any, **kwargs: Any) -> Any:
        construct = self._computation()
        if isinstance(construct, MethodType) and construct.__self__ is self:
            return call_method(self, construct.__func__, args, kwargs)
        return call_method(self, _construct, args, kwargs)

    def _computation(self) -> Callable[..., Any]:
        if self._compute_dtype is not None:
            return self._construct_with_casts
        if self._recomputes or self.bprop is not None:
            return self._construct_with_derivative
        return self.construct

    def _construct_with_casts(self, /, *args: Any, **kwargs: Any) -> Any:
        dtype = self._compute_dtype or mstype.float32
        return precision.call_in(dtype, self, Cell._construct_with_derivative, args, kwargs)

    def _construct_with_derivative(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.bprop is not None:
            return call_with_bprop(
                self.cls_name, self.construct, self.bprop, self.internal_params, args, kwargs
            )
        if self._recomputes:
            return recompute(self.construct, *args, **kwargs)
        return self.construct(*args, **kwargs)

    def set_inputs(self, *inputs: Any, **kwargs: Any) -> None:
        """Note the arguments that `compile()` is to use. Calls with other shapes still work."""
        self._example_inputs = inputs, kwargs

    def get_inputs(self) -> tuple[Any, ...] | None:
        """The positional arguments that `set_inputs` was given."""
        return None if self._example_inputs is None else self._example_inputs[0]

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Prepare the graph that `compile_and_run` and graph mode use for such arguments.

        It makes two calls, and then puts back the tensors and random state that they changed.
        Without arguments it takes those of `set_inputs`.
        """
        if not args and not kwargs and self._example_inputs is not None:
            args, kwargs = self._example_inputs
        tensors = [*guards.reachable_tensors((self, args, kwargs)), seed.generator.state_here()]
        saved = [(x, _C.version_of(x), _C.ops.identity(x)) for x in tensors]
        for _ in range(2):  # jit trusts a graph once two traces agree.
            try:
                self._call_compiled(*args, **kwargs)
            finally:
                for tensor, value in [(x, y) for x, old, y in saved if _C.version_of(x) != old]:
                    _C.assign(tensor, value)

    def compile_and_run(self, *args: Any, **kwargs: Any) -> Any:
        """Call this Cell as graph mode would, whatever the mode is."""
        return self._call_with_hooks(self._call_compiled, args, kwargs)

    def set_jit_config(self, jit_config: JitConfig) -> None:
        """Keep these hints for MindSpore's compiler in `jit_config_dict`. They have no effect."""
        if not isinstance(jit_config, JitConfig):
            raise TypeError(f"set_jit_config: needs a JitConfig, not {type(jit_config).__name__}")
        self.jit_config_dict = jit_config.jit_config_dict

    @property
    def cls_name(self) -> str:
        """The name of this Cell's class."""
        return type(self).__name__

    def set_train(self: _Cell, mode: bool = True) -> _Cell:
        """Switch this Cell and all beneath it to training or, as they start, to evaluation."""
        if not isinstance(mode, bool):
            raise TypeError(f"set_train: mode must be a bool, but is {mode!r}")
        for _, cell in self._walk():
            cell.training = mode
        self.phase = "train" if mode else "predict"
        return self

    def to_float(self: _Cell, dst_type: mstype.Type) -> _Cell:
        """Make this Cell and all beneath it compute in float16, bfloat16 or float32.

        Each casts its float arguments and its own weights on every call. The Parameters and their
        gradients keep their dtype, and results are not cast back. A later call on an inner Cell
        overrides this one.

        Not cast are Parameters that were assigned without `requires_grad`, such as moving
        statistics, ParameterTuples, plain Tensor attributes and optimizers. A Cell with both
        weights and a `bprop` computes in the dtype of its weights.
        """
        flags = {flag: dst_type is dtype for flag, dtype in precision.DTYPE_OF_FLAG.items()}
        if not any(flags.values()):
            raise ValueError(
                f"to_float: dst_type must be float16, bfloat16 or float32, but is {dst_type!r}"
            )
        return self.add_flags_recursive(**flags)

    def cast_inputs(self, inputs: Sequence[Any], dst_type: mstype.Type) -> tuple[Any, ...]:
        """The inputs, with the float Tensors among them cast."""
        return tuple(precision.cast_floats(x, mstype.as_type(dst_type)) for x in inputs)

    def add_flags(self: _Cell, **flags: Any) -> _Cell:
        """Set attributes that `get_flags` lists.

        A true `fp16`, `bf16` or `fp32` acts as `to_float`, on this Cell and on those beneath it
        that have no such flag. Other flags are for the program's own use.
        """
        self._set_flags(flags)
        if not flags.keys().isdisjoint(precision.DTYPE_OF_FLAG):
            cells = [cell for _, cell in self._walk() if cell is not self]
            decided = {id(cell) for cell in cells if cell._flagged_dtype() is not None}
            for _, cell in self._walk(seen=decided):
                cell._compute_in(self._flagged_dtype())
        return self

    def add_flags_recursive(self: _Cell, **flags: Any) -> _Cell:
        """`add_flags` on this Cell and all beneath it."""
        for _, cell in self._walk():
            cell._set_flags(flags)
            if not flags.keys().isdisjoint(precision.DTYPE_OF_FLAG):
                cell._compute_in(cell._flagged_dtype())
        return self

    def get_flags(self) -> dict[str, Any]:
        """What `add_flags` and `to_float` have set."""
        return dict(self._flags)

    def _set_flags(self, flags: dict[str, Any]) -> None:
        for name, value in flags.items():
            setattr(self, name, value)
        # The latest come last, so that of two true dtype flags the newer one counts.
        self._flags = (*[x for x in self._flags if x[0] not in flags], *flags.items())

    def _flagged_dtype(self) -> mstype.Type | None:
        chosen = [x for x, is_set in self._flags if x in precision.DTYPE_OF_FLAG and is_set]
        return precision.DTYPE_OF_FLAG[chosen[-1]] if chosen else None

    def _compute_in(self, dtype: mstype.Type | None) -> None:
        if self._takes_casts:
            self._compute_dtype, self._is_plain = dtype, False
            members = [x for base in type(self).__mro__ for x in vars(base).values()]
            self._has_jit_methods = any(map(_is_jitted, members))

    def set_grad(self: _Cell, requires_grad: bool = True) -> _Cell:
        """Set `requires_grad`. Only user code reads it: `grad` works on any Cell."""
        self.requires_grad = requires_grad
        return self

    def recompute(
        self,
        *,
        mp_comm_recompute: bool = True,
        parallel_optimizer_comm_recompute: bool = False,
        recompute_slice_activation: bool = False,
    ) -> None:
        """Save memory under `grad`: keep only the inputs, and repeat the ops in the backward pass.

        Results and gradients stay the same, and `construct` still runs once per call. The options
        are about model parallelism, and only their defaults are supported.
        """
        options = mp_comm_recompute, parallel_optimizer_comm_recompute, recompute_slice_activation
        if options != (True, False, False):
            raise ValueError(f"{self.cls_name}.recompute: only the default options are supported")
        self._recomputes, self._is_plain = True, False

    def to(self: _Cell, device: str, non_blocking: bool = False) -> _Cell:
        """Move, in place, the parameters and Tensor attributes of this Cell and all beneath it.

        If one cannot move, none does.

        Args:
            device: A name such as "CPU", "GPU" or "GPU:1".
            non_blocking: Has no effect.
        """
        if not isinstance(device, str) or not isinstance(non_blocking, bool):
            raise TypeError(
                f"{self.cls_name}.to: needs the name of a device and a bool, "
                f"but got {device!r} and {non_blocking!r}"
            )
        _C.move_in_place(self._tensors_to_move(), devices.find(f"{self.cls_name}.to", device))
        return self

    def cpu(self: _Cell) -> _Cell:
        """The same as `to("CPU")`."""
        return self.to(devices.HOST)

    def _tensors_to_move(self) -> tuple[Tensor, ...]:
        attributes = [value for _, cell in self._walk() for value in vars(cell).values()]
        return (*self.get_parameters(), *[x for x in attributes if isinstance(x, Tensor)])

    # Printing

    def extend_repr(self) -> str:
        """The settings that `repr` shows."""
        return ""

    def _listed(self, *names: str) -> str:
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        described = self.extend_repr()
        children = [f"({name}): {cell!r}" for name, cell in self._child_cells.items()]
        if not children:
            return f"{self.cls_name}({described})"
        body = "\n".join([described, *children] if described else children)
        return f"{self.cls_name}(\n{textwrap.indent(body, '  ')}\n)"


def _is_jitted(function: object) -> bool:
    return getattr(function, "__code__", None) is _JIT_CODE


def _construct(cell: Cell, *args: Any, **kwargs: Any) -> Any:
    """Makes a method of a `construct` that is none, such as a function set on the instance."""
    return cell.construct(*args, **kwargs)


_JIT_CODE = jit(_construct).__code__  # shared by all that `jit` returns, which compile themselves
_C.register_cell_call(Cell.__call__.__code__, tracing.PACKAGE)
