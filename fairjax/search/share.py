"""The share of an entity's reviewers who back a wish, allowing for stances that were misread.

If a share θ back it, a review is counted for it with probability θ (1 − a) + (1 − θ) b, where a and b are the rates at
which each side is misread (Rogan and Gladen 1978). The rates differ by trade and by topic, so they have a prior too.
The interval therefore stops narrowing once misreading outweighs sampling.
"""

import numpy as np
from scipy import special

_PRIOR_REVIEWS = 2
# Each rate has a beta prior with this mean, which is worth so many reviews. The mean is that of ASTE's training
# sentences. It is one number, because a wish such as "rude staff" swaps the sides.
_MISREAD, _MISREAD_REVIEWS = 0.06, 20
_EDGES = np.linspace(0, 1, 201)  # of the cells of θ
_SHARES = (_EDGES[1:] + _EDGES[:-1]) / 2
_RATES = special.betaincinv(_MISREAD * _MISREAD_REVIEWS, (1 - _MISREAD) * _MISREAD_REVIEWS, (np.arange(12) + 0.5) / 12)
_COUNTED_FOR = (_SHARES * (1 - _RATES[:, None, None]) + (1 - _SHARES) * _RATES[:, None]).reshape(-1, len(_SHARES))
_LOG_FOR, _LOG_AGAINST = np.log(_COUNTED_FOR), np.log1p(-_COUNTED_FOR)


def agreeing(backing: int, opposing: int, expected: float) -> tuple[float, float, float]:
    """Returns the share's posterior mean and 95% interval. Its prior is a weak beta with the mean `expected`."""
    prior = np.diff(special.betainc(_PRIOR_REVIEWS * expected, _PRIOR_REVIEWS * (1 - expected), _EDGES))
    logs = backing * _LOG_FOR + opposing * _LOG_AGAINST
    posterior = prior * np.exp(logs - logs.max()).sum(axis=0)
    posterior /= posterior.sum()
    low, high = np.interp([0.025, 0.975], np.cumsum([0, *posterior]), _EDGES)
    return float(posterior @ _SHARES), float(low), float(high)
