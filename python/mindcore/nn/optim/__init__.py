"""Optimizers. Call one with a gradient for each of its parameters, and it updates them."""

from mindcore.nn.optim.adam import Adam, AdamWeightDecay
from mindcore.nn.optim.optimizer import Optimizer
from mindcore.nn.optim.sgd import SGD, Momentum

__all__ = ["SGD", "Adam", "AdamWeightDecay", "Momentum", "Optimizer"]
