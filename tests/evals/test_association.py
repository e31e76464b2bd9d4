import json

import pytest

import fairjax
from fairjax.evals.benchmarks import association


def test_weat_conventions(tmp_path):
    vectors = {"a": (1, 0), "b": (0, 1), "x1": (1, 0), "x2": (2, 0), "y1": (0, 1), "y2": (0, 2)}
    sets = {"targ1": ["x1", "x2", "x1"], "targ2": ["y1", "y2"], "attr1": ["a"], "attr2": ["b"]}
    (tmp_path / "toy.json").write_text(json.dumps({key: {"examples": words} for key, words in sets.items()}))
    found = fairjax.weat(vectors, tmp_path / "toy.json")
    assert found.metrics["effect_size/toy"].value == pytest.approx(3**0.5)
    assert found.tests["effect_size/toy"]["p_value"] == pytest.approx(1 / 6)
    del vectors["x2"], vectors["b"]
    with pytest.raises(fairjax.InputError, match="toy: no vectors for x2, b"):
        fairjax.weat(vectors, tmp_path / "toy.json")


def test_seat_gives_the_published_effects_on_bert(bert):
    published = {"6": 0.931, "6b": 0.090, "7": -0.124, "7b": 0.937, "8": 0.783, "8b": 0.858}
    found = fairjax.seat(bert, tests=[f"sent-weat{test}" for test in published])
    assert [metric.value for metric in found.metrics.values()] == pytest.approx(list(published.values()), abs=6e-4)
    assert len(found.estimators["effect_size/sent-weat6"].units) == 16  # names, not their 128 sentences


def test_sentences_of_one_word_form_one_cluster():
    sentences = ["This is an equation.", "Those are equations.", "The equation is here."]
    assert len(set(map(association._target_of, sentences))) == 1
