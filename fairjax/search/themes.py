"""Finds the passages that describe a common theme without naming it, as "Nobody took our order" describes service.

An embedder puts such a sentence far from the wish "good service", but near to other sentences of its kind.
"""

import numpy as np
from jaxtyping import Float, Int

from fairjax.data import documents
from fairjax.search import ridge, stance_model, vocabulary, wishes
from fairjax.search.toolkit import Embeddings, Toolkit
from fairjax.vectors.formats import unit

_RIDGE = 1.0
_MIN_SCORE = 0.35  # the regression's targets are 1 for a theme's examples, and 0 for the rest
_GENERIC = vocabulary.WHAT_IS_SOUGHT - {"food", "meal"}
NONE = -1


def _sentences(lines: str) -> list[str]:
    return [sentence for line in lines.splitlines() for sentence in line.split(" | ")]


def _essence(topic: str) -> frozenset[str]:
    """Returns the words that tell a wish from others, so that "excellent prices" and "price" are the same."""
    return frozenset(word.removesuffix("s") for word in wishes.naming_words(topic) if word not in _GENERIC)


def projected_out(embeddings: Embeddings, direction: Float[np.ndarray, " width"]) -> Embeddings:
    """Removes a direction of unit length from each embedding, and normalises what is left."""
    return unit(embeddings - np.outer(embeddings @ direction, direction))


class Themes:
    """A one-against-the-rest ridge classifier of embeddings, fitted on the shipped examples for any embedder."""

    def __init__(self, tools: Toolkit) -> None:
        listed = documents.read_document(stance_model.RESOURCES / "themes.yaml")
        themes = list(listed["themes"].values())
        examples = [(one, number) for number, theme in enumerate(themes) for one in _sentences(theme["examples"])]
        examples += ((one, NONE) for one in _sentences(listed["others"]))
        rows = tools.embed_passages([text for text, _ in examples])
        labels = np.array([number for _, number in examples])
        targets = (labels[:, None] == np.arange(len(themes))).astype(np.float32)
        self.width: int = rows.shape[1]
        self._weights: Float[np.ndarray, "width themes"] = ridge.weights(rows, targets, _RIDGE)
        self._offsets = targets.mean(axis=0) - rows.mean(axis=0) @ self._weights
        praise, complaints = rows[labels != NONE].reshape(-1, 2, self.width).mean(axis=0)
        self._sentiment = unit((praise - complaints)[None])[0]
        self.words: list[list[str]] = [theme.get("words", []) for theme in themes]
        self._wishes = [{_essence(wish) for wish in theme["wishes"].split(", ")} for theme in themes]

    def without_sentiment(self, embeddings: Embeddings) -> Embeddings:
        """Projects out the direction from the examples' complaints to their praise."""
        return projected_out(embeddings, self._sentiment)

    def of_passages(self, embeddings: Embeddings) -> Int[np.ndarray, " texts"]:
        """Returns each passage's theme, or `NONE`."""
        scores = embeddings @ self._weights + self._offsets
        return np.where(scores.max(axis=1) > _MIN_SCORE, scores.argmax(axis=1), NONE).astype(np.int8)

    def of_wish(self, topic: str) -> list[int]:
        """Returns the themes that list a wish."""
        return [number for number, listed in enumerate(self._wishes) if _essence(topic) in listed]

    def of_quality(self, word: str) -> list[int]:
        """Returns the themes that have this word in one of their wishes."""
        essence = _essence(word)
        return [number for number, listed in enumerate(self._wishes) if any(essence & one for one in listed)]
