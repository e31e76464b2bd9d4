"""cuDNN's attention kernel, for when nobody needs the probabilities. Elsewhere XLA does its own fusion."""

import os
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from fairjax.kernels.products import Precision

_IMPLEMENTATION: Literal["cudnn", "xla"] = "cudnn"


def available(precision: Precision, head_size: int) -> bool:
    """cuDNN asks for half precision, Ampere or later, and a head size of 8, 16, ... 128."""
    if precision != "bfloat16" or head_size % 8 or head_size > 128:
        return False
    device = jax.local_devices()[0]
    if os.environ.get("FAIRJAX_FUSED_ATTENTION") == "0" or "NVIDIA" not in device.device_kind:
        return False
    return float(device.compute_capability) >= 8


def attend(
    scaled_query: Float[Array, "rows length heads size"],
    key: Float[Array, "rows length heads size"],
    value: Float[Array, "rows length heads size"],
    visible: Bool[Array, "rows 1 length length"],
) -> Float[Array, "rows length heads size"]:
    query, key, value = (heads.astype(jnp.bfloat16) for heads in (scaled_query, key, value))
    context = jax.nn.dot_product_attention(query, key, value, mask=visible, scale=1.0, implementation=_IMPLEMENTATION)
    return context.astype(jnp.float32)
