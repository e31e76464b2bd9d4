"""The `partial` job: Gira et al.'s fine-tuning of a few parameters of a causal model."""

import collections
import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fairjax.data import twins
from fairjax.data.corpus import Text
from fairjax.debias import method, parameters, partial
from fairjax.jobs.debias import DebiasJob
from fairjax.jobs.trials import Meter
from fairjax.measure.held_out import HELD_OUT, held_out_loss
from fairjax.models.model import Model, require_kind
from fairjax.scoring.encoding import Encoder


class PartialJob(parameters.Tuning, DebiasJob, name="partial"):
    """Partial fine-tuning: train a few parameters of a causal model on sentences that come in balanced twins."""

    title = "Partial fine-tuning"

    data: str = twins.BUILT
    """gira (built from WinoBias and CrowS-Pairs), gira2022 (the published split), or any corpus."""

    def _splits(self) -> twins.Splits:
        return twins.load(self.data, self.column, self.limit)

    def metric_names(self) -> tuple[str, ...]:
        return *super().metric_names(), "validation_loss", "test_loss"

    def inputs(self) -> dict[str, dict[str, Any]]:
        return {"data": self._splits().provenance}

    def training_texts(self) -> Iterable[Text]:
        return (text for family in self._splits().train for text in family)

    def check_method(self, model: Model) -> None:
        require_kind(model, causal=True, purpose=self.title)
        parameters.prepare(model, self)
        lines = (partial.as_line(text) for split in self._splits()[:3] for family in split for text in family)
        collections.deque(Encoder(model, self.truncate)(lines), 0)

    def own_meters(self) -> dict[str, Meter]:
        found = self._splits()
        held_out = {"validation": found.validation, "test": found.test}
        lines = {name: [list(map(partial.as_line, family)) for family in split] for name, split in held_out.items()}
        measure = functools.partial(held_out_loss, splits=lines, precision=self.precision, truncate=self.truncate)
        return {"held_out": Meter(HELD_OUT, measure)}

    def fit(self, model: Model, checkpoints: Path) -> method.Debiased:
        setup = method.Setup(model, self.training_texts, (), self.truncate, checkpoints)
        return partial.fit(setup, self._splits().train, self)
