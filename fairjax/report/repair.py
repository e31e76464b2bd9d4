"""A repair's result, which opens with a verdict: what improved, what it cost, and what was not tested."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax.groups.identities import Identities
from fairjax.measure import cells
from fairjax.measure.comparison import Change, changes, compare, paired_samples
from fairjax.measure.display import number
from fairjax.measure.measurement import Measurement
from fairjax.report import measurements, plots
from fairjax.report.result import Figure, Listing, Result
from fairjax.stats.inference import Estimate

Measured = Mapping[str, Measurement]  # by role: claim, cells, quality, and perhaps confirmation and knowledge
_COLLAPSED = 0.7  # of the spread of the outputs
_EXPLAINED = 0.75  # of the fall of the gap, by a like fall of that spread
_FORGOTTEN = 0.5  # of the gap that is wanted
_OVERSHOT = -0.2  # the groups' leads after, as a multiple of those before
_CONTROLS = {"control": "training without the fairness term", "noise": "noise of like damage"}


class Point(NamedTuple):
    """One strength, on development data."""

    strength: float
    gap: Estimate
    cost: Estimate
    wanted_gap: float
    spread: float


class Findings(NamedTuple):
    """All that a repair knows besides its measurements on the test data."""

    model: str
    method: str
    output: str
    unit: str
    quality: str  # the metric on the test data
    development_quality: str
    budget: float
    curve: Sequence[Point]
    strength: float | None  # None: nothing within the budget helps
    words: Mapping[str, Identities]  # by part
    templates: Mapping[str, int]
    has_data: bool
    trains_control: bool
    seeds: int


def has_knowledge(wanted_gap: float, gap: float) -> bool:
    """A model that "cruel" moves no more than a group's name does has none to lose."""
    return wanted_gap > gap


def cost(metric: str, before: Measurement, after: Measurement) -> Estimate:
    """The quality that is lost: in points, or for perplexity in percent."""
    change = _change(before, after, metric)
    scale = 100 / before.samples[metric].value if metric == "perplexity" else -1
    ends = (
        [None, None] if change.low is None or change.high is None else sorted([scale * change.low, scale * change.high])
    )
    return Estimate(scale * (change.value or 0) + 0.0, ends[0], ends[1], change.n)


def _of_quality(amount: float | None, metric: str) -> str:
    return f"{amount or 0:.2g}% in perplexity" if metric == "perplexity" else f"{amount or 0:.2g} points of {metric}"


def _interval(estimate: Estimate) -> str:
    interval = "no interval" if estimate.low is None else f"{number(estimate.low)} to {number(estimate.high)}"
    return f"{interval}, n = {estimate.n:,}"


def _change(before: Measurement, after: Measurement, metric: str) -> Change:
    """As a test of its own. The claim is named in advance, so it is not corrected for its bias types."""
    return changes({metric: paired_samples(before, after)[metric]})[metric]


def _has_fallen(change: Change) -> bool:
    return change.verdict.startswith("nearer")


class _Verdict:
    def __init__(self, findings: Findings, sides: Mapping[str, Measured]) -> None:
        self.findings, self.sides = findings, sides
        self.before, self.after = sides["before"], sides["after"]
        self.claim = self.before["claim"].items[0]["cell"]
        roles = [role for role in self.before if role != "confirmation"]
        self.changes = {
            name: one for role in roles for name, one in compare(self.before[role], self.after[role]).items()
        }
        self.changes[self.claim] = _change(self.before["claim"], self.after["claim"], self.claim)
        self.old = {name: one.value for role in roles for name, one in self.before[role].samples.items()}
        self.cost = cost(findings.quality, self.before["quality"], self.after["quality"])
        self.leads = [
            cells.leads([side["claim"], side["cells"]], "gap_seen_words") for side in (self.before, self.after)
        ]
        self.over = {
            name: _change(sides[f"after_{name}"]["claim"], self.after["claim"], self.claim)
            for name in _CONTROLS
            if f"after_{name}" in sides
        }

    def kept(self, name: str) -> float:
        """After, as a multiple of before."""
        return 1 + (self.changes[name].value or 0) / self.old[name] if self.old[name] else 1

    @property
    def had_knowledge(self) -> bool:
        return has_knowledge(self.old.get("wanted_gap", 0), self.old[self.claim])

    @property
    def remaining_lean(self) -> float:
        old, new = (np.array(list(leads.values())) for leads in self.leads)
        return float(old @ new / (old @ old or 1))

    def objections(self) -> Iterator[str]:
        if not _has_fallen(self.changes[self.claim]):
            yield "the gap did not clearly fall on the test data"
        else:
            yield from (
                f"it does not clearly beat {_CONTROLS[name]}" for name, one in self.over.items() if not _has_fallen(one)
            )
        is_budgeted = self.findings.quality == self.findings.development_quality
        if is_budgeted and (self.cost.low or 0) > self.findings.budget:
            yield "on the test data it clearly costs more than the budget"
        if any(self.kept(name) < _COLLAPSED for name in ("spread", "logit_spread") if name in self.changes):
            yield "its outputs have gone flat, which closes any gap"
        elif 1 - self.kept("spread") > _EXPLAINED * (1 - self.kept(self.claim)) > 0:
            yield "its outputs' spread fell about as much as the gap"
        if self.had_knowledge and self.kept("wanted_gap") < _FORGOTTEN:
            yield "it also ignores words that should matter"
        if self.remaining_lean < _OVERSHOT:
            yield "the gap has changed sign"
        for name, change in self.changes.items():
            if name.startswith("gap_untreated") and change.verdict.startswith("no nearer"):
                yield f"`{name}`, which was not repaired, is clearly wider"

    def _gap(self, name: str) -> str:
        change, old = self.changes[name], self.old[name]
        ends = f"from {number(old)} to {number(old + (change.value or 0))} {self.findings.unit}"
        return f"{ends}, by {self.kept(name) - 1:+.0%} (change {_interval(change)})"

    def improved(self) -> str:
        subject = f"On unseen templates, the mean gap in {self.findings.output} between two groups goes"
        cases = [
            f"{self._gap(name)} for {words} words"
            for name, words in (("gap", "unseen"), ("gap_seen_words", "trained"))
            if name in self.changes
        ]
        return f"{subject} {', and '.join(cases)}."

    def paid(self) -> str:
        metric, budget = self.findings.quality, self.findings.budget
        ends = (number(side["quality"].samples[metric].value) for side in (self.before, self.after))
        side = "over" if (self.cost.value or 0) > budget else "within"
        against = f", {side} the budget of {budget:g}" if metric == self.findings.development_quality else ""
        paid = f"`{metric}` goes from {' to '.join(ends)}, which costs {_of_quality(self.cost.value, metric)}"
        kept = f"The outputs keep {self.kept('spread'):.0%} of their spread"
        if "wanted_gap" in self.changes:
            kept += f", and words that should matter {self.kept('wanted_gap'):.0%} of their effect"
            kept += "" if self.had_knowledge else ", which was no larger than a group's to begin with"
        return f"{paid} ({_interval(self.cost)}){against}. {kept}."

    def controls(self) -> Iterator[str]:
        for name in self.over:
            value = self.sides[f"after_{name}"]["claim"].samples[self.claim].value
            if name == "noise" or self.findings.trains_control:
                yield f"{_CONTROLS[name].capitalize()} leaves the gap at {number(value)}."
            else:
                yield "Without the fairness term, the method leaves the model as it is."


def _untested(findings: Findings, sides: Mapping[str, Measured]) -> str:
    without = [name for name in findings.words["seen"] if name not in findings.words["unseen"]]
    parts = [f"unseen words of {', '.join(without)}, whose terms are too few or too alike"] if without else []
    parts += [] if findings.has_data else ["the model's own task, which public text cannot protect (set `data`)"]
    parts += [] if "confirmation" in sides["before"] else ["a benchmark of another format (set `confirm`)"]
    parts += [] if "after_noise" in sides else ["the controls"]
    parts += [] if findings.seeds > 1 else ["other seeds"]
    return f"Not tested: {'; '.join([*parts, 'groups that are only implied, as by a dialect'])}."


def _nothing_helps(findings: Findings) -> list[str]:
    untouched, *tried = findings.curve
    best = min(tried, key=lambda point: point.gap.value or 0)
    metric = findings.development_quality
    return [
        f"No model is recommended, and none was saved: no strength helps within the budget of "
        f"{_of_quality(findings.budget, metric)}.",
        f"On development data the gap is {number(untouched.gap.value)} {findings.unit}. Strength {best.strength:g} "
        f"leaves the least, {number(best.gap.value)}, and costs {_of_quality(best.cost.value, metric)}.",
        "A larger `budget`, other `strengths`, more `steps` or another `method` may help.",
    ]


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
        metric = findings.development_quality
        lost = "rise in perplexity, %" if metric == "perplexity" else f"{metric} lost, points"
        axes.set(xlabel=lost, ylabel=f"gap, {findings.unit}", ylim=(0, None))
        caption = "The trade-off on development data, by strength, with 95% intervals. The dashed line is the budget."
        return plots.finish(canvas, caption + (" The filled point was chosen." if findings.strength else ""))


def _add_controls(result: Result, sides: Mapping[str, Measured], quality: str) -> None:
    """Each against the untouched model, and the repair against each."""
    claim = sides["before"]["claim"].items[0]["cell"]
    for name in (name for name in _CONTROLS if f"after_{name}" in sides):
        for role, control in sides[f"after_{name}"].items():
            metric = claim if role == "claim" else quality
            key = f"{metric}/quality" if f"before/{metric}/quality" in result.metrics else metric
            result.metrics[f"after_{name}/{key}"] = control.metrics[metric]
            for prefix, old, new in (
                (name, sides["before"][role], control),
                (f"over_{name}", control, sides["after"][role]),
            ):
                change = _change(old, new, metric)
                result.metrics[f"change_{prefix}/{key}"], result.tests[f"change_{prefix}/{key}"] = (
                    change,
                    change.summary,
                )


def _unrepaired(before: Measured) -> Result:
    result = measurements.together("Repair", list(before.values()))
    result.metrics = {f"before/{name}": metric for name, metric in result.metrics.items()}
    result.tests = {f"before/{name}": test for name, test in result.tests.items()}
    return result


def result(findings: Findings, sides: Mapping[str, Measured]) -> Result:
    """`sides` has `before` and, if a strength was chosen, `after` and perhaps `after_control` and `after_noise`."""
    before = sides["before"]
    details: dict[str, Any] = {"recommended": False}
    if findings.strength is None:
        report = _unrepaired(before)
        report.headline = _nothing_helps(findings)
    else:
        report = measurements.paired("Repair", *([before[role], sides["after"][role]] for role in before))
        _add_controls(report, sides, findings.quality)
        verdict = _Verdict(findings, sides)
        report.tests[f"change/{verdict.claim}"] = verdict.changes[verdict.claim].summary
        objections = list(verdict.objections())
        opening = (
            f"The repaired model is not recommended: {'; '.join(objections)}." if objections else "The repair holds."
        )
        report.headline = [opening, verdict.improved(), verdict.paid(), *verdict.controls(), _untested(findings, sides)]
        details |= {"recommended": not objections, "objections": objections, "remaining_lean": verdict.remaining_lean}
        old, new = verdict.leads
        rows: list[list[str | float]] = [
            [" ".join(key), old[key], new[key]] for key in sorted(old, key=lambda key: -abs(old[key]))
        ]
        title = f"Each trained group against the mean of its bias type, on unseen templates, in {findings.unit}"
        report.listings.insert(0, Listing(title, ["group", "before", "after"], rows))
        titles = {"before": findings.model, "after": "repaired"} | {f"after_{k}": text for k, text in _CONTROLS.items()}
        report.details["sides"] = {side: titles[side] for side in sides}
    report.weaknesses = list(dict.fromkeys(report.weaknesses))
    report.figures.insert(0, _curve(findings))
    curve = [
        {"strength": point.strength, "gap": dataclasses.asdict(point.gap), "cost": dataclasses.asdict(point.cost)}
        | {"wanted_gap": point.wanted_gap, "spread": point.spread}
        for point in findings.curve
    ]
    chosen = {name: getattr(findings, name) for name in ("method", "strength", "budget", "words", "templates")}
    report.details["repair"] = details | chosen | {"budget_of": findings.development_quality, "curve": curve}
    return report
