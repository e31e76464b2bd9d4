"""The gap over templates crossed with words, against brute force and simulation."""

import itertools

import numpy as np
import pytest

from fairjax.stats import crossed, estimators, inference


def test_the_gap_is_the_mean_over_pairs_templates_and_tables():
    random = np.random.default_rng(0)
    first = crossed.Table(random.normal(size=(6, 5)), np.arange(6), np.array([0, 0, 1, 2, 2]))
    second = crossed.Table(random.normal(size=(3, 2)), np.array([1, 4, 9]), np.array([0, 1]))

    def by_hand(table):
        means = [table.values[:, table.groups == group].mean(axis=1) for group in set(table.groups)]
        return np.mean([np.abs(one - other) for one, other in itertools.combinations(means, 2)])

    both = crossed.gap([first, second])
    assert both.value == pytest.approx((by_hand(first) + by_hand(second)) / 2) and both.n == 36


def test_the_interval_covers_new_words_as_well_as_new_templates():
    """Nearly all the variation is between words, so resampling templates alone would cover one time in five."""
    random, covered = np.random.default_rng(0), 0
    truth = 2 * np.hypot(1, 0.3) / np.sqrt(np.pi)
    for _ in range(60):
        values = random.normal(size=(1, 12)) + 0.3 * random.normal(size=(20, 12))
        estimate = inference.estimate(crossed.gap([crossed.Table(values, np.arange(20), np.arange(12))]))
        covered += estimate.low <= truth <= estimate.high
    assert covered >= 53


def test_the_deviation_is_numpys():
    values = np.random.default_rng(0).normal(1e6, 2, 30)
    assert estimators.deviation(values).value == pytest.approx(values.std())
