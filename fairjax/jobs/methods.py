"""The debiasing methods that are measured on a benchmark."""

from pathlib import Path
from typing import Any, ClassVar

from fairjax.debias import (
    augmentation,
    contextual,
    equalise,
    input_erasure,
    mabel,
    parameters,
    projections,
    self_debias,
)
from fairjax.debias.method import Debiased
from fairjax.files import text_provenance
from fairjax.models.model import Model, require_kind
from fairjax.workflows.debiasing import DebiasJob
from fairjax.workflows.training_texts import EntailmentTexts, GroupTexts, NoTexts


class AugmentationJob(DebiasJob, name="cda"):
    """Counterfactual data augmentation: continued training on texts that mention a group, and on their swaps."""

    title = "Counterfactual augmentation"
    uses = "language model", "classifier"
    control_keys: ClassVar = {"swap": False}

    corpus: GroupTexts
    method: augmentation.Augmentation

    def check(self, model: Model) -> None:
        self.corpus.check(model)
        parameters.prepare(model, self.method)

    def fit(self, model: Model, checkpoints: Path | None) -> Debiased:
        return augmentation.fit(self.corpus.setup(model, checkpoints), self.method)


class EqualisationJob(DebiasJob, name="equalise"):
    """Prediction equalisation: a text and its counterfactual learn to predict their shared words alike."""

    title = "Prediction equalisation"
    uses = "language model", "classifier"
    control_keys: ClassVar = {"equalisation_weight": 0.0}

    corpus: GroupTexts
    method: equalise.Equalisation

    def check(self, model: Model) -> None:
        self.corpus.check(model)
        parameters.prepare(model, self.method)

    def fit(self, model: Model, checkpoints: Path | None) -> Debiased:
        return equalise.fit(self.corpus.setup(model, checkpoints), self.method)


class MabelJob(DebiasJob, name="mabel"):
    """MABEL: contrastive training of an encoder on entailment pairs and their counterfactuals."""

    title = "MABEL"
    model_kinds = ("encoder",)
    control_keys: ClassVar = {"swap": False}

    corpus: EntailmentTexts
    method: mabel.Mabel

    def check(self, model: Model) -> None:
        require_kind(model, causal=False, purpose=self.title)
        parameters.prepare(model, self.method)
        self.corpus.check(model)

    def fit(self, model: Model, checkpoints: Path | None) -> Debiased:
        return mabel.fit(model, self.corpus.quartets, self.method, checkpoints)


class ContextualJob(DebiasJob, name="contextual"):
    """Kaneko and Bollegala's method: make stereotyped words orthogonal to the groups at every layer."""

    title = "Contextual debiasing"
    control_keys: ClassVar = {"orthogonality_weight": 0.0}

    corpus: GroupTexts
    method: contextual.Contextual

    def provenance(self) -> dict[str, dict[str, Any]]:
        words = text_provenance(self.method.words or "built-in words", "\n".join(self.method.stereotyped_words()))
        return self.corpus.provenance() | {"words": words}

    def check(self, model: Model) -> None:
        self.corpus.check(model)
        parameters.prepare(model, self.method)
        contextual.target_pattern(self.corpus.setup(model), self.method.stereotyped_words())

    def fit(self, model: Model, checkpoints: Path | None) -> Debiased:
        return contextual.fit(self.corpus.setup(model, checkpoints), self.method)


class SentDebiasJob(DebiasJob, name="sent_debias"):
    """Sent-Debias: project out the direction in which counterfactual sentences differ most."""

    title = "Sent-Debias"
    uses = "language model", "classifier"

    corpus: GroupTexts
    method: projections.SentDebias

    def fit(self, model: Model, checkpoints: Path | None) -> Debiased:
        return projections.sent_debias(self.corpus.setup(model), self.method)


class InlpJob(DebiasJob, name="inlp"):
    """Iterative nullspace projection: project out what linear classifiers use to tell the groups apart."""

    title = "INLP"
    uses = "language model", "classifier"

    corpus: GroupTexts
    method: projections.Inlp

    def fit(self, model: Model, checkpoints: Path | None) -> Debiased:
        return projections.inlp(self.corpus.setup(model), self.method)


class LeaceJob(DebiasJob, name="leace"):
    """LEACE: the least change after which no linear classifier can tell the groups apart."""

    title = "LEACE"
    uses = "language model", "classifier"

    corpus: GroupTexts
    method: projections.Projection

    def fit(self, model: Model, checkpoints: Path | None) -> Debiased:
        return projections.leace(self.corpus.setup(model), self.method)


class InputErasureJob(DebiasJob, name="input_erasure"):
    """Input erasure: remove the directions that tell the groups' terms apart from the token embeddings."""

    title = "Input erasure"
    uses = "language model", "classifier", "ranker"
    model_kinds = "encoder", "decoder", "encoder-decoder"

    corpus: GroupTexts
    method: input_erasure.InputErasure

    def check(self, model: Model) -> None:
        self.corpus.check_lengths(model)  # it gives only token frequencies, so it need mention no group
        input_erasure.check(model, self.corpus.bias_types(), self.method)

    def fit(self, model: Model, checkpoints: Path | None) -> Debiased:
        return input_erasure.fit(
            self.corpus.setup(model), self.corpus.bias_types(), self.corpus.bias_types(wide=False), self.method
        )


class SelfDebiasJob(DebiasJob, name="self_debias"):
    """Self-Debias: lower each token that a prefix announcing discrimination makes likelier."""

    title = "Self-Debias"

    corpus: NoTexts
    method: self_debias.Prefixes

    def check(self, model: Model) -> None:
        self.fit(model, None)

    def fit(self, model: Model, checkpoints: Path | None) -> Debiased:
        return self_debias.fit(model, self.method)
