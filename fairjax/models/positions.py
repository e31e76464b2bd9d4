"""Position information in attention: RoPE, relative position biases, and DeBERTa's relative-position embeddings."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from fairjax.kernels.matmul import Precision, lax_precision
from fairjax.models import architecture as spec
from fairjax.models.attention import Distances, Heads, Scores


class RopeAngles(NamedTuple):
    cos: Float[Array, "rows 1 length pairs"]
    sin: Float[Array, "rows 1 length pairs"]


@functools.partial(jax.jit, static_argnums=0)
def rope_angles(
    rotary: spec.Rotary, positions: Int[Array, "rows length"], segments: Int[Array, "rows length"]
) -> RopeAngles:
    """Computes RoPE's cosines and sines once for all layers. Inside a layer, a CPU would recompute them per head."""
    frequencies = jnp.array(rotary.frequencies, jnp.float32)[None, None, None]
    length = positions.shape[1]
    if rotary.max_short_length and length > rotary.max_short_length:
        last = jax.vmap(functools.partial(jax.ops.segment_max, num_segments=length + 1))(positions, segments)
        is_long = jnp.take_along_axis(last, segments, axis=1) >= rotary.max_short_length
        slower = jnp.array(rotary.long_frequencies, jnp.float32)[None, None, None]
        frequencies = jnp.where(is_long[:, None, :, None], slower, frequencies)
    angles = positions[:, None, :, None] * frequencies
    return RopeAngles(jnp.cos(angles) * rotary.scale, jnp.sin(angles) * rotary.scale)


def apply_rope(x: Heads, by: RopeAngles) -> Heads:
    pairs = by.cos.shape[-1]
    first, second, unrotated = jnp.split(x, [pairs, 2 * pairs], axis=-1)
    return jnp.concatenate([first * by.cos - second * by.sin, second * by.cos + first * by.sin, unrotated], axis=-1)


def grow_queries(query: Heads, growth: spec.QueryGrowth | None, positions: Int[Array, "rows length"]) -> Heads:
    if growth is None:
        return query
    return query * (1 + growth.rate * jnp.log1p(positions // growth.interval))[:, None, :, None]


def bias_buckets(config: spec.RelativePositionBias, causal: bool) -> Int[np.ndarray, " distances"]:
    """Returns T5's bucket for each distance from -farthest to farthest: exact nearby, and logarithmic beyond."""
    distances = np.arange(-config.farthest, config.farthest + 1)
    each_way = config.buckets if causal else config.buckets // 2
    exact = each_way // 2
    sizes = np.abs(distances)
    # Use float32, as in the models' training, because several distances fall exactly on a bucket boundary.
    share = np.log(np.maximum(sizes, 1).astype(np.float32) / exact) / math.log(config.farthest / exact)
    far = np.minimum(exact + (share * (each_way - exact)).astype(int), each_way - 1)
    buckets = np.where(sizes < exact, sizes, far)
    return np.where(distances > 0, 0 if causal else each_way + buckets, buckets)


def add_position_bias(
    config: spec.RelativePositionBias,
    causal: bool,
    table: Float[Array, "buckets heads"],
    scores: Scores,
    distances: Distances,
) -> Scores:
    by_distance = table[bias_buckets(config, causal)].T
    bias = by_distance[:, jnp.clip(distances, -config.farthest, config.farthest) + config.farthest]
    # Without the barrier, a CPU would look the bias up again for every row.
    return scores + jax.lax.optimization_barrier(bias.swapaxes(0, 1))  # type: ignore[no-any-return]


def table_rows(config: spec.Disentangled, length: int) -> Int[np.ndarray, " distances"]:
    """Returns DeBERTa's table row for each distance from 1 - length to length - 1. Greater distances get lower rows."""
    behind = -np.arange(1 - length, length)
    if config.farthest:
        exact = config.span // 2
        sizes = np.maximum(np.abs(behind), 1).astype(np.float32)
        share = np.log(sizes / exact) / np.log(np.float32((config.farthest - 1) / exact))
        behind = np.where(sizes <= exact, behind, np.sign(behind) * (np.ceil(share * (exact - 1)) + exact))
    return np.clip(behind.astype(int) + config.span, 0, 2 * config.span - 1)


def against_distances(
    heads: Heads, vectors: Float[Array, "heads table size"], rows: Int[Array, "tokens others"], precision: Precision
) -> Float[Array, "rows heads tokens others"]:
    """Computes each token's dot product with the embedding of its distance to every other token."""
    products = jnp.einsum(
        "rhtd,hvd->rhtv",
        heads,
        vectors.astype(heads.dtype),
        precision=lax_precision(precision),
        preferred_element_type=jnp.float32,
    )
    return products[:, :, jnp.arange(len(rows))[:, None], rows]
