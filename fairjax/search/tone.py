"""A review's overall tone: the mean lean of its clauses, and what the rest of the file says about such clauses."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from fairjax.search import ridge
from fairjax.search.toolkit import Embeddings

_RIDGE = 10.0
_MOST_TRUST, _CLAUSES_FOR_HALF = 0.5, 5000  # a file's own direction gets half of the most trust from so many clauses
ByPassage = Float[np.ndarray, " passages"]


class Adaptation(NamedTuple):
    direction: Float[np.ndarray, " width"]
    trust: float  # its weight beside the stance model's leans


def adapted(clauses: Embeddings, leans: ByPassage, reviews: Int[np.ndarray, " passages"]) -> Adaptation:
    """Learns the sentiment direction of one file without labels.

    It regresses the lean of the rest of a review on each clause. So it learns, for example, that a hotel's happy
    guests mention the butler and its unhappy ones the drains.
    """
    others = np.bincount(reviews)[reviews] - 1
    usable = others > 1
    if not usable.any():
        return Adaptation(np.zeros(clauses.shape[1], np.float32), 0.0)
    rest = (np.bincount(reviews, leans)[reviews] - leans)[usable] / others[usable]
    direction = ridge.weights(clauses[usable], rest - rest.mean(), _RIDGE)
    return Adaptation(direction, _MOST_TRUST * len(rest) / (len(rest) + _CLAUSES_FOR_HALF))


def of_reviews(
    leans: ByPassage, adapted_leans: ByPassage, trust: float, starts: Int[np.ndarray, " reviews"]
) -> Float[np.ndarray, " reviews"]:
    """Returns each review's tone, on the scale of the leans. `starts` are the reviews' first passages."""
    is_clause = np.isfinite(leans)
    counts = np.add.reduceat(is_clause, starts, dtype=int)
    usual, own = (np.add.reduceat(np.where(is_clause, one, 0), starts) / counts for one in (leans, adapted_leans))
    rescaled = usual.mean() + (own - own.mean()) * usual.std() / max(own.std(), 1e-9)
    return np.asarray((1 - trust) * usual + trust * rescaled)
