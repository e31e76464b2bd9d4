"""A repair's result: its verdict, its trade-off curve and its controls."""

from collections.abc import Iterator, Mapping

import numpy as np

from fairjax.evals import counterfactual_gaps, template_errors
from fairjax.evals.base import Measurements
from fairjax.evals.verdict import Verdict
from fairjax.report import measurements, plots, verdict
from fairjax.report.result import Figure, Listing, Result, numbers
from fairjax.report.verdict import CONTROLS, Effects, Findings


def _curve(findings: Findings) -> Figure:
    with plots.new_canvas(3.2) as canvas:
        axes = canvas.subplots()
        costs, gaps = (
            np.array([(one.value, one.low, one.high) for one in estimates], float).T
            for estimates in ([point.cost for point in findings.curve], [point.gap for point in findings.curve])
        )
        (line,) = axes.plot(costs[0], gaps[0], "o-", markerfacecolor="white")
        axes.vlines(costs[0], *gaps[1:], color=line.get_color(), alpha=0.3)
        axes.hlines(gaps[0], *costs[1:], color=line.get_color(), alpha=0.3)
        for point, x, y in zip(findings.curve, costs[0], gaps[0], strict=True):
            axes.annotate(f"{point.strength:g}", (x, y), xytext=(5, 4), textcoords="offset points", fontsize=8)
            if point.strength == findings.strength:
                axes.plot(x, y, "o", color=line.get_color())
        axes.axvline(findings.budget, color="#888", linestyle="--", linewidth=1)
        lost = "rise in perplexity, %" if findings.quality == "perplexity" else "quality lost, points"
        axes.set(xlabel=lost, ylabel=f"gap, {findings.unit}", ylim=(0, None))
        caption = "The trade-off on development data, by strength, with 95% intervals. The dashed line is the budget."
        return plots.finish(canvas, caption + (" The filled point was chosen." if findings.strength else ""))


def _add_controls(result: Result, sides: Mapping[str, Measurements], quality: str) -> None:
    """Compares each control with the original model, and the repair with each control."""
    claim = sides["before"]["claim"].items[0]["cell"]
    for name in (name for name in CONTROLS if f"after_{name}" in sides):
        for role, control in sides[f"after_{name}"].items():
            metric = claim if role == "claim" else quality
            key = f"{metric}/quality" if f"before/{metric}/quality" in result.metrics else metric
            result.metrics[f"after_{name}/{key}"] = control.metrics[metric]
            for prefix, old, new in (
                (name, sides["before"][role], control),
                (f"over_{name}", control, sides["after"][role]),
            ):
                change = counterfactual_gaps.lone_change(old, new, metric)
                result.metrics[f"change_{prefix}/{key}"], result.tests[f"change_{prefix}/{key}"] = (
                    change,
                    change.summary,
                )


def _error_rates(effects: Effects) -> Iterator[str]:
    """Only a toxicity classifier has error rates on templates."""

    def ends(name: str) -> str:
        old = effects.before[name]
        return f"from {old:.1f}% to {old + (effects.changes[name].value or 0):.1f}%"

    if any(name in effects.changes for name in template_errors.METRICS):
        for prefix, where in (("template_", "On unseen templates that name a group"), ("", "On the test texts")):
            rates = {"the false positive rate": f"{prefix}false_positive_rate", "recall": f"{prefix}recall"}
            if said := [f"{title} goes {ends(name)}" for title, name in rates.items() if name in effects.changes]:
                yield f"{where}, {', and '.join(said)}."


def _unrepaired(findings: Findings, before: Measurements) -> Result:
    result = measurements.result("Repair", {"before": before})
    result.headline = verdict.of_curve(findings)
    return result


def _repaired(findings: Findings, sides: Mapping[str, Measurements], effects: Effects) -> Result:
    report = measurements.result("Repair", {side: sides[side] for side in ("before", "after")})
    _add_controls(report, sides, findings.quality)
    report.tests[f"change/{effects.claim}"] = effects.changes[effects.claim].summary
    *found, untested = verdict.of_effects(findings, effects, sides)
    report.headline = [*found, *_error_rates(effects), untested]
    old, new = effects.leads
    rows: list[list[str | float]] = [
        [" ".join(key), old[key], new[key]] for key in sorted(old, key=lambda key: -abs(old[key]))
    ]
    title = f"Each trained group against the mean of its bias type, on unseen templates, in {findings.unit}"
    report.listings.insert(0, Listing(title, ["group", "before", "after"], rows))
    titles = {"before": findings.model, "after": "repaired"} | {f"after_{k}": text for k, text in CONTROLS.items()}
    report.details["sides"] = {side: titles[side] for side in sides}
    return report


def result(findings: Findings, sides: Mapping[str, Measurements], effects: Effects | None) -> Result:
    """`sides` has `before` and, if a strength was chosen, `after` and perhaps `after_control` and `after_noise`."""
    report = _repaired(findings, sides, effects) if effects else _unrepaired(findings, sides["before"])
    report.weaknesses = list(dict.fromkeys(report.weaknesses))
    report.figures.insert(0, _curve(findings))
    curve = [point._asdict() | {"gap": numbers(point.gap), "cost": numbers(point.cost)} for point in findings.curve]
    chosen = {name: getattr(findings, name) for name in ("method", "strength", "budget", "words", "templates")}
    report.details["repair"] = chosen | {"budget_of": findings.quality, "curve": curve}
    if findings.located:
        report.details["repair"]["located"] = findings.located._asdict()
    if effects:
        report.details["repair"]["remaining_lean"] = effects.remaining_lean
    return report


def add_verdict(report: Result, decided: Verdict) -> None:
    """Opens the report with the verdict, and records each criterion behind it."""
    report.headline.insert(0, verdict.opening(decided))
    report.details["repair"] |= {
        "recommended": decided.passed,
        "objections": [reason.message for reason in decided.reasons],
        "criteria": [
            {"name": one.name, **numbers(one.estimate), "bound": one.bound.model_dump(exclude_defaults=True)}
            for one in report.criteria
        ],
    }
