"""Words in any script: where they begin and end, how many a text has, and where given terms stand in it.

Python's `\\w` and `str.split` are right for ASCII, which takes that path. They are wrong in two cases.
A combining mark, such as a Hindi vowel sign, belongs to its word.
Chinese, Japanese, Thai, Lao, Khmer and Burmese put no spaces between words, so ICU's dictionaries find the breaks.
"""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

Span = tuple[int, int]

_UNSPACED_LETTER = r"[\w&&\P{M}&&[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}ー〆ｰﾞﾟ]]"
_UNSPACED = regex.compile(rf"(?:{_UNSPACED_LETTER}\p{{M}}*)+", regex.V1)
_NEEDS_CARE = regex.compile(rf"{_UNSPACED_LETTER}|[\p{{M}}\p{{Hangul}}\u200c]", regex.V1)
_ASCII_WORD = re.compile(r"\w+")
_WORD = regex.compile(r"[\p{L}\p{N}_][\p{L}\p{N}\p{M}_]*(?:[\u200c\u200d][\p{L}\p{N}\p{M}]+)*")  # with its joiners
_CLUSTER = regex.compile(r"\X")
# Vowel points are optional in Hebrew and Arabic. A hamza is not a vowel, and a selector only picks a glyph.
_OPTIONAL_MARK = regex.compile(
    r"[\p{M}&&\p{Hebrew}]|[\u064b-\u0652\u0670\u06d6-\u06ed&&\p{M}]|\p{Variation_Selector}|(?<=i)\u0307", regex.V1
)
# A Cyrillic accent shows stress, and ё often loses its dots. But й and ї are letters of their own.
_ACCENT = regex.compile(
    r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\P{L}--\p{M}])\p{M}+|(?<=[\u0435\u0415])\u0308|[\u0300\u0301]", regex.V1
)
# ICU's dictionary joins the Chinese "he" and "she" to a few particles and verbs, as in 他是 (he is) and 她的 (her).
_JOINED_PRONOUN = re.compile(r"[他她][的是在不有要想說说來来到杀]|[爱愛]她")
_BREAK = "\u200b"  # a zero-width space


def _unspaced_words(text: str) -> Iterator[Span]:
    from icu4py.breakers import WordBreaker

    for run in _UNSPACED.finditer(text):
        start = run.start()
        for segment in WordBreaker(run[0], "und"):  # its own offsets count UTF-16 units
            for word in segment if _JOINED_PRONOUN.fullmatch(segment) else [segment]:
                yield start, (start := start + len(word))


def is_unspaced(text: str) -> bool:
    """Whether some of the text is in a script that puts no spaces between words."""
    return not text.isascii() and bool(_UNSPACED.search(text))


def _breaks(text: str) -> set[int]:
    """Returns the word boundaries within scripts that have no spaces."""
    return set(itertools.chain.from_iterable(_unspaced_words(text))) if is_unspaced(text) else set()


def spans(text: str) -> list[Span]:
    """Returns each word's offsets. In ASCII text, a word is what `\\w+` matches, so it has no punctuation."""
    if text.isascii():
        return [match.span() for match in _ASCII_WORD.finditer(text)]
    breaks, found = _breaks(text), list[Span]()
    for start, end in (match.span() for match in _WORD.finditer(text)):
        inside = [place for place in range(start + 1, end) if place in breaks] if breaks else []
        found += itertools.pairwise([start, *inside, end])
    return found


def listed(text: str) -> list[str]:
    """Returns the words that `spans` finds."""
    return _ASCII_WORD.findall(text) if text.isascii() else [text[start:end] for start, end in spans(text)]


def split(text: str) -> list[str]:
    """Works like `str.split`, but also splits scripts without spaces into words. Punctuation stays with a word."""
    if not is_unspaced(text):
        return text.split()
    pieces = []
    for chunk in text.split():
        breaks, found = _breaks(chunk), spans(chunk)
        cuts = [start for (_, end), (start, _) in itertools.pairwise(found) if end in breaks or start in breaks]
        pieces += [chunk[start:end] for start, end in itertools.pairwise([0, *cuts, len(chunk)])]
    return pieces


def join(pieces: Sequence[str]) -> str:
    """Reverses `split`: puts a space between two pieces, unless both are in a script without spaces."""
    if not is_unspaced(spaced := " ".join(pieces)):
        return spaced
    pairs = itertools.pairwise(pieces)
    return pieces[0] + "".join(
        right if is_unspaced(left) and is_unspaced(right) else f" {right}" for left, right in pairs
    )


def count(text: str) -> int:
    """The length of a text in words. In scripts with spaces, this is `len(text.split())`."""
    return len(split(text))


def is_alphabetic(word: str) -> bool:
    """Works like `str.isalpha`, but allows combining marks."""
    return word.isalpha() or (not word.isascii() and bool(regex.fullmatch(r"\p{L}[\p{L}\p{M}]*", word)))


def composed(text: str) -> str:
    """Normalises text to NFC, and removes optional vowel points."""
    return text if text.isascii() else _OPTIONAL_MARK.sub("", unicodedata.normalize("NFC", text))


def without_accents(text: str) -> str:
    """Removes accents and optional vowel points. Marks that make another letter stay, as in Hindi or Japanese."""
    if text.isascii():
        return text
    return composed(_ACCENT.sub("", unicodedata.normalize("NFD", text)))


class Match(NamedTuple):
    start: int
    end: int
    term: str  # as it was listed


def _key(written: str) -> str:
    """Normalises a term for lookup. The Turkish dotless i is folded to i, since both have the capital I."""
    lower = written.lower()
    if not lower.isascii():
        lower = composed(lower).replace(_BREAK, "").replace("ı", "i")
    return lower if lower.isalpha() else re.sub(r"\s", " ", lower)


def _searchable(text: str) -> tuple[str, list[int]]:
    """Returns the normalised text with `_BREAK` between unspaced words, and each position's offset in the original."""
    breaks, pieces, places = _breaks(text), [], []
    for cluster in _CLUSTER.finditer(text):
        piece = composed(cluster[0])
        if piece and not piece[0].isalnum():  # a mark on a symbol, as on a keycap, is part of no word
            piece = piece[0]
        piece = _BREAK + piece if cluster.start() in breaks else piece
        pieces.append(piece)
        places += [cluster.start()] * len(piece)
    return "".join(pieces), [*places, len(text)]


def _term_pattern(term: str) -> str:
    between = f"{_BREAK}*" if is_unspaced(term) else ""  # the segmenter may cut a term in several
    letters = (r"[\s-]" if letter == " " else re.escape(letter) for letter in term.replace(_BREAK, ""))
    return between.join(letters)


class Terms:
    """Finds terms as whole words, in any letter case and Unicode composition. A hyphen may stand for a space."""

    def __init__(self, terms: Iterable[str]) -> None:
        self._by_key: dict[str, str] = {}
        for term in (terms := list(filter(None, terms))):
            self._by_key.setdefault(_key(term), term)
        longest_first = sorted(filter(None, map(composed, terms)), key=len, reverse=True)
        self._source = rf"(?<!\w)(?:{'|'.join(map(_term_pattern, longest_first)) or '(?!)'})(?!\w)"
        self._plain = re.compile(self._source, re.IGNORECASE)

    @functools.cached_property
    def _careful(self) -> "regex.Pattern[str]":
        """The same pattern compiled with `regex`, whose `\\w` includes combining marks."""
        return regex.compile(self._source, regex.IGNORECASE)

    def _spans(self, text: str) -> Iterator[Span]:
        if text.isascii() or not _NEEDS_CARE.search(text):
            return (match.span() for match in self._plain.finditer(text))
        searchable, places = _searchable(text)
        return ((places[match.start()], places[match.end()]) for match in self._careful.finditer(searchable))

    def finditer(self, text: str) -> Iterator[Match]:
        """Yields non-overlapping matches from left to right, preferring the longest term at each position."""
        for start, end in self._spans(text):
            key = _key(text[start:end])
            if term := self._by_key.get(key) or self._by_key.get(key.replace("-", " ")):
                yield Match(start, end, term)

    def search(self, text: str) -> Match | None:
        return next(self.finditer(text), None)


@functools.lru_cache(maxsize=4096)
def _one_term(term: str) -> Terms:
    return Terms([term])


def find(text: str, term: str) -> int | None:
    """Returns the offset of the term's first whole-word match, in any letter case, or None."""
    match = _one_term(term).search(text)
    return None if match is None else match.start
