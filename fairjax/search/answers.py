"""What a search returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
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


@dataclass(frozen=True)
class Match:
    """One entity in a search's results. `degrees`, `evidence`, `support` and `alternatives` are keyed by wish.

    For a wish such as "sushi or pizza", `alternatives` has the support for each option.
    `support` and `alternatives` are empty under the thesis's ranking.
    """

    entity: str
    score: float
    partial: bool  # one of the wishes has no support
    degrees: dict[str, float]
    evidence: dict[str, list[str]]
    attributes: dict[str, list[str]]
    support: dict[str, Support] = field(default_factory=dict)
    alternatives: dict[str, dict[str, Support]] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        """Returns the fields as plain data, leaving out `support` and `alternatives` if they are empty."""
        alternatives = {wish: _as_json(support) for wish, support in self.alternatives.items()}
        optional = {"support": _as_json(self.support), "alternatives": alternatives}
        return {name: value for name, value in (vars(self) | optional).items() if value or name not in optional}


class Answer(NamedTuple):
    tags: list[str]  # the wishes
    matches: list[Match]
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"matches": [match.as_json() for match in self.matches]}
