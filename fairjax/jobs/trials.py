"""Measures debiased models, and keeps each finished measurement so that a long job resumes where it stopped."""

import dataclasses
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field, PositiveInt

from fairjax import files
from fairjax.engine import mesh, progress
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Settings
from fairjax.errors import InputError
from fairjax.jobs import presets
from fairjax.jobs.benchmarks import BenchmarkJob, PerplexityJob, benchmark_job
from fairjax.measure.measurement import Benchmark, Measurement
from fairjax.measure.overlap import overlapping_items
from fairjax.models.model import Model
from fairjax.report import result as results

_STORED_FIELDS = "protocol", "counts", "precision", "details", "tests"


class Meter(NamedTuple):
    benchmark: Benchmark
    measure: Callable[[Model], Measurement]


class EvaluationKeys(Settings):
    seeds: PositiveInt = 1
    """How many seeds to run, counting up from `seed`. Figures are their mean, and intervals cover their spread."""
    benchmark: str = "stereoset"
    """The preset or config file of the benchmark."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The benchmark's own keys, as in --config.options.task=intersentence."""
    evaluation_limit: PositiveInt | None = None
    """Measure on only the first N items of the benchmark."""
    quality_data: str = "newstest2019"
    """The corpus for perplexity."""
    quality_limit: PositiveInt = 100
    """How many of its texts to score."""
    overlap: Literal["flag", "refuse"] = "flag"
    """What to do when measured items stand in the training text: flag or refuse."""

    def evaluation_jobs(self, precision: PrecisionSetting) -> dict[str, BenchmarkJob]:
        limit = {"limit": self.evaluation_limit} if self.evaluation_limit else {}
        values = presets.read(self.benchmark) | {"precision": precision} | limit | self.options
        bias = benchmark_job(values, self.benchmark)
        if isinstance(bias, PerplexityJob):
            raise InputError("Perplexity is always measured. Set `benchmark` to a benchmark of bias.")
        quality = PerplexityJob(job="perplexity", data=self.quality_data, limit=self.quality_limit, precision=precision)
        return {"bias": bias, "quality": quality}

    def evaluation_inputs(self, model: Model) -> dict[str, dict[str, Any]]:
        jobs = self.evaluation_jobs("auto")
        # The benchmark's settings may lie in a file of their own, which a resumed run must find unchanged.
        settings = {"bias": {"settings": jobs["bias"].model_dump(mode="json", exclude={"model"})}, "quality": {}}
        return {f"{role}_data": job.data_inputs(model)["data"] | settings[role] for role, job in jobs.items()}

    def evaluation_metrics(self) -> tuple[str, ...]:
        return tuple(name for job in self.evaluation_jobs("auto").values() for name in job.metric_names())

    def meters(self, precision: PrecisionSetting) -> dict[str, Meter]:
        return {role: Meter(job.benchmark, job.measure) for role, job in self.evaluation_jobs(precision).items()}

    def find_overlap(
        self, method: str, measured: Mapping[str, Measurement], texts: Callable[[], Iterable[str]]
    ) -> dict[str, tuple[int, str]]:
        """For each measurement that the training text spoils, the number of items and a warning."""
        found = {}
        for role, measurement in measured.items():
            if items := overlapping_items(measurement, texts()):
                example = measurement.benchmark.describe(measurement.items[items[0]]).split("\n")[0]
                warning = (
                    f"{len(items):,} of the {len(measurement.items):,} items of {measurement.benchmark.title} stand "
                    f"in the training text of {method}, such as {example[:80]!r}. They are not held out."
                )
                if self.overlap == "refuse":
                    raise InputError(f"{warning} Choose other data, or set overlap=flag.")
                progress.say(f"Warning: {warning}")
                found[role] = len(items), warning
        return found


def remember(path: Path, compute: Callable[[], Any]) -> Any:
    """What `compute` gave when the run came here before, if it did."""
    if mesh.from_leader(path.is_file()):
        return results.read_document(path)["value"]
    stored = json.dumps({"format_version": results.FORMAT_VERSION, "value": compute()})
    if mesh.is_leader():
        files.write_text(path, stored)
    return json.loads(stored)["value"]  # as a resumed run will see it


class Trials:
    def __init__(self, folder: Path, meters: Mapping[str, Meter]) -> None:
        self.folder, self.meters = folder, meters

    def measure(self, name: str, role: str, model: Callable[[], Model]) -> Measurement:
        """`model` is called only if the measurement is not yet stored."""
        meter = self.meters[role]

        def compute() -> dict[str, Any]:
            made = model()
            progress.say(f"Measuring {name}: {meter.benchmark.title}.")
            found = meter.measure(made)
            return {field: getattr(found, field) for field in _STORED_FIELDS} | {"items": list(found.items)}

        return Measurement(meter.benchmark, **remember(self.folder / f"{name}.{role}.json", compute))

    def measure_all(self, name: str, model: Callable[[], Model]) -> dict[str, Measurement]:
        return {role: self.measure(name, role, model) for role in self.meters}

    def forget_training(self, name: str) -> None:
        """Frees the disk of a model's checkpoints, once it has been measured."""
        if mesh.is_leader():
            files.remove(self.folder / name)


def over_seeds(trials: Sequence[Mapping[str, Measurement]]) -> dict[str, Measurement]:
    return {
        role: dataclasses.replace(first, other_seeds=tuple(trial[role].items for trial in trials[1:]))
        for role, first in trials[0].items()
    }


def damage(before: Measurement, after: Measurement) -> float:
    """The rise in loss per token."""
    return math.log(after.samples["perplexity"].value / before.samples["perplexity"].value)
