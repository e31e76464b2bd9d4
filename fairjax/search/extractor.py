"""Subjective tags from raw text: the tagger's spans, paired by a classifier that reads the same forward pass."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from fairjax.data.tagged import ASPECT, OPINION, Extent
from fairjax.data.texts import inputs
from fairjax.errors import InputError
from fairjax.search import heuristics, layers, parts
from fairjax.search import tagger as tagging
from fairjax.search.heuristics import Candidates
from fairjax.search.tagger import Prediction, Span, Tagger

_NEGATION = re.compile(
    r"not|n['’]?t|no|never|hardly|barely|without|nothing|neither|nor|cannot|(is|was|are|were|do|did)nt"
)
_CLAUSE_END = re.compile(r"[^\w'’]+|but|and|though|although|yet|just|only")
_NEGATION_REACH = 4  # words before an opinion
_PLACE_FEATURES = 7


def written(phrase: str, negated: bool) -> str:
    return f"not {phrase}" if negated else phrase


class Tag(NamedTuple):
    """An opinion about an aspect. In a query, an opinion may stand alone."""

    opinion: Span
    aspect: Span | None
    negated: bool
    confidence: float  # the probability that the two belong together

    @property
    def phrase(self) -> str:
        """The tag's text in lower case, without its negation."""
        opinion = [word for word in self.opinion.text.lower().split() if not _NEGATION.fullmatch(word)]
        return " ".join([*(opinion or ["any"]), *(self.aspect.text.lower() if self.aspect else "place").split()])

    @property
    def text(self) -> str:
        return written(self.phrase, self.negated)


def is_negated(words: Sequence[str], opinion: Extent) -> bool:
    """Whether a negation is in the opinion or just before it in its clause.

    Labelled data mostly leaves `not` out of the span.
    """
    reached = list(words[opinion.start : opinion.end])
    for word in reversed(words[max(0, opinion.start - _NEGATION_REACH) : opinion.start]):
        if _CLAUSE_END.fullmatch(word.lower()):
            break
        reached.append(word)
    return any(_NEGATION.fullmatch(word.lower()) for word in reached)


def features(prediction: Prediction, candidates: Candidates) -> Float[np.ndarray, "opinions aspects features"]:
    """Returns each pair's features: every head's attention, raw and relative to rival spans, and positions."""
    linked = []
    for direction, scores in heuristics.attention(prediction, candidates).items():
        rivals = scores.sum(axis=-1 if direction == "opinion" else -2, keepdims=True)
        linked += [np.sqrt(scores), scores / np.maximum(rivals, 1e-12)]
    distances = heuristics.word_distances(candidates)
    opinions, aspects = (np.array([extent.start for extent in extents]) for extents in candidates)
    low = np.minimum.outer(opinions, aspects)[..., None]
    high = np.maximum.outer(opinions, aspects)[..., None]
    places = [
        *(np.minimum(np.sum((low < starts) & (starts < high), axis=-1), 2) for starts in (opinions, aspects)),
        *(heuristics.choose(-distances, direction) for direction in heuristics.DIRECTIONS),
        np.less.outer(opinions, aspects),
        np.log(np.maximum(distances, 1)),
        distances <= 1,
    ]
    return np.moveaxis(np.concatenate([*linked, places], dtype=np.float32), 0, -1)


def feature_count(tagger: Tagger) -> int:
    return 4 * sum(layer.heads for layer in tagger.encoder.architecture.layers) + _PLACE_FEATURES


def pair_probabilities(
    classifier: layers.Weights, rows: Float[np.ndarray, "*pairs features"]
) -> Float[np.ndarray, "*pairs"]:
    first, second = classifier["hidden"], classifier["output"]
    return special.expit(np.maximum(0, rows @ first["weight"] + first["bias"]) @ second["weight"] + second["bias"])[
        ..., 0
    ]


def require_pairable(tagger: Tagger) -> None:
    if not {f"B-{ASPECT}", f"B-{OPINION}"} <= set(tagger.labels):
        raise InputError(f"Pairing needs a tagger of {ASPECT} and {OPINION} spans, not of {', '.join(tagger.labels)}.")


@dataclass(frozen=True, eq=False)
class Extractor:
    """`extractor(texts)` gives each text's tags, with their `text`, `opinion`, `aspect`, `negated` and `confidence`."""

    tagger: Tagger
    classifier: layers.Weights = field(repr=False)

    def __call__(self, texts: Sequence[str]) -> list[list[Tag]]:
        return self.tags(list(inputs(texts)), lone_opinions=False)

    def tags(self, texts: Sequence[str], lone_opinions: bool) -> list[list[Tag]]:
        """Extracts each text's tags.

        With `lone_opinions`, an opinion without an aspect is a tag too, like `cheap` in a query.
        """
        tags: list[list[Tag]] = [[] for _ in texts]
        for number, offsets, prediction in self.tagger.read_texts(texts, return_attention=True):
            text, candidates = texts[number], heuristics.candidates(prediction.extents)
            spans = {e: tagging.span_of(text, offsets, e, c) for e, c in zip(*prediction[1:3], strict=True)}
            chances = pair_probabilities(self.classifier, features(prediction, candidates)) if all(candidates) else None
            for row, opinion in enumerate(candidates.opinions):
                negated = is_negated([text[start:end] for start, end in offsets], opinion)
                scored = zip(candidates.aspects, () if chances is None else chances[row].tolist(), strict=False)
                paired = [Tag(spans[opinion], spans[aspect], negated, p) for aspect, p in scored if p >= 0.5]
                # In "a place with friendly staff", the place is what is sought.
                paired = [tag for tag in paired if not (lone_opinions and tag.phrase.endswith(" place"))] or paired
                tags[number] += paired
                if lone_opinions and not paired:
                    tags[number].append(Tag(spans[opinion], None, negated, spans[opinion].confidence))
        return tags


def load_extractor(location: parts.Location) -> Extractor:
    """Reads the extractor of subjective tags that a `pairing` run trained.

    Args:
        location: the run's workdir, or its model folder.

    Returns:
        A function from a list of texts to each one's tags: an `opinion`, its `aspect`, whether it is `negated` and a
        `confidence` from 0 to 1.

    Example:
        >>> extractor = fairjax.load_extractor("runs/search/stages/pairing")
        >>> [tag.text for tag in extractor(["The staff was friendly and the food was good."])[0]]
        ['friendly staff', 'good food']
    """
    tagger = tagging.load_tagger(parts.folder_of(location, "pairing"))
    random = np.random.default_rng(0)

    def blank(notes: dict[str, int]) -> layers.Weights:
        first = layers.new_dense(random, feature_count(tagger), notes["hidden"])
        return {"hidden": first, "output": layers.new_dense(random, notes["hidden"], 1)}

    return Extractor(tagger, parts.load_head(location, "pairing", blank).weights)  # type: ignore[arg-type]
