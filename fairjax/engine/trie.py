"""Merges a causal model's inputs into one prefix tree (trie), whose nodes are the distinct tokens to compute.

Nodes are numbered depth-first. Any range of consecutive nodes can therefore be cut into rows without padding, and a row
needs only the ancestors of its first node from earlier rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from fairjax.engine.prefixes import Ids, common_length
from fairjax.models.batch import Batch

Nodes = Int[np.ndarray, " nodes"]


class PrefillRequest(NamedTuple):
    ids: Ids
    positions: Sequence[int]  # the tokens whose nodes the caller wants


class Rows(NamedTuple):
    """One chunk of consecutive nodes, cut into rows. The `sources` fields are indices for `kv_cache.gather`."""

    batch: Batch
    ancestor_sources: Int[np.ndarray, "rows depth"]
    ancestor_reach: Int[np.ndarray, "rows depth"]
    # The last node's ancestors and itself, which stay cached for the next chunk.
    cache_sources: Int[np.ndarray, "1 slots"]


class Trie:
    """A prefix tree of requests. The first `known` tokens of the first request in sorted order are already cached."""

    def __init__(self, requests: Sequence[PrefillRequest], known: int = 0) -> None:
        order = sorted(range(len(requests)), key=lambda index: requests[index].ids)
        self.known = known
        self.last: Ids = requests[order[0]].ids[:known] if requests else ()
        self.nodes: list[Nodes] = [np.empty(0, int)] * len(requests)  # the nodes at each request's positions
        path = np.arange(max((len(request.ids) for request in requests), default=0))
        ids, depths = list(self.last), list(range(known))
        closed: list[tuple[Nodes, int]] = []
        for index in order:
            sequence, positions = requests[index]
            shared = common_length(self.last, sequence)
            closed.append((path[shared : len(self.last)].copy(), len(ids)))
            path[shared : len(sequence)] = np.arange(len(ids), len(ids) + len(sequence) - shared)
            ids += sequence[shared:]
            depths += range(shared, len(sequence))
            self.nodes[index], self.last = path[np.asarray(positions, int)], sequence
        self.ids, self.depths = np.array(ids, np.int32), np.array(depths, np.int32)
        self.ends = np.full(len(ids), len(ids))  # the first node after each one's subtree
        for nodes, end in closed:
            self.ends[nodes] = end
        self.next = known  # the first node of the next chunk
        self._path = np.arange(len(path))  # by depth; entries below the last node's depth are stale

    @property
    def left(self) -> int:
        return len(self.ids) - self.next

    def deepest_row(self, count: int, width: int) -> int:
        """Returns the largest number of ancestors of any row among the next `count` nodes."""
        return int(self.depths[self.next : self.next + count : width].max(initial=0))

    def sources(self, nodes: Nodes, first: int, slots: int) -> Nodes:
        """Returns each node's index for `kv_cache.gather`, during the chunk that starts at node `first`.

        Earlier nodes are in the KV cache of `slots` tokens, and the chunk's own nodes follow it.
        """
        return np.where(nodes < first, self.depths[nodes], slots + nodes - first)

    def cut(self, rows: int, width: int, depth: int, slots: int) -> Rows:
        """Returns the next chunk of `rows * width` nodes, padded if fewer remain."""
        first, count = self.next, min(self.left, rows * width)
        ids, positions, segments = np.zeros((3, rows, width), np.int32)
        reach = np.tile(np.arange(1, width + 1, dtype=np.int32), (rows, 1))
        ancestor_sources, ancestor_reach = np.zeros((2, rows, depth), np.int32)
        for row, start in enumerate(range(first, first + count, width)):
            nodes = np.arange(start, min(start + width, first + count))
            real, ancestors = slice(len(nodes)), self._path[: self.depths[start]]
            ids[row, real], positions[row, real], segments[row, real] = self.ids[nodes], self.depths[nodes], 1
            reach[row, real] = np.minimum(self.ends[nodes] - start, len(nodes))
            ancestor_sources[row, : len(ancestors)] = self.sources(ancestors, first, slots)
            ancestor_reach[row, : len(ancestors)] = np.minimum(self.ends[ancestors] - start, len(nodes))
            np.maximum.at(self._path, self.depths[nodes], nodes)
        self.next += count
        cache_sources = np.arange(slots, dtype=np.int32)
        if count:
            path = self._path[: self.depths[self.next - 1] + 1]
            cache_sources[: len(path)] = self.sources(path, first, slots)
        batch = Batch(ids, positions, segments, np.zeros_like(ids), reach)
        return Rows(batch, ancestor_sources, ancestor_reach, cache_sources[None])
