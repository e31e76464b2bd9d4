"""Dropout whose mask is a hash of each element's index."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, UInt32


def _mixed(bits: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """Applies MurmurHash3's finaliser."""
    bits = (bits ^ bits >> 16) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * jnp.uint32(0xC2B2AE35)
    return bits ^ bits >> 16


def dropout(x: Float[Array, "*shape"], rate: float, key: PRNGKeyArray) -> Float[Array, "*shape"]:
    """Applies dropout with a mask that XLA fuses into the neighbouring operations.

    On a CPU, a mask from `jax.random` needs separate passes over the array, which take a tenth of a training step.
    """
    first, second = jax.random.bits(key, (2,), jnp.uint32)
    bits = _mixed(_mixed(jnp.arange(x.size, dtype=jnp.uint32).reshape(x.shape) + first) ^ second)
    return jnp.where(bits >= jnp.uint32(rate * 2**32), x / (1 - rate), 0) if rate < 1 else jnp.zeros_like(x)
