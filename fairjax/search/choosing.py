"""Which of a choice's alternatives each entity is ranked by."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float


class Chosen(NamedTuple):
    weights: Float[np.ndarray, "options entities"]  # for each entity, they sum to 1
    is_met: Bool[np.ndarray, "options entities"]

    def of(self, values: Sequence[Float[np.ndarray, " entities"]]) -> Float[np.ndarray, " entities"]:
        """From a value for each option, the entity's own."""
        return np.asarray((self.weights * np.array(values)).sum(axis=0))


def choose(logs: Sequence[Float[np.ndarray, " entities"]], is_met: Sequence[Bool[np.ndarray, " entities"]]) -> Chosen:
    """The best of the options that an entity's reviews back or, if they back none, all of them equally.

    A plain maximum would not do: where no review speaks of an option, its degree is only a prior, which can be high.
    """
    met = np.array(is_met)
    is_best = np.arange(len(met))[:, None] == np.where(met, logs, -np.inf).argmax(axis=0)
    return Chosen(np.where(met.any(axis=0), is_best, 1 / len(met)), met)
