"""Estimators of the metrics that score each group over all cases, and then compare the groups."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from fairjax.evals.audit import exact, scores
from fairjax.evals.audit.exact import Rows
from fairjax.evals.audit.metric import Distance, Metric
from fairjax.evals.audit.outcomes import Outcomes
from fairjax.stats import bootstrap, estimators, gaps, ranking
from fairjax.stats.estimators import Estimator, Noise, Sums, tally

_FEWEST_DRAWS = 200  # and all that a user's own function gets
_SHUFFLED_ROWS = 5_000_000  # in all draws together
Table = Float[np.ndarray, "*units groups columns"]


class _Summable(NamedTuple):
    """A score as a function of sums over sentences."""

    summed: Callable[[Sequence[Rows], Sequence[int]], Table]  # by these keys, into a table of this shape
    score: Callable[[Table], gaps.Scores]
    weights: Callable[[Table], Float[np.ndarray, "*units groups"]]  # how much of the evidence a cell holds
    top: float = 100.0
    distance: Distance | None = None  # in place of the metric's own


def _of_fractions(metric: Metric, outcomes: Outcomes) -> _Summable:
    parts = exact.parts(metric, outcomes.predictions)
    return _Summable(
        lambda keys, shape: tally(keys, shape, parts.reshape(len(parts), -1)),
        lambda table: scores.percent(table.reshape(*table.shape[:-1], 2, -1))[..., None],
        lambda table: np.split(table, 2, axis=-1)[1].sum(axis=-1),
    )


def _of_ranks(metric: Metric, outcomes: Outcomes) -> _Summable:
    values, positive = exact.ranked(metric, outcomes.predictions)
    columns = ranking.binned(values)[0] + np.where(positive, 0, ranking.BINS)
    rarer = 0 if 2 * positive.sum() < len(positive) else 1
    return _Summable(
        lambda keys, shape: tally((*keys, columns), (*shape, 2 * ranking.BINS)),
        lambda table: ranking.auc_of_histograms(*np.split(table, 2, axis=-1))[..., None],
        lambda table: np.split(table, 2, axis=-1)[rarer].sum(axis=-1),
        top=1.0,
    )


def _of_sets(metric: Metric, outcomes: Outcomes) -> _Summable:
    bins, widths = ranking.binned(100 * exact.parts(metric, outcomes.predictions)[:, 0, 0])
    return _Summable(
        lambda keys, shape: tally((*keys, bins), (*shape, len(widths))),
        lambda table: np.cumsum(table, axis=-1) / table.sum(axis=-1, keepdims=True),
        lambda table: table.sum(axis=-1),
        top=1.0,
        distance=lambda first, second: np.abs(first - second) @ widths,
    )


def _shuffled_groups(metric: Metric, outcomes: Outcomes, draws: int) -> Iterator[Rows]:
    """Yields permutations of the groups: within each case, or within each label if the score is conditional on it."""
    is_conditional = callable(metric.score) or metric.score not in (*scores.MEANS, *scores.SETS)
    by_label = outcomes.predictions.gold if is_conditional else np.zeros(len(outcomes.case), int)
    blocks = outcomes.case if outcomes.has_templates else by_label
    random, places = np.random.default_rng(0), np.argsort(blocks, kind="stable")
    for _ in range(draws):
        dealt = np.empty_like(outcomes.group)
        dealt[places] = outcomes.group[np.argsort(blocks + random.random(len(blocks)))]
        yield dealt


def _with_background(table: Table) -> Table:
    return np.concatenate([table, table.sum(axis=-2, keepdims=True)], axis=-2)


class _Figure(NamedTuple):
    """One figure of a built-in metric, from the groups that it needs and, last, the background."""

    metric: Metric
    summable: _Summable
    table: Table
    number: int  # among the figures that these groups give

    @property
    def units(self) -> Float[np.ndarray, "units columns"]:
        return self.table.reshape(len(self.table), -1)

    def scores(self, sums: Sums) -> gaps.Scores:
        return self.summable.score(sums.reshape(*sums.shape[:-1], *self.table.shape[1:]))

    def contrast(self, by_group: gaps.Scores) -> np.ndarray:
        *groups, background = np.moveaxis(by_group if self.metric.is_set else by_group[..., 0], by_group.ndim - 2, 0)
        return np.asarray(self.metric.contrasted(groups, background, self.summable.distance)[self.number])

    def noise(self) -> Noise:
        sizes = estimators.effective_count(self.summable.weights(self.table))
        grouped = gaps.Grouped(self.units, self.scores, self.contrast, sizes, self.summable.top, self.metric.is_rate)
        return gaps.noise(grouped)

    def weights(self, is_gap: bool) -> Float[np.ndarray, " units"]:
        """Returns the units' weights: the smallest group's for a signed contrast, and otherwise the background's."""
        weights = self.summable.weights(self.table)
        uses_all = is_gap or self.metric.contrast == "ncm"
        return weights[:, -1 if uses_all else estimators.effective_count(weights).argmin()]


def _built_in(metric: Metric, outcomes: Outcomes) -> Iterator[Estimator]:
    summable = (_of_ranks if metric.score == "auc" else _of_sets if metric.is_set else _of_fractions)(metric, outcomes)
    count, case_count = len(outcomes.groups), len(outcomes.case_units)
    keys = outcomes.case_units[outcomes.case], outcomes.group
    table = _with_background(summable.summed(keys, (outcomes.unit_count, count)))
    is_gap = metric.contrast != "ncm" and metric.chosen_distance not in ("difference", "ratio")

    @functools.cache
    def shuffled() -> Table:
        draws = int(np.clip(_SHUFFLED_ROWS // len(outcomes.case), _FEWEST_DRAWS, gaps.DRAWS))
        dealt = _shuffled_groups(metric, outcomes, draws)
        return _with_background(np.array([summable.summed([groups], [count]) for groups in dealt]))

    def as_estimator(number: int) -> Estimator:
        # Only its own columns, so that the work for all groups grows in step with their number.
        needed = {"gbcm": [number, -1], "ncm": [-1]}.get(metric.contrast, slice(None))
        figure = _Figure(metric, summable, table[:, needed], number if metric.contrast == "gmcm" else 0)

        def chance() -> bootstrap.Draws:
            with np.errstate(all="ignore"):
                return figure.contrast(summable.score(shuffled()[:, needed]))

        return Estimator(
            figure.units,
            lambda sums: figure.contrast(figure.scores(sums)),
            case_count,
            weights=figure.weights(is_gap),
            noise=functools.cache(figure.noise) if is_gap else None,
            # A template's sentences are not independent, so there the bootstrap stands in for shuffling them.
            shuffled=chance if is_gap and not outcomes.has_templates else None,
        )

    return map(as_estimator, range(count if metric.contrast in ("gbcm", "gmcm") else 1))


def _with_own_function(metric: Metric, outcomes: Outcomes) -> Iterator[Estimator]:
    """Calls the user's function on each bootstrap resample, whose sums count how often each unit was drawn."""
    units, rows = outcomes.case_units[outcomes.case], np.arange(len(outcomes.case))
    once_each = np.eye(outcomes.unit_count)
    weights = np.bincount(outcomes.case_units).astype(float)

    @functools.cache
    def on_draw(counts: tuple[int, ...]) -> Sequence[float]:
        return exact.figures(metric, outcomes, np.repeat(rows, np.array(counts, int)[units]))

    @functools.cache
    def shuffled() -> Float[np.ndarray, "draws figures"]:
        dealt = _shuffled_groups(metric, outcomes, _FEWEST_DRAWS)
        return np.array([exact.figures(metric, outcomes._replace(group=groups), rows) for groups in dealt], float)

    background = exact.score(metric, outcomes.predictions)
    if_alike = metric.contrasted([background] * len(outcomes.groups), background)

    def as_estimator(number: int) -> Estimator:
        def statistic(counts: Sums) -> np.ndarray:
            return np.apply_along_axis(lambda draw: float(on_draw(tuple(draw))[number]), -1, counts)

        resampled = Estimator(once_each, statistic, len(outcomes.case_units), draws=_FEWEST_DRAWS, weights=weights)

        @functools.cache
        def noise() -> Noise:
            errors = bootstrap.statistics(resampled) - resampled.value
            chance = shuffled()[:, number]
            added = np.fmax(errors, chance)
            return Noise(chance, added, added, errors)

        # The user's distance counts as a gap if it is zero for equal scores and never negative.
        may_be_gap = metric.contrast != "ncm" and math.isclose(if_alike[number], 0, abs_tol=1e-12)
        is_gap = may_be_gap and not np.any(shuffled()[:, number] < 0)
        return dataclasses.replace(resampled, noise=noise if is_gap else None)

    return map(as_estimator, range(len(if_alike)))


def to_estimators(metric: Metric, outcomes: Outcomes) -> list[Estimator]:
    """Returns one estimator, or one for each group."""
    values = exact.figures(metric, outcomes, np.arange(len(outcomes.case)))
    by_figure = (_with_own_function if callable(metric.score) or callable(metric.distance) else _built_in)(
        metric, outcomes
    )
    return [dataclasses.replace(one, exact=float(value)) for one, value in zip(by_figure, values, strict=True)]
