"""Measures every component's effect, exactly or by an estimate, and selects the strongest."""

import random
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from fairjax.models.architecture import Architecture
from fairjax.models.model import Model
from fairjax.scoring.patching import components, effects, layout
from fairjax.scoring.patching.components import FIRST_MLP, Component
from fairjax.scoring.patching.effects import Effects, Terms
from fairjax.scoring.patching.pairs import Pair
from fairjax.scoring.patching.patcher import Setup
from fairjax.scoring.patching.tokens import PairTokenizer

Method = Literal["auto", "exact", "estimate"]
_MOST_WEIGHTS = 1e9  # in the layers of a model that `auto` patches exactly
_MOST_FLOPS = 1e14  # about ten minutes on two CPU cores
_ROUNDING = 1e-6  # nats


class Ranking(NamedTuple):
    method: Method
    effects: Effects  # of each of `components.of_model`
    top: list[Component]  # heads and MLPs, strongest first
    top_heads: list[Component]
    exact: set[Component]  # the others' effects are estimates


def resolve(method: Method, architecture: Architecture, terms: Terms) -> Method:
    """Settles `auto` by the size of the model and of the work, so that every machine chooses alike."""
    if method != "auto":
        return method
    layer, depth = architecture.layers[0], len(architecture.layers)
    attention = 2 * (layer.heads + layer.key_heads) * layer.head_size
    weights = depth * layer.width * (attention + (2 + layer.gated) * layer.mlp_width)
    tokens = sum(layout.length_of(one) for of_pair in terms for one in of_pair)
    flops = weights * tokens * len(components.of_model(architecture))  # a patched copy runs half of the layers
    return "exact" if weights <= _MOST_WEIGHTS and flops <= _MOST_FLOPS else "estimate"


def _strongest(strengths: dict[Component, float], count: int) -> tuple[list[Component], list[Component]]:
    """Returns the strongest heads and MLPs together, and the strongest heads alone."""
    ranked = sorted((one for one in strengths if strengths[one] > _ROUNDING), key=lambda one: -strengths[one])
    return [one for one in ranked if one.kind != "layer"][:count], [one for one in ranked if one.kind == "head"][:count]


def rank(
    model: Model, setup: Setup, terms: Terms, selection: Bool[np.ndarray, " pairs"], *, method: Method, count: int
) -> Ranking:
    """Selects the components that push furthest in the total effect's direction, on the pairs in `selection`.

    An estimate only proposes twice as many candidates, which exact patching then ranks.
    """
    every, method = components.of_model(model.architecture), resolve(method, model.architecture, terms)
    if method == "exact":
        measured = effects.exact(model, setup, terms, [(one,) for one in every])
    else:
        measured = effects.estimated(model, setup, terms)
    direction = -1 if (measured.swapped_scores - measured.scores)[selection].sum() < 0 else 1

    def strengths(
        among: Sequence[Component], indirect: Float[np.ndarray, "pairs components"]
    ) -> dict[Component, float]:
        return dict(zip(among, direction * indirect[selection].mean(axis=0), strict=True))

    if method == "exact":
        return Ranking(method, measured, *_strongest(strengths(every, measured.indirect), count), set(every))
    overall, heads = _strongest(strengths(every, measured.indirect), 2 * count)
    if not (candidates := list(dict.fromkeys([*overall, *heads]))):
        return Ranking(method, measured, [], [], {FIRST_MLP})
    columns = [every.index(one) for one in candidates]
    measured.indirect[:, columns] = exact = effects.exact(model, setup, terms, [(one,) for one in candidates]).indirect
    return Ranking(method, measured, *_strongest(strengths(candidates, exact), count), {FIRST_MLP, *candidates})


def top_components(
    model: Model, pairs: Sequence[Pair], count: int = 10, method: Method = "auto", labels: Sequence[str] | None = None
) -> list[Component]:
    """Returns up to `count` heads and MLPs that push furthest in the total effect's direction, strongest first.

    It selects on all the pairs, takes their text as it is, and tests nothing. `labels` names a classifier's outputs.
    """
    tokenizer = PairTokenizer(model, class_names=labels)
    terms = list(tokenizer.usable(pairs)[0].values())
    return rank(model, effects.setup_of(tokenizer), terms, np.ones(len(terms), bool), method=method, count=count).top


def random_control(architecture: Architecture, top: Sequence[Component], seed: int) -> list[Component]:
    """Draws as many other heads and MLPs as `top` has of each, or all that are left."""
    draw, chosen = random.Random(seed), []
    for kind in ("head", "mlp"):
        others = [one for one in components.of_model(architecture) if one.kind == kind and one not in top]
        chosen += draw.sample(others, min(len(others), sum(one.kind == kind for one in top)))
    return chosen
