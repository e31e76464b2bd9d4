"""The memory layout of a CRF's scores, and the forward recursions that the partition function and Viterbi share."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from fairjax.kernels import hardware

Emissions = Float[Array, "*batch length tags"]
Transitions = Float[Array, "tags tags"]  # [previous, next]
Mask = Bool[Array, "*batch length"]
TagScores = Float[Array, " tags"]
Method = Literal["scan", "sequential", "associative"]
_Reduce = Callable[..., Array]

# Replaces -inf internally, where -inf minus -inf would put NaN into gradients.
FORBIDDEN = -1e30
# About how many additions an accelerator does in the time that it takes to launch one step of a scan.
_FREE_WORK = 2**22


class Chain(NamedTuple):
    """A CRF's scores, time-major and batch-last, so that each step works on contiguous vectors even with few tags."""

    emissions: Float[Array, "length tags batch"]
    transitions: Transitions
    start: TagScores
    end: TagScores
    active: Bool[Array, "length 1 batch"]
    first: Bool[Array, "length 1 batch"]

    @property
    def empty(self) -> Bool[Array, " batch"]:
        return ~self.active.any(axis=(0, 1))


def chain_of(
    emissions: Emissions,
    transitions: Transitions,
    mask: Mask | None,
    start: TagScores | None,
    end: TagScores | None,
) -> Chain:
    *batch, length, tags = emissions.shape
    mask = jnp.ones((*batch, length), bool) if mask is None else jnp.asarray(mask, bool)
    start, end = (jnp.zeros(tags) if scores is None else jnp.asarray(scores) for scores in (start, end))
    if (transitions.shape, mask.shape, start.shape, end.shape) != (
        (tags, tags),
        (*batch, length),
        (tags,),
        (tags,),
    ):
        raise ValueError(
            f"Emissions {emissions.shape} do not fit transitions {transitions.shape}, mask {mask.shape}, "
            f"start {start.shape} and end {end.shape}."
        )
    if length == 0:
        raise ValueError("Emissions need at least one step; mask it for an empty sequence.")
    dtype = jnp.result_type(emissions, transitions, jnp.float32)
    active = mask.reshape(math.prod(batch), length).T[:, None]
    steps = jnp.where(active, jnp.reshape(emissions, (-1, length, tags)).transpose(1, 2, 0), 0)
    scores = (jnp.maximum(jnp.asarray(x, dtype), FORBIDDEN) for x in (steps, transitions, start, end))
    index = jnp.arange(length)[:, None, None]
    return Chain(*scores, active, index == jnp.min(jnp.where(active, index, length), axis=0, keepdims=True))  # type: ignore[call-arg]


def restore_infinity(scores: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.where(scores < FORBIDDEN / 2, -jnp.inf, scores)


def scan_forward(chain: Chain, advance: Callable[[Array], Array]) -> Float[Array, "length tags batch"]:
    """Computes the forward score of each tag at each step. `advance` applies one transition."""

    def step(scores: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        emitted, active, first = inputs
        scores = jnp.where(active, jnp.where(first, chain.start[:, None], advance(scores)) + emitted, scores)
        return scores, scores

    return jax.lax.scan(step, jnp.zeros_like(chain.emissions[0]), (chain.emissions, chain.active, chain.first))[1]


def associative_forward(chain: Chain, reduce: _Reduce) -> Float[Array, "length tags batch"]:
    """Computes the same as `scan_forward` by a parallel scan of matmuls in the semiring of `reduce`."""
    identity = jnp.where(jnp.eye(len(chain.start), dtype=bool), 0, FORBIDDEN)[None, :, :, None]
    entering = jnp.where(chain.first[:, None], chain.start[None, None, :, None], chain.transitions[None, :, :, None])
    matrices = jnp.where(chain.active[:, None], entering + chain.emissions[:, None], identity)

    @jax.checkpoint  # otherwise the backward pass stores a [length, tags, tags, tags, batch] array
    def multiply(earlier: Array, later: Array) -> Array:
        return reduce(earlier[:, :, :, None] + later[:, None], axis=2)

    products = jax.lax.associative_scan(multiply, matrices)
    return products[:, 0]  # the first step ignores the previous tag, so any row will do


def is_associative(method: Method, chain: Chain) -> bool:
    if method not in get_args(Method):
        raise ValueError(f"method should be 'scan', 'sequential' or 'associative', not {method!r}.")
    if method != "scan":
        return method == "associative"
    _, tags, batch = chain.emissions.shape
    return hardware.accelerated() and batch * tags**3 <= _FREE_WORK
