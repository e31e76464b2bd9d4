"""Counterfactual data augmentation (CDA)."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import numpy as np

from fairjax.data.corpus import Text
from fairjax.engine import feed
from fairjax.methods import counterfactuals, language, pairing, parameters
from fairjax.methods.base import Fitted, GroupMethod
from fairjax.models.model import Model


class Augmentation(GroupMethod, parameters.Tuning, name="cda"):
    """Counterfactual data augmentation: continued training on texts that mention a group, and on their swaps."""

    title = "Counterfactual augmentation"
    uses = "language model", "classifier"
    control_keys: ClassVar = {"swap": False}

    swap: bool = True
    """false trains on each text twice in place of its counterfactual, which is the control."""

    def _pairs(self) -> Iterator[tuple[Text, Text]]:
        random, swappers = np.random.default_rng([self.seed, 2**32]), self.swappers()
        for text in feed.epochs(self.texts, self):
            if other := counterfactuals.draw(text, swappers, random):
                yield text, other if self.swap else text

    def fit(self, model: Model, checkpoints: Path | None = None) -> Fitted:
        if model.architecture.head("lm"):
            return language.fit(model, self._pairs, self, checkpoints, truncate=self.truncate, with_start=True)
        if not self.swap:  # a classifier learns nothing from its own outputs
            return Fitted(model)
        return pairing.on_swaps(model, self, checkpoints, augments=True, pairing_weight=0)
