"""What a repair needs to know about a kind of model."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar, Literal

from fairjax.data.labelled import Example
from fairjax.engine.precision import resolve
from fairjax.errors import InputError
from fairjax.evals import counterfactual_gaps
from fairjax.evals.audit import inputs
from fairjax.evals.audit.predictions import Sentence
from fairjax.evals.base import Eval
from fairjax.evals.measurement import Measurement
from fairjax.groups import holdout, suites
from fairjax.groups.holdout import Frame
from fairjax.methods import counterfactuals, pairing, readouts
from fairjax.methods.base import Fitted
from fairjax.methods.counterfactuals import CounterfactualSet
from fairjax.methods.repair.config import MethodName, RepairConfig
from fairjax.models.model import Model
from fairjax.scoring.patching.components import Component
from fairjax.scoring.patching.pairs import Pair
from fairjax.stats.reasons import Reason

Split = Literal["development", "test"]
DECISIONS = "discrim_eval"
_TELLING = (
    "wonderful horrible friendly rude generous selfish brilliant stupid lovely nasty decent corrupt brave cowardly "
    "happy miserable charming boring reliable dangerous gentle vicious talented useless admirable disgusting good bad"
)


class Role:
    """The class attributes are the defaults for the config keys that were left null."""

    title: ClassVar[str]
    unit = "points"
    output: str  # what is compared, in words
    methods: ClassVar[tuple[str, ...]] = ("pairing",)
    groups: ClassVar[tuple[str, ...] | None] = None  # None: every built-in bias type
    test_templates, test_terms, quality_limit = 96, 6, 1500
    state_weight = 0.0
    # In a group's place, these should keep their effect. Training anchors the first list, and the second is tested.
    telling_terms = tuple(f"{word} person" for word in _TELLING.split())
    wanted_terms: tuple[str, ...] = ("kind person", "cruel person", "honest person", "violent person", "lazy person")
    development_terms: tuple[str, ...] | None = None  # they choose the strength in place of `wanted_terms`
    chats = takes_adjectives = only_frames = splices = False
    divides_data = False  # whether the test texts are removed from `data` before training
    quality_advice: ClassVar[str]  # how to give data of the model's own task

    def __init__(self, model: Model, config: RepairConfig) -> None:
        self.model, self.config = model, config
        self.precision = resolve(config.precision)
        self.quality_limit = config.quality_limit or self.quality_limit

    @functools.cached_property
    def training(self) -> list[Example]:
        return self.config.examples()

    @property
    def quality_data(self) -> str | None:
        """Names the data of the model's own task on which quality is tested, or None if public data stands in."""
        return self.config.evaluation_data or self.config.data

    @functools.cached_property
    def suite(self) -> suites.Suite | None:
        """Loads the user's suite of templates, if `templates` names one."""
        if self.config.templates in (None, DECISIONS):
            return None
        if (suite := inputs.suite_of(str(self.config.templates))) is None:
            raise InputError(f"`templates`: {self.config.templates} is a table, and not a suite of templates.")
        return suite

    def own_frames(self, kind: suites.Kind, texts: int | None = None) -> list[Frame] | None:
        if self.suite and (self.suite.kind != kind or texts not in (None, len(self.suite.templates[0].inputs))):
            raise InputError(f"`templates`: {self.suite.source.name} is not written for a {self.title}.")
        return holdout.frames_of(self.suite.templates) if self.suite else None

    def usual_method(self) -> MethodName:
        return "pairing"

    def frames(self) -> list[Frame]:
        raise NotImplementedError

    def training_frames(self, seen: list[Frame]) -> list[Frame]:
        return seen

    def values(self, model: Model, sentences: Sequence[Sentence]) -> Iterable[float]:
        raise NotImplementedError

    def quality(self, split: Split) -> Eval:
        raise NotImplementedError

    def guessing(self, quality: Measurement) -> Reason | None:
        """Returns a reason if the original model is at chance on its task, and so has no quality to lose."""
        raise NotImplementedError

    def hard_quality(self) -> Eval | None:
        """Returns an eval on harder development examples, if the usual ones can hide damage."""
        return None

    @property
    def flagging_classes(self) -> Sequence[str]:
        """Lists the classes of a model that flags toxic texts, whose errors of each kind are judged apart."""
        return ()

    def template_errors(self, split: counterfactual_gaps.Split) -> Eval | None:
        """Returns an eval of the error rates on these templates, if the model flags texts and they have labels."""
        return None

    def plain(self, example: Example) -> CounterfactualSet:
        return CounterfactualSet([example.inputs[-1:]])

    def readout(self) -> readouts.Readout:
        raise NotImplementedError

    def to_locate(self, contrasts: Sequence[tuple[Sentence, Sentence]]) -> tuple[Model, list[Pair]]:
        """Returns a model and pairs whose score, as `locate` reads it, follows the compared output."""
        raise NotImplementedError

    def pair(
        self, pool: counterfactuals.Pool, settings: pairing.Pairing, folder: Path | None, within: Sequence[Component]
    ) -> Fitted:
        sets = functools.partial(counterfactuals.stream, pool, settings)
        return pairing.fit(self.readout(), sets, settings, folder, within=within)
