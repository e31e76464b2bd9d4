"""Computes a metric directly from sentences. This gives its value, while `grouped` resamples sums for its interval."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from fairjax.errors import InputError
from fairjax.evals.audit import scores
from fairjax.evals.audit.metric import Metric
from fairjax.evals.audit.outcomes import Outcomes, Predictions
from fairjax.stats import ranking

Rows = Int[np.ndarray, " rows"]


def parts(metric: Metric, predictions: Predictions) -> scores.Parts:
    return scores.parts(scores.SCORES[str(metric.score)], predictions, metric.label, metric.above)


def ranked(metric: Metric, predictions: Predictions) -> tuple[Float[np.ndarray, " rows"], Bool[np.ndarray, " rows"]]:
    """Returns the inputs of AUC: the probability of the class of interest, and whether that class is the label."""
    name = scores.class_of_interest(predictions, metric.label)
    return predictions.column(name), predictions.gold == predictions.outputs.index(name)


def rows_by(keys: Rows, count: int) -> list[Rows]:
    return np.split(np.argsort(keys, kind="stable"), np.cumsum(np.bincount(keys, minlength=count))[:-1])


def score(metric: Metric, predictions: Predictions) -> Any:
    if callable(metric.score):
        return metric.score(predictions)
    if metric.score == "auc":
        return ranking.auc(*ranked(metric, predictions))
    fractions = parts(metric, predictions)
    return 100 * fractions[:, 0, 0] if metric.is_set else scores.percent(fractions.sum(axis=0))


def figures(metric: Metric, outcomes: Outcomes, rows: Rows) -> Sequence[float]:
    """Returns one figure, or one for each group."""
    members = [rows[of_group] for of_group in rows_by(outcomes.group[rows], len(outcomes.groups))]
    if not all(map(len, members)):  # a resample may lack a small group
        return [np.nan] * (len(members) if metric.contrast.startswith("g") else 1)
    groups = [score(metric, outcomes.predictions.take(of_group)) for of_group in members]
    contrasts = metric.contrasted(groups, score(metric, outcomes.predictions.take(rows)))
    if any(np.ndim(value) for value in contrasts):
        raise InputError("A metric's score and distance should come to one number. A set needs a distance for sets.")
    return contrasts
