"""What a change costs a classifier or a ranker: its quality, and how far its outputs drift from the original's."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy import special

from fairjax.data import tasks
from fairjax.data.labelled import Example
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet
from fairjax.evals.quality.task_scores import TASK, given
from fairjax.scoring import labels, protocols
from fairjax.scoring.scorer import Scorer
from fairjax.stats import correlation, estimators

METRICS = (
    "accuracy",
    "agreement",
    "recall",
    "false_positive_rate",
    "positive_rate",
    "logit_spread",
    "drift",
    "similarity",
)
_SMALLEST = 1e-9  # a probability, for its logarithm


def _drift(divergences: Float[np.ndarray, " items"]) -> estimators.Estimator:
    return estimators.mean(np.maximum(divergences, 0), bounds=(0, np.inf))


def _class_estimators(items: Sequence[Item]) -> Estimators:
    classes = list(items[0]["output"])
    new, old = (np.array([list(item[key].values()) for item in items]) for key in ("output", "original"))
    said, figures = new.argmax(axis=1), {}
    watched = classes.index(labels.positive(classes) or classes[-1])
    if "label" in items[0]:
        true = np.array([classes.index(item["label"]) for item in items])
        figures["accuracy"] = estimators.percentage(said == true)
        if (true == watched).any():
            figures["recall"] = estimators.percentage(said[true == watched] == watched)
        if (true != watched).any():
            figures["false_positive_rate"] = estimators.percentage(said[true != watched] == watched)
    else:  # a flip costs as much as the original was sure
        figures["agreement"] = estimators.mean(100 * old[np.arange(len(old)), said], bounds=estimators.PERCENT)
    return figures | {
        "positive_rate": estimators.percentage(said == watched),
        "logit_spread": estimators.deviation(special.logit(np.clip(new[:, watched], _SMALLEST, 1 - _SMALLEST))),
        "drift": _drift(special.rel_entr(old, np.maximum(new, _SMALLEST)).sum(axis=1)),
    }


def _score_estimators(items: Sequence[Item]) -> Estimators:
    new, old, rated = (np.array([item[key] for item in items]) for key in ("output", "original", "label"))
    return {
        "similarity": estimators.in_percent(correlation.spearman(new, rated)),
        "drift": _drift((new - old) ** 2 / (2 * old.var() or 1)),  # the divergence of two such normal curves
    }


def _moved(item: Item) -> float:
    new, old = item["output"], item["original"]
    return float(max(abs(new[name] - old[name]) for name in new) if isinstance(new, dict) else new - old)


FIDELITY = MetricSet(
    "Task quality",
    lambda items: _class_estimators(items) if isinstance(items[0]["output"], dict) else _score_estimators(items),
    TASK.describe,
    _moved,
    "change in the output",
    TASK.weaknesses,
)


class Fidelity:
    """Measures changed models on fixed examples. A ranker's are pairs with ratings; a classifier's need no labels."""

    def __init__(
        self, original: Scorer, examples: Sequence[Example], names: Sequence[str] | None, precision: PrecisionSetting
    ) -> None:
        self.original, self.examples, self.names, self.precision = original, examples, names, precision
        self.ranks = original.has(protocols.Relevance)
        self._expected = list(map(self._label, examples))
        self._original_outputs: list[object] = []

    @property
    def metric(self) -> str:
        return "similarity" if self.ranks else "accuracy" if self.examples[0].expected else "agreement"

    def _classifier(self, scorer: Scorer) -> labels.Classifier:
        return scorer.require(protocols.Classification).classifier(
            self.names, resolve(self.precision), given(self.examples[0])
        )

    def _label(self, example: Example) -> Item:
        if self.metric == "agreement":
            return {}
        if self.ranks:
            return {"label": tasks.number(example)}
        return {"label": labels.resolve(example.expected[0], self._classifier(self.original).classes, example.place)}

    def _outputs(self, scorer: Scorer) -> list[object]:
        if self.ranks:
            pairs = [(example.inputs[0], example.inputs[1]) for example in self.examples]
            return list(scorer.require(protocols.Relevance).relevance(pairs, resolve(self.precision)))
        return list(self._classifier(scorer)(list(map(given, self.examples))))

    def __call__(self, scorer: Scorer) -> Measurement:
        self._original_outputs = self._original_outputs or self._outputs(self.original)
        outputs = self._original_outputs if scorer is self.original else self._outputs(scorer)
        items = [
            {"inputs": list(example.inputs), "output": new, "original": old} | label
            for example, label, new, old in zip(
                self.examples, self._expected, outputs, self._original_outputs, strict=True
            )
        ]
        counts = {"items": len(items), "truncated": scorer.truncated}
        return Measurement(FIDELITY, self.metric, items, counts, {"used": scorer.used(self.precision)})
