"""The privacy budget of noisy steps on Poisson samples, from Google's dp-accounting."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from mindcore.nn import arguments


class Mechanism(NamedTuple):
    """All that the privacy of one step depends on."""

    sampling_rate: float
    noise_multiplier: float


def schedule(owner: str, num_samples: int, batch_size: int, epoch: int) -> tuple[float, int]:
    """The chance that a step takes an example, and the number of steps."""
    num_samples = arguments.integer(owner, "num_samples", num_samples)
    batch_size = arguments.integer(owner, "batch_size", batch_size, 1, num_samples)
    epoch = arguments.integer(owner, "epoch", epoch)
    return batch_size / num_samples, epoch * math.ceil(num_samples / batch_size)


def epsilon(steps: Mapping[Mechanism, int], delta: float) -> float:
    """What so many steps of each mechanism spend together."""
    return float(_accountant().compose(_event(steps)).get_epsilon(delta))


def noise_multiplier_for(
    max_eps: float, num_samples: int, batch_size: int, epoch: int, target_delta: float = 1e-5
) -> float:
    """The least noise, to within 0.001, with which such a `DPModel.train` spends `max_eps`."""
    owner = "noise_multiplier_for"
    max_eps = arguments.number(owner, "max_eps", max_eps, ends="()")
    target_delta = arguments.number(owner, "target_delta", target_delta, 0, 1, "()")
    rate, steps = schedule(owner, num_samples, batch_size, epoch)
    return float(
        _library().calibrate_dp_mechanism(
            _accountant,
            lambda multiplier: _event({Mechanism(rate, multiplier): steps}),
            max_eps,
            target_delta,
            tol=1e-3,
        )
    )


def _accountant() -> Any:
    # At high sampling rates the library's lowest fractional orders do not converge, and it warns
    # of each. Leaving orders out can only overstate epsilon.
    orders = [2, *(tenths / 10 for tenths in range(30, 110)), *range(11, 64), 128, 256, 512, 1024]
    return _library().rdp.RdpAccountant(orders)


def _event(steps: Mapping[Mechanism, int]) -> Any:
    library = _library()
    builder = library.DpEventBuilder()
    for (rate, multiplier), count in steps.items():
        step = library.PoissonSampledDpEvent(rate, library.GaussianDpEvent(multiplier))
        builder.compose(step, count)
    return builder.build()


def _library() -> Any:
    try:
        import dp_accounting
    except ImportError as error:
        raise ImportError(
            "A privacy budget needs dp-accounting, which the extra mindcore[armour] installs"
        ) from error
    return dp_accounting
