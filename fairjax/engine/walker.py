"""Runs a causal model over prefix trees, so that a shared prefix is computed once, whatever its length.

Each lane of devices walks a tree of its own, a batch at a time, and caches only the path to its latest token.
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
from fairjax.engine.trie import Request, Rows, Trie
from fairjax.kernels import hardware
from fairjax.kernels.products import Precision
from fairjax.models import cache, transformer
from fairjax.models.architecture import Layer
from fairjax.models.attention import KeyValues, precision_of
from fairjax.models.model import Model
from fairjax.models.sharding import HEADS, LANES


class Step(NamedTuple):
    """One batch of a walk. The cache moves on when the next is asked for."""

    firsts: list[int]  # each lane's first node
    tokens: int  # of each lane, with padding
    hidden: Float[Array, "rows width hidden"]
    fresh: list[KeyValues]


def empty_cache(model: Model, rows: int, slots: int, precision: Precision) -> list[KeyValues]:
    """One entry a layer. Rows are split over the lanes, and key heads as their weights are."""
    grid = mesh.grid_of(model.params)
    sharding = NamedSharding(grid, PartitionSpec(LANES, HEADS)) if grid.size > 1 else None

    def zeros(layer: Layer) -> Float[Array, "rows key_heads slots size"]:
        return jnp.zeros(
            (rows, layer.key_heads, slots, layer.head_size), precision_of(layer, precision), device=sharding
        )

    return [KeyValues(zeros(layer), zeros(layer)) for layer in model.architecture.layers]


@functools.partial(jax.jit, donate_argnums=0)
def _advanced(path: KeyValues, fresh: KeyValues, sources: Int[Array, "lanes slots"]) -> KeyValues:
    return cache.recall(path, fresh, sources)


@functools.partial(jax.jit, static_argnums=1)
def resized(tokens: KeyValues, slots: int) -> KeyValues:
    """Cut, or padded with zeros."""
    padding = (0, 0), (0, 0), (0, max(0, slots - tokens.keys.shape[2])), (0, 0)
    return KeyValues(*(jnp.pad(part[:, :, :slots], padding) for part in tokens))


def padded_depth(depth: int) -> int:
    """Four sizes to each doubling, since attention pays for padding and the compiler for each size."""
    unit = max(_narrowest(), packing.width_for(depth) // 8)
    return max(1, -(-depth // unit)) * unit


def _narrowest() -> int:
    return 128 if hardware.accelerated() else packing.NARROWEST


def _batch_size(left: int, full: int) -> int:
    """Full batches, then quarters for what is left, and so on."""
    size = full
    while left <= size - size // 4 and size // 4 >= _narrowest():
        size //= 4
    return size


class Walker:
    def __init__(self, model: Model, precision: Precision) -> None:
        self.model, self.precision = model, precision
        self.grid = mesh.grid_of(model.params)
        self.lanes = int(self.grid.shape[LANES])
        self.paths: list[KeyValues] = []
        self.slots = 0
        self._held: list[Ids] = [()] * self.lanes

    def share_out(self, requests: Sequence[Request]) -> list[list[int]]:
        """For each lane, the numbers of requests that are neighbours in the tree and make an even share of it."""
        if self.lanes == 1:
            return [list(range(len(requests)))]
        order = sorted(range(len(requests)), key=lambda index: requests[index].ids)
        sequences = [requests[index].ids for index in order]
        # The first opening is left out, because every lane computes an opening.
        before = sequences[1:2] + sequences[:-1] if len(order) > 1 else sequences
        sizes = [len(ids) - common_length(earlier, ids) for earlier, ids in zip(before, sequences, strict=True)]
        lanes = (np.cumsum(sizes) - sizes) * self.lanes // (sum(sizes) + 1)
        return [np.array(order, int)[lanes == lane].tolist() for lane in range(self.lanes)]

    def trie(self, lane: int, requests: Sequence[Request], reusable: int) -> Trie:
        """A tree that starts from what the lane holds, of which it reuses at most `reusable` tokens."""
        opening = min((request.ids for request in requests), default=())
        return Trie(requests, min(reusable, common_length(self._held[lane], opening)))

    def walk(self, tries: Sequence[Trie]) -> Iterator[Step]:
        """Computes every new node of each lane's tree."""
        held = [trie.last if trie.left else ids for trie, ids in zip(tries, self._held, strict=True)]
        slots, self.slots, self._held = self.slots, 0, [()] * self.lanes  # in case memory runs out on the way
        deepest = max(int(trie.depths.max(initial=0)) for trie in tries)
        needed = max(slots, packing.width_for(deepest + 1, 2 * _narrowest()))
        if not slots:
            self.paths = []  # frees an abandoned walk's cache first
            self.paths = empty_cache(self.model, self.lanes, needed, self.precision)
        elif slots < needed:
            for layer, path in enumerate(self.paths):
                self.paths[layer] = resized(path, needed)
        full = memory.batch_tokens(self.model)
        while left := max(trie.left for trie in tries):
            firsts, size = [trie.next for trie in tries], _batch_size(left, full)
            rows = self._cut(tries, size, needed)
            output = self._forward(rows)
            yield Step(firsts, size, output.hidden, output.fresh)
            for layer, path in enumerate(self.paths):
                self.paths[layer] = _advanced(path, output.fresh[layer], rows.path_sources)
            output.fresh.clear()  # or they would last through the next batch
        self.slots, self._held = needed, held

    def _cut(self, tries: Sequence[Trie], size: int, slots: int) -> Rows:
        width = min(size, _narrowest())
        depth = padded_depth(max(trie.deepest_row(size, width) for trie in tries))
        # Each row gets a copy of its ancestors, so deeper rows are made wider and fewer.
        width = min(size, packing.width_for(depth // 8, width))
        lanes = [trie.cut(size // width, width, depth, slots) for trie in tries]
        return mesh.put_lanes(jax.tree.map(lambda *parts: np.concatenate(parts), *lanes), self.grid)

    def _forward(self, rows: Rows) -> transformer.Output:
        pasts: list[cache.Past] = [
            cache.Ancestry(path, rows.ancestor_sources, rows.ancestor_reach) for path in self.paths
        ]
        params = inference_params(self.model, self.precision)
        return transformer.forward(self.model.architecture, params, rows.batch, precision=self.precision, pasts=pasts)
