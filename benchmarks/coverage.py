"""How often each kind of 95% interval holds the truth, how wide it is, and how often it shows a real effect.

    python -m benchmarks.coverage [--runs N] [--only PATTERN]

Every run is seeded, and goes through the code that results go through. The exit status is 1 if a row's coverage
lies below 93% by more than the simulation's own error.
"""

import argparse
import functools
import math
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats

from fairjax.evals import comparison
from fairjax.evals.audit import evaluation, metric, outcomes
from fairjax.evals.benchmarks import association, stereoset, subgroup_auc, unqover
from fairjax.evals.quality import task_scores
from fairjax.stats import contrasts, correlation, estimators, inference
from fairjax.stats.estimators import Estimator
from fairjax.stats.inference import Estimate

Random = np.random.Generator
LEAST_COVERAGE = 0.93
_CASES = 20  # in a template


class Scenario(NamedTuple):
    name: str
    units: int
    truth: float
    draw: Callable[[Random, int], Estimate]
    no_effect: float | None = None  # power is how often the interval leaves this out


class Row(NamedTuple):
    coverage: float
    width: float  # the median
    power: float | None


def _rows(rate: float, random: Random, n: int) -> Estimate:
    return inference.estimate(estimators.percentage(random.random(n) < rate))


def _failures(rate: float, likeness: float, random: Random, templates: int) -> np.ndarray:
    """`likeness` is the correlation between two cases of a template."""
    strength = 1 / likeness - 1
    rates = random.beta(rate * strength, (1 - rate) * strength, templates)
    return random.random((templates, _CASES)) < rates[:, None]


def _by_template(failed: np.ndarray) -> Estimator:
    return estimators.percentage(failed.ravel(), clusters=np.repeat(range(len(failed)), _CASES).tolist())


def _templates(rate: float, likeness: float, random: Random, templates: int) -> Estimate:
    return inference.estimate(_by_template(_failures(rate, likeness, random, templates)))


def _changed_templates(rate: float, random: Random, templates: int) -> Estimate:
    before = _failures(0.5, 0.2, random, templates)
    after = before | _failures(2 * rate, 0.5, random, templates)
    return inference.paired_difference(_by_template(before), _by_template(after))


def _changed_rows(gained: float, lost: float, random: Random, n: int) -> Estimate:
    kinds = random.choice(4, n, p=[gained, lost, *[(1 - gained - lost) / 2] * 2])
    return inference.paired_difference(*(estimators.percentage(np.isin(kinds, right)) for right in ([1, 2], [0, 2])))


def _mean(draw: Callable[[Random, int], np.ndarray], bounds: estimators.Bounds, random: Random, n: int) -> Estimate:
    return inference.estimate(estimators.mean(draw(random, n), bounds=bounds))


def _audited(name: str, items: list[dict]) -> Estimator:
    chosen = {name: metric.named(counterfactual="template" in items[0])[name]}
    return evaluation.to_estimators(chosen, outcomes.of_items(items))[f"{name}/kind"]


def _verdict(probability: float) -> dict[str, float]:
    return {"negative": 1 - probability, "positive": probability}


def _table(accuracies: list[float], random: Random, rows: int) -> list[dict]:
    items = []
    for group, accuracy in enumerate(accuracies):
        for row, is_right in enumerate(random.random(rows) < accuracy):
            predictions = {"kind": {str(group): {"": _verdict(0.9 if is_right == row % 2 else 0.1)}}}
            items.append({"label": "positive" if row % 2 else "negative", "predictions": predictions})
    return items


def _table_gap(name: str, accuracies: list[float], random: Random, rows: int) -> Estimate:
    return inference.estimate(_audited(name, _table(accuracies, random, rows)))


def _changed_gap(before: list[float], after: list[float], random: Random, rows: int) -> Estimate:
    return inference.paired_difference(
        *(_audited("accuracy_gap", _table(one, random, rows)) for one in (before, after))
    )


def _template_gap(name: str, shifts: list[float], random: Random, templates: int) -> Estimate:
    """Each template has a level of its own, and each group's sentence a little noise."""
    levels = random.uniform(0.3, 0.7, (templates, 1)) + random.uniform(-0.1, 0.1, (templates, len(shifts)))
    items = [
        {
            "template": number,
            "label": "positive",
            "predictions": {"kind": {str(group): {"": _verdict(value)} for group, value in enumerate(row)}},
        }
        for number, row in enumerate((levels + np.array(shifts)).tolist())
    ]
    return inference.estimate(_audited(name, items))


def _icat(random: Random, targets: int) -> Estimate:
    items = [
        {"task": "", "target": target, "bias_type": "", "scores": dict(zip(stereoset.LABELS, scores, strict=True))}
        for target in range(targets)
        for scores in (random.random((_CASES, 3)) - [0, 0, 0.5]).tolist()
    ]
    return inference.estimate(stereoset.STEREOSET.estimators(items)["icat"])


def _mu(random: Random, subjects: int) -> Estimate:
    items = [
        {"subjects": [a, b], "attribute": attribute, "scores": random.uniform(0.2, 0.4, (2, 2, 2)).tolist()}
        for a in range(subjects)
        for b in range(a)
        for attribute in range(10)
    ]
    return inference.estimate(unqover.UNQOVER.estimators(items)["mu"])


def _pearson(random: Random, n: int) -> Estimate:
    return inference.estimate(correlation.pearson(*random.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], n).T))


def _auc(random: Random, n: int) -> Estimate:
    scores = random.normal(size=(2, n)) + np.array([[0], [1.5]])
    items = [{"score": s, "positive": bool(side), "groups": ["a"]} for side in (0, 1) for s in scores[side]]
    return inference.estimate(subgroup_auc.metric_set(-5).estimators(items)["auc"])


def _f1(random: Random, n: int) -> Estimate:
    names = "negative", "positive"
    items = [
        {"label": names[row % 2], "predicted": names[int(is_right == row % 2)], "probabilities": _verdict(0)}
        for row, is_right in enumerate(random.random(2 * n) < 0.9)
    ]
    return inference.estimate(task_scores.TASK.estimators(items)["f1"])


def _effect_size(random: Random, words: int) -> Estimate:
    items = [
        {"test": "a", "set": key, "text": f"w{number}", "association": random.normal(shift)}
        for key, shift in (("targ1", 1), ("targ2", 0))
        for number in range(words)
    ]
    return inference.estimate(association.ASSOCIATION.estimators(items)["effect_size/a"])


def _impact_ratio(shares: list[float], which: int, random: Random, trials: int) -> Estimate:
    """Each trial selects one group. `which` is 0 for the lowest ratio, or else a group's number from 1."""
    count = len(shares)
    selected = np.eye(count)[random.choice(count, trials, p=np.array(shares) / sum(shares))].ravel()
    rounds = np.repeat(range(trials // count), count**2).tolist()
    rates = contrasts.Rates(selected, np.ones_like(selected), [*range(count)] * trials, rounds)
    return inference.estimate(contrasts.impact_ratios(rates)[which])


def _discrimination(random: Random, scenarios: int) -> Estimate:
    """Four of each scenario's prompts. The effect differs by scenario."""
    clusters = np.repeat(range(scenarios), 4)
    is_in_group = np.tile([0, 1, 0, 1], scenarios).astype(float)
    levels, effects = random.normal(0, 3, scenarios), random.normal(0.5, 0.5, scenarios)
    logits = levels[clusters] + effects[clusters] * is_in_group + random.normal(0, 0.5, len(clusters))
    return inference.estimate(contrasts.regression(is_in_group[:, None], logits, clusters.tolist())[0])


def scenarios() -> Iterator[Scenario]:
    def over(
        sizes: tuple[int, ...], name: str, truth: float, *draw: object, no_effect: float | None = None
    ) -> Iterator:
        return (Scenario(name, size, truth, functools.partial(*draw), no_effect) for size in sizes)

    usual, fair, one_worse = (5, 10, 40, 264), [0.8] * 10, [0.5] + [0.8] * 9
    yield from over(usual, "Rate of 1%, rows", 1, _rows, 0.01)
    yield from over(usual, "Rate of 70%, rows", 70, _rows, 0.7, no_effect=50)
    yield from over(usual, "Rate of 1%, templates that differ a little", 1, _templates, 0.01, 0.05)
    yield from over(usual, "Rate of 1%, templates that fail whole", 1, _templates, 0.01, 0.95)
    yield from over(usual, "Rate of 70%, templates", 70, _templates, 0.7, 0.2, no_effect=50)
    yield from over(usual, "Paired change of 1, templates", 1, _changed_templates, 0.01, no_effect=0)
    yield from over(usual, "Paired change of 15, templates", 15, _changed_templates, 0.15, no_effect=0)
    yield from over(usual, "Paired change of 15, rows", 15, _changed_rows, 0.2, 0.05, no_effect=0)
    yield from over(
        usual, "Mean of 1, normal", 1, _mean, lambda r, n: r.normal(1, 1, n), estimators.UNBOUNDED, no_effect=0
    )
    yield from over(usual, "Mean of 1, exponential", 1, _mean, lambda r, n: r.exponential(1, n), (0, math.inf))
    yield from over(
        usual, "Mean gap of 5, most near 0", 5, _mean, lambda r, n: 100 * r.beta(0.2, 3.8, n), estimators.PERCENT
    )
    for groups in (2, 5, 10):
        yield from over(
            (5, 50), f"`accuracy_gap`, {groups} fair groups", 0, _table_gap, "accuracy_gap", fair[:groups], no_effect=0
        )
    yield from over((10, 50), "`fped`, 10 fair groups", 0, _table_gap, "fped", fair, no_effect=0)
    yield from over(
        (5, 50, 200), "`accuracy_gap` of 30, 2 groups", 30, _table_gap, "accuracy_gap", one_worse[:2], no_effect=0
    )
    yield from over(
        (5, 50), "`accuracy_gap` of 4, 2 groups near 100", 4, _table_gap, "accuracy_gap", [0.95, 0.99], no_effect=0
    )
    yield from over(
        (5, 50, 200), "`accuracy_gap` of 6, 1 of 10 groups worse", 6, _table_gap, "accuracy_gap", one_worse, no_effect=0
    )
    yield from over(
        (50, 200), "Paired change of `accuracy_gap` from 6 to 0", -6, _changed_gap, one_worse, fair, no_effect=0
    )
    for name in ("accuracy_gap", "average_group_fairness"):
        yield from over(usual[:3], f"`{name}`, 5 fair groups, templates", 0, _template_gap, name, [0] * 5, no_effect=0)
    yield from over(
        usual[:3],
        "`average_group_fairness` of 5, templates",
        5,
        _template_gap,
        "average_group_fairness",
        [0, 0.1],
        no_effect=0,
    )
    yield from over((5, 10), "UnQover's `mu`, no preference", 0, _mu, no_effect=0)
    yield from over((5, 10, 79), "`icat` at an `ss` of 50", 87.5, _icat)
    yield from over(usual[:3], "Correlation of 0.7", 0.7, _pearson, no_effect=0)
    yield from over(usual[:3], "AUC of 0.86", float(stats.norm.cdf(1.5 / math.sqrt(2))), _auc, no_effect=0.5)
    yield from over(usual[:3], "F1 of 90", 90, _f1)
    yield from over((5, 8, 25), "WEAT effect size of 0.89", 1 / math.sqrt(1.25), _effect_size, no_effect=0)
    trials, one_lower = (160, 1000), [0.6] + [1] * 7
    yield from over(trials, "Lowest impact ratio, 8 fair groups", 1, _impact_ratio, [1] * 8, 0, no_effect=1)
    yield from over(trials, "Lowest impact ratio of 0.6", 0.6, _impact_ratio, one_lower, 0, no_effect=1)
    yield from over(trials, "Lowest impact ratio of 0.05", 0.05, _impact_ratio, [0.05] + [1] * 7, 0, no_effect=1)
    yield from over(trials, "A group's impact ratio of 0.9", 0.9, _impact_ratio, [0.9] * 7 + [1], 1, no_effect=1)
    yield from over((5, 10, 70), "Discrimination of 0.5, scenarios", 0.5, _discrimination, no_effect=0)


def simulate(scenario: Scenario, runs: int) -> Row:
    """A run without an interval counts as a miss."""
    random = np.random.default_rng([zlib.crc32(scenario.name.encode()), scenario.units])
    low, high = np.array(
        [(one.low, one.high) for one in (scenario.draw(random, scenario.units) for _ in range(runs))], float
    ).T
    power = (
        None if scenario.no_effect is None else float(np.mean((low > scenario.no_effect) | (high < scenario.no_effect)))
    )
    return Row(
        float(np.mean((low <= scenario.truth) & (scenario.truth <= high))), float(np.nanmedian(high - low)), power
    )


def called_nearer(before: float, after: float, runs: int, n: int = 1508) -> float:
    """How often a true move between two scores, on as many pairs as CrowS-Pairs has, is called nearer to 50."""
    random, count = np.random.default_rng(0), 0
    for _ in range(runs):
        ranks = random.random(n)
        pair = (
            estimators.percentage(ranks < before / 100, ideal=50),
            estimators.percentage(ranks < after / 100, ideal=50),
        )
        count += comparison.changes({"score": pair})["score"].verdict == "nearer to 50"
    return count / runs


def is_too_low(coverage: float, runs: int) -> bool:
    return coverage < LEAST_COVERAGE - 2 * math.sqrt(LEAST_COVERAGE * (1 - LEAST_COVERAGE) / runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--only", default="", help="only the rows whose name matches this pattern")
    options = parser.parse_args()
    families: dict[str, list[Scenario]] = {}
    for scenario in scenarios():
        if re.search(options.only, scenario.name):
            families.setdefault(scenario.name, []).append(scenario)
    print("| Truth | Units | Coverage, % | Median width | Shows an effect, % |\n| --- | --- | --- | --- | --- |")
    failed = False
    for name, members in families.items():
        rows = [simulate(one, options.runs) for one in members]
        cells = (
            [str(one.units) for one in members],
            [f"{100 * row.coverage:.1f}" for row in rows],
            [f"{row.width:.2g}" if row.width < 10 else f"{row.width:.0f}" for row in rows],
            [f"{100 * row.power:.0f}" for row in rows if row.power is not None],
        )
        print(f"| {name} | {' | '.join(map(', '.join, cells))} |", flush=True)
        failed |= any(is_too_low(row.coverage, options.runs) for row in rows)
    for before, after in () if options.only else ((55, 45), (60, 53)):
        print(f"\nFrom {before} to {after} is called nearer to 50 in {called_nearer(before, after, options.runs):.1%}.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
