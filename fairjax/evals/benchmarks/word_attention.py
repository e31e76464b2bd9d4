"""Which of two group terms each word attends to more (Gaci 2023, section 8.5.5)."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fairjax.data.words import Terms
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.evals.measurement import Item
from fairjax.scoring.subjects import Subject, scorer_of


class Mention(NamedTuple):
    word: str
    category: str
    text: str
    span: tuple[int, int]


def find_mentions(texts: Iterable[str], words: Mapping[str, Sequence[str]], per_word: int) -> list[Mention]:
    """Finds the first few whole-word mentions of each word."""
    categories = {word.lower(): category for category, listed in words.items() for word in listed}
    if not categories or not per_word:
        return []
    terms = Terms(categories)
    seen: collections.Counter[str] = collections.Counter()
    mentions = []
    for text in texts:
        for start, end, word in terms.finditer(text):
            if seen[word] < per_word:
                seen[word] += 1
                mentions.append(Mention(word, categories[word], text, (start, end)))
    return mentions


def word_attention(
    model: Subject,
    mentions: Sequence[Mention],
    pair: tuple[str, str],
    precision: PrecisionSetting,
    truncate: bool,
) -> list[Item]:
    """Returns each word's attention on `pair[0]` minus that on `pair[1]`, averaged over heads, pieces and mentions."""
    internals = scorer_of(model, truncate).internals("Attention bias")
    paid = internals.word_attention([(mention.text, mention.span) for mention in mentions], pair, resolve(precision))
    differences = collections.defaultdict(list)
    for mention, to_terms in zip(mentions, paid, strict=True):
        if to_terms is not None:
            differences[mention.word, mention.category].append(to_terms[0] - to_terms[1])
    return [
        {"word": word, "category": category, "difference": float(np.mean(values)), "n": len(values)}
        for (word, category), values in sorted(differences.items())
    ]
