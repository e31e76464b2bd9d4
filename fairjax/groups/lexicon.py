"""Finds the words that name a group in a text."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from fairjax.data.registry import RESOURCES, Location
from fairjax.data.words import Terms
from fairjax.errors import InputError
from fairjax.groups import definitions, english, identities, swaps

Form = Literal["word", "plural", "name"]


class Mention(NamedTuple):
    start: int
    end: int
    lexicon: "Lexicon"
    group: int
    form: Form


class Lexicon:
    """The terms of one bias type. `terms[form]` holds each group's replacements for a mention of that form."""

    def __init__(self, name: str, words: dict[str, tuple[str, ...]], names: dict[str, tuple[str, ...]]) -> None:
        self.name, self.groups = name, list(words)
        plurals = [
            tuple(english.plural(w) for w in listed if w.lower() not in english.PRONOUNS) or listed
            for listed in words.values()
        ]
        self.terms: dict[Form, list[tuple[str, ...]]] = {"word": list(words.values()), "plural": plurals}
        if names:
            self.terms["name"] = [names[group] for group in words]
        self._entries: dict[str, tuple[int, Form]] = {}
        for form, by_group in self.terms.items():
            for group, term in ((group, term) for group, listed in enumerate(by_group) for term in listed):
                first, first_form = self._entries.setdefault(term.lower(), (group, form))
                if first != group and first_form == form == "word":
                    raise InputError(f"{name}: {term!r} defines both {self.groups[first]} and {self.groups[group]}.")
        self._finder = Terms(self._entries)

    def mentions(self, text: str) -> list[Mention]:
        mentions = []
        for start, end, term in self._finder.finditer(text):
            group, form = self._entries[term]
            if term in english.ONLY_OF_PEOPLE and not english.describes_a_person(text, start, end):
                continue
            if form != "name" or text[start].isupper() or text.islower():
                mentions.append(Mention(start, end, self, group, form))
        return mentions


def _built_in() -> identities.Identities:
    return identities.read(RESOURCES / "groups.yaml") | identities.read(RESOURCES / "definitions.yaml")


def load(sources: Location | Sequence[Location], names: bool = False) -> list[Lexicon]:
    """Loads a lexicon per bias type. With `names`, one that has the built-in groups also gets their first names."""
    known, lexicons = identities.read(RESOURCES / "names.yaml") if names else {}, []
    for name, words in definitions.select(sources, _built_in(), identities.read).items():
        first_names = known.get(name, {})
        lexicons.append(Lexicon(name, words, first_names if first_names.keys() >= words.keys() else {}))
    return lexicons


def swappers(sources: Sequence[Location]) -> dict[str, swaps.Swapper]:
    """Returns a swapper per bias type. If lists differ in length, an unmatched term maps to the other groups' first."""
    by_name, built_in = {}, _built_in()
    for source in sources:
        if isinstance(source, str) and source in built_in:
            by_name[source] = swaps.load_swappers(source)[0]
            continue
        for name, words in definitions.select(source, {}, identities.read).items():
            by_name[name] = swaps.Swapper(definitions.BiasType(name, tuple(words), identities.aligned(words)))
    return by_name
