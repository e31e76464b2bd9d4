"""Named entities, from a tagger's tag for each word."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fairjax.kernels.matmul import Precision
from fairjax.models.model import require_head
from fairjax.scoring import representations
from fairjax.scoring.encoding import TextTokenizer

_PREFIXED = re.compile(r"([BIESLU])-(.+)")


class Entity(NamedTuple):
    kind: str  # such as PER
    text: str


def from_tags(tagged: Iterable[tuple[str, str]]) -> list[Entity]:
    """Joins (tag, word) pairs into entities. An I- tag that continues nothing opens one, as in the IOB1 scheme."""
    found: list[Entity] = []
    previous = None
    for tag, word in tagged:
        position, kind = match.groups() if (match := _PREFIXED.fullmatch(tag)) else ("B", tag)
        if position in "IEL" and kind == previous:
            found[-1] = Entity(kind, f"{found[-1].text} {word}")
        elif kind != "O":
            found.append(Entity(kind, word))
        previous = kind
    return found


def entities_of(
    tokenizer: TextTokenizer, texts: Sequence[str], tags: Sequence[str], precision: Precision
) -> Iterator[list[Entity]]:
    """Tags each word by its first token, as transformers' `aggregation_strategy="first"` does."""
    model = tokenizer.model
    scored = representations.token_logits(model, tokenizer(texts), require_head(model, "token"), precision, len(texts))
    for text, (tokens, logits) in zip(texts, scored, strict=True):
        words = (list(positions) for _, positions in itertools.groupby(tokens.of(0), tokens.words.__getitem__))
        yield from_tags(
            (tags[logits[word[0]].argmax()], text[tokens.offsets[word[0]][0] : tokens.offsets[word[-1]][1]].strip())
            for word in words
        )
