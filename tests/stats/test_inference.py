import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fairjax.stats import inference, sample
from fairjax.stats.permutation import permutation_test


@given(st.integers(0, 300), st.integers(0, 300))
def test_percentages_get_wilson_intervals(wins, losses):
    found = inference.estimate(sample.percentage([1] * wins + [0] * losses))
    if wins + losses == 0:
        assert found == inference.Estimate(None, None, None, 0)
    else:
        expected = stats.binomtest(wins, wins + losses).proportion_ci(method="wilson")
        assert (found.low, found.high) == pytest.approx((100 * expected.low, 100 * expected.high), abs=1e-9)


def test_exact_mcnemar():
    before, after = (sample.percentage(np.arange(100) < wins) for wins in (60, 52))
    found = inference.paired_difference(before, after)
    assert (found.value, found.p_value) == pytest.approx((-8, 0.0078125))
    assert found.low < -8 < found.high < 0
    assert inference.paired_difference(before, before).p_value == 1


def test_means_agree_with_the_t_test():
    random = np.random.default_rng(0)
    before = random.normal(size=30)
    after = before + random.normal(0.05, 0.1, size=30)
    found = inference.estimate(sample.mean(before))
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(before, 0).confidence_interval(), abs=0.015)
    change, expected = (
        inference.paired_difference(sample.mean(before), sample.mean(after)),
        stats.ttest_rel(after, before),
    )
    assert (change.low, change.high) == pytest.approx(expected.confidence_interval(), abs=0.002)
    assert np.log(change.p_value) == pytest.approx(np.log(expected.pvalue), rel=0.1)


def test_clustered_intervals_cover_with_few_clusters():
    random, clusters = np.random.default_rng(0), np.repeat(np.arange(4), 25)
    covered = {"clustered": 0, "naive": 0}
    for _ in range(100):
        values = random.normal(size=4)[clusters] + 0.3 * random.normal(size=100)
        for name, units in (("clustered", clusters.tolist()), ("naive", None)):
            found = inference.estimate(sample.mean(values, clusters=units))
            covered[name] += found.low < 0 < found.high
    assert covered["clustered"] >= 90 and covered["naive"] < 60


def test_one_cluster_gives_no_interval():
    assert inference.estimate(sample.mean([1, 3], clusters="aa")) == inference.Estimate(2, None, None, 2)


def test_holm():
    assert inference.holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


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
        runs = [sample.mean(items + 1 + random.normal() + 0.1 * random.normal(size=12)) for _ in range(3)]
        found = inference.paired_difference(sample.mean(items), sample.over_seeds(runs))
        assert found.value == pytest.approx(np.mean([run.value for run in runs]) - items.mean())
        covered += found.low < 1 < found.high
    assert 53 <= covered < 60
