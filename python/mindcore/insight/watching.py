"""Hooks on all Cells of a network, which leave no mark once they are off."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from mindcore.capture import guards
from mindcore.nn.cell import Cell

_HOOK_STATE = "_hooks", "_is_plain"


class Watcher(guards.Unguarded):
    """A subclass is told of each call of the network, and of each Cell beneath it."""

    def __init__(self, caller: str, network: Cell) -> None:
        if not isinstance(network, Cell):
            raise TypeError(f"{caller}: needs a Cell, but got {type(network).__name__}")
        self.cells = dict(network.cells_and_names())
        self.paths = {id(cell): path for path, cell in self.cells.items()}

    def before(self, cell: Cell, args: tuple[Any, ...]) -> None:
        raise NotImplementedError

    def after(self, cell: Cell, args: tuple[Any, ...], output: Any) -> None:
        """It comes after an error too, with None as the output."""
        raise NotImplementedError

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for cell in self.cells.values():
                stack.callback(_restore, cell, dict(vars(cell)))
                cell.register_forward_pre_hook(self.before, prepend=True)
                cell.register_forward_hook(self.after, always_call=True)
            yield


def _restore(cell: Cell, old: dict[str, Any]) -> None:
    """Removing a hook would leave the Cell on its slower path, and make jit compile it again."""
    for name in _HOOK_STATE:
        if name in old:
            vars(cell)[name] = old[name]
        else:
            vars(cell).pop(name, None)
