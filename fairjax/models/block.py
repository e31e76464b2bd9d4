"""One transformer layer.

The residual stream is always float32. On an accelerator in bfloat16, the activations within a layer are bfloat16 too.
"""

import functools
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh
from jaxtyping import Array, Float, Int

from fairjax.kernels.matmul import Precision, activation_dtype
from fairjax.models import architecture as spec
from fairjax.models import attention, experts, positions
from fairjax.models.attention import Adjust, Distances, EncoderKV, Heads, KeyValues, Scores
from fairjax.models.batch import Batch
from fairjax.models.kv_cache import KVCache
from fairjax.models.layers import ACTIVATIONS, Convolution, Dense, Hidden, Norm, dropped
from fairjax.models.sites import Activations, Hooks, Interventions

Probabilities = Float[Array, "rows heads length length"]


class LayerInputs(NamedTuple):
    """A layer's inputs other than the hidden states."""

    batch: Batch
    rope: positions.RopeAngles | None = None
    distance_table: Float[Array, "rows width"] | None = None
    kv_cache: KVCache | None = None
    source: EncoderKV | None = None


class LayerOutput(NamedTuple):
    hidden: Hidden | None
    activations: Activations  # the captured sites, after any intervention and before dropout
    new_kv: KeyValues | None  # the batch's new keys and values, if a KV cache was given


def _split(x: Hidden, size: int) -> Heads:
    return x.reshape(*x.shape[:2], -1, size).swapaxes(1, 2)


def _joined(heads: Heads, site: str, hooks: Hooks) -> Hidden:
    return hooks(site, heads.swapaxes(1, 2)).reshape(len(heads), heads.shape[2], -1)


def _at(x: Hidden, reads: Int[Array, " reads"] | None) -> Hidden:
    """Keeps only the tokens at `reads`, which index the flattened batch."""
    return x if reads is None else x.reshape(-1, x.shape[-1])[reads]


class _Part(nn.Module):
    config: spec.Layer
    precision: Precision

    def _dense(self, name: str, outputs: int) -> Dense:
        role = name.rpartition("_")[2]
        groups = dict(self.config.groups).get(name, 1)
        precision = attention.precision_of(self.config, self.precision) if role in ("query", "key") else self.precision
        return Dense(outputs, precision, role in self.config.biases, groups, activation_dtype(precision), name=name)


class CrossAttentionKV(_Part):
    """Projects the encoder's output to one decoder layer's keys and values, once for all decoding steps."""

    @nn.compact
    def __call__(self, encoded: Hidden) -> KeyValues:
        outputs, size = self.config.key_heads * self.config.head_size, self.config.head_size
        return KeyValues(*(_split(self._dense(name, outputs)(encoded), size) for name in ("key", "value")))


class Layer(_Part):
    """Applies self-attention, then cross-attention if there is an encoder, and then an MLP."""

    capture: frozenset[str] = frozenset()  # from `sites.layer_sites`
    return_hidden: bool = True

    @nn.compact
    def __call__(
        self,
        given: Hidden,
        inputs: LayerInputs,
        reads: Int[Array, " reads"] | None = None,
        intervene: Interventions | None = None,
    ) -> LayerOutput:
        config, hooks = self.config, Hooks(self.capture, intervene, self.config.interventions)
        normed = self._pre_norm("attention", given) if config.attention_norm else given
        context, new_kv = self._attend(normed, inputs, hooks)
        if not self.return_hidden:
            return LayerOutput(None, hooks.captured, new_kv)
        # After attention, only the tokens in `reads` need the rest of the layer.
        x, output = given, "output"
        if inputs.source is not None:
            x = self._add_residual("attention", x, self._dense(output, config.width)(context), hooks)
            context = self._cross_attend(self._pre_norm("cross", x), inputs.batch, inputs.source, hooks)
            output = "cross_output"
        x, context = _at(x, reads), _at(context, reads)
        part = "attention" if inputs.source is None else "cross"
        attended = self._add_residual(part, x, self._dense(output, config.width)(context), hooks)
        update = self._mlp(self._pre_norm("mlp", x if config.parallel else attended), hooks)
        x = self._add_residual("mlp", attended, update, hooks)
        if config.convolution:
            mixed = Convolution(config.convolution.size, self.precision, name="convolution")
            nearby = dropped(self, _at(mixed(given, jnp.asarray(inputs.batch.segments)), reads), config.dropout)
            x = self._norm("convolution_norm", x + ACTIVATIONS[config.convolution.activation](nearby))
        return LayerOutput(hooks("residual", x), hooks.captured, new_kv)

    def _norm(self, name: str, x: Hidden) -> Hidden:
        return Norm(self.config.norm, name=name)(x)

    def _pre_norm(self, part: str, x: Hidden) -> Hidden:
        return self._norm(f"{part}_norm", x) if self.config.pre_norm else x

    def _add_residual(self, part: str, x: Hidden, update: Hidden, hooks: Hooks) -> Hidden:
        config = self.config
        if config.output_norms:
            update = self._norm(f"{part}_output_norm", update)
        if config.residual_scale != 1:
            update = update.astype(jnp.float32) * config.residual_scale
        update = hooks("cross_attention_output" if part == "cross" else f"{part}_output", update)
        total = x + dropped(self, update, config.dropout)
        return total if config.pre_norm or config.output_norms else self._norm(f"{part}_norm", total)

    def _mlp(self, x: Hidden, hooks: Hooks) -> Hidden:
        config, activate = self.config, ACTIVATIONS[self.config.activation]
        if config.experts:
            return experts.mlp(self, config, self.precision, self._mesh(), x)
        up = self._dense("up", config.mlp_width)(x).astype(jnp.float32)
        if config.gated:
            neurons = activate(self._dense("gate", config.mlp_width)(x).astype(jnp.float32)) * up
        else:
            neurons = activate(up)
        return self._dense("down", config.width)(hooks("neurons", neurons))

    def _split_and_rotate(self, name: str, projected: Hidden, rope: positions.RopeAngles | None) -> Heads:
        """Splits queries or keys into heads, and applies QK-norm and RoPE where the layer has them."""
        if self.config.query_key_norm == "all heads":
            projected = self._norm(f"{name}_norm", projected)
        heads = _split(projected, self.config.head_size)
        if self.config.query_key_norm == "each head":
            heads = self._norm(f"{name}_norm", heads)
        return (heads if rope is None else positions.apply_rope(heads, rope)).astype(jnp.float32)

    def _mesh(self) -> AbstractMesh:
        return jax.typeof(self.variables["params"]["query"]["weight"]).sharding.mesh  # type: ignore[no-any-return]

    def _attend(self, x: Hidden, inputs: LayerInputs, hooks: Hooks) -> tuple[Hidden, KeyValues | None]:
        config, precision = self.config, attention.precision_of(self.config, self.precision)
        batch, rope, table, kv_cache, _ = inputs
        dtype = activation_dtype(precision)
        to_query = self._dense("query", config.heads * config.head_size)
        to_key, to_value = (self._dense(name, config.key_heads * config.head_size) for name in ("key", "value"))
        query = self._split_and_rotate("query", to_query(x), rope) * config.score_scale
        query = positions.grow_queries(query, config.query_growth, jnp.asarray(batch.positions)).astype(dtype)
        stored = dtype if kv_cache is None else precision  # a KV cache is bfloat16 even on a CPU
        keys, values = self._split_and_rotate("key", to_key(x), rope), _split(to_value(x), config.head_size)
        new_kv = KeyValues(keys.astype(stored), values.astype(stored))
        adjust = self._score_adjustment(table, new_kv.keys, to_query, to_key)
        columns = attention.MaskInputs(*map(jnp.asarray, (batch.segments, batch.positions, batch.reach)))

        def hook_and_dropout(weights: Scores) -> Scores:
            return dropped(self, hooks("attention", weights), config.attention_dropout)

        needs_weights = "attention" in hooks or (config.attention_dropout and self.has_rng("dropout"))
        reweight = hook_and_dropout if needs_weights else None
        if kv_cache is not None:
            context = kv_cache.attend(config, query, new_kv, batch, precision, self._mesh(), adjust, reweight)
        else:
            context = attention.attend(config, query, new_kv, columns, precision, self._mesh(), adjust, reweight)
        return _joined(context, "heads", hooks), None if kv_cache is None else new_kv

    def _cross_attend(self, x: Hidden, batch: Batch, source: EncoderKV, hooks: Hooks) -> Hidden:
        config = self.config
        query = _split(self._dense("cross_query", config.heads * config.head_size)(x), config.head_size)
        segments, devices = jnp.asarray(batch.segments), max(1, self._mesh().size)
        reweight = functools.partial(hooks, "cross_attention") if "cross_attention" in hooks else None
        context = attention.cross_attend(
            query * config.score_scale, segments, source, self.precision, devices, reweight
        )
        return _joined(context, "cross_heads", hooks)

    def _score_adjustment(self, table: Array | None, keys: Heads, to_query: Dense, to_key: Dense) -> Adjust | None:
        config = self.config
        if cap := config.score_cap:
            return lambda scores, *_: cap * jnp.tanh(scores / cap)
        if config.distances is None or table is None:
            return None
        if isinstance(config.distances, spec.Disentangled):
            return self._disentangled(config.distances, table, keys, to_query, to_key)
        biased = functools.partial(positions.add_position_bias, config.distances, config.causal, table)
        return lambda scores, _, distances: biased(scores, distances)

    def _disentangled(
        self, config: spec.Disentangled, table: Float[Array, "rows width"], keys: Heads, to_query: Dense, to_key: Dense
    ) -> Adjust:
        length = keys.shape[2]
        rows = positions.table_rows(config, length)
        # A short row uses only a slice of the relative-position table.
        reached = dropped(self, table[None, rows[-1] : rows[0] + 1], self.config.dropout)

        def vectors(name: str, shared: Dense) -> Float[Array, "heads table size"]:
            project = shared if config.shares_projections else self._dense(name, shared.outputs)
            return _split(project(reached), self.config.head_size)[0]

        for_queries = vectors("distance_key", to_key) if config.for_queries else None
        for_keys = vectors("distance_query", to_query) * self.config.score_scale if config.for_keys else None

        def adjust(scores: Scores, query: Heads, distances: Distances) -> Scores:
            chosen = jnp.asarray(rows - rows[-1])[distances[0] + length - 1]
            if for_queries is not None:
                scores += positions.against_distances(query, for_queries, chosen, self.precision)
            if for_keys is not None:
                scores += positions.against_distances(keys, for_keys, chosen.T, self.precision).swapaxes(2, 3)
            return scores

        return adjust
