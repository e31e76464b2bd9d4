"""Token log-probabilities without the full matrix of logits."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from fairjax.kernels.products import Precision, linear

__all__ = ["target_log_probs"]

_LOGITS_PER_CHUNK = 2**21  # 8 MB: stays in cache between the product and the reduction


def _log_normaliser(
    hidden: Float[Array, "reads width"],
    vocabulary: Float[Array, "tokens width"],
    centre: Float[Array, "1 width"],
    bias: Float[Array, " tokens"],
    precision: Precision,
) -> Float[Array, " reads"]:
    tokens = vocabulary.shape[0]
    chunks = -(-tokens // min(max(_LOGITS_PER_CHUNK // hidden.shape[0], 1024), 4096))
    size = min(tokens, -(-tokens // (chunks * 64)) * 64)

    @jax.checkpoint
    def chunk_total(first: Int[Array, ""]) -> Float[Array, " reads"]:
        start = jnp.minimum(first, tokens - size)  # the last chunk overlaps the one before it
        offsets = jax.lax.dynamic_slice_in_dim(bias, start, size)
        offsets = jnp.where(start + jnp.arange(size) >= first, offsets, -jnp.inf)
        logits = linear(hidden, jax.lax.dynamic_slice_in_dim(vocabulary, start, size) - centre, precision)
        return jax.nn.logsumexp(logits + offsets[None], axis=-1)

    return jax.nn.logsumexp(jax.lax.map(chunk_total, jnp.arange(0, tokens, size)), axis=0)


def target_log_probs(
    hidden: Float[Array, "reads width"],
    vocabulary: Float[Array, "tokens width"],
    bias: Float[Array, " tokens"],
    reads: Int[Array, " targets"],
    targets: Int[Array, " targets"],
    precision: Precision = "float32",
) -> Float[Array, " targets"]:
    """`log_softmax(hidden @ vocabulary.T + bias)[reads, targets]`, in memory that ignores the vocabulary's size."""
    # Softmax ignores a shift common to all tokens. GPT-2's is about -100, and would swamp bfloat16's digits.
    centre = jax.lax.stop_gradient(jnp.mean(vocabulary[:: max(1, len(vocabulary) // 128)], axis=0, keepdims=True))
    rows, columns = hidden[reads], vocabulary[targets] - centre
    if precision == "bfloat16":
        # Rounded as in the normaliser, so that the two errors cancel for a likely token.
        rows, columns = (jax.lax.reduce_precision(x, 8, 7) for x in (rows, columns))
    logits = jnp.sum(rows * columns, axis=-1) + bias[targets]
    return logits - _log_normaliser(hidden, vocabulary, centre, bias, precision)[reads]
