import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

from fairjax.kernels.dropout import dropout


def test_masks_are_independent_draws_at_the_rate_asked_for():
    first, second = (np.asarray(dropout(jnp.ones((400, 512)), 0.2, jax.random.key(seed))) for seed in (0, 1))
    assert set(np.unique(first)) == {0, 1.25}
    assert stats.binomtest(int(np.sum(first == 0)), first.size, 0.2).pvalue > 0.001
    for other in (second, np.roll(first, 1, axis=0), np.roll(first, 1, axis=1)):
        assert stats.pearsonr(first.ravel(), other.ravel()).pvalue > 0.001
