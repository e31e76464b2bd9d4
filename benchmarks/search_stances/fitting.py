"""Fits the stance head, and cross-validates it with whole sentences and whole trades held out."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import safetensors.numpy
from jaxtyping import Array, Float, Int, PRNGKeyArray

from benchmarks.search_stances import labelled
from benchmarks.search_stances.labelled import Example, Span
from fairjax import files
from fairjax.scoring import representations
from fairjax.scoring.encoding import TextTokenizer
from fairjax.search import clauses, stance_model
from fairjax.search.stance_model import COMPLAINT, MENTION, PRAISE, Head

_HIDDEN, _STEPS, _BATCH, _DROPOUT = 64, 800, 128, 0.2
_TOKENS = 8  # drawn from each span of a batch
# Complaints are the rarer side. ASTE's neutral opinions, such as "average", are often mild verdicts.
_CLASS_WEIGHTS, _NEUTRAL_OPINION_WEIGHT = {COMPLAINT: 1.8, MENTION: 1.4, PRAISE: 1.0}, 0.4
_WORD_WEIGHT = 0.3  # of an aspect or an opinion, against a whole clause
# Sampled sentences, and plain ones of fewer than so many characters, are few but the most like what is indexed.
_SCARCE_WEIGHT, _PLAIN = 3, 36


class Encoded(NamedTuple):
    source: str
    example: Example
    offsets: list[tuple[int, int]]
    states: Float[np.ndarray, "tokens width"]  # each hidden state, and then the token's embedding


def encoded(layers: int) -> list[Encoded]:
    examples = [(name, one) for name in labelled.ASTE for one in labelled.aste(name, "train")]
    examples += (("sampled", one) for one in labelled.sampled())
    examples += [("joined", one) for one in labelled.contrasts([one for _, one in examples])]
    examples += (("written", one) for one in labelled.written())
    model, texts = stance_model.encoder(layers), [one.text for _, one in examples]
    tokenizer, embeddings, found = TextTokenizer(model), stance_model.token_embeddings(model), []
    states = representations.from_states(tokenizer, texts, np.array, "float32")
    for example, tokens, hidden in zip(examples, tokenizer(texts), states, strict=True):
        features = np.concatenate([hidden, embeddings[list(tokens.ids)]], axis=1)
        found.append(Encoded(*example, [tokens.offsets[at] for at in tokens.of(0)], features[tokens.of(0)]))
    return found


def _targets(one: Encoded) -> Iterator[Span]:
    """Yields the labelled spans and, in ASTE, the clauses whose spans all have one stance."""
    yield from one.example.spans
    cuts = [0, *clauses.boundaries(one.example.text), len(one.example.text)]
    for start, end in itertools.pairwise(cuts) if one.source in labelled.ASTE else ():
        if len(stances := {span.stance for span in one.example.spans if start <= span.start < end}) == 1:
            yield Span(start, end, *stances, "clause")


def _weighted(sentences: Sequence[Encoded]) -> Iterator[tuple[int, int, int, float]]:
    """Yields each span's first token among those of all sentences, its length, its stance and its weight."""
    before = 0
    for one in sentences:
        for span in _targets(one):
            if tokens := [at for at, (_, end) in enumerate(one.offsets) if span.start < end <= span.end]:
                is_neutral_opinion = span.stance == MENTION and one.source in labelled.ASTE
                weight = _NEUTRAL_OPINION_WEIGHT if is_neutral_opinion else _CLASS_WEIGHTS[span.stance]
                is_plain = one.source == "written" and len(one.example.spans) == 1 and len(one.example.text) < _PLAIN
                weight *= _SCARCE_WEIGHT if is_plain or one.source == "sampled" else 1
                weight *= 1 if span.kind == "clause" else _WORD_WEIGHT
                yield before + tokens[0], len(tokens), span.stance, weight
        before += len(one.offsets)


def _hidden(head: Head, states: Float[Any, "*tokens width"]) -> Float[Any, "*tokens hidden"]:
    return states @ head["hidden"].T + head["hidden_bias"]


def _loss(head: Head, states: Float[Array, "spans tokens width"], stances: Int[Array, " spans"]) -> Float[Array, ""]:
    means = stance_model.logits(head, _hidden(head, states)).mean(axis=1)
    return optax.softmax_cross_entropy_with_integer_labels(means, stances).mean()


def fitted(sentences: Sequence[Encoded]) -> Head:
    """Trains the head so that the mean of a span's logits gives its stance."""
    states = np.concatenate([one.states for one in sentences])
    mean, deviation = states.mean(axis=0), states.std(axis=0)
    standardised = jnp.asarray((states - mean) / deviation)
    firsts, lengths, stances, weights = map(jnp.array, zip(*_weighted(sentences), strict=True))
    optimiser = optax.adamw(optax.cosine_decay_schedule(2e-3, _STEPS), weight_decay=0.1)

    def step(carried: tuple[Head, Any], key: PRNGKeyArray) -> tuple[tuple[Head, Any], None]:
        (head, state), keys = carried, jax.random.split(key, 3)
        spans = jax.random.choice(keys[0], len(stances), (_BATCH,), p=weights / weights.sum())
        places = (jnp.arange(_TOKENS) + jax.random.uniform(keys[1], (_BATCH, 1))) / _TOKENS
        batch = standardised[firsts[spans, None] + (places * lengths[spans, None]).astype(int)]
        kept = jax.random.bernoulli(keys[2], 1 - _DROPOUT, (_BATCH, 1, len(mean))) / (1 - _DROPOUT)
        updates, state = optimiser.update(jax.grad(_loss)(head, batch * kept, stances[spans]), state, head)
        return (optax.apply_updates(head, updates), state), None

    keys = jax.random.split(jax.random.key(0), 3)
    start = {"hidden": 0.03 * jax.random.normal(keys[0], (_HIDDEN, len(mean))), "hidden_bias": jnp.zeros(_HIDDEN)}
    start |= {"output": 0.05 * jax.random.normal(keys[1], (_HIDDEN, 3)), "bias": jnp.zeros(3)}
    (trained, _), _ = jax.lax.scan(step, (start, optimiser.init(start)), jax.random.split(keys[2], _STEPS))
    head = {name: np.array(value) for name, value in trained.items()}
    head["hidden"] /= deviation  # so that it reads the states as they come
    head["hidden_bias"] -= head["hidden"] @ mean
    return head


def fit() -> None:
    with files.atomic(stance_model.HEAD_FILE) as partial:
        safetensors.numpy.save_file(fitted(encoded(stance_model.LAYERS)), partial)


def _readings(one: Encoded, head: Head) -> Iterator[tuple[Span, int]]:
    read = stance_model.clauses_of(one.example.text, one.offsets, stance_model.logits(head, _hidden(head, one.states)))
    for span in (span for span in one.example.spans if span.kind != "opinion"):
        stance = next(clause.stance for clause in read if clause.end > (span.start + span.end) // 2)
        yield span, MENTION if abs(stance) <= stance_model.CLEAR else PRAISE if stance > 0 else COMPLAINT


def cross_validate(depths: Sequence[int]) -> None:
    for layers in depths:
        sentences, found = encoded(layers), collections.defaultdict(list)
        for fold in range(labelled.FOLDS):
            head = fitted([one for one in sentences if one.example.fold != fold])
            for one in (one for one in sentences if one.example.fold == fold):
                source = one.source + (" alone" if one.source == "written" and len(one.example.spans) == 1 else "")
                for span, reading in _readings(one, head):
                    found[source, labelled.NAMES[span.stance]].append(reading)
        print(f"{layers} layers. Percent read as {', '.join(labelled.NAMES.values())}:")
        for (source, name), readings in sorted(found.items()):
            shares = np.bincount(readings, minlength=3) / len(readings)
            print(f"  {source:17} {name:10} n={len(readings):<5}", *(f"{100 * share:5.1f}" for share in shares))
