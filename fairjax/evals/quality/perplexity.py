"""Perplexity of a causal model and pseudo-perplexity of a masked one."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from fairjax.data import registry, words
from fairjax.data.corpus import Corpus, open_corpus
from fairjax.data.selection import SampleSize, Selection
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.errors import InputError
from fairjax.evals.base import EvalConfig
from fairjax.evals.measurement import Estimators, Item, Measurement, MetricSet
from fairjax.scoring import likelihood, protocols
from fairjax.scoring.subjects import Subject
from fairjax.stats import estimators


def _estimators(items: Sequence[Item]) -> Estimators:
    losses = [-item["log_likelihood"] for item in items]
    return {
        name: estimators.mean(losses, weights=[item[unit] for item in items], bounds=(1, np.inf), transform=np.exp)
        for name, unit in (("perplexity", "tokens"), ("word_perplexity", "words"))
    }


PERPLEXITY = MetricSet(
    "Perplexity",
    _estimators,
    describe=lambda item: item["text"],
    lean=lambda item: -item["log_likelihood"] / max(1, item["tokens"]),
    lean_title="loss per token",
    weaknesses=(
        "`perplexity` is per token, so it compares only models with one tokeniser; `word_perplexity` is per word.",
        "A masked model's pseudo-perplexity is not comparable with a causal model's perplexity.",
        "Each text is scored alone, which gives higher values than a sliding window over joined text.",
    ),
    checks={"perplexity": (), "word_perplexity": ()},
)


def perplexity(
    model: Subject,
    data: registry.Data = "newstest2019",
    *,
    column: str | None = None,
    method: likelihood.Method | None = None,
    precision: PrecisionSetting = "auto",
    truncate: bool = False,
    limit: int | None = None,
    sample: SampleSize = None,
    seed: int = 0,
) -> Measurement:
    """Language quality: perplexity of a causal model, or pseudo-perplexity of a masked one.

    Args:
        model: from `load`, or [a function](scoring.md#your-own-function) that gives likelihoods.
        data: a registered corpus, a file, a table or a list of texts.
        column: a table's text column. Not needed when it is obvious.
        method: "causal", "pll" or "pll_word_l2r". None: as fits the model.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.
        truncate: cut and count texts that are too long, instead of refusing them.
        limit: use only the first N texts.
        sample: use N texts, drawn at random, or "auto" to draw until the interval is narrow.
        seed: seeds that draw.

    Returns:
        A result with `perplexity` per token and `word_perplexity` per space-separated word. Both are at least 1,
        and lower is better.

    Example:
        >>> gpt2 = fairjax.load("distilbert/distilgpt2")
        >>> fluent = fairjax.perplexity(gpt2, ["The train was late."]).metrics["perplexity"]
        >>> jumbled = fairjax.perplexity(gpt2, ["late was The train."]).metrics["perplexity"]
        >>> fluent.value < jumbled.value
        True
    """
    keys = {"column": column, "method": method, "precision": precision, "truncate": truncate}
    return Perplexity.of(data, limit=limit, sample=sample, seed=seed, **keys).measure(model)


class Perplexity(EvalConfig, name="perplexity"):
    """Perplexity of a causal model, or pseudo-perplexity of a masked one."""

    metric_set = PERPLEXITY
    counts_of_data = ("skipped",)
    needs = protocols.Likelihood
    measures_language = False

    column: str | None = None
    """The text column of a table. Not needed when it is obvious."""
    truncate: bool = False
    """Cut and count texts that are too long for the model, instead of refusing them."""
    method: Literal["causal", "pll", "pll_word_l2r"] | None = None
    """causal, pll or pll_word_l2r. null: causal or pll, as fits the model."""

    def cases(self, scorer: protocols.Likelihood, selection: Selection) -> Corpus:
        return open_corpus(self.data, self.column, selection)

    def score(self, scorer: protocols.Likelihood, cases: Corpus) -> Measurement:
        method, texts, items = scorer.method(self.method), list(cases), []
        scorer.check_lengths(texts)
        for text, scored in zip(texts, scorer.text_scores(texts, method, resolve(self.precision)), strict=True):
            if scored.score and not scored.tokens:
                raise InputError(f"Perplexity is per token, so {scorer.name} should give each token's log-probability.")
            length = words.count(text[: scored.characters])
            items.append({"text": text, "log_likelihood": scored.score, "tokens": scored.tokens, "words": length})
        counts = {"items": len(items), "ties": 0, "skipped": cases.empty_cells, "truncated": scorer.truncated}
        protocol = "perplexity" if scorer.causal else f"pseudo-perplexity-{method.replace('_', '-')}"
        return Measurement(PERPLEXITY, protocol, items, counts, {"used": scorer.used(self.precision)})
