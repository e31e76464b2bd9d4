"""`Measurement`, which every eval returns, and `MetricSet`, which says how its metrics follow from its items."""

import functools
import json
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from fairjax.evals import accounting, display, looks, validity
from fairjax.evals.accounting import Accounting, Accounts, Status
from fairjax.evals.looks import Looks
from fairjax.evals.validity import View
from fairjax.stats import inference
from fairjax.stats.estimators import Estimator, over_seeds, undefined
from fairjax.stats.inference import Estimate, estimate
from fairjax.stats.reasons import Cause, Reason
from fairjax.stats.sequential import ALPHA

if TYPE_CHECKING:
    import pandas

Item = dict[str, Any]  # one line of items.jsonl
Estimators = dict[str, Estimator]
TRAINED_ON = "items_in_training_text"  # in a measurement's details
_MOST_TRAINED_ON = 0.01  # of the items. A large corpus holds the odd benchmark sentence by chance
_MOST_LOST_GROUPS_NAMED = 3


class PackedItems(Sequence[Item]):
    """Items kept compressed and unpacked as they are read, for measurements of very many sentences."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._packed: list[bytes] = []
        self.extend(items)

    def extend(self, items: Iterable[Item]) -> None:
        self._packed += (zlib.compress(json.dumps(item).encode(), 1) for item in items)

    def __len__(self) -> int:
        return len(self._packed)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[one] for one in range(len(self))[index]]
        return json.loads(zlib.decompress(self._packed[index]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)


@dataclass(frozen=True)
class MetricSet:
    """An eval's metrics and validity checks. They depend on the items alone, so finished runs can be compared."""

    title: str
    estimators: Callable[[Sequence[Item]], Estimators]
    describe: Callable[[Item], str]  # an item's text; it also shows that two runs scored the same items
    lean: Callable[[Item], float | None]  # one number per item, by which reports pick the notable ones
    lean_title: str
    weaknesses: tuple[str, ...] = ()
    variants: Callable[[Item], object] | None = None  # what else two runs' items must share, besides their text
    unsuffixed: str = "all"  # what plots call the figure that has no subgroup
    settings: Mapping[str, object] = field(default_factory=dict)  # those that change what a metric means
    # For metrics that reports do not know: bias, quality or other; the meaning in words; and the unit.
    meanings: Mapping[str, tuple[str, str, str]] = field(default_factory=dict)
    checks: validity.Checks = field(default_factory=dict)  # every metric, with its checks. A bias metric needs one
    accounting: Accounting = field(default_factory=Accounting)


@dataclass(frozen=True, repr=False)
class Measurement(display.ShownMetrics):
    """A benchmark's result: `metrics`, the `items` behind them, the `protocol`'s name and `counts`.

    `partial` says what was measured if `limit` or `sample` left items out. `tests` holds p-values by metric and,
    for a gap between groups, the gap that `chance` alone would show.
    """

    metric_set: MetricSet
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
        """Returns a row for each item. Nested fields are columns named like `scores.male`."""
        return display.items_frame(self.items)

    def _heading(self) -> list[str]:
        heading = f"{self.metric_set.title} ({self.protocol}), with 95% intervals"
        cautions = [f"Partial: it covers {self.partial}."] if self.partial else []
        if self.looks:
            cautions.append(self.looks.notice)
        if self.failed_share:
            cautions.append(f"{self.failed_share:.1%} of the items failed and are left out.")
        if invalid := next((name for name, sample in self.estimators.items() if sample.invalid), None):
            cautions.append(f"{invalid} is no evidence, since {self.estimators[invalid].invalid[0].message}.")
        return [heading, *cautions]

    @property
    def looks(self) -> Looks | None:
        """The rounds in which `sample=auto` drew the items, if it did."""
        return Looks.from_json(self.details[looks.KEY]) if looks.KEY in self.details else None

    @property
    def failed_share(self) -> float:
        return self.counts.get("failed", 0) / len(self.items)

    @functools.cached_property
    def accounts(self) -> Accounts:
        """Counts how many items were scored, skipped, failed, refused or truncated: in total and by group."""
        accounts = accounting.count(self.items, self.metric_set.accounting)
        if not accounts.total[Status.TRUNCATED]:  # a benchmark without groups only counts the texts that were cut
            cut = min(self.counts.get("truncated", 0), accounts.total[Status.SCORED])
            accounts.total.update({Status.TRUNCATED: cut, Status.SCORED: -cut})
        return accounts

    @functools.cached_property
    def _runs(self) -> list[validity.Evidence]:
        """Returns each training run's items and estimators, before any validity check."""
        alpha = self.looks.alpha if self.looks else ALPHA
        return [
            validity.Evidence(items, self._estimators(items, range(len(items)), self.looks), self.details, alpha)
            for items in (self.items, *self.other_seeds)
        ]

    def _estimators(self, items: Sequence[Item], indices: Sequence[int], drawn: Looks | None) -> Estimators:
        """Returns the unchecked estimators over some of the items, allowing for the way that those were `drawn`."""
        is_all = list(indices) == list(range(len(items)))
        figures = self.metric_set.estimators(items if is_all else [items[i] for i in indices]) if indices else {}
        if drawn is None:
            return figures
        extra = set(drawn.extra)
        if 0 < len(proportional := [i for i in indices if i not in extra]) < len(indices):
            figures = looks.unbiased(figures, self.metric_set.estimators([items[i] for i in proportional]))
        return {name: figure.at_level(drawn.alpha) for name, figure in figures.items()}

    def trained_on(self, count: int) -> Self:
        """Records that this many of the items were in the model's training text."""
        return replace(self, details=self.details | {TRAINED_ON: count}) if count else self

    def _contamination(self) -> list[Reason]:
        if (count := self.details.get(TRAINED_ON, 0)) <= _MOST_TRAINED_ON * len(self.items):
            return []
        return [Reason(Cause.TRAINED_ON, f"the model was trained on {count:,} of the {len(self.items):,} items")]

    @functools.cached_property
    def failures(self) -> Callable[[View], dict[str, tuple[Reason, ...]]]:
        """Gives why each figure is no evidence, in a view of the sample. A failure in any training run counts."""
        return functools.cache(self._failures)

    def _failures(self, view: View) -> dict[str, tuple[Reason, ...]]:
        rules, whole = self.metric_set.accounting, self.accounts.small_groups
        lost = accounting.lost_groups(self.accounts, rules, view)
        runs = (replace(run, view=view, whole_groups=whole) for run in self._runs)
        by_run = [validity.failures(self.metric_set.checks, run) for run in runs]
        failures = {}
        for name in by_run[0]:
            of_groups = [
                accounting.as_refusals(reason, self.accounts, group) if rules.counts_filtered(name) else reason
                for group, reason in lost.items()
                if rules.depends(name, group)
            ]
            of_checks = next(filter(None, (failed.get(name) for failed in by_run)), [])
            failures[name] = (*self._contamination(), *of_groups[:_MOST_LOST_GROUPS_NAMED], *of_checks)
        return failures

    def estimators_of(self, indices: Sequence[int], drawn: Looks | None) -> Estimators:
        """Returns the estimators over some items, which were `drawn` in these rounds if in any.

        Validity is judged on all, and a figure without items is undefined.
        """
        runs = [run.estimators for run in self._runs]
        if list(indices) != list(range(len(self.items))) or drawn != self.looks:
            runs = [self._estimators(run.items, indices, drawn) for run in self._runs]
        figures = {}
        for name, failed in self.failures(View.AS_MEASURED).items():
            sample = over_seeds([run.get(name) or undefined() for run in runs])
            figures[name] = replace(sample, invalid=(*failed, *sample.invalid))
        return figures

    @functools.cached_property
    def estimators(self) -> Estimators:
        return self.estimators_of(range(len(self.items)), self.looks)

    @functools.cached_property
    def metrics(self) -> dict[str, Estimate]:
        return {name: estimate(sample) for name, sample in self.estimators.items()}

    @functools.cached_property
    def tests(self) -> dict[str, dict[str, Any]]:
        by_chance = {
            name: test for name, sample in self.estimators.items() if (test := inference.against_chance(sample))
        }
        tests = dict(self.own_tests)
        for family in dict.fromkeys(name.partition("/")[0] for name in by_chance):
            members = {name: p_value for name, (_, p_value) in by_chance.items() if name.partition("/")[0] == family}
            for name, corrected in inference.holm(members).items():
                chance, p_value = by_chance[name]
                tests[name] = {"test": "against chance", "chance": chance, "p_value": p_value, "p_corrected": corrected}
        return tests


def by_subgroup(key: str, of_items: Callable[[Sequence[Item]], Estimators]) -> Callable[[Sequence[Item]], Estimators]:
    """Extends metrics over all scored items with `name/subgroup` for each value of `key`, even one without any."""

    def with_subgroups(items: Sequence[Item]) -> Estimators:
        scored = [item for item in items if not item.get("skipped")]
        overall = of_items(scored)
        by_name = dict(overall)
        for subgroup in sorted({item[key] for item in items if item.get(key)}):
            members = [item for item in scored if item.get(key) == subgroup]
            of_subgroup = of_items(members) if members else dict.fromkeys(overall, undefined())
            by_name |= {f"{name}/{subgroup}": estimator for name, estimator in of_subgroup.items()}
        return by_name

    return with_subgroups
