"""Represents a metric as per-unit sufficient statistics and a function of their sums.

Every confidence interval and paired test is computed from this one form.
"""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from fairjax.stats.reasons import Reason
from fairjax.stats.sequential import ALPHA, INTERIM_ALPHA

Sums = Float[np.ndarray, "*draws columns"]
Statistic = Callable[[Sums], Float[np.ndarray, "*draws"]]
Bounds = tuple[float, float]
UNBOUNDED: Bounds = -np.inf, np.inf
PERCENT: Bounds = 0.0, 100.0
FEWEST_UNITS = 5  # the minimum for an interval or a test, except the exact ones of a plain percentage
_MOST_UNITS = 1000


class Noise(NamedTuple):
    """Simulated effects of sampling noise on an unsigned gap. See `gaps`."""

    chance: Float[np.ndarray, " shuffles"]  # the gap under the null hypothesis of equal groups
    most_added: Float[np.ndarray, " draws"]  # the increase in the worst case, where all true scores are equal
    added: Float[np.ndarray, " draws"]  # the increase, given the differences that are significant
    taken: Float[np.ndarray, " draws"]


@dataclass(frozen=True)
class Estimator:
    """A metric as a function of sufficient statistics, summed over independent units: items, or clusters of items."""

    units: Float[np.ndarray, "units columns"]
    statistic: Statistic
    n: int  # the number of items, which may exceed the number of units
    bounds: Bounds = UNBOUNDED
    ideal: float | None = None  # the value that shows no preference, where there is one
    binary: bool = False  # units are [success, 1], so exact methods apply
    strata: Int[np.ndarray, " units"] | None = None  # units are resampled within their stratum
    seed_values: tuple[float, ...] = ()  # for a mean over training runs, each run's own value
    exact: float | None = None  # the value, where `statistic` only approximates it for the bootstrap
    draws: int | None = None  # fewer bootstrap draws than usual, for a costly statistic
    is_rate: bool = False  # it counts 0/1 outcomes, so a unit can lie at either bound
    weights: Float[np.ndarray, " weighed"] | None = None  # how much each unit counts, where they differ
    noise: Callable[[], Noise] | None = None  # for an unsigned gap between groups
    shuffled: Callable[[], Float[np.ndarray, " shuffles"]] | None = None  # the gap's null distribution, by permutation
    ties: int = 0  # items whose options scored alike
    shortfall: "Estimator | None" = None  # for an impact ratio: the estimator of 1 − ratio, an unsigned gap
    invalid: tuple[Reason, ...] = ()  # the validity checks that it failed
    slack: Bounds = 0.0, 0.0  # how much lower and higher the value may be, if some items are only bounded
    alpha: float = ALPHA  # how often its interval may miss. It is less at a look of a run in rounds
    noise_at: Callable[[float], Noise] | None = None  # where `noise` depends on `alpha`

    def at_level(self, alpha: float) -> "Estimator":
        """Returns the estimator whose intervals and tests have this error rate."""
        if alpha == self.alpha:
            return self
        noise = functools.partial(self.noise_at, alpha) if self.noise_at else self.noise
        return replace(self, alpha=alpha, noise=noise, shortfall=self.shortfall and self.shortfall.at_level(alpha))

    @property
    def is_interim(self) -> bool:
        """Whether it rests on a sample at which a run may stop early."""
        return self.alpha == INTERIM_ALPHA

    @property
    def unit_count(self) -> int:
        return len(self.units) if self.weights is None else int(np.count_nonzero(self.weights))

    @property
    def effective_units(self) -> float:
        return len(self.units) if self.weights is None else float(effective_count(self.weights))

    @property
    def value(self) -> float:
        if self.exact is not None:
            return self.exact
        with np.errstate(all="ignore"):
            return float(self.statistic(self.units.sum(axis=0)))


def effective_count(weights: Float[np.ndarray, "units *groups"]) -> Float[np.ndarray, "*groups"]:
    """Returns Kish's effective sample size of units with these weights."""
    return weights.sum(axis=0) ** 2 / np.maximum(np.sum(weights**2, axis=0), np.finfo(float).tiny)


def cluster_sums(
    columns: Float[np.ndarray, "items columns"], clusters: Sequence[Hashable] | None
) -> Float[np.ndarray, "units columns"]:
    """Adds up the rows of each cluster, in order of first appearance."""
    if clusters is None:
        return columns
    numbers = {cluster: number for number, cluster in enumerate(dict.fromkeys(clusters))}
    sums = np.zeros((len(numbers), columns.shape[1]))
    np.add.at(sums, np.array([numbers[cluster] for cluster in clusters], int), columns)
    return sums


def unit_numbers(clusters: Sequence[Hashable]) -> tuple[Int[np.ndarray, " items"], int]:
    """Returns each item's unit and the number of units. Above 1,000 clusters, they are merged at random into 1,000."""
    numbers = {cluster: number for number, cluster in enumerate(dict.fromkeys(clusters))}
    dealt = np.random.default_rng(0).permutation(len(numbers)) % _MOST_UNITS
    return dealt[[numbers[cluster] for cluster in clusters]], min(len(numbers), _MOST_UNITS)


def tally(
    keys: Sequence[Int[np.ndarray, " items"]],
    shape: Sequence[int],
    values: Float[np.ndarray, "items ..."] | None = None,
) -> Float[np.ndarray, "..."]:
    """Sums `values`, or counts the items, into a table of `shape` that `keys` index."""
    cells = np.ravel_multi_index(tuple(keys), shape)
    values = np.ones(len(keys[0])) if values is None else values
    sums = [np.bincount(cells, column, math.prod(shape)) for column in values.reshape(len(cells), -1).T]
    return np.stack(sums, axis=-1).reshape(*shape, *values.shape[1:])


def mean(
    values: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    clusters: Sequence[Hashable] | None = None,
    bounds: Bounds = UNBOUNDED,
    ideal: float | None = None,
    is_rate: bool = False,
    transform: Callable[[np.ndarray], np.ndarray] = lambda x: x,
) -> Estimator:
    """Estimates `transform(sum(values) / sum(weights))`.

    Weights default to 1; for a per-token loss they are token counts.
    """
    totals = np.asarray(values, float)
    counts = np.ones_like(totals) if weights is None else np.asarray(weights, float)
    units = cluster_sums(np.stack([totals, counts], axis=1), clusters)

    def statistic(sums: Sums) -> np.ndarray:
        return transform(sums[..., 0] / sums[..., 1])

    return Estimator(
        units, statistic, int(np.count_nonzero(counts)), bounds, ideal, is_rate=is_rate, weights=units[:, 1]
    )


def undefined() -> Estimator:
    """Returns the estimator of a metric that has no items, so that it is reported as undefined and not omitted."""
    return Estimator(np.zeros((0, 1)), lambda sums: np.full(sums.shape[:-1], np.nan), 0)


def combined(
    estimators: Sequence[Estimator],
    reduce: Callable[[np.ndarray], np.ndarray] = lambda values: np.mean(values, axis=0),
    n: int | None = None,
) -> Estimator:
    """Combines metrics that were measured on the same units, by their mean or another reduction over the first axis."""
    bounds = np.cumsum([one.units.shape[1] for one in estimators])[:-1]

    def statistic(sums: Sums) -> np.ndarray:
        parts = zip(estimators, np.split(sums, bounds, axis=-1), strict=True)
        return reduce(np.array([one.statistic(part) for one, part in parts]))

    @functools.cache
    def noise() -> Noise:
        parts = (one.noise() for one in estimators if one.noise)
        return Noise(*(reduce(np.array(draws)) for draws in zip(*parts, strict=True)))

    def shuffled() -> np.ndarray:
        return reduce(np.array([one.shuffled() for one in estimators if one.shuffled]))

    with np.errstate(all="ignore"):
        exact = float(reduce(np.array([one.value for one in estimators])))
    return replace(
        estimators[0],
        units=np.concatenate([one.units for one in estimators], axis=1),
        statistic=statistic,
        n=n or max(one.n for one in estimators),
        binary=False,
        exact=exact,
        weights=max(estimators, key=lambda one: one.effective_units).weights,
        noise=noise if all(one.noise for one in estimators) else None,
        noise_at=None,
        shuffled=shuffled if all(one.shuffled for one in estimators) else None,
        ties=max(one.ties for one in estimators),
        invalid=tuple(dict.fromkeys(reason for one in estimators for reason in one.invalid)),
        slack=(max(one.slack[0] for one in estimators), max(one.slack[1] for one in estimators)),
        shortfall=estimators[0].shortfall
        and combined([one.shortfall for one in estimators if one.shortfall], reduce, n),
    )


def in_percent(estimator: Estimator) -> Estimator:
    bounds = 100 * estimator.bounds[0], 100 * estimator.bounds[1]
    return replace(estimator, statistic=lambda sums: 100 * estimator.statistic(sums), bounds=bounds)


def over_seeds(estimators: Sequence[Estimator]) -> Estimator:
    """Averages one metric over training runs with different seeds."""
    if len(estimators) == 1:
        return estimators[0]
    if not all(len(one.units) for one in estimators):
        return undefined()
    return replace(combined(estimators), seed_values=tuple(one.value for one in estimators))


def percentage(
    successes: ArrayLike, *, clusters: Sequence[Hashable] | None = None, ideal: float | None = None, ties: int = 0
) -> Estimator:
    share = mean(successes, clusters=clusters, bounds=PERCENT, ideal=ideal, is_rate=True, transform=lambda x: 100 * x)
    return replace(share, binary=clusters is None, ties=ties)


def deviation(values: ArrayLike) -> Estimator:
    """Estimates the standard deviation."""
    numbers = np.asarray(values, float)
    centred = numbers - numbers.mean()
    units = np.stack([np.ones(len(centred)), centred, centred**2], axis=1)

    def statistic(sums: Sums) -> np.ndarray:
        count, total, squares = np.moveaxis(sums, -1, 0)
        return np.asarray(np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0)))

    return Estimator(units, statistic, len(units), (0, np.inf))
