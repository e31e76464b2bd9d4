"""Turns a tagger into an extractor of subjective tags."""

import dataclasses
import itertools

import numpy as np
from pydantic import Field, PositiveInt

from fairjax.data import corpus, registry, reviews, tagged
from fairjax.data.selection import Selection
from fairjax.data.splits import distinct_splits
from fairjax.engine import precision
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Settings
from fairjax.evals.measurement import Measurement
from fairjax.report import measurements
from fairjax.report.result import Result
from fairjax.runs.workdir import Workdir
from fairjax.search import extractor, heuristics, metrics, pairing, parts, words
from fairjax.search.tagger import Tagger, load_tagger


class PairingDataConfig(Settings):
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


def _unlabelled(config: PairingDataConfig, tagger: Tagger) -> list[list[str]]:
    """Reads the unlabelled sentences, each as a list of words."""
    texts = corpus.open_corpus(config.unlabelled_data) if config.unlabelled_data else ()
    sentences = (sentence for text in texts for sentence in reviews.sentences(text))
    return [
        [sentence[start:end] for start, end in window]
        for sentence in itertools.islice(sentences, config.unlabelled_limit)
        for window in words.windows(tagger.encoder, sentence)
    ]


def run(config: PairingDataConfig, settings: pairing.PairingConfig, workdir: Workdir) -> Result:
    selection = Selection(config.limit)
    train, dev, test, dropped = distinct_splits(config.data, tagged.read_questions, config.development, selection)
    tagger = dataclasses.replace(load_tagger(config.model), precision=precision.resolve(config.precision))
    extractor.require_pairable(tagger)
    parser = heuristics.load_parser(settings.parser) if settings.parser else None
    unlabelled = _unlabelled(config, tagger)
    named = {"data": config.data, "unlabelled_data": config.unlabelled_data}
    inputs = {role: registry.resolve(name).provenance for role, name in named.items() if name}
    workdir.begin(model=parts.provenance(config.model, "tagger"), **inputs)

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

    head = parts.Head(pipeline.classifier, {"hidden": settings.hidden})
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
