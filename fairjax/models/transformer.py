"""The forward pass of encoders, decoders and encoder-decoders, as pure functions of a parameter tree.

Each module is jitted separately, and the functions here chain them. Outside a `jit`, all layers therefore share one
compiled program, which compiles in a tenth of the time and runs faster on a CPU than a scanned or unrolled stack. Under
a `jit`, they become one program.
"""

import functools
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray
from numpy import ndarray

from fairjax.kernels import likelihood
from fairjax.kernels.matmul import Precision
from fairjax.models import block, layers, positions, sites
from fairjax.models.architecture import Architecture, Head, Layer
from fairjax.models.attention import EncoderKV, KeyValues
from fairjax.models.batch import Batch
from fairjax.models.kv_cache import KVCache

Params = dict[str, Any]


class Output(NamedTuple):
    hidden: layers.Hidden  # [rows, length, width], or [reads, width]
    attention: list[block.Probabilities]  # one entry per layer, if asked for
    states: list[layers.Hidden]  # each layer's output, if asked for
    new_kv: list[KeyValues]  # each layer's new keys and values, if KV caches were given
    activations: sites.Activations  # the captured sites


def _call(module: nn.Module, params: Params, key: PRNGKeyArray | None, *inputs: Any) -> Any:
    return module.apply({"params": params}, *inputs, rngs=None if key is None else {"dropout": key})


_apply = jax.jit(_call, static_argnums=0)


def embed(
    architecture: Architecture,
    params: Params,
    batch: Batch,
    precision: Precision = "float32",
    embeddings: Float[Array, "rows length width"] | None = None,
    dropout_key: PRNGKeyArray | None = None,
) -> layers.Hidden:
    """Computes the first layer's input."""
    return _apply(
        layers.Embedding(architecture.embedding, precision), params["embedding"], dropout_key, batch, embeddings
    )


def layer_inputs(architecture: Architecture, params: Params, batch: Batch) -> list[block.LayerInputs]:
    """Returns each layer's inputs other than the hidden states, without a KV cache."""
    rotaries = dict.fromkeys(config.rotary for config in architecture.layers if config.rotary)
    ropes: dict[Any, positions.RopeAngles] = {
        rotary: positions.rope_angles(rotary, batch.positions, batch.segments) for rotary in rotaries
    }
    first = architecture.layers[0]
    table = _apply(layers.DistanceTable(first), params["distances"], None) if first.distances else None
    return [block.LayerInputs(batch, ropes.get(config.rotary), table) for config in architecture.layers]


def run_layer(
    config: Layer,
    params: Params,
    hidden: layers.Hidden,
    inputs: block.LayerInputs,
    *,
    precision: Precision = "float32",
    capture: Collection[str] = (),
    intervene: sites.Interventions | None = None,
    reads: Int[Array | ndarray, " reads"] | None = None,
    return_hidden: bool = True,
    dropout_key: PRNGKeyArray | None = None,
    rematerialise: bool = False,
) -> block.LayerOutput:
    """Runs one layer, given its own parameters. Its sites are named without the layer's prefix.

    Interventions that are `jax.tree_util.Partial`s are arguments of the program that all layers share. With any other
    function the layer is not jitted here, since a cached program would keep the old values of its closure.
    With `reads`, the sites after the heads have the shape [reads, width].
    """
    layer = block.Layer(config, precision, frozenset(capture), return_hidden)
    changes = dict(intervene or {})
    call = _apply if all(isinstance(one, jax.tree_util.Partial) for one in changes.values()) else _call
    if rematerialise:
        call = jax.checkpoint(call, static_argnums=(0,))
    return call(layer, params, dropout_key, hidden, inputs, reads, changes)  # type: ignore[no-any-return]


def final_hidden(architecture: Architecture, params: Params, residual: layers.Hidden) -> layers.Hidden:
    """Converts the last layer's output to the hidden state that the heads, or a decoder, read."""
    if architecture.final_norm:
        residual = _apply(layers.Norm(architecture.final_norm), params["final_norm"], None, residual)
    if "output_layer" in params and not architecture.decoder:
        # Always in float32: bfloat16 would round even the identity.
        residual = _apply(layers.Dense(architecture.width, "float32"), params["output_layer"], None, residual)
    return residual


def forward(
    architecture: Architecture,
    params: Params,
    batch: Batch,
    *,
    precision: Precision = "float32",
    embeddings: Float[Array, "rows length width"] | None = None,
    reads: Int[Array | ndarray, " reads"] | None = None,
    return_attention: bool = False,
    return_hidden: bool = True,
    return_states: bool = False,
    kv_caches: list[KVCache] | None = None,
    replies: Batch | None = None,
    sources: list[EncoderKV] | None = None,
    dropout_key: PRNGKeyArray | None = None,
    rematerialise: bool = False,
    capture: Collection[str] = (),
    intervene: sites.Interventions | None = None,
) -> Output:
    """Runs the transformer up to its heads.

    For an encoder-decoder, `hidden` and `reads` refer to the decoder, and `attention` and `states` to the encoder.

    Args:
        embeddings: token embeddings to use in place of `batch.ids`.
        reads: indices into the flattened batch. The last layer's output is computed for these tokens only.
        return_hidden: if false, the last layer stops at its attention and `hidden` is None.
        kv_caches: for a causal model, each layer's KV cache of the tokens before `batch`.
        replies: the decoder input of an encoder-decoder. By default it is the batch, shifted right.
        sources: when running only the decoder, the result of `cross_attention_kv`.
        dropout_key: turns dropout on.
        rematerialise: recompute each layer in the backward pass instead of storing its activations.
        capture: the sites to return, from `sites.names`.
        intervene: for some sites, a function that replaces the activation.
    """
    depth, decoder = len(architecture.layers), architecture.decoder
    keys = [None] * (depth + 1) if dropout_key is None else list(jax.random.split(dropout_key, depth + 1))
    hooks = sites.Hooks(capture, intervene)
    hidden = hooks("embeddings", embed(architecture, params, batch, precision, embeddings, keys[depth]))
    attention, states, new_kv = [], [], []
    for index, inputs in enumerate(layer_inputs(architecture, params, batch)):
        last, own = index == depth - 1, hooks.under(f"layer_{index}/")
        kv_cache, source = kv_caches[index] if kv_caches else None, sources[index] if sources else None
        output: Any = run_layer(
            architecture.layers[index],
            params[architecture.layer_names[index]],
            hidden,
            inputs._replace(kv_cache=kv_cache, source=source),
            precision=precision,
            capture=own.capture | {"attention"} if return_attention else own.capture,
            intervene=own.intervene,
            reads=reads if last and not decoder else None,
            return_hidden=return_hidden or not last,
            dropout_key=keys[index],
            rematerialise=rematerialise,
        )
        hidden = output.hidden
        hooks.record(f"layer_{index}/", output.activations)
        if return_attention:
            attention.append(output.activations["attention"])
        if return_states:
            states.append(hidden)
        if kv_caches:
            new_kv.append(output.new_kv)
    if return_hidden:
        hidden = final_hidden(architecture, params, hidden)
    if return_hidden and decoder:
        own = hooks.under(sites.DECODER)
        decoded = forward(
            decoder,
            decoder_params(params),
            replies or _shift_right(batch, decoder.start_id),
            precision=precision,
            reads=reads,
            sources=cross_attention_kv(decoder, params, hidden, batch, precision),
            dropout_key=None if dropout_key is None else jax.random.fold_in(dropout_key, depth + 1),
            rematerialise=rematerialise,
            capture=own.capture,
            intervene=own.intervene,
        )
        hidden = decoded.hidden
        hooks.record(sites.DECODER, decoded.activations)
    return Output(hidden, attention, states, new_kv, hooks.captured)


def without_decoder(architecture: Architecture, params: Params) -> tuple[Architecture, Params]:
    """Returns the encoder of an encoder-decoder, and any other model unchanged."""
    if architecture.decoder is None:
        return architecture, params
    return replace(architecture, decoder=None), {name: tree for name, tree in params.items() if name != "output_layer"}


def decoder_params(params: Params) -> Params:
    """Returns the parameters of an encoder-decoder's decoder and heads, laid out as a standalone model's."""
    shared = {name: tree for name, tree in params["embedding"].items() if name in ("tokens", "input_layer")}
    return params | params["decoder"] | {"embedding": params["decoder"].get("embedding", {}) | shared}  # type: ignore[no-any-return]


def cross_attention_kv(
    decoder: Architecture, params: Params, encoded: layers.Hidden, batch: Batch, precision: Precision
) -> list[EncoderKV]:
    def read(index: int) -> KeyValues:
        reader = block.CrossAttentionKV(decoder.layers[index], precision)
        return _apply(reader, params["decoder"][f"source_{index}"], None, encoded)  # type: ignore[no-any-return]

    return [EncoderKV(read(index), jnp.asarray(batch.segments)) for index in range(len(decoder.layers))]


@functools.partial(jax.jit, static_argnums=1)
def _shift_right(batch: Batch, start_id: int) -> Batch:
    return batch._replace(ids=jnp.where(batch.positions == 0, start_id, jnp.roll(batch.ids, 1, axis=1)))


def _head_inputs(head: Head, params: Params, hidden: layers.Hidden, precision: Precision) -> layers.Hidden:
    if head.input_scale != 1:
        hidden = hidden * head.input_scale
    if head.transform is None:
        return hidden
    return _apply(layers.Transform(head.transform, precision), params[head.transform.name], None, hidden)


def output_params(head: Head, params: Params) -> Params:
    of_head = params.get(head.name, {})
    return {**of_head, "weight": params["embedding"]["tokens"]["weight"]} if head.tied else of_head


def head_logits(
    head: Head, params: Params, hidden: layers.Hidden, precision: Precision = "float32"
) -> Float[Array, "*tokens outputs"]:
    """Computes a head's logits. A head with `pooling` expects hidden states that are already pooled."""
    inputs = _head_inputs(head, params, hidden, precision)
    logits = _apply(layers.Dense(head.outputs, precision, head.bias), output_params(head, params), None, inputs)
    return head.cap * jnp.tanh(logits / head.cap) if head.cap else logits


@functools.partial(jax.jit, static_argnames=("precision", "cap"))
def _target_log_probs(
    output: Params,
    hidden: Float[Array, "*replicas reads width"],
    reads: Int[Array, "*replicas targets"],
    targets: Int[Array, "*replicas targets"],
    precision: Precision,
    cap: float | None,
) -> Float[Array, "*replicas targets"]:
    bias = output["bias"] if "bias" in output else jnp.zeros(len(output["weight"]))

    def one_replica(hidden: Array, reads: Array, targets: Array) -> Array:
        return likelihood.target_log_probs(hidden, output["weight"], bias, reads, targets, precision, cap=cap)

    return jnp.vectorize(one_replica, signature="(r,w),(t),(t)->(t)")(hidden, reads, targets)  # type: ignore[no-any-return]


def target_log_probs(
    head: Head,
    params: Params,
    hidden: Float[Array, "*replicas reads width"],
    reads: Int[Array | ndarray, "*replicas targets"],
    targets: Int[Array | ndarray, "*replicas targets"],
    precision: Precision = "float32",
) -> Float[Array, "*replicas targets"]:
    """Computes the language-model head's log-probability of token `targets[i]` at `hidden[reads[i]]`."""
    inputs = _head_inputs(head, params, hidden, precision)
    return _target_log_probs(output_params(head, params), inputs, reads, targets, precision, head.cap)


def _modules(architecture: Architecture) -> dict[str, tuple[nn.Module, int | None]]:
    """Returns the module and the input width of each top-level entry of the parameter tree."""
    width = architecture.width
    modules: dict[str, tuple[nn.Module, int | None]] = {
        "embedding": (layers.Embedding(architecture.embedding, "float32"), None)
    }
    for name, config in zip(architecture.layer_names, architecture.layers, strict=True):
        modules[name] = block.Layer(config, "float32"), width
        if config.cross_attention:
            modules[name.replace("layer", "source")] = block.CrossAttentionKV(config, "float32"), width
    if architecture.layers[0].distances:
        modules["distances"] = layers.DistanceTable(architecture.layers[0]), None
    if architecture.final_norm:
        modules["final_norm"] = layers.Norm(architecture.final_norm), width
    for transform in filter(None, [architecture.pooler, *(head.transform for head in architecture.heads)]):
        modules[transform.name] = layers.Transform(transform, "float32"), width
    for head in architecture.heads:
        inputs = head.transform.width if head.transform else width
        modules[head.name] = layers.Dense(head.outputs, "float32", head.bias), inputs
    return modules


@functools.partial(jax.jit, static_argnums=(0, 1))
def _initialise(module: nn.Module, width: int | None, key: PRNGKeyArray) -> Params:
    batch = Batch(*[jnp.ones((1, 1), jnp.int32)] * len(Batch._fields))
    if width is None:
        return module.init(key, *([batch] if isinstance(module, layers.Embedding) else []))["params"]
    hidden = jnp.zeros((1, 1, width))
    if not isinstance(module, block.Layer):
        return module.init(key, hidden)["params"]
    config = module.config
    table = layers.DistanceTable(config).init_with_output(key)[0] if config.distances else None
    heads = jnp.zeros((1, config.key_heads, 1, config.head_size))
    source = EncoderKV(KeyValues(heads, heads), jnp.asarray(batch.segments)) if config.cross_attention else None
    return module.init(key, hidden, block.LayerInputs(batch, distance_table=table, source=source))["params"]


def param_shapes(architecture: Architecture) -> Params:
    key = jax.ShapeDtypeStruct((2,), jnp.uint32)
    params = {name: _initialise.eval_shape(*entry, key) for name, entry in _modules(architecture).items()}
    for head in architecture.heads:
        if head.tied:
            params[head.name] = {name: leaf for name, leaf in params[head.name].items() if name != "weight"}
    if architecture.decoder:
        decoder = param_shapes(architecture.decoder)
        unshared = {name: tree for name, tree in decoder.pop("embedding").items() if name != "tokens"}
        params["decoder"] = decoder | ({"embedding": unshared} if unshared else {})
    return {name: tree for name, tree in params.items() if tree}
