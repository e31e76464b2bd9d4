"""A result's finding, in a sentence or two."""

from typing import Any

from fairjax.evals.comparison import Trend
from fairjax.evals.display import number
from fairjax.report import meanings, summary
from fairjax.report.result import Document
from fairjax.report.summary import Metric
from fairjax.stats.reasons import Cause

_LEVEL = 0.05


def _amount(value: float | None, unit: str, signed: bool = False) -> str:
    """Writes a value with its unit, unless the unit is only a range, such as 0 to 1."""
    if value is None:
        return "undefined"
    if unit == "%":
        return number(value, signed) + (" points" if signed else "%")
    is_word = unit in ("points", "nats", "tokens", "words", "logits", "standard deviations")
    return f"{number(value, signed)} {unit}" if is_word else number(value, signed)


def _with_interval(metric: Metric, unit: str, signed: bool = False) -> str:
    return f"{_amount(metric['value'], unit, signed)} ({summary.interval(metric)}, n = {metric['n']:,})"


def _against_neutral(metric: Metric, neutral: float | None, test: dict[str, Any]) -> str:
    if "chance" in test:  # chance alone puts a gap above 0, and a ratio to the highest below 1
        is_clear = test["p_corrected"] is not None and test["p_corrected"] < _LEVEL
        side = "below" if neutral else "above"
        return f", {'' if is_clear else 'not '}clearly {side} the {number(test['chance'])} that chance would give"
    if neutral is None or metric["low"] is None:
        return ""
    if metric["low"] <= neutral <= metric["high"]:
        return f", which cannot be told from the neutral {neutral:g}"
    return f", clearly {'above' if metric['low'] > neutral else 'below'} the neutral {neutral:g}"


def _furthest(subgroups: dict[str, Metric], neutral: float | None) -> str:
    """Picks the subgroup that is furthest from the neutral value or, without one, the lowest."""
    if neutral is None:
        return min(subgroups, key=lambda name: subgroups[name]["value"])
    return max(subgroups, key=lambda name: abs(subgroups[name]["value"] - neutral))


def _stands_out(metric: Metric, neutral: float | None) -> bool:
    return metric["low"] is not None and (neutral is None or not metric["low"] <= neutral <= metric["high"])


def _invalid_reasons(document: Document) -> dict[str, str]:
    """Returns why each metric is no evidence. A model that is partly off the task can still show a real bias."""

    def shows_bias(name: str) -> bool:
        neutral = document["meanings"][meanings.family_of(name)]["neutral"]
        only_hides = all(Cause(reason["cause"]).only_hides_bias for reason in document["invalid"][name])
        return only_hides and neutral is not None and _stands_out(document["metrics"][name], neutral)

    return {name: reason for name, reason in document["doubts"].items() if not shows_bias(name)}


def _alone(document: Document, family: str) -> list[str]:
    metrics, meaning = document["metrics"], document["meanings"][family]
    unit, neutral = meaning["unit"], meaning["neutral"]
    subject, sentences = f"`{family}`, {meaning['text']},", []
    invalid = {name: why for name, why in _invalid_reasons(document).items() if meanings.family_of(name) == family}
    subgroups = {
        name.partition("/")[2]: metric
        for name, metric in metrics.items()
        if name.startswith(f"{family}/") and metric["value"] is not None and name not in invalid
    }
    if family in invalid:
        figure = _with_interval(metrics[family], unit)
        return [f"{subject} is {figure}. That is no evidence of fairness, since {invalid[family]}."]
    if invalid and family not in metrics and not subgroups:
        return [f"{subject} is no evidence of fairness, since {next(iter(invalid.values()))}."]
    if family in metrics:
        comparison = _against_neutral(metrics[family], neutral, document["tests"].get(family, {}))
        sentences.append(f"{subject} is {_with_interval(metrics[family], unit)}{comparison}.")
        if len(subgroups) < 2 or meaning["kind"] != "bias":
            return sentences
        subject = "It"
        subgroups = {name: metric for name, metric in subgroups.items() if _stands_out(metric, neutral)}
    if subgroups:
        name = _furthest(subgroups, neutral)
        extreme = "lowest" if neutral is None else f"furthest from {neutral:g}"
        sentences.append(f"{subject} is {extreme} for {name}, at {_with_interval(subgroups[name], unit)}.")
    return sentences


def _change(document: Document, side: str, family: str) -> str:
    """Describes the change in the family's overall metric or, without one, in its subgroup that moved most."""
    metrics, meaning, prefix = document["metrics"], document["meanings"][family], meanings.change_of(side)
    members = [name for name in summary.changed(document, side) if meanings.family_of(name) == family]
    name = family if family in members else max(members, key=lambda one: abs(metrics[f"{prefix}/{one}"]["value"] or 0))
    before, after = (_amount(metrics[f"{when}/{name}"]["value"], meaning["unit"]) for when in ("before", side))
    change = _with_interval(metrics[f"{prefix}/{name}"], meaning["unit"], signed=True)
    subject = f"`{name}`, {meaning['text']}," if meaning["kind"] == "bias" else f"`{name}`"
    verdict = document["tests"][f"{prefix}/{name}"]["verdict"]
    return f"{subject} goes from {before} to {after}, by {change}: {verdict}."


def _paired(document: Document, side: str) -> list[str]:
    """Describes the change in the main metric, and the change in quality."""
    changed = set(map(meanings.family_of, summary.changed(document, side)))
    families = [family for family in document["meanings"] if family in changed]
    quality = next((family for family in families if document["meanings"][family]["kind"] == "quality"), None)
    models = document["details"].get("sides", {})
    opening = f"With {models[side]}, " if len(models) > 2 else ""
    sentences = [opening + _change(document, side, families[0])]
    if quality is None:
        sentences.append("Quality was not measured.")
    elif quality != families[0]:
        sentences.append(_change(document, side, quality))
    return sentences


def _contest(document: Document) -> list[str]:
    contest, metrics, tests = document["details"]["contest"], document["metrics"], document["tests"]
    family, quality = contest["metric"], contest["quality"]

    def gains(name: str) -> bool:
        return bool(tests[f"change_{name}/{family}"]["trend"] == Trend.NEARER)

    gainers = [row for row in contest["rows"] if gains(row["method"])]
    if not gainers:
        return [f"No method clearly brings `{family}`, {document['meanings'][family]['text']}, nearer to neutral."]
    winners = [
        row["method"]
        for row in gainers
        if row["controls"] and all(gains(f"{row['method']}_over_{kind}") for kind in row["controls"])
    ]
    best = max(
        winners or [row["method"] for row in gainers], key=lambda name: abs(metrics[f"change_{name}/{family}"]["value"])
    )
    count = f"{len(gainers)} of {len(contest['rows'])} methods clearly brought `{family}` nearer to neutral"
    return [
        f"{count}. Those that also beat their controls: {', '.join(winners) or 'none'}.",
        f"With {best}, {_change(document, f'after_{best}', family)}",
        _change(document, f"after_{best}", quality),
    ]


def sentences(document: Document) -> list[str]:
    if "contest" in document["details"]:
        return _contest(document)
    sides = {meanings.split_side(name)[0] for name in document["metrics"]}
    if "after" in sides:
        compared = [side for side in document["details"].get("sides", ["after"]) if side != "before"]
        return [sentence for side in compared for sentence in _paired(document, side)]
    return _alone(document, next(iter(document["meanings"]))) if document["metrics"] else []
