"""Holds an index's passages in memory, and finds each review's best passage for a wish.

Vectors are quantised to int8, so that an exhaustive search is fast enough to need no vector index.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from fairjax.search import passages, qualities, stance_model, tone, wishes
from fairjax.search.keywords import Keywords
from fairjax.search.passages import MOST_OF_A_REVIEW
from fairjax.search.qualities import Quality
from fairjax.search.store import Store
from fairjax.search.themes import NONE, Themes
from fairjax.search.toolkit import Embeddings
from fairjax.search.wishes import Wish

_STEPS = 2**13  # quantisation levels of a similarity
_CHUNK, _SMALLEST_CHUNK = 2**16, 2**10  # rows on the device. Few shapes mean few compilations
_KEYWORD_WEIGHT = 0.1  # what having all of a wish's words adds to the cosine
# In choosing among a review's passages, these are added for being on the topic for certain, and for having a stance.
# The first outweighs what a long passage loses for lacking a quality.
_ON_TOPIC_WEIGHT, _STANCE_WEIGHT = 0.5, 0.12


def _as_key(similarity: float) -> int:
    return round(_STEPS * similarity) * MOST_OF_A_REVIEW


@jax.jit
def _keys(
    vectors: Int[Array, "rows width"],
    scales: Float[Array, " rows"],
    places: Int[Array, " rows"],
    theme_bits: Int[Array, " rows"],
    queries: Int[Array, "topics+qualities width"],
    query_scales: Float[Array, " topics+qualities"],
    themes: Int[Array, " qualities"],
) -> Int[Array, "topics rows"]:
    """Packs the similarity into the high bits and the position into the low ones, so that one max finds both.

    `queries` holds the topics, and then the qualities of the first of them.
    """
    products = jax.lax.dot_general(queries, vectors, (((1,), (1,)), ((), ())), preferred_element_type=jnp.int32)
    cosines = products * query_scales[:, None] * scales[None]
    with_quality, plain, of_qualities = jnp.split(cosines, [len(themes), len(queries) - len(themes)])
    similarities = jnp.concatenate([with_quality + qualities.adjustments(of_qualities, themes, theme_bits), plain])
    return jnp.rint(_STEPS * similarities).astype(jnp.int32) * MOST_OF_A_REVIEW + places[None]


class BestPassages(NamedTuple):
    """Each review's best passage for a wish."""

    passage: Int[np.ndarray, " reviews"]
    similarity: Float[np.ndarray, " reviews"]
    stance: Float[np.ndarray, " reviews"]
    is_on_topic: Bool[np.ndarray, " reviews"]  # whatever its similarity: it names the topic, or is of the wish's theme
    is_denied: Bool[np.ndarray, " reviews"]  # it negates one of the wish's words


class _ByWords(NamedTuple):
    """What is known of the passages from a wish's words, without its embedding."""

    keywords: list[tuple[Int[np.ndarray, " rows"], int]]  # the passages that have each, and what it adds to their keys
    preference: Int[np.ndarray, " passages"]  # added to the keys only in choosing a review's passage
    is_on_topic: Bool[np.ndarray, " passages"]
    is_denied: Bool[np.ndarray, " passages"]


class Passages:
    """All passages in memory, as of when this object was made. Each takes 400 bytes."""

    def __init__(self, store: Store, themes: Themes) -> None:
        self._store, self._themes, self.last_review = store, themes, passages.last_read(store)
        columns: dict[str, list[Any]] = {name: [] for name in ("review", "entity", "stance", "lean", "scale")}
        vectors: list[Array] = []
        found_themes, adapted_leans = [], []
        for chunk in self._chunks(passages.record_type(themes.width)):
            for name, parts in columns.items():
                parts.append(chunk[name].copy())
            embeddings = chunk["vector"] * chunk["scale"][:, None]
            if not vectors:  # the first chunk is enough to learn from
                is_clause = np.isfinite(chunk["lean"])
                adaptation = tone.adapted(embeddings[is_clause], chunk["lean"][is_clause], chunk["review"][is_clause])
            adapted_leans.append(embeddings @ adaptation.direction)
            found_themes.append(themes.of_passages(embeddings))
            rows = max(_SMALLEST_CHUNK, 1 << (len(chunk) - 1).bit_length())
            vectors.append(jnp.asarray(np.pad(chunk["vector"], ((0, rows - len(chunk)), (0, 0)))))
        review, entity, self._stance, leans, scales = map(np.concatenate, columns.values())
        self._keywords = Keywords(store, len(review))
        theme = np.concatenate(found_themes)
        self._of_theme = [
            np.concatenate([np.flatnonzero(theme == number), *(self._keywords.rows("said", word) for word in words)])
            for number, words in enumerate(themes.words)
        ]
        self._for_stance = (np.abs(self._stance) > stance_model.CLEAR) * np.int32(_as_key(_STANCE_WEIGHT))
        self._starts = np.flatnonzero(np.diff(review, prepend=-1))
        self.entity_of_review: Int[np.ndarray, " reviews"] = entity[self._starts]
        self.tone = tone.of_reviews(leans, np.concatenate(adapted_leans), adaptation.trust, self._starts)
        places = np.arange(len(review)) - np.repeat(self._starts, np.diff(self._starts, append=len(review)))
        by_row = scales, places, np.where(theme == NONE, 0, np.left_shift(1, theme, dtype=np.int32))
        self._on_device = [
            (chunk, *(jnp.asarray(np.resize(values[n * _CHUNK :][:_CHUNK], len(chunk))) for values in by_row))
            for n, chunk in enumerate(vectors)
        ]

    def _chunks(self, record: np.dtype) -> Iterator[np.ndarray]:
        pending = bytearray()
        for (last,) in self._store.rows("SELECT last_review FROM blocks WHERE last_review <= ?", self.last_review):
            pending += self._store.value("SELECT records FROM blocks WHERE last_review = ?", last)
            while len(pending) >= _CHUNK * record.itemsize:
                yield np.frombuffer(pending[: _CHUNK * record.itemsize], record)
                del pending[: _CHUNK * record.itemsize]
        if pending:
            yield np.frombuffer(pending, record)

    def sentence(self, passage: int) -> str:
        return str(self._store.value("SELECT sentence FROM passages WHERE id = ?", int(passage)))

    def _by_words(self, wish: Wish) -> _ByWords:
        count = len(self._stance)
        saying = functools.cache(functools.partial(self._keywords.rows, "said"))  # a naming word is a keyword too
        by_word = list(map(saying, wishes.keywords(wish.topic)))
        rarities = [np.log((count + 1) / (len(rows) + 0.5)) if len(rows) else 1.0 for rows in by_word]
        bonuses = [_as_key(_KEYWORD_WEIGHT * rarity / sum(rarities)) for rarity in rarities]
        is_on_topic, is_denied = np.zeros(count, bool), np.zeros(count, bool)
        for theme in self._themes.of_wish(wish.topic):
            is_on_topic[self._of_theme[theme]] = True
        if naming := list(map(saying, wishes.naming_words(wish.topic))):
            with_all, *others = sorted(naming, key=len)
            for rows in others:  # each is sorted, so a binary search finds the passages in both
                with_all = with_all[rows[np.searchsorted(rows[:-1], with_all)] == with_all]
            is_on_topic[with_all] = True
        for word in wishes.deniable_words(wish.topic):
            is_denied[self._keywords.rows("denied", word)] = True
        preference = is_on_topic * np.int32(_as_key(_ON_TOPIC_WEIGHT))
        if not wish.is_factual:
            preference += self._for_stance
        return _ByWords(list(zip(by_word, bonuses, strict=True)), preference, is_on_topic, is_denied)

    def _best(self, keys: Int[np.ndarray, " passages"], found: _ByWords) -> BestPassages:
        for rows, bonus in found.keywords:
            keys[rows] += bonus
        keys += found.preference
        highest, places = np.divmod(np.maximum.reduceat(keys, self._starts), MOST_OF_A_REVIEW)
        best = self._starts + places
        similarity = ((highest - found.preference[best] // MOST_OF_A_REVIEW) / _STEPS).astype(np.float32)
        return BestPassages(best, similarity, self._stance[best], found.is_on_topic[best], found.is_denied[best])

    def fits(self, texts: Sequence[str], vectors: Embeddings, sought: Sequence[Quality]) -> list[BestPassages]:
        """Finds each review's best passage for each text. `sought` holds the qualities of the first texts.

        Similarity is the cosine, plus an IDF-weighted bonus for keywords and an adjustment for the quality.
        An evaluative text has its sentiment projected out, so that "friendly staff" finds rude staff too.
        """
        asked = [Wish(text) for text in texts]
        is_factual = np.array([wish.is_factual for wish in asked])
        topics = np.where(is_factual[:, None], vectors, self._themes.without_sentiment(vectors))
        queries = passages.quantised(np.array([*topics, *(quality.direction for quality in sought)]))
        themes = np.array([quality.themes for quality in sought], np.int32)
        launched = [_keys(*chunk, *queries, themes) for chunk in self._on_device]
        by_words, fits = [self._by_words(wish) for wish in asked], []  # while the scan runs
        for number, found in enumerate(by_words):
            keys = np.concatenate([np.asarray(chunk)[number] for chunk in launched])[: len(self._stance)]
            fits.append(self._best(keys, found))
        return fits
