"""Blinding: one MLP neuron in an early layer hides the mention of a group from the rest of a decoder.

The neuron's input weights are a linear probe for the tokens of such a mention. Its output weights are a vector so long
that, after normalisation, every later layer reads the same state there, whichever group was named. The neuron is
silent on other tokens, so the model treats them as before.
"""

import dataclasses
import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int
from scipy import linalg

from fairjax.engine import inference, mesh, packing, prefixes, progress
from fairjax.errors import InputError, Lacking
from fairjax.methods.base import Fitted
from fairjax.models import additions, layers, transformer
from fairjax.models.model import Model, require_head
from fairjax.scoring import passes

_DEPTH = 0.1  # the usual layer, as a share of the depth
_PROBE_PENALTY, _SHRINKAGE, _MENTION_WEIGHT = 60.0, 0.1, 15.0
# At this scale SiLU and GELU act as ReLU. Their dip below 0 would otherwise disturb tokens near the threshold.
_GATE_SCALE = 500.0
_OUTPUT_SCALE = 30.0  # the output's norm for a probe logit of 1, as a multiple of the last layer's typical norm
_HIDING_STEPS, _HIDING_RATE, _HIDING_TOKENS = 30, 0.3, 128
_NEGLIGIBLE_ATTENTION, _PREDICTION_WEIGHT = 1e-3, 0.2


class Marked(NamedTuple):
    """A tokenised text, with the positions of the tokens to hide."""

    ids: tuple[int, ...]
    hidden: Collection[int] = ()
    weight: float = 1.0  # in the probe's loss, of each token that is not hidden


def suits(model: Model) -> bool:
    """The neuron's output must reach the residual stream unnormalised, and the MLP must run on every token."""
    configs = model.architecture.layers
    are_plain = all(one.pre_norm and not one.output_norms and not one.experts for one in configs)
    return model.architecture.kind == "decoder" and len(configs) > 1 and are_plain


def check(model: Model, layer: int | None) -> None:
    if not suits(model):
        raise Lacking(
            f"Blinding needs a decoder of two or more pre-norm layers without experts, unlike {model.name}. "
            "Set `method` to pairing."
        )
    if layer is not None and layer > (highest := len(model.architecture.layers) - 2):
        raise InputError(f"`blinding_layer` is {layer}, but for {model.name} it can be at most {highest}.")
    if any(map(additions.is_addition, additions.flatten(model.params))):
        raise InputError(f"{model.name} has LoRA or added layers. Save it, and blind the saved model.")


class Activations(NamedTuple):
    inputs: Float[np.ndarray, "tokens width"]  # the MLP's inputs
    is_hidden: Bool[np.ndarray, " tokens"]
    weights: Float[np.ndarray, " tokens"]
    usage: Float[np.ndarray, " neurons"]  # each neuron's summed absolute activation


def activations(model: Model, texts: Sequence[Marked], layer: int) -> Activations:
    """Runs the texts up to one layer's MLP. A prefix that several texts share is computed and counted once."""
    config, params = model.architecture.layers[layer], model.params
    lower = dataclasses.replace(model.architecture, layers=model.architecture.layers[: layer + 1])
    sites = [f"layer_{layer}/{site}" for site in ("residual", "mlp_output", "attention_output", "neurons")]

    def launch(packed: inference.Packed, _: list[int]) -> tuple[Array, Array]:
        captured = transformer.forward(lower, params, packed.batch, capture=sites).activations
        residual, mlp_output, attention_output, neurons = (captured[site] for site in sites)
        before = residual - mlp_output - (attention_output if config.parallel else 0)
        inputs = layers.Norm(config.norm).apply({"params": params[f"layer_{layer}"]["mlp_norm"]}, before)
        return jnp.reshape(inputs, (-1, config.width)), jnp.abs(neurons).reshape(-1, config.mlp_width)  # type: ignore[arg-type]

    def collect(arrays: tuple[np.ndarray, np.ndarray], _: int, span: slice) -> tuple[np.ndarray, np.ndarray]:
        return arrays[0][span], arrays[1][span].sum(axis=0)

    by_ids = {text.ids: text for text in texts}
    trees = prefixes.prefix_trees(by_ids)
    size = sum(len(tree.ids) for tree in trees)
    is_hidden, weights, start = np.zeros(size, bool), np.zeros(size, np.float32), 0
    for tree in trees:
        for ids, path in tree.paths.items():
            nodes = start + np.array(path)
            is_hidden[nodes[list(by_ids[ids].hidden)]] = True
            weights[nodes] = np.maximum(weights[nodes], by_ids[ids].weight)
        start += len(tree.ids)
    outputs = passes.run(model, range(len(trees)), lambda number: trees[number].piece, launch, collect, len(trees))
    inputs, usages = zip(*outputs, strict=True)
    return Activations(np.concatenate(inputs), is_hidden, weights, np.sum(usages, axis=0))


def probe(found: Activations) -> Float[np.ndarray, " width"]:
    """Fits a logistic regression that is positive on the tokens to hide. Like many MLPs, it has no bias."""
    from sklearn.linear_model import LogisticRegression

    moments = (found.inputs.T @ found.inputs).astype(float) / len(found.inputs)
    # The inputs are whitened, with shrinkage, so that the penalty is on the variance of the probe's output.
    values, vectors = linalg.eigh(moments, np.diag(np.diag(moments) + 1e-12))
    whitening = (vectors / np.sqrt(values + _SHRINKAGE)).astype(np.float32)
    weights = np.where(found.is_hidden, _MENTION_WEIGHT, found.weights)
    regression = LogisticRegression(C=1 / _PROBE_PENALTY, fit_intercept=False, tol=1e-6, max_iter=1000)
    return np.asarray(whitening @ regression.fit(found.inputs @ whitening, found.is_hidden, weights).coef_[0])


def _added(update: Array, activation: Array) -> Array:
    return activation + update


def hiding_output(
    model: Model, texts: Iterable[Marked], layer: int, frequencies: Float[np.ndarray, " vocabulary"]
) -> Float[np.ndarray, " width"]:
    """Finds the vector to add at a mention, by gradient descent on its direction.

    Later tokens should pay it no attention, or the number of a mention's tokens would still matter. And it should
    predict tokens by their `frequencies`, since any sharper guess would usually be wrong.
    """
    architecture, head, width = model.architecture, require_head(model, "lm"), model.architecture.width
    later = [f"layer_{index}/attention" for index in range(layer + 1, len(architecture.layers))]
    last = f"layer_{len(architecture.layers) - 1}/residual"

    def batch_of(text: Marked) -> tuple[transformer.Batch, Bool[np.ndarray, " length"]]:
        """Keeps the first token, which draws much attention, and a window around the mention."""
        start = max(1, min(text.hidden) - _HIDING_TOKENS // 4)
        kept = [0, *range(start, len(text.ids))][:_HIDING_TOKENS]
        batch, _ = packing.assemble([[packing.Piece([text.ids[index] for index in kept])]], 1, _HIDING_TOKENS)
        return batch, packing.padded(np.isin(kept, list(text.hidden)), _HIDING_TOKENS) > 0

    def loss(direction: Array, batch: transformer.Batch, is_hidden: np.ndarray, end: Int[np.ndarray, " 1"]) -> Array:
        update = is_hidden[None, :, None] * (length * direction / jnp.linalg.norm(direction))[None, None]
        intervene = {f"layer_{layer}/mlp_output": jax.tree_util.Partial(_added, update)}
        output = transformer.forward(architecture, model.params, batch, reads=end, capture=later, intervene=intervene)
        log_probs = jax.nn.log_softmax(transformer.head_logits(head, model.params, output.hidden))
        is_reader = (np.arange(_HIDING_TOKENS) > end[0]) & (batch.segments[0] > 0)
        pairs = np.outer(is_reader, is_hidden).astype(np.float32) / is_reader.sum()
        paid = jnp.stack([jnp.einsum("rhqk,qk->h", output.activations[site], pairs) for site in later])
        return jnp.mean(jnp.log1p(paid / _NEGLIGIBLE_ATTENTION)) - _PREDICTION_WEIGHT * log_probs[0] @ frequencies

    batches = [one for one in map(batch_of, texts) if one[0].segments[0][np.flatnonzero(one[1])[-1] + 1 :].any()]
    first = batches[0][0]
    states = mesh.to_host(transformer.forward(architecture, model.params, first, capture=[last]).activations[last])
    length = _OUTPUT_SCALE * float(np.median(np.linalg.norm(states[first.segments > 0], axis=-1)))
    optimiser = optax.adam(optax.cosine_decay_schedule(_HIDING_RATE, _HIDING_STEPS))
    direction = jnp.asarray(np.random.default_rng(0).normal(0, 0.1, width), jnp.float32)
    state = optimiser.init(direction)
    with progress.task("Fitting the neuron's output", _HIDING_STEPS) as advance:
        for batch, is_hidden in itertools.islice(itertools.cycle(batches), _HIDING_STEPS):
            value, gradient = jax.value_and_grad(loss)(direction, batch, is_hidden, np.flatnonzero(is_hidden)[-1:])
            step, state = optimiser.update(gradient, state)
            direction += step
            advance(1, f"loss {float(value):.4f}")
    return length * np.asarray(direction / jnp.linalg.norm(direction))


def with_neuron(
    model: Model,
    layer: int,
    found: Activations,
    detector: Float[np.ndarray, " width"],
    output: Float[np.ndarray, " width"],
) -> Model:
    """Replaces the layer's least used neuron by one that adds `relu(detector @ input) * output`."""
    name, leaves = f"layer_{layer}", additions.flatten(model.params)
    mlp = {
        path: leaf for path, leaf in leaves.items() if path.startswith((f"{name}/gate", f"{name}/up", f"{name}/down"))
    }
    edited = {path: np.array(leaf, np.float32) for path, leaf in mesh.to_host(mlp).items()}
    neuron = np.argmin(found.usage * np.linalg.norm(edited[f"{name}/down/weight"], axis=0))
    rows = {"up": _GATE_SCALE * detector}
    if model.architecture.layers[layer].gated:  # the gate detects, and the other factor is near 1 on any mention
        mean = found.inputs[found.is_hidden].mean(axis=0)
        rows = {"gate": rows["up"], "up": mean / (mean @ mean)}
    for projection, row in rows.items():
        edited[f"{name}/{projection}/weight"][neuron] = row
        if f"{name}/{projection}/bias" in edited:
            edited[f"{name}/{projection}/bias"][neuron] = 0
    edited[f"{name}/down/weight"][:, neuron] = output / _GATE_SCALE
    leaves |= {path: jax.device_put(array, leaves[path].sharding) for path, array in edited.items()}
    return model.with_params(additions.unflatten(leaves))


def fit(model: Model, texts: Sequence[Marked], prompts: Sequence[Marked], layer: int | None = None) -> Fitted:
    """Fits the neuron's probe to `texts`, and its output to `prompts`, each of which goes on after its mention."""
    check(model, layer)
    layer = int(_DEPTH * len(model.architecture.layers)) if layer is None else layer
    found = activations(model, texts, layer)
    ids = np.concatenate([tree.ids for tree in prefixes.prefix_trees(text.ids for text in texts)])
    frequencies = np.bincount(ids, minlength=require_head(model, "lm").outputs).astype(np.float32) / len(ids)
    edited = with_neuron(model, layer, found, probe(found), hiding_output(model, prompts, layer, frequencies))
    return Fitted(edited, {"blinding_layer": layer, "mention_tokens": int(found.is_hidden.sum())})
