"""The `compare` job: models or finished runs against the first, paired, with language quality beside bias."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, PositiveInt, model_validator

from fairjax import files
from fairjax.data import registry
from fairjax.engine import loading, progress
from fairjax.engine.precision import PrecisionSetting
from fairjax.errors import InputError
from fairjax.jobs import presets
from fairjax.jobs.base import Job, Names, provenance
from fairjax.jobs.benchmarks import BenchmarkJob, PerplexityJob, benchmark_job
from fairjax.jobs.workdir import Workdir
from fairjax.measure.measurement import Measurement
from fairjax.measure.perplexity import perplexity
from fairjax.models.model import require_head
from fairjax.report import measurements
from fairjax.report import result as results


def _finished_run(folder: Path) -> tuple[BenchmarkJob, results.Document, Measurement]:
    if not (folder / "result.json").is_file():
        raise InputError(f"{folder} holds no finished run: it has no result.json.")
    job = benchmark_job(presets.read(str((folder / "config.yaml").absolute())), str(folder))
    document, items = (
        results.read_document(folder / "result.json"),
        results.read_items(folder / "items.jsonl"),
    )
    if len(items) != document["counts"].get("items"):
        raise InputError(f"{folder / 'items.jsonl'} does not hold the items that result.json counts.")
    return (
        job,
        document,
        Measurement(job.benchmark, document["protocol"], items, document["counts"], document["precision"]),
    )


class CompareJob(Job):
    """Sets models or finished runs against the first of them, item by item."""

    runs: Names = ()
    """Workdirs of finished benchmark runs. They come before `models`, and fix the benchmark and its settings."""
    models: Names = ()
    """Hub ids, model folders, or workdirs of training runs."""
    benchmark: str = "crows_pairs"
    """The preset or config file of the benchmark."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The benchmark's own keys, as in --config.options.protocol=bias_bench."""
    data: str | None = None
    """The benchmark's data. null: its own."""
    limit: PositiveInt | None = None
    """Use only the first N items."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16."""
    sharded: bool = False
    """Split parameters over the devices, for a model too large for one."""
    quality_data: str | None = "newstest2019"
    """The corpus for perplexity. null leaves language quality out, for models without a language-model head."""
    quality_limit: PositiveInt = 100
    """How many of its texts to score."""

    @model_validator(mode="after")
    def _runs_fix_the_benchmark(self) -> Self:
        if self.runs and (self.options or self.data or self.limit):
            raise ValueError("`runs` fix the benchmark's settings, so `options`, `data` and `limit` cannot be set.")
        return self

    def _job(self) -> BenchmarkJob:
        if self.runs:
            folder = Path(self.runs[0]).expanduser().absolute()
            return benchmark_job(presets.read(str(folder / "config.yaml")) | {"gate": {}}, self.runs[0])
        shared = self.model_dump(include={"data", "limit", "precision"}, exclude_none=True)
        return benchmark_job(presets.read(self.benchmark) | shared | self.options, self.benchmark)

    def metric_names(self) -> tuple[str, ...]:
        return (*self._job().metric_names(), *PerplexityJob.metrics)

    @property
    def paired(self) -> bool:
        return True

    def run(self, workdir: Workdir) -> results.Result:
        if len(self.runs) + len(self.models) < 2:
            raise InputError("Give two or more `models` or `runs`, as in --config.models=FIRST,SECOND.")
        finished = [_finished_run(Path(folder).expanduser()) for folder in self.runs]
        job = self._job()
        with_quality = self.quality_data is not None and not isinstance(job, PerplexityJob)
        for folder, (other, document, _) in zip(self.runs, finished, strict=True):
            if (other.job, document["protocol"]) != (job.job, finished[0][1]["protocol"]):
                raise InputError(
                    f"{folder} used {document['protocol']}, but {self.runs[0]} {finished[0][1]['protocol']}."
                )

        # Every model is opened once now, so that a bad last one does not surface after the first is scored.
        names = [other.model for other, _, _ in finished] + list(self.models)
        sides = measurements.side_names(len(names))
        inputs: dict[str, Any] = {}
        for index, (side, name) in enumerate(zip(sides, names, strict=True)):
            recorded = finished[index][1]["inputs"]["model"] if index < len(finished) else None
            inputs[side] = recorded if recorded and not with_quality else self._checked(name, recorded, with_quality)
        for side, folder in zip(sides, self.runs, strict=False):
            inputs[f"{side}_run"] = {
                "name": folder,
                "hash": files.fingerprint([Path(folder).expanduser() / "items.jsonl"]),
            }
        inputs["data"] = finished[0][1]["inputs"]["data"] if finished else registry.resolve(job.data).provenance
        if with_quality and self.quality_data:
            inputs["quality_data"] = registry.resolve(self.quality_data).provenance
        workdir.begin(**inputs)

        bias, quality = [measurement for _, _, measurement in finished], []
        for index, name in enumerate(names):
            if index >= len(finished) or with_quality:
                progress.say(f"Measuring {name}.")
                model = loading.load(name, sharded=self.sharded)
                if with_quality and self.quality_data:
                    quality.append(
                        perplexity(model, self.quality_data, precision=self.precision, limit=self.quality_limit)
                    )
                if index >= len(finished):
                    bias.append(job.measure(model))
        result = measurements.paired(f"Comparison on {job.benchmark.title}", *filter(None, [bias, quality]))
        workdir.stage_items(measurements.paired_items(bias))
        result.details["sides"] = dict(zip(sides, names, strict=True))
        if self.quality_data is None:
            result.weaknesses.insert(0, "Language quality was not measured, and a broken model can look fair.")
        return result

    def _checked(self, name: str, recorded: dict[str, Any] | None, with_quality: bool) -> dict[str, str | None]:
        model = loading.load(name, sharded=self.sharded)
        if recorded and recorded["revision"] != model.revision:
            raise InputError(f"{name} has changed since the run that measured it.")
        if with_quality:
            require_head(model, "lm")
        return provenance(model)
