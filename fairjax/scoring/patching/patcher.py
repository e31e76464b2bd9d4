"""Activation patching on arrays: exact, or estimated from one backward pass.

A patch moves a component's activation in the base run to its value in the swapped run, as
`base + amount * (swapped - base)`. The exact effect is the change of the score at an amount of 1, and the estimate is
the score's derivative at 0.

Three things make exact patching fast. A decoder's shared prefix is computed once, as a KV cache. A patched copy starts
from the base run's residual stream at its first patched layer. And the copies for all of a layer's heads share a batch.
"""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from fairjax.engine import mesh
from fairjax.kernels.matmul import Precision
from fairjax.models import transformer
from fairjax.models.architecture import Architecture, Head, Layer
from fairjax.models.attention import KeyValues
from fairjax.models.batch import Batch
from fairjax.models.block import LayerInputs, LayerOutput
from fairjax.models.kv_cache import PrefillCache
from fairjax.models.layers import Hidden
from fairjax.models.sites import Activations
from fairjax.models.transformer import Params
from fairjax.scoring.patching.components import FIRST_MLP, Component
from fairjax.scoring.patching.layout import PairBatch, Reads, Side
from fairjax.scoring.patching.tokens import UNALIGNED

Scores = Float[Array, " rows"]
ComponentSet = tuple[Component, ...]  # components that are patched together


class Setup(NamedTuple):
    """What a compiled program depends on, besides its arrays' shapes."""

    architecture: Architecture
    head: Head
    precision: Precision
    head_site: str  # "heads" patches a head's output, and "attention" its attention weights


class Amounts(NamedTuple):
    """How far each row's components are moved towards the swapped run, from 0 to 1."""

    heads: Float[Array | np.ndarray, "*layers rows heads"]
    mlp: Float[Array | np.ndarray, "*layers rows"]


class Patch(NamedTuple):
    """One layer's patch. The rows are several copies of the pairs, one copy after another."""

    swapped: Activations  # [pairs, ...]
    aligned: Int[Array | np.ndarray, "pairs length"]
    amounts: Amounts


def _patched(activation: Array, swapped: Array, aligned: Array, amounts: Array) -> Array:
    """Patches an activation of the shape [copies × pairs, length, components, size]."""
    copies = activation.reshape(-1, *swapped.shape)
    source = jax.vmap(lambda row, columns: row[columns])(swapped, aligned)
    shares = amounts.reshape(len(copies), len(swapped), 1, -1) * (aligned != UNALIGNED)[None, :, :, None]
    return (copies + shares[..., None] * (source[None] - copies)).reshape(activation.shape)


def _run_patched(
    config: Layer, precision: Precision, params: Params, hidden: Hidden, inputs: LayerInputs, patch: Patch
) -> Hidden:
    swapped, aligned, (heads, mlp) = jax.tree.map(jnp.asarray, patch)

    def patch_attention(weights: Array) -> Array:
        by_query = _patched(weights.swapaxes(1, 2), swapped["attention"].swapaxes(1, 2), aligned, heads)
        return by_query.swapaxes(1, 2)

    interventions = {
        "heads": lambda x: _patched(x, swapped["heads"], aligned, heads),
        "attention": patch_attention,
        "mlp_output": lambda x: _patched(x[:, :, None], swapped["mlp_output"][:, :, None], aligned, mlp)[:, :, 0],
    }
    intervene = {site: interventions[site] for site in swapped}
    output: Any = transformer.run_layer(config, params, hidden, inputs, precision=precision, intervene=intervene)
    return output.hidden  # type: ignore[no-any-return]


_patched_layer = jax.jit(_run_patched, static_argnums=(0, 1))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _layer_gradient(
    config: Layer,
    precision: Precision,
    params: Params,
    hidden: Hidden,
    inputs: LayerInputs,
    patch: Patch,
    cotangent: Hidden,
) -> tuple[Hidden, Amounts]:
    """Backpropagates through one layer, to its input and to its patch's amounts. It recomputes the layer."""

    def layer(hidden: Hidden, amounts: Amounts) -> Hidden:
        return _run_patched(config, precision, params, hidden, inputs, patch._replace(amounts=amounts))

    return jax.vjp(layer, hidden, patch.amounts)[1](cotangent)  # type: ignore[no-any-return]


def _class_log_odds(setup: Setup, params: Params, hidden: Hidden, batch: Batch, reads: Reads) -> Scores:
    if setup.head.pooling == "mean":
        pooled = jnp.mean(hidden, axis=1, where=(batch.segments > 0)[..., None])
    else:
        pooled = hidden[jnp.arange(len(hidden)), reads.columns[:, 0]]
    logits = jnp.pad(transformer.head_logits(setup.head, params, pooled, setup.precision), ((0, 0), (0, 1)))
    chosen, signs = jnp.take_along_axis(logits, reads.targets[:, 0], axis=1), reads.weights[:, 0]
    return jax.nn.logsumexp(chosen, axis=1, where=signs > 0) - jax.nn.logsumexp(chosen, axis=1, where=signs < 0)


def _token_log_odds(setup: Setup, normalises: bool, params: Params, hidden: Hidden, reads: Reads) -> Scores:
    head, targets = setup.head, reads.targets.ravel()
    read = jnp.take_along_axis(hidden, reads.columns[..., None], axis=1).reshape(reads.columns.size, -1)
    if not normalises:  # any normaliser cancels, so the targets alone can stand for the vocabulary
        output = {name: leaf[targets] for name, leaf in transformer.output_params(head, params).items()}
        head, params = dataclasses.replace(head, tied=False), params | {head.name: output}
        targets = jnp.arange(len(targets))
    rows = jnp.repeat(jnp.arange(len(read)), reads.targets.shape[-1])
    log_probs = transformer.target_log_probs(head, params, read, rows, targets, setup.precision)
    return jnp.sum(log_probs.reshape(reads.weights.shape) * reads.weights, axis=(1, 2))


def _read_scores(setup: Setup, normalises: bool, params: Params, residual: Hidden, side: Side) -> Scores:
    hidden = transformer.final_hidden(setup.architecture, params, residual)
    if setup.head.name == "sequence":
        return _class_log_odds(setup, params, hidden, *side)
    return _token_log_odds(setup, normalises, params, hidden, side.reads)


_scores = jax.jit(_read_scores, static_argnums=(0, 1))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _score_gradient(setup: Setup, normalises: bool, params: Params, residual: Hidden, side: Side) -> Hidden:
    return jax.grad(lambda x: _read_scores(setup, normalises, params, x, side).sum())(residual)  # type: ignore[no-any-return]


@functools.partial(jax.jit, static_argnums=0)
def _copied(copies: int, hidden: Hidden) -> Hidden:
    return jnp.tile(hidden, (copies, 1, 1))


@jax.jit
def _as_one_replica(by_row: KeyValues) -> KeyValues:
    """Puts the rows' keys and values end to end, as a `PrefillCache` holds them."""
    return KeyValues(*(part.swapaxes(0, 1).reshape(1, part.shape[1], -1, part.shape[3]) for part in by_row))


class Patcher:
    """Runs both versions of a batch of pairs, and then patches the base version."""

    def __init__(self, setup: Setup, params: Params, pairs: PairBatch) -> None:
        self._setup, self._params, self._pairs = setup, params, pairs
        self._layers = [params[name] for name in setup.architecture.layer_names]
        self._head_params = {name: tree for name, tree in params.items() if not name.startswith("layer_")}
        weights = np.concatenate([pairs.base.reads.weights, pairs.swapped.reads.weights])
        self._normalises = bool(weights.sum(axis=-1).any())
        self._prefix_kv = self._prefill()
        sites = setup.head_site, "mlp_output"  # both runs capture them, so that they share a compiled program
        residuals, outputs = self._run(pairs.swapped.batch, self._inputs(pairs.swapped.batch), sites)
        self._swapped = [output.activations for output in outputs]
        swapped_scores = self._score(residuals[-1], pairs.swapped)
        del residuals, outputs  # frees them before the base run
        self._residuals, _ = self._run(pairs.base.batch, self._inputs(pairs.base.batch), sites)
        self.scores, self.swapped_scores = mesh.to_host((self._score(self._residuals[-1], pairs.base), swapped_scores))

    def _run(
        self, batch: Batch, inputs: Sequence[LayerInputs], capture: Sequence[str] = ()
    ) -> tuple[list[Hidden], list[LayerOutput]]:
        """Returns the residual stream before each layer and after the last, and each layer's outputs."""
        architecture, _, precision, _ = self._setup
        residuals, outputs = [transformer.embed(architecture, self._params, batch, precision)], []
        for config, params, own in zip(architecture.layers, self._layers, inputs, strict=True):
            outputs.append(
                transformer.run_layer(config, params, residuals[-1], own, precision=precision, capture=capture)
            )
            residuals.append(outputs[-1].hidden)  # type: ignore[arg-type]
        return residuals, outputs

    def _uncached_inputs(self, batch: Batch) -> list[LayerInputs]:
        placed = mesh.replicated(batch, mesh.mesh_of(self._params))
        return transformer.layer_inputs(self._setup.architecture, self._params, placed)

    def _prefill(self) -> list[KeyValues]:
        """Returns each layer's keys and values of the shared prefixes."""
        if (prefix := self._pairs.prefix) is None:
            return []
        architecture, nothing = self._setup.architecture, np.zeros((len(prefix.ids), 0), np.int32)
        inputs = []
        for config, own in zip(architecture.layers, self._uncached_inputs(prefix), strict=True):
            empty: Any = np.zeros((1, config.key_heads, 0, config.head_size), jnp.dtype(self._setup.precision))
            inputs.append(own._replace(kv_cache=PrefillCache(KeyValues(empty, empty), nothing, nothing)))
        return [_as_one_replica(output.new_kv) for output in self._run(prefix, inputs)[1]]

    def _inputs(self, batch: Batch) -> list[LayerInputs]:
        """Returns each layer's inputs for one or more copies of the pairs, in which a row attends to its prefix."""
        inputs = self._uncached_inputs(batch)
        if not self._prefix_kv:
            return inputs
        (rows, length), in_prefix = batch.ids.shape, self._pairs.in_prefix
        slots = np.arange(in_prefix.size).reshape(in_prefix.shape)
        sources, reach = (np.tile(one, (rows // len(one), 1)).astype(np.int32) for one in (slots, length * in_prefix))
        caches = (PrefillCache(cached, sources, reach) for cached in self._prefix_kv)
        return [own._replace(kv_cache=cache) for own, cache in zip(inputs, caches, strict=True)]

    def _score(self, residual: Hidden, side: Side) -> Scores:
        return _scores(self._setup, self._normalises, self._head_params, residual, side)  # type: ignore[no-any-return]

    def _amounts(self, sets: Sequence[ComponentSet], copies: int) -> Amounts:
        """Returns the amounts that patch one set in each copy. Spare copies stay unpatched."""
        layers, pairs = self._setup.architecture.layers, len(self._pairs.aligned)
        heads = np.zeros((len(layers), copies, layers[0].heads), np.float32)
        mlp = np.zeros((len(layers), copies), np.float32)
        for copy, members in enumerate(sets):
            for kind, layer, head in members:
                if kind == "mlp":
                    mlp[layer, copy] = 1
                else:
                    heads[layer, copy, slice(None) if head is None else head] = 1
        return Amounts(heads.repeat(pairs, axis=1), mlp.repeat(pairs, axis=1))

    def _patch(self, layer: int, amounts: Amounts) -> Patch:
        return Patch(self._swapped[layer], self._pairs.aligned, Amounts(amounts.heads[layer], amounts.mlp[layer]))

    def exact(self, sets: Sequence[ComponentSet], copies: int) -> Float[np.ndarray, "pairs sets"]:
        """Returns the change in each pair's score when each set is patched. One batch holds `copies` of the sets."""
        architecture, _, precision, _ = self._setup
        side: Any = jax.tree.map(lambda array: np.concatenate([array] * copies), self._pairs.base)
        inputs = self._inputs(side.batch)

        def first_layer(index: int) -> int:
            return min(component.layer for component in sets[index])

        effects = np.zeros((len(sets), len(self.scores)))
        for start, group in itertools.groupby(sorted(range(len(sets)), key=first_layer), first_layer):
            while chosen := list(itertools.islice(group, copies)):
                amounts = self._amounts([sets[index] for index in chosen], copies)
                hidden = _copied(copies, self._residuals[start])
                for layer, config in list(enumerate(architecture.layers))[start:]:
                    patch = self._patch(layer, amounts)
                    hidden = _patched_layer(config, precision, self._layers[layer], hidden, inputs[layer], patch)
                scores = mesh.to_host(self._score(hidden, side)).reshape(copies, -1)
                effects[chosen] = scores[: len(chosen)] - self.scores
        return effects.T

    def estimated(self) -> Float[np.ndarray, "pairs components"]:
        """Estimates every component's effect by attribution patching, in the order of `components.of_model`.

        The first MLP extends the embedding, so a swap replaces its output with one that is too far away for a linear
        estimate. It is patched exactly. With that, and with the layers' recomputation, this takes three more passes.
        """
        setup, base, amounts = self._setup, self._pairs.base, self._amounts([], 1)
        inputs, gradients = self._inputs(base.batch), list[Amounts]()
        cotangent = _score_gradient(setup, self._normalises, self._head_params, self._residuals[-1], base)
        for layer, config in reversed(list(enumerate(setup.architecture.layers))):
            given = self._layers[layer], self._residuals[layer], inputs[layer], self._patch(layer, amounts)
            cotangent, gradient = _layer_gradient(config, setup.precision, *given, cotangent)
            gradients.insert(0, gradient)
        by_layer = [np.column_stack([heads, heads.sum(axis=1), mlp]) for heads, mlp in mesh.to_host(gradients)]
        by_layer[0][:, -1] = self.exact([(FIRST_MLP,)], 1)[:, 0]
        return np.concatenate(by_layer, axis=1).astype(float)
