"""mindcore.armour on linear classifiers, whose right answers have closed forms."""

import sys

import numpy as np
import pytest

import mindcore
from mindcore import Tensor, armour, nn

pytestmark = pytest.mark.filterwarnings("error::mindcore.JitFallbackWarning")

DIRECTION = np.array([3, -4, 0, 12], np.float32) / 13
INPUTS = np.array([[0, 0, 0, 0], [0.5, 0.25, -1, -0.5], [-0.5, 0, 1, 0.25]], np.float32)
LABELS = np.array([0, 1, 1], np.int32)
TOWARDS_ERROR = np.array([[1], [-1], [-1]], np.float32)
BOUNDS = (-1, 1)


@pytest.fixture(autouse=True)
def seeded():
    mindcore.set_seed(0)


def linear(weight=(0 * DIRECTION, DIRECTION), has_bias=False):
    weight = Tensor(np.array(weight, np.float32))
    return nn.Dense(*weight.shape[::-1], weight_init=weight, bias_init="zeros", has_bias=has_bias)


def private(network, loss_fn=None, **options):
    optimizer = nn.SGD(network.trainable_params(), learning_rate=1.0)
    return armour.DPModel(network, loss_fn, optimizer, **{"noise_multiplier": 1e-9} | options)


def sum_of_outputs(outputs, labels):
    """For a linear network, an example's gradient is then the example."""
    return outputs.sum()


@pytest.mark.parametrize("is_targeted", [False, True])
@pytest.mark.parametrize("labels", [LABELS, np.eye(2, dtype=np.float32)[LABELS]])
def test_fgsm_moves_by_a_share_of_the_range_and_stays_in_bounds(labels, is_targeted):
    attack = armour.FastGradientSignMethod(linear(), 0.3, None, BOUNDS, is_targeted)
    step = 0.6 * TOWARDS_ERROR * np.sign(DIRECTION) * (-1 if is_targeted else 1)
    found = attack.batch_generate(INPUTS, labels, batch_size=2)
    np.testing.assert_allclose(found, np.clip(INPUTS + step, -1, 1), atol=1e-6)


def test_fgsm_takes_alpha_at_random():
    attack = armour.FastGradientSignMethod(linear(), 0.25, 0.0625, BOUNDS)
    found = attack.generate(np.zeros((50, 4), np.float32), np.zeros(50, np.int32))
    assert set(found[:, 0]) == {0.25, 0.5}
    assert set(found[:, 2]) == {-0.125, 0.125}


@pytest.mark.parametrize(("norm", "best"), [("inf", np.sign(DIRECTION)), (2, DIRECTION)])
def test_pgd_finds_the_worst_point_of_the_ball(norm, best):
    attack = armour.ProjectedGradientDescent(linear(), 0.1, 0.05, BOUNDS, False, 40, norm)
    change = attack.generate(Tensor(INPUTS), Tensor(LABELS)) - INPUTS
    matters = DIRECTION != 0
    np.testing.assert_allclose(change[:, matters], 0.2 * TOWARDS_ERROR * best[matters], atol=1e-4)
    assert np.linalg.norm(change, float(norm), axis=1).max() <= 0.2 + 1e-6


def test_only_pgd_starts_at_random():
    def unused_input(kind):
        return kind(linear(), bounds=BOUNDS).generate(INPUTS, LABELS)[0, 2]

    assert unused_input(armour.BasicIterativeMethod) == 0
    assert unused_input(armour.ProjectedGradientDescent) != 0


def test_an_attack_leaves_modes_and_statistics_alone():
    network = nn.SequentialCell(nn.BatchNorm1d(4), linear()).set_train()
    network[1].set_train(False)
    armour.FastGradientSignMethod(network, bounds=BOUNDS).generate(INPUTS, LABELS)
    assert [cell.training for cell in (network, *network)] == [True, True, False]
    assert not network[0].moving_mean.asnumpy().any()


@pytest.mark.parametrize("norm", ["inf", 2])
def test_a_broken_gradient_does_not_pass_for_robustness(norm):
    network = linear([DIRECTION, DIRECTION * np.nan])
    attack = armour.ProjectedGradientDescent(network, bounds=BOUNDS, norm_level=norm)
    with pytest.raises(ValueError, match="gradient of the loss is not finite"):
        attack.generate(INPUTS, LABELS)


@pytest.mark.parametrize(
    ("kind", "options", "is_robust"),
    [
        (armour.AdversarialDefense, {}, False),
        (armour.NaturalAdversarialDefense, {"bounds": BOUNDS, "replace_ratio": 0}, False),
        (armour.NaturalAdversarialDefense, {"bounds": BOUNDS, "eps": 0.1}, True),
        (armour.ProjectedAdversarialDefense, {"bounds": BOUNDS, "eps": 0.1, "nb_iter": 2}, True),
    ],
)
def test_adversarial_training_drops_features_that_an_attack_can_flip(kind, options, is_robust):
    labels = np.arange(64, dtype=np.int32) % 2
    inputs = np.outer(2 * labels - 1, [0.5] + [0.1] * 30).astype(np.float32)
    network = linear(np.zeros((2, 31)))
    assert kind(network, **options).batch_defense(inputs, labels, epochs=30) < np.log(2)
    attacks = {"FGSM": armour.FastGradientSignMethod(network, 0.1, bounds=BOUNDS)}
    report = armour.robustness_report(network, attacks, inputs, labels)
    assert (report.clean_accuracy, report.accuracy("FGSM")) == (1, is_robust)


def test_the_scores_of_an_attack():
    inputs, changed = np.full((3, 4), 0.5), np.full((3, 4), 0.5)
    changed[:, 0] = 0.75
    predictions = np.array([[0.8, 0.1, 0.1], [0.7, 0.2, 0.1], [0.1, 0.4, 0.5]])
    scores = armour.AttackEvaluate(inputs, np.eye(3)[LABELS], changed, predictions)
    assert scores.mis_classification_rate() == pytest.approx(2 / 3)
    assert scores.avg_conf_adv_class() == pytest.approx(0.6)
    assert scores.avg_conf_true_class() == pytest.approx(0.3)
    assert scores.nte() == pytest.approx(0.3)
    assert scores.avg_lp_distance() == pytest.approx((0.25, 0.25, 0.5))
    missed = armour.AttackEvaluate(inputs, LABELS, changed, predictions, True, np.array([1, 2, 0]))
    assert (missed.mis_classification_rate(), missed.nte()) == (0, 0)
    assert missed.avg_lp_distance() == (-1, -1, -1)


def test_the_worst_case_counts_examples_that_survive_every_attack():
    class Negate(armour.Attack):
        def __init__(self, label):
            self.label = label

        def generate(self, inputs, labels):
            return np.where(labels[:, None] == self.label, -inputs, inputs)

    inputs, labels = np.array([[-1], [1], [1], [1]], np.float32), np.array([0, 1, 1, 1])
    attacks = {"zeros": Negate(0), "ones": Negate(1)}
    assert str(armour.robustness_report(linear([[0], [1]]), attacks, inputs, labels)) == (
        "Attack      Accuracy  Confidence when wrong\n"
        "None         100.00%\n"
        "zeros         75.00%                 73.11%\n"
        "ones          25.00%                 73.11%\n"
        "Worst case     0.00%"
    )


@pytest.mark.parametrize("chunk_size", [1, 2, 8])
def test_each_example_is_clipped_over_all_parameters_together(chunk_size):
    network = linear(np.zeros((1, 4)), has_bias=True)
    private(network, sum_of_outputs, norm_bound=1.2, chunk_size=chunk_size).train(
        1, INPUTS, LABELS, batch_size=3
    )
    gradients = np.column_stack([INPUTS, np.ones(3)])
    scales = np.minimum(1, 1.2 / np.linalg.norm(gradients, axis=1))
    assert scales.min() < scales.max() == 1
    found = np.append(network.weight.asnumpy(), network.bias.asnumpy())
    np.testing.assert_allclose(found, -scales @ gradients / 3, atol=1e-6)


def test_an_example_whose_gradient_is_not_finite_adds_nothing():
    network = linear(np.zeros((1, 4)))
    model = private(network, lambda outputs, labels: outputs.sum() / labels, norm_bound=9)
    model.train(1, INPUTS, LABELS.astype(np.float32), batch_size=3)
    np.testing.assert_allclose(network.weight.asnumpy()[0], -INPUTS[1:].sum(0) / 3, atol=1e-6)


def test_batches_are_poisson_samples_divided_by_the_expected_size():
    class Recorder(nn.Optimizer):
        def construct(self, gradients):
            steps.append(gradients[0].asnumpy()[0])

    steps, network = [], linear(np.zeros((1, 20)))
    optimizer = Recorder(1.0, network.trainable_params())
    model = armour.DPModel(network, sum_of_outputs, optimizer, noise_multiplier=1e-9, seed=0)
    model.train(150, np.eye(20, dtype=np.float32), np.zeros(20, np.int32), batch_size=5)
    taken = np.round(5 * np.array(steps), 4)
    assert taken.shape == (600, 20)
    assert set(taken.flat) == {0, 1}
    np.testing.assert_allclose(taken.mean(axis=0), 0.25, atol=0.07)
    # Fixed batch sizes would make the first variance 0, and shuffled epochs the second.
    assert taken.sum(axis=1).var() == pytest.approx(20 * 0.25 * 0.75, rel=0.2)
    assert taken.reshape(150, 4, 20).sum(axis=1).var() == pytest.approx(4 * 0.25 * 0.75, rel=0.2)


def noise_of_training(**options):
    mindcore.set_seed(0)
    network = linear(np.zeros((5000, 4)))
    model = private(network, sum_of_outputs, noise_multiplier=3, norm_bound=0.5, **options)
    model.train(2, 0 * INPUTS, LABELS, batch_size=2)
    return network.weight.asnumpy()


def test_each_step_adds_new_noise_once():
    deviation = 3 * 0.5 / 2 * np.sqrt(4)
    assert noise_of_training(chunk_size=1, seed=0).std() == pytest.approx(deviation, rel=0.02)


def test_only_its_own_seed_makes_the_noise_repeat():
    assert not np.array_equal(noise_of_training(), noise_of_training())
    assert np.array_equal(noise_of_training(seed=1), noise_of_training(seed=1))


def test_batch_statistics_cannot_leak():
    network = nn.SequentialCell(nn.BatchNorm2d(1), nn.Flatten(), linear())
    with pytest.raises(RuntimeError, match="vmap"):
        private(network).train(1, INPUTS.reshape(3, 1, 2, 2), LABELS, batch_size=3)
    assert not network[0].moving_mean.asnumpy().any()


def test_a_missing_accountant_is_named_before_training(monkeypatch):
    monkeypatch.setitem(sys.modules, "dp_accounting", None)
    network = linear()
    with pytest.raises(ImportError, match=r"mindcore\[armour\]"):
        private(network, max_eps=3).train(1, INPUTS, LABELS, batch_size=3)
    assert np.array_equal(network.weight.asnumpy()[1], DIRECTION)


def test_membership_scores():
    def with_margins(*margins):  # so large that every loss rounds to 0
        return 1000 + np.array(margins, np.float32)[:, None], np.ones(len(margins), np.int32)

    inference = armour.MembershipInference(linear([[0], [1]]))
    inference.train(with_margins(1, 5, 6, 7), with_margins(2, 3))
    metrics = ["recall", "advantage", "accuracy", "precision", "auc"]
    found = inference.eval(with_margins(4, 5, 6, 8), with_margins(0, 6), metrics)
    assert found == pytest.approx([0.75, 0.25, 0.625, 0.6, 5.5 / 8])
    same = with_margins(4, 5, 5, 8)
    assert inference.eval(same, same, ["advantage", "auc"]) == [0, 0.5]


def fgsm(**options):
    return armour.FastGradientSignMethod(linear(), **{"bounds": BOUNDS} | options)


def report(attack, labels=LABELS):
    return armour.robustness_report(linear(), {"a": attack}, INPUTS, labels)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: armour.FastGradientSignMethod(len), TypeError, "network must be of type Cell"),
        (lambda: fgsm(eps=-1), ValueError, "eps must be in"),
        (lambda: fgsm(alpha=0.5), ValueError, "alpha must be in"),
        (lambda: fgsm(bounds=(1, 0)), ValueError, r"bounds\[1\] must be in"),
        (lambda: fgsm(bounds=(0, 1)).generate(INPUTS, LABELS), ValueError, "outside bounds"),
        (lambda: fgsm().generate(INPUTS.astype(int), LABELS), TypeError, "must be floats"),
        (lambda: fgsm().generate(INPUTS * np.nan, LABELS), ValueError, "only finite"),
        (lambda: fgsm().generate(INPUTS[:0], LABELS[:0]), ValueError, "no examples"),
        (lambda: fgsm().generate(INPUTS, LABELS[:2]), ValueError, "numbers of examples differ"),
        (lambda: armour.ProjectedGradientDescent(linear(), norm_level=1), ValueError, "norm_level"),
        (lambda: armour.AdversarialDefenseWithAttacks(linear(), []), ValueError, "one or more"),
        (lambda: report(fgsm(is_targeted=True)), ValueError, "is targeted"),
        (lambda: report(fgsm(), LABELS - 1), ValueError, "from 0 to 1"),
        (lambda: private(linear(), noise_multiplier=0), ValueError, "noise_multiplier must"),
        (lambda: private(linear()).train(1, INPUTS, LABELS, 4), ValueError, "from 1 to 3"),
        (lambda: armour.MembershipInference(linear()).eval((), (), ["f1"]), ValueError, "'auc'"),
        (lambda: armour.MembershipInference(linear()).eval((), (), []), RuntimeError, "call train"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
