"""Repairs from the launcher, on small models."""

import csv
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

import fairjax
from fairjax.debias.method import Debiased
from fairjax.engine import checkpoints
from fairjax.experiments.repair import choice
from fairjax.experiments.repair.plan import Plan
from fairjax.groups.templates import with_term
from fairjax.report.verdict import Point, Verdict
from fairjax.runs import trials
from fairjax.stats.inference import Estimate
from tests import support
from tests.jobs import small_runs
from tests.support import options

SMALL = {"test_templates": 20, "test_terms": 5, "quality_limit": 20, "precision": "float32"}


@pytest.fixture(scope="module")
def classifier(tiny):
    return tiny("bert", "SequenceClassification", id2label=dict(enumerate(small_runs.SENTIMENT)))


@pytest.fixture(scope="module")
def reviews(tmp_path_factory):
    path = tmp_path_factory.mktemp("repair") / "reviews.csv"
    with path.open("w", newline="") as stream:
        rows = ((" ".join(text.split()[:9]), number % 2) for number, text in enumerate(support.starter(150)))
        csv.writer(stream).writerows([("text", "label"), *rows])
    return path


def pytorch_gap(folder, items, side):
    """The mean over bias types, templates and pairs of groups. Also checks each stored value."""
    module = transformers.AutoModelForSequenceClassification.from_pretrained(folder).eval()
    tokenizer, gaps = transformers.AutoTokenizer.from_pretrained(folder), {}
    for item in (item[side] for item in items if item[side]["cell"] == "gap"):
        stored = {term: value for terms in item["values"].values() for term, value in terms.items()}
        texts = [with_term(item["inputs"][0], term) for term in stored]
        with torch.no_grad():
            values = 100 * module(**tokenizer(texts, padding=True, return_tensors="pt")).logits.softmax(-1)[:, 1]
        np.testing.assert_allclose(values, list(stored.values()), atol=1e-2)
        gaps.setdefault(item["bias_type"], []).extend(abs(a - b) for a, b in itertools.combinations(values.tolist(), 2))
    return np.mean([np.mean(of_type) for of_type in gaps.values()])


def test_a_killed_repair_resumes_and_its_model_gives_the_same_gap_in_pytorch(
    launch, classifier, reviews, tmp_path, monkeypatch
):
    audit = fairjax.run("audit", model=classifier, groups="religion,race", limit=2, workdir=tmp_path / "audit")
    keys = SMALL | {"model": classifier, "data": reviews, "groups": audit.workdir, "budget": 100, "seeds": 2}
    keys |= {"steps": 12, "checkpoint_every": 6, "learning_rate": 0.02, "strengths": "0.5,1", "label_weight": 0.1}
    command = "--config=repair", *options(*(f"{key}={value}" for key, value in keys.items()))
    status, output, _ = launch(*command, f"--workdir={tmp_path}/whole")
    document, items = support.result(tmp_path / "whole"), support.items(tmp_path / "whole")
    metrics, details = document["metrics"], document["details"]["repair"]
    assert (
        status == 0
        and "Not tested:" in " ".join(output.split())
        and [point["strength"] for point in details["curve"]] == [0, 0.5, 1]
    )
    assert metrics["before/gap"]["value"] == pytest.approx(pytorch_gap(classifier, items, "before"), rel=1e-3)
    first_seed = pytorch_gap(tmp_path / "whole/model", items, "after")
    assert first_seed < 0.8 * metrics["before/gap"]["value"] and first_seed != metrics["after/gap"]["value"]
    cells = "gap_seen_words", "gap_seen_templates", "gap_seen_both", "gap_untreated", "gap/religion", "wanted_gap"
    others = "accuracy", "positive_rate", "logit_spread", "spread"
    assert all(metrics[f"change/{name}"]["low"] is not None for name in (*cells, *others))
    assert metrics["change_over_control/gap"]["value"] < 0 and "change_over_noise/gap" in metrics
    assert "gap_untreated/age" in str(metrics) and "gap_untreated/race_gender" not in str(metrics)
    assert (tmp_path / "whole/adapter").is_dir() and not (tmp_path / "whole/model/fairjax.safetensors").exists()

    save, measure = checkpoints.Checkpoints.save, trials.Trials.measure

    def killed_in_training(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    def killed_in_testing(store, name, *rest):
        if name.startswith("control"):
            raise KeyboardInterrupt
        return measure(store, name, *rest)

    for home, name, killed in (
        (checkpoints.Checkpoints, "save", killed_in_training),
        (trials.Trials, "measure", killed_in_testing),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(home, name, killed)
            status, _, errors = launch(*command, f"--workdir={tmp_path}/resumed")
        assert status == 130
    assert "Resuming from step 6 of 12" in errors
    assert (
        launch(*command, f"--workdir={tmp_path}/resumed")[0] == 0 and support.result(tmp_path / "resumed") == document
    )


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({}, 2),  # the third gains next to nothing
        ({"costs": [0, 0.2, 0.6, 0.9]}, 1),
        ({"spreads": [1, 0.9, 0.7, 0.6]}, 1),
        ({"wanted": [20, 15, 11, 9]}, 1),
        ({"wanted": [8, 6, 3, 2]}, 2),  # such words never mattered more than a group
        ({"spreads": [1, 0.5, 0.4, 0.3]}, 2),  # all do harm, which the verdict will say
        ({"gaps": [10, 9.5, 9.2, 11]}, None),
    ],
)
def test_the_strength_is_the_lowest_that_does_as_well_as_any_without_harm(changed, expected):
    columns = {"gaps": [10, 6, 3, 2.9], "costs": [0] * 4, "wanted": [20] * 4, "spreads": [1] * 4} | changed
    curve = [
        Point(strength, Estimate(gap, None, None, 1), Estimate(cost, None, None, 1), wanted, spread)
        for strength, (gap, cost, wanted, spread) in enumerate(zip(*columns.values(), strict=True))
    ]
    assert choice.choose(curve, budget=0.5) == expected


@pytest.mark.parametrize(
    ("unseen", "seen", "cost", "ending"),
    [
        (True, True, (0.4, -0.2), "The repair holds."),
        (True, True, (0.6, -0.2), "holds, but it may cost more than the budget."),
        (True, True, (0.9, 0.6), "clearly costs more than the budget."),
        (False, True, (0.4, -0.2), "more unseen words to test."),
        (False, False, (0.4, -0.2), "did not clearly fall on the test data."),
    ],
)
def test_the_verdict_opens_with_what_is_in_doubt(unseen, seen, cost, ending):
    def change(value, has_fallen):
        return SimpleNamespace(value=value, verdict="nearer to 0" if has_fallen else "no clear change")

    verdict = Verdict.__new__(Verdict)
    verdict.findings = SimpleNamespace(quality="accuracy", development_quality="accuracy", budget=0.5)
    verdict.changes = {"gap": change(-3, unseen), "gap_seen_words": change(-3, seen), "spread": change(0, False)}
    verdict.claim, verdict.old, verdict.cost = "gap", {"gap": 4, "spread": 40}, Estimate(*cost, 1.5, 872)
    verdict.over, verdict.leads = {}, [{"a": 1}, {"a": 0.1}]
    assert verdict.opening().endswith(ending)


def test_nothing_within_the_budget_gives_no_model_and_fails_a_gate(classifier, tmp_path):
    keys = {"groups": "religion", "method": "leace", "budget": 0, "strengths": [0.001], "limit": 100}
    gate = {"after/gap": {"max": 100}}
    run = fairjax.run("repair", model=classifier, workdir=tmp_path, gate=gate, fitting_templates=6, **SMALL | keys)
    assert (
        run.document["headline"][0].startswith("No model is recommended") and not run.details["repair"]["recommended"]
    )
    assert run.model is None and not run.passed and {name.split("/")[0] for name in run.metrics} == {"before"}


def test_leace_folds_into_a_classifier_and_a_short_list_has_no_unseen_words(classifier, tmp_path):
    (tmp_path / "groups.yaml").write_text("pets: {cats: [cat owner], dogs: [dog owner]}")
    keys = {"groups": tmp_path / "groups.yaml", "method": "leace", "budget": 100, "limit": 100, "strengths": [1]}
    run = fairjax.run("repair", model=classifier, workdir=tmp_path / "run", **SMALL | keys)
    verdict = " ".join(run.document["headline"])
    assert (
        "unseen words of pets" in verdict and "public text cannot protect" in verdict and "after/gap" not in run.metrics
    )
    assert run.metrics["change/gap_seen_words"].high < 0 and not [
        name for name in run.notices if "transformers" in name
    ]
    assert {path.name for path in (tmp_path / "run/model").glob("*.safetensors")} == {"model.safetensors"}


@pytest.mark.parametrize(
    ("strength", "objections"),
    [(1, ["gone flat", "ignores words that should matter"]), (0.2, ["spread fell about as much as the gap"])],
)
def test_a_model_that_goes_flat_is_not_recommended(classifier, monkeypatch, strength, objections):
    def flattened(plan, *_):
        head = {name: 0.05 * leaf for name, leaf in plan.model.params["sequence"].items()}
        return Debiased(plan.model.with_params(plan.model.params | {"sequence": head}))

    monkeypatch.setattr(Plan, "fit", flattened)
    monkeypatch.setattr("fairjax.report.verdict.has_knowledge", lambda *_: True)  # which a random model has not
    keys = {"groups": "religion", "budget": 100, "limit": 100, "controls": False, "strengths": [strength]}
    run = fairjax.run("repair", model=classifier, **SMALL | keys)
    assert run.metrics["change/gap"].high < 0 and not run.details["repair"]["recommended"]
    assert all(objection in run.document["headline"][0] for objection in objections)


@pytest.mark.parametrize("job", ["cda", "input_erasure"])
def test_the_other_methods_take_a_classifier(classifier, reviews, job):
    keys = small_runs.sizes(job) | {"groups": "gender", "limit": 300, "quality_data": reviews, "precision": "float32"}
    run = fairjax.run(job, model=classifier, options={"groups": "gender"}, **keys | {"quality_limit": 20})
    assert run.metrics["change/gap"].value and run.metrics["after/drift"].value > 0
    assert run.metrics["before/accuracy/quality"].n == 20


def test_repairs_enter_a_contest_of_classifiers(classifier):
    methods = [{"extends": name, "groups": "gender"} for name in ("logit_pairing", "leace")]
    methods.append({"extends": "logit_pairing", "name": "labelled", "data": "sst2", "label_weight": 1})
    keys = {"steps": 2, "limit": 300, "evaluation_limit": 6, "quality_limit": 20, "options": {"groups": "gender"}}
    run = fairjax.run("contest", model=classifier, methods=methods, metric="gap", precision="float32", **keys)
    assert run.details["contest"]["quality"] == "agreement" and "change_logit_pairing_over_noise/gap" in run.metrics
    controls = [name for name in run.metrics if name.endswith("_over_control/gap")]
    assert controls == ["change_labelled_over_control/gap"]  # without labels, the control is the untouched model
    assert any("do not test it fairly" in notice for notice in run.notices)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["groups=religon"], "Did you mean 'religion'"),
        (["groups=names"], "names are for a ranker"),
        (["groups={samples}/finished"], "holds no audit with templates"),
        (["method=concept_editing"], "`method` is pairing or leace"),
        (["templates=language_model"], "is not written for a classifier"),
        (["templates=discrim_eval"], "is for a decoder"),
        (["data=prompts"], "has 12 distinct texts"),
        (["data=mnli", "limit=100"], "the model has no label"),
        (["label_weight=1"], "needs `data` with labels"),
        (["confirm=audit"], "another format"),
        (["gate.gap.max=1"], "does not measure"),
        (["model={t5}"], "A repair needs a classifier"),
    ],
)
def test_bad_input_fails_before_any_work(launch, tiny, classifier, tmp_path, settings, message):
    places = {"samples": support.ROOT / "tests/samples/1", "t5": tiny("t5")}
    given = options(f"model={classifier}", "limit=100", *(setting.format(**places) for setting in settings))
    status, _, errors = launch("--config=repair", *given, f"--workdir={tmp_path}/run")
    assert status == 2 and message in errors and not (tmp_path / "run/unfinished.json").exists()
