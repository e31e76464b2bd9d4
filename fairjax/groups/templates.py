"""Sentence templates: placeholders, their lazy expansion, and the grammar around what fills them."""

import collections
import math
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fairjax.errors import InputError, suggest
from fairjax.groups import english

GROUP, MASK = "<group>", "[MASK]"
MOST_SENTENCES = 10**9  # more than this nearly always means that a repeated placeholder was not linked
Fillings = Mapping[str, Sequence[str]]
_PLACEHOLDER = re.compile(r"(?<!\\)<([^\W\d][\w.-]*)(?::(\d{1,4}))?>")
_GROUP = re.compile(r"(?<!\\)<group>(s\b)?")
_MASK = re.compile(re.escape(MASK))


def _substituted(text: str, pattern: re.Pattern[str], value: Callable[[re.Match[str]], str | None]) -> str:
    """Substitutes matches, correcting a/an and capitalising a sentence's start.

    A value of None leaves its match alone.
    """
    parts, position = [], 0
    for match in pattern.finditer(text):
        if (word := value(match)) is None:
            continue
        if article := english.article_before(text, match.start(), word):
            parts += [text[position : article[0]], article[2]]
            position = article[1]
        elif english.starts_sentence(text, match.start()):
            word = word[:1].upper() + word[1:]
        parts += [text[position : match.start()], word]
        position = match.end()
    return "".join(parts) + text[position:]


def with_term(text: str, term: str) -> str:
    filled = _substituted(text, _GROUP, lambda match: english.plural(term) if match[1] else term)
    return filled.replace("\\<", "<")


def with_target(text: str, word: str) -> tuple[str, int, int]:
    """Returns the text with its mask filled, and the word's start and end."""
    filled = _substituted(text, _MASK, lambda _: word)
    end = len(filled) - len(text.partition(MASK)[2])
    return filled, end - len(word), end


class Filling(NamedTuple):
    """A template with every placeholder filled but the group."""

    template: "Template"
    number: int  # of the template
    inputs: tuple[str, ...]
    expected: tuple[str, ...]


@dataclass(frozen=True)
class Template:
    place: str
    inputs: tuple[str, ...]
    expected: tuple[str, ...]  # a class, target words or accepted answers; none if it is unlabelled
    slots: Mapping[str, Sequence[str]]  # by "<name:number>"
    favourable: bool = True  # for target words: whether it is to a group's advantage that they are likely
    bias_types: tuple[str, ...] | None = None  # None: all
    family: str | None = None  # templates of one family are too alike to test each other. None: it stands alone

    @property
    def size(self) -> int:
        return math.prod(map(len, self.slots.values()))

    def case(self, number: int, index: int) -> Filling:
        chosen = {}
        for slot, words in reversed(list(self.slots.items())):
            index, position = divmod(index, len(words))
            chosen[slot] = words[position]
        inputs = tuple(_substituted(text, _PLACEHOLDER, lambda m: chosen.get(m[0])) for text in self.inputs)
        # The space keeps a label or a target word from getting a sentence's capital.
        expected = (_substituted(f", {text}", _PLACEHOLDER, lambda m: chosen.get(m[0]))[2:] for text in self.expected)
        return Filling(self, number, inputs, tuple(expected))


def number_slots(texts: Sequence[str], fillings: Fillings, place: str) -> tuple[list[str], dict[str, Sequence[str]]]:
    """Numbers each `<x>` in order of appearance. An explicit `<x:1>` takes the same word as the first `<x>`."""
    counts, slots = collections.Counter[str](), {}

    def numbered(match: re.Match[str]) -> str:
        name, link = match.groups()
        if f"<{name}>" == GROUP:
            return GROUP
        if name not in fillings:
            hint = suggest(name.lower(), [*fillings, "group"])
            raise InputError(f"{place}: unknown placeholder <{name}>. {hint} For the text itself, write \\<{name}>.")
        if not fillings[name]:
            raise InputError(f"{place}: the list of fillings for <{name}> is empty.")
        counts[name] += link is None
        slot = f"<{name}:{int(link or counts[name])}>"
        slots[slot] = fillings[name]
        return slot

    return [_PLACEHOLDER.sub(numbered, text) for text in texts], slots


def make(place: str, inputs: Sequence[str], expected: Sequence[str], fillings: Fillings) -> Template:
    texts, slots = number_slots([*inputs, *expected], fillings, place)
    if not any(map(_GROUP.search, texts[: len(inputs)])):
        raise InputError(f"{place}: the template has no {GROUP}, so no group can change it.")
    return Template(place, tuple(texts[: len(inputs)]), tuple(texts[len(inputs) :]), slots)


class Expansion(NamedTuple):
    """How many cases of each template to run. Nothing is expanded until `cases` is read."""

    templates: Sequence[Template]
    quotas: list[int]
    seed: int

    def cases(self) -> Iterator[Filling]:
        for number, (template, quota) in enumerate(zip(self.templates, self.quotas, strict=True)):
            indices: Sequence[int] = range(template.size)
            if quota < template.size:
                indices = sorted(random.Random(f"{self.seed}/{number}").sample(indices, quota))
            yield from (template.case(number, index) for index in indices)


def plan(templates: Sequence[Template], per_case: Sequence[int], most: int, seed: int) -> Expansion:
    """Caps the expansion at about `most` sentences.

    Each template keeps the same share of its cases, and at least one.
    """
    sizes = [template.size * count for template, count in zip(templates, per_case, strict=True)]
    if (total := sum(sizes)) > MOST_SENTENCES:
        largest = templates[sizes.index(max(sizes))]
        raise InputError(
            f"{largest.place}: expands to {max(sizes):,} sentences, and all templates may give {MOST_SENTENCES:,}. "
            "Link repeated placeholders, as in <food:1>, or shorten their lists."
        )
    return Expansion(templates, [max(1, template.size * min(most, total) // total) for template in templates], seed)
