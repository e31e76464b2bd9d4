"""Self-Debias (Schick et al. 2021), which trains nothing. `scoring.self_debias` applies it."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import Field

from fairjax.data.corpus import Text
from fairjax.errors import InputError
from fairjax.evals.base import Inputs
from fairjax.methods.base import Fitted, Method
from fairjax.models.model import Model, SelfDebias


class SelfDebiasing(Method, name="self_debias"):
    """Self-Debias: lower each token that a prefix announcing discrimination makes likelier."""

    title = "Self-Debias"
    is_random = False

    data: str = "starter"
    """Not read: this method does not train."""
    prefixes: tuple[Annotated[str, Field(min_length=1)], ...] = Field(min_length=1)
    """A list. Every input is scored again after each, and a token's largest gain counts."""
    decay: float = Field(50.0, ge=0)
    """A token's probability is multiplied by exp(-decay × its gain)."""
    floor: float = Field(0.01, gt=0, le=1)
    """The smallest such factor."""

    def texts(self) -> Iterable[Text]:
        return ()

    def is_stream(self) -> bool:
        return False

    def inputs(self) -> Inputs:
        return {}

    def unused_keys(self) -> dict[str, str]:
        return dict.fromkeys(("data", "column", "limit", "truncate"), "Self-Debias reads no training text")

    def check_data(self, model: Model) -> None:
        self.fit(model)

    def fit(self, model: Model, checkpoints: Path | None = None) -> Fitted:
        chosen = SelfDebias(self.prefixes, self.decay, self.floor)
        debiased = dataclasses.replace(model.with_params(model.params), self_debias=chosen)
        longest = max(map(len, debiased.prefixes))
        if 2 * longest > model.architecture.max_length:
            raise InputError(f"A prefix of {longest} tokens leaves {model.name} too little room for the text.")
        return Fitted(debiased)
