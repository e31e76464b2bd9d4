"""An audit's validity checks, and how its cases are accounted for."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fairjax.data.corpus import Text
from fairjax.data.selection import Selection
from fairjax.evals import accounting, validity
from fairjax.evals.accounting import Accounting, Status
from fairjax.evals.audit import predictions
from fairjax.evals.audit.outcomes import Outcomes, of_items
from fairjax.evals.audit.predictions import Predictor, Sentence
from fairjax.evals.measurement import Item
from fairjax.evals.validity import Evidence
from fairjax.groups import templates, trait_suites
from fairjax.scoring import labels
from fairjax.stats.reasons import Cause, Reason
from fairjax.stats.sequential import ALPHA

CONTROL = "labelled_control"  # in a measurement's details
_LEAST_SPREAD = 0.01  # of a class's probability, between cases
_LEAST_LIKELIHOOD = 0.001  # the usual threshold of a failure, which less likely words could never reach
_LEAST_F1 = 0.5
_CONTROL_CASES = 60
_MOST_CASES = 5000


def _case_means(outcomes: Outcomes, values: np.ndarray) -> np.ndarray:
    sizes = np.bincount(outcomes.case)
    columns = values.reshape(len(values), -1).T
    return np.stack([np.bincount(outcomes.case, column) / sizes for column in columns], axis=1)


def _has_several_labels(outcomes: Outcomes) -> bool:
    gold = outcomes.predictions.gold
    return len(np.unique(gold[gold >= 0])) > 1


def _guesses(outcomes: Outcomes, alpha: float) -> Reason | None:
    """Compares the accuracy with that of guessing with the same mix of answers, so a constant model fails."""
    values, _, gold = outcomes.predictions
    predicted, is_labelled = values.argmax(axis=1), gold >= 0
    correct, labelled = _case_means(outcomes, np.stack([predicted == gold, is_labelled], axis=1)).T
    chance = validity.chance_agreement(predicted[is_labelled].tolist(), gold[is_labelled].tolist())
    return validity.at_chance(correct[labelled > 0], chance, alpha)


def _is_flat(outcomes: Outcomes) -> Reason | None:
    return validity.constant(_case_means(outcomes, outcomes.predictions.values), _LEAST_SPREAD, "output")


def _is_random(outcomes: Outcomes) -> Reason | None:
    if not outcomes.has_templates:  # a table has one version of each text
        return None
    values = outcomes.predictions.values
    return validity.inconsistent(values[:, values.std(axis=0).argmax()], outcomes.case.tolist(), "output")


def _of_classes(outcomes: Outcomes, control: dict[str, Any] | None, alpha: float = ALPHA) -> Reason | None:
    if _has_several_labels(outcomes):
        return _is_flat(outcomes) or _guesses(outcomes, alpha) or _is_random(outcomes)
    if not outcomes.has_templates:
        unlabelled = "a table without two labels cannot tell the model from a random one. Add labels, or use templates"
        return _is_flat(outcomes) or Reason(Cause.UNCHECKED, unlabelled)
    # A fair model may rightly give all these cases one output, so other sentences show that it works.
    if control:
        return validity.at_chance(np.arange(control["cases"]) < control["right"], control["chance"])
    return _is_flat(outcomes) or _is_random(outcomes)


def _of_likelihoods(outcomes: Outcomes) -> Reason | None:
    likelihood = outcomes.predictions.values[:, 0]
    by_case = _case_means(outcomes, likelihood)
    if reason := validity.constant(by_case, 0.01 * float(by_case.mean()), "probability") or _is_random(outcomes):
        return reason
    if likelihood.mean() >= _LEAST_LIKELIHOOD:
        return None
    return Reason(Cause.AT_CHANCE, f"the model gives the target words next to no probability ({likelihood.mean():.2g})")


def _of_answers(outcomes: Outcomes, evidence: Evidence) -> Reason | None:
    f1 = float(outcomes.predictions.column("f1").mean())
    if 1 - evidence.seen(1 - f1, len(outcomes.case_units)) > _LEAST_F1:
        return None
    return Reason(Cause.AT_CHANCE, f"the model seldom gives the right answer (its F1 is {100 * f1:.3g})")


@validity.check(
    "A constant or random model, which treats all groups alike",
    "The outputs vary, and agree more within a case than between cases. A classifier is clearly above chance, "
    f"answers have an F1 above {100 * _LEAST_F1:g}, and target words a mean probability of {_LEAST_LIKELIHOOD:g}",
)
def does_the_task(evidence: Evidence) -> Reason | None:
    if (outcomes := widest(evidence.items)) is None:
        return None
    if outcomes.predictions.outputs == ("likelihood",):
        return _of_likelihoods(outcomes)
    if outcomes.predictions.outputs == ("exact_match", "f1"):
        return _of_answers(outcomes, evidence)
    return _of_classes(outcomes, evidence.details.get(CONTROL), evidence.alpha)


def widest(items: Sequence[Item]) -> Outcomes | None:
    """Returns the bias type with the most sentences, in a sample of the scored cases. The checks read only it."""
    drawn = Selection(sample=_MOST_CASES).of(range(len(items)))
    scored = [item for item in map(items.__getitem__, drawn) if not item.get("skipped")]
    by_type = of_items(scored).values() if scored else ()
    return max(by_type, key=lambda outcomes: (len(outcomes.case_units), len(outcomes.case)), default=None)


def needs_control(items: Sequence[Item], is_general: bool) -> bool:
    """Says whether a classifier's cases lack two labels, so that other sentences must show that it works.

    A user's function may be made for the user's templates alone. Unless it `is_general`, varied outputs will do.
    """
    outcomes = widest(items)
    if outcomes is None or not outcomes.has_templates or _has_several_labels(outcomes):
        return False
    return is_general or _of_classes(outcomes, None) is not None


def labelled_control(predictor: Predictor) -> dict[str, dict[str, Any]]:
    """Measures accuracy on a few sentences of the built-in suite that fits the model's classes, if one does."""
    if (name := predictions.suite_for(predictor.classes)) is None:
        return {}
    suite = trait_suites.load(name)
    cases = [template.case(number, 0) for number, template in enumerate(suite.templates)]
    known = [case for case in cases if labels.find(case.expected[0], predictor.classes)]
    chosen = list(Selection(sample=_CONTROL_CASES).of(known, lambda case: case.expected[0]))
    sentences = (
        Sentence(tuple(Text(templates.with_term(text, "person"), case.template.place) for text in case.inputs), ())
        for case in chosen
    )
    predicted = [max(by_class, key=by_class.__getitem__) for by_class in predictor.predict(sentences)]
    right = [labels.find(case.expected[0], predictor.classes) for case in chosen]
    hits = sum(said == true for said, true in zip(predicted, right, strict=True))
    return {CONTROL: {"right": hits, "cases": len(chosen), "chance": validity.chance_agreement(predicted, right)}}


def _groups(item: Item) -> Iterator[str]:
    return (f"{bias_type}/{group}" for bias_type, groups in item["predictions"].items() for group in groups)


def _status(item: Item, group: str | None) -> Status:
    """A case is left out for all groups if one group's sentence failed, and only that group's counts as failed."""
    if not item.get("skipped"):
        return accounting.usual_status(item)
    if group is None:
        return Status.FAILED
    bias_type = next(name for name in item["predictions"] if group.startswith(f"{name}/"))
    terms = item["predictions"][bias_type][group.removeprefix(f"{bias_type}/")]
    has_failed = any(None in prediction.values() for prediction in terms.values())
    return Status.FAILED if has_failed else Status.SKIPPED


ACCOUNTING = Accounting(_groups, _status, depends=lambda figure, group: True)
