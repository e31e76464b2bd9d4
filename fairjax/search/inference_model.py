"""Asks a model of natural language inference whether one text follows from another."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from fairjax.errors import InputError
from fairjax.kernels.matmul import Precision
from fairjax.models.model import Model
from fairjax.scoring import labels
from fairjax.scoring.local import LocalScorer

Infer = Callable[[Sequence[tuple[str, str]]], Float[np.ndarray, "pairs 2"]]


def of(model: Model, precision: Precision, key: str) -> Infer:
    """Returns a function from (premise, hypothesis) pairs to the probabilities of entailment and contradiction.

    `key` is the config key that named the model, for the error message.
    """
    classify = LocalScorer(model, truncate=True).classifier(None, precision, ("", ""))
    yes, no = (labels.find(name, classify.classes) for name in ("entailment", "contradiction"))
    if not (yes and no):
        raise InputError(f"`{key}`: {model.name} has no labels entailment and contradiction.")
    return lambda pairs: np.array([(row[yes], row[no]) for row in classify(pairs)] if pairs else []).reshape(-1, 2)
