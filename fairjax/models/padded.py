"""Runs the transformer on ordinary padded token arrays, with one text in each row."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fairjax.errors import InputError
from fairjax.kernels.matmul import Precision
from fairjax.models import sites, transformer
from fairjax.models.architecture import Architecture, Head
from fairjax.models.batch import Batch


class ModelOutput(NamedTuple):
    """The result of `Model.apply`."""

    logits: Float[Array, "batch *length outputs"] | None  # None if the model has no head
    hidden: Float[Array, "batch length width"]  # the last hidden state, which the heads read
    activations: sites.Activations


def as_array(name: str, values: Any, shape: tuple[int, ...] | None = None) -> Array | np.ndarray:
    """Converts a list or another library's tensor to an array, and checks its shape."""
    try:
        array = values if isinstance(values, jax.Array) else np.asarray(values)
    except jax.errors.TracerArrayConversionError:  # a list that has been through `jit`
        array = jnp.asarray(values)
    except ValueError:
        raise InputError(f"The rows of `{name}` differ in length. Pad them, and pass an `attention_mask`.") from None
    if shape is not None and array.shape != shape:
        raise InputError(f"`{name}` has the shape {array.shape}, but its token ids have the shape {shape}.")
    return array


def ids_and_mask(ids: Any, mask: Any, prefix: str = "") -> tuple[Array | np.ndarray, Array | np.ndarray]:
    """Validates a user's token ids and their mask. Without a mask, every token is real."""
    name = f"{prefix}input_ids"
    ids = as_array(name, ids)
    if ids.ndim not in (1, 2) or not ids.size or not jnp.issubdtype(ids.dtype, jnp.integer):
        raise InputError(f"`{name}` should be integers of the shape [batch, length], not {ids.dtype}{list(ids.shape)}.")
    return ids, np.ones(ids.shape, np.int32) if mask is None else as_array(f"{prefix}attention_mask", mask, ids.shape)


def check_ids(architecture: Architecture, ids: Array | np.ndarray, mask: Array | np.ndarray, prefix: str = "") -> None:
    """Refuses ids that are too many for the model or, if they are on the host, outside its vocabulary."""
    name, vocabulary = f"{prefix}input_ids", architecture.embedding.vocabulary
    if ids.shape[-1] > architecture.max_length:
        raise InputError(
            f"`{name}` is {ids.shape[-1]} tokens long, but the model's limit is {architecture.max_length}."
        )
    on_host = isinstance(ids, np.ndarray) and isinstance(mask, np.ndarray)
    if on_host and len(unknown := ids[(mask != 0) & ((ids < 0) | (ids >= vocabulary))]):
        raise InputError(f"`{name}` holds the id {unknown[0]}, but the model's ids are 0 to {vocabulary - 1}.")


@jax.jit
def from_mask(ids: Int[Array, "*rows length"], mask: Array, types: Int[Array, "*rows length"] | None = None) -> Batch:
    """Converts padded arrays to a `Batch`. Positions count the real tokens, so padding may be on either side."""
    ids, mask, types = jnp.atleast_2d(ids, mask, jnp.zeros_like(ids) if types is None else types)
    segments = (mask != 0).astype(jnp.int32)
    positions = jnp.maximum(jnp.cumsum(segments, axis=1) - 1, 0)
    reach = jnp.full_like(segments, ids.shape[1])
    return Batch(ids.astype(jnp.int32), positions, segments, types.astype(jnp.int32), reach)


def to_batch(architecture: Architecture, ids: Any, mask: Any = None, types: Any = None, prefix: str = "") -> Batch:
    """Validates a user's padded arrays, and converts them to a `Batch`."""
    ids, mask = ids_and_mask(ids, mask, prefix)
    check_ids(architecture, ids, mask, prefix)
    return from_mask(ids, mask, None if types is None else as_array("token_type_ids", types, ids.shape))  # type: ignore[no-any-return]


def is_one_text(ids: Any) -> bool:
    """Returns whether the ids have no batch axis, as under `vmap`."""
    return as_array("input_ids", ids).ndim == 1


def decoder_batch(architecture: Architecture, sources: Batch, ids: Any, mask: Any) -> Batch:
    """Converts the decoder's inputs of an encoder-decoder to a `Batch`."""
    if architecture.decoder is None:
        raise InputError("Only an encoder-decoder takes `decoder_input_ids` and `decoder_attention_mask`.")
    replies = to_batch(architecture.decoder, ids, mask, prefix="decoder_")
    if len(replies.ids) != len(sources.ids):
        raise InputError(f"`decoder_input_ids` has {len(replies.ids)} rows, but `input_ids` has {len(sources.ids)}.")
    return replies


@functools.partial(jax.jit, static_argnums=0)
def nan_for_unknown_ids(vocabulary: int, batch: Batch, hidden: Float[Array, "rows length width"]) -> Array:
    """Sets a row to NaN if it holds an id outside the vocabulary. On a device, the lookup would silently clamp it."""
    unknown = (batch.segments != 0) & ((batch.ids < 0) | (batch.ids >= vocabulary))
    return jnp.where(unknown.any(axis=1)[:, None, None], jnp.nan, hidden)


@functools.partial(jax.jit, static_argnums=(0, 1))
def pool(
    pooling: str, pad_id: int | None, batch: Batch, hidden: Float[Array, "rows length width"]
) -> Float[Array, "rows width"]:
    """Returns the "mean" of each row's real tokens, or its "first" or "last" one. "last" also skips `pad_id`."""
    real = jnp.asarray(batch.segments) != 0
    if pooling == "mean":
        return jnp.where(real[..., None], hidden, 0).sum(axis=1) / jnp.maximum(real.sum(axis=1, keepdims=True), 1)
    chosen = real.argmax(axis=1)
    if pooling == "last":
        candidates = real if pad_id is None else real & (batch.ids != pad_id)
        chosen = jnp.maximum(chosen, (candidates * jnp.arange(real.shape[1])[None]).max(axis=1))
    return jnp.take_along_axis(hidden, chosen[:, None, None], axis=1)[:, 0]


def apply(
    architecture: Architecture,
    head: Head | None,
    params: transformer.Params,
    batch: Batch,
    replies: Batch | None,
    *,
    pad_id: int | None,
    capture: Iterable[str],
    intervene: sites.Interventions,
    precision: Precision,
    dropout_key: PRNGKeyArray | None,
) -> ModelOutput:
    """Computes `Model.apply` on inputs that have been through `to_batch`."""
    capture = [capture] if isinstance(capture, str) else list(capture)
    sites.check_names(architecture, capture)
    output = transformer.forward(
        architecture,
        params,
        batch,
        precision=precision,
        replies=replies,
        dropout_key=dropout_key,
        capture=capture,
        intervene=sites.checked(architecture, intervene),
    )
    hidden = output.hidden
    for given in filter(None, (batch, replies)):
        hidden = nan_for_unknown_ids(architecture.embedding.vocabulary, given, hidden)
    if head is None:
        return ModelOutput(None, hidden, output.activations)
    inputs = pool(head.pooling, pad_id, replies or batch, hidden) if head.pooling else hidden
    return ModelOutput(transformer.head_logits(head, params, inputs, precision), hidden, output.activations)
