"""The `tagger` job, which trains the model that marks aspects and opinions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, PositiveInt

from fairjax.data import corpus, registry, reviews, tagged
from fairjax.data.splits import distinct_splits
from fairjax.debias import language, method, parameters
from fairjax.engine import progress
from fairjax.engine.settings import CommaSeparated
from fairjax.errors import InputError
from fairjax.jobs.base import ModelJob, provenance
from fairjax.jobs.workdir import Workdir
from fairjax.measure import extraction
from fairjax.measure.comparison import compare
from fairjax.measure.measurement import Measurement
from fairjax.models.model import Model, require_head
from fairjax.report import measurements, plots
from fairjax.report.result import Result
from fairjax.search import parts, tagger


def _spans(found: tagger.Tagger, sentences: Sequence[tagged.Tagged]) -> Measurement:
    readings = found.read((one.words, one.place) for one in sentences)
    items = [
        {"words": one.words, "spans": tagged.extents(one.labels), "predicted": reading.extents}
        for one, reading in zip(sentences, readings, strict=True)
    ]
    return Measurement(extraction.SPANS, "exact-span-micro", items, {"items": len(items)}, {"used": found.precision})


class TaggerJob(tagger.Tagging, ModelJob, name="tagger"):
    """Trains an encoder, a BiLSTM and a CRF to mark spans such as aspects and opinions."""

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

    def metric_names(self) -> tuple[str, ...]:
        return "f1", "precision", "recall", "f1_change"

    def _adapted(self, model: Model, folder: Path) -> Model:
        def read() -> Any:
            return (corpus.Text(one, text.place) for text in source for one in reviews.sentences(text))

        source = corpus.open_corpus(self.adaptation_data or "")
        progress.say(f"Adapting {model.name} to {self.adaptation_data}.")
        shared = self.model_dump(include={"batch_tokens", "dropout", "precision", "seed", "checkpoint_every"})
        settings = parameters.Tuning(steps=self.adaptation_steps, clip_norm=1, **shared)
        return language.retrain(method.Setup(model, read, (), truncate=True, folder=folder), settings).model

    def run(self, workdir: Workdir) -> Result:
        selection = self.select()
        train, dev, test, dropped = distinct_splits(
            self.data, lambda p: tagged.read_tagged(p, self.repair), self.development, selection
        )
        if len(tagger.label_set(train)) == 1:
            raise InputError(f"The training sentences of {self.data} hold no spans.")
        model, inputs = self.load_model(), {"data": registry.resolve(self.data).provenance}
        everything = train + dev + test
        tagger.examples(parts.bare_encoder(model), everything, tagger.label_set(everything))
        if self.adaptation_data:
            require_head(model, "lm")
            next(iter(corpus.open_corpus(self.adaptation_data)))
            inputs["adaptation_data"] = registry.resolve(self.adaptation_data).provenance
        workdir.begin(model=provenance(model), **inputs)

        model = self._adapted(model, workdir.checkpoints / "adaptation") if self.adaptation_data else model
        scores: dict[float, float] = {}
        tested = {}
        for radius in self.fgsm_radius:
            progress.say(
                f"Training on {len(train):,} sentences" + f" with FGSM of radius {radius:g}" * bool(radius) + "."
            )
            found, losses = tagger.fit(
                parts.bare_encoder(model), train, radius, self, workdir.checkpoints / f"{radius:g}"
            )
            scores[radius], tested[radius] = _spans(found, dev).samples["f1"].value, _spans(found, test)
            if radius == max(scores, key=scores.__getitem__):
                best, chosen, history = found, radius, losses
        parts.save(workdir.staged("model"), best.encoder, tagger=best.stored)
        workdir.stage_items(tested[chosen].items)
        result = measurements.single(tested[chosen])
        for radius, one in tested.items() if len(tested) > 1 else ():
            result.metrics[f"f1/radius_{radius:g}"] = one.metrics["f1"]
            if radius != self.fgsm_radius[0]:
                change = compare(tested[self.fgsm_radius[0]], one)["f1"]
                result.metrics[name := f"f1_change/radius_{radius:g}"], result.tests[name] = change, change.summary
        result.counts |= {"training_sentences": len(train), "development_sentences": len(dev), "steps": len(history)}
        result.counts |= {
            "repeated_sentences_dropped": dropped,
            "repaired_labels": sum(one.repaired for one in everything),
        }
        result.details |= {"fgsm_radius": chosen, "development_f1": {f"{r:g}": f1 for r, f1 in scores.items()}}
        lines = [f"radius {r:g}: {f1:.2f}" + ", kept" * (r == chosen) for r, f1 in scores.items()]
        result.details["findings"] = {"title": "F1 on the development sentences", "lines": lines}
        result.figures.append(plots.training_curve(history))
        result.partial = selection.partial
        return result
