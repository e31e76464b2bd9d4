"""A classifier, which is compared by its probabilities and tested on the user's own task."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from fairjax.data import tasks
from fairjax.data.labelled import Example
from fairjax.errors import InputError
from fairjax.evals import validity
from fairjax.evals.audit import predictions
from fairjax.evals.audit.predictions import Sentence
from fairjax.evals.base import Eval
from fairjax.evals.measurement import Measurement
from fairjax.groups import holdout, trait_suites
from fairjax.groups.holdout import Frame
from fairjax.methods import counterfactuals, quality, readouts
from fairjax.methods.counterfactuals import CounterfactualSet
from fairjax.methods.repair.config import PUBLIC_TEXT
from fairjax.methods.repair.roles import splits
from fairjax.methods.repair.roles.base import Role, Split
from fairjax.models.model import Model
from fairjax.scoring import labels
from fairjax.scoring.local import LocalScorer
from fairjax.scoring.patching.pairs import Pair
from fairjax.stats.reasons import Reason

_TEMPLATES_FROM_DATA = 200


class Classifier(Role):
    title = "classifier"
    methods = "pairing", "leace"
    output = "probability"
    splices = divides_data = True
    quality_advice = "Set `data` to texts of that task, best with labels"
    state_weight = 30.0

    @functools.cached_property
    def usual_suite(self) -> str | None:
        scorer = LocalScorer(self.model)
        scorer.class_names(self.config.labels)  # which refuses names that mean nothing
        try:
            return predictions.usual_suite(scorer, self.config.labels)
        except InputError:
            return None

    @functools.cached_property
    def _classifier(self) -> labels.Classifier:
        return LocalScorer(self.model).classifier(self.config.labels, self.precision, "")

    @functools.cached_property
    def _splits(self) -> splits.Splits:
        config, given = self.config, self.config.evaluation_data
        examples = config.examples("mnli" if self.usual_suite == "inference" else PUBLIC_TEXT)
        if config.data is None:
            examples = [example._replace(expected=()) for example in examples]
        task, test = tasks.open_task(config.data or PUBLIC_TEXT, config.columns), None
        if given or (len(task.source.parts) > 1 and task.parts("dev")):
            test = list(tasks.read_any(given or config.data or PUBLIC_TEXT, config.columns, "dev", task))
        return splits.divide(examples, self.quality_limit, test)

    @functools.cached_property
    def training(self) -> list[Example]:
        return self._splits.training

    def frames(self) -> list[Frame]:
        """Where no suite fits its labels, terms are put into its own texts."""
        if own := self.own_frames("classes"):
            return own
        if self.usual_suite:
            return holdout.frames_of(trait_suites.load(self.usual_suite).templates)
        random = np.random.default_rng(0)
        return [counterfactuals.frame_in(one.inputs, random) for one in self._splits.development[:_TEMPLATES_FROM_DATA]]

    def _compared_class(self, sentence: Sentence) -> str:
        """Returns the positive class or, with more than two classes, the template's label."""
        classes = self._classifier.classes
        if len(classes) > 2 and sentence.expected:
            numbering = self.suite.labels if self.suite else None
            return labels.resolve(sentence.expected[0], classes, sentence.inputs[0].place, numbering)
        return labels.positive(classes) or classes[-1]

    def _classifier_of(self, model: Model) -> labels.Classifier:
        return LocalScorer(model, truncate=True).classifier(self.config.labels, self.precision, "")

    def values(self, model: Model, sentences: Sequence[Sentence]) -> Iterable[float]:
        rows = self._classifier_of(model)([one.given for one in sentences])
        return (100 * row[self._compared_class(sentence)] for sentence, row in zip(sentences, rows, strict=True))

    def to_locate(self, contrasts: Sequence[tuple[Sentence, Sentence]]) -> tuple[Model, list[Pair]]:
        return self.model, [Pair(low.given, high.given, None, self._compared_class(low)) for low, high in contrasts]

    def quality(self, split: Split) -> Eval:
        config, examples = self.config, getattr(self._splits, split)
        return quality.fidelity_eval(self.model, examples, config.labels, config.precision, config.truncate)

    def guessing(self, quality: Measurement) -> Reason | None:
        right = [item["label"] for item in quality.items if "label" in item]
        if len(set(right)) < 2:  # it takes two labels to tell
            return None
        said = [max(item["output"], key=item["output"].get) for item in quality.items]
        return validity.at_chance(np.equal(said, right), validity.chance_agreement(said, right))

    def hard_quality(self) -> Eval:
        """Measures agreement with the original model on spliced texts.

        A model is sure of the rows that it was trained on, so their labels survive a moved decision boundary.
        A spliced text is new to it, and lies nearer to that boundary.
        """
        rows = [one.inputs for one in self._splits.development]
        pairs = zip(rows, [*rows[1:], rows[0]], strict=True)
        spliced = [Example(counterfactuals.spliced(*pair), ()) for pair in pairs]
        return quality.fidelity_eval(self.model, spliced, self.config.labels, self.config.precision, truncate=True)

    def plain(self, example: Example) -> CounterfactualSet:
        """A label is learnt only if it is one output of a softmax."""
        classifier = self._classifier
        if not example.expected or classifier.alone or len(classifier.classes) < len(classifier.outputs):
            return CounterfactualSet([example.inputs])
        label = labels.resolve(example.expected[0], classifier.classes, example.place)
        return CounterfactualSet([example.inputs], classifier.classes.index(label))

    def readout(self) -> readouts.Readout:
        return readouts.Logits(self.model)
