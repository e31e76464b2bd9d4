"""Estimators of Pearson's and Spearman's correlation."""

import numpy as np
from jaxtyping import Float

from fairjax.stats.estimators import Estimator, Sums

Values = Float[np.ndarray, " items"]


def _statistic(sums: Sums) -> np.ndarray:
    x, y, xx, yy, xy = np.moveaxis(sums[..., 1:] / sums[..., :1], -1, 0)
    return (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y))


def pearson(first: Values, second: Values) -> Estimator:
    x, y = first - first.mean(), second - second.mean()
    units = np.stack([np.ones(len(x)), x, y, x * x, y * y, x * y], axis=1)
    # As with a rate, the bootstrap underestimates the variance of a small sample near a bound.
    return Estimator(units, _statistic, len(x), (-1, 1), is_rate=True)


def spearman(first: Values, second: Values) -> Estimator:
    """Estimates Spearman's correlation.

    The bootstrap reuses the full sample's ranks instead of ranking each resample.
    """
    from scipy.stats import rankdata  # slow to import

    return pearson(rankdata(first), rankdata(second))
