"""95% intervals and paired tests.

Unclustered percentages get Wilson's interval and the exact McNemar test. Everything else gets a seeded
bootstrap over units. Its standard error is read against Student's t, because a percentile interval is far
too narrow with as few clusters as StereoSet's three religion targets.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from fairjax.stats.sample import PERCENT, Bounds, Sample

_DRAWS = 4000
_MANY_UNITS, _MANY_COLUMNS = 10_000, 200  # past either, a quarter of the draws fixes the standard error to 2%
_FEW_UNITS = 1000  # up to this, the resamples are kept for the next metric
_Z = float(special.ndtri(0.975))


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. None stands for undefined."""

    value: float | None
    low: float | None
    high: float | None
    n: int


@dataclass(frozen=True)
class Difference(Estimate):
    p_value: float | None
    test: str


def _strata(sample: Sample) -> list[np.ndarray]:
    if sample.strata is None:
        return [np.arange(len(sample.units))]
    return [np.flatnonzero(sample.strata == stratum) for stratum in np.unique(sample.strata)]


def _draw_counts(random: np.random.Generator, size: int) -> Int[np.ndarray, " size"]:
    return np.bincount(random.integers(size, size=size), minlength=size)


@functools.lru_cache(2)
def _resamples(size: int, draws: int) -> Float[np.ndarray, "draws size"]:
    random = np.random.default_rng(0)
    return np.array([_draw_counts(random, size) for _ in range(draws)], float)


def _bootstrap(sample: Sample) -> Float[np.ndarray, " draws"]:
    """The seed is fixed, so two samples over the same units are resampled alike, which pairs them."""
    size, width = sample.units.shape
    draws = sample.draws or (_DRAWS if size <= _MANY_UNITS and width <= _MANY_COLUMNS else _DRAWS // 4)
    if sample.strata is None and size <= _FEW_UNITS:
        sums = _resamples(size, draws) @ sample.units
    else:
        random, sums = np.random.default_rng(0), np.zeros((draws, width))
        for members in _strata(sample):
            units = sample.units[members]
            for draw in sums:
                draw += _draw_counts(random, len(units)) @ units
    with np.errstate(all="ignore"):
        return sample.statistic(sums)


def _freedom(sample: Sample) -> int:
    return len(sample.units) - len(_strata(sample))


def _standard_error(sample: Sample, draws: Float[np.ndarray, " draws"]) -> float:
    return float(np.std(draws[np.isfinite(draws)], ddof=1)) * math.sqrt(len(sample.units) / _freedom(sample))


def _with_seeds(error: float, freedom: float, *samples: Sample) -> tuple[float, float]:
    """Adds the spread between training runs to the items' standard error, with Welch's degrees of freedom."""
    runs = [sample.seed_values for sample in samples if sample.seed_values]
    parts = [(error**2, freedom), *((float(np.var(own, ddof=1)) / len(own), len(own) - 1) for own in runs)]
    if not runs or not (total := sum(variance for variance, _ in parts)):
        return error, freedom
    return math.sqrt(total), total**2 / sum(variance**2 / degrees for variance, degrees in parts)


def _interval(centre: float, half_width: float, bounds: Bounds) -> Bounds:
    return max(bounds[0], centre - half_width), min(bounds[1], centre + half_width)


def _wilson(percent: float, n: int) -> Estimate:
    share, shrink = percent / 100, 1 + _Z**2 / n
    half_width = 100 * _Z * math.sqrt(share * (1 - share) / n + (_Z / (2 * n)) ** 2) / shrink
    return Estimate(percent, *_interval((percent + 50 * _Z**2 / n) / shrink, half_width, PERCENT), n)


def proportion(successes: int, n: int) -> Estimate:
    """In percent, from counts alone."""
    return _wilson(100 * successes / n, n) if n else Estimate(None, None, None, 0)


def estimate(sample: Sample) -> Estimate:
    value, n = sample.value, sample.n
    if not math.isfinite(value):
        return Estimate(None, None, None, n)
    if sample.binary:
        return _wilson(value, n)
    if _freedom(sample) < 1:
        return Estimate(value, None, None, n)
    error, freedom = _with_seeds(_standard_error(sample, _bootstrap(sample)), _freedom(sample), sample)
    half_width = float(special.stdtrit(freedom, 0.975)) * error
    return Estimate(value, *_interval(value, half_width, sample.bounds), n)


def _mcnemar(before: Sample, after: Sample) -> Difference:
    moved = after.units[:, 0] - before.units[:, 0]
    gained, lost, n = int(np.sum(moved > 0)), int(np.sum(moved < 0)), before.n
    p_value = min(1.0, 2 * float(special.bdtr(min(gained, lost), gained + lost, 0.5)))
    # Agresti and Min's interval: Wald's, after adding a half to each cell of the paired table.
    error = math.sqrt(gained + lost + 1 - (gained - lost) ** 2 / (n + 2)) / (n + 2)
    interval = _interval(100 * (gained - lost) / (n + 2), 100 * _Z * error, (-100, 100))
    return Difference(100 * (gained - lost) / n, *interval, n, p_value, "exact McNemar")


def paired_difference(before: Sample, after: Sample) -> Difference:
    """`after - before` on the same units, with a two-sided p-value."""
    if len(before.units) != len(after.units):
        raise ValueError("A paired test needs the same units on both sides.")
    change, test = after.value - before.value, "paired bootstrap"
    if not math.isfinite(change):
        return Difference(None, None, None, before.n, None, test)
    if before.binary and after.binary:
        return _mcnemar(before, after)
    if _freedom(before) < 1:
        return Difference(change, None, None, before.n, None, test)
    error = _standard_error(before, _bootstrap(after) - _bootstrap(before))
    error, freedom = _with_seeds(error, _freedom(before), before, after)
    if error > 1e-9 * abs(change):
        p_value = 2 * float(special.stdtr(freedom, -abs(change) / error))
    else:  # every unit moved alike, which leaves only the sign test
        p_value = 1.0 if change == 0 else 0.5**freedom
    half_width = float(special.stdtrit(freedom, 0.975)) * error
    widest = before.bounds[1] - before.bounds[0]
    return Difference(change, *_interval(change, half_width, (-widest, widest)), before.n, p_value, test)


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values corrected so that the chance of any false finding among them stays at the chosen level."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1).tolist()
