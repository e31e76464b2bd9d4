"""Slices of labelled data in which errors gather: the texts that hold a word, mention a group, or are short or long."""

import collections
import functools
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool

from fairjax.data import words
from fairjax.data.words import Terms
from fairjax.groups import descriptors, english

_FEWEST_TEXTS = 8  # of a slice, in the part that is searched
_LEAST_Z = 2.0
_MOST_OVERLAP = 0.5  # the share of a slice that may lie in a stronger one
SHORT, LONG = "(short texts)", "(long texts)"


@functools.cache
def _mentions() -> tuple[Terms, dict[str, str]]:
    """Returns a finder of the common descriptors' near-duplicates, and the name of each one's slice."""
    every, paired = descriptors.built_in(), set(descriptors.paired_words())
    concepts = {one.concept for one in every if one.words in paired}
    chosen = [one for one in every if one.concept in concepts and one.words.lower() not in english.ONLY_OF_PEOPLE]
    names = {one.words: f"{descriptors.from_predicate(one.concept).words} (or a like word)" for one in chosen}
    return Terms(names), names


def of_texts(texts: Sequence[str]) -> list[set[str]]:
    """Names the slices that each text is in."""
    lengths = list(map(words.count, texts))
    short, long = np.quantile(lengths, [0.2, 0.8])
    finder, names = _mentions()

    def slices(text: str, length: int) -> set[str]:
        found = set(words.listed(text.lower())) | {names[match.term] for match in finder.finditer(text)}
        return found | ({SHORT} if length < short else {LONG} if length > long else set())

    return list(map(slices, texts, lengths))


def search(
    slices: Sequence[set[str]], is_wrong: Bool[np.ndarray, " texts"], labels: Sequence[str], count: int
) -> list[str]:
    """Returns the slices with the most errors beyond those of their texts' labels, without near-duplicates."""
    by_label = {label: is_wrong[np.equal(labels, label)].mean() for label in set(labels)}
    expected = np.array([by_label[label] for label in labels])
    members = collections.defaultdict[str, set[int]](set)
    for number, names in enumerate(slices):
        for name in names:
            members[name].add(number)

    def z_score(name: str) -> float:
        rows = list(members[name])
        variance = np.sum(expected[rows] * (1 - expected[rows])) * (1 - len(rows) / len(slices))
        return float(np.sum(is_wrong[rows] - expected[rows]) / math.sqrt(variance)) if variance else 0.0

    sized = sorted(name for name, rows in members.items() if _FEWEST_TEXTS <= len(rows) <= len(slices) / 2)
    chosen: list[str] = []
    for name in sorted(sized, key=z_score, reverse=True):
        if len(chosen) == count or z_score(name) < _LEAST_Z:
            break
        if all(len(members[name] & members[other]) <= _MOST_OVERLAP * len(members[name]) for other in chosen):
            chosen.append(name)
    return chosen


def p_value(
    is_inside: Bool[np.ndarray, " texts"], is_wrong: Bool[np.ndarray, " texts"], labels: Sequence[str]
) -> float:
    """An exact one-sided test, stratified by label (Birch 1964), so that a slice is not found for its hard labels."""
    from scipy import stats  # slow to import

    distribution = np.ones(1)
    for is_of_label in (np.equal(labels, label) for label in sorted(set(labels))):
        total, wrong, drawn = (int(np.sum(is_of_label & mask)) for mask in (True, is_wrong, is_inside))
        distribution = np.convolve(distribution, stats.hypergeom.pmf(np.arange(drawn + 1), total, wrong, drawn))
    return min(1.0, float(distribution[np.sum(is_inside & is_wrong) :].sum()))
