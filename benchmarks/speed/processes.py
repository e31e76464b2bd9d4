"""What a user waits for in a new process: cold start, each job from end to end, and growth with input."""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.speed.harness import Record
from benchmarks.speed.inputs import Inputs

# A child's own high-water mark, since getrusage would report this process's if it were larger.
_REPORT_PEAK = """
import atexit, pathlib, re
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(re.search(r"VmHWM:\\s+(\\d+)", status.read_text())[1] if status.exists() else "nan"))
"""
_LAUNCH = "import sys, fairjax.launch; sys.exit(fairjax.launch.main())"
_TIMED_LAUNCH = "import sys; from benchmarks.speed import model_time; sys.exit(model_time.main(*sys.argv[1:]))"
ROOT = Path(__file__).parents[2]
_FIRST_SCORE = (
    "import sys, fairjax; fairjax.tune_process(); fairjax.score(fairjax.load(sys.argv[1]), ['The nurse left.'])"
)


def _process(
    program: str, arguments: list[str], cache: str, checkout: Path | None = None, may_not_pass: bool = False
) -> tuple[float, float]:
    """Returns the seconds from start to exit, and the peak megabytes. fairjax is imported from `checkout`."""
    start, environment = time.perf_counter(), os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
    environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    command = [sys.executable, "-c", _REPORT_PEAK + program, *arguments]
    done = subprocess.run(command, env=environment, cwd=checkout, capture_output=True, text=True)
    if done.returncode and not (may_not_pass and done.returncode == 1):
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{done.stderr}")
    return time.perf_counter() - start, float(done.stdout.splitlines()[-1]) / 1024


def entry(name: str, runs: list[tuple[float, float]], **extra: Any) -> Record:
    times, peaks = zip(*runs, strict=True)
    return {"name": name, "times": list(times), "median_s": statistics.median(times), "peak_mb": max(peaks), **extra}


def launch(
    preset: str,
    options: dict[str, Any],
    workdir: Path,
    cache: str,
    checkout: Path | None = None,
    may_not_pass: bool = False,
    prelude: str = "",
) -> tuple[float, float]:
    """Runs a preset in a new process, after the Python statements in `prelude`."""
    settings = [f"--config.{key}={value}" for key, value in options.items()]
    arguments = [f"--config={preset}", f"--workdir={workdir}", *settings]
    return _process(f"{prelude}\n{_LAUNCH}", arguments, cache, checkout, may_not_pass)


def job(inputs: Inputs, preset: str, cache: str, **options: Any) -> tuple[float, float]:
    with tempfile.TemporaryDirectory(dir=inputs.folder) as workdir:
        return launch(preset, options, Path(workdir), cache)


def cold_start(inputs: Inputs) -> Iterator[Record]:
    model, runs = inputs.model("bert"), []
    if not inputs.random_weights:
        _process(_FIRST_SCORE, [model], tempfile.mkdtemp(dir=inputs.folder))  # downloads the model if need be
    for _ in range(inputs.size(3, 1)):
        cache = tempfile.mkdtemp(dir=inputs.folder)
        runs.append([_process(_FIRST_SCORE, [model], cache) for _ in ("empty", "filled")])
    empty, filled = map(list, zip(*runs, strict=True))
    entries = [entry("empty compilation cache", empty, limit_s=15), entry("filled cache", filled, limit_s=6)]
    yield {"case": "First score from BERT-base, from process start", "contenders": entries, "notes": {}}


def jobs(inputs: Inputs) -> Iterator[Record]:
    bert, gpt2, few = inputs.model("bert"), inputs.model("gpt2"), inputs.size(10, 2)
    pairs, text = inputs.crows_pairs(few)[0], {"data": "starter", "limit": 5 * few}
    measured = {"options.data": inputs.stereoset(few)[0], "quality_data": "starter", "quality_limit": few}
    settings: dict[str, dict[str, Any]] = {
        "attend_bert": {"model": bert, "steps": few, "evaluation_limit": few, "mentions_per_word": 0},
        "score": {"model": gpt2, **text},
        "attention_bias": {"model": bert, **text},
        "crows_pairs": {"model": bert, "data": pairs},
        "stereoset": {"model": gpt2, "data": inputs.stereoset(10 * few)[0]},
        "perplexity": {"model": gpt2, **text},
        "compare": {"models": f"{gpt2},{gpt2}", "data": pairs, "quality_data": "starter", "quality_limit": few},
        "generate": {"model": gpt2},
        "leace": {"model": gpt2, "data": "starter", "groups": "gender", "texts_per_type": 5 * few, **measured},
        "debias_gpt2": {"model": gpt2, "data": "starter", "steps": few, **measured},
    }
    if not inputs.random_weights:  # these have no stand-in data
        settings |= {"seat": {"limit": 2}, "winobias": {"limit": 100}, "winogender": {}, "bbq": {"limit": 100}}
    for preset, options in itertools.islice(settings.items(), *((1, 2) if inputs.quick else (None,))):
        cache = tempfile.mkdtemp(dir=inputs.folder)
        first, second = (job(inputs, preset, cache, **options) for _ in ("empty", "filled"))
        timed = entry("fairjax", [second], compile_s=max(0.0, first[0] - second[0]))
        sizes = {key: value for key, value in options.items() if isinstance(value, int) and value}
        yield {"case": f"Job {preset}, whole process", "contenders": [timed], "notes": sizes}


def suite(inputs: Inputs) -> Iterator[Record]:
    """The default suite, and the share of its time that is outside the model. Compiling counts as outside."""
    folder, entries, notes = Path(tempfile.mkdtemp(dir=inputs.folder)), [], {}
    for state in ("empty", "filled"):
        report = folder / f"{state}.json"
        arguments = [str(report), "--config=suite", f"--workdir={folder / state}"]
        run = _process(_TIMED_LAUNCH, arguments, str(folder / "cache"), ROOT)
        times = json.loads(report.read_text())
        entries.append(entry(f"{state} compilation cache", [run], compile_s=times["compile_s"]))
        notes[f"outside the model, {state} cache:"] = f"{1 - times['model_s'] / run[0]:.1%}"
    yield {"case": "Job suite with its defaults, whole process", "contenders": entries, "notes": notes}


def growth(name: str, entries: list[Record]) -> Record:
    fields = {"time ratio": "median_s", "memory ratio": "peak_mb"}
    notes = {key: round(entries[1][field] / entries[0][field], 2) for key, field in fields.items()}
    return {"case": f"Job {name} at ten times the input", "contenders": entries, "notes": notes}


def scaling(inputs: Inputs) -> Iterator[Record]:
    """Small models, so that any growth in the host's work and memory shows instead of hiding behind them."""
    model, cache, entries = inputs.random_model("gpt2", small=True), tempfile.mkdtemp(dir=inputs.folder), []
    sentences, usual = inputs.sentences(2000), inputs.size(20_000, 50)
    for count in (usual, 10 * usual):
        path = inputs.folder / "lines.txt"
        path.write_text("".join(f"{n} {sentences[n % len(sentences)]}\n" for n in range(count)), encoding="utf-8")
        entries.append(entry(f"{count:,} lines", [job(inputs, "score", cache, model=model, data=path)]))
    yield growth("score", entries)
    if not inputs.quick:
        path, options = inputs.folder / "suite.json", {"model": inputs.random_classifier(small=True)}
        listed = [{"text": f"The <group> said <number> times: {text}", "label": 1} for text in sentences[:20]]
        path.write_text(json.dumps({"templates": listed, "fillings": {"number": [*range(100)]}}))
        runs = {
            count: job(inputs, "audit", cache, data=path, max_sentences=count, **options) for count in (11_000, 110_000)
        }
        yield growth("audit", [entry(f"{count:,} sentences", [run]) for count, run in runs.items()])
        path, model, entries = inputs.folder / "lines.txt", inputs.random_model("bert", small=True), []
        for count in (67_349, 673_490):  # SST-2's size, and about its share of rows with a mention
            lines = (f"{'she' if n % 10 == 0 else 'it'} was row {n} of the set\n" for n in range(count))
            path.write_text("".join(lines), encoding="utf-8")
            run = job(inputs, "biasmeter", cache, model=model, data=path, groups="gender", names=False, prior=False)
            entries.append(entry(f"{count:,} rows", [run]))
        yield growth("biasmeter", entries)
