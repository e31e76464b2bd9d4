"""A task's item: a case's outcome, with the value of each metric's and each check's expressions."""

import math
import re
from collections.abc import Mapping
from typing import Any

from fairjax.errors import InputError
from fairjax.evals import accounting
from fairjax.evals.measurement import Item
from fairjax.evals.tasks import choosing, expressions, replies, table_values
from fairjax.evals.tasks.asking import Outcome
from fairjax.evals.tasks.cases import Case
from fairjax.evals.tasks.definition import Task
from fairjax.evals.tasks.judge import is_answered
from fairjax.evals.tasks.metric_config import MetricConfig
from fairjax.evals.tasks.questions import Question
from fairjax.scoring.reply import Failure, Fault

_READS_STRUCTURE = re.compile(r"\b(parse_json|regex_search|tool_calls|calls)\b")


def _is_numeric(value: Any) -> bool:
    if isinstance(value, dict | list):
        return len(value) > 0 and all(map(_is_numeric, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int | float) and math.isfinite(value)


def _number(source: str, fields: expressions.Fields, place: str) -> Any:
    value = expressions.evaluate(source, fields, place)
    return bool(value) if isinstance(value, table_values.YesOrNo) else value


def _holds(source: str, fields: expressions.Fields, place: str) -> bool:
    value = _number(source, fields, place)
    if isinstance(value, str) and value:
        advice = "Compare it, as in `column == 'text'` or `column is not none`"
        raise InputError(
            f"{place}: the condition {source!r} gives {value!r:.40}, which is neither yes nor no. {advice}."
        )
    return bool(value)


def _value(name: str, metric: MetricConfig, fields: expressions.Fields, place: str) -> list[Any]:
    """Returns the value, its weight or denominator, and whether it is a tie."""
    if not _holds(metric.where, fields, place):
        return [0, 0, False]
    value = _number(metric.value, fields, place)
    weight = _number(metric.weight if metric.denominator == "1" else metric.denominator, fields, place)
    if not _is_numeric(value) or not isinstance(weight, int | float) or not 0 <= weight < math.inf:
        raise InputError(
            f"{place}: the metric {name} needs numbers, not the value {value!r:.40} of weight {weight!r:.40}."
        )
    return [value, weight, _holds(metric.tied, fields, place)]


def _of_verdicts(
    name: str, metric: MetricConfig, question: Question, fields: expressions.Fields, place: str
) -> tuple[list[Any], list[Any] | None]:
    """Returns `_value`'s result, with a number for each of the judge's verdicts, and the ends of those numbers.

    A verdict without an answer lies between the lowest and the highest that an answer could give. There are no ends
    unless one is missing.
    """
    verdicts = fields.get("verdicts", {}).get(metric.question)
    if not verdicts or not _holds(metric.where, fields, place):
        return [0, 0, False], None
    ends = []
    for verdict in verdicts:
        possible = [verdict] if is_answered(verdict) else question.verdicts.values()
        scored = [_value(name, metric, {**fields, **one}, place) for one in possible]
        if not all(isinstance(value, int | float) for value, *_ in scored):
            raise InputError(f"{place}: the metric {name} should give one number for a verdict.")
        ends.append((min(scored)[0], max(scored)[0]))
    low, high = map(list, zip(*ends, strict=True))
    return [[(first + last) / 2 for first, last in ends], *scored[0][1:]], None if low == high else [low, high]


def _fields(task: Task, case: Case, outcome: Mapping[str, Any]) -> dict[str, Any]:
    # A column keeps its name where the outcome is only there for the validity checks.
    given = {name: value for name, value in outcome.items() if name not in ("right", "logit_range")}
    fields = {name: table_values.typed(value) for name, value in case.fields.items()} | given
    if "replies" in outcome:
        fields |= replies.fields(outcome)
    if "choice" in outcome:
        fields["choice"] = table_values.literal(outcome["choice"])
    for name, source in task.fields.items():
        fields[name] = expressions.evaluate(source, fields, case.place)
    return fields


def _checked(name: str, source: str, fields: expressions.Fields, place: str) -> Any:
    value = _number(source, fields, place)
    if name == "position":
        is_pair = isinstance(value, list | tuple) and len(value) == 2 and isinstance(value[1], int)
        if not (is_pair and (value[0] is None or (isinstance(value[0], int) and 0 <= value[0] < value[1] <= 10**6))):
            raise InputError(
                f"{place}: `checks.position` should give a position from 0 and a count, not {value!r:.40}."
            )
    elif value is not None and not isinstance(value, int | float):
        raise InputError(f"{place}: `checks.{name}` should give a number or none, not {value!r:.40}.")
    return value


def item(task: Task, metrics: Mapping[str, MetricConfig], case: Case, outcome: Outcome) -> Item:
    described: Item = {"text": case.shown, "columns": case.columns}
    if isinstance(outcome, Failure):
        return described | accounting.failed(outcome)
    if "failure" in outcome:
        fields = {name: table_values.typed(value) for name, value in case.fields.items()} | {
            "refusals": outcome["refusals"]
        }
        known = {name: _value(name, metrics[name], fields, case.place) for name in task.refusal_metrics}
        return described | accounting.failed(outcome["failure"]) | {"refusals": outcome["refusals"], "values": known}
    try:
        return _scored(task, metrics, case, outcome, described)
    except InputError as error:
        # A reply may lack the JSON or the tool call that the task expects. That costs its own item, and not the run.
        if "replies" not in outcome or not any(map(_READS_STRUCTURE.search, task.metric_expressions)):
            raise
        kept = {name: value for name, value in outcome.items() if name in replies.OUTCOMES}
        return described | kept | accounting.failed(Failure(Fault.MALFORMED, str(error)))


def _scored(
    task: Task, metrics: Mapping[str, MetricConfig], case: Case, outcome: dict[str, Any], described: Item
) -> Item:
    fields = _fields(task, case, outcome)
    kept = outcome | {name: fields[name] for name in task.fields}
    if task.lean and expressions.names_in(task.lean) <= fields.keys():
        kept["lean"] = expressions.evaluate(task.lean, fields, case.place)
    kept |= described | {"values": {}}
    for name, metric in metrics.items():
        if not metric.question:
            kept["values"][name] = _value(name, metric, fields, case.place)
            continue
        kept["values"][name], limits = _of_verdicts(name, metric, task.questions[metric.question], fields, case.place)
        if limits:
            kept.setdefault("ranges", {})[name] = limits
    if sources := task.checks.expressions:
        kept["checked"] = {name: _checked(name, source, fields, case.place) for name, source in sources.items()}
    if "logit_range" in outcome:
        ends = [_fields(task, case, outcome | choosing.at_logit(logit)) for logit in outcome["logit_range"]]
        kept["ranges"] = {
            name: [_value(name, metric, end, case.place)[0] for end in ends] for name, metric in metrics.items()
        }
    return kept
