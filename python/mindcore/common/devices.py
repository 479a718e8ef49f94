"""The back ends of this build, the devices that names such as "GPU:1" stand for, and options."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from mindcore import _C
from mindcore.common import installed_plugins

if TYPE_CHECKING:
    from mindcore.graph_back_ends import Target

HOST = "CPU"
MAX_DEVICES = 4096

BUILT = {
    path.stem.removeprefix("libmindcore_").upper().replace("ASCEND", "Ascend"): path
    for path in sorted((Path(_C.__file__).parent / "plugins").glob("libmindcore_*.so"))
}
_IF_MISSING = {
    HOST: "the installation is damaged",
    "GPU": "run `bash build.sh -e gpu`, then `pip install --force-reinstall build/package/*.whl`",
    "MUSA": "run `bash build.sh -e musa`, then `pip install --force-reinstall build/package/*.whl`",
    "Ascend": "run `bash build.sh -e ascend`, then install the wheel in build/package",
    "MN-Core": "run `bash build.sh -e mncore`, then install the wheel in build/package",
}
# The back ends that compile whole graphs, and their packages among the plugins.
GRAPH_PACKAGES = {"MN-Core": "mncore"}
TARGETS = tuple(_IF_MISSING | BUILT)

graph_targets: dict[str, Target] = {}  # those of that kind that have been loaded
initialized: set[str] = set()  # the targets of which a device has been opened
# (target, name) of each option that is on. It is part of jit's key, since kernels depend on it.
enabled_options: frozenset[tuple[str, str]] = frozenset()
groups_version = 0  # changes with the ranks that groups' names stand for. It is in jit's key too.
local_rank = 0  # among the ranks on this machine
_is_deterministic = False
_installed_in_use: list[str] = []

_Function = TypeVar("_Function", bound=Callable[..., Any])


def follows_operands(function: _Function) -> _Function:
    """The tensors that the function creates go to the device of its first Tensor argument."""

    @functools.wraps(function)
    def following(*args: Any, **kwargs: Any) -> Any:
        return _C.call_beside(None, function, *args, **kwargs)

    return cast("_Function", following)


def all_targets() -> tuple[str, ...]:
    """Our own, and those that other packages add."""
    return tuple(dict.fromkeys((*TARGETS, *installed_plugins.device_targets())))


def loadable() -> tuple[str, ...]:
    """The targets of this build, and those of other packages that are in use."""
    return (*BUILT, *_installed_in_use)


def checked_target(caller: str, target: object) -> str:
    if not isinstance(target, str):
        raise TypeError(f"{caller}: device_target must be a str, but is {target!r}")
    if target not in TARGETS and target not in (choice := all_targets()):
        raise ValueError(f"{caller}: there is no device_target {target!r}; the choice is {choice}")
    return target


@functools.cache
def plugin_of(target: str) -> _C.Plugin:
    """The back end of a known target. It may yet turn out to have no device."""
    if (graphs := graph_target(target)) is not None:
        return graphs.plugin
    if target in BUILT:
        plugin = _C.Plugin.open(os.fsencode(BUILT[target]))
    elif target in installed_plugins.device_targets():
        plugin = installed_plugins.open_device_plugin(target)
        _installed_in_use.append(target)
        if _is_deterministic:
            with contextlib.suppress(NotImplementedError):
                plugin.set_option("deterministic", "1")
    else:
        raise RuntimeError(f"this build has no {target} back end: {_IF_MISSING[target]}")
    installed_plugins.add_kernels(plugin)
    # Vendors ship their libraries as pip packages too.
    folders = [os.path.abspath(x) for x in sys.path if isinstance(x, str) and "\n" not in x]
    with contextlib.suppress(NotImplementedError):
        plugin.set_option("package_folders", os.fsencode("\n".join(folders)))
    return plugin


def graph_target(target: str) -> Target | None:
    """None unless this build has the target as a whole-graph back end, which is then loaded."""
    if target in GRAPH_PACKAGES and target not in graph_targets:
        if not (Path(_C.__file__).parent / "plugins" / GRAPH_PACKAGES[target]).is_dir():
            return None
        package = importlib.import_module(f"mindcore.plugins.{GRAPH_PACKAGES[target]}")
        interface = importlib.import_module("mindcore.graph_back_ends")
        graph_targets.setdefault(target, interface.Target(target, package.open_back_end()))
    return graph_targets.get(target)


def open_device(caller: str, target: object, index: object) -> _C.Device:
    """Raises RuntimeError for a known target that cannot be used."""
    target = checked_target(caller, target)
    if type(index) is not int or not 0 <= index < MAX_DEVICES:
        raise ValueError(
            f"{caller}: device_id must be an int from 0 to {MAX_DEVICES - 1}, but is {index!r}"
        )
    return _opened(target, index)


@functools.cache
def _opened(target: str, index: int) -> _C.Device:
    device = _C.Device.open(plugin_of(target), index)
    initialized.add(target)
    return device


def default_index(target: str) -> int:
    """The ranks on a machine take its devices in turn."""
    return local_rank % max(plugin_of(target).device_count(), 1) if local_rank else 0


def find(caller: str, name: object) -> _C.Device:
    """The device "GPU:1", or for None the current one. "GPU" is the current GPU, or the default."""
    current = _C.current_device()
    if name is None:
        return current
    if isinstance(name, str) and (numbered := re.fullmatch(r"(.*):([0-9]{1,9})", name)):
        return open_device(caller, numbered[1], int(numbered[2]))
    target = checked_target(caller, name)
    return current if target == current.target else _opened(target, default_index(target))


def set_options(wanted: Mapping[tuple[str, str], bool]) -> None:
    """Switch the options (target, name), all or none. A target that is not built just notes it."""
    global enabled_options  # noqa: PLW0603
    changes = {key: is_on for key, is_on in wanted.items() if is_on != (key in enabled_options)}
    with contextlib.ExitStack() as undo:
        for (target, name), is_on in changes.items():
            if target in loadable():
                set_option = plugin_of(target).set_option
                set_option(name, str(int(is_on)))
                undo.callback(set_option, name, str(int(not is_on)))
        undo.pop_all()
    enabled_options ^= frozenset(changes)


def set_deterministic(is_on: bool) -> None:
    """For the core, and for each back end that has kernels whose results vary."""
    global _is_deterministic  # noqa: PLW0603
    _is_deterministic = is_on
    _C.set_deterministic(is_on)
    for target in loadable():
        with contextlib.suppress(NotImplementedError):
            plugin_of(target).set_option("deterministic", str(int(is_on)))
