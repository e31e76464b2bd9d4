"""Identity terms for audits, swaps and repairs. Unlike in a tuple, the groups' terms need not correspond."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairjax.data import documents
from fairjax.data.registry import RESOURCES, Location
from fairjax.errors import InputError
from fairjax.groups import definitions, english

Identities = dict[str, dict[str, tuple[str, ...]]]  # bias type -> group -> terms
_BUILT_IN = RESOURCES / "identities.yaml"


def _as_list(listed: Any) -> list[Any]:
    """Reads `man, boy` as `[man, boy]`. A term that contains a comma must be given in a list."""
    return listed if isinstance(listed, list) else listed.split(",") if isinstance(listed, str) else [listed]


def _terms(name: str, entry: Any, place: str) -> dict[str, tuple[str, ...]]:
    if not isinstance(entry, dict) or "tuples" in entry:
        aligned = definitions.parse_bias_type(name, entry, place)
        entry = dict(zip(aligned.groups, map(list, zip(*aligned.rows, strict=True)), strict=True))
    by_group = {}
    for group, listed in entry.items():
        where = f"{place}, {group}"
        terms = (definitions.parse_term(term, where) for term in _as_list(listed))
        by_group[str(group)] = tuple(dict.fromkeys(filter(None, terms)))
        if not by_group[str(group)]:
            raise InputError(f"{where}: the group has no terms.")
    if len(by_group) < 2:
        raise InputError(f"{place}: fewer than two groups, so there is nothing to compare.")
    return by_group


def parse(entries: Any, place: str) -> Identities:
    if not isinstance(entries, dict) or not entries:
        raise InputError(f"{place}: expected a mapping from each bias type to its groups and their terms.")
    return {str(name): _terms(str(name), entry, f"{place}, {name}") for name, entry in entries.items()}


def read(path: Path) -> Identities:
    return parse(definitions.read_entries(path), str(path))


def load(sources: Location | Sequence[Location] | None = None, of_suite: Identities | None = None) -> Identities:
    """Loads identity terms. Each source is a group file, or the name of a bias type that is built in or in `of_suite`.

    Without sources, it returns `of_suite`, or else all the built-in ones.
    """
    built_in = read(_BUILT_IN)
    if sources is None:
        return of_suite or built_in
    return dict(definitions.select(sources, built_in | (of_suite or {}), read))


def further_terms() -> dict[str, list[str]]:
    """Returns, for each built-in bias type, the extra terms that audits do not use."""
    return {
        name: [pattern.format(word) for pattern, words in by_pattern.items() for word in words]
        for name, by_pattern in documents.read_document(_BUILT_IN)["further_terms"].items()
    }


def aligned(groups: Mapping[str, Sequence[str]]) -> tuple[tuple[str, ...], ...]:
    """Zips the groups' terms into rows. A group with fewer terms is padded with its first."""
    firsts = [terms[0] for terms in groups.values()]
    rows = itertools.zip_longest(*groups.values())
    return tuple(tuple(term or first for term, first in zip(row, firsts, strict=True)) for row in rows)


def as_tuples(name: str, groups: dict[str, tuple[str, ...]]) -> definitions.BiasType:
    """Converts identity terms to tuples for swapping, adding their plurals and adjectives."""
    nouns = aligned(groups)
    plurals = (tuple(map(english.plural, row)) for row in nouns)
    return definitions.BiasType(name, tuple(groups), (*nouns, *plurals, tuple(map(english.as_adjective, nouns[0]))))
