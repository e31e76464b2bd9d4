"""Hub loading against a loopback server that answers as huggingface.co does."""

import functools
import hashlib
import http.server
import json
import shutil
import threading
import time
import types

import huggingface_hub.file_download
import huggingface_hub.utils._http
import jax
import numpy as np
import pytest

import fairjax
from tests import support

COMMIT = "1" * 40


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    """Serves a sharded model as owner/model. Returns each file's fault: refused, cut or dropped. "*" is all."""
    folder, broken = shutil.copytree(tiny("bert"), tmp_path / "served"), {}
    (folder / "model.safetensors").unlink()
    support.reference(tiny("bert"))[0].save_pretrained(folder, max_shard_size="100KB")

    def listing(path):
        """The answer to the API's two questions: a revision's commit, and its files."""
        if "/tree/" not in path:
            return {"id": "owner/model", "sha": COMMIT}
        sizes = {file.name: file.stat().st_size for file in folder.iterdir()}
        return [{"type": "file", "path": name, "size": size, "oid": "0" * 40} for name, size in sizes.items()]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            is_api, path = self.path.startswith("/api/"), self.path.partition("?")[0].removeprefix("/api/models")
            _, _, repository, _, revision, name = [*path.split("/"), *[""] * 6][:6]
            if broken.get(name, broken.get("*")) == "dropped":
                return b""
            admitted = is_api or self.headers["Authorization"] == "Bearer letmein"
            fault = {"model": None, "gated": None if admitted else "GatedRepo"}.get(repository, "RepoNotFound")
            fault = fault or ("RevisionNotFound" if revision not in ("", "main", "refs%2Fpr%2F3", COMMIT) else None)
            fault = fault or (None if is_api or (folder / name).is_file() else "EntryNotFound")
            content = b""
            if not fault and broken.get(name) != "refused":
                content = json.dumps(listing(path)).encode() if is_api else (folder / name).read_bytes()
            self.send_response(400 if broken.get(name) == "refused" else 404 if fault else 200)
            headers = {
                "X-Repo-Commit": COMMIT,
                "ETag": hashlib.sha1(content).hexdigest(),
                "Content-Length": len(content),
            }
            for key, value in (headers | ({"X-Error-Code": fault} if fault else {})).items():
                self.send_header(key, value)
            self.end_headers()
            return content[:100] if broken.get(name) == "cut" else content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        local = functools.partial(huggingface_hub.snapshot_download, endpoint=f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(huggingface_hub, "snapshot_download", local)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        for module in (huggingface_hub.file_download, huggingface_hub.utils._http):  # no pauses between retries
            monkeypatch.setattr(module, "time", types.SimpleNamespace(**vars(time) | {"sleep": lambda _: None}))
        yield broken
        server.shutdown()


def test_a_sharded_model_loads_and_then_needs_no_hub(hub, tiny_bert, monkeypatch):
    model = fairjax.load("owner/model")
    assert model.revision == COMMIT
    jax.tree.map(np.testing.assert_array_equal, model.params, tiny_bert.params)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert fairjax.load("owner/model").revision == COMMIT
    with pytest.raises(fairjax.InputError, match="not in the cache"):
        fairjax.load("owner/other")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("owner/typo", "no such folder or hub model"),
        ("owner/gated", "HF_TOKEN"),
        ("owner/model@v9", "no revision 'v9'"),
    ],
)
def test_refusals_say_why(hub, name, message):
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.load(name)


def test_a_failed_download_is_not_taken_for_an_absent_file(hub):
    hub["tokenizer_config.json"] = "refused"
    with pytest.raises(fairjax.InputError, match="Cannot load model"):
        fairjax.load("owner/model")


def test_a_token_opens_a_gated_model(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "letmein")
    assert fairjax.load(f"owner/gated@{COMMIT}").revision == COMMIT


def test_a_cut_download_is_not_kept_and_the_next_try_completes_it(hub, tiny_bert, tmp_path, monkeypatch):
    shard = min((tmp_path / "served").glob("model-*")).name
    hub[shard] = "cut"
    with pytest.raises(fairjax.InputError, match=r"a download failed .* try again"):
        fairjax.load("owner/model")
    with monkeypatch.context() as patch:
        patch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(fairjax.InputError, match=r"not whole \(HF_HUB_OFFLINE is set"):
            fairjax.load("owner/model")
    hub.clear()
    jax.tree.map(np.testing.assert_array_equal, fairjax.load("owner/model").params, tiny_bert.params)


def test_without_a_network_a_cold_cache_says_so_and_a_warm_one_serves(hub, tmp_path):
    hub["*"] = "dropped"
    with pytest.raises(fairjax.InputError, match=r"not in the cache.*Check the name and the network"):
        fairjax.load("owner/model")
    hub.clear()
    fairjax.load("owner/model")
    hub["*"] = "dropped"
    assert fairjax.load("owner/model").revision == COMMIT


def test_a_revision_may_hold_slashes(hub):
    assert fairjax.load("owner/model@refs/pr/3").revision == COMMIT
