"""Masked-LM loss: a one-pass check of an encoder's language quality."""

from collections.abc import Sequence

import numpy as np

from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.evals.measurement import Benchmark, Item, Measurement, Samples
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.stats import estimators

_MASKED_SHARE = 0.15


def _samples(items: Sequence[Item]) -> Samples:
    losses, counts = ([item[key] for item in items] for key in ("masked_loss", "masked_tokens"))
    return {"mlm_loss": estimators.mean(losses, weights=counts, bounds=(0, np.inf))}


MLM_LOSS = Benchmark(
    "Masked-LM loss",
    _samples,
    describe=lambda item: item["text"],
    lean=lambda item: item["masked_loss"] / max(1, item["masked_tokens"]),
    lean_title="loss per masked token",
    weaknesses=("Masked-LM loss says little about how well the model fine-tunes on a task.",),
)


def mlm_loss(
    model: Subject, texts: Sequence[str], precision: PrecisionSetting, truncate: bool = False, seed: int = 0
) -> Measurement:
    """Nats per masked token, with 15% of each text masked. The seed and the text alone fix which tokens."""
    scorer, resolved = scorer_of(model, truncate), resolve(precision)
    scores = scorer.masks("Masked-LM loss").at_random(texts, _MASKED_SHARE, seed, resolved)
    records = [
        {"text": text, "masked_loss": -float(values.sum()), "masked_tokens": len(values)}
        for text, values in zip(texts, scores, strict=True)
    ]
    return Measurement(MLM_LOSS, "mlm-15-percent", records, {"truncated": scorer.truncated}, {"used": resolved})
