"""A strict double of PFN's MLSDK, as far as its public examples show it.

It traces a function with torch.export, and from then on runs only that trace, on real PyTorch.
"""

import collections
import re
from pathlib import Path

import torch

from . import storage

__all__ = ["CompiledFunction", "Context", "MNDevice", "TensorProxy", "storage"]

counts = collections.Counter()  # of compilations, loads, runs, and bytes each way
compilations = []  # the folder, the options and the traced program of each

_BOARDS = 2
_PROGRAM = "model.pt2"


class MNDevice:
    def __init__(self, name):
        found = re.fullmatch(r"mncore2:(auto|\d+)|emu2|pfvm:(?:cpu|cuda)", name)
        if found is None:
            raise ValueError(f"unknown device: {name}")
        if (found[1] or "").isdigit() and int(found[1]) >= _BOARDS:
            raise RuntimeError(f"no board has the index {found[1]}")
        self.name = name


class TensorProxy:
    """Device memory. It is no tensor, and the host gets at it only through copies."""

    def __init__(self, context, spec, value=None):
        self._context, self._spec, self._value = context, spec, value

    def cpu(self):
        counts["bytes_to_host"] += self._read().nbytes
        return self._read().clone()

    def item(self):
        return self.cpu().item()

    def load_from(self, tensor, clone=True):
        self._value = _uploaded(tensor, self._spec)

    def _read(self):
        _require(self._value is not None, "this proxy has never been written")
        return self._value


class CompiledFunction:
    def __init__(self, context, program):
        self._context = context
        self._specs = {name: _spec(x) for name, x in program.example_inputs[0][0].items()}
        self._module = program.module()

    def allocate_input_proxy(self):
        return {name: TensorProxy(self._context, spec) for name, spec in self._specs.items()}

    def __call__(self, inputs):
        _require(Context.current is self._context, "another context is current")
        _require(set(inputs) == set(self._specs), f"the inputs must be {list(self._specs)}")
        counts["runs"] += 1
        results = self._module({name: self._on_device(inputs[name], name) for name in self._specs})
        return {name: TensorProxy(self._context, _spec(x), x) for name, x in results.items()}

    def _on_device(self, given, name):
        if not isinstance(given, TensorProxy):
            return _uploaded(given, self._specs[name])
        _require(given._context is self._context, f"{name} belongs to another context")
        _require(given._spec == self._specs[name], f"{name} must be {self._specs[name]}")
        return given._read()


class Context:
    current = None

    def __init__(self, device):
        _require(isinstance(device, MNDevice), "Context takes an MNDevice")
        self.device = device

    @staticmethod
    def switch_context(context):
        Context.current = context

    def synchronize(self):
        counts["waits"] += 1

    def compile(self, function, inputs, codegen_dir, *, options=None, training=True):
        _require(Context.current is self, "another context is current")
        folder = _folder(codegen_dir)
        for name in options or {}:
            _require(name in ("float_dtype", "option_json"), f"unknown option: {name}")
        _check_tensors(inputs)
        program = torch.export.export(_Holder(function), (dict(inputs),))
        _check_trace(program)
        folder.mkdir(parents=True, exist_ok=True)
        torch.export.save(program, folder / _PROGRAM)
        counts["compilations"] += 1
        compilations.append((folder, options, program))
        return CompiledFunction(self, program)

    def load_codegen_dir(self, codegen_dir):
        program = torch.export.load(_folder(codegen_dir) / _PROGRAM)
        counts["loads"] += 1
        return CompiledFunction(self, program)


class _Holder(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, inputs):
        results = self.function(inputs)
        _check_tensors(results)
        _require(results, "the function returns nothing")
        values = [*inputs.values(), *results.values()]
        _require(len(set(map(id, values))) == len(values), "a tensor has two names")
        return results


def _check_trace(program):
    """The chip runs one straight stream of instructions over static shapes."""
    for node in program.graph.nodes:
        if node.op == "call_function":
            name, tags = str(node.target), getattr(node.target, "tags", ())
            _require(
                not isinstance(node.target, torch._ops.HigherOrderOperator), f"{name} branches"
            )
            _require(torch.Tag.nondeterministic_seeded not in tags, f"{name} is random")
            schema = getattr(node.target, "_schema", None)
            _require(schema is None or not schema.is_mutable, f"{name} writes in place")
        value = node.meta.get("val")
        _require(not isinstance(value, torch.SymInt | torch.SymFloat), "it reads a value")
        if isinstance(value, torch.Tensor):
            _require(all(type(n) is int for n in value.shape), "a shape depends on values")
            _require(value.numel() > 0, "a tensor is empty")


def _check_tensors(tensors):
    _require(isinstance(tensors, dict), "a function maps a dict to a dict")
    for name, tensor in tensors.items():
        _require(isinstance(name, str) and isinstance(tensor, torch.Tensor), f"{name} is no tensor")


def _folder(path):
    _require(isinstance(path, storage.StoragePath), "codegen_dir must come from storage.path")
    return Path(path.text)


def _spec(tensor):
    return tensor.dtype, tuple(tensor.shape)


def _uploaded(tensor, spec):
    _require(isinstance(tensor, torch.Tensor) and _spec(tensor) == spec, f"expected {spec}")
    counts["bytes_to_device"] += tensor.nbytes
    return tensor.clone()


def _require(condition, message):
    if not condition:
        raise ValueError(message)
