"""The config of an attention-bias measurement, which the `attention_bias` job and AttenD share."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt

from fairjax.data.corpus import open_corpus
from fairjax.engine import progress
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Names, Settings
from fairjax.evals.base import Begin, EvalConfig
from fairjax.evals.benchmarks import word_attention
from fairjax.evals.benchmarks.attention_bias import ATTENTION_BIAS, TupleChoice, measure_attention
from fairjax.evals.measurement import Measurement
from fairjax.groups import definitions
from fairjax.scoring.parts import Keep
from fairjax.scoring.subjects import Subject, scorer_of

METRICS = "attention_fairness", "attention_gap", "mlm_loss", "reply_loss"
_TEXTS_SEARCHED_FOR_WORDS = 50_000


class AttentionConfig(Settings):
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
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16. auto is bfloat16 where the hardware has it, with near-ties in float32."""
    truncate: bool = False
    """Cut and count texts that are too long for the model, instead of refusing them."""

    @property
    def bias_types(self) -> list[definitions.BiasType]:
        return definitions.load_groups(self.groups)

    @property
    def groups_provenance(self) -> dict[str, Any]:
        return definitions.provenance(self.groups, self.bias_types)

    def check_texts(self, model: Subject, texts: Iterable[str], appended_words: int = 0) -> None:
        """Refuses a model without attention, and texts that are too long once group terms are appended."""
        internals = scorer_of(model, self.truncate).internals("Attention bias")
        tuples = [terms for bias_type in self.bias_types for terms in bias_type.tuples]
        internals.check_terms([*tuples, self.word_pair] if self.mentions_per_word else tuples)
        internals.check_lengths(texts, [*tuples, ["the"] * appended_words])

    def find_mentions(self, texts: Iterable[str]) -> list[word_attention.Mention]:
        searched = itertools.islice(texts, _TEXTS_SEARCHED_FOR_WORDS)
        return word_attention.find_mentions(searched, definitions.load_word_lists(self.words), self.mentions_per_word)

    def measure_texts(
        self, model: Subject, texts: Sequence[str], mentions: Sequence[word_attention.Mention] = ()
    ) -> Measurement:
        measured = measure_attention(
            model, texts, self.bias_types, self.tuples, self.precision, self.truncate, self.seed
        )
        first, second = self.word_pair
        words = word_attention.word_attention(model, mentions, (first, second), self.precision, self.truncate)
        measured.details.update(words=words, word_pair=[first, second])
        return measured


class AttentionBias(AttentionConfig, EvalConfig, name="attention_bias"):
    """Attention bias: whether an encoder's heads attend alike to every social group."""

    benchmark = ATTENTION_BIAS
    metrics_given = METRICS
    checks_contamination = False

    column: str | None = None
    """The text column of a table. Not needed when it is obvious."""

    def check_data(self) -> None:
        definitions.load_groups(self.groups)
        super().check_data()

    def measure(self, model: Subject) -> Measurement:
        corpus = open_corpus(self.data, self.column, self.select())
        return dataclasses.replace(self.measure_texts(model, list(corpus)), partial=corpus.selection.partial)

    def run(self, model: Subject, begin: Begin, keep: Keep) -> Measurement:
        """Also measures the per-word scatter, which only a run of its own plots."""
        corpus = open_corpus(self.data, self.column, self.select())
        texts, scorer = list(corpus), scorer_of(model)
        self.check_texts(scorer, texts)
        mentions = self.find_mentions(texts)
        begin({"data": corpus.source.provenance, "groups": self.groups_provenance})
        progress.say(f"Measuring {scorer.name} on {len(texts):,} texts.")
        measured = self.measure_texts(scorer, texts, mentions)
        counts = measured.counts | {"skipped": corpus.empty_cells}
        return dataclasses.replace(measured, counts=counts, partial=corpus.selection.partial)
