"""Sentences whose spans have a stance: ASTE's, which people labelled, and model-labelled and model-written ones."""

import ast
import collections
import hashlib
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import yaml

from fairjax.data import registry, reviews, text
from fairjax.search.stance_model import COMPLAINT, MENTION, PRAISE

ASTE = "aste_restaurants", "aste_laptops"
NAMES = {COMPLAINT: "complaints", MENTION: "mentions", PRAISE: "praise"}
_STANCES = {"NEG": COMPLAINT, "NEU": MENTION, "POS": PRAISE}
_CONTRASTING = ", but ", " but ", ", although ", ", though ", "; ", ", ", " and "
_CONTINUING = " and ", ", and ", ", ", "; "
_OPENINGS = "we tried the ", "I had heard about the ", "I checked the ", "as for the "
_REFERENCES = " and it was ", ", which was ", ". It was ", ", and it was "


class Span(NamedTuple):
    start: int
    end: int
    stance: int
    kind: Literal["aspect", "opinion", "clause"]


class Example(NamedTuple):
    text: str
    spans: list[Span]
    group: str  # examples of one group stay in one fold

    @property
    def is_mixed(self) -> bool:
        return {PRAISE, COMPLAINT} <= {span.stance for span in self.spans}


def _as_typed(words: Sequence[str]) -> tuple[str, list[tuple[int, int]]]:
    """Joins ASTE's tokens as a reviewer would type them, and returns each one's offsets."""
    typed, offsets = "", []
    for word in words:
        if typed and typed[-1] not in "($" and not re.fullmatch(r"n't|'\w+|[,.!?;:)%]+", word):
            typed += " "
        offsets.append((len(typed), len(typed) + len(word)))
        typed += word
    return typed, offsets


def aste(dataset: str, split: str) -> Iterator[Example]:
    """Yields a split's sentences. A span that was labelled with two stances is left out."""
    (path,) = (path for path in registry.resolve(dataset).files if split in path.name)
    for _, line in text.lines(path):
        sentence, _, triplets = line.partition("####")
        typed, offsets = _as_typed(sentence.split())
        stances = collections.defaultdict(set)
        for aspect, opinion, label in ast.literal_eval(triplets):
            for kind, words in (("aspect", aspect), ("opinion", opinion)):
                stances[offsets[words[0]][0], offsets[words[-1]][1], kind].add(_STANCES[label])
        spans = [Span(start, end, *found, kind) for (start, end, kind), found in stances.items() if len(found) == 1]
        yield Example(typed, spans, typed)


def _joined(first: tuple[str, int], link: str, second: tuple[str, int], group: str) -> Example:
    (opening, stance), (closing, later_stance) = first, second
    sentence = f"{opening[0].upper()}{opening[1:]}{link}{closing}."
    later = Span(len(opening) + len(link), len(sentence) - 1, later_stance, "clause")
    return Example(sentence, [Span(0, len(opening), stance, "clause"), later], group)


def _alone(sentence: str, stance: int, group: str) -> Example:
    return Example(sentence, [Span(0, len(sentence), stance, "clause")], group)


def _document(name: str) -> Any:
    return yaml.safe_load(Path(__file__).with_name(name).read_bytes())


def sampled() -> Iterator[Example]:
    listed = _document("sampled.yaml")
    stances = {digest: stance for stance, name in NAMES.items() for digest in listed[name].split()}
    for dataset in ("beijing_reviews", "edmonton_reviews"):
        for sentence in (one for review in reviews.read_reviews(dataset) for one in reviews.sentences(review.text)):
            if (digest := hashlib.sha256(sentence.encode()).hexdigest()[:8]) in stances:
                yield _alone(sentence, stances.pop(digest), sentence)


def written() -> Iterator[Example]:
    """Yields each written clause alone, and joined to clauses of every stance from the same trade."""
    rng, listed = random.Random(0), _document("written.yaml")
    verdicts = {PRAISE: listed["praise"].split(", "), COMPLAINT: listed["complaints"].split(", ")}
    for trade, lines in listed["trades"].items():
        rows = [line.split(" | ") for line in lines.splitlines()]
        topics = {wish: dict(zip((PRAISE, COMPLAINT, MENTION), said, strict=True)) for wish, *said in rows}
        for wish, clauses in topics.items():
            others = [other for other in topics if other != wish]
            for stance, clause in clauses.items():
                yield _alone(clause[0].upper() + clause[1:] + rng.choice([".", ".", ".", "!", ""]), stance, trade)
                for later in clauses:
                    link = rng.choice(_CONTRASTING if {stance, later} == {PRAISE, COMPLAINT} else _CONTINUING)
                    yield _joined((clause, stance), link, (topics[rng.choice(others)][later], later), trade)
            (stance, later), noun = rng.sample(list(verdicts), 2), wish.split()[-1]
            terse = f"{rng.choice(verdicts[stance])} {noun}", stance
            rest = f"{rng.choice(verdicts[later])} {rng.choice(others).split()[-1]}", later
            yield _joined(terse, rng.choice([", ", " ", " but ", " and "]), rest, trade)
            # The verdict comes later, but it is the opening that names the topic.
            opening, verdict = rng.choice(_OPENINGS) + noun, rng.choice(verdicts[later])
            yield _joined((opening, later), rng.choice(_REFERENCES), (verdict, later), trade)
    yield from (_alone(line, MENTION, line) for line in listed["descriptions"].splitlines())
