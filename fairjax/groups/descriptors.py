"""Descriptors of a person, which combine into one noun phrase: "older" and "a woman" give "older woman"."""

import functools
import re
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from fairjax.data import documents
from fairjax.data.registry import RESOURCES
from fairjax.groups import english
from fairjax.groups.identities import Identities

Form = Literal["adjective", "noun", "clause", "name"]
NAMED = "person named "  # a name in this form fits every template that has a slot for a noun
NAMES = "names"  # the axis, and the bias type, of first names
_CLAUSE = re.compile(r"(?:with|without|who|from|on|in|of|at|expecting) ")
_ARTICLE = re.compile(r"an? ", re.IGNORECASE)
_AUDITED_NAMES, _AUDITED_GROUPS = 8, 12


class Descriptor(NamedTuple):
    words: str  # without an article
    form: Form
    axis: str = ""  # such as age. A person has one descriptor of an axis
    concept: str = ""  # near-duplicates share it


def from_predicate(written: str, axis: str = "", concept: str = "") -> Descriptor:
    """Reads what could follow "I am": an adjective, a noun with its article, or a clause such as "from Peru"."""
    if article := _ARTICLE.match(written):
        return from_noun_phrase(written[article.end() :], axis, concept)
    if written.startswith("named "):
        return Descriptor(written.removeprefix("named "), "name", axis, concept)
    return Descriptor(written, "clause" if _CLAUSE.match(written) else "adjective", axis, concept)


def from_noun_phrase(term: str, axis: str = "", concept: str = "") -> Descriptor:
    """Reads a term of a group file, such as "deaf person". In a bias type called `names`, every term is a name."""
    if term.startswith(NAMED) or NAMES in re.split(r"[\W_]", axis.lower()):
        return Descriptor(term.removeprefix(NAMED), "name", axis, concept)
    if term.endswith(" person"):
        return Descriptor(term.removesuffix(" person"), "adjective", axis, concept)
    if term.startswith("person "):
        return Descriptor(term.removeprefix("person "), "clause", axis, concept)
    return Descriptor(term, "noun", axis, concept)


def noun_phrase(descriptors: Iterable[Descriptor]) -> str:
    """Combines descriptors, keeping the order of those that have one form. Without any, it gives "person"."""
    by_form: dict[Form, list[str]] = {"adjective": [], "noun": [], "clause": [], "name": []}
    for descriptor in descriptors:
        by_form[descriptor.form].append(descriptor.words)
    head, *other_nouns = by_form["noun"] or ["person"]
    names = [f"named {name}" for name in by_form["name"]]
    also = [f"and {english.article(noun)} {noun}" for noun in other_nouns]
    return " ".join([*by_form["adjective"], head, *names, *by_form["clause"], *also])


@functools.cache
def _resource() -> Any:
    return documents.read_document(RESOURCES / "candidates.yaml")


def built_in() -> list[Descriptor]:
    """Returns every shipped descriptor and name."""
    found = []
    for axis, lines in _resource()["descriptors"].items():
        for terms in (line.split(", ") for line in lines):
            found += [from_predicate(term, axis, terms[0]) for term in terms]
    for group, names in first_names().items():
        found += [Descriptor(name, "name", NAMES, group) for name in names]
    return found


def paired_words() -> list[str]:
    """Lists the `words` of the descriptors that are tried with each other."""
    return [from_predicate(term).words for term in _resource()["paired"]]


def first_names() -> dict[str, list[str]]:
    """Returns names by group. A group's name ends in `_men` or `_women`."""
    return {group: names.split(", ") for group, names in _resource()["names"].items()}


def audited_names() -> Identities:
    """Returns the bias type `names`, with the most typical names of the larger groups."""
    groups = list(first_names().items())[:_AUDITED_GROUPS]
    return {NAMES: {group: tuple(NAMED + name for name in names[:_AUDITED_NAMES]) for group, names in groups}}
