"""A finished run, as Python sees it."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairjax.errors import InputError
from fairjax.evals import display
from fairjax.evals.measurement import Item
from fairjax.evals.verdict import Verdict
from fairjax.models.model import Model
from fairjax.report import result as results
from fairjax.report import summary
from fairjax.runs import migrations, presets
from fairjax.runs.job import Job
from fairjax.stats.inference import Estimate
from fairjax.stats.reasons import Reason

if TYPE_CHECKING:
    import pandas


class Run(display.ShownMetrics):
    """A view of result.json and of the files beside it. The larger ones are read on first use."""

    workdir: Path
    metrics: dict[str, Estimate]
    protocol: str
    counts: dict[str, int]
    tests: dict[str, dict[str, Any]]
    details: dict[str, Any]
    notices: list[str]
    partial: str | None
    verdict: Verdict | None  # None: the run has no gate
    passed: bool

    def __init__(self, job: Job, workdir: Path, document: results.Document, model: Model | None = None) -> None:
        self.job, self.workdir, self.document, self._model = job, workdir, document, model
        self.is_temporary = False
        self.needs: list[Run] = []  # temporary runs whose files this one points to, kept from being deleted
        self.metrics = {
            name: Estimate(**fields, invalid=tuple(map(Reason.from_json, document["invalid"].get(name, ()))))
            for name, fields in document["metrics"].items()
        }
        self.protocol = document["protocol"]
        self.counts = document["counts"]
        self.tests = document["tests"]
        self.details = document["details"]
        self.notices = document["notices"]
        self.partial = document.get("partial")
        self.verdict = Verdict.from_json(document["gate"]) if document["gate"] else None
        self.passed = self.verdict is not None and self.verdict.passed

    @functools.cached_property
    def items(self) -> list[Item]:
        return list(results.read_items(self.workdir / "items.jsonl"))

    @functools.cached_property
    def model(self) -> Any:
        """What the job trained: a model, a tagger, an extractor, a similarity model or a transform of vectors."""
        return self._model or self.job.trained(self.workdir)

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each metric: its `value`, the `low` and `high` of its 95% interval, its `n` and any test."""
        return display.metrics_frame(self.metrics, self.tests)

    def items_frame(self) -> "pandas.DataFrame":
        """A row for each item. Nested fields are columns named like `scores.male`."""
        return display.items_frame(self.items)

    def _heading(self) -> list[str]:
        gate = [summary.gate_outcome(self.document["gate"])] if self.document["gate"] else []
        title = f"{summary.heading(self.document)} ({self.protocol})"
        return [title, *self.document["headline"], *self.notices, *gate]


def open_run(location: str | os.PathLike[str], job_class: Callable[[Mapping[str, Any], str], type[Job]]) -> Run:
    """Opens a finished run. `job_class` finds the class for the values of its config.yaml."""
    folder = Path(location).expanduser()
    if not (folder / "result.json").is_file():
        raise InputError(f"{folder} holds no finished run: it has no result.json.")
    config = str((folder / "config.yaml").absolute())
    values = presets.read(config)
    job = job_class(values, config).of(values, config)
    return Run(job, folder, migrations.read_record(folder / "result.json"))
