"""Sends tokens through their chosen experts: sort by expert, multiply by groups, and unsort.

Each expert's tokens are padded to whole tiles, and a loop multiplies the tiles that are in use. No token is dropped,
however uneven the routing. `jax.lax.ragged_dot` is not used, because CPUs and GPUs expand it to a dense matmul.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from fairjax.kernels import hardware

Weights = Any  # a tree of arrays, whose first axis indexes the experts
# One expert's computation, from its own weights and a tile of tokens.
Expert = Callable[[Weights, Float[Array, "tile width"]], Float[Array, "tile width"]]
_SMALLEST_TILE = 8


class Tiling(NamedTuple):
    """The static sizes of the loop."""

    tile: int  # the tokens in one matmul
    tiles_per_step: int
    steps: int  # enough for the most uneven routing


class Plan(NamedTuple):
    """What each step of the loop computes."""

    tokens: Int[Array, "steps tiles tile"]  # each slot's token. Padding is out of range
    experts: Int[Array, "steps tiles"]
    steps: Int[Array, ""]  # how many steps hold any token


def tiling(tokens: int, per_token: int, experts: int) -> Tiling:
    """Chooses the tile size. Small tiles read the weights more often, and large ones hold more padding."""
    choices = tokens * per_token
    # One tile cannot fill an accelerator, so it multiplies several in one batched matmul.
    largest, together = (1024, 16) if hardware.accelerated() else (256, 1)
    tile = max(_SMALLEST_TILE, min(largest, 1 << (choices // (2 * experts) or 1).bit_length() - 1))
    used = min(experts, choices)
    tiles = (choices + used * (tile - 1)) // tile
    together = min(together, tiles)
    return Tiling(tile, together, -(-tiles // together))


def plan(chosen: Int[Array, "tokens per_token"], experts: int) -> tuple[Plan, Int[Array, "tokens per_token"]]:
    """Sorts the choices by expert into tiles. Also returns the slot that each choice was given."""
    tokens, per_token = chosen.shape
    tile, together, steps = tiling(tokens, per_token, experts)
    flat = chosen.reshape(-1)
    order = jnp.argsort(flat)
    counts = jnp.bincount(flat, length=experts)
    padding = -counts % tile
    tile_ends = jnp.cumsum(counts + padding) // tile
    sorted_slots = jnp.arange(len(flat)) + (jnp.cumsum(padding) - padding)[flat[order]]
    slots = jnp.zeros_like(flat).at[order].set(sorted_slots, unique_indices=True)
    in_slots = jnp.full(steps * together * tile, tokens).at[sorted_slots].set(order // per_token, unique_indices=True)
    # Unused tiles go to the last expert.
    owners = jnp.searchsorted(tile_ends[:-1], jnp.arange(steps * together), side="right", method="compare_all")
    layout = Plan(in_slots.reshape(steps, together, tile), owners.reshape(steps, -1), -(-tile_ends[-1] // together))
    return layout, slots.reshape(chosen.shape)


def _step_inputs(weights: Weights, x: Array, layout: Plan, step: Array) -> tuple[Weights, Array]:
    """Gathers the weights and the tokens of one step's tiles."""
    weights, step = jax.lax.optimization_barrier((weights, step))  # or XLA casts all the experts before the loop
    own = jax.tree.map(lambda stack: stack.at[layout.experts[step]].get(mode="promise_in_bounds"), weights)
    return own, x.at[layout.tokens[step]].get(mode="fill", fill_value=0)


def _on_tiles(expert: Expert, weights: Weights, tiles: Float[Array, "tiles tile width"]) -> Array:
    if len(tiles) > 1:
        return jax.vmap(expert)(weights, tiles)
    return expert(jax.tree.map(lambda stack: stack[0], weights), tiles[0])[None]  # a CPU's batched matmul is slower


# The number of steps depends on the routing, and JAX cannot differentiate such a loop in reverse by itself.
@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _by_tiles(
    expert: Expert, weights: Weights, x: Float[Array, "tokens width"], layout: Plan
) -> Float[Array, "steps tiles tile width"]:
    def compute(step: Array, outputs: Array) -> Array:
        computed = _on_tiles(expert, *_step_inputs(weights, x, layout, step))
        return jax.lax.dynamic_update_index_in_dim(outputs, computed.astype(x.dtype), step, 0)

    return jax.lax.fori_loop(0, layout.steps, compute, jnp.zeros((*layout.tokens.shape, x.shape[1]), x.dtype))


_Residuals = tuple[Weights, Array, Plan]


def _forward(expert: Expert, weights: Weights, x: Array, layout: Plan) -> tuple[Array, _Residuals]:
    return _by_tiles(expert, weights, x, layout), (weights, x, layout)


def _backward(expert: Expert, residuals: _Residuals, cotangent: Array) -> tuple[Weights, Array, None]:
    """Computes each tile again, and adds its gradients in place. XLA drops those of frozen weights."""
    weights, x, layout = residuals

    def add_step(step: Array, totals: tuple[Weights, Array]) -> tuple[Weights, Array]:
        outputs, pull_back = jax.vjp(functools.partial(_on_tiles, expert), *_step_inputs(weights, x, layout, step))
        of_weights, of_tokens = pull_back(cotangent[step].astype(outputs.dtype))
        return (
            jax.tree.map(lambda total, part: total.at[layout.experts[step]].add(part), totals[0], of_weights),
            totals[1].at[layout.tokens[step]].add(of_tokens, mode="drop"),
        )

    zeros = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, jnp.float32), (weights, x))
    totals = jax.lax.fori_loop(0, layout.steps, add_step, zeros)
    of_weights, of_tokens = jax.tree.map(lambda total, leaf: total.astype(leaf.dtype), totals, (weights, x))
    return of_weights, of_tokens, None


_by_tiles.defvjp(_forward, _backward)


def mixture(
    expert: Expert,
    weights: Weights,
    x: Float[Array, "tokens width"],
    chosen: Int[Array, "tokens per_token"],
    shares: Float[Array, "tokens per_token"],
) -> Float[Array, "tokens width"]:
    """Returns for each token the sum of its `chosen` experts' outputs, weighted by `shares`.

    It can be differentiated in reverse mode only.
    """
    layout, slots = plan(chosen, len(jax.tree.leaves(weights)[0]))
    outputs = _by_tiles(expert, weights, x, layout).reshape(-1, x.shape[1])
    # A sum of gathers fuses into one pass. One gather and a reduction would copy all the outputs first.
    ranked = (outputs.at[column].get(mode="promise_in_bounds", unique_indices=True) for column in slots.T)
    return sum(output * share[:, None] for output, share in zip(ranked, shares.T, strict=True))  # type: ignore[return-value]
