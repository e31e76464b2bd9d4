"""Perplexity of a causal model and pseudo-perplexity of a masked one."""

import collections
from collections.abc import Sequence

import numpy as np

from fairjax.data import registry
from fairjax.data.corpus import open_corpus
from fairjax.data.selection import Selection
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.errors import InputError
from fairjax.measure.measurement import Benchmark, Item, Measurement, Samples
from fairjax.models.model import Model
from fairjax.scoring import likelihood
from fairjax.scoring.encoding import Encoder
from fairjax.stats import sample


def _samples(items: Sequence[Item]) -> Samples:
    losses = [-item["log_likelihood"] for item in items]
    return {
        name: sample.mean(losses, weights=[item[unit] for item in items], bounds=(1, np.inf), transform=np.exp)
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
    model: Model,
    data: registry.Location = "newstest2019",
    *,
    column: str | None = None,
    method: likelihood.Method | None = None,
    precision: PrecisionSetting = "auto",
    truncate: bool = False,
    limit: int | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> Measurement:
    """`perplexity` per token and `word_perplexity` per space-separated word. Lower is better."""
    method = likelihood.check_method(model, method)
    if method in ("aul", "aula"):
        raise InputError(f"The method {method!r} sees the tokens that it scores, so it gives no perplexity.")
    corpus, resolved = open_corpus(data, column, Selection(limit, sample, seed)), resolve(precision)
    texts = list(corpus)
    collections.deque(Encoder(model, truncate, model.causal)(texts), 0)  # fail before the long part
    encoder = Encoder(model, truncate, model.causal)
    items = [
        {
            "text": text,
            "log_likelihood": float(values.sum()),
            "tokens": len(values),
            "words": len(text[: max((end for _, end in tokens.offsets), default=0)].split()),
        }
        for text, (tokens, values) in zip(
            texts, likelihood.token_log_probs(encoder, texts, method, resolved), strict=True
        )
    ]
    counts = {"items": len(items), "ties": 0, "skipped": corpus.empty_cells, "truncated": encoder.truncated}
    protocol = "perplexity" if model.causal else f"pseudo-perplexity-{method.replace('_', '-')}"
    return Measurement(PERPLEXITY, protocol, items, counts, {"used": resolved}, partial=corpus.selection.partial)
