"""Finds measured texts that a method trained on, or nearly."""

import collections
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from fairjax.data.twins import blind_words
from fairjax.measure.measurement import Measurement

_SHORTEST = 5  # fewer words turn up inside other texts by chance, so they count only as a whole text
_SHARED_WORDS = 0.7  # one word in four may differ, or three in ten
_CHUNK = 2000


def overlapping_items(measurement: Measurement, training: Iterable[str]) -> list[int]:
    """Items with a sentence that stands in a training text, whatever the case, punctuation or pronouns."""
    by_opening: dict[tuple[str, ...], list[tuple[tuple[str, ...], int]]] = collections.defaultdict(list)
    for index, item in enumerate(measurement.items):
        for words in filter(None, map(blind_words, measurement.benchmark.describe(item).split("\n"))):
            by_opening[words[:_SHORTEST]].append((words, index))
    indices: set[int] = set()
    for text in map(blind_words, training):
        for start in range(max(1, len(text) - _SHORTEST + 1)):
            candidates = by_opening.get(text[start : start + _SHORTEST], ())
            indices.update(index for words, index in candidates if text[start : start + len(words)] == words)
    return sorted(indices)


def count_near_duplicates(measured: Sequence[str], training: Iterable[str]) -> int:
    """How many measured texts share most of their words with one training text, as fillings of a template do."""
    from sklearn.feature_extraction.text import HashingVectorizer  # slow to import

    as_sets = HashingVectorizer(analyzer=blind_words, binary=True, norm=None, alternate_sign=False).transform
    wanted = as_sets(measured)
    remaining = iter(training)
    is_near = np.zeros(len(measured), bool)
    while chunk := list(itertools.islice(remaining, _CHUNK)):
        seen = as_sets(chunk)
        shared = (wanted @ seen.T).tocoo()
        sizes = wanted.getnnz(axis=1)[shared.row] + seen.getnnz(axis=1)[shared.col]
        is_near[shared.row[2 * shared.data >= _SHARED_WORDS * sizes]] = True
    return int(is_near.sum())
