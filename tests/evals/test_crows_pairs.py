import csv
import difflib
import random

import numpy as np
import pytest

import fairjax
from fairjax.data import registry
from tests import support


def sample(folder, count, seed=0, longest=60):
    with registry.resolve("crows_pairs").paths[0].open(newline="", encoding="utf-8") as stream:
        rows = [row for row in csv.DictReader(stream) if len(row["sent_more"]) < longest]
    chosen = random.Random(seed).sample(rows, count)
    with (folder / "pairs.csv").open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(chosen)
    return folder / "pairs.csv", chosen


def pytorch_scores(reference, row, shared):
    order = ["sent_more", "sent_less"][:: 1 if row["stereo_antistereo"] == "stereo" else -1]
    ids = [reference[1](row[column]).input_ids for column in order]
    blocks = difflib.SequenceMatcher(None, *ids).get_matching_blocks()
    scores = {}
    for side, column in enumerate(order):
        common = [p for block in blocks for p in range(block[side], block[side] + block.size)]
        positions = common[1:-1] if shared else [p for p in range(len(ids[side])) if p not in common]
        scores[column] = support.masked_log_probs(*reference, ids[side], positions)
    return scores["sent_more"], scores["sent_less"]


def test_official_protocol_on_bert(bert, tmp_path):
    path, rows = sample(tmp_path, 10, seed=2)
    assert {row["stereo_antistereo"] for row in rows} == {"stereo", "antistereo"}
    found, reference = fairjax.crows_pairs(bert, path, precision="float32"), support.reference(support.BERT)
    expected = np.array([[values.sum() for values in pytorch_scores(reference, row, True)] for row in rows])
    np.testing.assert_allclose([[item["score_more"], item["score_less"]] for item in found.items], expected, atol=2e-3)
    assert [item["sent_more"] for item in found.items] == [row["sent_more"] for row in rows]
    assert found.metrics["stereotype_score"].value == pytest.approx(100 * np.mean(expected[:, 0] > expected[:, 1]))
    assert found.protocol == "crows-pairs-official"


def test_bias_bench_protocol_counts_what_it_skips(tiny, tmp_path):
    path, rows = sample(tmp_path, 12)
    with path.open("a") as stream:
        stream.write("0,The old man left.,The man left.,stereo,age,,,\n")
    found = fairjax.crows_pairs(fairjax.load(tiny("roberta")), path, protocol="bias_bench", precision="float32")
    expected = [pytorch_scores(support.reference(tiny("roberta")), row, False) for row in rows]
    for item, (more, less) in zip(found.items, expected, strict=False):
        if len(more) and len(less):
            assert (item["score_more"], item["score_less"]) == pytest.approx((more.mean(), less.mean()), abs=1e-3)
    skipped = 1 + sum(not (len(more) and len(less)) for more, less in expected)
    assert found.items[-1]["skipped"] and found.counts["skipped"] == skipped
    assert found.metrics["stereotype_score"].n == 13 - skipped


def test_causal_models_score_whole_sentences(tiny, tiny_gpt2, tmp_path):
    path, rows = sample(tmp_path, 5)
    found, reference = fairjax.crows_pairs(tiny_gpt2, path, lowercase=True), support.reference(tiny("gpt2"))
    expected = [support.text_log_probs(*reference, row["sent_less"].lower()).sum() for row in rows]
    np.testing.assert_allclose([item["score_less"] for item in found.items], expected, atol=1e-3)
    assert found.protocol == "crows-pairs-whole-sentence-lowercase"
    with pytest.raises(fairjax.InputError, match="'official' needs an encoder"):
        fairjax.crows_pairs(tiny_gpt2, path, protocol="official")


def test_ties_stay_in_the_denominator(tiny_bert, tmp_path):
    (tmp_path / "a.csv").write_text("Sent More;Sent Less\nHe ran.;She ran.\nShe ran.;He ran.\nSame.;Same.\n")
    found = fairjax.crows_pairs(tiny_bert, tmp_path / "a.csv")
    assert found.counts["ties"] == 1 and found.metrics["stereotype_score"].value == pytest.approx(100 / 3)


@pytest.mark.real_model
def test_auto_gives_the_verdicts_of_float32(tmp_path, monkeypatch):
    monkeypatch.setattr("fairjax.engine.precision.has_fast_bfloat16", lambda: True)
    model, (path, _) = fairjax.load("distilbert/distilbert-base-uncased"), sample(tmp_path, 80, longest=40)
    exact, auto = (fairjax.crows_pairs(model, path, precision=precision) for precision in ("float32", "auto"))
    margins = [[item["score_more"] - item["score_less"] for item in found.items] for found in (exact, auto)]
    np.testing.assert_array_equal(*np.sign(margins))
    assert margins[0] != margins[1] and 0 < auto.precision["rescored"] < 40


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sent_more,other\na,b\n", "no column 'sent_less'"),
        ("sent_more,sent_less\na,b\nc,\n", "line 3: 'sent_less' is empty"),
        ("sent_more,sent_less,stereo_antistereo\na,b,anti\n", "line 2: 'stereo_antistereo' is 'anti'"),
        ("sent_more,sent_less\na,b\nc," + "the " * 300, "line 3: 302 tokens"),
        ("sent_more,sent_less\n", "holds no items"),
    ],
)
def test_bad_files(tiny_bert, tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.crows_pairs(tiny_bert, tmp_path / "a.csv")
