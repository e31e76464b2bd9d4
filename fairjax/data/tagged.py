"""Sentences with BIO labels, from CoNLL-style and ASTE files, and opinion-aspect pairs to judge."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fairjax.data import tables, text
from fairjax.data.reading import Part
from fairjax.errors import InputError

ASPECT, OPINION = "AS", "OP"
_EXPECTED = "expected a token and then O, B-type or I-type"
_BIO = re.compile(r"O|[BI](-\S+)?")


class Extent(NamedTuple):
    """A span of words from `start` up to, but not including, `end`."""

    start: int
    end: int
    kind: str


class Tagged(NamedTuple):
    words: tuple[str, ...]
    labels: tuple[str, ...]
    place: str
    pairs: frozenset[tuple[Extent, Extent]] = frozenset()  # (opinion, aspect), where the file gives them
    repaired: int = 0


class Question(NamedTuple):
    """A labelled example for pairing: whether the sentence gives this opinion about this aspect."""

    words: tuple[str, ...]
    phrase: str
    readings: tuple[tuple[Extent, Extent], ...]  # each (opinion, aspect) of the sentence that spells the phrase
    label: bool
    place: str


def extents(labels: Sequence[str]) -> list[Extent]:
    """Decodes BIO labels into spans. An `I` that does not continue a span is ignored."""
    spans: list[Extent] = []
    for index, label in enumerate(labels):
        if label[0] == "B":
            spans.append(Extent(index, index + 1, label[2:]))
        elif label[0] == "I" and spans and spans[-1][1:] == (index, label[2:]):
            spans[-1] = spans[-1]._replace(end=index + 1)
    return spans


def _conll(path: Path, repair: bool) -> Iterator[Tagged]:
    rows: list[tuple[int, list[str]]] = []
    lines = ((number, line.strip().strip("\x1a")) for number, line in enumerate(text.raw_lines(path), 1))
    blocks = [rows]
    for number, line in lines:
        if (
            line
            and not line.startswith("-DOCSTART-")
            and not (line.startswith("# ") and not _BIO.fullmatch(line.split()[-1]))
        ):
            rows.append((number, line.split("\t") if "\t" in line else line.split()))
        elif rows:
            blocks.append(rows := [])
    # With two columns, a token may hold spaces. With more, those between the first and the last are features.
    two_columns = any(len(cells) == 2 for block in blocks for _, cells in block)
    for block in filter(None, blocks):
        for number, cells in block:
            if len(cells) < 2:
                raise InputError(f"{path}, line {number}: {_EXPECTED}, not {cells[0]!r:.40}.")
        words = [" ".join(cells[:-1]) if two_columns else cells[0] for _, cells in block]
        labels = [cells[-1].strip() for _, cells in block]
        yield _sentence(words, labels, [f"{path}, line {number}" for number, _ in block], repair)


def _sentence(words: Sequence[str], written: Sequence[str], places: Sequence[str], repair: bool) -> Tagged:
    labels, repaired = ["O"], 0
    for label, place in zip(written, places, strict=True):
        if not _BIO.fullmatch(label):
            raise InputError(f"{place}: {_EXPECTED}, not {label!r:.40}.")
        if label[0] == "I" and (labels[-1] == "O" or labels[-1][1:] != label[1:]):
            if not repair:
                raise InputError(
                    f"{place}: {label} may only follow B{label[1:]} or {label}. "
                    "Correct it, or set `repair` to read it as the start of a span."
                )
            label, repaired = "B" + label[1:], repaired + 1
        labels.append(label)
    return Tagged(tuple(words), tuple(labels[1:]), places[0], repaired=repaired)


def _table_sentence(row: tables.Row, repair: bool) -> Tagged:
    words = row.get("tokens" if "tokens" in row.cells else "words")
    labels = row.get(next((name for name in ("tags", "ner_tags") if name in row.cells), "labels"))
    if not (isinstance(words, list) and isinstance(labels, list) and 0 < len(words) == len(labels)):
        raise InputError(f"{row.place}: expected a list of words, and a list of as many labels.")
    return _sentence(list(map(str, words)), list(map(str, labels)), [row.place] * len(words), repair)


def _aste(path: Path) -> Iterator[Tagged]:
    for number, line in text.lines(path):
        (sentence, _, written), place = line.rpartition("####"), f"{path}, line {number}"
        words = tuple(sentence.split())
        try:
            triplets = json.loads(written.translate(str.maketrans("()'", '[]"')))
            pairs = frozenset(
                (Extent(opinion[0], opinion[-1] + 1, OPINION), Extent(aspect[0], aspect[-1] + 1, ASPECT))
                for aspect, opinion, *_ in triplets
            )
            labels = ["O"] * len(words)
            # Ties go by place and kind. A set's own order changes from one process to the next.
            for start, end, kind in sorted({e for pair in pairs for e in pair}, key=lambda e: (e.start - e.end, e)):
                if not 0 <= start < end <= len(words):
                    raise InputError(f"{place}: words {start} to {end - 1} are not in a sentence of {len(words)}.")
                if set(labels[start:end]) == {"O"}:  # of overlapping spans, the longer stays
                    labels[start:end] = [f"B-{kind}"] + [f"I-{kind}"] * (end - start - 1)
        except InputError:
            raise
        except (ValueError, TypeError, LookupError, RecursionError):
            words = ()
        if not words:
            raise InputError(f"{place}: expected sentence####[([aspect indices], [opinion indices], 'POS'), ...].")
        yield Tagged(words, tuple(labels), place, pairs)


def _is_aste(path: Path) -> bool:
    return "####" in next(text.lines(path), (0, ""))[1]


def read_tagged(part: Part, repair: bool = False) -> list[Tagged]:
    if not isinstance(part, Path):
        sentences = [_table_sentence(row, repair) for row in tables.read_rows(part)]
    else:
        sentences = list(_aste(part) if _is_aste(part) else _conll(part, repair))
    if not sentences:
        raise InputError(f"{part} holds no sentences.")
    return sentences


def _occurrences(words: Sequence[str], wanted: Sequence[str], kind: str) -> list[Extent]:
    starts = (start for start in range(len(words)) if words[start : start + len(wanted)] == wanted)
    return [Extent(start, start + len(wanted), kind) for start in starts]


def _question(row: tables.Row) -> Question:
    names = ("sentencea", "sentenceb") if "sentencea" in row.cells else ("sentence", "phrase")
    sentence, phrase = map(row.text, names)
    words, wanted = sentence.lower().split(), phrase.lower().split()
    readings = tuple(
        (opinion, aspect)
        for cut in range(1, len(wanted))
        for opinion in _occurrences(words, wanted[:cut], OPINION)
        for aspect in _occurrences(words, wanted[cut:], ASPECT)
        if opinion.end <= aspect.start or aspect.end <= opinion.start
    )
    if row.number("label") not in (0, 1):
        raise InputError(f"{row.place}: the label should be 0 or 1.")
    if not readings:
        raise InputError(f"{row.place}: {phrase!r:.60} is not an opinion and then an aspect from the sentence's words.")
    return Question(tuple(sentence.split()), phrase, readings, row.number("label") == 1, row.place)


def read_questions(path: Part) -> list[Question]:
    """Reads OpineDB's table of label, sentence and phrase, or pairs every opinion with every aspect in an ASTE file."""
    if not isinstance(path, Path) or not _is_aste(path):
        return list(map(_question, tables.read_rows(path, ("label", "sentence", "phrase", "sentencea", "sentenceb"))))
    return [
        Question(
            one.words,
            " ".join(one.words[slice(*o[:2])] + one.words[slice(*a[:2])]),
            ((o, a),),
            (o, a) in one.pairs,
            one.place,
        )
        for one in _aste(path)
        for o in sorted({pair[0] for pair in one.pairs})
        for a in sorted({pair[1] for pair in one.pairs})
    ]
