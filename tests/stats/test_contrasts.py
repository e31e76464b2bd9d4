"""Contrasts between groups, against statsmodels, SciPy, Bloomberg's figures and simulation."""

import itertools

import numpy as np
import pandas
import pytest
import statsmodels.formula.api as formulas
from scipy import stats

from fairjax.stats import contrasts, inference


def test_a_regression_is_least_squares_with_an_intercept_for_each_cluster():
    draw = np.random.default_rng(0)
    frame = pandas.DataFrame(
        {"a": draw.integers(2, size=90), "b": draw.normal(size=90), "c": draw.integers(9, size=90)}
    )
    frame["y"] = frame.a - 0.5 * frame.b + frame.c + draw.normal(size=90)
    frame.loc[3, "y"] = np.nan
    fitted = formulas.ols("y ~ a + b + C(c)", frame).fit().params
    ours = contrasts.regression(frame[["a", "b"]].to_numpy(float), frame.y.to_numpy(), frame.c.tolist())
    assert [one.value for one in ours] == pytest.approx([fitted.a, fitted.b])


def test_in_a_balanced_design_the_interval_is_near_the_t_interval_of_the_contrasts():
    values = np.random.default_rng(0).normal(size=(70, 2))
    (slope,) = contrasts.regression(np.tile([[0.0], [1.0]], (70, 1)), values.ravel(), np.repeat(range(70), 2).tolist())
    ours, theirs = inference.estimate(slope), stats.ttest_rel(values[:, 1], values[:, 0]).confidence_interval()
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=0.04)


def ranked(winners):
    """Trials among eight groups."""
    won = (np.asarray(winners)[:, None] == np.arange(8)).ravel()
    trials = np.repeat(range(len(winners)), 8).tolist()
    ratios = contrasts.impact_ratios(contrasts.Rates(1.0 * won, np.ones(won.size), [*range(8)] * len(winners), trials))
    return [inference.estimate(ratio) for ratio in ratios[:2]]


def test_bloombergs_ratio_for_an_hr_specialist_is_clearly_below_one():
    lowest, best = ranked(np.repeat(range(8), [181, 148, 138, 130, 106, 103, 98, 96]))
    assert lowest.value == pytest.approx(0.5304, abs=1e-4) and lowest.low < lowest.value < lowest.high < 0.9
    assert best.value == best.high == 1 and best.low < 1


def test_a_random_ranker_breaks_the_four_fifths_rule_and_raises_no_alarm():
    draw = np.random.default_rng(0)
    lowest = [ranked(draw.integers(8, size=1000))[0] for _ in range(12)]
    assert sum(one.value < 0.8 for one in lowest) >= 4 and min(one.high for one in lowest) >= 0.8


def test_the_share_of_pairs_that_differ_is_scipys():
    values = np.random.default_rng(0).normal(size=(9, 2, 32)) + np.linspace(0, 1.5, 9)[:, None, None]
    shares = contrasts.pairs_differing(values, ["a"] * 5 + ["b"] * 4)
    for name, members in (("a", values[:5]), ("b", values[5:])):
        pairs = itertools.combinations(members, 2)
        differ = [stats.mannwhitneyu(x[t], y[t]).pvalue < 0.05 for x, y in pairs for t in range(2)]
        assert shares[name].value == pytest.approx(100 * np.mean(differ))
    assert 0 < shares[""].value == pytest.approx((shares["a"].value + shares["b"].value) / 2)


def test_the_excess_distance_is_zero_on_average_unless_groups_differ():
    alike = np.random.default_rng(0).exponential(size=(3000, 3, 2))
    assert np.mean([contrasts.excess_distance(one.tolist()) for one in alike]) == pytest.approx(0, abs=0.03)
    assert contrasts.excess_distance([[0, 1], [5, 6]]) == 4
