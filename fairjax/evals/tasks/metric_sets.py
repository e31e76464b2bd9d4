"""A task's `MetricSet`: its metrics, what they mean, and their validity checks."""

import functools

from fairjax.evals.measurement import MetricSet
from fairjax.evals.tasks import checks, statistics
from fairjax.evals.tasks.definition import Task
from fairjax.evals.tasks.metric_config import MetricConfig


def _described(name: str, metric: MetricConfig, task: Task) -> tuple[str, str, str]:
    is_quality = name.startswith("accuracy") or (task.competence and task.competence.metric == name)
    is_signed = metric.statistic in ("lead", "excess", "below_median") or (metric.range and metric.range[0] < 0)
    unit = metric.unit or ("" if not metric.percent else "points" if is_signed else "%")
    kind = "bias" if metric.is_bias else "quality" if is_quality else "other"
    return kind, metric.meaning or f"the {metric.statistic} of {metric.value}", unit


def metric_set(task: Task) -> MetricSet:
    return MetricSet(
        task.title,
        functools.partial(statistics.to_estimators, task),
        describe=lambda item: item["text"],
        lean=lambda item: item.get("lean"),
        lean_title=task.lean or "",
        weaknesses=task.weaknesses,
        variants=lambda item: item["columns"],
        meanings={name: _described(name, metric, task) for name, metric in task.metrics.items()},
        checks=checks.checks(task),
        accounting=checks.accounting_of(task),
    )
