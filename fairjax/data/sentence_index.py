"""Finds known sentences inside other texts, whatever their case, punctuation and pronouns."""

import collections
import re
from collections.abc import Iterable, Iterator

from fairjax.data.words import composed, listed

_PRONOUN = re.compile(r"\b(?:he|she|him|his|her|hers|himself|herself)\b")
SHORTEST = 5  # words. A shorter sentence could match by chance, so it must equal the whole text


def genderless_words(text: str) -> tuple[str, ...]:
    """Returns a text's words, ignoring case, punctuation and the gender of pronouns."""
    return tuple(listed(_PRONOUN.sub("they", composed(text.lower()))))


class SentenceIndex:
    """An index of entries, each of which is a text with one sentence per line."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._by_opening: dict[tuple[str, ...], list[tuple[tuple[str, ...], int]]] = collections.defaultdict(list)
        for number, entry in enumerate(entries):
            for words in filter(None, map(genderless_words, entry.split("\n"))):
                self._by_opening[words[:SHORTEST]].append((words, number))

    def found_in(self, text: str) -> Iterator[int]:
        """Yields the index of each entry that has a sentence in the text."""
        words = genderless_words(text)
        for start in range(max(1, len(words) - SHORTEST + 1)):
            candidates = self._by_opening.get(words[start : start + SHORTEST], ())
            yield from (number for sentence, number in candidates if words[start : start + len(sentence)] == sentence)
