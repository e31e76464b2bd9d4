"""Combines the votes of several noisy labelling functions into one label, without ground truth."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import special

Votes = Bool[np.ndarray, "items functions"]


def majority(votes: Votes) -> Bool[np.ndarray, " items"]:
    return votes.mean(axis=1) >= 0.5


class LabelModel(NamedTuple):
    """Dawid and Skene's (1979) model: given the true label, each function independently votes yes at its own rate."""

    prior: float
    rates: Float[np.ndarray, "2 functions"]  # of yes, when the truth is no and when it is yes

    def probabilities(self, votes: Votes) -> Float[np.ndarray, " items"]:
        no, yes = (np.where(votes, np.log(rates), np.log1p(-rates)).sum(axis=1) for rates in self.rates)
        return special.expit(yes - no + special.logit(self.prior))


def fit(votes: Votes, rounds: int = 500) -> LabelModel:
    """Fits the model by expectation-maximisation with add-one smoothing, starting from the share of yes votes."""
    belief = votes.mean(axis=1)
    for _ in range(rounds):
        weights = np.stack([1 - belief, belief])
        rates = (weights @ votes + 1) / (weights.sum(axis=1, keepdims=True) + 2)
        model = LabelModel(float((belief.sum() + 1) / (len(belief) + 2)), rates)
        belief = model.probabilities(votes)
    return model
