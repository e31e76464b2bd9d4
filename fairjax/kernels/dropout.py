"""Dropout whose mask is a hash of each element's index."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, UInt32


def _mixed(bits: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """MurmurHash3's finaliser."""
    bits = (bits ^ bits >> 16) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * jnp.uint32(0xC2B2AE35)
    return bits ^ bits >> 16


def dropout(x: Float[Array, "*shape"], rate: float, key: PRNGKeyArray) -> Float[Array, "*shape"]:
    """The hash fuses into its neighbours. On a CPU, `jax.random` loops over whole arrays, for a tenth of a step."""
    first, second = jax.random.bits(key, (2,), jnp.uint32)
    bits = _mixed(_mixed(jnp.arange(x.size, dtype=jnp.uint32).reshape(x.shape) + first) ^ second)
    return jnp.where(bits >= jnp.uint32(rate * 2**32), x / (1 - rate), 0) if rate < 1 else jnp.zeros_like(x)
