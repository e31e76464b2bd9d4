"""Which parameters a method trains: some of the model's own, or layers added for the purpose."""

import re
from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveInt

from fairjax.engine import mesh, progress
from fairjax.engine.settings import CommaSeparated, Training
from fairjax.errors import InputError
from fairjax.models import additions
from fairjax.models.model import Model
from fairjax.models.transformer import Params

Part = Literal["layer_norms", "positions", "tokens", "input_layer", "output_layer", "lora", "all"]
Projection = Literal["query", "key", "value", "output", "gate", "up", "down"]
_PATHS: dict[Part, str] = {
    "layer_norms": r"(.*[/_])?norm/",
    "positions": "embedding/positions/",
    "tokens": "embedding/tokens/",
    "input_layer": "embedding/input_layer/",
    "output_layer": "output_layer/",
    "lora": ".*/lora_",
    "all": "",
}


class Tuning(Training):
    parameters: Annotated[tuple[Part, ...], CommaSeparated, Field(min_length=1)] = ("all",)
    """What to train: any of layer_norms, positions, tokens, input_layer, output_layer, lora and all."""
    lora_rank: PositiveInt = 8
    """The rank of each LoRA update. Its scale is 1, as with alpha equal to the rank."""
    lora_targets: Annotated[tuple[Projection, ...], CommaSeparated, Field(min_length=1)] = ("query", "value")
    """The projections that get LoRA: any of query, key, value, output, gate, up and down."""

    def unused_lora_keys(self) -> dict[str, str]:
        unused = () if "lora" in self.parameters else ("lora_rank", "lora_targets")
        return dict.fromkeys(unused, "`parameters` does not include lora")


def _lora(model: Model, settings: Tuning) -> additions.Flat:
    random, added = np.random.default_rng(settings.seed), {}
    for layer in dict.fromkeys(model.architecture.layer_names):
        for name in settings.lora_targets:
            if name not in model.params[layer] or dict(model.architecture.layers[0].groups).get(name, 1) > 1:
                raise InputError(f"{model.name} has no plain {name!r} projection for LoRA. Change `lora_targets`.")
            *experts, outputs, inputs = model.params[layer][name]["weight"].shape
            down = random.uniform(-1, 1, (*experts, settings.lora_rank, inputs)) / inputs**0.5
            added[f"{layer}/{name}/lora_down"] = down.astype(np.float32)
            added[f"{layer}/{name}/lora_up"] = np.zeros((*experts, outputs, settings.lora_rank), np.float32)
    return added


def _added(model: Model, settings: Tuning) -> additions.Flat:
    """Creates the added parameters, each initialised to leave the model's outputs unchanged."""
    added = _lora(model, settings) if "lora" in settings.parameters else {}
    if "input_layer" in settings.parameters:
        added |= additions.flatten({"embedding/input_layer": additions.identity(model.architecture.embedding.width)})
    if "output_layer" in settings.parameters:
        added |= additions.flatten({"output_layer": additions.identity(model.architecture.width)})
    return added


def prepare(model: Model, settings: Tuning) -> tuple[Params, Callable[[str], bool]]:
    """Returns the parameter tree with its additions, and a predicate that says which paths are trained."""
    leaves = mesh.replicated(_added(model, settings), mesh.mesh_of(model.params))
    leaves |= additions.flatten(model.params)
    pattern = re.compile("|".join(f"(?:{_PATHS[part]})" for part in settings.parameters))
    # Where the model has no biases, the output layer's could not be folded into it.
    norm = model.architecture.final_norm
    unfoldable = {"output_layer/bias"} if norm and not norm.bias else set()

    def trains(path: str) -> bool:
        return bool(pattern.match(path)) and path not in unfoldable

    if not any(map(trains, leaves)):
        raise InputError(f"{model.name} has no {' or '.join(settings.parameters)} to train.")
    if "positions" in settings.parameters and not model.architecture.embedding.positions:
        progress.say(f"{model.name} has rotary positions, so there are no position embeddings to train.")
    return additions.unflatten(leaves), trains
