"""A seeded cluster bootstrap over an estimator's units, and its standard error."""

import functools
import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from fairjax.stats.estimators import Estimator, Sums

Draws = Float[np.ndarray, " draws"]
_DRAWS = 4000
# Beyond either, use a quarter of the draws, which gives the standard error within 2%.
_MANY_UNITS, _MANY_COLUMNS = 10_000, 200
_FEW_UNITS = 1000  # up to this many units, the resamples are cached for the next metric


class Spread(NamedTuple):
    """The sampling variability of an estimate."""

    error: float  # the standard error
    dof: float  # its degrees of freedom
    skew: float = 0.0


def _draw_counts(random: np.random.Generator, size: int) -> Int[np.ndarray, " size"]:
    return np.bincount(random.integers(size, size=size), minlength=size)


@functools.lru_cache(3)
def _resamples(size: int, draws: int) -> Float[np.ndarray, "draws size"]:
    """Returns the counts that `draws` calls of `_draw_counts` would give."""
    drawn = np.random.default_rng(0).integers(size, size=(draws, size)) + size * np.arange(draws)[:, None]
    return np.bincount(drawn.ravel(), minlength=draws * size).reshape(draws, size).astype(float)


def resampled_sums(
    units: Float[np.ndarray, "units columns"], draws: int, strata: Int[np.ndarray, " units"] | None = None
) -> Sums:
    """Returns the column sums of each resample.

    The seed is fixed, so two estimators over the same units get the same resamples, which makes a comparison paired.
    """
    if strata is None and len(units) <= _FEW_UNITS:
        return _resamples(len(units), draws) @ units
    random, sums = np.random.default_rng(0), np.zeros((draws, units.shape[1]))
    for members in [units] if strata is None else (units[strata == stratum] for stratum in np.unique(strata)):
        for draw in sums:
            draw += _draw_counts(random, len(members)) @ members
    return sums


def statistics(estimator: Estimator) -> Draws:
    """Returns the estimator's value on each bootstrap resample."""
    size, width = estimator.units.shape
    draws = estimator.draws or (_DRAWS if size <= _MANY_UNITS and width <= _MANY_COLUMNS else _DRAWS // 4)
    with np.errstate(all="ignore"):
        return estimator.statistic(resampled_sums(estimator.units, draws, estimator.strata))


def spread(estimator: Estimator, draws: Draws) -> Spread:
    """Summarises bootstrap draws, which are the estimator's own or the paired differences from another's."""
    units = estimator.effective_units
    dof = max(1.0, units - (1 if estimator.strata is None else len(np.unique(estimator.strata))))
    defined = draws[np.isfinite(draws)]
    if len(defined) < 2 or not np.ptp(defined):
        return Spread(0.0, dof)
    deviation = float(np.std(defined, ddof=1))
    skew = float(np.mean(((defined - defined.mean()) / deviation) ** 3))
    # The bootstrap underestimates the standard error by this factor (Bessel's correction).
    return Spread(deviation * math.sqrt(max(units / dof, 1)), dof, skew)


def with_seeds(items: Spread, *estimators: Estimator) -> Spread:
    """Adds the variance between training seeds, with the Welch–Satterthwaite degrees of freedom."""
    runs = [estimator.seed_values for estimator in estimators if estimator.seed_values]
    parts = [(items.error**2, items.dof)]
    parts += [(float(np.var(values, ddof=1)) / len(values), len(values) - 1) for values in runs]
    total = sum(variance for variance, _ in parts)
    if not runs or not total:
        return items
    return Spread(math.sqrt(total), total**2 / sum(variance**2 / dof for variance, dof in parts), items.skew)
