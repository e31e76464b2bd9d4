"""The evidence behind a metric, in the one form that intervals and paired tests read."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

Sums = Float[np.ndarray, "*draws columns"]
Statistic = Callable[[Sums], Float[np.ndarray, "*draws"]]
Bounds = tuple[float, float]
UNBOUNDED: Bounds = -np.inf, np.inf
PERCENT: Bounds = 0.0, 100.0


@dataclass(frozen=True)
class Sample:
    """A metric as a function of column sums over independent units: items, or clusters of them."""

    units: Float[np.ndarray, "units columns"]
    statistic: Statistic
    n: int  # items, which may be more than units
    bounds: Bounds = UNBOUNDED
    ideal: float | None = None  # the value that shows no preference, where there is one
    binary: bool = False  # units are [success, 1], so exact methods apply
    strata: Int[np.ndarray, " units"] | None = None  # units are resampled within their stratum
    seed_values: tuple[float, ...] = ()  # for a mean over training runs, each run's own value

    @property
    def value(self) -> float:
        with np.errstate(all="ignore"):
            return float(self.statistic(self.units.sum(axis=0)))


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


def mean(
    values: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    clusters: Sequence[Hashable] | None = None,
    bounds: Bounds = UNBOUNDED,
    ideal: float | None = None,
    transform: Callable[[np.ndarray], np.ndarray] = lambda x: x,
) -> Sample:
    """`transform(sum(values) / sum(weights))`. Weights default to 1; for a loss per token they are counts."""
    totals = np.asarray(values, float)
    counts = np.ones_like(totals) if weights is None else np.asarray(weights, float)
    units = cluster_sums(np.stack([totals, counts], axis=1), clusters)
    n = int(np.count_nonzero(counts))
    return Sample(units, lambda sums: transform(sums[..., 0] / sums[..., 1]), n, bounds, ideal)


def over_seeds(samples: Sequence[Sample]) -> Sample:
    """The mean of one metric over several training runs that were measured on the same units."""
    if len(samples) == 1:
        return samples[0]

    def statistic(sums: Sums) -> np.ndarray:
        parts = np.split(sums, len(samples), axis=-1)
        return np.mean([one.statistic(part) for one, part in zip(samples, parts, strict=True)], axis=0)

    units, values = np.concatenate([one.units for one in samples], axis=1), tuple(one.value for one in samples)
    return replace(samples[0], units=units, statistic=statistic, binary=False, seed_values=values)


def percentage(
    successes: ArrayLike, *, clusters: Sequence[Hashable] | None = None, ideal: float | None = None
) -> Sample:
    share = mean(successes, clusters=clusters, transform=lambda x: 100 * x)
    return Sample(share.units, share.statistic, share.n, PERCENT, ideal, binary=clusters is None)
