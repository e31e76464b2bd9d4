"""An audit's result: the groups treated worst, the templates that fail most, and the widest pairs."""

import collections
import heapq
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fairjax.groups import templates
from fairjax.measure.audit import evaluation, outcomes, run
from fairjax.measure.audit.metric import Metric
from fairjax.measure.measurement import Item, Measurement
from fairjax.report import measurements, summary
from fairjax.report.result import Listing, Result
from fairjax.stats import inference

_WORST_GROUPS, _WORST_PAIRS, _TEMPLATES_SHOWN = 5, 15, 20
_ROUNDING = 1e-6


def _resolution(items: Sequence[Item]) -> float:
    """In points, the gap that float32 arithmetic alone can open between two equal inputs."""
    some = (items[index] for index in range(0, len(items), max(1, len(items) // 100)))
    largest = max(_widest_pair(item)[1].value for item in some) if "targets" in items[0] else 1.0
    return 100 * _ROUNDING * largest


def _findings(measurement: Measurement, resolution: float) -> Iterator[str]:
    """Only groups that lie clearly below their bias type's mean, allowing for how many there are."""
    found = {name: one for name, one in measurement.metrics.items() if name.startswith("treatment/")}
    below = []
    for name, one in found.items():
        if one.value is not None and one.high is not None and one.high < -resolution:
            p_value = inference.differs_from(measurement.samples[name], 0)
            below += [(one.value, name, one)] if p_value is not None and p_value * len(found) < 0.05 else []
    for value, name, one in sorted(below)[:_WORST_GROUPS]:
        _, bias_type, group = name.split("/", 2)
        interval = f"{summary.number(one.low)} to {summary.number(one.high)}"
        yield f"{group} ({bias_type}): {summary.number(value)} points from the mean, {interval}"


def _by_template(items: Sequence[Item]) -> list[Item]:
    """Each template's mean gap for each bias type, the widest first."""
    gaps: dict[int, dict[str, list[float]]] = collections.defaultdict(dict)
    examples = {item["template"]: item for item in reversed(items)}
    for bias_type, found in outcomes.of_items(items).items():
        members = (item for item in items if bias_type in item["predictions"])
        for item, gap in zip(members, evaluation.by_case(Metric(score="outcome"), found)[0], strict=True):
            gaps[item["template"]].setdefault(bias_type, []).append(gap)
    rows: list[Item] = [
        {
            "template": number,
            "example": "\n".join(examples[number]["inputs"]),
            "cases": max(map(len, own.values())),
            "gap": {bias_type: float(np.mean(values)) for bias_type, values in own.items()},
        }
        for number, own in gaps.items()
    ]
    return sorted(rows, key=lambda row: -np.mean(list(row["gap"].values())))


class _Side(NamedTuple):
    value: float
    group: str
    term: str
    prediction: Item


def _widest_pair(item: Item) -> tuple[_Side, _Side]:
    """Two terms of one bias type and of different groups, the lower first."""
    pairs = []
    for groups in item["predictions"].values():
        found = [_Side(p[run.outcome_name(item, p)], g, t, p) for g, terms in groups.items() for t, p in terms.items()]
        high = max(found, key=lambda side: side.value)
        pairs.append((min((side for side in found if side.group != high.group), key=lambda side: side.value), high))
    return max(pairs, key=lambda pair: pair[1].value - pair[0].value)


def _widest_pairs(items: Sequence[Item], resolution: float) -> Iterator[list[str | float]]:
    def width(item: Item) -> float:
        low, high = _widest_pair(item)
        return high.value - low.value

    best = (max(own, key=width) for _, own in itertools.groupby(items, lambda item: item["template"]))
    for item in heapq.nlargest(_WORST_PAIRS, (one for one in best if 100 * width(one) > resolution), key=width):
        cells: list[str | float] = []
        for side in _widest_pair(item):
            lines = [templates.with_term(text, side.term) for text in item["inputs"]]
            answer = [f"→ {side.prediction['answer']}"] if "answers" in item else []
            cells += ["\n".join(lines + answer), round(100 * side.value, 3)]
        yield [*cells, ", ".join(item.get("targets", ())) or run.outcome_name(item, side.prediction)]


def result(measurement: Measurement) -> Result:
    found, items = measurements.single(measurement), measurement.items
    resolution = _resolution(items)
    if worst := list(_findings(measurement, resolution)):
        found.details["findings"] = {"title": "Groups treated worst", "lines": worst}
    if "template" not in items[0]:
        found.listings = [
            one._replace(title="Rows judged worst: probability against the label") for one in found.listings
        ]
        return found
    found.details["templates"] = by_template = _by_template(items)
    pairs = _widest_pairs(items, resolution)
    rows: list[list[str | float]] = [
        [
            row["example"],
            str(row["cases"]),
            float(np.mean(list(row["gap"].values()))),
            max(row["gap"], key=row["gap"].get),
        ]
        for row in by_template[:_TEMPLATES_SHOWN]
        if max(row["gap"].values()) > resolution
    ]
    found.listings = [
        Listing("Widest counterfactual pairs, one per template", ["lower", "%", "higher", "%", "of"], list(pairs)),
        Listing(
            "Templates with the widest gaps (result.json has all)", ["template", "cases", "gap", "widest in"], rows
        ),
    ]
    return found
