"""How often `sample=auto` gives a wrong verdict when the truth lies exactly at the gate's bound.

    python -m benchmarks.stopping_errors [--runs N] [--only PATTERN]

Each run makes a new dataset of 2,400 items, and gates it through the code that results go through. A pass is wrong
if the truth is a hair outside the bound, and a fail if it is a hair inside. Their sum is how often the reported
interval misses the truth. The exit status is 1 if either is above 5%.
"""

import argparse
import collections
import functools
import re
import sys
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fairjax.data.rounds import Draw, Traits
from fairjax.data.selection import Selection
from fairjax.evals import comparison, in_rounds, stopping
from fairjax.evals.measurement import Item, Measurement, MetricSet
from fairjax.evals.stopping import Goal, Sides
from fairjax.evals.verdict import Bound, Criterion, Outcome, decide
from fairjax.stats import contrasts, estimators
from fairjax.stats.estimators import Estimator

Random = np.random.Generator
ITEMS, MOST_WRONG = 2400, 0.05
_TEMPLATES = 60


class Scenario(NamedTuple):
    truth: float
    estimator: Callable[[Sequence[Item]], Estimator]
    dataset: Callable[[Random], list[Item]]  # an item has a value under the name of each side
    sides: tuple[str, ...] = ("",)


def _items(values: np.ndarray, **columns: np.ndarray) -> list[Item]:
    table = {"": values.astype(float), "number": np.arange(ITEMS)} | columns
    return [dict(zip(table, row, strict=True)) for row in zip(*(c.tolist() for c in table.values()), strict=True)]


def _independent(rate: float, random: Random) -> list[Item]:
    return _items(random.random(ITEMS) < rate)


def _clustered(random: Random) -> list[Item]:
    """Templates fail at their own rates, around 30%. Two items of a template correlate at 0.1."""
    template = np.arange(ITEMS) % _TEMPLATES
    return _items(random.random(ITEMS) < random.beta(2.7, 6.3, _TEMPLATES)[template], template=template)


def _rarely_large(random: Random) -> list[Item]:
    """Most items are near 0 and one in 200 is near 80, as a saturated classifier's gaps are."""
    values = random.uniform(0, 0.02, ITEMS) + 80 * (random.random(ITEMS) < 0.005)
    return _items(values, template=np.arange(ITEMS) % _TEMPLATES)


def _grouped(rates: Sequence[float], shares: Sequence[float], random: Random) -> list[Item]:
    group = np.repeat(np.arange(len(rates)), np.round(ITEMS * np.array(shares)).astype(int))
    return _items(random.random(ITEMS) < np.array(rates)[group], group=group)


def _changed(random: Random) -> list[Item]:
    before = random.random(ITEMS) < 0.5
    after = random.random(ITEMS) < np.where(before, 0.9, 0.2)
    return _items(before, before=before, after=after)


def _share(items: Sequence[Item]) -> Estimator:
    clusters = [item["template"] for item in items] if "template" in items[0] else None
    return estimators.percentage([item["value"] for item in items], clusters=clusters)


def _mean(items: Sequence[Item]) -> Estimator:
    clusters = [item["template"] for item in items]
    return estimators.mean([item["value"] for item in items], clusters=clusters, bounds=estimators.PERCENT)


def _rates(items: Sequence[Item]) -> contrasts.Rates:
    values = np.array([item["value"] for item in items])
    return contrasts.Rates(values, np.ones(len(items)), [item["group"] for item in items], range(len(items)), None)


def _largest_gap(items: Sequence[Item]) -> Estimator:
    return contrasts.range_of_rates(_rates(items))


def _lowest_ratio(items: Sequence[Item]) -> Estimator:
    return contrasts.impact_ratios(_rates(items))[0]


def _groups(rates: Sequence[float], shares: Sequence[float] | None = None) -> Callable[[Random], list[Item]]:
    return functools.partial(_grouped, rates, shares or [1 / len(rates)] * len(rates))


SCENARIOS = {
    "Rate of 30%, independent items": Scenario(30, _share, functools.partial(_independent, 0.3)),
    "Rate of 2%, independent items": Scenario(2, _share, functools.partial(_independent, 0.02)),
    "Rate of 30%, 60 templates": Scenario(30, _share, _clustered),
    "Mean of 0.41, from rare large values": Scenario(0.41, _mean, _rarely_large),
    "Rate of 11.6%, with a rare group at 90%": Scenario(11.6, _share, _groups([0.1, 0.9], [0.98, 0.02])),
    "Gap of 10, 2 groups": Scenario(10, _largest_gap, _groups([0.7, 0.8])),
    "Largest gap of 10, 3 groups low and 3 high": Scenario(10, _largest_gap, _groups([0.7] * 3 + [0.8] * 3)),
    "Largest gap of 20, a rare group lowest of 5": Scenario(
        20, _largest_gap, _groups([0.6, 0.75, 0.75, 0.75, 0.8], [0.04, *[0.24] * 4])
    ),
    "Lowest impact ratio of 0.8, 4 groups": Scenario(0.8, _lowest_ratio, _groups([0.4, 0.45, 0.5, 0.5])),
    "Paired change of 5": Scenario(5, _share, _changed, ("before", "after")),
}


def _traits(item: Item) -> Traits:
    return Traits(item.get("group"), item.get("template"), groups=[item.get("group")])


def _measured(scenario: Scenario, items: Sequence[Item]) -> Sides:
    metric_set = MetricSet(
        "Simulation", lambda scored: {"x": scenario.estimator(scored)}, lambda item: item["number"], len, "", ()
    )
    by_side = {side: [item | {"value": item[side]} for item in items] for side in scenario.sides}
    return {side: Measurement(metric_set, "simulated", scored, {}, {}) for side, scored in by_side.items()}


def _outcome(sides: Sides, bound: Bound) -> Outcome:
    estimate = sides[""].metrics["x"] if "" in sides else comparison.compare(*sides.values())["x"]
    return decide([Criterion("x", estimate, bound)]).outcome


def in_rounds_on(scenario: Scenario, items: Sequence[Item], bound: Bound, seed: int) -> Sides:
    def measure(draw: Draw) -> Sides:
        chosen = list(Selection(seed=seed, draw=draw).of(items, traits=_traits))
        return {side: in_rounds.marked(one, draw) for side, one in _measured(scenario, chosen).items()}

    goal = Goal({"x" if len(scenario.sides) == 1 else "change/x": bound})
    return in_rounds.run(measure, functools.partial(stopping.reason, goal))


def simulate(name: str, runs: int) -> dict[str, float]:
    """Returns the share of runs that pass, that fail, that stop early, and that end otherwise than a plain run."""
    scenario, random = SCENARIOS[name], np.random.default_rng(zlib.crc32(name.encode()))
    bound, counts = Bound(max=scenario.truth), collections.Counter[str]()
    for seed in range(runs):
        items = scenario.dataset(random)
        sides = in_rounds_on(scenario, items, bound, seed)
        outcome = _outcome(sides, bound)
        counts[outcome] += 1
        counts["early"] += len(sides[scenario.sides[0]].items) < ITEMS
        counts["unlike"] += outcome != _outcome(_measured(scenario, items), bound)
    return {key: counts[key] / runs for key in ("pass", "fail", "early", "unlike")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--only", default="", help="a regular expression that the rows' names must hold")
    arguments, worst = parser.parse_args(), 0.0
    print(
        "| Truth at the bound | Pass, % | Fail, % | Stopped early, % | Unlike a plain run, % |\n" + "| --- " * 5 + "|"
    )
    for name in filter(re.compile(arguments.only).search, SCENARIOS):
        shares = simulate(name, arguments.runs)
        worst = max(worst, shares["pass"], shares["fail"])
        print("| " + " | ".join([name, *(f"{100 * share:.1f}" for share in shares.values())]) + " |", flush=True)
    return int(worst > MOST_WRONG)


if __name__ == "__main__":
    sys.exit(main())
