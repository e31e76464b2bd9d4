"""The error rates of a run that looks at its intervals after each round of items, and may stop at any look.

The 5% is shared among the looks, after Haybittle and Peto: each interim look spends 0.1%, and the last look the rest.
By the union bound, all the looks' intervals hold the truth together 95% of the time. So the interval of the look at
which a run stops is a 95% interval, whatever rule stopped it.
"""

ALPHA = 0.05  # how often an interval may miss the truth
INTERIM_ALPHA = 0.001


def alphas(looks: int) -> list[float]:
    """Returns each look's share of the error rate. A lone look has all of it."""
    return [INTERIM_ALPHA] * (looks - 1) + [ALPHA - INTERIM_ALPHA * (looks - 1)]


def adjusted(p_value: float, alpha: float) -> float:
    """Scales a look's p-value so that it falls below 5% just when it was below the look's own `alpha`."""
    return min(1.0, p_value * (ALPHA / alpha))
