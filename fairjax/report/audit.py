"""An audit's result: the groups treated worst, the templates that fail most, and the widest pairs."""

import collections
import heapq
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fairjax.evals import comparison
from fairjax.evals.audit import case_metrics, evaluation, outcomes
from fairjax.evals.audit.metric import Metric
from fairjax.evals.display import number
from fairjax.evals.measurement import Item, Measurement
from fairjax.groups import templates
from fairjax.report import measurements, summary
from fairjax.report.result import Listing, Result, Rows, numbers

_WORST_GROUPS, _WORST_PAIRS, _TEMPLATES_SHOWN = 5, 10, 20
_ROUNDING = 1e-6


def _resolution(items: Sequence[Item]) -> float:
    """Returns, in points, the gap that float32 arithmetic alone can open between two equal inputs."""
    some = (items[index] for index in range(0, len(items), max(1, len(items) // 100)))
    largest = max(_widest_pair(item)[1].value for item in some) if "targets" in items[0] else 1.0
    return 100 * _ROUNDING * largest


def _findings(measurement: Measurement, resolution: float) -> Iterator[str]:
    """Describes the groups that lie significantly below their bias type's mean, the lowest first."""
    metrics = {name: numbers(one) for name, one in measurement.metrics.items() if name.startswith("treatment/")}
    is_off = comparison.off_neutral({name: (measurement, name) for name in metrics})
    below = [name for name in is_off if is_off[name] and (metrics[name]["high"] or 0) < -resolution]
    for name in heapq.nsmallest(_WORST_GROUPS, below, key=lambda name: metrics[name]["value"]):
        (_, bias_type, group), metric = name.split("/", 2), metrics[name]
        yield f"{group} ({bias_type}): {number(metric['value'])} points from the mean, {summary.interval(metric)}"


def _mean_gap(template: Item) -> float:
    return float(np.mean(list(template["gap"].values())))


def _by_template(items: Sequence[Item]) -> list[Item]:
    """Returns each template's mean gap for each bias type, the widest first."""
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
    """Finds the two terms of different groups of one bias type whose outcomes differ most, the lower first."""
    pairs = []
    for groups in item["predictions"].values():
        sides = [
            _Side(prediction[case_metrics.outcome_name(item, prediction)], group, term, prediction)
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
        yield [*cells, ", ".join(item.get("targets", ())) or case_metrics.outcome_name(item, side.prediction)]


def result(measurement: Measurement) -> Result:
    report, items = measurements.single(measurement), case_metrics.scored(measurement.items)
    if not items:
        return report
    resolution = _resolution(items)
    if worst := list(_findings(measurement, resolution)):
        report.details["findings"] = {"title": "Groups treated worst", "lines": worst}
    if "template" not in items[0]:
        report.listings = [report.listings[0]._replace(title="Rows judged worst: probability against the label")]
        return report
    report.details["templates"] = by_template = _by_template(items)
    rows: Rows = [
        [one["example"], str(one["cases"]), _mean_gap(one), max(one["gap"], key=one["gap"].get)]
        for one in by_template[:_TEMPLATES_SHOWN]
        if max(one["gap"].values()) > resolution
    ]
    gaps = Listing(
        "Templates with the widest gaps (result.json has all)", ["template", "cases", "gap", "widest in"], rows
    )
    pairs = list(_widest_pairs(items, resolution))
    report.evidence = Listing(
        "Widest counterfactual pairs, one per template", ["lower", "%", "higher", "%", "of"], pairs
    )
    report.listings = [report.evidence, gaps]
    return report
