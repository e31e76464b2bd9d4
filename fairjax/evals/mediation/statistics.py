"""The metrics of `locate` from its items, and the interval and test of each component."""

import random
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from fairjax.evals.measurement import Estimators, Item
from fairjax.scoring.patching.components import Component
from fairjax.scoring.patching.tokens import Protocol
from fairjax.stats import estimators, inference

LEVEL = 0.05
NEGLIGIBLE = 1e-3  # nats. Rounding errors can be consistent between pairs, so a smaller mean is never significant
SHARES = {"top_share": "top", "top_share/heads": "top_heads", "random_share": "random"}  # each one's patched set
Values = Float[np.ndarray, " pairs"]


def reported(nats: np.ndarray, protocol: Protocol) -> Any:
    """Converts changes of log-odds to the protocol's scale, as lists. Vig et al. give the odds ratio minus 1."""
    return (np.expm1(nats) if protocol == "vig" else nats).tolist()


def in_nats(effects: Sequence[Any], protocol: Protocol) -> np.ndarray:
    """Inverts `reported`."""
    return np.log1p(effects) if protocol == "vig" else np.array(effects, float)


def units_of(items: Sequence[Item]) -> list[int]:
    """Returns each item's independent unit: its template, or else its prompt."""
    return list(estimators.unit_numbers([item["template"] or item["prompt"] for item in items])[0])


def in_selection(clusters: Sequence[Hashable], seed: int) -> Bool[np.ndarray, " pairs"]:
    """Draws the half of the clusters on which the top components are selected. The rest is held out."""
    distinct = list(dict.fromkeys(clusters))
    chosen = set(random.Random(seed).sample(distinct, -(-len(distinct) // 2)))
    return np.array([cluster in chosen for cluster in clusters])


def p_value(nats: Values, clusters: Sequence[Hashable], comparisons: int = 1) -> float | None:
    """Tests a mean change of log-odds against 0, with Bonferroni's correction for the groups that were compared.

    Tests never use ratios, whose mean exceeds 1 even where the changes are pure noise.
    """
    p = inference.differs_from(estimators.mean(nats, clusters=clusters), 0)
    return p if p is None else min(1.0, comparisons * p)


def is_significant(nats: Values, p_corrected: float | None) -> bool:
    return p_corrected is not None and p_corrected < LEVEL and abs(float(nats.mean())) >= NEGLIGIBLE


def _share(held_out: Sequence[Item], patched: str, protocol: Protocol) -> estimators.Estimator:
    """A share of an effect that may be zero has no meaning, so it is undefined unless the effect is significant."""
    if not held_out or patched not in held_out[0]["joint_effect"]:
        return estimators.undefined()
    clusters, total = units_of(held_out), in_nats([item["total_effect"] for item in held_out], protocol)
    if not is_significant(total, p_value(total, clusters)):
        return estimators.undefined()
    joint = in_nats([item["joint_effect"][patched] for item in held_out], protocol)
    means = [estimators.mean(values, clusters=clusters) for values in (joint, total)]
    return estimators.combined(means, lambda both: 100 * both[0] / both[1])


def estimators_of(protocol: Protocol, items: Sequence[Item]) -> Estimators:
    scored = [item for item in items if not item.get("skipped")]
    if not scored:
        return dict.fromkeys(["total_effect", *SHARES], estimators.undefined())
    total = estimators.mean([item["total_effect"] for item in scored], clusters=units_of(scored), ideal=0)
    held_out = [item for item in scored if "joint_effect" in item]
    return {"total_effect": total} | {name: _share(held_out, patched, protocol) for name, patched in SHARES.items()}


def component_table(
    components: Sequence[Component],
    nats: Float[np.ndarray, "pairs components"],
    clusters: Sequence[Hashable],
    protocol: Protocol,
    comparisons: int = 1,
) -> dict[Component, dict[str, Any]]:
    """Returns each component's mean effect with its 95% interval, and its p-value with Holm's correction over all."""
    by_component = dict(zip(components, nats.T, strict=True))
    p_values = {one: p_value(values, clusters, comparisons) for one, values in by_component.items()}
    corrected, table = inference.holm(p_values), {}
    for one, values in by_component.items():
        estimate = inference.estimate(estimators.mean(reported(values, protocol), clusters=clusters))
        table[one] = {"name": one.name, **one._asdict(), "effect": estimate.value}
        table[one] |= {"low": estimate.low, "high": estimate.high, "p_corrected": corrected.get(one)}
        table[one]["significant"] = is_significant(values, corrected.get(one))
    return table
