"""The back end for PFN's MN-Core. It compiles whole graphs through MLSDK."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mindcore.graph_back_ends import BackEnd

_ADVICE = (
    "install PFN's MN-Core SDK, and set PYTHONPATH with "
    "`source /opt/pfn/pfcomp/codegen/build/codegen_pythonpath.sh`"
)


def open_back_end() -> BackEnd:
    """Raises RuntimeError without the SDK. Nothing before this imports MLSDK or PyTorch."""
    sdk = _imported("mlsdk")
    if not hasattr(sdk, "MNDevice"):
        raise RuntimeError(
            f"MN-Core: the module mlsdk at {getattr(sdk, '__file__', None)} has no MNDevice, so "
            f"it is not PFN's; PyPI's package of that name is unrelated. Remove it, {_ADVICE}"
        )
    _imported("torch")
    from .back_end import MnCore

    return MnCore(sdk)


def _imported(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except (ImportError, OSError) as error:
        raise RuntimeError(
            f"MN-Core: cannot import the module {name} ({error}); {_ADVICE}"
        ) from error
