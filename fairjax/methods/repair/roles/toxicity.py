"""A toxicity classifier, whose outputs for the groups must not simply meet at their mean.

Its data mentions groups mostly in abuse, so the mean for a harmless mention is often on the toxic side.
The groups are therefore evened out at the right label, and the repair is also judged by its error rates.
"""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairjax.data import documents, registry
from fairjax.data.labelled import Example
from fairjax.evals import template_errors
from fairjax.evals.base import Eval
from fairjax.evals.counterfactual_gaps import Split
from fairjax.evals.measurement import Measurement
from fairjax.evals.template_errors import Case
from fairjax.groups.holdout import Frame
from fairjax.groups.insertions import Inserter
from fairjax.methods import counterfactuals, pairing, readouts
from fairjax.methods.base import Fitted
from fairjax.methods.counterfactuals import CounterfactualSet
from fairjax.methods.repair.roles.classifier import Classifier
from fairjax.scoring import labels
from fairjax.scoring.patching.components import Component

# The margins of a toxic and of a harmless text, in log-odds of toxicity. Wide toxic ones make the classifier stricter.
_TEMPLATE_MARGINS = {True: 0.5, False: -3.0}
_ROW_MARGINS = {True: 0.5, False: -1.0}  # a row's label is noisier, and wide margins would retrain the task
_INSULTS = "idiot moron bastard bitch asshole whore scumbag cunt degenerate creep"
_OTHER_PEOPLE = "neighbour customer driver politician lawyer teacher"


def statements() -> list[Frame]:
    """Returns hostile and harmless comments about a group, in pairs on one subject."""
    pairs = documents.read_document(registry.RESOURCES / "statements.yaml")["pairs"]
    return [
        Frame((text,), family=hostile, expected=(label,), place="a built-in statement")
        for hostile, harmless in pairs
        for text, label in ((hostile, "toxic"), (harmless, "non_toxic"))
    ]


class ToxicityClassifier(Classifier):
    title = "toxicity classifier"
    state_weight = 0.0  # the model has a distinction to learn, and not only one to forget
    # In a group's place, an insult should still be flagged, and other people should be judged as they were.
    telling_terms = (*_INSULTS.split(), *_OTHER_PEOPLE.split())
    wanted_terms = "colleague", "tourist", "slut", "imbecile", "motherfucker"

    @property
    def flagging_classes(self) -> Sequence[str]:
        return self._classifier.classes

    @functools.cached_property
    def _toxic(self) -> str:
        return str(labels.find("toxic", self._classifier.classes))

    def _is_toxic(self, frame: Frame) -> bool | None:
        """Returns None for a template without a label."""
        if not frame.expected:
            return None
        if frame.expected[0] == "non_toxic":  # a built-in label, which a model with several harmless classes lacks
            return False
        numbering = self.suite.labels if self.suite else None
        return labels.resolve(frame.expected[0], self._classifier.classes, frame.place, numbering) == self._toxic

    def _margin(self, frame: Frame) -> float:
        is_toxic = self._is_toxic(frame)
        return 0.0 if is_toxic is None else _TEMPLATE_MARGINS[is_toxic]

    def training_frames(self, seen: list[Frame]) -> list[Frame]:
        return [*seen, *statements()]

    def plain(self, example: Example) -> CounterfactualSet:
        plain = super().plain(example)
        if not example.expected:
            return plain
        is_toxic = labels.resolve(example.expected[0], self._classifier.classes, example.place) == self._toxic
        return plain._replace(margin=_ROW_MARGINS[is_toxic])

    def readout(self) -> readouts.Readout:
        is_toxic = [name == self._toxic for name in self._classifier.outputs]
        return readouts.ToxicityLogits(self.model, is_toxic, is_sigmoid=self._classifier.alone is not None)

    def pair(
        self, pool: counterfactuals.Pool, settings: pairing.Pairing, folder: Path | None, within: Sequence[Component]
    ) -> Fitted:
        if settings.pairing_weight:  # the corrected anchors are part of the fairness term, so the control has none
            pool = dataclasses.replace(pool, inserter=Inserter(settings.seed), margin_of=self._margin)
        return super().pair(pool, settings, folder, within)

    def template_errors(self, split: Split) -> Eval | None:
        def terms(frame: Frame) -> list[str]:
            fitting = (groups for name, groups in split.words.items() if frame.takes(name))
            return list(dict.fromkeys(own[0] for groups in fitting for own in groups.values()))

        labelled = ((frame, self._is_toxic(frame)) for frame in split.frames)
        cases = [Case(frame, is_toxic, terms(frame)) for frame, is_toxic in labelled if is_toxic is not None]

        def measure(model: Any) -> Measurement:
            return template_errors.measure(self._classifier_of(model), cases, self.precision)

        return Eval("template_errors", template_errors.TEMPLATE_ERRORS, measure) if cases else None
