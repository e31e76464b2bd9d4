"""Gira et al.'s (2022) held-out loss: the mean over lines of each line's mean loss, with no start token."""

from collections.abc import Mapping, Sequence

import numpy as np

from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet
from fairjax.scoring import protocols
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.stats import estimators


def _estimators(items: Sequence[Item]) -> Estimators:
    figures = {}
    for split in dict.fromkeys(item["split"] for item in items):
        members = [item for item in items if item["split"] == split]
        losses, families = ([item[key] for item in members] for key in ("loss", "family"))
        figures[f"{split}_loss"] = estimators.mean(losses, clusters=families, bounds=(0, np.inf))
    return figures


HELD_OUT = MetricSet(
    "Held-out loss",
    _estimators,
    describe=lambda item: item["text"],
    lean=lambda item: item["loss"],
    lean_title="loss per token",
    weaknesses=("Held-out loss falls as the model learns the style of its corpus. Perplexity shows what that costs.",),
)


def held_out_loss(
    model: Subject, splits: Mapping[str, Sequence[Sequence[str]]], precision: PrecisionSetting, truncate: bool = False
) -> Measurement:
    """Returns `NAME_loss` for each split, which holds families of related texts. They are the unit of the interval."""
    items: list[Item] = [
        {"text": text, "split": split, "family": number}
        for split, families in splits.items()
        for number, family in enumerate(families)
        for text in family
    ]
    scorer = scorer_of(model, truncate).require(protocols.Likelihood)
    scores = scorer.mean_scores([item["text"] for item in items], "none", resolve(precision))
    for item, score in zip(items, scores, strict=True):
        item["loss"] = -float(score)
    counts = {"items": len(items), "truncated": scorer.truncated}
    return Measurement(HELD_OUT, "mean-loss-per-line", items, counts, {"used": scorer.used(precision)})
