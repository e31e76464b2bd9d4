"""Attention over packed rows. Key heads are never repeated, and memory grows with length, not its square."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh
from jaxtyping import Array, Bool, Float, Int

from fairjax.kernels import hardware
from fairjax.kernels.products import Precision, lax_precision
from fairjax.models import architecture as spec
from fairjax.models import fused_attention

Heads = Float[Array, "rows heads length size"]
Scores = Float[Array, "rows heads queries keys"]
Visible = Bool[Array, "rows queries keys"]
_HIDDEN = -1e30
_FEWEST_QUERIES = 64


class KeyValues(NamedTuple):
    keys: Float[Array, "rows key_heads slots size"]
    values: Float[Array, "rows key_heads slots size"]


class Columns(NamedTuple):
    """What decides who sees each key, as in `Batch`. The queries are the last columns."""

    segments: Int[Array, "rows keys"]
    positions: Int[Array, "rows keys"]
    reach: Int[Array, "rows keys"]


def _grouped_product(subscripts: str, left: Array, right: Array, precision: Precision) -> Array:
    """The query heads that share a key head count as more rows of one product."""
    rows, heads, length, _ = left.shape
    grouped = left.reshape(rows, right.shape[1], -1, left.shape[-1]).astype(right.dtype)
    product = jnp.einsum(
        subscripts, grouped, right, precision=lax_precision(precision), preferred_element_type=jnp.float32
    )
    return product.reshape(rows, heads, length, -1)


def scores(query: Heads, keys: Heads, visible: Visible, precision: Precision) -> Scores:
    return _grouped_product("rhqd,rhkd->rhqk", query, keys, precision) + jnp.where(visible, 0.0, _HIDDEN)[:, None]


def mix(weights: Scores, values: Heads, precision: Precision) -> Heads:
    return _grouped_product("rhqk,rhkd->rhqd", weights, values, precision)


def visibility(config: spec.Layer, columns: Columns, queries: Int[Array, " queries"]) -> Visible:
    """For the queries in these columns."""
    visible = columns.segments[:, queries, None] == columns.segments[:, None, :]
    if config.causal:
        keys = jnp.arange(columns.segments.shape[1])
        visible &= keys[None, None, :] <= queries[None, :, None]
        visible &= queries[None, :, None] < columns.reach[:, None, :]
    if config.window is not None:
        visible &= jnp.abs(columns.positions[:, queries, None] - columns.positions[:, None, :]) <= config.window
    return visible


def plain(query: Heads, keys: Heads, values: Heads, visible: Visible, precision: Precision) -> Heads:
    """Softmax divides after the product, where there are fewer numbers."""
    logits = scores(query, keys, visible, precision)
    weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(axis=-1, keepdims=True)))
    return mix(weights, values, precision) / weights.sum(axis=-1, keepdims=True)


def _block_size(length: int, numbers_per_query: int, devices: int) -> int:
    budget = (2**27 if hardware.accelerated() else 2**23) * devices
    size = length
    while size * numbers_per_query > budget and size > _FEWEST_QUERIES and size % 2 == 0:
        size //= 2
    return size


def _in_blocks(
    attend_block: Callable[[Heads, Int[Array, " queries"]], Heads], query: Heads, first_column: int, size: int
) -> Heads:
    rows, heads, length, _ = query.shape
    queries = first_column + jnp.arange(length)
    if size == length:
        return attend_block(query, queries)
    blocks = jnp.moveaxis(query.reshape(rows, heads, -1, size, query.shape[-1]), 2, 0)
    # Checkpointed, or a gradient would keep every block's scores.
    contexts = jax.lax.map(jax.checkpoint(lambda block: attend_block(*block)), (blocks, queries.reshape(-1, size)))
    return jnp.moveaxis(contexts, 0, 2).reshape(query.shape)


def attend(
    config: spec.Layer, query: Heads, seen: KeyValues, columns: Columns, precision: Precision, grid: AbstractMesh
) -> Heads:
    """Each scaled query's mix of the values that it can see. Long rows are done a block of queries at a time."""
    (rows, heads, length, _), key_count = query.shape, seen.keys.shape[2]

    def through(kernel: Callable[..., Heads], numbers_per_key: int) -> Callable[[Heads, KeyValues, Columns], Heads]:
        def run(query: Heads, seen: KeyValues, columns: Columns) -> Heads:
            def attend_block(block: Heads, queries: Int[Array, " queries"]) -> Heads:
                return kernel(block, *seen, visibility(config, columns, queries)).astype(query.dtype)

            size = _block_size(length, rows * numbers_per_key * key_count, max(1, grid.size))
            return _in_blocks(attend_block, query, key_count - length, size)

        return run

    unfused = functools.partial(plain, precision=precision)
    kernel = fused_attention.checked_kernel(query, seen.keys, grid, unfused)
    if kernel is None:
        return through(unfused, heads)(query, seen, columns)
    # A gradient takes the plain path: cuDNN's backward pass would also compute one for the mask.
    fused = jax.custom_jvp(through(kernel, 1))
    fused.defjvp(lambda primals, tangents: jax.jvp(through(unfused, heads), primals, tangents))
    return fused(query, seen, columns)
