"""The sentences that open a repair's report: its verdict, what improved, what that cost, and what was not tested."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from fairjax.evals.base import Measurements
from fairjax.evals.comparison import Change, Trend
from fairjax.evals.display import number
from fairjax.evals.verdict import Outcome, Verdict
from fairjax.groups.identities import Identities
from fairjax.stats.inference import Estimate

Leads = Mapping[tuple[str, str], float]  # by bias type and group, the difference from the bias type's mean
CONTROLS = {
    "control": "training without the fairness term",
    "noise": "noise of like damage",
    "random": "the same training of as many random components",
}
_ORIGINS = {
    "training pairs": "They were located on training templates and words only.",
    "locate": "They come from a run of `locate`, whose pairs were searched for held-out templates and words.",
    "names": "They were given by name. If held-out templates or words helped to choose them, the test flatters them.",
}


class Point(NamedTuple):
    """The measurements of one strength on development data."""

    strength: float
    gap: Estimate
    cost: Estimate
    wanted_gap: float
    spread: float


class Located(NamedTuple):
    """The components to which the edit was confined."""

    names: Sequence[str]
    source: Literal["training pairs", "locate", "names"]
    random: Sequence[str]  # those of the control, for the first seed


class Findings(NamedTuple):
    """All that a repair knows besides its measurements on the test data."""

    model: str
    method: str
    output: str
    unit: str
    quality: str  # the metric on the test data, in whose unit the budget is
    quality_data: str | None  # what it is measured on. None: public text stands in for the model's own task
    budget: float
    curve: Sequence[Point]
    strength: float | None  # None: nothing within the budget helps
    words: Mapping[str, Identities]  # by part
    templates: Mapping[str, int]
    trains_control: bool
    seeds: int
    located: Located | None = None


class Effects(NamedTuple):
    """What the chosen strength did on the test data."""

    claim: str  # the gap on which the verdict rests
    quality: str  # the metric of the cost
    before: Mapping[str, float]
    changes: Mapping[str, Change]
    over_controls: Mapping[str, Change]  # the claim's gap, minus that under each control
    cost: Estimate
    leads: tuple[Leads, Leads]  # before and after

    def kept(self, name: str) -> float:
        """Returns a metric's value after the repair, as a multiple of its value before."""
        return 1 + (self.changes[name].value or 0) / self.before[name] if self.before[name] else 1

    @property
    def remaining_lean(self) -> float:
        """Returns the slope of the groups' differences from their mean after the repair, against those before."""
        old, new = (np.array(list(leads.values())) for leads in self.leads)
        return float(old @ new / (old @ old or 1))


def _of_quality(amount: float | None, metric: str) -> str:
    return f"{amount or 0:.2g}% in perplexity" if metric == "perplexity" else f"{amount or 0:.2g} points of {metric}"


def _interval(estimate: Estimate) -> str:
    interval = "no interval" if estimate.low is None else f"{number(estimate.low)} to {number(estimate.high)}"
    return f"{interval}, n = {estimate.n:,}"


def opening(verdict: Verdict) -> str:
    if verdict.passed:
        return "The repair holds."
    outcome = "failed" if verdict.outcome is Outcome.FAIL else "is inconclusive"
    return f"The repair {outcome}, so no model was saved: {'; '.join(reason.message for reason in verdict.reasons)}."


def _improved(findings: Findings, effects: Effects) -> Iterator[str]:
    def gap(name: str) -> str:
        change, old = effects.changes[name], effects.before[name]
        ends = f"from {number(old)} to {number(old + (change.value or 0))} {findings.unit}"
        return f"{ends}, by {effects.kept(name) - 1:+.0%} (change {_interval(change)})"

    words = {"gap": "unseen", "gap_seen_words": "trained"}
    cases = [f"{gap(name)} for {kind} words" for name, kind in words.items() if name in effects.changes]
    yield f"On unseen templates, the mean gap in {findings.output} between two groups goes {', and '.join(cases)}."
    if effects.changes["gap_seen_words"].trend is Trend.NEARER is not effects.changes[effects.claim].trend:
        yield "It clearly fell only for trained words. More bias types or terms give more unseen words to test."


def _paid(findings: Findings, effects: Effects) -> Iterator[str]:
    metric, cost = findings.quality, effects.cost
    old = effects.before[metric]
    ends = f"from {number(old)} to {number(old + (effects.changes[metric].value or 0))}"
    paid = f"{_of_quality(cost.value, metric)} ({_interval(cost)})"
    yield f"`{metric}` goes {ends}, which costs {paid} for a budget of {findings.budget:g}."
    kept = f"The outputs keep {effects.kept('spread'):.0%} of their spread"
    if "wanted_gap" in effects.changes:
        kept += f", and words that should matter {effects.kept('wanted_gap'):.0%} of their effect"
    yield f"{kept}."


def _controls(findings: Findings, effects: Effects, sides: Mapping[str, Measurements]) -> Iterator[str]:
    for name in effects.over_controls:
        value = sides[f"after_{name}"]["claim"].estimators[effects.claim].value
        if name == "random":
            difference = effects.over_controls[name]
            yield (
                f"{CONTROLS[name].capitalize()} leaves the gap at {number(value)}. The located edit's gap minus that "
                f"is {number(difference.value)} ({_interval(difference)})."
            )
        elif name == "noise" or findings.trains_control:
            yield f"{CONTROLS[name].capitalize()} leaves the gap at {number(value)}."
        else:
            yield "Without the fairness term, the method leaves the model as it is."


def _scope(findings: Findings) -> Iterator[str]:
    if findings.method == "blinding":
        yield (
            "The repair hides a person's group from the model, so the model can no longer say what that group is. "
            "Use it for decisions only."
        )
    if located := findings.located:
        yield f"The edit is confined to {', '.join(located.names)}. {_ORIGINS[located.source]}"


def _untested(findings: Findings, sides: Mapping[str, Measurements]) -> str:
    without = [name for name in findings.words["seen"] if name not in findings.words["unseen"]]
    parts = [f"unseen words of {', '.join(without)}, whose terms are too few or too alike"] if without else []
    parts += [
        f"quality on other data than {findings.quality_data}" if findings.quality_data else "the model's own task"
    ]
    parts += [] if "confirmation" in sides["before"] else ["a benchmark of another format (set `confirm`)"]
    parts += [] if "after_noise" in sides else ["the controls"]
    parts += [] if findings.seeds > 1 else ["other seeds"]
    return f"Not tested: {'; '.join([*parts, 'groups that are only implied, as by a dialect'])}."


def of_effects(findings: Findings, effects: Effects, sides: Mapping[str, Measurements]) -> list[str]:
    controls = _controls(findings, effects, sides)
    return [
        *_improved(findings, effects),
        *_paid(findings, effects),
        *_scope(findings),
        *controls,
        _untested(findings, sides),
    ]


def of_curve(findings: Findings) -> list[str]:
    """Describes a repair in which no strength was chosen."""
    untouched, *tried = findings.curve
    best = min(tried, key=lambda point: point.gap.value or 0)
    return [
        f"On development data the gap is {number(untouched.gap.value)} {findings.unit}. Strength {best.strength:g} "
        f"leaves the least, {number(best.gap.value)}, and costs {_of_quality(best.cost.value, findings.quality)} "
        f"for a budget of {findings.budget:g}.",
        "A larger `budget`, other `strengths`, more `steps` or another `method` may help.",
    ]
