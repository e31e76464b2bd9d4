"""The `pairing` job, which turns a tagger into an extractor of subjective tags."""

import dataclasses
import itertools

import numpy as np
from pydantic import Field, PositiveInt

from fairjax.data import corpus, registry, reviews, tagged
from fairjax.data.splits import distinct_splits
from fairjax.engine import precision
from fairjax.engine.precision import PrecisionSetting
from fairjax.jobs.base import Job
from fairjax.jobs.workdir import Workdir
from fairjax.measure import extraction
from fairjax.measure.measurement import Measurement
from fairjax.report import measurements
from fairjax.report.result import Result
from fairjax.search import extractor, heuristics, pairing, parts, tagger, words


class PairingJob(pairing.Pairing, Job, name="pairing"):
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
        selection = self.select()
        train, dev, test, dropped = distinct_splits(self.data, tagged.read_questions, self.development, selection)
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
        result.partial = selection.partial
        return result
