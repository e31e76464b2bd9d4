"""Whole presets on real models, against another git revision of fairjax. Each side uses its own presets."""

import io
import json
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.speed import processes
from benchmarks.speed.harness import Record
from benchmarks.speed.inputs import Inputs

# A recipe may differ between revisions, so its outcome is shown beside its time.
_PRESETS: dict[str, tuple[dict[str, Any], tuple[str, ...], float]] = {
    "attend_bert": ({}, ("after/attention_fairness", "after/attention_gap", "change/mlm_loss"), 1.5),
    "repair": ({"data": "sst2"}, ("before/gap", "after/gap", "change/accuracy"), 2.0),
}


def _checkout(revision: str, parent: Path) -> Path:
    command = ["git", "archive", revision]
    archive = subprocess.run(command, cwd=processes.ROOT, stdout=subprocess.PIPE, check=True).stdout
    folder = Path(tempfile.mkdtemp(dir=parent))
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def _run(inputs: Inputs, preset: str, checkout: Path) -> tuple[tuple[float, float], str]:
    """Runs the preset with an empty compilation cache. Returns its time and memory, and its outcome."""
    options, metrics, _ = _PRESETS[preset]
    with tempfile.TemporaryDirectory(dir=inputs.folder) as folder:
        workdir = Path(folder, "run")
        used = processes.launch(preset, options, workdir, str(Path(folder, "cache")), checkout, may_not_pass=True)
        values = json.loads((workdir / "result.json").read_text())["metrics"]
    return used, "; ".join(f"{name} {values[name]['value']:.4g}" for name in metrics if name in values)


def compare(inputs: Inputs, preset: str) -> Iterator[Record]:
    ours, our_outcome = _run(inputs, preset, processes.ROOT)
    theirs, their_outcome = _run(inputs, preset, _checkout(inputs.revision, inputs.folder))
    peer = processes.entry(inputs.revision, [theirs], speedup=theirs[0] / ours[0], target=_PRESETS[preset][2])
    yield {
        "case": f"Job {preset} with its defaults, whole process",
        "contenders": [processes.entry("fairjax", [ours]), peer],
        "notes": {"fairjax:": our_outcome, f"{inputs.revision}:": their_outcome},
    }
