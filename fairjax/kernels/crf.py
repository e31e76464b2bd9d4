"""A linear-chain conditional random field.

A path's score is `start[first] + emissions along it + transitions[previous, next] + end[last]`. Steps where `mask` is
false are skipped wherever they are, so the tags on either side of a gap are neighbours. A score of `-inf` forbids a tag
or a transition.

The method "sequential" takes one step per token. "associative" is a parallel scan, with log(length) steps and `tags`
times the work. The default, "scan", uses the parallel scan on an accelerator when that extra work is small.
"""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from fairjax.kernels import crf_paths, crf_sums
from fairjax.kernels.crf_chain import Emissions, Mask, Method, TagScores, Transitions, chain_of

__all__ = ["bio_constraints", "k_best", "log_likelihood", "log_partition", "marginals", "viterbi"]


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
    """Computes the log-partition function: the log of the summed, exponentiated scores of all paths.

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
    chain = chain_of(emissions, transitions, mask, start, end)
    return crf_sums.log_partition(chain, method).reshape(emissions.shape[:-2])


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
    """Computes the log-probability of a path of tags.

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
    score = crf_sums.path_score(chain_of(emissions, transitions, mask, start, end), tags.reshape(-1, tags.shape[-1]).T)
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
    """Computes each tag's marginal probability at each step.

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
    """Finds the highest-scoring path.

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
    path = crf_paths.best(chain_of(emissions, transitions, mask, start, end), method)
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
    """Finds the `k` highest-scoring paths and their scores, exactly.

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
    chain = chain_of(emissions, transitions, mask, start, end)
    paths, scores = crf_paths.k_best(chain, k)
    return paths.reshape(*emissions.shape[:-2], k, -1), scores.reshape(*emissions.shape[:-2], k)


def bio_constraints(labels: Sequence[str]) -> tuple[Transitions, TagScores]:
    """Builds scores that allow `I-x` only after `B-x` or `I-x`.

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
