"""The privacy budget, with the real dp-accounting."""

import numpy as np
import pytest
from scipy import special, stats

from mindcore import armour, nn
from mindcore.armour import accounting

INPUTS, LABELS = np.eye(10, dtype=np.float32), np.arange(10, dtype=np.int32)


def private(**options):
    network = nn.Dense(10, 10)
    return network, armour.DPModel(network, None, nn.SGD(network.trainable_params()), **options)


def epsilon_by_formula(rate, noise, steps, delta):
    """Renyi divergences of the sampled Gaussian at whole orders, converted to epsilon."""

    def at(order):
        k = np.arange(order + 1)
        moment = special.logsumexp(stats.binom.logpmf(k, order, rate) + k * (k - 1) / noise**2 / 2)
        return (steps * moment - np.log(delta * order)) / (order - 1) + np.log1p(-1 / order)

    return min(map(at, range(2, 64)))


def test_the_budget_counts_every_step_that_was_taken():
    _, model = private(noise_multiplier=4.0, target_delta=1e-6)
    assert model.epsilon() == 0
    for calls in (1, 2):
        model.train(3, INPUTS, LABELS, batch_size=3)
        assert model.epsilon() == pytest.approx(epsilon_by_formula(0.3, 4, 12 * calls, 1e-6), 5e-3)


def test_calibrated_noise_spends_the_budget_and_no_more_is_allowed():
    noise = armour.noise_multiplier_for(2.0, 10, 3, 2)
    assert accounting.epsilon({accounting.Mechanism(0.3, noise - 0.002): 8}, 1e-5) > 2
    network, model = private(noise_multiplier=noise, max_eps=2.0)
    model.train(2, INPUTS, LABELS, batch_size=3)
    spent, weights = model.epsilon(), network.weight.asnumpy()
    assert 1.99 < spent <= 2
    with pytest.raises(ValueError, match="4 more steps would take epsilon to .* past max_eps"):
        model.train(1, INPUTS, LABELS, batch_size=3)
    assert model.epsilon() == spent
    assert np.array_equal(network.weight.asnumpy(), weights)
