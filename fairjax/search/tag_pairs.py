"""Generates labelled pairs of tags from concepts (Gaci 2023, §4.3.3 and §4.3.5)."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fairjax.data.concepts import Concept
from fairjax.data.selection import in_hash_split

_DEVELOPMENT_SHARE = 0.2
_INTENSIFIERS = "very", "really", "so", "quite", "pretty", "super", "a bit", "extremely"
_INTENSIFIED_SHARE = 0.15
# Among the negative pairs, the shares that have only their concept, their opinion or their aspect in common.
_SAME_CONCEPT, _SAME_OPINION, _SAME_ASPECT = 0.3, 0.2, 0.15


class Pair(NamedTuple):
    first: str
    second: str
    similar: float  # from 0 to 1
    claims: tuple[str, str] | None = None  # the opinions as sentences about a concept, if one has both aspects


def claim(aspect: str, opinion: str) -> str:
    """Writes a tag as a sentence, which is what pretrained models expect."""
    return f"The {aspect} was {opinion}."


def bag(tag: str) -> tuple[str, ...]:
    """Returns a tag's sorted words, so that word order is ignored."""
    return tuple(sorted(tag.lower().split()))


def written(aspect: str, opinion: str, random: np.random.Generator) -> str:
    """Writes a tag with its two parts in either order, and sometimes with an intensifier."""
    if random.random() < _INTENSIFIED_SHARE:
        opinion = f"{_INTENSIFIERS[random.integers(len(_INTENSIFIERS))]} {opinion}"
    return f"{opinion} {aspect}" if random.random() < 0.5 else f"{aspect} {opinion}"


def generate(
    seeds: Sequence[Concept],
    grown: Sequence[Concept],
    positive_share: float,
    seed: int,
    development: bool = False,
    excluded: Collection[frozenset[tuple[str, ...]]] = (),
) -> Iterator[Pair]:
    """Yields labelled pairs without end.

    Half of the words drawn are seeds. A fifth of the new words are reserved for development. Two tags are similar if
    any one set holds both, since a word such as `good` is in several.
    """
    random = np.random.default_rng([seed, development])
    sets = [(index, polarity) for index, concept in enumerate(seeds) for polarity in range(len(concept.opinions))]
    members = [
        ({*seeds[c].aspects, *grown[c].aspects}, {*seeds[c].opinions[o], *grown[c].opinions[o]}) for c, o in sets
    ]

    def usable(words: Sequence[str]) -> list[str]:
        return [word for word in words if in_hash_split(word, _DEVELOPMENT_SHARE) == development]

    new_aspects = [usable(concept.aspects) for concept in grown]
    new_opinions = {(c, o): usable(grown[c].opinions[o]) for c, o in sets}

    def pick(options: Sequence[str], further: Sequence[str] = ()) -> str:
        options = further if further and random.random() < 0.5 else options
        return options[int(random.integers(len(options)))]

    def draw(concept: int, polarity: int) -> tuple[str, str]:
        aspect = pick(seeds[concept].aspects, new_aspects[concept])
        return aspect, pick(seeds[concept].opinions[polarity], new_opinions[concept, polarity])

    def claims(first: tuple[str, str], second: tuple[str, str], drawn: int) -> tuple[str, str] | None:
        """Writes both opinions as sentences about their concept's first seed, preferring the concept that was drawn."""
        fitting = [c for (c, _), (aspects, _) in zip(sets, members, strict=True) if {first[0], second[0]} <= aspects]
        if not fitting:
            return None
        subject = seeds[drawn if drawn in fitting else fitting[0]].aspects[0]
        return claim(subject, first[1]), claim(subject, second[1])

    while True:
        (concept, polarity), other = (sets[random.integers(len(sets))] for _ in range(2))
        first, kind = draw(concept, polarity), random.random()
        if random.random() < positive_share:
            second = draw(concept, polarity)
        elif kind < _SAME_CONCEPT:
            rivals = [other for other in range(len(seeds[concept].opinions)) if other != polarity] or [polarity]
            second = draw(concept, int(random.choice(rivals)))
        elif kind < _SAME_CONCEPT + _SAME_OPINION:
            second = draw(*other)[0], first[1]
        elif kind < _SAME_CONCEPT + _SAME_OPINION + _SAME_ASPECT:
            second = first[0], draw(*other)[1]
        else:
            second = draw(*other)
        similar = any(all(a in aspects and o in opinions for a, o in (first, second)) for aspects, opinions in members)
        tags = written(*first, random), written(*second, random)
        pair = Pair(*tags, similar or first == second, claims(first, second, concept))
        if frozenset(map(bag, pair[:2])) not in excluded:
            yield pair
