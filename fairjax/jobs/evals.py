"""The one job that runs any eval, and the functions that find it by a preset's name or from a finished run."""

import os
from collections.abc import Mapping
from typing import Any, Self

from pydantic import PrivateAttr

from fairjax.engine.settings import validate
from fairjax.errors import InputError, suggest
from fairjax.evals.audit.audit_eval import AuditConfig
from fairjax.evals.base import EvalConfig, Inputs, all_evals
from fairjax.evals.benchmarks.scm import Scm
from fairjax.evals.measurement import Measurement
from fairjax.evals.mediation.run import Locate
from fairjax.evals.stopping import Goal
from fairjax.evals.tasks import definition
from fairjax.evals.tasks.judging import JudgeConfig
from fairjax.evals.tasks.task_eval import TaskConfig
from fairjax.evals.texts.config import TextsConfig
from fairjax.evals.verdict import Bound
from fairjax.jobs import contamination
from fairjax.report import audit, edited_texts, locate, measurements, scm, tasks
from fairjax.report.result import Result
from fairjax.runs import consent, finished, functions, migrations, presets
from fairjax.runs.job import Job
from fairjax.runs.keys import ModelConfig, ServerConfig
from fairjax.runs.workdir import Workdir
from fairjax.scoring.client import is_url
from fairjax.scoring.function import FunctionScorer
from fairjax.scoring.server import ServerScorer
from fairjax.scoring.subjects import Subject, scorer_of

_NO_BENCHMARK = "is not a benchmark. A trained model goes where a model is asked for."


def _report(config: EvalConfig, measurement: Measurement) -> Result:
    """Renders the measurement. A few evals have tables or plots of their own."""
    if isinstance(config, TaskConfig):
        return tasks.result(config.definition(), measurement)
    if isinstance(measurement.details.get("findings"), list):
        return edited_texts.result(measurement)
    if isinstance(config, AuditConfig):
        return audit.result(measurement)
    if isinstance(config, Scm):
        return scm.result(measurement)
    if isinstance(config, Locate):
        return locate.result(measurement)
    return measurements.single(measurement)


def unused_width(job: Job) -> dict[str, str]:
    keys = job.values("sample", "sample_width")
    if keys["sample_width"] and (job.gate or keys["sample"] != "auto"):
        return {"sample_width": "it stops `sample=auto` where there is no gate"}
    return {}


class EvalJob(Job):
    """Measures one model on one eval."""

    keeps_parts = True

    main: ModelConfig
    serving: ServerConfig
    config: EvalConfig
    _outer_gate: Mapping[str, Bound] = PrivateAttr(default_factory=dict)

    def under_gate(self, gate: Mapping[str, Bound]) -> Self:
        """Returns a copy whose `sample=auto` stops once these bounds of an outer job are decided."""
        job = self.model_copy()
        job._outer_gate = gate
        return job

    def unused_keys(self) -> dict[str, str]:
        return unused_width(self)

    @property
    def eval(self) -> EvalConfig:
        """The eval's config, which opens any further model on this job's devices."""
        return self.config.with_opener(self._open_further)

    def _open_further(self, name: str, judge: JudgeConfig | None = None) -> Subject:
        """Opens a classifier or a judge. A judge's server shares the measured server's pace, but never its key."""
        if judge is None or not is_url(name):
            return self.main.open_subject(name)
        if variable := judge.judge_api_key_env:
            consent.require("judge_api_key_env", variable, f"send ${variable} to {name}")
        own = {"served_model": None, "api_key_env": variable, "extra_body": judge.judge_extra_body}
        return ServerScorer(name, validate(ServerConfig, dict(self.serving) | own, "`judge_extra_body`"))

    def metric_names(self) -> tuple[str, ...]:
        return self.config.metric_names()

    def subject(self) -> Subject:
        """Opens the model, or the server or function that stands in for one."""
        if not isinstance(self.config, TextsConfig) or not (name := self.config.function):
            return self.main.open_subject(self.main.model, self.serving)
        if name in self.main.objects:
            return self.main.open_subject(name)
        consent.require("function", name, f"import and run {name}")
        return FunctionScorer(functions.load(name), name, self.config.batch_size, self.config.retries)

    def run(self, workdir: Workdir) -> Result:
        self.config.check_data()
        model = self.subject()
        scorer = scorer_of(model)

        def begin(inputs: Inputs) -> None:
            workdir.begin(model=scorer.provenance, **inputs)

        goal = Goal(self.gate or self._outer_gate, self.serving.max_failed)
        measurement = self.config.with_opener(self._open_further, workdir.remember).measure(model, begin, goal)
        if self.config.checks_contamination:
            measurement = contamination.checked(measurement, scorer.name)
        workdir.stage_items(measurement.items)
        return _report(self.config, measurement)


def by_name() -> dict[str, type[EvalJob]]:
    """Gives each eval a job of the same name."""
    return {name: EvalJob.around(name, config=config) for name, config in all_evals().items()}


def _eval_job_class(values: Mapping[str, Any], place: str) -> type[EvalJob]:
    if (name := str(values.get("job"))) not in (known := by_name()):
        raise InputError(f"{place} {_NO_BENCHMARK} {suggest(name, known)}")
    return known[name]


def benchmark_job(name: str, settings: Mapping[str, Any]) -> EvalJob:
    """Builds the job of an eval's preset or file, or of a shipped task, with `settings` over its own values."""
    is_task = name in definition.shipped() and name not in presets.available()
    values = ({"job": "task", "task": name} if is_task else presets.read(name)) | dict(settings)
    return _eval_job_class(values, name).of(values, name)


def unused_options(options: Mapping[str, Any], key: str = "options") -> dict[str, str]:
    """Finds the keys that a benchmark takes when it runs alone, but ignores inside another job."""
    ignored = options.keys() & {"model", "gate", "allow_partial"}
    return {f"{key}.{name}": "the outer job decides it" for name in ignored}


def open_run(location: str | os.PathLike[str]) -> finished.Run:
    return finished.open_run(location, _eval_job_class)


def job_of(run: finished.Run) -> EvalJob:
    if not isinstance(run.job, EvalJob):
        raise InputError(f"The run of {run.job.job} in {run.workdir} {_NO_BENCHMARK}")
    return run.job


def measurement_of(run: finished.Run) -> Measurement:
    job, document = job_of(run), run.document
    if len(run.items) != run.counts.get("items"):
        raise InputError(f"{run.workdir / 'items.jsonl'} does not hold the items that result.json counts.")
    partial = migrations.partial(document, job.main.limit)
    benchmark = job.config.stored_metric_set(run.protocol)
    return Measurement(
        benchmark, run.protocol, run.items, run.counts, document["precision"], run.details, partial=partial
    )
