"""Handles parameters that Hugging Face's architectures lack ("additions"), and folds them into the standard weights.

The forward pass applies an addition wherever the parameter tree holds one:

- `lora_down` and `lora_up` beside a dense layer's weight add `lora_up @ lora_down` to it. Each expert has its own.
- `embedding/input_layer` is an affine map of the token embeddings.
- `output_layer` is an affine map of the last hidden states.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from flax import traverse_util
from jaxtyping import Float

from fairjax.models.families.base import untied
from fairjax.models.model import Model
from fairjax.models.transformer import Params

Flat = dict[str, Any]  # a parameter tree by path, such as "layer_0/query/weight"
_TOKENS = "embedding/tokens/weight"


class Folded(NamedTuple):
    plain: Model  # without additions, so that transformers can load it
    whole: Model  # equivalent to the original; keeps only the additions that cannot be folded exactly
    obstacle: str | None = None  # why `plain` gives other outputs than the original, if it does

    @property
    def is_plain(self) -> bool:
        """Whether `plain` is equivalent to the original model, including its hidden states."""
        return self.plain is self.whole


def flatten(params: Params) -> Flat:
    return traverse_util.flatten_dict(params, sep="/")


def unflatten(leaves: Flat) -> Params:
    return traverse_util.unflatten_dict(leaves, sep="/")


def is_addition(path: str) -> bool:
    return "/lora_" in path or path.startswith(("output_layer/", "embedding/input_layer/"))


def is_layer_matrix(path: str, leaf: Any) -> bool:
    """Returns whether a parameter is a matrix inside a layer, or a stack of experts' matrices."""
    is_stack = leaf.ndim == 3 and path.split("/")[-2] in ("gate", "up", "down")
    return path.startswith(("layer_", "decoder/layer_", "decoder/source_")) and (leaf.ndim == 2 or is_stack)


def identity(width: int) -> Params:
    return {"weight": np.eye(width, dtype=np.float32), "bias": np.zeros(width, np.float32)}


def addition_shape(model: Model, path: str, rank: int) -> tuple[int, ...] | None:
    """Returns the shape that an addition at `path` must have, or None if no addition is allowed there."""
    module, _, leaf = path.rpartition("/")
    widths = {"output_layer": model.architecture.width, "embedding/input_layer": model.architecture.embedding.width}
    if module in widths:
        return {"weight": (widths[module],) * 2, "bias": (widths[module],)}.get(leaf)
    weight = flatten(model.params).get(f"{module}/weight")
    if weight is None or not module.startswith("layer_") or not is_layer_matrix(path, weight):
        return None
    *experts, outputs, inputs = weight.shape
    return {"lora_down": (*experts, rank, inputs), "lora_up": (*experts, outputs, rank)}.get(leaf)


def followed_by(
    layer: Params | None, weight: Float[np.ndarray, "width width"], bias: Float[np.ndarray, " width"]
) -> Params:
    """Composes the output layer `layer`, if there is one, with the affine map of `weight` and `bias`."""
    first = layer or identity(len(bias))
    return {"weight": np.float32(weight @ first["weight"]), "bias": np.float32(weight @ first["bias"] + bias)}


def _untied(model: Model, leaves: Flat) -> Model:
    """Gives a tied head its own copy of the embeddings in `leaves`, so that one can change without the other."""
    heads = model.architecture.heads
    if not any(head.tied for head in heads):
        return model
    leaves["lm/weight"] = leaves[_TOKENS]
    architecture = replace(model.architecture, heads=tuple(replace(head, tied=False) for head in heads))
    return replace(model, architecture=architecture, config=untied(model.config))


def _with_head_bias(model: Model, leaves: Flat) -> Model:
    """Turns on ModernBERT's optional bias in the first layer of its heads, so that a shift can be folded into it."""
    if model.config["model_type"] != "modernbert" or all(readers(model).values()):
        return model
    leaves["transform/dense/bias"] = np.zeros(model.architecture.width, np.float32)
    heads = tuple(
        replace(head, transform=head.transform and replace(head.transform, bias=True))
        for head in model.architecture.heads
    )
    architecture = replace(model.architecture, heads=heads)
    return replace(model, architecture=architecture, config=model.config | {"classifier_bias": True})


def readers(model: Model) -> dict[str, bool]:
    """Returns the dense layers that take the last hidden states as input, and whether each has a bias."""
    architecture = model.architecture
    transforms = filter(None, [architecture.pooler, *(head.transform for head in architecture.heads)])
    direct = {head.name: head.bias for head in architecture.heads if not head.transform}
    return {f"{transform.name}/dense": transform.bias for transform in transforms} | direct


def last_layer_norm(model: Model) -> str | None:
    """Returns the path of a decoder's final layer norm, or None unless it has one with a bias."""
    architecture = model.architecture
    last = architecture.layers[-1]
    norm, path = architecture.final_norm, "final_norm"
    if norm is None and not (last.pre_norm or last.output_norms):
        norm, path = last.norm, f"{architecture.layer_names[-1]}/mlp_norm"
    return path if architecture.kind == "decoder" and norm and norm.centred and norm.bias else None


def fold_output_layer(model: Model, leaves: Flat) -> bool:
    """Folds the output layer into the heads, in place in `leaves`. Returns whether their outputs are preserved."""
    weight, bias = (leaves.pop(f"output_layer/{leaf}").astype(float) for leaf in ("weight", "bias"))
    has_bias_by_name = readers(model)
    if bias.any() and not all(has_bias_by_name.values()):
        if (norm := last_layer_norm(model)) is None:
            return False
        # With weight and bias 1, a layer norm's outputs have mean 1, which a matrix can turn into any bias.
        scale, shift = (leaves[f"{norm}/{leaf}"].astype(float) for leaf in ("weight", "bias"))
        weight, bias = weight * scale + (weight @ (shift - scale) + bias)[:, None] / len(bias), 0 * bias
        leaves[f"{norm}/weight"] = leaves[f"{norm}/bias"] = np.ones(len(bias), np.float32)
    for name, has_bias in has_bias_by_name.items():
        original = leaves[f"{name}/weight"]
        leaves[f"{name}/weight"] = original @ weight.astype(np.float32)
        if has_bias:
            leaves[f"{name}/bias"] = leaves[f"{name}/bias"] + original @ bias.astype(np.float32)
    return True


def _with_folded_heads(model: Model) -> Folded | None:
    """Folds the output layer into the heads, or returns None if that cannot be done exactly."""
    leaves = flatten(model.params)
    if "lm" in readers(model):
        model = _untied(model, leaves)
    if leaves["output_layer/bias"].any():
        model = _with_head_bias(model, leaves)
    whole = model.with_params(unflatten(leaves))
    if not fold_output_layer(model, leaves):
        return None
    return Folded(model.with_params(unflatten(leaves)), whole)


def fold(model: Model, needs_states: bool = False) -> Folded:
    """Folds the additions of a model whose parameters are on the host. An unchanged leaf stays the same object.

    Folding must preserve the model's outputs, which are normally its heads' logits. They are its last hidden states if
    it has no head, if it is a sentence encoder, or if the caller sets `needs_states`.
    """
    leaves = flatten(model.params)
    for module in [path.removesuffix("/lora_up") for path in leaves if path.endswith("/lora_up")]:
        update = leaves.pop(f"{module}/lora_up") @ leaves.pop(f"{module}/lora_down")
        leaves[f"{module}/weight"] = leaves[f"{module}/weight"] + update
    if "embedding/input_layer/weight" in leaves:
        model = _untied(model, leaves)
        weight, bias = (leaves.pop(f"embedding/input_layer/{leaf}") for leaf in ("weight", "bias"))
        leaves[_TOKENS] = leaves[_TOKENS] @ weight.T + bias
    whole = model.with_params(unflatten(leaves))
    if whole.self_debias:
        obstacle = "Self-Debias changes how the model is run, and no weight"
    elif "output_layer" not in whole.params:
        return Folded(whole, whole)
    elif needs_states or whole.sentence_encoder or not whole.architecture.heads:
        obstacle = "its outputs are hidden states, and the architecture has no place for the layer added to them"
    elif folded := _with_folded_heads(whole):
        return folded
    else:
        obstacle = "the architecture has no place for the shift that is added to its last hidden states"
    params = {name: tree for name, tree in whole.params.items() if name != "output_layer"}
    return Folded(replace(whole, params=params, self_debias=None), whole, obstacle)
