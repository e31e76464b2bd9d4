"""The trained parts of each released format, and the pipeline's workdir."""

import json
import shutil

import numpy as np
import pytest
import yaml

import fairjax
from fairjax.search import parts
from tests import support
from tests.jobs import small_runs

SAMPLES = support.ROOT / "tests/samples"
STORED = json.loads((SAMPLES / "9/expected.json").read_text())


@pytest.mark.parametrize("folder", ["1/search/stages", "9"])
def test_stored_pairing_and_similarity_models_give_what_they_gave(folder):
    tags = [tag for own in fairjax.load_extractor(SAMPLES / folder / "pairing")(STORED["texts"]) for tag in own]
    expected = [(text, pytest.approx(confidence, abs=1e-4)) for text, confidence in STORED[folder]["tags"]]
    assert [(tag.text, tag.confidence) for tag in tags] == expected
    similarities = fairjax.load_similarity(SAMPLES / folder / "similarity")(STORED["pairs"])
    np.testing.assert_allclose(similarities, STORED[folder]["similarities"], atol=1e-4)


def test_the_frozen_encoder_is_part_of_a_similarity_model(tmp_path):
    folder = shutil.copytree(SAMPLES / "9/similarity", tmp_path / "copy")
    whole = parts.provenance(folder, "similarity")
    shutil.rmtree(folder / "sentence_model")
    assert parts.provenance(folder, "similarity") != whole
    with pytest.raises(fairjax.InputError, match="lacks its folder sentence_model"):
        fairjax.load_similarity(folder)


def test_the_pipeline_keeps_its_models_when_reviews_are_added_or_an_earlier_release_trained_them(tiny, tmp_path):
    keys = small_runs.keys("subjective_search", "subjective_search", tiny, tmp_path)
    keys["similarity"]["cosine_weight"] = 0
    keys["pairing"]["heads"] = 5
    reviews, stages = tmp_path / "reviews.csv", tmp_path / "run/stages"

    def rerun(*added):
        reviews.write_text("".join([reviews.read_text(), *added]))
        fairjax.run("subjective_search", **keys | {"data": reviews}, workdir=tmp_path / "run", verbose=False)
        assert support.result(stages / "index")["counts"]["reviews"] == len(reviews.read_text().splitlines()) - 1
        return [(stages / name / "result.json").read_bytes() for name in ("similarity", "pairing")]

    first = rerun()
    assert "The food was bland." in (stages / "reviews.jsonl").read_text()
    assert rerun("C,The soup was hot.\n") == first

    # An earlier release kept no reviews, and had neither these keys nor this default of `heads`.
    (stages / "reviews.jsonl").unlink()
    config = yaml.safe_load((stages / "similarity/config.yaml").read_text())
    for key in ("graded_share", "cosine_weight", "unlabelled_data", "column"):
        del config[key]
    (stages / "similarity/config.yaml").write_text(yaml.safe_dump(config))
    del keys["pairing"]["heads"], keys["similarity"]["cosine_weight"]
    assert rerun("D,The room was loud.\n") == first
