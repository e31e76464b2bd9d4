"""Sequence packing: fits token sequences into rows of a few fixed widths, with almost no padding."""

import collections
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from fairjax.models.batch import Batch

MIN_WIDTH = 64


class Piece(NamedTuple):
    """The unit of packing, never split across rows: a text, a prefix tree of texts, or `side_by_side` texts."""

    ids: Sequence[int]
    types: Sequence[int] | None = None
    positions: Sequence[int] | None = None  # for a tree: each token's depth
    reach: Sequence[int] | None = None  # for a tree: the end of each token's subtree
    parts: Sequence[int] | None = None  # which of several texts each token is in, from 0


def side_by_side(texts: Sequence[Sequence[int]]) -> Piece:
    """Joins texts into one piece, so that a loss finds them in the same row. They do not attend to each other."""
    lengths = [len(ids) for ids in texts]
    ids = np.concatenate(texts)
    positions = np.concatenate([np.arange(length) for length in lengths])
    reach, parts = (np.repeat(values, lengths).tolist() for values in (np.cumsum(lengths), range(len(texts))))
    return Piece(ids.tolist(), None, positions.tolist(), reach, parts)


def width_for(length: int, min_width: int = MIN_WIDTH) -> int:
    """Rounds `length` up to a power of two that is at least `min_width`."""
    return max(min_width, 1 << (length - 1).bit_length())


def round_up(count: int, smallest: int = 1) -> int:
    """Rounds `count` up to `smallest` × 1, 2, 3, 4, 6, 8, 12, ... This gives few shapes, with under a third padding."""
    units = max(1, -(-count // smallest))
    power = 1 << (units - 1).bit_length()
    return smallest * (3 * power // 4 if power >= 4 and units <= 3 * power // 4 else power)


def _best_fill(room: int, counts: dict[int, int]) -> list[int]:
    """Solves subset sum to fill `room`. It prefers long sequences, which saves short ones for later gaps."""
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


def plan_rows(lengths: Sequence[int], min_width: int = MIN_WIDTH) -> dict[int, list[list[int]]]:
    """Assigns sequences to rows, and returns for each row width its rows of indices into `lengths`.

    The longest remaining sequence starts a row and sets its width.
    """
    waiting = collections.defaultdict(list)
    for index in reversed(range(len(lengths))):
        waiting[lengths[index]].append(index)
    rows = collections.defaultdict(list)
    while counts := {length: len(indices) for length, indices in waiting.items() if indices}:
        longest = max(counts)
        width = min_width if longest <= min_width else width_for(longest, min_width)
        pattern = [longest, *_best_fill(width - longest, counts | {longest: counts[longest] - 1})]
        for _ in range(min(counts[length] // pattern.count(length) for length in set(pattern))):
            rows[width].append([waiting[length].pop() for length in pattern])
    return dict(rows)


def runs(firsts: Int[np.ndarray, " runs"], lengths: Int[np.ndarray, " runs"]) -> Int[np.ndarray, " items"]:
    """Concatenates the ranges that start at `firsts` and have these `lengths`."""
    offsets = np.cumsum(lengths) - lengths
    return np.repeat(firsts - offsets, lengths) + np.arange(lengths.sum())


def assemble(rows: Sequence[Sequence[Piece]], row_count: int, width: int) -> tuple[Batch, Int[np.ndarray, " pieces"]]:
    """Returns the packed batch, and each piece's start index in the flattened batch."""
    pieces, places = list(itertools.chain.from_iterable(rows)), []
    for row, members in enumerate(rows):
        start, segment = row * width, 1
        for piece in members:
            places.append((start, len(piece.ids), segment))
            start += len(piece.ids)
            segment += 1 if piece.parts is None else piece.parts[-1] + 1
    starts, lengths, first_segments = np.array(places, np.int32).reshape(-1, 3).T
    # Most pieces are a single text, so lay all of them out that way in one vectorised step, and then correct the
    # others.
    ids, positions, segments, types = np.zeros((4, row_count * width), np.int32)
    reach = np.tile(np.arange(1, width + 1, dtype=np.int32), row_count)
    filled = runs(starts, lengths)
    ids[filled] = np.fromiter(itertools.chain.from_iterable(piece.ids for piece in pieces), np.int32)
    positions[filled] = filled - np.repeat(starts, lengths)
    segments[filled] = np.repeat(first_segments, lengths)
    reach[filled] = np.repeat(starts % width + lengths, lengths)
    for piece, (start, length, _) in zip(pieces, places, strict=True):
        span = slice(start, start + length)
        if piece.types is not None:
            types[span] = piece.types
        if piece.positions is not None:
            positions[span] = piece.positions
        if piece.reach is not None:
            reach[span] = np.add(piece.reach, start % width)
        if piece.parts is not None:
            segments[span] += piece.parts
    return Batch(*(field.reshape(row_count, width) for field in (ids, positions, segments, types, reach))), starts


def padded(values: Sequence[int] | np.ndarray, size: int) -> Int[np.ndarray, " size"]:
    array = np.zeros(size, np.int32)
    array[: len(values)] = values
    return array
