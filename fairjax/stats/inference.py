"""Estimates with 95% confidence intervals, and significance tests. It chooses the method for each kind of estimator."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from scipy import special

from fairjax.stats import bootstrap, gaps, intervals, sequential
from fairjax.stats.bootstrap import Spread
from fairjax.stats.estimators import FEWEST_UNITS, Bounds, Estimator, combined
from fairjax.stats.reasons import Reason
from fairjax.stats.sequential import ALPHA

Key = TypeVar("Key")
ROUNDING = 1e-9  # relative tolerance: a smaller difference is floating-point error


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. None stands for undefined or, in `low` and `high`, for too little data.

    `invalid` holds the validity checks that it failed, and `doubt` is the first one's message. It then passes no gate.
    """

    value: float | None
    low: float | None
    high: float | None
    n: int
    invalid: tuple[Reason, ...] = field(default=(), kw_only=True, repr=False)
    units: int = field(default=0, kw_only=True, repr=False, compare=False)  # the number of independent clusters

    @property
    def doubt(self) -> str | None:
        return self.invalid[0].message if self.invalid else None


@dataclass(frozen=True)
class Difference(Estimate):
    p_value: float | None
    test: str


def proportion(successes: int, n: int, alpha: float = ALPHA) -> Estimate:
    """Estimates a percentage from counts, with Wilson's interval."""
    if not n:
        return Estimate(None, None, None, 0)
    low, high = intervals.wilson(successes, n, alpha)
    return Estimate(100 * successes / n, 100 * low, 100 * high, n)


def _over_seeds(interval: Bounds, value: float, *estimators: Estimator) -> Bounds:
    """Widens an interval that has no standard error by the variance between training seeds."""
    seeds = bootstrap.with_seeds(Spread(0.0, 1.0), *estimators)
    half_width = intervals.student(0.0, seeds, alpha=estimators[0].alpha)[1]
    return value - math.hypot(value - interval[0], half_width), value + math.hypot(interval[1] - value, half_width)


def _interval(estimator: Estimator) -> Bounds | None:
    value, bounds, alpha = estimator.value, estimator.bounds, estimator.alpha
    if estimator.shortfall:
        of_gap = _interval(estimator.shortfall)
        return of_gap and (1 - of_gap[1], 1 - of_gap[0])
    if estimator.binary:
        low, high = intervals.wilson(round(estimator.units[:, 0].sum()), estimator.n, alpha)
        return 100 * low, 100 * high
    if estimator.unit_count < FEWEST_UNITS:
        return None
    if estimator.noise:
        return _over_seeds(gaps.interval(value, estimator.noise(), alpha), value, estimator)
    spread = bootstrap.spread(estimator, bootstrap.statistics(estimator))
    has_spread = spread.error > ROUNDING * abs(value)
    usual = intervals.student(value, bootstrap.with_seeds(spread, estimator), bounds, alpha)
    if not math.isfinite(bounds[1] - bounds[0]):
        return usual if has_spread or estimator.seed_values or any(estimator.slack) else None
    if estimator.is_rate or not has_spread:
        cautious = intervals.rate(value, spread.error, estimator.effective_units, bounds, alpha)
        return intervals.envelope(cautious, usual) if estimator.seed_values else cautious
    if estimator.is_interim:
        usual = intervals.envelope(usual, intervals.undrawn(value, estimator.n, bounds, alpha))
    return intervals.envelope(usual, intervals.long_tail(value, spread.error, estimator.effective_units, bounds, alpha))


def _ends(interval: Bounds | None, value: float, bounds: Bounds) -> Bounds | tuple[None, None]:
    """Clips an interval to `bounds` and extends it to contain `value`. A zero or infinite width gives (None, None)."""
    if interval is None or not 0 < interval[1] - interval[0] < math.inf:
        return None, None
    low, high = intervals.envelope(intervals.clipped(interval, bounds), (value, value))
    return float(low), float(high)


def _widened(interval: Bounds, slack: Bounds) -> Bounds:
    return interval[0] - slack[0], interval[1] + slack[1]


def _least_distance(distance: float, slack: Bounds) -> float:
    """Returns the signed distance from a reference, after moving the value as far towards it as `slack` allows."""
    return max(0.0, distance - slack[0]) if distance > 0 else min(0.0, distance + slack[1])


def estimate(estimator: Estimator) -> Estimate:
    value = estimator.value
    if not math.isfinite(value):
        return Estimate(None, None, None, estimator.n, invalid=estimator.invalid)
    interval = _interval(estimator)
    low, high = _ends(interval and _widened(interval, estimator.slack), value, estimator.bounds)
    return Estimate(value, low, high, estimator.n, invalid=estimator.invalid, units=estimator.unit_count)


def _t_test(distance: float, spread: Spread) -> float:
    if spread.error > ROUNDING * abs(distance):
        return 2 * float(special.stdtr(spread.dof, -abs(distance) / spread.error))
    return 1.0 if distance == 0 else 0.5**spread.dof  # no variance, so fall back to the sign test


def differs_from(estimator: Estimator, reference: float) -> float | None:
    """Returns the two-sided p-value against `reference`, or None if there is too little data."""
    if estimator.unit_count < FEWEST_UNITS or not math.isfinite(estimator.value):
        return None
    spread = bootstrap.spread(estimator, bootstrap.statistics(estimator))
    distance = _least_distance(estimator.value - reference, estimator.slack)
    return sequential.adjusted(_t_test(distance, bootstrap.with_seeds(spread, estimator)), estimator.alpha)


def against_chance(estimator: Estimator) -> tuple[float, float] | None:
    """Returns a gap's expected value under the null hypothesis of equal groups, and its one-sided p-value."""
    if estimator.shortfall:
        of_gap = against_chance(replace(estimator.shortfall, slack=estimator.slack[::-1]))
        return of_gap and (1 - of_gap[0], of_gap[1])
    if not estimator.noise or estimator.unit_count < FEWEST_UNITS or not math.isfinite(estimator.value):
        return None
    chance = estimator.shuffled() if estimator.shuffled else estimator.noise().chance
    p_value = gaps.share_reaching(chance, estimator.value - estimator.slack[0], estimator.is_interim)
    return float(np.mean(chance, where=np.isfinite(chance))), sequential.adjusted(p_value, estimator.alpha)


def _mcnemar(before: Estimator, after: Estimator) -> tuple[Bounds, float]:
    from scipy import stats  # slow to import

    moved = after.units[:, 0] - before.units[:, 0]
    gained, lost = int(np.sum(moved > 0)), int(np.sum(moved < 0))
    low, high = intervals.paired_shares(gained, lost, before.n, before.alpha)
    return (100 * low, 100 * high), float(stats.binomtest(gained, gained + lost).pvalue) if gained + lost else 1.0


def _critical_t(estimator: Estimator) -> float:
    return float(special.stdtrit(max(1, estimator.effective_units - 1), 1 - estimator.alpha / 2))


def _unseen_change(before: Estimator, after: Estimator) -> float:
    """Returns an extra standard error for a rate in which hardly any unit changed, to allow for unsampled changes."""
    if not before.is_rate or before.units.shape != after.units.shape:
        return 0.0
    moved = np.any(before.units != after.units, axis=1).sum()
    span = before.bounds[1] - before.bounds[0]
    is_sparse = moved < FEWEST_UNITS and math.isfinite(span)
    units = before.effective_units
    # If this share of all units changed, 4% of samples would see no change (at 95%).
    missed = 1 - (0.8 * before.alpha) ** (1 / units)
    return missed * span / _critical_t(before) if is_sparse else 0.0


def _paired_bootstrap(before: Estimator, after: Estimator, change: float) -> tuple[Bounds, float]:
    spread = bootstrap.spread(before, bootstrap.statistics(after) - bootstrap.statistics(before))
    spread = spread._replace(error=math.hypot(spread.error, _unseen_change(before, after)))
    spread = bootstrap.with_seeds(spread, before, after)
    interval, span = intervals.student(change, spread, alpha=before.alpha), before.bounds[1] - before.bounds[0]
    if before.is_interim and math.isfinite(span):
        interval = intervals.envelope(interval, intervals.undrawn(change, before.n, (-span, span), before.alpha))
    return interval, _t_test(change, spread)


def _paired_gaps(before: Estimator, after: Estimator, change: float) -> tuple[Bounds, float]:
    """Returns the interval and p-value of a gap's change. Noise inflates a small gap more, so it does not cancel."""
    assert before.noise and after.noise
    old = before.noise()
    new = after.noise()
    random = np.random.default_rng(1)
    seeds = bootstrap.with_seeds(Spread(0.0, 1.0), before, after)
    further = seeds.error * random.standard_t(seeds.dof, len(old.added))
    further += _unseen_change(before, after) * random.standard_t(max(1, before.effective_units - 1), len(old.added))
    added, taken = new.added + old.taken + further, new.taken + old.added - further
    rise, fall = (gaps.share_reaching(*side, before.is_interim) for side in ((added, change), (taken, -change)))
    tail = before.alpha / 2
    return (change - gaps.upper_point(added, tail), change + gaps.upper_point(taken, tail)), 2 * min(0.5, rise, fall)


def paired_difference(before: Estimator, after: Estimator) -> Difference:
    """Estimates `after - before` on the same units, with a two-sided p-value. The stricter level of the two holds."""
    alpha = min(before.alpha, after.alpha)
    before, after = before.at_level(alpha), after.at_level(alpha)
    change = after.value - before.value
    n = before.n
    invalid = tuple(dict.fromkeys([*before.invalid, *after.invalid]))
    is_binary = before.binary and after.binary
    test = "exact McNemar" if is_binary else "paired bootstrap"
    if not math.isfinite(change):
        return Difference(None, None, None, n, None, test, invalid=invalid)
    if len(before.units) != len(after.units):
        raise ValueError("A paired test needs the same units on both sides.")
    if abs(change) <= ROUNDING * abs(before.value):
        change = 0.0
    if is_binary:
        interval, p_value = _mcnemar(before, after)
    elif before.unit_count < FEWEST_UNITS:
        return Difference(change, None, None, n, None, test, invalid=invalid)
    elif before.shortfall and after.shortfall:  # a ratio rises as its shortfall falls
        interval, p_value = _paired_gaps(after.shortfall, before.shortfall, change)
    else:
        interval, p_value = (_paired_gaps if before.noise and after.noise else _paired_bootstrap)(before, after, change)
    if any(slack := (after.slack[0] + before.slack[1], after.slack[1] + before.slack[0])):
        error = (interval[1] - interval[0]) / (2 * _critical_t(before))
        p_least = _t_test(_least_distance(change, slack), Spread(error, max(1, before.effective_units - 1)))
        interval, p_value = _widened(interval, slack), max(p_value, p_least)
    if interval[1] - interval[0] <= ROUNDING * abs(before.value) and not change:
        return Difference(0.0, 0.0, 0.0, n, 1.0, test, invalid=invalid)  # every item is unchanged
    widest = before.bounds[1] - before.bounds[0]
    low, high = _ends(interval, change, (-widest, widest))
    p_value = sequential.adjusted(p_value, alpha)
    return Difference(change, low, high, n, p_value, test, invalid=invalid, units=before.unit_count)


def midpoint_differs_from(before: Estimator, after: Estimator, reference: float) -> float:
    """Returns the p-value for the midpoint of two estimates differing from `reference`.

    Two different values are equally far from a reference only if it is their midpoint, so this tests whether one is
    closer.
    """
    midpoint = combined([before, after])
    spread = bootstrap.spread(midpoint, bootstrap.statistics(midpoint))
    of_the_sum = bootstrap.with_seeds(Spread(2 * spread.error, spread.dof), before, after)
    return sequential.adjusted(_t_test(2 * (midpoint.value - reference), of_the_sum), min(before.alpha, after.alpha))


def holm(p_values: Mapping[Key, float | None]) -> dict[Key, float]:
    """Applies Holm's correction, which controls the family-wise error rate. P-values of None are dropped."""
    defined = {name: value for name, value in p_values.items() if value is not None}
    # statsmodels has this too, but collects garbage on each call, which takes longer than a whole comparison.
    ascending = sorted(defined, key=defined.__getitem__)
    scaled = [min(1.0, (len(defined) - rank) * defined[name]) for rank, name in enumerate(ascending)]
    corrected = dict(zip(ascending, itertools.accumulate(scaled, max), strict=True))
    return {name: float(corrected[name]) for name in defined}
