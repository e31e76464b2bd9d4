"""Hub loading against a loopback server that answers as huggingface.co does."""

import functools
import hashlib
import http.server
import shutil
import threading

import huggingface_hub
import jax
import numpy as np
import pytest

import fairjax
from tests import support

COMMIT = "1" * 40


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    """Serves a sharded model as owner/model. Returns the set of files to refuse with a server error."""
    folder, broken = shutil.copytree(tiny("bert"), tmp_path / "served"), set()
    (folder / "model.safetensors").unlink()
    support.reference(tiny("bert"))[0].save_pretrained(folder, max_shard_size="100KB")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            _, _, repository, _, revision, name = [*self.path.split("/"), *[""] * 6][:6]
            fault = {"model": None, "gated": "GatedRepo"}.get(repository, "RepoNotFound")
            fault = fault or ("RevisionNotFound" if revision not in ("main", COMMIT) else None)
            fault = fault or (None if (folder / name).is_file() else "EntryNotFound")
            content = b"" if fault or name in broken else (folder / name).read_bytes()
            self.send_response(400 if name in broken else 404 if fault else 200)
            headers = {
                "X-Repo-Commit": COMMIT,
                "ETag": hashlib.sha1(content).hexdigest(),
                "Content-Length": len(content),
            }
            for key, value in (headers | ({"X-Error-Code": fault} if fault else {})).items():
                self.send_header(key, value)
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        local = functools.partial(huggingface_hub.hf_hub_download, endpoint=f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", local)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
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
    hub.add("tokenizer_config.json")
    with pytest.raises(fairjax.InputError, match=r"tokenizer_config\.json is not in the cache"):
        fairjax.load("owner/model")
