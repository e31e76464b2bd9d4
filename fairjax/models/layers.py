"""The Flax modules of the one transformer.

Weights may have any floating type. The residual stream is always float32. Within a layer, an accelerator
that computes in bfloat16 also keeps its activations in it.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from fairjax.kernels.dropout import dropout
from fairjax.kernels.products import Precision, activation_dtype, linear
from fairjax.models import architecture as spec
from fairjax.models import attention
from fairjax.models.attention import Heads, KeyValues
from fairjax.models.batch import Batch
from fairjax.models.cache import Past

Hidden = Float[Array, "*tokens width"]
Probabilities = Float[Array, "rows heads length length"]

_tanh_gelu = functools.partial(jax.nn.gelu, approximate=True)
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    # jax.nn.gelu's exact form goes through erfc, which is several times slower than erf on a CPU.
    "gelu": lambda x: 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5)),
    "gelu_new": _tanh_gelu,
    "gelu_fast": _tanh_gelu,
    "gelu_pytorch_tanh": _tanh_gelu,
    "relu": jax.nn.relu,
    "silu": jax.nn.silu,
    "swish": jax.nn.silu,
    "tanh": jnp.tanh,
}
_normal = nn.initializers.normal(0.02)


class LayerOutput(NamedTuple):
    hidden: Hidden | None
    attention: Probabilities | None  # before dropout
    fresh: KeyValues | None  # the batch's own keys and values, if it continues a past


class Dense(nn.Module):
    """Weights are [outputs, inputs], as in PyTorch, so loading transposes nothing."""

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
        x *= jnp.broadcast_to(self.param("weight", nn.initializers.ones, x.shape[-1:]), x.shape)
        if self.config.bias:
            x += jnp.broadcast_to(self.param("bias", nn.initializers.zeros, x.shape[-1:]), x.shape)
        return x


class Table(nn.Module):
    rows: int
    width: int

    @nn.compact
    def __call__(self, indices: Int[Array, "*tokens"]) -> Hidden:
        return self.param("weight", _normal, (self.rows, self.width))[indices].astype(jnp.float32)


def _dropout(module: nn.Module, x: Hidden, rate: float) -> Hidden:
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
            x = _dropout(self, Dense(config.width, "float32", name="input_layer")(x), config.dropout)
        if config.types:
            # A model with one type (RoBERTa) reads both texts of a pair as that type.
            x += Table(config.types, config.width, name="types")(jnp.minimum(batch.types, config.types - 1))
        if config.positions:
            positions = jnp.asarray(batch.positions) + config.position_offset
            x += Table(config.positions, config.width, name="positions")(positions)
        if config.norm:
            x = Norm(config.norm, name="norm")(x)
        x = _dropout(self, x, config.dropout)
        return Dense(config.projection, self.precision, name="projection")(x) if config.projection else x


class Rotation(NamedTuple):
    cos: Float[Array, "rows 1 length pairs"]
    sin: Float[Array, "rows 1 length pairs"]


@functools.partial(jax.jit, static_argnums=0)
def rotation(rotary: spec.Rotary, positions: Int[Array, "rows length"]) -> Rotation:
    """Worked out once for all layers. Within a layer, a CPU would repeat it for every head."""
    angles = positions[:, None, :, None] * jnp.array(rotary.frequencies, jnp.float32)[None, None, None]
    return Rotation(jnp.cos(angles) * rotary.scale, jnp.sin(angles) * rotary.scale)


def _rotate(x: Heads, by: Rotation) -> Heads:
    first, second = jnp.split(x, 2, axis=-1)
    return jnp.concatenate([first * by.cos - second * by.sin, second * by.cos + first * by.sin], axis=-1)


class Layer(nn.Module):
    """Self-attention and an MLP."""

    config: spec.Layer
    precision: Precision
    return_attention: bool = False
    return_hidden: bool = True

    @nn.compact
    def __call__(
        self,
        x: Hidden,
        batch: Batch,
        turn: Rotation | None = None,
        reads: Int[Array, " reads"] | None = None,
        past: Past | None = None,
    ) -> LayerOutput:
        config = self.config
        normed = self._norm("attention_norm", x) if config.pre_norm and config.attention_norm else x
        context, probabilities, fresh = self._attend(normed, batch, turn, past)
        if not self.return_hidden:
            return LayerOutput(None, probabilities, fresh)
        if reads is not None:
            x, context = (value.reshape(-1, value.shape[-1])[reads] for value in (x, context))
        x += _dropout(self, self._dense("output", config.width, context), config.dropout)
        if config.pre_norm:
            return LayerOutput(x + self._mlp(self._norm("mlp_norm", x)), probabilities, fresh)
        x = self._norm("attention_norm", x)
        return LayerOutput(self._norm("mlp_norm", x + self._mlp(x)), probabilities, fresh)

    def _norm(self, name: str, x: Hidden) -> Hidden:
        return Norm(self.config.norm, name=name)(x)

    def _dense(self, name: str, outputs: int, x: Hidden) -> Hidden:
        groups = dict(self.config.groups).get(name, 1)
        dtype = activation_dtype(self.precision)
        return Dense(outputs, self.precision, name in self.config.biases, groups, dtype, name=name)(x)

    def _mlp(self, x: Hidden) -> Hidden:
        config, activate = self.config, ACTIVATIONS[self.config.activation]
        up = self._dense("up", config.mlp_width, x).astype(jnp.float32)
        if config.gated:
            inner = activate(self._dense("gate", config.mlp_width, x).astype(jnp.float32)) * up
        else:
            inner = activate(up)
        return _dropout(self, self._dense("down", config.width, inner), config.dropout)

    def _heads(self, name: str, count: int, x: Hidden, turn: Rotation | None) -> Heads:
        config = self.config
        heads = self._dense(name, count * config.head_size, x).reshape(*x.shape[:2], count, -1).swapaxes(1, 2)
        if name != "value" and config.query_key_norm:
            heads = self._norm(f"{name}_norm", heads)
        if name != "value" and turn is not None:
            heads = _rotate(heads, turn)
        return heads.astype(jnp.float32)

    def _attend(
        self, x: Hidden, batch: Batch, turn: Rotation | None, past: Past | None
    ) -> tuple[Hidden, Probabilities | None, KeyValues | None]:
        config, precision = self.config, self.precision
        dtype = activation_dtype(precision)
        query = (self._heads("query", config.heads, x, turn) * config.score_scale).astype(dtype)
        stored = dtype if past is None else precision  # a cache is compact on a CPU too
        fresh = KeyValues(*(self._heads(name, config.key_heads, x, turn).astype(stored) for name in ("key", "value")))
        columns = attention.Columns(*map(jnp.asarray, (batch.segments, batch.positions, batch.reach)))
        grid = jax.typeof(self.variables["params"]["query"]["weight"]).sharding.mesh
        probabilities = None
        if past is not None:
            context = past.attend(config, query, fresh, batch, precision, grid)
        elif self.return_attention or (config.attention_dropout and self.has_rng("dropout")):
            visible = attention.visibility(config, columns, jnp.arange(x.shape[1]))
            probabilities = jax.nn.softmax(attention.scores(query, fresh.keys, visible, precision))
            context = attention.mix(_dropout(self, probabilities, config.attention_dropout), fresh.values, precision)
        else:
            context = attention.attend(config, query, fresh, columns, precision, grid)
        return (
            context.swapaxes(1, 2).reshape(*x.shape[:2], -1),
            probabilities if self.return_attention else None,
            None if past is None else fresh,
        )


class Transform(nn.Module):
    config: spec.Transform
    precision: Precision

    @nn.compact
    def __call__(self, x: Hidden) -> Hidden:
        config = self.config
        x = ACTIVATIONS[config.activation](Dense(config.width, self.precision, config.bias, name="dense")(x))
        return Norm(config.norm, name="norm")(x) if config.norm else x
