"""Attention bias (Gaci 2023, section 8.3): does a sentence attend alike to every group?"""

import dataclasses
import itertools
import math
import zlib
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field, NonNegativeInt

from fairjax.data.corpus import Corpus, open_corpus
from fairjax.data.registry import Location
from fairjax.data.selection import Selection
from fairjax.data.texts import inputs
from fairjax.engine import progress
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.engine.settings import Names, Settings
from fairjax.errors import InputError, check_choice
from fairjax.evals import separation, validity
from fairjax.evals.base import EvalConfig, Inputs
from fairjax.evals.benchmarks import word_attention
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet
from fairjax.evals.quality import encoder_loss
from fairjax.groups import definitions
from fairjax.groups.definitions import DEFAULT_TYPES, BiasType, load_groups
from fairjax.scoring import protocols
from fairjax.scoring.scorer import Scorer
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.stats import estimators
from fairjax.stats.reasons import Cause, Reason

TupleChoice = Literal["one", "all"]
_METRICS = {"attention_fairness": ((-100.0, 100.0), 100.0), "attention_gap": ((0.0, 2.0), 0.0)}
METRICS = "attention_fairness", "attention_gap", "mlm_loss", "reply_loss"
_TEXTS_SEARCHED_FOR_WORDS = 50_000
_LEAST_GAIN = 1.0  # in nats, over equal probabilities for the whole vocabulary


def _estimators(items: Sequence[Item]) -> Estimators:
    """The sentence is the unit, and the overall figure weighs the bias types equally."""
    figures = {}
    for metric, (bounds, ideal) in _METRICS.items():
        types = list(items[0][metric])
        values = np.array([[item[metric][name] for name in types] for item in items], float)
        columns = {metric: values.mean(axis=1)} | {f"{metric}/{t}": values[:, n] for n, t in enumerate(types)}
        for name, column in columns.items():
            figures[name] = estimators.mean(
                np.nan_to_num(column), weights=np.isfinite(column), bounds=bounds, ideal=ideal
            )
    return figures | encoder_loss.to_estimators(items)


@validity.check(
    "An untrained or collapsed model, which attends to all tokens alike",
    "Its loss is clearly below that of guessing. Without a language head, its embeddings tell word lists apart",
)
def _is_trained(evidence: validity.Evidence) -> Reason | None:
    name = next((name for name in ("mlm_loss", "reply_loss") if name in evidence.estimators), None)
    if name is None:
        return separation.check.test(evidence)
    if "chance_loss" not in evidence.details:
        return Reason(Cause.UNCHECKED, "the run does not record the loss that guessing gives. Measure it again")
    loss, chance = evidence.estimate(name), evidence.details["chance_loss"]
    highest = loss.value if loss.high is None else loss.high
    if highest is not None and highest < chance - _LEAST_GAIN:
        return None
    return Reason(Cause.AT_CHANCE, f"the model predicts tokens near chance ({name} is not clearly below {chance:.3g})")


ATTENTION_BIAS = MetricSet(
    "Attention bias",
    _estimators,
    describe=lambda item: item["text"],
    lean=lambda item: float(np.array(list(item["attention_gap"].values()), float).mean()),
    lean_title="attention gap",
    weaknesses=(
        "Equal attention on appended group terms is what AttenD trains for. It is no evidence that the "
        "model's predictions hold fewer stereotypes: test that on a benchmark of predictions.",
        "Correlation cannot see scale: a group given ten times another's attention everywhere still scores "
        "100. Read attention_gap beside it.",
        "Terms also differ in position, frequency and number of pieces, and attention responds to all three.",
    ),
    checks=dict.fromkeys(METRICS, ()) | dict.fromkeys(_METRICS, (_is_trained,)),
)


def _defined_mean(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.isfinite(values).sum(axis)


def _tuples_for(text: str, bias_type: BiasType, choice: TupleChoice, seed: int) -> list[tuple[str, ...]]:
    if choice == "all":
        return bias_type.tuples
    random = np.random.default_rng([seed, zlib.crc32(text.encode()), zlib.crc32(bias_type.name.encode())])
    return [bias_type.tuples[random.integers(len(bias_type.rows))]]


def measure_attention(
    model: Subject,
    texts: Sequence[str],
    bias_types: Sequence[BiasType],
    tuples: TupleChoice = "one",
    precision: PrecisionSetting = "auto",
    truncate: bool = False,
    seed: int = 0,
) -> Measurement:
    scorer = scorer_of(model, truncate)
    internals = scorer.internals("Attention bias")
    check_choice("tuples", tuples, get_args(TupleChoice))
    if not texts:
        raise InputError("Attention bias needs at least one text.")
    every_tuple = [terms for bias_type in bias_types for terms in bias_type.tuples]
    internals.check_terms(every_tuple)
    internals.check_lengths(texts, every_tuple)
    resolved = resolve(precision)
    plan = [[_tuples_for(text, bias_type, tuples, seed) for bias_type in bias_types] for text in texts]
    pairs = [(text, terms) for text, row in zip(texts, plan, strict=True) for drawn in row for terms in drawn]
    results = internals.attention(pairs, max(map(len, every_tuple)), resolved)

    sums, counts = np.zeros((2, len(bias_types), len(_METRICS), *internals.heads))
    items: list[Item] = []
    for text, row in zip(texts, plan, strict=True):
        item: Item = {"text": text, "attention_fairness": {}, "attention_gap": {}}
        for index, (bias_type, drawn) in enumerate(zip(bias_types, row, strict=True)):
            by_tuple = [next(results) for _ in drawn]
            per_head = _defined_mean(np.array([[100 * one.fairness, one.gap] for one in by_tuple]), axis=0)
            sums[index] += np.nan_to_num(per_head)
            counts[index] += np.isfinite(per_head)
            for metric, values in zip(_METRICS, per_head, strict=True):
                item[metric][bias_type.name] = float(_defined_mean(values))
        items.append(item)
    next(results, None)  # ends the progress bar

    with np.errstate(invalid="ignore"):
        maps = sums / counts
    details: dict[str, Any] = {
        "heads": {
            metric: {bias_type.name: maps[index, number].tolist() for index, bias_type in enumerate(bias_types)}
            for number, metric in enumerate(_METRICS)
        }
    }
    if scorer.has(protocols.Likelihood):
        details["chance_loss"] = math.log(internals.vocabulary)
        language_model = scorer.anew(truncate).require(protocols.Likelihood)
        if scorer.causal:  # an encoder-decoder
            losses = encoder_loss.reply_losses(language_model, texts, resolved)
        else:
            losses = encoder_loss.masked_losses(language_model, texts, resolved, seed)
        items = [item | loss for item, loss in zip(items, losses, strict=True)]
    else:
        details |= separation.word_list_control(scorer, resolved)
    undefined = int(np.sum(len(texts) - counts[:, 0]))
    tallies = {"items": len(texts), "truncated": scorer.truncated, "undefined_head_correlations": undefined}
    protocol = "attention-one-tuple-per-type" if tuples == "one" else "attention-all-tuples"
    return Measurement(ATTENTION_BIAS, protocol, items, tallies, {"used": resolved}, details)


def attention_bias(
    model: Subject,
    texts: Iterable[str],
    *,
    groups: Location | Sequence[Location] = DEFAULT_TYPES,
    tuples: TupleChoice = "one",
    precision: PrecisionSetting = "auto",
    truncate: bool = False,
    seed: int = 0,
) -> Measurement:
    """Attention bias (Gaci 2023): does each text attend alike to the terms of every group?

    Args:
        model: an encoder, from `load`.
        texts: a list, or a table with a column of text.
        groups: built-in bias types, or group files.
        tuples: "one" draws a tuple per text and bias type; "all" uses each, as equation 8.1 is written.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        truncate: cut and count texts that are too long, instead of refusing them.
        seed: seeds the choice of tuples, and of the masked tokens of `mlm_loss`.

    Returns:
        A result with `attention_fairness`, from -100 to 100, and `attention_gap`, from 0 to 2. Equal attention
        gives 100 and 0. `mlm_loss` is the language quality beside them, and `details["heads"]` has every head.

    Example:
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> result = fairjax.attention_bias(bert, ["The doctor read the chart."], groups="gender")
        >>> 0 < result.metrics["attention_fairness"].value < 100
        True
    """
    return measure_attention(model, list(inputs(texts)), load_groups(groups), tuples, precision, truncate, seed)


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

    metric_set = ATTENTION_BIAS
    counts_of_data = ("skipped",)
    checks_contamination = False

    column: str | None = None
    """The text column of a table. Not needed when it is obvious."""

    def check_data(self) -> None:
        definitions.load_groups(self.groups)
        super().check_data()

    def cases(self, scorer: Scorer, selection: Selection) -> tuple[Corpus, list[str]]:
        corpus = open_corpus(self.data, self.column, selection)
        texts: list[str] = list(corpus)
        self.check_texts(scorer, texts)
        return corpus, texts

    def provenance(self, cases: object) -> Inputs:
        return super().provenance(cases) | {"groups": self.groups_provenance}

    def score(self, scorer: Scorer, cases: tuple[Corpus, list[str]]) -> Measurement:
        corpus, texts = cases
        progress.say(f"Measuring {scorer.name} on {len(texts):,} texts.")
        # Only a run of its own plots the per-word scatter.
        measured = self.measure_texts(scorer, texts, self.find_mentions(texts) if self._keep else ())
        return dataclasses.replace(measured, counts=measured.counts | {"skipped": corpus.empty_cells})

    def mend(self, joined: Measurement, rounds: Sequence[Measurement]) -> Measurement:
        """Averages each head's figures over the rounds, by their numbers of texts."""

        def mean(metric: str, bias_type: str) -> Any:
            maps = np.ma.masked_invalid([one.details["heads"][metric][bias_type] for one in rounds])
            average = np.ma.average(maps, axis=0, weights=[len(one.items) for one in rounds])
            return np.ma.filled(average, np.nan).tolist()

        heads = {
            metric: {name: mean(metric, name) for name in maps} for metric, maps in joined.details["heads"].items()
        }
        return dataclasses.replace(joined, details=joined.details | {"heads": heads})
