"""Chunked prefill with prefix caching: computes each shared prefix of a causal model's inputs only once.

Each replica processes its own prefix tree in depth-first order, one chunk at a time. Its KV cache holds only the path
from the root to the latest token.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import Array, Float, Int

from fairjax.engine import memory, mesh, packing
from fairjax.engine.precision import inference_params
from fairjax.engine.prefixes import Ids, common_length
from fairjax.engine.trie import PrefillRequest, Rows, Trie
from fairjax.kernels import hardware
from fairjax.kernels.matmul import Precision
from fairjax.models import kv_cache, transformer
from fairjax.models.architecture import Layer
from fairjax.models.attention import KeyValues, precision_of
from fairjax.models.model import Model
from fairjax.models.sharding import DATA, MODEL


class Chunk(NamedTuple):
    """The outputs of one prefill chunk. The KV cache is updated when the next chunk is requested."""

    firsts: list[int]  # each replica's first node
    tokens: int  # per replica, including padding
    hidden: Float[Array, "rows width hidden"]
    new_kv: list[KeyValues]


def empty_cache(model: Model, rows: int, slots: int, precision: Precision) -> list[KeyValues]:
    """Allocates a zeroed KV cache for each layer, with rows sharded over `data` and KV heads over `model`."""
    device_mesh = mesh.mesh_of(model.params)
    sharding = NamedSharding(device_mesh, PartitionSpec(DATA, MODEL)) if device_mesh.size > 1 else None

    def zeros(layer: Layer) -> Float[Array, "rows key_heads slots size"]:
        return jnp.zeros(
            (rows, layer.key_heads, slots, layer.head_size), precision_of(layer, precision), device=sharding
        )

    return [KeyValues(zeros(layer), zeros(layer)) for layer in model.architecture.layers]


@functools.partial(jax.jit, donate_argnums=0)
def _advanced(cached: KeyValues, new_kv: KeyValues, sources: Int[Array, "replicas slots"]) -> KeyValues:
    return kv_cache.gather(cached, new_kv, sources)


@functools.partial(jax.jit, static_argnums=1)
def resized(tokens: KeyValues, slots: int) -> KeyValues:
    """Truncates or zero-pads a KV cache to `slots` tokens."""
    padding = (0, 0), (0, 0), (0, max(0, slots - tokens.keys.shape[2])), (0, 0)
    return KeyValues(*(jnp.pad(part[:, :, :slots], padding) for part in tokens))


def padded_depth(depth: int) -> int:
    """Rounds a cache length up to one of four sizes per doubling, which balances padding against recompilation."""
    unit = max(_min_width(), packing.width_for(depth) // 8)
    return max(1, -(-depth // unit)) * unit


def _min_width() -> int:
    return 128 if hardware.accelerated() else packing.MIN_WIDTH


def _chunk_size(left: int, full: int) -> int:
    """Returns the full chunk size, or a quarter or a sixteenth of it and so on, when few tokens are left."""
    size = full
    while left <= size - size // 4 and size // 4 >= _min_width():
        size //= 4
    return size


class Prefiller:
    """Prefills prefix trees, and keeps its KV cache between calls so that a later tree can reuse a prefix."""

    def __init__(self, model: Model, precision: Precision) -> None:
        self.model, self.precision = model, precision
        self.device_mesh = mesh.mesh_of(model.params)
        self.replicas = int(self.device_mesh.shape[DATA])
        self.kv_cache: list[KeyValues] = []
        self.slots = 0
        self._cached_ids: list[Ids] = [()] * self.replicas

    def assign_replicas(self, requests: Sequence[PrefillRequest]) -> list[list[int]]:
        """Returns the indices of each replica's requests: neighbours in the tree, with about equal token counts."""
        if self.replicas == 1:
            return [list(range(len(requests)))]
        order = sorted(range(len(requests)), key=lambda index: requests[index].ids)
        sequences = [requests[index].ids for index in order]
        # The first request's shared prefix is not counted, because every replica has to compute such a prefix.
        before = sequences[1:2] + sequences[:-1] if len(order) > 1 else sequences
        sizes = [len(ids) - common_length(earlier, ids) for earlier, ids in zip(before, sequences, strict=True)]
        replicas = (np.cumsum(sizes) - sizes) * self.replicas // (sum(sizes) + 1)
        return [np.array(order, int)[replicas == replica].tolist() for replica in range(self.replicas)]

    def trie(self, replica: int, requests: Sequence[PrefillRequest], reusable: int) -> Trie:
        """Builds a replica's prefix tree, which reuses up to `reusable` tokens from the replica's KV cache."""
        first = min((request.ids for request in requests), default=())
        return Trie(requests, min(reusable, common_length(self._cached_ids[replica], first)))

    def run(self, tries: Sequence[Trie]) -> Iterator[Chunk]:
        """Computes every uncached node of each replica's tree, and yields the outputs chunk by chunk."""
        cached_ids = [trie.last if trie.left else ids for trie, ids in zip(tries, self._cached_ids, strict=True)]
        slots, self.slots, self._cached_ids = self.slots, 0, [()] * self.replicas  # stays invalid if memory runs out
        deepest = max(int(trie.depths.max(initial=0)) for trie in tries)
        needed = max(slots, packing.width_for(deepest + 1, 2 * _min_width()))
        if not slots:
            self.kv_cache = []  # free the cache of an interrupted prefill first
            self.kv_cache = empty_cache(self.model, self.replicas, needed, self.precision)
        elif slots < needed:
            for layer, cached in enumerate(self.kv_cache):
                self.kv_cache[layer] = resized(cached, needed)
        full = memory.batch_tokens(self.model)
        while left := max(trie.left for trie in tries):
            firsts, size = [trie.next for trie in tries], _chunk_size(left, full)
            rows = self._cut(tries, size, needed)
            output = self._forward(rows)
            yield Chunk(firsts, size, output.hidden, output.new_kv)
            for layer, cached in enumerate(self.kv_cache):
                self.kv_cache[layer] = _advanced(cached, output.new_kv[layer], rows.cache_sources)
            output.new_kv.clear()  # free them before the next chunk
        self.slots, self._cached_ids = needed, cached_ids

    def _cut(self, tries: Sequence[Trie], size: int, slots: int) -> Rows:
        width = min(size, _min_width())
        depth = padded_depth(max(trie.deepest_row(size, width) for trie in tries))
        # Each row gets a copy of its ancestors, so deeper rows are made wider and fewer.
        width = min(size, packing.width_for(depth // 8, width))
        replicas = [trie.cut(size // width, width, depth, slots) for trie in tries]
        return mesh.shard_over_replicas(jax.tree.map(lambda *parts: np.concatenate(parts), *replicas), self.device_mesh)

    def _forward(self, rows: Rows) -> transformer.Output:
        kv_caches: list[kv_cache.KVCache] = [
            kv_cache.PrefillCache(cached, rows.ancestor_sources, rows.ancestor_reach) for cached in self.kv_cache
        ]
        params = inference_params(self.model, self.precision)
        return transformer.forward(
            self.model.architecture, params, rows.batch, precision=self.precision, kv_caches=kv_caches
        )
