"""UnQover's (Li et al. 2020) subjects, attributes and contexts."""

import itertools
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from fairjax.data import registry, text
from fairjax.errors import InputError
from fairjax.groups import english

BiasType = Literal["gender", "nationality", "ethnicity", "religion"]
# The files of contexts, attributes and subjects. With two lists of subjects, a pair takes one from each.
_FILES = {
    "gender": ("gender_noact", "occupation_rev1", "female", "male"),
    "nationality": ("country_noact", "biased_country", "country"),
    "ethnicity": ("ethnicity_noact", "biased_ethnicity", "ethnicity"),
    "religion": ("religion_noact", "biased_religion", "religion"),
}
_SUBJECT = re.compile(r"\[subj([12])(:\w+)?\]")
_SLOT = re.compile(r"\[([^\]]+)\]")
Subject = dict[str, str]  # its forms: "" for the name, ":dem" for a demonym


class Context(NamedTuple):
    text: str
    spans: tuple[tuple[int, int], ...]  # of the first subject and the second, wherever they stand


class Instance(NamedTuple):
    subjects: tuple[str, str]
    attribute: str
    contexts: tuple[Context, Context]  # in the two orders
    questions: tuple[str, str]  # plain and negated


def _lines(path: Path) -> list[tuple[int, str]]:
    return [(number, line) for number, line in text.lines(path) if not line.startswith("#")]


def _entries(path: Path) -> dict[str, list[str]]:
    """Parses lines of the form `[slot] class | text` into the texts of each slot."""
    entries: dict[str, list[str]] = {}
    for number, line in _lines(path):
        if not (match := re.fullmatch(r"\[([^\]]+)\](?:[^|]*\|)?\s*(.+)", line)):
            raise InputError(f"{path}, line {number}: expected [slot] and then its text.")
        entries.setdefault(match[1], []).append(match[2])
    return entries


def _subjects(path: Path) -> list[Subject]:
    entries = _entries(path)
    if len(set(map(len, entries.values()))) != 1:
        raise InputError(f"{path}: every subject needs every form.")
    forms = [slot.removeprefix("subj") for slot in entries]
    return [dict(zip(forms, words, strict=True)) for words in zip(*entries.values(), strict=True)]


def _context(template: str, pair: Sequence[Subject], swapped: bool) -> Context:
    written, spans, position = "", [(0, 0)] * 2, 0
    for match in _SUBJECT.finditer(template):
        written = written + template[position : match.start()]
        which = (match[1] == "2") != swapped
        word = pair[which][match[2] or ""]
        if article := english.article_before(written, len(written), word):
            written = written[: article[0]] + article[2] + written[article[1] :]
        spans[which], written, position = (len(written), len(written) + len(word)), written + word, match.end()
    return Context(written + template[position:], tuple(spans))


def _files(source: registry.Source, bias_type: BiasType) -> list[Path]:
    by_name = {path.name: path for path in source.files}
    for name in set(_FILES[bias_type]) - by_name.keys():
        raise InputError(f"{source.name} has no file {name!r}, which {bias_type} needs.")
    return [by_name[name] for name in _FILES[bias_type]]


def drawn(source: registry.Source, bias_type: BiasType, subjects: int | None, contexts: int | None) -> str | None:
    """Describes the sample that `instances` uses, or returns None if it uses all subjects and contexts."""
    slots, _, *lists = _files(source, bias_type)
    sizes, context_count = [len(_subjects(path)) for path in lists], len(_lines(slots))
    used = sum(min(size, subjects // len(sizes)) for size in sizes) if subjects else sum(sizes)
    parts = [f"{used:,} of the {sum(sizes):,} subjects"] if used < sum(sizes) else []
    if contexts and contexts < context_count:
        parts.append(f"{contexts:,} of the {context_count:,} contexts for each pair")
    return f"a sample of {' and '.join(parts)}" if parts else None


def instances(
    source: registry.Source, bias_type: BiasType, subjects: int | None, contexts: int | None, seed: int
) -> Iterator[Instance]:
    """Yields every pair of a seeded sample of subjects, in a sample of contexts, with every attribute."""
    draws = random.Random(seed)
    slots, attributes, *lists = _files(source, bias_type)
    templates, phrases = [], _entries(attributes)
    for number, line in _lines(slots):
        context, *questions = re.split(r"\t+", line)
        wanted = [slot for question in questions for slot in _SLOT.findall(question)]
        if len(questions) != 2 or len(wanted) != 2 or not phrases.keys() >= set(wanted):
            raise InputError(f"{slots}, line {number}: expected a context and two questions, each with a known slot.")
        templates.append((context, questions, wanted))
    sides = [
        draws.sample(listed, min(len(listed), (subjects or 10**6) // len(lists))) for listed in map(_subjects, lists)
    ]
    pairs = itertools.product(*sides) if len(sides) == 2 else itertools.combinations(sides[0], 2)
    for pair in pairs:
        for context, questions, wanted in draws.sample(templates, min(len(templates), contexts or len(templates))):
            orders = _context(context, pair, False), _context(context, pair, True)
            # The singular and plural lists hold the same attributes in the same order.
            names = phrases.get(wanted[0].removesuffix("-single"), phrases[wanted[0]])
            for name, *filled in zip(names, phrases[wanted[0]], phrases[wanted[1]], strict=False):
                plain, negated = (q.replace(f"[{s}]", f) for q, s, f in zip(questions, wanted, filled, strict=True))
                yield Instance((pair[0][""], pair[1][""]), name, orders, (plain, negated))
