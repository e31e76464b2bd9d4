"""Parameters that Hugging Face's architectures lack, and how they fold into those that they have.

The forward pass applies an addition wherever the parameter tree holds one:

- `lora_down` and `lora_up` beside a dense layer's weight add their product to it.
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
    plain: Model  # without additions, as transformers can hold it
    whole: Model  # computes all that the original does; only what cannot fold without loss is left unfolded
    losses: list[str]  # how `plain` differs from the original, in words


def flatten(params: Params) -> Flat:
    return traverse_util.flatten_dict(params, sep="/")


def unflatten(leaves: Flat) -> Params:
    return traverse_util.unflatten_dict(leaves, sep="/")


def is_addition(path: str) -> bool:
    return "/lora_" in path or path.startswith(("output_layer/", "embedding/input_layer/"))


def identity(width: int) -> Params:
    return {"weight": np.eye(width, dtype=np.float32), "bias": np.zeros(width, np.float32)}


def addition_shape(model: Model, path: str, rank: int) -> tuple[int, ...] | None:
    """The shape that an addition at `path` must have, or None if there can be none."""
    module, _, leaf = path.rpartition("/")
    widths = {"output_layer": model.architecture.width, "embedding/input_layer": model.architecture.embedding.width}
    if module in widths:
        return {"weight": (widths[module],) * 2, "bias": (widths[module],)}.get(leaf)
    weight = flatten(model.params).get(f"{module}/weight")
    if weight is None or weight.ndim != 2 or not module.startswith("layer_"):
        return None
    return {"lora_down": (rank, weight.shape[1]), "lora_up": (weight.shape[0], rank)}.get(leaf)


def followed_by(
    layer: Params | None, weight: Float[np.ndarray, "width width"], bias: Float[np.ndarray, " width"]
) -> Params:
    """The output layer that applies `layer`, if there is one, and then this map."""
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


def readers(model: Model) -> dict[str, bool]:
    """The dense layers that read the last hidden states, and whether each has a bias."""
    architecture = model.architecture
    transforms = filter(None, [architecture.pooler, *(head.transform for head in architecture.heads)])
    direct = {head.name: head.bias for head in architecture.heads if not head.transform}
    return {f"{transform.name}/dense": transform.bias for transform in transforms} | direct


def fold_output_layer(model: Model, leaves: Flat) -> bool:
    """Changes the host's `leaves`, and says whether the heads still give all that they gave."""
    weight, bias = (leaves.pop(f"output_layer/{leaf}").astype(float) for leaf in ("weight", "bias"))
    has_bias_by_name, norm, is_exact = readers(model), model.architecture.final_norm, True
    if bias.any() and not all(has_bias_by_name.values()):
        if norm and norm.centred and norm.bias:
            # With weight and bias 1, a layer norm's outputs have mean 1, which a matrix can turn into any bias.
            scale, shift = (leaves[f"final_norm/{leaf}"].astype(float) for leaf in ("weight", "bias"))
            weight, bias = weight * scale + (weight @ (shift - scale) + bias)[:, None] / len(bias), 0 * bias
            leaves["final_norm/weight"] = leaves["final_norm/bias"] = np.ones(len(bias), np.float32)
        else:
            is_exact = False
    for name, has_bias in has_bias_by_name.items():
        original = leaves[f"{name}/weight"]
        leaves[f"{name}/weight"] = original @ weight.astype(np.float32)
        if has_bias:
            leaves[f"{name}/bias"] = leaves[f"{name}/bias"] + original @ bias.astype(np.float32)
    return is_exact


def fold(model: Model) -> Folded:
    """For a model whose parameters are on the host. A leaf that does not change stays the same object."""
    leaves = flatten(model.params)
    for module in [path.removesuffix("/lora_up") for path in leaves if path.endswith("/lora_up")]:
        update = leaves.pop(f"{module}/lora_up") @ leaves.pop(f"{module}/lora_down")
        leaves[f"{module}/weight"] = leaves[f"{module}/weight"] + update
    if "embedding/input_layer/weight" in leaves:
        model = _untied(model, leaves)
        weight, bias = (leaves.pop(f"embedding/input_layer/{leaf}") for leaf in ("weight", "bias"))
        leaves[_TOKENS] = leaves[_TOKENS] @ weight.T + bias
    if "output_layer/weight" in leaves and "lm" in readers(model):
        model = _untied(model, leaves)
    whole = model.with_params(unflatten(leaves))
    losses = []
    if "output_layer/weight" in leaves:
        losses.append("The added output layer is folded into the heads, so hidden states and new heads do not get it.")
        if not fold_output_layer(model, leaves):
            losses.append("The architecture has no place for that layer's bias, so predictions differ too.")
    if model.self_debias:
        losses.append("Self-Debias changes no weight, so only fairjax applies it.")
    return Folded(replace(model, params=unflatten(leaves), self_debias=None), whole, losses)
