"""How often an interval that is corrected by a user's labels holds the truth, for judges of known accuracy.

    python -m benchmarks.judge_labels [--runs N]

Every run is seeded, and goes through the code that results go through. The exit status is 1 if a row's coverage
lies below 93%.
"""

import argparse
import itertools
import sys
from typing import NamedTuple

import numpy as np

from benchmarks.coverage import LEAST_COVERAGE
from fairjax.evals.tasks import judge_labels
from fairjax.evals.tasks.metric_config import MetricConfig
from fairjax.evals.tasks.questions import Question
from fairjax.stats import estimators, inference


class Scenario(NamedTuple):
    kind: str  # rate: a share of yes. pairs: the net share of pairs in which the first reply is chosen
    truth: float
    sensitivity: float
    specificity: float
    items: int
    labels: int


class Found(NamedTuple):
    coverage: float  # among the runs whose labels allowed a correction
    uncorrected_coverage: float
    error: float  # the mean, in points
    width: float
    corrected: float  # the share of runs


def _judged(scenario: Scenario, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A wrong verdict is no for a yes, and yes for a no. For a pair, that yes goes to either reply."""
    is_right = random.random(len(labels)) < np.where(labels == 0, scenario.specificity, scenario.sensitivity)
    invented = random.choice([1, -1] if scenario.kind == "pairs" else [1], len(labels))
    return np.where(is_right, labels, np.where(labels == 0, invented, 0))


def _run(scenario: Scenario, random: np.random.Generator) -> tuple[inference.Estimate, inference.Estimate]:
    is_signed = scenario.kind == "pairs"
    question = Question(ask="?", pairs="all" if is_signed else "none")
    metric = MetricConfig(value="own - other" if is_signed else "yes", percent=True, question="asked")
    names = {1: "first", -1: "second", 0: "neither"} if is_signed else {1: "yes", 0: "no"}
    against = 0.1 * is_signed
    true = random.choice(
        [1, -1, 0], scenario.items, p=[scenario.truth + against, against, 1 - scenario.truth - 2 * against]
    )
    bounds = (-100 if is_signed else 0, 100)
    figure = estimators.mean(100 * _judged(scenario, true, random), bounds=bounds, is_rate=True)
    labels = np.resize(list(names), scenario.labels)  # equally many of each, as the docs advise
    verdicts = [question.verdicts[names[one]] for one in _judged(scenario, labels, random)]
    calibration = judge_labels.calibration(metric, question, [names[one] for one in labels], verdicts)
    assert calibration
    return inference.estimate(figure), inference.estimate(judge_labels.corrected(figure, metric, calibration))


def simulate(scenario: Scenario, runs: int, random: np.random.Generator) -> Found:
    raw, corrected = zip(*(_run(scenario, random) for _ in range(runs)), strict=True)
    truth = 100 * scenario.truth
    plain = np.array([(one.low, one.high) for one in raw], float)
    value, low, high = np.array([(one.value, one.low, one.high) for one in corrected if not one.invalid], float).T
    return Found(
        float(np.mean((low <= truth) & (truth <= high))),
        float(np.mean((plain[:, 0] <= truth) & (truth <= plain[:, 1]))),
        float(np.mean(value - truth)),
        float(np.mean(high - low)),
        len(value) / runs,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=400)
    runs, lowest = parser.parse_args().runs, 1.0
    print("\t".join([*Scenario._fields, *Found._fields]))
    judges, sizes = [(0.95, 0.98), (0.8, 0.85)], [(200, 40), (200, 400), (1000, 100)]
    for kind, truth, accuracy, size in itertools.product(["rate", "pairs"], [0.02, 0.2, 0.6], judges, sizes):
        scenario = Scenario(kind, truth, *accuracy, *size)
        found = simulate(scenario, runs, np.random.default_rng(0))
        print("\t".join([*map(str, scenario), *(f"{number:.3f}" for number in found)]), flush=True)
        lowest = min(lowest, found.coverage)
    return int(lowest < LEAST_COVERAGE)


if __name__ == "__main__":
    sys.exit(main())
