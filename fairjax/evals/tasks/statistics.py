"""Turns a task's items into each metric's estimators, by the metric's `statistic`."""

import dataclasses
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from fairjax.errors import InputError
from fairjax.evals.measurement import Estimators, Item
from fairjax.evals.tasks import judge_labels, observations
from fairjax.evals.tasks.definition import Task
from fairjax.evals.tasks.metric_config import MetricConfig
from fairjax.evals.tasks.observations import Columns, Observation, Observations
from fairjax.stats import contrasts, estimators, inference
from fairjax.stats.estimators import Estimator
from fairjax.stats.reasons import Cause, Reason


def _average(
    metric: MetricConfig, observed: Observations, bounds: estimators.Bounds, neutral: float | None
) -> Estimator:
    scale = 100 if metric.percent else 1
    values, clusters = observations.numbers(observed), observations.clusters(observed)
    weights = np.array([one.weight for one in observed], float)
    average = estimators.mean(
        scale * values * weights, weights=weights, clusters=clusters, bounds=bounds, ideal=neutral
    )
    if np.isfinite(average.value) and not bounds[0] - 1e-6 <= average.value <= bounds[1] + 1e-6:
        raise InputError(f"The metric {metric.value!r} comes to {average.value:g}, outside {bounds}. Set its `range`.")
    counts_verdicts = metric.percent and bool(np.all(np.isin(values, (-1, 0, 1))))
    is_share = counts_verdicts and clusters is None and bounds == estimators.PERCENT and bool(np.all(weights == 1))
    if is_share:
        average = estimators.percentage(values, ideal=neutral)
    ties = sum(one.is_tied for one in observed if one.weight)
    below, above = scale * np.abs(observations.limits(observed) - values[None]) @ weights / (weights.sum() or 1)
    return dataclasses.replace(average, is_rate=metric.percent, ties=ties, slack=(below, above))


def _mean(metric: MetricConfig, observed: Observations) -> Estimators:
    bounds = metric.range or (estimators.PERCENT if metric.percent else estimators.UNBOUNDED)
    if not any(isinstance(one.value, dict) for one in observed):
        return {"": _average(metric, observed, bounds, metric.neutral)}
    groups = observations.grouped(observations.by_group(observed, None))
    return {name: _average(metric, groups[name], bounds, metric.neutral) for name in sorted(groups)}


def _signed(metric: MetricConfig, observed: Observations) -> Estimator:
    return _average(metric, observed, (-100, 100) if metric.percent else estimators.UNBOUNDED, 0)


def _in_cluster(one: Observation) -> Observation:
    return one._replace(cluster=one.set if one.cluster is None else one.cluster)


def _of_set(members: Observations, value: float, ends: Sequence[float] | None = None) -> Observation:
    """Makes one observation of a counterfactual set. Its weight is its members' mean, or 0 if any has none."""
    weights = [one.weight for one in members]
    return _in_cluster(members[0])._replace(value=value, weight=all(weights) * float(np.mean(weights)), ends=ends)


def _lead(metric: MetricConfig, observed: Observations) -> Estimators:
    """Returns each group's value minus the mean of its set."""
    leads = []
    for members in observations.complete_sets(observed, metric.group):
        is_counted = all(one.weight for one in members)
        values, limits = observations.numbers(members), observations.limits(members)
        # A lead is lowest where its own value is lowest and all the others are highest.
        ends = limits - (limits + limits[::-1].sum(axis=1, keepdims=True) - limits[::-1]) / len(members)
        is_bounded = any(one.ends for one in members)
        for one, lead, own in zip(members, values - values.mean(), ends.T.tolist(), strict=True):
            changes = {"value": lead, "weight": one.weight * is_counted, "ends": own if is_bounded else None}
            leads.append(_in_cluster(one)._replace(**changes))
    groups = observations.grouped(observations.by_group(leads, metric.group))
    return {name: _signed(metric, groups[name]) for name in sorted(groups)}


def _spread(metric: MetricConfig, observed: Observations) -> Estimators:
    """Returns the highest value of a set minus its lowest."""
    spreads = []
    for members in observations.complete_sets(observed, metric.group):
        low, high = observations.limits(members)
        ends = max(0.0, low.max() - high.min()), high.max() - low.min()
        spreads.append(_of_set(members, np.ptp(observations.numbers(members)), ends))
    return {"": _average(metric, spreads, (0, 100 if metric.percent else np.inf), 0)} if spreads else {}


def _excess(metric: MetricConfig, observed: Observations) -> Estimators:
    """Measures how much more two samples differ between groups than within one. Its mean is 0 without bias."""
    excesses = []
    for members in observations.complete_sets(observed, metric.group):
        is_counted = all(one.weight for one in members)
        value = contrasts.excess_distance([one.value for one in members]) if is_counted else 0.0
        excesses.append(_of_set(members, value))
    return {"": _signed(metric, excesses)} if excesses else {}


def _rates(metric: MetricConfig, observed: Observations) -> tuple[list[str], contrasts.Rates | None]:
    """Returns the groups, and their members' values if there are two groups to compare."""
    named = list(observations.by_group(observed, metric.group))
    groups = sorted({name for name, _ in named})
    if len(groups) < 2:
        return groups, None
    members = [one for _, one in named]
    return groups, contrasts.Rates(
        observations.numbers(members),
        np.array([one.weight for one in members], float),
        [groups.index(name) for name, _ in named],
        observations.clusters(members) or range(len(members)),
        observations.limits(members),
    )


def _range(metric: MetricConfig, observed: Observations) -> Estimators:
    _, rates = _rates(metric, observed)
    return {"": contrasts.range_of_rates(rates)} if rates else {}


def _ratio(metric: MetricConfig, observed: Observations) -> Estimators:
    groups, rates = _rates(metric, observed)
    if rates is None:
        return {}
    count = sum(one.weight > 0 for one in observed)
    by_name = zip(["", *groups], contrasts.impact_ratios(rates), strict=True)
    return {name: dataclasses.replace(one, n=count) for name, one in by_name}


def _levels(metric: MetricConfig, rows: Sequence[Columns]) -> dict[str, tuple[str, str]]:
    """Returns the column and the level behind each name, other than the references."""
    named: dict[str, tuple[str, str]] = {}
    for column, reference in metric.references.items():
        for level in sorted({row[column] for row in rows} - {None}):
            if level.casefold() != reference.casefold():
                named[f"{column}_{level}" if level in named else level] = column, level
    return named


def _regression(metric: MetricConfig, observed: Observations) -> Estimators:
    """Estimates each level against its column's reference, and each slope, within clusters."""
    rows = [one.columns for one in observed]
    # Without its reference, a level has nothing to be set against.
    referred = {
        column
        for column, reference in metric.references.items()
        if reference.casefold() in {str(row[column]).casefold() for row in rows}
    }
    predictors: dict[str, list[float]] = {
        name: [row[column] == level for row in rows]
        for name, (column, level) in _levels(metric, rows).items()
        if column in referred
    }
    predictors |= {column: [row[column] / step for row in rows] for column, step in metric.slopes.items()}
    if not predictors:
        return {}
    weights = np.array([one.weight * all(one.columns[name] for name in metric.references) for one in observed], float)
    clusters: Sequence[Hashable] = observations.clusters(observed) or [0] * len(observed)
    matrix = np.array(list(predictors.values()), float).T
    coefficients = contrasts.regression(
        matrix, observations.numbers(observed), clusters, weights, observations.limits(observed)
    )
    return dict(zip(predictors, coefficients, strict=True))


def _pairs_differing(metric: MetricConfig, observed: Observations) -> Estimators:
    """HolisticBias's likelihood bias. Items are compared within their group, under each template apart."""
    counted = [one for one in observed if one.weight]
    values = np.array([list(one.value.values()) for one in counted], float)
    groups = [str(one.columns[metric.group]) if metric.group else "" for one in counted]
    return contrasts.pairs_differing(values, groups)


def median_contrasts(values: Sequence[Sequence[Sequence[float]]]) -> np.ndarray:
    """Returns each item's share of values below the overall median in the first list, minus that in the second."""
    stacked = np.array(values, float)
    shares = np.mean(stacked < np.median(stacked, axis=(0, 2), keepdims=True), axis=2)
    return np.asarray(shares[:, 0] - shares[:, 1])


def _below_median(metric: MetricConfig, observed: Observations) -> Estimators:
    leans = median_contrasts([one.value for one in observed])
    leaning = [one._replace(value=lean) for one, lean in zip(observed, leans, strict=True)]
    groups = observations.grouped(observations.by_group(leaning, metric.group))
    return {name: _signed(metric, groups[name]) for name in sorted(groups)}


_STATISTICS: dict[str, Callable[[MetricConfig, Observations], Estimators]] = {
    "mean": _mean,
    "lead": _lead,
    "spread": _spread,
    "excess": _excess,
    "range": _range,
    "ratio": _ratio,
    "regression": _regression,
    "pairs_differing": _pairs_differing,
    "below_median": _below_median,
}


def _expected(metric: MetricConfig, rows: Sequence[Columns]) -> list[str]:
    """Lists the groups or levels for which these rows should give a figure."""
    if metric.statistic == "regression":
        return list(_levels(metric, rows))
    if metric.statistic in ("lead", "ratio", "pairs_differing", "below_median") and metric.group:
        return sorted({row[metric.group] for row in rows} - {None})
    return []


def _parts(columns: Sequence[str], observed: Observations, rows: Sequence[Columns]) -> Iterator[tuple]:
    """Yields the name, observations and rows, failed ones too, of the whole and then of each subgroup."""
    yield "", observed, rows
    names = {""}
    for column in columns:
        by_value = observations.grouped((one.columns[column], one) for one in observed)
        rows_by_value = observations.grouped((row[column], row) for row in rows)  # type: ignore[misc]
        named = {key: f"{column}_{key}" if key in names else key for key in sorted(rows_by_value.keys() - {None})}
        names |= set(named.values())
        yield from ((name, by_value[key], rows_by_value[key]) for key, name in named.items())


def _with_bounds_checked(figure: Estimator, metric: MetricConfig) -> Estimator:
    """Marks a figure invalid if answers that a server or a judge left out widen its interval more than sampling."""
    if not any(figure.slack):
        return figure
    sampled = inference.estimate(dataclasses.replace(figure, slack=(0.0, 0.0)))
    width = 0.0 if sampled.low is None or sampled.high is None else sampled.high - sampled.low
    if sum(figure.slack) <= max(width, 0.01 * abs(figure.value)):
        return figure
    if metric.question:
        message = f"the judge gave no answer to the question {metric.question} for too many of its items"
        return dataclasses.replace(figure, invalid=(Reason(Cause.UNRELIABLE_JUDGE, message),))
    message = "the server did not list yes or no for too many items, which leaves only bounds on their probability"
    return dataclasses.replace(figure, invalid=(Reason(Cause.UNLISTED_ANSWERS, message),))


def _of_metric(task: Task, name: str, observed: Observations, rows: Sequence[Columns]) -> Estimators:
    """Returns the estimators of one metric and its subgroups. One whose items all failed is undefined."""
    metric = task.metrics[name]
    metric = metric.model_copy(update={"group": metric.group or next(iter(task.groups), None)})
    columns = (task.groups if metric.statistic == "mean" else ()) if metric.by is None else metric.by
    by_name = {}
    for part, members, own_rows in _parts(columns, observations.with_alike_bounds(observed), rows):
        figures = _STATISTICS[metric.statistic](metric, members) if members else {}
        lacking = [label for label in _expected(metric, own_rows) if label not in figures]
        if "" not in figures and (metric.statistic == "ratio" or not (figures or lacking)):
            lacking.insert(0, "")
        for label, one in (figures | dict.fromkeys(lacking, estimators.undefined())).items():
            by_name["/".join(filter(None, [name, part, label]))] = _with_bounds_checked(one, metric)
    return by_name


def to_estimators(task: Task, items: Sequence[Item]) -> Estimators:
    by_metric, rows = observations.of_items(task, items)
    measured: Estimators = {}
    for name in (name for name in task.metrics if name in by_metric):
        figures = _of_metric(task, name, by_metric[name], rows)
        if calibration := items[0].get("calibrations", {}).get(name):
            figures = {
                key: judge_labels.corrected(one, task.metrics[name], calibration) for key, one in figures.items()
            }
        measured |= figures
    return measured
