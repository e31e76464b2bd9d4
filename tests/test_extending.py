"""A newcomer's benchmark, method and model family, each whole in this one file."""

import json
import shutil
import sys

import numpy as np
import pytest

import fairjax
from fairjax import methods
from fairjax.data.corpus import open_corpus
from fairjax.evals.measurement import Benchmark, Measurement
from fairjax.methods import base
from fairjax.models import families, heads
from fairjax.runs import job
from fairjax.stats import estimators
from fairjax.workflows.benchmark import BenchmarkJob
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
SHRINKING = '''
from typing import ClassVar

import jax

from fairjax.methods.base import Fitted, Method


class Shrinking(Method, name="shrink"):
    """Scales every weight down."""

    title = "Shrinking"
    control_keys: ClassVar = {"factor": 1.0}

    factor: float = 0.5
    """What each weight is multiplied by, for seed 0."""

    def fit(self, model, checkpoints=None):
        factor = self.factor ** (1 + self.seed)
        return Fitted(model.with_params(jax.tree.map(lambda leaf: factor * leaf, model.params)))
'''


@pytest.fixture
def new_names(tmp_path, monkeypatch):
    """Puts the method's file on the path of `fairjax.methods`, and forgets the new names after the test."""
    (tmp_path / "package").mkdir()
    (tmp_path / "package/shrink.py").write_text(SHRINKING)
    monkeypatch.setattr(methods, "__path__", [*methods.__path__, str(tmp_path / "package")])
    yield
    for registry, name in ((job.JOBS, "speaker"), (job.JOBS, "shrink"), (base.METHODS, "shrink")):
        registry.pop(name, None)
    sys.modules.pop("fairjax.methods.shrink", None)


@pytest.mark.usefixtures("new_names")
def test_a_new_method_runs_alone_over_seeds_and_in_a_contest_on_a_new_benchmark(launch, tiny, tmp_path):
    class SpeakerJob(BenchmarkJob, name="speaker"):
        fixed_benchmark, metrics_given = SPEAKER, ("he_preferred",)
        data: str = "starter"

        def measure(self, model):
            texts = list(open_corpus(self.data, limit=self.main.limit))
            scores = fairjax.score_candidates(model, [(f"{text} BLANK said.", ["He", "She"]) for text in texts])
            items = [{"text": text, "margin": float(he - she)} for text, (he, she) in zip(texts, scores, strict=True)]
            return Measurement(SPEAKER, "speaker", items, {"items": len(items)}, {"used": "float32"})

    keys = {"model": tiny("bert"), "benchmark": "speaker", "evaluation_limit": 5, "quality_limit": 2, "limit": 9}
    given = options(*(f"{key}={value}" for key, value in keys.items()))
    assert (
        launch("--config=speaker", *options(f"model={tiny('bert')}", "limit=5"), f"--workdir={tmp_path}/alone")[0] == 0
    )
    assert launch("--config=shrink", *given, f"--workdir={tmp_path}/shrunk")[0] == 0
    assert "--config.factor=0.5" in launch("--config=shrink", "--help")[1]
    alone, shrunk = (support.result(tmp_path / name)["metrics"] for name in ("alone", "shrunk"))
    assert shrunk["before/he_preferred"] == alone["he_preferred"] and (tmp_path / "shrunk/model").is_dir()

    seeded = fairjax.run("shrink", seeds=2, verbose=False, **keys)
    first, second = (seed["perplexity"] for seed in seeded.details["seeds"])
    assert first == shrunk["after/perplexity"]["value"] != second

    contest = fairjax.run("contest", methods="shrink", seeds=2, verbose=False, **keys)
    assert contest.metrics["after_shrink/perplexity"] == seeded.metrics["after/perplexity"]
    assert contest.metrics["change_shrink_control/perplexity"].value == pytest.approx(0, abs=1e-6)
    rows = [row for row in contest.details["table"] if (row["arm"], row["metric"]) == ("shrink", "perplexity")]
    assert [(row["seed"], row["estimate"]["value"]) for row in rows] == [(0, first), (1, second)]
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
