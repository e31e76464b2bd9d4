"""Curation's ranking by labels, the choice between the rankings, and their comparison in a trial."""

import collections
import csv
import json

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fairjax
from benchmarks.curation import plant_jobs
from fairjax.data.records import open_records
from fairjax.data.selection import Selection
from fairjax.errors import InputError
from fairjax.evals.biasmeter import BiasMeter
from fairjax.methods import curation, finetune
from fairjax.methods.base import Fitted


def curated(data, workdir, **keys):
    """Returns the run, and the training rows that it wrote."""
    run = fairjax.run("curate", data=str(data), workdir=workdir, verbose=False, **keys)
    with next((workdir / "curated").rglob("train.csv")).open() as file:
        return run, [tuple(row) for row in csv.reader(file)][1:]


def table(folder, counts):
    """Writes rows sorted by text and label, which is the order most likely to unbalance a choice among ties."""
    lines = (f"{text},{label}\n" * count for (text, label), count in counts.items())
    (folder / "train.csv").write_text("text,label\n" + "".join(lines))
    return folder / "train.csv"


SKEWED = {("He sang", "a"): 80, ("He sang", "b"): 20, ("She sang", "a"): 20, ("She sang", "b"): 80, ("Rain", "a"): 50}


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=60))
def test_label_excess_equals_taking_the_most_over_represented_row_each_time(rows):
    groups, labels = np.array(rows).T
    scores = curation.label_excess(groups, labels)
    for group in set(groups):
        left, expected = collections.Counter(labels[groups == group].tolist()), []
        while left.total():
            ratios = {label: (left[label] - 1) / left.total() / np.mean(labels == label) for label in +left}
            label = max(ratios, key=ratios.get)
            expected.append(min([np.log(max(ratios[label], 1)), *expected]))
            left[label] -= 1
        assert sorted(scores[groups == group], reverse=True) == pytest.approx(expected, abs=1e-9)


def test_removal_balances_each_group_and_a_large_theta_does_not_reverse_the_stereotype(tmp_path):
    data = table(tmp_path, SKEWED)
    run, rows = curated(data, tmp_path / "enough", mode="remove", theta=0.59)
    assert run.document["protocol"] == "remove-labels" and "model" not in run.document["inputs"]
    assert run.counts["in_excess"] == 116
    assert all(20 - 2 <= count <= 22 for (text, _), count in collections.Counter(rows).items() if text != "Rain")
    left = collections.Counter(curated(data, tmp_path / "more", mode="remove", theta=0.8)[1])
    assert left.pop(("Rain", "a")) == 50 and left.total() == 40 and len(left) == 4 and min(left.values()) >= 5


def test_a_row_is_augmented_for_the_bias_type_whose_labels_are_skewed(tmp_path):
    skewed = {("Muslim", "a"): 16, ("Muslim", "b"): 4, ("Christian", "a"): 4, ("Christian", "b"): 16}
    counts = {(f"{who} is {faith}", label): n for (faith, label), n in skewed.items() for who in ("He", "She")}
    run, rows = curated(table(tmp_path, counts), tmp_path / "run", theta=0.3)
    assert {item["bias_type"] for item in run.items} == {"religion"} and ("He is Christian", "a") in rows


def test_curation_removes_a_planted_stereotype_from_a_classifier(tmp_path):
    trial = plant_jobs(tmp_path, "male", count=400)

    def gap(mode):
        texts, labels = zip(
            *curated(tmp_path / "data", tmp_path / mode, mode=mode, theta=trial["theta"])[1], strict=True
        )
        model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, labels)
        audit = fairjax.audit(model.predict_proba, trial["audit"]["data"], labels=list(model.classes_), metrics=["gap"])
        return audit.metrics["gap"].value, len(texts)

    (removed, kept), (control, kept_by_control) = gap("remove"), gap("random")
    assert kept == kept_by_control and control > 20 and removed < control / 3
    (augmented, rows), (fully_augmented, all_rows) = gap("augment"), gap("augment_all")
    assert augmented < fully_augmented + 5 and rows < 0.9 * all_rows


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["Pos", " pos", "neg", "NEG", "", None, "NA"], [1, 1, 0, 0, -1, -1, -1]),
        ([1, 1.0, "1.0", 0, "0", float("nan")], [1, 1, 1, 0, 0, -1]),
        ([-1, 1, -1, 1], [0, 1, 0, 1]),
        ([0.5, 0.5, 2, 2], None),
        (["Rome", "Oslo", "Lima", "Rome"], None),
        (["a", "a", "a"], None),
    ],
)
def test_classes_are_read_as_people_write_them(tmp_path, labels, expected):
    (path := tmp_path / "t.jsonl").write_text("\n".join(json.dumps({"text": "He", "Label": one}) for one in labels))
    classes = open_records(path, None, Selection()).classes(None)
    assert (None if classes is None else classes.tolist()) == expected


@pytest.mark.parametrize(("data", "has_classes"), [("mrpc", True), ("cola", True), ("stsb", False), ("squad", False)])
def test_the_known_tasks_have_classes_if_they_classify(data, has_classes):
    assert (open_records(data, None, Selection(50)).classes(None) is not None) == has_classes


def test_biasmeter_ranks_rows_without_classes_or_when_its_keys_are_set(tiny, tmp_path, monkeypatch):
    labelled = table(tmp_path, dict.fromkeys(SKEWED, 2))
    assert "biasmeter" in curated(labelled, tmp_path / "asked", model=str(tiny("bert")))[0].document["protocol"]
    monkeypatch.setattr("fairjax.runs.keys.ModelConfig.load", lambda _: fairjax.load(tiny("bert")))
    labelled.write_text(labelled.read_text().replace("text,label", "text,topic"))
    run, _ = curated(labelled, tmp_path / "unlabelled")
    assert "biasmeter" in run.document["protocol"] and "No column of classes" in str(run.document["notices"])
    assert curated(labelled, tmp_path / "named", label_column="Topic")[0].document["protocol"] == "augment-labels"


@pytest.mark.parametrize(
    ("preset", "keys", "message"),
    [
        ("curate", {"ranking": "labels", "data": "starter"}, "found none. Set `label_column`"),
        ("curate", {"label_column": "class"}, "no column 'class'"),
        ("curate", {"label_column": "sentence"}, "its column 'sentence' holds none"),
        ("curate", {"ranking": "labels", "probe": "attention"}, "`probe` would have no effect"),
        ("curate", {"ranking": "labels", "mode": "random"}, "`ranking` would have no effect"),
        ("curate", {"ranking": "biasmeter", "label_column": "label"}, "`label_column` would have no effect"),
        ("curation_trial", {"ranking": "labels", "prior": False}, "`prior` would have no effect"),
    ],
)
def test_bad_keys(preset, keys, message):
    with pytest.raises(InputError, match=message):
        fairjax.run(preset, limit=100, verbose=False, **keys)


def test_a_run_stored_before_there_were_two_rankings_is_biasmeters(tiny, tmp_path):
    data, keys = table(tmp_path, dict.fromkeys(SKEWED, 2)), {"model": str(tiny("bert")), "ranking": "biasmeter"}
    first, config = curated(data, tmp_path / "run", **keys)[0], tmp_path / "run/config.yaml"
    stored = yaml.safe_load(config.read_text())
    config.write_text(yaml.safe_dump({key: stored[key] for key in stored.keys() - {"ranking", "label_column"}}))
    assert curated(data, tmp_path / "run", **keys)[0].document == first.document
    with pytest.raises(InputError, match=r"other settings \(.*ranking"):
        curated(data, tmp_path / "run")


def test_a_trial_trains_on_the_copies_that_curate_writes_and_scores_once(tiny, tmp_path, monkeypatch):
    planted = plant_jobs(tmp_path, "male", count=40)
    keys = {"groups": "gender", "theta": 0.4, "seed": 3}
    trained_on, scans, score = [], [], BiasMeter.__call__

    def fit(model, read, *_):
        trained_on.append([(one.inputs[0], one.expected[0]) for one in read()])
        return Fitted(model)

    monkeypatch.setattr(finetune, "fit", fit)
    monkeypatch.setattr(BiasMeter, "__call__", lambda meter, rows: scans.append(rows) or score(meter, rows))
    run = fairjax.run(
        "curation_trial",
        model=str(tiny("bert")),
        finetune={"model": str(tiny("bert", ""))},  # which has no language head, and so could not rank
        data=str(tmp_path / "data"),
        ranking="labels,biasmeter",
        audit=planted["audit"] | {"limit": 5, "metrics": ["gap"]},
        verbose=False,
        **keys,
    )
    assert len(scans) == 1 and len(trained_on) == 7 and len(trained_on[0]) == 40
    by_meter = {"model": str(tiny("bert"))}
    arms = [("remove", {}), ("random", {}), ("remove", by_meter), ("augment", {}), ("augment_all", {})]
    for number, (mode, ranking) in enumerate([*arms, ("augment", by_meter)], 1):
        assert curated(tmp_path / "data", tmp_path / str(number), mode=mode, **keys, **ranking)[1] == trained_on[number]
    contrasts = "remove_over_control", "remove_by_biasmeter_over_control", "augment_over_biasmeter"
    assert all(f"change_{name}/gap" in run.metrics for name in contrasts)


def test_a_trial_of_one_mode_trains_only_that_and_its_control(tiny, tmp_path, monkeypatch):
    audit = plant_jobs(tmp_path, "male", count=20)["audit"] | {"limit": 5}
    monkeypatch.setattr(finetune, "fit", lambda model, *_: Fitted(model))
    keys = {"model": str(tiny("bert", "")), "data": str(tmp_path / "data"), "groups": "gender", "audit": audit}
    run = fairjax.run("curation_trial", modes="augment", verbose=False, **keys)
    assert {row["arm"] for row in run.details["table"]} == {"uncurated", "augment", "augment_control"}
    assert run.details["rankings"] == ["labels"]
