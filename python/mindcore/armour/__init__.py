"""Measure and improve the robustness and the privacy of your own model, with MindArmour's names."""

from mindcore.armour.accounting import noise_multiplier_for
from mindcore.armour.attacks import (
    Attack,
    BasicIterativeMethod,
    FastGradientSignMethod,
    ProjectedGradientDescent,
)
from mindcore.armour.defenses import (
    AdversarialDefense,
    AdversarialDefenseWithAttacks,
    NaturalAdversarialDefense,
    ProjectedAdversarialDefense,
)
from mindcore.armour.evaluations import AttackEvaluate, RobustnessReport, robustness_report
from mindcore.armour.membership import MembershipInference
from mindcore.armour.privacy import DPModel

__all__ = [
    "AdversarialDefense", "AdversarialDefenseWithAttacks", "Attack", "AttackEvaluate",
    "BasicIterativeMethod", "DPModel", "FastGradientSignMethod", "MembershipInference",
    "NaturalAdversarialDefense", "ProjectedAdversarialDefense", "ProjectedGradientDescent",
    "RobustnessReport", "noise_multiplier_for", "robustness_report",
]  # fmt: skip
