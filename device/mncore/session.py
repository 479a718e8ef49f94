"""The one MLSDK context of a process, and the folders that it compiles into."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from .emitter import Step

# It holds nothing. A folder's name is a hash of all that bears on its contents, this name included.
_COMPLETE = "complete.v1"


class Session:
    def __init__(self, sdk: ModuleType, device: str) -> None:
        self.device = device
        self._sdk = sdk
        self._lock = threading.RLock()  # MLSDK does not say that threads may share it.
        self._process = os.getpid()
        with self.calling(f"open the device {device!r}"):
            self._context = sdk.Context(sdk.MNDevice(device))
            sdk.Context.switch_context(self._context)

    @contextlib.contextmanager
    def calling(self, action: str) -> Iterator[None]:
        """Encloses every use of the SDK, whose errors keep their type's name and their text."""
        if os.getpid() != self._process:
            raise RuntimeError(
                f"MN-Core: a process that was forked after the device was opened cannot {action}"
            )
        with self._lock:
            try:
                yield
            except Exception as error:
                raise RuntimeError(
                    f"MN-Core: MLSDK could not {action}: {type(error).__name__}: {error}"
                ) from error

    def synchronize(self) -> None:
        with self.calling("finish its work"):
            self._context.synchronize()

    def compile(self, step: Step, root: Path, options: Mapping[str, Any]) -> Any:
        """MLSDK's function for the step, from an earlier process if that has left it in `root`."""
        folder = root / "mncore" / self._digest(step, options)
        if (loaded := self._load(folder)) is not None:
            return loaded
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Ranks compile the same step at the same time.
            if (loaded := self._load(folder)) is not None:
                return loaded
            (folder / _COMPLETE).unlink(missing_ok=True)
            (folder / "step.py").write_text(step.source)
            with self.calling(f"compile {folder / 'step.py'}"):
                compiled = self._context.compile(
                    step.function(str(folder / "step.py")),
                    step.sample(),
                    self._sdk.storage.path(str(folder / "codegen")),
                    options=dict(options),
                    training=False,  # The step holds its backward pass as plain ops.
                )
            (folder / _COMPLETE).touch()
        return compiled

    def _load(self, folder: Path) -> Any:
        if (folder / _COMPLETE).exists():
            with contextlib.suppress(RuntimeError), self.calling("load"):  # It is then made anew.
                path = self._sdk.storage.path(str(folder / "codegen"))
                return self._context.load_codegen_dir(path)
        return None

    def _digest(self, step: Step, options: Mapping[str, Any]) -> str:
        installed = Path(str(self._sdk.__file__)).stat()
        preset = Path(options["option_json"]).read_text() if "option_json" in options else None
        parts = [
            _COMPLETE,
            step.source,
            [x.read_text() for x in sorted(Path(__file__).parent.glob("lowering/*.py"))],
            [installed.st_mtime_ns, installed.st_size, torch.__version__],
            self.device.partition(":")[0] if self.device.startswith("mncore") else self.device,
            options,
            preset,
        ]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
