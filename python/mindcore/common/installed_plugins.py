"""Plugins that other packages install. docs/device-api.md describes their entry points."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import warnings
from typing import TYPE_CHECKING

from mindcore import _C

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_DEVICES = "mindcore.devices"
_KERNELS = "mindcore.kernels"

# For each target that has been loaded: who adds kernels to it, with the plugin or why it failed.
kernel_adders: dict[str, dict[str, _C.Plugin | RuntimeError]] = {}


def device_targets() -> tuple[str, ...]:
    return tuple(dict.fromkeys(entry.name for entry in _entry_points(_DEVICES)))


def open_device_plugin(target: str) -> _C.Plugin:
    """The plugin of one of `device_targets()`."""
    entries = [entry for entry in _entry_points(_DEVICES) if entry.name == target]
    if len(entries) > 1:
        raise RuntimeError(
            f"{' and '.join(map(_package_of, entries))} each add a device {target}: keep only one"
        )
    return _open(entries[0])


def add_kernels(plugin: _C.Plugin) -> None:
    """One that is refused only warns, since the CPU is opened by `import mindcore`."""
    adders = kernel_adders[plugin.target] = {}
    for entry in _entry_points(_KERNELS):
        if entry.name != plugin.target:
            continue
        try:
            adders[_package_of(entry)] = adder = _open(entry)
            plugin.add_kernels(adder)
        except RuntimeError as error:
            adders[_package_of(entry)] = error
            warnings.warn(f"{error}. Its kernels are not used.", RuntimeWarning, stacklevel=1)


def _open(entry: EntryPoint) -> _C.Plugin:
    refusal = f"the plugin for {entry.name} from {_package_of(entry)} is refused"
    try:
        plugin = _C.Plugin.open(os.fsencode(entry.load()))
    except Exception as error:  # Loading runs the package's own code.
        raise RuntimeError(f"{refusal}: {error}") from error
    if plugin.target != entry.name:
        raise RuntimeError(f"{refusal}: its table names the device {plugin.target!r}")
    return plugin


def _package_of(entry: EntryPoint) -> str:
    return f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.value


@functools.cache
def _entry_points(group: str) -> list[EntryPoint]:
    if not _is_declared(group):
        return []
    from importlib import metadata

    return sorted(metadata.entry_points(group=group), key=_package_of)


def _is_declared(group: str) -> bool:
    """Takes a small part of the time that importing importlib.metadata does."""
    for folder in sys.path:
        names = []
        with contextlib.suppress(OSError, TypeError, ValueError):
            names = os.listdir(os.path.join(folder, "."))
        for name in names:
            if name.endswith((".dist-info", ".egg-info")):
                path = os.path.join(folder, name, "entry_points.txt")
                with contextlib.suppress(OSError), open(path, "rb") as file:
                    if group.encode() in file.read():
                        return True
    return False
