"""Scores of how well attacks do against a classifier."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

import numpy as np

from mindcore import nn
from mindcore.armour import running
from mindcore.armour.attacks import Attack
from mindcore.armour.running import Array, Data
from mindcore.nn import arguments


class AttackEvaluate:
    """Scores of adversarial examples. The averages are over those that succeed, or 0 if none does.

    Args:
        inputs: The original examples.
        labels: Their classes, as indices or one-hot rows.
        adv_inputs: The adversarial examples.
        adv_preds: The probabilities that the network gives to each class for those.
        targeted: Whether success means `target_label`, rather than any wrong class.
        target_label: The classes that a targeted attack aimed at.
    """

    def __init__(
        self,
        inputs: Data,
        labels: Data,
        adv_inputs: Data,
        adv_preds: Data,
        targeted: bool = False,
        target_label: Data | None = None,
    ) -> None:
        owner = type(self).__name__
        if arguments.flag(self, "targeted", targeted) != (target_label is not None):
            raise ValueError(f"{owner}: targeted=True and target_label need each other")
        inputs, labels, adv_inputs, adv_preds = running.arrays(
            owner, inputs=inputs, labels=labels, adv_inputs=adv_inputs, adv_preds=adv_preds
        )
        if inputs.shape != adv_inputs.shape:
            raise ValueError(
                f"{owner}: inputs have the shape {inputs.shape}, but adv_inputs {adv_inputs.shape}"
            )
        if adv_preds.shape[1:] < (2,) or adv_preds.ndim > 2 or adv_preds.min() < 0:
            raise ValueError(f"{owner}: adv_preds must be rows of two or more probabilities")
        labels = running.class_indices(owner, labels, adv_preds.shape[1])
        predicted = adv_preds.argmax(axis=1)
        if target_label is None:
            success = predicted != labels
        else:
            _, targets = running.arrays(owner, labels=labels, target_label=target_label)
            success = predicted == running.class_indices(owner, targets, adv_preds.shape[1])
        self._rate = float(success.mean())
        self._labels, self._preds = labels[success], adv_preds[success]
        self._inputs = inputs.reshape(len(inputs), -1)[success]
        self._adv_inputs = adv_inputs.reshape(len(inputs), -1)[success]

    def mis_classification_rate(self) -> float:
        """The share of the examples that succeed."""
        return self._rate

    def avg_conf_adv_class(self) -> float:
        """The mean probability of the predicted class."""
        return _mean(self._preds.max(axis=1))

    def avg_conf_true_class(self) -> float:
        """The mean probability of the true class."""
        return _mean(self._preds[np.arange(len(self._labels)), self._labels])

    def nte(self) -> float:
        """Noise tolerance: the mean lead of the predicted class over the next."""
        ranked = np.sort(self._preds, axis=1)
        return _mean(ranked[:, -1] - ranked[:, -2])

    def avg_lp_distance(self) -> tuple[float, ...]:
        """The mean l0, l2 and l-infinity norm of a change over that of its input, or -1 each."""
        if not self._rate:
            return -1.0, -1.0, -1.0
        inputs = self._inputs.astype(np.float64)
        changes = self._adv_inputs - inputs
        return tuple(
            _mean(np.linalg.norm(changes, p, axis=1) / (np.linalg.norm(inputs, p, axis=1) + 1e-8))
            for p in (0, 2, np.inf)
        )


def _mean(values: Array) -> float:
    return float(values.mean()) if len(values) else 0.0


@dataclasses.dataclass(frozen=True)
class RobustnessReport:
    """What `robustness_report` found. It prints as a table."""

    clean_accuracy: float
    worst_case_accuracy: float  # the share that is right both untouched and under every attack
    attacks: dict[str, AttackEvaluate]

    def accuracy(self, attack: str) -> float:
        """The accuracy on the examples of the attack with this name."""
        return 1 - self.attacks[attack].mis_classification_rate()

    def __str__(self) -> str:
        rows = [("Attack", "Accuracy  Confidence when wrong")]
        rows.append(("None", f"{self.clean_accuracy:8.2%}"))
        rows += [
            (name, f"{self.accuracy(name):8.2%}  {scores.avg_conf_adv_class():21.2%}")
            for name, scores in self.attacks.items()
        ]
        rows.append(("Worst case", f"{self.worst_case_accuracy:8.2%}"))
        width = max(len(name) for name, _ in rows)
        return "\n".join(f"{name:{width}}  {figures}" for name, figures in rows)


def robustness_report(
    network: nn.Cell,
    attacks: Mapping[str, Attack],
    inputs: Data,
    labels: Data,
    batch_size: int = 64,
) -> RobustnessReport:
    """Score a classifier under each of some untargeted attacks, given by name."""
    owner = "robustness_report"
    running.instance(owner, "network", network, nn.Cell)
    if not isinstance(attacks, Mapping) or not attacks:
        raise ValueError(f"{owner}: attacks must be a dict of one or more, but is {attacks!r}")
    for name, attack in attacks.items():
        running.instance(owner, "an attack's name", name, str)
        if running.instance(owner, repr(name), attack, Attack).is_targeted:
            raise ValueError(f"{owner}: {name!r} is targeted, so it would aim at the true labels")
    inputs, labels = running.arrays(owner, inputs=inputs, labels=labels)
    logits = running.logits_of(owner, network, inputs, batch_size)
    classes = running.class_indices(owner, labels, logits.shape[1])
    survives = logits.argmax(axis=1) == classes
    clean_accuracy = float(survives.mean())
    scores = {}
    for name, attack in attacks.items():
        examples = attack.batch_generate(inputs, labels, batch_size)
        logits = running.logits_of(owner, network, examples, batch_size)
        survives &= logits.argmax(axis=1) == classes
        probabilities = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        scores[name] = AttackEvaluate(inputs, classes, examples, probabilities)
    return RobustnessReport(clean_accuracy, float(survives.mean()), scores)
