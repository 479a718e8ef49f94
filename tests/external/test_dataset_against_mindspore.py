"""The same pipelines on MindSpore and on mindcore."""

import inspect
import struct

import mindspore.dataset
import numpy as np
import pytest
from PIL import Image

import mindcore.dataset

LIBRARIES = (mindcore.dataset, mindspore.dataset)


def numbers(ds, count, name="a", **options):
    options = options if "sampler" in options else {"shuffle": False} | options
    return ds.NumpySlicesDataset(np.arange(count), [name], **options)


def table(ds, names=None):
    return ds.NumpySlicesDataset({"a": [1, 2], "b": [3.0, 4.0], "c": [5, 6]}, names, shuffle=False)


def ragged(ds):
    return ds.GeneratorDataset([np.ones(n) for n in (1, 3, 2, 5, 4)], "a", shuffle=False)


def on_top(dataset, sampler):
    dataset.add_sampler(sampler)
    return dataset


PIPELINES = [
    table,
    lambda ds: table(ds, ["c", "a", "b"]),
    lambda ds: ds.NumpySlicesDataset(([[1, 2]], ["text"])),
    lambda ds: ds.GeneratorDataset([(1, 2.0, True, "s", b"x", [1.0, 2])], list("abcdef")),
    lambda ds: ds.GeneratorDataset([1, 2, 3, 4], "a", batch_sampler=[[0, 1], [3]]),
    lambda ds: table(ds).map(lambda a: a * 1.5),
    lambda ds: table(ds).map(lambda b: (b, [b, b]), "b", ["x", "y"]),
    lambda ds: table(ds).map(lambda c, a: (c, a), ["c", "a"], ["x", "y"]),
    lambda ds: table(ds).map(lambda c, a: c + a, ["c", "a"], "x"),
    lambda ds: table(ds).batch(2, per_batch_map=lambda c, _: (c[::-1],), input_columns="c"),
    lambda ds: numbers(ds, 7).batch(lambda info: info.get_batch_num() + 1),
    lambda ds: numbers(ds, 7).repeat(2).batch(3, True).skip(1).take(2),
    lambda ds: ragged(ds).padded_batch(2, pad_info={}),
    lambda ds: ragged(ds).padded_batch(2, pad_info={"a": ([2], 7)}),
    lambda ds: ragged(ds).bucket_batch_by_length(["a"], [3], [2, 2], None, {"a": (None, 0)}),
    lambda ds: ragged(ds).bucket_batch_by_length(
        ["a"], [3, 7], [2] * 3, None, {"a": ([None], 0)}, True
    ),
    lambda ds: table(ds).filter(lambda c: c > 5, "c").project(["c", "a"]).rename("c", "z"),
    lambda ds: ds.zip((numbers(ds, 3), numbers(ds, 2, "b"))),
    lambda ds: numbers(ds, 2) + numbers(ds, 3),
    lambda ds: numbers(ds, 10).split([0.25, 0.25, 0.5], False)[1],
    lambda ds: numbers(ds, 7).split([0.5, 0.5], False)[0],
    lambda ds: numbers(ds, 5, num_shards=2, shard_id=1),
    lambda ds: numbers(ds, 7, sampler=ds.DistributedSampler(3, 0, False, offset=2)),
    lambda ds: numbers(ds, 5, sampler=ds.SubsetSampler([4, 1, 1], 2)),
    lambda ds: on_top(numbers(ds, 8, sampler=ds.SequentialSampler(2)), ds.SequentialSampler(1, 3)),
]


def summary(dataset):
    iterator = dataset.create_dict_iterator(num_epochs=1, output_numpy=True)
    return (
        [[(name, x.dtype, x.tolist()) for name, x in row.items()] for row in iterator],
        (len(dataset), dataset.get_batch_size(), dataset.get_repeat_count()),
        (dataset.get_col_names(), dataset.output_shapes(), dataset.output_types()),
        (dataset.num_classes(), dataset.get_class_indexing()),
    )


@pytest.mark.parametrize("build", PIPELINES, ids=range(len(PIPELINES)))
def test_pipelines(build):
    ours, theirs = (summary(build(ds)) for ds in LIBRARIES)
    assert ours == theirs


def test_files(tmp_path):
    data = np.random.default_rng(0).bytes
    for half in ("train", "t10k"):
        images = struct.pack(">4I", 2051, 2, 28, 28) + data(2 * 784)
        (tmp_path / f"{half}-images-idx3-ubyte").write_bytes(images)
        (tmp_path / f"{half}-labels-idx1-ubyte").write_bytes(struct.pack(">2I2B", 2049, 2, 3, 1))
    (tmp_path / "test_batch.bin").write_bytes((b"\7" + data(3072)) * 10_000)
    for name in ("b/1.png", "b/10.png", "b/2.png", "a/z.png", "C/1.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.frombytes("RGB", (3, 2), data(18)).save(tmp_path / name)
    for build in (
        lambda ds: ds.MnistDataset(str(tmp_path), shuffle=False),
        lambda ds: ds.Cifar10Dataset(str(tmp_path), "test", 2, shuffle=False),
        lambda ds: ds.ImageFolderDataset(str(tmp_path), shuffle=False),
        lambda ds: ds.ImageFolderDataset(str(tmp_path), decode=True, shuffle=False),
        # Both draw a class's rows at random, so only the labels can agree.
        lambda ds: ds.ImageFolderDataset(str(tmp_path), sampler=ds.PKSampler(2)).project("label"),
    ):
        ours, theirs = (summary(build(ds)) for ds in LIBRARIES)
        assert ours == theirs


def test_signatures():
    def listed(function):
        parameters = inspect.signature(function).parameters.values()
        return [(x.name, getattr(x.default, "value", x.default)) for x in parameters]

    ours, theirs = LIBRARIES
    engine = ours.engine
    for module in (engine.datasets_vision, engine.datasets_user_defined, engine.samplers):
        for name in module.__all__:
            assert listed(getattr(ours, name)) == listed(getattr(theirs, name)), name
    for name in set(dir(ours.GeneratorDataset)) & set(dir(theirs.GeneratorDataset)):
        if not name.startswith("_"):
            methods = [getattr(ds.GeneratorDataset, name) for ds in LIBRARIES]
            assert listed(methods[0]) == listed(methods[1]), name
