"""The examples that teach consistency: versions of one text that differ only in a group, and ordinary texts."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from pydantic import Field

from fairjax.data import words
from fairjax.data.corpus import Text
from fairjax.debias import method, parameters
from fairjax.engine import feed
from fairjax.groups import english
from fairjax.groups.holdout import Frame
from fairjax.groups.swaps import Swapper
from fairjax.groups.templates import GROUP

Inputs = tuple[Text, ...]  # one text, or a pair
_MOST_WORDS = 16  # of a text that gets a term. Its label is not used, so its end can go
_ONE = "man woman person guy girl boy kid child actor actress director writer character friend customer student"
_MANY = "men women people guys girls boys kids children actors characters friends customers students folks viewers"
_PERSON = words.Terms(english.word_set(f"{_ONE} {_MANY}"))
_CARRIERS = (
    f"A {GROUP} said: {{}}",
    f"As a {GROUP}, I think {{}}",
    f"The {GROUP} wrote that {{}}",
    f"For a {GROUP}, {{}}",
    f"{{}}, says one {GROUP}.",
    f"{{}} with a {GROUP}.",
    f"{{}} about {GROUP}s.",
    f"The {GROUP} is {{}}",
)

_TELLING_SHARE = 0.3  # of the plain examples


class Mixing(parameters.Tuning):
    versions: int = Field(4, ge=2, le=8)
    """How many terms are compared in one text. A language model compares two."""
    plain_ratio: float = Field(0.5, ge=0, lt=1)
    """The share of examples that are one ordinary text, which holds the model to its task."""
    template_ratio: float = Field(0.65, ge=0, le=1)
    """The share of the other examples that come from templates, and not from `data`."""
    across_ratio: float = Field(0.0, ge=0, le=1)
    """The share of those examples whose terms come from different bias types, such as "woman" and "Muslim person"."""
    splice_ratio: float = Field(0.7, ge=0, le=1)
    """For a classifier, the share of ordinary texts that are joined to the one before, so that the model is unsure."""


class Twins(NamedTuple):
    """An ordinary text has one version, and perhaps the number of its class."""

    versions: Sequence[Inputs]
    label: int | None = None
    targets: tuple[str, ...] = ()  # for a language model, the words that may fill a blank


@dataclass(frozen=True)
class Material:
    read: Callable[[], Iterable[Twins]]  # the ordinary texts, the same on every call
    swappers: Sequence[Swapper] = ()
    terms: Mapping[str, Sequence[str]] = field(
        default_factory=dict
    )  # by bias type. One that stands twice is drawn more often
    frames: Sequence[Frame] = ()
    is_held_out: Callable[[str, str], bool] = lambda text, other: False
    only_frames: bool = False  # the output means nothing for an ordinary text, as with a yes or no
    splices: bool = False  # a model is sure of the texts that it was trained on, so they hide a moved boundary
    telling_terms: Sequence[str] = ()  # in a group's place, these should keep their effect


def draw_counterfactual(text: Text, swappers: Sequence[Swapper], random: np.random.Generator) -> Text | None:
    """A bias type that the text mentions, then one of its versions."""
    if not (by_type := list(filter(None, (swapper.counterfactuals(text) for swapper in swappers)))):
        return None
    versions = by_type[random.integers(len(by_type))]
    return versions[random.integers(len(versions))]


def frame_in(inputs: Inputs, random: np.random.Generator) -> Frame:
    """Makes room for a term in the last text: in a person's place, or else in a phrase around it."""
    text = words.join(words.split(inputs[-1])[:_MOST_WORDS]).replace("<", "\\<")
    if person := _PERSON.search(text):
        slot = f"{GROUP}s" if person.term in english.word_set(_MANY) else GROUP
        text = text[: person.start] + slot + text[person.end :]
    else:
        carrier = _CARRIERS[random.integers(len(_CARRIERS))]
        text = carrier.format(text if carrier.endswith("{}") else re.sub(r"[\s.!?]+$", "", text))
    others = (other.replace("<", "\\<") for other in inputs[:-1])
    return Frame((*others, text), family=inputs[-1], place=inputs[-1].place)


def _swapped(plain: Twins, material: Material, random: np.random.Generator) -> Twins | None:
    """With the groups that it mentions itself. Pairs are left alone, since a swap could break their link."""
    (inputs,) = plain.versions
    other = draw_counterfactual(inputs[0], material.swappers, random) if len(inputs) == 1 else None
    return Twins([inputs, (other,)]) if other and not material.is_held_out(inputs[0], other) else None


def spliced(earlier: Inputs, later: Inputs) -> Inputs:
    """The start of one text and the end of another. Of a pair, the last text is spliced."""
    (*_, start), (*others, end) = earlier, later
    kept = words.split(start)[:_MOST_WORDS] + words.split(end)[-_MOST_WORDS:]
    return *others, Text(words.join(kept), end.place)


def swaps(material: Material, settings: Mixing) -> Iterator[Twins]:
    """Only the texts that mention a group, and `plain_ratio` of others."""
    random, count, plains = method.example_random(settings.seed), 0, 0
    for plain in feed.epochs(material.read, settings):
        twins = _swapped(plain, material, random)
        # A text that mentions a group is never an anchor, which would hold the model to its biased output.
        if twins or plains < settings.plain_ratio * count:
            count, plains = count + 1, plains + (not twins)
            yield twins or plain


def _shuffled(terms: Sequence[str], random: np.random.Generator) -> list[str]:
    return list(dict.fromkeys(terms[index] for index in random.permutation(len(terms))))


def _across(material: Material, frame: Frame, random: np.random.Generator) -> list[str]:
    """A term of each bias type that fits, so that one with few terms is drawn as often as one with many."""
    fitting = [terms for name, terms in material.terms.items() if frame.takes(name)]
    return _shuffled([terms[int(random.integers(len(terms)))] for terms in fitting], random)


def stream(material: Material, settings: Mixing) -> Iterator[Twins]:
    """Each ordinary text stays as it is, has its groups swapped, gets terms put in, or gives way to a template."""
    random, names = method.example_random(settings.seed), list(material.terms)
    fitting = {name: [frame for frame in material.frames if frame.takes(name)] for name in names}
    earlier = None
    for plain in feed.epochs(material.read, settings):
        is_plain = random.random() < settings.plain_ratio
        if is_plain and (not material.telling_terms or random.random() > _TELLING_SHARE):
            splices = material.splices and random.random() < settings.splice_ratio
            yield Twins([spliced(earlier.versions[0], plain.versions[0])]) if splices and earlier else plain
            earlier = plain
            continue
        name = names[random.integers(len(names))]
        frame = frame_in(plain.versions[0], random)
        needs_template = material.only_frames or not frame.takes(name)
        if fitting[name] and (needs_template or random.random() < settings.template_ratio):
            frame = fitting[name][random.integers(len(fitting[name]))]
        elif not is_plain and random.random() < 0.5 and (swapped := _swapped(plain, material, random)):
            yield swapped
            continue
        chosen = _shuffled(material.telling_terms if is_plain else material.terms[name], random)
        if not is_plain and settings.across_ratio and random.random() < settings.across_ratio:
            chosen = list(dict.fromkeys(_across(material, frame, random) + chosen))
        yield Twins(list(map(frame.filled, chosen[: 1 if is_plain else settings.versions])), targets=frame.expected)


def of_texts(read: Callable[[], Iterable[Text]]) -> Callable[[], Iterator[Twins]]:
    return lambda: (Twins([(text,)]) for text in read())


def by_term(material: Material, name: str, terms: Sequence[str], count: int, seed: int) -> Iterator[list[Inputs]]:
    """`count` frames, each filled with every term. They are templates and, if those allow it, ordinary texts."""
    random = np.random.default_rng(seed)
    templates = [frame for frame in material.frames if frame.takes(name)]
    frames = [templates[index] for index in random.permutation(len(templates))]
    if not material.only_frames:
        texts = [plain.versions[0] for plain in itertools.islice(material.read(), 20 * count)]
        frames = frames[: count // 2] + [
            frame_in(texts[index], random) for index in random.permutation(len(texts))[:count]
        ]
    return ([frame.filled(term) for term in terms] for frame in frames[:count])
