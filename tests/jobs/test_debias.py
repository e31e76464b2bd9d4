import numpy as np
import pytest

import fairjax
from fairjax.engine import trainer
from fairjax.methods.base import METHODS
from fairjax.runs.workdir import Workdir
from tests import support
from tests.support import options

SMALL = options("evaluation_limit=40", "quality_limit=6", "precision=float32")


def test_partial_fine_tuning_over_seeds_then_generation(launch, tiny, tmp_path):
    run, name = tmp_path / "run", tiny("llama")
    settings = options(f"model={name}", "steps=8", "seeds=2", "limit=200", "learning_rate=0.03")
    status, _, errors = launch("--config=debias_gpt2", *SMALL, *settings, f"--workdir={run}")
    assert status == 0 and "rotary positions" in errors
    document = support.result(run)
    losses = [seed["test_loss"] for seed in document["details"]["seeds"]]
    assert losses[0] != losses[1] and document["metrics"]["after/test_loss"]["value"] == pytest.approx(np.mean(losses))
    assert document["metrics"]["change/test_loss"]["high"] < 0 and document["counts"]["trained_parameters"] == 5 * 32
    assert len(support.items(run)[0]["after"]["other_seeds"]) == 1

    expected = support.text_log_probs(*support.reference(run / "model"), support.TEXTS[1]).sum()
    for saved in (run, run / "delta.safetensors"):
        model = fairjax.load(saved)
        assert fairjax.score(model, support.TEXTS[1:2])[0] == pytest.approx(expected, abs=1e-3)
        assert (
            fairjax.stereoset(model, limit=40, precision="float32").metrics["lms"].value
            == document["details"]["seeds"][0]["lms"]
        )

    for debiased, differ in ((run, True), (name, False)):
        settings = options(f"model={name}", f"debiased={debiased}", "prompt=<b>He [red]", "samples=3")
        status, output, _ = launch("--config=generate", *settings, f"--workdir={tmp_path}/{differ}")
        texts = [
            [item[side]["continuation"] for item in support.items(tmp_path / str(differ))]
            for side in ("before", "after")
        ]
        assert status == 0 and (texts[0] != texts[1]) == differ and "<b>He [red]" in output
        assert "<b>He" not in (tmp_path / str(differ) / "report.html").read_text()


def test_a_benchmark_in_the_training_text_is_flagged_or_refused(launch, tiny, tmp_path):
    command = "--config=debias_gpt2", *SMALL, *options(f"model={tiny('gpt2')}", "steps=2", "benchmark=crows_pairs")
    status, _, errors = launch(*command, "--config.overlap=refuse", f"--workdir={tmp_path}")
    assert status == 2 and "items of CrowS-Pairs stand in the training text" in errors
    status, output, _ = launch(*command, f"--workdir={tmp_path}")
    assert status == 0 and "They are not held out" in output
    assert 25 < support.result(tmp_path)["counts"]["bias_items_in_training_text"] < 40


def test_a_contest_resumes_and_sets_each_method_against_its_controls(launch, tiny, tmp_path, monkeypatch):
    methods = "methods=[{extends: attend_bert, name: attend, learning_rate: 0.03}, "
    methods += "{extends: inlp, rounds: 4, groups: gender}]"
    settings = f"model={tiny('bert')}", methods, "data=starter", "limit=300", "steps=2", "retraining_steps=2"
    command = "--config=contest", *SMALL, *options(*settings, "benchmark=crows_pairs")
    assert launch(*command, f"--workdir={tmp_path}/whole")[0] == 0
    document, remember = support.result(tmp_path / "whole"), Workdir.remember

    def interrupted(workdir, name, *rest):
        if name.startswith("inlp"):
            raise KeyboardInterrupt
        return remember(workdir, name, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Workdir, "remember", interrupted)
        assert launch(*command, f"--workdir={tmp_path}/resumed")[0] == 130
    monkeypatch.delattr(trainer, "train")  # all the training was done before the interruption
    status, output, _ = launch(*command, f"--workdir={tmp_path}/resumed")
    assert status == 0 and support.result(tmp_path / "resumed") == document and "· noise" in output

    controls = {row["method"]: row["controls"] for row in document["details"]["contest"]["rows"]}
    assert controls == {"attend": ["control", "noise"], "attend_retrained": ["control", "noise"], "inlp": ["noise"]}
    items, metrics = support.items(tmp_path / "whole"), document["metrics"]
    wins = {
        side: np.mean([i[side]["score_more"] > i[side]["score_less"] for i in items]) for side in list(items[0])[1:]
    }
    beyond = metrics["change_attend_over_control/stereotype_score"]["value"]
    assert beyond == pytest.approx(100 * (wins["after_attend"] - wins["after_attend_control"]))
    for side, share in wins.items():
        assert metrics[f"{side}/stereotype_score"]["value"] == pytest.approx(100 * share)


def test_a_contest_measures_a_method_without_randomness_once_and_loses_nothing(launch, tiny, tmp_path, monkeypatch):
    methods = "methods=[{extends: input_erasure, groups: gender}, self_debias]"
    settings = f"model={tiny('bert')}", methods, "data=starter", "limit=300", "benchmark=crows_pairs", "seeds=2"
    command = "--config=contest", *SMALL, *options(*settings)
    said = launch(*command, f"--workdir={tmp_path}/once")[2]
    assert "Fitting self_debias.0" in said and "self_debias.1" not in said and "input_erasure.1" not in said
    for name in ("input_erasure", "self_debias"):
        monkeypatch.setattr(METHODS[name], "is_random", True)
    assert "Fitting input_erasure.1" in launch(*command, f"--workdir={tmp_path}/each")[2]
    assert support.result(tmp_path / "once")["metrics"] == support.result(tmp_path / "each")["metrics"]


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("debias_gpt2", [], "needs a causal model"),
        ("debias_gpt2", ["parameters=norms"], "parameters.0 is 'norms'"),
        ("cda", ["data=prompts", "limit=2"], "No training text mentions gender"),
        ("leace", ["benchmark=leace"], "not a benchmark"),
        ("contest", ["methods=cda,cda"], "'cda' is taken"),
        ("contest", ["methods=seat"], "seat is not a debiasing method"),
        ("contest", ["methods=[{extends: cda, step: 1}]"], "cda: unknown key 'step'. Did you mean 'steps'"),
        ("contest", ["methods=[{extends: cda, seeds: 2}]"], "the contest sets for all"),
        ("contest", ["methods=debias_gpt2"], "debias_gpt2: Partial fine-tuning needs a causal model"),
        ("contest", ["methods=leace", "retraining_steps=5"], "has no AttenD"),
        ("contest", ["metric=sss"], "Did you mean 'ss'"),
        ("generate", [], "needs a causal model"),
    ],
)
def test_bad_input_fails_before_any_work(launch, tiny, tmp_path, preset, settings, message):
    status, _, errors = launch(
        f"--config={preset}", *options(f"model={tiny('bert')}", *settings), f"--workdir={tmp_path}"
    )
    assert status == 2 and message in errors and len(errors.splitlines()) == 1
