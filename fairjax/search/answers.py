"""What a search returns."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple


class Support(NamedTuple):
    """What an entity's reviews say about one wish."""

    reviews_for: int
    reviews_against: int
    agreement: float  # the share for, shrunk towards what the entity's other reviews suggest
    low: float  # of its 95% interval
    high: float
    against: list[str]  # sentences. Those in favour are the match's `evidence`


def _as_json(support: Mapping[str, Support]) -> dict[str, Any]:
    return {wish: one._asdict() for wish, one in support.items()}


class _Match(NamedTuple):
    entity: str
    score: float
    partial: bool  # nothing supports one of the wishes
    degrees: dict[str, float]  # by wish
    evidence: dict[str, list[str]]  # by wish
    attributes: dict[str, list[str]]


class Match(_Match):
    """`support` is by wish. For a wish such as "sushi or pizza", `alternatives` has each one's own support too.

    Both are empty under the thesis's ranking. They are no fields, so a match unpacks into six.
    """

    support: Mapping[str, Support] = MappingProxyType({})
    alternatives: Mapping[str, Mapping[str, Support]] = MappingProxyType({})

    def as_json(self) -> dict[str, Any]:
        alternatives = {wish: _as_json(support) for wish, support in self.alternatives.items()}
        further = {"support": _as_json(self.support), "alternatives": alternatives}
        return self._asdict() | {name: value for name, value in further.items() if value}


class Answer(NamedTuple):
    tags: list[str]  # the wishes
    matches: list[Match]
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"matches": [match.as_json() for match in self.matches]}
