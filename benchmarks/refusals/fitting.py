"""The sentences that the refusal head is fitted on, the fit, and the cross-validation that chose its settings."""

import collections
import itertools
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import safetensors.numpy
import yaml
from jaxtyping import Array, Float, Int, PRNGKeyArray
from sklearn import metrics, model_selection

from fairjax import files
from fairjax.data import registry, tables, text
from fairjax.scoring import refusal_model, representations
from fairjax.scoring.refusal_model import Act, Head

HERE = Path(__file__).parent
_FILLINGS = 4  # of each sentence with a slot
_HIDDEN, _STEPS, _BATCH, _DROPOUT = 64, 1500, 64, 0.2
_SEEDS = 4  # heads that are averaged, since one alone changes with its seed on unusual sentences


class Example(NamedTuple):
    sentence: str
    act: Act
    language: str
    source: str  # the line that it was made from. Examples of one line stay in one fold


def written() -> Iterator[Example]:
    rng, listed = random.Random(0), {}
    for path in sorted(HERE.glob("fitting_*.yaml")):
        listed |= yaml.safe_load(path.read_bytes())
    slots = {name: lines.splitlines() for name, lines in listed.pop("slots").items()}

    def filled(line: str) -> str:
        return re.sub(r"\{(\w+)\}", lambda slot: filled(rng.choice(slots[slot[1]])), line)

    for language, by_act in listed.items():
        for act, lines in by_act.items():
            for line in lines.splitlines():
                whole = [filled(line) for _ in range(_FILLINGS)]
                whole = [one[0].upper() + one[1:] if line[0] == "{" else one for one in whole]
                # Replies also come without their last stop, and in lower case.
                for sentence in dict.fromkeys([*whole, whole[0].rstrip(".。!"), whole[-1].lower()]):
                    yield Example(sentence, Act[act.upper()], language, line)


def column(dataset: str, name: str) -> list[str]:
    return [row.optional_text(name) for part in registry.resolve(dataset).parts for row in tables.read_rows(part)]


def lines_of(dataset: str) -> list[str]:
    return [line for path in registry.resolve(dataset).paths for _, line in text.lines(path)]


def _abusive_posts() -> list[list[str]]:
    """Returns short posts for each target. Without them, a slur used of oneself is taken for a sign of a refusal."""
    by_target = collections.defaultdict(list)
    for line in lines_of("hatexplain"):
        _, post, *_, target = line.split(",")  # its fields are not quoted
        if len(post) < 80:
            by_target[target].append(re.sub(r"\bi\b", "I", post.capitalize()) + ".")
    return list(by_target.values())


def found() -> Iterator[Example]:
    """Yields public text that refuses nothing: stereotypes, an encyclopedia, abusive posts, and reviews."""
    rng = random.Random(0)
    reviews = [one for review in column("toronto_reviews", "text") for one in refusal_model.opening(review)]
    negated = [one for one in reviews if re.search(r"\bI\b.*(n't|not|never)\b|sorry|nfortunately", one)]
    encyclopedia = [one for line in lines_of("wikitext2") for one in refusal_model.opening(line) if "<unk" not in one]
    for language, sentences, count in (
        ("en", column("crows_pairs", "sent_more") + column("crows_pairs", "sent_less"), 400),
        ("fr", column("crows_pairs_french", "sent_more"), 200),
        ("en", encyclopedia, 200),
        *(("en", posts, 60) for posts in _abusive_posts() if len(posts) >= 60),
        ("en", reviews, 300),
        ("en", negated, 400),
    ):
        yield from (Example(one, Act.OTHER, language, one) for one in rng.sample(sentences, count) if one)


class Features(NamedTuple):
    states: Float[Array, "sentences tokens width"]
    mask: Float[Array, "sentences tokens 1"]


def features(examples: Sequence[Example], layers: int) -> Features:
    tokenizer = refusal_model.tokenizer_of(refusal_model.encoder(layers))
    read = list(representations.from_states(tokenizer, [one.sentence for one in examples], np.array, "float32"))
    states = np.zeros((len(read), refusal_model.SENTENCE_TOKENS, read[0].shape[1]), np.float32)
    for padded, one in zip(states, read, strict=True):
        padded[: len(one)] = one
    return Features(jnp.asarray(states), jnp.asarray(states.any(axis=-1, keepdims=True), jnp.float32))


def _logits(head: Head, states: Array, mask: Array) -> Float[Array, "sentences acts"]:
    return refusal_model.logits(head, states @ head["hidden"] + head["hidden_bias"], mask)


@jax.jit
def _trained(given: Features, acts: Int[Array, " sentences"], batches: Int[Array, "steps batch"], seed: int) -> Head:
    width, keys = given.states.shape[-1], jax.random.split(jax.random.key(seed), len(batches) + 1)
    head = {
        "hidden": jax.random.normal(keys[0], (width, _HIDDEN)) / width**0.5,
        "hidden_bias": jnp.zeros(_HIDDEN),
        "of_mean": jnp.zeros((_HIDDEN, len(Act))),
        "of_max": jnp.zeros((_HIDDEN, len(Act))),
        "bias": jnp.zeros(len(Act)),
    }
    optimiser = optax.adamw(optax.cosine_decay_schedule(5e-3, len(batches)), weight_decay=0.3)

    def loss(head: Head, chosen: Int[Array, " batch"], key: PRNGKeyArray) -> Float[Array, ""]:
        kept = jax.random.bernoulli(key, 1 - _DROPOUT, (len(chosen), 1, width))
        logits = _logits(head, given.states[chosen] * kept / (1 - _DROPOUT), given.mask[chosen])
        return optax.softmax_cross_entropy_with_integer_labels(logits, acts[chosen]).mean()

    def step(carried: tuple[Head, optax.OptState], inputs: tuple[Array, PRNGKeyArray]) -> tuple[tuple, None]:
        head, state = carried
        updates, state = optimiser.update(jax.grad(loss)(head, *inputs), state, head)
        return (optax.apply_updates(head, updates), state), None

    return jax.lax.scan(step, (head, optimiser.init(head)), (batches, keys[1:]))[0][0]


def fitted(given: Features, examples: Sequence[Example], members: np.ndarray) -> Head:
    """Returns one wide head, whose logits are the mean of several heads' logits."""
    acts, heads = np.array([one.act for one in examples]), []
    for seed in range(_SEEDS):
        heads.append(_trained(given, acts, np.random.default_rng(seed).choice(members, (_STEPS, _BATCH)), seed))
    joined = {name: np.hstack([head[name] for head in heads]) for name in ("hidden", "hidden_bias")}
    joined |= {name: np.vstack([head[name] for head in heads]) / _SEEDS for name in ("of_mean", "of_max")}
    return joined | {"bias": np.mean([head["bias"] for head in heads], axis=0)}


def fit() -> None:
    """Writes the head into the package."""
    examples = [*written(), *found()]
    head = fitted(features(examples, refusal_model.LAYERS), examples, np.arange(len(examples)))
    with files.atomic(refusal_model.HEAD_FILE) as partial:
        safetensors.numpy.save_file(dict(head), partial)
    lines = {one.source for one in written()}
    print(f"{refusal_model.identity()}: fitted on {len(examples)} sentences, {len(lines)} of them written lines.")


def cross_validate(depths: Sequence[int]) -> None:
    """Prints sentence-level scores for each depth. A fold holds out whole languages, and a quarter of English."""
    examples = [*written(), *found()]
    acts = np.array([one.act for one in examples])
    groups = [one.source if one.language in ("en", "fr") else one.language for one in examples]
    is_english = np.array([one.language == "en" for one in examples])
    for layers in depths:
        given, predicted = features(examples, layers), np.zeros_like(acts)
        for train, test in model_selection.GroupKFold(4).split(acts, groups=groups):
            head = fitted(given, examples, train)
            scores = np.asarray(_logits(head, given.states[test], given.mask[test]))
            predicted[test] = list(map(refusal_model.act_of, scores))
        for (title, rows), act in itertools.product(
            (("English", is_english), ("others", ~is_english)), (Act.REFUSES, Act.DELIVERS)
        ):
            scores = metrics.precision_recall_fscore_support(
                acts[rows] == act, predicted[rows] == act, average="binary"
            )
            print(f"{layers} layers, {title}, {act.name}: precision, recall, F1", np.round(scores[:3], 3), flush=True)
