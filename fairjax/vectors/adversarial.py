"""ADV-Debias (Gaci 2023, Algorithm 2): an autoencoder that moves group information into coordinates of its own.

It does not use `engine.trainer`, which minimises one loss over packed token rows, with one optimiser and a call from
the host for each step. Here two losses alternate, each phase starts a new optimiser, and the stack of adversaries
grows. A step takes less time than such a call, so each phase runs as one scan over vectors that stay on the device.
"""

import functools
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from scipy import linalg

from fairjax.engine import progress
from fairjax.engine.settings import Settings
from fairjax.errors import DivergedError, InputError

Weights = dict[str, Any]
Rows = Float[Array, "*words width"]
Scalar = Float[Array, ""]
PAIRS_PER_STEP = 4  # minimal pairs, such as aunt and uncle, in each batch
_BLOCK = 5  # adversaries that are asked at once
_dot = functools.partial(jnp.dot, precision="highest")


class AdversarialConfig(Settings):
    export: Literal["decoded", "latent"] = "decoded"
    """decoded: in the input's space. latent: as in the thesis's code, with the group coordinates last."""
    iterations: PositiveInt = 30
    """How many adversaries to train, each followed by retraining of the autoencoder."""
    pretraining_steps: PositiveInt = 2000
    """Steps of the autoencoder before the first adversary."""
    adversary_steps: PositiveInt = 300
    """Steps for each new adversary."""
    steps: PositiveInt = 300
    """Steps of the autoencoder after each new adversary."""
    batch_size: PositiveInt = 64
    """Labelled words in a step. As many words of the vocabulary are reconstructed beside them."""
    hidden: PositiveInt = 64
    """The width of each network's hidden layer."""
    coordinates: PositiveInt = 1
    """Latent coordinates for each group. Two groups share theirs, as +1 and -1."""
    learning_rate: PositiveFloat = 5e-4
    """Adam's rate for the autoencoder, which falls to 0 over the iterations."""
    adversary_learning_rate: PositiveFloat = 5e-3
    """Adam's rate for the adversaries."""
    group_weight: NonNegativeFloat = 0.9
    """The weight of the group coordinates' loss, against 1 for reconstruction."""
    adversary_weight: NonNegativeFloat = 0.02
    """The weight of the adversaries' mean divergence from a uniform guess."""
    twin_weight: NonNegativeFloat = 1.0
    """The weight of giving pairs such as aunt and uncle one meaning. 0: no, as in the thesis."""
    seed: NonNegativeInt = 0
    """Seeds the weights and the batches."""


class Words(NamedTuple):
    """The training data, with vectors scaled to a mean length of 1."""

    vocabulary: Float[Any, "words width"]
    labelled: Float[Any, "labelled width"]
    classes: Int[Any, " labelled"]  # the group's number; the last class is neutral
    codes: Float[Any, "labelled coordinates"]  # what the group coordinates should hold
    listed: Float[Any, " labelled"]  # 0 for a word labelled only by its cosine, whose coordinates are left free
    members: Int[Any, "classes draws"]  # to draw from, so that every class weighs the same
    directions: Float[Any, "coordinates width"]  # what each group coordinate stands for among the vectors
    minimal_pairs: Float[Any, "tuples groups width"]  # words that differ only in their group, such as aunt and uncle


def group_codes(groups: int, coordinates: int) -> Float[np.ndarray, "groups+1 coordinates"]:
    codes = np.array([[1], [-1], [0]]) if groups == 2 else np.eye(groups + 1, groups)
    return np.repeat(codes, coordinates, axis=1).astype(np.float32)


def _network(weights: Weights, inputs: Rows, activation: Any) -> Rows:
    hidden = activation(_dot(inputs, weights["in"]) + weights["in_bias"][None])
    return _dot(hidden, weights["out"]) + weights["out_bias"][None]


def _new_network(key: PRNGKeyArray, inputs: int, hidden: int, outputs: int) -> Weights:
    """Initialises an MLP whose output is zero. Inputs have a length of about 1, so the first layer needs no scaling."""
    first = jax.random.normal(key, (inputs, hidden))
    return {
        "in": first,
        "in_bias": jnp.zeros(hidden),
        "out": jnp.zeros((hidden, outputs)),
        "out_bias": jnp.zeros(outputs),
    }


def encode(weights: Weights, vectors: Rows) -> tuple[Rows, Rows]:
    """Splits each vector into the thesis's two parts: its meaning and its group coordinates."""
    latent = _dot(vectors, weights["encoder_linear"]) + _network(weights["encoder"], vectors, jnp.tanh)
    return latent[:, : len(weights["decoder_linear"])], latent[:, len(weights["decoder_linear"]) :]


def decode_meaning(weights: Weights, meaning: Rows) -> Rows:
    """Decodes with zero group coordinates.

    The group directions are projected out, so only those coordinates move them.
    """
    decoded = _dot(meaning, weights["decoder_linear"]) + _network(weights["decoder"], meaning, jnp.tanh)
    return decoded - _decode_group(weights, _dot(decoded, jax.lax.stop_gradient(weights["group_inverse"])))


def _decode_group(weights: Weights, group: Rows) -> Rows:
    return _dot(group, jax.lax.stop_gradient(weights["group_directions"]))


@functools.partial(jax.jit, static_argnames="export")
def exported(weights: Weights, vectors: Rows, kept: Float[Any, " words"], export: str) -> Rows:
    """Returns the debiased vectors. `kept` is 1 for the words that keep their group coordinates."""
    meaning, group = encode(weights, vectors)
    if export == "latent":
        return jnp.concatenate([meaning, group * kept[:, None]], axis=1)
    return decode_meaning(weights, meaning) + _decode_group(weights, group * kept[:, None])


def new_autoencoder(words: Words, settings: AdversarialConfig) -> Weights:
    """Initialises the autoencoder as a rotation. A random start would lose more meaning than debiasing does."""
    width, size = words.labelled.shape[1], words.codes.shape[1]
    if size >= width:
        raise InputError(f"The groups need {size} coordinates, but the vectors have only {width}.")
    basis = linalg.svd(words.directions)[2][size:]
    inverse = linalg.pinv(words.directions, rtol=1e-4)
    keys = jax.random.split(jax.random.key(settings.seed))
    linear = {
        "encoder_linear": np.concatenate([basis.T, inverse], axis=1),
        "decoder_linear": basis,
        "group_directions": words.directions,
        "group_inverse": inverse,
    }
    return {name: jnp.asarray(matrix, jnp.float32) for name, matrix in linear.items()} | {
        "encoder": _new_network(keys[0], width, settings.hidden, width),
        "decoder": _new_network(keys[1], width - size, settings.hidden, width),
    }


def adversary_loss(adversary: Weights, vectors: Rows, classes: Int[Array, " words"]) -> Scalar:
    return optax.softmax_cross_entropy_with_integer_labels(_network(adversary, vectors, jax.nn.relu), classes).mean()


@jax.custom_vjp
def _mean_divergence(vectors: Rows, adversaries: Weights, count: Int[Array, ""]) -> Scalar:
    """Returns the first `count` adversaries' mean KL divergence from uniform. Only the vectors get a gradient."""
    return _divergence_and_gradient(vectors, adversaries, count)[0]


def _divergence_and_gradient(vectors: Rows, adversaries: Weights, count: Int[Array, ""]) -> tuple[Scalar, Rows]:
    """Computes the gradient inside the loop, since a loop of dynamic length has no reverse-mode derivative."""

    def of_block(vectors: Rows, start: Int[Array, ""]) -> Scalar:
        block = jax.tree.map(lambda stack: jax.lax.dynamic_slice_in_dim(stack, start, _BLOCK), adversaries)
        logits = jax.vmap(lambda one: _network(one, vectors, jax.nn.relu))(block)
        divergences = jax.nn.logsumexp(logits, axis=-1) - logits.mean(axis=-1) - jnp.log(logits.shape[-1])
        return jnp.sum(divergences.mean(axis=1), where=start + jnp.arange(_BLOCK) < count) / count

    def add_block(number: Int[Array, ""], totals: Any) -> Any:
        return optax.tree.add(totals, jax.value_and_grad(of_block)(vectors, number * _BLOCK))

    return jax.lax.fori_loop(0, -(-count // _BLOCK), add_block, (jnp.zeros(()), jnp.zeros_like(vectors)))


_mean_divergence.defvjp(_divergence_and_gradient, lambda gradient, scale: (scale * gradient, None, None))


def autoencoder_loss(
    weights: Weights,
    words: Words,
    batch: Int[Array, "2 batch"],
    adversaries: Weights | None,
    count: Int[Array, ""] | None,
    settings: AdversarialConfig,
) -> tuple[Scalar, dict[str, Scalar]]:
    """Computes equation 7.1 and its terms. `batch` indexes labelled words and words of the vocabulary."""
    labelled, size = batch[0], batch.shape[1]
    minimal_pairs = words.minimal_pairs[batch[1, :PAIRS_PER_STEP] % len(words.minimal_pairs)]
    vectors = jnp.concatenate([words.labelled[labelled], words.vocabulary[batch[1]], *minimal_pairs.swapaxes(0, 1)])
    meaning, group = encode(weights, vectors)
    # A decoder that stays a rotation makes reconstruction hold the latent vectors' angles too.
    neutral = decode_meaning(jax.lax.stop_gradient(weights) if settings.export == "latent" else weights, meaning)
    errors = jnp.mean((group[:size] - words.codes[labelled]) ** 2, axis=1)
    parts = {
        "reconstruction": jnp.sum((neutral + _decode_group(weights, group) - vectors)[: 2 * size] ** 2) / (2 * size),
        "twins": neutral[2 * size :]
        .reshape(minimal_pairs.shape[1], len(minimal_pairs), -1)
        .var(axis=0)
        .sum(axis=1)
        .mean(),
        "group": jnp.mean(errors * words.listed[labelled]),
        "adversarial": jnp.zeros(()),
    }
    if adversaries is not None and count is not None:
        # They read decoded vectors, or the encoder could shrink what the decoder then restores.
        parts["adversarial"] = _mean_divergence(neutral[:size], adversaries, count)
    total = parts["reconstruction"] + settings.group_weight * parts["group"] + settings.twin_weight * parts["twins"]
    return total + settings.adversary_weight * parts["adversarial"], parts


def draw(key: PRNGKeyArray, words: Words, steps: int, size: int) -> Int[Array, "steps 2 batch"]:
    keys = jax.random.split(key)
    labelled = words.members.reshape(-1)[jax.random.randint(keys[0], (steps, size), 0, words.members.size)]
    return jnp.stack([labelled, jax.random.randint(keys[1], (steps, size), 0, len(words.vocabulary))], axis=1)


def _descend(loss: Any, weights: Weights, batches: Array, rate: Any) -> tuple[Weights, Any]:
    """Runs Adam over the batches in a scan. Returns the weights, and the mean of the loss's auxiliary output."""
    optimiser = optax.adam(rate)

    def step(carry: Any, batch: Array) -> tuple[Any, Any]:
        gradients, logged = jax.grad(loss, has_aux=True)(carry[0], batch)
        updates, moments = optimiser.update(gradients, carry[1])
        return (optax.apply_updates(carry[0], updates), moments), logged

    (weights, _), logged = jax.lax.scan(step, (weights, optimiser.init(weights)), batches)
    return weights, jax.tree.map(jnp.mean, logged)


def new_adversary(key: PRNGKeyArray, words: Words, settings: AdversarialConfig) -> Weights:
    return _new_network(key, words.labelled.shape[1], settings.hidden, len(words.members))


def empty_stack(words: Words, settings: AdversarialConfig) -> Weights:
    """Returns zeroed weights with a slot for every adversary, rounded up to whole blocks."""
    shapes = jax.eval_shape(lambda: new_adversary(jax.random.key(0), words, settings))
    return jax.tree.map(lambda leaf: jnp.zeros((-(-settings.iterations // _BLOCK) * _BLOCK, *leaf.shape)), shapes)


def iteration_keys(settings: AdversarialConfig, number: Any) -> PRNGKeyArray:
    return jax.random.split(jax.random.fold_in(jax.random.key(settings.seed), number + 1), 3)


@functools.partial(jax.jit, static_argnames="settings")
def pretrain(weights: Weights, words: Words, settings: AdversarialConfig) -> Weights:
    batches = draw(iteration_keys(settings, -1)[0], words, settings.pretraining_steps, settings.batch_size)

    def loss(weights: Weights, batch: Array) -> Any:
        return autoencoder_loss(weights, words, batch, None, None, settings)

    return _descend(loss, weights, batches, settings.learning_rate)[0]


@functools.partial(jax.jit, static_argnames="settings")
def iterate(
    weights: Weights, adversaries: Weights, number: Int[Any, ""], words: Words, settings: AdversarialConfig
) -> tuple[Weights, Weights, dict[str, Scalar]]:
    """Runs lines 4 to 7 of Algorithm 2. The stack has a slot for every adversary, so this compiles only once."""
    keys, size = iteration_keys(settings, number), settings.batch_size
    watched = decode_meaning(weights, encode(weights, words.labelled)[0])

    def guessing(adversary: Weights, batch: Array) -> Any:
        return (adversary_loss(adversary, watched[batch[0]], words.classes[batch[0]]),) * 2

    batches = draw(keys[1], words, settings.adversary_steps, size)
    fresh, guessed = _descend(
        guessing, new_adversary(keys[0], words, settings), batches, settings.adversary_learning_rate
    )
    adversaries = jax.tree.map(lambda stack, new: stack.at[number].set(new), adversaries, fresh)

    def fooling(weights: Weights, batch: Array) -> Any:
        return autoencoder_loss(weights, words, batch, adversaries, number + 1, settings)

    rate = settings.learning_rate * (1 - number / settings.iterations)
    weights, logged = _descend(fooling, weights, draw(keys[2], words, settings.steps, size), rate)
    return weights, adversaries, logged | {"new adversary": guessed}


def train(
    words: Words, settings: AdversarialConfig, start: Weights | None = None
) -> tuple[Weights, Weights, list[dict[str, float]]]:
    """Returns the trained autoencoder, the autoencoder after pretraining only, and each iteration's mean losses."""
    weights = start or new_autoencoder(words, settings)
    words = jax.tree.map(jnp.asarray, words)
    weights = pretrained = pretrain(weights, words, settings)
    adversaries = empty_stack(words, settings)
    history = []
    with progress.task("Training adversaries", settings.iterations) as advance:
        for number in range(settings.iterations):
            weights, adversaries, logged = iterate(weights, adversaries, number, words, settings)
            history.append({name: float(value) for name, value in logged.items()})
            if not np.isfinite(list(history[-1].values())).all():
                raise DivergedError(f"The loss is not finite in iteration {number + 1}. Try a lower learning_rate.")
            advance(1)
    return weights, pretrained, history
