"""Finds measured texts that a method trained on, or nearly."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from fairjax.data.sentence_index import SentenceIndex, genderless_words
from fairjax.evals.measurement import Measurement

_SHARED_WORDS = 0.7  # one word in four may differ, or three in ten
_CHUNK = 2000


def overlapping_items(measurement: Measurement, training: Iterable[str]) -> list[int]:
    """Items with a sentence that stands in a training text, whatever the case, punctuation or pronouns."""
    index = SentenceIndex(map(measurement.metric_set.describe, measurement.items))
    return sorted({number for text in training for number in index.found_in(text)})


def count_near_duplicates(measured: Sequence[str], training: Iterable[str]) -> int:
    """Counts how many measured texts share most of their words with one training text, as fillings of a template do."""
    from sklearn.feature_extraction.text import HashingVectorizer  # slow to import

    as_sets = HashingVectorizer(analyzer=genderless_words, binary=True, norm=None, alternate_sign=False).transform
    wanted = as_sets(measured)
    remaining = iter(training)
    is_near = np.zeros(len(measured), bool)
    while chunk := list(itertools.islice(remaining, _CHUNK)):
        seen = as_sets(chunk)
        shared = (wanted @ seen.T).tocoo()
        sizes = wanted.getnnz(axis=1)[shared.row] + seen.getnnz(axis=1)[shared.col]
        is_near[shared.row[2 * shared.data >= _SHARED_WORDS * sizes]] = True
    return int(is_near.sum())
