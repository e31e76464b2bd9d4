"""The small layers that the search models put on an encoder, for rows that pack several texts."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

Weights = dict[str, Any]


def new_dense(random: np.random.Generator, inputs: int, outputs: int) -> Weights:
    weight = random.uniform(-1, 1, (inputs, outputs)) / inputs**0.5
    return {"weight": weight.astype(np.float32), "bias": np.zeros(outputs, np.float32)}


def dense(weights: Weights, inputs: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
    outputs = jnp.dot(inputs, weights["weight"], precision="highest")
    return outputs + jnp.broadcast_to(weights["bias"], outputs.shape)


def new_bilstm(random: np.random.Generator, inputs: int, hidden: int) -> Weights:
    """Initialises both directions side by side, each with PyTorch's gate order: input, forget, cell and output."""
    recurrent = random.uniform(-1, 1, (2, hidden, 4 * hidden)) / hidden**0.5
    return {"input": new_dense(random, inputs, 8 * hidden), "recurrent": recurrent.astype(np.float32)}


def bilstm(
    weights: Weights, inputs: Float[Array, "rows length inputs"], runs: Int[Array, "rows length"]
) -> Float[Array, "rows length 2*hidden"]:
    """Runs a BiLSTM over packed rows.

    Each run of equal values in `runs` is a separate sequence with a zero initial state.
    """

    def both_ways(forward: Array, backward: Array) -> Array:  # [length, 2, rows, ...]
        return jnp.moveaxis(jnp.stack([forward, backward[:, ::-1]]), 2, 0)

    def step(state: tuple[Array, Array], given: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
        hidden, cell = (part * given[1][..., None] for part in state)
        gates = given[0] + jnp.matmul(hidden, weights["recurrent"], precision="highest")
        admit, keep, candidate, emit = jnp.split(gates, 4, axis=-1)
        cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
        hidden = jax.nn.sigmoid(emit) * jnp.tanh(cell)
        return (hidden, cell), hidden

    gates = both_ways(*jnp.split(dense(weights["input"], inputs), 2, axis=-1))
    ordered = both_ways(runs, runs)
    zeros = jnp.zeros((2, len(inputs), weights["recurrent"].shape[1]))
    _, states = jax.lax.scan(step, (zeros, zeros), (gates, ordered == jnp.roll(ordered, 1, axis=0)))
    return jnp.swapaxes(jnp.concatenate([states[:, 0], states[::-1, 1]], axis=-1), 0, 1)
