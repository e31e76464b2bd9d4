"""The formulas of 95% intervals. `python -m benchmarks.coverage` shows how often each holds the truth."""

import math

from scipy import special

from fairjax.stats.bootstrap import Spread
from fairjax.stats.estimators import FEWEST_UNITS, UNBOUNDED, Bounds

_MOST_MISSED = 0.035  # by one end of a binomial interval, so that both together hold at least 93%
_UNSEEN_UNIT = 0.75  # its weight. With 1, the interval of all-or-nothing units would be Clopper and Pearson's
_LONG_TAILED, _TAIL_LENGTH = 0.75, 50  # in standard deviations of a unit


def clipped(interval: Bounds, bounds: Bounds) -> Bounds:
    return max(bounds[0], interval[0]), min(bounds[1], interval[1])


def envelope(*intervals: Bounds) -> Bounds:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def wilson(successes: int, n: int) -> Bounds:
    """From 0 to 1. With few successes or failures, Wilson's own can hold as little as 84%, so it is widened there."""
    from scipy import stats  # slow to import

    counts = stats.binomtest(successes, n)
    usual = counts.proportion_ci(method="wilson")
    exact = counts.proportion_ci(1 - 2 * _MOST_MISSED, method="exact") if n >= FEWEST_UNITS else usual
    low, high = envelope(usual, exact)
    return float(low), float(high)


def paired_shares(gained: int, lost: int, n: int) -> Bounds:
    """Of `(gained - lost) / n`, put together from the two shares' own intervals (Newcombe's square-and-add)."""
    gain, loss = gained / n, lost / n
    (gain_low, gain_high), (loss_low, loss_high) = wilson(gained, n), wilson(lost, n)
    # An item that is gained is not lost, so the two shares err in opposite directions.
    opposition = math.sqrt(gain * loss / ((1 - gain) * (1 - loss))) if gained and lost else 0.0

    def half_width(first: float, second: float) -> float:
        return math.sqrt(first**2 + second**2 + 2 * opposition * first * second)

    change = gain - loss
    return change - half_width(gain - gain_low, loss_high - loss), change + half_width(
        gain_high - gain, loss - loss_low
    )


def student(value: float, spread: Spread, bounds: Bounds = UNBOUNDED) -> Bounds:
    """Student's t, stretched on the side of a long tail by the Cornish-Fisher term for skew.

    A small sample seldom shows its tail. So one that lies near a bound is taken to be at least as skewed as a gamma
    distribution of its mean and spread.
    """
    t = float(special.stdtrit(spread.dof, 0.975))

    def half_width(skew: float, room_behind: float) -> float:
        forced = 2 * spread.error / max(room_behind, spread.error) if spread.error else 0.0
        return spread.error * (t + max(skew, forced) * (2 * t**2 + 1) / 6)

    low = value - half_width(-spread.skew, bounds[1] - value)
    high = value + half_width(spread.skew, value - bounds[0])
    return clipped((low, high), bounds)


def _upper_rate(share: float, error: float, units: float) -> float:
    """The 97.5% point of a Bayesian bootstrap with one more unit at 1, through the beta of its mean and variance."""
    if share >= 1:
        return 1.0
    unit_variance = min(error**2 * (units - 1), share * (1 - share))
    total = units + _UNSEEN_UNIT
    mean = (units * share + _UNSEEN_UNIT) / total
    squares = units * (unit_variance + (share - mean) ** 2) + _UNSEEN_UNIT * (1 - mean) ** 2
    strength = mean * (1 - mean) * total * (total + 1) / squares - 1
    return float(special.betaincinv(mean * strength, (1 - mean) * strength, 0.975))


def rate(value: float, error: float, units: float, bounds: Bounds) -> Bounds:
    """Of a rate over clusters. It allows for a cluster at either bound that the sample missed (Gaffke's bound).

    So it has width where no failure was seen: ten clean templates do not show that an eleventh would be clean.
    """
    span = bounds[1] - bounds[0]
    share = min(1.0, max(0.0, (value - bounds[0]) / span))
    low = 1 - _upper_rate(1 - share, error / span, units)
    high = _upper_rate(share, error / span, units)
    return bounds[0] + span * low, bounds[0] + span * high


def long_tail(value: float, error: float, units: float, bounds: Bounds) -> Bounds:
    """How far a bounded mean may reach away from a bound that most of its units crowd against.

    A saturated classifier's gaps are like this: nearly all tiny, and a few large ones that a small sample misses.
    """
    deviation = error * math.sqrt(units)
    low, high = rate(
        value, error, units, clipped((value - _TAIL_LENGTH * deviation, value + _TAIL_LENGTH * deviation), bounds)
    )
    crowds_low, crowds_high = (deviation > _LONG_TAILED * room for room in (value - bounds[0], bounds[1] - value))
    return low if crowds_high else value, high if crowds_low else value
