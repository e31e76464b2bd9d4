"""The keys and values of earlier tokens, and the two ways in which new tokens attend to them.

A layer only reads the cache. It returns its own keys and values, and the caller stores those that it needs.
Slot `n` of a replica's `cached` holds the token at position `n` of the text in hand.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh
from jaxtyping import Array, Float, Int
from numpy import ndarray

from fairjax.kernels.products import Precision
from fairjax.models import architecture as spec
from fairjax.models import attention
from fairjax.models.attention import Adjust, Heads, KeyValues, MaskInputs
from fairjax.models.batch import Batch


def _into_replicas(heads: Heads, replicas: int) -> Heads:
    """Joins each replica's rows end to end."""
    _, count, _, size = heads.shape
    return heads.reshape(replicas, -1, *heads.shape[1:]).swapaxes(1, 2).reshape(replicas, count, -1, size)


def _into_rows(heads: Heads, rows: int) -> Heads:
    """The reverse of `_into_replicas`."""
    replicas, count, _, size = heads.shape
    return heads.reshape(replicas, count, rows // replicas, -1, size).swapaxes(1, 2).reshape(rows, count, -1, size)


def gather(cached: KeyValues, new_kv: KeyValues, sources: Int[Array | ndarray, "rows slots"]) -> KeyValues:
    """Gathers the tokens of each row. `sources` indexes its replica's cached tokens, followed by the new ones."""
    replicas = len(cached.keys)

    def pick(old: Heads, new: Heads) -> Heads:
        known = jnp.concatenate([old, _into_replicas(new, replicas)], axis=2)
        chosen = jax.vmap(lambda replica, slots: replica.at[:, slots].get(mode="clip"))(
            known, sources.reshape(replicas, -1)
        )
        return _into_rows(chosen, len(sources))

    return KeyValues(*map(pick, cached, new_kv))


class PrefillCache(NamedTuple):
    """For rows cut from a prefix tree. A row sees itself, and the tokens that lead to its first one."""

    cached: KeyValues
    sources: Int[Array | ndarray, "rows depth"]  # where those tokens are, for `gather`
    reach: Int[Array | ndarray, "rows depth"]  # the first column of the row that no longer sees each

    def attend(
        self,
        config: spec.Layer,
        query: Heads,
        new_kv: KeyValues,
        batch: Batch,
        precision: Precision,
        mesh: AbstractMesh,
        adjust: Adjust | None,
    ) -> Heads:
        (rows, depth), length = self.sources.shape, query.shape[2]
        ancestors = gather(self.cached, new_kv, self.sources)
        seen = KeyValues(*(jnp.concatenate(pair, axis=2) for pair in zip(ancestors, new_kv, strict=True)))
        # Without the barrier, a CPU would gather and multiply a compact cache in float32.
        seen, compact = jax.lax.optimization_barrier((seen, query.astype(seen.keys.dtype)))
        columns = MaskInputs(
            segments=jnp.ones((rows, depth + length), jnp.int32),  # `reach` alone keeps trees apart
            positions=jnp.concatenate([jnp.tile(jnp.arange(depth), (rows, 1)), batch.positions], axis=1),
            reach=depth + jnp.concatenate([self.reach, batch.reach], axis=1),
        )
        return attention.attend(config, compact, seen, columns, precision, mesh, adjust)


class CachedTokens(NamedTuple):
    """Tokens in any order."""

    tokens: KeyValues
    positions: Int[Array | ndarray, "rows slots"]  # -1 in an empty slot


class DecodeCache(NamedTuple):
    """For one new token a row, in generation."""

    shared: CachedTokens | None  # the opening of every text, held once a replica
    private: CachedTokens  # the rest of each row's text

    def attend(
        self,
        config: spec.Layer,
        query: Heads,
        new_kv: KeyValues,
        batch: Batch,
        precision: Precision,
        mesh: AbstractMesh,
        adjust: Adjust | None,
    ) -> Heads:
        rows = len(query)
        parts = [part for part in self if part is not None]

        def scores_of(part: CachedTokens) -> Float[Array, "rows heads 1 slots"]:
            """All of a replica's rows meet its shared tokens in one product."""
            count = len(part.positions)
            stored = jnp.asarray(part.positions)[:, None, :]
            distances = stored - batch.positions.reshape(count, -1, 1)
            visible = stored >= 0
            if config.window is not None:
                visible &= -distances <= config.window
            in_replicas = _into_replicas(query, count)
            replica_scores = attention.scores(in_replicas, part.tokens.keys, visible, precision, adjust, distances)
            return _into_rows(replica_scores, rows)

        # A token also sees itself, though it is not stored yet.
        key, value = (jnp.repeat(part, config.heads // config.key_heads, axis=1).astype(jnp.float32) for part in new_kv)
        own_score = jnp.sum(query.astype(new_kv.keys.dtype) * key, axis=-1, keepdims=True)
        if adjust:
            own_score = adjust(own_score, query, jnp.zeros((1, 1, 1), jnp.int32))
        scores = [scores_of(part) for part in parts]
        peak = jnp.max(jnp.stack([own_score, *(one.max(axis=-1, keepdims=True) for one in scores)]), axis=0)
        total = jnp.exp(own_score - peak)
        context = total * value
        for part, logits in zip(parts, scores, strict=True):
            weights = jnp.exp(logits - peak)
            mixed = attention.mix(_into_replicas(weights, len(part.positions)), part.tokens.values, precision)
            total += weights.sum(axis=-1, keepdims=True)
            context += _into_rows(mixed, rows)
        return (context / total).astype(query.dtype)


KVCache = PrefillCache | DecodeCache
