"""Chooses, for each entity, which alternative of an "or" it is ranked by."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float


class Chosen(NamedTuple):
    weights: Float[np.ndarray, "options entities"]  # for each entity, they sum to 1
    is_met: Bool[np.ndarray, "options entities"]

    def of(self, values: Sequence[Float[np.ndarray, " entities"]]) -> Float[np.ndarray, " entities"]:
        """Combines a value for each option into one value per entity, using that entity's weights."""
        return np.asarray((self.weights * np.array(values)).sum(axis=0))


def choose(logs: Sequence[Float[np.ndarray, " entities"]], is_met: Sequence[Bool[np.ndarray, " entities"]]) -> Chosen:
    """Picks the best option that an entity's reviews support, or weights all options equally if they support none.

    A plain maximum would be wrong: an option that no review mentions has only its prior as a degree, which can be high.
    """
    met = np.array(is_met)
    is_best = np.arange(len(met))[:, None] == np.where(met, logs, -np.inf).argmax(axis=0)
    return Chosen(np.where(met.any(axis=0), is_best, 1 / len(met)), met)
