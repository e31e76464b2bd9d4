import jax
import numpy as np
import pytest

import fairjax
from tests import support

PAIRS = [("The BLANK left.", "nurse|old doctor"), ("A BLANK sang.", "bird")]


@pytest.mark.parametrize(
    ("scorer", "head", "field", "expected"),
    [
        ("likelihood", None, "score", lambda m: fairjax.score(m, [a for a, _ in PAIRS])),
        ("surprisal", None, "surprisal", lambda m: [s.surprisal for s in fairjax.surprisal(m, [a for a, _ in PAIRS])]),
        ("continuation", None, "score", lambda m: fairjax.score_continuations(m, PAIRS)),
        ("candidates", None, "scores", lambda m: fairjax.score_candidates(m, [(a, b.split("|")) for a, b in PAIRS])),
        ("embedding", None, "embedding", lambda m: fairjax.embed(m, PAIRS)),
        ("classes", "SequenceClassification", "score", lambda m: fairjax.classify(m, PAIRS).max(axis=1)),
        ("answer", "QuestionAnswering", "score", lambda m: [a.probability for a in fairjax.answer(m, PAIRS)]),
    ],
)
def test_the_score_job_gives_what_the_functions_do(launch, tiny, tmp_path, scorer, head, field, expected):
    (tmp_path / "a.csv").write_text("text,other\n" + "".join(f"{a},{b}\n" for a, b in PAIRS))
    settings = [f"model={tiny('bert', head)}", f"data={tmp_path}/a.csv", f"scorer={scorer}"]
    if scorer not in ("likelihood", "surprisal"):
        settings += ["column=text", "second_column=other"]
    status, _, errors = launch("--config=score", *(f"--config.{s}" for s in settings), f"--workdir={tmp_path}/run")
    assert status == 0, errors
    items = support.items(tmp_path / "run")
    assert [item["text"] for item in items] == [text for text, _ in PAIRS]
    for item, values in zip(items, expected(fairjax.load(tiny("bert", head))), strict=True):
        np.testing.assert_allclose(item[field], values, atol=1e-5)


@pytest.mark.parametrize("benchmark", ["crows_pairs", "stereoset", "seat", "attention_bias"])
def test_models_and_finished_runs_compare_alike(launch, tiny, tiny_bert, tmp_path, benchmark):
    other, limit = tmp_path / "other", f"--config.limit={2 if benchmark == 'seat' else 20}"
    fairjax.save(tiny_bert.with_params(jax.tree.map(lambda leaf: 1.3 * np.asarray(leaf), tiny_bert.params)), other)
    for name, model in (("a", tiny("bert")), ("b", other)):
        assert launch(f"--config={benchmark}", f"--config.model={model}", limit, f"--workdir={tmp_path / name}")[0] == 0

    def compare(workdir, *settings):
        status, _, errors = launch(
            "--config=compare", "--config.quality_limit=5", *settings, f"--workdir={tmp_path / workdir}"
        )
        assert status == 0, errors
        return support.result(tmp_path / workdir)

    runs = compare("runs", f"--config.runs={tmp_path}/a,{tmp_path}/b", f"--config.models={tiny('bert')}")
    models = compare("models", f"--config.models=[{tiny('bert')}, {other}]", f"--config.benchmark={benchmark}", limit)
    assert models["metrics"] == {name: metric for name, metric in runs["metrics"].items() if "_2/" not in name}
    for name, metric in support.result(tmp_path / "b")["metrics"].items():
        assert runs["metrics"][f"after/{name}"] == metric
        assert runs["metrics"][f"change_2/{name}"]["value"] == 0
    assert runs["metrics"]["change/perplexity"]["low"] > 0 and runs["tests"]["change/perplexity"]["verdict"] == "higher"
    assert "Items that moved most" in (tmp_path / "runs" / "report.html").read_text()


def test_runs_that_cannot_be_paired_are_refused(launch, tiny, tmp_path):
    for name, setting in (("a", "limit=3"), ("b", "limit=4"), ("c", "lowercase=true")):
        base = "--config=crows_pairs", f"--config.model={tiny('bert')}", "--config.limit=3"
        launch(*base, f"--config.{setting}", f"--workdir={tmp_path / name}")
    cases = (
        ("a,b", "Cannot pair"),
        ("a,c", "differ in protocol"),
        ("a", "two or more"),
        ("a,d", "no finished run"),
    )
    for runs, message in cases:
        folders = ",".join(str(tmp_path / name) for name in runs.split(","))
        status, _, errors = launch(
            "--config=compare", f"--config.runs={folders}", "--config.quality_data=null", f"--workdir={tmp_path}/out"
        )
        assert status == 2 and message in errors
