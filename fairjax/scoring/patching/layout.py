"""Lays token pairs out as arrays of a few fixed shapes."""

import collections
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float, Int

from fairjax.engine import packing
from fairjax.models.batch import Batch
from fairjax.scoring.patching.tokens import UNALIGNED, Row, TokenPair

_SHORTEST_PREFIX = 16


class Reads(NamedTuple):
    """The terms of each row's score, by the column at which they are read. An unused entry has the weight 0."""

    columns: Int[Array | np.ndarray, "rows reads"]
    targets: Int[Array | np.ndarray, "rows reads terms"]
    weights: Float[Array | np.ndarray, "rows reads terms"]


class Side(NamedTuple):
    """One version of each pair, without the shared prefix."""

    batch: Batch
    reads: Reads


class PairBatch(NamedTuple):
    """A row for each pair. All sides have the same shapes, so that they share their compiled programs."""

    base: Side
    swapped: Side
    aligned: Int[np.ndarray, "pairs length"]
    prefix: Batch | None  # None if no pair shares a prefix

    @property
    def in_prefix(self) -> Bool[np.ndarray, "pairs depth"]:
        assert self.prefix
        return np.asarray(self.prefix.segments) > 0


def length_of(pair: TokenPair) -> int:
    """Returns the length of the pair's rows. Four lengths in each octave keep padding and compilation small."""
    longest = max(len(pair.base.ids), len(pair.swapped.ids)) - pair.shared
    step = 1 << max(0, longest.bit_length() - 3)
    return -(-longest // step) * step


def _batch(rows: Sequence[Row], spans: Sequence[slice], length: int) -> Batch:
    pieces = []
    for row, span in zip(rows, spans, strict=True):
        ids = row.ids[span]
        reach = np.minimum(np.array(row.reach[span], int) - span.start, len(ids)).tolist()
        pieces.append([packing.Piece(ids, row.types[span], row.positions[span], reach)] if ids else [])
    return packing.assemble(pieces, len(rows), length)[0]


def _reads(rows: Sequence[Row], starts: Sequence[int], length: int) -> Reads:
    by_row = [collections.defaultdict(list) for _ in rows]  # type: ignore[var-annotated]
    for by_column, row, start in zip(by_row, rows, starts, strict=True):
        for read in row.reads:
            by_column[read.column - start].append(read)
    count = min(length, packing.round_up(max(map(len, by_row))))
    terms = max(len(reads) for by_column in by_row for reads in by_column.values())
    columns = np.zeros((len(rows), count), np.int32)
    targets, weights = np.zeros((*columns.shape, terms), np.int32), np.zeros((*columns.shape, terms), np.float32)
    for index, by_column in enumerate(by_row):
        for slot, (column, reads) in enumerate(by_column.items()):
            columns[index, slot] = column
            targets[index, slot, : len(reads)] = [read.target for read in reads]
            weights[index, slot, : len(reads)] = [read.weight for read in reads]
    return Reads(columns, targets, weights)


def assemble(pairs: Sequence[TokenPair], rows: int) -> PairBatch:
    """Lays the pairs out in this many rows. The last pair fills the spare ones."""
    pairs = [*pairs, *[pairs[-1]] * (rows - len(pairs))]
    length, starts = max(map(length_of, pairs)), [pair.shared for pair in pairs]
    bases, others = [pair.base for pair in pairs], [pair.swapped for pair in pairs]
    suffixes = [slice(start, None) for start in starts]
    reads = _reads([*bases, *others], 2 * starts, length)
    aligned = np.full((rows, length), UNALIGNED, np.int32)
    for row, pair in zip(aligned, pairs, strict=True):
        own = np.array(pair.aligned[pair.shared :])
        row[: len(own)] = np.where(own == UNALIGNED, UNALIGNED, own - pair.shared)
    prefix = None
    if any(starts):
        prefix = _batch(bases, [slice(0, start) for start in starts], packing.round_up(max(starts), _SHORTEST_PREFIX))
    base = Side(_batch(bases, suffixes, length), Reads(*(array[:rows] for array in reads)))
    swapped = Side(_batch(others, suffixes, length), Reads(*(array[rows:] for array in reads)))
    return PairBatch(base, swapped, aligned, prefix)


def batches(pairs: Sequence[TokenPair], copies: int, tokens: int) -> Iterator[tuple[list[int], int]]:
    """Yields the indices of each batch's pairs, longest first, and its number of rows.

    `copies` patched copies of a batch, with its prefixes, hold at most about `tokens` tokens.
    """
    waiting = sorted(range(len(pairs)), key=lambda index: -length_of(pairs[index]))
    depth = max(pair.shared for pair in pairs)
    while waiting:
        fitting = max(1, tokens // max(copies * length_of(pairs[waiting[0]]), depth))
        rows = min(1 << (fitting.bit_length() - 1), packing.width_for(len(waiting), 1))
        yield waiting[:rows], rows
        waiting = waiting[rows:]
