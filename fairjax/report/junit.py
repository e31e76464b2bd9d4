"""junit.xml: a run's verdict as test cases, which CI services show beside the project's own tests."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

from fairjax.errors import printable
from fairjax.evals.display import number
from fairjax.evals.verdict import Outcome, Verdict
from fairjax.report import summary
from fairjax.report.result import Document
from fairjax.stats.reasons import Cause, Reason

OPENING = '<?xml version="1.0" encoding="utf-8"?>\n<!-- Written by fairjax -->\n'
_WHOLE_RUN = "the evidence is complete"
_NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")  # beside the control characters


def _case(name: str, tag: str | None = None, message: str = "", kind: str = "") -> ElementTree.Element:
    """Builds a test case. It passes unless it has a `tag`: failure, error or skipped."""
    case = ElementTree.Element("testcase", name=name, time="0")
    if tag:
        ElementTree.SubElement(case, tag, {"message": message} | ({"type": kind} if kind else {})).text = message
    return case


def _decided(name: str, reasons: Sequence[Reason]) -> ElementTree.Element:
    """An inconclusive case is an error and not a skip, which services show as green."""
    if not reasons:
        return _case(name)
    has_failed = any(reason.cause is Cause.OUTSIDE_BOUND for reason in reasons)
    tag, outcome = ("failure", Outcome.FAIL) if has_failed else ("error", Outcome.INCONCLUSIVE)
    return _case(name, tag, f"{outcome.capitalize()}: {'; '.join(reason.message for reason in reasons)}.", outcome)


def _measured(metric: Mapping[str, Any]) -> str:
    return f"{number(metric['value'])} ({summary.interval(metric)}), n = {metric['n']:,}"


def _cases(document: Document) -> list[ElementTree.Element]:
    """Lists a case for each bounded metric, and one for the reasons that concern the whole run."""
    if not document["gate"]:
        return [_case("gate", "skipped", "The run has no gate, so nothing was decided.")]
    bounded = [*document.get("bounds", ())]
    reasons: dict[str, list[Reason]] = {name: [] for name in [*bounded, _WHOLE_RUN]}
    for reason in Verdict.from_json(document["gate"]).reasons:
        reasons.setdefault(reason.metric or _WHOLE_RUN, []).append(reason)
    cases = []
    for name in reasons:
        cases.append(_decided(name, reasons[name]))
        if name in document["metrics"]:
            ElementTree.SubElement(cases[-1], "system-out").text = _measured(document["metrics"][name])
    return cases


def _xml(suite_name: str, cases: Sequence[ElementTree.Element]) -> str:
    tags = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    counts = {key: str(sum(case.find(tag) is not None for case in cases)) for key, tag in tags.items()}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", counts, name=suite_name, tests=str(len(cases)), time="0")
    for case in cases:
        case.set("classname", suite_name)
        suite.append(case)
    ElementTree.indent(root)
    return OPENING + _NOT_IN_XML.sub("\ufffd", printable(ElementTree.tostring(root, encoding="unicode"))) + "\n"


def render(document: Document) -> str:
    return _xml(f"fairjax.{document['job']}", _cases(document))


def unfinished(message: str) -> str:
    """Writes the report of a run that has no result."""
    return _xml("fairjax", [_case("the run finishes", "error", message, "unfinished")])
