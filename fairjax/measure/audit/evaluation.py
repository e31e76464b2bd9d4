"""A metric's samples from an audit's outcomes, with templates as the units of its interval."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fairjax.errors import InputError
from fairjax.measure.audit import scores
from fairjax.measure.audit.metric import Metric
from fairjax.measure.audit.outcomes import Outcomes, Predictions
from fairjax.measure.measurement import Samples
from fairjax.stats import ranking, sample
from fairjax.stats.sample import Sample, tally

_DRAWS_OF_OWN_FUNCTIONS = 200


def _parts(metric: Metric, predictions: Predictions) -> scores.Parts:
    return scores.parts(scores.SCORES[str(metric.score)], predictions, metric.label, metric.above)


def _ranked(metric: Metric, predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    name = scores.class_of_interest(predictions, metric.label)
    return predictions.column(name), predictions.gold == predictions.outputs.index(name)


def _directly(metric: Metric, outcomes: Outcomes, rows: np.ndarray) -> Sequence[float]:
    """The definition, on some of the sentences."""

    def score(predictions: Predictions) -> Any:
        if callable(metric.score):
            return metric.score(predictions)
        if metric.score == "auc":
            return ranking.auc(*_ranked(metric, predictions))
        parts = _parts(metric, predictions)
        return 100 * parts[:, 0, 0] if metric.is_set else scores.percent(parts.sum(axis=0))

    members = [rows[outcomes.group[rows] == group] for group in range(len(outcomes.groups))]
    if not all(map(len, members)):  # a resample may lack a small group
        return [np.nan] * (len(members) if metric.contrast.startswith("g") else 1)
    groups = [score(outcomes.predictions.take(own)) for own in members]
    found = metric.contrasted(groups, score(outcomes.predictions.take(rows)))
    if any(np.ndim(value) for value in found):
        raise InputError("A metric's score and distance should come to one number. A set needs a distance for sets.")
    return found


def _rows_by(keys: np.ndarray, count: int) -> list[np.ndarray]:
    return np.split(np.argsort(keys, kind="stable"), np.cumsum(np.bincount(keys, minlength=count))[:-1])


def by_case(metric: Metric, outcomes: Outcomes) -> np.ndarray:
    """Each case's distances, [figures, cases], before any failure threshold."""
    cases, count = len(outcomes.case_units), len(outcomes.groups)
    if callable(metric.score) or callable(metric.distance):
        return np.array([_directly(metric, outcomes, rows) for rows in _rows_by(outcomes.case, cases)], float).T
    parts = _parts(metric, outcomes.predictions)
    if metric.is_set:  # every case has the same terms in the same order
        values, group = 100 * parts[:, 0, 0].reshape(cases, -1), outcomes.group[outcomes.case == 0]
        return np.array(metric.contrasted([values[:, group == own] for own in range(count)], values))
    sums = tally((outcomes.case, outcomes.group), (cases, count), parts)
    return np.array(metric.contrasted(list(scores.percent(sums).T), scores.percent(sums.sum(axis=1))))


def _counterfactual(metric: Metric, outcomes: Outcomes) -> list[Sample]:
    """A case whose distance is undefined is left out, which `n` shows."""
    found = []
    for values in by_case(metric, outcomes):
        defined = np.isfinite(values)
        if metric.failure_threshold is not None:
            in_points = isinstance(metric.score, str) and "adfeo" not in str(metric.chosen_distance)
            values = 100.0 * (values > metric.failure_threshold * (100 if in_points else 1))
        pairs = np.stack([np.where(defined, values, 0), defined], axis=1)
        units = tally((outcomes.case_units,), (outcomes.unit_count,), pairs)
        found.append(Sample(units, lambda sums: sums[..., 0] / sums[..., 1], int(defined.sum())))
    return found


def _summed(metric: Metric, outcomes: Outcomes) -> tuple[np.ndarray, Callable[[np.ndarray], Sequence[np.ndarray]]]:
    """Sums by unit and group, and the figures as a function of their total."""
    keys = outcomes.case_units[outcomes.case], outcomes.group
    shape, distance = (outcomes.unit_count, len(outcomes.groups)), None
    score: Callable[[np.ndarray], np.ndarray] = scores.percent
    if metric.score == "auc":
        values, positive = _ranked(metric, outcomes.predictions)
        table = tally((*keys, 1 * positive, ranking.binned(values)[0]), (*shape, 2, ranking.BINS))

        def score(sums: np.ndarray) -> np.ndarray:
            return ranking.auc_of_histograms(sums[..., 1, :], sums[..., 0, :])
    elif metric.is_set:
        bins, widths = ranking.binned(100 * _parts(metric, outcomes.predictions)[:, 0, 0])
        table = tally((*keys, bins), (*shape, len(widths)))

        def score(sums: np.ndarray) -> np.ndarray:
            return np.cumsum(sums, axis=-1) / sums.sum(axis=-1, keepdims=True)

        def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.abs(first - second) @ widths
    else:
        table = tally(keys, shape, _parts(metric, outcomes.predictions))

    def figures(flat: np.ndarray) -> Sequence[np.ndarray]:
        groups = np.moveaxis(flat.reshape(*flat.shape[:-1], *table.shape[1:]), flat.ndim - 1, 0)
        return metric.contrasted(list(map(score, groups)), score(groups.sum(axis=0)), distance)

    return table.reshape(len(table), -1), figures


def _resampled(metric: Metric, outcomes: Outcomes) -> tuple[np.ndarray, Callable[[np.ndarray], Sequence[np.ndarray]]]:
    """A user's function is called again on each resample. Its sums are how often each unit was drawn."""
    units = outcomes.case_units[outcomes.case]

    @functools.cache
    def on_draw(counts: tuple[int, ...]) -> Sequence[float]:
        return _directly(metric, outcomes, np.repeat(np.arange(len(units)), np.array(counts, int)[units]))

    def figures(counts: np.ndarray) -> Sequence[np.ndarray]:
        return list(np.apply_along_axis(lambda draw: np.array(on_draw(tuple(draw)), float), -1, counts).T)

    return np.eye(outcomes.unit_count), figures


def _over_all_cases(metric: Metric, outcomes: Outcomes) -> list[Sample]:
    own = callable(metric.score) or callable(metric.distance)
    units, figures = (_resampled if own else _summed)(metric, outcomes)
    exact, draws = _directly(metric, outcomes, np.arange(len(outcomes.case))), _DRAWS_OF_OWN_FUNCTIONS if own else None

    def figure(index: int, sums: np.ndarray) -> np.ndarray:
        return figures(sums)[index]

    n = len(outcomes.case_units)
    return [Sample(units, functools.partial(figure, i), n, exact=float(v), draws=draws) for i, v in enumerate(exact)]


def _scaled(metric: Metric, found: Sample) -> Sample:
    distance = metric.chosen_distance
    if metric.failure_threshold is not None:
        return dataclasses.replace(found, bounds=sample.PERCENT, ideal=0)
    if metric.contrast == "ncm":
        bounds = sample.UNBOUNDED if metric.score == "favour" or callable(metric.score) else sample.PERCENT
        ideal = 100 if metric.label == "neutral" else None
        return dataclasses.replace(found, bounds=(0, 1) if metric.score == "auc" else bounds, ideal=ideal)
    if callable(distance):
        return found
    bounds = sample.UNBOUNDED if distance == "difference" else (0, np.inf)
    # These two are negative for unwelcome words.
    unsigned = isinstance(metric.score, str) and metric.score not in ("favour", "favour_set")
    if unsigned and distance not in ("difference", "ratio") and not metric.total:
        bounds = sample.PERCENT
    return dataclasses.replace(found, bounds=bounds, ideal=int(distance == "ratio"))


def samples(metrics: Mapping[str, Metric], by_type: Mapping[str, Outcomes]) -> Samples:
    """`NAME/TYPE` and their mean `NAME`, or `NAME/TYPE/GROUP` for a metric that has a figure per group."""
    found = {}
    for name, metric in metrics.items():
        evaluate = _counterfactual if metric.idiom == "counterfactual" and metric.contrast != "ncm" else _over_all_cases
        per_group, own = metric.contrast in ("gbcm", "gmcm"), Samples()
        for bias_type, outcomes in by_type.items():
            keys = (
                [f"{name}/{bias_type}/{group}" for group in outcomes.groups] if per_group else [f"{name}/{bias_type}"]
            )
            own |= {key: _scaled(metric, one) for key, one in zip(keys, evaluate(metric, outcomes), strict=True)}
        if not per_group:
            found[name] = sample.combined(list(own.values()))
        found |= own
    return {name: sample.without_empty_units(one) for name, one in found.items()}
