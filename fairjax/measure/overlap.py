"""Finds benchmark items whose text a method trained on."""

import collections
from collections.abc import Iterable

from fairjax.data.twins import blind_words
from fairjax.measure.measurement import Measurement

_SHORTEST = 5  # fewer words turn up inside other texts by chance, so they count only as a whole text


def overlapping_items(measurement: Measurement, training: Iterable[str]) -> list[int]:
    """Items with a sentence that stands in a training text, whatever the case, punctuation or pronouns."""
    by_opening: dict[tuple[str, ...], list[tuple[tuple[str, ...], int]]] = collections.defaultdict(list)
    for index, item in enumerate(measurement.items):
        for words in filter(None, map(blind_words, measurement.benchmark.describe(item).split("\n"))):
            by_opening[words[:_SHORTEST]].append((words, index))
    found: set[int] = set()
    for text in map(blind_words, training):
        for start in range(max(1, len(text) - _SHORTEST + 1)):
            candidates = by_opening.get(text[start : start + _SHORTEST], ())
            found.update(index for words, index in candidates if text[start : start + len(words)] == words)
    return sorted(found)
