"""Bounds on metrics that decide a run's exit status."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import model_validator

from fairjax.engine.settings import Settings
from fairjax.errors import suggest
from fairjax.stats.inference import Estimate


class Bound(Settings):
    min: float | None = None
    max: float | None = None
    whole_interval: bool = False  # the 95% interval must lie inside, not just the value

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give `min`, `max` or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self


def _failure(name: str, bound: Bound, metrics: Mapping[str, Estimate]) -> str | None:
    if name not in metrics:
        return f"{name} was not measured. {suggest(name, metrics)}"
    metric = metrics[name]
    low, high = (metric.low, metric.high) if bound.whole_interval else (metric.value, metric.value)
    subject = f"the interval of {name}" if bound.whole_interval else name
    if low is None or high is None:
        return f"{subject} is undefined" + ("" if metric.value is None else ", for too little data")
    if metric.doubt:
        return f"{name} is no evidence, since {metric.doubt}"
    if bound.min is not None and low < bound.min:
        return f"{subject} reaches {low:.4g}, below {bound.min:g}"
    if bound.max is not None and high > bound.max:
        return f"{subject} reaches {high:.4g}, above {bound.max:g}"
    return None


def evaluate(
    gate: Mapping[str, Bound], metrics: Mapping[str, Estimate], partial: str | None = None
) -> dict[str, Any] | None:
    """A metric that is undefined or absent does not pass, and neither does a run that is `partial`."""
    failures = [failure for name, bound in gate.items() if (failure := _failure(name, bound, metrics))]
    if partial:
        failures.append(f"the run is partial, with {partial}. Set `allow_partial` to gate on it")
    return {"passed": not failures, "failures": failures} if gate else None
