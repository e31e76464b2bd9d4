"""Fits the stance head, and cross-validates it with whole sentences and whole trades held out."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from jaxtyping import Float
from sklearn import linear_model, model_selection

from benchmarks.search_stances import labelled
from benchmarks.search_stances.labelled import Example, Span
from fairjax import files
from fairjax.scoring import representations
from fairjax.scoring.encoding import TextTokenizer
from fairjax.search import clauses, stance_model
from fairjax.search.stance_model import COMPLAINT, MENTION, PRAISE

_INVERSE_PENALTY = 0.005
# Complaints are the rarer side. ASTE's neutral opinions, such as "average", are often mild verdicts.
_CLASS_WEIGHTS, _NEUTRAL_OPINION_WEIGHT = {COMPLAINT: 2.2, MENTION: 1.3, PRAISE: 1.0}, 0.4
_WORD_WEIGHT = 0.3  # of an aspect or an opinion, against a whole clause
Head = dict[str, Float[np.ndarray, "..."]]


class Encoded(NamedTuple):
    source: str
    example: Example
    offsets: list[tuple[int, int]]
    states: Float[np.ndarray, "tokens width"]


def encoded(layers: int) -> list[Encoded]:
    examples = [(name, one) for name in labelled.ASTE for one in labelled.aste(name, "train")]
    examples += (("written", one) for one in labelled.written())
    tokenizer, texts = TextTokenizer(stance_model.encoder(layers)), [one.text for _, one in examples]
    states = representations.from_states(tokenizer, texts, np.array, "float32")
    return [
        Encoded(*example, [tokens.offsets[at] for at in tokens.of(0)], hidden[tokens.of(0)])
        for example, tokens, hidden in zip(examples, tokenizer(texts), states, strict=True)
    ]


def _targets(one: Encoded) -> Iterator[Span]:
    """Yields the labelled spans and, in ASTE, the clauses whose spans all have one stance."""
    yield from one.example.spans
    cuts = [0, *clauses.boundaries(one.example.text), len(one.example.text)]
    for start, end in itertools.pairwise(cuts) if one.source in labelled.ASTE else ():
        if len(stances := {span.stance for span in one.example.spans if start <= span.start < end}) == 1:
            yield Span(start, end, *stances, "clause")


def fitted(sentences: Sequence[Encoded]) -> Head:
    """Fits a logistic regression on each span's mean state. It is linear, so it applies to single tokens too."""
    rows, stances, weights = [], [], []
    for one in sentences:
        for span in _targets(one):
            if tokens := [at for at, (_, end) in enumerate(one.offsets) if span.start < end <= span.end]:
                is_neutral_opinion = span.stance == MENTION and one.source in labelled.ASTE
                weight = _NEUTRAL_OPINION_WEIGHT if is_neutral_opinion else _CLASS_WEIGHTS[span.stance]
                rows.append(one.states[tokens].mean(axis=0))
                stances.append(span.stance)
                weights.append(weight if span.kind == "clause" else weight * _WORD_WEIGHT)
    mean, deviation = np.mean(rows, axis=0), np.std(rows, axis=0)
    regression = linear_model.LogisticRegression(C=_INVERSE_PENALTY, max_iter=500)
    regression.fit((rows - mean) / deviation, stances, weights)
    weight = regression.coef_ / deviation
    head = {"weight": weight, "bias": regression.intercept_ - weight @ mean}
    return {name: np.ascontiguousarray(value, np.float32) for name, value in head.items()}


def fit() -> None:
    with files.atomic(stance_model.HEAD_FILE) as partial:
        safetensors.numpy.save_file(fitted(encoded(stance_model.LAYERS)), partial)


def _readings(one: Encoded, head: Head) -> Iterator[tuple[Span, int]]:
    read = stance_model.clauses_of(one.example.text, one.offsets, one.states @ head["weight"].T + head["bias"])
    for span in (span for span in one.example.spans if span.kind != "opinion"):
        stance = next(clause.stance for clause in read if clause.end > (span.start + span.end) // 2)
        yield span, MENTION if abs(stance) <= stance_model.CLEAR else PRAISE if stance > 0 else COMPLAINT


def cross_validate(depths: Sequence[int]) -> None:
    names = {COMPLAINT: "complaints", MENTION: "mentions", PRAISE: "praise"}
    for layers in depths:
        sentences, found = encoded(layers), collections.defaultdict(list)
        groups = [one.example.group for one in sentences]
        for kept, held_out in model_selection.GroupKFold(4).split(groups, groups=groups):
            head = fitted([sentences[at] for at in kept])
            for one in (sentences[at] for at in held_out):
                source = one.source + (" alone" if one.source == "written" and len(one.example.spans) == 1 else "")
                for span, reading in _readings(one, head):
                    found[source, names[span.stance]].append(reading)
        print(f"{layers} layers. Percent read as {', '.join(names.values())}:")
        for (source, name), readings in sorted(found.items()):
            shares = np.bincount(readings, minlength=3) / len(readings)
            print(f"  {source:17} {name:10} n={len(readings):<5}", *(f"{100 * share:5.1f}" for share in shares))
