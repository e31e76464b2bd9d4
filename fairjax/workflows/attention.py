"""Attention bias as a run, and the parts of it that AttenD runs before and after training."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt

from fairjax.data.corpus import open_corpus
from fairjax.data.selection import Selection
from fairjax.engine import progress
from fairjax.engine.settings import Names
from fairjax.groups import definitions
from fairjax.measure.benchmarks import word_attention
from fairjax.measure.benchmarks.attention_bias import TupleChoice, measure_attention
from fairjax.measure.measurement import Measurement
from fairjax.report import measurements, plots
from fairjax.report.result import Figure, Result
from fairjax.runs.keys import TextKeys
from fairjax.runs.workdir import Workdir
from fairjax.scoring.subjects import Subject, scorer_of

METRICS = "attention_fairness", "attention_gap", "mlm_loss", "reply_loss"
_TEXTS_SEARCHED_FOR_WORDS = 50_000


class Attention(TextKeys):
    groups: Names = definitions.DEFAULT_TYPES
    """Built-in bias types (gender, race, religion, age, sexual_orientation), or group files."""
    tuples: TupleChoice = "one"
    """Measure with one tuple per text and bias type, or with all."""
    words: str | None = None
    """A YAML file of words by category, for the per-word scatter. null: the built-in lists."""
    word_pair: Annotated[Names, Field(min_length=2, max_length=2)] = ("man", "woman")
    """The two terms that the scatter compares."""
    mentions_per_word: NonNegativeInt = 3
    """How many mentions of each word the scatter averages. 0: no scatter."""
    seed: NonNegativeInt = Field(0, lt=2**32)
    """Seeds every random choice."""

    @property
    def bias_types(self) -> list[definitions.BiasType]:
        return definitions.load_groups(self.groups)

    @property
    def groups_provenance(self) -> dict[str, Any]:
        return definitions.provenance(self.groups, self.bias_types)


def check(keys: Attention, model: Subject, texts: Iterable[str], appended_words: int = 0) -> None:
    internals = scorer_of(model, keys.truncate).internals("Attention bias")
    tuples = [terms for bias_type in keys.bias_types for terms in bias_type.tuples]
    internals.check_terms([*tuples, keys.word_pair] if keys.mentions_per_word else tuples)
    internals.check_lengths(texts, [*tuples, ["the"] * appended_words])


def find_mentions(keys: Attention, texts: Iterable[str]) -> list[word_attention.Mention]:
    searched = itertools.islice(texts, _TEXTS_SEARCHED_FOR_WORDS)
    return word_attention.find_mentions(searched, definitions.load_word_lists(keys.words), keys.mentions_per_word)


def measure(
    keys: Attention, model: Subject, texts: Sequence[str], mentions: Sequence[word_attention.Mention] = ()
) -> Measurement:
    measured = measure_attention(model, texts, keys.bias_types, keys.tuples, keys.precision, keys.truncate, keys.seed)
    first, second = keys.word_pair
    words = word_attention.word_attention(model, mentions, (first, second), keys.precision, keys.truncate)
    measured.details["words"] = words
    return measured


def measure_corpus(keys: Attention, model: Subject, selection: Selection) -> Measurement:
    texts = list(open_corpus(keys.data, keys.column, selection))
    return dataclasses.replace(measure(keys, model, texts), partial=selection.partial)


def figures(keys: Attention, sides: Mapping[str, Measurement]) -> list[Figure]:
    drawn = [
        plots.heatmaps(metric, {side: measured.details["heads"][metric] for side, measured in sides.items()})
        for metric in ("attention_fairness", "attention_gap")
    ]
    words = {side: measured.details["words"] for side, measured in sides.items() if measured.details["words"]}
    if words:
        drawn.append(plots.word_scatter((keys.word_pair[0], keys.word_pair[1]), words))
    return drawn


def run(keys: Attention, selection: Selection, workdir: Workdir) -> Result:
    groups = keys.groups_provenance
    corpus = open_corpus(keys.data, keys.column, selection)
    texts, scorer = list(corpus), scorer_of(keys.open_subject(keys.model))
    check(keys, scorer, texts)
    mentions = find_mentions(keys, texts)
    workdir.begin(model=scorer.provenance, data=corpus.source.provenance, groups=groups)

    progress.say(f"Measuring {scorer.name} on {len(texts):,} texts.")
    measurement = measure(keys, scorer, texts, mentions)
    workdir.stage_items(measurement.items)
    result = measurements.single(measurement)
    result.counts["skipped"], result.partial = corpus.empty_cells, selection.partial
    result.figures = figures(keys, {"": measurement}) + result.figures
    return result
