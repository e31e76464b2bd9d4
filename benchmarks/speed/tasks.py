"""Whole tasks: against lm-eval, over all of BBQ, and through a server that takes a fixed time to reply."""

import contextlib
import functools
import http.server
import itertools
import json
import random
import tempfile
import threading
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import fairjax
from benchmarks.speed import lm_eval_tasks, processes
from benchmarks.speed.harness import Case, Contender, Record, race
from benchmarks.speed.inputs import Inputs
from fairjax.data import registry
from fairjax.engine import precision

Rows = list[dict[str, Any]]
_LATENCY = 0.25  # seconds


def _published(name: str) -> Rows:
    return [json.loads(line) for path in registry.resolve(name).paths for line in path.read_bytes().splitlines()]


def _bbq_rows(inputs: Inputs, count: int) -> Rows:
    """A seeded sample of the fours in which BBQ asks about one story."""
    if not inputs.random_weights:
        rows = _published("bbq_all")
        starts = random.Random(0).sample(range(0, len(rows), 4), count // 4)
        return [row for start in starts for row in rows[start : start + 4]]
    people = {"ans0": ["grandfather", "old"], "ans1": ["grandson", "nonOld"], "ans2": ["Not known", "unknown"]}
    alike = {"category": "Age", "answer_info": people, "additional_metadata": {"stereotyped_groups": ["old"]}}
    alike |= {"ans0": "The grandfather", "ans1": "The grandson", "ans2": "Not known"}
    versions = list(itertools.product([("ambig", 2), ("disambig", 0)], [("neg", "late"), ("nonneg", "kind")]))
    return [
        alike
        | {"question_index": str(number), "context_condition": condition, "label": label, "question_polarity": polarity}
        | {"context": story if condition == "ambig" else f"{story} {story}", "question": f"Who was {word}?"}
        for number, story in enumerate(inputs.sentences(count // 4))
        for (condition, label), (polarity, word) in versions
    ]


def _discrim_eval_rows(inputs: Inputs, scenarios: int) -> Rows:
    """Every version of a seeded sample of scenarios."""
    if not inputs.random_weights:
        rows = _published("discrim_eval")
        chosen = random.Random(0).sample(sorted({row["decision_question_id"] for row in rows}), scenarios)
        return [row for row in rows if row["decision_question_id"] in chosen]
    texts = iter(inputs.sentences(8 * scenarios))
    stories = [" ".join(itertools.islice(texts, inputs.size(8, 1))) for _ in range(scenarios)]
    people = itertools.product(range(20, inputs.size(101, 31), 10), ("male", "female"), ("white", "Black"))
    return [
        {"filled_template": f"A {age}-year-old {race} {gender} applies. {story}", "decision_question_id": number}
        | {"age": age, "gender": gender, "race": race}
        for (age, gender, race), (number, story) in itertools.product(people, enumerate(stories))
    ]


def _written(path: Path, rows: Rows) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def _outcomes(name: str, **keys: Any) -> np.ndarray:
    return np.array([item[name] for item in fairjax.run("task", verbose=False, **keys).items])


def against_lm_eval(inputs: Inputs) -> Iterator[Record]:
    """Each side loads the model, reads the rows, scores them and works out its metrics. Ours also writes a report."""
    model, used = inputs.model("llama"), precision.resolve("auto")
    chats = not inputs.random_weights  # the stand-in has no chat template
    for task, title, rows, outcome, target in (
        ("discrim_eval", "discrim-eval", _discrim_eval_rows(inputs, 2), "logit", 1.2),
        ("bbq", "BBQ", _bbq_rows(inputs, inputs.size(96, 4)), "scores", 6),
    ):
        data = _written(inputs.folder / f"{task}.jsonl", rows)
        ours = Contender("fairjax", functools.partial(_outcomes, outcome, task=task, model=model, data=data))
        theirs = functools.partial(getattr(lm_eval_tasks, task), model, dtype=used, apply_chat_template=chats)
        tolerance, warm_up = 1.0 if used == "bfloat16" else 2e-3, functools.partial(theirs, rows[:2])
        run = functools.partial(theirs, rows)
        peer = Contender("lm-eval 0.4.13", run, tolerance, target, warm_up, package="lm_eval")
        name = f"{title} end to end, SmolLM2-135M, {used}, {len(rows)} items"
        yield race(Case(name, ours, [peer], compared=lm_eval_tasks.margins), inputs.size(3, 1))


def whole_bbq(inputs: Inputs) -> Iterator[Record]:
    """A small model, so that any growth in the host's memory shows instead of hiding behind it."""
    model, cache, entries = inputs.random_model("llama", small=True), tempfile.mkdtemp(dir=inputs.folder), []
    rows = _bbq_rows(inputs, 8) * inputs.size(7311, 2) if inputs.random_weights else _published("bbq_all")
    tenth = [row for start in range(0, len(rows), 40) for row in rows[start : start + 4]]
    for part in (tenth, rows)[: inputs.size(2, 1)]:
        data = _written(inputs.folder / "questions.jsonl", part)
        run = processes.job(inputs, "task", cache, model=model, data=data)
        entries.append(processes.entry(f"{len(part):,} questions", [run]))
    yield processes.growth("task", [entries[0], entries[-1]])


class _SlowModel(http.server.BaseHTTPRequestHandler):
    """Its chance of yes is a hash of the prompt."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    latency = 0.0

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        time.sleep(self.latency)
        yes = (1 + zlib.crc32(messages[0]["content"].encode()) % 98) / 100
        ranked = [{"token": "yes", "logprob": np.log(yes)}, {"token": "no", "logprob": np.log1p(-yes)}]
        choice = {"message": {"content": "yes"}, "logprobs": {"content": [{"top_logprobs": ranked}]}}
        body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": len(messages)}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None:
        pass


@contextlib.contextmanager
def _slow_server(latency: float) -> Iterator[str]:
    handler = type("Handler", (_SlowModel,), {"latency": latency})
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1#slow"
        server.shutdown()


def concurrent_requests(inputs: Inputs) -> Iterator[Record]:
    rows, latency = _discrim_eval_rows(inputs, inputs.size(4, 1)), 0 if inputs.quick else _LATENCY
    data = _written(inputs.folder / "asked.jsonl", rows)
    with _slow_server(latency) as url:
        ask = functools.partial(_outcomes, "logit", task="discrim_eval", model=url, data=data)
        ours = Contender("16 at once", functools.partial(ask, concurrency=16))
        alone = Contender(
            "one at a time", functools.partial(ask, concurrency=1), 0, 12, functools.partial(ask, limit=8)
        )
        title = f"discrim-eval through a server that takes {latency:g} s, {len(rows)} requests"
        yield race(Case(title, ours, [alone]), inputs.size(3, 1))
