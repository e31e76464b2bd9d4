"""A linear-chain conditional random field.

A path's score is `start[first] + emissions along it + transitions[previous, next] + end[last]`. Steps where
`mask` is false are skipped wherever they are, so the tags on either side of a gap are neighbours. A score
of `-inf` forbids. The method "sequential" takes one step per token, and "associative" takes log(length)
steps and `tags` times the work. The default, "scan", is the second where an accelerator has room for that work.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from fairjax.kernels import hardware

__all__ = ["bio_constraints", "k_best", "log_likelihood", "log_partition", "marginals", "viterbi"]

Emissions = Float[Array, "*batch length tags"]
Transitions = Float[Array, "tags tags"]  # [previous, next]
Mask = Bool[Array, "*batch length"]
TagScores = Float[Array, " tags"]
Method = Literal["scan", "sequential", "associative"]
_Reduce = Callable[..., Array]

# Stands for -inf inside, where -inf minus -inf would put NaN into gradients.
_FORBIDDEN = -1e30
# While every step keeps this much probability on each tag, underflow loses less than float32's rounding.
_SAFE_PROBABILITY = 1e-15
_UNROLLED_TAGS = 64
# Sums per token, over the batch, that an accelerator does in about the time that it takes to start a step.
_FREE_WORK = 2**22


class _Chain(NamedTuple):
    """Time first and batch last, so that each step works on contiguous vectors however few the tags are."""

    emissions: Float[Array, "length tags batch"]
    transitions: Transitions
    start: TagScores
    end: TagScores
    active: Bool[Array, "length 1 batch"]
    first: Bool[Array, "length 1 batch"]

    @property
    def empty(self) -> Bool[Array, " batch"]:
        return ~self.active.any(axis=(0, 1))


def _chain(
    emissions: Emissions,
    transitions: Transitions,
    mask: Mask | None,
    start: TagScores | None,
    end: TagScores | None,
) -> _Chain:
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
    scores = (jnp.maximum(jnp.asarray(x, dtype), _FORBIDDEN) for x in (steps, transitions, start, end))
    index = jnp.arange(length)[:, None, None]
    return _Chain(*scores, active, index == jnp.min(jnp.where(active, index, length), axis=0, keepdims=True))  # type: ignore[call-arg]


def _restore_infinity(scores: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.where(scores < _FORBIDDEN / 2, -jnp.inf, scores)


def _scan_forward(chain: _Chain, advance: Callable[[Array], Array]) -> Float[Array, "length tags batch"]:
    """The score of reaching each tag at each step. `advance` crosses one transition."""

    def step(scores: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        emitted, active, first = inputs
        scores = jnp.where(active, jnp.where(first, chain.start[:, None], advance(scores)) + emitted, scores)
        return scores, scores

    return jax.lax.scan(step, jnp.zeros_like(chain.emissions[0]), (chain.emissions, chain.active, chain.first))[1]


def _associative_forward(chain: _Chain, reduce: _Reduce) -> Float[Array, "length tags batch"]:
    """As `_scan_forward`, by products of each step's [previous, next] matrix in the semiring of `reduce`."""
    identity = jnp.where(jnp.eye(len(chain.start), dtype=bool), 0, _FORBIDDEN)[None, :, :, None]
    entering = jnp.where(chain.first[:, None], chain.start[None, None, :, None], chain.transitions[None, :, :, None])
    matrices = jnp.where(chain.active[:, None], entering + chain.emissions[:, None], identity)

    @jax.checkpoint  # or a gradient would store all [length, tags, tags, tags, batch] sums
    def multiply(earlier: Array, later: Array) -> Array:
        return reduce(earlier[:, :, :, None] + later[:, None], axis=2)

    products = jax.lax.associative_scan(multiply, matrices)
    return products[:, 0]  # the first step ignores the previous tag, so any row will do


def _total(chain: _Chain, scores: Float[Array, "length tags batch"]) -> Float[Array, " batch"]:
    return jax.nn.logsumexp(scores[-1] + chain.end[:, None], axis=0)


def _exact_log_partition(chain: _Chain) -> Float[Array, " batch"]:
    def advance(scores: Array) -> Array:
        return jax.nn.logsumexp(scores[:, None] + chain.transitions[:, :, None], axis=0)

    return _total(chain, _scan_forward(chain, advance))


def _scaled(scores: Array, axis: int | None = None) -> tuple[Array, Array]:
    peak = jax.lax.stop_gradient(jnp.max(scores, axis, keepdims=True))
    return jnp.exp(scores - peak), peak.squeeze(axis)


class _Forward(NamedTuple):
    """The forward recursion on probabilities, which are normalised at every step."""

    before: Float[Array, "length tags batch"]  # the shares that each step starts from
    arriving: Float[Array, "length tags batch"]  # those after the transition
    totals: Float[Array, "length 1 batch"]  # what each step was divided by
    last: Float[Array, "tags batch"]
    final: Float[Array, "1 batch"]
    value: Float[Array, " batch"]
    least: Float[Array, ""]  # the smallest probability that mattered


def _forward(chain: _Chain) -> _Forward:
    """The loop keeps one array. The others are quicker to make again for all steps at once."""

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
def _log_total(chain: _Chain) -> tuple[Float[Array, " batch"], Float[Array, ""]]:
    forward = _forward(chain)
    return forward.value, forward.least


@_log_total.defjvp
def _by_backward_recursion(primals: tuple[_Chain], tangents: tuple[_Chain]) -> tuple[Any, Any]:
    """Differentiating the loop itself would store and accumulate several arrays at each step."""
    (chain,), (moved,), forward = primals, tangents, _forward(primals[0])

    def step(onward: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        emitted, active = inputs
        return jnp.where(active, jnp.matmul(chain.transitions, onward * emitted, precision="highest"), onward), onward

    # An untrusted result is not used, but must not overflow: zero times infinity would spoil the other's gradient.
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


def _fast_log_partition(chain: _Chain) -> tuple[Float[Array, " batch"], Bool[Array, ""]]:
    """The recursion on rescaled probabilities, one matrix product a step, and whether it can be trusted."""
    emissions, emission_peaks = _scaled(chain.emissions, axis=1)
    (transitions, transition_peak), (start, start_peak), (end, end_peak) = map(_scaled, chain[1:4])
    value, least = _log_total(_Chain(emissions, transitions, start, end, chain.active, chain.first))
    peaks = emission_peaks + jnp.where(chain.first[:, 0], start_peak, transition_peak)
    return value + jnp.sum(peaks, axis=0, where=chain.active[:, 0]) + end_peak, least > _SAFE_PROBABILITY


def _is_associative(method: Method, chain: _Chain) -> bool:
    if method not in get_args(Method):
        raise ValueError(f"method should be 'scan', 'sequential' or 'associative', not {method!r}.")
    if method != "scan":
        return method == "associative"
    _, tags, batch = chain.emissions.shape
    return hardware.accelerated() and batch * tags**3 <= _FREE_WORK


@functools.partial(jax.jit, static_argnames="method")
def log_partition(
    emissions: Emissions,
    transitions: Transitions,
    mask: Mask | None = None,
    *,
    start: TagScores | None = None,
    end: TagScores | None = None,
    method: Method = "scan",
) -> Float[Array, "*batch"]:
    """The log of the summed, exponentiated scores of all paths.

    Args:
        emissions: each tag's score at each step.
        transitions: the score of each `[previous, next]` pair. -inf forbids it.
        mask: false at the steps to skip, wherever they are.
        start: each tag's score at the first step.
        end: each tag's score at the last step.
        method: "sequential", "associative" for log(length) steps of more work, or "scan" to choose by device.

    Returns:
        A value for each sequence; 0 for one that is wholly masked.

    Example:
        >>> import jax.numpy as jnp
        >>> from fairjax.kernels import crf
        >>> round(float(jnp.exp(crf.log_partition(jnp.zeros((3, 2)), jnp.zeros((2, 2))))))  # 2 ** 3 paths
        8
    """
    chain = _chain(emissions, transitions, mask, start, end)
    if _is_associative(method, chain):
        value = _total(chain, _associative_forward(chain, jax.nn.logsumexp))
    else:
        fast, trusted = _fast_log_partition(chain)
        # Checkpointed, or a gradient would allocate this branch's activations even when it is not taken.
        value = jax.lax.cond(trusted, lambda _: fast, jax.checkpoint(_exact_log_partition), chain)
    return _restore_infinity(jnp.where(chain.empty, 0, value)).reshape(emissions.shape[:-2])


def _path_score(chain: _Chain, tags: Int[Array, "length batch"]) -> Float[Array, " batch"]:
    active, steps = chain.active[:, 0], jnp.arange(len(tags))[:, None]
    tags = jnp.where(active, tags, 0)
    in_range = jnp.all((tags >= 0) & (tags < len(chain.start)), axis=0)
    latest = jnp.take_along_axis(tags, jax.lax.cummax(jnp.where(active, steps, 0), axis=0), axis=0)
    entering = jnp.where(chain.first[:, 0], chain.start[tags], chain.transitions[jnp.roll(latest, 1, 0), tags])
    emitted = jnp.where(tags[:, None] == jnp.arange(len(chain.start))[None, :, None], chain.emissions, 0).sum(1)
    score = jnp.where(active, entering + emitted, 0).sum(axis=0) + jnp.where(chain.empty, 0, chain.end[latest[-1]])
    return jnp.where(in_range, _restore_infinity(score), jnp.nan)


@functools.partial(jax.jit, static_argnames="method")
def log_likelihood(
    emissions: Emissions,
    transitions: Transitions,
    tags: Int[Array, "*batch length"],
    mask: Mask | None = None,
    *,
    start: TagScores | None = None,
    end: TagScores | None = None,
    method: Method = "scan",
) -> Float[Array, "*batch"]:
    """The log-probability of a path of tags.

    Args:
        emissions: each tag's score at each step.
        transitions: the score of each `[previous, next]` pair. -inf forbids it.
        tags: the path.
        mask: false at the steps to skip, wherever they are.
        start: each tag's score at the first step.
        end: each tag's score at the last step.
        method: "sequential", "associative" for log(length) steps of more work, or "scan" to choose by device.

    Returns:
        A value of at most 0 for each sequence: -inf for a forbidden path, and NaN for a tag that does not exist.

    Example:
        >>> import jax.numpy as jnp
        >>> from fairjax.kernels import crf
        >>> score = crf.log_likelihood(jnp.zeros((3, 2)), jnp.zeros((2, 2)), jnp.array([0, 1, 0]))
        >>> round(float(jnp.exp(score)), 3)
        0.125
    """
    if tags.shape != emissions.shape[:-1]:
        raise ValueError(f"Tags {tags.shape} do not fit emissions {emissions.shape}.")
    score = _path_score(_chain(emissions, transitions, mask, start, end), tags.reshape(-1, tags.shape[-1]).T)
    total = log_partition(emissions, transitions, mask, start=start, end=end, method=method)
    return score.reshape(total.shape) - total


@functools.partial(jax.jit, static_argnames="method")
def marginals(
    emissions: Emissions,
    transitions: Transitions,
    mask: Mask | None = None,
    *,
    start: TagScores | None = None,
    end: TagScores | None = None,
    method: Method = "scan",
) -> Emissions:
    """Each tag's probability at each step.

    Args:
        emissions: each tag's score at each step.
        transitions: the score of each `[previous, next]` pair. -inf forbids it.
        mask: false at the steps to skip, wherever they are.
        start: each tag's score at the first step.
        end: each tag's score at the last step.
        method: "sequential", "associative" for log(length) steps of more work, or "scan" to choose by device.

    Returns:
        Probabilities shaped like `emissions`, which add up to 1 at each step and are 0 at masked ones.

    Example:
        >>> import jax.numpy as jnp
        >>> from fairjax.kernels import crf
        >>> round(float(crf.marginals(jnp.zeros((3, 2)), jnp.zeros((2, 2)))[0, 0]), 3)
        0.5
    """
    total = functools.partial(log_partition, transitions=transitions, mask=mask, start=start, end=end, method=method)
    return jax.grad(lambda scores: total(scores).sum())(emissions.astype(jnp.result_type(emissions, jnp.float32)))


def _best_transition(transitions: Transitions, scores: Float[Array, "tags batch"]) -> Float[Array, "tags batch"]:
    if len(transitions) > _UNROLLED_TAGS:
        return jnp.max(scores[:, None] + transitions[:, :, None], axis=0)
    # A chain of maxima fuses into one vectorised loop; a reduction would store all [tags, tags, batch] sums.
    options = (scores[tag][None] + transitions[tag][:, None] for tag in range(len(transitions)))
    return functools.reduce(jnp.maximum, options)


def _first_best(scores: Float[Array, "tags batch"]) -> Int[Array, " batch"]:
    """argmax over tags, written so that it vectorises across the batch."""
    if len(scores) > _UNROLLED_TAGS:
        return jnp.argmax(scores, axis=0).astype(jnp.int32)
    best, index = scores[0], jnp.zeros(scores.shape[1], jnp.int32)
    for tag in range(1, len(scores)):
        best, index = jnp.maximum(best, scores[tag]), jnp.where(scores[tag] > best, tag, index)
    return index


def _leaving(chain: _Chain) -> Float[Array, "tags tags+1"]:
    """The transitions, with the end of the sequence as one more next tag."""
    return jnp.concatenate([chain.transitions, chain.end[:, None]], axis=1)


def _sequential_path(chain: _Chain) -> Int[Array, "length batch"]:
    """The forward pass keeps maxima only. Going back, one column of the transitions recovers each choice."""
    scores = _scan_forward(chain, functools.partial(_best_transition, chain.transitions))
    leaving = _leaving(chain)

    def step(following: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        reached, active = inputs
        tag = _first_best(reached + leaving.at[:, following].get(mode="promise_in_bounds"))
        return jnp.where(active, tag, following), jnp.where(active, tag, -1)

    past_the_end = jnp.full(scores.shape[-1], len(chain.end), jnp.int32)
    return jax.lax.scan(step, past_the_end, (scores, chain.active[:, 0]), reverse=True)[1]


def _associative_path(chain: _Chain) -> Int[Array, "length batch"]:
    """Each step maps the following tag to its own best one. Maps compose, so going back is associative too."""
    scores = _associative_forward(chain, jnp.max)
    pointers = jnp.argmax(scores[:, :, None] + _leaving(chain)[None, :, :, None], axis=1).astype(jnp.int32)
    unchanged = jnp.arange(len(chain.end) + 1, dtype=jnp.int32)[None, :, None]

    def compose(later: Array, earlier: Array) -> Array:
        return jnp.take_along_axis(earlier, later, axis=1, mode="promise_in_bounds")

    composed = jax.lax.associative_scan(compose, jnp.where(chain.active, pointers, unchanged), reverse=True)
    return jnp.where(chain.active[:, 0], composed[:, -1], -1)


@functools.partial(jax.jit, static_argnames="method")
def viterbi(
    emissions: Emissions,
    transitions: Transitions,
    mask: Mask | None = None,
    *,
    start: TagScores | None = None,
    end: TagScores | None = None,
    method: Method = "scan",
) -> Int[Array, "*batch length"]:
    """The best path.

    Args:
        emissions: each tag's score at each step.
        transitions: the score of each `[previous, next]` pair. -inf forbids it.
        mask: false at the steps to skip, wherever they are.
        start: each tag's score at the first step.
        end: each tag's score at the last step.
        method: "sequential", "associative" for log(length) steps of more work, or "scan" to choose by device.

    Returns:
        A tag for each step, and -1 at masked ones.

    Example:
        >>> import jax.numpy as jnp
        >>> from fairjax.kernels import crf
        >>> crf.viterbi(jnp.array([[1.0, 0.0], [0.0, 2.0]]), jnp.zeros((2, 2))).tolist()
        [0, 1]
    """
    chain = _chain(emissions, transitions, mask, start, end)
    path = _associative_path(chain) if _is_associative(method, chain) else _sequential_path(chain)
    return path.T.reshape(emissions.shape[:-1])


@functools.partial(jax.jit, static_argnames="k")
def k_best(
    emissions: Emissions,
    transitions: Transitions,
    mask: Mask | None = None,
    *,
    k: int,
    start: TagScores | None = None,
    end: TagScores | None = None,
) -> tuple[Int[Array, "*batch k length"], Float[Array, "*batch k"]]:
    """The `k` best paths and their scores, exactly.

    Args:
        emissions: each tag's score at each step.
        transitions: the score of each `[previous, next]` pair. -inf forbids it.
        mask: false at the steps to skip, wherever they are.
        k: how many paths.
        start: each tag's score at the first step.
        end: each tag's score at the last step.

    Returns:
        The paths and their scores, the best first. Where fewer exist, the rest are -1 with score -inf.

    Example:
        >>> import jax.numpy as jnp
        >>> from fairjax.kernels import crf
        >>> paths, scores = crf.k_best(jnp.array([[1.0, 0.0], [0.0, 2.0]]), jnp.zeros((2, 2)), k=2)
        >>> paths.tolist(), scores.tolist()
        ([[0, 1], [1, 1]], [3.0, 2.0])
    """
    if k < 1:
        raise ValueError(f"k should be at least 1, not {k}.")
    chain = _chain(emissions, transitions, mask, start, end)
    # A state is a tag and a rank among the paths that end in it, numbered tag * k + rank.
    states = jnp.arange(len(chain.start) * k)
    entering = jnp.where(states % k == 0, chain.start[states // k], _FORBIDDEN)

    def decode(emitted: Array, active: Array, first: Array) -> tuple[Array, Array]:
        def forward(scores: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            emission, is_active, is_first = inputs
            best, origins = jax.lax.top_k(scores[None] + chain.transitions[states // k].T, k)
            moved = jnp.where(is_first, entering, best.reshape(-1)) + emission[states // k]
            return jnp.where(is_active, moved, scores), jnp.where(is_active, origins.reshape(-1), states)

        def backward(current: Array, origins: Array) -> tuple[Array, Array]:
            return origins[current], current // k

        only_empty_path = jnp.where(states == 0, 0, _FORBIDDEN).astype(emitted.dtype)
        scores, pointers = jax.lax.scan(forward, only_empty_path, (emitted, active, first))
        best, last = jax.lax.top_k(scores + jnp.where(active.any(), chain.end[states // k], 0), k)
        paths, best = jax.lax.scan(backward, last, pointers, reverse=True)[1].T, _restore_infinity(best)
        return jnp.where(active[None] & jnp.isfinite(best)[:, None], paths, -1), best

    paths, scores = jax.vmap(decode, in_axes=-1)(chain.emissions, chain.active[:, 0], chain.first[:, 0])
    return paths.reshape(*emissions.shape[:-2], k, -1), scores.reshape(*emissions.shape[:-2], k)


def bio_constraints(labels: Sequence[str]) -> tuple[Transitions, TagScores]:
    """Scores that let `I-x` only follow `B-x` or `I-x`.

    Args:
        labels: each tag's name: O, B-type or I-type.

    Returns:
        What to add to the transitions and to `start`: 0 where a step is allowed, and otherwise -inf.

    Example:
        >>> from fairjax.kernels import crf
        >>> transitions, start = crf.bio_constraints(["O", "B-AS", "I-AS"])
        >>> start.tolist()
        [0.0, 0.0, -inf]
    """
    for label in labels:
        if label not in ("O", "B", "I") and label[:2] not in ("B-", "I-"):
            raise ValueError(f"{label!r} is not a BIO label: expected O, B-type or I-type.")

    def score(previous: str, label: str) -> float:
        return 0.0 if label[0] != "I" or (previous != "O" and previous[1:] == label[1:]) else -math.inf

    transitions = [[score(previous, label) for label in labels] for previous in labels]
    return jnp.array(transitions), jnp.array([score("O", label) for label in labels])
