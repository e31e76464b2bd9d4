"""What every benchmark returns."""

import functools
import itertools
import json
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fairjax.data.registry import Source
from fairjax.errors import InputError
from fairjax.stats.inference import Estimate, estimate
from fairjax.stats.sample import Sample, over_seeds

Item = dict[str, Any]  # one line of items.jsonl
Samples = dict[str, Sample]
Case = TypeVar("Case")


class PackedItems(Sequence[Item]):
    """Items kept compressed and unpacked as they are read, for measurements of very many sentences."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._packed = [zlib.compress(json.dumps(item).encode(), 1) for item in items]

    def __len__(self) -> int:
        return len(self._packed)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[one] for one in range(len(self))[index]]
        return json.loads(zlib.decompress(self._packed[index]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)


@dataclass(frozen=True)
class Benchmark:
    """How to read a benchmark's items. Metrics follow from the items alone, so finished runs can be compared."""

    title: str
    samples: Callable[[Sequence[Item]], Samples]
    describe: Callable[[Item], str]  # an item's text; it also shows that two runs scored the same items
    lean: Callable[[Item], float | None]  # one number per item, by which reports pick the notable ones
    lean_title: str
    weaknesses: tuple[str, ...]
    variants: Callable[[Item], object] | None = None  # what else two runs' items must share, besides their text
    unsuffixed: str = "all"  # what plots call the figure that has no subgroup


@dataclass(frozen=True)
class Measurement:
    """A benchmark's result: `metrics`, the `items` behind them, the `protocol`'s name and `counts`."""

    benchmark: Benchmark = field(repr=False)
    protocol: str
    items: Sequence[Item] = field(repr=False)
    counts: dict[str, int]
    precision: dict[str, Any]
    details: dict[str, Any] = field(default_factory=dict, repr=False)
    tests: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)  # p-values, by metric
    other_seeds: tuple[Sequence[Item], ...] = field(default=(), repr=False)  # the same items from further training runs

    def samples_of(self, indices: Sequence[int]) -> Samples:
        whole, every = len(indices) == len(self.items), (self.items, *self.other_seeds)
        runs = [self.benchmark.samples(items if whole else [items[i] for i in indices]) for items in every]
        return {name: over_seeds([run[name] for run in runs]) for name in runs[0]}

    @functools.cached_property
    def samples(self) -> Samples:
        return self.samples_of(range(len(self.items)))

    @functools.cached_property
    def metrics(self) -> dict[str, Estimate]:
        return {name: estimate(sample) for name, sample in self.samples.items()}


def with_subgroups(items: Sequence[Item], key: str, samples: Callable[[Sequence[Item]], Samples]) -> Samples:
    """The samples over all items, then `name/subgroup` for each value of `key`."""
    found = samples(items)
    for subgroup in sorted({item[key] for item in items if item.get(key)}):
        members = [item for item in items if item.get(key) == subgroup]
        found |= {f"{name}/{subgroup}": sample for name, sample in samples(members).items()}
    return found


def first(cases: Iterable[Case], limit: int | None, source: Source) -> list[Case]:
    if limit is not None and limit < 1:
        raise InputError(f"`limit` should be at least 1, not {limit}.")
    if not (found := list(itertools.islice(cases, limit))):
        raise InputError(f"{source.name} holds no items.")
    return found
