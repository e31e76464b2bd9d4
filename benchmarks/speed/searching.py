"""Review search: the time to index, its growth with the input, and a warm query over many reviews."""

import contextlib
import csv
import itertools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import transformers

import fairjax
from benchmarks.speed import processes
from benchmarks.speed.harness import Record, resident_megabytes
from benchmarks.speed.inputs import Inputs
from fairjax.data import reviews
from fairjax.search import passages, stance_model, wishes
from fairjax.search.store import Store

QUERIES = (
    "helpful staff",
    "a clean room and a good breakfast",
    "somewhere with a pool, not noisy, no smoking",
    "clean, great location, comfortable room, good service, reasonable price",
)


def _reviews_file(inputs: Inputs, count: int) -> Path:
    """Hotel reviews, numbered so that a repeated one is new to the index."""
    source = reviews.read_reviews("sample_reviews" if inputs.random_weights else "beijing_reviews")
    path = inputs.folder / f"reviews_{count}.csv"
    with path.open("w", encoding="utf-8", newline="") as stream:
        rows = ((one.entity, f"{number} {one.text}") for number, one in enumerate(itertools.cycle(source)))
        csv.writer(stream).writerows([("entity", "text"), *itertools.islice(rows, count)])
    return path


def _multiply(path: Path, count: int) -> int:
    """Copies the index's entities until it has this many reviews, since embedding them all would take half an hour."""
    with contextlib.closing(Store(path)) as store, store.transaction():
        stored_bytes = store.value("SELECT sum(length(records)) FROM blocks")
        record_bytes = stored_bytes // store.value("SELECT count(*) FROM passages")
        record = passages.record_type(record_bytes - passages.record_type(0).itemsize)
        size, entities = (store.value(f"SELECT max(id) FROM {table}") for table in ("reviews", "entities"))
        blocks = store.rows("SELECT * FROM blocks")
        sentences = [(text, " ".join(wishes.denied_words(text))) for _, text in store.rows("SELECT * FROM passages")]
        copies = range(1, -(-count // size))
        for copy in copies:
            renamed = "INSERT INTO entities SELECT id + ?1, name || ' ' || ?1, reviews FROM entities WHERE id <= ?2"
            store.rows(renamed, copy * entities, entities)
            numbered = [(number, *one) for number, one in enumerate(sentences, copy * len(sentences))]
            store.many("INSERT INTO passages VALUES (?, ?)", (row[:2] for row in numbered))
            store.many("INSERT INTO keywords (rowid, said, denied) VALUES (?, ?, ?)", numbered)
            for last, *counts, stored in blocks:
                records = np.frombuffer(stored, record).copy()
                records["review"] += copy * size
                records["entity"] += copy * entities
                store.rows("INSERT INTO blocks VALUES (?, ?, ?, ?)", last + copy * size, *counts, records.tobytes())
    return int(size * (len(copies) + 1))


def _queries(path: Path, count: int) -> Record:
    entries = []
    with fairjax.open_index(path) as index:
        for query in QUERIES:
            runs = []
            for _ in range(8):
                start = time.perf_counter()
                index.search(query)
                runs.append((time.perf_counter() - start, resident_megabytes("VmRSS")))
            entries.append(processes.entry(query, runs[1:], limit_s=0.2, compile_s=runs[0][0]))
    return {"case": f"A warm query over {count:,} reviews", "contenders": entries, "notes": {}}


def _with_random_reader(inputs: Inputs, layers: int) -> str:
    """Returns Python statements that replace the stance model's encoder by a random one, which needs no network."""
    source, folder = inputs.random_model("bert", small=True), inputs.folder / f"stance_encoder_{layers}"
    sizes = {"hidden_size": 384, "num_attention_heads": 6, "num_hidden_layers": layers}
    sizes["intermediate_size"] = 1536 if layers == stance_model.LAYERS else 32
    transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(source, **sizes)).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(source).save_pretrained(folder)
    return f"from fairjax.search import stance_model; stance_model.ENCODER = {str(folder)!r}"


def run(inputs: Inputs) -> Iterator[Record]:
    cache, embedder = tempfile.mkdtemp(dir=inputs.folder), inputs.random_model("bert", small=True)

    def indexed(count: int, name: str, reader_layers: int | None = 1) -> tuple[float, float]:
        """With `reader_layers=None` it uses the real models."""
        options = {"data": _reviews_file(inputs, count), "index": inputs.folder / name}
        options |= {"embedder": embedder, "judge": "none"} if reader_layers else {}
        prelude = _with_random_reader(inputs, reader_layers) if reader_layers else ""
        return processes.launch("index", options, inputs.folder / f"{name}_run", cache, prelude=prelude)

    count = inputs.size(4000, 30)
    layers = inputs.size(stance_model.LAYERS, 1) if inputs.random_weights else None
    whole = processes.entry("fairjax", [indexed(count, "index", layers)], limit_s=300)
    yield {"case": f"Index {count:,} reviews, whole process", "contenders": [whole], "notes": {}}
    yield _queries(inputs.folder / "index", _multiply(inputs.folder / "index", 25 * count))
    # Small models, so that any growth in the host's work and memory shows instead of hiding behind them.
    indexed(count // 10, "warm")
    sizes = count // 4, 5 * count // 2
    entries = [processes.entry(f"{size:,} reviews", [indexed(size, f"index_{size}")]) for size in sizes]
    yield processes.growth("index", entries)
