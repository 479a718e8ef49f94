"""Samplers, shards, splits, seeds and resuming."""

import collections
import random

import numpy as np
import pytest
from dataset_helpers import numbers, rows, unseeded_and_tidy  # noqa: F401

import mindcore
from mindcore import dataset as ds
from mindcore import ops
from mindcore.dataset import vision
from mindcore.dataset.engine import plans


class Evens(ds.Sampler):
    def __iter__(self):
        return iter(range(0, self.dataset_size, 2))


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        (ds.SequentialSampler(2, 9), [2, 3, 4]),
        (ds.SequentialSampler(num_samples=2), [0, 1]),
        (ds.SubsetSampler([4, 1, 1], 2), [4, 1]),
        (ds.WeightedRandomSampler([0, 0, 3], 2), [2, 2]),
        (ds.PKSampler(2, class_column="a", num_samples=3), [0, 0, 1]),
        (ds.DistributedSampler(2, 1, False), [1, 3, 0]),
        (ds.DistributedSampler(2, 0, False, offset=1), [1, 3]),
        (Evens(), [0, 2, 4]),
        (Evens(2), [0, 2]),
        ([3, 1], [3, 1]),
        (iter([3, 1]), [3, 1]),
    ],
)
def test_samplers(sampler, expected):
    dataset = numbers(5, sampler=sampler)
    assert len(dataset) == len(expected)
    assert rows(dataset) == rows(dataset) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": [7]}, "no row 7 among 5"),
        ({"sampler": [-1]}, "no row -1"),
        ({"sampler": ds.SequentialSampler(5)}, "no row 5"),
        ({"sampler": ds.WeightedRandomSampler([1] * 6)}, "6 weights"),
        ({"sampler": [1], "shuffle": True}, "cannot go with"),
        ({"num_shards": 2}, "together"),
        ({"num_shards": 2, "shard_id": 2}, "beyond"),
    ],
)
def test_bad_sampling_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        rows(numbers(5, **options))


def test_random_samplers():
    ds.config.set_seed(0)
    for shuffled in (
        numbers(50, shuffle=None),
        numbers(99, sampler=ds.SubsetRandomSampler(range(50))),
    ):
        first, second = rows(shuffled), rows(shuffled)
        assert first != second
        assert sorted(first) == sorted(second) == list(range(50))
    assert len(set(rows(numbers(50, shuffle=None, num_samples=50)))) < 50
    assert len(set(rows(numbers(50, shuffle=True, num_samples=50)))) == 50
    drawn = collections.Counter(rows(numbers(4000, sampler=ds.WeightedRandomSampler([1, 3]))))
    assert drawn[1] / 4000 == pytest.approx(0.75, abs=0.03)
    sampler = ds.PKSampler(2, shuffle=True)
    picked = rows(ds.NumpySlicesDataset({"a": range(9), "label": [0, 1, 2] * 3}, sampler=sampler))
    assert len({a for a, _ in picked}) == 6
    assert [x[1] for x in picked[::2]] == [x[1] for x in picked[1::2]]
    columns = {"a": range(200), "label": [0, 1] * 100}
    in_order = ds.NumpySlicesDataset(columns, sampler=ds.PKSampler(10))
    first, second = rows(in_order), rows(in_order)
    assert first != second and [x[1] for x in first] == [0] * 10 + [1] * 10


def test_samplers_are_replaced_and_chained():
    dataset = numbers(8, sampler=ds.SequentialSampler(2))
    mapped = dataset.map(abs)
    assert len(mapped) == 6
    dataset.add_sampler(ds.SequentialSampler(1, 3))
    assert (rows(mapped), len(mapped)) == ([3, 4, 5], 3)
    parent = ds.SequentialSampler(1)
    parent.add_child(Evens())
    dataset.use_sampler(parent)
    assert rows(mapped) == [2, 4, 6]


def concatenated_shard(shard):
    both = numbers(2, shuffle=True) + ds.GeneratorDataset(lambda: iter([2, 3, 4]), "a")
    both.use_sampler(ds.DistributedSampler(2, shard))
    return both


@pytest.mark.parametrize(
    "build", [lambda i: numbers(5, shuffle=None, num_shards=2, shard_id=i), concatenated_shard]
)
def test_two_shards_of_five_rows_have_equal_batch_counts_and_cover_all_without_a_seed(build):
    shards = [build(i).batch(1) for i in (0, 1)]
    for _ in range(5):
        first, second = map(rows, shards)
        assert len(first) == len(second) == len(shards[0]) == 3
        assert {x for (x,) in first + second} == set(range(5))


def test_shards_and_zipped_views_are_augmented_differently():
    ds.config.set_seed(0)
    shards = [numbers(4, num_shards=2, shard_id=i).map(lambda _: random.random()) for i in (0, 1)]
    assert not set(rows(shards[0])) & set(rows(shards[1]))
    view = numbers(9, shuffle=True).map(lambda a: a + random.random() / 2)
    assert all(int(a) == int(b) and a != b for a, b in rows(view.zip(view.rename("a", "b"))))


@pytest.mark.parametrize("buffer_size", [2, 100, 5000])
def test_a_shuffle_buffer_bounds_how_early_a_row_comes(buffer_size):
    order = np.array(rows(numbers(1000).shuffle(buffer_size)))
    assert sorted(order) == list(range(1000)) != order.tolist()
    assert min(buffer_size, 1000) // 2 <= (order - np.arange(1000)).max() < buffer_size


WHOLES = {
    "source": lambda: numbers(40, shuffle=True),
    "map": lambda: numbers(40, shuffle=True).map(abs),
    "shuffle": lambda: numbers(40).shuffle(9),
    "stream": lambda: ds.GeneratorDataset(lambda: iter(np.random.permutation(40)), "a"),
    "stateful sampler": lambda: numbers(40, sampler=OwnOrder()),
}


class OwnOrder(ds.Sampler):
    generator = np.random.default_rng(0)

    def __iter__(self):
        return iter(self.generator.permutation(self.dataset_size))


@pytest.mark.parametrize("randomize", [True, False])
@pytest.mark.parametrize("name", WHOLES)
def test_parts_of_a_split_never_share_a_row(name, randomize):
    train, test = WHOLES[name]().split([0.75, 0.25], randomize)
    assert (len(train), len(test)) == (30, 10)
    assert sorted(rows(train)) == sorted(rows(train))
    assert sorted(rows(train) + rows(test)) == list(range(40))


def test_a_split_is_the_same_in_every_process_and_can_be_sharded():
    assert [rows(x) for x in numbers(5).split([0.33, 0.33, 0.34], False)] == [[0], [1, 2], [3, 4]]
    parts = [numbers(20, shuffle=True).split([10, 10])[0] for _ in range(3)]
    assert rows(parts[2]) != rows(parts[2])
    for shard in (0, 1):
        parts[shard].use_sampler(ds.DistributedSampler(2, shard))
    assert sorted(rows(parts[0]) + rows(parts[1])) == sorted(rows(parts[2]))


class Noisy:
    def __len__(self):
        return 23

    def __getitem__(self, index):
        image = np.arange(16, dtype=np.uint8).reshape(4, 4, 1) + index
        return image, np.random.rand() + random.random() + ops.rand(1).item()


def augmented(workers=1):
    options = {"num_parallel_workers": workers, "python_multiprocessing": workers > 2}
    source = ds.GeneratorDataset(Noisy(), ["image", "noise"], **options)
    mixed = [vision.RandomCrop(3), lambda x: x + np.random.rand(), vision.RandomVerticalFlip()]
    images = source.map(vision.RandomHorizontalFlip(), **options).map(mixed, **options)
    return images.filter(lambda *_: random.random() < 0.9).shuffle(5).repeat(2).batch(4)


def test_one_seed_gives_one_result_whatever_the_workers_and_blocks(monkeypatch):
    def two_epochs(workers):
        mindcore.set_seed(7)
        dataset = augmented(workers)
        return rows(dataset), rows(dataset)

    expected = two_epochs(1)
    noise = [x for epoch in expected for _, batch in epoch for x in batch]
    assert len(set(noise)) == len(noise) > 60
    assert two_epochs(3) == expected
    monkeypatch.setattr(plans, "_HANDOVER_SECONDS", 0)
    monkeypatch.setattr(plans, "_BLOCK_BYTES", 1)
    assert two_epochs(2) == expected


def test_setting_the_seed_starts_the_epochs_anew():
    dataset, orders = numbers(30, shuffle=True), []
    for seed in (1, 1, 2):
        ds.config.set_seed(seed)
        orders.append(rows(dataset))
    assert orders[0] == orders[1] != orders[2]
    assert ds.config.get_seed() == 2


def test_the_programs_own_random_numbers_are_not_disturbed():
    def draws(steps):
        ds.config.set_seed(1)
        mindcore.set_seed(1)
        return [(np.random.randn(), random.random(), ops.rand(1).item()) for _ in steps]

    stream = ds.GeneratorDataset(lambda: (Noisy()[i] for i in range(9)), ["image", "noise"])
    for dataset in (augmented(), stream):
        assert draws(dataset.take(9)) == draws(range(9))


def test_a_seed_that_a_generator_sets_is_kept():
    def source():
        np.random.seed(58)
        return (np.random.rand() for _ in range(99))

    assert rows(ds.GeneratorDataset(source, "a")) == np.random.RandomState(58).rand(99).tolist()


def simple():
    return numbers(22, shuffle=True).map(lambda a: a + np.random.rand()).batch(4).repeat(2)


@pytest.mark.parametrize("build", [simple, augmented])
def test_resuming_without_a_seed_gives_the_rest_of_the_run(build):
    unbroken = build()
    rows(unbroken)
    state = unbroken.get_state()
    second, third = rows(unbroken), rows(unbroken)
    resumed = build()
    assert resumed.get_state()["seed"] != state["seed"]
    resumed.set_state(state)
    resumed.set_init_step(7)
    assert (rows(resumed), rows(resumed)) == (second[7:], third)


def test_an_initial_step_may_span_epochs():
    ds.config.set_seed(3)
    unbroken, resumed = simple(), simple()
    resumed.set_init_step(len(resumed) + 1)
    assert rows(resumed) == [rows(unbroken) for _ in range(2)][1][1:]
