"""Autoregressive decoding of a batch of sequences, with the whole loop compiled as one program."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from fairjax.kernels import hardware
from fairjax.kernels.matmul import Precision
from fairjax.models import kv_cache, transformer
from fairjax.models.architecture import Architecture, Head
from fairjax.models.attention import EncoderKV, KeyValues
from fairjax.models.batch import Batch
from fairjax.models.model import SelfDebias
from fairjax.scoring import self_debias
from fairjax.scoring.sampling import Sampling, draw, step_key

NOT_FINITE = 2**31 - 1


class DecodeConfig(NamedTuple):
    """The static config of the compiled decoding step."""

    architecture: Architecture
    head: Head
    self_debias: SelfDebias | None
    stop_ids: tuple[int, ...]
    sampling: Sampling
    precision: Precision


class Sequences(NamedTuple):
    """The sequences being decoded.

    Under Self-Debias each has several adjacent rows, and the unprefixed one is first.
    """

    numbers: Int[Any, " texts"]  # each sequence's prompt index, which seeds its sampling
    live: Bool[Any, " texts"]
    drawn: Int[Any, "texts steps"]  # the sampled tokens, padded with -1
    counts: Int[Any, " texts"]  # the number of tokens sampled so far
    next_ids: Int[Any, " rows"]  # each row's next input token
    next_positions: Int[Any, " rows"]
    stored_positions: Int[Any, "rows slots"]  # as in `kv_cache.CachedTokens`


class State(NamedTuple):
    """The carry of the decoding loop.

    The last `max_tokens` slots of each row's KV cache are a ring buffer, so all rows write to the same column even if
    they started at different steps.
    """

    clock: Int[Any, ""]
    sequences: Sequences
    private: list[KeyValues]


class Constants(NamedTuple):
    params: transformer.Params
    shared: Sequence[kv_cache.CachedTokens | None]
    seed: UInt32[Any, ""]
    least_live: Int[Any, ""]  # the loop ends when fewer sequences than this are unfinished
    pause_at: Int[Any, ""]  # or when the clock reaches this
    sources: list[EncoderKV] | None = None  # for an encoder-decoder


@jax.jit
def _next_batch(sequences: Sequences) -> Batch:
    ones = jnp.ones_like(sequences.next_ids)[:, None]
    return Batch(sequences.next_ids[:, None], sequences.next_positions[:, None], ones, 0 * ones, ones)


def _drawn(
    config: DecodeConfig, sequences: Sequences, logits: Float[Array, "rows 1 tokens"], seed: UInt32[Array, ""]
) -> Sequences:
    count, versions = len(sequences.live), len(logits) // len(sequences.live)
    by_version = logits.reshape(count, versions, -1).swapaxes(0, 1)
    scores = self_debias.reweighted(by_version, config.self_debias) if config.self_debias else by_version[0]

    def draw_one(row: Array, number: Array, step: Array) -> Array:
        return draw(row, step_key(seed, number, step), config.sampling)

    ids = jax.vmap(draw_one)(scores, sequences.numbers, sequences.counts).astype(jnp.int32)
    # Non-finite logits are reported as a special token id, so that the host needs no extra transfer to find them.
    ids = jnp.where(jnp.isfinite(scores.max(axis=1)), ids, NOT_FINITE)
    kept = sequences.live & ~jnp.isin(ids, jnp.array(config.stop_ids, jnp.int32))
    this_step = jnp.arange(config.sampling.max_tokens)[None] == sequences.counts[:, None]
    counts = sequences.counts + kept
    return sequences._replace(
        live=kept & (counts < config.sampling.max_tokens),
        drawn=jnp.where(this_step & kept[:, None], ids[:, None], sequences.drawn),
        counts=counts,
        next_ids=jnp.repeat(ids, versions),
        next_positions=sequences.next_positions + jnp.repeat(kept, versions),
    )


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def _advanced(
    config: DecodeConfig,
    state: State,
    new_kv: list[KeyValues],
    logits: Float[Array, "rows 1 tokens"],
    seed: UInt32[Array, ""],
) -> State:
    """Writes the new keys and values to the KV cache, and samples the next tokens."""
    sequences, ring = state.sequences, config.sampling.max_tokens
    column = sequences.stored_positions.shape[1] - ring + state.clock % ring
    sequences = sequences._replace(
        stored_positions=sequences.stored_positions.at[:, column].set(sequences.next_positions)
    )
    sequences = _drawn(config, sequences, logits, seed)
    # This adds 0, but makes the writes wait for every layer's reads. Otherwise XLA copies the cache at each step.
    column += jnp.minimum(sequences.next_ids[0], 0)
    private = jax.tree.map(functools.partial(kv_cache.written, column), state.private, new_kv)
    return State(state.clock + 1, sequences, private)


def forward_next_token(config: DecodeConfig, constants: Constants, state: State) -> transformer.Output:
    kv_caches: list[kv_cache.KVCache] = [
        kv_cache.DecodeCache(prefix, kv_cache.CachedTokens(tokens, state.sequences.stored_positions))
        for prefix, tokens in zip(constants.shared, state.private, strict=True)
    ]
    options: dict[str, Any] = {"precision": config.precision, "kv_caches": kv_caches, "sources": constants.sources}
    return transformer.forward(config.architecture, constants.params, _next_batch(state.sequences), **options)


def _step(config: DecodeConfig, constants: Constants, state: State) -> State:
    output = forward_next_token(config, constants, state)
    logits = transformer.head_logits(config.head, constants.params, output.hidden, config.precision)
    return _advanced(config, state, output.new_kv, logits, constants.seed)  # type: ignore[no-any-return]


@functools.partial(jax.jit, static_argnums=0, donate_argnums=2)
def _loop(config: DecodeConfig, constants: Constants, state: State) -> State:
    def goes_on(state: State) -> Bool[Array, ""]:
        return (state.sequences.live.sum() >= constants.least_live) & (state.clock < constants.pause_at)  # type: ignore[no-any-return]

    def step(state: State) -> State:
        if hardware.accelerated():
            return _step(config, constants, state)
        # Without the barrier, a CPU would upcast a 16-bit embedding table before the loop.
        params, _ = jax.lax.optimization_barrier((constants.params, state.clock))
        return _step(config, constants._replace(params=params), state)

    return jax.lax.while_loop(goes_on, step, state)


def decode(config: DecodeConfig, constants: Constants, state: State) -> State:
    """Decodes until fewer than `least_live` sequences are unfinished. The input state is donated."""
    stored = constants.params[config.architecture.layer_names[0]]["up"]["weight"].dtype
    if hardware.accelerated() or jax.device_count() > 1 or stored == config.precision:
        return _loop(config, constants, state)  # type: ignore[no-any-return]
    # In a single program, a CPU would cast all layers' weights at once. Dispatch is cheap there, so loop in Python.
    while jax.device_get(state.sequences.live).sum() >= constants.least_live and state.clock < constants.pause_at:
        state = _step(config, constants, state)
    return state
