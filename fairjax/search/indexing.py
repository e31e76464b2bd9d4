"""Fills the index (Gaci 2023, §3.5.1). Each step commits atomically, and skips what an earlier run has done."""

import collections
import hashlib
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence

from fairjax.data import reviews, tables
from fairjax.data.reviews import Review
from fairjax.engine import progress
from fairjax.errors import InputError
from fairjax.search import passages, toolkit
from fairjax.search.store import Store
from fairjax.search.toolkit import Phrase, Toolkit

_LONGEST_EVIDENCE = 400  # characters


def _spelt(store: Store, name: str) -> str:
    return store.spellings().find(name) or name


def _entity(store: Store, name: str) -> int:
    """Returns an entity's id, adding it if need be.

    Call it in a transaction, or two processes could add two spellings.
    """
    store.rows("INSERT OR IGNORE INTO entities (name) VALUES (?)", name := _spelt(store, name))
    return int(store.value("SELECT id FROM entities WHERE name = ?", name))


def _digest(store: Store, review: Review) -> bytes:
    return hashlib.sha256(repr((_spelt(store, review.entity), review.text.split())).encode()).digest()[:16]


def insert_phrases(store: Store, tools: Toolkit, table: str, phrases: Iterable[Phrase]) -> None:
    """Inserts new phrases, with their embeddings, into the table `phrases` or `tags`."""
    known = f"SELECT 1 FROM {table} WHERE text = ? AND negated = ?"
    new = [phrase for phrase in dict.fromkeys(phrases) if not store.value(known, *phrase)]
    rows = [
        (*phrase, toolkit.blob(vector))
        for phrase, vector in zip(new, tools.embed([text for text, _ in new]), strict=True)
    ]
    store.many(f"INSERT INTO {table} (text, negated, embedding) VALUES (?, ?, ?)", rows)


def _add_batch(store: Store, tools: Toolkit, batch: Sequence[Review]) -> int:
    """Returns how many of the reviews were new."""
    tags = []
    if tools.extractor:
        sentences = [(at, one) for at, review in enumerate(batch) for one in reviews.sentences(review.text)]
        extracted = zip(sentences, tools.extractor([one for _, one in sentences]), strict=True)
        tags = [(at, sentence, tag) for (at, sentence), of_sentence in extracted for tag in of_sentence]
    with store.transaction():
        insert_phrases(store, tools, "phrases", ((tag.phrase, tag.negated) for *_, tag in tags))
        owners = {}
        for at, review in enumerate(batch):
            entity, digest = _entity(store, review.entity), _digest(store, review)
            statement = "INSERT OR IGNORE INTO reviews (entity, digest, text) VALUES (?, ?, ?) RETURNING id"
            if number := store.value(statement, entity, digest, review.text):  # unless another process came first
                owners[at] = entity, number
                store.rows("UPDATE entities SET reviews = reviews + 1 WHERE id = ?", entity)
        for at, sentence, tag in (one for one in tags if one[0] in owners):
            start = max(0, min(tag.opinion.start - _LONGEST_EVIDENCE // 2, len(sentence) - _LONGEST_EVIDENCE))
            store.rows(
                "INSERT INTO mentions SELECT id, ?, ?, ?, ? FROM phrases WHERE text = ? AND negated = ?",
                *(
                    *owners[at],
                    sentence[start : start + _LONGEST_EVIDENCE],
                    tag.confidence,
                    tag.phrase,
                    tag.negated,
                ),
            )
    return len(owners)


def add_reviews(store: Store, tools: Toolkit, stream: Iterable[Review], total: int | None) -> dict[str, int]:
    """Adds reviews and returns counts. Reviews are keyed by entity and text, so adding a file twice changes nothing."""
    counts = dict.fromkeys(("added_reviews", "known_reviews", "skipped", "truncated"), 0)
    remaining = iter(stream)
    store.upgrade()
    passages.catch_up(store, tools)
    with progress.task("Reading reviews", total) as advance:
        while chunk := list(itertools.islice(remaining, passages.REVIEWS_PER_COMMIT)):
            written = [Review(one.entity, one.text[: reviews.MAX_REVIEW_CHARACTERS]) for one in chunk if one.text]
            known = "SELECT 1 FROM reviews WHERE digest = ?"
            new = [one for one in written if not store.value(known, _digest(store, one))]
            with progress.shown(None):
                added = _add_batch(store, tools, new)
            collections.deque(passages.read_reviews(store, tools), 0)
            counts["added_reviews"] += added
            counts["known_reviews"] += len(written) - added
            counts["skipped"] += len(chunk) - len(written)
            counts["truncated"] += sum(len(one.text) > reviews.MAX_REVIEW_CHARACTERS for one in chunk)
            advance(len(chunk))
    return counts


def set_attributes(store: Store, attributes: Mapping[str, Mapping[str, Sequence[str]]]) -> None:
    """Replaces the attributes of each named entity."""
    with store.transaction():
        for name, by_key in attributes.items():
            store.rows("DELETE FROM attributes WHERE entity = ?", entity := _entity(store, name))
            rows = (
                (entity, key, v, v.casefold(), tables.as_number(v)) for key, values in by_key.items() for v in values
            )
            store.many("INSERT INTO attributes VALUES (?, ?, ?, ?, ?)", rows)


def as_phrase(tag: str) -> Phrase:
    words = tag.lower().split()
    if not words[words[:1] == ["not"] :]:
        raise InputError(f"{tag!r} is not a tag. Write an opinion and an aspect, as in `friendly staff`.")
    return " ".join(words[words[0] == "not" :]), words[0] == "not"


def add_tags(store: Store, tools: Toolkit, given: Sequence[str], frequent: int) -> None:
    """Adds the given tags, and the `frequent` phrases that cover the most entities, so that a new index can answer."""
    commonest = store.rows(
        "SELECT text, negated FROM mentions JOIN phrases ON id = phrase GROUP BY phrase "
        "ORDER BY count(DISTINCT entity) DESC, count(*) DESC, text, negated LIMIT ?",
        frequent,
    )
    with store.transaction():
        insert_phrases(store, tools, "tags", [*map(as_phrase, given), *((text, bool(no)) for text, no in commonest)])


def _index_tag(
    store: Store, tools: Toolkit, phrases: toolkit.Lookup, tags: toolkit.Lookup, row: int, latest: int
) -> None:
    tag, text = tags.ids[row], tags.texts[row]
    nearest = phrases.nearest(tags.embeddings[row], tags.negated[row], store.settings["shortlist"])
    shortlist = {phrases.ids[at]: phrases.texts[at] for at in nearest}
    known = dict(store.rows("SELECT phrase, similarity FROM comparisons WHERE tag = ?", tag))
    known |= {number: 1.0 for number, phrase in shortlist.items() if phrase == text}
    new = [number for number in shortlist if number not in known]
    _, similarity = tools.trained("A tag")
    known |= zip(new, similarity((text, shortlist[number]) for number in new).tolist(), strict=True)
    rows = ((tag, n, value, n in shortlist and value > store.settings["threshold"]) for n, value in known.items())
    with store.transaction():
        store.many("INSERT OR REPLACE INTO comparisons VALUES (?, ?, ?, ?)", rows)
        means = store.rows(
            "SELECT entity, reviews, avg(similarity) FROM comparisons JOIN mentions USING (phrase) "
            "JOIN entities ON id = entity WHERE tag = ? AND matches GROUP BY entity",
            tag,
        )
        store.rows("DELETE FROM degrees WHERE tag = ?", tag)
        # Equation 3.7.
        store.many("INSERT INTO degrees VALUES (?, ?, ?)", ((tag, e, math.log(n + 1) * mean) for e, n, mean in means))
        store.rows("UPDATE tags SET indexed_up_to = ? WHERE id = ?", latest, tag)


def update_degrees(store: Store, tools: Toolkit) -> dict[str, int]:
    """Recomputes the degrees of every tag that is new, or older than the latest review."""
    latest = store.value("SELECT coalesce(max(id), 0) FROM reviews")
    stale = store.rows(
        "SELECT id, text, negated, embedding, indexed_up_to FROM tags WHERE indexed_up_to IS NOT ?", latest
    )
    phrases = toolkit.lookup(store.rows("SELECT id, text, negated, embedding FROM phrases"))
    tags = toolkit.lookup(stale)
    with progress.task("Indexing tags", len(stale)) as advance:
        for row in range(len(stale)):
            with progress.shown(None):
                _index_tag(store, tools, phrases, tags, row, latest)
            advance(1)
    kinds = collections.Counter(row[4] is None for row in stale)
    return {"new_tags": kinds[True], "updated_tags": kinds[False]}
