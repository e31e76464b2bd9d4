"""The passages of an index: how they are stored, and how well each review fits a wish.

Vectors are quantised to int8, so that an exhaustive search is fast enough to need no vector index.
"""

import functools
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from fairjax.data import reviews
from fairjax.engine import progress
from fairjax.search import polarity, wishes
from fairjax.search.extractor import written
from fairjax.search.polarity import Embeddings
from fairjax.search.store import Store
from fairjax.search.toolkit import Toolkit

REVIEWS_PER_COMMIT = 128
_LONGEST = 400  # characters
_MOST_OF_A_REVIEW = 2**16  # a passage's position in its review shares an int32 with its similarity
_STEPS = 2**13  # quantisation levels of that similarity
_CHUNK, _SMALLEST_CHUNK = 2**16, 2**10  # rows on the device. Few shapes mean few compilations
_KEYWORD_WEIGHT = 0.1  # what having all of a wish's words adds to the cosine
_COMMONEST = 20_000  # a word in more passages than this tells little, and would be slow to list
_CLEAR_OPINION = 0.5


def record_type(width: int) -> np.dtype:
    numbers = [("review", "<i4"), ("entity", "<i4"), ("polarity", "<f4"), ("lean", "<f4"), ("scale", "<f4")]
    return np.dtype([*numbers, ("vector", "i1", (width,))])


def _as_bytes(vectors: Embeddings) -> tuple[Int[np.ndarray, "texts width"], Float[np.ndarray, " texts"]]:
    scales = np.maximum(np.abs(vectors).max(axis=1), 1e-9) / 127
    return np.rint(vectors / scales[:, None]).astype(np.int8), scales


class _Passage(NamedTuple):
    review: int
    entity: int
    sentence: str
    phrase: str | None = None
    negated: bool = False

    @property
    def text(self) -> str:
        return self.sentence if self.phrase is None else written(self.phrase, self.negated)


def _of_review(store: Store, review: int, entity: int, text: str) -> list[_Passage]:
    """Splits a review into passages. There is always at least one, so that every review has a best passage."""
    sentences = [one for one in reviews.sentences(text) if sum(map(str.isalpha, one)) > 1]
    pieces = (piece for one in sentences for piece in (textwrap.wrap(one, _LONGEST) if len(one) > _LONGEST else [one]))
    passages = [_Passage(review, entity, piece) for piece in pieces] or [_Passage(review, entity, text[:_LONGEST])]
    mentions = store.rows(
        "SELECT sentence, text, negated FROM mentions JOIN phrases ON id = phrase WHERE review = ? "
        "ORDER BY mentions.rowid",
        review,
    )
    return (passages + [_Passage(review, entity, *mention) for mention in mentions])[:_MOST_OF_A_REVIEW]


def _records(passages: Sequence[_Passage], tools: Toolkit, probe: polarity.Polarity) -> np.ndarray:
    vectors = tools.embed_passages([one.phrase or one.sentence for one in passages])
    records = np.zeros(len(passages), record_type(vectors.shape[1]))
    records["review"], records["entity"] = [one.review for one in passages], [one.entity for one in passages]
    records["vector"], records["scale"] = _as_bytes(vectors)
    records["lean"], records["polarity"] = probe(vectors)
    is_phrase = np.array([one.phrase is not None for one in passages])
    records["lean"][is_phrase] = np.nan  # in a review's tone, they would count the same words twice
    if phrases := [one for one in passages if one.phrase is not None]:
        _, stated = probe(tools.embed_passages([polarity.stated(str(one.phrase)) for one in phrases]))
        records["polarity"][is_phrase] = np.where([one.negated for one in phrases], -stated, stated)
    return records


def last_read(store: Store) -> int:
    return int(store.value("SELECT coalesce(max(last_review), 0) FROM blocks"))


def unread(store: Store) -> int:
    return int(store.value("SELECT count(*) FROM reviews WHERE id > ?", last_read(store)))


def read_reviews(store: Store, tools: Toolkit, probe: polarity.Polarity) -> Iterator[int]:
    """Adds the passages of every review that has none yet, and yields the size of each batch once it is committed."""
    listed = "SELECT id, entity, text FROM reviews WHERE id > ? ORDER BY id LIMIT ?"
    while batch := store.rows(listed, last := last_read(store), REVIEWS_PER_COMMIT):
        passages = [passage for row in batch for passage in _of_review(store, *row)]
        with progress.shown(None):
            records = _records(passages, tools, probe)
        opinionated = len(set(records["review"][np.abs(records["polarity"]) > _CLEAR_OPINION]))
        with store.transaction():
            if last_read(store) != last:  # another process came first
                continue
            numbered = list(enumerate(passages, store.value("SELECT coalesce(max(id) + 1, 0) FROM passages")))
            store.many("INSERT INTO passages VALUES (?, ?)", ((n, one.sentence) for n, one in numbered))
            store.many(
                "INSERT INTO keywords (rowid, said, denied) VALUES (?, ?, ?)",
                ((n, one.text, " ".join(wishes.denied_words(one.text))) for n, one in numbered),
            )
            store.rows(
                "INSERT INTO blocks VALUES (?, ?, ?, ?)", batch[-1][0], len(batch), opinionated, records.tobytes()
            )
        yield len(batch)


@jax.jit
def _keys(
    vectors: Int[Array, "rows width"],
    scales: Float[Array, " rows"],
    places: Int[Array, " rows"],
    queries: Int[Array, "queries width"],
    query_scales: Float[Array, " queries"],
) -> Int[Array, "queries rows"]:
    """Packs the quantised cosine into the high bits and the position into the low ones, so that one max finds both."""
    products = jax.lax.dot_general(queries, vectors, (((1,), (1,)), ((), ())), preferred_element_type=jnp.int32)
    steps = jnp.rint(products * (_STEPS * query_scales)[:, None] * scales[None]).astype(jnp.int32)
    return steps * _MOST_OF_A_REVIEW + places[None]


class BestPassages(NamedTuple):
    """Each review's best passage for a wish."""

    passage: Int[np.ndarray, " reviews"]
    similarity: Float[np.ndarray, " reviews"]
    is_denied: Bool[np.ndarray, " reviews"]  # it negates one of the wish's words


class Passages:
    """All passages in memory, as of when this object was made. Each takes 400 bytes."""

    def __init__(self, store: Store) -> None:
        self._store, self.last_review = store, last_read(store)
        record = record_type(len(polarity.stored(store.settings).weights))
        columns: dict[str, list[Any]] = {name: [] for name in ("review", "entity", "polarity", "lean", "scale")}
        vectors: list[Array] = []
        adapted_leans = []
        for chunk in self._chunks(record):
            for name, parts in columns.items():
                parts.append(chunk[name].copy())
            if not vectors:  # the first chunk is enough to learn from
                sentences = chunk[np.isfinite(chunk["lean"])]
                embeddings = sentences["vector"] * sentences["scale"][:, None]
                direction, trust = polarity.adapted(embeddings, sentences["lean"], sentences["review"])
            adapted_leans.append(chunk["vector"] @ direction * chunk["scale"])
            rows = max(_SMALLEST_CHUNK, 1 << (len(chunk) - 1).bit_length())
            vectors.append(jnp.asarray(np.pad(chunk["vector"], ((0, rows - len(chunk)), (0, 0)))))
        review, entity, self.polarity, leans, scales = map(np.concatenate, columns.values())
        self._starts = np.flatnonzero(np.diff(review, prepend=-1))
        self.entity_of_review: Int[np.ndarray, " reviews"] = entity[self._starts]
        self.tone = self._tones(leans, np.concatenate(adapted_leans), trust)
        places = np.arange(len(review)) - np.repeat(self._starts, np.diff(self._starts, append=len(review)))
        self._on_device = [
            (chunk, *(jnp.asarray(np.resize(values[n * _CHUNK :][:_CHUNK], len(chunk))) for values in (scales, places)))
            for n, chunk in enumerate(vectors)
        ]

    def _tones(
        self, leans: Float[np.ndarray, " passages"], adapted: Float[np.ndarray, " passages"], trust: float
    ) -> Float[np.ndarray, " reviews"]:
        """Returns the mean sentiment of each review's sentences, on the scale of the built-in probe."""
        is_sentence = np.isfinite(leans)
        counts = np.add.reduceat(is_sentence, self._starts, dtype=int)
        usual, own = (np.add.reduceat(np.where(is_sentence, one, 0), self._starts) / counts for one in (leans, adapted))
        rescaled = usual.mean() + (own - own.mean()) * usual.std() / max(own.std(), 1e-9)
        return np.asarray((1 - trust) * usual + trust * rescaled)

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

    def _having(self, column: str, word: str) -> Int[np.ndarray, " passages"]:
        quoted = " AND ".join(f'"{part}"' for part in re.findall(r"[^\W_]+", word) or [""])
        listed = self._store.value(
            "SELECT json_group_array(rowid) FROM (SELECT rowid FROM keywords WHERE keywords MATCH ? LIMIT ?)",
            f"{column}: ({quoted})",
            _COMMONEST + 1,
        )
        rows = np.fromstring(listed[1:-1], np.int64, sep=",")
        return rows[rows < len(self.polarity)] if len(rows) <= _COMMONEST else rows[:0]

    def fits(self, texts: Sequence[str], vectors: Embeddings) -> list[BestPassages]:
        """Finds each review's best passage for each text.

        Similarity is the cosine, plus an IDF-weighted bonus for keywords.
        """
        queries = _as_bytes(np.resize(vectors, (-(-len(texts) // 4) * 4, vectors.shape[1])))
        launched = [_keys(*chunk, *queries) for chunk in self._on_device]
        having, fits = functools.cache(self._having), []
        found = [[having("said", word) for word in wishes.keywords(text)] for text in texts]
        for number, (text, by_word) in enumerate(zip(texts, found, strict=True)):
            keys = np.concatenate([np.asarray(chunk)[number] for chunk in launched])[: len(self.polarity)]
            rarities = [np.log((len(keys) + 1) / (len(rows) + 0.5)) if len(rows) else 1.0 for rows in by_word]
            for rows, rarity in zip(by_word, rarities, strict=True):
                keys[rows] += round(_STEPS * _KEYWORD_WEIGHT * rarity / sum(rarities)) * _MOST_OF_A_REVIEW
            steps, places = np.divmod(np.maximum.reduceat(keys, self._starts), _MOST_OF_A_REVIEW)
            is_denied = np.zeros(len(keys), bool)
            for word in wishes.content_words(text):
                is_denied[having("denied", word)] = True
            best = self._starts + places
            fits.append(BestPassages(best, (steps / _STEPS).astype(np.float32), is_denied[best]))
        return fits
