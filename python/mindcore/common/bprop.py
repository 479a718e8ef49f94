"""Cells and operators with a derivative of their own.

`construct` runs on inputs that pass no gradient on. Its results then go through one op, whose
derivative calls `bprop`; see ops/custom_gradient.h.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from mindcore import _C
from mindcore.common import custom_rules, tree
from mindcore.common.differentiation import (
    checked_weights,
    in_place_of_tensors,
    is_tensor,
    leaves_along,
    or_zeros,
    tensors_in,
)

if TYPE_CHECKING:
    from mindcore.common.tensor import Tensor

_TENSOR = object()  # stands for a tensor, which a rule must not keep


def call_with_bprop(
    name: str,
    construct: Callable[..., Any],
    bprop: Callable[..., Any],
    parameters: Sequence[Tensor],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    args, kwargs = _by_position(name, construct, bprop, args, kwargs)
    parameters = checked_weights(name, parameters)
    parameters = tuple({id(x): x for x in parameters}.values())
    inputs = [_Template(argument) for argument in args]
    sources = [_C.ops.identity(x) for x in (*tensors_in(args), *parameters)]
    copies = [_C.ops.stop_gradient(x) for x in sources[: len(sources) - len(parameters)]]
    versions = list(map(_C.version_of, copies))

    def forward() -> tuple[_Template, list[Tensor]]:
        result = construct(*_filled_in(inputs, copies, args), **kwargs)
        return _Template(result), [_C.ops.identity(x) for x in tensors_in(result)]

    result, outputs = _C.call_detached(parameters, forward)
    if versions != list(map(_C.version_of, copies)):
        raise RuntimeError(f"{name}: with a bprop, construct cannot write to its inputs")
    rule = _Rule(name, bprop, inputs, result, parameters)
    return result.around(custom_rules.attach(rule, outputs, sources) if outputs else [])


def _by_position(
    name: str,
    construct: Callable[..., Any],
    bprop: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """bprop takes the inputs by position, with or without those that were left to their default."""
    if not kwargs and _accepts(bprop, len(args) + 2):
        return args, kwargs
    try:
        bound = inspect.signature(construct).bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{name}.construct: {error}") from None
    if bound.kwargs or not _accepts(bprop, len(bound.args) + 2):
        bound.apply_defaults()
    return bound.args, bound.kwargs


def _accepts(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


class _Template:
    """A tree without its tensors."""

    def __init__(self, value: Any) -> None:
        leaves, self.structure = tree.flatten(value)
        self.leaves = [_TENSOR if is_tensor(leaf) else leaf for leaf in leaves]
        self.count = sum(leaf is _TENSOR for leaf in self.leaves)

    def around(self, tensors: Sequence[Tensor]) -> Any:
        remaining = iter(tensors)
        return tree.unflatten(
            self.structure, [next(remaining) if leaf is _TENSOR else leaf for leaf in self.leaves]
        )


def _filled_in(
    templates: list[_Template], tensors: Sequence[Tensor], originals: Sequence[Any] = ()
) -> list[Any]:
    """An original that holds no tensor stays the same object, such as a list to append to."""
    remaining = iter(tensors)
    return [
        originals[i]
        if originals and not x.count
        else x.around([next(remaining) for _ in range(x.count)])
        for i, x in enumerate(templates)
    ]


class _Rule:
    def __init__(
        self,
        name: str,
        bprop: Callable[..., Any],
        inputs: list[_Template],
        result: _Template,
        parameters: Sequence[Tensor],
    ) -> None:
        self._name = f"{name}.bprop"
        self._bprop = bprop
        self._inputs = inputs
        self._result = result
        self._parameters = parameters

    def __call__(
        self,
        sources: list[Tensor],
        outputs: list[Tensor],
        cotangents: list[Tensor | None],
        wanted: list[bool],
    ) -> list[Tensor | None]:
        if any(wanted[: len(outputs)]):
            raise RuntimeError(
                f"{self._name} gives no gradient for a tensor that construct uses and that needs "
                "one. Pass it as an input, or list it in `self.internal_params`"
            )
        if not _accepts(self._bprop, len(self._inputs) + 2):
            raise TypeError(f"{self._name} must take {len(self._inputs)} inputs, out and dout")
        out = self._result.around(outputs)
        douts = in_place_of_tensors(tree.flatten(out)[0], or_zeros(cotangents, outputs))
        dout = tree.unflatten(self._result.structure, douts)
        returned = self._bprop(*_filled_in(self._inputs, sources), out, dout)
        of_inputs, of_parameters = returned if _has_parameters(returned) else (returned, {})
        is_wanted = wanted[len(wanted) - len(self._parameters) :]
        labelled = self._of_inputs(of_inputs) + self._of_parameters(of_parameters, is_wanted)
        return [self._checked(*x, source) for x, source in zip(labelled, sources, strict=True)]

    def _of_inputs(self, returned: Any) -> list[tuple[str, Any]]:
        gradients = returned if isinstance(returned, tuple | list) else (returned,)
        if len(gradients) != len(self._inputs):
            raise ValueError(
                f"{self._name} must return {len(self._inputs)} gradients, one for each input, "
                f"but returned {len(gradients)}"
            )
        labelled = []
        for position, (template, gradient) in enumerate(zip(self._inputs, gradients, strict=True)):
            if not template.count:
                continue
            label = f"input {position}"
            found = leaves_along(
                f"{self._name}: the gradient of {label}", gradient, template.structure
            )
            paths = tree.paths(template.structure, label)
            triples = zip(paths, found, template.leaves, strict=True)
            labelled += [(path, x) for path, x, leaf in triples if leaf is _TENSOR]
        return labelled

    def _of_parameters(self, returned: dict[Any, Any], wanted: list[bool]) -> list[tuple[str, Any]]:
        listed = {id(parameter) for parameter in self._parameters}
        for key in returned:
            if id(key) not in listed:
                raise ValueError(
                    f"{self._name} returned a gradient for {_label(key)}, "
                    "which `self.internal_params` does not list"
                )
        by_id = {id(key): gradient for key, gradient in returned.items()}
        for parameter, is_wanted in zip(self._parameters, wanted, strict=True):
            if is_wanted and id(parameter) not in by_id:
                raise ValueError(
                    f"{self._name} returned no gradient for {_label(parameter)}. "
                    "Return (the inputs' gradients, {parameter: gradient or None})"
                )
        return [(_label(x), by_id.get(id(x))) for x in self._parameters]

    def _checked(self, label: str, gradient: Any, source: Tensor) -> Tensor | None:
        if gradient is None or not source.dtype.is_floating_point:
            return None
        subject = f"{self._name}: the gradient of {label} must"
        if not is_tensor(gradient):
            raise TypeError(f"{subject} be a Tensor or None, but is {type(gradient).__name__}")
        if gradient.dtype != source.dtype:
            raise TypeError(f"{subject} be {source.dtype}, but is {gradient.dtype}")
        if gradient.shape != source.shape:
            raise ValueError(f"{subject} have the shape {source.shape}, but has {gradient.shape}")
        if gradient.device != source.device:
            raise ValueError(f"{subject} be on {source.device}, but is on {gradient.device}")
        return gradient


def _has_parameters(returned: Any) -> bool:
    is_pair = isinstance(returned, tuple | list) and len(returned) == 2
    return is_pair and isinstance(returned[1], dict) and any(map(is_tensor, returned[1]))


def _label(parameter: Any) -> str:
    return f"the parameter {getattr(parameter, 'name', type(parameter).__name__)!r}"
