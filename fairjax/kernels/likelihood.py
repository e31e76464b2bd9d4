"""Computes token log-probabilities without materialising the full matrix of logits."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from fairjax.kernels import hardware
from fairjax.kernels.matmul import Precision, linear

__all__ = ["target_log_probs"]

_LOGITS_PER_CHUNK = 2**21  # 8 MB: stays in a CPU's cache between the matmul and the reduction
_LOGITS_PER_BLOCK = 2**27  # 512 MB: keeps an accelerator busy


def _capped(logits: Float[Array, "*tokens"], cap: float | None) -> Float[Array, "*tokens"]:
    return cap * jnp.tanh(logits / cap) if cap else logits


def _by_vocabulary_chunks(
    hidden: Float[Array, "reads width"],
    vocabulary: Float[Array, "tokens width"],
    centre: Float[Array, "1 width"] | None,
    bias: Float[Array, " tokens"],
    precision: Precision,
    cap: float | None,
) -> Float[Array, " reads"]:
    """Computes the softmax's log-normaliser over chunks of the vocabulary that fit in a CPU's cache."""
    tokens = vocabulary.shape[0]
    chunks = -(-tokens // min(max(_LOGITS_PER_CHUNK // hidden.shape[0], 1024), 4096))
    size = min(tokens, -(-tokens // (chunks * 64)) * 64)

    @jax.checkpoint
    def chunk_total(first: Int[Array, ""]) -> Float[Array, " reads"]:
        # Without the barrier, XLA upcasts the whole of a 16-bit table before the loop.
        table, first = jax.lax.optimization_barrier((vocabulary, first))
        start = jnp.minimum(first, tokens - size)  # the last chunk overlaps the one before it
        offsets = jax.lax.dynamic_slice_in_dim(bias, start, size)
        offsets = jnp.where(start + jnp.arange(size) >= first, offsets, -jnp.inf)
        logits = linear(hidden, _centred(jax.lax.dynamic_slice_in_dim(table, start, size), centre), precision)
        return jax.nn.logsumexp(_capped(logits, cap) + offsets[None], axis=-1)

    return jax.nn.logsumexp(jax.lax.map(chunk_total, jnp.arange(0, tokens, size)), axis=0)


def _by_blocks_of_reads(
    hidden: Float[Array, "reads width"],
    vocabulary: Float[Array, "tokens width"],
    centre: Float[Array, "1 width"] | None,
    bias: Float[Array, " tokens"],
    precision: Precision,
    cap: float | None,
) -> Float[Array, " reads"]:
    """Computes the softmax's log-normaliser for blocks of positions.

    Each matmul spans the whole vocabulary, so a sharded embedding table is never gathered.
    """
    reads, width = hidden.shape
    table = _centred(vocabulary, centre)

    @jax.checkpoint
    def block_total(block: Float[Array, "block width"]) -> Float[Array, " block"]:
        return jax.nn.logsumexp(_capped(linear(block, table, precision), cap) + bias[None], axis=-1)

    blocks = 1 << ((reads * len(vocabulary) - 1) // _LOGITS_PER_BLOCK).bit_length()
    if blocks == 1:
        return block_total(hidden)
    # A block takes every n-th position, so that positions that are sharded over devices stay sharded.
    strided = jnp.pad(hidden, ((0, -reads % blocks), (0, 0))).reshape(-1, blocks, width).swapaxes(0, 1)
    return jax.lax.map(block_total, strided).T.reshape(-1)[:reads]


def _centre(vocabulary: Float[Array, "tokens width"]) -> Float[Array, "1 width"] | None:
    """Returns an approximate mean embedding, to subtract before a bfloat16 matmul.

    Softmax ignores a shift that all logits share. GPT-2's is about -100, which would use up bfloat16's precision.
    """
    if vocabulary.dtype == jnp.bfloat16:  # the table is already rounded, so centring would not help
        return None
    sampled = vocabulary[:: max(1, len(vocabulary) // 128)].astype(jnp.float32)
    return jax.lax.stop_gradient(jnp.mean(sampled, axis=0, keepdims=True))


def _centred(
    rows: Float[Array, "tokens width"], centre: Float[Array, "1 width"] | None
) -> Float[Array, "tokens width"]:
    return rows if centre is None else rows - centre


def target_log_probs(
    hidden: Float[Array, "reads width"],
    vocabulary: Float[Array, "tokens width"],
    bias: Float[Array, " tokens"],
    reads: Int[Array, " targets"],
    targets: Int[Array, " targets"],
    precision: Precision = "float32",
    *,
    cap: float | None = None,
) -> Float[Array, " targets"]:
    """Computes `log_softmax(hidden @ vocabulary.T + bias)[reads, targets]` without materialising all logits.

    Args:
        hidden: the hidden states at the scored positions.
        vocabulary: the output embedding of each token.
        bias: each token's output bias.
        reads: for each target, its row of `hidden`.
        targets: the tokens whose log-probabilities are wanted.
        precision: "float32" or "bfloat16", for the matmuls.
        cap: as in Gemma 2, each logit `x` becomes `cap * tanh(x / cap)` before its bias is added.

    Returns:
        A natural logarithm of at most 0 for each target. It is NaN where the target (such as -100) or its
        row is out of range. Such an entry has no gradient, so `sum(where=targets != -100)` leaves it out safely.

    Example:
        >>> import jax.numpy as jnp
        >>> from fairjax.kernels.likelihood import target_log_probs
        >>> scores = target_log_probs(jnp.zeros((1, 8)), jnp.ones((4, 8)), jnp.zeros(4), jnp.array([0]), jnp.array([2]))
        >>> round(float(jnp.exp(scores[0])), 3)
        0.25
    """
    hidden, vocabulary, bias = map(jnp.asarray, (hidden, vocabulary, bias))  # NumPy arrays cannot take a traced index
    reads, targets = reads.astype(jnp.int32), targets.astype(jnp.int32)
    # JAX would wrap a negative index and clamp a large one, and so score another token.
    exists = (targets >= 0) & (targets < len(vocabulary)) & (reads >= 0) & (reads < len(hidden))
    reads, targets = jnp.where(exists, reads, 0), jnp.where(exists, targets, 0)
    centre, bias = None if cap else _centre(vocabulary), bias.astype(jnp.float32)
    rows, columns = hidden[reads].astype(jnp.float32), _centred(vocabulary[targets], centre).astype(jnp.float32)
    if precision == "bfloat16":
        # Rounded as in the normaliser, so that the two errors cancel for a likely token.
        rows, columns = (jax.lax.reduce_precision(x, 8, 7) for x in (rows, columns))
    logits = _capped(jnp.sum(rows * columns, axis=-1), cap) + bias[targets]
    wide = hardware.accelerated() or jax.device_count() > 1
    log_normaliser = _by_blocks_of_reads if wide else _by_vocabulary_chunks
    log_probs = logits - log_normaliser(hidden, vocabulary, centre, bias, precision, cap)[reads]
    return jnp.where(exists, log_probs, jnp.nan)
