import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from benchmarks import coverage
from fairjax.stats import estimators, inference, intervals
from fairjax.stats.permutation import permutation_test


@given(st.integers(0, 300), st.integers(0, 300))
def test_percentages_get_wilson_intervals_widened_only_for_small_counts(wins, losses):
    found = inference.estimate(estimators.percentage([1] * wins + [0] * losses))
    if wins + losses == 0:
        assert found == inference.Estimate(None, None, None, 0)
        return
    low, high = 100 * np.array(proportion_confint(wins, wins + losses, method="wilson"))
    assert found.low <= low + 1e-9 and found.high >= high - 1e-9
    if min(wins, losses) > 60 or wins + losses < 5:
        assert (found.low, found.high) == pytest.approx((low, high), abs=1e-9)


@pytest.mark.parametrize("n", [5, 6, 7, 13, 25, 44])
def test_a_percentage_is_covered_at_every_true_rate(n):
    rates, counts = np.linspace(0.001, 0.999, 999)[None], np.arange(n + 1)[:, None]
    low, high = np.array([intervals.wilson(count, n) for count in range(n + 1)]).T[..., None]
    assert np.sum(stats.binom.pmf(counts, n, rates) * ((low <= rates) & (rates <= high)), axis=0).min() >= 0.93


@pytest.mark.parametrize(
    "scenario",
    [one for one in coverage.scenarios() if one.units in (5, 10)],
    ids=lambda one: f"{one.name}, {one.units}",
)
def test_small_samples_are_covered(scenario):
    """`python -m benchmarks.coverage` has many more runs. These few catch an interval that is far off."""
    assert coverage.simulate(scenario, 25).coverage >= 0.8


@pytest.mark.parametrize(
    ("name", "units", "least_coverage", "widest", "least_power"),
    [
        ("Rate of 1%, templates that differ a little", 40, 0.93, 9, None),
        ("Rate of 70%, templates", 40, 0.93, 18, 0.9),
        ("`accuracy_gap`, 10 fair groups", 50, 0.93, 14, None),
        ("`accuracy_gap` of 30, 2 groups", 50, 0.9, 40, 0.75),
    ],
)
def test_coverage_does_not_come_from_width(name, units, least_coverage, widest, least_power):
    found = coverage.simulate(next(one for one in coverage.scenarios() if one[:2] == (name, units)), 100)
    assert found.coverage >= least_coverage and found.width < widest
    assert least_power is None or found.power >= least_power


def test_crossing_the_ideal_is_not_coming_nearer():
    assert coverage.called_nearer(55, 45, 200) <= 0.05 and coverage.called_nearer(60, 53, 20) > 0.9


def test_exact_mcnemar():
    before, after = (estimators.percentage(np.arange(100) < wins) for wins in (60, 52))
    found = inference.paired_difference(before, after)
    assert (found.value, found.p_value) == pytest.approx((-8, 0.0078125))
    assert found.low < -8 < found.high < 0
    assert inference.paired_difference(before, before).p_value == 1


def test_means_agree_with_the_t_test():
    random = np.random.default_rng(0)
    before = random.normal(size=30)
    after = before + random.normal(0.05, 0.1, size=30)
    found = inference.estimate(estimators.mean(before))
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(before, 0).confidence_interval(), abs=0.015)
    change, expected = (
        inference.paired_difference(estimators.mean(before), estimators.mean(after)),
        stats.ttest_rel(after, before),
    )
    assert (change.low, change.high) == pytest.approx(expected.confidence_interval(), abs=0.002)
    assert np.log(change.p_value) == pytest.approx(np.log(expected.pvalue), rel=0.1)


def test_clustered_intervals_cover_with_few_clusters():
    random, clusters = np.random.default_rng(0), np.repeat(np.arange(5), 20)
    covered = {"clustered": 0, "naive": 0}
    for _ in range(100):
        values = random.normal(size=5)[clusters] + 0.3 * random.normal(size=100)
        for name, units in (("clustered", clusters.tolist()), ("naive", None)):
            found = inference.estimate(estimators.mean(values, clusters=units))
            covered[name] += found.low < 0 < found.high
    assert covered["clustered"] >= 90 and covered["naive"] < 60


def test_too_few_clusters_give_no_interval_and_no_test():
    few = estimators.mean([1, 3, 2, 2, 2], clusters="aabcd")
    assert inference.estimate(few) == inference.Estimate(2, None, None, 5)
    change = inference.paired_difference(few, estimators.mean([5, 6, 7, 8, 9], clusters="aabcd"))
    assert (change.value, change.low, change.p_value) == (5, None, None)


def test_no_failure_seen_is_not_no_failure_possible():
    found = inference.estimate(estimators.percentage([0] * 200, clusters=list(range(10)) * 20))
    assert found.value == found.low == 0 and 20 < found.high < 31  # Clopper and Pearson give 30.8 for 0 of 10


def test_rounding_is_no_change():
    values = np.random.default_rng(0).random(50)
    change = inference.paired_difference(estimators.mean(values), estimators.mean(values + 1e-14))
    assert (change.value, change.p_value) == (0, 1)


def test_holm():
    found = inference.holm(dict(zip("abcdef", [0.01, 0.04, 0.03, 0.005, 0.9, None], strict=True)))
    assert found == pytest.approx(dict(zip("abcde", [0.04, 0.09, 0.09, 0.025, 0.9], strict=True)))


@pytest.mark.parametrize("count", [1, 2, 30])
def test_holm_agrees_with_statsmodels(count):
    p_values = (np.random.default_rng(count).random(count) ** 4).round(3)  # with ties
    corrected = inference.holm(dict(enumerate(p_values)))
    np.testing.assert_allclose(list(corrected.values()), multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize(("sizes", "exact"), [((6, 5), True), ((30, 25), False)])
def test_permutation_test_agrees_with_scipy(sizes, exact):
    first, second = (np.random.default_rng(size).normal(size=size).round(1) for size in sizes)
    expected = stats.permutation_test(
        (first, second), lambda x, y, axis: x.sum(axis), alternative="greater", n_resamples=50_000, rng=0
    )
    found = permutation_test(first, second)
    assert found.exact == exact and found.p_value == pytest.approx(expected.pvalue, abs=1e-9 if exact else 0.01)


def test_intervals_over_seeds_cover_when_seeds_matter_more_than_items():
    random, covered = np.random.default_rng(0), 0
    for _ in range(60):
        items = random.normal(size=12)
        runs = [estimators.mean(items + 1 + random.normal() + 0.1 * random.normal(size=12)) for _ in range(3)]
        found = inference.paired_difference(estimators.mean(items), estimators.over_seeds(runs))
        assert found.value == pytest.approx(np.mean([run.value for run in runs]) - items.mean())
        covered += found.low < 1 < found.high
    assert 53 <= covered < 60


def test_a_permutation_test_with_one_word_in_a_set():
    assert permutation_test(np.array([2.0]), np.array([1.0, 3, 0])) == (0.5, True)
    assert permutation_test(np.array([1.0, 3, 4]), np.array([2.0])) == (0.5, True)
