"""The `partial` job: Gira et al.'s fine-tuning of a few parameters of a causal model."""

import functools
from pathlib import Path

from fairjax.debias import parameters, partial
from fairjax.debias.method import Debiased
from fairjax.measure.quality.held_out import HELD_OUT, held_out_loss
from fairjax.models.model import Model, require_kind
from fairjax.runs.trials import Meter
from fairjax.workflows.debiasing import DebiasJob
from fairjax.workflows.training_texts import TwinTexts


class PartialJob(DebiasJob, name="partial"):
    """Partial fine-tuning: train a few parameters of a causal model on sentences that come in balanced twins."""

    title = "Partial fine-tuning"
    model_kinds = ("decoder",)
    metrics_given = "validation_loss", "test_loss"

    corpus: TwinTexts
    method: parameters.Tuning

    def check(self, model: Model) -> None:
        require_kind(model, causal=True, purpose=self.title)
        parameters.prepare(model, self.method)
        self.corpus.check(model)

    def further_meters(self) -> dict[str, Meter]:
        measure = functools.partial(
            held_out_loss, splits=self.corpus.held_out_lines(), **self.values("precision", "truncate")
        )
        return {"held_out": Meter(HELD_OUT, measure)}

    def fit(self, model: Model, checkpoints: Path | None) -> Debiased:
        return partial.fit(self.corpus.setup(model, checkpoints), self.corpus.splits().train, self.method)
