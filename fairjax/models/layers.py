"""The small Flax modules that the transformer is built from. Weights may have any floating-point dtype."""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from fairjax.kernels.dropout import dropout
from fairjax.kernels.matmul import Precision, linear
from fairjax.models import architecture as spec
from fairjax.models.batch import Batch
from fairjax.models.sites import Hooks

Hidden = Float[Array, "*tokens width"]

_tanh_gelu = functools.partial(jax.nn.gelu, approximate=True)
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    # jax.nn.gelu's exact form goes through erfc, which is several times slower than erf on a CPU.
    "gelu": lambda x: 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5)),
    "gelu_new": _tanh_gelu,
    "gelu_fast": _tanh_gelu,
    "gelu_pytorch_tanh": _tanh_gelu,
    "linear": lambda x: x,
    "relu": jax.nn.relu,
    "silu": jax.nn.silu,
    "swish": jax.nn.silu,
    "tanh": jnp.tanh,
}
_normal = nn.initializers.normal(0.02)


class Dense(nn.Module):
    """A dense layer with optional LoRA.

    Its weight is [outputs, inputs] as in PyTorch, so loading needs no transpose.
    """

    outputs: int
    precision: Precision
    bias: bool = True
    groups: int = 1
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: Hidden) -> Hidden:
        weight = self.param("weight", _normal, (self.outputs, x.shape[-1] // self.groups))
        multiply = functools.partial(linear, precision=self.precision, dtype=self.dtype)
        if self.groups == 1:
            y = multiply(x, weight)
        else:
            y = jnp.concatenate(list(map(multiply, jnp.split(x, self.groups, -1), jnp.split(weight, self.groups))), -1)
        if self.has_variable("params", "lora_down"):
            down, up = (self.variables["params"][f"lora_{part}"] for part in ("down", "up"))
            y += multiply(multiply(x, down), up)
        if self.bias:
            y += jnp.broadcast_to(self.param("bias", nn.initializers.zeros, (self.outputs,)), y.shape).astype(y.dtype)
        return y


class Norm(nn.Module):
    config: spec.Norm

    @nn.compact
    def __call__(self, x: Hidden) -> Hidden:
        x = x.astype(jnp.float32)
        if self.config.centred:
            x = x - jnp.mean(x, -1, keepdims=True)
        x = x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + self.config.epsilon)
        weight = self.param("weight", nn.initializers.ones, x.shape[-1:])
        if self.config.offset:
            weight = weight.astype(jnp.float32) + self.config.offset
        x *= jnp.broadcast_to(weight, x.shape)
        if self.config.bias:
            x += jnp.broadcast_to(self.param("bias", nn.initializers.zeros, x.shape[-1:]), x.shape)
        return x


class Table(nn.Module):
    rows: int
    width: int

    @nn.compact
    def __call__(self, indices: Int[Array, "*tokens"]) -> Hidden:
        return self.param("weight", _normal, (self.rows, self.width))[indices].astype(jnp.float32)


def dropped(module: nn.Module, x: Hidden, rate: float) -> Hidden:
    return dropout(x, rate, module.make_rng("dropout")) if rate and module.has_rng("dropout") else x


class Embedding(nn.Module):
    config: spec.Embedding
    precision: Precision

    @nn.compact
    def __call__(self, batch: Batch, embeddings: Hidden | None = None) -> Hidden:
        config = self.config
        x = embeddings
        if x is None:
            x = Table(config.vocabulary, config.width, name="tokens")(jnp.asarray(batch.ids))
        x = x.astype(jnp.float32)
        if self.has_variable("params", "input_layer"):
            x = dropped(self, Dense(config.width, "float32", name="input_layer")(x), config.dropout)
        if config.scale != 1:
            x *= config.scale
        if config.projection and config.projects_first:
            x = Dense(config.projection, self.precision, bias=False, name="projection")(x)
        if config.types:
            # A model with one type (RoBERTa) reads both texts of a pair as that type.
            x += Table(config.types, config.width, name="types")(jnp.minimum(batch.types, config.types - 1))
        if config.positions:
            positions = jnp.asarray(batch.positions) + config.position_offset
            x += Table(config.positions, x.shape[-1], name="positions")(positions)
        if config.norm:
            x = Norm(config.norm, name="norm")(x)
        x = dropped(self, x, config.dropout)
        if config.projection and not config.projects_first:
            x = Dense(config.projection, self.precision, name="projection")(x)
        return Hooks(attached=config.interventions)("embeddings", x)


class DistanceTable(nn.Module):
    """The relative-position embeddings, which all the layers of a stack share."""

    config: spec.Layer

    @nn.compact
    def __call__(self) -> Float[Array, "rows width"]:
        distances = self.config.distances
        if not isinstance(distances, spec.Disentangled):
            assert distances
            return Table(distances.buckets, self.config.heads, name="table")(jnp.arange(distances.buckets))
        rows = Table(2 * distances.span, self.config.width, name="table")(jnp.arange(2 * distances.span))
        return Norm(distances.norm, name="norm")(rows) if distances.norm else rows


class Convolution(nn.Module):
    """A 1-D convolution over a packed row, where the tokens of neighbouring texts count as zero padding."""

    size: int
    precision: Precision

    @nn.compact
    def __call__(self, x: Float[Array, "rows length width"], segments: Int[Array, "rows length"]) -> Hidden:
        _, length, width = x.shape
        weight = self.param("weight", _normal, (width, width, self.size))
        margins = (0, 0), (self.size // 2, self.size // 2)
        padded, owners = jnp.pad(x, (*margins, (0, 0))), jnp.pad(segments, margins, constant_values=-1)
        total = self.param("bias", nn.initializers.zeros, (width,)).astype(jnp.float32)[None, None]
        for tap in range(self.size):
            in_text = owners[:, tap : tap + length] == segments
            neighbours = jnp.where(in_text[..., None], padded[:, tap : tap + length], 0)
            total += linear(neighbours, weight[..., tap], self.precision)
        return total


class Transform(nn.Module):
    config: spec.Transform
    precision: Precision

    @nn.compact
    def __call__(self, x: Hidden) -> Hidden:
        config = self.config
        x = ACTIVATIONS[config.activation](Dense(config.width, self.precision, config.bias, name="dense")(x))
        return Norm(config.norm, name="norm")(x) if config.norm else x
