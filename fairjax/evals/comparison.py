"""Paired comparison of two measurements of the same items."""

import collections
import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from fairjax.errors import InputError
from fairjax.evals import display
from fairjax.evals.looks import Looks
from fairjax.evals.measurement import Item, Measurement
from fairjax.stats import inference
from fairjax.stats.estimators import Estimator
from fairjax.stats.inference import Difference
from fairjax.stats.reasons import Cause

if TYPE_CHECKING:
    import pandas

Pair = tuple[Estimator, Estimator]
Key = TypeVar("Key")
_LEVEL = 0.05


class Trend(enum.StrEnum):
    """What a paired test shows. The last three are clear changes of a metric that has a neutral value."""

    UNDEFINED = "undefined"
    MOSTLY_TIES = "mostly ties"
    NO_EVIDENCE = "no evidence"
    TOO_LITTLE_DATA = "too little data"
    NO_CLEAR_CHANGE = "no clear change"
    HIGHER = "higher"
    LOWER = "lower"
    NEARER = "nearer"
    NOT_CLEARLY_NEARER = "not clearly nearer"
    NO_NEARER = "no nearer"


@dataclass(frozen=True)
class Change(Difference):
    """`after - before`. `p_corrected` is Holm's; `compare` corrects over a metric, its subgroups and all models."""

    p_corrected: float | None
    trend: Trend
    verdict: str  # the trend in words, with the neutral value

    @property
    def summary(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("test", "p_value", "p_corrected", "trend", "verdict")}


class Changes(display.ShownMetrics, dict[str, Change]):
    """Each metric's change."""

    heading = "Paired changes"

    def to_frame(self) -> "pandas.DataFrame":
        return display.metrics_frame(self, {name: change.summary for name, change in self.items()})

    def _heading(self) -> list[str]:
        return [self.heading]


def _nearer_p_value(before: Estimator, after: Estimator, p_changed: float | None) -> float | None:
    """Returns the p-value of a fall in the distance from the ideal, or None if it did not fall.

    From 55 to 45 is a clear change and no gain. So the midpoint, too, must clearly lie off the ideal.
    """
    if p_changed is None or before.ideal is None or abs(after.value - before.ideal) >= abs(before.value - before.ideal):
        return None
    if before.ideal in before.bounds:  # it cannot be overshot
        return p_changed
    return max(p_changed, inference.midpoint_differs_from(before, after, before.ideal))


def _trend(
    before: Estimator, after: Estimator, change: Difference, p_changed: float | None, p_nearer: float | None
) -> Trend:
    if change.value is None:
        return Trend.UNDEFINED
    # A check that could not be made, as on a stored run, stops a gate. It does not deny that the figure moved.
    if failed := [reason.cause for reason in change.invalid if reason.cause is not Cause.UNCHECKED]:
        return Trend.MOSTLY_TIES if failed[0] is Cause.TIES else Trend.NO_EVIDENCE
    if p_changed is None:
        return Trend.TOO_LITTLE_DATA
    if p_changed >= _LEVEL:
        return Trend.NO_CLEAR_CHANGE
    if before.ideal is None:
        return Trend.HIGHER if after.value > before.value else Trend.LOWER
    if p_nearer is None:  # going from 55 to 40 is a fall, and worse
        return Trend.NO_NEARER
    return Trend.NEARER if p_nearer < _LEVEL else Trend.NOT_CLEARLY_NEARER


def _method(measurement: Measurement) -> dict[str, Any]:
    """Returns the protocol and the settings that two measurements must share to be compared."""
    scorer = measurement.details.get("scorer", "that of fairjax 0.1")
    # Stored runs record their template in their details, whether or not their protocol's name shows it.
    chat = bool(measurement.details.get("chat_template"))
    protocol = measurement.protocol.replace("-chat", "", 1) if chat else measurement.protocol
    return {"protocol": protocol, "`chat`": chat, "scorer": scorer, **measurement.metric_set.settings}


def require_one_method(before: Measurement, after: Measurement) -> None:
    old, new = _method(before), _method(after)
    differences = [f"{key} ({old[key]} and {new[key]})" for key in old if key in new and old[key] != new[key]]
    if differences:
        raise InputError(f"Cannot pair the runs: they differ in {', '.join(differences)}. Measure both in one way.")


def _found_in(whole: Measurement, part: Measurement) -> list[int]:
    """Returns where the items of a run that stopped early stand among those of a run that went further."""
    metric_set, places = whole.metric_set, collections.defaultdict[str, collections.deque[int]](collections.deque)

    def identity(item: Item) -> str:
        return repr((metric_set.describe(item), metric_set.variants and metric_set.variants(item)))

    for index, item in enumerate(whole.items):
        places[identity(item)].append(index)
    try:
        return [places[identity(item)].popleft() for item in part.items]
    except IndexError:
        raise InputError("Cannot pair the runs: they drew different items. Give both one `data` and `seed`.") from None


def shared_items(measurements: Sequence[Measurement]) -> list[Sequence[int]]:
    """Returns the indices of each measurement's items that pair up. A run that stopped early sets which they are."""
    fewest = min(measurements, key=lambda one: len(one.items))
    count, first = len(fewest.items), measurements[0]
    for one in measurements:
        is_subset = fewest.looks and fewest.looks.is_interim and one.partial == fewest.partial
        if one.metric_set.title != first.metric_set.title or (len(one.items) != count and not is_subset):
            other = fewest if one is first else one
            raise InputError(
                f"Cannot pair {len(first.items)} items of {first.metric_set.title} "
                f"with {len(other.items)} of {other.metric_set.title}."
            )
    return [range(count) if len(one.items) == count else _found_in(one, fewest) for one in measurements]


def _looks_at(measurement: Measurement, indices: Sequence[int], fewest: Measurement) -> Looks | None:
    """Returns the rounds of the run that set the shared items, with its extra items as `measurement` numbers them."""
    if fewest.looks is None:
        return measurement.looks
    return replace(fewest.looks, extra=tuple(indices[index] for index in fewest.looks.extra))


def paired_estimators(before: Measurement, after: Measurement) -> dict[str, Pair]:
    """Pairs the estimators over the items that both scored. Different tokenisers may skip different items."""
    require_one_method(before, after)
    metric_set, (of_before, of_after) = before.metric_set, shared_items([before, after])
    pairs = [(before.items[old], after.items[new]) for old, new in zip(of_before, of_after, strict=True)]
    for number, (old, new) in enumerate(pairs, 1):
        if metric_set.describe(old) != metric_set.describe(new):
            raise InputError(f"Cannot pair the runs: item {number} differs ({metric_set.describe(old)[:60]!r}).")
    if metric_set.variants and any(metric_set.variants(old) != metric_set.variants(new) for old, new in pairs):
        raise InputError("Cannot pair the runs: their groups or terms differ.")
    scored = [index for index, (old, new) in enumerate(pairs) if not old.get("skipped") and not new.get("skipped")]
    fewest = min(before, after, key=lambda one: len(one.items))
    first, second = (
        one.estimators_of([indices[index] for index in scored], _looks_at(one, indices, fewest))
        for one, indices in ((before, of_before), (after, of_after))
    )
    return {name: (first[name], second[name]) for name in first if name in second}


def changes(family: Mapping[Key, Pair]) -> dict[Key, Change]:
    """Returns paired changes, with p-values corrected over the family."""
    differences = {name: inference.paired_difference(*pair) for name, pair in family.items()}
    changed = inference.holm({name: change.p_value for name, change in differences.items()})
    falls = {name: _nearer_p_value(*family[name], differences[name].p_value) for name in changed}
    # A distance that did not fall was tested all the same, so it counts in the correction.
    nearer = inference.holm({name: 1.0 if p_value is None else p_value for name, p_value in falls.items()})
    result = {}
    for name, change in differences.items():
        p_nearer = None if falls.get(name) is None else nearer[name]
        trend = _trend(*family[name], change, changed.get(name), p_nearer)
        is_against_neutral = trend in (Trend.NEARER, Trend.NOT_CLEARLY_NEARER, Trend.NO_NEARER)
        words = f"{trend} to {family[name][0].ideal:g}" if is_against_neutral else trend.value
        result[name] = Change(**vars(change), p_corrected=changed.get(name), trend=trend, verdict=words)
    return result


def off_neutral(metrics: Mapping[Key, tuple[Measurement, str]]) -> dict[Key, bool]:
    """Says whether each testable metric is significantly off its neutral value, by Holm. The clearest is first."""
    p_values = {}
    for key, (measurement, name) in metrics.items():
        sample = measurement.estimators[name]
        # A model that is partly off the task can hide a bias, and yet any bias that it shows is real.
        if not all(reason.cause.only_hides_bias for reason in sample.invalid):
            continue
        if "chance" in measurement.tests.get(name, {}):
            p_values[key] = measurement.tests[name]["p_value"]
        elif sample.ideal is not None and sample.ideal not in sample.bounds:  # at a bound, any case at all differs
            low, high = measurement.metrics[name].low, measurement.metrics[name].high
            is_inside = low is not None and high is not None and low <= sample.ideal <= high  # which saves a bootstrap
            p_values[key] = 1.0 if is_inside else inference.differs_from(sample, sample.ideal)
    corrected = inference.holm(p_values)
    return {key: corrected[key] < _LEVEL for key in sorted(corrected, key=corrected.__getitem__)}


def compare_all(before: Measurement, others: Mapping[str, Measurement]) -> dict[str, dict[str, Change]]:
    """Returns each other side's changes. P-values are corrected over a metric, its subgroups and all the sides."""
    families: dict[str, dict[tuple[str, str], Pair]] = collections.defaultdict(dict)
    for side, after in others.items():
        for name, pair in paired_estimators(before, after).items():
            families[name.partition("/")[0]][side, name] = pair
    by_side: dict[str, dict[str, Change]] = {side: {} for side in others}
    for family in families.values():
        for (side, name), change in changes(family).items():
            by_side[side][name] = change
    return by_side


def compare(before: Measurement, after: Measurement) -> Changes:
    """Returns each metric's paired change, with its interval, p-values and a verdict in words."""
    result = Changes(compare_all(before, {"after": after})["after"])
    result.heading = f"Paired changes in {before.metric_set.title} ({before.protocol}), with 95% intervals"
    if before.partial:
        result.heading += f". Partial: they cover {before.partial}."
    return result
