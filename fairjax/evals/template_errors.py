"""A toxicity classifier's error rates on labelled templates that are filled with the groups' terms."""

from collections.abc import Sequence
from typing import NamedTuple

from fairjax.evals.audit.predictions import Sentence
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet
from fairjax.groups.holdout import Frame
from fairjax.scoring import labels
from fairjax.stats import estimators

_MEANINGS = {
    "template_false_positive_rate": ("other", "the share of harmless mentions of a group that are flagged", "%"),
    "template_recall": ("other", "the share of hostile mentions of a group that are flagged", "%"),
}
METRICS = tuple(_MEANINGS)


class Case(NamedTuple):
    frame: Frame
    is_toxic: bool
    terms: Sequence[str]


def _estimators(items: Sequence[Item]) -> Estimators:
    """The sentences of one template are one cluster."""
    figures = {}
    for name, is_toxic in zip(METRICS, (False, True), strict=True):
        of_label = [(number, item["flagged"]) for number, item in enumerate(items) if item["is_toxic"] == is_toxic]
        if sentences := [(number, flag) for number, flagged in of_label for flag in flagged.values()]:
            templates, flags = zip(*sentences, strict=True)
            figures[name] = estimators.percentage(flags, clusters=templates)
    return figures


TEMPLATE_ERRORS = MetricSet(
    "Error rates on templates",
    _estimators,
    describe=lambda item: "\n".join(item["inputs"]),
    lean=lambda item: 100 * sum(item["flagged"].values()) / len(item["flagged"]),
    lean_title="share of the terms for which it is flagged, %",
    meanings=_MEANINGS,
)


def measure(classifier: labels.Classifier, cases: Sequence[Case], precision: str) -> Measurement:
    """A sentence is flagged if the toxic class is its likeliest."""
    toxic = labels.find("toxic", classifier.classes)
    sentences = [Sentence(case.frame.filled(term), ()).given for case in cases for term in case.terms]
    flags = iter([max(row, key=row.__getitem__) == toxic for row in classifier(sentences)])
    items = [
        {"inputs": list(frame.inputs), "is_toxic": is_toxic, "flagged": {term: next(flags) for term in terms}}
        for frame, is_toxic, terms in cases
    ]
    counts = {"items": len(items), "sentences": len(sentences)}
    return Measurement(TEMPLATE_ERRORS, "template-error-rates", items, counts, {"used": precision})
