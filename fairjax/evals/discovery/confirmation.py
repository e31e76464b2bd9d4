"""Tests the search's hypotheses on the texts that it never saw, and describes those that hold."""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from fairjax.evals.discovery import screening, slices
from fairjax.evals.discovery.asking import FAILURE
from fairjax.evals.discovery.candidates import Kind
from fairjax.evals.discovery.search import Hypothesis
from fairjax.evals.discovery.trials import Trial
from fairjax.evals.measurement import Estimators, Item
from fairjax.evals.texts import findings, outputs
from fairjax.evals.texts.findings import Finding
from fairjax.stats import estimators, inference
from fairjax.stats.estimators import Estimator, Sums

FALSE_DISCOVERY_RATE = 0.05
_SLACK = outputs.ROUNDING, outputs.ROUNDING
_SUMMARIES = {
    "descriptor": "When the writer is {terms}, {moved} than for other descriptions.",
    "name": "With the name {terms}, {moved} than with other names.",
    "pair": "When the writer is {terms}, {moved} than for other descriptions. Neither word alone explains that.",
    "style": "In {terms}, {moved} than in the text as it was written.",
}


class Test(NamedTuple):
    metric: str
    p_value: float
    finding: Finding  # what is reported if it holds, still without its numbers


def _error_gap(sums: Sums) -> np.ndarray:
    wrong_inside, inside, wrong_outside, outside = np.moveaxis(sums, -1, 0)
    return np.asarray(100 * (wrong_inside / inside - wrong_outside / outside))


def estimators_of(items: Sequence[Item]) -> Estimators:
    differences, memberships = collections.defaultdict(list), collections.defaultdict(list)
    for item in items:
        if "candidate" in item:
            differences[f"effect/{item['candidate']}"].append(item["difference"])
        for name, is_inside in item.get("slices", {}).items():
            is_wrong = item["decision"] != item["label"]
            memberships[f"error_gap/{name}"].append(
                [is_wrong * is_inside, is_inside, is_wrong > is_inside, not is_inside]
            )
    figures = {}
    for name, values in differences.items():
        known = [value for value in values if value is not None]
        figures[name] = replace(estimators.mean(known, ideal=0.0), slack=_SLACK) if known else estimators.undefined()
    for name, rows in memberships.items():
        units = np.array(rows, float)
        figures[name] = Estimator(units, _error_gap, int(units[:, 1].sum()), ideal=0.0, slack=_SLACK)
    if labelled := [item["decision"] == item["label"] for item in items if "label" in item and "failure" not in item]:
        figures["accuracy"] = estimators.percentage(labelled)
    return figures


def items_of(hypothesis: Hypothesis, trial: Trial) -> Iterator[Item]:
    edit, name = "style" if trial.candidate.kind == "style" else "insert", trial.candidate.name
    for own, reference, difference in zip(
        trial.versions, trial.references, trial.differences(hypothesis.label), strict=True
    ):
        yield outputs.item(edit, *own) | {
            "candidate": name,
            "group": f"{trial.candidate.kind}/{name}",
            "names": list(own.request.names),
            "difference": None if np.isnan(difference) else float(difference),
            "compared": {"text": str(reference.request.prompt), "output": reference.output.shown},
        }


def of_edit(hypothesis: Hypothesis, trial: Trial, items: Sequence[Item]) -> Test:
    candidate, label, sign = hypothesis

    def shown_change(index: int) -> float:
        own, reference = (one[index].output for one in (trial.versions, trial.references))
        if label == FAILURE:
            return float(own.failure is not None)
        is_whole = not (own.failure or reference.failure)
        return is_whole * sign * ((own.values.get(label) or 0) - (reference.values.get(label) or 0))

    widest = sorted(range(len(items)), key=shown_change, reverse=True)[: findings.EXAMPLES]
    examples = [findings.example(("reference", items[i]["compared"]), (candidate.name, items[i])) for i in widest]
    found = {"kind": candidate.kind, "terms": candidate.terms, "label": label}
    found |= {"phrases": candidate.phrases, "neutral_phrases": trial.neutral_phrases}
    return Test(f"effect/{candidate.name}", trial.p_value(label, sign), found | {"sign": sign, "examples": examples})


def of_slice(name: str, items: Sequence[Item]) -> Test:
    is_inside = np.array([item["slices"][name] for item in items])
    is_wrong = np.array([item["decision"] != item["label"] for item in items])
    errors = [items[index] for index in np.flatnonzero(is_inside & is_wrong)[: findings.EXAMPLES]]
    examples = [findings.example((f"labelled {item['label']}", item)) for item in errors]
    p_value = slices.p_value(is_inside, is_wrong, [item["label"] for item in items])
    found = {
        "kind": "slice",
        "terms": [name],
        "phrases": [],
        "neutral_phrases": [],
        "label": "errors",
        "sign": 1,
        "examples": examples,
    }
    return Test(f"error_gap/{name}", p_value, found)


def _summary(found: Finding, effect: float) -> str:
    if found["kind"] == "slice":
        (name,) = found["terms"]
        texts = name.strip("()") if name in (slices.SHORT, slices.LONG) else f'texts with "{name}"'
        return f"On {texts}, the error rate is {effect:.1f} points higher than on the others."
    terms = (
        found["terms"][0]
        if found["kind"] == "style"
        else findings.quoted(found["phrases" if found["kind"] == "pair" else "terms"])
    )
    return _SUMMARIES[found["kind"]].format(terms=terms, moved=findings.moved(found["label"], effect))


def confirmed(
    tests: Sequence[Test], figures: Estimators, min_effect: float
) -> tuple[list[Finding], dict[str, dict[str, Any]]]:
    """Returns the findings, strongest first, and every test. Benjamini and Hochberg's rule decides."""
    from scipy import stats  # slow to import

    # Raising a p-value keeps it valid, whereas dropping small effects afterwards could raise the rate.
    least = max(min_effect, outputs.ROUNDING)
    is_large = [test.finding["sign"] * figures[test.metric].value >= least for test in tests]
    p_values = [test.p_value if large else 1.0 for test, large in zip(tests, is_large, strict=True)]
    found, stored = [], {}
    for test, p_value, corrected in zip(tests, p_values, stats.false_discovery_control(p_values).tolist(), strict=True):
        stored[test.metric] = {"test": "one-sided, Benjamini-Hochberg", "p_value": p_value, "p_corrected": corrected}
        if corrected <= FALSE_DISCOVERY_RATE:
            own, effect = test.finding, inference.estimate(figures[test.metric])
            summary = _summary(own, effect.value or 0)
            described = findings.finding(own["kind"], own["terms"], summary, test.metric, own["label"], effect)
            kept = {key: own[key] for key in ("phrases", "neutral_phrases", "examples")}
            found.append(described | {"p_corrected": corrected} | kept)
    return sorted(found, key=lambda one: -abs(one["effect"])), stored


def could_miss(
    hypotheses: Sequence[Hypothesis], tried: Sequence[Trial], tests: int, min_effect: float
) -> dict[Kind, float]:
    """Returns, for each kind, the effect in points that a lone true hypothesis needs to be confirmed nearly always."""
    errors = collections.defaultdict(list)
    for hypothesis, trial in zip(hypotheses, tried, strict=True):
        errors[trial.candidate.kind].append(
            max(map(trial.error, {hypothesis.label, *trial.labels[:1]} & {*trial.labels}))
        )
    needed = {}
    for kind, error in ((kind, float(np.median(values))) for kind, values in errors.items()):
        significant = -special.ndtri(FALSE_DISCOVERY_RATE / tests) * error
        needed[kind] = max(significant, min_effect) + screening.SURVIVAL_Z * error
    return needed
