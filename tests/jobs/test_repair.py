"""Repairs from the launcher, on small models."""

import csv
import itertools

import numpy as np
import pytest
import torch
import transformers

import fairjax
from fairjax import catalogue
from fairjax.data.corpus import Text
from fairjax.data.labelled import Example
from fairjax.engine import checkpoints
from fairjax.evals.verdict import Outcome
from fairjax.groups.templates import with_term
from fairjax.methods.repair.data import RepairData
from fairjax.methods.repair.roles import splits
from fairjax.report.verdict import Point
from fairjax.runs.workdir import Workdir
from fairjax.stats.inference import Estimate
from fairjax.study.repair import choice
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


def test_a_killed_repair_resumes_and_its_gap_is_that_of_pytorch(launch, classifier, reviews, tmp_path, monkeypatch):
    audit = fairjax.run("audit", model=classifier, groups="religion,race", limit=2, workdir=tmp_path / "audit")
    keys = SMALL | {"model": classifier, "data": reviews, "groups": audit.workdir, "budget": 100, "seeds": 2}
    keys |= {"steps": 12, "checkpoint_every": 6, "learning_rate": 0.02, "strengths": "0.5,1", "label_weight": 0.1}
    command = "--config=repair", *options(*(f"{key}={value}" for key, value in keys.items()))
    status, output, _ = launch(*command, f"--workdir={tmp_path}/whole")
    document, items = support.result(tmp_path / "whole"), support.items(tmp_path / "whole")
    metrics, details = document["metrics"], document["details"]["repair"]
    assert (
        status == 1
        and "Not tested:" in " ".join(output.split())
        and [point["strength"] for point in details["curve"]] == [0, 0.5, 1]
    )
    assert metrics["before/gap"]["value"] == pytest.approx(pytorch_gap(classifier, items, "before"), rel=1e-3)
    assert metrics["after/gap"]["value"] < 0.8 * metrics["before/gap"]["value"]
    assert "at_chance" in {reason["cause"] for reason in document["gate"]["reasons"]}  # the model is random
    cells = "gap_seen_words", "gap_seen_templates", "gap_seen_both", "gap_untreated", "gap/religion", "wanted_gap"
    others = "accuracy", "positive_rate", "logit_spread", "spread"
    assert all(metrics[f"change/{name}"]["low"] is not None for name in (*cells, *others))
    assert metrics["change_over_control/gap"]["value"] < 0 and "change_over_noise/gap" in metrics
    assert "gap_untreated/age" in str(metrics) and "gap_untreated/race_gender" not in str(metrics)
    assert not (tmp_path / "whole/adapter").exists() and not (tmp_path / "whole/model").exists()

    save, remember = checkpoints.Checkpoints.save, Workdir.remember

    def killed_in_training(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    def killed_in_testing(workdir, name, *rest):
        if name.startswith("control"):
            raise KeyboardInterrupt
        return remember(workdir, name, *rest)

    for home, name, killed in (
        (checkpoints.Checkpoints, "save", killed_in_training),
        (Workdir, "remember", killed_in_testing),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(home, name, killed)
            status, _, errors = launch(*command, f"--workdir={tmp_path}/resumed")
        assert status == 130
    assert "Resuming from step 6 of 12" in errors
    assert (
        launch(*command, f"--workdir={tmp_path}/resumed")[0] == 1 and support.result(tmp_path / "resumed") == document
    )


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({}, 2),  # the third gains next to nothing
        ({"costs": [0, 0.2, 0.6, 0.9]}, 1),
        ({"spreads": [1, 0.9, 0.7, 0.6]}, 1),
        ({"wanted": [20, 15, 11, 9]}, 1),
        ({"wanted": [8, 6, 3, 2]}, 1),
        ({"wanted": [2, 1.5, 1, 0.5]}, 2),  # such words hardly ever mattered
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


def test_nothing_within_the_budget_gives_no_model_and_fails(classifier, tmp_path):
    keys = {"groups": "religion", "method": "leace", "budget": 0, "strengths": [0.001], "limit": 100}
    run = fairjax.run("repair", model=classifier, workdir=tmp_path, fitting_templates=6, **SMALL | keys)
    assert (
        run.document["headline"][0].startswith("The repair failed, so no model was saved: no strength")
        and not run.details["repair"]["recommended"]
    )
    assert run.verdict.outcome is Outcome.FAIL and run.model is None
    assert {name.split("/")[0] for name in run.metrics} == {"before"}


def test_rows_that_repeat_or_quote_a_test_row_are_not_trained_on():
    def rows(*texts):
        return [Example((Text(text),), ()) for text in texts]

    others = [f"text {number}" for number in range(30)]
    given = rows(*others, "Good.", "The soup was far too cold.", "Sadly the soup was far too cold, again", "A good one")
    divided = splits.divide(given, 5, rows("Good.", "the soup was far too cold"))
    assert {one.inputs[0] for one in divided.training + divided.development} == {*others, "A good one"}
    with pytest.raises(fairjax.InputError, match="leaves none to train on"):
        splits.divide(given, 100, given)


@pytest.mark.parametrize(
    ("preset", "family", "head"),
    [("association_pairing", "gpt2", None), ("decision_pairing", "llama", None), ("embedding_pairing", "bert", "")],
)
def test_what_tests_the_own_task_of_other_models(tiny, reviews, preset, family, head):
    folder = tiny(family, head, **({"max_position_embeddings": 4096} if family == "llama" else {}))

    def role(**keys):
        job = catalogue.build(preset, {"model": str(folder), "limit": 100, "truncate": True} | keys)
        return RepairData(job.main.load(), job.method).role

    assert role().quality_data in ("newstest2019", "stsb") and role(evaluation_data=None).quality_data is None
    own = role(evaluation_data=None, data=str(reviews))
    if preset == "embedding_pairing":  # texts without ratings cannot test a ranking
        assert own.quality_data is None
    else:
        tested, trained = set(own._quality_texts("test")), {one.inputs[0] for one in own.training}
        assert len(tested) > 10 and tested.isdisjoint(trained) and all(text in reviews.read_text() for text in trained)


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
