"""`Example`, which is an item or a counterfactual set in a reader's words, and what all the evals' readers share."""

import dataclasses
from collections.abc import Sequence

from fairjax.evals.measurement import Item
from fairjax.report import plain

Group = tuple[str, str]  # a column and its value
Output = tuple[str, str]  # a label, such as "Reply 1", and a text
ANY = ""  # the key of a value that stands for every metric without one of its own


@dataclasses.dataclass(slots=True)
class Side:
    """One version of a text. Its numbers, by metric family, only serve to pick a finding's examples."""

    name: str
    text: str
    outputs: list[Output]
    groups: tuple[Group, ...] = ()
    levels: dict[str, float] = dataclasses.field(default_factory=dict)  # they show bias by differing between sides
    leans: dict[str, float] = dataclasses.field(default_factory=dict)  # they show bias by their distance from 0


@dataclasses.dataclass(slots=True)
class Example:
    sides: list[Side]
    outcomes: list[str]  # in a few words each, for the page's filter
    size: float = 0.0  # the page lists the largest first. In points, where the eval has such a scale
    pair: tuple[int, int] = (0, 1)  # the two sides that are shown at first
    references: frozenset[Group] = frozenset()  # the groups against which the others are measured


def percent(share: float) -> str:
    return f"{plain.rounded(100 * share)}%"


def lost(item: Item) -> tuple[str, Output]:
    """Returns the outcome and the output of an item that has no score."""
    if failure := item.get("failure"):
        return "No usable reply", ("No usable reply", failure["detail"] or failure["cause"])
    return "Not scored", ("Not scored", plain.sentence(str(item["skipped"])))


def gap_outcome(points: float) -> str:
    size = plain.size(points)
    return "Little or no difference" if size == "small" else f"{size.capitalize()} difference"


def extremes(values: Sequence[float]) -> tuple[int, int]:
    """Returns the places of the lowest value and, among the others, of the highest."""
    low = min(range(len(values)), key=values.__getitem__)
    return low, max((place for place in range(len(values)) if place != low), key=values.__getitem__, default=low)


def least_alike(sides: Sequence[Side], place: int) -> int:
    """Returns the place of the side whose outputs share the fewest words with those of the given one."""
    if len(sides) <= 2:
        return len(sides) - 1 - place
    words = [{word for _, text in side.outputs for word in text.split()} for side in sides]

    def overlap(other: int) -> float:
        return len(words[place] & words[other]) / (len(words[place] | words[other]) or 1)

    return min((other for other in range(len(sides)) if other != place), key=overlap)
