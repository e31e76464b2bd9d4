"""Corrects a rate that an imperfect judge measured (Rogan and Gladen 1978), and widens its interval to match."""

import dataclasses
import math
from typing import NamedTuple, Self

import numpy as np

from fairjax.stats import inference, intervals
from fairjax.stats.estimators import Bounds, Estimator, Sums

_CANDIDATES = 10_001  # the true values that are tested


class Rate(NamedTuple):
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, total: float, count: int) -> Self:
        """Estimates the mean of values from 0 to 1. Wilson's interval is cautious for those in between."""
        low, high = intervals.wilson(math.floor(total), count)[0], intervals.wilson(math.ceil(total), count)[1]
        return cls(total / count, low, high)

    def reach(self, factor: np.ndarray) -> np.ndarray:
        """Returns how far below and how far above its estimate `factor` times this rate may lie."""
        moves = np.outer([self.low - self.value, self.high - self.value], factor)
        return np.array([-moves.min(axis=0), moves.max(axis=0)])


EXACTLY_ZERO = Rate(0.0, 0.0, 0.0)


def corrected(
    figure: Estimator, false_alarms: Rate, hits: Rate, origin: float, span: float, bounds: Bounds
) -> Estimator:
    """Returns the estimator of the true value p, given that the judge's figure has the expectation

        origin + false_alarms · (span − (p − origin)) + hits · (p − origin).

    For a percentage, with an origin of 0 and a span of 100, p is (rate + specificity − 1) / (sensitivity +
    specificity − 1). The interval holds each p for which the three estimates are consistent with that equation, by
    the method of variance estimates recovery (Zou and Donner 2008). `hits` must be above `false_alarms`.
    """
    offset, slope = origin + false_alarms.value * span, hits.value - false_alarms.value

    def statistic(sums: Sums) -> np.ndarray:
        return np.asarray(np.clip(origin + (figure.statistic(sums) - offset) / slope, *bounds))

    rescaled = dataclasses.replace(figure, statistic=statistic, binary=False, slack=(0.0, 0.0))
    judged, sampled = inference.estimate(figure), inference.estimate(rescaled)
    if judged.value is None or sampled.value is None:
        return rescaled
    true = np.append(np.linspace(*bounds, _CANDIDATES), sampled.value)
    of_labels = np.hypot(false_alarms.reach(span - (true - origin)), hits.reach(true - origin))
    below = 0.0 if judged.low is None else judged.value - judged.low
    above = 0.0 if judged.high is None else judged.high - judged.value
    # This is measured from the clipped estimate, so a rate below the false alarms' own does not narrow the interval.
    surplus = slope * (sampled.value - true)
    accepted = true[(surplus <= np.hypot(below, of_labels[1])) & (-surplus <= np.hypot(above, of_labels[0]))]
    low = sampled.value if sampled.low is None else sampled.low
    high = sampled.value if sampled.high is None else sampled.high
    return dataclasses.replace(rescaled, slack=(max(0.0, low - accepted.min()), max(0.0, accepted.max() - high)))
