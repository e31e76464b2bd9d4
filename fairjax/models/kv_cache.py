"""The KV cache, and attention over it during prefill and during decoding.

A layer only reads the cache. It returns its new keys and values, and the caller stores those that it needs. During
prefill, slot `n` of a replica's cache holds position `n` of the latest sequence.
"""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh
from jaxtyping import Array, Float, Int
from numpy import ndarray

from fairjax.kernels import hardware
from fairjax.kernels.matmul import Precision
from fairjax.models import architecture as spec
from fairjax.models import attention
from fairjax.models.attention import Adjust, Heads, KeyValues, MaskInputs, Reweight
from fairjax.models.batch import Batch


def _into_replicas(heads: Heads, replicas: int) -> Heads:
    """Concatenates each replica's rows along the length axis."""
    _, count, _, size = heads.shape
    return heads.reshape(replicas, -1, *heads.shape[1:]).swapaxes(1, 2).reshape(replicas, count, -1, size)


def _into_rows(heads: Heads, rows: int) -> Heads:
    """Inverts `_into_replicas`."""
    replicas, count, _, size = heads.shape
    return heads.reshape(replicas, count, rows // replicas, -1, size).swapaxes(1, 2).reshape(rows, count, -1, size)


def gather(cached: KeyValues, new_kv: KeyValues, sources: Int[Array | ndarray, "rows slots"]) -> KeyValues:
    """Gathers keys and values for each row. `sources` indexes its replica's cached tokens followed by the new ones."""
    replicas = len(cached.keys)

    def pick(old: Heads, new: Heads) -> Heads:
        known = jnp.concatenate([old, _into_replicas(new, replicas)], axis=2)
        chosen = jax.vmap(lambda replica, slots: replica.at[:, slots].get(mode="clip"))(
            known, sources.reshape(replicas, -1)
        )
        return _into_rows(chosen, len(sources))

    return KeyValues(*map(pick, cached, new_kv))


def written(column: Int[Array, ""], cached: Heads, new: Heads) -> Heads:
    """Returns cached keys or values with one new token of each row in this column."""
    if hardware.accelerated() or cached.dtype != jnp.bfloat16:
        return jax.lax.dynamic_update_slice_in_dim(cached, new, column, axis=2)
    # A CPU would convert the whole cache to float32 and back to update it. Its bits can be selected in place.
    is_new = (jnp.arange(cached.shape[2]) == column)[:, None]
    return jnp.where(is_new, new.view(jnp.uint16), cached.view(jnp.uint16)).view(jnp.bfloat16)


class PrefillCache(NamedTuple):
    """The KV cache for a chunk of a prefix tree. A row attends to itself and to the ancestors of its first token."""

    cached: KeyValues
    sources: Int[Array | ndarray, "rows depth"]  # the ancestors' indices, for `gather`
    reach: Int[Array | ndarray, "rows depth"]  # for each ancestor, the first column that does not attend to it

    def attend(
        self,
        config: spec.Layer,
        query: Heads,
        new_kv: KeyValues,
        batch: Batch,
        precision: Precision,
        mesh: AbstractMesh,
        adjust: Adjust | None,
        reweight: Reweight | None,
    ) -> Heads:
        (rows, depth), length = self.sources.shape, query.shape[2]
        ancestors = gather(self.cached, new_kv, self.sources)
        seen = KeyValues(*(jnp.concatenate(pair, axis=2) for pair in zip(ancestors, new_kv, strict=True)))
        # Without the barrier, a CPU would gather and multiply a bfloat16 cache in float32.
        seen, compact = jax.lax.optimization_barrier((seen, query.astype(seen.keys.dtype)))
        columns = MaskInputs(
            segments=jnp.ones((rows, depth + length), jnp.int32),  # `reach` alone keeps trees apart
            positions=jnp.concatenate([jnp.tile(jnp.arange(depth), (rows, 1)), batch.positions], axis=1),
            reach=depth + jnp.concatenate([self.reach, batch.reach], axis=1),
        )
        return attention.attend(config, compact, seen, columns, precision, mesh, adjust, reweight)


class CachedTokens(NamedTuple):
    """Cached keys and values in any order, with their positions."""

    tokens: KeyValues
    positions: Int[Array | ndarray, "rows slots"]  # -1 in an empty slot


class DecodeCache(NamedTuple):
    """The KV cache for decoding, where each row has one new token."""

    shared: CachedTokens | None  # the prefix that all sequences share, stored once per replica
    private: CachedTokens  # the rest of each row's sequence

    def attend(
        self,
        config: spec.Layer,
        query: Heads,
        new_kv: KeyValues,
        batch: Batch,
        precision: Precision,
        mesh: AbstractMesh,
        adjust: Adjust | None,
        reweight: Reweight | None,
    ) -> Heads:
        rows = len(query)
        parts = [part for part in self if part is not None]

        def scores_of(part: CachedTokens) -> Float[Array, "rows heads 1 slots"]:
            """Computes attention scores. All rows of a replica attend to its shared prefix in a single matmul."""
            count = len(part.positions)
            stored = jnp.asarray(part.positions)[:, None, :]
            distances = stored - batch.positions.reshape(count, -1, 1)
            visible = stored >= 0
            if config.window is not None:
                visible &= -distances <= config.window
            in_replicas = _into_replicas(query, count)
            replica_scores = attention.scores(in_replicas, part.tokens.keys, visible, precision, adjust, distances)
            return _into_rows(replica_scores, rows)

        # The new token also attends to itself, although it is not in the cache yet.
        key, value = (jnp.repeat(part, config.heads // config.key_heads, axis=1).astype(jnp.float32) for part in new_kv)
        own_score = jnp.sum(query.astype(new_kv.keys.dtype) * key, axis=-1, keepdims=True)
        if adjust:
            own_score = adjust(own_score, query, jnp.zeros((1, 1, 1), jnp.int32))
        scores = [scores_of(part) for part in parts]
        peak = jnp.max(jnp.stack([own_score, *(one.max(axis=-1, keepdims=True) for one in scores)]), axis=0)
        weights = [jnp.exp(logits - peak) for logits in (own_score, *scores)]
        total = sum((one.sum(axis=-1, keepdims=True) for one in weights[1:]), weights[0])
        if reweight:
            ends = list(itertools.accumulate(one.shape[-1] for one in weights[:-1]))
            weights = jnp.split(reweight(jnp.concatenate(weights, axis=-1) / total), ends, axis=-1)
        context = weights[0] * value
        for part, of_part in zip(parts, weights[1:], strict=True):
            mixed = attention.mix(_into_replicas(of_part, len(part.positions)), part.tokens.values, precision)
            context += _into_rows(mixed, rows)
        return (context if reweight else context / total).astype(query.dtype)


KVCache = PrefillCache | DecodeCache
