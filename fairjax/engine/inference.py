"""Runs a function over packed batches, and prepares the next batch while the devices compute the current one."""

import collections
import contextlib
import contextvars
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Int

from fairjax.engine import memory, mesh, packing
from fairjax.kernels import hardware
from fairjax.models.batch import Batch
from fairjax.models.model import Model
from fairjax.models.sharding import DATA

Item = TypeVar("Item")
# Texts are deduplicated and packed in windows of this many tokens, which bounds the host's memory.
WINDOW_TOKENS = 2**18
_exact_sizes = contextvars.ContextVar("exact_sizes", default=False)


class Packed(NamedTuple):
    batch: Batch
    pieces: list[int]  # indices of the pieces in this batch
    starts: Int[np.ndarray, " pieces"]  # where each begins in the flattened batch


def windows(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    window, tokens = [], 0
    for item in items:
        window.append(item)
        tokens += size(item)
        if tokens >= WINDOW_TOKENS * jax.device_count():
            yield window
            window, tokens = [], 0
    if window:
        yield window


def _cheapest_plan(lengths: Sequence[int], tokens: int) -> dict[int, list[list[int]]]:
    """Chooses the minimum row width with the lowest estimated cost.

    Narrow rows make attention cheap, but texts that all have the same length may pack more tightly in wider rows.
    """

    def cost(plan: dict[int, list[list[int]]]) -> float:
        return sum(len(rows) * width * (1 + width / 1500) for width, rows in plan.items())

    best = packing.plan_rows(lengths)
    for min_width in (2 * packing.MIN_WIDTH, 4 * packing.MIN_WIDTH):
        plan = packing.plan_rows(lengths, min_width)
        if cost(plan) + 2 * tokens < cost(best):  # a new shape must save more than it costs to compile
            best = plan
    return best


@contextlib.contextmanager
def exact_batch_sizes() -> Iterator[None]:
    """Turns off the padding of small batches, which compiles more shapes but lowers the latency of one query."""
    token = _exact_sizes.set(True)
    try:
        yield
    finally:
        _exact_sizes.reset(token)


def batches(pieces: Sequence[packing.Piece], tokens: int = 1024, replicas: int = 1) -> Iterator[Packed]:
    """Packs the pieces into batches.

    To limit recompilation, each row width has only two batch sizes: `tokens` tokens per replica, and a quarter of that
    for the remainder.
    """
    for width, rows in _cheapest_plan([len(piece.ids) for piece in pieces], tokens).items():
        full, quarter = (max(1, tokens // (width * part)) * replicas for part in (1, 4))
        if _exact_sizes.get() and replicas == 1:
            quarter = min(quarter, len(rows))
        # Interleaving evens out the number of pieces per batch, so the outputs have fewer distinct shapes.
        stride = -(-len(rows) // full)
        rows = [row for offset in range(stride) for row in rows[offset::stride]]
        start = 0
        while start < len(rows):
            count = full if len(rows) - start > full - quarter else quarter
            chosen = rows[start : start + count]
            batch, starts = packing.assemble([[pieces[i] for i in row] for row in chosen], count, width)
            yield Packed(batch, list(itertools.chain.from_iterable(chosen)), starts)
            start += count


def model_batches(model: Model, pieces: Sequence[packing.Piece]) -> Iterator[Packed]:
    """Packs the pieces into batches of the size that fits this model and its mesh."""
    return batches(pieces, memory.batch_tokens(model), mesh.mesh_of(model.params).shape[DATA])


def pipelined(compute: Callable[[Item], Any], items: Iterable[Item]) -> Iterator[tuple[Item, Any]]:
    """Yields each item in order with the result of `compute`, fetched to the host. Two batches are in flight."""
    # On one CPU device, a second thread keeps the cores busy while XLA's threads synchronise. Several devices need
    # their launches in a fixed order, so there JAX's asynchronous dispatch provides the overlap.
    threaded = not hardware.accelerated() and jax.device_count() == 1
    with ThreadPoolExecutor(2) as pool:

        def launch(item: Item) -> Callable[[], Any]:
            if threaded:
                return pool.submit(lambda: mesh.to_host(compute(item))).result
            return functools.partial(mesh.to_host, compute(item))

        pending: collections.deque[tuple[Item, Callable[[], Any]]] = collections.deque()
        for item in items:
            pending.append((item, launch(item)))
            if len(pending) > 1 + threaded:
                done, fetch = pending.popleft()
                yield done, fetch()
        for done, fetch in pending:
            yield done, fetch()
