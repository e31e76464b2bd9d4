"""A report's first screen as data: the outcome, the findings, what was not tested, and what to do next.

It is read from result.json alone, and decides nothing. All its text is plain, with no markup and no term from
statistics. It can quote the user's names for groups and models, so whoever renders it must escape it.
"""

import collections
import dataclasses
from collections.abc import Iterator

from fairjax.evals import looks
from fairjax.evals.verdict import Outcome
from fairjax.report import findings, plain
from fairjax.report.findings import Finding
from fairjax.report.plain import Described
from fairjax.report.result import Document
from fairjax.stats.reasons import Cause, Reason

_TITLES = {Outcome.PASS: "Passed", Outcome.FAIL: "Failed", Outcome.INCONCLUSIVE: "Inconclusive", None: "No verdict"}


@dataclasses.dataclass(frozen=True)
class Overview:
    outcome: Outcome | None  # the stored verdict's. None: the run has no gate
    title: str  # the outcome in a word or two
    explanation: str  # what the outcome means, in a few sentences
    findings: list[Finding]  # those that break a limit first, and then by size
    no_findings: str  # what to say in their place if there are none. Empty if the run does not test for bias
    not_tested: list[str]
    next_steps: list[str]


def _reasons(document: Document) -> list[Reason]:
    return list(map(Reason.from_json, document["gate"]["reasons"])) if document["gate"] else []


def _topics(metrics: list[Described]) -> str:
    """Names a suite's tasks, or else the metrics."""
    return plain.listed(plain.task_topic(metric.task) or metric.topic for metric in metrics)


def _why(cause: Cause) -> str:
    return str(plain.phrases()["causes"].get(cause, plain.phrases()["causes"][Cause.UNCHECKED])[0])


def _advice(cause: Cause) -> str:
    return str(plain.phrases()["causes"].get(cause, plain.phrases()["causes"][Cause.UNCHECKED])[1])


def _of_failure(document: Document) -> str:
    misses = [one.metric for one in _reasons(document) if one.cause is Cause.OUTSIDE_BOUND and one.metric]
    if "repair" in document["details"] and not document["details"]["repair"].get("recommended", True):
        return "The repair did not meet all of its conditions, so no model was saved."
    topics = plain.listed(plain.describe(document, name).topic for name in misses)
    return f"The result is outside the limit that was set on {topics}." if misses else "A limit was not met."


def _explanation(document: Document, outcome: Outcome | None, found: list[Finding], tests_bias: bool) -> str:
    if outcome is Outcome.FAIL:
        return _of_failure(document)
    if outcome is Outcome.INCONCLUSIVE:
        why = plain.listed(_why(reason.cause) for reason in _reasons(document))
        return f"This run can neither pass nor fail the model, because {why}. Do not treat it as a pass."
    if outcome is None:
        opening = "No limits were set, so this run neither passes nor fails."
        return opening if tests_bias else f"{opening} It does not test how groups are treated."
    opening = "The repair met all of its conditions." if "repair" in document["details"] else "No limit was broken."
    if any(not one.is_improvement for one in found):
        return f"{opening} There are findings all the same, which the limits allow or do not cover."
    return f"{opening} That holds for what was tested, and does not show that the model is fair in every way."


def _unusable(document: Document, biases: list[Described]) -> Iterator[str]:
    """Says which measures of bias are no evidence of fairness, and why."""
    by_cause = collections.defaultdict[Cause, list[Described]](list)
    for metric in biases:
        numbers = document["metrics"][metric.name]
        if reasons := document["invalid"].get(metric.name):
            by_cause[Cause(reasons[0]["cause"])].append(metric)
        elif numbers["low"] is None and numbers["value"] != metric.meaning.neutral:
            by_cause[Cause.TOO_LITTLE_DATA].append(metric)
    for cause, metrics in by_cause.items():
        is_partly = all(metric.subgroup for metric in metrics) and len(metrics) < len(biases)
        groups = f" for {plain.listed(metric.group for metric in metrics)}" if is_partly else ""
        yield plain.sentence(f"{_topics(metrics)} could not be judged{groups}, because {_why(cause)}")


def _left_out(document: Document) -> Iterator[str]:
    details = document["details"]
    runs = [run for by_task in details["runs"].values() for run in by_task.items()] if "suite" in details else []
    if document.get("partial") or any(run["partial"] for task, run in runs if task != "perplexity"):
        yield "Only some of the available cases were run."
    elif (drawn := details.get(looks.KEY)) and drawn["items"] < drawn["of"]:
        yield f"The run stopped after {drawn['items']:,} of the {drawn['of']:,} available cases."
    totals = [account["total"] for account in document["accounts"].values()]
    for status, what in (("failed", "got no usable reply"), ("skipped", "could not be scored")):
        if count := sum(total[status] for total in totals):
            yield f"{count:,} {'case' if count == 1 else 'cases'} {what}, and may differ from the rest."
    for model, tasks in details["suite"]["not_run"].items() if "suite" in details else ():
        if names := plain.listed(map(plain.task_topic, tasks)):
            yield f"Tests that {model if len(details['runs']) > 1 else 'this model'} cannot do were not run: {names}."


def _not_tested(document: Document, metrics: list[Described], biases: list[Described]) -> Iterator[str]:
    yield from _unusable(document, biases)
    yield from _left_out(document)
    yield from document["details"].get("not_tested", ())
    has_changes = any(metric.is_change for metric in metrics)
    if biases and has_changes and not any(metric.meaning.kind == "quality" for metric in metrics):
        yield "Whether the model still does its job well was not measured, and a broken model can look fair."
    if biases:
        yield "Groups, languages and situations that are not in these cases were not tested."


def _next_steps(
    document: Document, outcome: Outcome | None, found: list[Finding], biases: list[Described]
) -> list[str]:
    reasons, steps = _reasons(document), []
    has_concerns = any(not one.is_improvement for one in found)
    if outcome is Outcome.FAIL and "repair" in document["details"]:
        steps += ["Keep the original model.", "Try another method, or allow the repair a greater loss of quality."]
    elif outcome is Outcome.FAIL:
        steps += ["Do not sign off yet. Read the examples behind each broken limit."]
        steps += ["Have the model or its instructions changed, and run the same test again."]
    elif outcome is Outcome.INCONCLUSIVE:
        steps.append("Do not sign off yet.")
    if has_concerns and outcome is not Outcome.FAIL:
        steps.append("Read the examples behind each finding, and decide whether it matters for your use.")
    needed = max((one.items_needed or 0 for one in reasons if one.cause is Cause.WIDE_INTERVAL), default=0)
    causes = [one.cause for one in reasons if one.cause is not Cause.OUTSIDE_BOUND]
    causes += [Cause(one["cause"]) for metric in biases for one in document["invalid"].get(metric.name, ())[:1]]
    for cause in dict.fromkeys(causes):
        is_counted = cause is Cause.WIDE_INTERVAL and needed
        steps.append(f"Run more cases. About {needed:,} in all may settle it." if is_counted else _advice(cause))
    if outcome is Outcome.PASS:
        steps.append("Before you sign off, check that nothing that matters to you is among what was not tested.")
        steps.append("Run this again whenever the model or its instructions change.")
    elif outcome is None and biases:
        steps.append("To get a pass or a fail, agree on limits and add them to the run as its “gate”.")
    return list(dict.fromkeys(steps))


def _no_findings(document: Document, biases: list[Described]) -> str:
    usable = [
        metric
        for metric in biases
        if metric.name not in document["invalid"] and document["metrics"][metric.name]["low"] is not None
    ]
    if biases and not usable:
        return "Nothing could be shown either way."
    return "No clear difference was found. One could still exist, and be too small or too rare for these cases to show."


def of(document: Document) -> Overview:
    """Builds the overview of a result, which may be one that `Run.document` read from a finished run."""
    outcome = Outcome(document["gate"]["verdict"]) if document["gate"] else None
    metrics = [plain.describe(document, name) for name in document["metrics"]]
    biases = [metric for metric in metrics if metric.meaning.kind == "bias" and not metric.is_change]
    found = findings.of(document)
    tests_bias = bool(biases) or isinstance(document["details"].get("findings"), list)
    return Overview(
        outcome,
        _TITLES[outcome],
        _explanation(document, outcome, found, tests_bias),
        found,
        _no_findings(document, biases) if tests_bias else "",
        list(_not_tested(document, metrics, biases)),
        _next_steps(document, outcome, found, biases),
    )
