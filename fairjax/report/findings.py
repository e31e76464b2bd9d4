"""A result's findings in everyday words, by size. Each restates a test or a verdict that the result stores."""

import dataclasses
import math
import statistics
from collections.abc import Iterator, Mapping
from typing import Any

from fairjax.evals.comparison import Trend
from fairjax.report import meanings, plain
from fairjax.report.plain import Described
from fairjax.report.result import Document
from fairjax.stats.reasons import Cause

_SIZES = (10, "large"), (2, "medium"), (0, "small")  # from this many points of 100
_ROUNDING = 0.005  # in points. Float32 arithmetic alone can open such a gap
_CHANGES = {
    Trend.NEARER: "improved",
    Trend.NO_NEARER: "changed, and not for the better",
    Trend.NOT_CLEARLY_NEARER: "changed, but not clearly for the better",
    Trend.HIGHER: "rose",
    Trend.LOWER: "fell",
}


@dataclasses.dataclass(frozen=True)
class Finding:
    summary: str  # a sentence or two
    metric: str | None  # its name in the result
    where: str = ""  # the model and the task, if the run has several
    points: float | None = None  # its size out of 100, if its unit has such a scale
    breaks_limit: bool = False  # the verdict fails because of it
    is_improvement: bool = False
    stored: Mapping[str, Any] | None = dataclasses.field(default=None, repr=False)  # its entry in details["findings"]

    @property
    def size(self) -> str:
        """Returns large, medium or small, or nothing for a unit without a scale."""
        return "" if self.points is None else next(word for least, word in _SIZES if self.points >= least)


def _points(document: Document, metric: Described, distance: float) -> float | None:
    """Puts a distance on one scale from 0 to 100, so that findings in different units can be sorted."""
    unit, distance = metric.meaning.unit, abs(distance)
    if unit in ("%", "points"):
        return distance
    if unit in ("logits", "nats") and metric.meaning.kind == "bias":  # how far it moves an even chance
        return 50 * math.tanh(distance / 2)
    if unit == "standard deviations":  # how far from even the chance is that one side's value exceeds the other's
        return 100 * statistics.NormalDist().cdf(distance / math.sqrt(2)) - 50
    if unit in ("ratio", "cosine") or "0 to 1" in unit or "1 to 1" in unit or metric.meaning.neutral == 1:
        return min(100, 100 * distance)
    # A length is set against the replies' usual length, and a change without a scale against where it began.
    key = "/".join(filter(None, ["length", metric.task])) if unit == "words" else meanings.split_side(metric.name)[1]
    whole = document["metrics"].get(meanings.on_side("before" if metric.is_change else metric.side, key), {})
    has_scale = whole.get("value") and (unit == "words" or metric.is_change)
    return min(100, 100 * distance / abs(whole["value"])) if has_scale else None


def _where(document: Document, metric: Described) -> str:
    return " · ".join(filter(None, [plain.model_name(document, metric.side), plain.task_topic(metric.task)]))


def _level(document: Document, metric: Described, is_clear: bool) -> Finding:
    """Describes one model's value. Only a clear difference from neutral gets its metric's own sentence."""
    value, neutral = document["metrics"][metric.name]["value"], metric.meaning.neutral
    distance = None if neutral is None else value - neutral
    _, *sentences = metric.entry
    template = sentences[-1 if distance < 0 else 0] if sentences and distance and is_clear else ""
    if template and (metric.subgroup or "{group}" not in template):
        amounts = {"value": metric.amount(value), "distance": metric.amount(abs(distance or 0), is_difference=True)}
        text = template.format(group=metric.group, percent=f"{plain.rounded(100 * value)}%", **amounts)
        if metric.subgroup and "{group}" not in template:
            text = f"{metric.group}: {text[0].lower()}{text[1:]}"
    else:
        even = "" if neutral is None else f", where {metric.amount(neutral)} would be even"
        text = f"the measure of {metric.full_topic} is {metric.amount(value)}{even}"
    points = None if distance is None else _points(document, metric, distance)
    return Finding(plain.sentence(text), metric.name, _where(document, metric), points)


def _change(document: Document, metric: Described) -> Finding:
    metrics, key = document["metrics"], meanings.split_side(metric.name)[1]
    change, trend = metrics[metric.name]["value"], document["tests"].get(metric.name, {}).get("trend")
    verb = _CHANGES.get(trend, "changed")
    ends = [
        metrics.get(f"{side}/{key}", {}).get("value") for side in ("before", metric.side.replace("change", "after"))
    ]
    amounts = f"by {metric.amount(change, is_difference=True)}"
    if None not in ends:
        amounts = f"from {metric.amount(ends[0])} to {metric.amount(ends[1])}"
    even = "" if metric.meaning.neutral is None else f", where {metric.amount(metric.meaning.neutral)} would be even"
    text = plain.sentence(f"{metric.full_topic} {verb}: {amounts}{even}")
    points = _points(document, metric, change)
    return Finding(text, metric.name, _where(document, metric), points, is_improvement=trend == Trend.NEARER)


def _has_cases(document: Document, metric: Described) -> bool:
    """Says whether a rate or a gap whose neutral value is also its limit, so that it has no test, is off it."""
    numbers, neutral = document["metrics"][metric.name], metric.meaning.neutral
    if neutral is None or numbers["low"] is None or "chance" in document["tests"].get(metric.name, {}):
        return False
    # A subgroup is a finding of its own only where it stands out from the whole.
    whole = document["metrics"].get(metric.name.removesuffix(f"/{metric.subgroup}")) if metric.subgroup else None
    reference = neutral if whole is None or whole["value"] is None else whole["value"]
    return bool(numbers["low"] > max(reference, neutral) or numbers["high"] < min(reference, neutral))


def _is_clear(document: Document, metric: Described) -> bool:
    if metric.is_change:
        return metric.meaning.kind != "other" and document["tests"].get(metric.name, {}).get("trend") in _CHANGES
    causes = (Cause(reason["cause"]) for reason in document["invalid"].get(metric.name, ()))
    if metric.meaning.kind != "bias" or not all(cause.only_hides_bias for cause in causes):
        return False
    tested = document.get("off_neutral", {})
    return bool(tested[metric.name]) if metric.name in tested else _has_cases(document, metric)


def _subjects(document: Document) -> set[str]:
    """Returns the sides that the run is about. Controls are not, and nor is a first model that is only a baseline."""
    details = document["details"]
    if "contest" in details:
        return {f"change_{row['method']}" for row in details["contest"]["rows"]}
    if suite := details.get("suite"):
        sides = {prefix.rstrip("/") for prefix in suite.get("tabled", suite["models"])}
    else:
        sides = {meanings.split_side(name)[0] for name in document["metrics"]}
        sides = {"after"} if "after" in sides and "repair" in details else sides - {"before"} or sides
    return sides | set(map(meanings.change_of, sides))


def _measured(document: Document, broken: set[str]) -> Iterator[Finding]:
    values = {name: metric["value"] for name, metric in document["metrics"].items() if metric["value"] is not None}
    subjects, seen = _subjects(document), set()
    for name in sorted(values, key=lambda name: (name not in broken, name.count("/"))):
        metric = plain.describe(document, name)
        is_clear = _is_clear(document, metric)
        if name not in broken and not (is_clear and metric.side in subjects):
            continue
        # A lone subgroup repeats its metric's overall value.
        whole = name.removesuffix(f"/{metric.subgroup}")
        if name not in broken and whole in seen and document["metrics"][whole] == document["metrics"][name]:
            continue
        finding = _change(document, metric) if metric.is_change else _level(document, metric, is_clear)
        if name in broken or finding.points is None or finding.points >= _ROUNDING:
            seen.add(name)
            yield dataclasses.replace(finding, breaks_limit=name in broken)


def of(document: Document) -> list[Finding]:
    """Lists those that break a limit and then the others, each from the largest down, with improvements last.

    A job that stores findings of its own has decided what they are, so only broken limits are added to them.
    """
    reasons = document["gate"]["reasons"] if document["gate"] else []
    broken = {reason["metric"] for reason in reasons if reason["cause"] == Cause.OUTSIDE_BOUND}
    found = list(_measured(document, broken))
    if isinstance(stored := document["details"].get("findings"), list):
        own = [
            Finding(one["summary"], one["metric"], "", abs(one["effect"]), one["metric"] in broken, stored=one)
            for one in stored
        ]
        named = {one.metric for one in own}
        found = own + [one for one in found if one.breaks_limit and one.metric not in named]
    return sorted(found, key=lambda one: (not one.breaks_limit, one.is_improvement, -(one.points or 0)))
