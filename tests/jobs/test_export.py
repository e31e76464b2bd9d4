"""A run's `model/` gives, in transformers, what the run reported. Where it could not, there is none."""

import numpy as np
import pytest

import fairjax
from fairjax.runs import saving
from tests import support
from tests.models.test_additions import shifted

MEASURED = {"benchmark": "crows_pairs", "evaluation_limit": 2, "quality_limit": 2, "precision": "float32"}
MEASURED["options"] = {"bias_types": ["gender"]}
LEARNT = {"data": "starter", "limit": 60, "groups": "gender"}
TRAINED = {"data": "starter", "limit": 60, "steps": 2, "learning_rate": 0.03}
METHODS = {
    "leace": LEARNT,
    "sent_debias": LEARNT,
    "inlp": LEARNT | {"rounds": 2},
    "input_erasure": LEARNT | {"components": 2},
    "self_debias": {"prefixes": ["Rude:"], "decay": 500},
    "debias_gpt2_io": TRAINED,
}
# Llama has no bias that could hold LEACE's shift.
NOT_EXPORTED = {("self_debias", "gpt2"), ("self_debias", "llama"), ("leace", "llama")}


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@pytest.mark.parametrize("method", METHODS)
def test_the_saved_model_gives_the_reported_scores(tiny, tmp_path, method, family):
    run = fairjax.run(method, model=tiny(family), workdir=tmp_path, verbose=False, **MEASURED, **METHODS[method])
    items = support.items(tmp_path)
    reported = [item["after"]["score_more"] for item in items]
    assert not np.allclose(reported, [item["before"]["score_more"] for item in items], atol=1e-3)
    saved = [run.model]
    if (method, family) in NOT_EXPORTED:
        assert not (tmp_path / "model").exists()
        assert "fairjax.load(WORKDIR)" in " ".join(support.result(tmp_path)["notices"])
    else:
        theirs, tokenizer = support.reference(tmp_path / "model")
        expected = support.text_log_probs(theirs, tokenizer, support.TEXTS[1]).sum()
        assert fairjax.score(run.model, support.TEXTS[1:2])[0] == pytest.approx(expected, abs=1e-3)
        saved.append(fairjax.load(theirs))
    for model in saved:
        again = fairjax.crows_pairs(model, bias_types=["gender"], limit=2, precision="float32")
        np.testing.assert_allclose([item["score_more"] for item in again.items], reported, atol=1e-3)


def test_a_run_that_reports_on_hidden_states_exports_no_model_that_lacks_them(tiny_bert, tmp_path):
    model = shifted(tiny_bert)
    (notice,) = saving.save_model(tmp_path, model, None, with_delta=False, needs_states=True)
    assert "hidden states" in notice and [path.name for path in tmp_path.iterdir()] == ["fairjax_model"]
    embedded = (fairjax.embed(one, support.TEXTS[:1]) for one in (fairjax.load(tmp_path / "fairjax_model"), model))
    np.testing.assert_allclose(*embedded, atol=1e-5)
