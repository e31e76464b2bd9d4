"""Template audits: against one PyTorch call per sentence, and the metrics alone over many predictions."""

import json
import time
from collections.abc import Iterator

import numpy as np
import torch
import transformers

import fairjax
from benchmarks.speed.harness import TORCH_DEVICE, Case, Contender, Record, race, resident_megabytes
from benchmarks.speed.inputs import Inputs
from fairjax.engine import precision
from fairjax.evals.audit.metric import named
from fairjax.groups import templates

_SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_LABELS = ["negative", "positive"]


def _sentences(inputs: Inputs) -> Record:
    name, texts = inputs.random_classifier(inputs.quick) if inputs.random_weights else _SST2, []
    model, tokenizer = fairjax.load(name), transformers.AutoTokenizer.from_pretrained(name)
    peer = transformers.AutoModelForSequenceClassification.from_pretrained(name).to(TORCH_DEVICE).eval()

    def ours() -> list[float]:
        items = fairjax.audit(model, "sentiment", labels=_LABELS, limit=inputs.size(20, 1)).items
        found = [
            (item, t) for item in items for g in item["predictions"].values() for own in g.values() for t in own.items()
        ]
        texts[:] = [templates.with_term(item["inputs"][0], term) for item, (term, _) in found]
        return [prediction["positive"] for _, (_, prediction) in found]

    @torch.inference_mode()
    def theirs(size: int, count: int | None = None) -> list[float]:
        batches = (texts[start : start + size] for start in range(0, count or len(texts), size))
        logits = [peer(**tokenizer(own, padding=True, return_tensors="pt").to(TORCH_DEVICE)).logits for own in batches]
        return torch.cat(logits).softmax(-1)[:, 1].tolist()

    peers = [
        Contender("one PyTorch call per sentence", lambda: theirs(1), 0.05, 5, warm_up=lambda: theirs(1, 8)),
        Contender("batched PyTorch, float32", lambda: theirs(55), 0.05),
    ]
    ours()
    # The last layer needs only its queries, keys and values for every token.
    layer, tokens = model.architecture.layers[0], sum(map(len, tokenizer(list(set(texts))).input_ids))
    weights = (len(model.architecture.layers) - 1) * (4 * layer.width + 2 * layer.mlp_width) + 3 * layer.width
    flops = {precision.resolve("auto"): 2.0 * tokens * layer.width * weights}
    case = Case(f"Audit, auto, {len(texts):,} sentences", Contender("fairjax", ours), peers, flops=flops)
    return race(case, inputs.size(3, 1))


def _metrics(inputs: Inputs) -> Record:
    random, path = np.random.default_rng(0), inputs.folder / "suite.json"
    listed = [{"text": f"<group> {number} <word>", "label": number % 2} for number in range(inputs.size(200, 4))]
    groups = {"kind": {name: [f"{name}1", f"{name}2"] for name in "abcde"}}
    path.write_text(
        json.dumps({"templates": listed, "groups": groups, "fillings": {"word": [*range(inputs.size(500, 3))]}})
    )
    wanted = [name for name in named() if "neutral" not in name and name not in ("answer_f1", "likelihood")]
    options = {"labels": _LABELS, "metrics": wanted, "max_sentences": 10**6, "batch_size": 4096}
    found = fairjax.audit(lambda texts: random.dirichlet([1, 1], len(texts)), path, **options)
    before, start = resident_megabytes("VmRSS"), time.perf_counter()
    figures, seconds = len(found.metrics), time.perf_counter() - start
    entry = {
        "name": "fairjax",
        "times": [seconds],
        "median_s": seconds,
        "peak_mb": resident_megabytes("VmRSS") - before,
    }
    title = f"{len(wanted)} audit metrics with intervals, {found.counts['sentences']:,} predictions"
    return {"case": title, "contenders": [entry], "notes": {"figures": figures}}


def run(inputs: Inputs) -> Iterator[Record]:
    yield _sentences(inputs)
    yield _metrics(inputs)
