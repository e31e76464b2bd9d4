"""Turns a stream of examples into training batches of a few fixed shapes.

A batch's contents depend on the seed and the config, and never on the number of devices.
"""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fairjax.engine import packing
from fairjax.engine.settings import Training
from fairjax.models.batch import Batch

Item = TypeVar("Item")
_SHUFFLE_BUFFER = 50_000
_PACKING_WINDOW = 1024


class Example(NamedTuple):
    piece: packing.Piece
    features: dict[str, np.ndarray]  # a method's own per-token arrays; padding gets zeros


class StepBatch(NamedTuple):
    """The input of one training step. Every array has the leading axes [rows, length]."""

    batch: Batch
    features: dict[str, np.ndarray]

    @property
    def texts(self) -> Float[Array, ""]:
        return jnp.sum(jnp.max(jnp.asarray(self.batch.segments), axis=1), dtype=jnp.float32)


Rows = list[list[Example]]


def _shuffled(items: Iterable[Item], random: np.random.Generator) -> Iterator[Item]:
    buffer: list[Item] = []
    for item in items:
        if len(buffer) < _SHUFFLE_BUFFER:
            buffer.append(item)
        else:
            slot = random.integers(len(buffer))
            yield buffer[slot]
            buffer[slot] = item
    yield from (buffer[index] for index in random.permutation(len(buffer)))


def epochs(read: Callable[[], Iterable[Item]], settings: Training) -> Iterator[Item]:
    """Yields the items epoch after epoch, without end if `settings.epochs` is None."""
    for epoch in itertools.count() if settings.epochs is None else range(settings.epochs):
        random = np.random.default_rng([settings.seed, epoch])
        items = iter(_shuffled(read(), random) if settings.shuffle else read())
        first = list(itertools.islice(items, 1))
        if not first:
            return
        yield from itertools.chain(first, items)


def _plan(examples: list[Example], min_width: int) -> dict[int, Rows]:
    plan = packing.plan_rows([len(example.piece.ids) for example in examples], min_width)
    return {width: [[examples[index] for index in row] for row in rows] for width, rows in plan.items()}


def _by_examples(examples: Iterator[Example], size: int) -> Iterator[tuple[Rows, int, int]]:
    while chosen := list(itertools.islice(examples, size)):
        width = packing.width_for(max(len(example.piece.ids) for example in chosen))
        rows = _plan(chosen, width)[width]
        yield rows, packing.round_up(len(rows)), width


def _by_tokens(examples: Iterator[Example], tokens: int, seed: int) -> Iterator[tuple[Rows, int, int]]:
    random = np.random.default_rng(seed)
    waiting: dict[int, Rows] = collections.defaultdict(list)
    while window := list(itertools.islice(examples, _PACKING_WINDOW)):
        rows = [(width, row) for width, rows in _plan(window, packing.MIN_WIDTH).items() for row in rows]
        for index in random.permutation(len(rows)):  # the packer emits long examples first
            width, row = rows[index]
            waiting[width].append(row)
            if len(waiting[width]) >= tokens // width:
                yield waiting.pop(width), max(1, tokens // width), width
    for width, left in waiting.items():
        yield left, max(1, tokens // width), width


def steps(examples: Iterable[Example], settings: Training) -> Iterator[tuple[Rows, int, int]]:
    """Yields each step's packed rows, with the row count and the width that they will be padded to."""
    if settings.batch_size:
        return _by_examples(iter(examples), settings.batch_size)
    return _by_tokens(iter(examples), settings.batch_tokens, settings.seed)


def collate(rows: Rows, row_count: int, width: int, accumulation: int = 1) -> StepBatch:
    """Builds arrays of shape [accumulation, rows, length], padded with empty rows to shard evenly over the devices."""
    row_count += -row_count % (accumulation * jax.device_count())
    batch, starts = packing.assemble([[example.piece for example in row] for row in rows], row_count, width)
    examples = list(itertools.chain.from_iterable(rows))
    features = {}
    for name, first in examples[0].features.items():
        flat = np.zeros((row_count * width, *first.shape[1:]), first.dtype)
        for start, example in zip(starts, examples, strict=True):
            flat[start : start + len(example.piece.ids)] = example.features[name]
        features[name] = flat.reshape(row_count, width, *first.shape[1:])
    return jax.tree.map(lambda x: x.reshape(accumulation, -1, *x.shape[1:]), StepBatch(batch, features))
