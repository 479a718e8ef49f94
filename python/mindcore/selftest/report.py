"""Runs the operator table and a short training on a device, and prints what it finds."""

from __future__ import annotations

import collections
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

import mindcore
from mindcore import Tensor, hal
from mindcore.common import devices
from mindcore.selftest import models
from mindcore.selftest.comparing import difference
from mindcore.selftest.op_table.row import Row
from mindcore.selftest.trials import Function, Trial, caller, rng_for, trials_of

_MODES: dict[str, Callable[[Function], Function]] = {"eager": lambda f: f, "compiled": mindcore.jit}
_STEPS = 5  # The last ones run what the first ones have compiled and recorded.
_LOSS_TOLERANCE = 1e-4


def run(target: str, rows: Sequence[Row], dtypes: Collection[str]) -> bool:
    """Whether nothing failed. A lack is no failure, unless it stops the training."""
    with warnings.catch_warnings():
        # Otherwise a compiled check could pass without having been compiled.
        warnings.simplefilter("error", mindcore.JitFallbackWarning)
        return all([_check_operators(target, rows, dtypes), _check_training(target)])


def _check_operators(target: str, rows: Sequence[Row], dtypes: Collection[str]) -> bool:
    mindcore.set_context(device_target=target)
    print(f"\nOperators on {target}, in each dtype, eager and compiled, against NumPy")
    totals: collections.Counter[str] = collections.Counter()
    for row in rows:
        if chosen := [dtype for dtype in row.dtypes if dtype in dtypes]:
            print(f"  {row.name}:", end=" ", flush=True)  # A crash leaves the op's name behind.
            totals += _check_row(row, chosen)
    print(f"{totals['passed']} passed, {totals['lacking']} lacking, {totals['failed']} failed")
    return not totals["failed"]


def _check_row(row: Row, dtypes: Sequence[str]) -> collections.Counter[str]:
    """Prints a line, and one more for the first failure of each dtype in each mode."""
    failures, lacks = [], collections.defaultdict(list)
    for dtype in dtypes:
        for mode in _MODES:
            is_lacking, failure = _check_case(row, dtype, mode)
            if failure:
                failures.append(f"{dtype}, {mode}, {failure}")
            elif is_lacking:
                lacks[dtype].append(mode)
    named = [x if len(modes) > 1 else f"{x} ({modes[0]})" for x, modes in lacks.items()]
    verdicts = ["FAILED"] * bool(failures) + [f"lacks {', '.join(named)}"] * bool(named)
    print("; ".join(verdicts) or "ok", *failures, sep="\n    ", flush=True)
    lacking = sum(map(len, lacks.values()))
    passed = len(dtypes) * len(_MODES) - lacking - len(failures)
    return collections.Counter(passed=passed, lacking=lacking, failed=len(failures))


def _check_case(row: Row, dtype: str, mode: str) -> tuple[bool, str | None]:
    """Whether the device lacks a kernel for some trial, and the first failure."""
    is_lacking = False
    for trial in [*trials_of(row, dtype), *_trials_of_bad_indices(row, dtype)]:
        try:
            failure = _attempt(trial, mode)
        except NotImplementedError:
            is_lacking, failure = True, None
        except Exception as error:  # Whatever it is, it belongs in the report.
            failure = _one_line(error)
        if failure:
            return is_lacking, f"{trial.description}: {failure}"
    return is_lacking, None


def _trials_of_bad_indices(row: Row, dtype: str) -> Iterator[Trial]:
    """They expect no outputs. The other bad calls never reach a device."""
    for bad in row.errors:
        if bad.error is IndexError and bad.dtype == dtype:
            inputs = bad.sample.draw(rng_for(row.name), dtype)
            yield Trial(caller(row.name, bad.sample.attrs), inputs, [], "an index out of range")


def _attempt(trial: Trial, mode: str) -> str | None:
    try:
        outputs = _MODES[mode](trial.function)(*map(Tensor, trial.inputs))
        hal.synchronize()
    except IndexError:
        if trial.expected:
            raise
        return None
    if not trial.expected:
        return "it raises no IndexError"
    differences = (difference(*pair) for pair in zip(outputs, trial.expected, strict=True))
    return next(filter(None, differences), None)


def _check_training(target: str) -> bool:
    print(f"\nLosses of {_STEPS} training steps in float32")
    has_passed = True
    for model in (models.cnn, models.transformer):
        expected = _losses(model, devices.HOST, "eager")
        print(f"  {model.__name__}, for comparison on {devices.HOST}: {_listed(expected)}")
        for mode in _MODES:
            print(f"  {model.__name__}, {mode} on {target}:", end=" ", flush=True)
            try:
                losses = _losses(model, target, mode)
                print(_listed(losses), end=" ")
                failure = difference(losses, expected, _LOSS_TOLERANCE)
            except Exception as error:
                failure = _one_line(error)
            print(f"FAILED: {failure}" if failure else "ok", flush=True)
            has_passed &= not failure
    return has_passed


def _losses(model: Callable[[], models.Setup], target: str, mode: str) -> list[float]:
    mindcore.set_context(device_target=target)
    mindcore.set_seed(1)
    net, optimizer, x = model()
    labels = Tensor(np.arange(len(net(x))) % models.CLASSES, mindcore.int32)
    train = models.functional_step(net.set_train(), optimizer)
    step = mindcore.jit(train) if mode == "compiled" else train
    return [float(step(x, labels)) for _ in range(_STEPS)]


def _listed(losses: Sequence[float]) -> str:
    return " ".join(f"{loss:.5f}" for loss in losses)


def _one_line(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"
