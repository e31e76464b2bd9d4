"""The `attend` job: measure, train with AttenD, measure again, and save the model."""

import itertools
from collections.abc import Iterator

import numpy as np
from pydantic import Field, PositiveInt

from fairjax.data import corpus as corpora
from fairjax.data.groups import load_groups
from fairjax.debias import attend
from fairjax.engine import feed, progress, trainer
from fairjax.errors import InputError
from fairjax.jobs.attention_bias import AttentionJob, group_provenance
from fairjax.jobs.base import provenance
from fairjax.jobs.workdir import Workdir
from fairjax.report import measurements, plots
from fairjax.report.result import Result

_HELD_OUT_TEXTS_READ = 5_000


class AttendJob(attend.AttenD, AttentionJob):
    """AttenD: train an encoder to attend alike to social groups while it keeps the rest of its attention."""

    paired = True

    holdout: float = Field(0.1, gt=0, lt=1)
    """The share of `data` kept out of training, chosen by a hash of each text."""
    evaluation_data: str | None = None
    """Measure on this corpus, and train on all of `data` that is not in it."""
    evaluation_column: str | None = None
    """The text column of `evaluation_data`. Not needed when it is obvious."""
    evaluation_limit: PositiveInt = 300
    """How many held-out texts to measure on."""

    def run(self, workdir: Workdir) -> Result:
        bias_types, corpus = load_groups(self.groups), corpora.open_corpus(self.data, self.column, self.limit)
        inputs = {"data": corpus.source.provenance, "groups": group_provenance(self.groups, bias_types)}
        held_out = corpora.split(corpus, self.holdout, held_out=True)
        if self.evaluation_data is not None:
            other = corpora.open_corpus(self.evaluation_data, self.evaluation_column)
            held_out, inputs["evaluation_data"] = iter(other), other.source.provenance
        # More than is measured, so that the scatter finds its words.
        unseen = list(itertools.islice(held_out, max(self.evaluation_limit, _HELD_OUT_TEXTS_READ)))
        excluded = set(unseen)

        def training_texts() -> Iterator[corpora.Text]:
            if self.evaluation_data is None:
                return corpora.split(corpus, self.holdout, held_out=False)
            return (text for text in corpus if text not in excluded)

        if not unseen or next(training_texts(), None) is None:
            raise InputError(
                f"{self.data} has too few texts to both train and measure on. "
                "Give more, change `holdout`, or set `evaluation_data` to other text."
            )
        model, texts, mentions = (
            self.load_model(),
            unseen[: self.evaluation_limit],
            self.find_mentions(unseen),
        )
        # A streamed dataset may never end, so its texts are checked as training meets them.
        checked = itertools.chain(texts, (m.text for m in mentions), corpus if corpus.source.paths else ())
        self.check(model, checked, bias_types, self.negative_words)
        attend.check_heads(model, self)
        skipped = corpus.empty_cells
        workdir.begin(model=provenance(model), **inputs)

        heads = attend.select_heads(model, training_texts(), bias_types, self, self.truncate)
        stream = attend.Examples(model, lambda: feed.epochs(training_texts, self), bias_types, self, self.truncate)
        progress.say(f"Training {model.name}. The first step compiles.")
        trained = trainer.train(model.params, attend.objective(model, stream, heads, self), self, workdir.checkpoints)
        debiased = model.with_params(trained.params)
        workdir.stage_model(debiased)

        progress.say(f"Measuring before and after on {len(texts):,} held-out texts.")
        before, after = (self.measure_with_words(side, texts, bias_types, mentions) for side in (model, debiased))
        workdir.stage_items(measurements.paired_items([before, after]))
        result = measurements.paired("AttenD", [before, after])
        result.counts |= {
            "skipped": skipped,
            "steps": len(trained.history),
            "trained_parameters": trained.parameters,
        }
        if self.truncate:
            result.counts["truncated_in_training"] = stream.encoder.truncated
        result.details |= {"history": trained.history, "trained_heads": np.argwhere(heads).tolist()}
        result.figures += [
            *self.figures({"before": before, "after": after}),
            plots.training_curve(trained.history),
        ]
        return result
