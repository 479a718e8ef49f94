"""Measures and improves the robustness and the privacy of Fashion-MNIST classifiers.

The private model needs the extra mindcore[armour].
"""

from __future__ import annotations

import math
import sys

import numpy as np
from tqdm import trange

import lenet_fashion_mnist as lenet
import mindcore
from mindcore import armour, nn

Examples = tuple[np.ndarray, np.ndarray]

BOUNDS = (-1.0, 1.0)
RADIUS = 0.1  # as a share of the range from black to white
EPSILON, DELTA = 3.0, 1e-5
PRIVATE_BATCH_SIZE = 512
FEW_IMAGES = 1000


def train_adversarially(training: Examples, epochs: int) -> nn.Cell:
    network = lenet.lenet5()
    defense = armour.ProjectedAdversarialDefense(
        network,
        optimizer=lenet.adam(network, epochs * math.ceil(len(training[0]) / lenet.BATCH_SIZE)),
        bounds=BOUNDS,
        replace_ratio=1.0,
        eps=RADIUS,
        eps_iter=RADIUS / 2,
        nb_iter=3,
    )
    for _ in trange(epochs, desc="Adversarial training", unit="epoch"):
        defense.batch_defense(*training, lenet.BATCH_SIZE, epochs=1)
    return network


def private_model(count: int, epochs: int) -> tuple[nn.Cell, armour.DPModel]:
    # Every weight gets noise, so the network is small; tanh keeps the gradients small too.
    network = nn.SequentialCell(
        nn.Conv2d(1, 16, 8, stride=2, pad_mode="pad", padding=2, has_bias=True),
        nn.Tanh(),
        nn.MaxPool2d(kernel_size=2, stride=2),
        nn.Conv2d(16, 32, 3, pad_mode="valid", has_bias=True),
        nn.Tanh(),
        nn.Flatten(),
        nn.Dense(32 * 4 * 4, lenet.CLASSES),
    )
    noise = armour.noise_multiplier_for(EPSILON, count, PRIVATE_BATCH_SIZE, epochs, DELTA)
    optimizer = nn.Momentum(network.trainable_params(), learning_rate=0.2, momentum=0.9)
    return network, armour.DPModel(
        network, None, optimizer, noise_multiplier=noise, target_delta=DELTA, max_eps=EPSILON
    )


def robustness(network: nn.Cell, test: Examples) -> armour.RobustnessReport:
    attacks = {
        "FGSM": armour.FastGradientSignMethod(network, RADIUS, bounds=BOUNDS),
        "PGD": armour.ProjectedGradientDescent(network, RADIUS, RADIUS / 8, BOUNDS, nb_iter=20),
    }
    return armour.robustness_report(network, attacks, *test)


def leakage(network: nn.Cell, members: Examples, others: Examples) -> str:
    def half(examples: Examples, which: int) -> Examples:
        return examples[0][which : len(others[0]) : 2], examples[1][which : len(others[0]) : 2]

    inference = armour.MembershipInference(network)
    inference.train(half(members, 0), half(others, 0))
    auc, advantage = inference.eval(half(members, 1), half(others, 1), ["auc", "advantage"])
    return f"Membership inference: AUC {auc:.3f}, advantage {advantage:.3f}"


def main() -> None:
    arguments = lenet.parse_arguments(__doc__)
    try:
        mindcore.set_context(device_target=arguments.device)
        mindcore.set_seed(arguments.seed)
        training, test = lenet.load(arguments.data, "train"), lenet.load(arguments.data, "t10k")
        private, trainer = private_model(len(training[0]), arguments.epochs)
    except (ValueError, RuntimeError, ImportError) as error:
        sys.exit(f"error: {error}")

    for _ in trange(arguments.epochs, desc="Private training", unit="epoch"):
        trainer.train(1, *training, PRIVATE_BATCH_SIZE)
    print(f"Private model: epsilon {trainer.epsilon():.3f} at delta {DELTA}")
    print(f"Test accuracy: {lenet.accuracy(private, *test):.2%}")
    print(leakage(private, training, test), end="\n\n")

    few, overfitted = (training[0][:FEW_IMAGES], training[1][:FEW_IMAGES]), lenet.lenet5()
    armour.AdversarialDefense(overfitted).batch_defense(*few, batch_size=50, epochs=40)
    print(f"LeNet overfitted to {len(few[0])} images")
    print(f"Test accuracy: {lenet.accuracy(overfitted, *test):.2%}")
    print(leakage(overfitted, few, test), end="\n\n")

    plain = lenet.lenet5()
    lenet.train(plain, *training, arguments.epochs)
    print("Plain LeNet", robustness(plain, test), leakage(plain, training, test), "", sep="\n")

    hardened = train_adversarially(training, arguments.epochs)
    print("Adversarially trained LeNet", robustness(hardened, test), sep="\n")


if __name__ == "__main__":
    main()
