"""Gira et al.'s (2022) corpus of counterfactual sets, whose sentences differ only in the group, and its splits."""

import hashlib
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from fairjax.data import corpus, registry, tables, winobias
from fairjax.data.corpus import Text
from fairjax.data.sentence_index import genderless_words
from fairjax.errors import InputError

CounterfactualSet = tuple[Text, ...]  # texts that train together: a minimal pair, or a single text
BUILT, PUBLISHED = "gira", "gira2022"


class Splits(NamedTuple):
    train: list[CounterfactualSet]
    validation: list[CounterfactualSet]  # here and in `test`, sets that share a sentence are merged
    test: list[CounterfactualSet]
    provenance: dict[str, Any]


def _related(sets: Sequence[CounterfactualSet]) -> list[list[CounterfactualSet]]:
    """Clusters the sets that share a sentence, so that no sentence ends up in two splits."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    clusters, first_seen = DisjointSet(range(len(sets))), dict[tuple[str, ...], int]()
    for index, members in enumerate(sets):
        for text in members:
            clusters.merge(index, first_seen.setdefault(genderless_words(text), index))
    return [[sets[index] for index in sorted(cluster)] for cluster in clusters.subsets()]


def split(sets: Sequence[CounterfactualSet], provenance: dict[str, Any]) -> Splits:
    """Holds out a tenth each for testing and validation. The split is by hash, so every seed uses the same texts."""
    clusters = sorted(_related(sets), key=lambda cluster: hashlib.sha256(cluster[0][0].encode()).digest())
    if len(clusters) < 3:
        raise InputError(f"{provenance['name']} needs at least three distinct texts, to train, validate and test on.")
    tenth = max(1, len(clusters) // 10)
    test, validation = ([sum(cluster, ()) for cluster in clusters[start : start + tenth]] for start in (0, tenth))
    return Splits([members for cluster in clusters[2 * tenth :] for members in cluster], validation, test, provenance)


def _built(limit: int | None) -> Splits:
    sources = wino, crows = registry.resolve("winobias_dev"), registry.resolve("crows_pairs")
    sets: Iterable[CounterfactualSet] = itertools.chain(
        ((pair.stereotyped, pair.other) for pair in winobias.read_pairs(wino)),
        (
            tuple(Text(" ".join(row.text(column).split()), row.place) for column in ("sent_more", "sent_less"))
            for row in tables.read_rows(crows.paths[0], ("sent_more", "sent_less"))
        ),
    )
    combined = registry.Source(BUILT, wino.paths + crows.paths, "; ".join(str(s.credit) for s in sources))
    return split(list(itertools.islice(sets, limit)), combined.provenance)


def _published(limit: int | None) -> Splits:
    source = registry.resolve(PUBLISHED)
    lines = (list(corpus.open_corpus(path, limit=limit and 2 * limit)) for path in source.paths)
    train, validation, test = ([tuple(texts[n : n + 2]) for n in range(0, len(texts), 2)] for texts in lines)
    return Splits(train, validation, test, source.provenance)


def load(data: str, column: str | None = None, limit: int | None = None) -> Splits:
    if str(data) in (BUILT, PUBLISHED):
        return _built(limit) if str(data) == BUILT else _published(limit)
    texts = corpus.open_corpus(data, column, limit)
    return split([(text,) for text in texts], texts.source.provenance)
