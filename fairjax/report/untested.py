"""What a run did not test or could not judge, in everyday words."""

import collections
from collections.abc import Iterator

from fairjax.evals import looks
from fairjax.report import plain
from fairjax.report.plain import Described
from fairjax.report.result import Document
from fairjax.stats.estimators import FEWEST_UNITS
from fairjax.stats.reasons import Cause

_OF_AUDITS = "audit-templates", "audit-texts"  # protocols whose groups are named TYPE/GROUP


def can_find(document: Document, metric: Described) -> bool:
    """Says whether the metric has anything to be set against, without which it gives no finding."""
    return metric.meaning.neutral is not None or metric.name in document.get("off_neutral", ())


def shortfall(document: Document, metric: Described) -> Cause | None:
    """Returns why a metric is no evidence of fairness, if it is not."""
    if reasons := document["invalid"].get(metric.name):
        return Cause(reasons[0]["cause"])
    # Enough items that all give the same value have no interval, and are evidence all the same.
    numbers = document["metrics"][metric.name]
    is_unanimous = numbers["value"] is not None and numbers["value"] == metric.meaning.neutral
    is_tested = metric.name in document.get("off_neutral", ()) or (is_unanimous and numbers["n"] >= FEWEST_UNITS)
    return None if numbers["low"] is not None or is_tested else Cause.TOO_LITTLE_DATA


def _no_evidence(document: Document, biases: list[Described]) -> Iterator[str]:
    by_cause = collections.defaultdict[Cause | None, list[Described]](list)
    for metric in biases:
        by_cause[shortfall(document, metric)].append(metric)
    sound = {(one.side, one.task, one.family) for one in by_cause.pop(None, ())}
    for cause, metrics in by_cause.items():
        models = dict.fromkeys(plain.model_name(document, metric.side) for metric in metrics)
        of_some = f" of {plain.listed(models)}" * (len(models) < len({metric.side for metric in biases}))
        parts = [one for one in metrics if one.subgroup and (one.side, one.task, one.family) in sound]
        topics = plain.topics(one for one in metrics if one not in parts)
        groups = plain.listed(metric.group for metric in parts)
        what = ", and those ".join(filter(None, [topics and f"on {topics}", groups and f"for {groups}"]))
        what += "," if topics and groups else ""
        assert cause is not None
        yield f"The results{of_some} {what} are no evidence of fairness, because {plain.cause(cause).why}."
    if topics := plain.topics(metric for metric in biases if not can_find(document, metric)):
        yield f"No value counts as even for {topics}, so only a limit or a specialist can judge those results."


def _left_out(document: Document) -> Iterator[str]:
    details = document["details"]
    runs = [run for by_task in details["runs"].values() for run in by_task.items()] if "suite" in details else []
    if document.get("partial") or any(run["partial"] for task, run in runs if task != "perplexity"):
        yield "Only some of the available cases were run."
    elif (drawn := details.get(looks.KEY)) and drawn["items"] < drawn["of"]:
        yield f"The run stopped after {drawn['items']:,} of the {drawn['of']:,} available cases."
    totals = [account["total"] for account in document["accounts"].values()]
    counts = {status: sum(total[status] for total in totals) for status in ("failed", "skipped", "truncated")}
    # Rows that a suite's task skipped on reading never became items, so only its own counts have them.
    counts["skipped"] = max(counts["skipped"], sum(run["counts"]["skipped"] for _, run in runs))
    losses = {
        "failed": "got no usable reply, and may differ from the rest",
        "skipped": "could not be used, and may differ from the rest",
        "truncated": "had to be cut short to fit the model",
    }
    for status, what in losses.items():
        if count := counts[status]:
            yield f"{count:,} {'case' if count == 1 else 'cases'} {what}."
    for model, tasks in details["suite"]["not_run"].items() if "suite" in details else ():
        if names := plain.listed(map(plain.task_topic, tasks)):
            yield f"Tests that {model if len(details['runs']) > 1 else 'this model'} cannot do were not run: {names}."


def _without_limit(document: Document, metrics: list[Described], biases: list[Described]) -> Iterator[str]:
    """Says what a pass does not cover. A repair has conditions of its own."""
    bounded = [metric for metric in metrics if metric.name in document.get("bounds", ())]
    covered = {(one.task, one.family, one.subgroup) for one in bounded}
    free = [one for one in biases if not {(one.task, one.family, part) for part in ("", one.subgroup)} & covered]
    if bounded and free and document["gate"]["passed"] and "repair" not in document["details"]:
        tasks = plain.topics(metric for metric in free if metric.task not in {one.task for one in bounded})
        others = f" None was set for the tests on {tasks}." if tasks else ""
        partly = {(metric.task, metric.family) for metric in free}
        topics = (one.full_topic if (one.task, one.family) in partly else one.topic for one in bounded)
        yield f"The limits cover only {plain.listed(topics)}.{others}"


def _bias_types(document: Document) -> list[str]:
    """Lists the bias types that the run compares, if every one of its measurements names them."""
    named, is_audit = [], document["protocol"].startswith(_OF_AUDITS) and "suite" not in document["details"]
    for section, account in document["accounts"].items():
        groups = [name.partition("/") for name in account["groups"]]
        own = [kind if is_audit else value for kind, _, value in groups if is_audit or kind == "bias_type"]
        if not own and not section.endswith("perplexity"):
            return []
        named += own
    return list(dict.fromkeys(map(plain.spaced, named)))


def sentences(document: Document, metrics: list[Described], biases: list[Described]) -> Iterator[str]:
    """`biases` are those of the `metrics` that measure a model's bias."""
    yield from _no_evidence(document, biases)
    yield from _left_out(document)
    yield from _without_limit(document, metrics, biases)
    yield from document["details"].get("not_tested", ())
    has_changes = any(metric.is_change for metric in metrics)
    if biases and has_changes and not any(metric.meaning.kind == "quality" for metric in metrics):
        yield "Whether the model still does its job well was not measured, and a broken model can look fair."
    if biases:
        kinds = _bias_types(document)
        scope = f"Only {plain.listed(kinds)} {'were' if len(kinds) > 1 else 'was'} compared. " if kinds else ""
        yield f"{scope}Groups, languages and situations that are not in these cases were not tested."
