"""The programs in examples/, run as a user runs them."""

import gzip
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from mpi_helpers import mpirun, needs_mpi

import lenet_fashion_mnist as lenet

EXAMPLES = Path(lenet.__file__).parent
IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


def run(script, *arguments):
    command = [sys.executable, "-W", "error::UserWarning", EXAMPLES / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def trained_accuracy(*arguments):
    done = run("lenet_fashion_mnist.py", *arguments)
    assert done.returncode == 0, done.stderr
    assert "100%|" in done.stderr  # the progress bar
    return float(re.fullmatch(r"Test accuracy: (.*)%\n", done.stdout)[1])


def idx(array):
    array = np.asarray(array, np.uint8)
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_stripes(folder, count, mark="-", suffix="", pack=bytes):
    """Each class is a white row at a height of its own."""
    labels = np.arange(count) % 10
    images = np.zeros((count, 28, 28))
    images[np.arange(count), 4 + 2 * labels] = 255
    for part in ("train", "t10k"):
        (folder / f"{part}-images{mark}idx3-ubyte{suffix}").write_bytes(pack(idx(images)))
        (folder / f"{part}-labels{mark}idx1-ubyte{suffix}").write_bytes(pack(idx(labels)))
    return images, labels


def test_tensor_add_prints_twos():
    done = run("tensor_add.py")
    assert done.stdout == f"{np.full((1, 3, 3, 4), 2, np.float32)}\n", done.stderr


def test_compile_automap_prints_fours():
    done = run("compile_automap.py")
    assert done.stdout == f"{np.full((3, 4), 4, np.float32)}\n", done.stderr


def test_lenet_learns_from_a_named_folder(tmp_path):
    write_stripes(tmp_path, 650)
    assert trained_accuracy("--data", tmp_path) == 100


@needs_mpi
def test_lenet_learns_on_two_ranks(tmp_path):
    write_stripes(tmp_path, 650)
    job = mpirun(2, EXAMPLES / "lenet_data_parallel.py", "--data", tmp_path)
    assert job.returncode == 0, job.stdout
    assert re.findall("Test accuracy: (.*)", job.stdout) == ["100.00%"]


@pytest.mark.skipif(not lenet.DEBIAN_DATA.is_dir(), reason="needs dataset-fashion-mnist")
def test_lenet_reaches_88_percent_on_fashion_mnist():
    assert trained_accuracy() >= 88


@pytest.mark.parametrize("mark", "-.")
@pytest.mark.parametrize(
    ("suffix", "pack"), [("", bytes), (".gz", gzip.compress), (".gz", bytes), ("", gzip.compress)]
)
def test_every_usual_form_of_the_files_loads(tmp_path, mark, suffix, pack):
    images, labels = write_stripes(tmp_path, 12, mark, suffix, pack)
    loaded_images, loaded_labels = lenet.load(tmp_path, "train")
    np.testing.assert_array_equal(loaded_images[:, 0], np.where(images, 1, -1))
    np.testing.assert_array_equal(loaded_labels, labels)


BAD_FILES = {
    "empty": (IMAGES, b"", f"{IMAGES} is not an IDX file"),
    "text": (IMAGES, b"<html>Not found</html>", f"{IMAGES} is not an IDX file"),
    "cut": (IMAGES, idx(np.zeros((3, 28, 28)))[:-1], f"{IMAGES} is damaged: 2351 bytes"),
    "too long": (LABELS, idx([0, 1, 2]) + b"\0", f"{LABELS} is damaged: 4 bytes"),
    "cut gzip": (LABELS, gzip.compress(idx([0, 1, 2]))[:-5], f"{LABELS} cannot be read"),
    "garbled gzip": (LABELS, gzip.compress(b"")[:10] + b"\xff" * 20, f"{LABELS} cannot be read"),
    "small images": (IMAGES, idx(np.zeros((3, 8, 8))), r"shape \(3, 8, 8\) and 3 labels"),
    "few labels": (LABELS, idx([0, 1]), r"shape \(3, 28, 28\) and 2 labels"),
    "large label": (LABELS, idx([0, 1, 10]), "the label 10"),
}


@pytest.mark.parametrize(("name", "content", "message"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_refused(tmp_path, name, content, message):
    write_stripes(tmp_path, 3)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        lenet.load(tmp_path, "train")


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    write_stripes(tmp_path, 3, pack=gzip.compress)
    monkeypatch.setattr(lenet, "MAX_FILE_BYTES", 1000)
    with pytest.raises(ValueError, match="limit of 1000 bytes"):
        lenet.load(tmp_path, "train")


def test_missing_data_gives_one_line_that_says_what_to_do(tmp_path):
    done = run("lenet_fashion_mnist.py", "--data", tmp_path / "nowhere")
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert IMAGES in line
    assert "apt-get install dataset-fashion-mnist" in line
