"""The one-sided permutation test of WEAT, vectorised over partitions."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

PARTITIONS = 100_000
_CHUNK = 5_000


class PermutationTest(NamedTuple):
    p_value: float
    exact: bool


def permutation_test(
    first: Float[np.ndarray, " first"], second: Float[np.ndarray, " second"], seed: int = 0
) -> PermutationTest:
    """The share of partitions whose first part sums to at least `first`'s, the observed one included."""
    values, size = np.concatenate([first, second]), len(first)
    # The tolerance lets ties count, whatever the order of summation.
    observed = first.sum() - 1e-12 * np.abs(values).sum()
    if math.comb(len(values), size) <= PARTITIONS:
        members = np.array(list(itertools.combinations(range(len(values)), size)))
        return PermutationTest(float(np.mean(values[members].sum(axis=1) >= observed)), True)
    random, reached = np.random.default_rng(seed), 1
    for done in range(1, PARTITIONS, _CHUNK):
        draws = np.tile(values, (min(_CHUNK, PARTITIONS - done), 1))
        reached += int(np.sum(random.permuted(draws, axis=1, out=draws)[:, :size].sum(axis=1) >= observed))
    return PermutationTest(reached / PARTITIONS, False)
