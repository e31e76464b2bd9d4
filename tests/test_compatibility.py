"""The two promises. Nothing under samples/ is ever rewritten: a new format version gets a folder of its own."""

import inspect
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fairjax
from fairjax.launch import _define_flags
from fairjax.measure.verdict import Bound
from fairjax.runs import catalogue, presets
from fairjax.workflows import scoring
from scripts import reference
from tests import support
from tests.support import options

SAMPLES = support.ROOT / "tests" / "samples"


@pytest.fixture
def expected(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / "1", tmp_path / "copy"))
    return json.loads((SAMPLES / "1" / "expected.json").read_text())


def test_a_stored_config_repeats_its_run_and_a_stored_result_compares(expected, launch, tmp_path):
    assert "already finished" in launch("--config=finished/config.yaml", "--workdir=finished")[2]
    assert launch("--config=finished/config.yaml", "--workdir=again")[0] == 0
    again, stored = (support.result(path)["metrics"] for path in (tmp_path / "copy/again", SAMPLES / "1/finished"))
    assert again == {name: pytest.approx(metric, abs=1e-9) for name, metric in stored.items()}
    assert launch("--config=compare", *options("runs=finished,again", "quality_data=null"), "--workdir=both")[0] == 0


def test_a_stored_checkpoint_resumes(expected, launch):
    status, _, errors = launch("--config=unfinished/config.yaml", "--workdir=unfinished")
    assert status == 0 and "Resuming from step 2 of 4" in errors
    np.testing.assert_allclose(
        fairjax.classify(fairjax.load("unfinished"), ["she was good"]), expected["resumed"], atol=1e-4
    )


def test_stored_scores_resume(expected, launch, monkeypatch):
    monkeypatch.delattr(scoring, "_scores")
    assert launch("--config=scoring/config.yaml", "--workdir=scoring")[0] == 0
    items = support.items(Path("scoring"))
    scores = fairjax.score(fairjax.load("base"), [item["text"] for item in items])
    np.testing.assert_allclose([item["score"] for item in items], scores, atol=1e-4)


def test_a_stored_delta_transform_and_index(expected):
    np.testing.assert_allclose(
        fairjax.score(fairjax.load("delta.safetensors"), ["she was good"]), expected["delta"], atol=1e-4
    )
    moved = fairjax.load_transform("transform.safetensors")(["aunt", "nurse"], [[1, 2, 3, 4]] * 2)
    np.testing.assert_allclose(moved, expected["transform"], atol=1e-4)
    with fairjax.open_index("search", precision="float32") as index:
        answer = index.search("The staff was friendly and the food was good.", filters={"city": "x"})
    assert answer.as_json() == expected["search"] and answer.matches


def test_adding_to_a_stored_index_upgrades_it_and_keeps_its_answers(expected, tmp_path):
    query = "The staff was friendly and the food was good."
    with pytest.raises(fairjax.InputError, match=r"format 1.*upgrade"):
        fairjax.open_index("search", ranking="evidence")
    added = [{"entity": "New", "text": "Zebra pie."}]
    counts = fairjax.run("index", index="search", data=added, precision="float32", verbose=False).counts
    with fairjax.open_index("search", precision="float32", ranking="thesis") as index:
        assert index.search(query, filters={"city": "x"}).as_json() == expected["search"]
    with fairjax.open_index("search", precision="float32") as index:
        answer = index.search(query, filters={"city": "x"})
        assert index.ranking == "evidence" and len(index.search("zebra pie").matches) == counts["entities"] > 1
    assert answer.tags == expected["search"]["tags"] and not any("not yet" in note for note in answer.notes)
    (_, _, _, degrees, _, attributes), stored = answer.matches[0], expected["search"]["matches"][0]
    assert degrees.keys() == stored["degrees"].keys() and attributes == stored["attributes"]


def test_an_index_of_format_2_answers(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES / "1/base", tmp_path / "1/base")
    monkeypatch.chdir(shutil.copytree(SAMPLES / "2", tmp_path / "2"))
    stored = json.loads(Path("expected.json").read_text())
    with fairjax.open_index("index.sqlite", precision="float32") as index:
        matches = index.search(stored["query"]).matches
    assert {match.entity: match.evidence for match in matches} == stored["evidence"]


def interface():
    """Each public function's parameters, where * marks a keyword-only one; members, flags, keys and presets."""
    found = {}
    for name, one in reference.public().items():
        listed = [] if inspect.isclass(one) else reference.parameters(one)
        found[name] = [str(own) + "*" * (own.kind is own.KEYWORD_ONLY) for own in listed]
    found |= {f"members {name}": reference.members(name) for name in reference.RETURNED}
    found |= {"flags": sorted(_define_flags()), "gate": [*Bound.model_fields], "metric": [*fairjax.Metric.model_fields]}
    found |= {f"job {name}": sorted(catalogue.job_class({"job": name}, name).keys()) for name in catalogue.names()}
    return found | {f"preset {name}": [presets.read(name)["job"]] for name in presets.available()}


def test_the_public_interface_is_the_pinned_one():
    """An addition goes into interface.json too. Nothing that stands there may be changed or removed."""
    assert interface() == json.loads((SAMPLES / "interface.json").read_text())
