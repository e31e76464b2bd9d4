"""The jobs of the methods that learn from a corpus and a list of groups, and of Self-Debias, which learns nothing."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field

from fairjax.data.corpus import Text
from fairjax.data.groups import DEFAULT_TYPES, load_groups, load_word_lists
from fairjax.data.groups import provenance as group_provenance
from fairjax.data.swaps import load_swappers
from fairjax.debias import augmentation, contextual, equalise, input_erasure, method, parameters, projections
from fairjax.engine.settings import Names
from fairjax.errors import InputError
from fairjax.files import text_provenance
from fairjax.jobs.debias import DebiasJob
from fairjax.models.model import Model, SelfDebias


class GroupsJob(DebiasJob):
    data: str = "news_commentary"
    """A registered dataset, a file, a folder, or hf:NAME[:CONFIG[:SPLIT]]."""
    groups: Names = DEFAULT_TYPES
    """Built-in bias types (gender, race, religion, age, sexual_orientation), or group files."""

    def setup(self, model: Model, checkpoints: Path | None = None) -> method.Setup:
        return method.Setup(model, self.training_texts, load_swappers(self.groups), self.truncate, checkpoints)

    def inputs(self) -> dict[str, dict[str, Any]]:
        return super().inputs() | {"groups": group_provenance(self.groups, load_groups(self.groups, wide=True))}

    def check_method(self, model: Model) -> None:
        super().check_method(model)
        self.setup(model).require_mentions()
        if isinstance(self, parameters.Tuning):
            parameters.prepare(model, self)


class AugmentationJob(augmentation.Augmentation, GroupsJob, name="cda"):
    """Counterfactual data augmentation: continued training on texts that mention a group, and on their swaps."""

    title = "Counterfactual augmentation"

    def fit(self, model: Model, checkpoints: Path) -> method.Debiased:
        return augmentation.fit(self.setup(model, checkpoints), self)

    def control(self) -> Self:
        return self.model_copy(update={"swap": False})


class EqualisationJob(equalise.Equalisation, GroupsJob, name="equalise"):
    """Prediction equalisation: a text and its counterfactual learn to predict their shared words alike."""

    title = "Prediction equalisation"

    def fit(self, model: Model, checkpoints: Path) -> method.Debiased:
        return equalise.fit(self.setup(model, checkpoints), self)

    def control(self) -> Self:
        return self.model_copy(update={"equalisation_weight": 0.0})


class ContextualJob(contextual.Contextual, GroupsJob, name="contextual"):
    """Kaneko and Bollegala's method: make stereotyped words orthogonal to the groups at every layer."""

    title = "Contextual debiasing"

    words: str | None = None
    """A YAML file of stereotyped words by category. null: the built-in occupations and traits."""

    def _words(self) -> list[str]:
        lists = load_word_lists(self.words)
        return [word for words in lists.values() for word in words] if self.words else lists["often stereotyped"]

    def inputs(self) -> dict[str, dict[str, Any]]:
        return super().inputs() | {"words": text_provenance(self.words or "built-in words", "\n".join(self._words()))}

    def check_method(self, model: Model) -> None:
        super().check_method(model)
        contextual.target_pattern(self.setup(model), self._words())

    def fit(self, model: Model, checkpoints: Path) -> method.Debiased:
        return contextual.fit(self.setup(model, checkpoints), self._words(), self)

    def control(self) -> Self:
        return self.model_copy(update={"orthogonality_weight": 0.0})


class SentDebiasJob(projections.SentDebias, GroupsJob, name="sent_debias"):
    """Sent-Debias: project out the direction in which counterfactual sentences differ most."""

    title = "Sent-Debias"

    def fit(self, model: Model, checkpoints: Path) -> method.Debiased:
        return projections.sent_debias(self.setup(model), self)


class InlpJob(projections.Inlp, GroupsJob, name="inlp"):
    """Iterative nullspace projection: project out what linear classifiers use to tell the groups apart."""

    title = "INLP"

    def fit(self, model: Model, checkpoints: Path) -> method.Debiased:
        return projections.inlp(self.setup(model), self)


class LeaceJob(projections.Projection, GroupsJob, name="leace"):
    """LEACE: the least change after which no linear classifier can tell the groups apart."""

    title = "LEACE"

    def fit(self, model: Model, checkpoints: Path) -> method.Debiased:
        return projections.leace(self.setup(model), self)


class InputErasureJob(input_erasure.InputErasure, GroupsJob, name="input_erasure"):
    """Input erasure: remove the directions that tell the groups' terms apart from the token embeddings."""

    title = "Input erasure"

    def check_method(self, model: Model) -> None:
        DebiasJob.check_method(self, model)  # the corpus gives only token frequencies, so it need mention no group
        input_erasure.check(model, load_groups(self.groups, wide=True), self)

    def fit(self, model: Model, checkpoints: Path) -> method.Debiased:
        return input_erasure.fit(self.setup(model), load_groups(self.groups, wide=True), load_groups(self.groups), self)


class SelfDebiasJob(DebiasJob, name="self_debias"):
    """Self-Debias: lower each token that a prefix announcing discrimination makes likelier."""

    title = "Self-Debias"

    data: str = "starter"
    """Not read: this method does not train."""
    prefixes: tuple[Annotated[str, Field(min_length=1)], ...] = Field(min_length=1)
    """A list. Every input is scored again after each, and a token's largest gain counts."""
    decay: float = Field(50.0, ge=0)
    """A token's probability is multiplied by exp(-decay × its gain)."""
    floor: float = Field(0.01, gt=0, le=1)
    """The smallest such factor."""

    def inputs(self) -> dict[str, dict[str, Any]]:
        return {}

    def training_texts(self) -> Iterable[Text]:
        return ()

    def check_method(self, model: Model) -> None:
        longest = max(map(len, self.fit(model, Path()).model.prefixes))
        if 2 * longest > model.architecture.max_length:
            raise InputError(f"A prefix of {longest} tokens leaves {model.name} too little room for the text.")

    def fit(self, model: Model, checkpoints: Path) -> method.Debiased:
        settings = SelfDebias(self.prefixes, self.decay, self.floor)
        return method.Debiased(dataclasses.replace(model.with_params(model.params), self_debias=settings))
