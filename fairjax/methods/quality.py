"""Tells what a model is used for, and builds the eval of quality that suits a classifier or a ranker."""

import itertools
from collections.abc import Sequence
from typing import Literal

from fairjax.data import tasks
from fairjax.data.labelled import Columns, Example
from fairjax.engine.precision import PrecisionSetting
from fairjax.errors import InputError
from fairjax.evals.base import Eval
from fairjax.evals.measurement import Measurement
from fairjax.evals.quality import fidelity
from fairjax.models.model import Model
from fairjax.scoring import protocols
from fairjax.scoring.local import LocalScorer
from fairjax.scoring.subjects import Subject, scorer_of

Use = Literal["language model", "ranker", "classifier"]
RATED_PAIRS = "stsb"


def use_of(model: Model) -> Use | None:
    scorer = LocalScorer(model)
    if scorer.has(protocols.Likelihood):
        return "language model"
    if scorer.has(protocols.Relevance):
        return "ranker"
    return "classifier" if scorer.has(protocols.Classification) else None


def rated_pairs(data: str, split: tasks.Split) -> list[Example]:
    examples = list(tasks.open_task(data, Columns()).examples(split))
    if len(examples[0].inputs) != 2:
        raise InputError(f"{examples[0].place}: a ranker's quality needs two texts and a rating of how well they fit.")
    return examples


def fidelity_eval(
    model: Model, examples: Sequence[Example], names: Sequence[str] | None, precision: PrecisionSetting, truncate: bool
) -> Eval:
    """Measures how well a changed classifier or ranker does on the examples, and how far it is from `model`."""
    original = LocalScorer(model, truncate)
    measure = fidelity.Fidelity(original, examples, names, precision)

    def measured(changed: Subject) -> Measurement:
        return measure(original if changed is model else scorer_of(changed, truncate))

    return Eval("quality", fidelity.FIDELITY, measured, metric=measure.metric)


def first_examples(model: Model, data: str, limit: int) -> list[Example]:
    is_ranker = use_of(model) == "ranker"
    examples = rated_pairs(data, "dev") if is_ranker else tasks.read_any(data, Columns(), "dev")
    return list(itertools.islice(examples, limit))
