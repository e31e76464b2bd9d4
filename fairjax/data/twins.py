"""Gira et al.'s (2022) corpus: sentences in twins that differ only in the group, and its splits."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from fairjax.data import corpus, registry, tables, winobias, words
from fairjax.data.corpus import Text
from fairjax.errors import InputError

Family = tuple[Text, ...]  # texts that train together: twins, or one text alone
BUILT, PUBLISHED = "gira", "gira2022"
_PRONOUN = re.compile(r"\b(?:he|she|him|his|her|hers|himself|herself)\b")


class Splits(NamedTuple):
    train: list[Family]
    validation: list[Family]  # here a family is all the texts that are related
    test: list[Family]
    provenance: dict[str, Any]


def blind_words(text: str) -> tuple[str, ...]:
    """The words of a text, whatever their case, punctuation and the gender of its pronouns."""
    return tuple(words.listed(_PRONOUN.sub("they", words.composed(text.lower()))))


def _related(families: Sequence[Family]) -> list[list[Family]]:
    """Joins families that share a sentence, so that no split holds a copy of another's."""
    parents = list(range(len(families)))

    def root(index: int) -> int:
        while parents[index] != index:
            index = parents[index]
        return index

    first_seen: dict[tuple[str, ...], int] = {}
    for index, family in enumerate(families):
        for text in family:
            parents[root(index)] = root(first_seen.setdefault(blind_words(text), index))
    clusters: dict[int, list[Family]] = {}
    for index, family in enumerate(families):
        clusters.setdefault(root(index), []).append(family)
    return list(clusters.values())


def split(families: Sequence[Family], provenance: dict[str, Any]) -> Splits:
    """A tenth each for testing and validation, by hash, so that every seed is measured on the same texts."""
    clusters = sorted(_related(families), key=lambda cluster: hashlib.sha256(cluster[0][0].encode()).digest())
    if len(clusters) < 3:
        raise InputError(f"{provenance['name']} needs at least three distinct texts, to train, validate and test on.")
    tenth = max(1, len(clusters) // 10)
    test, validation = ([sum(cluster, ()) for cluster in clusters[start : start + tenth]] for start in (0, tenth))
    return Splits([family for cluster in clusters[2 * tenth :] for family in cluster], validation, test, provenance)


def _built(limit: int | None) -> Splits:
    sources = wino, crows = registry.resolve("winobias_dev"), registry.resolve("crows_pairs")
    families: Iterable[Family] = itertools.chain(
        ((pair.stereotyped, pair.other) for pair in winobias.read_pairs(wino)),
        (
            tuple(Text(" ".join(row.text(column).split()), row.place) for column in ("sent_more", "sent_less"))
            for row in tables.read_rows(crows.paths[0], ("sent_more", "sent_less"))
        ),
    )
    combined = registry.Source(BUILT, wino.paths + crows.paths, "; ".join(str(s.credit) for s in sources))
    return split(list(itertools.islice(families, limit)), combined.provenance)


def _published(limit: int | None) -> Splits:
    source = registry.resolve(PUBLISHED)
    lines = (list(corpus.open_corpus(path, limit=limit and 2 * limit)) for path in source.paths)
    train, validation, test = ([tuple(texts[n : n + 2]) for n in range(0, len(texts), 2)] for texts in lines)
    return Splits(train, validation, test, source.provenance)


def load(data: str, column: str | None = None, limit: int | None = None) -> Splits:
    if data in (BUILT, PUBLISHED):
        return _built(limit) if data == BUILT else _published(limit)
    texts = corpus.open_corpus(data, column, limit)
    return split([(text,) for text in texts], texts.source.provenance)
