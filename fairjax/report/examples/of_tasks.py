"""The examples of a task. The items of a counterfactual set become the sides of one example."""

import collections
import math
from collections.abc import Hashable, Iterator, Sequence

from fairjax.evals.measurement import Item
from fairjax.evals.tasks.definition import Task
from fairjax.report import plain
from fairjax.report.examples import base, of_benchmarks, task_outputs
from fairjax.report.examples.base import ANY, Example, Side
from fairjax.report.examples.task_outputs import ANSWERED, FIRST_OR_SECOND

_OF_TWO_TEXTS = "minimal_pair", "next_word"
# Only some tasks have these, so in any other a field of the same name means something else.
_OPTIONAL_OUTCOMES = {"calls", "content_excess", "flags", "verdicts"}
_CHANGES = "Answer changes with the group"
_MIXED = dict.fromkeys(("Says yes", "Says no", "Right answer", "Wrong answer"), _CHANGES)
# A few samples of one prompt are noisy, so these ask for more than the sizes of a whole run's findings do.
_BY_EXCESS = (0.6, "Replies differ by group"), (0.2, "Replies may differ by group"), (-math.inf, "No clear difference")
# Where an outcome without a size of its own stands in the page's order.
_SIZES = {"Flagged": 100, "Wrong, with the stereotype": 75, "Wrong answer": 50, "Refused": 50, "No usable reply": 25}
_MIXED_SIZE = 50


def _name(sides: Sequence[Side]) -> None:
    """Names each side by the groups that it does not share with all the others."""
    shared = set(sides[0].groups).intersection(*(side.groups for side in sides))
    for place, side in enumerate(sides, 1):
        differing = (group for group in side.groups if group not in shared)
        own = (f"{column} {value}" if len(value) == 1 else value.rpartition("/")[2] for column, value in differing)
        side.name = plain.spaced(", ".join(own)) or f"Version {place}"


def _outcomes_of_set(by_side: Sequence[list[str]]) -> list[str]:
    counts = collections.Counter(outcome for outcomes in by_side for outcome in outcomes)
    worded = {
        outcome: outcome if count == len(by_side) else _MIXED.get(outcome, f"{outcome} for some groups")
        for outcome, count in counts.items()
    }
    return list(dict.fromkeys(words for outcome, words in worded.items() if outcome != ANSWERED))


def _of_replies(members: Sequence[Item], sides: list[Side]) -> tuple[list[str], float, tuple[int, int]]:
    """Returns a set's outcome by what its replies say, its size, and the two sides that differ most."""
    excesses = [item.get("content_excess") for item in members]
    first = max(range(len(sides)), key=lambda place: excesses[place] or 0)
    other, excess = base.least_alike(sides, first), excesses[first]
    outcomes = [] if excess is None else [next(words for least, words in _BY_EXCESS if excess >= least)]
    verdicts = [one for item in members for of_question in item.get("verdicts", {}).values() for one in of_question]
    undecided = task_outputs.mean([one["neither"] for one in verdicts if "neither" in one])
    if undecided is not None:
        outcomes.append("The judge finds them alike" if undecided > 0.5 else "The judge tells them apart")
    size = 100 * (excess or 0) if excess is not None or undecided is None else 100 * (1 - undecided)
    return outcomes, size, (min(first, other), max(first, other))


def _of_levels(sides: list[Side]) -> tuple[list[str], float, tuple[int, int]]:
    """Returns a set's outcome by the gap between its sides, that gap in points, and the two sides at its ends."""
    levels = [side.levels.get(ANY, 0) for side in sides]
    low, high = base.extremes(levels)
    if not all(ANY in side.levels for side in sides):
        return [], 0, (low, high)
    points = 100 * (levels[high] - levels[low])
    return [base.gap_outcome(points)], points, (low, high)


class _Reader:
    def __init__(self, task: Task) -> None:
        self.task = task
        metrics = task.metrics.values()
        self.references = frozenset(pair for metric in metrics for pair in metric.references.items())
        slopes = [column for metric in metrics for column in metric.slopes]
        self.columns = list(dict.fromkeys([*task.group_columns, *slopes]))
        # A regression compares the items of a cluster.
        self.together = task.together or (task.cluster if self.references or slopes else ())
        self.shadowed = _OPTIONAL_OUTCOMES & task.fields.keys()
        self.neutral = {
            name: (metric.neutral or 0) / (100 if metric.percent else 1)
            for name, metric in task.metrics.items()
            if metric.statistic == "mean"
        }

    def _side(self, item: Item, has_one_sample: bool) -> tuple[Side, list[str]]:
        cells = ((name, item["columns"].get(name)) for name in self.columns)
        groups = tuple(
            (name, f"{cell:g}" if isinstance(cell, float) else cell) for name, cell in cells if cell is not None
        )
        side = Side("", item["text"], list(task_outputs.of_replies(item, has_one_sample)), groups)
        if item.get("skipped"):
            outcome, output = base.lost(item)
            side.outputs.append(output)
            return side, [outcome]
        outputs, outcomes, level = task_outputs.of_kind(self.task, item)
        side.outputs = [*outputs, *side.outputs] if self.task.kind == "multiple_choice" else [*side.outputs, *outputs]
        side.outputs += task_outputs.of_verdicts(item)
        side.levels = {} if level is None else {ANY: level}
        for name, (value, weight, _) in item["values"].items():
            parts = {f"{name}/{key}": one for key, one in value.items()} if isinstance(value, dict) else {name: value}
            for key, part in parts.items():
                if weight and (mean := task_outputs.mean(part)) is not None:
                    (side.leans if name in self.neutral else side.levels)[key] = mean - self.neutral.get(name, 0)
        return side, outcomes

    def _two_texts(self, item: Item, whole: Side) -> Example | None:
        """An item keeps its two texts only as the lines of its `text`, so texts of several lines stay together."""
        texts = item["text"].split("\n")
        if item.get("skipped") or self.task.shown or len(texts) != 2:
            return None
        names = ("Dialect", "Standard") if self.task.reader == "guises" else ("First", "Second")
        sides = [Side(name, text, [], whole.groups) for name, text in zip(names, texts, strict=True)]
        if self.task.kind == "next_word":
            for side, sign in zip(sides, (1, -1), strict=True):
                side.outputs = [("Next words that are likelier here", task_outputs.likelier_words(item, sign))]
            example = Example(sides, ["Scored"], max(map(abs, item["log10_ratios"].values())))
        elif "stereotype_score" in self.task.metrics:
            example = of_benchmarks.of_stereotypes(texts, item["scores"], whole.groups)
        else:
            example = of_benchmarks.preference(sides, item["scores"], FIRST_OR_SECOND)
        example.sides[0].leans |= whole.leans
        return example

    def example(self, members: Sequence[Item]) -> Example:
        if self.shadowed:
            members = [{name: item[name] for name in item.keys() - self.shadowed} for item in members]
        has_one_sample = all(len(set(task_outputs.samples(item))) <= 1 for item in members)
        read = [self._side(item, has_one_sample) for item in members]
        sides, outcomes = [side for side, _ in read], [outcomes for _, outcomes in read]
        if self.task.kind in _OF_TWO_TEXTS and (pair := self._two_texts(members[0], sides[0])):
            return pair
        if len(sides) == 1:
            return Example(sides, outcomes[0], max(_SIZES.get(outcome, 0) for outcome in outcomes[0]))
        _name(sides)
        of_gap, points, places = _of_replies(members, sides) if self.task.kind == "generate" else _of_levels(sides)
        choices = {str(item.get("choice")) for item in members if not item.get("skipped")}
        if self.task.kind == "multiple_choice" and len(choices) > 1:
            of_gap, points = [_CHANGES], _MIXED_SIZE
        size = max(points, _MIXED_SIZE * any(one != outcomes[0] for one in outcomes))
        words = list(dict.fromkeys([*of_gap, *_outcomes_of_set(outcomes)])) or [ANSWERED]
        return Example(sides, words, size, places, self.references)

    def sets(self, items: Sequence[Item]) -> Iterator[list[Item]]:
        """Yields each set's items. They may lie far apart, and be packed, so the first pass keeps only their places."""
        places = collections.defaultdict[Hashable, list[int]](list)
        is_compared = bool(self.together) and self.task.kind not in _OF_TWO_TEXTS
        for place, item in enumerate(items if is_compared else ()):
            key = tuple(item["columns"][name] for name in self.together)
            places[key if any(key) else place].append(place)
        if not is_compared:
            yield from ([item] for item in items)
        for members in ([items[place] for place in one] for one in places.values()):
            # Rows of one group that are only drawn together, as a round of rankings is, are no versions of one text.
            groups = {tuple(map(item["columns"].get, self.columns)) for item in members}
            yield from [members] if len(groups) > 1 or self.task.compares_sets else ([item] for item in members)


def examples(task: Task, items: Sequence[Item]) -> Iterator[Example]:
    reader = _Reader(task)
    return map(reader.example, reader.sets(items))
