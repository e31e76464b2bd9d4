"""Paired comparison of two measurements of the same items."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fairjax.errors import InputError
from fairjax.measure.measurement import Measurement
from fairjax.stats.inference import Difference, holm, paired_difference
from fairjax.stats.sample import Sample

Pair = tuple[Sample, Sample]
_LEVEL = 0.05


@dataclass(frozen=True)
class Change(Difference):
    """`after - before`. `p_corrected` is Holm's; `compare` corrects over a metric and its subgroups."""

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


def paired_samples(before: Measurement, after: Measurement) -> dict[str, Pair]:
    """Over the items that both scored. A protocol may skip different ones under different tokenisers."""
    benchmark = before.benchmark
    if benchmark.title != after.benchmark.title or len(before.items) != len(after.items):
        raise InputError(
            f"Cannot pair {len(before.items)} items of {benchmark.title} "
            f"with {len(after.items)} of {after.benchmark.title}."
        )
    pairs = list(zip(before.items, after.items, strict=True))
    for number, (old, new) in enumerate(pairs, 1):
        if benchmark.describe(old) != benchmark.describe(new):
            raise InputError(f"Cannot pair the runs: item {number} differs ({benchmark.describe(old)[:60]!r}).")
    if benchmark.variants and any(benchmark.variants(old) != benchmark.variants(new) for old, new in pairs):
        raise InputError("Cannot pair the runs: their groups or terms differ.")
    scored = [index for index, (old, new) in enumerate(pairs) if not old.get("skipped") and not new.get("skipped")]
    first, second = before.samples_of(scored), after.samples_of(scored)
    return {name: (first[name], second[name]) for name in first if name in second}


def changes(family: Mapping[str, Pair]) -> dict[str, Change]:
    """Paired changes, with p-values corrected over the family."""
    differences = {name: paired_difference(*pair) for name, pair in family.items()}
    defined = {name: found.p_value for name, found in differences.items() if found.p_value is not None}
    corrected = dict(zip(defined, holm(list(defined.values())), strict=True))
    return {
        name: Change(
            **vars(found), p_corrected=corrected.get(name), verdict=_verdict(*family[name], corrected.get(name))
        )
        for name, found in differences.items()
    }


def compare(before: Measurement, after: Measurement) -> dict[str, Change]:
    """For each metric, the paired change with its interval, p-values and a verdict in words."""
    families: dict[str, dict[str, Pair]] = collections.defaultdict(dict)
    for name, pair in paired_samples(before, after).items():
        families[name.partition("/")[0]][name] = pair
    return {name: change for family in families.values() for name, change in changes(family).items()}
