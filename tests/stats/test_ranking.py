import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from fairjax.stats import ranking

VALUES = st.lists(st.integers(-5, 5), min_size=1, max_size=12).map(lambda values: np.array(values) / 3)


@given(VALUES, VALUES)
def test_auc_and_wasserstein_are_scipys_and_scikit_learns(first, second):
    assert ranking.wasserstein(first, second) == pytest.approx(stats.wasserstein_distance(first, second))
    scores, positive = np.concatenate([first, second]), np.arange(len(first) + len(second)) < len(first)
    assert ranking.auc(scores, positive) == pytest.approx(roc_auc_score(positive, scores))
    assert np.isnan(ranking.auc(first, positive[: len(first)]))


def test_histograms_come_close():
    random = np.random.default_rng(0)
    values = np.concatenate([random.beta(0.2, 0.3, 4000), random.beta(0.3, 0.2, 4000)])
    bins, widths = ranking.binned(values)
    low, high = (np.bincount(half, minlength=len(widths)) for half in np.split(bins, 2))
    assert ranking.auc_of_histograms(high, low) == pytest.approx(ranking.auc(values, np.arange(8000) >= 4000), abs=1e-3)
    distance = np.abs(np.cumsum(high - low)) @ widths / 4000
    assert len(widths) <= ranking.BINS and distance == pytest.approx(
        ranking.wasserstein(*np.split(values, 2)), rel=0.01
    )
