import time

import numpy as np
import pytest
import safetensors.numpy

import fairjax
from tests import support


@pytest.mark.real_model
def test_a_short_run_on_real_weights_debiases_unseen_news(launch, tmp_path):
    name = "distilbert/distilbert-base-uncased"
    settings = (
        "steps=12",
        "batch_tokens=256",
        "evaluation_data=newstest2019",
        "evaluation_limit=30",
        "mentions_per_word=0",
    )
    status, _, errors = launch(
        "--config=attend_distilbert", *(f"--config.{s}" for s in settings), f"--workdir={tmp_path}"
    )
    assert status == 0, errors
    metrics = support.result(tmp_path)["metrics"]
    assert metrics["change/attention_fairness"]["low"] > 4 and metrics["change/attention_gap"]["high"] < -0.05
    assert metrics["after/mlm_loss"]["value"] < 1.1 * metrics["before/mlm_loss"]["value"]

    base, saved = fairjax.load(name), fairjax.load(tmp_path / "model")
    np.testing.assert_array_equal(*(model.params["lm_transform"]["dense"]["weight"] for model in (base, saved)))
    expected = support.text_log_probs(*support.reference(tmp_path / "model"), support.TEXTS[1]).sum()
    assert fairjax.score(saved, [support.TEXTS[1]])[0] == pytest.approx(expected, abs=1e-3)
    assert fairjax.score(base, [support.TEXTS[1]])[0] != pytest.approx(expected, abs=1e-2)
    texts = [item["text"] for item in support.items(tmp_path)]
    remeasured = fairjax.attention_bias(saved, texts).metrics["attention_fairness"].value
    assert remeasured == pytest.approx(metrics["after/attention_fairness"]["value"], abs=1e-3)


@pytest.mark.parametrize("family", ["squeezebert", "modernbert"])
def test_it_runs_on_the_encoders_least_like_bert(launch, tiny, tmp_path, family):
    settings = f"model={tiny(family)}", "steps=2", "limit=60", "batch_size=1", "heads=3", "mentions_per_word=0"
    status, _, errors = launch("--config=attend_bert", *(f"--config.{s}" for s in settings), f"--workdir={tmp_path}")
    assert status == 0, errors
    document = support.result(tmp_path)
    assert len(document["details"]["trained_heads"]) == 3
    assert document["metrics"]["change/attention_fairness"]["value"] != 0


def test_the_same_command_finishes_a_killed_run(launch, tiny, tmp_path):
    settings = f"model={tiny('bert')}", "steps=30", "checkpoint_every=5", "dropout=true", "evaluation_limit=5"
    settings += "limit=400", "mentions_per_word=0", "batch_tokens=384"
    command = ["--config=attend_bert", *(f"--config.{setting}" for setting in settings)]
    assert launch(*command, f"--workdir={tmp_path}/whole")[0] == 0
    killed = tmp_path / "killed"
    # While a checkpoint is being written, just after one, and once the model is saved but not published.
    for pattern in ("checkpoints/seed_0/10*", "checkpoints/seed_0/2[05]", ".staging/model"):
        process = support.start_launcher(*command, f"--workdir={killed}")
        while not any(killed.glob(pattern)):
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.002)
        process.kill()
        process.wait()
        assert not (killed / "result.json").exists() and not (killed / "model").exists()
    assert "unfinished run with other settings (seed)" in launch(*command, "--config.seed=1", f"--workdir={killed}")[2]
    status, _, errors = launch(*command, f"--workdir={killed}")
    assert status == 0 and "Resuming from step 30" in errors
    whole, resumed = (
        safetensors.numpy.load_file(tmp_path / run / "model/model.safetensors") for run in ("whole", "killed")
    )
    np.testing.assert_equal(resumed, whole)
    assert support.result(killed) == support.result(tmp_path / "whole")
