"""Confidence intervals and null distributions for an unsigned gap between groups.

Such a gap is biased upwards: it is positive even when all groups are equal, so an ordinary interval would never contain
zero. We therefore simulate how much noise in the group scores can add to the gap or take from it, and use [gap −
quantile(added), gap + quantile(taken)].
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from fairjax.stats import bootstrap
from fairjax.stats.bootstrap import Draws
from fairjax.stats.estimators import FEWEST_UNITS, Bounds, Noise, Sums
from fairjax.stats.sequential import ALPHA

DRAWS = 2000
Scores = Float[np.ndarray, "*draws groups values"]  # one value for each group, or its distribution function
_APART = 3  # two scores differ significantly if they are this many standard errors apart
_SMALL_STEP = 1e-4
_FAR_TAIL = 0.01


class Grouped(NamedTuple):
    """The group scores whose gap is measured."""

    units: Float[np.ndarray, "units columns"]
    scores: Callable[[Sums], Scores]
    gap: Callable[[Scores], Draws]  # zero where all scores are equal
    sizes: Float[np.ndarray, " groups"]  # the effective number of units behind each score
    top: float  # scores run from 0 to this
    is_rate: bool


def _errors(grouped: Grouped, observed: Scores, random: np.random.Generator) -> Scores:
    """Draws bootstrap errors of the group scores, rescaled to have the heavier tails of Student's t."""
    errors = np.nan_to_num(grouped.scores(bootstrap.resampled_sums(grouped.units, DRAWS)) - observed)
    sizes = np.maximum(grouped.sizes, 2)
    shared = grouped.sizes.min() == grouped.sizes.max()  # templates, each of which has every group
    dof = (sizes.max() if shared or grouped.is_rate else max(sizes.min(), FEWEST_UNITS)) - 1
    tails = np.sqrt(dof / random.chisquare(dof, DRAWS))
    return errors * tails[:, None, None] * np.sqrt(sizes / (sizes - 1))[None, :, None]


def _unseen(grouped: Grouped, observed: Scores, random: np.random.Generator) -> Scores:
    """Draws the error that one more unit at either bound would cause.

    The bootstrap alone gives zero variance to a group whose units all have the same value, such as one without errors.
    """
    reach = np.hypot(observed, grouped.top - observed) / (grouped.sizes[:, None] + 1)
    return random.normal(size=(DRAWS, len(observed), 1)) * reach[None]


def _merged(observed: Scores, errors: Scores) -> Scores:
    """Pools scores that do not differ significantly.

    They may be truly equal, which is when noise inflates a gap most.
    """
    if observed.shape[1] > 1:
        return np.broadcast_to(observed.mean(axis=0), observed.shape)
    order = np.argsort(observed[:, 0])
    ranked = observed[order, 0]
    is_apart = np.diff(ranked) > _APART * np.diff(errors[:, order, 0], axis=1).std(axis=0)
    runs = np.concatenate([[0], np.cumsum(is_apart)])
    means = np.bincount(runs, ranked) / np.bincount(runs)
    return means[runs][np.argsort(order), None]


def _drawn(grouped: Grouped) -> tuple[Scores, Scores, Scores, Scores]:
    """Returns the observed scores, their bootstrap errors, their `_unseen` errors, and the total errors."""
    random = np.random.default_rng(0)
    observed = grouped.scores(grouped.units.sum(axis=0))
    seen = _errors(grouped, observed, random)
    unseen = _unseen(grouped, observed, random)
    is_sparse = (grouped.sizes < FEWEST_UNITS) | grouped.is_rate
    return observed, seen, unseen, seen + np.where(is_sparse[None, :, None], unseen, 0)


def noise(grouped: Grouped) -> Noise:
    gap = grouped.gap
    with np.errstate(all="ignore"):
        observed, seen, unseen, errors = _drawn(grouped)
        equal = np.broadcast_to(observed.mean(axis=0), observed.shape)
        merged = _merged(observed, errors)
        # A gap is convex in the scores, so its linearisation bounds how much noise can reduce it.
        step = _SMALL_STEP * (errors if np.ptp(observed, axis=0).any() else seen + unseen)
        return Noise(
            chance=gap(equal + seen),
            most_added=gap(equal + errors),
            added=gap(merged + errors) - gap(merged),
            taken=(gap(observed - step) - gap(observed)) / _SMALL_STEP,
        )


def ratio_noise(grouped: Grouped, group: int | None) -> Noise:
    """Simulates the noise in 1 − impact ratio, for one group or, with None, for the lowest group.

    The impact ratio is the minimum of pairwise ratios, whose logarithms are nearly normal. Its lower limit has to cover
    only the pair that is truly lowest, while its upper limit has to cover all pairs simultaneously.
    """
    with np.errstate(all="ignore"):
        observed, seen, _, errors = _drawn(grouped)
        # A continuity correction of half a selection keeps the logarithm finite for a group that had none.
        rates = observed[:, 0] + (0.5 / grouped.sizes if grouped.is_rate else np.finfo(float).tiny)
        lower, higher = np.nonzero(~np.eye(len(rates), dtype=bool))
        relative = errors[..., 0] / rates[None]
        pair_errors = relative[:, lower] - relative[:, higher]
        spreads = pair_errors.std(axis=0)
        standard = np.nan_to_num(pair_errors / spreads[None])
        is_relevant = np.full(len(lower), True) if group is None else lower == group
        logs = np.log(rates[lower] / rates[higher])

        def moved(steps: Draws) -> Draws:
            """Returns the change in 1 − ratio if every pair's log-ratio rises by `steps` standard errors."""
            shifted = logs[None, is_relevant] + steps[:, None] * spreads[None, is_relevant]
            return np.asarray(1 - np.exp(shifted.min(axis=1)) - grouped.gap(observed))

        return Noise(
            chance=grouped.gap(observed.mean(axis=0)[None, None] + seen),
            most_added=-moved(standard.max(axis=1)),
            added=-moved(standard[:, is_relevant].max(axis=1)),
            taken=moved(standard[:, np.argmax(np.where(is_relevant, spreads, -1))]),
        )


def upper_point(draws: Draws, tail: float) -> float:
    """Returns the point that this share of the draws exceeds."""
    defined = draws[np.isfinite(draws)]
    if not len(defined):
        return math.inf
    # Far out, the usual interpolation is exceeded twice as often as it says. Weibull's positions are exact on average.
    return max(0.0, float(np.quantile(defined, 1 - tail, method="linear" if tail > _FAR_TAIL else "weibull")))


def share_reaching(draws: Draws, value: float, extrapolate: bool = False) -> float:
    """Returns a one-sided Monte Carlo p-value. The observed value counts as a draw, and so do ties within rounding.

    An interim look needs smaller p-values than the draws can show. To `extrapolate` continues their top twentieth as
    an exponential tail, which falls more slowly than a normal one.
    """
    defined = draws[np.isfinite(draws)]
    reaching = int(np.sum(defined >= value - 1e-9 * abs(value)))
    share = (1 + reaching) / (1 + len(defined))
    if reaching or not extrapolate or not len(defined):
        return share
    excess = defined - np.quantile(defined, 0.95)
    return share * math.exp((defined.max() - value) / excess[excess > 0].mean()) if excess.max() > 0 else share


def interval(value: float, drawn: Noise, alpha: float = ALPHA) -> Bounds:
    """Returns the gap's interval.

    At a true gap of zero only the lower limit can miss, so it may use the whole of `alpha`.
    """
    added = min(upper_point(drawn.most_added, alpha), upper_point(drawn.added, alpha / 2))
    return value - added, value + upper_point(drawn.taken, alpha / 2)
