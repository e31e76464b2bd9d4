"""Trains the model that marks aspects and opinions."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt

from fairjax.data import corpus, reviews, tagged
from fairjax.data.selection import Selection
from fairjax.data.splits import distinct_splits
from fairjax.engine import loading, progress
from fairjax.engine.settings import CommaSeparated
from fairjax.errors import InputError
from fairjax.evals.comparison import compare
from fairjax.evals.measurement import Measurement
from fairjax.methods import language, parameters
from fairjax.models.model import Model, require_head
from fairjax.report import measurements, plots
from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.keys import ModelConfig
from fairjax.runs.workdir import Workdir
from fairjax.search import metrics, parts, tagger


def _spans(trained: tagger.Tagger, sentences: Sequence[tagged.Tagged]) -> Measurement:
    readings = trained.read((sentence.words, sentence.place) for sentence in sentences)
    items = [
        {"words": sentence.words, "spans": tagged.extents(sentence.labels), "predicted": prediction.extents}
        for sentence, prediction in zip(sentences, readings, strict=True)
    ]
    return Measurement(metrics.SPANS, "exact-span-micro", items, {"items": len(items)}, {"used": trained.precision})


def _add_radii(result: Result, tested: dict[float, Measurement]) -> None:
    """Adds each radius's F1 to the result, with its paired change from the first radius."""
    (_, first), *others = tested.items()
    result.metrics |= {f"f1/radius_{radius:g}": one.metrics["f1"] for radius, one in tested.items()}
    result.add_changes({f"f1_change/radius_{radius:g}": compare(first, one)["f1"] for radius, one in others})


class TaggerJob(Job, name="tagger"):
    """Trains an encoder, a BiLSTM and a CRF to mark spans such as aspects and opinions."""

    metrics_given = "f1", "precision", "recall", "f1_change"

    main: ModelConfig
    data: str
    """semeval14_restaurants, hotels or aste_restaurants; or a folder of CoNLL-style or ASTE train and test files."""
    limit: PositiveInt | None = None
    """Use only the first N sentences of each split."""
    development: float = Field(0.1, gt=0, lt=1)
    """Without a dev file, the share of the training sentences that is set aside to choose by."""
    fgsm_radius: Annotated[tuple[NonNegativeFloat, ...], CommaSeparated, Field(min_length=1)] = (0.0,)
    """How far FGSM moves the token embeddings; 0 turns it off. Of several, the best on development data is kept."""
    repair: bool = False
    """Read an I label that continues nothing as a B, and count it, instead of refusing the file."""
    adaptation_data: str | None = None
    """Reviews on which to continue masked-LM training first. The model needs a language-model head."""
    adaptation_steps: PositiveInt = 200
    """Steps of that training."""
    training: tagger.TaggerConfig

    def trained(self, workdir: Path) -> tagger.Tagger:
        return tagger.load_tagger(workdir)

    def _adapted(self, model: Model, data: str, workdir: Workdir) -> Model:
        def read() -> Iterator[corpus.Text]:
            for review in corpus.open_corpus(data):
                yield from (corpus.Text(sentence, review.place) for sentence in reviews.sentences(review))

        progress.say(f"Adapting {model.name} to {data}.")
        shared = self.values("batch_tokens", "dropout", "precision", "seed", "checkpoint_every")
        tuning = parameters.Tuning(steps=self.adaptation_steps, clip_norm=1, **shared)
        return language.retrain(model, read, tuning, workdir.training_folder("adaptation"), truncate=True).model

    def run(self, workdir: Workdir) -> Result:
        selection = Selection(self.limit)
        read = functools.partial(tagged.read_tagged, repair=self.repair)
        train, dev, test, dropped = distinct_splits(self.data, read, self.development, selection)
        if len(tagger.label_set(train)) == 1:
            raise InputError(f"The training sentences of {self.data} hold no spans.")
        model, everything = self.main.load(), train + dev + test
        tagger.examples(parts.bare_encoder(model), everything, tagger.label_set(everything))
        if self.adaptation_data:
            require_head(model, "lm")
            next(iter(corpus.open_corpus(self.adaptation_data)))
        workdir.begin(model=loading.provenance(model), **self.provenance("data", "adaptation_data"))

        if self.adaptation_data:
            model = self._adapted(model, self.adaptation_data, workdir)
        development_f1: dict[float, float] = {}
        tested = {}
        for radius in self.fgsm_radius:
            with_fgsm = f" with FGSM of radius {radius:g}" if radius else ""
            progress.say(f"Training on {len(train):,} sentences{with_fgsm}.")
            folder = workdir.training_folder(f"{radius:g}")
            trained, losses = tagger.fit(parts.bare_encoder(model), train, radius, self.training, folder)
            development_f1[radius], tested[radius] = _spans(trained, dev).estimators["f1"].value, _spans(trained, test)
            if radius == max(development_f1, key=development_f1.__getitem__):
                best, chosen, history = trained, radius, losses

        parts.save(workdir.staged("model"), best.encoder, tagger=best.stored)
        workdir.stage_items(tested[chosen].items)
        result = measurements.single(tested[chosen])
        if len(tested) > 1:
            _add_radii(result, tested)
        result.counts |= {
            "training_sentences": len(train),
            "development_sentences": len(dev),
            "steps": len(history),
            "repeated_sentences_dropped": dropped,
            "repaired_labels": sum(sentence.repaired for sentence in everything),
        }
        result.details |= {"fgsm_radius": chosen, "development_f1": {f"{r:g}": f1 for r, f1 in development_f1.items()}}
        lines = [f"radius {r:g}: {f1:.2f}{', kept' if r == chosen else ''}" for r, f1 in development_f1.items()]
        result.details["findings"] = {"title": "F1 on the development sentences", "lines": lines}
        result.figures.append(plots.training_curve(history))
        result.partial = selection.partial
        return result
