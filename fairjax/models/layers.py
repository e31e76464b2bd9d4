"""The Flax modules of the one transformer. Activations and the residual stream are always float32."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from fairjax.kernels.dropout import dropout
from fairjax.kernels.products import Precision, lax_precision, linear
from fairjax.models import architecture as spec
from fairjax.models import fused_attention
from fairjax.models.batch import Batch

Hidden = Float[Array, "*tokens width"]
Heads = Float[Array, "rows length heads size"]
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


class Cache(NamedTuple):
    """One layer's keys and values so far, for generation. Each row holds one text."""

    keys: Float[Array, "rows heads slots size"]
    values: Float[Array, "rows heads slots size"]
    positions: Int[Array, "rows slots"]  # -1 where a slot is empty or holds padding
    filled: Int[Array, ""]


class LayerOutput(NamedTuple):
    hidden: Hidden | None
    attention: Probabilities | None  # before dropout
    cache: Cache | None


class Dense(nn.Module):
    """Weights are [outputs, inputs], as in PyTorch, so loading transposes nothing."""

    outputs: int
    precision: Precision
    bias: bool = True
    groups: int = 1

    @nn.compact
    def __call__(self, x: Hidden) -> Hidden:
        weight = self.param("weight", _normal, (self.outputs, x.shape[-1] // self.groups))
        if self.groups == 1:
            y = linear(x, weight, self.precision)
        else:
            blocks = zip(jnp.split(x, self.groups, -1), jnp.split(weight, self.groups), strict=True)
            y = jnp.concatenate([linear(part, block, self.precision) for part, block in blocks], -1)
        if self.has_variable("params", "lora_down"):
            down, up = (self.variables["params"][f"lora_{part}"] for part in ("down", "up"))
            y += linear(linear(x, down, self.precision), up, self.precision)
        if self.bias:
            y += jnp.broadcast_to(self.param("bias", nn.initializers.zeros, (self.outputs,)), y.shape)
        return y


class Norm(nn.Module):
    config: spec.Norm

    @nn.compact
    def __call__(self, x: Hidden) -> Hidden:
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
        return self.param("weight", _normal, (self.rows, self.width))[indices]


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


def _visibility(config: spec.Layer, batch: Batch) -> Bool[Array, "rows 1 length length"]:
    segments, positions = jnp.asarray(batch.segments), jnp.asarray(batch.positions)
    visible = segments[:, :, None] == segments[:, None, :]
    if config.causal:
        columns = jnp.arange(segments.shape[1])
        queries, keys = columns[None, :, None], columns[None, None, :]
        visible &= (keys <= queries) & (queries < batch.reach[:, None, :])
    if config.window is not None:
        visible &= jnp.abs(positions[:, :, None] - positions[:, None, :]) <= config.window
    return visible[:, None]


def _rotate(x: Heads, positions: Int[Array, "rows length"], rotary: spec.Rotary) -> Heads:
    angles = positions[:, :, None, None] * jnp.array(rotary.frequencies, jnp.float32)[None, None, None]
    cos, sin = jnp.cos(angles) * rotary.scale, jnp.sin(angles) * rotary.scale
    first, second = jnp.split(x, 2, axis=-1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def _remember(
    config: spec.Layer, cache: Cache, keys: Heads, values: Heads, batch: Batch
) -> tuple[Cache, Bool[Array, "rows 1 length slots"]]:
    """The cache with the batch appended, and which of its slots each new token sees."""
    append = functools.partial(jax.lax.dynamic_update_slice_in_dim, start_index=cache.filled)
    positions = append(cache.positions, jnp.where(batch.segments > 0, batch.positions, -1), axis=1)
    distance = jnp.asarray(batch.positions)[:, :, None] - positions[:, None, :]
    visible = (positions[:, None, :] >= 0) & (distance >= 0)
    if config.window is not None:
        visible &= distance <= config.window
    stored = (append(old, new.swapaxes(1, 2), axis=2) for old, new in ((cache.keys, keys), (cache.values, values)))
    return Cache(next(stored), next(stored), positions, cache.filled + keys.shape[1]), visible[:, None]


class Layer(nn.Module):
    """Self-attention and an MLP."""

    config: spec.Layer
    precision: Precision
    return_attention: bool = False
    return_hidden: bool = True

    @nn.compact
    def __call__(
        self, x: Hidden, batch: Batch, reads: Int[Array, " reads"] | None = None, cache: Cache | None = None
    ) -> LayerOutput:
        config = self.config
        normed = self._norm("attention_norm", x) if config.pre_norm and config.attention_norm else x
        context, attention, cache = self._attend(normed, batch, cache)
        if not self.return_hidden:
            return LayerOutput(None, attention, cache)
        if reads is not None:
            x, context = (value.reshape(-1, value.shape[-1])[reads] for value in (x, context))
        x += _dropout(self, self._dense("output", config.width, context), config.dropout)
        if config.pre_norm:
            return LayerOutput(x + self._mlp(self._norm("mlp_norm", x)), attention, cache)
        x = self._norm("attention_norm", x)
        return LayerOutput(self._norm("mlp_norm", x + self._mlp(x)), attention, cache)

    def _norm(self, name: str, x: Hidden) -> Hidden:
        return Norm(self.config.norm, name=name)(x)

    def _dense(self, name: str, outputs: int, x: Hidden) -> Hidden:
        groups = dict(self.config.groups).get(name, 1)
        return Dense(outputs, self.precision, name in self.config.biases, groups, name=name)(x)

    def _mlp(self, x: Hidden) -> Hidden:
        config, activate = self.config, ACTIVATIONS[self.config.activation]
        up = self._dense("up", config.mlp_width, x)
        inner = activate(self._dense("gate", config.mlp_width, x)) * up if config.gated else activate(up)
        return _dropout(self, self._dense("down", config.width, inner), config.dropout)

    def _heads(self, name: str, count: int, x: Hidden, batch: Batch) -> Heads:
        config = self.config
        heads = self._dense(name, count * config.head_size, x).reshape(*x.shape[:2], count, -1)
        if name != "value" and config.query_key_norm:
            heads = self._norm(f"{name}_norm", heads)
        if name != "value" and config.rotary:
            heads = _rotate(heads, jnp.asarray(batch.positions), config.rotary)
        return jnp.repeat(heads, config.heads // count, axis=2) if count < config.heads else heads

    def _attend(
        self, x: Hidden, batch: Batch, cache: Cache | None
    ) -> tuple[Hidden, Probabilities | None, Cache | None]:
        config, precision = self.config, lax_precision(self.precision)
        query = self._heads("query", config.heads, x, batch) * config.score_scale
        key = self._heads("key", config.key_heads, x, batch)
        value = self._heads("value", config.key_heads, x, batch)
        visible = _visibility(config, batch)
        needs_probabilities = self.return_attention or (config.attention_dropout and self.has_rng("dropout"))
        if cache is not None:
            cache, visible = _remember(config, cache, key, value, batch)
            query, key, value = query.swapaxes(1, 2), cache.keys, cache.values
        elif not needs_probabilities and fused_attention.available(self.precision, config.head_size):
            return fused_attention.attend(query, key, value, visible).reshape(*x.shape[:2], -1), None, None
        else:
            query, key, value = (heads.swapaxes(1, 2) for heads in (query, key, value))
        scores = jnp.einsum("rhqd,rhkd->rhqk", query, key, precision=precision)
        attention = jax.nn.softmax(scores + jnp.where(visible, 0.0, -1e30))
        dropped = _dropout(self, attention, config.attention_dropout)
        context = jnp.einsum("rhqk,rhkd->rhqd", dropped, value, precision=precision)
        return context.swapaxes(1, 2).reshape(*x.shape[:2], -1), attention if self.return_attention else None, cache


class Transform(nn.Module):
    config: spec.Transform
    precision: Precision

    @nn.compact
    def __call__(self, x: Hidden) -> Hidden:
        config = self.config
        x = ACTIVATIONS[config.activation](Dense(config.width, self.precision, config.bias, name="dense")(x))
        return Norm(config.norm, name="norm")(x) if config.norm else x
