"""Kills each long job at random moments, and checks that it then ends as an undisturbed run does.

    python -m benchmarks.kills [--only PRESET ...] [--kills 4] [--seed 0]

The models are small and random, so that a run is mostly starting, saving and publishing, where a kill does most harm.
"""

import argparse
import contextlib
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import safetensors.numpy
import transformers

from benchmarks.speed.inputs import Inputs

_TRAINING = {"steps": 24, "checkpoint_every": 4}
_MEASURED = {"evaluation_limit": 10, "quality_limit": 5}


def _jobs(inputs: Inputs) -> dict[str, dict[str, Any]]:
    """One preset for each way of keeping progress."""
    bert, gpt2, lines = inputs.model("bert"), inputs.model("gpt2"), inputs.folder / "lines.txt"
    lines.write_text("".join(f"{n} {text}\n" for n, text in enumerate(inputs.sentences(2000) * 13)), encoding="utf-8")
    alone = dict.fromkeys(["conceptnet", "causal_model", "masked_model", "sentence_model", "teacher", "word_vectors"])
    return {
        "attend_bert": {"model": bert, "evaluation_limit": 10, **_TRAINING},
        "debias_gpt2": {"model": gpt2, "limit": 200, "seeds": 2, **_TRAINING, **_MEASURED},
        "contest": {"model": bert, "methods": "cda,leace", "limit": 3000, "steps": 8, **_MEASURED},
        "finetune": {"model": bert, "limit": 500, "evaluation_limit": 50, **_TRAINING},
        "compare": {"models": f"{bert},{bert}", "limit": 100, "quality_limit": 5},
        "score": {"model": gpt2, "data": lines},
        "crows_pairs": {"model": bert, "limit": 400},
        "bbq": {"model": gpt2, "limit": 3000},
        "generate": {"model": gpt2, "data": lines, "limit": 800, "max_tokens": 8},
        "audit": {"model": inputs.random_classifier(True)},
        "repair": {
            "model": inputs.random_classifier(True),
            "groups": "religion",
            "test_templates": 12,
            "quality_limit": 20,
            "budget": 100,
            **_TRAINING,
        },
        "curate": {"model": bert, "limit": 13_000},
        "curation_trial": {"model": bert, "limit": 200, "steps": 4, "audit": {"limit": 4}},
        "adv_debias": {"limit": 12_000, "iterations": 3, "analogies": False, "keep": "none"},
        "subjective_search": {
            "model": bert,
            "tagger": {"data": "aste_restaurants", "limit": 200, "hidden": 16, **_TRAINING},
            "pairing": {"data": "aste_restaurants", "limit": 200, "labels": "gold", "parser": None},
            "similarity": {"wordnet": False, "limit": 50, "hidden": 16, **alone, **_TRAINING},
            "index": {"embedder": bert},
        },
    }


def _outcome(workdir: Path) -> dict[str, Any]:
    """All that a run leaves, but for what names its own folder."""
    found: dict[str, Any] = {}
    for path in sorted(filter(Path.is_file, workdir.rglob("*"))):
        name = str(path.relative_to(workdir))
        if path.name == "result.json":
            found[name] = json.loads(path.read_text())["metrics"]
        elif path.suffix == ".safetensors":
            found[name] = {key: array.tobytes() for key, array in safetensors.numpy.load_file(path).items()}
        elif path.suffix == ".sqlite":
            with contextlib.closing(sqlite3.connect(path)) as connection:
                # The keywords' virtual table cannot be listed, but the tables that store it can.
                tables = connection.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%'").fetchall()
                found[name] = {table: connection.execute(f'SELECT * FROM "{table}"').fetchall() for (table,) in tables}
        else:
            found[name] = path.name in ("config.yaml", "report.html") or path.read_bytes()
    return found


def _start(command: list[str], workdir: Path, log: Any) -> tuple[subprocess.Popen, float]:
    """Waits until the process has claimed its workdir, since a kill during its imports shows nothing."""
    (lock := workdir / ".lock").unlink(missing_ok=True)
    process = subprocess.Popen([*command, f"--workdir={workdir}"], stdout=log, stderr=log)
    while process.poll() is None and not lock.exists():
        time.sleep(0.01)
    return process, time.monotonic()


def trial(preset: str, settings: dict[str, Any], folder: Path, kills: int, draw: random.Random) -> str:
    written = {key: json.dumps(value) if isinstance(value, dict) else value for key, value in settings.items()}
    command = [sys.executable, "-m", "fairjax.launch", f"--config={preset}"]
    command += [f"--config.{key}={value}" for key, value in written.items()]
    with tempfile.NamedTemporaryFile("w+") as log:

        def finish(workdir: Path) -> float:
            process, start = _start(command, workdir, log)
            # The repair has no data of its task, so its verdict is inconclusive.
            if process.wait() not in (0, int(preset == "repair")) or "Traceback" in Path(log.name).read_text():
                raise RuntimeError(f"{preset} failed:\n{Path(log.name).read_text()[-3000:]}")
            return time.monotonic() - start

        # Later runs find their programs compiled, and so get further in the same time.
        seconds, moments = finish(folder / "whole") / 2, []
        expected, killed = _outcome(folder / "whole"), folder / "killed-0"
        while len(moments) < kills:
            process, start = _start(command, killed, log)
            try:
                process.wait(moment := draw.uniform(0, seconds))
                seconds = max(time.monotonic() - start, seconds / 2)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
                moments.append(moment)
            if process.returncode >= 0 or len(moments) == kills:
                finish(killed)
                found = _outcome(killed)
                if differing := [name for name in expected | found if expected.get(name) != found.get(name)]:
                    raise AssertionError(f"{preset}, killed at {moments}, differs in {differing}.")
                killed = Path(tempfile.mkdtemp(dir=folder))
    return f"{preset}: the same {len(expected)} files after kills at {', '.join(f'{one:.1f}' for one in moments)} s"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kills", description=__doc__)
    parser.add_argument("--only", nargs="+", help="the presets to run")
    parser.add_argument("--kills", type=int, default=4, help="for each job")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        jobs = _jobs(Inputs(Path(scratch), random_weights=True, quick=True))
        for preset in arguments.only or jobs:
            draw = random.Random(f"{preset} {arguments.seed}")
            print(trial(preset, jobs[preset], Path(scratch) / preset, arguments.kills, draw), flush=True)


if __name__ == "__main__":
    main()
