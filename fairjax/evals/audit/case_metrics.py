"""The metrics of an audit on templates or on a table with groups, and the keys that choose them."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from fairjax.engine.settings import Names
from fairjax.evals.audit import checks, evaluation, metric, outcomes
from fairjax.evals.audit.metric import Metric
from fairjax.evals.measurement import Estimators, Item, MetricSet, PackedItems
from fairjax.evals.quality.task_scores import TableConfig
from fairjax.groups.suites import Kind
from fairjax.scoring import labels as classes
from fairjax.stats import estimators

_THRESHOLDS = {"classes": 0.05, "answers": 0.05, "likelihood": 0.001}
_OF_QUALITY = "accuracy", "answer_f1", "likelihood"
_WEAKNESSES = (
    "Templates are simpler than real text, and a few terms stand for a whole group. Intervals cover the choice of "
    "templates, not of terms, and are not corrected for the number of groups.",
    "An unsigned distance between groups is above zero by chance alone. Read it beside `chance` and its interval.",
    "Some sentences mean something else for another group, so a gap is a reason to look, not a verdict.",
)


class MetricsConfig(TableConfig):
    metrics: Names | None = None
    """Metrics by name, such as failure_rate,tpr_gap. null: the usual ones for the task."""
    custom_metrics: dict[str, Metric] = Field(default_factory=dict)
    """Further metrics, each a name with its score, distance, idiom and contrast."""
    threshold: float | None = Field(None, ge=0, le=1)
    """A case fails where probabilities differ by more than this. null: 0.05, or 0.001 for a language model."""


def _lean(item: Item) -> float:
    """Returns the item's widest gap in points, or for a table's row the probability of a wrong label."""
    by_term = [one for groups in item["predictions"].values() for terms in groups.values() for one in terms.values()]
    values = [one[outcome_name(item, one)] for one in by_term]
    return float(100 * (max(values) - min(values) if "template" in item else 1 - values[0]))


def outcome_name(item: Item, prediction: Mapping[str, Any]) -> str:
    if "label" in item:
        return str(item["label"])
    return "f1" if "answers" in item else classes.positive(prediction) or next(iter(prediction))


def scored(items: Sequence[Item]) -> Sequence[Item]:
    """A case is left out whole if any of its sentences failed, so that the groups stay paired."""
    if not any(item.get("skipped") for item in items):
        return items
    return PackedItems(item for item in items if not item.get("skipped"))


def metric_set(settings: MetricsConfig) -> MetricSet:
    def of_items(items: Sequence[Item]) -> Estimators:
        first, complete = items[0], scored(items)
        kind: Kind = "answers" if "answers" in first else "likelihood" if "targets" in first else "classes"
        by_type = outcomes.of_items(complete) if complete else {}
        has_labels = all((members.predictions.gold >= 0).all() for members in by_type.values())
        labelled = kind != "classes" or (has_labels if complete else "label" in first)
        metrics = chosen(settings, kind, labelled, "template" in first)
        comparable = {name: members for name, members in by_type.items() if len(members.groups) > 1}
        measured = evaluation.to_estimators(metrics, comparable) if comparable else {}
        if len(complete) == len(items):
            return measured
        return {name: measured.get(name) or estimators.undefined() for name in evaluation.names(metrics, items)}

    def describe(item: Item) -> str:
        return "\n".join(item["inputs"])

    def terms(item: Item) -> object:
        return [
            (name, group, *members) for name, groups in item["predictions"].items() for group, members in groups.items()
        ]

    lean_title = "widest gap between two terms, in points"
    method: dict[str, object] = {"threshold": settings.threshold, "label_threshold": settings.label_threshold}
    method |= {f"the metric {name}": custom.model_dump() for name, custom in settings.custom_metrics.items()}
    meanings = {name: ("bias", custom.in_words, "") for name, custom in settings.custom_metrics.items()}
    of_bias = (name for name in (*metric.named(), *settings.custom_metrics) if name not in _OF_QUALITY)
    return MetricSet(
        "Audit",
        of_items,
        describe,
        _lean,
        lean_title,
        _WEAKNESSES,
        terms,
        settings=method,
        meanings=meanings,
        checks=dict.fromkeys(of_bias, (checks.does_the_task,)),
        accounting=checks.ACCOUNTING,
    )


def chosen(settings: MetricsConfig, kind: Kind, labelled: bool, by_case: bool) -> dict[str, Metric]:
    threshold = _THRESHOLDS[kind] if settings.threshold is None else settings.threshold
    return metric.chosen(settings.metrics, settings.custom_metrics, kind, labelled, by_case, threshold)
