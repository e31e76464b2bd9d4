"""Whether a passage praises or complains, read from its embedding so that it costs no further pass."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from fairjax.data import documents, registry

Embeddings = Float[np.ndarray, "texts width"]
_RIDGE = 0.5
_NEGATED_WORDS = 3  # of each list


class Polarity(NamedTuple):
    """A linear probe. Praise scores about 1, a complaint about −1, and a plain fact about 0."""

    direction: Float[np.ndarray, " width"]
    offset: float

    def __call__(self, embeddings: Embeddings) -> Float[np.ndarray, " texts"]:
        return np.asarray(embeddings @ self.direction + self.offset)


def _examples() -> dict[str, float]:
    listed = documents.read_document(registry.RESOURCES / "polarity.yaml")
    scores = dict.fromkeys(listed["neutral"], 0.0)
    for praise, complaint in listed["pairs"]:
        scores |= {praise: 1.0, complaint: -1.0}
    for subject in listed["subjects"]:
        for words, score in ((listed["praise"], 1.0), (listed["complaints"], -1.0)):
            scores |= {f"{subject} was {word}.": score for word in words}
            scores |= {f"{subject} was not {word}.": -score / 2 for word in words[:_NEGATED_WORDS]}
    return scores


def fit(embed: Callable[[Sequence[str]], Embeddings]) -> Polarity:
    """Ridge regression on the built-in examples, which takes about a second for any embedder."""
    examples = _examples()
    rows, scores = embed(list(examples)).astype(float), np.array(list(examples.values()))
    centred = rows - rows.mean(axis=0)
    direction = np.linalg.solve(centred.T @ centred + _RIDGE * np.eye(rows.shape[1]), centred.T @ scores)
    return Polarity(direction.astype(np.float32), float(scores.mean() - rows.mean(axis=0) @ direction))
