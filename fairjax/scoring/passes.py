"""One forward pass per distinct text, for scorers that read hidden states or attention."""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import Bool, Int

from fairjax.engine import inference, mesh, packing, progress

Item = TypeVar("Item", bound=Hashable)
Output = TypeVar("Output")


def piece_masks(packed: inference.Packed, spans: Sequence[range]) -> tuple[np.ndarray, Bool[np.ndarray, "p l"]]:
    """For each piece, its row and the columns of its span. Padded to one of a few sizes."""
    row_count, width = packed.batch.ids.shape
    size = packing.width_for(len(spans), 4 * row_count)
    masks = np.zeros((size, width), bool)
    for mask, start, span in zip(masks, packed.starts % width, spans, strict=False):
        mask[start + span.start : start + span.stop] = True
    return packing.padded(packed.starts // width, size), masks


def spread(packed: inference.Packed, values: Sequence[Sequence[int]]) -> Int[np.ndarray, "rows length"]:
    """Lays each piece's own value for each token out as the batch is. Padding gets 0."""
    flat = np.zeros(packed.batch.ids.size, np.int32)
    for start, own in zip(packed.starts, values, strict=True):
        flat[start : start + len(own)] = own
    return flat.reshape(packed.batch.ids.shape)


def run(
    items: Iterable[Item],
    piece_of: Callable[[Item], packing.Piece],
    launch: Callable[[inference.Packed, list[Item]], Any],
    collect: Callable[[Any, int, slice], Output],
    total: int | None = None,
    title: str = "Scoring",
) -> Iterator[Output]:
    """Yields one output per item, in order.

    Args:
        launch: starts the computation for a batch and its items, and returns device arrays.
        collect: takes those arrays, an item's number in the batch and its span in the flattened batch.
    """

    def compute(distinct: list[Item], packed: inference.Packed) -> Any:
        return launch(packed._replace(batch=mesh.put_rows(packed.batch)), [distinct[n] for n in packed.pieces])

    with progress.task(title, total) as advance:
        for window in inference.windows(items, lambda item: len(piece_of(item).ids)):
            distinct, outputs = list(dict.fromkeys(window)), {}
            batches = inference.batches([piece_of(item) for item in distinct])
            for packed, arrays in inference.pipelined(functools.partial(compute, distinct), batches):
                for number, (index, start) in enumerate(zip(packed.pieces, packed.starts, strict=True)):
                    span = slice(start, start + len(piece_of(distinct[index]).ids))
                    # Copied, so that a small result does not keep its whole batch alive.
                    outputs[distinct[index]] = jax.tree.map(np.array, collect(arrays, number, span))
                advance(len(window) * len(packed.pieces) / len(distinct))
            yield from (outputs[item] for item in window)
