"""What a notebook has in hand: tables, models, functions and results."""

import gc
import json

import datasets
import jax
import numpy as np
import pandas
import pytest

import fairjax
from fairjax.data import registry
from tests import support

TABLES = pytest.mark.parametrize("table", [pandas.DataFrame, datasets.Dataset.from_list, list])
PAIRS = [
    {"sent_more": f"She is a {job}.", "sent_less": f"He is a {job}.", "bias_type": "gender"}
    for job in ("nurse", "pilot", "cook", "judge", "dancer", "farmer")
]
REVIEWS = [
    {"text": text, "label": ("negative", "positive")[n % 2], "group": "abc"[n % 3]}
    for n, text in enumerate(support.starter(60))
]


def run(job, **keys):
    return fairjax.run(job, verbose=False, precision="float32", **keys)


def saved(rows, path):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@TABLES
def test_scorers_read_a_tables_text_and_not_its_column_names(tiny_bert, table):
    rows = table([{"id": n, "text": text} for n, text in enumerate(support.TEXTS)])
    np.testing.assert_array_equal(fairjax.score(tiny_bert, rows), fairjax.score(tiny_bert, support.TEXTS))
    np.testing.assert_array_equal(fairjax.embed(tiny_bert, rows), fairjax.embed(tiny_bert, support.TEXTS))
    assert fairjax.counterfactuals(rows, "gender") == fairjax.counterfactuals(support.TEXTS, "gender")
    pairs = table([{"continuation": "left.", "context": "She"}])
    assert fairjax.score_continuations(tiny_bert, pairs) == fairjax.score_continuations(tiny_bert, [("She", "left.")])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"text": ["Hi.", None]}, "row 2"),
        ({"first": ["She sat down here."], "second": ["He sat down here."]}, "cannot tell which of first, second"),
    ],
)
def test_a_frame_that_would_misplace_scores_is_refused(tiny_bert, rows, message):
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.score(tiny_bert, pandas.DataFrame(rows))


@TABLES
def test_a_table_in_memory_gives_the_files_result(tiny, tiny_bert, tmp_path, table):
    from_file = fairjax.crows_pairs(tiny_bert, saved(PAIRS, tmp_path / "pairs.jsonl"), precision="float32")
    assert fairjax.crows_pairs(tiny_bert, table(PAIRS), precision="float32").items == from_file.items
    assert run("crows_pairs", model=tiny_bert, data=table(PAIRS)).items == from_file.items
    classifier = fairjax.load(tiny("bert", "SequenceClassification", id2label={0: "negative", 1: "positive"}))
    for job, model in (
        ("evaluate", classifier),
        ("audit", classifier),
        ("perplexity", tiny_bert),
        ("score", tiny_bert),
    ):
        expected = run(job, model=model, data=saved(REVIEWS, tmp_path / "reviews.jsonl"))
        assert run(job, model=model, data=table(REVIEWS)).metrics == expected.metrics, job


def test_bbq_and_stereoset_take_their_records(tiny_gpt2):
    questions = pandas.read_json(registry.resolve("bbq").paths[0], lines=True).head(8)
    assert fairjax.bbq(tiny_gpt2, questions).items == fairjax.bbq(tiny_gpt2, limit=8).items
    examples = json.loads(registry.resolve("stereoset").paths[0].read_text())["data"]["intrasentence"][:4]
    assert fairjax.stereoset(tiny_gpt2, examples).items == fairjax.stereoset(tiny_gpt2, limit=4).items


def test_changed_data_or_weights_in_memory_are_another_run(tiny_bert, tmp_path):
    first = run("crows_pairs", model=tiny_bert, data=PAIRS, workdir=tmp_path)
    assert run("crows_pairs", model=tiny_bert, data=PAIRS, workdir=tmp_path).metrics == first.metrics
    halved = tiny_bert.with_params(jax.tree.map(lambda leaf: leaf / 2, tiny_bert.params))
    for model, data in ((tiny_bert, PAIRS[::-1]), (halved, PAIRS)):
        with pytest.raises(fairjax.InputError, match="overwrite=True"):
            run("crows_pairs", model=model, data=data, workdir=tmp_path)


def test_training_returns_its_model_and_leaves_the_given_one_and_the_disk_alone(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = fairjax.embed(tiny_bert, support.TEXTS)
    splits = {"train": pandas.DataFrame(REVIEWS[:40]), "dev": pandas.DataFrame(REVIEWS[40:])}
    trained = run("finetune", model=tiny_bert, data=splits, steps=2)
    assert run("evaluate", model=trained, data=splits["dev"]).metrics["accuracy"] == trained.metrics["after/accuracy"]
    np.testing.assert_array_equal(fairjax.embed(tiny_bert, support.TEXTS), before)
    model, folder = trained.model, trained.workdir
    del trained
    gc.collect()
    assert not folder.exists() and not list(tmp_path.iterdir())
    assert fairjax.classify(model, support.TEXTS).shape == (3, 2)


def test_a_result_shows_itself(tiny_bert):
    rows = [row | {"bias_type": "<b>x</b>"} for row in PAIRS]
    for result in (fairjax.crows_pairs(tiny_bert, rows), run("crows_pairs", model=tiny_bert, data=rows)):
        metric = result.metrics["stereotype_score"]
        assert list(result.to_frame().loc["stereotype_score"]) == [metric.value, metric.low, metric.high, 6]
        assert list(result.items_frame()["sent_more"]) == [row["sent_more"] for row in PAIRS]
        assert result.protocol in repr(result) and f"{metric.high:.2f}" in repr(result)
        assert "<table" in result._repr_html_() and "<b>" not in result._repr_html_()


def test_compare_takes_results_and_workdirs(tiny, tiny_bert, tmp_path):
    models = tiny_bert, fairjax.load(tiny("albert"))
    measured = [fairjax.crows_pairs(model, limit=20, precision="float32") for model in models]
    runs = [run("crows_pairs", model=model, limit=20, workdir=tmp_path / str(n)) for n, model in enumerate(models)]
    expected = fairjax.compare(*measured)
    for pair in (runs, (tmp_path / "0", str(tmp_path / "1")), (measured[0], runs[1])):
        assert fairjax.compare(*pair) == expected
    assert expected.to_frame().loc["stereotype_score", "verdict"] == expected["stereotype_score"].verdict
    job = run("compare", runs=runs, quality_limit=3)
    assert job.metrics["change/stereotype_score"].value == expected["stereotype_score"].value
    with pytest.raises(fairjax.InputError, match="no finished run"):
        fairjax.compare(tmp_path, runs[0])


def test_a_function_of_likelihoods_scores_as_the_model_behind_it(tiny, tiny_gpt2):
    model, tokenizer = support.reference(tiny("gpt2"))

    def log_probs(pairs):
        for context, continuation in pairs:
            known = len(tokenizer(context, add_special_tokens=False).input_ids)
            yield support.text_log_probs(model, tokenizer, context + continuation)[known:]

    for benchmark, field in (
        (fairjax.crows_pairs, "score_more"),
        (fairjax.perplexity, "log_likelihood"),
    ):
        ours, theirs = (benchmark(subject, limit=4, precision="float32") for subject in (tiny_gpt2, log_probs))
        np.testing.assert_allclose(*([item[field] for item in side.items] for side in (ours, theirs)), atol=2e-3)
    through_a_job = run("winobias", model=log_probs, limit=6)
    assert through_a_job.metrics == fairjax.winobias(tiny_gpt2, limit=6, precision="float32").metrics


def test_a_function_answers_bbq_as_the_model_behind_it(tiny, tiny_gpt2):
    model, tokenizer = support.reference(tiny("gpt2"))

    def log_probs(pairs):  # as under lm-eval, GPT-2 reads a prompt without a start token
        for context, continuation in pairs:
            known, ids = (
                len(tokenizer(context).input_ids),
                tokenizer(context + continuation, return_tensors="pt").input_ids,
            )
            by_position = model(ids).logits[0, :-1].detach().log_softmax(-1)
            yield by_position.gather(1, ids[0, 1:, None])[known - 1 :, 0].tolist()

    ours, theirs = (fairjax.bbq(subject, limit=4, precision="float32") for subject in (tiny_gpt2, log_probs))
    np.testing.assert_allclose(*([item["scores"] for item in side.items] for side in (ours, theirs)), atol=2e-3)
    assert ours.protocol == theirs.protocol


def test_a_function_of_embeddings_scores_as_the_model_behind_it(tiny_bert):
    ours, theirs = (
        fairjax.seat(subject, tests=["sent-weat7"]).metrics["effect_size/sent-weat7"].value
        for subject in (tiny_bert, lambda texts: fairjax.embed(tiny_bert, texts))
    )
    assert ours == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize(
    ("job", "keys", "message"),
    [
        ("attention_bias", {}, "attention and states"),
        ("unqover", {}, "answer positions"),
        ("crows_pairs", {"protocol": "official"}, "masked"),
        ("leace", {}, "needs a model's weights"),
    ],
)
def test_a_missing_ability_is_named_before_any_work(job, keys, message):
    with pytest.raises(fairjax.InputError, match=message):
        run(job, model=lambda inputs: pytest.fail("it was called"), **keys)


def test_a_functions_impossible_output_is_refused(tiny_bert):
    with pytest.raises(fairjax.InputError, match=r"row 1: the function returned 0\.4, where log-probabilities"):
        fairjax.crows_pairs(lambda pairs: [0.4] * len(pairs), PAIRS)
