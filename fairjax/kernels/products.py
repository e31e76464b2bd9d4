"""The matrix product that every dense layer uses, in float32 or mixed precision."""

import math
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Precision = Literal["float32", "bfloat16"]


def lax_precision(precision: Precision) -> jax.lax.Precision:
    """Left to the default, a float32 product is TF32 on NVIDIA GPUs and bfloat16 on TPUs."""
    return jax.lax.Precision.HIGHEST if precision == "float32" else jax.lax.Precision.DEFAULT


def linear(
    inputs: Float[Array, "*batch features"], weight: Float[Array, "outputs features"], precision: Precision
) -> Float[Array, "*batch outputs"]:
    """`inputs @ weight.T` in float32. With "bfloat16" the operands are rounded but the sums are not."""
    flat = inputs.reshape(-1, inputs.shape[-1]).astype(jnp.float32)
    if precision == "float32":
        outputs = jnp.einsum("mk,nk->mn", flat, weight, precision=lax_precision(precision))
    else:
        outputs = _mixed_linear(flat, weight)
    return outputs.reshape(*inputs.shape[:-1], weight.shape[0])


def _product(subscripts: str, left: Float[Array, "a b"], right: Float[Array, "c d"]) -> Float[Array, "e f"]:
    left, right = left.astype(jnp.bfloat16), right.astype(jnp.bfloat16)
    return jnp.einsum(subscripts, left, right, preferred_element_type=jnp.float32)


# Automatic differentiation would multiply a float32 cotangent by a bfloat16 operand, at float32 speed.
@jax.custom_vjp
def _mixed_linear(inputs: Float[Array, "m k"], weight: Float[Array, "n k"]) -> Float[Array, "m n"]:
    return _product("mk,nk->mn", inputs, weight)


_Residuals = tuple[Float[Array, "m k"], Float[Array, "n k"]]


def _forward(inputs: Float[Array, "m k"], weight: Float[Array, "n k"]) -> tuple[Float[Array, "m n"], _Residuals]:
    return _mixed_linear(inputs, weight), (inputs.astype(jnp.bfloat16), weight)


def _backward(residuals: _Residuals, cotangent: Float[Array, "m n"]) -> _Residuals:
    inputs, weight = residuals
    # XLA folds a plain transpose into the product, and on a CPU then multiplies in float32 at half the
    # speed. It does not fold a transpose of three axes.
    rows, outputs = cotangent.shape
    blocks = cotangent.astype(jnp.bfloat16).reshape(-1, math.gcd(rows, 32), outputs)
    transposed = blocks.transpose(2, 0, 1).reshape(outputs, rows)
    weight_gradient = _product("nm,mk->nk", transposed, inputs)
    return _product("mn,nk->mk", cotangent, weight), weight_gradient.astype(weight.dtype)


_mixed_linear.defvjp(_forward, _backward)
