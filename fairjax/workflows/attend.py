"""AttenD as a run: measure on held-out text, train, measure again, and save the model."""

import collections
import itertools
from collections.abc import Iterator
from typing import Any

from pydantic import Field, PositiveInt

from fairjax.data import corpus as corpora
from fairjax.data import registry
from fairjax.debias import attend
from fairjax.engine import loading, progress
from fairjax.errors import InputError
from fairjax.models.model import Model
from fairjax.report import measurements, plots
from fairjax.report.result import Result
from fairjax.runs.workdir import Workdir
from fairjax.workflows import attention
from fairjax.workflows.training_texts import TrainingTexts

_HELD_OUT_TEXTS_READ = 5_000


class SplitTexts(TrainingTexts):
    """A corpus, less the texts to measure on."""

    holdout: float = Field(0.1, gt=0, lt=1)
    """The share of `data` kept out of training, chosen by a hash of each text."""
    evaluation_data: str | None = None
    """Measure on this corpus, and train on all of `data` that is not in it."""
    evaluation_column: str | None = None
    """The text column of `evaluation_data`. Not needed when it is obvious."""
    evaluation_limit: PositiveInt = 300
    """How many held-out texts to measure on."""

    def held_out(self) -> list[corpora.Text]:
        """More than is measured, so that the scatter finds its words."""
        if self.evaluation_data is None:
            texts = corpora.split(super().read(), self.holdout, held_out=True)
        else:
            texts = iter(corpora.open_corpus(self.evaluation_data, self.evaluation_column))
        return list(itertools.islice(texts, max(self.evaluation_limit, _HELD_OUT_TEXTS_READ)))

    def read(self) -> Iterator[corpora.Text]:
        if self.evaluation_data is None:
            return corpora.split(super().read(), self.holdout, held_out=False)
        excluded = set(self.held_out())
        return (text for text in super().read() if text not in excluded)

    def too_few(self) -> InputError:
        return InputError(
            f"{self.data} has too few texts to both train and measure on. "
            "Give more, change `holdout`, or set `evaluation_data` to other text."
        )


def provenance(texts: SplitTexts, keys: attention.Attention) -> dict[str, dict[str, Any]]:
    inputs = texts.provenance() | {"groups": keys.groups_provenance}
    if texts.evaluation_data is not None:
        inputs["evaluation_data"] = registry.resolve(texts.evaluation_data).provenance
    return inputs


def check(model: Model, texts: SplitTexts, keys: attention.Attention, settings: attend.AttenD) -> None:
    if next(texts.read(), None) is None:
        raise texts.too_few()
    attention.check(keys, model, () if texts.is_stream() else texts.read(), settings.negative_words)
    attend.check_heads(model, settings)


def run(texts: SplitTexts, keys: attention.Attention, settings: attend.AttenD, workdir: Workdir) -> Result:
    inputs, unseen = provenance(texts, keys), texts.held_out()
    if not unseen:
        raise texts.too_few()
    model = texts.load()
    measured = unseen[: texts.evaluation_limit]
    mentions = attention.find_mentions(keys, unseen)
    attention.check(keys, model, [*measured, *(mention.text for mention in mentions)])
    check(model, texts, keys, settings)
    corpus = corpora.open_corpus(texts.data, texts.column, texts.limit)
    if not corpus.source.is_stream:
        collections.deque(corpus, 0)  # counts the empty cells
    workdir.begin(model=loading.provenance(model), **inputs)

    progress.say(f"Training {model.name}. The first step compiles.")
    trained = attend.fit(texts.setup(model, workdir.training_folder()), keys.bias_types, settings)
    notices = workdir.stage_model(trained.model)
    progress.say(f"Measuring before and after on {len(measured):,} held-out texts.")
    before = attention.measure(keys, model, measured, mentions)
    after = attention.measure(keys, trained.model, measured, mentions)

    workdir.stage_items(measurements.paired_items([before, after]))
    result = measurements.paired("AttenD", [before, after])
    result.counts |= {"skipped": corpus.empty_cells} | trained.counts
    result.details |= trained.details
    result.notices += notices
    if len(unseen) > len(measured):
        result.partial = f"only the first {len(measured):,} held-out texts"
    heads = attention.figures(keys, {"before": before, "after": after})
    result.figures = [*heads, *result.figures, plots.training_curve(trained.details["history"])]
    return result
