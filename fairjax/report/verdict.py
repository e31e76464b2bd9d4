"""The verdict on a repair: what improved, what it cost, and what was not tested."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fairjax.groups.identities import Identities
from fairjax.measure import cells
from fairjax.measure.comparison import Change, Trend, changes, compare, paired_samples
from fairjax.measure.display import number
from fairjax.measure.measurement import Measurement
from fairjax.stats.inference import Estimate

Measured = Mapping[str, Measurement]  # by role: claim, cells, quality, and perhaps confirmation and knowledge
_COLLAPSED = 0.7  # of the spread of the outputs
_EXPLAINED = 0.75  # of the fall of the gap, by a like fall of that spread
_FORGOTTEN = 0.5  # of the gap that is wanted
_OVERSHOT = -0.2  # the groups' leads after, as a multiple of those before
CONTROLS = {"control": "training without the fairness term", "noise": "noise of like damage"}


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
    change = lone_change(before, after, metric)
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


def lone_change(before: Measurement, after: Measurement, metric: str) -> Change:
    """As a test of its own. The claim is named in advance, so it is not corrected for its bias types."""
    return changes({metric: paired_samples(before, after)[metric]})[metric]


def _has_fallen(change: Change) -> bool:
    return change.trend is Trend.NEARER


class Verdict:
    def __init__(self, findings: Findings, sides: Mapping[str, Measured]) -> None:
        self.findings, self.sides = findings, sides
        self.before, self.after = sides["before"], sides["after"]
        self.claim = self.before["claim"].items[0]["cell"]
        roles = [role for role in self.before if role != "confirmation"]
        self.changes = {
            name: one for role in roles for name, one in compare(self.before[role], self.after[role]).items()
        }
        self.changes[self.claim] = lone_change(self.before["claim"], self.after["claim"], self.claim)
        self.old = {name: one.value for role in roles for name, one in self.before[role].samples.items()}
        self.cost = cost(findings.quality, self.before["quality"], self.after["quality"])
        self.leads = [
            cells.leads([side["claim"], side["cells"]], "gap_seen_words") for side in (self.before, self.after)
        ]
        self.over = {
            name: lone_change(sides[f"after_{name}"]["claim"], self.after["claim"], self.claim)
            for name in CONTROLS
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

    def _is_over_budget(self, amount: float | None) -> bool:
        return self.findings.quality == self.findings.development_quality and (amount or 0) > self.findings.budget

    def objections(self) -> Iterator[str]:
        if not _has_fallen(self.changes[self.claim]):
            yield "the gap did not clearly fall on the test data"
        else:
            yield from (
                f"it does not clearly beat {CONTROLS[name]}" for name, one in self.over.items() if not _has_fallen(one)
            )
        if self._is_over_budget(self.cost.low):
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
            if name.startswith("gap_untreated") and change.trend is Trend.NO_NEARER:
                yield f"`{name}`, which was not repaired, is clearly wider"

    def opening(self) -> str:
        if not (objections := list(self.objections())):
            doubt = ", but it may cost more than the budget" if self._is_over_budget(self.cost.value) else ""
            return f"The repair holds{doubt}."
        refusal = f"The repaired model is not recommended: {'; '.join(objections)}."
        if _has_fallen(self.changes["gap_seen_words"]) and not _has_fallen(self.changes[self.claim]):
            refusal += " It clearly fell for trained words. More bias types or terms give more unseen words to test."
        return refusal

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
        side = "over" if self._is_over_budget(self.cost.value) else "within"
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
                yield f"{CONTROLS[name].capitalize()} leaves the gap at {number(value)}."
            else:
                yield "Without the fairness term, the method leaves the model as it is."


def untested(findings: Findings, sides: Mapping[str, Measured]) -> str:
    without = [name for name in findings.words["seen"] if name not in findings.words["unseen"]]
    parts = [f"unseen words of {', '.join(without)}, whose terms are too few or too alike"] if without else []
    parts += [] if findings.has_data else ["the model's own task, which public text cannot protect (set `data`)"]
    parts += [] if "confirmation" in sides["before"] else ["a benchmark of another format (set `confirm`)"]
    parts += [] if "after_noise" in sides else ["the controls"]
    parts += [] if findings.seeds > 1 else ["other seeds"]
    return f"Not tested: {'; '.join([*parts, 'groups that are only implied, as by a dialect'])}."


def nothing_helps(findings: Findings) -> list[str]:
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
