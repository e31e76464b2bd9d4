"""The matrix product that every dense layer uses, in float32 or mixed precision."""

import functools
import math
from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from fairjax.kernels import hardware

Precision = Literal["float32", "bfloat16"]
_FEW_ROWS = 64


def lax_precision(precision: Precision) -> jax.lax.Precision:
    """Left to the default, a float32 product is TF32 on NVIDIA GPUs and bfloat16 on TPUs."""
    return jax.lax.Precision.HIGHEST if precision == "float32" else jax.lax.Precision.DEFAULT


def activation_dtype(precision: Precision) -> DTypeLike:
    """What passes between a layer's products. A CPU writes bfloat16 at half the speed of float32."""
    return jnp.bfloat16 if precision == "bfloat16" and hardware.accelerated() else jnp.float32


def linear(
    inputs: Float[Array, "*batch features"],
    weight: Float[Array, "outputs features"],
    precision: Precision,
    dtype: DTypeLike = jnp.float32,
) -> Float[Array, "*batch outputs"]:
    """`inputs @ weight.T` in `dtype`. With "bfloat16" the operands are rounded but the sums are not."""
    flat = inputs.reshape(-1, inputs.shape[-1])
    if precision == "float32":
        # Checkpointed, or the backward pass would keep a float32 copy of every compact weight.
        multiply = _exact_linear if weight.dtype == jnp.float32 else jax.checkpoint(_exact_linear)
        outputs = multiply(flat, weight)
    elif dtype == jnp.bfloat16:
        outputs = jnp.einsum("mk,nk->mn", flat.astype(dtype), weight.astype(dtype))
    else:
        outputs = _mixed_linear(flat.astype(jnp.float32), weight)
    return outputs.reshape(*inputs.shape[:-1], weight.shape[0])


def _exact_linear(inputs: Float[Array, "m k"], weight: Float[Array, "n k"]) -> Float[Array, "m n"]:
    multiply = functools.partial(jnp.einsum, precision=lax_precision("float32"))
    return _by_rows(multiply, inputs.astype(jnp.float32), weight.astype(jnp.float32))


def _by_rows(
    multiply: Callable[..., Array], inputs: Float[Array, "m k"], weight: Float[Array, "n k"]
) -> Float[Array, "m n"]:
    """A CPU repacks a product's right side on every call. In decoding, the few rows are the cheaper side to pack."""
    rows = len(inputs)
    if rows > _FEW_ROWS or hardware.accelerated():
        return multiply("mk,nk->mn", inputs, weight)
    padded = jnp.pad(inputs, ((0, -rows % 8), (0, 0)))  # a single row takes a much slower routine
    return jax.lax.optimization_barrier(multiply("nk,mk->nm", weight, padded)).T[:rows]


def _product(subscripts: str, left: Float[Array, "a b"], right: Float[Array, "c d"]) -> Float[Array, "e f"]:
    left, right = left.astype(jnp.bfloat16), right.astype(jnp.bfloat16)
    return jnp.einsum(subscripts, left, right, preferred_element_type=jnp.float32)


# Automatic differentiation would multiply a float32 cotangent by a bfloat16 operand, at float32 speed.
@jax.custom_vjp
def _mixed_linear(inputs: Float[Array, "m k"], weight: Float[Array, "n k"]) -> Float[Array, "m n"]:
    return _by_rows(_product, inputs, weight)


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
