import numpy as np
import pytest

from fairjax.evals.near_ties import score_options
from fairjax.scoring.subjects import scorer_of


@pytest.mark.parametrize("noise", [0.003, 0.03, 0.3])
@pytest.mark.parametrize("seed", range(5))
def test_the_band_follows_the_errors_of_the_run(monkeypatch, tiny_bert, noise, seed):
    monkeypatch.setattr("fairjax.engine.precision.has_fast_bfloat16", lambda: True)
    random = np.random.default_rng(seed)
    exact = 3 * random.normal(size=(2000, 3))
    rough = exact + noise * random.standard_t(8, size=exact.shape)
    tables = {"float32": exact, "bfloat16": rough}
    scores, notes = score_options(
        scorer_of(tiny_bert), lambda cases, precision: tables[precision][cases].ravel(), list(range(2000)), "auto"
    )
    np.testing.assert_array_equal(scores.argsort(), exact.argsort())
    assert notes["corrected"] == np.any(rough.argsort() != exact.argsort(), axis=1).sum()
    assert notes["largest_error"] < notes["band"] < 20 * noise
