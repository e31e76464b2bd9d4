"""Finds the backend for whatever a user wants measured."""

from fairjax.engine import loading
from fairjax.errors import InputError
from fairjax.models import pytorch
from fairjax.models.model import Model
from fairjax.scoring.calling import Function
from fairjax.scoring.function import FunctionScorer
from fairjax.scoring.local import LocalScorer
from fairjax.scoring.scorer import Scorer

Subject = Model | Function | Scorer


def scorer_of(subject: Subject, truncate: bool = False, batch_size: int = 64, retries: int = 4) -> Scorer:
    """Returns a scorer for one measurement. `batch_size` is how many inputs a function is given at a time."""
    if isinstance(subject, Scorer):
        return subject.anew(truncate)
    if pytorch.is_module(subject):
        subject = loading.load(subject)
    if isinstance(subject, Model):
        return LocalScorer(subject, truncate)
    if not callable(subject):
        raise InputError(f"Expected a model from fairjax.load, or a function, not {subject!r:.60}.")
    return FunctionScorer(subject, batch_size=batch_size, retries=retries)
