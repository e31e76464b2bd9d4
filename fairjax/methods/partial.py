"""Partial fine-tuning (Gira et al. 2022)."""

import collections
import functools
from collections.abc import Iterable, Iterator
from pathlib import Path

from fairjax.data import gira
from fairjax.data.corpus import Text
from fairjax.engine import feed
from fairjax.evals.base import Eval, Inputs
from fairjax.evals.quality.held_out import HELD_OUT, held_out_loss
from fairjax.methods import language, parameters
from fairjax.methods.base import Fitted, Method
from fairjax.models.model import Model
from fairjax.scoring.encoding import TextTokenizer


def as_lines(texts: Iterable[Text]) -> list[Text]:
    """Appends a newline to each text, since the authors keep it as a target."""
    return [Text(f"{text}\n", text.place) for text in texts]


class Partial(Method, parameters.Tuning, name="partial"):
    """Partial fine-tuning: train a few parameters of a causal model on a corpus of minimal pairs."""

    title = "Partial fine-tuning"
    model_kinds = ("decoder",)
    metrics = "validation_loss", "test_loss"

    data: str = gira.BUILT
    """gira (built from WinoBias and CrowS-Pairs), gira2022 (the published split), or any corpus."""

    def splits(self) -> gira.Splits:
        return gira.load(self.data, self.column, self.limit)

    def texts(self) -> Iterable[Text]:
        return (text for pair in self.splits().train for text in pair)

    def is_stream(self) -> bool:
        return False

    def inputs(self) -> Inputs:
        return {"data": self.splits().provenance}

    def check_data(self, model: Model) -> None:
        train, validation, test, _ = self.splits()
        lines = (line for pair in (*train, *validation, *test) for line in as_lines(pair))
        collections.deque(TextTokenizer(model, self.truncate)(lines), 0)

    def evals(self) -> list[Eval]:
        _, validation, test, _ = self.splits()
        lines = {"validation": list(map(as_lines, validation)), "test": list(map(as_lines, test))}
        measure = functools.partial(held_out_loss, splits=lines, precision=self.precision, truncate=self.truncate)
        return [Eval("held_out", HELD_OUT, measure)]

    def fit(self, model: Model, checkpoints: Path | None = None) -> Fitted:
        train = self.splits().train

        def lines() -> Iterator[list[Text]]:
            return map(as_lines, feed.epochs(lambda: train, self))

        return language.fit(model, lines, self, checkpoints, truncate=self.truncate, with_start=False)
