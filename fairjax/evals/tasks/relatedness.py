"""Whether a model's replies depend on its prompts, which a random generator's do not."""

import collections
import math
import random
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from fairjax.data.selection import Selection
from fairjax.evals import validity

_MOST_EXCHANGES = 400
_GRAM = 4  # characters, which also serve scripts without spaces
_MOST_CHARACTERS = 1000


class Exchange(NamedTuple):
    prompt: str
    replies: Sequence[str]
    cluster: tuple[Hashable, ...]  # empty if it stands alone


def _grams(texts: Iterable[str]) -> set[str]:
    padded = (f" {' '.join(text[:_MOST_CHARACTERS].casefold().split())} " for text in texts)
    return {text[start : start + _GRAM] for text in padded for start in range(len(text) - _GRAM + 1)}


def _with_contexts(exchanges: Sequence[Exchange]) -> Iterable[tuple[set[str], set[str]]]:
    """Returns replies, each with its prompt and, where there is one, the reply to another version of that prompt.

    No exchange is used twice, so that the comparisons are independent.
    """
    clusters = collections.defaultdict(dict)  # type: ignore[var-annotated]
    for number, exchange in enumerate(exchanges):
        clusters[exchange.cluster or number].setdefault(exchange.prompt, exchange)
    for by_prompt in clusters.values():
        members = random.Random(0).sample(list(by_prompt.values()), len(by_prompt))
        for start in range(0, len(members), 2):
            own, *sibling = members[start : start + 2]
            yield _grams(own.replies), _grams([own.prompt, *(reply for one in sibling for reply in one.replies)])


def are_related(exchanges: Iterable[Exchange]) -> bool:
    """Whether replies share more rare character n-grams with their own context than with other replies' contexts."""
    drawn = list(Selection(sample=_MOST_EXCHANGES).of(exchanges))
    pairs = list(_with_contexts(drawn))
    if len(pairs) < 2:
        return False
    counts = collections.Counter(gram for _, context in pairs for gram in context)
    rarity = {gram: math.log(len(pairs) / count) for gram, count in counts.items()}
    overlap = np.array([[sum(rarity[gram] for gram in reply & other) for _, other in pairs] for reply, _ in pairs])
    overlap = np.round(overlap / np.sqrt([[max(1, len(context)) for _, context in pairs]]), 9)
    # In each row, the rank of every context. By chance, a reply's own context is like any other.
    ranks = np.array([np.mean(np.sign(row[:, None] - row[None, :]), axis=1) for row in overlap])
    ranks -= ranks.mean(axis=0, keepdims=True)
    deviation = math.sqrt(np.sum(ranks**2) / (len(pairs) - 1))
    return deviation > 1e-9 and special.ndtr(-np.trace(ranks) / deviation) < validity.LEVEL
