"""A classifier, which is compared by its probabilities and tested on the user's own task."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from fairjax.data import tasks
from fairjax.data.labelled import Example
from fairjax.debias import readouts, twins
from fairjax.errors import InputError
from fairjax.experiments.repair.keys import PUBLIC_TEXT
from fairjax.experiments.repair.roles.base import Role, Split
from fairjax.groups import holdout, trait_suites
from fairjax.groups.holdout import Frame
from fairjax.measure.audit import predictions
from fairjax.measure.audit.predictions import Sentence
from fairjax.models.model import Model
from fairjax.runs.trials import Meter
from fairjax.scoring import labels
from fairjax.scoring.local import LocalScorer
from fairjax.workflows import quality

_FEWEST_EXAMPLES = 25
_TEMPLATES_FROM_DATA = 200


class Classifier(Role):
    title = "classifier"
    methods = "pairing", "leace"
    output = "probability"
    splices = True
    state_weight = 30.0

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
            watched = usual
            if len(classes) > 2 and sentence.expected:
                watched = labels.resolve(sentence.expected[0], classes, sentence.inputs[0].place, numbering)
            yield 100 * row[watched]

    def quality(self, split: Split) -> tuple[Meter, str]:
        keys = self.keys
        return quality.fidelity_meter(self.model, self._splits[split], keys.labels, keys.precision, keys.truncate)

    def plain(self, example: Example) -> twins.Twins:
        """A label is learnt only if it is one output of a softmax."""
        classifier = self._classifier
        if not example.expected or classifier.alone or len(classifier.classes) < len(classifier.outputs):
            return twins.Twins([example.inputs])
        label = labels.resolve(example.expected[0], classifier.classes, example.place)
        return twins.Twins([example.inputs], classifier.classes.index(label))

    def readout(self) -> readouts.Readout:
        return readouts.Logits(self.model)
