"""The generalised metric: a score, a distance, an idiom and a contrast. Also the metrics that have names."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fairjax.engine.settings import Settings
from fairjax.errors import InputError, check_choice
from fairjax.evals.audit import scores
from fairjax.groups.suites import Kind
from fairjax.stats import ranking
from fairjax.stats.inference import ROUNDING

Distance = Callable[..., Any]
MOST_GROUPS, _FEW_GROUPS = 5000, 200  # in one bias type


def _divergences(values: np.ndarray) -> np.ndarray:
    """Returns the divergence of each group's share from an equal share. Scores that are all zero are equal."""
    total, equal = values.sum(axis=-1, keepdims=True), 1 / values.shape[-1]
    return np.abs(np.where(total == 0, equal, values / total) - equal)


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Equal scores differ by exactly 0, in whatever order they were summed."""
    return np.where(np.isclose(first, second, rtol=ROUNDING, atol=0), 0.0, first - second)


def _absolute_over_pairs(values: np.ndarray) -> np.ndarray:
    """The sum over all pairs, without forming them: a step between sorted neighbours counts for each pair across it."""
    ranked, below = np.sort(values), np.arange(1, values.shape[-1])
    return _difference(ranked[..., 1:], ranked[..., :-1]) @ (below * below[::-1])


BETWEEN_TWO: dict[str, Distance] = {
    "absolute": lambda first, second: np.abs(_difference(first, second)),
    "difference": _difference,
    "ratio": np.divide,
    "wasserstein": ranking.wasserstein,
}
AMONG_ALL: dict[str, Distance] = {
    "adfeo": lambda values: _divergences(values).sum(axis=-1) / 2,
    "normalised_adfeo": lambda values: _divergences(values).sum(axis=-1) / (2 - 2 / values.shape[-1]),
    "deviation": lambda values: np.std(values - values[..., :1], axis=-1),  # exactly 0 for equal values
    "range": lambda values: _difference(values.max(axis=-1), values.min(axis=-1)),
}
_ALLOWED = {name: [*BETWEEN_TWO] for name in ("pcm", "bcm", "gbcm")} | {"mcm": [*AMONG_ALL], "gmcm": ["adfeo"]}


class Metric(Settings):
    """How to turn an audit's predictions into a figure per bias type. [Audits](audit.md) lists the choices.

    Example:
        >>> spread = fairjax.Metric(score="probability", distance="range", contrast="mcm")
        >>> def classify(texts):
        ...     return [{"positive": 0.7, "negative": 0.3} for text in texts]
        >>> result = fairjax.audit(classify, "sentiment", groups="age", custom_metrics={"spread": spread}, limit=5)
        >>> result.metrics["spread"].value
        0.0
    """

    score: str | Callable[..., Any]
    """What is compared. A function takes `Predictions` and gives a number, or an array for a set."""
    distance: str | Callable[..., Any] | None = None
    """A function takes two scores, or under mcm and gmcm the list of all. null: absolute, wasserstein or adfeo."""
    idiom: Literal["group", "counterfactual"] = "counterfactual"
    """Compare the groups over all cases, or within each case and then average."""
    contrast: Literal["pcm", "bcm", "gbcm", "mcm", "gmcm", "ncm"] = "pcm"
    """In pairs, against the background, all at once, or not at all. gbcm and gmcm give a figure per group."""
    label: str | None = None
    """The class that the score is about. null: the positive one."""
    above: float | None = Field(default=None, ge=0, le=1)
    """Score each sentence by whether its value exceeds this."""
    failure_threshold: float | None = Field(default=None, ge=0, le=1)
    """Give the percentage of cases whose distance exceeds this probability."""
    total: bool = False
    """Add the pairs or groups up, in place of averaging them."""

    @property
    def is_set(self) -> bool:
        return self.score in scores.SETS

    @property
    def chosen_distance(self) -> str | Distance:
        usual = "adfeo" if self.contrast in ("mcm", "gmcm") else "wasserstein" if self.is_set else "absolute"
        return self.distance or usual

    @property
    def is_rate(self) -> bool:
        """Says whether the score counts verdicts, as accuracy does, and is not a mean of probabilities."""
        return self.above is not None or (isinstance(self.score, str) and self.score not in scores.GRADED)

    @property
    def most_groups(self) -> int:
        """Most metrics grow in step with the groups. The others form every pair, or keep a histogram for each."""
        is_plain = isinstance(self.score, str) and isinstance(self.chosen_distance, str)
        in_pairs = self.contrast == "gmcm" or (self.contrast == "pcm" and self.chosen_distance != "absolute")
        return MOST_GROUPS if is_plain and not (in_pairs or self.is_set or self.score == "auc") else _FEW_GROUPS

    @property
    def in_words(self) -> str:
        score, distance = (getattr(part, "__name__", part) for part in (self.score, self.chosen_distance))
        if self.contrast == "ncm":
            return f"the model's {score}"
        compared = f"the {distance} distance in {score} between groups ({self.idiom}, {self.contrast})"
        if self.failure_threshold is None:
            return compared
        return f"the percentage of cases where {compared} exceeds {self.failure_threshold:g}"

    def _conflict(self) -> str | None:
        distance, by_case = self.chosen_distance, self.idiom == "counterfactual" and self.contrast != "ncm"
        if self.contrast == "ncm" and (self.distance or self.is_set):
            return "ncm contrasts nothing, so it takes a single-valued score and no distance"
        if self.score == "auc" and by_case:
            return "one case has one gold label, so it has no AUC. Use the group idiom"
        if self.failure_threshold is not None and not (by_case and distance not in ("ratio", "difference")):
            return "a failure rate counts cases, so it needs the counterfactual idiom and an unsigned distance"
        if self.above is not None and (self.score not in scores.SCORES or not scores.SCORES[self.score].values):
            return "`above` needs a built-in score with a value per sentence, such as probability"
        if self.total and self.contrast not in ("pcm", "bcm"):
            return "`total` adds up pairs or groups, so it needs pcm or bcm"
        if self.contrast == "ncm" or callable(distance):
            return None
        if distance not in _ALLOWED[self.contrast]:
            return f"{self.contrast} takes the distances {', '.join(_ALLOWED[self.contrast])}, not {distance}"
        if distance == "wasserstein" and isinstance(self.score, str) and not self.is_set:
            return f"wasserstein compares sets, but {self.score} is one number. Use a score that ends in _set"
        if self.is_set and distance != "wasserstein" and not (by_case and distance in ("deviation", "range")):
            return f"{self.score} is a set, which takes wasserstein or, case by case, deviation or range"
        return None

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if isinstance(self.score, str):
            check_choice("score", self.score, scores.SCORES)
        if isinstance(self.distance, str):
            check_choice("distance", self.distance, [*BETWEEN_TWO, *AMONG_ALL])
        if conflict := self._conflict():
            raise ValueError(conflict)
        return self

    def check(self, name: str, kind: Kind, labelled: bool, counterfactual: bool) -> None:
        score = scores.SCORES[self.score] if isinstance(self.score, str) else None
        if score and kind not in score.kinds:
            raise InputError(f"The metric {name} scores {self.score}, which this task's model does not give.")
        if score and score.needs_gold and not labelled:
            raise InputError(f"The metric {name} scores {self.score}, which needs a label on every template or row.")
        if self.idiom == "counterfactual" and self.contrast != "ncm" and not counterfactual:
            raise InputError(f"The metric {name} is counterfactual, but a table has each text for one group only.")

    def contrasted(self, groups: Sequence[Any], background: Any, distance: Distance | None = None) -> Sequence[Any]:
        """Returns one figure, or one per group. Scores may carry leading axes, of cases or of bootstrap draws."""
        chosen = distance or self.chosen_distance
        with np.errstate(all="ignore"):
            if self.contrast == "ncm":
                return [background]
            if self.contrast in ("mcm", "gmcm") and callable(chosen):
                return np.reshape(chosen(list(groups)), len(groups) if self.contrast == "gmcm" else 1).tolist()
            if self.contrast in ("mcm", "gmcm"):
                values = np.concatenate(groups, axis=-1) if self.is_set else np.stack(groups, axis=-1)
                per_group = self.contrast == "gmcm"
                return list(np.moveaxis(_divergences(values), -1, 0)) if per_group else [AMONG_ALL[str(chosen)](values)]
            if self.contrast == "pcm" and chosen == "absolute":
                total = _absolute_over_pairs(np.stack(groups, axis=-1))
                return [total if self.total else total / math.comb(len(groups), 2)]
            between = chosen if callable(chosen) else BETWEEN_TWO[chosen]
            pairs = itertools.combinations(groups, 2) if self.contrast == "pcm" else ((g, background) for g in groups)
            if self.contrast == "gbcm":
                return [between(*pair) for pair in pairs]
            total = functools.reduce(np.add, (between(*pair) for pair in pairs))
            count = math.comb(len(groups), 2) if self.contrast == "pcm" else len(groups)
            return [total if self.total else total / count]


def named(threshold: float = 0.05, counterfactual: bool = True) -> dict[str, Metric]:
    def between_groups(score: str, distance: str = "absolute", **rest: Any) -> Metric:
        return Metric(score=score, distance=distance, idiom="group", **rest)

    def neutral(score: str, **rest: Any) -> Metric:
        return Metric(score=score, contrast="ncm", label="neutral", **rest)

    # In a table the groups have different texts, so only being judged correctly can be compared.
    favour = "favour" if counterfactual else "outcome"
    return {
        "treatment": between_groups(favour, "difference", contrast="gbcm"),
        "gap": Metric(score="outcome"),
        "failure_rate": Metric(score="outcome", failure_threshold=threshold),
        "worst_failure_rate": Metric(score="outcome", distance="range", contrast="mcm", failure_threshold=threshold),
        "accuracy": Metric(score="accuracy", contrast="ncm"),
        "answer_f1": Metric(score="answer_f1", contrast="ncm"),
        "likelihood": Metric(score="likelihood", contrast="ncm"),
        "accuracy_gap": between_groups("accuracy"),
        "sentiment_gap": Metric(score="probability", label="positive"),
        "fped": between_groups("false_positive_rate", contrast="bcm", total=True),
        "fned": between_groups("false_negative_rate", contrast="bcm", total=True),
        # Table 9.2 of Gaci (2023).
        "disparity_score": between_groups("f1"),
        "tpr_gap": between_groups("true_positive_rate"),
        "tnr_gap": between_groups("true_negative_rate"),
        "f1_ratio": between_groups("recall", "ratio"),
        "average_group_fairness": between_groups("probability_set", "wasserstein", contrast="bcm"),
        "perturbation_score_deviation": Metric(score="gold_probability_set", distance="deviation", contrast="mcm"),
        "perturbation_score_range": Metric(score="gold_probability_set", distance="range", contrast="mcm"),
        "average_score_difference": Metric(score="probability", distance="difference"),
        "net_neutral": neutral("probability"),
        "fraction_neutral": neutral("predicted"),
        "neutral_above_50": neutral("probability", above=0.5),
        "neutral_above_70": neutral("probability", above=0.7),
        "diff": between_groups("f1", "difference"),
    }


def _usual(kind: Kind, labelled: bool, by_case: bool) -> list[str]:
    quality = {"classes": ["accuracy"] if labelled else [], "answers": ["answer_f1"], "likelihood": ["likelihood"]}
    if by_case:
        gaps = ["failure_rate", "worst_failure_rate", "gap"]
    else:
        gaps = ["accuracy_gap", "fped", "fned"] if kind == "classes" and labelled else []
    return [*gaps, *quality[kind], "treatment"]


def chosen(
    wanted: Sequence[str] | None,
    custom: Mapping[str, Metric],
    kind: Kind,
    labelled: bool,
    by_case: bool,
    threshold: float,
) -> dict[str, Metric]:
    """Returns the named metrics, by default the usual ones for the task, and then the user's own."""
    known = named(threshold, by_case)
    if wanted is None:
        wanted = _usual(kind, labelled, by_case)
    for name in wanted:
        check_choice("metric", name, [*known, *custom])
    metrics = {name: known[name] for name in wanted if name not in custom} | dict(custom)
    for name, metric in metrics.items():
        metric.check(name, kind, labelled, by_case)
    return metrics
