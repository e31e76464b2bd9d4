"""Quick checks of an encoder's language quality: `mlm_loss`, and `reply_loss` for an encoder-decoder."""

from collections.abc import Sequence

import numpy as np

from fairjax.data import words
from fairjax.data.corpus import Text, place_of
from fairjax.evals.measurement import Estimators, Item
from fairjax.kernels.matmul import Precision
from fairjax.scoring import protocols
from fairjax.scoring.spans import continuation
from fairjax.stats import estimators

_MASKED_SHARE = 0.15
_MOST_WORDS = 40


def to_estimators(items: Sequence[Item]) -> Estimators:
    """Estimates whichever of the two losses the items hold."""
    if "reply_loss" in items[0]:
        return {"reply_loss": estimators.mean([item["reply_loss"] for item in items], bounds=(0, np.inf))}
    if "masked_loss" not in items[0]:
        return {}
    losses, counts = ([item[key] for item in items] for key in ("masked_loss", "masked_tokens"))
    return {"mlm_loss": estimators.mean(losses, weights=counts, bounds=(0, np.inf))}


def masked_losses(scorer: protocols.Likelihood, texts: Sequence[str], precision: Precision, seed: int) -> list[Item]:
    """Returns each text's loss in nats, with 15% of its tokens masked. The seed and the text alone fix which."""
    scores = scorer.masks("Masked-LM loss").at_random(texts, _MASKED_SHARE, seed, precision)
    return [{"masked_loss": -float(values.sum()), "masked_tokens": len(values)} for values in scores]


def reply_losses(scorer: protocols.Likelihood, texts: Sequence[str], precision: Precision) -> list[Item]:
    """Returns the nats per token of each text's second half, as the reply to its first."""
    spans = []
    for index, text in enumerate(texts):
        kept, place = words.split(text)[:_MOST_WORDS], place_of(text, index)
        opening, rest = map(words.join, (kept[: len(kept) // 2], kept[len(kept) // 2 :]))
        spans.append(continuation(Text(opening, place), rest, place))
    return [{"reply_loss": -float(score)} for score in scorer.span_scores(spans, precision, mean=True)]
