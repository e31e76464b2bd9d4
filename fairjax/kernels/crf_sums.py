"""A CRF's log-partition function, and the score of a single path."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from fairjax.kernels.crf_chain import Chain, Method, associative_forward, is_associative, restore_infinity, scan_forward

# As long as every tag has at least this probability at every step, underflow loses less than float32's rounding.
_SAFE_PROBABILITY = 1e-15


def _total(chain: Chain, scores: Float[Array, "length tags batch"]) -> Float[Array, " batch"]:
    return jax.nn.logsumexp(scores[-1] + chain.end[:, None], axis=0)


def _exact_log_partition(chain: Chain) -> Float[Array, " batch"]:
    def advance(scores: Array) -> Array:
        return jax.nn.logsumexp(scores[:, None] + chain.transitions[:, :, None], axis=0)

    return _total(chain, scan_forward(chain, advance))


def _scaled(scores: Array, axis: int | None = None) -> tuple[Array, Array]:
    peak = jax.lax.stop_gradient(jnp.max(scores, axis, keepdims=True))
    return jnp.exp(scores - peak), peak.squeeze(axis)


class _Forward(NamedTuple):
    """The results of the scaled forward algorithm, which normalises the probabilities at every step."""

    before: Float[Array, "length tags batch"]  # the normalised probabilities before each transition
    arriving: Float[Array, "length tags batch"]  # the probabilities after it
    totals: Float[Array, "length 1 batch"]  # each step's normaliser
    last: Float[Array, "tags batch"]
    final: Float[Array, "1 batch"]
    value: Float[Array, " batch"]
    least: Float[Array, ""]  # the smallest probability at an active step, to detect underflow


def _forward(chain: Chain) -> _Forward:
    """Runs the scaled forward algorithm. The scan stores one array; the others are cheaper to recompute afterwards."""

    def total(weights: Array) -> Array:
        return jnp.maximum(weights.sum(axis=-2, keepdims=True), _SAFE_PROBABILITY)

    def step(shares: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        emitted, active, first = inputs
        arriving = jnp.matmul(chain.transitions.T, shares, precision="highest")
        weights = jnp.where(first, chain.start[:, None], arriving) * emitted
        return jnp.where(active, weights / total(weights), shares), shares

    last, before = jax.lax.scan(step, jnp.ones_like(chain.emissions[0]), (chain.emissions, chain.active, chain.first))
    arriving = jnp.einsum("lpb,pn->lnb", before, chain.transitions, precision="highest")
    arriving = jnp.where(chain.first, chain.start[None, :, None], arriving)
    totals, final = total(arriving * chain.emissions), total(last * chain.end[:, None])
    value = jnp.sum(jnp.log(totals), axis=(0, 1), where=chain.active) + jnp.log(final[0])
    least = jnp.min(jnp.where(chain.first, totals, arriving), where=chain.active, initial=1)
    return _Forward(before, arriving, totals, last, final, value, jnp.minimum(least, final.min(initial=1)))


@jax.custom_jvp
def _log_total(chain: Chain) -> tuple[Float[Array, " batch"], Float[Array, ""]]:
    forward = _forward(chain)
    return forward.value, forward.least


@_log_total.defjvp
def _by_backward_recursion(primals: tuple[Chain], tangents: tuple[Chain]) -> tuple[Any, Any]:
    """Computes the JVP by the backward algorithm. Autodiff of the scan would store several arrays per step."""
    (chain,), (moved,), forward = primals, tangents, _forward(primals[0])

    def step(onward: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        emitted, active = inputs
        return jnp.where(active, jnp.matmul(chain.transitions, onward * emitted, precision="highest"), onward), onward

    # A result that underflowed is discarded, but must stay finite: 0 × inf would put NaN into the fallback's gradient.
    closing = jnp.where(forward.least > _SAFE_PROBABILITY, chain.end[:, None] / forward.final, 0)
    onward = jax.lax.scan(step, closing, (chain.emissions / forward.totals, chain.active), reverse=True)[1]
    onward = jnp.where(chain.active, onward / forward.totals, 0)
    entering = onward * chain.emissions
    pairs = jnp.einsum("lpb,lnb->bpn", forward.before, jnp.where(chain.first, 0, entering), precision="highest")
    ends = (
        entering.sum(axis=0, where=chain.first) * moved.start[:, None]
        + forward.last / forward.final * moved.end[:, None]
    )
    tangent = jnp.sum(onward * forward.arriving * moved.emissions, axis=(0, 1)) + ends.sum(axis=0)
    tangent += jnp.sum(pairs * moved.transitions[None], axis=(1, 2))
    return (forward.value, forward.least), (tangent, jnp.zeros_like(forward.least))


def _fast_log_partition(chain: Chain) -> tuple[Float[Array, " batch"], Bool[Array, ""]]:
    """Computes the log-partition function with one matmul per step, and whether it avoided underflow."""
    emissions, emission_peaks = _scaled(chain.emissions, axis=1)
    (transitions, transition_peak), (start, start_peak), (end, end_peak) = map(_scaled, chain[1:4])
    value, least = _log_total(Chain(emissions, transitions, start, end, chain.active, chain.first))
    peaks = emission_peaks + jnp.where(chain.first[:, 0], start_peak, transition_peak)
    return value + jnp.sum(peaks, axis=0, where=chain.active[:, 0]) + end_peak, least > _SAFE_PROBABILITY


def log_partition(chain: Chain, method: Method) -> Float[Array, " batch"]:
    if is_associative(method, chain):
        value = _total(chain, associative_forward(chain, jax.nn.logsumexp))
    else:
        fast, trusted = _fast_log_partition(chain)
        # Without rematerialisation, the backward pass would allocate this branch's activations even when it is not
        # taken.
        value = jax.lax.cond(trusted, lambda _: fast, jax.checkpoint(_exact_log_partition), chain)
    return restore_infinity(jnp.where(chain.empty, 0, value))


def path_score(chain: Chain, tags: Int[Array, "length batch"]) -> Float[Array, " batch"]:
    active, steps = chain.active[:, 0], jnp.arange(len(tags))[:, None]
    tags = jnp.where(active, tags, 0)
    in_range = jnp.all((tags >= 0) & (tags < len(chain.start)), axis=0)
    latest = jnp.take_along_axis(tags, jax.lax.cummax(jnp.where(active, steps, 0), axis=0), axis=0)
    entering = jnp.where(chain.first[:, 0], chain.start[tags], chain.transitions[jnp.roll(latest, 1, 0), tags])
    emitted = jnp.where(tags[:, None] == jnp.arange(len(chain.start))[None, :, None], chain.emissions, 0).sum(1)
    score = jnp.where(active, entering + emitted, 0).sum(axis=0) + jnp.where(chain.empty, 0, chain.end[latest[-1]])
    return jnp.where(in_range, restore_infinity(score), jnp.nan)
