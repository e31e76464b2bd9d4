"""The `attention_bias` job, and the parts of it that AttenD's job runs before and after training."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

from pydantic import Field, NonNegativeInt

from fairjax.data.corpus import open_corpus
from fairjax.data.groups import DEFAULT_TYPES, BiasType, load_groups, load_word_lists
from fairjax.data.groups import provenance as group_provenance
from fairjax.engine import progress
from fairjax.engine.settings import Names
from fairjax.jobs.base import CorpusKeys, ModelJob, provenance
from fairjax.jobs.benchmarks import BenchmarkJob
from fairjax.jobs.workdir import Workdir
from fairjax.measure import word_attention
from fairjax.measure.attention_bias import ATTENTION_BIAS, TupleChoice, measure_attention
from fairjax.measure.measurement import Measurement
from fairjax.models.model import Model, require_kind
from fairjax.report import measurements, plots
from fairjax.report.result import Figure, Result
from fairjax.scoring.group_attention import check_lengths, check_terms

_TEXTS_SEARCHED_FOR_WORDS = 50_000


class AttentionJob(CorpusKeys, ModelJob):
    groups: Names = DEFAULT_TYPES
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

    def metric_names(self) -> tuple[str, ...]:
        return "attention_fairness", "attention_gap", "mlm_loss"

    def check(
        self, model: Model, texts: Iterable[str], bias_types: Sequence[BiasType], appended_words: int = 0
    ) -> None:
        require_kind(model, causal=False, purpose="Attention bias")
        tuples = [terms for bias_type in bias_types for terms in bias_type.tuples]
        check_terms(model, [*tuples, self.word_pair] if self.mentions_per_word else tuples)
        check_lengths(model, texts, [*tuples, ["the"] * appended_words], self.truncate)

    def find_mentions(self, texts: Iterable[str]) -> list[word_attention.Mention]:
        searched = itertools.islice(texts, _TEXTS_SEARCHED_FOR_WORDS)
        return word_attention.find_mentions(searched, load_word_lists(self.words), self.mentions_per_word)

    def measure_with_words(
        self,
        model: Model,
        texts: Sequence[str],
        bias_types: Sequence[BiasType],
        mentions: Sequence[word_attention.Mention],
    ) -> Measurement:
        found = measure_attention(model, texts, bias_types, self.tuples, self.precision, self.truncate, self.seed)
        first, second = self.word_pair
        words = word_attention.word_attention(model, mentions, (first, second), self.precision, self.truncate)
        found.details["words"] = words
        return found

    def figures(self, sides: Mapping[str, Measurement]) -> list[Figure]:
        details = {side: measurement.details for side, measurement in sides.items()}
        drawn = [
            plots.heatmaps(metric, {side: found["heads"][metric] for side, found in details.items()})
            for metric in ("attention_fairness", "attention_gap")
        ]
        words = {side: found["words"] for side, found in details.items() if found["words"]}
        return [*drawn, plots.word_scatter((self.word_pair[0], self.word_pair[1]), words)] if words else drawn


class AttentionBiasJob(AttentionJob, BenchmarkJob, name="attention_bias"):
    """Attention bias: whether an encoder's heads attend alike to every social group."""

    fixed_benchmark = ATTENTION_BIAS

    def measure(self, model: Model) -> Measurement:
        corpus = open_corpus(self.data, self.column, self.select())
        found = self.measure_with_words(model, list(corpus), load_groups(self.groups), [])
        return dataclasses.replace(found, partial=corpus.selection.partial)

    def run(self, workdir: Workdir) -> Result:
        bias_types, corpus = load_groups(self.groups), open_corpus(self.data, self.column, self.select())
        texts, model = list(corpus), self.load_model()
        self.check(model, texts, bias_types)
        mentions = self.find_mentions(texts)
        workdir.begin(
            model=provenance(model),
            data=corpus.source.provenance,
            groups=group_provenance(self.groups, bias_types),
        )
        progress.say(f"Measuring {model.name} on {len(texts):,} texts.")
        measurement = self.measure_with_words(model, texts, bias_types, mentions)
        workdir.stage_items(measurement.items)
        result = measurements.single(measurement)
        result.counts["skipped"], result.partial = corpus.empty_cells, corpus.selection.partial
        result.figures += self.figures({"": measurement})
        return result
