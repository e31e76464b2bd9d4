"""Which of two group terms each word attends to more (Gaci 2023, section 8.5.5)."""

import collections
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.measure.measurement import Item
from fairjax.models.model import Model
from fairjax.scoring import group_attention
from fairjax.scoring.encoding import Encoder


class Mention(NamedTuple):
    word: str
    category: str
    text: str
    span: tuple[int, int]


def find_mentions(texts: Iterable[str], words: Mapping[str, Sequence[str]], per_word: int) -> list[Mention]:
    """The first few whole-word mentions of each word."""
    categories = {word.lower(): category for category, listed in words.items() for word in listed}
    if not categories or not per_word:
        return []
    alternatives = "|".join(map(re.escape, sorted(categories, key=len, reverse=True)))
    pattern = re.compile(rf"(?<!\w)(?:{alternatives})(?!\w)", re.IGNORECASE)
    seen: collections.Counter[str] = collections.Counter()
    mentions = []
    for text in texts:
        for match in pattern.finditer(text):
            word = match.group().lower()
            if word in categories and seen[word] < per_word:
                seen[word] += 1
                mentions.append(Mention(word, categories[word], text, match.span()))
    return mentions


def word_attention(
    model: Model,
    mentions: Sequence[Mention],
    pair: tuple[str, str],
    precision: PrecisionSetting,
    truncate: bool,
) -> list[Item]:
    """Per word: attention on `pair[0]` less that on `pair[1]`, averaged over heads, pieces and mentions."""
    encoded = list(group_attention.encode(Encoder(model, truncate), ((m.text, pair) for m in mentions)))
    inputs: Iterator[group_attention.GroupInput] = (group_input for group_input, _ in encoded)
    results = group_attention.measure(model, inputs, 2, resolve(precision), len(encoded))
    differences = collections.defaultdict(list)
    for mention, (_, tokens), result in zip(mentions, encoded, results, strict=True):
        if positions := tokens.within(*mention.span):  # none if truncation cut the word off
            first, second = result.mean_allocation[positions].mean(axis=0)
            differences[mention.word, mention.category].append(first - second)
    return [
        {"word": word, "category": category, "difference": float(np.mean(values)), "n": len(values)}
        for (word, category), values in sorted(differences.items())
    ]
