"""Embeds sentences in any language, with the encoder that also detects refusals."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from fairjax.engine import progress
from fairjax.scoring import parts, refusal_model, representations
from fairjax.scoring.encoding import TextTokenizer

_MOST_TOKENS = 64


def unit_vectors(sentences: Sequence[str]) -> list[Float[np.ndarray, " width"]]:
    """Embeds in float32, so that the rest of a batch changes nothing. The model is loaded only if it is needed."""
    if not sentences:
        return []
    tokenizer = TextTokenizer(refusal_model.whole_encoder(), truncate=True, limit=_MOST_TOKENS)
    # These passes are no work of the measured model, so they are not stored with its outputs and move no progress bar.
    with parts.kept_by(None), progress.part(lambda amount: None, 0):
        vectors = np.array(list(representations.pooled(tokenizer, sentences, "mean", "float32")), float)
    return list(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
