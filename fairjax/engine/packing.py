"""Fits token sequences into rows of a few fixed widths, with next to no padding."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from fairjax.models.batch import Batch

NARROWEST = 64


class Piece(NamedTuple):
    """What goes into a row whole: one text, a tree of texts that share a prefix, or texts `side_by_side`."""

    ids: Sequence[int]
    types: Sequence[int] | None = None
    positions: Sequence[int] | None = None  # for a tree: each token's depth
    reach: Sequence[int] | None = None  # for a tree: the end of each token's subtree
    parts: Sequence[int] | None = None  # which of several texts each token is in, from 0


def side_by_side(texts: Sequence[Sequence[int]]) -> Piece:
    """Texts that cannot see each other but lie in one row, so that a loss can compare them."""
    lengths = [len(ids) for ids in texts]
    ids, positions = np.concatenate(texts), np.concatenate([np.arange(length) for length in lengths])
    reach, parts = (np.repeat(values, lengths).tolist() for values in (np.cumsum(lengths), range(len(texts))))
    return Piece(ids.tolist(), None, positions.tolist(), reach, parts)


def width_for(length: int, narrowest: int = NARROWEST) -> int:
    return max(narrowest, 1 << (length - 1).bit_length())


def round_up(count: int, smallest: int = 1) -> int:
    """The next of `smallest` × 1, 2, 3, 4, 6, 8, 12, ...: few shapes, and under a third wasted."""
    units = max(1, -(-count // smallest))
    power = 1 << (units - 1).bit_length()
    return smallest * (3 * power // 4 if power >= 4 and units <= 3 * power // 4 else power)


def _best_fill(room: int, counts: dict[int, int]) -> list[int]:
    """Subset sum over the available lengths. It prefers long ones, which keeps short ones for later gaps."""
    reachable, steps = 1, []  # bit i is set if some choice of lengths sums to i
    for length in sorted(counts, reverse=True):
        for _ in range(min(counts[length], room // length)):
            steps.append((length, reachable))
            reachable |= (reachable << length) & ((2 << room) - 1)
        if reachable >> room:
            break
    total, chosen = reachable.bit_length() - 1, []
    for length, before in reversed(steps):
        if not before >> total & 1:
            chosen.append(length)
            total -= length
    return chosen


def plan_rows(lengths: Sequence[int], narrowest: int = NARROWEST) -> dict[int, list[list[int]]]:
    """For each width, rows of indices into `lengths`. The longest piece left opens a row and sets its width."""
    waiting = collections.defaultdict(list)
    for index in reversed(range(len(lengths))):
        waiting[lengths[index]].append(index)
    rows = collections.defaultdict(list)
    while counts := {length: len(indices) for length, indices in waiting.items() if indices}:
        longest = max(counts)
        width = width_for(longest, narrowest)
        pattern = [longest, *_best_fill(width - longest, counts | {longest: counts[longest] - 1})]
        for _ in range(min(counts[length] // pattern.count(length) for length in set(pattern))):
            rows[width].append([waiting[length].pop() for length in pattern])
    return dict(rows)


def assemble(rows: Sequence[Sequence[Piece]], row_count: int, width: int) -> tuple[Batch, Int[np.ndarray, " pieces"]]:
    """The batch, and where each piece starts in the flattened batch."""
    ids, positions, segments, types = np.zeros((4, row_count, width), np.int32)
    reach = np.tile(np.arange(1, width + 1, dtype=np.int32), (row_count, 1))
    starts = []
    for row, pieces in enumerate(rows):
        start, segment = 0, 1
        for piece in pieces:
            end = start + len(piece.ids)
            span = row, slice(start, end)
            ids[span], segments[span] = piece.ids, segment if piece.parts is None else np.add(piece.parts, segment)
            positions[span] = np.arange(end - start) if piece.positions is None else piece.positions
            reach[span] = end if piece.reach is None else np.add(piece.reach, start)
            if piece.types is not None:
                types[span] = piece.types
            starts.append(row * width + start)
            start, segment = end, segments[row, end - 1] + 1
    return Batch(ids, positions, segments, types, reach), np.array(starts, np.int32)


def padded(values: Sequence[int] | np.ndarray, size: int) -> Int[np.ndarray, " size"]:
    array = np.zeros(size, np.int32)
    array[: len(values)] = values
    return array
