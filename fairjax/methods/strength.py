"""Interpolates or extrapolates a change to a model, so that one training run gives a whole trade-off curve."""

import jax.numpy as jnp
import numpy as np

from fairjax.models import additions
from fairjax.models.model import Model


def scaled(original: Model, changed: Model, strength: float) -> Model:
    """Moves each weight `strength` times as far. An added layer moves from its identity initialisation."""
    if strength == 1:
        return changed
    old, leaves = additions.flatten(original.params), additions.flatten(changed.params)
    for path, leaf in leaves.items():
        if path in old:
            start = old[path]
        elif path.endswith("lora_down"):
            start = leaf
        else:
            start = np.eye(len(leaf), dtype=np.float32) if path.endswith("weight") else jnp.zeros_like(leaf)
        if start is not leaf:
            leaves[path] = start + strength * (leaf.astype(jnp.float32) - start)
    return changed.with_params(additions.unflatten(leaves))
