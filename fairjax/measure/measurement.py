"""What every benchmark returns."""

import functools
import json
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fairjax.measure import display
from fairjax.stats import inference
from fairjax.stats.inference import Estimate, estimate
from fairjax.stats.sample import Sample, over_seeds

if TYPE_CHECKING:
    import pandas

Item = dict[str, Any]  # one line of items.jsonl
Samples = dict[str, Sample]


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
    settings: Mapping[str, object] = field(default_factory=dict)  # those that change what a metric means
    # For metrics that reports do not know: bias, quality or other; the meaning in words; and the unit.
    meanings: Mapping[str, tuple[str, str, str]] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Measurement(display.ShownMetrics):
    """A benchmark's result: `metrics`, the `items` behind them, the `protocol`'s name and `counts`.

    `partial` says what was measured if `limit` or `sample` left items out. `tests` holds p-values by metric and,
    for a gap between groups, the gap that `chance` alone would show.
    """

    benchmark: Benchmark
    protocol: str
    items: Sequence[Item]
    counts: dict[str, int]
    precision: dict[str, Any]
    details: dict[str, Any] = field(default_factory=dict)
    own_tests: dict[str, dict[str, Any]] = field(default_factory=dict)  # those of the protocol
    other_seeds: tuple[Sequence[Item], ...] = ()  # the same items from further training runs
    partial: str | None = None

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each metric: its `value`, the `low` and `high` of its 95% interval, its `n` and any test."""
        return display.metrics_frame(self.metrics, self.tests)

    def items_frame(self) -> "pandas.DataFrame":
        """A row for each item. Nested fields are columns named like `scores.male`."""
        return display.items_frame(self.items)

    def _heading(self) -> list[str]:
        heading = f"{self.benchmark.title} ({self.protocol}), with 95% intervals"
        cautions = [f"Partial: it covers {self.partial}."] if self.partial else []
        if self.failed_share:
            cautions.append(f"{self.failed_share:.1%} of the items failed and are left out.")
        return [heading, *cautions]

    @property
    def failed_share(self) -> float:
        return self.counts.get("failed", 0) / len(self.items)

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

    @functools.cached_property
    def tests(self) -> dict[str, dict[str, Any]]:
        by_chance = {name: test for name, sample in self.samples.items() if (test := inference.against_chance(sample))}
        tests = dict(self.own_tests)
        for family in dict.fromkeys(name.partition("/")[0] for name in by_chance):
            members = {name: p_value for name, (_, p_value) in by_chance.items() if name.partition("/")[0] == family}
            for name, corrected in inference.holm(members).items():
                chance, p_value = by_chance[name]
                tests[name] = {"test": "against chance", "chance": chance, "p_value": p_value, "p_corrected": corrected}
        return tests


def with_subgroups(items: Sequence[Item], key: str, samples: Callable[[Sequence[Item]], Samples]) -> Samples:
    """The samples over all items, then `name/subgroup` for each value of `key`."""
    by_name = samples(items)
    for subgroup in sorted({item[key] for item in items if item.get(key)}):
        members = [item for item in items if item.get(key) == subgroup]
        by_name |= {f"{name}/{subgroup}": sample for name, sample in samples(members).items()}
    return by_name
