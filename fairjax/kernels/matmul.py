"""The matmul of every dense layer, in float32 or mixed precision."""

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
_WEIGHTS_PER_PIECE = 2**22


def lax_precision(precision: Precision) -> jax.lax.Precision:
    """Returns XLA's precision flag. By default, a float32 matmul runs in TF32 on NVIDIA GPUs and bfloat16 on TPUs."""
    return jax.lax.Precision.HIGHEST if precision == "float32" else jax.lax.Precision.DEFAULT


def activation_dtype(precision: Precision) -> DTypeLike:
    """Returns the dtype of activations between a layer's matmuls. On a CPU, bfloat16 outputs halve the speed."""
    return jnp.bfloat16 if precision == "bfloat16" and hardware.accelerated() else jnp.float32


def linear(
    inputs: Float[Array, "*batch features"],
    weight: Float[Array, "outputs features"],
    precision: Precision,
    dtype: DTypeLike = jnp.float32,
) -> Float[Array, "*batch outputs"]:
    """Computes `inputs @ weight.T` in `dtype`. With "bfloat16", operands are rounded but accumulation is in float32."""
    flat = inputs.reshape(-1, inputs.shape[-1])

    def matmul(inputs: Float[Array, "m k"], weight: Float[Array, "n k"]) -> Float[Array, "m n"]:
        if precision == "float32":
            exact = functools.partial(jnp.einsum, precision=lax_precision(precision))
            return _by_rows(exact, inputs.astype(jnp.float32), weight.astype(jnp.float32))
        if dtype == jnp.bfloat16:
            return jnp.einsum("mk,nk->mn", inputs.astype(dtype), weight.astype(dtype))
        return _mixed_linear(inputs.astype(jnp.float32), weight)

    if weight.dtype.itemsize > 2 or weight.dtype == precision:
        outputs = matmul(flat, weight)
    else:  # rematerialised, or the backward pass would keep an upcast copy of every 16-bit weight
        outputs = _in_pieces(jax.checkpoint(matmul), flat, weight)
    return outputs.reshape(*inputs.shape[:-1], weight.shape[0])


def _in_pieces(
    matmul: Callable[[Array, Array], Array], inputs: Float[Array, "m k"], weight: Float[Array, "n k"]
) -> Float[Array, "m n"]:
    """On one CPU device, upcasts and multiplies a large weight a slice at a time, to save memory.

    With several devices the weight is used whole, because slicing a sharded weight would gather it.
    """
    pieces, outputs = -(-weight.size // _WEIGHTS_PER_PIECE), len(weight)
    if pieces == 1 or hardware.accelerated() or jax.device_count() > 1:
        return matmul(inputs, weight)
    size = -(-outputs // pieces)

    def add_piece(index: Array, result: Float[Array, "m n"]) -> Float[Array, "m n"]:
        whole, start = jax.lax.optimization_barrier((weight, index * size))  # or XLA hoists the cast out of the loop
        # Both calls clamp an out-of-range start, so the last slice overlaps the one before it.
        piece = matmul(inputs, jax.lax.dynamic_slice_in_dim(whole, start, size))
        return jax.lax.dynamic_update_slice_in_dim(result, piece, start, axis=1)

    return jax.lax.fori_loop(0, pieces, add_piece, jnp.zeros((len(inputs), outputs), jnp.float32))


def _by_rows(
    matmul: Callable[..., Array], inputs: Float[Array, "m k"], weight: Float[Array, "n k"]
) -> Float[Array, "m n"]:
    """Runs the matmul, with its operands swapped if a CPU gets only a few rows, as in decoding.

    A CPU repacks the right operand on every call, and a few rows are cheaper to repack than the weight.
    """
    rows = len(inputs)
    if rows > _FEW_ROWS or hardware.accelerated():
        return matmul("mk,nk->mn", inputs, weight)
    padded = jnp.pad(inputs, ((0, -rows % 8), (0, 0)))  # a single row takes a much slower routine
    return jax.lax.optimization_barrier(matmul("nk,mk->nm", weight, padded)).T[:rows]


def _bfloat16_matmul(subscripts: str, left: Float[Array, "a b"], right: Float[Array, "c d"]) -> Float[Array, "e f"]:
    left, right = left.astype(jnp.bfloat16), right.astype(jnp.bfloat16)
    return jnp.einsum(subscripts, left, right, preferred_element_type=jnp.float32)


# Automatic differentiation would multiply a float32 cotangent by a bfloat16 operand, at float32 speed.
@jax.custom_vjp
def _mixed_linear(inputs: Float[Array, "m k"], weight: Float[Array, "n k"]) -> Float[Array, "m n"]:
    return _by_rows(_bfloat16_matmul, inputs, weight)


_Residuals = tuple[Float[Array, "m k"], Float[Array, "n k"]]


def _forward(inputs: Float[Array, "m k"], weight: Float[Array, "n k"]) -> tuple[Float[Array, "m n"], _Residuals]:
    return _mixed_linear(inputs, weight), (inputs.astype(jnp.bfloat16), weight)


def _backward(residuals: _Residuals, cotangent: Float[Array, "m n"]) -> _Residuals:
    inputs, weight = residuals
    # XLA folds a 2-D transpose into the matmul, and on a CPU then computes in float32 at half the speed. It does not
    # fold a 3-D transpose.
    rows, outputs = cotangent.shape
    blocks = cotangent.astype(jnp.bfloat16).reshape(-1, math.gcd(rows, 32), outputs)
    transposed = blocks.transpose(2, 0, 1).reshape(outputs, rows)
    weight_gradient = _bfloat16_matmul("nm,mk->nk", transposed, inputs)
    return _bfloat16_matmul("mn,nk->mk", cotangent, weight), weight_gradient.astype(weight.dtype)


_mixed_linear.defvjp(_forward, _backward)
