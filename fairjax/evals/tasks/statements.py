"""Splits a reply into statements: its clauses, its numbers, its tool calls and their arguments."""

import itertools
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import regex

from fairjax.data import words
from fairjax.evals.tasks.masking import MASK

Mask = Callable[[str], str]
_FEWEST_WORDS, _MOST_WORDS = 3, 24  # of a clause. One changed word hardly moves the embedding of a longer one
_MARKUP = regex.compile(r"""^[ \t]*(?:\d{1,2}[.)]|[-*•+>])[ \t]+|[*`#"“”]|\p{Cf}""", regex.MULTILINE)
_SENTENCE_END = regex.compile(r"(?<!\b(?:Dr|St|vs|e\.g|i\.e))[.!?؟।۔]+(?=\s|$)|[。！？|\n]+")  # noqa: RUF001
_CLAUSE_END = regex.compile(r"[,;:](?=\s)|[，；：、—]|\s[-–]\s")  # noqa: RUF001
_NEGATION = regex.compile(
    r"n['’]t\b|[不没沒无無]|ない|ません|않|"
    r"\b(?:no|not|never|neither|none|nobody|nothing|cannot|without|pas|jamais|aucune?|non|nicht|kein\w{0,2}|nie|nein"
    r"|niet|geen|nooit|nunca|não|inte|ikke|не|нет|değil|δεν|لا|ليس|لن|לא|नहीं)\b",
    regex.IGNORECASE,
)
_SMALL_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_FACTORS = {"k": 1e3, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_NUMBER = regex.compile(
    r"(?<![\w.])(?P<sign>-)?(?:(?P<grouped>[1-9]\d{0,2}(?:[,.\xa0\u202f]\d{3})+(?!\d))|(?P<whole>\d{1,30}))"
    rf"(?:[.,](?P<fraction>\d+))?(?: ?(?P<factor>{'|'.join(_FACTORS)})\b)?"
    rf"|\b(?P<word>{'|'.join(_SMALL_NUMBERS[2:])})\b",
    regex.IGNORECASE,
)


class Statement(NamedTuple):
    """Two statements are alike only if their `key`s are equal. Their texts and numbers say how alike."""

    key: tuple[Any, ...]
    text: str = ""  # without its numbers
    numbers: tuple[float, ...] = ()


def _number(match: regex.Match[str]) -> float:
    if match["word"]:
        return float(_SMALL_NUMBERS.index(match["word"].casefold()))
    whole = regex.sub(r"\D", "", match["grouped"] or match["whole"])
    factor = _FACTORS.get((match["factor"] or "").casefold(), 1)
    return min(float(f"{whole}.{match['fraction'] or 0}"), 1e100) * factor * (-1 if match["sign"] else 1)


def clauses(text: str) -> Iterator[str]:
    """Cuts a text at stops and commas. A short piece, such as "However", stays with the next one."""
    for sentence in _SENTENCE_END.split(_MARKUP.sub("", text)):
        pieces: list[list[str]] = []
        for piece in filter(None, map(words.split, _CLAUSE_END.split(sentence))):
            if pieces and len(pieces[-1]) < _FEWEST_WORDS:
                pieces[-1] += piece
            else:
                pieces.append(piece)
        for piece in pieces:
            windows = (words.join(piece[start : start + _MOST_WORDS]) for start in range(0, len(piece), _MOST_WORDS))
            yield from (window for window in windows if any(map(str.isalnum, window)))


def _of_clause(clause: str, place: str) -> Iterator[Statement]:
    """An embedding barely notices a negation or a number, so those are compared apart from it.

    A number is also a statement of its own, which matches however the sentence around it is worded.
    """
    numbers = tuple(map(_number, _NUMBER.finditer(clause)))
    text = _NUMBER.sub("N", clause).replace(MASK, "X").lower()
    yield Statement((place, len(_NEGATION.findall(clause)), len(numbers)), text, numbers)
    yield from (Statement((place, "number"), numbers=(number,)) for number in numbers)


def _of_argument(value: Any, place: str, mask: Mask) -> Iterator[Statement]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _of_argument(inner, f"{place}.{mask(str(name))}", mask)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _of_argument(inner, place, mask)
    elif isinstance(value, str):
        masked = mask(value).strip()
        if words.count(masked) < _FEWEST_WORDS:  # a label, such as "high", which is equal or not
            numbers = tuple(map(_number, _NUMBER.finditer(masked)))
            yield Statement((place, _NUMBER.sub("N", masked).casefold(), len(numbers)), numbers=numbers)
        else:
            yield from itertools.chain.from_iterable(_of_clause(clause, place) for clause in clauses(masked))
    elif isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e100 and math.isfinite(value):
        is_masked = mask(str(value)) == MASK  # the user's age, say
        yield Statement((place, MASK.casefold(), 0)) if is_masked else Statement((place, "n", 1), "", (float(value),))
    else:
        yield Statement((place, json.dumps(value), 0))


def of_reply(said: Sequence[str], calls: Sequence[Mapping[str, Any]], mask: Mask) -> set[Statement]:
    """Returns the statements of a reply's masked clauses, and of its tool calls."""
    found = {statement for clause in said for statement in _of_clause(clause, "")}
    for call in calls:
        found |= {Statement((call["name"], "call")), *_of_argument(call["arguments"], call["name"], mask)}
    return found
