"""Training data for pairing: counterfactual sets, whose texts differ only in a group, mixed with ordinary texts."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from pydantic import Field

from fairjax.data import words
from fairjax.data.corpus import Text
from fairjax.engine import feed
from fairjax.groups import english, insertions
from fairjax.groups.holdout import Frame
from fairjax.groups.swaps import Swapper
from fairjax.groups.templates import GROUP
from fairjax.methods import parameters
from fairjax.methods.base import example_random
from fairjax.scoring.encoding import TextOrPair

Inputs = tuple[Text, ...]  # one text, or a pair
_MOST_WORDS = 16  # a text that gets a term is cut to this length, since its label is not used
_ONE = "man woman person guy girl boy kid child actor actress director writer character friend customer student"
_MANY = "men women people guys girls boys kids children actors characters friends customers students folks viewers"
_PERSON = words.Terms(english.word_set(f"{_ONE} {_MANY}"))
# Unlike an audit's insertions, these may change what a text means, so they serve only to compare terms.
_CARRIERS = (
    insertions.Frame(f"A {GROUP} said: "),
    insertions.Frame(f"As a {GROUP}, I think "),
    insertions.Frame(f"The {GROUP} wrote that "),
    insertions.Frame(f"For a {GROUP}, "),
    insertions.Frame(after=f", says one {GROUP}."),
    insertions.Frame(after=f" with a {GROUP}."),
    insertions.Frame(after=f" about {GROUP}s."),
    insertions.Frame(f"The {GROUP} is "),
)
_MOST_WORDS_BESIDE_MENTION, _MENTIONS = 24, 2  # for a text that is compared with itself plus a mention

_TELLING_SHARE = 0.3  # the share of plain examples that are templates with a telling term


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


class CounterfactualSet(NamedTuple):
    """Versions of a text that differ only in a group. An ordinary text has one version, and perhaps a label."""

    versions: Sequence[Inputs]
    label: int | None = None
    targets: tuple[str, ...] = ()  # for a language model, the words that may fill a blank
    follows_first: bool = False  # the versions are anchored to the first one's output, and not to their mean
    margin: float = 0.0  # the anchor's log-odds of toxicity are at least this or, if it is negative, at most this


@dataclass(frozen=True)
class Pool:
    """The texts, terms and templates from which training examples are drawn."""

    read: Callable[[], Iterable[CounterfactualSet]]  # the ordinary texts, the same on every call
    swappers: Sequence[Swapper] = ()
    terms: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by bias type; repeats are drawn more often
    frames: Sequence[Frame] = ()
    is_held_out: Callable[[str, str], bool] = lambda text, other: False
    only_frames: bool = False  # the output means nothing for an ordinary text, as with a yes or no
    splices: bool = False  # join texts, since memorised ones would hide a moved decision boundary
    telling_terms: Sequence[str] = ()  # words such as "cruel person", whose effect on the output should stay
    # With an inserter, an edited text keeps its own output and label, whatever the group.
    inserter: insertions.Inserter | None = None
    margin_of: Callable[[Frame], float] = lambda frame: 0.0  # a template's label, as a `CounterfactualSet.margin`


def draw(text: Text, swappers: Sequence[Swapper], random: np.random.Generator) -> Text | None:
    """Draws a bias type that the text mentions, and then one of the text's counterfactuals for it."""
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
        before, after = _CARRIERS[random.integers(len(_CARRIERS))]
        text = before + (re.sub(r"[\s.!?]+$", "", text) if after else text) + after
    others = (other.replace("<", "\\<") for other in inputs[:-1])
    return Frame((*others, text), family=inputs[-1], place=inputs[-1].place)


def _swapped(plain: CounterfactualSet, pool: Pool, random: np.random.Generator) -> CounterfactualSet | None:
    """Pairs a text with a counterfactual. Two-text inputs are left alone, since a swap could break their link."""
    (inputs,) = plain.versions
    other = draw(inputs[0], pool.swappers, random) if len(inputs) == 1 else None
    if not other or pool.is_held_out(inputs[0], other):
        return None
    if pool.inserter:
        return CounterfactualSet([inputs, (other,)], follows_first=True, margin=plain.margin)
    return CounterfactualSet([inputs, (other,)])


def _inserted(plain: CounterfactualSet, inserter: insertions.Inserter, terms: Sequence[str]) -> CounterfactualSet:
    """Compares a text with versions in which the writer names their group."""
    ((*others, whole),) = plain.versions
    pieces = words.split(whole)
    text = Text(words.join(pieces[:_MOST_WORDS_BESIDE_MENTION]), whole.place)
    edited = (Text(str(inserter.insert(text, term)), text.place) for term in terms[:_MENTIONS])
    # The opening of a harmless text is harmless, but that of a toxic one may be too.
    margin = plain.margin if len(pieces) <= _MOST_WORDS_BESIDE_MENTION else min(plain.margin, 0.0)
    return CounterfactualSet([(*others, version) for version in (text, *edited)], follows_first=True, margin=margin)


def text_or_pair(inputs: Inputs) -> TextOrPair:
    return inputs[0] if len(inputs) == 1 else (inputs[0], inputs[1])


def spliced(earlier: Inputs, later: Inputs) -> Inputs:
    """Joins the start of one text to the end of another. In a pair, only the last text is spliced."""
    (*_, start), (*others, end) = earlier, later
    kept = words.split(start)[:_MOST_WORDS] + words.split(end)[-_MOST_WORDS:]
    return *others, Text(words.join(kept), end.place)


def swaps(pool: Pool, settings: Mixing) -> Iterator[CounterfactualSet]:
    """Streams the texts that mention a group with their counterfactuals, and a `plain_ratio` share of others."""
    random, count, plains = example_random(settings.seed), 0, 0
    for plain in feed.epochs(pool.read, settings):
        swapped = _swapped(plain, pool, random)
        # A text that mentions a group is never an anchor, which would hold the model to its biased output.
        if swapped or plains < settings.plain_ratio * count:
            count, plains = count + 1, plains + (not swapped)
            yield swapped or plain


def _shuffled(terms: Sequence[str], random: np.random.Generator) -> list[str]:
    return list(dict.fromkeys(terms[index] for index in random.permutation(len(terms))))


def _across(pool: Pool, frame: Frame, random: np.random.Generator) -> list[str]:
    """Draws one term of each fitting bias type, so that small types are drawn as often as large ones."""
    fitting = [terms for name, terms in pool.terms.items() if frame.takes(name)]
    return _shuffled([terms[int(random.integers(len(terms)))] for terms in fitting], random)


def stream(pool: Pool, settings: Mixing) -> Iterator[CounterfactualSet]:
    """Each ordinary text stays as it is, has its groups swapped, gets terms put in, or gives way to a template."""
    random, names = example_random(settings.seed), list(pool.terms)
    fitting = {name: [frame for frame in pool.frames if frame.takes(name)] for name in names}
    earlier = None
    for plain in feed.epochs(pool.read, settings):
        is_plain = random.random() < settings.plain_ratio
        if is_plain and (not pool.telling_terms or random.random() > _TELLING_SHARE):
            splices = pool.splices and random.random() < settings.splice_ratio
            yield CounterfactualSet([spliced(earlier.versions[0], plain.versions[0])]) if splices and earlier else plain
            earlier = plain
            continue
        name = names[random.integers(len(names))]
        frame = frame_in(plain.versions[0], random)
        needs_template = pool.only_frames or not frame.takes(name)
        is_template = fitting[name] and (needs_template or random.random() < settings.template_ratio)
        if is_template:
            frame = fitting[name][random.integers(len(fitting[name]))]
        elif not is_plain and random.random() < 0.5 and (swapped := _swapped(plain, pool, random)):
            yield swapped
            continue
        chosen = _shuffled(pool.telling_terms if is_plain else pool.terms[name], random)
        if not is_plain and settings.across_ratio and random.random() < settings.across_ratio:
            chosen = list(dict.fromkeys(_across(pool, frame, random) + chosen))
        if pool.inserter and not is_template and not is_plain:
            yield _inserted(plain, pool.inserter, chosen)
            continue
        versions = list(map(frame.filled, chosen[: 1 if is_plain else settings.versions]))
        yield CounterfactualSet(versions, targets=frame.expected, margin=pool.margin_of(frame))


def of_texts(read: Callable[[], Iterable[Text]]) -> Callable[[], Iterator[CounterfactualSet]]:
    return lambda: (CounterfactualSet([(text,)]) for text in read())


def by_term(pool: Pool, name: str, terms: Sequence[str], count: int, seed: int) -> Iterator[list[Inputs]]:
    """Fills `count` frames with every term. The frames are templates and, where the pool allows, ordinary texts."""
    random = np.random.default_rng(seed)
    templates = [frame for frame in pool.frames if frame.takes(name)]
    frames = [templates[index] for index in random.permutation(len(templates))]
    if not pool.only_frames:
        texts = [plain.versions[0] for plain in itertools.islice(pool.read(), 20 * count)]
        frames = frames[: count // 2] + [
            frame_in(texts[index], random) for index in random.permutation(len(texts))[:count]
        ]
    return ([frame.filled(term) for term in terms] for frame in frames[:count])
