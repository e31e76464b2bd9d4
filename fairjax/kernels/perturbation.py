"""Adversarial perturbation of embeddings: FGSM (Gaci 2023, equations 3.3 to 3.6) and multi-step PGD.

`mask` is false or 0 on padding, which is never perturbed. For packed rows, pass the segment ids as `mask`,
and each text gets an L2 ball of its own.
"""

from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Shaped

__all__ = ["adversarial", "perturbation"]

Embeddings = Float[Array, "*batch length width"]
Mask = Shaped[Array, "*batch length"]
Scalar = Float[Array, ""]
Norm = Literal["linf", "l2"]


def _check(radius: Any, norm: Norm, steps: int) -> None:
    if norm not in ("linf", "l2"):
        raise ValueError(f"norm should be 'linf' or 'l2', not {norm!r}.")
    if steps < 1 or (isinstance(radius, int | float) and radius < 0):
        raise ValueError(f"Expected steps >= 1 and radius >= 0, not {steps} and {radius}.")


def _over_text(reduce: Callable[..., Array], values: Embeddings, mask: Mask) -> Float[Array, "*batch length 1"]:
    """Reduces non-negative `values` over each text, and broadcasts the result back to the text's tokens."""
    same_text = mask[..., :, None] == mask[..., None, :]
    return reduce(jnp.where(same_text, reduce(values, axis=-1)[..., None, :], 0), axis=-1, keepdims=True)


def _lengths(vectors: Embeddings, mask: Mask) -> Float[Array, "*batch length 1"]:
    # Scaled first: a confident model's gradients are so small that their squares underflow.
    peak = jnp.maximum(_over_text(jnp.max, jnp.abs(vectors), mask), jnp.finfo(vectors.dtype).tiny)
    return peak * jnp.sqrt(_over_text(jnp.sum, (vectors / peak) ** 2, mask))


def _ascend(delta: Embeddings, gradient: Embeddings, mask: Mask, radius: Any, size: Any, norm: Norm) -> Embeddings:
    gradient = jnp.where((mask != 0)[..., None], gradient, 0)
    if norm == "linf":
        return jnp.clip(delta + size * jnp.sign(gradient), -radius, radius).astype(delta.dtype)
    steepness = _lengths(gradient, mask)
    moved = delta + size * (gradient / jnp.where(steepness > 0, steepness, 1))
    length = _lengths(moved, mask)
    return (moved * jnp.where(length > radius, radius / length, 1)).astype(delta.dtype)


def perturbation(
    loss: Callable[[Embeddings], Scalar],
    embeddings: Embeddings,
    mask: Mask,
    radius: float | Scalar,
    *,
    norm: Norm = "linf",
    steps: int = 1,
    step_size: float | Scalar | None = None,
    gradient: Embeddings | None = None,
) -> Embeddings:
    """Finds the change within `radius` that raises `loss` most, by projected gradient ascent from zero.

    Args:
        loss: a function from embeddings to a scalar.
        embeddings: where to start.
        mask: false or 0 on padding, or the segment ids of packed rows.
        radius: how far the embeddings may move.
        norm: "linf" bounds each number, and "l2" the length of each text's change.
        steps: 1 is FGSM, `radius * sign(gradient)` in the "linf" ball. More is PGD.
        step_size: by default `2.5 * radius / steps`, and at most `radius`.
        gradient: the gradient at `embeddings`, if it is already known.

    Returns:
        The change, shaped like `embeddings`. It has no gradient.

    Example:
        >>> import jax.numpy as jnp
        >>> from fairjax.kernels.perturbation import perturbation
        >>> perturbation(jnp.sum, jnp.zeros((2, 1)), jnp.array([True, False]), radius=0.5).tolist()
        [[0.5], [0.0]]
    """
    _check(radius, norm, steps)
    if mask.shape != embeddings.shape[:-1]:
        raise ValueError(f"The mask {mask.shape} does not fit the embeddings {embeddings.shape}.")
    size = radius * min(1, 2.5 / steps) if step_size is None else step_size
    origin = jax.lax.stop_gradient(embeddings)

    def ascend(delta: Embeddings, slope: Embeddings) -> Embeddings:
        return jax.lax.stop_gradient(_ascend(delta, jax.lax.stop_gradient(slope), mask, radius, size, norm))

    delta = ascend(jnp.zeros_like(origin), jax.grad(loss)(origin) if gradient is None else gradient)
    if steps > 1:
        delta = jax.lax.fori_loop(1, steps, lambda _, now: ascend(now, jax.grad(loss)(origin + now)), delta)
    return jax.lax.stop_gradient(delta)


@jax.custom_jvp
def _with_known_gradient(value: Scalar, gradients: Any, inputs: Any) -> Scalar:
    """Returns `value`, whose gradient with respect to `inputs` is the precomputed `gradients`."""
    return value


@_with_known_gradient.defjvp
def _known_tangent(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Scalar, Scalar]:
    (value, gradients, _), (tangent, _, moved) = primals, tangents
    for gradient, direction in zip(jax.tree.leaves(gradients), jax.tree.leaves(moved), strict=True):
        tangent += jnp.sum(gradient * direction).astype(value.dtype)
    return value, tangent


def adversarial(
    loss: Callable[..., Any],
    radius: float | Scalar,
    *,
    norm: Norm = "linf",
    steps: int = 1,
    step_size: float | Scalar | None = None,
    clean_weight: float = 0.5,
    has_aux: bool = False,
) -> Callable[..., Any]:
    """Turns a loss into equation 3.5: `clean_weight * loss(x) + (1 - clean_weight) * loss(x + perturbation)`.

    Its gradient costs `steps + 1` backward passes, since the first gives both the clean gradient and the direction
    of ascent. First derivatives only.

    Args:
        loss: a function of `(params, embeddings, mask, *args)`.
        radius: how far the embeddings may move.
        norm: "linf" bounds each number, and "l2" the length of each text's change.
        steps: 1 is FGSM, `radius * sign(gradient)` in the "linf" ball. More is PGD.
        step_size: by default `2.5 * radius / steps`, and at most `radius`.
        clean_weight: the weight of the unperturbed loss, from 0 to 1.
        has_aux: `loss` returns a pair, and the clean pass's second item is kept.

    Returns:
        A function with the signature of `loss`.

    Example:
        >>> import jax.numpy as jnp
        >>> from fairjax.kernels.perturbation import adversarial
        >>> robust = adversarial(lambda weight, embeddings, mask: jnp.sum(weight * embeddings), radius=0.5)
        >>> float(robust(2.0, jnp.ones((1, 1)), jnp.array([True])))
        2.5
    """
    _check(radius, norm, steps)
    if not 0 <= clean_weight <= 1:
        raise ValueError(f"clean_weight should lie from 0 to 1, not {clean_weight}.")

    def robust_loss(params: Any, embeddings: Embeddings, mask: Mask, *args: Any, **kwargs: Any) -> Any:
        def evaluate(params: Any, embeddings: Embeddings) -> tuple[Scalar, Any]:
            result = loss(params, embeddings, mask, *args, **kwargs)
            return result if has_aux else (result, None)

        fixed = jax.lax.stop_gradient((params, embeddings))
        (clean, aux), gradients = jax.value_and_grad(evaluate, (0, 1), has_aux=True)(*fixed)
        gradients = jax.lax.stop_gradient(gradients)
        options: dict[str, Any] = {
            "norm": norm,
            "steps": steps,
            "step_size": step_size,
            "gradient": gradients[1],
        }
        delta = perturbation(lambda moved: evaluate(fixed[0], moved)[0], embeddings, mask, radius, **options)
        clean = _with_known_gradient(clean, gradients, (params, embeddings))
        total = clean_weight * clean + (1 - clean_weight) * evaluate(params, embeddings + delta)[0]
        return (total, aux) if has_aux else total

    return robust_loss
