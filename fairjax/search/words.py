"""Splits raw text into words with offsets, and aligns words with an encoder's tokens."""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fairjax.data.corpus import Text
from fairjax.engine import packing
from fairjax.models.model import Model
from fairjax.scoring.encoding import TextTokenizer

# As the Penn Treebank splits them, and so the labelled data: `was` + `n't`.
_WORD = re.compile(
    r"\w+?(?=n['’]t\b)|n['’]t\b|(?<=\w)['’](?:s|m|d|ll|re|ve)\b|\w+(?:(?:-|(?<=\d)[.,:](?=\d))\w+)*|\S", re.I
)
_LONGEST_WORD = 40  # characters; the rest of a longer one is not read


class Encoded(NamedTuple):
    ids: tuple[int, ...]
    owners: tuple[int, ...]  # each token's word; -1 for a special token

    @property
    def piece(self) -> packing.Piece:
        return packing.Piece(self.ids)

    @property
    def firsts(self) -> list[int]:
        """The position of each word's first token."""
        return [at for at, word in enumerate(self.owners) if word >= 0 and self.owners[at - 1] != word]


def split(text: str) -> list[tuple[int, int]]:
    """Returns each word's offsets, skipping invisible characters."""
    return [match.span() for match in _WORD.finditer(text) if match[0].isprintable()]


def encode(model: Model, sentences: Iterable[tuple[Sequence[str], str]], limit: int | None = None) -> Iterator[Encoded]:
    """Tokenises sentences, each given as its words and location.

    A word that the tokeniser drops becomes a full stop.
    """
    backend = model.tokenizer.backend

    def readable(word: str) -> str:
        word = word[:_LONGEST_WORD].replace("’", "'")
        plain = word.isascii() and word.isprintable()
        return word if plain or backend.encode(word, add_special_tokens=False).ids else "."

    to_encode, to_align = itertools.tee(([*map(readable, words)], place) for words, place in sentences)
    encoded = TextTokenizer(model, limit=limit)(Text(" ".join(words), place) for words, place in to_encode)
    for (words, _), tokens in zip(to_align, encoded, strict=True):
        ends = list(itertools.accumulate(len(word) + 1 for word in words))
        # By its last character, since some tokenisers count a word's leading space as part of it.
        owners = (bisect.bisect_right(ends, end) for _, end in tokens.offsets)
        yield Encoded(
            tokens.ids,
            tuple(-1 if sequence is None else word for sequence, word in zip(tokens.sequences, owners, strict=True)),
        )


def windows(model: Model, text: str) -> Iterator[list[tuple[int, int]]]:
    """Splits a text's words into windows that fit the model, by halving."""
    pending = [split(text)]
    while pending:
        words = pending.pop()
        size = sum(min(4 * _LONGEST_WORD, len(text[start:end].encode())) + 1 for start, end in words)
        room = min(model.architecture.max_length, 256) - model.tokenizer.special_count()
        if size > room and len(words) > 1 and (len(words) > room or _tokens(model, text, words) > room):
            pending += [words[len(words) // 2 :], words[: len(words) // 2]]
        elif words:
            yield words


def _tokens(model: Model, text: str, words: Sequence[tuple[int, int]]) -> int:
    (encoded,) = encode(model, [([text[start:end] for start, end in words], "")], limit=2**30)
    return len(encoded.ids) - model.tokenizer.special_count()
