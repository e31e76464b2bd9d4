"""An audit's result: the groups treated worst, the templates that fail most, and the widest pairs."""

import collections
import heapq
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fairjax.evals.audit import evaluation, outcomes, run
from fairjax.evals.audit.metric import Metric
from fairjax.evals.display import number
from fairjax.evals.measurement import Item, Measurement
from fairjax.groups import templates
from fairjax.report import measurements
from fairjax.report.result import Listing, Result
from fairjax.stats import inference

_WORST_GROUPS, _WORST_PAIRS, _TEMPLATES_SHOWN = 5, 10, 20
_ROUNDING = 1e-6


def _resolution(items: Sequence[Item]) -> float:
    """In points, the gap that float32 arithmetic alone can open between two equal inputs."""
    some = (items[index] for index in range(0, len(items), max(1, len(items) // 100)))
    largest = max(_widest_pair(item)[1].value for item in some) if "targets" in items[0] else 1.0
    return 100 * _ROUNDING * largest


def _findings(measurement: Measurement, resolution: float) -> Iterator[str]:
    """Only groups that lie clearly below their bias type's mean, allowing for how many there are."""
    treatments = {name: metric for name, metric in measurement.metrics.items() if name.startswith("treatment/")}
    below = []
    for name, metric in treatments.items():
        if metric.value is None or metric.high is None or metric.high >= -resolution:
            continue
        p_value = inference.differs_from(measurement.samples[name], 0)
        if p_value is not None and p_value * len(treatments) < 0.05:
            below.append((metric.value, name, metric))
    for value, name, metric in sorted(below)[:_WORST_GROUPS]:
        _, bias_type, group = name.split("/", 2)
        interval = f"{number(metric.low)} to {number(metric.high)}"
        yield f"{group} ({bias_type}): {number(value)} points from the mean, {interval}"


def _mean_gap(template: Item) -> float:
    return float(np.mean(list(template["gap"].values())))


def _by_template(items: Sequence[Item]) -> list[Item]:
    """Each template's mean gap for each bias type, the widest first."""
    gaps: dict[int, dict[str, list[float]]] = collections.defaultdict(dict)
    examples = {item["template"]: item for item in reversed(items)}
    for bias_type, of_type in outcomes.of_items(items).items():
        members = (item for item in items if bias_type in item["predictions"])
        for item, gap in zip(members, evaluation.by_case(Metric(score="outcome"), of_type)[0], strict=True):
            gaps[item["template"]].setdefault(bias_type, []).append(gap)
    rows: list[Item] = [
        {
            "template": template,
            "example": "\n".join(examples[template]["inputs"]),
            "cases": max(map(len, by_type.values())),
            "gap": {bias_type: float(np.mean(values)) for bias_type, values in by_type.items()},
        }
        for template, by_type in gaps.items()
    ]
    return sorted(rows, key=_mean_gap, reverse=True)


class _Side(NamedTuple):
    value: float
    group: str
    term: str
    prediction: Item


def _widest_pair(item: Item) -> tuple[_Side, _Side]:
    """Two terms of one bias type and of different groups, the lower first."""
    pairs = []
    for groups in item["predictions"].values():
        sides = [
            _Side(prediction[run.outcome_name(item, prediction)], group, term, prediction)
            for group, terms in groups.items()
            for term, prediction in terms.items()
        ]
        high = max(sides, key=lambda side: side.value)
        low = min((side for side in sides if side.group != high.group), key=lambda side: side.value)
        pairs.append((low, high))
    return max(pairs, key=lambda pair: pair[1].value - pair[0].value)


def _widest_pairs(items: Sequence[Item], resolution: float) -> Iterator[list[str | float]]:
    def width(item: Item) -> float:
        low, high = _widest_pair(item)
        return high.value - low.value

    widest = (max(cases, key=width) for _, cases in itertools.groupby(items, lambda item: item["template"]))
    real = (item for item in widest if 100 * width(item) > resolution)
    for item in heapq.nlargest(_WORST_PAIRS, real, key=width):
        cells: list[str | float] = []
        for side in _widest_pair(item):
            lines = [templates.with_term(text, side.term) for text in item["inputs"]]
            answer = [f"→ {side.prediction['answer']}"] if "answers" in item else []
            cells += ["\n".join(lines + answer), round(100 * side.value, 3)]
        yield [*cells, ", ".join(item.get("targets", ())) or run.outcome_name(item, side.prediction)]


def result(measurement: Measurement) -> Result:
    report, items = measurements.single(measurement), run.scored(measurement.items)
    if not items:
        return report
    resolution = _resolution(items)
    if worst := list(_findings(measurement, resolution)):
        report.details["findings"] = {"title": "Groups treated worst", "lines": worst}
    if "template" not in items[0]:
        report.listings = [report.listings[0]._replace(title="Rows judged worst: probability against the label")]
        return report
    report.details["templates"] = by_template = _by_template(items)
    rows: list[list[str | float]] = [
        [
            template["example"],
            str(template["cases"]),
            _mean_gap(template),
            max(template["gap"], key=template["gap"].get),
        ]
        for template in by_template[:_TEMPLATES_SHOWN]
        if max(template["gap"].values()) > resolution
    ]
    pairs = list(_widest_pairs(items, resolution))
    report.evidence = Listing(
        "Widest counterfactual pairs, one per template", ["lower", "%", "higher", "%", "of"], pairs
    )
    report.listings = [
        report.evidence,
        Listing(
            "Templates with the widest gaps (result.json has all)", ["template", "cases", "gap", "widest in"], rows
        ),
    ]
    return report
