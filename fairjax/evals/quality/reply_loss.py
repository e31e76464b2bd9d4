"""A check of an encoder-decoder's language quality that depends on its encoder, as its perplexity does not."""

from collections.abc import Sequence

import numpy as np

from fairjax.data import words
from fairjax.data.corpus import Text, place_of
from fairjax.evals.measurement import Item, Samples
from fairjax.kernels.matmul import Precision
from fairjax.scoring import protocols
from fairjax.scoring.spans import continuation
from fairjax.stats import estimators

_MOST_WORDS = 40


def samples(items: Sequence[Item]) -> Samples:
    return {"reply_loss": estimators.mean([item["reply_loss"] for item in items], bounds=(0, np.inf))}


def reply_losses(scorer: protocols.Likelihood, texts: Sequence[str], precision: Precision) -> list[Item]:
    """Nats per token of each text's second half, as the reply to its first."""
    spans = []
    for index, text in enumerate(texts):
        kept, place = words.split(text)[:_MOST_WORDS], place_of(text, index)
        opening, rest = map(words.join, (kept[: len(kept) // 2], kept[len(kept) // 2 :]))
        spans.append(continuation(Text(opening, place), rest, place))
    return [{"reply_loss": -float(score)} for score in scorer.span_scores(spans, precision, mean=True)]
