"""Runs one forward pass per distinct text, for scorers that need hidden states or attention."""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from fairjax.engine import inference, memory, mesh, packing, progress
from fairjax.engine.precision import resolve
from fairjax.models.model import Model, not_finite
from fairjax.scoring import parts

Item = TypeVar("Item", bound=Hashable)
Output = TypeVar("Output")


def piece_masks(packed: inference.Packed, spans: Sequence[range]) -> tuple[np.ndarray, Bool[np.ndarray, "p l"]]:
    """Returns each piece's row and a mask of its span's columns, padded to one of a few sizes."""
    row_count, width = packed.batch.ids.shape
    size = packing.width_for(len(spans), 4 * row_count)
    masks = np.zeros((size, width), bool)
    for mask, start, span in zip(masks, packed.starts % width, spans, strict=False):
        mask[start + span.start : start + span.stop] = True
    return packing.padded(packed.starts // width, size), masks


@jax.jit
def mean_pool(
    hidden: Float[Array, "rows length width"],
    rows: Int[Array, " pieces"],
    masks: Bool[Array, "pieces length"],
) -> Float[Array, "pieces width"]:
    members = (rows[:, None] == jnp.arange(len(hidden))[None])[:, :, None] & masks[:, None, :]
    totals = jnp.einsum("prl,rlw->pw", members.astype(hidden.dtype), hidden, precision="highest")
    return totals / jnp.maximum(masks.sum(axis=1, keepdims=True), 1)


def spread(packed: inference.Packed, values: Sequence[Sequence[int] | np.ndarray]) -> Int[np.ndarray, "rows length"]:
    """Lays out each piece's per-token values in the shape of the batch. Padding gets 0."""
    flat = np.zeros(packed.batch.ids.size, np.int32)
    for start, of_piece in zip(packed.starts, values, strict=True):
        flat[start : start + len(of_piece)] = of_piece
    return flat.reshape(packed.batch.ids.shape)


def run(
    model: Model,
    items: Iterable[Item],
    piece_of: Callable[[Item], packing.Piece],
    launch: Callable[[inference.Packed, list[Item]], Any],
    collect: Callable[[Any, int, slice], Output],
    total: int | None = None,
    title: str = "Scoring",
    defined: Callable[[Output], Any] = lambda output: output,
    output_class: Callable[..., Any] = lambda array: array,
) -> Iterator[Output]:
    """Yields one output per item, in order.

    Args:
        launch: starts the computation for a batch and its items, and returns device arrays.
        collect: takes those arrays, an item's number in the batch and its span in the flattened batch.
        defined: the part of an output that must be finite.
        output_class: for outputs that are named tuples.
    """
    device_mesh = mesh.mesh_of(model.params)

    def compute(distinct: list[Item], packed: inference.Packed) -> Any:
        return launch(
            packed._replace(batch=mesh.shard_over_replicas(packed.batch, device_mesh)),
            [distinct[n] for n in packed.pieces],
        )

    def fill(outputs: dict[Item, Output], distinct: list[Item], advance: progress.Advance) -> None:
        missing = [item for item in distinct if item not in outputs]  # some are done after an out-of-memory retry
        batches = inference.model_batches(model, [piece_of(item) for item in missing])
        for packed, arrays in inference.pipelined(functools.partial(compute, missing), batches):
            for number, (index, start) in enumerate(zip(packed.pieces, packed.starts, strict=True)):
                span = slice(start, start + len(piece_of(missing[index]).ids))
                # Copied, so that a small result does not keep its whole batch alive.
                outputs[missing[index]] = output = jax.tree.map(np.array, collect(arrays, number, span))
                if not all(np.isfinite(part).all() for part in jax.tree.leaves(defined(output))):
                    raise not_finite(model)
            advance(len(packed.pieces))

    def outputs_of(distinct: list[Item]) -> list[Output]:
        outputs: dict[Item, Output] = {}
        with progress.task(title, len(distinct)) as advance:
            memory.retrying(model, functools.partial(fill, outputs, distinct, advance))
        return [outputs[item] for item in distinct]

    def cut(distinct: list[Item]) -> list[Sequence[int]]:
        return parts.cut(model, range(len(distinct)), [len(piece_of(item).ids) for item in distinct])

    def request(distinct: list[Item]) -> object:
        # `launch` closes over the precision, and `auto` resolves differently on other hardware.
        return launch.__qualname__, resolve("auto"), list(map(piece_of, distinct))

    with progress.task(title, total) as advance:
        for window in inference.windows(items, lambda item: len(piece_of(item).ids)):
            distinct = list(dict.fromkeys(window))
            in_parts = functools.partial(cut, distinct)
            with progress.part(advance, len(window)):
                done = parts.computed(model, distinct, outputs_of, parts=in_parts, request=request, output=output_class)
            yield from map(dict(zip(distinct, done, strict=True)).__getitem__, window)
