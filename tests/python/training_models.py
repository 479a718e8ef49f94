"""The self-test's networks, one with dropout, and two ways to write a training step."""

from nn_helpers import normal

from mindcore import Tensor, nn
from mindcore.selftest.models import CLASSES, Block, cnn, functional_step, transformer

__all__ = ["CLASSES", "Block", "cell_step", "cnn", "functional_step", "mlp", "transformer"]


def mlp():
    net = nn.SequentialCell(
        nn.Dense(12, 32, activation="relu"),
        nn.Dropout(p=0.1),
        nn.Dense(32, 32, activation="tanh"),
        nn.Dense(32, CLASSES),
    )
    return net, nn.Adam(net.trainable_params(), 0.02), Tensor(normal(16, 12))


def cell_step(net, optimizer):
    return nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer)
