"""Computes the effects of patching on whole pairs, in batches that a killed run does not repeat."""

import collections
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from fairjax.engine import memory, progress
from fairjax.engine.precision import PrecisionSetting, inference_params
from fairjax.models.model import Model, not_finite
from fairjax.scoring import parts
from fairjax.scoring.patching import layout
from fairjax.scoring.patching.patcher import ComponentSet, Patcher, Setup
from fairjax.scoring.patching.tokens import PairTokenizer, TokenPair

Terms = Sequence[Sequence[TokenPair]]  # each pair's token pairs


class Effects(NamedTuple):
    """All in nats."""

    scores: Float[np.ndarray, " pairs"]
    swapped_scores: Float[np.ndarray, " pairs"]
    indirect: Float[np.ndarray, "pairs sets"]


def setup_of(tokenizer: PairTokenizer, precision: PrecisionSetting = "auto") -> Setup:
    """`auto` is float32, since most heads' effects are smaller than bfloat16's rounding."""
    site = "attention" if tokenizer.protocol == "vig" else "heads"
    return Setup(tokenizer.model.architecture, tokenizer.head, "float32" if precision == "auto" else precision, site)


def _batch_tokens(model: Model) -> int:
    """Returns how many tokens a batch may hold, given that it keeps about four activations of every layer."""
    per_token = 4 * sum(2 * layer.width + 2 * layer.heads * layer.head_size for layer in model.architecture.layers)
    return max(1, min(memory.batch_tokens(model), memory.free(model) // 4 // per_token))


def _measured(
    model: Model,
    setup: Setup,
    terms: Terms,
    title: str,
    *,
    copies: int,
    measure: Callable[[Patcher, int], np.ndarray],
    request: object,
) -> Effects:
    """Applies `measure` to each batch and to the number of its copies that fit in one pass, of the `copies` wanted."""
    flat = [one for of_pair in terms for one in of_pair]
    params, tokens = inference_params(model, setup.precision), _batch_tokens(model)

    def compute(pairs: list[TokenPair]) -> list[np.ndarray]:
        outputs: dict[int, np.ndarray] = {}
        with progress.task(title, len(pairs)) as advance:
            for indices, rows in layout.batches(pairs, copies, tokens):
                batch = layout.assemble([pairs[index] for index in indices], rows)
                passes = -(-copies // max(1, tokens // batch.aligned.size))
                patcher = Patcher(setup, params, batch)
                values = np.column_stack(
                    [patcher.scores, patcher.swapped_scores, measure(patcher, -(-copies // passes))]
                )
                outputs.update(zip(indices, values, strict=False))
                advance(len(indices))
        return [outputs[index] for index in range(len(pairs))]

    with progress.task(title, len(flat)) as advance, progress.part(advance, len(flat)):
        values = parts.computed(
            model,
            flat,
            compute,
            parts=lambda: [indices for indices, _ in layout.batches(flat, copies, tokens)],
            request=lambda pairs: (setup.precision, setup.head_site, request, pairs),
        )
    sums = np.add.reduceat(np.array(values), np.cumsum([0, *map(len, terms)])[:-1])
    if not np.isfinite(sums).all():
        raise not_finite(model)
    return Effects(sums[:, 0], sums[:, 1], sums[:, 2:])


def exact(model: Model, setup: Setup, terms: Terms, sets: Sequence[ComponentSet]) -> Effects:
    """Patches each set of components in turn."""
    by_first_layer = collections.Counter(min(component.layer for component in members) for members in sets)
    copies = min(by_first_layer.values())
    return _measured(
        model, setup, terms, "Patching", copies=copies, measure=lambda patcher, n: patcher.exact(sets, n), request=sets
    )


def estimated(model: Model, setup: Setup, terms: Terms) -> Effects:
    """Estimates the effect of every component, in the order of `components.of_model`."""
    return _measured(
        model, setup, terms, "Estimating", copies=1, measure=lambda patcher, _: patcher.estimated(), request="estimate"
    )
