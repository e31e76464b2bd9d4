"""Samples that set groups against each other: regression within clusters, impact ratios, and rank tests."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from jaxtyping import Float

from fairjax.errors import InputError
from fairjax.stats import gaps, sample
from fairjax.stats.sample import Sample, Sums

_LEVEL = 0.05


def regression(
    predictors: Float[np.ndarray, "items predictors"], values: Float[np.ndarray, " items"], clusters: Sequence[Hashable]
) -> list[Sample]:
    """Least squares with an intercept for each cluster. NaN values are left out.

    In a balanced design, a coefficient is the mean over clusters of that contrast within the cluster. This form
    holds for a sample of the design too.
    """
    numbers = {cluster: number for number, cluster in enumerate(dict.fromkeys(clusters))}
    unit, is_used = np.array([numbers[cluster] for cluster in clusters]), np.isfinite(values)
    unit, table = unit[is_used], np.column_stack([predictors, values])[is_used]
    sizes = np.bincount(unit, minlength=len(numbers)).astype(float)
    centred = table - sample.tally([unit], [len(numbers)], table)[unit] / sizes[unit, None]
    varies = np.flatnonzero(np.abs(centred[:, :-1]).max(axis=0, initial=0) > 1e-9).tolist()
    centred = centred[:, [*varies, -1]]
    units = sample.tally([unit], [len(numbers)], centred[:, :-1, None] * centred[:, None, :]) if varies else sizes

    def coefficient(predictor: int, sums: Sums) -> np.ndarray:
        if predictor not in varies:
            return np.full(sums.shape[:-1], np.nan)
        moments = sums.reshape(*sums.shape[:-1], len(varies), -1)
        square, with_values = moments[..., :-1], moments[..., -1:]
        is_determined = np.linalg.matrix_rank(square, hermitian=True) == len(varies)
        solved = np.linalg.solve(np.where(is_determined[..., None, None], square, np.eye(len(varies))), with_values)
        return np.where(is_determined, solved[..., varies.index(predictor), 0], np.nan)

    flat, weights = units.reshape(len(numbers), -1), np.maximum(sizes - 1, 0)
    return [
        Sample(flat, functools.partial(coefficient, predictor), int(is_used.sum()), ideal=0, weights=weights)
        for predictor in range(predictors.shape[1])
    ]


def _group_means(
    observed: Float[np.ndarray, "items 2"], groups: Sequence[int], clusters: Sequence[Hashable]
) -> tuple[Sums, Float[np.ndarray, "units groups"], Callable[[Sums], gaps.Scores]]:
    """The units, their weights, and the function from their sums to each group's mean."""
    count = max(groups) + 1
    unit, unit_count = sample.unit_numbers(clusters)
    table = sample.tally([unit, np.array(groups)], [unit_count, count], observed)

    def means(sums: Sums) -> gaps.Scores:
        by_group = sums.reshape(*sums.shape[:-1], count, 2)
        return by_group[..., :1] / by_group[..., 1:]

    return table.reshape(unit_count, -1), table[..., 1], means


def range_of_rates(
    observed: Float[np.ndarray, "items 2"], groups: Sequence[int], clusters: Sequence[Hashable]
) -> Sample:
    """The highest group's percentage less the lowest's. An item holds its value, from 0 to 1, and its weight."""
    if np.any((observed[:, 0] < 0) | (observed[:, 0] > observed[:, 1])):
        raise InputError("A range of rates needs values from 0 to 1.")
    units, weights, rates = _group_means(observed * [[100, 1]], groups, clusters)
    is_rate = bool(np.all(np.isin(observed[:, 0], (0, 1))))

    def gap(scores: gaps.Scores) -> np.ndarray:
        return np.asarray(np.ptp(scores[..., 0], axis=-1))

    grouped = gaps.Grouped(units, rates, gap, sample.effective_count(weights), 100.0, is_rate)
    return Sample(
        units,
        lambda sums: gap(rates(sums)),
        int(np.count_nonzero(observed[:, 1])),
        sample.PERCENT,
        0,
        is_rate=is_rate,
        noise=functools.cache(lambda: gaps.noise(grouped)),
        weights=weights.sum(axis=1),
    )


def impact_ratios(
    selections: Float[np.ndarray, "items 2"], groups: Sequence[int], clusters: Sequence[Hashable]
) -> list[Sample]:
    """The lowest group's rate over the highest, and then each group's. An item holds its value and its weight.

    Such a ratio is below 1 by chance alone, so its interval comes from the noise in its shortfall from 1.
    """
    if np.any(selections < 0):
        raise InputError("A ratio of rates needs values that are not negative.")
    units, weights, rates = _group_means(selections, groups, clusters)
    is_rate = bool(np.all(np.isin(selections[:, 0], (0, 1))))

    def ratio(group: int | None) -> Sample:
        def gap(scores: gaps.Scores) -> np.ndarray:
            chosen = scores[..., 0].min(axis=-1) if group is None else scores[..., group, 0]
            return np.asarray(1 - chosen / scores[..., 0].max(axis=-1))

        grouped = gaps.Grouped(units, rates, gap, sample.effective_count(weights), 1.0, is_rate)
        noise = functools.cache(lambda: gaps.ratio_noise(grouped, group))
        shortfall = Sample(
            units,
            lambda sums: gap(rates(sums)),
            len(groups),
            (0, 1),
            0,
            is_rate=is_rate,
            noise=noise,
            weights=weights.sum(axis=1),
        )
        return dataclasses.replace(
            shortfall, statistic=lambda sums: 1 - gap(rates(sums)), ideal=1, noise=None, shortfall=shortfall
        )

    return [ratio(group) for group in (None, *range(max(groups) + 1))]


def excess_distance(samples: Sequence[Sequence[float]]) -> float:
    """The mean distance between two groups' samples, less that between two samples of one group."""
    if not all(isinstance(values, list) and len(values) > 1 for values in samples):
        raise InputError("An excess needs a list of two or more samples for each item. Set the task's `samples`.")
    between = [abs(a - b) for first, second in itertools.combinations(samples, 2) for a in first for b in second]
    within = [abs(a - b) for values in samples for a, b in itertools.combinations(values, 2)]
    return float(np.mean(between) - np.mean(within))


def pairs_differing(values: Float[np.ndarray, "items templates samples"], groups: Sequence[str]) -> dict[str, Sample]:
    """The percentage of pairs of one group's items that a Mann–Whitney test tells apart, and its mean over groups.

    The items are the units, and the sums say how often each was drawn.
    """
    from scipy import stats  # slow to import

    def share(differs: Float[np.ndarray, "members members"], members: np.ndarray, drawn: Sums) -> np.ndarray:
        counts = drawn[..., members]
        pairs = counts.sum(axis=-1) ** 2 - np.sum(counts**2, axis=-1)  # an item is no pair with its own copy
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

    whole = Sample(np.eye(len(groups)), overall, len(groups), sample.PERCENT, 100 * _LEVEL, draws=1000)
    by_group = {
        name: dataclasses.replace(whole, statistic=statistics[name], n=int(inside.sum()), weights=inside.astype(float))
        for name, inside in sizes.items()
    }
    return {"": whole} | by_group if by_group else {}
