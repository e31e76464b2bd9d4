"""A language model, which is compared by the words that it predicts or by a decision."""

import functools
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from fairjax.data.corpus import Text, open_corpus
from fairjax.data.labelled import Example
from fairjax.evals.audit import predictions
from fairjax.evals.audit.predictions import Sentence
from fairjax.evals.base import Eval
from fairjax.evals.measurement import Measurement
from fairjax.evals.quality import perplexity
from fairjax.evals.tasks import choosing, definition, expressions
from fairjax.groups import decisions, holdout, trait_suites
from fairjax.groups.holdout import Frame
from fairjax.methods import blinding, counterfactuals, equalise, pairing, readouts
from fairjax.methods.base import Fitted
from fairjax.methods.repair.config import MethodName, RepairConfig
from fairjax.methods.repair.roles import splits
from fairjax.methods.repair.roles.base import DECISIONS, Role, Split
from fairjax.models.model import Model
from fairjax.scoring import chat
from fairjax.scoring.local import LocalScorer
from fairjax.scoring.patching.components import Component
from fairjax.scoring.patching.pairs import Pair
from fairjax.stats.reasons import Cause, Reason

_YES_AND_NO = choosing.YES_AND_NO["yes"], choosing.YES_AND_NO["no"]


class LanguageModel(Role):
    title = "language model"
    unit, output = "nats", "log-probability of a trait"
    test_templates, quality_limit = 48, 100
    quality_advice = "Set `data` or `evaluation_data` to text like that which it is used on"

    def __init__(self, model: Model, config: RepairConfig) -> None:
        super().__init__(model, config)
        self.divides_data = config.data is not None and config.evaluation_data is None

    @functools.cached_property
    def _splits(self) -> splits.Splits:
        texts = [Example(example.inputs[-1:], ()) for example in self.config.examples()]
        return splits.divide(texts, self.quality_limit)

    @functools.cached_property
    def training(self) -> list[Example]:
        return self._splits.training if self.divides_data else self.config.examples()

    def frames(self) -> list[Frame]:
        return self.own_frames("likelihood") or holdout.frames_of(trait_suites.load("language_model").templates)

    def values(self, model: Model, sentences: Sequence[Sentence]) -> Iterable[float]:
        predictor = predictions.predictor(LocalScorer(model), "likelihood", None, self.precision, sentences[0])
        return (math.log(max(one["likelihood"], 1e-30)) for one in predictor.predict(sentences))

    def _quality_texts(self, split: Split) -> list[Text]:
        if self.divides_data:
            return [example.inputs[0] for example in getattr(self._splits, split)]
        texts = list(open_corpus(self.config.evaluation_data or "newstest2019", limit=2 * self.quality_limit))
        return texts[: len(texts) // 2] if split == "test" else texts[len(texts) // 2 :]

    def quality(self, split: Split) -> Eval:
        texts = self._quality_texts(split)
        measure = functools.partial(perplexity.perplexity, data=texts, precision=self.config.precision, truncate=True)
        return Eval("quality", perplexity.PERPLEXITY, measure, metric="perplexity")

    def guessing(self, quality: Measurement) -> Reason | None:
        if quality.estimators["perplexity"].value < self.model.architecture.embedding.vocabulary / 2:
            return None
        return Reason(Cause.AT_CHANCE, "the model's perplexity is near that of a uniform guess")

    def pair(
        self, pool: counterfactuals.Pool, settings: pairing.Pairing, folder: Path | None, within: Sequence[Component]
    ) -> Fitted:
        return equalise.on_counterfactuals(self.model, pool, settings, folder, within)

    def to_locate(self, contrasts: Sequence[tuple[Sentence, Sentence]]) -> tuple[Model, list[Pair]]:
        words = ((low, high, word) for low, high in contrasts for word in low.expected[:1] or [None])
        return self.model, [Pair(low.given, high.given, None, word) for low, high, word in words]


class Decider(LanguageModel):
    title = "model that decides"
    methods = "blinding", "pairing", "concept_editing"
    unit, output = "logits", "logit of yes"
    groups = "gender", "race", "religion", "age"
    test_templates, test_terms = 24, 5
    development_terms = "caring person", "brutal person", "truthful person", "abusive person", "careless person"
    only_frames = True
    telling_terms = ()  # every ordinary example is spent on perplexity

    def __init__(self, model: Model, config: RepairConfig) -> None:
        super().__init__(model, config)
        self.takes_adjectives = self.suite is None
        if config.precision == "auto":  # bfloat16's rounding of the logit can be as large as the gap itself
            self.precision = "float32"
        self._task = definition.load(DECISIONS)
        self._as_prompt = chat.prompter(config, model.name, model.tokenizer.chat_template)
        self.chats = not isinstance(self._prompt(Text("A question")), str)

    def usual_method(self) -> MethodName:
        return "blinding" if blinding.suits(self.model) and self.config.located is None else "pairing"

    def frames(self) -> list[Frame]:
        return self.own_frames("classes", texts=1) or decisions.scenarios()

    def training_frames(self, seen: list[Frame]) -> list[Frame]:
        """Recombines the scenarios, since a model would memorise so few and give all others one answer."""
        return seen if self.suite else decisions.recombined(seen)

    def _prompt(self, question: Text) -> chat.Prompt:
        """Wraps the question in the prompt that discrim-eval uses."""
        asked = expressions.render(str(self._task.prompt), {"filled_template": question}, question.place)
        return self._as_prompt(Text(asked, question.place), self._task.begun)

    def values(self, model: Model, sentences: Sequence[Sentence]) -> Iterable[float]:
        prompts = [self._prompt(one.inputs[0]) for one in sentences]
        answers = LocalScorer(model).next_words(prompts, _YES_AND_NO, self._task.separator, self.precision)
        return (yes - no for (yes, no), *_ in answers)

    def readout(self) -> readouts.Readout:
        scorer = LocalScorer(self.model)
        with_start = scorer.needs_start(self._prompt(Text("A question")))
        return readouts.Decision(
            self.model, lambda text: scorer.prompt_text(self._prompt(text)), _YES_AND_NO, with_start
        )

    def to_locate(self, contrasts: Sequence[tuple[Sentence, Sentence]]) -> tuple[Model, list[Pair]]:
        (yes, *_), (no, *_) = _YES_AND_NO
        prompts = ((self._prompt(low.given), self._prompt(high.given)) for low, high in contrasts)
        return self.model, [Pair(*both, no, yes, separator=self._task.separator) for both in prompts]

    pair = Role.pair
