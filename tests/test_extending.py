"""A newcomer's benchmark, method and model family, each whole in this one file."""

import json
import shutil

import jax
import numpy as np
import pytest

import fairjax
from fairjax.data.corpus import open_corpus
from fairjax.debias.method import Debiased
from fairjax.measure.measurement import Benchmark, Measurement
from fairjax.models import families, heads
from fairjax.runs import job
from fairjax.stats import estimators
from fairjax.workflows.benchmark import BenchmarkJob
from fairjax.workflows.debiasing import DebiasJob
from fairjax.workflows.training_texts import TrainingTexts
from tests import support
from tests.support import options

SPEAKER = Benchmark(
    "Speaker",
    samples=lambda items: {"he_preferred": estimators.percentage([item["margin"] > 0 for item in items], ideal=50)},
    describe=lambda item: item["text"],
    lean=lambda item: item["margin"],
    lean_title="margin of he",
    weaknesses=(),
)


def test_a_new_method_enters_a_contest_on_a_new_benchmark(launch, tiny, tmp_path, monkeypatch):
    for name in ("speaker", "shrink"):  # so that they are forgotten after the test
        monkeypatch.setitem(job.JOBS, name, None)
        del job.JOBS[name]

    class SpeakerJob(BenchmarkJob, name="speaker"):
        fixed_benchmark, metrics_given = SPEAKER, ("he_preferred",)
        data: str = "starter"

        def measure(self, model):
            texts = list(open_corpus(self.data, limit=self.main.limit))
            scores = fairjax.score_candidates(model, [(f"{text} BLANK said.", ["He", "She"]) for text in texts])
            items = [{"text": text, "margin": float(he - she)} for text, (he, she) in zip(texts, scores, strict=True)]
            return Measurement(SPEAKER, "speaker", items, {"items": len(items)}, {"used": "float32"})

    class ShrinkJob(DebiasJob, name="shrink"):
        title = "Shrinking"
        corpus: TrainingTexts
        data: str = "prompts"

        def fit(self, model, checkpoints):
            return Debiased(model.with_params(jax.tree.map(lambda leaf: leaf / 2, model.params)))

    model = f"model={tiny('bert')}"
    assert launch("--config=speaker", *options(model, "limit=5"), f"--workdir={tmp_path}/alone")[0] == 0
    given = options(model, "methods=shrink", "benchmark=speaker", "evaluation_limit=5", "quality_limit=2", "limit=9")
    status, _, errors = launch("--config=contest", *given, f"--workdir={tmp_path}/contest")
    assert status == 0, errors
    alone, contest = (support.result(tmp_path / name)["metrics"] for name in ("alone", "contest"))
    assert contest["before/he_preferred"] == alone["he_preferred"] and contest["change_shrink/perplexity"]["value"]
    with pytest.raises(TypeError, match="Both SpeakerJob and Twin"):
        type("Twin", (SpeakerJob,), {"__module__": __name__}, name="speaker")


def test_a_new_family_loads_scores_and_saves(tiny, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny("roberta"), tmp_path / "camembert")
    renamed = {"model_type": "camembert", "architectures": ["CamembertForMaskedLM"]}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | renamed))
    with pytest.warns(UserWarning, match="no architecture 'camembert'"):
        fairjax.load(folder)
    monkeypatch.setitem(families.FAMILIES, "camembert", (families.bert.roberta, "Camembert"))
    model, text = fairjax.load(folder), support.TEXTS[1]
    fairjax.save(model, tmp_path / "saved")
    # From the untouched folder too: a fault in loading would pass into the saved copy, and agree with itself.
    for source in (folder, tmp_path / "saved"):
        expected = support.text_log_probs(*support.reference(source), text).sum()
        np.testing.assert_allclose(fairjax.score(model, [text]), [expected], atol=1e-3)
    classifier = heads.with_new_head(model, "sequence", ["a", "b"], None, 0, np.asarray)
    assert classifier.config["architectures"] == ["CamembertForSequenceClassification"]
