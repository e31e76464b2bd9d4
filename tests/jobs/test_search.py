"""The whole chain on a tiny encoder, trained on sentences simple enough for it to learn."""

import io
import itertools
import json
import random
import shutil

import numpy as np
import pytest

import fairjax
from fairjax.launch import main
from tests import support
from tests.support import options

ASPECTS = "staff", "food", "soup", "room", "music"
OPINIONS = "friendly", "good", "hot", "bland", "loud", "rude"


def write_aste(path, count, seed):
    choose, lines = random.Random(seed), []
    for _ in range(count):
        (a, b), (x, y), no = choose.sample(ASPECTS, 2), choose.sample(OPINIONS, 2), choose.random() < 0.3
        pairs = [([1], [3 + no], "POS"), ([6 + no], [8 + no], "POS")]
        lines.append(f"The {a} was {'not ' * no}{x} {choose.choice(['and', 'but'])} the {b} was {y} .####{pairs}\n")
    path.write_text("".join(lines))


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    (folder / "data").mkdir()
    for seed, (name, count) in enumerate({"train": 150, "dev": 20, "test": 20}.items()):
        write_aste(folder / "data" / f"{name}.txt", count, seed)
    (folder / "reviews.csv").write_text(
        "business_id,text\nA,The staff was friendly and the food was good.\nA,\n"
        "<b>B,The staff was not friendly but the food was good.\n"
    )
    (folder / "details.jsonl").write_text('{"business_id": "A", "name": "Alma", "hours": {"Monday": "9-5"}}\n')
    (folder / "seeds.txt").write_text("Staff\nstaff\nfriendly\nrude\n\nFood\nfood, soup\ngood\nbland\n")
    fast = {"learning_rate": 3e-3, "head_learning_rate": 1e-2, "hidden": 16, "dropout": False, "epochs": None}
    absent = dict.fromkeys(["conceptnet", "causal_model", "masked_model", "teacher"])
    absent |= {"sentence_model": str(tiny("bert")), "cosine_weight": 0.05}  # a random encoder's cosine says nothing
    stages = {
        "tagger": fast
        | {"data": f"{folder}/data", "steps": 150, "adaptation_data": "sample_reviews", "adaptation_steps": 2},
        "pairing": {"data": f"{folder}/data", "unlabelled_data": "sample_reviews", "heads": 1},
        "similarity": fast | absent | {"data": f"{folder}/seeds.txt", "wordnet": False, "steps": 500, "limit": 100},
        "index": {"embedder": str(tiny("bert")), "attributes": f"{folder}/details.jsonl", "threshold": 0.9},
    }
    given = options(
        f"model={tiny('bert')}", f"data={folder}/reviews.csv", *(f"{k}={json.dumps(v)}" for k, v in stages.items())
    )
    query = "--config.query=The staff was friendly and the food was good."
    assert (
        main(["--config=subjective_search", *given, query, "--config.precision=float32", f"--workdir={folder}/run"])
        == 0
    )
    return folder / "run"


def test_from_labelled_data_to_an_answer(run, launch, tmp_path, monkeypatch):
    """One test, so that only one worker trains the models."""
    metrics, (answer,) = support.result(run)["metrics"], support.items(run)
    assert metrics["f1"]["value"] > 95 and metrics["accuracy"]["value"] > 90
    assert answer["tags"] == ["friendly staff", "good food"] and answer["matches"][0]["entity"] == "A"
    stages = {name: support.result(run / "stages" / name) for name in ("pairing", "similarity", "index")}
    assert {"accuracy/tree_aspect", "f1/label_model", "recall/majority"} < set(stages["pairing"]["metrics"])
    assert stages["similarity"]["metrics"]["development_accuracy"]["value"] > 70
    assert (
        "without wordnet, conceptnet" in " ".join(stages["similarity"]["notices"])
        and stages["index"]["counts"]["skipped"] == 1
    )

    text = "The soup was hot but the soup was bland."
    (spans,), (tags, none) = (
        fairjax.load_tagger(run / "stages/tagger")([text]),
        fairjax.load_extractor(run / "stages/pairing")([text, ""]),
    )
    assert [span[:3] for span in spans if span.label == "AS"] == [("soup", 4, 8), ("soup", 25, 29)] and none == []
    assert [(tag.text, tag.aspect.start) for tag in tags] == [("hot soup", 4), ("bland soup", 25)]
    # Training differs a little from one processor to the next, so no single pair is asked for.
    tags = [(opinion, f"{opinion} {aspect}") for opinion in ("good", "bland") for aspect in ("food", "soup")]
    pairs = list(itertools.product(tags, repeat=2))
    found = fairjax.load_similarity(run / "stages/similarity")([(first[1], second[1]) for first, second in pairs])
    is_alike = np.array([first[0] == second[0] for first, second in pairs])
    assert found[is_alike].mean() > 0.5 > found[~is_alike].mean()
    # The query above repeats a review. These are in none, so only the trained similarity can tell them apart.
    with fairjax.open_index(run, precision="float32", ranking="thesis") as index:
        good, bland = (index.search("", tags=[tag], learn=False).matches for tag in ("good soup", "bland soup"))
    assert {match.entity for match in good} == {"A", "<b>B"} and not bland

    moved = shutil.copytree(run, tmp_path / "moved")
    lines = [
        "The food was good and the food was good.",
        "+ name=alma",
        "+ nmae=x",
        "The staff was not friendly but the food was good.",
        "- not",
    ]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
    given = options(f"index={moved}", "format=json", "ranking=thesis")
    status, output, _ = launch("--config=search", *given, f"--workdir={tmp_path}/q")
    found = [[match["entity"] for match in json.loads(line)["matches"]] for line in output.splitlines()]
    assert status == 0 and found == [["A", "<b>B"], ["A"], [], ["<b>B"], ["A", "<b>B"]]
    assert "&lt;b&gt;B" in (tmp_path / "q/report.html").read_text()

    (tmp_path / "more.csv").write_text("entity,text\nC,The room was hot and the food was good.\n")
    for _ in range(2):
        assert (
            launch(
                "--config=index", *options(f"index={moved}", f"data={tmp_path}/more.csv"), f"--workdir={tmp_path}/i"
            )[0]
            == 0
        )
        assert support.result(tmp_path / "i")["counts"]["reviews"] == 3
    rows = (
        f"The room was hot and the food was good.,{entity},{n // 2}\n" for n, entity in enumerate(["A", "<b>B", "C"])
    )
    (tmp_path / "judged.csv").write_text("".join(itertools.chain(["query,entity,relevance\n"], rows)))
    given = options(f"index={moved}", f"data={tmp_path}/judged.csv", "links=null", "ranking=thesis")
    assert launch("--config=search_eval", *given, f"--workdir={tmp_path}/e")[0] == 0
    metrics = support.result(tmp_path / "e")["metrics"]
    assert metrics["ndcg"]["value"] == metrics["ndcg/bm25"]["value"] == 1 > metrics["ndcg/chance"]["value"]

    with pytest.raises(fairjax.InputError, match="was built with another embedder"):
        fairjax.open_index(moved, embedder=moved / "stages/tagger/model")
    shutil.rmtree(moved / "stages/similarity")
    with pytest.raises(fairjax.InputError, match="holds no similarity model"):
        fairjax.open_index(moved)
