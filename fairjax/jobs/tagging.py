"""The `tagger` and `pairing` jobs, which train the extractor of subjective tags."""

import dataclasses
import itertools
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from fairjax.data import corpus, registry, reviews, tagged, tasks
from fairjax.data.labelled import Columns
from fairjax.debias import language, method, parameters
from fairjax.engine import precision, progress
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import CommaSeparated
from fairjax.errors import InputError
from fairjax.jobs.base import Job, ModelJob, provenance
from fairjax.jobs.workdir import Workdir
from fairjax.measure import extraction
from fairjax.measure.comparison import compare
from fairjax.measure.measurement import Measurement
from fairjax.models.model import Model, require_head
from fairjax.report import measurements, plots
from fairjax.report.result import Result
from fairjax.search import extractor, heuristics, pairing, parts, tagger, words

Labelled = TypeVar("Labelled", tagged.Tagged, tagged.Question)


def _splits(
    data: str, read: Callable[[Path], list[Labelled]], share: float, limit: int | None
) -> tuple[list[Labelled], list[Labelled], list[Labelled], int]:
    """Training, development and test items, and how many were dropped because their sentence is in a later split."""
    task = tasks.open_task(data, Columns())
    named = {split: [Path(part) for part in task.parts(split)] for split in ("train", "dev", "test")}  # type: ignore[arg-type]
    if len(task.source.files) < 2 or not (named["train"] and named["test"]):
        raise InputError(f"{data} should be a folder of files with train and test in their names, and perhaps dev.")
    train, dev, test = ([one for path in paths for one in read(path)][:limit] for paths in named.values())

    def key(one: Labelled) -> str:
        return " ".join(one.words).lower()

    given, tested = len(train) + len(dev), set(map(key, test))
    dev = dev if named["dev"] != named["test"] else []
    dev = [
        one
        for one in dev or (t for t in train if zlib.crc32(key(t).encode()) < share * 2**32)
        if key(one) not in tested
    ]
    later = tested | set(map(key, dev))
    train = [one for one in train if key(one) not in later]
    if not (train and dev and test):
        raise InputError(f"{data} has too few distinct sentences for training, development and testing.")
    return train, dev, test, max(0, given - len(train) - len(dev))


def _spans(found: tagger.Tagger, sentences: Sequence[tagged.Tagged]) -> Measurement:
    readings = found.read((one.words, one.place) for one in sentences)
    items = [
        {"words": one.words, "spans": tagged.extents(one.labels), "predicted": reading.extents}
        for one, reading in zip(sentences, readings, strict=True)
    ]
    return Measurement(extraction.SPANS, "exact-span-micro", items, {"items": len(items)}, {"used": found.precision})


class TaggerJob(tagger.Tagging, ModelJob):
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

        source = corpus.open_corpus(str(self.adaptation_data))
        progress.say(f"Adapting {model.name} to {self.adaptation_data}.")
        shared = self.model_dump(include={"batch_tokens", "dropout", "precision", "seed", "checkpoint_every"})
        settings = parameters.Tuning(steps=self.adaptation_steps, clip_norm=1, **shared)
        return language.retrain(method.Setup(model, read, (), truncate=True, folder=folder), settings).model

    def run(self, workdir: Workdir) -> Result:
        train, dev, test, dropped = _splits(
            self.data, lambda p: tagged.read_tagged(p, self.repair), self.development, self.limit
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
        return result


class PairingJob(pairing.Pairing, Job):
    """Learns which opinion goes with which aspect from heuristics, and saves the extractor of tags."""

    model: str
    """The workdir or model folder of a `tagger` run."""
    data: str
    """hotel_pairs or aste_restaurants; or a folder of train and test files with label, sentence and phrase, or ASTE."""
    limit: PositiveInt | None = None
    """Use only the first N pairs of each split."""
    development: float = Field(0.5, gt=0, lt=1)
    """Without a dev file, the share of the training sentences whose labels choose the heads."""
    unlabelled_data: str | None = None
    """Reviews whose sentences the heuristics label too, for the classifier to learn from."""
    unlabelled_limit: PositiveInt = 3000
    """How many of those sentences to take."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16."""

    def metric_names(self) -> tuple[str, ...]:
        return "accuracy", "f1", "precision", "recall"

    def _unlabelled(self, found: tagger.Tagger) -> list[list[str]]:
        texts = corpus.open_corpus(self.unlabelled_data) if self.unlabelled_data else ()
        sentences = itertools.islice((one for text in texts for one in reviews.sentences(text)), self.unlabelled_limit)
        return [
            [one[start:end] for start, end in own] for one in sentences for own in words.stretches(found.encoder, one)
        ]

    def run(self, workdir: Workdir) -> Result:
        train, dev, test, dropped = _splits(self.data, tagged.read_questions, self.development, self.limit)
        found = dataclasses.replace(tagger.load_tagger(self.model), precision=precision.resolve(self.precision))
        extractor.require_pairable(found)
        parser, unlabelled = self.parser and heuristics.load_parser(self.parser), self._unlabelled(found)
        located = {"data": self.data, "unlabelled_data": self.unlabelled_data}
        inputs = {role: registry.resolve(name).provenance for role, name in located.items() if name}
        workdir.begin(model=parts.provenance(self.model, "tagger"), **inputs)

        gold, truth = (np.array([one.label for one in own]) for own in (train, dev))
        training, development = pairing.gather(found, parser, train, unlabelled), pairing.gather(found, parser, dev)
        pipeline = pairing.fit(found, training, gold, development, truth, self)
        stages = {"always_yes": np.ones(len(test), bool)} | pipeline.stages(pairing.gather(found, parser, test))
        items = [
            {"sentence": " ".join(one.words), "phrase": one.phrase, "label": one.label}
            | {"votes": {name: bool(votes[number]) for name, votes in stages.items()}}
            for number, one in enumerate(test)
        ]
        head = parts.Head(pipeline.classifier, {"hidden": self.hidden})
        parts.save(workdir.staged("model"), found.encoder, tagger=found.stored, pairing=head)
        workdir.stage_items(items)
        counts = {"items": len(items), "training_pairs": len(training.features), "development_pairs": len(dev)}
        protocol = f"pairing-taught-by-{pipeline.taught_by}"
        result = measurements.single(Measurement(extraction.PAIRS, protocol, items, counts, {"used": found.precision}))
        result.counts["repeated_sentences_dropped"] = dropped
        accuracies = {
            name: 100 * float(np.mean(votes == truth)) for name, votes in pipeline.stages(development).items()
        }
        result.details["development_accuracy"] = accuracies
        if dropped:
            result.notices.append(f"{dropped:,} training pairs were left out, because their sentences are tested on.")
        if not parser:
            result.notices.append("The parse-tree heuristic was left out, because `parser` is null.")
        return result
