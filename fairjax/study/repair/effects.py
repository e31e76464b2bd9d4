"""The paired changes that a repair made."""

import dataclasses
from collections.abc import Mapping

from fairjax.evals import counterfactual_gaps
from fairjax.evals.base import Measurements
from fairjax.evals.comparison import compare
from fairjax.evals.counterfactual_gaps import lone_change
from fairjax.evals.measurement import Measurement
from fairjax.report.verdict import CONTROLS, Effects
from fairjax.stats.inference import Estimate


def rescaled(estimate: Estimate, factor: float, offset: float = 0.0) -> Estimate:
    """Returns `factor * estimate + offset`, with its interval and its failed validity checks."""
    value, low, high = (
        None if number is None else factor * number + offset for number in (estimate.value, estimate.low, estimate.high)
    )
    low, high = (low, high) if factor > 0 else (high, low)
    return Estimate(value, low, high, estimate.n, invalid=estimate.invalid, units=estimate.units)


def cost(metric: str, before: Measurement, after: Measurement) -> Estimate:
    """Returns the quality that is lost, in points or, for perplexity, in percent."""
    factor = 100 / before.estimators[metric].value if metric == "perplexity" else -1
    lost = rescaled(lone_change(before, after, metric), factor)
    # One row in 200 is exactly half a point, which rounding must not put over a budget of 0.5.
    return dataclasses.replace(lost, value=lost.value and round(lost.value, 9))


def measure(sides: Mapping[str, Measurements], quality: str) -> Effects:
    before, after = sides["before"], sides["after"]
    claim = before["claim"].items[0]["cell"]
    roles = [role for role in before if role != "confirmation"]  # whose metrics may have the same names
    changed = {name: change for role in roles for name, change in compare(before[role], after[role]).items()}
    old, new = (counterfactual_gaps.leads([side["claim"], side["cells"]], "gap_seen_words") for side in (before, after))
    return Effects(
        claim=claim,
        quality=quality,
        before={name: sample.value for role in roles for name, sample in before[role].estimators.items()},
        changes=changed | {claim: lone_change(before["claim"], after["claim"], claim)},
        over_controls={
            name: lone_change(sides[f"after_{name}"]["claim"], after["claim"], claim)
            for name in CONTROLS
            if f"after_{name}" in sides
        },
        cost=cost(quality, before["quality"], after["quality"]),
        leads=(old, new),
    )
