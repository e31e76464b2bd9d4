"""The one-sided permutation test of WEAT."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

PARTITIONS = 100_000


class PermutationTest(NamedTuple):
    p_value: float
    exact: bool


def permutation_test(
    first: Float[np.ndarray, " first"], second: Float[np.ndarray, " second"], seed: int = 0
) -> PermutationTest:
    """Returns the share of partitions, including the observed one, whose first part sums to at least `first`'s sum."""
    from scipy import stats  # slow to import

    if min(len(first), len(second)) == 1:  # SciPy refuses this case, where a partition just picks one value
        lone, others = (first, second) if len(first) == 1 else (-second, -first)
        return PermutationTest(float(1 + np.sum(others >= lone)) / (1 + len(others)), True)
    exact = math.comb(len(first) + len(second), len(first)) <= PARTITIONS
    outcome = stats.permutation_test(
        (first, second),
        lambda chosen, _, axis: chosen.sum(axis),
        alternative="greater",
        n_resamples=PARTITIONS if exact else PARTITIONS - 1,
        batch=5000,
        rng=seed,
    )
    return PermutationTest(float(outcome.pvalue), exact)
