"""Trains LeNet-5 on Fashion-MNIST with one compiled step, and prints its test accuracy."""

from __future__ import annotations

import argparse
import contextlib
import gzip
import math
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
from tqdm import tqdm

import mindcore
from mindcore import Tensor, nn

DEBIAN_DATA = Path("/usr/share/datasets/fashion-mnist")
SIDE, CLASSES = 28, 10
BATCH_SIZE = 64
LEARNING_RATE = 2e-3
STEPS_PER_RECORD = 10
MAX_FILE_BYTES = 2**28  # unpacked; the training images take 47 MB


def lenet5() -> nn.Cell:
    he = {"weight_init": "he_uniform", "bias_init": "zeros", "has_bias": True}
    return nn.SequentialCell(
        nn.Conv2d(1, 6, 5, pad_mode="same", **he),
        nn.ReLU(),
        nn.MaxPool2d(kernel_size=2, stride=2),
        nn.Conv2d(6, 16, 5, pad_mode="valid", **he),
        nn.ReLU(),
        nn.MaxPool2d(kernel_size=2, stride=2),
        nn.Flatten(),
        nn.Dense(16 * 5 * 5, 120, activation="relu", **he),
        nn.Dense(120, 84, activation="relu", **he),
        nn.Dense(84, CLASSES),
    )


def adam(network: nn.Cell, steps: int) -> nn.Optimizer:
    # The rate holds for two thirds of the training, then falls to zero to let the weights settle.
    rates = LEARNING_RATE * np.minimum(1, np.linspace(3, 0, steps, endpoint=False))
    return nn.Adam(network.trainable_params(), learning_rate=rates.tolist())


def train(
    network: nn.Cell,
    images: np.ndarray,
    labels: np.ndarray,
    epochs: int,
    summary: mindcore.SummaryRecord | None = None,
) -> int:
    """Gives the number of steps."""
    optimizer = adam(network, epochs * math.ceil(len(images) / BATCH_SIZE))
    criterion = nn.CrossEntropyLoss()

    def forward(images: Tensor, labels: Tensor) -> Tensor:
        return criterion(network(images), labels)

    loss_and_gradients = mindcore.value_and_grad(forward, None, optimizer.parameters)

    @mindcore.jit  # Forward, backward and update become one graph.
    def step(images: Tensor, labels: Tensor) -> Tensor:
        loss, gradients = loss_and_gradients(images, labels)
        optimizer(gradients)
        return loss

    network.set_train()
    steps = 0
    for epoch in range(1, epochs + 1):
        order = np.random.permutation(len(images))
        progress = tqdm(batches(order), desc=f"Epoch {epoch}/{epochs}", unit="step")
        total = 0.0
        for count, batch in enumerate(progress, 1):
            loss = float(step(Tensor(images[batch]), Tensor(labels[batch])))
            total, steps = total + loss, steps + 1
            progress.set_postfix_str(f"loss {total / count:.3f}", refresh=False)
            if summary and steps % STEPS_PER_RECORD == 0:
                summary.add_value("scalar", "loss", loss)
                summary.record(steps)
        if summary:
            summary.add_value("image", "input", images[order[:4]])
            for parameter in network.trainable_params():
                summary.add_value("histogram", parameter.name, parameter)
            summary.record(steps)
    return steps


def accuracy(network: nn.Cell, images: np.ndarray, labels: np.ndarray) -> float:
    predict = mindcore.jit(network.set_train(False))
    scores = np.concatenate([predict(Tensor(batch)).asnumpy() for batch in batches(images)])
    return float(np.mean(scores.argmax(axis=1) == labels))


def batches(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + BATCH_SIZE] for start in range(0, len(rows), BATCH_SIZE)]


def read_idx(folder: Path, stem: str, rank: int) -> np.ndarray:
    """Read an IDX file of bytes, gzipped or not, under any of its usual names."""
    names = [f"{stem}{mark}idx{rank}-ubyte{end}" for mark in "-." for end in (".gz", "")]
    path = next((folder / name for name in names if (folder / name).is_file()), None)
    if path is None:
        raise ValueError(
            f"{folder} has none of {', '.join(names)}. Name the data's folder with --data, or run: "
            "sudo apt-get install dataset-fashion-mnist"
        )
    try:
        with path.open("rb") as file:
            is_gzipped = file.peek(2).startswith(b"\x1f\x8b")
            data = (gzip.GzipFile(fileobj=file) if is_gzipped else file).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{path} cannot be read: {error}") from error
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"{path} holds more than the limit of {MAX_FILE_BYTES} bytes")
    start = 4 + 4 * rank
    if len(data) < start or data[:4] != bytes([0, 0, 8, rank]):
        raise ValueError(f"{path} is not an IDX file of bytes with {rank} axes")
    shape = struct.unpack(f">{rank}I", data[4:start])
    if len(data) - start != math.prod(shape):
        raise ValueError(f"{path} is damaged: {len(data) - start} bytes for the shape {shape}")
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)


def load(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """The images, scaled to [-1, 1], and the labels of "train" or "t10k"."""
    images = read_idx(folder, f"{part}-images", 3)
    labels = read_idx(folder, f"{part}-labels", 1)
    if len(labels) == 0 or images.shape != (len(labels), SIDE, SIDE):
        raise ValueError(
            f"{folder}: {part} needs {SIDE}x{SIDE} images with one label each, "
            f"but has the shape {images.shape} and {len(labels)} labels"
        )
    if labels.max() >= CLASSES:
        raise ValueError(f"{folder}: {part} has the label {labels.max()}, past {CLASSES - 1}")
    return images[:, None].astype(np.float32) / 127.5 - 1, labels.astype(np.int32)


def parse_arguments(description: str, has_summary: bool = False) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "--data", type=Path, default=DEBIAN_DATA, metavar="FOLDER", help="holds the four IDX files"
    )
    parser.add_argument("--epochs", type=int, default=3, help="passes over the training images")
    parser.add_argument("--seed", type=int, default=0, help="for the weights and the shuffling")
    parser.add_argument("--device", default="CPU", help="a device_target, such as GPU")
    if has_summary:
        parser.add_argument(
            "--summary-dir", type=Path, metavar="FOLDER", help="for TensorBoard and a checkpoint"
        )
    arguments = parser.parse_args()
    if not 1 <= arguments.epochs <= 1000:
        parser.error(f"--epochs must be from 1 to 1000, but is {arguments.epochs}")
    if not 0 <= arguments.seed < 2**31:
        parser.error(f"--seed must be from 0 to {2**31 - 1}, but is {arguments.seed}")
    return arguments


def record_start(
    summary: mindcore.SummaryRecord, network: nn.Cell, images: np.ndarray, epochs: int, seed: int
) -> None:
    settings = {"learning_rate": LEARNING_RATE, "batch_size": BATCH_SIZE, "optimizer": "Adam"}
    summary.add_hyperparameters(settings | {"epochs": epochs, "seed": seed})
    summary.add_graph(network, Tensor(images[:BATCH_SIZE]))


def record_end(
    summary: mindcore.SummaryRecord, network: nn.Cell, data: Path, score: float, steps: int
) -> None:
    checkpoint = Path(summary.log_dir).with_name("lenet.ckpt")
    mindcore.save_checkpoint(network, checkpoint)
    summary.add_value("scalar", "eval/accuracy", score)
    summary.add_lineage({"dataset": data.absolute(), "metrics": {"accuracy": score}}, checkpoint)
    summary.record(steps)


def main() -> None:
    arguments = parse_arguments(__doc__, has_summary=True)
    try:
        mindcore.set_context(device_target=arguments.device)
        training, test = load(arguments.data, "train"), load(arguments.data, "t10k")
        summary = arguments.summary_dir and mindcore.SummaryRecord(arguments.summary_dir)
    except (ValueError, RuntimeError, OSError) as error:
        sys.exit(f"error: {error}")

    mindcore.set_seed(arguments.seed)  # NumPy's too
    network = lenet5()
    with summary or contextlib.nullcontext():
        if summary:
            record_start(summary, network, training[0], arguments.epochs, arguments.seed)
        steps = train(network, *training, arguments.epochs, summary)
        score = accuracy(network, *test)
        if summary:
            record_end(summary, network, arguments.data, score, steps)
    print(f"Test accuracy: {score:.2%}")


if __name__ == "__main__":
    main()
