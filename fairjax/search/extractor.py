"""Subjective tags from raw text: the tagger's spans, paired by a classifier that reads the same forward pass."""

import itertools
import re
from collections.abc import Mapping, Sequence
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
Features = Float[np.ndarray, "opinions aspects features"]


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


def _attention_features(prediction: Prediction, candidates: Candidates) -> Features:
    """Every head's attention between the two spans, raw and relative to rival spans."""
    linked = []
    for direction, scores in heuristics.attention(prediction, candidates).items():
        rivals = scores.sum(axis=-1 if direction == "opinion" else -2, keepdims=True)
        linked += [np.sqrt(scores), scores / np.maximum(rivals, 1e-12)]
    return np.moveaxis(np.concatenate(linked), 0, -1)


def _place_features(candidates: Candidates) -> Features:
    """The order of the two spans, their distance, and the rival spans between them."""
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
    return np.stack(places, axis=-1)


def _state_features(prediction: Prediction, candidates: Candidates) -> Features:
    """The product of the two spans' mean hidden states, and the mean state of the words between them."""

    def mean_states(extents: Sequence[Extent]) -> Float[np.ndarray, "extents width"]:
        masks = heuristics.pooling(prediction, extents)
        return masks @ prediction.states / np.maximum(masks.sum(axis=1, keepdims=True), 1)

    opinions, aspects = map(mean_states, candidates)
    products = opinions[:, None] * aspects[None]
    gaps = [Extent(min(o.end, a.end), max(o.start, a.start), "") for o, a in itertools.product(*candidates)]
    return np.concatenate([products, mean_states(gaps).reshape(products.shape)], axis=-1)


def features(prediction: Prediction, candidates: Candidates) -> Features:
    """Returns each pair's features: attention, places and hidden states, in that order."""
    groups = [
        _attention_features(prediction, candidates),
        _place_features(candidates),
        _state_features(prediction, candidates),
    ]
    return np.concatenate(groups, axis=-1, dtype=np.float32)


def views(tagger: Tagger) -> tuple[slice, slice]:
    """Returns the features' columns for the view by attention, and for the view by states. Both have the places."""
    architecture = tagger.encoder.architecture
    attention = 4 * sum(layer.heads for layer in architecture.layers)
    places_end = attention + _PLACE_FEATURES
    return slice(0, places_end), slice(attention, places_end + 2 * architecture.width)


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
        for number, offsets, prediction in self.tagger.read_texts(texts, activations=True):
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
    random, (by_attention, by_states) = np.random.default_rng(0), views(tagger)

    def blank(notes: Mapping[str, int]) -> layers.Weights:
        feature_count = by_attention.stop if notes["format_version"] == 1 else by_states.stop
        first = layers.new_dense(random, feature_count, notes["hidden"])
        return {"hidden": first, "output": layers.new_dense(random, notes["hidden"], 1)}

    classifier = parts.load_head(location, "pairing", blank).weights
    # Format 1 read no hidden states, so their weights are zero.
    stored = classifier["hidden"]["weight"]
    classifier["hidden"]["weight"] = np.pad(stored, ((0, by_states.stop - len(stored)), (0, 0)))
    return Extractor(tagger, classifier)
