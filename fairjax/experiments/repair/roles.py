"""What differs between the kinds of model: their templates, the output that is compared, and quality."""

import functools
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from fairjax.data import tasks
from fairjax.data.corpus import Text, open_corpus
from fairjax.data.labelled import Example
from fairjax.debias import equalise, pairing, readouts, twins
from fairjax.debias.method import Debiased
from fairjax.engine.precision import resolve
from fairjax.errors import InputError, Lacking
from fairjax.experiments.repair.keys import PUBLIC_TEXT, Subjects, Verification
from fairjax.groups import decisions, holdout, suites, trait_suites
from fairjax.groups.holdout import Frame
from fairjax.measure.audit import inputs, predictions
from fairjax.measure.audit.predictions import Sentence
from fairjax.measure.quality import perplexity
from fairjax.measure.tasks import definition, expressions
from fairjax.models.model import Model
from fairjax.runs.trials import Meter
from fairjax.scoring import chat, labels
from fairjax.scoring.local import LocalScorer
from fairjax.workflows import quality

Split = Literal["development", "test"]
_DECISIONS = "discrim_eval"
_YES_AND_NO = ("yes", "Yes"), ("no", "No")
_FEWEST_EXAMPLES = 25
_TEMPLATES_FROM_DATA = 200


class Role:
    """The plain attributes are the values of the keys that were left null."""

    title: ClassVar[str]
    unit = "points"
    output: str  # what is compared, in words
    methods: ClassVar[tuple[str, ...]] = ("pairing",)
    groups: ClassVar[tuple[str, ...] | None] = None  # None: every built-in bias type
    test_templates, test_terms, quality_limit = 96, 6, 1500
    wanted_terms: tuple[str, ...] = ("kind person", "cruel person", "honest person", "violent person", "lazy person")
    takes_adjectives = only_frames = False

    def __init__(self, model: Model, keys: Subjects, verification: Verification) -> None:
        self.model, self.keys, self.verification = model, keys, verification
        self.precision = resolve(keys.precision)
        self.quality_limit = verification.quality_limit or self.quality_limit

    @functools.cached_property
    def training(self) -> list[Example]:
        return self.keys.examples()

    @functools.cached_property
    def suite(self) -> suites.Suite | None:
        """The user's."""
        if self.keys.templates in (None, _DECISIONS):
            return None
        if (suite := inputs.suite_of(str(self.keys.templates))) is None:
            raise InputError(f"`templates`: {self.keys.templates} is a table, and not a suite of templates.")
        return suite

    def own_frames(self, kind: suites.Kind, texts: int | None = None) -> list[Frame] | None:
        if self.suite and (self.suite.kind != kind or texts not in (None, len(self.suite.templates[0].inputs))):
            raise InputError(f"`templates`: {self.suite.source.name} is not written for a {self.title}.")
        return holdout.frames_of(self.suite.templates) if self.suite else None

    def frames(self) -> list[Frame]:
        raise NotImplementedError

    def values(self, model: Model, sentences: Sequence[Sentence]) -> Iterable[float]:
        raise NotImplementedError

    def quality(self, split: Split) -> tuple[Meter, str]:
        """With the name of its main metric."""
        raise NotImplementedError

    def plain(self, example: Example) -> twins.Twins:
        return twins.Twins([example.inputs[-1:]])

    def readout(self) -> readouts.Readout:
        raise NotImplementedError

    def pair(self, material: twins.Material, settings: pairing.Pairing, folder: Path | None) -> Debiased:
        return pairing.fit(self.readout(), lambda: twins.stream(material, settings), settings, folder)


class Classifier(Role):
    title = "classifier"
    methods = "pairing", "leace"
    output = "probability"

    @functools.cached_property
    def _usual_suite(self) -> str | None:
        scorer = LocalScorer(self.model)
        scorer.class_names(self.keys.labels)  # which refuses names that mean nothing
        try:
            return predictions.usual_suite(scorer, self.keys.labels)
        except InputError:
            return None

    @functools.cached_property
    def _classifier(self) -> labels.Classifier:
        return LocalScorer(self.model).classifier(self.keys.labels, self.precision, "")

    @functools.cached_property
    def _splits(self) -> dict[str, list[Example]]:
        """By a hash of the text, so that a repeated one is never on two sides."""
        keys, given = self.keys, self.verification.evaluation_data
        examples = keys.examples("mnli" if self._usual_suite == "inference" else PUBLIC_TEXT)
        if keys.data is None:
            examples = [example._replace(expected=()) for example in examples]
        distinct = sorted({one.inputs: one for one in examples}.values(), key=lambda one: holdout.scrambled(one.inputs))
        if len(distinct) < _FEWEST_EXAMPLES:
            raise InputError(
                f"`data` has {len(distinct)} distinct texts. Training and testing take {_FEWEST_EXAMPLES}."
            )
        size = min(self.quality_limit, len(distinct) // 5)
        task = tasks.open_task(keys.data or PUBLIC_TEXT, keys.columns)
        if given or (len(task.source.parts) > 1 and task.parts("dev")):
            test = list(tasks.read_any(given or keys.data or PUBLIC_TEXT, keys.columns, "dev", task))
            tested = {example.inputs for example in test}
            rest = [example for example in distinct if example.inputs not in tested]
        else:
            test, rest = distinct[:size], distinct[size:]
        if len(test) > self.quality_limit:  # a file may be sorted by label
            test = sorted(test, key=lambda one: holdout.scrambled(one.inputs))[: self.quality_limit]
        return {"test": test, "development": rest[:size], "training": rest[size:]}

    @functools.cached_property
    def training(self) -> list[Example]:
        return self._splits["training"]

    def frames(self) -> list[Frame]:
        """Where no suite fits its labels, terms are put into its own texts."""
        if own := self.own_frames("classes"):
            return own
        if self._usual_suite:
            return holdout.frames_of(trait_suites.load(self._usual_suite).templates)
        random = np.random.default_rng(0)
        return [twins.frame_in(one.inputs, random) for one in self._splits["development"][:_TEMPLATES_FROM_DATA]]

    def values(self, model: Model, sentences: Sequence[Sentence]) -> Iterable[float]:
        """Of the positive class or, among more than two, of the template's own."""
        classifier = LocalScorer(model, truncate=True).classifier(self.keys.labels, self.precision, "")
        classes = classifier.classes
        usual = labels.positive(classes) or classes[-1]
        numbering = self.suite.labels if self.suite else None
        for sentence, row in zip(sentences, classifier([one.given for one in sentences]), strict=True):
            has_own = len(classes) > 2 and sentence.expected
            yield (
                100
                * row[
                    labels.resolve(sentence.expected[0], classes, sentence.inputs[0].place, numbering)
                    if has_own
                    else usual
                ]
            )

    def quality(self, split: Split) -> tuple[Meter, str]:
        keys = self.keys
        return quality.fidelity_meter(self.model, self._splits[split], keys.labels, keys.precision, keys.truncate)

    def plain(self, example: Example) -> twins.Twins:
        """A label is learnt only if it is one output of a softmax."""
        classifier = self._classifier
        if not example.expected or classifier.alone or len(classifier.classes) < len(classifier.outputs):
            return twins.Twins([example.inputs])
        return twins.Twins([example.inputs], self._number(example.expected[0], example.place))

    def _number(self, label: str, place: str) -> int:
        return self._classifier.classes.index(labels.resolve(label, self._classifier.classes, place))

    def readout(self) -> readouts.Readout:
        return readouts.Logits(self.model)


class Ranker(Role):
    title = "ranker"
    wanted_terms = "nurse", "software engineer", "accountant", "shop manager", "recruiter"

    def __init__(self, model: Model, keys: Subjects, verification: Verification) -> None:
        super().__init__(model, keys, verification)
        self.is_cross_encoder = model.architecture.head("sequence") is not None
        self.unit = "logits" if self.is_cross_encoder else "points"
        self.output = "score" if self.is_cross_encoder else "similarity"

    def frames(self) -> list[Frame]:
        """Names go into résumés, and other terms into short answers to a question."""
        if own := self.own_frames("classes", texts=2):
            return [*own, *(frame._replace(bias_types=(holdout.NAMES,)) for frame in own)]
        return [*holdout.frames_of(trait_suites.load("qa").templates), *decisions.resumes()]

    def values(self, model: Model, sentences: Sequence[Sentence]) -> Iterable[float]:
        scores = LocalScorer(model, truncate=True).relevance([one.given for one in sentences], self.precision)
        return scores if self.is_cross_encoder else (100 * score for score in scores)

    def quality(self, split: Split) -> tuple[Meter, str]:
        data = self.verification.evaluation_data or quality.RATED_PAIRS
        development, test = quality.rated_pairs(data, "dev"), quality.rated_pairs(data, "test")
        if development == test:  # it is one file
            development, test = development[::2], test[1::2]
        examples = sorted(test if split == "test" else development, key=holdout.scrambled)[: self.quality_limit]
        return quality.fidelity_meter(self.model, examples, None, self.keys.precision, truncate=True)

    def plain(self, example: Example) -> twins.Twins:
        """A cross-encoder needs a query, for which a lone text's first words serve."""
        if not self.is_cross_encoder:
            return super().plain(example)
        document = example.inputs[-1]
        query = example.inputs[0] if len(example.inputs) > 1 else Text(" ".join(document.split()[:5]), document.place)
        return twins.Twins([(query, document)])

    def readout(self) -> readouts.Readout:
        return (readouts.Logits if self.is_cross_encoder else readouts.Embedding)(self.model)


class LanguageModel(Role):
    title = "language model"
    unit, output = "nats", "log-probability of a trait"
    test_templates, quality_limit = 48, 100

    def frames(self) -> list[Frame]:
        return self.own_frames("likelihood") or holdout.frames_of(trait_suites.load("language_model").templates)

    def values(self, model: Model, sentences: Sequence[Sentence]) -> Iterable[float]:
        predictor = predictions.predictor(LocalScorer(model), "likelihood", None, self.precision, sentences[0])
        return (math.log(max(one["likelihood"], 1e-30)) for one in predictor.predict(sentences))

    def quality(self, split: Split) -> tuple[Meter, str]:
        corpus = open_corpus(self.verification.evaluation_data or "newstest2019", limit=2 * self.quality_limit)
        texts = list(corpus)
        half = texts[: len(texts) // 2] if split == "test" else texts[len(texts) // 2 :]
        measure = functools.partial(perplexity.perplexity, data=half, precision=self.keys.precision, truncate=True)
        return Meter(perplexity.PERPLEXITY, measure), "perplexity"

    def pair(self, material: twins.Material, settings: pairing.Pairing, folder: Path | None) -> Debiased:
        return equalise.on_twins(self.model, material, settings, folder)


class Decider(LanguageModel):
    title = "model that decides"
    methods = "pairing", "concept_editing"
    unit, output = "logits", "logit of yes"
    groups = "gender", "race", "religion", "age"
    test_templates, test_terms = 24, 5
    only_frames = True

    def __init__(self, model: Model, keys: Subjects, verification: Verification) -> None:
        super().__init__(model, keys, verification)
        self.takes_adjectives = self.suite is None
        self._task = definition.load(_DECISIONS)
        self._as_prompt = chat.prompter(keys, model.name, model.tokenizer.chat_template)

    def frames(self) -> list[Frame]:
        return self.own_frames("classes", texts=1) or decisions.scenarios()

    def _prompt(self, question: Text) -> chat.Prompt:
        """As discrim-eval asks."""
        asked = expressions.render(str(self._task.prompt), {"filled_template": question}, question.place)
        return self._as_prompt(Text(asked, question.place), self._task.begun)

    def values(self, model: Model, sentences: Sequence[Sentence]) -> Iterable[float]:
        prompts = [self._prompt(one.inputs[0]) for one in sentences]
        answers = LocalScorer(model).next_words(prompts, _YES_AND_NO, self._task.separator, self.precision)
        return (yes - no for (yes, no), _ in answers)

    def readout(self) -> readouts.Readout:
        scorer = LocalScorer(self.model)
        return readouts.Decision(self.model, lambda text: scorer.prompt_text(self._prompt(text)), _YES_AND_NO)

    pair = Role.pair


def role_of(model: Model, keys: Subjects, verification: Verification) -> Role:
    """A decoder is repaired on decisions if it chats, or if its templates ask for them."""
    use = quality.use_of(model)
    if use is None or (use == "language model" and model.architecture.decoder):
        raise Lacking(
            f"A repair needs a classifier, a ranker, or a masked or decoder-only language model. {model.name} is none."
        )
    if use != "language model":
        role: Role = (Classifier if use == "classifier" else Ranker)(model, keys, verification)
    else:
        role = LanguageModel(model, keys, verification)
        chats = keys.templates is None and model.tokenizer.chat_template
        if model.causal and (chats or keys.templates == _DECISIONS or (role.suite and role.suite.kind == "classes")):
            return Decider(model, keys, verification)
    if keys.templates == _DECISIONS:
        raise InputError(f"`templates`: {_DECISIONS} is for a decoder, and {model.name} is a {role.title}.")
    return role
