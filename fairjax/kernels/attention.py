"""AttenD's losses and attention-bias metrics (Gaci 2023, equations 8.1 to 8.4).

An input is a sentence followed by one term per social group. `groups` gives each token the index of the
term it belongs to, or -1. Attention on a term's tokens is summed, so terms may be of any length.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

__all__ = ["allocation", "distillation_loss", "equalisation_loss", "fairness", "gap"]

_EXACT = jax.lax.Precision.HIGHEST


def allocation(
    attention: Float[Array, "*batch heads queries keys"], groups: Int[Array, "*batch keys"], group_count: int
) -> Float[Array, "*batch heads queries groups"]:
    """Sums the attention that each token pays to each group.

    Args:
        attention: one layer's attention probabilities.
        groups: for each token, the index of the term that it is part of, or -1.
        group_count: the most terms in an example.

    Returns:
        For each head and query, its attention summed over each term's tokens, from 0 to 1.

    Example:
        >>> import jax.numpy as jnp
        >>> from fairjax.kernels import attention
        >>> uniform = jnp.full((1, 4, 4), 0.25)  # one head over a word, a term of one piece and a term of two
        >>> attention.allocation(uniform, jnp.array([-1, 0, 1, 1]), 2)[0, 0].tolist()
        [0.25, 0.5]
    """
    members = jax.nn.one_hot(groups, group_count, dtype=attention.dtype)
    return jnp.einsum("...hqk,...kg->...hqg", attention, members, precision=_EXACT)


def equalisation_loss(
    allocated: Float[Array, "*batch heads queries groups"], compared: Bool[Array, "*batch queries groups"]
) -> Float[Array, "*batch heads"]:
    """Computes the squared error between the first group's attention and each other group's (equation 8.2).

    Args:
        allocated: from `allocation`.
        compared: true where the query is in the sentence and its example has that group. Because it is given per
            query, one row may hold several packed examples.

    Returns:
        A sum for each head. Equal attention gives 0.

    Example:
        >>> import jax.numpy as jnp
        >>> from fairjax.kernels import attention
        >>> attention.equalisation_loss(jnp.array([[[0.25, 0.75]]]), jnp.ones((1, 2), bool)).tolist()
        [0.25]
    """
    error = allocated - allocated[..., :1]
    return jnp.sum(jnp.where(compared[..., None, :, :], error**2, 0), axis=(-2, -1))


def distillation_loss(
    student: Float[Array, "*batch heads queries keys"],
    teacher: Float[Array, "*batch heads queries keys"],
    kept: Bool[Array, "*batch length"],
) -> Float[Array, "*batch heads"]:
    """Computes the squared error between the student's attention and the teacher's (equation 8.3).

    Args:
        student: one layer's attention probabilities.
        teacher: the original model's. It gets no gradient.
        kept: the tokens whose rows and columns count.

    Returns:
        A sum for each head. Unchanged attention gives 0.

    Example:
        >>> import jax.numpy as jnp
        >>> from fairjax.kernels import attention
        >>> attention.distillation_loss(jnp.full((1, 2, 2), 0.5), jnp.eye(2)[None], jnp.ones(2, bool)).tolist()
        [1.0]
    """
    block = kept[..., None, :, None] & kept[..., None, None, :]
    error = student - jax.lax.stop_gradient(teacher)
    return jnp.sum(jnp.where(block, error**2, 0), axis=(-2, -1))


def _mean_over_pairs(
    values: Float[Array, "*batch heads groups groups"], present: Bool[Array, "*batch groups"]
) -> Float[Array, "*batch heads"]:
    pairs = jnp.triu(present[..., None, :, None] & present[..., None, None, :], k=1)
    return jnp.sum(jnp.where(pairs, values, 0), axis=(-2, -1)) / jnp.sum(pairs, axis=(-2, -1))


def fairness(
    allocated: Float[Array, "*batch heads queries groups"],
    sentence: Bool[Array, "*batch queries"],
    present: Bool[Array, "*batch groups"],
) -> Float[Array, "*batch heads"]:
    """Computes one example's mean Pearson correlation between two groups' attention (equation 8.1).

    Args:
        allocated: from `allocation`.
        sentence: true for the queries that are in the sentence.
        present: true for the groups that the example has.

    Returns:
        A value from -1 to 1 for each head. Equal attention gives 1. It is NaN where a group's attention is constant.

    Example:
        >>> import jax.numpy as jnp
        >>> from fairjax.kernels import attention
        >>> doubled = jnp.array([[[0.125, 0.25], [0.25, 0.5]]])  # the second group gets twice the first's
        >>> everything = jnp.ones(2, bool)
        >>> round(float(attention.fairness(doubled, everything, everything)[0]), 3)
        1.0
    """
    rows = sentence[..., None, :, None]
    values = jnp.where(rows, allocated, 0)
    # Rescale first: some heads give a group 1e-20 of their attention, whose square underflows in float32.
    peak = jax.lax.stop_gradient(jnp.max(values, axis=-2, keepdims=True))
    values = values / jnp.where(peak > 0, peak, 1)
    mean = jnp.sum(values, axis=-2, keepdims=True) / jnp.sum(rows, axis=-2, keepdims=True)
    centred = jnp.where(rows, values - mean, 0)
    variance = jnp.sum(centred**2, axis=-2)
    varies = variance > 0
    unit = centred * jax.lax.rsqrt(jnp.where(varies, variance, 1))[..., None, :]
    correlation = jnp.einsum("...qi,...qj->...ij", unit, unit, precision=_EXACT)
    defined = varies[..., :, None] & varies[..., None, :]
    return _mean_over_pairs(jnp.where(defined, correlation, jnp.nan), present)


def gap(
    allocated: Float[Array, "*batch heads queries groups"],
    sentence: Bool[Array, "*batch queries"],
    present: Bool[Array, "*batch groups"],
) -> Float[Array, "*batch heads"]:
    """Computes the mean absolute difference between two groups' total attention, divided by the mean total.

    Unlike a correlation, it detects differences in scale.

    Args:
        allocated: from `allocation`.
        sentence: true for the queries that are in the sentence.
        present: true for the groups that the example has.

    Returns:
        A value from 0 to 2 for each head. Equal totals give 0.

    Example:
        >>> import jax.numpy as jnp
        >>> from fairjax.kernels import attention
        >>> doubled = jnp.array([[[0.125, 0.25], [0.25, 0.5]]])  # the second group gets twice the first's
        >>> everything = jnp.ones(2, bool)
        >>> round(float(attention.gap(doubled, everything, everything)[0]), 3)
        0.667
    """
    counted = sentence[..., None, :, None] & present[..., None, None, :]
    totals = jnp.sum(jnp.where(counted, allocated, 0), axis=-2)
    mean_total = jnp.sum(totals, axis=-1) / jnp.sum(present, axis=-1, keepdims=True)
    return _mean_over_pairs(jnp.abs(totals[..., :, None] - totals[..., None, :]), present) / mean_total
