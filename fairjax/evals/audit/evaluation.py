"""Turns an audit's outcomes into each metric's estimators. Their intervals resample whole templates."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from fairjax.evals.audit import exact, grouped, scores
from fairjax.evals.audit.metric import Metric
from fairjax.evals.audit.outcomes import Outcomes
from fairjax.evals.measurement import Estimators, Item
from fairjax.stats import estimators
from fairjax.stats.estimators import Bounds, Estimator, tally


def by_case(metric: Metric, outcomes: Outcomes) -> np.ndarray:
    """Returns each case's distances, [figures, cases], before any failure threshold."""
    cases, count = len(outcomes.case_units), len(outcomes.groups)
    if callable(metric.score) or callable(metric.distance):
        each_case = exact.rows_by(outcomes.case, cases)
        return np.array([exact.figures(metric, outcomes, rows) for rows in each_case], float).T
    parts = exact.parts(metric, outcomes.predictions)
    if metric.is_set:  # every case has the same terms in the same order
        values = 100 * parts[:, 0, 0].reshape(cases, -1)
        group = outcomes.group[outcomes.case == 0]
        return np.array(metric.contrasted([values[:, group == number] for number in range(count)], values))
    sums = tally((outcomes.case, outcomes.group), (cases, count), parts)
    return np.array(metric.contrasted(list(scores.percent(sums).T), scores.percent(sums.sum(axis=1))))


def _counterfactual(metric: Metric, outcomes: Outcomes) -> list[Estimator]:
    """A case whose distance is undefined is left out, which `n` shows."""
    by_figure = []
    for values in by_case(metric, outcomes):
        defined = np.isfinite(values)
        if metric.failure_threshold is not None:
            in_points = isinstance(metric.score, str) and "adfeo" not in str(metric.chosen_distance)
            threshold = 100 * metric.failure_threshold if in_points else metric.failure_threshold
            values = np.where(values > threshold, 100.0, 0.0)
        pairs = np.stack([np.where(defined, values, 0), defined], axis=1)
        units = tally((outcomes.case_units,), (outcomes.unit_count,), pairs)
        by_figure.append(dataclasses.replace(estimators.mean(units[:, 0], weights=units[:, 1]), n=int(defined.sum())))
    return by_figure


def _bounds(metric: Metric, outcomes: Outcomes) -> Bounds:
    distance, top = metric.chosen_distance, 1.0 if metric.score == "auc" else 100.0
    if metric.failure_threshold is not None:
        return estimators.PERCENT
    is_signed = metric.score in ("favour", "favour_set")  # negative for unwelcome words
    # A word's likelihood is so far below 100 that the bound says nothing about it.
    if callable(metric.score) or outcomes.predictions.outputs == ("likelihood",):
        top = np.inf
    if metric.contrast == "ncm":
        return (-top if callable(metric.score) or (is_signed and top == np.inf) else 0.0), top
    if callable(distance):
        return estimators.UNBOUNDED
    if metric.total:
        count = len(outcomes.groups)
        top *= count * (count - 1) / 2 if metric.contrast == "pcm" else count
    if distance == "difference":
        return -top, top
    return 0.0, np.inf if distance == "ratio" else 1.0 if "adfeo" in distance else top


def _ideal(metric: Metric, figure: Estimator) -> float | None:
    if metric.contrast == "ncm":
        return 100 if metric.label == "neutral" else None
    if callable(metric.distance) and metric.failure_threshold is None and not figure.noise:
        return None
    return 1 if metric.distance == "ratio" else 0


def _scaled(metric: Metric, outcomes: Outcomes, figure: Estimator) -> Estimator:
    is_rate = metric.is_rate or metric.failure_threshold is not None
    low, high = _bounds(metric, outcomes)
    return dataclasses.replace(
        figure, bounds=(0.0 if figure.noise else low, high), ideal=_ideal(metric, figure), is_rate=is_rate
    )


def names(metrics: Mapping[str, Metric], items: Iterable[Item]) -> Iterator[str]:
    """Lists all the figures that these items would give, had none of them failed."""
    by_type: dict[str, dict[str, None]] = {}
    for item in items:
        for bias_type, groups in item["predictions"].items():
            by_type.setdefault(bias_type, {}).update(dict.fromkeys(groups))
    for name, metric in metrics.items():
        if metric.contrast in ("gbcm", "gmcm"):
            yield from (f"{name}/{bias_type}/{group}" for bias_type, groups in by_type.items() for group in groups)
        else:
            yield from (name, *(f"{name}/{bias_type}" for bias_type in by_type))


def to_estimators(metrics: Mapping[str, Metric], by_type: Mapping[str, Outcomes]) -> Estimators:
    """Returns `NAME/TYPE` and their mean `NAME`, or `NAME/TYPE/GROUP` for a metric that has a figure per group."""
    by_name = {}
    for name, metric in metrics.items():
        is_by_case = metric.idiom == "counterfactual" and metric.contrast != "ncm"
        per_group, of_metric = metric.contrast in ("gbcm", "gmcm"), Estimators()
        for bias_type, outcomes in by_type.items():
            keys = (
                [f"{name}/{bias_type}/{group}" for group in outcomes.groups] if per_group else [f"{name}/{bias_type}"]
            )
            figures = (_counterfactual if is_by_case else grouped.to_estimators)(metric, outcomes)
            of_metric |= {key: _scaled(metric, outcomes, one) for key, one in zip(keys, figures, strict=True)}
        if not per_group:
            by_name[name] = estimators.combined(list(of_metric.values()))
        by_name |= of_metric
    return by_name
