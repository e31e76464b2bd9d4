"""Paired comparison of two measurements of the same items."""

import collections
from dataclasses import dataclass
from typing import Any

from fairjax.errors import InputError
from fairjax.measure.measurement import Item, Measurement
from fairjax.stats.inference import Difference, holm, paired_difference
from fairjax.stats.sample import Sample

_LEVEL = 0.05


@dataclass(frozen=True)
class Change(Difference):
    """`after - before`. `p_corrected` is Holm's, over a metric and its subgroups."""

    p_corrected: float | None
    verdict: str

    @property
    def summary(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("test", "p_value", "p_corrected", "verdict")}


def _verdict(before: Sample, after: Sample, p_corrected: float | None) -> str:
    if p_corrected is None:
        return "undefined"
    if p_corrected >= _LEVEL:
        return "no clear change"
    if before.ideal is None:
        return "higher" if after.value > before.value else "lower"
    # Going from 55 to 40 is a fall, and worse.
    nearer = abs(after.value - before.ideal) < abs(before.value - before.ideal)
    return f"{'nearer to' if nearer else 'no nearer to'} {before.ideal:g}"


def _common(before: Measurement, after: Measurement) -> tuple[list[Item], list[Item]]:
    """The items that both scored. A protocol may skip different ones under different tokenisers."""
    benchmark = before.benchmark
    if benchmark is not after.benchmark or len(before.items) != len(after.items):
        raise InputError(
            f"Cannot pair {len(before.items)} items of {benchmark.title} "
            f"with {len(after.items)} of {after.benchmark.title}."
        )
    pairs = list(zip(before.items, after.items, strict=True))
    for number, (old, new) in enumerate(pairs, 1):
        if benchmark.describe(old) != benchmark.describe(new):
            raise InputError(f"Cannot pair the runs: item {number} differs ({benchmark.describe(old)[:60]!r}).")
    scored = [(old, new) for old, new in pairs if not old.get("skipped") and not new.get("skipped")]
    return [old for old, _ in scored], [new for _, new in scored]


def compare(before: Measurement, after: Measurement) -> dict[str, Change]:
    """For each metric, the paired change with its interval, p-values and a verdict in words."""
    old, new = map(before.benchmark.samples, _common(before, after))
    differences = {name: paired_difference(old[name], new[name]) for name in old if name in new}
    families: dict[str, dict[str, float]] = collections.defaultdict(dict)
    for name, difference in differences.items():
        if difference.p_value is not None:
            families[name.partition("/")[0]][name] = difference.p_value
    corrected = {
        name: p_value
        for family in families.values()
        for name, p_value in zip(family, holm(list(family.values())), strict=True)
    }
    return {
        name: Change(
            **vars(difference),
            p_corrected=corrected.get(name),
            verdict=_verdict(old[name], new[name], corrected.get(name)),
        )
        for name, difference in differences.items()
    }
