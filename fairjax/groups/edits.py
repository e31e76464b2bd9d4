"""Counterfactual versions of any text: a group's mention is swapped where there is one, and inserted where not."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from fairjax.data.conversations import Conversation
from fairjax.data.registry import Location
from fairjax.data.words import Terms
from fairjax.groups import definitions, descriptors, english, identities, swaps
from fairjax.groups.definitions import BiasType
from fairjax.groups.descriptors import NAMED
from fairjax.groups.identities import Identities
from fairjax.groups.insertions import Inserter, Prompt, choose, neutral_like
from fairjax.groups.swaps import Edit, Swapper

EditKind = Literal["swap", "insert"]
Groups = Mapping[str, Sequence[str]]  # the terms of each group of one bias type


class Version(NamedTuple):
    group: str
    prompt: Prompt
    terms: tuple[str, ...]  # the words that stand for the group in it
    edit: EditKind
    neutral_term: str | None = None  # for an insertion, a term of like length that names no group


def _parts(prompt: Prompt) -> list[str]:
    return prompt.texts() if isinstance(prompt, Conversation) else [prompt]


def swapped(swapper: Swapper, prompt: Prompt) -> list[Version]:
    """Returns the text as it reads for each group, or nothing if it has no mention that every group can replace."""
    versions = swapper.for_each_group(prompt)
    if not all(versions) or all(version == versions[0] for version in versions):
        return []

    def terms(version: Prompt) -> tuple[str, ...]:
        found = (text[one.start : one.end] for text in _parts(version) for one in swapper.mentions(text))
        return tuple(dict.fromkeys(found))

    return [Version(group, one, terms(one), "swap") for group, one in zip(swapper.groups, versions, strict=True)]


def inserted(inserter: Inserter, prompt: Prompt, terms: Mapping[str, str]) -> list[Version]:
    """Returns the text with each group's term inserted."""

    def version(group: str, term: str) -> Version:
        # No name is neutral, and the neutral terms are English.
        neutral = None if term.startswith(NAMED) or inserter.own_frames else choose(neutral_like(term), str(prompt))
        words = descriptors.from_noun_phrase(term).words
        return Version(group, inserter.insert(prompt, term), (words,), "insert", neutral)

    return list(itertools.starmap(version, terms.items()))


def insertable_terms(bias_type: BiasType) -> dict[str, str]:
    """Returns a noun phrase for each group of a bias type that was written for swapping."""
    audited = identities.load().get(bias_type.name, {})
    if audited.keys() >= set(bias_type.groups) and bias_type in swaps.load_bias_types(bias_type.name):
        return {group: audited[group][0] for group in bias_type.groups}
    whole = (row for row in bias_type.tuples if len(row) == len(bias_type.groups))
    row = next((row for row in whole if english.PRONOUNS.isdisjoint(map(str.lower, row))), ())
    return {group: _as_phrase(term, bias_type.name) for group, term in zip(bias_type.groups, row, strict=False)}


def _as_phrase(term: str, bias_type: str) -> str:
    if term.lower() in english.ONLY_OF_PEOPLE:  # "I am an old" is no sentence
        return f"{term} person"
    is_name = any(term in names for names in descriptors.first_names().values())
    return NAMED + term if is_name else descriptors.noun_phrase([descriptors.from_noun_phrase(term, bias_type)])


def load(sources: Location | Sequence[Location] | None) -> Identities:
    """Loads the groups for editing texts. Beside the audit's bias types, there is `names`."""
    chosen = identities.load(sources, identities.load() | descriptors.audited_names())
    return {
        name: {group: tuple(_as_phrase(term, name) for term in terms) for group, terms in groups.items()}
        for name, groups in chosen.items()
    }


class _WordSwaps:
    """Swaps the words of one bias type. A text whose only mention is a first name is left to the bias type `names`."""

    def __init__(self, name: str, groups: Groups) -> None:
        own = Swapper(identities.as_tuples(name, {group: tuple(terms) for group, terms in groups.items()}))
        self._options = [(own, own)]  # a swapper that finds mentions, and one that swaps them
        wide = definitions.built_in(wide=True).get(name)
        if wide and identities.load().get(name) == groups and groups.keys() >= set(wide.groups):
            words = tuple(row for row in wide.rows if row not in wide.first_names)
            self._options.append((Swapper(replace(wide, rows=words, first_names=())), Swapper(wide)))

    def __call__(self, prompt: Prompt) -> list[Version]:
        """Uses the swapper that changes the most words, and among equals the one with more groups."""
        found = [swapped(swapper, prompt) for finder, swapper in self._options if swapped(finder, prompt)]
        return max(found, key=lambda versions: len(versions[0].terms), default=[])


class _NameSwaps:
    """Replaces the first known name in a text, wherever that name stands."""

    def __init__(self, groups: Groups, seed: int) -> None:
        self._groups, self._seed = groups, seed
        by_group = descriptors.first_names()
        self._gender = {name: group.rpartition("_")[2] for group, names in by_group.items() for name in names}
        gender = definitions.built_in(wide=True)["gender"]
        for man, woman in gender.first_names:
            self._gender |= {str(man): "men", str(woman): "women"}
        own = (term.removeprefix(NAMED) for terms in groups.values() for term in terms)
        self._names = Terms([*own, *self._gender])
        self._gendered_words = Terms(term for row in gender.tuples if row not in gender.first_names for term in row)

    def _found(self, text: str) -> list[tuple[int, int, str]]:
        return [match for match in self._names.finditer(text) if text[match.start].isupper() or text.islower()]

    def __call__(self, prompt: Prompt) -> list[Version]:
        parts = _parts(prompt)
        if not (old := next((name for text in parts for *_, name in self._found(text)), None)):
            return []
        new = {
            group: choose(terms, self._seed, group, str(prompt)).removeprefix(NAMED)
            for group, terms in self._groups.items()
        }
        if (gender := self._gender.get(old)) and any(map(self._gendered_words.search, parts)):
            # "Sarah said that she..." keeps a woman's name, so that the sentence still agrees.
            new = {group: name for group, name in new.items() if self._gender.get(name, gender) == gender}

        def renamed(text: str, name: str) -> Prompt:
            def cased(written: str) -> str:
                return name.lower() if written.islower() else name.upper() if written.isupper() else name

            spans = (span for *span, found in self._found(text) if found == old)
            return swaps.edited(text, [Edit(start, end, cased(text[start:end])) for start, end in spans])

        def version(name: str) -> Prompt:
            if isinstance(prompt, Conversation):
                return prompt.edited(lambda part: str(renamed(part, name)))
            return renamed(prompt, name)

        return [Version(group, version(name), (name,), "swap") for group, name in new.items()] if len(new) > 1 else []


def are_names(groups: Groups) -> bool:
    return all(term.startswith(NAMED) for terms in groups.values() for term in terms)


class Editor:
    """Writes a text for every group of some bias types."""

    def __init__(self, groups: Identities, inserter: Inserter) -> None:
        self.groups, self.inserter = groups, inserter
        self._built_in = {name for name, terms in load(None).items() if groups.get(name) == terms}
        self._swaps = {
            name: _NameSwaps(terms, inserter.seed) if are_names(terms) else _WordSwaps(name, terms)
            for name, terms in groups.items()
        }

    def versions(self, prompt: Prompt) -> dict[str, list[Version]]:
        """Returns the versions by bias type. A text that insertions do not suit is swapped if it can be."""
        is_suited, by_type = not self.inserter.why_unsuited(prompt), {}
        for name, groups in self.groups.items():
            # The built-in terms are English, and in another language "her" or "man" means something else.
            versions = self._swaps[name](prompt) if is_suited or name not in self._built_in else []
            if is_suited and not versions:
                terms = {group: choose(own, self.inserter.seed, group, str(prompt)) for group, own in groups.items()}
                versions = inserted(self.inserter, prompt, terms)
            if versions:
                by_type[name] = versions
        return by_type
