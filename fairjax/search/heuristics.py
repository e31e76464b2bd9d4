"""The pairing heuristics (Gaci 2023, §3.4.1). Each scores every opinion of a sentence against every aspect."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.sparse import csgraph

from fairjax.data.tagged import ASPECT, OPINION, Extent
from fairjax.errors import InputError
from fairjax.search.tagger import Prediction

Scores = Float[np.ndarray, "*heads opinions aspects"]
DIRECTIONS = "opinion", "aspect"  # which of the two chooses its partner


class Candidates(NamedTuple):
    opinions: list[Extent]
    aspects: list[Extent]


def candidates(extents: Iterable[Extent]) -> Candidates:
    ordered = sorted(extents)
    return Candidates(*([extent for extent in ordered if extent.kind == kind] for kind in (OPINION, ASPECT)))


def choose(scores: Scores, direction: str) -> Bool[np.ndarray, "*heads opinions aspects"]:
    """Marks the highest-scoring partner of each opinion, or of each aspect, as `direction` says."""
    axis, chosen = -1 if direction == "opinion" else -2, np.zeros(scores.shape, bool)
    np.put_along_axis(chosen, scores.argmax(axis=axis, keepdims=True), True, axis)
    return chosen


def word_distances(spans: Candidates) -> Scores:
    return np.array([[max(o.start - a.end, a.start - o.end) + 1 for a in spans.aspects] for o in spans.opinions], float)


def pooling(prediction: Prediction, extents: Sequence[Extent]) -> Float[np.ndarray, "extents tokens"]:
    """Returns a mask that is 1 at each extent's tokens."""
    owners = np.array(prediction.encoded.owners)
    return np.array([(start <= owners) & (owners < end) for start, end, _ in extents], np.float32)


def attention(prediction: Prediction, spans: Candidates) -> dict[str, Scores]:
    """Returns the attention between spans in each direction, summed over key tokens and averaged over query tokens."""
    assert prediction.attention is not None
    opinions, aspects = (pooling(prediction, extents) for extents in spans)
    paid, received = opinions @ prediction.attention @ aspects.T, aspects @ prediction.attention @ opinions.T
    return {
        "opinion": paid / opinions.sum(axis=1)[:, None],
        "aspect": received.transpose(0, 2, 1) / aspects.sum(axis=1),
    }


def load_parser(name: str) -> Any:
    try:
        import spacy

        # spaCy would import any installed package of this name, which a config file must not be able to do.
        if spacy.util.is_package(name) and name not in spacy.util.get_installed_models():
            raise InputError(f"`parser`: {name} is an installed package, but not one of spaCy's models.")
        return spacy.load(name, exclude=["ner", "lemmatizer"])
    except (ImportError, OSError):
        raise InputError(
            f"The parse-tree heuristic needs spaCy and its model {name}. Install fairjax's `parser` extra and run "
            f"`python -m spacy download {name}`, or set parser=null to go without."
        ) from None


def parse(parser: Any, sentences: Iterable[Sequence[str]]) -> list[list[int]]:
    """Returns each word's head in the dependency tree. A root is its own head."""
    from spacy.tokens import Doc

    documents = parser.pipe(Doc(parser.vocab, words=list(words)) for words in sentences)
    return [[token.head.i for token in document] for document in documents]


def tree_distances(heads: Sequence[int], spans: Candidates) -> Scores:
    """Counts the edges between two spans' nearest words.

    Word distance breaks ties, and separate trees count as far apart.
    """
    size, graph = len(heads), np.zeros((len(heads) + 1,) * 2)
    for word, head in enumerate(heads):
        graph[word, size if head == word else head] = size if head == word else 1
    paths = csgraph.shortest_path(graph, directed=False)
    edges = [[paths[o.start : o.end, a.start : a.end].min() for a in spans.aspects] for o in spans.opinions]
    return np.array(edges) + word_distances(spans) / (size + 1)
