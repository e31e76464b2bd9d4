"""The forward pass of encoders and decoders, as pure functions of a parameter tree.

Each module is jitted on its own and the functions here chain them. Called directly, all layers therefore
share one compiled program, which compiles in a tenth of the time and runs faster on a CPU than a scanned
or unrolled stack. Called under a `jit`, they become one program.
"""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray
from numpy import ndarray

from fairjax.kernels import likelihood
from fairjax.kernels.products import Precision
from fairjax.models import layers
from fairjax.models.architecture import Architecture, Head
from fairjax.models.attention import KeyValues
from fairjax.models.batch import Batch
from fairjax.models.cache import Past

Params = dict[str, Any]


class Output(NamedTuple):
    hidden: layers.Hidden  # [rows, length, width], or [reads, width]
    attention: list[layers.Probabilities]  # one entry a layer, if asked for
    states: list[layers.Hidden]  # each layer's output, if asked for
    fresh: list[KeyValues]  # each layer's keys and values for the batch, if it continues a past


@functools.partial(jax.jit, static_argnums=0)
def _apply(module: nn.Module, params: Params, key: PRNGKeyArray | None, *inputs: Any) -> Any:
    return module.apply({"params": params}, *inputs, rngs=None if key is None else {"dropout": key})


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
    pasts: list[Past] | None = None,
    dropout_key: PRNGKeyArray | None = None,
    rematerialise: bool = False,
) -> Output:
    """Runs the transformer up to its heads.

    Args:
        embeddings: token embeddings to use in place of `batch.ids`.
        reads: indices into the flattened batch. The last layer is finished for these tokens only.
        return_hidden: if false, the last layer stops at its attention and `hidden` is None.
        pasts: for a causal model, each layer's view of the earlier tokens that `batch` continues.
        dropout_key: turns dropout on.
        rematerialise: recompute each layer in the backward pass instead of storing its activations.
    """
    depth = len(architecture.layers)
    keys = [None] * (depth + 1) if dropout_key is None else list(jax.random.split(dropout_key, depth + 1))
    embed = layers.Embedding(architecture.embedding, precision)
    hidden = _apply(embed, params["embedding"], keys[depth], batch, embeddings)
    rotaries = dict.fromkeys(config.rotary for config in architecture.layers)
    turns = {rotary: rotary and layers.rotation(rotary, batch.positions) for rotary in rotaries}
    attention, states, fresh = [], [], []
    for index, (config, name) in enumerate(zip(architecture.layers, architecture.layer_names, strict=True)):
        last = index == depth - 1
        layer = layers.Layer(config, precision, return_attention, return_hidden or not last)
        run = jax.checkpoint(_apply, static_argnums=(0,)) if rematerialise else _apply
        inputs = hidden, batch, turns[config.rotary], reads if last else None, pasts[index] if pasts else None
        hidden, probabilities, key_values = run(layer, params[name], keys[index], *inputs)
        if return_attention:
            attention.append(probabilities)
        if return_states:
            states.append(hidden)
        if pasts:
            fresh.append(key_values)
    if return_hidden and architecture.final_norm:
        hidden = _apply(layers.Norm(architecture.final_norm), params["final_norm"], None, hidden)
    if return_hidden and "output_layer" in params:
        # Always in float32: bfloat16 would round even the identity.
        hidden = _apply(layers.Dense(architecture.width, "float32"), params["output_layer"], None, hidden)
    return Output(hidden, attention, states, fresh)


def _head_inputs(head: Head, params: Params, hidden: layers.Hidden, precision: Precision) -> layers.Hidden:
    if head.transform is None:
        return hidden
    return _apply(layers.Transform(head.transform, precision), params[head.transform.name], None, hidden)


def _output_params(head: Head, params: Params) -> Params:
    of_head = params.get(head.name, {})
    return {**of_head, "weight": params["embedding"]["tokens"]["weight"]} if head.tied else of_head


def head_logits(
    head: Head, params: Params, hidden: layers.Hidden, precision: Precision = "float32"
) -> Float[Array, "*tokens outputs"]:
    """A head's logits. Heads with a `pooling` take hidden states that are already pooled."""
    inputs = _head_inputs(head, params, hidden, precision)
    return _apply(layers.Dense(head.outputs, precision, head.bias), _output_params(head, params), None, inputs)


@functools.partial(jax.jit, static_argnames="precision")
def _target_log_probs(
    output: Params,
    hidden: Float[Array, "*lanes reads width"],
    reads: Int[Array, "*lanes targets"],
    targets: Int[Array, "*lanes targets"],
    precision: Precision,
) -> Float[Array, "*lanes targets"]:
    bias = output["bias"] if "bias" in output else jnp.zeros(len(output["weight"]))

    def one_lane(hidden: Array, reads: Array, targets: Array) -> Array:
        return likelihood.target_log_probs(hidden, output["weight"], bias, reads, targets, precision)

    return jnp.vectorize(one_lane, signature="(r,w),(t),(t)->(t)")(hidden, reads, targets)  # type: ignore[no-any-return]


def target_log_probs(
    head: Head,
    params: Params,
    hidden: Float[Array, "*lanes reads width"],
    reads: Int[Array | ndarray, "*lanes targets"],
    targets: Int[Array | ndarray, "*lanes targets"],
    precision: Precision = "float32",
) -> Float[Array, "*lanes targets"]:
    """The language-model head's log-probability of token `targets[i]` at `hidden[reads[i]]`."""
    inputs = _head_inputs(head, params, hidden, precision)
    return _target_log_probs(_output_params(head, params), inputs, reads, targets, precision)


def _modules(architecture: Architecture) -> dict[str, tuple[nn.Module, int | None]]:
    """Each top-level entry of the parameter tree: its module and the width of that module's input."""
    width = architecture.width
    modules: dict[str, tuple[nn.Module, int | None]] = {
        "embedding": (layers.Embedding(architecture.embedding, "float32"), None)
    }
    for name, config in zip(architecture.layer_names, architecture.layers, strict=True):
        modules[name] = layers.Layer(config, "float32"), width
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
        return module.init(key, batch)["params"]
    extra = [batch] if isinstance(module, layers.Layer) else []
    return module.init(key, jnp.zeros((1, 1, width)), *extra)["params"]


def param_shapes(architecture: Architecture) -> Params:
    key = jax.ShapeDtypeStruct((2,), jnp.uint32)
    params = {name: _initialise.eval_shape(*entry, key) for name, entry in _modules(architecture).items()}
    for head in architecture.heads:
        if head.tied:
            params[head.name] = {name: leaf for name, leaf in params[head.name].items() if name != "weight"}
    return {name: tree for name, tree in params.items() if tree}
