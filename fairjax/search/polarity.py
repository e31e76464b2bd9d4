"""Whether a passage praises or complains, read from its embedding so that it costs no further pass."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from fairjax.data import documents, registry
from fairjax.vectors.formats import unit

Embeddings = Float[np.ndarray, "texts width"]
_RIDGE, _GAIN = 6.0, 1.5
_ADAPTING_RIDGE = 10.0
_ADAPTING_SENTENCES = 5000  # with so many, a file's own direction counts as much as the built-in one
_NEGATED_WORDS = 3  # of each list


class Polarity(NamedTuple):
    """Two linear probes: which way a passage leans, and whether it is an opinion at all."""

    weights: Float[np.ndarray, "width 2"]
    offsets: Float[np.ndarray, " 2"]

    def __call__(self, embeddings: Embeddings) -> tuple[Float[np.ndarray, " texts"], Float[np.ndarray, " texts"]]:
        """The lean and the polarity, from −1 for a complaint to 1 for praise. Only the latter is near 0 for a fact.

        A fact's lean is too noisy to quote for or against a wish, but the mean of many tells a review's tone.
        """
        lean, is_opinion = np.tanh(embeddings @ self.weights + self.offsets).T
        return lean, lean * (1 + is_opinion) / 2

    def without_lean(self, embeddings: Embeddings) -> Embeddings:
        direction = unit(self.weights.T)[0]
        return unit(embeddings - np.outer(embeddings @ direction, direction))


def stored(settings: Mapping[str, Any]) -> Polarity:
    """An index's own."""
    return Polarity(*(np.array(part, np.float32) for part in settings["polarity"]))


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


def stated(phrase: str) -> str:
    """A phrase as a sentence, since the probe misreads fragments: "friendly staff" is "The staff was friendly."."""
    opinion, _, aspect = phrase.rpartition(" ")
    return f"The {aspect} was {opinion}."


def _ridge(rows: Embeddings, scores: Float[np.ndarray, " texts"]) -> tuple[Float[np.ndarray, " width"], float]:
    """For scores on both sides of 0. The two sides' means are put equally far from it, however many each has."""
    centred = rows - rows.mean(axis=0)
    direction = np.linalg.solve(centred.T @ centred + _RIDGE * np.eye(rows.shape[1]), centred.T @ scores)
    high, low = (np.mean(rows[side] @ direction) for side in (scores > 0, scores < 0))
    scale = 2 * _GAIN / max(high - low, 1e-9)
    return scale * direction, float(-scale * (high + low) / 2)


def fit(embed: Callable[[Sequence[str]], Embeddings]) -> Polarity:
    """On the built-in examples, which takes about a second for any embedder."""
    examples = _examples()
    rows, scores = embed(list(examples)).astype(float), np.array(list(examples.values()))
    probes = _ridge(rows, scores), _ridge(rows, np.where(scores == 0, -1.0, 1.0))
    weights = np.stack([direction for direction, _ in probes], axis=1)
    return Polarity(weights.astype(np.float32), np.array([offset for _, offset in probes], np.float32))


def adapted(
    sentences: Embeddings, leans: Float[np.ndarray, " texts"], reviews: Int[np.ndarray, " texts"]
) -> tuple[Float[np.ndarray, " width"], float]:
    """The direction of praise in one file, and how far to trust it, from 0 to 1.

    It predicts from each sentence how the rest of its review leans. So it learns, with no labels, that a hotel's
    happy guests mention the butler and its unhappy ones the drains.
    """
    others = np.bincount(reviews)[reviews] - 1
    usable = others > 1
    if not usable.any():
        return np.zeros(sentences.shape[1], np.float32), 0.0
    rest = (np.bincount(reviews, leans)[reviews] - leans)[usable] / others[usable]
    centred = sentences[usable] - sentences[usable].mean(axis=0)
    square = centred.T @ centred + _ADAPTING_RIDGE * np.eye(centred.shape[1])
    direction = np.linalg.solve(square, centred.T @ (rest - rest.mean()).astype(np.float32))
    return direction.astype(np.float32), len(rest) / (len(rest) + _ADAPTING_SENTENCES)
