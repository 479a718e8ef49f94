"""List each back end with what it found or lacks, and run a small sum on each of its devices."""

from __future__ import annotations

import argparse
import contextlib
import faulthandler
import platform
import sys
import textwrap

import numpy as np

import mindcore
from mindcore import hal
from mindcore.common import devices, installed_plugins

_TERMS = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    targets = devices.all_targets()
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("target", nargs="?", choices=targets, help="the same as --device")
    choice.add_argument("--device", choices=targets, help="check only this one, and require it")
    parser.add_argument(
        "--full", action="store_true", help="also run the operator table and a short training"
    )
    parser.add_argument("--ops", nargs="+", metavar="OP", help="only these rows of the table")
    parser.add_argument("--dtypes", nargs="+", metavar="DTYPE", help="only these of their dtypes")
    parser.add_argument(
        "--cpu-fallback", action="store_true", help="let the CPU run what a device lacks"
    )
    parser.epilog = "The status is 1 if a check fails, or if the named target has no device."


def run(arguments: argparse.Namespace) -> int:
    target = arguments.device or arguments.target
    if misuse := _misuse(arguments, target):
        print(f"python -m mindcore check: error: {misuse}", file=sys.stderr)
        return 2
    mindcore.set_context(cpu_fallback=arguments.cpu_fallback)
    has_passed = _check_targets(target)
    if arguments.full and hal.is_available(target):
        has_passed &= _check_fully(target, arguments.ops, arguments.dtypes)
    if arguments.cpu_fallback:
        counts = ", ".join(f"{op} {count}" for op, count in hal.cpu_fallback_counts().items())
        print(f"\nRun on the CPU for lack of a kernel: {counts or 'nothing'}")
    if arguments.full:
        print(f"\n{target} {'passes' if has_passed else 'FAILS'}")
    return int(not has_passed)


def run_check() -> None:
    """Check the current target's devices as the command does, and raise if one fails."""
    target = mindcore.get_context("device_target")
    if not _check_targets(target):
        raise RuntimeError(f"run_check: {target} does not work")


def _misuse(arguments: argparse.Namespace, target: str | None) -> str | None:
    if not arguments.full:
        return "--ops and --dtypes need --full" if arguments.ops or arguments.dtypes else None
    if target is None:
        return "--full needs --device"
    from mindcore.selftest.op_table import ALL_ROWS, row

    for names, known in ((arguments.ops, sorted(ALL_ROWS)), (arguments.dtypes, row.ALL)):
        if unknown := [name for name in names or () if name not in known]:
            return f"the table has no {unknown[0]!r}; the choice is {', '.join(known)}"
    return None


def _check_targets(required: str | None) -> bool:
    print(f"mindcore {mindcore.__mindcore_version__}")
    has_passed = True
    for target in [required] if required else devices.all_targets():
        results = [_check_device(target, index) for index in range(_describe(target))]
        has_passed &= all(results) and (bool(results) or not required)
    return has_passed


def _check_fully(target: str, ops: list[str] | None, dtypes: list[str] | None) -> bool:
    from mindcore.selftest import report
    from mindcore.selftest.op_table import ALL_ROWS, row

    faulthandler.enable()  # A vendor's library may crash.
    print(f"Python {platform.python_version()}, NumPy {np.__version__}, {platform.platform()}")
    return report.run(target, [ALL_ROWS[name] for name in ops or ALL_ROWS], dtypes or row.ALL)


def _show(text: str) -> None:
    if text.strip():
        print(textwrap.indent(text.rstrip(), "  "), flush=True)


def _describe(target: str) -> int:
    """Print what the back end says of itself, and return its number of devices."""
    report, count, lack = "", 0, ""
    try:
        plugin = devices.plugin_of(target)
        report = plugin.report().decode(errors="replace")
        count = plugin.device_count()
    except RuntimeError as error:
        lack = str(error)
    print(f"{target}: {f'{count} device' + 's' * (count > 1) if count else 'not available'}")
    _show(report)
    if not any(line and line in lack for line in report.splitlines()):
        _show(lack)
    for package, adder in installed_plugins.kernel_adders.get(target, {}).items():
        if isinstance(adder, RuntimeError):
            _show(str(adder))
        else:
            _show(f"{package} adds kernels\n{adder.report().decode(errors='replace')}")
    return count


def _check_device(target: str, index: int) -> bool:
    name, expected = f"{target}:{index}", _TERMS * (_TERMS + 1) // 2
    try:
        with contextlib.suppress(NotImplementedError):  # A plugin need not have properties.
            _show(f"{name} is {_summary(hal.get_device_properties(index, target))}")
        total = mindcore.Tensor(np.arange(1, _TERMS + 1, dtype=np.float32)).to(name).sum().item()
    except (RuntimeError, MemoryError, ValueError) as error:
        _show(f"{name} FAILED: {error}")
        return False
    verdict = "ok" if total == expected else f"FAILED, it should be {expected}"
    _show(f"{name} sums 1 to {_TERMS} to {total:.0f}: {verdict}")
    return bool(total == expected)


def _summary(found: hal.DeviceProperties) -> str:
    parts = [found.name]
    if found.major:
        parts.append(f"capability {found.major}.{found.minor}")
    parts.append(f"{found.free_memory / 2**30:.1f} of {found.total_memory / 2**30:.1f} GiB free")
    return ", ".join(parts)
