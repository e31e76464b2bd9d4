import functools
import hashlib
import http.server
import threading

import pytest

from fairjax.data import corpus, registry
from fairjax.errors import InputError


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
        monkeypatch.setattr(registry, "_PAUSES", (0, 0))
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
    monkeypatch.setattr(registry.time, "sleep", lambda _: (served / "a.txt").write_text("whole"))
    assert registry.resolve("demo").paths[0].read_text() == "whole"


def test_every_registered_dataset_matches_its_checksums():
    for name, entry in registry.entries().items():
        assert len(registry.resolve(name).paths) == len(entry.get("files", [name]))


def test_news_commentary_is_unescaped():
    texts = list(corpus.open_corpus("news_commentary"))
    assert len(texts) > 19_900 and not any("&quot;" in text or "&apos;" in text for text in texts)
