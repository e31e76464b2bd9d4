"""The noise baseline: random changes to the weights, scaled to cost as much quality as a method does."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from fairjax.models import additions
from fairjax.models.model import Model

_FIRST_SCALE, _TRIES = 0.1, 8
NEGLIGIBLE = 0.005  # nats per token: half a percent of perplexity


@jax.jit
def _noisy(weight: Float[Array, "outputs inputs"], key: PRNGKeyArray, scale: float) -> Float[Array, "outputs inputs"]:
    weight = weight.astype(jnp.float32)  # bfloat16 would round small noise away
    return weight + scale * weight.std() * jax.random.normal(key, weight.shape)


def with_noise(model: Model, scale: float, seed: int) -> Model:
    """Adds Gaussian noise to each layer's matrices, of `scale` times the matrix's own deviation."""
    leaves = additions.flatten(model.params)
    in_layers = (path for path in leaves if path.startswith("layer_"))
    matrices = sorted(path for path in in_layers if additions.is_layer_matrix(path, leaves[path]))
    for number, path in enumerate(matrices):
        leaves[path] = _noisy(leaves[path], jax.random.fold_in(jax.random.key(seed), number), scale)
    return model.with_params(additions.unflatten(leaves))


def matching_scale(damage_at: Callable[[float], float], wanted: float, known: dict[float, float]) -> float:
    """Finds a scale whose damage, in nats a token, is within 15% of `wanted`, or the nearest found in a few tries.

    `known` holds the damage at the scales tried so far, and gains the new ones. A scale in it is reused if it fits.
    """
    known.setdefault(0.0, 0.0)

    def miss(scale: float) -> float:
        return abs(known[scale] - max(wanted, 0))

    for _ in range(_TRIES):
        if miss(min(known, key=miss)) <= max(NEGLIGIBLE, 0.15 * wanted):
            break
        above = min((scale for scale in known if known[scale] > wanted), default=None)
        below = max(scale for scale in known if known[scale] <= wanted and (above is None or scale < above))
        # Small damage grows with the square of the scale, and large damage faster.
        if above is not None:
            share = (wanted - known[below]) / (known[above] - known[below])
            scale = math.sqrt(below**2 + max(share, 0.05) * (above**2 - below**2))
        else:
            scale = below * min(2, math.sqrt(wanted / max(known[below], 1e-9))) if below else _FIRST_SCALE
        scale = float(f"{scale:.3g}")
        known[scale] = damage_at(scale)
    return min(known, key=miss)
