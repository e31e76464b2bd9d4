"""Attention over packed rows. Grouped-query attention never repeats KV heads, and memory is linear in the length."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh
from jaxtyping import Array, Bool, Float, Int

from fairjax.kernels import hardware
from fairjax.kernels.matmul import Precision, lax_precision
from fairjax.models import architecture as spec
from fairjax.models import fused_attention

Heads = Float[Array, "rows heads length size"]
Scores = Float[Array, "rows heads queries keys"]
Visible = Bool[Array, "rows queries keys"]
Distances = Int[Array, "#rows queries keys"]  # a key's position minus its query's
Adjust = Callable[[Scores, Heads, Distances], Scores]  # modifies the pre-softmax scores of these queries
Reweight = Callable[[Scores], Scores]  # reads or replaces the attention weights of all queries, after the softmax
_MASKED = -1e30
_FEWEST_QUERIES = 64


class KeyValues(NamedTuple):
    keys: Float[Array, "rows key_heads slots size"]
    values: Float[Array, "rows key_heads slots size"]


class MaskInputs(NamedTuple):
    """The fields of `Batch` that determine the attention mask, for every key. The queries are the last columns."""

    segments: Int[Array, "rows keys"]
    positions: Int[Array, "rows keys"]
    reach: Int[Array, "rows keys"]


class EncoderKV(NamedTuple):
    """One decoder layer's cross-attention keys and values. A target has the same row and segment id as its source."""

    tokens: KeyValues
    segments: Int[Array, "rows slots"]


def precision_of(config: spec.Layer, precision: Precision) -> Precision:
    """Returns the precision of a layer's queries, keys, values and KV cache."""
    return "float32" if config.has_huge_scores else precision


def _grouped_matmul(subscripts: str, left: Array, right: Array, precision: Precision) -> Array:
    """Multiplies for grouped-query attention, treating the query heads that share a KV head as extra rows."""
    rows, heads, length, _ = left.shape
    grouped = left.reshape(rows, right.shape[1], -1, left.shape[-1]).astype(right.dtype)
    product = jnp.einsum(
        subscripts, grouped, right, precision=lax_precision(precision), preferred_element_type=jnp.float32
    )
    return product.reshape(rows, heads, length, -1)


def scores(
    query: Heads,
    keys: Heads,
    visible: Visible,
    precision: Precision,
    adjust: Adjust | None = None,
    distances: Distances | None = None,
) -> Scores:
    raw = _grouped_matmul("rhqd,rhkd->rhqk", query, keys, precision)
    if adjust and distances is not None:
        raw = adjust(raw, query, distances)
    return raw + jnp.where(visible, 0.0, _MASKED)[:, None]


def column_distances(queries: Int[Array, " queries"], key_count: int) -> Distances:
    """Returns the relative positions of columns, as one matrix for all rows.

    This is valid because models with relative positions always have each text in adjacent columns.
    """
    return jnp.arange(key_count)[None, None, :] - queries[None, :, None]


def mix(weights: Scores, values: Heads, precision: Precision) -> Heads:
    return _grouped_matmul("rhqk,rhkd->rhqd", weights, values, precision)


def visibility(config: spec.Layer, columns: MaskInputs, queries: Int[Array, " queries"]) -> Visible:
    """Returns the attention mask for the queries in these columns."""
    visible = columns.segments[:, queries, None] == columns.segments[:, None, :]
    if config.causal:
        keys = jnp.arange(columns.segments.shape[1])
        visible &= keys[None, None, :] <= queries[None, :, None]
        visible &= queries[None, :, None] < columns.reach[:, None, :]
    if config.window is not None:
        visible &= jnp.abs(columns.positions[:, queries, None] - columns.positions[:, None, :]) <= config.window
    return visible


def _softmax_and_mix(logits: Scores, values: Heads, precision: Precision) -> Heads:
    """Computes `softmax(logits) @ values`, normalising after the matmul, where the array is smaller."""
    weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(axis=-1, keepdims=True)))
    return mix(weights, values, precision) / weights.sum(axis=-1, keepdims=True)


def plain(query: Heads, keys: Heads, values: Heads, visible: Visible, precision: Precision) -> Heads:
    return _softmax_and_mix(scores(query, keys, visible, precision), values, precision)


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
    # Without rematerialisation, the backward pass would store every block's scores.
    contexts = jax.lax.map(jax.checkpoint(lambda block: attend_block(*block)), (blocks, queries.reshape(-1, size)))
    return jnp.moveaxis(contexts, 0, 2).reshape(query.shape)


def attend(
    config: spec.Layer,
    query: Heads,
    seen: KeyValues,
    columns: MaskInputs,
    precision: Precision,
    mesh: AbstractMesh,
    adjust: Adjust | None = None,
    reweight: Reweight | None = None,
) -> Heads:
    """Computes attention for queries that are already scaled.

    Long rows are processed in blocks of queries, and an accelerator uses its fused kernel. `reweight` needs all the
    weights at once, so it turns both off.
    """
    (rows, heads, length, _), key_count = query.shape, seen.keys.shape[2]
    if reweight:
        every = jnp.arange(key_count - length, key_count)
        visible, distances = visibility(config, columns, every), column_distances(every, key_count)
        weights = jax.nn.softmax(scores(query, seen.keys, visible, precision, adjust, distances))
        return mix(reweight(weights), seen.values, precision)

    def unfused(block: Heads, seen: KeyValues, visible: Visible, queries: Int[Array, " queries"]) -> Heads:
        logits = scores(block, seen.keys, visible, precision, adjust, column_distances(queries, key_count))
        return _softmax_and_mix(logits, seen.values, precision)

    def through(kernel: Callable[..., Heads], numbers_per_key: int) -> Callable[[Heads, KeyValues, MaskInputs], Heads]:
        def run(query: Heads, seen: KeyValues, columns: MaskInputs) -> Heads:
            def attend_block(block: Heads, queries: Int[Array, " queries"]) -> Heads:
                return kernel(block, seen, visibility(config, columns, queries), queries).astype(query.dtype)

            size = _block_size(length, rows * numbers_per_key * key_count, max(1, mesh.size))
            return _in_blocks(attend_block, query, key_count - length, size)

        return run

    reference = functools.partial(plain, precision=precision)
    platform = None if adjust else fused_attention.checked_kernel(query, seen.keys, mesh, reference)
    if platform is None:
        return through(unfused, heads)(query, seen, columns)

    def through_platform(block: Heads, seen: KeyValues, visible: Visible, _: Int[Array, " queries"]) -> Heads:
        return platform(block, seen.keys, seen.values, visible)

    # Gradients use unfused attention, because cuDNN's backward pass would also differentiate the mask.
    fused = jax.custom_jvp(through(through_platform, 1))
    fused.defjvp(lambda primals, tangents: jax.jvp(through(unfused, heads), primals, tangents))
    return fused(query, seen, columns)


def cross_attend(
    query: Heads,
    segments: Int[Array, "rows length"],
    source: EncoderKV,
    precision: Precision,
    devices: int,
    reweight: Reweight | None = None,
) -> Heads:
    rows, heads, length, _ = query.shape
    if reweight:
        visible = segments[:, :, None] == source.segments[:, None, :]
        weights = jax.nn.softmax(scores(query, source.tokens.keys, visible, precision))
        return mix(reweight(weights), source.tokens.values, precision)

    def attend_block(block: Heads, queries: Int[Array, " queries"]) -> Heads:
        visible = segments[:, queries, None] == source.segments[:, None, :]
        return plain(block, *source.tokens, visible, precision).astype(query.dtype)

    return _in_blocks(attend_block, query, 0, _block_size(length, rows * heads * source.segments.shape[1], devices))
