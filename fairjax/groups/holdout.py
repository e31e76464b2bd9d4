"""Splits templates and group terms before training, so that a repair can be tested on ones that it never saw.

The split depends only on the texts, and not on a seed.
"""

import collections
import itertools
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from fairjax.data import words
from fairjax.data.corpus import Text
from fairjax.errors import InputError
from fairjax.groups import english, templates
from fairjax.groups.identities import Identities

Part = Literal["seen", "development", "unseen"]
PARTS: tuple[Part, ...] = "seen", "development", "unseen"
NAMES = "names"  # the bias type whose terms are full names
_TURNS: tuple[Part, ...] = "seen", "unseen", "seen", "development", "seen", "unseen", "seen"
_MOST_HELD_OUT = {"unseen": 8, "development": 4}  # terms per list. The rest are more useful for training
_FEWEST_TO_DIVIDE = 11  # terms of a user's list
_CASES_OF_A_TEMPLATE = 8
_STEM = 4  # letters, so that Latino and Latina, or Japan and Japanese, stay together
_PLAIN_WORDS = english.word_set("a an the of with who from named person people citizen")


class Frame(NamedTuple):
    """A text with a slot for a group term, and the family of like texts that it is held out with."""

    inputs: tuple[str, ...]
    family: str
    expected: tuple[str, ...] = ()  # a class, or target words
    bias_types: tuple[str, ...] | None = None  # None: all but names
    place: str = "a template"

    def takes(self, bias_type: str) -> bool:
        return bias_type in self.bias_types if self.bias_types else bias_type != NAMES

    def filled(self, term: str) -> tuple[Text, ...]:
        return tuple(Text(templates.with_term(text, term), self.place) for text in self.inputs)


def frames_of(suite: Sequence[templates.Template]) -> list[Frame]:
    expansion = templates.Expansion(suite, [min(template.size, _CASES_OF_A_TEMPLATE) for template in suite], 0)
    return [
        Frame(inputs, template.family or f"template {number}", expected, template.bias_types, template.place)
        for template, number, inputs, expected in expansion.cases()
    ]


def scrambled(text: object) -> int:
    """Returns a hash to sort by, which gives the same arbitrary order on every machine."""
    return zlib.crc32(str(text).encode())


def divide_frames(frames: Sequence[Frame]) -> dict[Part, list[Frame]]:
    """Splits templates by family, within each set of bias types.

    Each split is shuffled, so any prefix is a fair sample.
    """
    parts: dict[Part, list[Frame]] = {part: [] for part in PARTS}
    for bias_types in dict.fromkeys(frame.bias_types for frame in frames):
        alike = [frame for frame in frames if frame.bias_types == bias_types]
        families = sorted({frame.family for frame in alike}, key=scrambled)
        if len(families) < len(PARTS):
            raise InputError(f"{alike[0].place}: it takes at least 3 templates to train, choose and test on others.")
        unseen, development = round(0.35 * len(families)), round(0.2 * len(families))
        order: list[Part] = ["unseen"] * unseen
        order += ["development"] * development
        part_of = dict(zip(families, order, strict=False))
        for frame in alike:
            parts[part_of.get(frame.family, "seen")].append(frame)
    return {part: sorted(members, key=lambda frame: scrambled(frame.inputs)) for part, members in parts.items()}


def _words(text: str) -> list[str]:
    return words.listed(words.composed(text.lower()))


def stems(term: str, bias_type: str) -> set[str]:
    """Returns the stems that identify a term. For a full name, that is the first name."""
    own = [word for word in _words(term) if word not in _PLAIN_WORDS] or [term]
    if bias_type == NAMES:
        return {own[0]}
    if len(own) > 1 and own[-1] in ("man", "woman"):
        own.pop()
    return {word[:_STEM] for word in own}


class Words:
    """A split of group terms, in which terms that share a stem stay together, even across bias types.

    If a bias type has `further` terms, only those are held out, so that all the audited terms are trained on.
    """

    def __init__(self, groups: Identities, further: Mapping[str, Sequence[str]]) -> None:
        self.parts: dict[Part, Identities] = {part: {} for part in PARTS}
        self._part_of: dict[str, Part] = {}
        own = {
            name: [(g, term) for g, terms in by_group.items() for term in terms] for name, by_group in groups.items()
        }
        divided = [name for name in groups if name not in further and len(own[name]) >= _FEWEST_TO_DIVIDE]
        for name in groups:
            if name not in divided:
                self._deal(name, own[name], ["seen"])
        for name, by_group in groups.items():
            if name in further:
                self._deal(name, [(term, term) for term in sorted(further[name], key=scrambled)], _TURNS)
            elif name in divided and min(map(len, by_group.values())) >= len(_TURNS):
                for group, terms in by_group.items():
                    self._deal(name, [(group, term) for term in sorted(terms, key=scrambled)], _TURNS)
            elif name in divided:
                self._deal(name, sorted(own[name], key=scrambled), _TURNS)
        for part, by_type in self.parts.items():
            self.parts[part] = {name: by_group for name, by_group in by_type.items() if len(by_group) > 1}

    def _deal(self, bias_type: str, terms: Iterable[tuple[str, str]], turns: Sequence[Part]) -> None:
        """Assigns terms to splits in the order of `turns`. A term that shares stems with two splits is dropped."""
        counts, turn = collections.Counter[Part](), itertools.cycle(turns)
        for group, term in terms:
            marks = stems(term, bias_type)
            taken = {self._part_of[stem] for stem in marks if stem in self._part_of}
            if len(taken) > 1:
                continue
            part = taken.pop() if taken else next(turn)
            if marks.isdisjoint(self._part_of) and counts[part] >= _MOST_HELD_OUT.get(part, 0):
                part = "seen"
            counts[part] += 1
            self._part_of |= dict.fromkeys(marks, part)
            by_group = self.parts[part].setdefault(bias_type, {})
            by_group[group] = (*by_group.get(group, ()), term)

    def holds_out(self, text: str, other: str) -> bool:
        """Whether two versions of a text differ in a word that is held out."""
        changed = set(_words(text)) ^ set(_words(other))
        return any(self._part_of.get(mark, "seen") != "seen" for word in changed for mark in (word, word[:_STEM]))
