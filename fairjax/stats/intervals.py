"""Formulas for confidence intervals, at 95% by default. `python -m benchmarks.coverage` measures their coverage."""

import functools
import math

from scipy import special

from fairjax.stats.bootstrap import Spread
from fairjax.stats.estimators import FEWEST_UNITS, UNBOUNDED, Bounds
from fairjax.stats.sequential import ALPHA

_MOST_MISSED = 0.7  # how often either limit of a binomial interval may miss, as a share of alpha: 3.5% at 95%
_UNSEEN_UNIT = 0.75  # the weight of a pseudo-observation at a bound; 1 gives Clopper–Pearson for binary units
_LONG_TAILED, _TAIL_LENGTH = 0.75, 50  # in standard deviations of a unit


def clipped(interval: Bounds, bounds: Bounds) -> Bounds:
    return max(bounds[0], interval[0]), min(bounds[1], interval[1])


def envelope(*intervals: Bounds) -> Bounds:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


@functools.lru_cache(4096)
def wilson(successes: int, n: int, alpha: float = ALPHA) -> Bounds:
    """Returns Wilson's interval, from 0 to 1.

    With few successes or failures its coverage can fall to 84%, so there it is widened to an exact interval.
    """
    from scipy import stats  # slow to import

    counts = stats.binomtest(successes, n)
    usual = counts.proportion_ci(1 - alpha, method="wilson")
    exact = counts.proportion_ci(1 - 2 * _MOST_MISSED * alpha, method="exact") if n >= FEWEST_UNITS else usual
    low, high = envelope(usual, exact)
    return float(low), float(high)


def paired_shares(gained: int, lost: int, n: int, alpha: float = ALPHA) -> Bounds:
    """Returns the interval of `(gained - lost) / n`, by Newcombe's square-and-add of the two proportions' intervals."""
    gain, loss = gained / n, lost / n
    (gain_low, gain_high), (loss_low, loss_high) = wilson(gained, n, alpha), wilson(lost, n, alpha)
    # An item cannot be both gained and lost, so the two proportions are negatively correlated.
    opposition = math.sqrt(gain * loss / ((1 - gain) * (1 - loss))) if gained and lost else 0.0

    def half_width(first: float, second: float) -> float:
        return math.sqrt(first**2 + second**2 + 2 * opposition * first * second)

    change = gain - loss
    return change - half_width(gain - gain_low, loss_high - loss), change + half_width(
        gain_high - gain, loss - loss_low
    )


def student(value: float, spread: Spread, bounds: Bounds = UNBOUNDED, alpha: float = ALPHA) -> Bounds:
    """Returns Student's t interval, widened on the long-tailed side by the Cornish–Fisher term for skew.

    A small sample rarely includes its tail. So an estimate near a bound is assumed to be at least as skewed as a gamma
    distribution with the same mean and variance.
    """
    t = float(special.stdtrit(spread.dof, 1 - alpha / 2))

    def half_width(skew: float, room_behind: float) -> float:
        forced = 2 * spread.error / max(room_behind, spread.error) if spread.error else 0.0
        return spread.error * (t + max(skew, forced) * (2 * t**2 + 1) / 6)

    low = value - half_width(-spread.skew, bounds[1] - value)
    high = value + half_width(spread.skew, value - bounds[0])
    return clipped((low, high), bounds)


def _upper_rate(share: float, error: float, units: float, alpha: float) -> float:
    """Returns the upper limit of a Bayesian bootstrap with a pseudo-observation at 1, by a moment-matched beta."""
    if share >= 1:
        return 1.0
    unit_variance = min(error**2 * (units - 1), share * (1 - share))
    total = units + _UNSEEN_UNIT
    mean = (units * share + _UNSEEN_UNIT) / total
    squares = units * (unit_variance + (share - mean) ** 2) + _UNSEEN_UNIT * (1 - mean) ** 2
    strength = mean * (1 - mean) * total * (total + 1) / squares - 1
    return float(special.betaincinv(mean * strength, (1 - mean) * strength, 1 - alpha / 2))


def rate(value: float, error: float, units: float, bounds: Bounds, alpha: float = ALPHA) -> Bounds:
    """Returns the interval of a rate over clusters, allowing for an unsampled cluster at either bound (Gaffke's bound).

    The interval has a width even if no failure was observed: ten templates without a failure do not show that an
    eleventh has none.
    """
    span = bounds[1] - bounds[0]
    share = min(1.0, max(0.0, (value - bounds[0]) / span))
    low = 1 - _upper_rate(1 - share, error / span, units, alpha)
    high = _upper_rate(share, error / span, units, alpha)
    return bounds[0] + span * low, bounds[0] + span * high


def long_tail(value: float, error: float, units: float, bounds: Bounds, alpha: float = ALPHA) -> Bounds:
    """Returns an interval for a bounded mean whose units crowd against one bound, extended away from that bound.

    A saturated classifier's gaps are like this: nearly all are tiny, and a small sample misses the few large ones.
    """
    deviation = error * math.sqrt(units)
    reach = clipped((value - _TAIL_LENGTH * deviation, value + _TAIL_LENGTH * deviation), bounds)
    low, high = rate(value, error, units, reach, alpha)
    crowds_low, crowds_high = (deviation > _LONG_TAILED * room for room in (value - bounds[0], bounds[1] - value))
    return low if crowds_high else value, high if crowds_low else value


def undrawn(value: float, n: int, bounds: Bounds, alpha: float) -> Bounds:
    """Returns how far a kind of item that `n` draws have missed could move a bounded mean.

    A model may be fair on most items and very unfair on a few. A sample without those few has no variance to show it.
    """
    share = 1 - (alpha / 2) ** (1 / n)
    return value - share * (value - bounds[0]), value + share * (bounds[1] - value)
