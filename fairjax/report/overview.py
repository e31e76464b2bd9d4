"""A report's first screen as data: the outcome, the findings, what was not tested, and what to do next.

It is read from result.json alone, and decides nothing. All its text is plain, with no markup and no term from
statistics. It can quote the user's names for groups and models, so whoever renders it must escape it.
"""

import dataclasses
from collections.abc import Iterator

from fairjax.evals.verdict import Outcome
from fairjax.report import findings, meanings, plain, untested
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
    tested: str = ""  # what was measured, and on how many cases


def _reasons(document: Document) -> list[Reason]:
    return list(map(Reason.from_json, document["gate"]["reasons"])) if document["gate"] else []


def _of_failure(document: Document) -> str:
    misses = [reason for reason in _reasons(document) if reason.cause is Cause.OUTSIDE_BOUND]
    if not document["details"].get("repair", {}).get("recommended", True):
        # A repair's own criteria open their messages with what a miss means, and give the numbers in brackets.
        own = (
            one.message.partition(" (")[0].replace("`", "")
            for one in misses
            if one.metric not in document.get("bounds", ())
        )
        return f"The repair does not hold, so no model was saved: {plain.listed(own) or 'it misses a limit'}."
    topics = plain.listed(plain.describe(document, reason.metric).topic for reason in misses if reason.metric)
    return f"The result is outside the limit that was set on {topics}." if topics else "A limit was not met."


def _of_pass(document: Document, found: list[Finding]) -> str:
    is_lenient = any(bound.get("only_if_clear") for bound in document.get("bounds", {}).values())
    opening = "No limit was clearly broken." if is_lenient else "No limit was broken."
    if "repair" in document["details"]:
        opening = "The repair met all of its conditions."
    if any(not one.is_improvement for one in found):
        return f"{opening} There are findings all the same, which the limits allow or do not cover."
    return f"{opening} That holds for what was tested, and does not show that the model is fair in every way."


def _explanation(document: Document, outcome: Outcome | None, found: list[Finding], tests_bias: bool) -> str:
    if outcome is Outcome.FAIL:
        return _of_failure(document)
    if outcome is Outcome.PASS:
        return _of_pass(document, found)
    if outcome is None:
        opening = "No limits were set, so this run neither passes nor fails."
        return opening if tests_bias else f"{opening} It does not test how groups are treated."
    why = plain.listed(plain.cause(reason.cause).why for reason in _reasons(document))
    unsaved = "" if document["details"].get("repair", {}).get("recommended", True) else " No model was saved."
    return f"This run can neither pass nor fail, because {why}. Do not treat it as a pass.{unsaved}"


def _tested(document: Document, biases: list[Described]) -> str:
    count = document["counts"].get("asked", document["counts"].get("items"))
    is_whole_count = count and ("suite" in document["details"] or " + " not in document["protocol"])  # not one eval's
    return f"Tested{f' on {count:,} items' if is_whole_count else ''}: {plain.topics(biases)}." if biases else ""


def _first_steps(document: Document, outcome: Outcome | None, found: list[Finding]) -> Iterator[str]:
    if outcome is Outcome.FAIL and "repair" in document["details"]:
        yield "Keep the original model."
        yield "Try another method, or allow the repair a greater loss of quality."
    elif outcome is Outcome.FAIL:
        yield "Do not sign off yet. Read the examples behind each broken limit."
        yield "Have the model or its instructions changed, and run the same test again."
    else:
        if outcome is Outcome.INCONCLUSIVE:
            yield "Do not sign off yet."
        if any(not one.is_improvement for one in found):
            yield "Read the examples behind each finding, and decide whether it matters for your use."
    if document["details"].get("total_is_significant"):
        yield "The coloured maps below show which parts of the model carry it. A repair can be confined to those."


def _next_steps(
    document: Document, outcome: Outcome | None, found: list[Finding], biases: list[Described]
) -> Iterator[str]:
    yield from _first_steps(document, outcome, found)
    reasons = _reasons(document)
    needed = max((one.items_needed or 0 for one in reasons if one.cause is Cause.WIDE_INTERVAL), default=0)
    causes: list[Cause] = [one.cause for one in reasons if one.cause is not Cause.OUTSIDE_BOUND]
    for metric in biases:  # nearly every run has some subgroup that is too small
        cause = untested.shortfall(document, metric)
        causes += [cause] if cause and not (metric.subgroup and cause is Cause.TOO_LITTLE_DATA) else []
    if outcome is Outcome.FAIL:  # more cases could settle another limit, but never undo the fail
        causes = [cause for cause in causes if cause is not Cause.WIDE_INTERVAL]
    for cause in causes:
        is_counted = cause is Cause.WIDE_INTERVAL and needed
        yield f"Run more cases. About {needed:,} in all may settle it." if is_counted else plain.cause(cause).advice
    if outcome is Outcome.PASS:
        yield "Before you sign off, check that nothing that matters to you is among what was not tested."
        yield "Run this again whenever the model or its instructions change."
    elif outcome is None and _tests_bias(document, biases):
        yield "To get a pass or a fail, agree on limits and add them to the run as its “gate”."


def _tests_bias(document: Document, biases: list[Described]) -> bool:
    return bool(biases) or isinstance(document["details"].get("findings"), list)


def _no_findings(document: Document, biases: list[Described]) -> str:
    if biases and not any(untested.can_find(document, one) and not untested.shortfall(document, one) for one in biases):
        return "Nothing could be shown either way."
    opening = f"No clear {'change' if 'contest' in document['details'] else 'difference'} was found"
    if isinstance(document["details"].get("findings"), list):  # single cases may differ all the same
        opening = "No steady difference between groups was confirmed"
    return f"{opening}. One could still exist, and be too small or too rare for these cases to show."


def of(document: Document) -> Overview:
    """Builds the overview of a result, which may be one that `Run.document` read from a finished run."""
    outcome = Outcome(document["gate"]["verdict"]) if document["gate"] else None
    sides, found = {"before", *findings.subjects(document)}, findings.of(document)
    metrics = [plain.describe(document, name) for name in document["metrics"]]
    levels = (one for one in metrics if not one.is_change and {one.side, meanings.change_of(one.side)} & sides)
    biases = [metric for metric in levels if metric.meaning.kind == "bias"]
    return Overview(
        outcome,
        _TITLES[outcome],
        _explanation(document, outcome, found, _tests_bias(document, biases)),
        found,
        _no_findings(document, biases) if _tests_bias(document, biases) else "",
        list(untested.sentences(document, metrics, biases)),
        list(dict.fromkeys(_next_steps(document, outcome, found, biases))),
        _tested(document, biases),
    )
