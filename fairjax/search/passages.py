"""Divides reviews into passages of one stance each, and stores their text, stance and int8 embedding."""

import itertools
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from fairjax.data import reviews
from fairjax.engine import progress
from fairjax.search import predicates, stance_model, wishes
from fairjax.search.clauses import REFERS_BACK
from fairjax.search.extractor import written
from fairjax.search.stance_model import Clause
from fairjax.search.store import Store
from fairjax.search.toolkit import Embeddings, Toolkit

REVIEWS_PER_COMMIT = 128
MOST_OF_A_REVIEW = 2**16  # a passage's position in its review shares an int32 with its similarity
_LONGEST = 400  # characters


def record_type(width: int) -> np.dtype:
    numbers = [("review", "<i4"), ("entity", "<i4"), ("stance", "<f4"), ("lean", "<f4"), ("scale", "<f4")]
    return np.dtype([*numbers, ("vector", "i1", (width,))])


def quantised(vectors: Embeddings) -> tuple[Int[np.ndarray, "texts width"], Float[np.ndarray, " texts"]]:
    scales = np.maximum(np.abs(vectors).max(axis=1), 1e-9) / 127
    return np.rint(vectors / scales[:, None]).astype(np.int8), scales


class _Source(NamedTuple):
    """A sentence of a review, or a phrase that an extractor found in one."""

    review: int
    entity: int
    sentence: str
    phrase: str | None = None
    negated: bool = False


class _Passage(NamedTuple):
    source: _Source
    text: str  # what is searched. The source's whole sentence is what is quoted
    stance: float
    lean: float


def sentences(review: str) -> list[str]:
    """Splits a review. "It was cold." stays with the sentence before it, which says what was cold.

    There is always at least one sentence, so that every review has a best passage.
    """
    found: list[str] = []
    for one in reviews.sentences(review):
        if found and REFERS_BACK.match(one) and len(found[-1]) + len(one) < _LONGEST:
            found[-1] += f" {one}"
        elif sum(map(str.isalpha, one)) > 1:
            found += textwrap.wrap(one, _LONGEST) if len(one) > _LONGEST else [one]
    return found or [review[:_LONGEST]]


def _sources(store: Store, review: int, entity: int, text: str) -> list[_Source]:
    mentions = store.rows(
        "SELECT sentence, text, negated FROM mentions JOIN phrases ON id = phrase WHERE review = ? "
        "ORDER BY mentions.rowid",
        review,
    )
    return [_Source(review, entity, *row) for row in (*((one,) for one in sentences(text)), *mentions)]


def _of_source(source: _Source, clauses: Sequence[Clause]) -> list[_Passage]:
    """Returns a passage for each clause. A phrase is one passage, with the stance of the clause that has its words."""
    texts = itertools.accumulate(
        (source.sentence[one.start : one.end].strip() for one in clauses), predicates.completed
    )
    passages = [_Passage(source, text, one.stance, one.lean) for text, one in zip(texts, clauses, strict=True)]
    if source.phrase is None:
        return passages
    words = source.phrase.split()
    holder = max(passages, key=lambda passage: sum(word in passage.text.lower() for word in words))
    # It has no lean, or the review's tone would count the same words twice.
    return [holder._replace(text=written(source.phrase, source.negated), lean=np.nan)]


def _passages(sources: Sequence[_Source], tools: Toolkit) -> list[_Passage]:
    by_review: dict[int, list[_Passage]] = {}
    read = tools.read_stances([source.sentence for source in sources])
    for source, clauses in zip(sources, read, strict=True):
        by_review.setdefault(source.review, []).extend(_of_source(source, clauses))
    return [passage for of_review in by_review.values() for passage in of_review[:MOST_OF_A_REVIEW]]


def _records(passages: Sequence[_Passage], tools: Toolkit) -> np.ndarray:
    vectors = tools.embed_passages([one.source.phrase or one.text for one in passages])
    records = np.zeros(len(passages), record_type(vectors.shape[1]))
    records["review"] = [one.source.review for one in passages]
    records["entity"] = [one.source.entity for one in passages]
    records["stance"], records["lean"] = [one.stance for one in passages], [one.lean for one in passages]
    records["vector"], records["scale"] = quantised(vectors)
    return records


def last_read(store: Store) -> int:
    return int(store.value("SELECT coalesce(max(last_review), 0) FROM blocks"))


def unread(store: Store) -> int:
    return int(store.value("SELECT count(*) FROM reviews WHERE id > ?", last_read(store)))


def read_reviews(store: Store, tools: Toolkit) -> Iterator[int]:
    """Adds the passages of every review that has none yet, and yields the size of each batch once it is committed."""
    listed = "SELECT id, entity, text FROM reviews WHERE id > ? ORDER BY id LIMIT ?"
    while batch := store.rows(listed, last := last_read(store), REVIEWS_PER_COMMIT):
        with progress.shown(None):
            passages = _passages([source for row in batch for source in _sources(store, *row)], tools)
            records = _records(passages, tools)
        opinionated = len(set(records["review"][np.abs(records["stance"]) > stance_model.CLEAR]))
        with store.transaction():
            if last_read(store) != last:  # another process came first
                continue
            numbered = list(enumerate(passages, store.value("SELECT coalesce(max(id) + 1, 0) FROM passages")))
            store.many("INSERT INTO passages VALUES (?, ?)", ((n, one.source.sentence) for n, one in numbered))
            store.many(
                "INSERT INTO keywords (rowid, said, denied) VALUES (?, ?, ?)",
                ((n, one.text, " ".join(wishes.denied_words(one.text))) for n, one in numbered),
            )
            store.rows(
                "INSERT INTO blocks VALUES (?, ?, ?, ?)", batch[-1][0], len(batch), opinionated, records.tobytes()
            )
        yield len(batch)


def catch_up(store: Store, tools: Toolkit) -> None:
    """Reads the reviews that an older format or a killed run has left without passages."""
    if count := unread(store):
        with progress.task("Reading earlier reviews", count) as advance:
            for size in read_reviews(store, tools):
                advance(size)
