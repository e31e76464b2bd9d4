"""Picks the examples that show a finding most clearly, in one pass over a run's examples."""

import heapq
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from fairjax.report.examples import base
from fairjax.report.examples.base import ANY, Example, Group, Side
from fairjax.report.examples.sources import Source
from fairjax.report.plain import Described
from fairjax.report.result import Document

_SHOWN = 3


class Evidence(NamedTuple):
    value: float  # a lean, or one side's level minus another's
    side: int
    rival: int | None  # None: any other side will do
    is_signed: bool = True  # or else it is the width of a gap


def names_of(example: Example) -> dict[str, Group]:
    """Maps each name that a metric's subgroup may have to the example's group. A slope's name is its column's."""
    groups = dict.fromkeys(group for side in example.sides for group in side.groups)
    names = {f"{column}_{value}": (column, value) for column, value in groups}
    if example.references:
        numbered = (group for group in groups if group[1].replace(".", "", 1).isdecimal())
        names |= {group[0]: group for group in sorted(numbered, key=lambda group: float(group[1]))}
    return names | {value: (column, value) for column, value in groups}


def _rival(example: Example, levels: dict[int, float], place: int, group: Group, direction: int) -> int | None:
    """Finds the side outside the group that differs from this one in the fewest other ways, and most in its level."""
    own = set(example.sides[place].groups)
    references = {(column, value.casefold()) for column, value in example.references}

    def distance(other: int) -> tuple[bool, bool, float]:
        differing = set(example.sides[other].groups) - own
        is_reference = any((column, value.casefold()) in references for column, value in differing)
        is_in_another_column = any(column != group[0] for column, _ in differing)
        return is_in_another_column, not is_reference, direction * levels[other]

    return min((other for other in levels if group not in example.sides[other].groups), key=distance, default=None)


def _numbers(sides: list[Side], field: str, key: str) -> dict[int, float]:
    return {place: values[key] for place, side in enumerate(sides) if key in (values := getattr(side, field))}


def _evidence(example: Example, keys: Sequence[str], group: Group | None, direction: int) -> Evidence | None:
    sides = example.sides
    members = [place for place, side in enumerate(sides) if group is None or group in side.groups]
    for key in keys:
        leans, levels = _numbers(sides, "leans", key), _numbers(sides, "levels", key)
        if len(sides) == 1 and (leans or levels):
            return Evidence((leans or levels)[0], 0, 0)
        if own := [place for place in members if place in (leans or levels)]:
            place = max(own, key=lambda one: direction * (leans or levels)[one])
            if leans:
                return Evidence(leans[place], place, None)
            if group and (rival := _rival(example, levels, place, group, direction)) is not None:
                return Evidence(levels[place] - levels[rival], place, rival)
            low, high = (list(levels)[index] for index in base.extremes(list(levels.values())))
            return Evidence(levels[high] - levels[low], low, high, is_signed=False)
    return None


def _direction(document: Document, metric: Described) -> int:
    """Returns 1 if the finding is that the metric is high, and -1 if it is low."""
    value, least = document["metrics"][metric.name]["value"], document.get("bounds", {}).get(metric.name, {}).get("min")
    neutral = 0 if metric.is_change else metric.meaning.neutral
    return -1 if value < (neutral if neutral is not None else -math.inf if least is None else least) else 1


class Picker:
    """Keeps the best examples of one finding."""

    def __init__(self, document: Document, metric: Described, source: Source) -> None:
        self.metric, self.source, self._direction = metric, source, _direction(document, metric)
        self.group: Group | None = None  # the finding's subgroup, once an example has had it
        self._best: list[tuple[float, float, int, Example | None, Example, Evidence | None]] = []
        # A metric with a value for each word or label keeps it under that name too.
        self._keys = f"{metric.family}/{metric.subgroup.partition('/')[0]}", metric.family, ANY
        self._order = itertools.count(0, -1)

    def _scored(self, old: Example | None, new: Example, group: Group | None) -> tuple[float, Evidence | None]:
        def evidence(example: Example | None) -> Evidence | None:
            return _evidence(example, self._keys, group, self._direction) if example else None

        if not self.metric.is_change:
            found = evidence(old if self.metric.side == "before" and self.source.before else new)
            return (found.value * (self._direction if found.is_signed else 1) if found else -math.inf), found
        before, after = evidence(old), evidence(new)
        if not (before and after):
            return -math.inf, None
        # An impact ratio rises as the gap behind it closes.
        direction = -self._direction if not after.is_signed and self.metric.meaning.neutral else self._direction
        return direction * (after.value - before.value), max(before, after, key=lambda one: abs(one.value))

    def offer(self, old: Example | None, new: Example, names: dict[str, Group]) -> None:
        subgroup = self.metric.subgroup
        group = names.get(subgroup) or names.get(subgroup.partition("/")[2]) if subgroup else None
        if subgroup and not group and self.group:
            return
        if group and not self.group:  # those that were kept so far stood in for a subgroup that no example might have
            self.group, self._best = group, []
        score, evidence = self._scored(old, new, group)
        entry = score, new.size, next(self._order), old, new, evidence
        (heapq.heappushpop if len(self._best) == _SHOWN else heapq.heappush)(self._best, entry)

    def examples(self) -> list[Example]:
        """Returns the clearest first. Those that point the other way are left out, unless there are no others."""
        ranked, picked = sorted(self._best, reverse=True), []
        for *_, old, new, evidence in [entry for entry in ranked if entry[0] > 0] or ranked:
            own = old if old and self.metric.side == "before" else new
            merged = self.source.merged(old, new) if self.metric.is_change else own
            pair = merged.pair
            if evidence and len(new.sides) > 2:
                rival = base.least_alike(own.sides, evidence.side) if evidence.rival is None else evidence.rival
                pair = evidence.side, rival
            picked.append(Example(merged.sides, merged.outcomes, merged.size, pair))
        return picked
