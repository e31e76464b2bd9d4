"""Linear probes for a passage's sentiment. They read its embedding, so they need no extra forward pass."""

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
    """Two linear probes: one for a passage's sentiment, and one for whether it is an opinion at all."""

    weights: Float[np.ndarray, "width 2"]
    offsets: Float[np.ndarray, " 2"]

    def __call__(self, embeddings: Embeddings) -> tuple[Float[np.ndarray, " texts"], Float[np.ndarray, " texts"]]:
        """Returns the raw sentiment and the polarity, each from −1 for a complaint to 1 for praise.

        The polarity is the sentiment scaled towards 0 for factual statements. Their raw sentiment is too noisy to quote
        for or against a wish, but its mean over a review gives that review's tone.
        """
        lean, is_opinion = np.tanh(embeddings @ self.weights + self.offsets).T
        return lean, lean * (1 + is_opinion) / 2

    def without_lean(self, embeddings: Embeddings) -> Embeddings:
        """Projects the sentiment direction out of the embeddings."""
        direction = unit(self.weights.T)[0]
        return unit(embeddings - np.outer(embeddings @ direction, direction))


def stored(settings: Mapping[str, Any]) -> Polarity:
    """Loads the probes that an index stores in its settings."""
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
    """Turns "friendly staff" into "The staff was friendly.", since the probe misreads fragments."""
    opinion, _, aspect = phrase.rpartition(" ")
    return f"The {aspect} was {opinion}."


def _ridge(rows: Embeddings, scores: Float[np.ndarray, " texts"]) -> tuple[Float[np.ndarray, " width"], float]:
    """Fits a ridge probe to positive and negative scores. The two classes' means end up equally far from 0."""
    centred = rows - rows.mean(axis=0)
    direction = np.linalg.solve(centred.T @ centred + _RIDGE * np.eye(rows.shape[1]), centred.T @ scores)
    high, low = (np.mean(rows[side] @ direction) for side in (scores > 0, scores < 0))
    scale = 2 * _GAIN / max(high - low, 1e-9)
    return scale * direction, float(-scale * (high + low) / 2)


def fit(embed: Callable[[Sequence[str]], Embeddings]) -> Polarity:
    """Fits the probes on the built-in examples, which takes about a second for any embedder."""
    examples = _examples()
    rows, scores = embed(list(examples)).astype(float), np.array(list(examples.values()))
    probes = _ridge(rows, scores), _ridge(rows, np.where(scores == 0, -1.0, 1.0))
    weights = np.stack([direction for direction, _ in probes], axis=1)
    return Polarity(weights.astype(np.float32), np.array([offset for _, offset in probes], np.float32))


def adapted(
    sentences: Embeddings, leans: Float[np.ndarray, " texts"], reviews: Int[np.ndarray, " texts"]
) -> tuple[Float[np.ndarray, " width"], float]:
    """Learns the sentiment direction of one corpus without labels, and returns it with a weight from 0 to 1.

    It regresses the sentiment of the rest of a review on each sentence. So it learns, for example, that a hotel's happy
    guests mention the butler and its unhappy ones the drains.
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
