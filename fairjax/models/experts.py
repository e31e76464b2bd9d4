"""A mixture-of-experts MLP.

Its `gate`, `up` and `down` weights have the names of a dense MLP's, and a first axis for the experts.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh, PartitionSpec
from jaxtyping import Array, Float, Int

from fairjax.kernels import experts
from fairjax.kernels.matmul import Precision, activation_dtype
from fairjax.models import architecture as spec
from fairjax.models import sharding
from fairjax.models.layers import ACTIVATIONS, Dense, Hidden

Tokens = Float[Array, "tokens width"]
Choices = Int[Array, "tokens per_token"]
Shares = Float[Array, "tokens per_token"]


class Stack(nn.Module):
    """Holds one projection of all the experts, and returns its parameters with any LoRA factors."""

    shape: tuple[int, int, int]

    @nn.compact
    def __call__(self) -> dict[str, Array]:
        self.param("weight", nn.initializers.normal(0.02), self.shape)
        return dict(self.variables["params"])


def expert(config: spec.Layer, precision: Precision, params: experts.Weights, x: Tokens) -> Tokens:
    """Applies one expert, which is a gated MLP."""

    def project(name: str, inputs: Array) -> Array:
        dense = Dense(len(params[name]["weight"]), precision, False, dtype=activation_dtype(precision), parent=None)
        return jnp.asarray(dense.apply({"params": params[name]}, inputs), jnp.float32)

    return project("down", ACTIVATIONS[config.activation](project("gate", x)) * project("up", x))


def _route(config: spec.Experts, logits: Float[Array, "tokens experts"]) -> tuple[Choices, Shares]:
    shares, chosen = jax.lax.top_k(jax.nn.softmax(logits), config.per_token)
    return chosen, shares / shares.sum(axis=1, keepdims=True) if config.renormalised else shares


def _on_each_device(mix: Any, mesh: AbstractMesh, weights: experts.Weights, x: Tokens, logits: Array) -> Tokens:
    """Each replica sorts its own tokens, and each of its devices computes a slice of every expert's inner width."""
    specs = jax.tree.map_with_path(
        lambda path, leaf: sharding.expert_spec(path[0].key, path[1].key, leaf.shape, mesh.shape), weights
    )
    summed = specs["up"]["weight"][1]

    def on_one_device(*shards: Any) -> Tokens:
        return jax.lax.psum(mix(*shards), summed) if summed else mix(*shards)  # type: ignore[no-any-return]

    rows, padding = PartitionSpec(sharding.DATA), ((0, -len(x) % mesh.shape[sharding.DATA]), (0, 0))
    mapped = jax.shard_map(on_one_device, mesh=mesh, in_specs=(specs, rows, rows), out_specs=rows, check_vma=False)
    return mapped(weights, jnp.pad(x, padding), jnp.pad(logits, padding))[: len(x)]  # type: ignore[no-any-return]


def mlp(layer: nn.Module, config: spec.Layer, precision: Precision, mesh: AbstractMesh, x: Hidden) -> Hidden:
    """Applies the experts. Call it within `layer`, which then holds their parameters."""
    routing = config.experts
    assert routing
    if routing.jitter and layer.has_rng("dropout"):
        x *= 1 + routing.jitter * jax.random.uniform(layer.make_rng("dropout"), x.shape, minval=-1)
    inwards, outwards = (config.mlp_width, config.width), (config.width, config.mlp_width)
    shapes = {"gate": inwards, "up": inwards, "down": outwards}
    weights = {name: Stack((routing.count, *shape), name=name)() for name, shape in shapes.items()}
    tokens = x.reshape(-1, config.width)
    # Always in float32, since rounding would send tokens to other experts.
    logits = Dense(routing.count, "float32", bias=False, name="router")(tokens)

    def mix(weights: experts.Weights, tokens: Tokens, logits: Array) -> Tokens:
        one, narrow = functools.partial(expert, config, precision), activation_dtype(precision)
        return experts.mixture(one, weights, tokens.astype(narrow), *_route(routing, logits))

    if mesh.size > 1 and mesh.auto_axes == sharding.AXES:
        return _on_each_device(mix, mesh, weights, tokens, logits).reshape(x.shape)
    return mix(weights, tokens, logits).reshape(x.shape)
