"""TensorBoard's own reader and server, on the files that mindcore writes."""

import json
import os
import re
import signal
import struct
import subprocess
import sys
import time
import urllib.parse
import urllib.request

import numpy as np
import pytest

import lenet_fashion_mnist as lenet
import mindcore as mc
from mindcore import Tensor, nn

reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")

KILLED_WRITER = """
import os, signal, sys
import mindcore
record = mindcore.SummaryRecord(sys.argv[1])
for step in range(5):
    record.add_value("scalar", "loss", step / 2)
    record.record(step)
os.kill(os.getpid(), signal.SIGKILL)
"""


def read(folder):
    return reader.EventAccumulator(str(folder), reader.STORE_EVERYTHING_SIZE_GUIDANCE).Reload()


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """The runs "example", of 10 steps, and "collector"."""
    data, logs = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("logs")
    pixels = np.random.default_rng(0).integers(0, 256, (640, 28, 28), np.uint8)
    for part in ("train", "t10k"):
        for name, array in ("images-idx3", pixels), ("labels-idx1", pixels[:, 0, 0] % 10):
            header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
            (data / f"{part}-{name}-ubyte").write_bytes(header + array.tobytes())
    options = "--data", data, "--epochs", "1", "--summary-dir", logs / "example"
    subprocess.run([sys.executable, lenet.__file__, *options], check=True)

    network = nn.Dense(2, 1)
    model = mc.Model(network, nn.MSELoss(), nn.SGD(network.trainable_params(), 0.25), {"mae"})
    batches = [(Tensor([[1.0, 2]]), Tensor([[3.0]]))]
    custom = {"note": "<b>é</b>", "warm": False, "limit": float("inf")}
    collector = mc.SummaryCollector(logs / "collector", custom_lineage_data=custom)
    model.fit(2, batches, batches, callbacks=collector)
    return logs


def test_the_reader_finds_all_that_the_example_wrote(logs):
    run = read(logs / "example")
    assert [(x.step, 1 < x.value < 4) for x in run.Scalars("loss")] == [(10, True)]
    (image,) = run.Images("input/3")
    assert (image.width, image.height, image.encoded_image_string[1:4]) == (28, 28, b"PNG")
    weight = mc.load_checkpoint(logs / "example/lenet.ckpt")["0.weight"].asnumpy()
    histogram = run.Histograms("0.weight")[0].histogram_value
    assert (histogram.min, histogram.max, sum(histogram.bucket)) == (
        weight.min(),
        weight.max(),
        150,
    )
    conv = {x.name: x for x in run.Graph().node}["SequentialCell/Conv2d[0]/conv"]
    assert conv.input[:2] == ["input", "SequentialCell/Conv2d[0]/weight"]
    assert [x.size for x in conv.attr["_output_shapes"].list.shape[0].dim] == [64, 6, 28, 28]
    facts = json.loads(run.Tensors("lineage")[0].tensor_proto.string_val[0])
    assert facts["checkpoint"] == str(logs / "example/lenet.ckpt")
    assert facts["metrics"]["accuracy"] == pytest.approx(run.Scalars("eval/accuracy")[0].value)


def test_a_file_is_readable_after_a_kill_even_in_mid_record(tmp_path):
    done = subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path], check=False)
    assert done.returncode == -signal.SIGKILL
    assert [x.value for x in read(tmp_path).Scalars("loss")] == [0, 0.5, 1, 1.5, 2]
    (path,) = tmp_path.iterdir()
    os.truncate(path, path.stat().st_size - 9)
    assert [x.value for x in read(tmp_path).Scalars("loss")] == [0, 0.5, 1, 1.5]


@pytest.fixture(params=["true", "false"], ids=["native loader", "Python loader"])
def ask(logs, request):
    """Asks a TensorBoard of our own for a page."""
    options = "--logdir", logs, "--host", "127.0.0.1", "--port", "0", "--load_fast", request.param
    command = [sys.executable, "-m", "tensorboard.main", *options]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            lines = (re.search(r"TensorBoard \S+ at (http://127\S+/)", x) for x in server.stderr)
            address = next(filter(None, lines))[1]

            def ask(page, **query):
                url = f"{address}data/plugin/{page}?{urllib.parse.urlencode(query)}"
                with opener.open(url, timeout=60) as response:
                    return response.read().decode()

            deadline = time.monotonic() + 60
            while ask("text/tags").count("lineage") < 2 and time.monotonic() < deadline:
                time.sleep(0.2)
            yield ask
        finally:
            server.terminate()


def test_the_server_has_data_for_every_page(ask):
    assert len(json.loads(ask("scalars/scalars", run="example", tag="loss"))) == 1
    assert len(json.loads(ask("images/images", run="example", tag="input/0"))) == 1
    (histogram,) = json.loads(ask("histograms/histograms", run="example", tag="0.weight"))
    assert sum(count for _, _, count in histogram[2]) == 150
    assert 'name: "SequentialCell/Dense[9]/linear"' in ask("graphs/graph", run="example")
    text = json.loads(ask("text/text", run="collector", tag="lineage"))[0]["text"]
    assert text.startswith("<pre><code>")
    assert "&lt;b&gt;" in text

    experiment = json.loads(ask("hparams/experiment", request="{}"))
    assert {"learning_rate", "seed", "warm"} <= {x["name"] for x in experiment["hparamInfos"]}
    request = json.dumps({"sliceSize": 9, "allowedStatuses": ["STATUS_UNKNOWN"]})
    groups = json.loads(ask("hparams/session_groups", request=request))["sessionGroups"]
    rows = {x["name"]: x for x in groups}
    assert rows["example"]["hparams"]["learning_rate"] == lenet.LEARNING_RATE
    wanted = {"learning_rate": 0.25, "optimizer": "SGD", "warm": False, "limit": "inf"}
    assert rows["collector"]["hparams"].items() >= wanted.items()
    assert "eval/accuracy" in [x["name"]["tag"] for x in rows["example"]["metricValues"]]
