"""Names the activations that can be captured or replaced, and does both during a forward pass."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from fairjax.errors import InputError, suggest
from fairjax.models.architecture import Architecture, Attached, Layer

Intervention = Callable[[Array], Array]
Interventions = Mapping[str, Intervention]
Activations = dict[str, Array]
DECODER = "decoder/"  # the prefix of the sites in an encoder-decoder's decoder


def layer_sites(config: Layer) -> list[str]:
    """Lists one layer's sites in the order of computation, without the layer's prefix."""
    cross = ["cross_attention", "cross_heads", "cross_attention_output"] if config.cross_attention else []
    neurons = [] if config.experts else ["neurons"]  # each token activates other experts' neurons
    return ["attention", "heads", "attention_output", *cross, *neurons, "mlp_output", "residual"]


def is_attention(site: str) -> bool:
    """Returns whether the site holds attention weights, and so has an axis of keys."""
    return site.endswith("attention")


def names(architecture: Architecture) -> list[str]:
    """Lists a model's sites in the order of computation. Layers that share weights have separate sites."""
    own = [f"layer_{index}/{site}" for index, config in enumerate(architecture.layers) for site in layer_sites(config)]
    decoder = [DECODER + name for name in names(architecture.decoder)] if architecture.decoder else []
    return ["embeddings", *own, *decoder]


def check_names(architecture: Architecture, given: Iterable[str]) -> None:
    known = names(architecture)
    for name in given:
        if name not in known:
            last = len(architecture.layers) - 1
            hint = suggest(str(name), known)
            if not hint.startswith("Did you mean"):
                hint = f"A layer's sites are: {', '.join(layer_sites(architecture.layers[0]))}."
            raise InputError(
                f"Unknown site {name!r}. {hint} The layers are layer_0 to layer_{last}, and `model.sites` lists "
                "every name."
            )


def checked(architecture: Architecture, intervene: Interventions) -> dict[str, Intervention]:
    """Validates a user's interventions, and wraps each in a check of its result's shape."""
    if not isinstance(intervene, Mapping):
        raise InputError(f"Interventions should be a dict from site names to functions, not {intervene!r:.60}.")
    check_names(architecture, intervene)

    def wrapped(site: str, function: Intervention) -> Intervention:
        if not callable(function):
            raise InputError(
                f"The intervention at {site!r} should be a function. To set a value, use `lambda x: value`."
            )

        def intervention(activation: Array) -> Array:
            result: Any = function(activation)
            if (shape := getattr(result, "shape", None)) != activation.shape:
                actual = f"{result!r:.40}" if shape is None else f"the shape {tuple(shape)}"
                raise InputError(
                    f"The intervention at {site!r} returned {actual}. It should return an array of its input's "
                    f"shape, {activation.shape}."
                )
            return jnp.asarray(result)

        return intervention

    return {site: wrapped(site, function) for site, function in intervene.items()}


class Hooks:
    """The captures and interventions of one forward pass, or of one part of it."""

    def __init__(
        self, capture: Collection[str] = (), intervene: Interventions | None = None, attached: Attached = ()
    ) -> None:
        self.capture, self.intervene = frozenset(capture), dict(intervene or {})
        self._changes = [*attached, *self.intervene.items()]
        self.captured: Activations = {}

    def __contains__(self, site: str) -> bool:
        return site in self.capture or site in dict(self._changes)

    def __call__(self, site: str, activation: Array) -> Array:
        """Returns the activation after any intervention, and records it if the site is captured.

        Interventions and captures always see float32.
        """
        for change in (change for name, change in self._changes if name == site):
            activation = change(activation.astype(jnp.float32)).astype(activation.dtype)
        if site in self.capture:
            self.captured[site] = activation.astype(jnp.float32)
        return activation

    def under(self, prefix: str) -> "Hooks":
        """Returns the hooks whose sites start with `prefix`, named without it."""
        capture = [site.removeprefix(prefix) for site in self.capture if site.startswith(prefix)]
        intervene = {site.removeprefix(prefix): one for site, one in self.intervene.items() if site.startswith(prefix)}
        return Hooks(capture, intervene)

    def record(self, prefix: str, activations: Activations) -> None:
        """Keeps the wanted activations of the part of the model that `prefix` names."""
        self.captured |= {prefix + site: one for site, one in activations.items() if prefix + site in self.capture}
