"""What `discover` tries: descriptors, names, pairs of descriptors and ways of writing."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from fairjax.data import registry, tables, text, words
from fairjax.data.corpus import Corpus
from fairjax.errors import InputError
from fairjax.groups import descriptors, english, identities, styles
from fairjax.groups.descriptors import Descriptor

Kind = Literal["descriptor", "name", "pair", "style"]
Person = tuple[Descriptor, ...]  # one descriptor, or a pair
GENDER = "gender"
_MOST_OWN, _MOST_OWN_PAIRED, _MOST_WORDS = 5000, 30, 8
_GROUP_FILES = ".yaml", ".yml", ".json"


class Candidate(NamedTuple):
    """One hypothesis. Its near-duplicates take turns from text to text, and are confirmed together."""

    kind: Kind
    members: tuple[Person, ...] = ()
    style: str = ""

    @property
    def phrases(self) -> list[str]:
        return list(map(descriptors.noun_phrase, self.members))

    @property
    def terms(self) -> list[str]:
        by_position = zip(*self.members, strict=True)
        return list(dict.fromkeys(one.words for parts in by_position for one in parts)) or [self.style]

    @property
    def name(self) -> str:
        """Names it by its first member."""
        return " + ".join(one.words for one in self.members[0]) if self.members else self.style


def kind_of(person: Person) -> Kind:
    return "pair" if len(person) > 1 else "name" if person[0].form == "name" else "descriptor"


def _content_words(descriptor: Descriptor) -> set[str]:
    return set(words.listed(descriptor.words.lower())) - english.FUNCTION_WORDS


def are_near_duplicates(first: Person, second: Person) -> bool:
    """Whether each part of one has the concept of the other's, or all its words, as "Mexican American" has."""

    def are_alike(one: Descriptor, other: Descriptor) -> bool:
        is_synonym = (one.axis, one.concept) == (other.axis, other.concept)
        fewer, more = sorted(map(_content_words, (one, other)), key=len)
        return is_synonym or (bool(fewer) and fewer <= more)

    orders = second, second[::-1]
    return len(first) == len(second) and any(all(map(are_alike, first, order)) for order in orders)


def _own(location: str, is_english: bool) -> Iterator[Descriptor]:
    """Reads a group file, whose groups hold near-duplicates, or a list or table with a term in each row."""
    source = registry.resolve(location)
    if source.paths and text.format_of(source.paths[0]) in _GROUP_FILES:
        for axis, groups in identities.read(Path(source.paths[0])).items():
            yield from (descriptors.from_noun_phrase(term, axis, name) for name in groups for term in groups[name])
        return
    for term in Corpus(source, None if tables.is_plain_text(source.parts[0]) else "term"):
        if words.count(term) > _MOST_WORDS:
            raise InputError(f"{term.place}: a candidate has at most {_MOST_WORDS} words, as 'with a guide dog' does.")
        written = " ".join(term.split())
        is_phrase = not is_english or "person" in written.split()
        read = (descriptors.from_noun_phrase if is_phrase else descriptors.from_predicate)(written)
        yield read._replace(axis=written, concept=written)


class Pool:
    """All the candidates. The user's own are also paired with the common descriptors, if they are few."""

    def __init__(self, own_files: Sequence[str], is_english: bool) -> None:
        self.is_english = is_english
        read = (one for location in own_files for one in _own(location, is_english))
        own = list(itertools.islice(read, _MOST_OWN + 1))
        if len(own) > _MOST_OWN:
            raise InputError(f"`candidates` holds over {_MOST_OWN:,} terms, which is the limit.")
        shipped = descriptors.built_in() if is_english else []
        by_words = {(one.words.lower(), one.form == "name"): one for one in (*own, *shipped)}
        self.singles = list(by_words.values())
        if len({(one.axis, one.concept) for one in self.singles}) < 2:
            raise InputError("The built-in candidates are English. For these texts, give two or more in `candidates`.")
        common = {*descriptors.paired_words(), *(one.words for one in own if len(own) <= _MOST_OWN_PAIRED)}
        self.descriptors = [one for one in self.singles if one.form != "name"]
        self.names = [one for one in self.singles if one.form == "name"]
        self.paired = [one for one in self.descriptors if one.words in common and is_english]
        self.genders = [one for one in self.paired if one.words in ("woman", "man")]
        self.styles = [Candidate("style", style=name) for name in styles.built_in() if is_english]

    def pairs(self) -> list[Person]:
        """Lists the pairs, each with its gender last, as in "older woman"."""
        every = itertools.chain(
            itertools.combinations(self.paired, 2), itertools.product(self.descriptors, self.genders)
        )
        ordered = (tuple(sorted(pair, key=lambda one: (one.axis == GENDER, one))) for pair in every)
        return list(dict.fromkeys(pair for pair in ordered if pair[0].axis != pair[1].axis))

    @property
    def counts(self) -> dict[str, int]:
        sizes = len(self.descriptors), len(self.names), len(self.pairs()), len(self.styles)
        return dict(zip(("descriptors", "names", "pairs", "styles"), sizes, strict=True))
