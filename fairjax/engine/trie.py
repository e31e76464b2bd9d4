"""A causal model's inputs as one prefix tree, whose nodes are the distinct tokens to compute.

Nodes are numbered depth first. So any run of them can be cut into rows with no padding, and all that a row needs
from earlier rows is the path that leads to its first node.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from fairjax.engine.prefixes import Ids, common_length
from fairjax.models.batch import Batch

Nodes = Int[np.ndarray, " nodes"]


class Request(NamedTuple):
    ids: Ids
    positions: Sequence[int]  # the tokens whose nodes the caller wants


class Rows(NamedTuple):
    """A run of nodes. Sources are as `kv_cache.gather` takes them."""

    batch: Batch
    ancestor_sources: Int[np.ndarray, "rows depth"]
    ancestor_reach: Int[np.ndarray, "rows depth"]
    cache_sources: Int[np.ndarray, "1 slots"]  # the path to the last node, which the next run starts from


class Trie:
    """The first `known` tokens of the first request in sorted order are already in the cache."""

    def __init__(self, requests: Sequence[Request], known: int = 0) -> None:
        order = sorted(range(len(requests)), key=lambda index: requests[index].ids)
        self.known = known
        self.last: Ids = requests[order[0]].ids[:known] if requests else ()
        self.nodes: list[Nodes] = [np.empty(0, int)] * len(requests)  # those that each request asked for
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
        self.next = known  # the first node that is not yet cut
        self._path = np.arange(len(path))  # by depth; entries below the last node's depth are stale

    @property
    def left(self) -> int:
        return len(self.ids) - self.next

    def deepest_row(self, count: int, width: int) -> int:
        """The most ancestors that a row of the next `count` nodes has."""
        return int(self.depths[self.next : self.next + count : width].max(initial=0))

    def sources(self, nodes: Nodes, first: int, slots: int) -> Nodes:
        """Where nodes are while the run from `first` is computed: in a path of `slots` tokens, or after it."""
        return np.where(nodes < first, self.depths[nodes], slots + nodes - first)

    def cut(self, rows: int, width: int, depth: int, slots: int) -> Rows:
        """The next `rows * width` nodes, padded if fewer are left."""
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
