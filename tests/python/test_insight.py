"""mindcore.summary, the graph by Cell, the lineage, and SummaryCollector."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from test_summary import read

import mindcore as mc
from mindcore import Tensor, nn, ops
from mindcore.common import proto_text
from mindcore.insight.scopes import scoped_nodes
from mindcore.train.summary import events

STORED = Path(__file__).parent / "data/lineage_v1.tfevents"
IMAGES = np.random.default_rng(0).random((8, 1, 4, 4), np.float32)


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.stem = nn.SequentialCell(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Dropout(p=0.5))
        self.blocks = nn.CellList([nn.Dense(32, 32)])
        self.unused = nn.Dense(1, 1)
        self.head = nn.Dense(32, 3)

    def construct(self, x):
        x = ops.tanh(self.stem(x)).reshape(-1, 32)
        return self.head(self.blocks[0](ops.sin(self.blocks[0](x))))


class Jitted(Net):
    @mc.jit
    def construct(self, x):
        return super().construct(x)


class OnHost(Net):
    def construct(self, x):
        return super().construct(Tensor(x.asnumpy() + 1))


class Branching(Net):
    def construct(self, x):
        return super().construct(x if x.sum() > 0 else -x)


def state_of(network):
    return [x.asnumpy().tolist() for x in (*network.get_parameters(), mc.get_rng_state())]


@pytest.mark.parametrize("kind", [Net, Jitted, OnHost, Branching])
def test_summary_lists_the_layers_and_changes_nothing(kind):
    network = kind().set_train()
    for _ in range(2):
        network(Tensor(IMAGES))
    before = state_of(network)
    found = mc.summary(network, Tensor(IMAGES))
    rows = {x.path: (x.parameters, x.calls, x.output_shapes) for x in found.layers}
    assert rows[""] == (1183, 1, [(8, 3)])
    assert rows["stem.1"] == (8, 1, [(8, 2, 4, 4)])
    assert rows["blocks.0"] == (1056, 2, [(8, 32)])
    assert rows["unused"] == (2, 0, [])
    assert str(found).endswith("1,183 parameters, 1,179 of them trainable, in 4,732 bytes")
    assert state_of(network) == before
    assert not any(x._hooks or not x._is_plain for _, x in network.cells_and_names())


def test_summary_counts_a_shared_parameter_once_and_survives_an_error():
    network = nn.SequentialCell(nn.Dense(2, 2), nn.Dense(2, 2))
    network[1].weight = network[0].weight
    with pytest.raises(ValueError, match="5"):
        mc.summary(network, ops.ones((1, 5)))
    assert mc.summary(network, ops.ones((1, 2))).parameters == 8
    with pytest.raises(TypeError, match="summary: needs a Cell"):
        mc.summary(ops.sin, Tensor(1.0))


@pytest.mark.parametrize("kind", [Net, Jitted])
def test_each_op_lies_under_its_cell(kind):
    network, root = kind().set_train(), kind.__name__
    before = state_of(network)
    nodes = {x.name: x for x in scoped_nodes("add_graph", network, [Tensor(IMAGES)])}
    block = f"{root}/CellList[blocks]/Dense[0]"
    assert nodes[f"{root}/SequentialCell[stem]/Conv2d[0]/conv"].inputs[0] == ("input", 0)
    assert nodes[f"{root}/sin"].inputs == [(f"{block}/linear", 0)]
    sources = [name for name, _ in nodes[f"{block}/linear_1"].inputs]
    assert sources == [f"{root}/sin", f"{block}/weight", f"{block}/bias"]
    assert nodes["output"].inputs == [(f"{root}/Dense[head]/linear", 0)]
    assert all(name in nodes for node in nodes.values() for name, _ in node.inputs)
    assert "output_1" not in nodes
    assert state_of(network) == before


def test_a_branch_is_one_node_and_odd_names_stay_one_level():
    class Chooser(nn.Cell):
        def __init__(self):
            super().__init__()
            self.inner = nn.Dense(2, 2)
            self.last = nn.SequentialCell({"a/b:1": nn.Tanh()})

        def construct(self, x):
            return self.last(ops.cond(x.sum() > 0, self.inner, ops.neg, (x,)))

    names = [x.name for x in scoped_nodes("add_graph", Chooser(), [ops.ones((1, 2))])]
    assert names[-3:-1] == ["Chooser/branch", "Chooser/SequentialCell[last]/Tanh[a_b_1]/tanh"]


def values_in(*paths):
    """For each tag, its values by step."""
    found = {}
    for event in [x for path in paths for x in read(path)]:
        for value in event.summary.values:
            found.setdefault(value.tag, {})[event.step] = value
    return found


def lineage_and_settings(values):
    (row,) = values["_hparams_/session_start_info"].values()
    run = proto_text.parse_message(events._SOURCE, "Run", row.metadata.plugin.content)
    text = values["lineage"][max(values["lineage"])].tensor.strings[0]
    assert all(line.startswith(b"    ") for line in text.splitlines())
    return json.loads(text), {x.key: x.value.ListFields()[0][1] for x in run.start.settings}


def write_lineage(folder):
    with mc.SummaryRecord(folder) as record:
        record.add_hyperparameters({"rate": Tensor(0.1), "on": False, "clip": np.inf, "n": 2**60})
        record.add_lineage({"dataset": Path("a\n# b"), "metrics": {"recall": np.array([1, 0.5])}})
        record.record(3)
    return record.log_dir


def test_the_lineage_equals_the_stored_file(tmp_path):
    facts, settings = written = lineage_and_settings(values_in(write_lineage(tmp_path)))
    assert written == lineage_and_settings(values_in(STORED))
    assert settings == {"rate": 0.1, "on": False, "clip": "inf", "n": str(2**60)}
    assert (facts["version"], facts["dataset"]) == (1, "a\n# b")


def test_bad_lineage(tmp_path):
    with mc.SummaryRecord(tmp_path) as record:
        with pytest.raises(TypeError, match="'sizes' has a list"):
            record.add_hyperparameters({"sizes": [1, 2]})
        record.add_hyperparameters({"a": 1})
        with pytest.raises(RuntimeError, match="already"):
            record.add_hyperparameters({"b": 1})
        with pytest.raises(TypeError, match="cannot hold a set"):
            record.add_lineage({"a": {1}})
        with pytest.raises(FileNotFoundError, match="absent"):
            record.add_lineage({}, tmp_path / "absent")


def model_and_data(kind=Net):
    mc.set_seed(0)
    network = kind()
    optimizer = nn.Momentum(network.trainable_params(), [0.1, 0.2, 0.3, 0.4, 0.5, 0.6], 0.9)
    metrics = {"accuracy": mc.Accuracy(), "matrix": mc.ConfusionMatrix(3)}
    model = mc.Model(network, nn.CrossEntropyLoss(), optimizer, metrics)
    data = mc.dataset.NumpySlicesDataset((IMAGES, np.arange(8, dtype=np.int32) % 3), shuffle=False)
    return model, data.batch(4)


def collected(folder):
    return values_in(*sorted(folder.glob("*tfevents*")))


def test_a_collector_writes_the_whole_run_and_does_not_change_it(tmp_path):
    model, data = model_and_data()
    model.fit(3, data, data)
    expected = state_of(model.train_network)
    model, data = model_and_data()
    collector = mc.SummaryCollector(tmp_path, 2, custom_lineage_data={"note": "x"})
    saver = mc.ModelCheckpoint("net", tmp_path, mc.CheckpointConfig(100))
    model.fit(3, data, data, callbacks=[collector, saver])
    assert state_of(model.train_network) == expected
    metrics = model.eval(data, collector)

    values = collected(tmp_path)
    assert list(values["loss"]) == [1, 3, 5, 6]
    rates = {step: x.scalar for step, x in values["learning_rate"].items()}
    assert rates == pytest.approx({1: 0.1, 3: 0.3, 5: 0.5})
    assert list(values["eval/loss"]) == [2, 4, 6]
    assert values["eval/accuracy"][6].scalar == metrics["accuracy"]
    assert list(values["input/3"]) == list(values["stem.0.weight"]) == [1, 3, 5]
    facts, settings = lineage_and_settings(values)
    assert facts["hyperparameters"] == settings
    wanted = {"learning_rate": 0.1, "momentum": 0.9, "batch_size": 4, "epochs": 3, "note": "x"}
    assert settings.items() >= wanted.items()
    assert (facts["status"], facts["checkpoint"]) == ("finished", saver.latest_ckpt_file_name)
    digest = hashlib.sha256(Path(facts["checkpoint"]).read_bytes()).hexdigest()
    assert facts["checkpoint_sha256"] == digest
    assert facts["metrics"]["matrix"] == metrics["matrix"].tolist()
    assert facts["dataset"]["pipeline"] == ["NumpySlicesDataset", "BatchDataset"]
    assert sum(bool(x.graph) for path in tmp_path.glob("*tfevents*") for x in read(path)) == 1


def test_a_collector_writes_only_what_is_chosen_in_sink_mode_too(tmp_path):
    model, data = model_and_data()
    chosen = {"collect_metric": True, "histogram_regular": "head"}
    collector = mc.SummaryCollector(tmp_path, 1, 1, chosen, keep_default_action=False)
    model.train(2, data, collector, dataset_sink_mode=True)
    steps = {tag: list(found) for tag, found in collected(tmp_path).items()}
    assert steps == {tag: [2, 4] for tag in ("loss", "learning_rate", "head.weight", "head.bias")}


def test_a_run_without_a_graph_that_diverges_and_raises_is_recorded(tmp_path):
    model, data = model_and_data(Branching)
    model.predict_network.head.bias.set_data(ops.full((3,), np.nan))
    failing = mc.LambdaCallback(on_train_epoch_end=lambda _: 1 / 0)
    with (
        pytest.warns(UserWarning, match="graph is left out.*Branching.*branches"),
        pytest.raises(ZeroDivisionError),
    ):
        model.train(1, data, [mc.SummaryCollector(tmp_path), failing])
    values = collected(tmp_path)
    assert np.isnan(values["loss"][1].scalar)
    assert lineage_and_settings(values)[0]["status"].startswith("raised ZeroDivisionError")


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"collect_freq": 0}, "collect_freq"),
        ({"collect_specified_data": {"collect_landscape": True}}, "collect_landscape"),
        ({"collect_specified_data": {"collect_graph": 1}}, "must be a bool"),
        ({"collect_specified_data": {"histogram_regular": "("}}, "no pattern"),
        ({"custom_lineage_data": {"a": None}}, "'a' has a NoneType"),
        ({"export_options": {}}, "not supported"),
    ],
)
def test_bad_options(tmp_path, options, pattern):
    with pytest.raises((TypeError, ValueError), match=pattern):
        mc.SummaryCollector(tmp_path, **options)
