"""Sentences whose spans have a stance: ASTE's, which people labelled, and model-labelled and model-written ones."""

import ast
import collections
import hashlib
import itertools
import random
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import yaml

from fairjax.data import registry, reviews, text
from fairjax.search.stance_model import COMPLAINT, MENTION, PRAISE

ASTE = "aste_restaurants", "aste_laptops"
NAMES = {COMPLAINT: "complaints", MENTION: "mentions", PRAISE: "praise"}
FOLDS = 4
_STANCES = {"NEG": COMPLAINT, "NEU": MENTION, "POS": PRAISE}
_CONTRASTING = ", but ", " but ", ", although ", ", though ", "; ", ", ", ", ", " and ", " and "
_CONTINUING = " and ", ", and ", ", ", "; "
_OPENINGS = "we tried the ", "I had heard about the ", "I checked the ", "I chose the ", "we got the "
_ENDINGS = ".", ".", ".", "!", ""
_SHORT = 70  # characters
Part = tuple[str, int]  # a clause and its stance
_REFERENCES = " and it was ", ", which was ", ". It was ", ", and it was "
_CONCEDING = " but ", " but ", ", but ", ", though ", " yet ", ", although "
_EXPECTATIONS = (
    "I had heard that the {} was {}",
    "we were told the {} would be {}",
    "I expected the {} to be {}",
    "I thought the {} would be {}",
    "people say the {} is {}",
    "the {} was supposed to be {}",
    "the {} used to be {}",
)


class Span(NamedTuple):
    start: int
    end: int
    stance: int
    kind: Literal["aspect", "opinion", "clause"]


class Example(NamedTuple):
    text: str
    spans: list[Span]
    fold: int  # for cross-validation. A trade is in one fold, and so are the parts of a joined sentence

    @property
    def is_mixed(self) -> bool:
        return {PRAISE, COMPLAINT} <= {span.stance for span in self.spans}


def _fold(name: str) -> int:
    return zlib.crc32(name.encode()) % FOLDS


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
        yield Example(typed, spans, _fold(typed))


def _joined(first: Part, second: Part, fold: int, rng: random.Random, links: Sequence[str] = ()) -> Example:
    (opening, stance), (closing, later_stance) = first, second
    link = rng.choice(links or (_CONTRASTING if {stance, later_stance} == {PRAISE, COMPLAINT} else _CONTINUING))
    sentence = f"{opening[0].upper()}{opening[1:]}{link}{closing}."
    later = Span(len(opening) + len(link), len(sentence) - 1, later_stance, "clause")
    return Example(sentence, [Span(0, len(opening), stance, "clause"), later], fold)


def _alone(clause: str, stance: int, fold: int, ending: str = "") -> Example:
    sentence = clause[0].upper() + clause[1:] + ending
    return Example(sentence, [Span(0, len(sentence), stance, "clause")], fold)


def _document(name: str) -> Any:
    return yaml.safe_load(Path(__file__).with_name(name).read_bytes())


def sampled() -> Iterator[Example]:
    listed = _document("sampled.yaml")
    stances = {digest: stance for stance, name in NAMES.items() for digest in listed[name].split()}
    for dataset in ("beijing_reviews", "edmonton_reviews"):
        for sentence in (one for review in reviews.read_reviews(dataset) for one in reviews.sentences(review.text)):
            if (digest := hashlib.sha256(sentence.encode()).hexdigest()[:8]) in stances:
                yield _alone(sentence, stances.pop(digest), _fold(sentence))


def _of_trade(lines: str, fold: int, rng: random.Random) -> Iterator[Example]:
    """Yields each clause alone, and joined to clauses of every stance about other topics."""
    topics = [
        dict(zip((PRAISE, COMPLAINT, MENTION), line.split(" | ")[1:], strict=True)) for line in lines.splitlines()
    ]
    for clauses in topics:
        for stance, clause in clauses.items():
            yield _alone(clause, stance, fold, rng.choice(_ENDINGS))
            for later in clauses:
                other = rng.choice([topic for topic in topics if topic != clauses])
                yield _joined((clause, stance), (other[later], later), fold, rng)


def _of_qualities(qualities: Sequence[Sequence[str]], fold: int, rng: random.Random) -> Iterator[Example]:
    """Yields what can be said with a noun and an adjective: in full, negated, tersely, and through a pronoun."""
    said = {
        PRAISE: [(noun, good) for noun, good, _ in qualities],
        COMPLAINT: [(noun, bad) for noun, _, bad in qualities],
    }
    for stance, opposite in itertools.permutations(said):
        for noun, adjective in said[stance]:
            verb, (other, its_adjective) = rng.choice(["is", "was"]), rng.choice(said[opposite])
            subject, negation = (
                rng.choice([f"the {noun}", "it"]),
                rng.choice(["not", "never", "not very", "not at all"]),
            )
            full, terse = (f"the {noun} {verb} {adjective}", stance), (f"{adjective} {noun}", stance)
            yield _alone(*rng.choice([full, terse]), fold, rng.choice(_ENDINGS))
            yield _alone(f"{subject} {verb} {negation} {adjective}", opposite, fold, ".")
            yield _joined(full, (f"the {other} {verb} {its_adjective}", opposite), fold, rng)
            yield _joined(terse, (f"{its_adjective} {other}", opposite), fold, rng, [", ", " ", " but ", " and "])
            # The verdict comes later, but it is the opening that names the topic.
            yield _joined((rng.choice(_OPENINGS) + noun, stance), (adjective, stance), fold, rng, _REFERENCES)


def _of_kind(line: str, overall: Mapping[int, list[str]], fold: int, rng: random.Random) -> Iterator[Example]:
    """Yields each adjective alone, beside the opposite stance, and after an expectation, which is no verdict."""
    nouns, *adjectives = (part.split(", ") for part in line.split(" | "))
    said = dict(zip((PRAISE, COMPLAINT), adjectives, strict=True))
    plurals = {noun for noun in nouns if re.search(r"[^s]s$", noun)}

    def graded(adjective: str, stance: int) -> str:
        return rng.choice(["", "", "", "very ", "a bit " if stance == COMPLAINT else "really "]) + adjective

    def clause(noun: str, adjective: str, stance: int) -> Part:
        verb = rng.choice(["are", "were"] if noun in plurals else ["is", "was"])
        return f"the {noun} {verb} {graded(adjective, stance)}", stance

    for stance, opposite in itertools.permutations(said):
        for adjective in said[stance]:
            first, second, third, other = rng.sample(nouns, 4)
            yield from (_alone(*clause(noun, adjective, stance), fold, ".") for noun in (first, second))
            parts = [clause(third, adjective, stance), clause(other, rng.choice(said[opposite]), opposite)]
            rng.shuffle(parts)
            yield _joined(parts[0], parts[1], fold, rng)
            conceded = graded(rng.choice(said[opposite]), opposite), opposite
            yield _joined(clause(other, adjective, stance), conceded, fold, rng, _CONCEDING)
            if third not in plurals:
                expected = rng.choice(_EXPECTATIONS).format(third, rng.choice(said[opposite] + overall[opposite]))
                yield _joined((expected, MENTION), (f"it was {adjective}", stance), fold, rng, [", but ", " but "])


def written() -> Iterator[Example]:
    rng, listed = random.Random(0), _document("written.yaml")
    overall = {PRAISE: listed["praise"].split(", "), COMPLAINT: listed["complaints"].split(", ")}
    for trade, lines in listed["trades"].items():
        yield from _of_trade(lines, _fold(trade), rng)
    for number, line in enumerate(listed["kinds"].splitlines()):
        yield from _of_kind(line, overall, number % FOLDS, rng)
    qualities = [entry.split() for entry in re.split(r", |\n", listed["qualities"].strip())]
    for fold in range(FOLDS):
        own = qualities[fold::FOLDS]
        yield from _of_qualities(own + [[noun, *map(rng.choice, overall.values())] for noun, *_ in own], fold, rng)
    for name, stance in (("amenities", COMPLAINT), ("nuisances", PRAISE)):
        for thing, opening in itertools.product(listed[name].split(", "), ("there is no", "there was no", "no")):
            yield _alone(f"{opening} {thing}", stance, _fold(thing), ".")
    mentions = listed["descriptions"].splitlines() + re.split(r" \| |\n", listed["other_languages"].strip())
    for line, ending in itertools.product(mentions, ("", ".")):
        yield _alone(line.rstrip("."), MENTION, _fold(line), "" if line.endswith("?") else ending)


def contrasts(examples: Sequence[Example]) -> Iterator[Example]:
    """Joins each short complaint to short praise, in both orders, since few real sentences have both."""
    rng, parts = random.Random(0), collections.defaultdict(list)
    for one in examples:
        if len(one.text) < _SHORT and len(stances := {span.stance for span in one.spans}) == 1:
            clause = one.text.rstrip(".! ")
            parts[one.fold, stance := stances.pop()].append((clause[0].lower() + clause[1:], stance))
    for fold in range(FOLDS):
        for complaint in parts[fold, COMPLAINT]:
            yield _joined(complaint, rng.choice(parts[fold, PRAISE]), fold, rng)
            yield _joined(rng.choice(parts[fold, PRAISE]), complaint, fold, rng)
