"""Viterbi and k-best decoding for a CRF."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from fairjax.kernels.crf_chain import (
    FORBIDDEN,
    Chain,
    Method,
    Transitions,
    associative_forward,
    is_associative,
    restore_infinity,
    scan_forward,
)

_UNROLLED_TAGS = 64


def _best_transition(transitions: Transitions, scores: Float[Array, "tags batch"]) -> Float[Array, "tags batch"]:
    if len(transitions) > _UNROLLED_TAGS:
        return jnp.max(scores[:, None] + transitions[:, :, None], axis=0)
    # A chain of maxima fuses into one vectorised loop; a reduction would store all [tags, tags, batch] sums.
    options = (scores[tag][None] + transitions[tag][:, None] for tag in range(len(transitions)))
    return functools.reduce(jnp.maximum, options)


def _first_best(scores: Float[Array, "tags batch"]) -> Int[Array, " batch"]:
    """Computes the argmax over tags, in a form that vectorises across the batch."""
    if len(scores) > _UNROLLED_TAGS:
        return jnp.argmax(scores, axis=0).astype(jnp.int32)
    best, index = scores[0], jnp.zeros(scores.shape[1], jnp.int32)
    for tag in range(1, len(scores)):
        best, index = jnp.maximum(best, scores[tag]), jnp.where(scores[tag] > best, tag, index)
    return index


def _leaving(chain: Chain) -> Float[Array, "tags tags+1"]:
    """Returns the transitions with an extra column for the end of the sequence."""
    return jnp.concatenate([chain.transitions, chain.end[:, None]], axis=1)


def _sequential_path(chain: Chain) -> Int[Array, "length batch"]:
    """Runs Viterbi without storing backpointers: the backward pass recomputes each from a column of transitions."""
    scores = scan_forward(chain, functools.partial(_best_transition, chain.transitions))
    leaving = _leaving(chain)

    def step(following: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        reached, active = inputs
        tag = _first_best(reached + leaving.at[:, following].get(mode="promise_in_bounds"))
        return jnp.where(active, tag, following), jnp.where(active, tag, -1)

    past_the_end = jnp.full(scores.shape[-1], len(chain.end), jnp.int32)
    return jax.lax.scan(step, past_the_end, (scores, chain.active[:, 0]), reverse=True)[1]


def _associative_path(chain: Chain) -> Int[Array, "length batch"]:
    """Runs Viterbi by parallel scans. Backpointers compose as functions, so the backtrace is associative too."""
    scores = associative_forward(chain, jnp.max)
    pointers = jnp.argmax(scores[:, :, None] + _leaving(chain)[None, :, :, None], axis=1).astype(jnp.int32)
    unchanged = jnp.arange(len(chain.end) + 1, dtype=jnp.int32)[None, :, None]

    def compose(later: Array, earlier: Array) -> Array:
        return jnp.take_along_axis(earlier, later, axis=1, mode="promise_in_bounds")

    composed = jax.lax.associative_scan(compose, jnp.where(chain.active, pointers, unchanged), reverse=True)
    return jnp.where(chain.active[:, 0], composed[:, -1], -1)


def best(chain: Chain, method: Method) -> Int[Array, "length batch"]:
    return _associative_path(chain) if is_associative(method, chain) else _sequential_path(chain)


def k_best(chain: Chain, k: int) -> tuple[Int[Array, "batch k length"], Float[Array, "batch k"]]:
    # A state is a tag and a rank among the paths that end in it, numbered tag * k + rank.
    states = jnp.arange(len(chain.start) * k)
    entering = jnp.where(states % k == 0, chain.start[states // k], FORBIDDEN)

    def decode(emitted: Array, active: Array, first: Array) -> tuple[Array, Array]:
        def forward(scores: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            emission, is_active, is_first = inputs
            best, origins = jax.lax.top_k(scores[None] + chain.transitions[states // k].T, k)
            moved = jnp.where(is_first, entering, best.reshape(-1)) + emission[states // k]
            return jnp.where(is_active, moved, scores), jnp.where(is_active, origins.reshape(-1), states)

        def backward(current: Array, origins: Array) -> tuple[Array, Array]:
            return origins[current], current // k

        only_empty_path = jnp.where(states == 0, 0, FORBIDDEN).astype(emitted.dtype)
        scores, pointers = jax.lax.scan(forward, only_empty_path, (emitted, active, first))
        best, last = jax.lax.top_k(scores + jnp.where(active.any(), chain.end[states // k], 0), k)
        paths, best = jax.lax.scan(backward, last, pointers, reverse=True)[1].T, restore_infinity(best)
        return jnp.where(active[None] & jnp.isfinite(best)[:, None], paths, -1), best

    return jax.vmap(decode, in_axes=-1)(chain.emissions, chain.active[:, 0], chain.first[:, 0])
