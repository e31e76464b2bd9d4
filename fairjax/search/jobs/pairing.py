"""Turns a tagger into an extractor of subjective tags."""

import dataclasses
import itertools
from pathlib import Path

import numpy as np
from pydantic import Field, PositiveInt

from fairjax.data import corpus, reviews, tagged
from fairjax.data.selection import Selection
from fairjax.data.splits import distinct_splits
from fairjax.engine import precision
from fairjax.engine.precision import PrecisionSetting
from fairjax.evals.measurement import Measurement
from fairjax.report import measurements
from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.workdir import Workdir
from fairjax.search import extractor, heuristics, metrics, pairing, parts, words
from fairjax.search.tagger import Tagger, load_tagger


class PairingJob(Job, name="pairing"):
    """Learns which opinion goes with which aspect from heuristics, and saves the extractor of tags."""

    metrics_given = "accuracy", "f1", "precision", "recall"

    training: pairing.PairingConfig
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

    def trained(self, workdir: Path) -> extractor.Extractor:
        return extractor.load_extractor(workdir)

    def _unlabelled(self, tagger: Tagger) -> list[list[str]]:
        """Reads the unlabelled sentences, each as a list of words."""
        texts = corpus.open_corpus(self.unlabelled_data) if self.unlabelled_data else ()
        sentences = (sentence for text in texts for sentence in reviews.sentences(text))
        return [
            [sentence[start:end] for start, end in window]
            for sentence in itertools.islice(sentences, self.unlabelled_limit)
            for window in words.windows(tagger.encoder, sentence)
        ]

    def run(self, workdir: Workdir) -> Result:
        settings, selection = self.training, Selection(self.limit)
        train, dev, test, dropped = distinct_splits(self.data, tagged.read_questions, self.development, selection)
        tagger = dataclasses.replace(load_tagger(self.model), precision=precision.resolve(self.precision))
        extractor.require_pairable(tagger)
        parser = heuristics.load_parser(settings.parser) if settings.parser else None
        unlabelled = self._unlabelled(tagger)
        workdir.begin(model=parts.provenance(self.model, "tagger"), **self.provenance("data", "unlabelled_data"))

        training = pairing.gather(tagger, parser, train, unlabelled)
        development = pairing.gather(tagger, parser, dev)
        train_labels, dev_labels = (np.array([question.label for question in split]) for split in (train, dev))
        pipeline = pairing.fit(tagger, training, train_labels, development, dev_labels, settings)
        stages = {"always_yes": np.ones(len(test), bool)} | pipeline.stages(pairing.gather(tagger, parser, test))
        items = [
            {
                "sentence": " ".join(question.words),
                "phrase": question.phrase,
                "label": question.label,
                "votes": {name: bool(votes[number]) for name, votes in stages.items()},
            }
            for number, question in enumerate(test)
        ]

        head = parts.Head(pipeline.classifier, {"hidden": len(pipeline.classifier["hidden"]["bias"])})
        parts.save(workdir.staged("model"), tagger.encoder, tagger=tagger.stored, pairing=head)
        workdir.stage_items(items)
        counts = {"items": len(items), "training_pairs": len(training.features), "development_pairs": len(dev)}
        counts["repeated_sentences_dropped"] = dropped
        protocol = f"pairing-taught-by-{pipeline.taught_by}"
        result = measurements.single(Measurement(metrics.PAIRS, protocol, items, counts, {"used": tagger.precision}))
        result.details["development_accuracy"] = {
            name: 100 * float(np.mean(votes == dev_labels)) for name, votes in pipeline.stages(development).items()
        }
        if dropped:
            result.notices.append(f"{dropped:,} training pairs were left out, because their sentences are tested on.")
        if not parser:
            result.notices.append("The parse-tree heuristic was left out, because `parser` is null.")
        result.partial = selection.partial
        return result
