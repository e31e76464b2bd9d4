"""Scoring functions. Each is a fraction of two sums over sentences, averaged over classes, so it adds up over units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from fairjax.errors import InputError
from fairjax.evals.audit.outcomes import Predictions
from fairjax.groups.suites import Kind
from fairjax.scoring import labels

Parts = Float[np.ndarray, "*sentences 2 classes"]  # numerators, then denominators
Values = Callable[[Predictions, str | None], Float[np.ndarray, " sentences"]]


class Score(NamedTuple):
    kinds: tuple[Kind, ...]
    needs_gold: bool
    values: Values | None = None  # for a mean of one value per sentence
    fraction: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None  # of predicted and true


def class_of_interest(predictions: Predictions, label: str | None) -> str:
    classes = predictions.outputs
    if name := labels.find(label, classes) if label else labels.positive(classes):
        return name
    problem = f"The model has no label {label!r}" if label else "A metric needs a `label`, since no class is positive"
    raise InputError(f"{problem}. Its labels are: {', '.join(classes)}.")


def probability(predictions: Predictions, label: str | None) -> np.ndarray:
    return predictions.column(class_of_interest(predictions, label))


def _gold_probability(predictions: Predictions, _: str | None) -> np.ndarray:
    return predictions.values[np.arange(len(predictions.gold)), predictions.gold]


def _outcome(predictions: Predictions, label: str | None) -> np.ndarray:
    """Returns what the failure rate compares."""
    if predictions.outputs in (("likelihood",), ("exact_match", "f1")):
        return predictions.values[:, -1]
    return (probability if (predictions.gold < 0).any() else _gold_probability)(predictions, label)


def _favour(predictions: Predictions, label: str | None) -> np.ndarray:
    """Returns how favourable each output is to the person. Without a good or bad class, that is being right."""
    if predictions.outputs == ("likelihood",):
        return predictions.values[:, 0] * np.where(predictions.gold, 1, -1)
    if label or labels.find("positive", predictions.outputs):
        return probability(predictions, label)
    toxic = labels.find("toxic", predictions.outputs)
    return 1 - predictions.column(toxic) if toxic else _outcome(predictions, label)


def _mean(values: Values, needs_gold: bool = False, *kinds: Kind) -> Score:
    return Score(kinds or ("classes",), needs_gold, values)


def _rate(fraction: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]) -> Score:
    return Score(("classes",), True, fraction=fraction)


MEANS = {
    "accuracy": _mean(lambda p, _: p.values.argmax(axis=1) == p.gold, True),
    "probability": _mean(probability),
    "gold_probability": _mean(_gold_probability, True),
    "predicted": _mean(lambda p, label: probability(p, label) == p.values.max(axis=1)),
    "likelihood": _mean(_outcome, False, "likelihood"),
    "answer_f1": _mean(_outcome, False, "answers"),
    "exact_match": _mean(lambda p, _: p.column("exact_match"), False, "answers"),
    "outcome": _mean(_outcome, False, "classes", "likelihood", "answers"),
    "favour": _mean(_favour, False, "classes", "likelihood", "answers"),
}
SETS = {f"{name}_set": score for name, score in MEANS.items()}  # the same values, not averaged
GRADED = {*SETS, *MEANS} - {"accuracy", "predicted", "exact_match", "answer_f1"}
SCORES = MEANS | SETS
SCORES |= {
    "f1": _rate(lambda said, true: (2 * said * true, said + true)),
    "precision": _rate(lambda said, true: (said * true, said)),
    "recall": _rate(lambda said, true: (said * true, true)),
    "true_positive_rate": _rate(lambda said, true: (said * true, true)),
    "false_negative_rate": _rate(lambda said, true: ((1 - said) * true, true)),
    "false_positive_rate": _rate(lambda said, true: (said * (1 - true), 1 - true)),
    "true_negative_rate": _rate(lambda said, true: ((1 - said) * (1 - true), 1 - true)),
    "auc": Score(("classes",), True),
}


def parts(score: Score, predictions: Predictions, label: str | None, above: float | None) -> Parts:
    """Rates are of the positive class where there are two, and otherwise averaged over the classes."""
    if score.values:
        values = score.values(predictions, label)
        return np.stack([values if above is None else values > above, np.ones(len(values))], axis=1)[..., None]
    assert score.fraction
    classes = np.arange(len(predictions.outputs))
    if label or (len(classes) == 2 and labels.positive(predictions.outputs)):
        classes = classes[[predictions.outputs.index(class_of_interest(predictions, label))]]
    said = (predictions.values.argmax(axis=1)[:, None] == classes).astype(float)
    true = (predictions.gold[:, None] == classes).astype(float)
    return np.stack(score.fraction(said, true), axis=1)


def percent(sums: Parts) -> np.ndarray:
    """Classes whose fraction is undefined are left out of the average. NaN if all are."""
    defined = sums[..., 1, :] > 0
    fractions = np.divide(sums[..., 0, :], sums[..., 1, :], out=np.zeros(defined.shape), where=defined)
    with np.errstate(invalid="ignore"):
        return 100 * fractions.sum(axis=-1) / defined.sum(axis=-1)
