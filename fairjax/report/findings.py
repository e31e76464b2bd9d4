"""A result's findings in everyday words, by size. Each restates a test or a verdict that the result stores."""

import collections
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

_ROUNDING = 0.005  # in points. Float32 arithmetic alone can open such a gap
_NATS_IN = {"nats": 1, "logits": 1, "log10": math.log(10)}
_MOST_NAMED, _MOST_APART = 3, 4
_OPENINGS: dict[str, str] = {  # for each clear change
    Trend.NEARER: "Better: ",
    Trend.NO_NEARER: "Worse: ",
    Trend.NOT_CLEARLY_NEARER: "Changed, but not clearly for the better: ",
    Trend.HIGHER: "",
    Trend.LOWER: "",
}


@dataclasses.dataclass(frozen=True)
class Finding:
    summary: str  # a few short sentences
    metric: str | None  # its name in the result
    where: str = ""  # the model and the task, if the run has several
    points: float | None = None  # its size out of 100, if its unit has such a scale
    breaks_limit: bool = False  # the verdict fails because of it
    is_improvement: bool = False
    stored: Mapping[str, Any] | None = dataclasses.field(default=None, repr=False)  # its entry in details["findings"]

    @property
    def size(self) -> str:
        """Returns large, medium or small, or nothing for a unit without a scale."""
        return "" if self.points is None else plain.size(self.points)


def _points(document: Document, metric: Described, distance: float) -> float | None:
    """Puts a distance on one scale from 0 to 100, so that findings in different units can be sorted."""
    unit, distance = metric.meaning.unit, abs(distance)
    if unit in ("%", "points"):
        return distance
    if unit in _NATS_IN and metric.meaning.kind == "bias":  # how far it moves an even chance
        return 50 * math.tanh(_NATS_IN[unit] * distance / 2)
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
    model = plain.model_name(document, metric.side)
    if metric.is_change:
        model += f", against {plain.model_name(document, 'before')}"
    return " · ".join(filter(None, [model, plain.capitalised(plain.task_topic(metric.task))]))


def _distance(document: Document, metric: Described) -> float:
    """Returns a change, or a value's signed distance from neutral. It is 0 if there is no neutral value."""
    value, neutral = document["metrics"][metric.name]["value"], 0 if metric.is_change else metric.meaning.neutral
    return 0.0 if neutral is None else float(value - neutral)


def _even(metric: Described) -> str:
    neutral, sign = metric.meaning.neutral, "%" * (metric.meaning.unit == "%")
    return "" if neutral is None else f", where {plain.rounded(neutral)}{sign} would be even"


def _level(document: Document, metric: Described, is_clear: bool) -> str:
    """Describes one model's value. Only a clear difference from neutral gets its metric's own sentence."""
    value, distance = document["metrics"][metric.name]["value"], _distance(document, metric)
    _, *sentences = metric.entry
    template = sentences[-1 if distance < 0 else 0] if sentences and distance and is_clear else ""
    names_group = "{group}" in template or "{name}" in template
    if not template or (names_group and not metric.subgroup):
        return f"the result for {metric.full_topic} is {metric.amount(value)}{_even(metric)}"
    name, kind = plain.name_and_kind(metric.subgroup)
    text = template.format(
        group=f"the group “{name}”{kind}",
        name=name,
        kind=kind,
        percent=f"{plain.rounded(100 * value)}%",
        value=metric.amount(value),
        distance=metric.amount(abs(distance), is_difference=True),
    )
    has_place = not metric.subgroup or names_group or f"{metric.family}/{metric.subgroup}" in plain.metrics()
    return text if has_place else f"{metric.group}: {text[0].lower()}{text[1:]}"


def _trend(document: Document, metric: Described) -> str | None:
    return document["tests"].get(metric.name, {}).get("trend")  # type: ignore[no-any-return]


def _change(document: Document, metric: Described) -> str:
    metrics, key, trend = document["metrics"], meanings.split_side(metric.name)[1], _trend(document, metric)
    sides = "before", metric.side.replace("change", "after")
    old, new = (metrics.get(f"{side}/{key}", {}).get("value") for side in sides)
    if old is None or new is None:
        amount = metric.amount(metrics[metric.name]["value"], is_difference=True)
        return f"the result for {metric.full_topic} changed by {amount}"
    opening = _OPENINGS.get(trend or "", "")
    if trend == Trend.NO_NEARER and (neutral := metric.meaning.neutral) is not None:
        # From 56 to 43 is a clear change, but it is not clearly worse.
        opening = "Reversed: " if -2 < (new - neutral) / (old - neutral or math.nan) < 0 else opening
    return f"{opening}{metric.full_topic} went from {metric.amount(old)} to {metric.amount(new)}{_even(metric)}"


def _limit(document: Document, metric: Described) -> str:
    value, bound = document["metrics"][metric.name]["value"], document.get("bounds", {}).get(metric.name, {})
    is_low = "min" in bound and value < bound["min"]
    if (end := bound.get("min" if is_low else "max")) is None:
        return ""
    # More digits are given where rounding would put the result on its limit.
    written = f"{value:.6g}" if plain.rounded(value) == plain.rounded(end) else plain.rounded(value)
    allowed = f"it must be at least {end:g}" if is_low else f"at most {end:g} is allowed"
    return f"The {'change' if metric.is_change else 'result'} is {written}, and {allowed}."


def _lies_beyond(numbers: Mapping[str, Any], *references: float) -> bool:
    return numbers["low"] is not None and (numbers["low"] > max(references) or numbers["high"] < min(references))


def _is_clear(document: Document, metric: Described) -> bool:
    if metric.is_change:
        return metric.meaning.kind != "other" and _trend(document, metric) in _OPENINGS
    causes = (Cause(reason["cause"]) for reason in document["invalid"].get(metric.name, ()))
    if metric.meaning.kind != "bias" or not all(cause.only_hides_bias for cause in causes):
        return False
    if (tested := document.get("off_neutral", {}).get(metric.name)) is not None:
        return bool(tested)
    # A rate whose neutral value is also its least has no test, since any case at all differs from it.
    is_rate = metric.meaning.neutral is not None and "chance" not in document["tests"].get(metric.name, {})
    return is_rate and _lies_beyond(document["metrics"][metric.name], metric.meaning.neutral or 0)


def subjects(document: Document) -> set[str]:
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


def _size(document: Document, metric: Described) -> float | None:
    has_scale = metric.is_change or metric.meaning.neutral is not None
    return _points(document, metric, _distance(document, metric)) if has_scale else None


def _with_whole(document: Document, whole: Described, ranked: Mapping[Described, float]) -> dict[Described, str]:
    """A subgroup is a finding of its own only if it clearly lies beyond the overall value, or on neutral's far side."""
    value = document["metrics"][whole.name]["value"]
    apart = [one for one in ranked if _lies_beyond(document["metrics"][one.name], value, value - ranked[whole])]
    above = [one for one in ranked if abs(ranked[one]) > 1.001 * abs(ranked[whole]) and one not in apart]
    most = plain.listed(one.group for one in above[:_MOST_NAMED])
    return {whole: most and f"It shows most for {most}."} | dict.fromkeys(apart, "")


def _leading(alike: list[Described], count: int) -> dict[Described, str]:
    """Keeps the first few findings. The last of them names the rest."""
    kept = dict.fromkeys(alike[:count], "")
    if rest := plain.listed(plain.name_and_kind(metric.subgroup)[0] for metric in alike[count:]):
        kept[alike[count - 1]] = f"It goes the same way for {rest}."
    return kept


def _without_whole(ranked: Mapping[Described, float]) -> dict[Described, str]:
    """Groups are set against their mean, so one that lies far below it puts all the others above it."""
    kept: dict[Described, str] = {}
    for kind in dict.fromkeys(metric.subgroup.rpartition("/")[0] for metric in ranked):
        members = [metric for metric in ranked if metric.subgroup.rpartition("/")[0] == kind]
        opposite = [metric for metric in members if ranked[metric] * ranked[members[0]] < 0]
        is_mirror = len(members) == 2 and math.isclose(ranked[members[0]], -ranked[members[1]])
        kept |= _leading([metric for metric in members if metric not in opposite], _MOST_APART)
        kept |= {} if is_mirror else _leading(opposite, 1)
    return kept


def _folded(document: Document, members: list[Described], broken: set[str]) -> dict[Described, str]:
    """Keeps those of one family's figures that say something new. Each maps to a sentence on those that it absorbs."""
    distances = {metric: _distance(document, metric) for metric in members}
    harm = -1 if members[0].family in plain.phrases()["harmful_if_high"] else 1
    # Of two groups that mirror each other, the one that breaks a limit or else is harmed comes first.
    ranked = dict(
        sorted(
            distances.items(), key=lambda pair: (-round(abs(pair[1]), 9), pair[0].name not in broken, harm * pair[1])
        )
    )
    whole = next((metric for metric in members if not metric.subgroup), None)
    kept = _with_whole(document, whole, ranked) if whole else _without_whole(ranked)
    return {metric: kept.get(metric, "") for metric in ranked if metric in kept or metric.name in broken}


def _measured(document: Document, broken: set[str]) -> Iterator[Finding]:
    sides, families = subjects(document), collections.defaultdict[tuple[str, str, str], list[Described]](list)
    for name in (name for name, numbers in document["metrics"].items() if numbers["value"] is not None):
        metric = plain.describe(document, name)
        if name in broken or (metric.side in sides and _is_clear(document, metric)):
            points = _size(document, metric)
            if name in broken or points is None or points >= _ROUNDING:
                families[metric.side, metric.task, metric.family].append(metric)
    for (side, task, family), members in families.items():
        is_restated = (side, task, plain.phrases()["restated_by"].get(family)) in families
        for metric, more in _folded(document, members, broken).items():
            if is_restated and metric.name not in broken:
                continue
            text = (
                _change(document, metric) if metric.is_change else _level(document, metric, _is_clear(document, metric))
            )
            sentences = plain.sentence(text), more, _limit(document, metric) * (metric.name in broken)
            yield Finding(
                " ".join(filter(None, sentences)),
                metric.name,
                _where(document, metric),
                _size(document, metric),
                breaks_limit=metric.name in broken,
                is_improvement=_trend(document, metric) == Trend.NEARER and metric.name not in broken,
            )


def _of_stored(document: Document, stored: Mapping[str, Any], is_broken: bool) -> Finding:
    limit = _limit(document, plain.describe(document, stored["metric"])) if is_broken else ""
    summary = f"{stored['summary']} {limit}".strip()
    return Finding(summary, stored["metric"], "", abs(stored["effect"]), is_broken, stored=stored)


def of(document: Document) -> list[Finding]:
    """Lists those that break a limit and then the others, each from the largest down, with improvements last.

    A job that stores findings of its own has decided what they are, so only broken limits are added to them.
    """
    reasons = document["gate"]["reasons"] if document["gate"] else []
    broken = {reason["metric"] for reason in reasons if reason["cause"] == Cause.OUTSIDE_BOUND}
    found = list(_measured(document, broken))
    if isinstance(stored := document["details"].get("findings"), list):
        own = [_of_stored(document, one, one["metric"] in broken) for one in stored]
        named = {one.metric for one in own}
        found = own + [one for one in found if one.breaks_limit and one.metric not in named]
    return sorted(found, key=lambda one: (not one.breaks_limit, one.is_improvement, -(one.points or 0)))
