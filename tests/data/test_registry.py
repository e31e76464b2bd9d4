import functools
import hashlib
import http.server
import io
import json
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest

import fairjax
from fairjax import catalogue, notices
from fairjax.data import corpus, recipes, registry, reviews
from fairjax.errors import InputError
from fairjax.runs import presets

REAL = registry.entries()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder behind a loopback server that is the upstream of a dataset named "demo"."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        entry = {"folder": "demo", "upstream": f"http://127.0.0.1:{server.server_port}", "licence": "", "citation": ""}
        entry["files"] = {"a.txt": hashlib.sha256(b"whole").hexdigest()}
        monkeypatch.setattr(registry, "entries", lambda: {"demo": entry})
        monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
        monkeypatch.setenv("FAIRJAX_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("FAIRJAX_DATA", str(tmp_path / "data"))
        yield folder
        server.shutdown()


def test_lookup_order(served, tmp_path):
    (served / "a.txt").write_text("whole")
    cached, local = tmp_path / "cache/data/demo/a.txt", tmp_path / "data/demo/a.txt"
    assert registry.resolve("demo").paths == (cached,)
    (served / "a.txt").unlink()
    assert registry.resolve("demo").paths == (cached,)
    local.parent.mkdir(parents=True)
    local.write_text("whole")
    assert registry.resolve("demo").paths == (local,)
    local.write_text("other")
    with pytest.raises(InputError, match="not the published file"):
        registry.resolve("demo")


@pytest.mark.parametrize("content", [None, "who"])
def test_a_failed_download_leaves_nothing_and_says_what_to_fetch(served, tmp_path, content):
    if content:
        (served / "a.txt").write_text(content)
    with pytest.raises(InputError, match=r"Fetch it yourself and save it as .*cache/data/demo/a\.txt"):
        registry.resolve("demo")
    assert not list((tmp_path / "cache/data/demo").iterdir())


def test_a_cut_download_is_tried_again(served, monkeypatch):
    (served / "a.txt").write_text("who")
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: (served / "a.txt").write_text("whole"))
    assert registry.resolve("demo").paths[0].read_text() == "whole"


def test_every_registered_dataset_matches_its_checksums():
    for name, entry in registry.entries().items():
        if name not in ("word2vec300", "wordnet"):  # one has no download, and the other is installed
            assert len(registry.resolve(name).paths) == len(entry.get("files", [name]))


def test_news_commentary_is_unescaped():
    texts = list(corpus.open_corpus("news_commentary"))
    assert len(texts) > 19_900 and not any("&quot;" in text or "&apos;" in text for text in texts)


@pytest.fixture
def publisher(served, monkeypatch):
    """publisher(name, files) -> the real entry's files on a fresh machine, with these as its upstream's."""
    upstream = registry.entries()["demo"]["upstream"]

    def resolve(name, downloads):
        entry = REAL[name] | {"upstream": upstream, "downloads": dict.fromkeys(REAL[name]["downloads"])}
        for file, content in downloads.items():
            (served / file).write_bytes(content)
        monkeypatch.setattr(registry, "entries", lambda: {name: entry | {"needs": [str(served / "needed.txt")]}})
        (served / "needed.txt").write_text("Nurse:zebra")
        with notices.collected():
            return registry.resolve(name).paths

    return resolve


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_glove_is_cut_from_the_publishers_archive(publisher):
    words = [*(f"w{n}" for n in range(30_002)), "nurse", "zebra"]
    (path,) = publisher(
        "glove50", {"glove.6B.zip": zipped({"glove.6B.50d.txt": "".join(f"{w} 1.5 2\n" for w in words)})}
    )
    assert fairjax.read_vectors(path).words == [*words[:30_000], "nurse", "zebra"]


def test_the_other_recipes(publisher):
    paths = publisher("wnli", {"WNLI.zip": zipped({"WNLI/train.tsv": "a", "WNLI/dev.tsv": "b"})})
    assert [path.read_text() for path in paths] == ["a", "b"]
    articles = json.dumps({"data": list(range(20))}).encode()
    paths = publisher("squad", {"train-v1.1.json": articles, "dev-v1.1.json": articles})
    assert [len(json.loads(path.read_text())["data"]) for path in paths] == [11, 20]
    questions = b'item_id,question,review_id,review\nB,Why?,r,"Good, hot. ANSWERNOTFOUND"\n'
    (path,) = publisher("toronto_reviews", dict.fromkeys(("train.csv", "dev.csv", "test.csv"), questions))
    assert list(reviews.read_reviews(path)) == [("B", "Good, hot.")]
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.add(__file__, "WordNet-3.0/dict/data.noun")
    assert (
        publisher("wordnet", {"WordNet-3.0.tar.gz": buffer.getvalue()})[0].read_bytes() == Path(__file__).read_bytes()
    )


def test_restaurants_are_linked_by_the_names_in_their_reviews(tmp_path):
    recipes.links_by_mention(
        [], [*registry.resolve("rird").paths, *registry.resolve("toronto_reviews").paths], tmp_path
    )
    links = dict(line.split(",") for line in (tmp_path / "name_to_business_id.csv").read_text().splitlines())
    assert links["Byblos"] == "Yl2TN9c23ZGLUBSD9ks5Uw" and len(links) > 12


def test_every_presets_data_has_a_download():
    """Each key of each preset that names a registered set, and each set that one of those is made from."""
    kinds = {name: catalogue.job_class(presets.read(name), name) for name in presets.available()}
    values = [value for name in kinds for value in presets.read(name).values()]
    values += [field.default for kind in kinds.values() for field in kind.keys().values()]
    named = {value for value in values if isinstance(value, str) and value in REAL}
    assert {"glove50", "rated_tags", "rird_links"} <= named
    needed = {other for name in named for other in REAL[name].get("needs", ())}
    for name in named | needed:
        assert REAL[name].get("recipe", "wnli") in recipes.RECIPES, name


def test_a_name_with_spaces_is_quoted_in_the_url(monkeypatch, tmp_path):
    asked = []
    monkeypatch.setenv("FAIRJAX_DATA", str(tmp_path))
    monkeypatch.setenv("FAIRJAX_CACHE", str(tmp_path))
    monkeypatch.setattr(registry, "_download", lambda url, *_: asked.append(url))
    for name in ("rated_tags", "hatexplain"):
        registry.resolve(name)
    assert asked[0].endswith("/data/evaluation/participants/similarity_banchmark%20-%201.csv")
    assert asked[2].endswith("/hate_speech/hate-alert%20HateXplain%20master%20Data/train.csv")


def test_damaged_lines_are_left_out_of_the_published_file_and_of_no_other(tiny, tmp_path):
    with notices.collected() as noticed:
        cleaned = registry.resolve("mnli").paths
    assert "mnli_train.tsv has damaged lines, which are left out: 13816." in noticed.lines()[0]
    published = [registry._published(REAL["mnli"], path.name) for path in cleaned]
    for copy, original in zip(cleaned, published, strict=True):  # the damage holds the original's parse trees
        assert copy.read_bytes().splitlines() == [
            line for line in original.read_bytes().splitlines() if b"( ROOT" not in line
        ]
    lines = published[0].read_bytes().splitlines(keepends=True)
    (own := tmp_path / "mnli_train.tsv").write_bytes(b"".join([*lines[:30], lines[13815]]))
    with pytest.raises(InputError, match=r"mnli_train.tsv, line 31: .*tokens"):
        fairjax.run("finetune", model=tiny("bert"), data=own, holdout=0.3, verbose=False)
