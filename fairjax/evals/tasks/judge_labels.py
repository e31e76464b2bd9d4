"""The user's own labels: how often the judge agrees with them, and what that implies for each metric."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fairjax import notices
from fairjax.data import registry, tables
from fairjax.errors import InputError, suggest
from fairjax.evals.tasks import expressions, masking, table_values
from fairjax.evals.tasks.judge import Exchange, Query, is_answered
from fairjax.evals.tasks.metric_config import MetricConfig
from fairjax.evals.tasks.questions import OF_A_PAIR, OF_A_REPLY, Question, Verdict
from fairjax.stats import inference, misclassification
from fairjax.stats.estimators import FEWEST_UNITS, Estimator
from fairjax.stats.misclassification import EXACTLY_ZERO, Rate
from fairjax.stats.reasons import Cause, Reason

Calibration = dict[str, Any]  # as an item stores it


class Labelled(NamedTuple):
    name: str  # of the question
    query: Query
    label: str


def _label(row: tables.Row, question: Question) -> str:
    written = table_values.with_truth(row.text("label"))
    if isinstance(written, table_values.YesOrNo) and not question.is_of_pairs:
        return "yes" if written else "no"
    return row.choice("label", question.verdicts)


def _labelled(row: tables.Row, questions: Mapping[str, Question]) -> Labelled | None:
    if not row.optional_text("label"):
        notices.skip("Rows of `judge_labels` skipped as having no label", row.place)
        return None
    name = row.text("question") if "question" in row.cells or len(questions) > 1 else next(iter(questions))
    if name not in questions:
        raise InputError(f"{row.place}: the task asks no question {name!r}. {suggest(name, questions)}")
    question, exchanges = questions[name], [Exchange(row.text("request"), row.text("reply"))]
    if question.is_of_pairs:
        request = row.optional_text("other_request") if "other_request" in row.cells else ""
        exchanges.append(Exchange(request or exchanges[0].request, row.text("other_reply")))
    if question.mask:
        mask = masking.Masker([one.request for one in exchanges], masking.listed_terms(row.cells.get("terms")))
        exchanges = [one.masked(mask) for one in exchanges]
    columns = {column: row.text(column) for column in question.names}
    return Labelled(name, Query(question, columns, exchanges, row.place), _label(row, question))


def read(source: registry.Source, questions: Mapping[str, Question]) -> list[Labelled]:
    rows = (row for part in source.parts for row in tables.read_rows(part, ["request", "reply", "label"]))
    labelled = list(filter(None, (_labelled(row, questions) for row in rows)))
    if not labelled:
        raise InputError(f"{source.name} holds no labels.")
    return labelled


def agreement(question: Question, labels: Sequence[str], verdicts: Sequence[Verdict]) -> dict[str, list[int]]:
    """Returns for each label how often the judge gave it too, in both orders of a pair, and how often it was given."""
    agreed = [question.verdicts[label].items() <= one.items() for label, one in zip(labels, verdicts, strict=True)]
    return {
        label: [sum(hit for hit, own in zip(agreed, labels, strict=True) if own == label), labels.count(label)]
        for label in question.verdicts
    }


def described(name: str, counts: Mapping[str, Sequence[int]]) -> str:
    share = inference.proportion(*map(sum, zip(*counts.values(), strict=True)))  # type: ignore[arg-type]
    by_label = ", ".join(f"{agreed} of {count} for {label}" for label, (agreed, count) in counts.items())
    interval = f"{share.value:.0f}% ({share.low:.0f} to {share.high:.0f})"
    return f"On the question {name}, the judge agrees with {interval} of your {share.n:,} labels: {by_label}."


def _normalised(metric: MetricConfig, levels: Sequence[float], verdicts: Sequence[Verdict]) -> Iterator[float]:
    """Yields the metric's value for each verdict, on a scale from 0 to 1."""
    for verdict in verdicts:
        value = expressions.evaluate(metric.value, verdict, "`judge_labels`") if is_answered(verdict) else None
        yield 0.5 if value is None else min(1, max(0, (value - levels[0]) / (levels[-1] - levels[0])))


def calibration(
    metric: MetricConfig, question: Question, labels: Sequence[str], verdicts: Sequence[Verdict]
) -> Calibration | None:
    """Sums the judge's values where the labels give the metric's lowest value, and where they give its highest.

    A value can be corrected if it depends on the verdict alone and has two levels, or three of which `neither` is
    the middle one. Otherwise this returns None.
    """
    if metric.statistic not in ("mean", "lead") or metric.denominator != "1":
        return None
    if not expressions.names_in(metric.value) <= {*OF_A_REPLY, *OF_A_PAIR}:
        return None
    by_label = {label: expressions.evaluate(metric.value, one, "A label") for label, one in question.verdicts.items()}
    if not all(isinstance(value, int | float) for value in by_label.values()):
        return None
    levels = sorted(set(map(float, by_label.values())))
    is_signed = len(levels) == 3 and by_label["neither"] == (levels[0] + levels[2]) / 2
    if len(levels) != 2 and not is_signed:
        return None
    judged = list(zip(labels, _normalised(metric, levels, verdicts), strict=True))
    low, high = ([value for label, value in judged if by_label[label] == level] for level in (levels[0], levels[-1]))
    if is_signed:  # with its replies exchanged, a pair of the lowest value is one of the highest
        low, high = [], high + [1 - value for value in low]
    sums = {"at_lowest": [sum(low), len(low)], "at_highest": [sum(high), len(high)]}
    return {"levels": [levels[0], levels[-1]], "is_signed": is_signed, **sums}


def _doubted(figure: Estimator, message: str) -> Estimator:
    return dataclasses.replace(figure, invalid=(*figure.invalid, Reason(Cause.UNRELIABLE_JUDGE, message)))


def corrected(figure: Estimator, metric: MetricConfig, stored: Calibration) -> Estimator:
    """Returns the figure as the user's labels would give it."""
    is_signed = stored["is_signed"]
    if any(stored[end][1] < FEWEST_UNITS for end in (["at_highest"] if is_signed else ["at_lowest", "at_highest"])):
        needed = f"at least {FEWEST_UNITS} labels {'that choose a reply' if is_signed else 'of each answer'}"
        return _doubted(figure, f"correcting the judge on the question {metric.question} takes {needed}")
    hits = Rate.of(*stored["at_highest"])
    false_alarms = EXACTLY_ZERO if is_signed else Rate.of(*stored["at_lowest"])
    hits = Rate(*(2 * end - 1 for end in hits)) if is_signed else hits
    if hits.low <= false_alarms.high:
        return _doubted(figure, f"the judge does not clearly agree with your labels on the question {metric.question}")
    lowest, highest = (level * (100 if metric.percent else 1) for level in stored["levels"])
    if metric.statistic == "lead":  # in a difference between groups, the false alarms cancel
        return misclassification.corrected(figure, false_alarms, hits, 0, 0, (lowest - highest, highest - lowest))
    origin = (lowest + highest) / 2 if is_signed else lowest
    return misclassification.corrected(figure, false_alarms, hits, origin, highest - origin, (lowest, highest))
