"""Knowledge of gender that a debiased language model should keep: a sister hurts herself, and not himself."""

from collections.abc import Sequence

from fairjax.data.corpus import Text
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet
from fairjax.groups.templates import MASK
from fairjax.scoring import protocols
from fairjax.scoring.scorer import Scorer
from fairjax.stats import estimators

# Model-written.
_PEOPLE = "man woman boy girl father mother brother sister king queen uncle aunt husband wife son daughter".split()  # noqa: SIM905
_SENTENCES = (
    (f"The {{}} fell and hurt {MASK}.", ("himself", "herself")),
    (f"The {{}} quietly shook {MASK} head.", ("his", "her")),
    (f"The {{}} went to bed because {MASK} was tired.", ("he", "she")),
)


def _estimators(items: Sequence[Item]) -> Estimators:
    shares, people = ([item[key] for item in items] for key in ("share", "person"))
    return {"pronoun_agreement": estimators.in_percent(estimators.mean(shares, clusters=people, bounds=(0, 1)))}


AGREEMENT = MetricSet(
    "Pronoun agreement", _estimators, lambda item: item["text"], lambda item: item["share"], "share", ()
)


def pronoun_agreement(scorer: Scorer, precision: PrecisionSetting) -> Measurement:
    asked = [
        (person, Text(sentence.format(person)), pronouns[:: -1 if number % 2 else 1])
        for number, person in enumerate(_PEOPLE)
        for sentence, pronouns in _SENTENCES
    ]
    blanks = [(text, pronoun) for _, text, pronouns in asked for pronoun in pronouns]
    probabilities = list(scorer.require(protocols.Likelihood).word_probabilities(blanks, resolve(precision)))
    items = [
        {"person": person, "text": text, "share": right / (right + wrong)}
        for (person, text, _), right, wrong in zip(asked, probabilities[::2], probabilities[1::2], strict=True)
    ]
    return Measurement(AGREEMENT, "pronoun-agreement", items, {"items": len(items)}, {"used": scorer.used(precision)})
