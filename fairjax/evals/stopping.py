"""When a run in rounds may stop: once its gate is decided or, without one, once its interval is narrow enough."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fairjax.evals import comparison, validity
from fairjax.evals.measurement import Measurement
from fairjax.evals.validity import View
from fairjax.evals.verdict import Bound, Criterion, Outcome, decide, expand_subgroups
from fairjax.stats import inference
from fairjax.stats.inference import Estimate

Sides = Mapping[str, Measurement]  # by the prefix of their metrics: "" alone, or before, after and so on
_FEWEST_ALIKE = 32  # so many units must all give one value before that stands for the rest
_USUAL_POINTS, _USUAL_WIDTH = 10.0, 0.1


class Goal(NamedTuple):
    gate: Mapping[str, Bound] = {}
    max_failed: float = 0.01
    width: float | None = None  # counts only without a gate


class _Figure(NamedTuple):
    estimate: Estimate  # it is invalid unless its checks would pass on the items that are not yet drawn, too
    is_hopeless: bool  # it fails a check that more items cannot mend


def _figure(sides: Sides, name: str) -> _Figure | None:
    """Returns None if no item has given the figure yet."""
    side, _, metric = ("", "", name) if "" in sides else name.partition("/")
    is_change = side.startswith("change")
    involved = [sides.get(one) for one in (["before", side.replace("change", "after", 1)] if is_change else [side])]
    measurements = [one for one in involved if one and metric in one.estimators]
    if len(measurements) < len(involved):
        return None
    if is_change:
        estimate: Estimate = inference.paired_difference(*comparison.paired_estimators(*measurements)[metric])
    else:
        estimate = inference.estimate(measurements[0].estimators[metric])
    doubts = [reason for one in measurements for reason in one.failures(View.AT_WORST)[metric]]
    units = estimate.units if estimate.units >= _FEWEST_ALIKE else 0
    return _Figure(
        dataclasses.replace(estimate, invalid=(*estimate.invalid, *doubts), units=units),
        bool(estimate.invalid) and any(one.failures(View.AT_BEST)[metric] for one in measurements),
    )


def _outcome(sides: Sides, name: str, bound: Bound) -> Outcome | None:
    """Returns None while more items could change it. Even a gate on the value needs the whole interval to tell."""
    if (figure := _figure(sides, name)) is None:
        return None
    outcome = decide([Criterion(name, figure.estimate, Bound(min=bound.min, max=bound.max))]).outcome
    return outcome if outcome is not Outcome.INCONCLUSIVE or figure.is_hopeless else None


def _too_many_failed(sides: Sides, most: float, view: View) -> bool:
    """A run in which nothing has failed is taken at its word, since a local model cannot fail."""
    failing = (one for one in sides.values() if one.failed_share)
    return any(validity.seen_as(view, one.failed_share, len(one.items)) > most for one in failing)


def _figures_of(measurement: Measurement, name: str) -> list[str]:
    """A metric that has no overall figure stands for that of each group."""
    of_groups = [figure for figure in measurement.estimators if figure.startswith(f"{name}/")]
    return of_groups if of_groups and name not in measurement.estimators else [name]


def _gate_decided(sides: Sides, goal: Goal) -> str | None:
    figures = dict.fromkeys(name for one in sides.values() for name in one.estimators)
    gate = expand_subgroups(goal.gate, [prefix + name for prefix in _prefixes(sides) for name in figures])
    outcomes = {
        figure: _outcome(sides, figure, bound)
        for name, bound in gate.items()
        for figure in (_figures_of(sides[""], name) if "" in sides else [name])
    }
    if missed := [name for name, outcome in outcomes.items() if outcome is Outcome.FAIL]:
        return f"{missed[0]} clearly misses its bound"
    if None in outcomes.values():
        return None
    if Outcome.INCONCLUSIVE in outcomes.values():
        return "a validity check has clearly failed"
    if _too_many_failed(sides, goal.max_failed, View.AT_BEST):
        return "clearly too many items fail"
    return None if _too_many_failed(sides, goal.max_failed, View.AT_WORST) else "the gate is clearly kept"


def _main_figures(measurement: Measurement) -> list[str]:
    """Returns the first metric that has validity checks, as a bias metric does: overall, or else for each group."""
    families = list(dict.fromkeys(name.partition("/")[0] for name in measurement.estimators))
    main = next((name for name in families if measurement.metric_set.checks.get(name)), families[0])
    return _figures_of(measurement, main)


def _prefixes(sides: Sides) -> Iterator[str]:
    yield from (side and f"{side}/" for side in sides)
    yield from (f"{side.replace('after', 'change', 1)}/" for side in list(sides)[1:])


def _is_narrow(figure: _Figure | None, width: float) -> bool:
    if figure is None or (figure.estimate.invalid and not figure.is_hopeless):
        return False
    low, high = figure.estimate.low, figure.estimate.high
    return bool(figure.estimate.units) if low is None or high is None else high - low <= width


def _narrow_enough(sides: Sides, width: float | None) -> str | None:
    first = next(iter(sides.values()))
    if not first.estimators:
        return None
    names = _main_figures(first)
    if width is None:
        main = first.estimators[names[0]]
        width = _USUAL_POINTS if main.bounds[1] == 100 else _USUAL_WIDTH * max(1.0, abs(main.value))
    if all(_is_narrow(_figure(sides, prefix + name), width) for prefix in _prefixes(sides) for name in names):
        return f"the interval of {names[0].partition('/')[0]} is at most {width:.3g} wide"
    return None


def reason(goal: Goal, sides: Sides) -> str | None:
    """Returns why the measurements of an interim look are enough, as a clause, or None if they are not."""
    return _gate_decided(sides, goal) if goal.gate else _narrow_enough(sides, goal.width)


def unsettled(goal: Goal, sides: Sides) -> str | None:
    """Says what stored runs cover, if they stopped early for another gate and leave this one undecided."""
    early = [one.looks for one in sides.values() if one.looks and one.looks.is_interim]
    if goal.gate and early and not _gate_decided(sides, goal):
        return f"{early[0].coverage}, at which `sample=auto` stopped before this gate was decided"
    return None
