"""What every debiasing method is given, and what it returns."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fairjax.data.corpus import Text
from fairjax.engine import trainer
from fairjax.engine.settings import Training
from fairjax.errors import InputError
from fairjax.groups.swaps import Swapper
from fairjax.models.model import Model
from fairjax.models.transformer import Params

TEXTS_SEARCHED = 1_000_000  # a streamed corpus may never end


@dataclass(frozen=True)
class Setup:
    model: Model
    read: Callable[[], Iterable[Text]]  # the training texts, the same on every call
    swappers: Sequence[Swapper]
    truncate: bool = False
    folder: Path | None = None  # for checkpoints

    def searched(self) -> Iterable[Text]:
        return itertools.islice(self.read(), TEXTS_SEARCHED)

    def require_mentions(self) -> None:
        """Without this, a method would pass over the corpus for ever, or leave a bias type as it was."""
        for swapper in self.swappers:
            if not any(map(swapper.counterfactuals, self.searched())):
                raise InputError(f"No training text mentions {swapper.name}. Use other `data` or other `groups`.")


@dataclass(frozen=True)
class Debiased:
    model: Model
    counts: dict[str, int] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


def example_random(seed: int) -> np.random.Generator:
    """For the choices within examples; independent of the streams that shuffle and pack them."""
    return np.random.default_rng(np.random.SeedSequence(seed).spawn(1)[0])


def train(
    model: Model, params: Params, objective: trainer.Objective, settings: Training, folder: Path | None
) -> Debiased:
    trained = trainer.train(params, objective, settings, folder)
    counts = {"steps": len(trained.history), "trained_parameters": trained.parameters}
    return Debiased(model.with_params(trained.params), counts, {"history": trained.history})
