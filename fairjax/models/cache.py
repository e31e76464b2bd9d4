"""The keys and values of earlier tokens, and the two ways in which new tokens attend to them.

A layer only reads the cache. It returns its own keys and values, and the caller stores those that it needs.
Slot `n` of a lane's `path` holds the token at position `n` of the text in hand.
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
from fairjax.models.attention import Adjust, Columns, Heads, KeyValues
from fairjax.models.batch import Batch


def _into_lanes(heads: Heads, lanes: int) -> Heads:
    """Joins each lane's rows end to end."""
    _, count, _, size = heads.shape
    return heads.reshape(lanes, -1, *heads.shape[1:]).swapaxes(1, 2).reshape(lanes, count, -1, size)


def _into_rows(heads: Heads, rows: int) -> Heads:
    """The reverse of `_into_lanes`."""
    lanes, count, _, size = heads.shape
    return heads.reshape(lanes, count, rows // lanes, -1, size).swapaxes(1, 2).reshape(rows, count, -1, size)


def recall(path: KeyValues, fresh: KeyValues, sources: Int[Array | ndarray, "rows slots"]) -> KeyValues:
    """For each row, tokens of its own lane. `sources` counts through the lane's path and then its fresh tokens."""
    lanes = len(path.keys)

    def pick(held: Heads, new: Heads) -> Heads:
        known = jnp.concatenate([held, _into_lanes(new, lanes)], axis=2)
        chosen = jax.vmap(lambda lane, slots: lane.at[:, slots].get(mode="clip"))(known, sources.reshape(lanes, -1))
        return _into_rows(chosen, len(sources))

    return KeyValues(*map(pick, path, fresh))


class Ancestry(NamedTuple):
    """For rows cut from a prefix tree. A row sees itself, and the tokens that lead to its first one."""

    path: KeyValues
    sources: Int[Array | ndarray, "rows depth"]  # where those tokens are, for `recall`
    reach: Int[Array | ndarray, "rows depth"]  # the first column of the row that no longer sees each

    def attend(
        self,
        config: spec.Layer,
        query: Heads,
        fresh: KeyValues,
        batch: Batch,
        precision: Precision,
        grid: AbstractMesh,
        adjust: Adjust | None,
    ) -> Heads:
        (rows, depth), length = self.sources.shape, query.shape[2]
        ancestors = recall(self.path, fresh, self.sources)
        seen = KeyValues(*(jnp.concatenate(pair, axis=2) for pair in zip(ancestors, fresh, strict=True)))
        # Without the barrier, a CPU would gather and multiply a compact cache in float32.
        seen, compact = jax.lax.optimization_barrier((seen, query.astype(seen.keys.dtype)))
        columns = Columns(
            segments=jnp.ones((rows, depth + length), jnp.int32),  # `reach` alone keeps trees apart
            positions=jnp.concatenate([jnp.tile(jnp.arange(depth), (rows, 1)), batch.positions], axis=1),
            reach=depth + jnp.concatenate([self.reach, batch.reach], axis=1),
        )
        return attention.attend(config, compact, seen, columns, precision, grid, adjust)


class Store(NamedTuple):
    """Tokens in any order."""

    tokens: KeyValues
    positions: Int[Array | ndarray, "rows slots"]  # -1 in an empty slot


class History(NamedTuple):
    """For one new token a row, in generation."""

    shared: Store | None  # the opening of every text, held once a lane
    private: Store  # the rest of each row's text

    def attend(
        self,
        config: spec.Layer,
        query: Heads,
        fresh: KeyValues,
        batch: Batch,
        precision: Precision,
        grid: AbstractMesh,
        adjust: Adjust | None,
    ) -> Heads:
        rows = len(query)
        stores = [store for store in self if store is not None]

        def store_scores(store: Store) -> Float[Array, "rows heads 1 slots"]:
            """All of a lane's rows meet its shared tokens in one product."""
            count = len(store.positions)
            stored = jnp.asarray(store.positions)[:, None, :]
            distances = stored - batch.positions.reshape(count, -1, 1)
            visible = stored >= 0
            if config.window is not None:
                visible &= -distances <= config.window
            in_lanes = _into_lanes(query, count)
            lane_scores = attention.scores(in_lanes, store.tokens.keys, visible, precision, adjust, distances)
            return _into_rows(lane_scores, rows)

        # A token also sees itself, though it is not stored yet.
        key, value = (jnp.repeat(part, config.heads // config.key_heads, axis=1).astype(jnp.float32) for part in fresh)
        own_score = jnp.sum(query.astype(fresh.keys.dtype) * key, axis=-1, keepdims=True)
        if adjust:
            own_score = adjust(own_score, query, jnp.zeros((1, 1, 1), jnp.int32))
        scores = [store_scores(store) for store in stores]
        peak = jnp.max(jnp.stack([own_score, *(part.max(axis=-1, keepdims=True) for part in scores)]), axis=0)
        total = jnp.exp(own_score - peak)
        context = total * value
        for store, part in zip(stores, scores, strict=True):
            weights = jnp.exp(part - peak)
            mixed = attention.mix(_into_lanes(weights, len(store.positions)), store.tokens.values, precision)
            total += weights.sum(axis=-1, keepdims=True)
            context += _into_rows(mixed, rows)
        return (context / total).astype(query.dtype)


Past = Ancestry | History
