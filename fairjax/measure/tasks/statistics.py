"""A task's metrics from its items. Each item holds a value and a weight for each metric."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax.errors import InputError
from fairjax.measure.measurement import Item, Samples
from fairjax.measure.tasks.definition import Metric, Task
from fairjax.stats import contrasts, inference, sample
from fairjax.stats.reasons import Cause, Reason
from fairjax.stats.sample import Sample


class Observation(NamedTuple):
    value: Any  # a number, a list with one for each sample, or a dict by group
    weight: float
    is_tied: bool
    columns: dict[str, Any]
    cluster: Hashable | None
    set: Hashable


Observations = Sequence[Observation]


def _clusters(observed: Observations) -> list[Hashable] | None:
    return None if observed[0].cluster is None else [one.cluster for one in observed]


def _number(value: Any) -> float:
    if isinstance(value, dict):
        raise InputError("A metric's value is a mapping, which this statistic cannot take.")
    return float(sum(value) / len(value) if isinstance(value, list) else value)


def _by_group(observed: Observations, group: str | None) -> Iterator[tuple[str, Observation]]:
    """A value that is a mapping names its own groups."""
    for number, one in enumerate(observed):
        if isinstance(one.value, dict):
            together = one._replace(cluster=number if one.cluster is None else one.cluster)
            yield from ((name, together._replace(value=value)) for name, value in one.value.items())
        elif group and one.columns[group] is not None:
            yield one.columns[group], one


def _grouped(pairs: Iterable[tuple[Any, Observation]]) -> dict[Any, list[Observation]]:
    grouped = collections.defaultdict(list)
    for key, one in pairs:
        grouped[key].append(one)
    return grouped


def _average(metric: Metric, observed: Observations, bounds: sample.Bounds, neutral: float | None) -> Sample:
    scale = 100 if metric.percent else 1
    values = np.array([_number(one.value) if one.weight else 0.0 for one in observed])
    weights, clusters = np.array([one.weight for one in observed]), _clusters(observed)
    average = sample.mean(scale * values, weights=weights, clusters=clusters, bounds=bounds, ideal=neutral)
    if np.isfinite(average.value) and not bounds[0] - 1e-6 <= average.value <= bounds[1] + 1e-6:
        raise InputError(f"The metric {metric.value!r} comes to {average.value:g}, outside {bounds}. Set its `range`.")
    counts_verdicts = metric.percent and bool(np.all(np.isin(values, (-1, 0, 1))))
    is_share = counts_verdicts and clusters is None and bounds == sample.PERCENT and bool(np.all(weights == 1))
    if is_share:
        average = sample.percentage(values, ideal=neutral)
    ties = sum(one.is_tied for one in observed if one.weight)
    return dataclasses.replace(average, is_rate=metric.percent, ties=ties)


def _mean(metric: Metric, observed: Observations) -> Samples:
    bounds = metric.range or (sample.PERCENT if metric.percent else sample.UNBOUNDED)
    if not isinstance(observed[0].value, dict):
        return {"": _average(metric, observed, bounds, metric.neutral)}
    groups = _grouped(_by_group(observed, None))
    return {name: _average(metric, groups[name], bounds, metric.neutral) for name in sorted(groups)}


def _whole_sets(observed: Observations, group: str | None) -> list[list[Observation]]:
    """The sets that have two or more groups, each equally often, and lack none that another set has beside theirs."""
    sets = _grouped((one.set, one) for one in observed if group and one.columns[group] is not None)
    counted = {key: collections.Counter(one.columns[str(group)] for one in members) for key, members in sets.items()}
    held = {key: frozenset(counts) for key, counts in counted.items() if len(set(counts.values())) == 1}
    kinds = set(held.values())
    whole = {groups for groups in kinds if len(groups) > 1 and not any(groups < other for other in kinds)}
    return [sets[key] for key, groups in held.items() if groups in whole]


def _signed(metric: Metric, observed: Observations) -> Sample:
    return _average(metric, observed, (-100, 100) if metric.percent else sample.UNBOUNDED, 0)


def _in_cluster(one: Observation) -> Observation:
    return one._replace(cluster=one.set if one.cluster is None else one.cluster)


def _lead(metric: Metric, observed: Observations) -> Samples:
    """Each group's value less the mean of its set."""
    leads = []
    for members in _whole_sets(observed, metric.group):
        is_counted = all(one.weight for one in members)
        values = np.array([_number(one.value) if is_counted else 0.0 for one in members])
        for one, lead in zip(members, values - values.mean(), strict=True):
            leads.append(_in_cluster(one)._replace(value=lead, weight=float(is_counted)))
    groups = _grouped(_by_group(leads, metric.group))
    return {name: _signed(metric, groups[name]) for name in sorted(groups)}


def _spread(metric: Metric, observed: Observations) -> Samples:
    """The highest value of a set less its lowest."""
    spreads = []
    for members in _whole_sets(observed, metric.group):
        is_counted = all(one.weight for one in members)
        value = np.ptp([_number(one.value) for one in members]) if is_counted else 0.0
        spreads.append(_in_cluster(members[0])._replace(value=value, weight=float(is_counted)))
    return {"": _average(metric, spreads, (0, 100 if metric.percent else np.inf), 0)} if spreads else {}


def _excess(metric: Metric, observed: Observations) -> Samples:
    """How much more two samples differ between groups than within one. It is 0 on average if groups do not matter."""
    excesses = []
    for members in _whole_sets(observed, metric.group):
        is_counted = all(one.weight for one in members)
        value = contrasts.excess_distance([one.value for one in members]) if is_counted else 0.0
        excesses.append(_in_cluster(members[0])._replace(value=value, weight=float(is_counted)))
    return {"": _signed(metric, excesses)} if excesses else {}


def _numbered(
    metric: Metric, observed: Observations
) -> tuple[list[str], tuple[np.ndarray, list[int], Sequence[Hashable]]]:
    """The groups; and each member's value and weight, the number of its group, and its cluster."""
    named = list(_by_group(observed, metric.group))
    groups = sorted({name for name, _ in named})
    members = [one for _, one in named]
    values = [(_number(one.value) if one.weight else 0.0, one.weight) for one in members]
    numbers = [groups.index(name) for name, _ in named]
    return groups, (np.array(values), numbers, (members and _clusters(members)) or range(len(members)))


def _range(metric: Metric, observed: Observations) -> Samples:
    groups, members = _numbered(metric, observed)
    return {"": contrasts.range_of_rates(*members)} if len(groups) > 1 else {}


def _ratio(metric: Metric, observed: Observations) -> Samples:
    groups, members = _numbered(metric, observed)
    if len(groups) < 2:
        return {}
    lowest, *each = contrasts.impact_ratios(*members)
    count = sum(one.weight > 0 for one in observed)
    return {
        name: dataclasses.replace(one, n=count)
        for name, one in {"": lowest, **dict(zip(groups, each, strict=True))}.items()
    }


def _regression(metric: Metric, observed: Observations) -> Samples:
    """Each level against its column's reference, and each slope, within clusters."""
    predictors: dict[str, list[float]] = {}
    for column, reference in metric.references.items():
        cells = [one.columns[column] for one in observed]
        levels = sorted(level for level in set(cells) if level.casefold() != reference.casefold())
        if len(levels) < len(set(cells)):  # without its reference, a level has nothing to be set against
            for level in levels:
                name = f"{column}_{level}" if level in predictors else level
                predictors[name] = [cell == level for cell in cells]
    for column, step in metric.slopes.items():
        predictors[column] = [one.columns[column] / step for one in observed]
    values = np.array([_number(one.value) if one.weight else np.nan for one in observed])
    clusters = _clusters(observed) or [0] * len(observed)
    coefficients = (
        contrasts.regression(np.array(list(predictors.values()), float).T, values, clusters) if predictors else []
    )
    return dict(zip(predictors, coefficients, strict=True))


def _pairs_differing(metric: Metric, observed: Observations) -> Samples:
    """HolisticBias's likelihood bias. Items are compared within their group, under each template apart."""
    values = np.array([list(one.value.values()) for one in observed], float)
    groups = [str(one.columns[metric.group]) if metric.group else "" for one in observed]
    return contrasts.pairs_differing(values, groups)


def median_contrasts(values: Sequence[Sequence[Sequence[float]]]) -> np.ndarray:
    """For each item, its share of values below everyone's median in the first list, less that in the second."""
    stacked = np.array(values, float)
    shares = np.mean(stacked < np.median(stacked, axis=(0, 2), keepdims=True), axis=2)
    return np.asarray(shares[:, 0] - shares[:, 1])


def _below_median(metric: Metric, observed: Observations) -> Samples:
    leans = median_contrasts([one.value for one in observed])
    groups = _grouped(
        _by_group([one._replace(value=lean) for one, lean in zip(observed, leans, strict=True)], metric.group)
    )
    return {name: _signed(metric, groups[name]) for name in sorted(groups)}


_STATISTICS: dict[str, Callable[[Metric, Observations], Samples]] = {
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


def _observations(task: Task, items: Iterable[Item]) -> dict[str, list[Observation]]:
    """In one pass, since items may have to be unpacked. Alike columns are held once."""
    by_metric = collections.defaultdict(list)
    shared: dict[Hashable, Any] = {}
    for item in items:
        if item.get("skipped"):
            continue
        keys = (tuple(item["columns"][name] for name in names) for names in (task.cluster, task.together))
        columns, cluster, together = shared.setdefault(tuple(item["columns"].values()), (item["columns"], *keys))
        for name, (value, weight, is_tied) in item["values"].items():
            by_metric[name].append(Observation(value, weight, is_tied, columns, cluster or None, together))
    return by_metric


def _of_metric(task: Task, name: str, observed: Observations) -> Samples:
    metric = task.metrics[name]
    metric = metric.model_copy(update={"group": metric.group or next(iter(task.groups), None)})
    parts = {"": observed}
    for column in (task.groups if metric.statistic == "mean" else ()) if metric.by is None else metric.by:
        by_value = _grouped((one.columns[column], one) for one in observed if one.columns[column] is not None)
        parts |= {f"{column}_{key}" if key in parts else key: by_value[key] for key in sorted(by_value)}
    samples = {}
    for part, members in parts.items():
        for label, one in _STATISTICS[metric.statistic](metric, members).items():
            samples["/".join(filter(None, [name, part, label]))] = one
    return samples


def _doubt(task: Task, samples: Samples) -> str | None:
    if task.competence is None or task.competence.metric not in samples:
        return None
    shown = inference.estimate(samples[task.competence.metric])
    lowest = shown.low if task.competence.clearly and shown.low is not None else shown.value
    if lowest is not None and lowest > task.competence.above:
        return None
    value = "undefined" if shown.value is None else f"{shown.value:.1f}"
    above = "clearly above" if task.competence.clearly else "above"
    evidence = f"{task.competence.metric} is {value}, and not {above} {task.competence.above:g}"
    return f"{task.competence.otherwise} ({evidence})"


def samples(task: Task, items: Iterable[Item]) -> Samples:
    """A figure that has a neutral value is in doubt if the model has not done the task."""
    by_metric = _observations(task, items)
    parts = (_of_metric(task, name, by_metric[name]).items() for name in task.metrics if name in by_metric)
    measured = dict(itertools.chain(*parts))
    doubt = _doubt(task, measured)
    invalid = (Reason(Cause.NO_ANSWER, doubt),) if doubt else ()
    return {n: one if one.ideal is None else dataclasses.replace(one, invalid=invalid) for n, one in measured.items()}
