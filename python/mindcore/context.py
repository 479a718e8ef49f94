"""Settings of the whole process: the execution mode, the device, and graph dumps."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path
from typing import Any

from mindcore import _C

GRAPH_MODE = 0
PYNATIVE_MODE = 1

_PLUGINS = Path(_C.__file__).parent / "plugins"


@dataclasses.dataclass
class _Settings:
    mode: int = PYNATIVE_MODE
    device_target: str = "CPU"
    device_id: int = 0
    save_graphs: bool = False
    save_graphs_path: str = "."


settings = _Settings()


def set_context(
    *,
    mode: int | None = None,
    device_target: str | None = None,
    device_id: int | None = None,
    save_graphs: bool | int | None = None,
    save_graphs_path: str | os.PathLike[str] | None = None,
) -> None:
    """Change the given settings. If one is invalid, none changes.

    Args:
        mode: PYNATIVE_MODE runs ops one by one. GRAPH_MODE runs every Cell as if under `jit`.
        device_target: The device plugin on which new tensors are created.
        device_id: Which of that plugin's devices.
        save_graphs: Write the IR after each compiler pass.
        save_graphs_path: The folder for that, which gets a folder for each compiled graph.
    """
    if mode is not None and (type(mode) is not int or mode not in (GRAPH_MODE, PYNATIVE_MODE)):
        raise ValueError(f"set_context: mode must be GRAPH_MODE or PYNATIVE_MODE, but is {mode!r}")
    if save_graphs is not None and not isinstance(save_graphs, int):
        raise TypeError(f"set_context: save_graphs must be a bool, but is {save_graphs!r}")
    folder = None if save_graphs_path is None else os.path.abspath(save_graphs_path)

    if device_target is not None or device_id is not None:
        _use_device(
            settings.device_target if device_target is None else device_target,
            settings.device_id if device_id is None else device_id,
        )
    if mode is not None:
        settings.mode = mode
    if save_graphs is not None:
        settings.save_graphs = bool(save_graphs)
    if folder is not None:
        settings.save_graphs_path = folder


def get_context(attr_key: str) -> Any:
    """The value of one of `set_context`'s settings."""
    known = vars(settings)
    if attr_key not in known:
        raise ValueError(f"get_context: {attr_key!r} is not one of {', '.join(known)}")
    return known[attr_key]


def _use_device(target: str, index: int) -> None:
    if not isinstance(target, str):
        raise TypeError(f"set_context: device_target must be a str, but is {target!r}")
    if type(index) is not int or not 0 <= index < 4096:
        raise ValueError(f"set_context: device_id must be an int from 0 to 4095, but is {index!r}")
    plugins = {
        path.stem.removeprefix("libmindcore_").upper(): path
        for path in _PLUGINS.glob("libmindcore_*.so")
    }
    if target not in plugins:
        raise ValueError(
            f"set_context: this build has no device_target {target!r}; it has {sorted(plugins)}"
        )
    _C.use_device(str(plugins[target]), index)
    settings.device_target, settings.device_id = target, index


_use_device(settings.device_target, settings.device_id)
