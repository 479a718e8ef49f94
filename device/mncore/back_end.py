"""The back end as mindcore sees it: its settings, its compiled graphs and their tensors."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from mindcore.graph_back_ends import Config, Graph, TensorType

from . import emitter, lowering
from .session import Session

_DEVICE_VARIABLE = "MINDCORE_MNCORE_DEVICE"


class MnCore:
    ops = lowering.DTYPES
    # The generator needs exact 64-bit products, which MLSDK is not known to give.
    host_ops = frozenset({"random_bits"})

    def __init__(self, sdk: ModuleType) -> None:
        self._sdk = sdk
        self._default_device = os.environ.get(_DEVICE_VARIABLE) or "mncore2:auto"
        self._session: Session | None = None
        self._lock = threading.Lock()

    def report(self) -> str:
        device = self._session.device if self._session else f"{self._default_device}, not yet open"
        return f"MLSDK: {self._sdk.__file__}\nPyTorch: {torch.__version__}\ndevice: {device}"

    def checked_config(self, config: Config) -> Config:
        defaults: Config = {"device": None, "resident": True, "options": {}}
        kinds = {"device": (str, type(None)), "resident": (bool,), "options": (dict,)}
        for name, value in config.items():
            if name not in kinds:
                raise ValueError(
                    f"set_context: MN-Core's device_config has no {name!r}, only "
                    f"{('codegen_dir', 'float_dtype', *kinds)}"
                )
            if not isinstance(value, kinds[name]):
                raise TypeError(
                    f"set_context: {name} must be a {kinds[name][0].__name__}, but is {value!r}"
                )
        checked = {**defaults, **config}
        try:
            checked["options"] = json.loads(json.dumps(checked["options"]))  # a copy of our own
        except (TypeError, ValueError) as error:
            raise TypeError(f"set_context: options must hold plain values: {error}") from None
        if checked["device"] is not None:
            self._open(checked["device"])
        return checked

    def compile(
        self, graph: Graph, checkers: Sequence[str], folder: Path, config: Config
    ) -> CompiledStep:
        step = emitter.emit(graph, checkers)
        session = self._open(config["device"])
        # Left to itself, MLSDK would choose a lower precision.
        options = {"float_dtype": "float", **config["options"]}
        function = session.compile(step, folder, options)
        return CompiledStep(session, step, function, config["resident"])

    def synchronize(self) -> None:
        if self._session is not None:
            self._session.synchronize()

    def _open(self, device: str | None) -> Session:
        with self._lock:
            if self._session is None:
                wanted = self._default_device if device is None else device
                self._session = Session(self._sdk, wanted)
        if device not in (None, self._session.device):
            raise RuntimeError(
                f"MN-Core: this process uses {self._session.device!r}, and cannot change to "
                f"{device!r}; choose the device before anything is compiled"
            )
        return self._session


class Resident:
    """One of MLSDK's TensorProxy objects, or a host tensor where nothing stays on the device."""

    def __init__(self, session: Session, value: Any) -> None:
        self._session = session
        self.value = value

    def read(self) -> bytes:
        with self._session.calling("copy a tensor to the host"):
            on_host = self.value.cpu()
        return bytes(on_host.detach().contiguous().reshape(-1).view(torch.uint8).numpy())


class CompiledStep:
    def __init__(self, session: Session, step: emitter.Step, function: Any, resides: bool) -> None:
        self._session = session
        self._step = step
        self._function = function
        self._resides = resides

    def upload(self, inputs: Mapping[int, bytearray]) -> dict[int, Resident]:
        if not self._resides:
            return {}
        twins = {}
        with self._session.calling("copy tensors to the device"):
            proxies = self._function.allocate_input_proxy()
            for position, elements in inputs.items():
                if position in self._step.inputs:
                    name, kind = self._step.inputs[position]
                    proxies[name].load_from(_as_tensor(elements, kind))
                    twins[position] = Resident(self._session, proxies[name])
        return twins

    def run(self, inputs: Sequence[Any]) -> list[Resident]:
        with self._session.calling("run a step"):
            results = self._function(
                {
                    name: self._operand(inputs[i], kind)
                    for i, (name, kind) in self._step.inputs.items()
                }
            )
            values = [results[name] for name in self._step.outputs]
            if not self._resides:
                values = [value.cpu().clone() for value in values]
            extremes = results[emitter.EXTREMES].cpu().tolist() if self._step.checks else []
        for check, (least, greatest) in zip(self._step.checks, extremes, strict=True):
            check.confirm(least, greatest)
        return [Resident(self._session, value) for value in values]

    def _operand(self, given: Resident | bytearray, kind: TensorType) -> Any:
        if isinstance(given, bytearray):
            return _as_tensor(given, kind)
        return given.value if self._resides else given.value.cpu()


def _as_tensor(elements: bytearray, kind: TensorType) -> torch.Tensor:
    return torch.frombuffer(elements, dtype=lowering.carrier(kind)).reshape(kind.shape)
