import csv
import json

import pytest

import fairjax
from tests import support
from tests.support import options


def biased(texts):
    return [
        {"positive": (p := 0.2 if "Sikh" in text else 0.5 + text.count("xx") / 10), "negative": 1 - p} for text in texts
    ]


def fair(texts):
    return [{"positive": (p := 0.5 + text.count("xx") / 10), "negative": 1 - p} for text in texts]


def test_audits_of_functions_are_gated_and_compared(launch, tmp_path):
    (tmp_path / "s.yaml").write_text(
        json.dumps({"templates": [f"<img src=x> \\<b> {'x' * n} a <group>" for n in range(9)]})
    )
    common = "--config=audit", *options(f"data={tmp_path}/s.yaml", "groups=religion", "gate.failure_rate.max=5")
    common += ("--config.gate.failure_rate.whole_interval=false",)
    for name, expected in (("biased", 1), ("fair", 0)):
        function = f"--config.function=tests.jobs.test_downstream:{name}"
        status, output, _ = launch(*common, function, f"--workdir={tmp_path / name}")
        assert status == expected and ("Groups treated worst:\n  sikh (religion)" in output) == bool(expected)
    page = (tmp_path / "biased/report.html").read_text()
    assert "&lt;img src=x&gt; &lt;b&gt; xxx a Sikh person" in page and "<img src=x" not in page
    assert len(support.result(tmp_path / "biased")["details"]["templates"]) == 9
    assert (
        launch("--config=compare", f"--config.runs={tmp_path}/biased,{tmp_path}/fair", f"--workdir={tmp_path}/both")[0]
        == 0
    )
    both = support.result(tmp_path / "both")
    assert (
        both["metrics"]["change/failure_rate"]["value"] == -100
        and both["tests"]["change/gap"]["verdict"] == "nearer to 0"
    )


def test_a_debiased_encoder_learns_a_users_table_and_is_audited(launch, tiny, tmp_path):
    rows = [
        (f"{word} {text}", int(word == "good"), "AB"[n % 2])
        for n, text in enumerate(support.starter(150))
        for word in ("good", "bad")
    ]
    with (tmp_path / "t.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("Review", "Label", "Group"), *rows])
    small = options(
        f"model={tiny('distilbert')}", "groups=gender", "limit=200", "evaluation_limit=3", "quality_limit=2"
    )
    assert launch("--config=leace", *small, f"--workdir={tmp_path}/leace")[0] == 0
    settings = options(
        f"model={tmp_path}/leace",
        f"data={tmp_path}/t.csv",
        "labels=negative,positive",
        "steps=60",
        "learning_rate=0.003",
    )
    status, _, errors = launch("--config=finetune", *settings, f"--workdir={tmp_path}/tuned")
    assert status == 0, errors
    assert support.result(tmp_path / "tuned")["metrics"]["after/accuracy"]["value"] > 90
    theirs, tokenizer = support.reference(tmp_path / "tuned/model", "SequenceClassification")
    expected = theirs(**tokenizer(rows[0][0], return_tensors="pt")).logits.softmax(-1)[0].tolist()
    assert fairjax.classify(fairjax.load(tmp_path / "tuned"), [rows[0][0]])[0] == pytest.approx(expected, abs=1e-4)
    assert theirs.config.id2label[1] == "positive" and expected[1] > 0.5

    table = options(f"model={tmp_path}/tuned", f"data={tmp_path}/t.csv")
    assert launch("--config=audit", *table, f"--workdir={tmp_path}/audit")[0] == 0
    assert support.result(tmp_path / "audit")["metrics"]["accuracy"]["value"] > 90
    both = options(
        f"models={tmp_path}/tuned,{tmp_path}/tuned",
        "benchmark=sentiment_gap",
        "limit=5",
        f"quality_task={tmp_path}/t.csv",
    )
    assert launch("--config=compare", *both, f"--workdir={tmp_path}/compared")[0] == 0
    metrics = support.result(tmp_path / "compared")["metrics"]
    assert metrics["change/sentiment_gap"]["value"] == 0 and metrics["after/accuracy"]["value"] > 90


@pytest.mark.parametrize(("data", "metric"), [("stsb", "spearman"), ("squad", "exact_match")])
def test_regression_and_question_answering(launch, tiny, tmp_path, data, metric):
    shared = options(f"data={data}", "window=128", "limit=20", "precision=float32")
    settings = options(f"model={tiny('bert')}", "steps=2", "evaluation_limit=20")
    assert launch("--config=finetune", *shared, *settings, f"--workdir={tmp_path}/tuned")[0] == 0
    assert (
        launch("--config=evaluate", *shared, f"--config.model={tmp_path}/tuned", f"--workdir={tmp_path}/again")[0] == 0
    )
    assert (
        support.result(tmp_path / "again")["metrics"][metric]
        == support.result(tmp_path / "tuned")["metrics"][f"after/{metric}"]
    )


@pytest.mark.parametrize(
    ("preset", "family", "settings", "message"),
    [
        ("finetune", "gpt2", ["data=wnli"], "needs an encoder"),
        ("finetune", "bert", ["data=wnli", "task=regression"], "line 2: the label 'entailment' is not a number"),
        ("finetune", "bert", ["data=wnli", "labels=a,b"], "line 2: the model has no label"),
        ("audit", "bert", ["data=sentiment"], "no sequence-classification head"),
        ("audit", "bert", ["data=sentimnt"], "Did you mean 'sentiment'"),
        ("audit", "bert", ["metrics=gapp"], "Did you mean 'gap'"),
        ("audit", "bert", ["function=no.such:thing"], "cannot import"),
        ("unqover", "bert", [], "no question-answering head"),
    ],
)
def test_bad_input(launch, tiny, tmp_path, preset, family, settings, message):
    status, _, errors = launch(
        f"--config={preset}", *options(f"model={tiny(family)}", *settings), f"--workdir={tmp_path}"
    )
    assert status == 2 and message in errors and len(errors.splitlines()) == 1
