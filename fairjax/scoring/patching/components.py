"""The parts of a transformer that can be patched."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from fairjax.errors import InputError
from fairjax.models.architecture import Architecture

_NAME = re.compile(r"head_(\d+)\.(\d+)|(layer|mlp)_(\d+)")


class Component(NamedTuple):
    """One attention head, one MLP, or as the kind "layer" all the heads of one layer. Numbers start at 0."""

    kind: Literal["head", "layer", "mlp"]
    layer: int
    head: int | None = None

    @property
    def name(self) -> str:
        return f"head_{self.layer}.{self.head}" if self.kind == "head" else f"{self.kind}_{self.layer}"

    @classmethod
    def parse(cls, name: str) -> "Component":
        if not (match := _NAME.fullmatch(name)):
            raise InputError(f"{name!r} names no component. Write head_5.8 for head 8 of layer 5, or mlp_3.")
        if match[1]:
            return cls("head", int(match[1]), int(match[2]))
        return cls("mlp" if match[3] == "mlp" else "layer", int(match[4]))


FIRST_MLP = Component("mlp", 0)


def of_layer(layer: int, heads: int) -> list[Component]:
    """Lists a layer's components in the order of every array of effects: each head, all its heads, and its MLP."""
    return [
        *(Component("head", layer, head) for head in range(heads)),
        Component("layer", layer),
        Component("mlp", layer),
    ]


def of_model(architecture: Architecture) -> list[Component]:
    return [one for index, config in enumerate(architecture.layers) for one in of_layer(index, config.heads)]


def from_details(details: Mapping[str, Any]) -> list[Component]:
    """Returns the top components of a `locate` result, strongest first."""
    if "top_components" not in details:
        raise InputError("This is not a result of `locate`, so it names no components.")
    return [Component.parse(entry["name"]) for entry in details["top_components"]]
