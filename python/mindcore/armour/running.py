"""Checking a network and its examples, and running the one on the other."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mindcore import Tensor, nn
from mindcore.nn import arguments

Array = NDArray[Any]
Data = Array | Tensor
Loss = Callable[[Tensor, Tensor], Tensor]
_Kind = TypeVar("_Kind")


def instance(owner: str, name: str, value: object, kind: type[_Kind]) -> _Kind:
    if not isinstance(value, kind):
        raise TypeError(
            f"{owner}: {name} must be of type {kind.__name__}, but is {type(value).__name__}"
        )
    return value


def loss_or_default(owner: str, loss_fn: Loss | None) -> Loss:
    if loss_fn is None:
        return nn.CrossEntropyLoss()
    if not callable(loss_fn):
        raise TypeError(f"{owner}: loss_fn must be callable, but is {type(loss_fn).__name__}")
    return loss_fn


def arrays(owner: str, **named: Data) -> list[Array]:
    """Arrays of finite numbers, which all have one row for each of the same examples."""
    found = {}
    for name, value in named.items():
        array = value.asnumpy() if isinstance(value, Tensor) else value
        instance(owner, name, array, np.ndarray)
        if array.ndim == 0 or array.size == 0:
            raise ValueError(f"{owner}: {name} has no examples: its shape is {array.shape}")
        if array.dtype.kind in "OSUc" or not np.isfinite(array).all():
            raise ValueError(f"{owner}: {name} must hold only finite real numbers")
        found[name] = array
    lengths = {name: len(array) for name, array in found.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"{owner}: the numbers of examples differ: {lengths}")
    return list(found.values())


def class_indices(owner: str, labels: Array, classes: int) -> Array:
    """Labels as indices, whether they are those or one-hot rows."""
    if labels.shape[1:] == (classes,):
        return np.asarray(labels.argmax(axis=1))
    if labels.ndim != 1 or labels.dtype.kind not in "iu":
        raise ValueError(
            f"{owner}: labels must be integers or one-hot rows of {classes}, "
            f"but are {labels.dtype} of shape {labels.shape}"
        )
    if labels.min() < 0 or labels.max() >= classes:
        raise ValueError(
            f"{owner}: labels must be from 0 to {classes - 1}, "
            f"but are from {labels.min()} to {labels.max()}"
        )
    return labels


def batches(owner: str, rows: Array, batch_size: int) -> list[Array]:
    size = arguments.integer(owner, "batch_size", batch_size)
    return [rows[start : start + size] for start in range(0, len(rows), size)]


@contextlib.contextmanager
def mode(network: nn.Cell, *, training: bool) -> Iterator[None]:
    """Switch a network to training or evaluation. Afterwards each Cell has its own mode again."""
    before = [(cell, cell.training) for _, cell in network.cells_and_names()]
    phase = network.phase
    network.set_train(training)
    try:
        yield
    finally:
        network.phase = phase
        for cell, was_training in before:
            cell.training = was_training


def logits_of(owner: str, network: nn.Cell, inputs: Array, batch_size: int) -> Array:
    """A classifier's results in evaluation mode, as float64."""
    with mode(network, training=False):
        parts = [network(Tensor(batch)).asnumpy() for batch in batches(owner, inputs, batch_size)]
    logits = np.concatenate(parts).astype(np.float64)
    if logits.ndim != 2 or logits.shape[1] < 2:
        raise ValueError(
            f"{owner}: the network must give logits of shape (examples, 2 or more classes), "
            f"but gives {logits.shape}"
        )
    if not np.isfinite(logits).all():
        raise ValueError(f"{owner}: the network gives logits that are not finite")
    return logits
