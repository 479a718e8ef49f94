"""What each operation makes of a few rows, and what a dataset says of itself."""

import itertools

import numpy as np
import pytest
from dataset_helpers import numbers, rows, table, unseeded_and_tidy  # noqa: F401
from PIL import Image

import mindcore
from mindcore import Tensor
from mindcore import dataset as ds


def ragged(*lengths):
    return ds.GeneratorDataset([np.full(n, n) for n in lengths], "a", shuffle=False)


def counting(count):
    return ds.GeneratorDataset(lambda: iter(range(count)), "a")


def doubled(column, _):
    return [2 * x for x in column]


PIPELINES = {
    "map": (lambda: table().map(lambda a: a * 2), [[2, 3, 5], [4, 4, 6]]),
    "map swaps": (lambda: table().map(lambda c, a: (a, c), ["c", "a"]), [[5, 3, 1], [6, 4, 2]]),
    "map adds": (lambda: table().map(lambda b: (b, -b), "b", ["x", "y"]).take(1), [[3, -3, 1, 5]]),
    "map merges": (lambda: table().map(np.add, ["c", "a"], "x"), [[6, 3], [8, 4]]),
    "map orders": (lambda: table().map(np.negative, column_order=["c", "a"]), [[5, -1], [6, -2]]),
    "map chains": (lambda: numbers(3).map([lambda a: (a, a + 1), np.multiply]), [0, 2, 6]),
    "map gives a list": (lambda: numbers(2).map(lambda a: [a, a]), [[0, 0], [1, 1]]),
    "map gives a Tensor": (lambda: numbers(2).map(lambda a: Tensor(a) + 1), [1, 2]),
    "map passes images": (
        lambda: numbers(1).map([lambda _: Image.new("L", (2, 1), 7), lambda x: x.resize((1, 2))]),
        [[[7], [7]]],
    ),
    "batch": (lambda: numbers(5).batch(2), [[0, 1], [2, 3], [4]]),
    "batch drops": (lambda: numbers(5).batch(2, True), [[0, 1], [2, 3]]),
    "batch drops all": (lambda: numbers(1).batch(2, True), []),
    "batch twice": (lambda: numbers(4).batch(2).batch(2), [[[0, 1], [2, 3]]]),
    "batch grows": (
        lambda: numbers(7).batch(lambda info: info.get_batch_num() + 1),
        [[0], [1, 2], [3, 4, 5], [6]],
    ),
    "batch grows and drops": (
        lambda: numbers(4).batch(lambda info: info.get_batch_num() + 1, True),
        [[0], [1, 2]],
    ),
    "batch of words": (
        lambda: ds.NumpySlicesDataset(["a", "bcd"], shuffle=False).batch(2),
        [["a", "bcd"]],
    ),
    "per_batch_map": (lambda: numbers(3).batch(2, per_batch_map=doubled), [[0, 2], [4]]),
    "per_batch_map in processes": (
        lambda: numbers(3).batch(2, False, 2, per_batch_map=doubled, python_multiprocessing=True),
        [[0, 2], [4]],
    ),
    "per_batch_map adds": (
        lambda: table().batch(
            2,
            per_batch_map=lambda b, _: (b, np.array(b) + 1),
            input_columns="b",
            output_columns=["x", "y"],
        ),
        [[[3, 4], [4, 5], [1, 2], [5, 6]]],
    ),
    "pad to longest": (lambda: ragged(1, 2).padded_batch(2, pad_info={}), [[[1, 0], [2, 2]]]),
    "pad and cut": (
        lambda: ragged(1, 3).padded_batch(2, pad_info={"a": ([2], 7)}),
        [[[1, 7], [3, 3]]],
    ),
    "pad scalars": (lambda: numbers(2).padded_batch(2, pad_info={}), [[0, 1]]),
    "buckets": (
        lambda: ragged(1, 3, 2, 4, 1).bucket_batch_by_length("a", [3], [2, 2]),
        [[[1, 0], [2, 2]], [[3, 3, 3, 0], [4, 4, 4, 4]], [[1]]],
    ),
    "buckets to the boundary": (
        lambda: ragged(1, 3).bucket_batch_by_length(
            "a", [3, 5], [1, 1, 1], None, {"a": ([None], 9)}, True
        ),
        [[[1, 9]], [[3, 3, 3, 9]]],
    ),
    "repeat": (lambda: numbers(3).repeat(2).batch(4), [[0, 1, 2, 0], [1, 2]]),
    "repeat batches": (lambda: numbers(3).batch(2).repeat(2), [[0, 1], [2], [0, 1], [2]]),
    "repeat forever": (lambda: numbers(2).repeat().take(5), [0, 1, 0, 1, 0]),
    "repeat nothing forever": (lambda: numbers(2).skip(2).repeat(), []),
    "repeat a stream": (lambda: counting(2).repeat(2).skip(1), [1, 0, 1]),
    "take": (lambda: numbers(3).take(9), [0, 1, 2]),
    "take without end": (lambda: ds.GeneratorDataset(itertools.count, "a").take(2), [0, 1]),
    "skip and take": (lambda: numbers(9).batch(2).skip(1).take(2), [[2, 3], [4, 5]]),
    "skip all": (lambda: numbers(3).skip(9), []),
    "filter": (lambda: table().filter(lambda a, b, c: a > 1), [[2, 4, 6]]),
    "filter by a column": (lambda: table().filter(lambda c: c < 6, "c"), [[1, 3, 5]]),
    "filter all": (lambda: numbers(30).filter(lambda _: False).batch(2), []),
    "project": (lambda: table().project(["c", "a"]), [[5, 1], [6, 2]]),
    "rename": (lambda: table().rename("b", "z").project("z"), [3, 4]),
    "zip": (lambda: ds.zip((numbers(3), numbers(2, "b"))), [[0, 0], [1, 1]]),
    "zip the endless": (lambda: numbers(1).repeat().zip(numbers(2, "b")), [[0, 0], [0, 1]]),
    "concat": (lambda: numbers(2) + counting(1) + [numbers(1)], [0, 1, 0, 0]),
    "concat by name": (
        lambda: table().take(1).concat(table().project(["c", "b", "a"]).skip(1)),
        [[1, 3, 5], [2, 4, 6]],
    ),
    "apply": (lambda: numbers(2).apply(lambda x: x.batch(2)), [[0, 1]]),
    "flat_map": (lambda: numbers(2).flat_map(lambda a: numbers(int(a) + 1)), [0, 0, 1]),
    "generator function": (lambda: counting(3), [0, 1, 2]),
    "generator object": (lambda: ds.GeneratorDataset((x for x in range(3)), "a"), [0, 1, 2]),
    "built-in iterator": (
        lambda: ds.GeneratorDataset(zip([1, 2], [3, 4], strict=True), ["a", "b"]),
        [[1, 3], [2, 4]],
    ),
    "num_samples": (lambda: ds.GeneratorDataset(itertools.count(), "a", num_samples=2), [0, 1]),
    "batch_sampler": (
        lambda: ds.GeneratorDataset([1, 2, 3, 4], "a", batch_sampler=[[0, 1], [3]]),
        [[1, 2], [4]],
    ),
    "collate_fn": (
        lambda: ds.GeneratorDataset([1, 2, 3], "a", batch_sampler=[[0, 2], [1]], collate_fn=sum),
        [4, 2],
    ),
    "ragged slices": (lambda: ds.NumpySlicesDataset([[1, 2], [3]], shuffle=False), [[1, 2], [3]]),
    "slices of a Tensor": (lambda: ds.NumpySlicesDataset(Tensor([4, 5]), shuffle=False), [4, 5]),
    "padding rows": (lambda: numbers(1) + ds.PaddedDataset([{"a": 7}]), [0, 7]),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_rows_size_and_resuming(name):
    build, expected = PIPELINES[name]
    dataset = build()
    assert len(dataset) == len(expected)
    assert rows(dataset) == rows(dataset) == expected
    for step in range(1, len(expected)):
        dataset.set_init_step(step)
        assert rows(dataset) == expected[step:]


REFUSED = [
    (lambda: table().map(abs, "z"), ValueError, "no column 'z'"),
    (lambda: table().map(abs, "a", "b"), ValueError, "distinct"),
    (lambda: table().map(3), TypeError, "callable"),
    (lambda: table().map(abs, columns=["a"]), TypeError, "argument 'columns'"),
    (lambda: table().map(abs, cache=object()), ValueError, "cache is not supported"),
    (lambda: table().map(abs, num_parallel_workers=0), ValueError, "at least 1"),
    (lambda: table().map(abs, num_parallel_workers=999), ValueError, "at most 256"),
    (lambda: rows(table().map(lambda a: (a, a))), RuntimeError, "gave 2 columns"),
    (lambda: rows(table().map(lambda a: None)), RuntimeError, "row 0.*returned None"),
    (lambda: rows(table().map(lambda a: object())), RuntimeError, "row 0.*got object"),
    (lambda: table().batch(0), ValueError, "batch_size"),
    (lambda: table().batch(2, input_columns="a"), ValueError, "per_batch_map"),
    (lambda: rows(table().batch(lambda _: 0)), ValueError, "at least 1"),
    (lambda: rows(ragged(1, 2).batch(2)), RuntimeError, r"batch 0.*'a'.*\(1,\) and \(2,\)"),
    (lambda: rows(ragged(1).padded_batch(1, pad_info={"a": ([2], "x")})), RuntimeError, "pad 'a'"),
    (lambda: table().take(0), ValueError, "count"),
    (lambda: table().zip(table()), ValueError, "distinct"),
    (lambda: table() + numbers(2), ValueError, "differ"),
    (lambda: table().apply(lambda _: 3), TypeError, "needs a Dataset"),
    (lambda: table().rename(["a", "b"], "x"), ValueError, "length"),
    (lambda: numbers(5).split([2, 2]), RuntimeError, "5 rows"),
    (lambda: numbers(5).split([0.99, 0.01]), RuntimeError, "empty"),
    (lambda: numbers(4, num_shards=2, shard_id=0).split([1, 1]), RuntimeError, "split first"),
    (lambda: ds.NumpySlicesDataset(([1], [1, 2])), ValueError, r"\[1, 2\] rows"),
    (lambda: ds.NumpySlicesDataset(3), TypeError, "array or a list"),
    (lambda: ds.GeneratorDataset(3, "a"), TypeError, "source"),
    (lambda: ds.GeneratorDataset([1]), ValueError, "column_names"),
    (lambda: rows(ds.GeneratorDataset([(1, 2)], "a")), RuntimeError, "2 values"),
    (lambda: ds.GeneratorDataset(iter([]), "a", num_shards=2, shard_id=0), ValueError, "shards"),
    (lambda: counting(2).use_sampler(ds.RandomSampler()), ValueError, "iterable"),
    (lambda: table().set_state({"seed": 1}), ValueError, "seed and epoch"),
    (lambda: ds.config.set_multiprocessing_start_method("spawn"), ValueError, "fork"),
]


@pytest.mark.parametrize(("action", "kind", "message"), REFUSED, ids=[x[2] for x in REFUSED])
def test_bad_input_is_named(action, kind, message):
    with pytest.raises(kind, match=message):
        action()


def test_what_a_dataset_says_of_itself():
    dataset = table().map(lambda b: (b, np.float32([b])), "b", ["x", "y"]).batch(2).repeat(3)
    assert dataset.get_col_names() == ["x", "y", "a", "c"]
    assert dataset.output_shapes() == [[2], [2, 1], [2], [2]]
    assert dataset.output_types() == [np.float64, np.float32, np.int64, np.int64]
    assert (dataset.get_batch_size(), dataset.get_repeat_count(), len(dataset)) == (2, 3, 3)
    assert (dataset.num_classes(), dataset.get_class_indexing()) == (None, {})
    assert ragged(1, 2).batch(1).output_shapes(estimate=True) == [[1, None]]
    assert dataset.get_state()["epoch"] == 0


def test_iterators_give_tensors_of_the_values_dtypes_and_leave_strings():
    row = (1, 2.0, True, np.float16(1), np.array([1], ">i2"), np.zeros((0, 2)), "text")
    *tensors, text = next(iter(ds.GeneratorDataset([row], list("abcdefg"))))
    assert [x.dtype.name for x in tensors] == "int64 float64 bool float16 int16 float64".split()  # noqa: SIM905
    assert [x.tolist() for x in tensors] == [1, 2, True, 1, [1], []]
    assert text == np.array("text")
    typed = ds.GeneratorDataset([1], "a", [mindcore.float32])
    assert next(typed.create_dict_iterator())["a"].dtype is mindcore.float32
    assert [x.item() for x in next(table().create_tuple_iterator(["c", "a"]))] == [5, 1]


def test_a_column_of_dicts_is_mapped_and_batched_by_key():
    source = ds.GeneratorDataset([{"x": i, "y": {"z": [i]}} for i in (1, 2)], "a", shuffle=False)
    ((batch,),) = source.map(lambda a: a | {"x": -a["x"]}).batch(2)
    assert (batch["x"].tolist(), batch["y"]["z"].tolist()) == ([-1, -2], [[1], [2]])


def test_an_iterator_goes_on_after_a_break_and_ends_after_its_epochs():
    sizes = numbers(3).batch(lambda info: info.get_epoch_num() + 1)
    iterator = sizes.create_tuple_iterator(num_epochs=2)
    next(iterator)
    assert [x.tolist() for (x,) in iterator] == [[1], [2]]
    assert [x.tolist() for (x,) in iterator] == [[0, 1], [2]]
    with pytest.raises(RuntimeError, match="num_epochs"):
        next(iterator)


@pytest.mark.parametrize("data", [np.ones((3, 2)), [np.ones(1), np.ones(2), np.ones(3)]])
@pytest.mark.parametrize(
    "build",
    [ds.NumpySlicesDataset, ds.GeneratorDataset, lambda x, a: ds.GeneratorDataset(iter(x), a)],
)
def test_writes_in_place_never_reach_the_source(build, data):
    source = build(data, ["a"])
    for dataset in (source, source.map(lambda a: np.add(a, 1, out=a))):
        for (row,) in dataset.create_tuple_iterator(output_numpy=True):
            row += 1
    assert {x for row in rows(source) for x in row} == {1}


def test_a_buffer_that_is_reused_for_each_row_is_copied():
    buffer = np.zeros(1)

    def fill(value):
        buffer[0] = value
        return buffer

    expected = [[i] for i in range(20)]
    assert rows(ds.GeneratorDataset(lambda: map(fill, range(20)), "a")) == expected
    assert rows(numbers(20).map(fill)) == expected


def test_an_iterator_that_cannot_start_again_says_so(monkeypatch):
    class Once:
        items = iter([1])

        def __iter__(self):
            return self

        def __next__(self):
            return next(self.items)

    monkeypatch.setattr(ds.engine.streams, "MAX_KEPT_BYTES", 0)
    for source, message in ((Once(), "used up"), (iter([1]), "generator function")):
        dataset = ds.GeneratorDataset(source, "a")
        assert rows(dataset) == [1]
        with pytest.raises(RuntimeError, match=message):
            rows(dataset)


def test_a_long_sum_of_datasets():
    assert rows(sum([numbers(1)] * 1100, numbers(1))) == [0] * 1101


def test_a_compiled_function_does_not_freeze_a_row():
    iterator = iter(numbers(3))
    read = mindcore.jit(lambda: next(iterator)[0] + 1)
    with pytest.warns(mindcore.JitFallbackWarning):
        assert [read().item() for _ in range(3)] == [1, 2, 3]
    assert next(iterator, None) is None
