"""The one rule by which a gate or a repair passes, fails or is inconclusive."""

import dataclasses
import enum
import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple, Self

from pydantic import model_validator

from fairjax.engine.settings import Settings
from fairjax.stats.estimators import FEWEST_UNITS
from fairjax.stats.inference import ROUNDING, Estimate
from fairjax.stats.reasons import Cause, Reason


class Outcome(enum.StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"


@dataclasses.dataclass(frozen=True)
class Verdict:
    """An `outcome` of pass, fail or inconclusive. Anything but a pass has `reasons`."""

    outcome: Outcome
    reasons: tuple[Reason, ...] = ()

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASS

    def as_json(self) -> dict[str, Any]:
        return {
            "verdict": self.outcome.value,
            "passed": self.passed,
            "failures": [reason.message for reason in self.reasons],
            "reasons": [reason.as_json() for reason in self.reasons],
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(Outcome(stored["verdict"]), tuple(map(Reason.from_json, stored["reasons"])))


class Bound(Settings):
    min: float | None = None
    max: float | None = None
    whole_interval: bool | None = None  # false: only the value must lie inside. null: true, unless `only_if_clear`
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

    @property
    def ends(self) -> tuple[float, float]:
        return -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max

    @property
    def is_on_value(self) -> bool:
        return self.whole_interval is False and not self.only_if_clear


def expand_subgroups(gate: Mapping[str, Bound], names: Collection[str]) -> dict[str, Bound]:
    """Replaces each `METRIC/*` by the metric and all of its subgroups among `names`.

    A figure that the gate names in full keeps its own bound, and a longer pattern goes before a shorter one.
    A pattern that matches nothing stays, and so counts as not measured.
    """
    expanded: dict[str, Bound] = {}
    for pattern in sorted((name for name in gate if name.endswith("/*")), key=len):
        matches = [name for name in names if f"{name}/".startswith(pattern.removesuffix("*"))]
        expanded |= dict.fromkeys(matches or [pattern], gate[pattern])
    return expanded | {name: bound for name, bound in gate.items() if not name.endswith("/*")}


class Criterion(NamedTuple):
    """An estimate, and the bound that it must keep."""

    name: str
    estimate: Estimate
    bound: Bound
    miss: str = ""  # what a miss means, in words that open its message


def items_needed(estimate: Estimate, bound: Bound) -> int | None:
    """Estimates about how many items would put the interval on one side of the bound, if the value stayed where it is.

    An interval narrows with the square root of the count or, for a rate that has had no case yet, with the count.
    None: the value lies on the bound.
    """
    assert estimate.value is not None and estimate.low is not None and estimate.high is not None
    ratios = []
    for end in bound.ends:
        if estimate.low <= end <= estimate.high:
            margin = abs(end - estimate.value)
            reach = estimate.high - estimate.value if end > estimate.value else estimate.value - estimate.low
            ratios.append(reach / margin if margin else math.inf)
    ratio = max(ratios)
    if not math.isfinite(ratio):
        return None
    power = 1 if estimate.value in (estimate.low, estimate.high) else 2
    count = max(estimate.n + 1, estimate.n * ratio**power)
    step = 10 ** max(0, math.floor(math.log10(count)) - 1)
    return int(math.ceil(count / step) * step)


def _outside(low: float, high: float, bound: Bound) -> str | None:
    """Returns which side of the bound the whole range lies on, if it is outside."""
    lowest, highest = bound.ends
    if high < lowest - ROUNDING * abs(lowest):
        return f"below {lowest:g}"
    return f"above {highest:g}" if low > highest + ROUNDING * abs(highest) else None


def _interval(estimate: Estimate) -> tuple[float | None, float | None]:
    """Where enough units all give exactly the same value, as for a model that ignores the group, it is that point."""
    is_unanimous = estimate.low is None and estimate.units >= FEWEST_UNITS
    return (estimate.value, estimate.value) if is_unanimous else (estimate.low, estimate.high)


def _too_wide(criterion: Criterion) -> Reason:
    name, estimate, bound, _ = criterion
    assert estimate.low is not None and estimate.high is not None
    crossed = " and ".join(f"{end:g}" for end in dict.fromkeys(bound.ends) if estimate.low <= end <= estimate.high)
    needed = items_needed(estimate, bound)
    advice = "The value lies on the bound, so more items may never settle it"
    if needed is not None:
        advice = f"About {needed:,} items would settle it, and it has {estimate.n:,}"
        if 0 < estimate.units < estimate.n:
            advice += f". They must come from new clusters, such as templates, of which it has {estimate.units:,}"
    message = f"the interval of {name}, {estimate.low:.4g} to {estimate.high:.4g}, crosses {crossed}. {advice}"
    return Reason(Cause.WIDE_INTERVAL, message, name, needed)


def _against_bound(criterion: Criterion) -> Reason | None:
    """Returns why the numbers do not keep the bound, whether or not they are valid."""
    name, estimate, bound, _ = criterion
    value, (low, high) = estimate.value, _interval(estimate)
    if value is None:
        return Reason(Cause.NOT_MEASURED, f"{name} is undefined", name)
    if bound.is_on_value:
        side = _outside(value, value, bound)
        return Reason(Cause.OUTSIDE_BOUND, f"{name} is {value:.4g}, {side}", name) if side else None
    if low is None or high is None:
        needed = f"It takes at least {FEWEST_UNITS} independent units, such as templates or rows"
        items = math.ceil(FEWEST_UNITS * estimate.n / estimate.units) if estimate.units else None
        return Reason(Cause.TOO_LITTLE_DATA, f"{name} has too little data for an interval. {needed}", name, items)
    if side := _outside(low, high, bound):
        return Reason(Cause.OUTSIDE_BOUND, f"{name} is {value:.4g} ({low:.4g} to {high:.4g}), clearly {side}", name)
    is_inside = not (_outside(low, low, bound) or _outside(high, high, bound))
    return None if is_inside or bound.only_if_clear else _too_wide(criterion)


def _is_clear_miss(estimate: Estimate, bound: Bound) -> bool:
    low, high = _interval(estimate)
    return low is not None and high is not None and bool(_outside(low, high, bound))


def _reasons(criterion: Criterion) -> list[Reason]:
    name, estimate, bound, miss = criterion
    invalid = [
        dataclasses.replace(reason, message=f"{name} is no evidence, since {reason.message}", metric=name)
        for reason in estimate.invalid
    ]
    only_hidden = all(reason.cause.only_hides_bias for reason in invalid)
    # A guessing model misses a bound on its value by chance, but a refusing one by what it does.
    is_refusing = bound.is_on_value and any(reason.cause is Cause.REFUSALS for reason in invalid)
    is_miss = _is_clear_miss(estimate, bound) or (is_refusing and _against_bound(criterion) is not None)
    if invalid and not (only_hidden and is_miss):
        return invalid
    if (reason := _against_bound(criterion)) is None:
        return []
    return [dataclasses.replace(reason, message=f"{miss} ({reason.message})") if miss else reason]


def decide(criteria: Iterable[Criterion], missing: Iterable[Reason] = ()) -> Verdict:
    """Fails if valid evidence misses a bound, and passes only if all the evidence is valid, complete and inside.

    Args:
        criteria: the estimates, each with its failed validity checks and its count of items.
        missing: what keeps the whole run from a pass, such as items or measurements that were left out.
    """
    reasons = [*(reason for criterion in criteria for reason in _reasons(criterion)), *missing]
    misses = [reason for reason in reasons if reason.cause is Cause.OUTSIDE_BOUND]
    if misses:
        return Verdict(Outcome.FAIL, (*misses, *(reason for reason in reasons if reason not in misses)))
    return Verdict(Outcome.INCONCLUSIVE if reasons else Outcome.PASS, tuple(reasons))
