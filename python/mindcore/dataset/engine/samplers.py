"""Samplers choose the rows of a random-access source, and their order."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Any

import numpy as np

from mindcore.dataset.engine import arguments, seeding
from mindcore.dataset.engine.blocks import DatasetError
from mindcore.ops import checks

__all__ = [
    "BuiltinSampler",
    "DistributedSampler",
    "IterSampler",
    "PKSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SubsetRandomSampler",
    "SubsetSampler",
    "WeightedRandomSampler",
]


@dataclasses.dataclass(frozen=True)
class Population:
    """What a sampler chooses from."""

    size: int
    column: Callable[[str], np.ndarray]  # the values in a column of labels


class BuiltinSampler:
    """What all samplers share. `num_samples` is the most rows that one gives."""

    # On the class, since users' subclasses often do not call `__init__`.
    num_samples: int | None = None
    child_sampler: BuiltinSampler | None = None
    _shuffles = False

    def __init__(self, num_samples: int | None = None) -> None:
        self.num_samples = arguments.sample_count(type(self).__name__, num_samples)

    def add_child(self, sampler: BuiltinSampler) -> None:
        """Choose among the rows that another sampler gives."""
        if self.child_sampler is not None:
            raise RuntimeError(f"{type(self).__name__}: it has a child already")
        if self in chain_of(child := as_sampler("add_child", sampler)):
            raise ValueError(f"{type(self).__name__}: a sampler cannot choose from itself")
        self.child_sampler = child

    def get_child(self) -> BuiltinSampler | None:
        """The sampler that `add_child` was given."""
        return self.child_sampler

    def get_num_samples(self) -> int | None:
        """The least `num_samples` of this sampler and those below it, if any has one."""
        return min(filter(None, (x.num_samples for x in chain_of(self))), default=None)

    def is_shuffled(self) -> bool:
        """Whether the order is random."""
        return any(x._shuffles for x in chain_of(self))

    def is_sharded(self) -> bool:
        """Whether it gives one of several shards."""
        return any(isinstance(x, DistributedSampler) and x.num_shards > 1 for x in chain_of(self))

    def _choose(self, population: Population, key: int) -> np.ndarray:
        raise NotImplementedError

    def _stated_size(self) -> int | None:
        """How many rows it gives, if that is known without choosing them."""
        return None


class Sampler(BuiltinSampler):
    """The base of users' samplers. `__iter__` yields row numbers below `self.dataset_size`."""

    dataset_size = 0

    def __iter__(self) -> Iterator[int]:
        raise NotImplementedError(f"{type(self).__name__} does not define __iter__")

    def reset(self) -> None:
        """Called after each epoch's rows have been chosen."""

    def _numbers(self) -> Iterable[Any]:
        return self

    def _choose(self, population: Population, key: int) -> np.ndarray:
        self.dataset_size = population.size
        with seeding.global_generators_set_aside():
            seeding.seed_global_generators(key)
            numbers = list(itertools.islice(self._numbers(), self.num_samples or None))
            self.reset()
        return row_numbers(type(self).__name__, numbers)

    def _stated_size(self) -> int | None:
        if not isinstance(numbers := self._numbers(), Sized):
            return None
        return min(len(numbers), self.num_samples or len(numbers))


class IterSampler(Sampler):
    """The row numbers that any iterable gives."""

    def __init__(self, sampler: Iterable[int], num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.sampler = repeatable(sampler, self.num_samples)

    def __iter__(self) -> Iterator[int]:
        return iter(self.sampler)

    def _numbers(self) -> Iterable[Any]:
        return self.sampler


def is_one_shot(items: object) -> bool:
    """True for generators and built-in iterators. A user's `__iter__` may rewind its object."""
    return isinstance(items, Iterator) and not hasattr(type(items).__iter__, "__code__")


def repeatable(items: Iterable[Any], limit: int | None = None) -> Iterable[Any]:
    return list(itertools.islice(items, limit)) if is_one_shot(items) else items


class SequentialSampler(BuiltinSampler):
    """The rows in their order, from `start_index` on."""

    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        start = 0 if start_index is None else start_index
        self.start_index = checks.integer("SequentialSampler", "start_index", start, 0)

    def _choose(self, population: Population, key: int) -> np.ndarray:
        if self.start_index >= max(population.size, 1):
            return np.array([self.start_index])  # which the caller refuses by name
        return np.arange(self.start_index, population.size)


class RandomSampler(BuiltinSampler):
    """The rows in a new order each epoch, or with `replacement` as many independent draws."""

    _shuffles = True

    def __init__(
        self, replacement: bool = False, num_samples: int | None = None, shuffle: str = "global"
    ) -> None:
        super().__init__(num_samples)
        self.replacement = checks.flag("RandomSampler", "replacement", replacement)
        checks.one_of("RandomSampler", "shuffle", shuffle, ("global",))

    def _choose(self, population: Population, key: int) -> np.ndarray:
        generator, size = np.random.default_rng(key), population.size
        return generator.choice(size, size) if self.replacement else generator.permutation(size)


class SubsetSampler(BuiltinSampler):
    """The rows with these numbers, in this order."""

    def __init__(self, indices: Iterable[int], num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.indices = row_numbers(type(self).__name__, indices)

    def _choose(self, population: Population, key: int) -> np.ndarray:
        if self._shuffles:
            return np.random.default_rng(key).permutation(self.indices)
        return self.indices


class SubsetRandomSampler(SubsetSampler):
    """The rows with these numbers, in a new order each epoch."""

    _shuffles = True


class WeightedRandomSampler(BuiltinSampler):
    """Rows drawn with chances in proportion to `weights`, at most as many as the source has."""

    _shuffles = True

    def __init__(
        self, weights: Sequence[float], num_samples: int | None = None, replacement: bool = True
    ) -> None:
        super().__init__(num_samples)
        self.replacement = checks.flag("WeightedRandomSampler", "replacement", replacement)
        self.weights = np.array(weights, np.float64, ndmin=1)
        is_list = self.weights.ndim == 1 and (self.weights >= 0).all()
        if not is_list or not 0 < self.weights.sum() < np.inf:
            raise ValueError(
                "WeightedRandomSampler: weights must be a list of finite numbers, "
                "none negative and not all 0"
            )

    def _choose(self, population: Population, key: int) -> np.ndarray:
        if len(self.weights) > population.size:
            raise DatasetError(
                f"WeightedRandomSampler: got {len(self.weights)} weights for {population.size} rows"
            )
        most = population.size if self.replacement else int(np.count_nonzero(self.weights))
        count = min(most, self.num_samples or most)
        chances = self.weights / self.weights.sum()
        return np.random.default_rng(key).choice(len(chances), count, self.replacement, chances)


class PKSampler(BuiltinSampler):
    """`num_val` rows of each class, one class after another. A small class repeats its rows.

    The rows are drawn anew in each epoch. With `shuffle`, the order of the classes is random too.
    """

    def __init__(
        self,
        num_val: int,
        num_class: None = None,
        shuffle: bool = False,
        class_column: str = "label",
        num_samples: int | None = None,
    ) -> None:
        super().__init__(num_samples)
        arguments.unsupported("PKSampler", num_class=num_class)
        self.num_val = checks.integer("PKSampler", "num_val", num_val, 1)
        self._shuffles = checks.flag("PKSampler", "shuffle", shuffle)
        (self.class_column,) = arguments.names("PKSampler", "class_column", [class_column])

    def _choose(self, population: Population, key: int) -> np.ndarray:
        labels, generator = population.column(self.class_column), np.random.default_rng(key)
        rows = generator.permutation(len(labels))
        rows = rows[np.argsort(labels[rows], kind="stable")]
        _, starts, counts = np.unique(labels[rows], return_index=True, return_counts=True)
        chosen: np.ndarray = rows[starts[:, None] + np.arange(self.num_val) % counts[:, None]]
        return (generator.permutation(chosen) if self._shuffles else chosen).ravel()


class DistributedSampler(BuiltinSampler):
    """Every `num_shards`-th row. The first rows are used again to make all shards equally long.

    With an `offset` of 0 or more they are not, and the shard of that number gets the first row.
    """

    def __init__(
        self,
        num_shards: int,
        shard_id: int,
        shuffle: bool = True,
        num_samples: int | None = None,
        offset: int = -1,
    ) -> None:
        super().__init__(num_samples)
        name = "DistributedSampler"
        self.num_shards = checks.integer(name, "num_shards", num_shards, 1)
        self.shard_id = checks.integer(name, "shard_id", shard_id, 0)
        self.offset = checks.integer(name, "offset", offset, -1)
        self._shuffles = checks.flag(name, "shuffle", shuffle)
        if self.shard_id >= self.num_shards or self.offset > self.num_shards:
            raise ValueError(
                f"{name}: shard_id {shard_id} or offset {offset} is beyond the {num_shards} shards"
            )

    def _choose(self, population: Population, key: int) -> np.ndarray:
        size, shards = population.size, self.num_shards
        if self.offset < 0:
            positions = (self.shard_id + shards * np.arange(-(-size // shards))) % max(size, 1)
        else:
            positions = np.arange((self.shard_id - self.offset) % shards, size, shards)
        if not self._shuffles:
            return positions
        shuffled: np.ndarray = np.random.default_rng(key).permutation(size)[positions]
        return shuffled


def row_numbers(name: str, numbers: Any) -> np.ndarray:
    """A user's row numbers, as an array."""
    array = np.array(numbers if hasattr(numbers, "__array__") else list(numbers))
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(f"{name}: row numbers must be ints, but got {numbers!r:.60}")
    return array.astype(np.int64)


def as_sampler(name: str, sampler: object, num_samples: int | None = None) -> BuiltinSampler:
    if isinstance(sampler, BuiltinSampler):
        if num_samples is not None:
            raise ValueError(f"{name}: give num_samples to the sampler, and not beside it")
        return sampler
    if not isinstance(sampler, Iterable) or isinstance(sampler, str):
        raise TypeError(f"{name}: sampler must be a Sampler or iterable, but is {sampler!r}")
    return IterSampler(sampler, num_samples)


def selected(
    name: str,
    num_samples: int | None,
    shuffle: bool | None,
    sampler: object,
    num_shards: int | None,
    shard_id: int | None,
) -> BuiltinSampler:
    """The sampler that the arguments of a source stand for."""
    shuffles = shuffle is None or checks.flag(name, "shuffle", shuffle)
    num_samples = arguments.sample_count(name, num_samples)
    if sampler is not None:
        if (shuffle, num_shards, shard_id) != (None, None, None):
            raise ValueError(f"{name}: a sampler cannot go with shuffle, num_shards or shard_id")
        return as_sampler(name, sampler, num_samples)
    if num_shards is not None and shard_id is not None:
        return DistributedSampler(num_shards, shard_id, shuffles, num_samples)
    if num_shards is not None or shard_id is not None:
        raise ValueError(f"{name}: num_shards and shard_id must be given together")
    if shuffles:
        return RandomSampler(shuffle is None and num_samples is not None, num_samples)
    return SequentialSampler(None, num_samples)


def chain_of(sampler: BuiltinSampler | None) -> list[BuiltinSampler]:
    """A sampler after those below it: the order in which they choose."""
    return [] if sampler is None else [*chain_of(sampler.child_sampler), sampler]


def chosen_rows(chain: Sequence[BuiltinSampler], population: Population, key: int) -> np.ndarray:
    """The row numbers of one epoch, where each sampler chooses among those of the one before."""
    rows = np.arange(population.size)
    for depth, sampler in enumerate(chain):
        among = Population(len(rows), lambda name: population.column(name)[rows])  # noqa: B023
        chosen = sampler._choose(among, seeding.derived(key, "sampler", depth))
        chosen = chosen[: sampler.num_samples or None]
        if (outside := chosen[(chosen < 0) | (chosen >= len(rows))]).size:
            raise DatasetError(
                f"{type(sampler).__name__}: there is no row {outside[0]} among {len(rows)} rows"
            )
        rows = rows[chosen]
    return rows


def shard_ids(chain: Sequence[BuiltinSampler]) -> list[int]:
    return [x.shard_id for x in chain if isinstance(x, DistributedSampler)]
