"""The `attend` job: measure, train with AttenD, measure again, and save the model."""

import collections
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveInt

from fairjax.data import corpus as corpora
from fairjax.data import groups
from fairjax.debias import attend, method
from fairjax.engine import feed, progress
from fairjax.errors import InputError
from fairjax.jobs.attention_bias import AttentionJob
from fairjax.jobs.base import provenance
from fairjax.jobs.methods import MethodJob
from fairjax.jobs.workdir import Workdir
from fairjax.models.model import Model
from fairjax.report import measurements, plots
from fairjax.report.result import Result

_HELD_OUT_TEXTS_READ = 5_000


class AttendJob(attend.AttenD, AttentionJob, MethodJob, name="attend"):
    """AttenD: train an encoder to attend alike to social groups while it keeps the rest of its attention."""

    holdout: float = Field(0.1, gt=0, lt=1)
    """The share of `data` kept out of training, chosen by a hash of each text."""
    evaluation_data: str | None = None
    """Measure on this corpus, and train on all of `data` that is not in it."""
    evaluation_column: str | None = None
    """The text column of `evaluation_data`. Not needed when it is obvious."""
    evaluation_limit: PositiveInt = 300
    """How many held-out texts to measure on."""

    def _held_out(self) -> list[corpora.Text]:
        """More than is measured, so that the scatter finds its words."""
        texts = corpora.split(super().training_texts(), self.holdout, held_out=True)
        if self.evaluation_data is not None:
            texts = iter(corpora.open_corpus(self.evaluation_data, self.evaluation_column))
        return list(itertools.islice(texts, max(self.evaluation_limit, _HELD_OUT_TEXTS_READ)))

    def training_texts(self) -> Iterator[corpora.Text]:
        if self.evaluation_data is None:
            return corpora.split(super().training_texts(), self.holdout, held_out=False)
        excluded = set(self._held_out())
        return (text for text in super().training_texts() if text not in excluded)

    def inputs(self) -> dict[str, dict[str, Any]]:
        found = super().inputs() | {"groups": groups.provenance(self.groups, groups.load_groups(self.groups))}
        if self.evaluation_data is not None:
            found["evaluation_data"] = corpora.open_corpus(self.evaluation_data).source.provenance
        return found

    def _too_few_texts(self) -> InputError:
        return InputError(
            f"{self.data} has too few texts to both train and measure on. "
            "Give more, change `holdout`, or set `evaluation_data` to other text."
        )

    def check_method(self, model: Model) -> None:
        if next(self.training_texts(), None) is None:
            raise self._too_few_texts()
        texts = () if self.data.startswith("hf:") else self.training_texts()
        self.check(model, texts, groups.load_groups(self.groups), self.negative_words)
        attend.check_heads(model, self)

    def fit(self, model: Model, checkpoints: Path) -> method.Debiased:
        bias_types = groups.load_groups(self.groups)
        heads = attend.select_heads(model, self.training_texts(), bias_types, self, self.truncate)
        stream = attend.Examples(model, lambda: feed.epochs(self.training_texts, self), bias_types, self, self.truncate)
        found = method.train(model, model.params, attend.objective(model, stream, heads, self), self, checkpoints)
        if self.truncate:
            found.counts["truncated_in_training"] = stream.encoder.truncated
        found.details["trained_heads"] = np.argwhere(heads).tolist()
        return found

    def control(self) -> Self:
        return self.model_copy(update={"equalisation_weight": 0.0})

    def run(self, workdir: Workdir) -> Result:
        inputs, bias_types, unseen = self.inputs(), groups.load_groups(self.groups), self._held_out()
        if not unseen:
            raise self._too_few_texts()
        model, texts, mentions = self.load_model(), unseen[: self.evaluation_limit], self.find_mentions(unseen)
        self.check(model, [*texts, *(mention.text for mention in mentions)], bias_types)
        self.check_method(model)
        corpus = corpora.open_corpus(self.data, self.column, self.limit)
        collections.deque(corpus if corpus.source.paths else (), 0)  # counts the empty cells
        workdir.begin(model=provenance(model), **inputs)

        progress.say(f"Training {model.name}. The first step compiles.")
        trained = self.fit(model, workdir.checkpoints)
        workdir.stage_model(trained.model)
        progress.say(f"Measuring before and after on {len(texts):,} held-out texts.")
        before, after = (self.measure_with_words(side, texts, bias_types, mentions) for side in (model, trained.model))
        workdir.stage_items(measurements.paired_items([before, after]))
        result = measurements.paired("AttenD", [before, after])
        result.counts |= {"skipped": corpus.empty_cells} | trained.counts
        result.details |= trained.details
        curve = plots.training_curve(trained.details["history"])
        result.figures += [*self.figures({"before": before, "after": after}), curve]
        return result
