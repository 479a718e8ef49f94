"""How much a classifier gives away about which examples it was trained on."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mindcore import nn
from mindcore.armour import running
from mindcore.armour.running import Array, Data
from mindcore.nn import arguments

Examples = tuple[Data, Data]
METRICS = ("accuracy", "precision", "recall", "advantage", "auc")


class MembershipInference:
    """Guesses that an example was in the training set if the network's loss on it is low.

    `dataset_train` is always a pair (inputs, labels) that the network was trained on, and
    `dataset_test` a pair from the same source that it was not.
    """

    def __init__(self, model: nn.Cell, *, batch_size: int = 64) -> None:
        self._network = running.instance(type(self).__name__, "model", model, nn.Cell)
        self._batch_size = arguments.integer(self, "batch_size", batch_size)
        self._threshold: float | None = None

    def train(self, dataset_train: Examples, dataset_test: Examples) -> None:
        """Choose the threshold that tells these two sets apart best."""
        members, others = self._sorted_scores(dataset_train), self._sorted_scores(dataset_test)
        advantages = _share_reaching(members, members) - _share_reaching(others, members)
        self._threshold = float(members[advantages.argmax()])

    def eval(
        self, dataset_train: Examples, dataset_test: Examples, metrics: Sequence[str]
    ) -> list[float]:
        """Score the guesses, on other examples than `train` had.

        The metrics are "accuracy", "precision", "recall", "advantage" (recall less the rate of
        false alarms) and "auc". The two sets weigh the same whatever their sizes, so guessing
        blindly has an advantage of 0, and an accuracy, precision and AUC of 0.5.
        """
        if isinstance(metrics, str):
            raise TypeError(f"{type(self).__name__}: metrics must be a list, but is {metrics!r}")
        metrics = [arguments.choice(self, "each metric", name, METRICS) for name in metrics]
        if self._threshold is None:
            raise RuntimeError(f"{type(self).__name__}: call train before eval")
        members, others = self._sorted_scores(dataset_train), self._sorted_scores(dataset_test)
        recall, alarms = np.mean(members >= self._threshold), np.mean(others >= self._threshold)
        # The chance that a member outscores another example, where a tie counts half.
        beaten = np.searchsorted(others, members, "left") + np.searchsorted(
            others, members, "right"
        )
        found = {
            "accuracy": (1 + recall - alarms) / 2,
            "precision": recall / (recall + alarms) if recall else 0,
            "recall": recall,
            "advantage": recall - alarms,
            "auc": beaten.mean() / (2 * len(others)),
        }
        return [float(found[name]) for name in metrics]

    def _sorted_scores(self, examples: Examples) -> Array:
        """The log-odds of the true class: they rank as the loss does, but do not round to 0."""
        owner = type(self).__name__
        if not isinstance(examples, tuple | list) or len(examples) != 2:
            raise TypeError(f"{owner}: a dataset must be a pair of arrays (inputs, labels)")
        inputs, labels = running.arrays(owner, inputs=examples[0], labels=examples[1])
        logits = running.logits_of(owner, self._network, inputs, self._batch_size)
        classes = logits.shape[1]
        is_true = running.class_indices(owner, labels, classes)[:, None] == np.arange(classes)
        rest = np.logaddexp.reduce(np.where(is_true, -np.inf, logits), axis=1)
        return np.sort(logits[is_true] - rest)


def _share_reaching(sorted_scores: Array, thresholds: Array) -> Array:
    return 1 - np.searchsorted(sorted_scores, thresholds) / len(sorted_scores)
