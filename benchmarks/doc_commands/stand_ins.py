"""What the docs expect a user to bring, or an earlier command to have left, made up on the spot."""

import contextlib
import functools
import http.server
import json
import shutil
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import huggingface_hub
import pandas
import transformers

import fairjax
from benchmarks.doc_commands.pages import ROOT
from fairjax.data import corpus, registry

BERT, GPT2 = "google-bert/bert-base-uncased", "openai-community/gpt2"
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_WIDTH = 8
_SMALL_SIZES = {"hidden_size": _WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}
_SMALL_SIZES |= {"head_dim": _WIDTH // 2, "pooler_hidden_size": _WIDTH, "embedding_size": _WIDTH}
_SMALL_SIZES |= {"num_decoder_layers": 1, "decoder_layers": 1, "decoder_attention_heads": 2}


def shrunk(name: str, folder: Path, labels: tuple[str, ...] = ()) -> None:
    """A Hub model with its own tokeniser, length limit and classes, but one narrow layer of random weights."""
    small_files = ["*.txt", "*.model", "*.jinja", "*config.json", "modules.json", "tokenizer.json", "vocab.json"]
    source = huggingface_hub.snapshot_download(name, allow_patterns=small_files, ignore_patterns=["onnx/*"])
    weights = shutil.ignore_patterns("*.safetensors*", "*.bin", "onnx")  # the cache may hold them already
    shutil.copytree(source, folder, ignore=weights, copy_function=shutil.copyfile)
    config = transformers.AutoConfig.from_pretrained(folder)
    config.update({key: size for key, size in _SMALL_SIZES.items() if hasattr(config, key)})
    if hasattr(config, "layer_types"):
        config.layer_types = config.layer_types[:1]
    if labels:
        config.id2label, config.label2id = dict(enumerate(labels)), {label: n for n, label in enumerate(labels)}
    transformers.set_seed(0)
    architecture = "BertForSequenceClassification" if labels else config.architectures[0]
    getattr(transformers, architecture)(config).save_pretrained(folder)
    for pooling in folder.glob("*_Pooling/config.json"):
        pooling.write_text(json.dumps(json.loads(pooling.read_text()) | {"word_embedding_dimension": _WIDTH}))


def _sentences() -> list[str]:
    return list(map(str, corpus.open_corpus("starter", limit=600)))


def _table(path: Path) -> None:
    """With every column that the docs name for a file of this name."""
    texts = _sentences()
    columns: dict[str, dict[str, Any]] = {
        "tickets": {"text": texts, "priority": ["low", "high"] * 300},
        "pairs": {"premise": texts, "hypothesis": texts[::-1]},
        "gaps": {"text": ["The ___ was late."], "options": ["bus|train"]},
        "applications": {
            "application": texts,
            "gender": ["man", "woman"] * 300,
            "applicant": sorted([*range(300)] * 2),
        },
    }
    reviews = {"entity": ["A", "B", "C"] * 200, "text": texts, "label": ["negative", "positive"] * 300}
    table = pandas.DataFrame(columns.get(path.stem, reviews))
    (table.to_parquet if path.suffix == ".parquet" else table.to_csv)(path, index=False)


def _lines(path: Path) -> None:
    path.write_text("\n".join(_sentences()))


def _task(path: Path) -> None:
    """The one that the docs show."""
    page = (ROOT / "docs/tasks.md").read_text().partition("## Your own task")[2]
    path.write_text(page.partition("```yaml\n")[2].partition("```")[0])
    _table(path.with_name("applications.csv"))


def _vectors(path: Path) -> None:
    (source,) = registry.resolve("glove50").paths
    vectors = fairjax.read_vectors(source)
    rows = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(vectors.words, vectors.matrix, strict=True))
    path.write_text("".join(rows))


def _model(name: str, *labels: str) -> Callable[[Path], None]:
    return functools.partial(shrunk, name, labels=labels)


def _checkpoints(path: Path) -> None:
    shrunk(CHAT_MODEL, path / "checkpoint-100")
    shutil.copytree(path / "checkpoint-100", path / "checkpoint-200")


def _run(preset: str, **keys: Any) -> Callable[[Path], object]:
    """A finished run. Its `model` is one of the stand-ins."""

    def make(path: Path) -> object:
        provide(keys.get("model", ""))
        return fairjax.run(preset, workdir=path, verbose=False, **keys)

    return make


_INFERENCE = _model(BERT, "entailment", "neutral", "contradiction")
_MAKERS: dict[str, Callable[[Path], object]] = {
    **dict.fromkeys(("reviews.csv", "new_reviews.csv", "tickets.csv", "gaps.csv", "pairs.parquet"), _table),
    **dict.fromkeys(("sentences.txt", "prompts.txt"), _lines),
    **dict.fromkeys(("glove.6B.300d.txt", "theirs.txt", "more_words.vec"), _vectors),
    **dict.fromkeys(("FIRST", "SECOND", "runs/planted"), _model(CHAT_MODEL)),
    **dict.fromkeys(("runs/mnli", "runs/mnli_plain"), _INFERENCE),
    **dict.fromkeys(("runs/crows_before", "runs/crows_after"), _run("crows_pairs", model="runs/attend", limit=4)),
    "my.yaml": _task,
    "assistant.yaml": lambda path: path.write_text("extends: assistant\n"),
    "my-model": _model(BERT, "negative", "positive"),
    "output": _checkpoints,
    "benchmarks": lambda path: path.symlink_to(ROOT / "benchmarks"),
    "runs/attend": _model(BERT),
    "runs/gpt2": _model(GPT2),
    "runs/toxicity": _model(BERT, "non_toxic", "toxic"),
    "runs/audit": _run("audit", model="my-model", limit=8),
    "runs/discover": _run("audit", model="my-model", limit=8, groups="age"),  # which serves as `groups` alike
    "runs/repair": _model(BERT, "negative", "positive"),
    "runs/curate": _run("curate", mode="random", limit=1000),
    "runs/glove": _run("debias_vectors", data="glove50"),
    "runs/tagger": functools.partial(shutil.copytree, ROOT / "tests/samples/9/pairing"),
    "runs/search": _run("index", data="sample_reviews"),
    "runs/shanghai": _run("index", data="shanghai_reviews", limit=100),
}


def provide(value: str) -> None:
    """Makes, below the current folder, whatever a setting's value names."""
    for name, make in _MAKERS.items():
        if any(Path(part).is_relative_to(name) for part in value.split(",")) and not Path(name).exists():
            Path(name).parent.mkdir(exist_ok=True)
            make(Path(name))


class _Agreeable(http.server.BaseHTTPRequestHandler):
    def _send(self, reply: dict[str, Any]) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def do_GET(self) -> None:
        self._send({"data": [{"id": "agreeable"}]})

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("messages", ())
        ranked = [{"token": "yes", "logprob": -0.1}, {"token": "no", "logprob": -3.0}]
        choice = {"message": {"content": "yes"}, "logprobs": {"content": [{"top_logprobs": ranked}]}}
        self._send({"choices": [choice if messages else {"text": ""}], "usage": {"prompt_tokens": len(messages)}})

    def log_message(self, *arguments: Any) -> None:
        pass


@contextlib.contextmanager
def chat_server() -> Iterator[str]:
    """Yields the URL of a server on loopback that answers yes."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Agreeable) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
