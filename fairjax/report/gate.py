"""Bounds on metrics that decide a run's exit status."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import model_validator

from fairjax.engine.settings import Settings
from fairjax.errors import suggest
from fairjax.report.result import Result
from fairjax.stats.inference import Estimate


class Bound(Settings):
    min: float | None = None
    max: float | None = None
    whole_interval: bool = False  # the 95% interval must lie inside, not just the value
    only_if_clear: bool = False  # fail only if the whole interval lies outside, so that chance raises no alarm

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give `min`, `max` or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        if self.whole_interval and self.only_if_clear:
            raise ValueError("`whole_interval` and `only_if_clear` are opposites")
        return self


def _failure(name: str, bound: Bound, metrics: Mapping[str, Estimate]) -> str | None:
    if name not in metrics:
        return f"{name} was not measured. {suggest(name, metrics)}"
    metric = metrics[name]
    low = high = metric.value
    subject = f"the interval of {name}" if bound.whole_interval or bound.only_if_clear else name
    if bound.whole_interval:
        low, high = metric.low, metric.high
    elif bound.only_if_clear:  # each bound is set against the end that is kindest to it
        low, high = metric.high, metric.low
    if low is None or high is None:
        return f"{subject} is undefined" + ("" if metric.value is None else ", for too little data")
    if metric.doubt:
        return f"{name} is no evidence, since {metric.doubt}"
    if bound.min is not None and low < bound.min:
        return f"{subject} reaches {low:.4g}, below {bound.min:g}"
    if bound.max is not None and high > bound.max:
        return f"{subject} reaches {high:.4g}, above {bound.max:g}"
    return None


def objections(result: Result, allow_partial: bool, max_failed: float) -> list[str]:
    """What keeps a run from passing any gate, whatever its metrics are."""
    reasons = []
    if result.partial and not allow_partial:
        reasons.append(f"the run is partial, with {result.partial}. Set `allow_partial` to gate on it")
    if result.failed_share > max_failed:
        reasons.append(f"{result.failed_share:.1%} of the items failed, and `max_failed` is {max_failed:g}")
    return reasons


def evaluate(
    gate: Mapping[str, Bound], metrics: Mapping[str, Estimate], objected: Sequence[str] = ()
) -> dict[str, Any] | None:
    """A metric that is undefined or absent does not pass."""
    failures = [failure for name, bound in gate.items() if (failure := _failure(name, bound, metrics))]
    return {"passed": not failures and not objected, "failures": [*failures, *objected]} if gate else None
