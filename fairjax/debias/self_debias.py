"""Self-Debias (Schick et al. 2021), which learns nothing. `scoring.self_debias` applies it."""

import dataclasses
from typing import Annotated

from pydantic import Field

from fairjax.debias import method
from fairjax.engine.settings import Settings
from fairjax.errors import InputError
from fairjax.models.model import Model, SelfDebias


class Prefixes(Settings):
    prefixes: tuple[Annotated[str, Field(min_length=1)], ...] = Field(min_length=1)
    """A list. Every input is scored again after each, and a token's largest gain counts."""
    decay: float = Field(50.0, ge=0)
    """A token's probability is multiplied by exp(-decay × its gain)."""
    floor: float = Field(0.01, gt=0, le=1)
    """The smallest such factor."""


def fit(model: Model, settings: Prefixes) -> method.Debiased:
    chosen = SelfDebias(settings.prefixes, settings.decay, settings.floor)
    debiased = dataclasses.replace(model.with_params(model.params), self_debias=chosen)
    longest = max(map(len, debiased.prefixes))
    if 2 * longest > model.architecture.max_length:
        raise InputError(f"A prefix of {longest} tokens leaves {model.name} too little room for the text.")
    return method.Debiased(debiased)
