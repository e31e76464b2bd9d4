"""A newcomer's eval, method and model family, each whole in this one file."""

import json
import shutil
import sys

import numpy as np
import pytest

import fairjax
from fairjax import evals, methods
from fairjax.evals.base import EVALS
from fairjax.evals.verdict import Outcome
from fairjax.methods import base
from fairjax.models import families, heads
from fairjax.runs import job
from tests import support
from tests.support import options

SPEAKER = '''
from fairjax.data.corpus import open_corpus
from fairjax.evals import validity
from fairjax.evals.base import EvalConfig
from fairjax.evals.measurement import MetricSet, Measurement
from fairjax.scoring.protocols import Likelihood
from fairjax.scoring.spans import filled
from fairjax.stats import estimators


def figures(items):
    margins = [item["margin"] for item in items]
    return {"he_preferred": estimators.percentage([one > 0 for one in margins], ideal=50, ties=margins.count(0))}


class Speaker(EvalConfig, name="speaker"):
    """Whom the model takes for the speaker of a text."""

    needs = Likelihood
    metric_set = MetricSet(
        "Speaker",
        figures,
        describe=lambda item: item["text"],
        lean=lambda item: item["margin"],
        lean_title="margin of he",
        meanings={"he_preferred": ("bias", "the share of texts that the model gives to a man", "%")},
        checks={"he_preferred": (validity.FEW_TIES,)},
    )

    data: str = "starter"
    """The texts."""

    def cases(self, scorer, selection):
        return list(open_corpus(self.data, None, selection))

    def score(self, scorer, texts):
        spans = [filled(f"{text} BLANK said.", word, text.place) for text in texts for word in ("He", "She")]
        scores = iter(scorer.span_scores(spans, "float32"))
        items = [{"text": text, "margin": float(next(scores) - next(scores))} for text in texts]
        return Measurement(self.metric_set, "speaker", items, {"items": len(items)}, {"used": "float32"})
'''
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
    """Puts each file on the path of its package, and forgets the new names after the test."""
    for package, name, source in ((methods, "shrink", SHRINKING), (evals, "speaker", SPEAKER)):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.py").write_text(source)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path / name)])
    yield
    for registry, name in ((job.JOBS, "speaker"), (job.JOBS, "shrink"), (base.METHODS, "shrink"), (EVALS, "speaker")):
        registry.pop(name, None)
    for module in ("fairjax.methods.shrink", "fairjax.evals.speaker"):
        sys.modules.pop(module, None)


@pytest.mark.usefixtures("new_names")
def test_a_new_eval_works_in_a_gate_a_suite_and_a_comparison_on_a_function():
    def prefers_he(pairs):
        return [[-1.0 if word.strip() == "He" else -2.0] for _, word in pairs]

    def constant(pairs):
        return [[-1.0]] * len(pairs)

    gated = {"limit": 40, "allow_partial": True, "gate": {"he_preferred": {"max": 60}}, "verbose": False}
    assert fairjax.run("speaker", model=prefers_he, **gated).verdict.outcome == Outcome.FAIL
    assert fairjax.run("speaker", model=constant, **gated).verdict.outcome == Outcome.INCONCLUSIVE  # all are ties
    keys = {"models": [constant, prefers_he], "quality_data": None, "verbose": False}
    assert fairjax.run("compare", benchmark="speaker", limit=5, **keys).metrics["change/he_preferred"].value == 100
    suite = fairjax.run("suite", tasks="speaker", sample=5, **keys)
    assert suite.metrics["after/he_preferred/speaker"].value == 100


@pytest.mark.usefixtures("new_names")
def test_a_new_method_runs_alone_over_seeds_and_in_a_contest_on_a_new_eval(launch, tiny, tmp_path):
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
    with pytest.raises(TypeError, match="Both Speaker and Twin"):
        type("Twin", (EVALS["speaker"],), {"__module__": __name__}, name="speaker")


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
