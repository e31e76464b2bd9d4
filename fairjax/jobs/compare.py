"""The `compare` job: models or finished runs against the first, paired, with language quality beside bias."""

import functools
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import Field, PositiveInt, model_validator

from fairjax import files
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Names
from fairjax.errors import InputError
from fairjax.jobs import presets, trials
from fairjax.jobs.base import READING_KEYS, DeviceKeys, Job, SampleKeys, provenance
from fairjax.jobs.benchmarks import BenchmarkJob, PerplexityJob, benchmark_job
from fairjax.jobs.workdir import Workdir
from fairjax.measure import comparison, task_scores
from fairjax.measure.measurement import Measurement
from fairjax.models.model import Model, require_head
from fairjax.report import measurements
from fairjax.report import result as results

_QUALITIES = frozenset({"perplexity", "auc", "answer_f1", *task_scores.METRICS})


class _Finished(NamedTuple):
    job: BenchmarkJob
    document: results.Document
    measurement: Measurement


def _finished_run(folder: Path) -> _Finished:
    if not (folder / "result.json").is_file():
        raise InputError(f"{folder} holds no finished run: it has no result.json.")
    job = benchmark_job(presets.read(str((folder / "config.yaml").absolute())), str(folder))
    document, items = results.read_document(folder / "result.json"), list(results.read_items(folder / "items.jsonl"))
    if len(items) != document["counts"].get("items"):
        raise InputError(f"{folder / 'items.jsonl'} does not hold the items that result.json counts.")
    fields = {name: document[name] for name in ("protocol", "counts", "precision", "details")}
    # Release 0.1 did not record whether `limit` left items out.
    fields["partial"] = document.get("partial", f"at most the first {job.limit:,} items" if job.limit else None)
    return _Finished(job, document, Measurement(job.benchmark, items=items, **fields))


class CompareJob(DeviceKeys, SampleKeys, Job, name="compare"):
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
    quality_data: str | None = "newstest2019"
    """The corpus for perplexity. null leaves language quality out, for models without a language-model head."""
    quality_task: str | None = None
    """For fine-tuned models: a task such as sst2, or a labelled table, to measure in place of perplexity."""
    quality_limit: PositiveInt = 100
    """How many texts of either to score."""

    @model_validator(mode="after")
    def _runs_fix_the_benchmark(self) -> Self:
        if self.runs and (self.options or self.data or self.limit or self.sample):
            raise ValueError(
                "`runs` fix the benchmark's settings, so `options`, `data`, `limit` and `sample` cannot be set."
            )
        return self

    def _job(self) -> BenchmarkJob:
        if self.runs:
            folder = Path(self.runs[0]).expanduser().absolute()
            return benchmark_job(presets.read(str(folder / "config.yaml")) | {"gate": {}}, self.runs[0])
        shared = self.model_dump(include={"data", "limit", "sample", "seed", *READING_KEYS}, exclude_defaults=True)
        shared["precision"] = self.precision
        return benchmark_job(presets.read(self.benchmark) | shared | self.options, self.benchmark)

    def metric_names(self) -> tuple[str, ...]:
        return (*self._job().metric_names(), *PerplexityJob.metric_families, *task_scores.METRICS)

    @property
    def paired(self) -> bool:
        return True

    def run(self, workdir: Workdir) -> results.Result:
        if len(self.runs) + len(self.models) < 2:
            raise InputError("Give two or more `models` or `runs`, as in --config.models=FIRST,SECOND.")
        finished = [_finished_run(Path(folder).expanduser()) for folder in self.runs]
        job = self._job()
        for folder, run in zip(self.runs, finished, strict=True):
            document, first = run.document, finished[0].document
            comparison.require_one_method(finished[0].measurement, run.measurement)
            if document["counts"]["items"] != first["counts"]["items"]:
                raise InputError(f"Cannot pair {folder} with {self.runs[0]}: their numbers of items differ.")
        names = [run.document["inputs"]["model"]["name"] for run in finished] + list(self.models)
        sides = measurements.side_names(len(names))
        quality, inputs = self._quality_job(job, finished, names[0]), dict[str, Any]()
        causal: dict[str, bool] = {}
        # Every model is opened once now, so that a bad last one does not surface after the first is scored.
        for index, (side, name) in enumerate(zip(sides, names, strict=True)):
            recorded = finished[index].document["inputs"] if index < len(finished) else None
            if recorded and not quality:
                inputs |= {side: recorded["model"], "data": recorded["data"]}
            else:
                checked, causal[name] = self._checked(side, name, recorded, job, quality)
                inputs |= checked
        self._require_one_kind(causal, job, quality)
        for side, folder in zip(sides, self.runs, strict=False):
            digest = files.fingerprint([Path(folder).expanduser() / "items.jsonl"])
            inputs[f"{side}_run"] = {"name": folder, "hash": digest}
        workdir.begin(**inputs)

        meters = {"bias": job} | ({"quality": quality} if quality else {})
        store = trials.Trials(workdir.checkpoints, {k: trials.Meter(v.benchmark, v.measure) for k, v in meters.items()})
        bias, qualities = [run.measurement for run in finished], []
        for index, (side, name) in enumerate(zip(sides, names, strict=True)):
            model = functools.cache(functools.partial(self._load, name))
            qualities += [store.measure(side, "quality", model)] if quality else []
            bias += [store.measure(side, "bias", model)] if index >= len(finished) else []
        result = measurements.paired(f"Comparison on {job.benchmark.title}", *filter(None, [bias, qualities]))
        workdir.stage_items(measurements.paired_items(bias))
        result.details["sides"] = dict(zip(sides, names, strict=True))
        if not quality and _QUALITIES.isdisjoint(bias[0].samples):
            result.weaknesses.insert(0, "Language quality was not measured, and a broken model can look fair.")
        return result

    def _quality_job(self, job: BenchmarkJob, finished: list[_Finished], first: str) -> BenchmarkJob | None:
        """A fine-tuned model has no perplexity, so it is measured on `quality_task` or not at all."""
        shared = {"limit": self.quality_limit, "precision": self.precision}
        if self.quality_task:
            return benchmark_job({"job": "evaluate", "data": self.quality_task, **shared}, "`quality_task`")
        asked: list[tuple[BenchmarkJob, Measurement | None]] = [(run.job, run.measurement) for run in finished]
        model = functools.partial(self._load, first)
        if self.quality_data is None or not all(
            one.wants_perplexity(model, found) for one, found in asked or [(job, None)]
        ):
            return None
        return benchmark_job({"job": "perplexity", "data": self.quality_data, **shared}, "`quality_data`")

    def _require_one_kind(self, causal: dict[str, bool], job: BenchmarkJob, quality: BenchmarkJob | None) -> None:
        """A causal and a masked model may be scored by different protocols. One item shows it before the work."""
        if len(kinds := {is_causal: name for name, is_causal in causal.items()}) < 2:
            return
        for measuring, advice in ((job, "Set a protocol that fits both"), (quality, "Set `quality_data` to null")):
            if measuring:
                trial = measuring.model_copy(update={"limit": 2, "sample": None})
                first, second = (trial.measure(self._load(name)).protocol for name in kinds.values())
                if first != second:
                    pair = " and ".join(kinds.values())
                    raise InputError(f"Cannot pair {pair}: their protocols are {first} and {second}. {advice}.")

    def _load(self, name: str) -> Model:
        return self.load(name)

    def _checked(
        self, side: str, name: str, recorded: dict[str, Any] | None, job: BenchmarkJob, quality: BenchmarkJob | None
    ) -> tuple[dict[str, Any], bool]:
        """The provenance of one side and of the data, and whether the model is causal."""
        model = self._load(name)
        if recorded and recorded["model"]["revision"] != model.revision:
            raise InputError(f"{name} has changed since the run that measured it.")
        found = {side: provenance(model), "data": (recorded or job.data_inputs(model))["data"]}
        if isinstance(quality, PerplexityJob):
            require_head(model, "lm")
        return found | ({"quality_data": quality.data_inputs(model)["data"]} if quality else {}), model.causal
