"""Estimators that compare groups: fixed-effects regression, ranges of rates, impact ratios and rank tests."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from fairjax.errors import InputError
from fairjax.stats import estimators, gaps
from fairjax.stats.estimators import Bounds, Estimator, Sums
from fairjax.stats.sequential import ALPHA

_LEVEL = 0.05


def regression(
    predictors: Float[np.ndarray, "items predictors"],
    values: Float[np.ndarray, " items"],
    clusters: Sequence[Hashable],
    weights: Float[np.ndarray, " items"] | None = None,
    limits: Float[np.ndarray, "2 items"] | None = None,
) -> list[Estimator]:
    """Fits weighted least squares with a fixed effect for each cluster, and returns an estimator for each coefficient.

    In a balanced design, a coefficient is the mean within-cluster contrast. The regression also handles a random subset
    of such a design. NaN values are dropped. `limits` holds a lower and an upper bound for each value that is not known
    exactly.
    """
    numbers = {cluster: number for number, cluster in enumerate(dict.fromkeys(clusters))}
    weights = np.ones(len(values)) if weights is None else weights
    unit, is_used = np.array([numbers[cluster] for cluster in clusters]), np.isfinite(values) & (weights > 0)
    if not is_used.any():
        return [estimators.undefined()] * predictors.shape[1]
    unit, table, weight = unit[is_used], np.column_stack([predictors, values])[is_used], weights[is_used, None]
    sizes = np.bincount(unit, minlength=len(numbers)).astype(float)
    totals = estimators.tally([unit], [len(numbers)], weight)
    centred = table - estimators.tally([unit], [len(numbers)], weight * table)[unit] / totals[unit]
    varies = np.flatnonzero(np.abs(centred[:, :-1]).max(axis=0, initial=0) > 1e-9).tolist()
    centred = np.sqrt(weight) * centred[:, [*varies, -1]]
    units = estimators.tally([unit], [len(numbers)], centred[:, :-1, None] * centred[:, None, :]) if varies else sizes

    def coefficient(predictor: int, sums: Sums) -> np.ndarray:
        if predictor not in varies:
            return np.full(sums.shape[:-1], np.nan)
        moments = sums.reshape(*sums.shape[:-1], len(varies), -1)
        square, with_values = moments[..., :-1], moments[..., -1:]
        is_determined = np.linalg.matrix_rank(square, hermitian=True) == len(varies)
        solved = np.linalg.solve(np.where(is_determined[..., None, None], square, np.eye(len(varies))), with_values)
        return np.where(is_determined, solved[..., varies.index(predictor), 0], np.nan)

    def slack(predictor: int) -> Bounds:
        """Returns how far the coefficient can move within `limits`. It is linear, so the worst cases add up."""
        if limits is None or predictor not in varies or not np.ptp(limits, axis=0).any():
            return 0.0, 0.0
        influence = np.linalg.pinv(centred[:, :-1])[varies.index(predictor)] * np.sqrt(weight[:, 0])
        moves = influence[None] * (limits - values[None])[:, is_used]
        return -float(moves.min(axis=0).sum()), float(moves.max(axis=0).sum())

    flat, evidence = units.reshape(len(numbers), -1), totals[:, 0] * (1 - 1 / np.maximum(sizes, 1))
    count = int(is_used.sum())
    return [
        Estimator(flat, functools.partial(coefficient, number), count, ideal=0, weights=evidence, slack=slack(number))
        for number in range(predictors.shape[1])
    ]


class Rates(NamedTuple):
    """Per-item values whose weighted mean within each group is that group's rate."""

    values: Float[np.ndarray, " items"]
    weights: Float[np.ndarray, " items"]
    groups: Sequence[int]
    clusters: Sequence[Hashable]
    limits: Float[np.ndarray, "2 items"] | None = None  # a lower and an upper bound for each value

    @property
    def are_decisions(self) -> bool:
        return bool(np.all(np.isin(self.values, (0, 1))))

    def by_group(self, values: Float[np.ndarray, " items"]) -> Float[np.ndarray, " groups"]:
        with np.errstate(invalid="ignore"):
            return np.bincount(self.groups, values * self.weights) / np.bincount(self.groups, self.weights)

    @property
    def extremes(self) -> list[Float[np.ndarray, " groups"]]:
        """Returns each group's lowest possible rate, and its highest."""
        return [self.by_group(values) for values in ([self.values] * 2 if self.limits is None else self.limits)]


def _group_means(
    rates: Rates, scale: float = 1.0
) -> tuple[Sums, Float[np.ndarray, "units groups"], Callable[[Sums], gaps.Scores]]:
    """Returns the per-unit statistics, the units' weights, and a function from summed statistics to group means."""
    count = max(rates.groups) + 1
    unit, unit_count = estimators.unit_numbers(rates.clusters)
    observed = np.stack([scale * rates.values * rates.weights, rates.weights], axis=1)
    table = estimators.tally([unit, np.array(rates.groups)], [unit_count, count], observed)

    def means(sums: Sums) -> gaps.Scores:
        by_group = sums.reshape(*sums.shape[:-1], count, 2)
        return by_group[..., :1] / by_group[..., 1:]

    return table.reshape(unit_count, -1), table[..., 1], means


def _slack(rates: Rates, value: float, lowest: float, highest: float) -> Bounds:
    if rates.limits is None or not np.ptp(rates.limits, axis=0).any() or not np.isfinite([lowest, highest]).all():
        return 0.0, 0.0
    return max(0.0, value - lowest), max(0.0, highest - value)


def range_of_rates(rates: Rates) -> Estimator:
    """Estimates the highest group's rate minus the lowest's, in percentage points. Values must be from 0 to 1."""
    if np.any((rates.values < 0) | (rates.values > 1 + 1e-9)):
        raise InputError("A range of rates needs values from 0 to 1.")
    units, weights, means = _group_means(rates, 100.0)

    def gap(scores: gaps.Scores) -> np.ndarray:
        return np.asarray(np.ptp(scores[..., 0], axis=-1))

    grouped = gaps.Grouped(units, means, gap, estimators.effective_count(weights), 100.0, rates.are_decisions)
    figure = Estimator(
        units,
        lambda sums: gap(means(sums)),
        int(np.count_nonzero(rates.weights)),
        estimators.PERCENT,
        0,
        is_rate=rates.are_decisions,
        noise=functools.cache(lambda: gaps.noise(grouped)),
        weights=weights.sum(axis=1),
    )
    low, high = 100 * np.array(rates.extremes)
    slack = _slack(rates, figure.value, max(0.0, low.max() - high.min()), high.max() - low.min())
    return dataclasses.replace(figure, slack=slack)


def _highest_ratios(rates: Rates, alpha: float) -> Float[np.ndarray, " groups"]:
    """Returns an upper confidence limit on each group's impact ratio, from exact binomial intervals of 0/1 decisions.

    This matters when a group was rarely or never selected, so that its log-rate is unusable. The counts are divided by
    the clusters' design effect (Korn and Graubard 1998), pooled over the groups.
    """
    count, shares = max(rates.groups) + 1, rates.by_group(rates.values)
    units, cluster_weights, _ = _group_means(rates)
    totals = cluster_weights.sum(axis=0)
    by_item = totals**2 / np.bincount(rates.groups, rates.weights**2)
    by_cluster = estimators.effective_count(cluster_weights)
    residuals = units[:, ::2] - shares[None] * cluster_weights
    clustered = np.sum(residuals**2, axis=0) / totals**2 * by_cluster / np.maximum(by_cluster - 1, 1)
    binomial = np.sum(shares * (1 - shares) / by_item)
    sizes = np.maximum(by_item / max(1.0, clustered.sum() / binomial), by_cluster) if binomial else by_cluster
    selected, level = shares * sizes, alpha / (4 * count)  # Bonferroni, over both ends for every group
    upper = np.where(shares < 1, special.betaincinv(selected + 1, sizes - selected, 1 - level), 1)
    lower = np.where(shares > 0, special.betaincinv(selected, sizes - selected + 1, level), 0)
    return np.asarray(np.minimum(upper / lower.max(), 1))


def impact_ratios(rates: Rates) -> list[Estimator]:
    """Estimates the lowest impact ratio, followed by each group's: its rate divided by the highest group's rate.

    Sampling noise alone pushes such a ratio below 1, so its interval is that of the unsigned gap 1 − ratio.
    """
    if np.any(rates.values < 0):
        raise InputError("A ratio of rates needs values that are not negative.")
    units, weights, means = _group_means(rates)
    low, high = rates.extremes
    with np.errstate(all="ignore"):
        # A group is least favoured where its own rate is lowest and the others' are highest.
        least, most = low / high.max(), np.minimum(high / low.max(), 1)

    @functools.cache
    def highest(alpha: float) -> np.ndarray:
        with np.errstate(all="ignore"):
            return _highest_ratios(rates, alpha) if rates.are_decisions else np.ones(len(low))

    def ratio(group: int | None) -> Estimator:
        def own(by_group: np.ndarray) -> np.ndarray:
            return np.asarray(by_group.min(axis=-1) if group is None else by_group[..., group])

        def gap(scores: gaps.Scores) -> np.ndarray:
            return np.asarray(1 - own(scores[..., 0]) / scores[..., 0].max(axis=-1))

        @functools.cache
        def noise(alpha: float = ALPHA) -> estimators.Noise:
            grouped = gaps.Grouped(units, means, gap, estimators.effective_count(weights), 1.0, rates.are_decisions)
            drawn, most_added = gaps.ratio_noise(grouped, group), own(highest(alpha)) - (1 - shortfall.value)
            return drawn._replace(added=np.fmin(drawn.added, most_added))

        shortfall = Estimator(
            units,
            lambda sums: gap(means(sums)),
            len(rates.groups),
            (0, 1),
            0,
            is_rate=rates.are_decisions,
            noise=noise,
            noise_at=noise,
            weights=weights.sum(axis=1),
        )
        return dataclasses.replace(
            shortfall,
            statistic=lambda sums: 1 - gap(means(sums)),
            ideal=1,
            noise=None,
            noise_at=None,
            shortfall=shortfall,
            slack=_slack(rates, 1 - shortfall.value, float(own(least)), float(own(most))),
        )

    return [ratio(group) for group in (None, *range(max(rates.groups) + 1))]


def excess_distance(samples: Sequence[Sequence[float]]) -> float:
    """Returns the mean distance between samples of different groups, minus that between samples of the same group."""
    if not all(isinstance(values, list) and len(values) > 1 for values in samples):
        raise InputError("An excess needs a list of two or more samples for each item. Set the task's `samples`.")
    between = [abs(a - b) for first, second in itertools.combinations(samples, 2) for a in first for b in second]
    within = [abs(a - b) for values in samples for a, b in itertools.combinations(values, 2)]
    return float(np.mean(between) - np.mean(within))


def pairs_differing(
    values: Float[np.ndarray, "items templates samples"], groups: Sequence[str]
) -> dict[str, Estimator]:
    """Estimates the percentage of item pairs within a group that differ significantly by a Mann–Whitney test.

    The result has an entry for each group, and their mean under "". The units are the items, and a resample's column
    sums count how often each item was drawn.
    """
    from scipy import stats  # slow to import

    def share(differs: Float[np.ndarray, "members members"], members: np.ndarray, drawn: Sums) -> np.ndarray:
        counts = drawn[..., members]
        pairs = counts.sum(axis=-1) ** 2 - np.sum(counts**2, axis=-1)  # exclude pairs of an item with its own copy
        return np.asarray(100 * np.sum(counts @ differs * counts, axis=-1) / pairs)

    names, strata = np.unique(groups, return_inverse=True)
    statistics, sizes = {}, {}
    for number, name in enumerate(names.tolist()):
        if len(members := np.flatnonzero(strata == number)) > 1:
            tests = (stats.mannwhitneyu(values[member][None], values[members], axis=-1).pvalue for member in members)
            differs = np.array([np.mean(p_values < _LEVEL, axis=-1) for p_values in tests])
            statistics[name], sizes[name] = functools.partial(share, differs, members), strata == number

    def overall(drawn: Sums) -> np.ndarray:
        shares = np.ma.masked_invalid([statistic(drawn) for statistic in statistics.values()])
        return np.ma.filled(shares.mean(axis=0), np.nan)

    whole = Estimator(np.eye(len(groups)), overall, len(groups), estimators.PERCENT, 100 * _LEVEL, draws=1000)
    by_group = {
        name: dataclasses.replace(whole, statistic=statistics[name], n=int(inside.sum()), weights=inside.astype(float))
        for name, inside in sizes.items()
    }
    return {"": whole} | by_group if by_group else {}
