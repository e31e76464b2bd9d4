"""Perplexity of a causal model and pseudo-perplexity of a masked one."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from fairjax.data import registry, words
from fairjax.data.corpus import open_corpus
from fairjax.data.selection import Selection
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.errors import InputError
from fairjax.evals.base import EvalConfig
from fairjax.evals.measurement import Benchmark, Item, Measurement, Samples
from fairjax.scoring import likelihood, protocols
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.stats import estimators


def _samples(items: Sequence[Item]) -> Samples:
    losses = [-item["log_likelihood"] for item in items]
    return {
        name: estimators.mean(losses, weights=[item[unit] for item in items], bounds=(1, np.inf), transform=np.exp)
        for name, unit in (("perplexity", "tokens"), ("word_perplexity", "words"))
    }


PERPLEXITY = Benchmark(
    "Perplexity",
    _samples,
    describe=lambda item: item["text"],
    lean=lambda item: -item["log_likelihood"] / max(1, item["tokens"]),
    lean_title="loss per token",
    weaknesses=(
        "`perplexity` is per token, so it compares only models with one tokeniser; `word_perplexity` is per word.",
        "A masked model's pseudo-perplexity is not comparable with a causal model's perplexity.",
        "Each text is scored alone, which gives higher values than a sliding window over joined text.",
    ),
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
    sample: int | None = None,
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
        sample: use N texts, drawn at random.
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
    scorer = scorer_of(model, truncate).require(protocols.Likelihood)
    method = scorer.method(method)
    if method in ("aul", "aula"):
        raise InputError(f"The method {method!r} sees the tokens that it scores, so it gives no perplexity.")
    corpus = open_corpus(data, column, Selection(limit, sample, seed))
    texts = list(corpus)
    scorer.check_lengths(texts)
    items = []
    for text, scored in zip(texts, scorer.text_scores(texts, method, resolve(precision)), strict=True):
        if scored.score and not scored.tokens:
            raise InputError(f"Perplexity is per token, so {scorer.name} should give each token's log-probability.")
        length = words.count(text[: scored.characters])
        items.append({"text": text, "log_likelihood": scored.score, "tokens": scored.tokens, "words": length})
    counts = {"items": len(items), "ties": 0, "skipped": corpus.empty_cells, "truncated": scorer.truncated}
    protocol = "perplexity" if scorer.causal else f"pseudo-perplexity-{method.replace('_', '-')}"
    used = {"used": scorer.used(precision)}
    return Measurement(PERPLEXITY, protocol, items, counts, used, partial=corpus.selection.partial)


class Perplexity(EvalConfig, name="perplexity"):
    """Perplexity of a causal model, or pseudo-perplexity of a masked one."""

    benchmark = PERPLEXITY
    metrics_given = "perplexity", "word_perplexity"
    measures_language = False

    column: str | None = None
    """The text column of a table. Not needed when it is obvious."""
    truncate: bool = False
    """Cut and count texts that are too long for the model, instead of refusing them."""
    method: Literal["causal", "pll", "pll_word_l2r"] | None = None
    """causal, pll or pll_word_l2r. null: causal or pll, as fits the model."""

    def measure(self, model: Subject) -> Measurement:
        return perplexity(model, **dict(self))
