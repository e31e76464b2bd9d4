"""Confines LoRA training to the weights of some attention heads and MLPs."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool

from fairjax.engine import trainer
from fairjax.errors import InputError
from fairjax.methods import parameters
from fairjax.models import additions
from fairjax.models.architecture import Layer
from fairjax.models.model import Model
from fairjax.models.transformer import Params
from fairjax.scoring.patching.components import Component

_MLP = "gate", "up", "down"
Masks = dict[str, Bool[np.ndarray, "rows columns"]]  # by the path of a LoRA factor, which they are broadcast to


def _head_masks(config: Layer, heads: Sequence[int]) -> dict[str, Bool[np.ndarray, " features"]]:
    """Marks the heads' features in each projection.

    With grouped-query attention, keys and values count only if all the heads that share them are chosen.
    """
    is_chosen = np.isin(np.arange(config.heads), heads)
    own = np.repeat(is_chosen, config.head_size)
    shared = np.repeat(is_chosen.reshape(config.key_heads, -1).all(axis=1), config.head_size)
    return {"query": own, "key": shared, "value": shared, "output": own}


def masks(model: Model, components: Sequence[Component], settings: parameters.Tuning) -> Masks:
    """Returns a mask for each LoRA factor that belongs to the components."""
    found: Masks = {}
    whole = np.ones((1, 1), bool)
    for index, config in enumerate(model.architecture.layers):
        heads = [one.head for one in components if one.layer == index and one.head is not None]
        features = _head_masks(config, heads)
        if Component("mlp", index) in components:
            features |= dict.fromkeys(_MLP, whole[0])
        for name, mask in features.items():
            if name in settings.lora_targets and mask.any():
                # A head owns columns of the output projection, and rows of the other three.
                down, up = (mask[None], whole) if name == "output" else (whole, mask[:, None])
                found |= {f"layer_{index}/{name}/lora_down": down, f"layer_{index}/{name}/lora_up": up}
    return found


def check(model: Model, components: Sequence[Component], settings: parameters.Tuning) -> None:
    architecture = model.architecture
    if settings.parameters != ("lora",):
        raise InputError("`located` confines LoRA, so `parameters` should be lora alone.")
    if architecture.shared_layers:
        raise InputError(f"`located`: the layers of {model.name} share weights, so an edit cannot be confined to one.")
    if any(map(additions.is_addition, additions.flatten(model.params))):
        raise InputError(f"`located`: {model.name} has LoRA or added layers. Save it, and repair the saved model.")
    depth, heads = len(architecture.layers), architecture.layers[0].heads
    for one in components:
        if one.layer >= depth or (one.head or 0) >= heads:
            raise InputError(f"`located`: {model.name} has {depth} layers of {heads} heads, and so no {one.name}.")
        if not masks(model, [one], settings):
            raise InputError(f"`located`: `lora_targets` names no projection of {one.name}.")


def train(
    model: Model,
    components: Sequence[Component],
    params: Params,
    objective: trainer.Objective,
    settings: parameters.Tuning,
    folder: Path | None,
) -> trainer.Trained:
    """Runs `trainer.train` with LoRA on the components only. Without components, nothing is confined."""
    if not components:
        return trainer.train(params, objective, settings, folder)
    kept = masks(model, components, settings)

    def masked(params: Params) -> Params:
        leaves = additions.flatten(params)
        inside = {path: leaves[path] if mask.all() else leaves[path] * mask for path, mask in kept.items()}
        return additions.unflatten({path: leaf for path, leaf in leaves.items() if "/lora_" not in path} | inside)

    def loss(params: Params, *arguments: Any) -> Any:
        """Masked entries start at 0 and get no gradient, so AdamW leaves them at 0."""
        return objective.loss(masked(params), *arguments)

    return trainer.train(masked(params), dataclasses.replace(objective, loss=loss), settings, folder)
