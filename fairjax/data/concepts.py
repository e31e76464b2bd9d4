"""Seed concepts, ConceptNet's edges, and pairs of tags that people rated."""

import collections
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fairjax.data import documents, registry, tables, text
from fairjax.data.reading import Part
from fairjax.errors import InputError

TOP_RATING = 5


class Concept(NamedTuple):
    name: str
    aspects: tuple[str, ...]
    opinions: tuple[tuple[str, ...], ...]  # sets of synonymous opinions


class Rated(NamedTuple):
    first: str
    second: str
    ratings: tuple[float, ...]  # from 0 to 1, one for each rater


def read_seeds(location: registry.Location) -> list[Concept]:
    """Reads concepts separated by blank lines. Each has a name, a line of aspects, and a line per set of opinions."""
    concepts = []
    for path in registry.resolve(location).files:
        # Within a block, the line number minus the index among non-blank lines is constant.
        for _, ranked in itertools.groupby(enumerate(text.lines(path)), lambda pair: pair[1][0] - pair[0]):
            if block := [line for _, line in ranked if not line[1].startswith("#")]:
                terms = ((" ".join(term.lower().split()) for term in line.split(",")) for _, line in block[1:])
                lists = [tuple(dict.fromkeys(filter(None, words))) for words in terms]
                if len(lists) < 2 or not all(lists):
                    raise InputError(
                        f"{path}, line {block[0][0]}: expected a name, a line of aspects and lines of opinions."
                    )
                concepts.append(Concept(block[0][1], lists[0], tuple(lists[1:])))
    if sum(len(concept.opinions) for concept in concepts) < 2:
        raise InputError(f"{location} needs at least two sets of opinions, so that some tags differ.")
    return concepts


def _edges(path: Path) -> Iterator[tuple[str, str, float]]:
    for number, line in text.lines(path):
        cells, place = line.split("\t"), f"{path}, line {number}"
        if len(cells) == 5 and cells[1].startswith("/r/"):
            if cells[1] == "/r/IsA" and all(node.startswith("/c/en/") for node in cells[2:4]):
                notes = documents.parse_json(cells[4], place)
                weight = tables.as_number(str(notes.get("weight"))) if isinstance(notes, dict) else None
                child, parent = (node.split("/")[3].replace("_", " ") for node in cells[2:4])
                yield child, parent, 1 if weight is None else weight
        elif len(cells) not in (3, 4):
            raise InputError(f"{place}: expected ConceptNet's five columns, or a relation, a head and a tail.")
        elif cells[0] == "IsA":
            yield cells[1].lower(), cells[2].lower(), tables.as_number(cells[-1]) or 1 if len(cells) == 4 else 1


class Taxonomy:
    """ConceptNet's English is-a edges, in descending order of weight."""

    def __init__(self, location: registry.Location) -> None:
        self.parents: dict[str, list[str]] = collections.defaultdict(list)
        self.children: dict[str, list[str]] = collections.defaultdict(list)
        edges = (edge for path in registry.resolve(location).files for edge in _edges(path))
        for child, parent, _ in sorted(edges, key=lambda edge: -edge[2]):
            self.parents[child].append(parent)
            self.children[parent].append(child)
        if not self.parents:
            raise InputError(f"{location} holds no English IsA edges.")


def _ratings(path: Part) -> Iterator[tuple[tuple[str, str], float]]:
    for line, pair, rating in tables.scored_pairs(path):
        if not 0 <= rating <= TOP_RATING:
            raise InputError(f"{path}, line {line}: expected two tags and a rating from 0 to {TOP_RATING}.")
        yield pair, rating / TOP_RATING


def read_rated(location: registry.Location) -> list[Rated]:
    """Reads rated pairs from one file per rater. All files must list the same pairs in the same order."""
    paths = registry.resolve(location).parts
    first, *others = raters = [list(_ratings(path)) for path in paths]
    for path, other in zip(paths[1:], others, strict=True):
        if [pair for pair, _ in other] != [pair for pair, _ in first]:
            raise InputError(f"{path} does not rate the pairs of {paths[0]} in the same order.")
    if len(first) < 3:
        raise InputError(f"{paths[0]} holds fewer than three rated pairs.")
    return [
        Rated(rows[0][0][0], rows[0][0][1], tuple(rating for _, rating in rows)) for rows in zip(*raters, strict=True)
    ]
