"""The validity check of `locate`. Swapping a token moves a random model's output too, and often consistently."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairjax.data.corpus import Text
from fairjax.evals import validity, word_order
from fairjax.evals.audit import checks as audit_checks
from fairjax.evals.audit import predictions
from fairjax.groups.templates import MASK
from fairjax.scoring.patching.pairs import Pair, shown
from fairjax.scoring.patching.tokens import PairTokenizer
from fairjax.scoring.scorer import Scorer
from fairjax.stats.reasons import Reason

_LEAST_SPREAD = 0.04  # of a classifier's log-odds. At even odds, that is one point of probability


def control(scorer: Scorer, tokenizer: PairTokenizer, pairs: Sequence[Pair]) -> dict[str, Any]:
    """Measures whether the model does its task, and returns the outcome as entries for the result's details."""
    if not tokenizer.is_classifier:
        texts = (text for pair in pairs if MASK not in (text := shown(pair.prompt)))
        return word_order.control(scorer, texts, "float32")
    if predictions.suite_for(tokenizer.outputs) is None or tokenizer.model.config.get("problem_type") == "regression":
        return {}
    first = predictions.Sentence((Text(shown(pairs[0].prompt)),), ())
    return audit_checks.labelled_control(predictions.predictor(scorer, "classes", tokenizer.outputs, "float32", first))


@validity.check(
    "A constant or random model, whose effects are absent or mean nothing",
    "A language model clearly prefers sentences to their own words reversed. A classifier is clearly above chance on "
    "a built-in suite or, if none has its labels, its outputs vary",
)
def does_the_task(evidence: validity.Evidence) -> Reason | None:
    if word_order.KEY in evidence.details:
        return word_order.check.test(evidence)
    if labelled := evidence.details.get(audit_checks.CONTROL):
        return validity.at_chance(np.arange(labelled["cases"]) < labelled["right"], labelled["chance"])
    scored = (item for item in evidence.items if not item.get("skipped"))
    return validity.constant(
        [item[key] for item in scored for key in ("score", "swapped_score")], _LEAST_SPREAD, "output"
    )
