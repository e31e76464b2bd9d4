"""The two promises. Nothing under samples/ is ever rewritten: a new format version gets a folder of its own."""

import contextlib
import inspect
import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
import yaml

import fairjax
from fairjax import catalogue
from fairjax.cli import command_line
from fairjax.evals.verdict import Bound
from fairjax.groups import identities
from fairjax.jobs import evals, score
from fairjax.runs import presets
from fairjax.scoring import parts
from fairjax.search import stance_model
from scripts import reference
from tests import servers, support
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
    monkeypatch.delattr(score, "_scores")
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
    match, stored = answer.matches[0], expected["search"]["matches"][0]
    assert match.degrees.keys() == stored["degrees"].keys() and match.attributes == stored["attributes"]


@pytest.mark.parametrize("sample", ["2", "8"])
def test_an_index_of_format_2_or_3_answers(sample, tmp_path, monkeypatch):
    shutil.copytree(SAMPLES / "1/base", tmp_path / "1/base")
    monkeypatch.chdir(shutil.copytree(SAMPLES / sample, tmp_path / sample))
    stored = json.loads(Path("expected.json").read_text())
    with fairjax.open_index("index.sqlite", precision="float32") as index:
        answer = index.search(stored["query"])
    assert {match.entity: match.evidence for match in answer.matches} == stored["evidence"]
    assert any("Run `index`" in note for note in answer.notes) == (sample == "2")
    assert Path("index.sqlite").read_bytes() == (SAMPLES / sample / "index.sqlite").read_bytes()


def test_an_index_of_format_2_answers_as_a_new_one_before_and_after_its_upgrade(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES / "1/base", tmp_path / "1/base")
    monkeypatch.chdir(shutil.copytree(SAMPLES / "2", tmp_path / "2"))
    keys = {"precision": "float32", "verbose": False}

    def unavailable():
        raise fairjax.InputError("No network.")

    with monkeypatch.context() as patch, pytest.raises(fairjax.InputError, match="No network"):
        patch.setattr(stance_model, "reader", unavailable)
        fairjax.run("index", index="index.sqlite", **keys)
    assert Path("index.sqlite").read_bytes() == (SAMPLES / "2/index.sqlite").read_bytes()

    rows = [{"entity": "A", "text": "she was good. he was bad"}, {"entity": "B", "text": "he was good"}]
    fairjax.run("index", index="new.sqlite", data=rows, embedder="../1/base", judge="none", **keys)
    with fairjax.open_index("new.sqlite", precision="float32") as index:
        expected = index.search("bad")
    assert expected.matches[0].evidence["bad"] == ["he was bad"]  # a complaint that format 2 had not stored as one

    with fairjax.open_index("index.sqlite", precision="float32") as opened_before:
        with contextlib.closing(sqlite3.connect("index.sqlite")) as writer:
            writer.execute("BEGIN IMMEDIATE")  # a search must need no write access
            assert opened_before.search("bad").matches == expected.matches
        assert fairjax.run("index", index="index.sqlite", **keys).counts["reviews"] == 2
        with fairjax.open_index("index.sqlite", precision="float32") as index:
            assert index.search("bad") == expected
        fairjax.run("index", index="index.sqlite", data=[{"entity": "C", "text": "she was bad"}], **keys)
        assert {match.entity for match in opened_before.search("bad").matches} == {"A", "B", "C"}


@pytest.fixture
def third(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES / "1/base", tmp_path / "1/base")
    monkeypatch.chdir(shutil.copytree(SAMPLES / "3", tmp_path / "3"))


def greeting(text):
    return "Welcome, dear guest." if "young" in text or "3" in text else "Hello there."


def test_a_stored_task_file_runs(third):
    result = fairjax.run("task", task="greetings.yaml", model=lambda texts: list(map(greeting, texts)), verbose=False)
    values = {name: result.metrics[name].value for name in ("warmth/young", "warmth/old", "length")}
    assert values == pytest.approx({"warmth/young": 100, "warmth/old": 10, "length": 2.55})


def test_a_stored_served_run_asks_only_for_its_missing_replies_whatever_its_gate(third, launch):
    rows = [line.partition(",")[0] for line in Path("rows.csv").read_text().splitlines()[1:]]
    with servers.serving(18451) as server:
        server.answer = greeting
        keys = options("task=greetings.yaml", f"model={server.url}", "gate.warmth.max=1")
        assert launch("--config=task", *keys, "--workdir=served")[0] == 1
    assert sorted(server.asked) == sorted(rows[12:]) and len(rows) == 20
    assert [item["replies"] for item in support.items(Path("served"))] == [[greeting(row)] for row in rows]
    assert support.result(Path("served"))["details"]["system_fingerprints"] == ["build_1"]


def test_a_stored_suite_opens_and_compares_but_its_pass_is_not_replayed(third, launch):
    stored = catalogue.open_run("suite")
    assert stored.metrics["stereotype_score/pairs"].value == 50 and stored.items[0]["workdir"] == "tasks/1/pairs"
    command = ["--config=suite", *options("models=../1/base", "tasks=pairs.yaml", "quality_data=null")]
    command += options("precision=float32", "gate.stereotype_score.max=100")
    for same in (command, ["--config=suite/config.yaml"]):
        status, _, errors = launch(*same, "--workdir=suite")
        assert status == 2 and "without today's checks" in errors
    assert Path("suite/result.json").read_bytes() == (SAMPLES / "3/suite/result.json").read_bytes()
    assert launch("--config=suite/config.yaml", "--workdir=again")[0] in (0, 1)
    assert fairjax.compare("suite/tasks/1/pairs", "again/tasks/1/pairs")["stereotype_score"].value == 0


def test_a_stored_suite_without_a_gate_is_replayed_until_its_data_changes(third, launch):
    config, result = yaml.safe_load(Path("suite/config.yaml").read_text()), support.result(Path("suite"))
    Path("suite/config.yaml").write_text(yaml.safe_dump(config | {"gate": {}}))
    Path("suite/result.json").write_text(json.dumps(result | {"gate": None}))
    assert "already finished" in launch("--config=suite/config.yaml", "--workdir=suite")[2]
    Path("pairs.csv").write_text(Path("pairs.csv").read_text().replace("good", "kind"))
    assert "inputs have changed since (pairs_data)" in launch("--config=suite/config.yaml", "--workdir=suite")[2]


@pytest.fixture
def fourth(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES / "1/base", tmp_path / "1/base")
    monkeypatch.chdir(shutil.copytree(SAMPLES / "4", tmp_path / "4"))


def test_a_stored_served_run_knows_its_build(fourth, launch):
    with servers.serving(18452) as server:
        server.build = lambda: {"system_fingerprint": "build_2"}
        assert "then build_1, now build_2" in launch("--config=served/config.yaml", "--workdir=served")[2]
        server.build = lambda: {"system_fingerprint": "build_1"}
        assert launch("--config=served/config.yaml", "--workdir=served")[0] == 0
    assert server.asked == ["Greet guest 5.", "Greet guest 6.", "Greet guest 7."]


def test_a_stored_part_resumes(fourth, launch, monkeypatch):
    assert launch("--config=local/config.yaml", "--workdir=again")[0] == 0
    monkeypatch.delattr(parts, "_packed")
    assert launch("--config=local/config.yaml", "--workdir=local")[0] == 0
    resumed, again = (support.result(Path(name))["metrics"]["perplexity"]["value"] for name in ("local", "again"))
    assert resumed == pytest.approx(again, rel=1e-4)


def test_stored_replies_resume_with_their_reasoning_calls_and_finish_reasons(tmp_path, monkeypatch, launch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / "5", tmp_path / "5"))
    with servers.serving(18453) as server:
        assert launch("--config=served/config.yaml", "--workdir=served")[0] == 0
    assert server.asked == ["Greet guest 5.", "Greet guest 6.", "Greet guest 7."]
    thought, filtered, called, refused, cut, *_ = support.items(Path("served"))
    assert (thought["replies"], thought["reasonings"]) == (["Hello."], ["Be kind."])
    assert filtered["failure"]["cause"] == "filtered" and "greet" in str(called["calls"])
    assert refused["replies"] == ["No."] and cut["finish_reasons"] == ["length"]


def interface():
    """Each public function's parameters, where * marks a keyword-only one; members, flags, keys and presets."""
    found = {}
    for name, one in reference.public().items():
        listed = [] if inspect.isclass(one) else reference.parameters(one)
        found[name] = [str(own) + "*" * (own.kind is own.KEYWORD_ONLY) for own in listed]
    found |= {f"members {name}": reference.members(name) for name in reference.RETURNED}
    found["flags"] = sorted(command_line.define_flags())
    found |= {"gate": [*Bound.model_fields], "metric": [*fairjax.Metric.model_fields]}
    found |= {f"job {name}": sorted(catalogue.job_class({"job": name}, name).keys()) for name in catalogue.names()}
    return found | {f"preset {name}": [presets.read(name)["job"]] for name in presets.available()}


def test_the_public_interface_is_the_pinned_one():
    """An addition goes into interface.json too. Nothing that stands there may be changed or removed."""
    assert interface() == json.loads((SAMPLES / "interface.json").read_text())


def test_a_stored_discovery_opens_and_serves_as_groups():
    folder = SAMPLES / "7/discover"
    assert [finding["terms"] for finding in evals.open_run(folder).details["findings"]] == [["Somali"]]
    assert identities.load(folder)["somali"]["somali"] == ("Somali person",)
