"""Builds prefix trees that each fit in one row, for forward passes without a KV cache: training and `pack`."""

import bisect
from collections.abc import Iterable
from dataclasses import dataclass, field

from fairjax.engine.packing import Piece, width_for

Ids = tuple[int, ...]


@dataclass
class Tree:
    ids: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    reach: list[int] = field(default_factory=list)
    paths: dict[Ids, list[int]] = field(default_factory=dict)  # each sequence's tokens, as node numbers

    def add(self, sequence: Ids, shared_path: list[int]) -> list[int]:
        new = range(len(shared_path), len(sequence))
        path = [*shared_path, *range(len(self.ids), len(self.ids) + len(new))]
        self.ids += sequence[new.start :]
        self.depths += new
        self.reach += [0] * len(new)
        for node in path:
            self.reach[node] = len(self.ids)
        self.paths[sequence] = path
        return path

    @property
    def piece(self) -> Piece:
        return Piece(self.ids, positions=self.depths, reach=self.reach)


def common_length(first: Ids, second: Ids) -> int:
    """Returns the length of the common prefix. Bisecting on slices is much faster than a loop over a long prompt."""
    lengths = range(1, min(len(first), len(second)) + 1)
    return bisect.bisect_left(lengths, True, key=lambda length: first[:length] != second[:length])


def prefix_trees(sequences: Iterable[Ids]) -> list[Tree]:
    """Merges sequences into prefix trees.

    Sorted order is depth-first, so each is compared with the previous one only.
    """
    trees: list[Tree] = []
    previous: Ids = ()
    path: list[int] = []
    for sequence in sorted(set(sequences)):
        shared = common_length(previous, sequence)
        # Sharing a single token saves less than small trees gain from packing more tightly.
        worthwhile = shared > 1 or shared == len(previous) > 0
        room = width_for(max(len(sequence), 2 * shared))
        if not worthwhile or len(trees[-1].ids) + len(sequence) - shared > room:
            trees.append(Tree())
            shared = 0
        path, previous = trees[-1].add(sequence, path[:shared]), sequence
    return trees
