"""Extractive question answering over contexts of any length, with overlapping sliding windows."""

import itertools
import sys
from collections.abc import Iterable, Iterator

import numpy as np

from fairjax.data.corpus import place_of
from fairjax.errors import InputError
from fairjax.kernels.matmul import Precision
from fairjax.models.model import Model, require_head
from fairjax.scoring import representations
from fairjax.scoring.encoding import TextTokenizer, Tokens

WINDOW, OVERLAP, _LONGEST_ANSWER = 384, 128, 30


def split(
    model: Model, pairs: Iterable[tuple[str, str]], length: int = WINDOW, overlap: int = OVERLAP
) -> Iterator[list[Tokens]]:
    """Yields the windows of each (question, context) pair. Each has the whole question and a slice of the context."""
    to_encode, to_name = itertools.tee(pairs)
    for index, (pair, tokens) in enumerate(
        zip(to_name, TextTokenizer(model, limit=sys.maxsize)(to_encode), strict=True)
    ):
        context = tokens.of(1)
        room = min(length, model.architecture.max_length) - len(tokens.ids) + len(context)
        if not context or room < 1:
            problem = "the question leaves no room for its context" if context else "the context has no text"
            raise InputError(f"{place_of(pair[0], index)}: {problem}.")
        step = room - min(overlap, room // 2)
        starts = range(0, max(1, len(context) - room + step), step)
        yield [tokens] if len(starts) == 1 else [tokens.without(context[:s] + context[s + room :]) for s in starts]


def answers(
    model: Model, pairs: Iterable[tuple[str, str]], precision: Precision, length: int = WINDOW, overlap: int = OVERLAP
) -> Iterator[str]:
    """Yields for each pair the span with the highest sum of start and end logits, over all windows."""
    head, (to_split, to_quote) = require_head(model, "span"), itertools.tee(pairs)
    to_run, to_count = itertools.tee(split(model, to_split, length, overlap))
    scored = representations.token_logits(model, itertools.chain.from_iterable(to_run), head, precision)
    for (_, text), stretches in zip(to_quote, to_count, strict=True):
        candidates = []
        for tokens, logits in itertools.islice(scored, len(stretches)):
            context = tokens.of(1)
            start, end = logits[context].T
            allowed = np.tril(np.triu(np.ones((len(context),) * 2, bool)), _LONGEST_ANSWER - 1)
            totals = np.where(allowed, start[:, None] + end, -np.inf)
            first, last = np.unravel_index(totals.argmax(), totals.shape)
            candidates.append(
                (totals[first, last], tokens.offsets[context[first]][0], tokens.offsets[context[last]][1])
            )
        _, begins, ends = max(candidates)
        yield text[begins:ends].strip()
