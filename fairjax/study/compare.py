"""The `compare` job: paired comparisons of models or finished runs with the first, on bias and on quality."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax import files
from fairjax.data.rounds import Draw
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Names, Settings
from fairjax.errors import InputError
from fairjax.evals import comparison, in_rounds, stopping
from fairjax.evals.base import Sample, SampleWidth, prefixed
from fairjax.evals.measurement import Measurement
from fairjax.evals.quality import task_scores
from fairjax.evals.stopping import Goal, Sides
from fairjax.jobs import contamination, evals
from fairjax.jobs.evals import EvalJob, benchmark_job, job_of, measurement_of, unused_options, unused_width
from fairjax.report import measurements
from fairjax.report.meanings import family_of
from fairjax.report.result import Result
from fairjax.runs import finished, functions
from fairjax.runs.config import READING_KEYS
from fairjax.runs.job import Job
from fairjax.runs.keys import DeviceConfig, ServerConfig
from fairjax.runs.workdir import Workdir
from fairjax.scoring import protocols
from fairjax.scoring.client import is_url
from fairjax.scoring.subjects import scorer_of
from fairjax.study import arms
from fairjax.study.loop import Load, study

_FIXED = "`runs` fix the benchmark's settings"
_QUALITIES = frozenset({"perplexity", "auc", "answer_f1", *task_scores.METRICS})


class CompareConfig(DeviceConfig, ServerConfig):
    runs: Names = ()
    """Workdirs of finished benchmark runs. They come before `models`, and fix the benchmark and its settings."""
    models: Names = ()
    """Hub ids, model folders, or workdirs of training runs."""
    benchmark: str = "crows_pairs"
    """The preset or config file of the benchmark."""
    options: dict[str, Any] = Field(default_factory=dict)
    """The benchmark's own keys, as in --options.protocol=bias_bench."""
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

    def run_at(self, name: str) -> finished.Run:
        return self.objects.get(name) or evals.open_run(name)


class DrawConfig(Settings):
    sample: Sample = None
    sample_width: SampleWidth = None
    seed: NonNegativeInt = Field(default=0, lt=2**32)
    """Seeds every random choice."""


class _Side(NamedTuple):
    model: str
    load: Load
    run: finished.Run | None = None  # set for a model that a finished run has measured
    measurement: Measurement | None = None
    location: str = ""  # that run, as the user named it


def _sides(config: CompareConfig) -> Iterator[_Side]:
    """Yields the finished runs, which must be of the same items and protocol, and then the models."""
    runs = list(map(config.run_at, config.runs))
    measured = list(map(measurement_of, runs))
    for name, run, measurement in zip(config.runs, runs, measured, strict=True):
        comparison.require_one_method(measured[0], measurement)
        if len(measurement.items) != len(measured[0].items) and not (measurement.looks or measured[0].looks):
            raise InputError(f"Cannot pair {name} with {config.runs[0]}: their numbers of items differ.")
        job = job_of(run)
        model, opener = job.main.model, job.main if job.main.model in job.main.objects else config
        if is_url(model) and job.serving.served_model:
            model = f"{model.partition('#')[0]}#{job.serving.served_model}"
        elif not is_url(model) and opener is config:
            model = run.document["inputs"]["model"]["name"]
        yield _Side(model, functools.partial(opener.open_subject, model, config), run, measurement, name)
    yield from (_Side(model, functools.partial(config.open_subject, model, config)) for model in config.models)


def _quality_job(config: CompareConfig, bias: EvalJob, sides: list[_Side]) -> EvalJob | None:
    """Chooses the eval of quality. A fine-tuned model has no perplexity, so it gets `quality_task` or nothing."""
    shared = {"limit": config.quality_limit, "precision": config.precision}
    if config.quality_task:
        return benchmark_job("evaluate", shared | {"data": config.quality_task})
    if config.quality_data is None:
        return None
    if any(side.run and functions.is_reference(job_of(side.run).main.model) for side in sides):
        return None  # measuring it would run a function that only a stored config names
    asked = [(job_of(side.run), side.measurement) for side in sides if side.run] or [(bias, None)]
    if not all(job.eval.wants_perplexity(sides[0].load, measurement) for job, measurement in asked):
        return None
    return benchmark_job("perplexity", shared | {"data": config.quality_data})


def _require_one_protocol(sides: Iterable[_Side], job: EvalJob, advice: str) -> None:
    """Refuses models that get different protocols, as causal and masked ones may. Two items are enough to tell."""
    trial = job.replace(limit=2, sample=None)
    protocols = {trial.eval.measure(side.load()).protocol: side.model for side in sides}
    if len(protocols) > 1:
        names, used = " and ".join(protocols.values()), " and ".join(protocols)
        raise InputError(f"Cannot pair {names}: their protocols are {used}. {advice}.")


def _checked_inputs(sides: dict[str, _Side], bias: EvalJob, quality: EvalJob | None) -> dict[str, Any]:
    """Opens every model once now, so that an error in the last does not wait until the first is scored."""
    inputs: dict[str, Any] = {}
    by_kind: dict[tuple[bool, bool], _Side] = {}
    for name, side in sides.items():
        recorded = side.run.document["inputs"] if side.run else None
        if side.run:
            items = side.run.workdir / "items.jsonl"
            inputs[f"{name}_run"] = {"name": side.location, "hash": files.fingerprint([items])}
        if recorded and not quality:
            inputs |= {name: recorded["model"], "data": recorded["data"]}
            continue
        scorer = scorer_of(side.load())
        inputs[name], by_kind[scorer.causal, bool(scorer.chat_template)] = scorer.provenance, side
        if recorded and recorded["model"]["revision"] != inputs[name]["revision"]:
            raise InputError(f"{side.model} has changed since the run that measured it.")
        inputs["data"] = (recorded or bias.eval.inputs(scorer))["data"]
        if not recorded:
            inputs |= prefixed("bias", bias.eval.inputs(scorer))
        if quality:
            inputs["quality_data"] = quality.eval.inputs(scorer)["data"]
            if quality.job == "perplexity":
                scorer.require(protocols.Likelihood)
    if len(by_kind) > 1:
        _require_one_protocol(by_kind.values(), bias, "Set a protocol, or `chat`, to fit all, in `options`")
        if quality:
            _require_one_protocol(by_kind.values(), quality, "Set `quality_data` to null")
    return inputs


class CompareJob(Job, name="compare"):
    """Sets models or finished runs against the first of them, item by item."""

    main: CompareConfig
    sampling: DrawConfig

    def check_keys(self) -> None:
        if self.main.runs and any(self.values("options", "data", "limit", "sample").values()):
            raise ValueError(f"{_FIXED}, so `options`, `data`, `limit` and `sample` cannot be set.")
        super().check_keys()

    def unused_keys(self) -> dict[str, str]:
        unused = dict.fromkeys(("benchmark", "seed") if self.main.runs else (), _FIXED)
        if self.main.quality_task and self.main.quality_data:
            unused["quality_data"] = "`quality_task` is measured in place of perplexity"
        return self.set_by_user(unused) | unused_options(self.main.options) | unused_width(self)

    def is_paired(self) -> bool:
        return True

    def metric_names(self) -> tuple[str, ...]:
        return *self._bias_job().metric_names(), "perplexity", "word_perplexity", *task_scores.METRICS

    def _bias_job(self) -> EvalJob:
        if self.main.runs:
            return job_of(self.main.run_at(self.main.runs[0])).replace(gate={})
        # Only the keys that were set are passed on, so that the benchmark's preset keeps its own values.
        changed = self.as_json(include={"data", "limit", "sample", "seed", *READING_KEYS}, exclude_defaults=True)
        return benchmark_job(self.main.benchmark, self.values("precision", *changed) | self.main.options)

    def _goal(self, bias: EvalJob) -> Goal:
        """Quality is measured once, so only the bounds on the benchmark's metrics wait for more items."""
        names = [name for name in self.gate if family_of(name) in bias.metric_names() and not name.endswith("/quality")]
        width = self.sampling.sample_width or bias.config.sample_width
        return Goal({name: self.gate[name] for name in names}, self.main.max_failed, width)

    def _in_rounds(self, bias: EvalJob, sides: dict[str, _Side], workdir: Workdir) -> Sides:
        """Gives every model the same items: all finish a round before the next is drawn."""
        given = {name: arms.Given(name, side.load) for name, side in sides.items() if not side.run}
        first = sides["before"].measurement

        def one_round(draw: Draw) -> Sides:
            evaluation = bias.eval.in_round(draw).build(f"bias_round_{draw.round + 1}")
            return measurements.sides_of(study(given, [evaluation], workdir))

        def stop(so_far: Sides) -> str | None:
            if first is None:
                return stopping.reason(self._goal(bias), so_far)
            return "the first run stopped there" if len(next(iter(so_far.values())).items) >= len(first.items) else None

        return in_rounds.run(one_round, stop, bias.eval.mend) if given else {}

    def run(self, workdir: Workdir) -> Result:
        config = self.main
        if len(config.runs) + len(config.models) < 2:
            raise InputError("Give two or more `models` or `runs`, as in --models=FIRST,SECOND.")
        listed = list(_sides(config))
        sides = dict(zip(measurements.side_names(len(listed)), listed, strict=True))
        bias = self._bias_job()
        quality = _quality_job(config, bias, listed)
        inputs = _checked_inputs(sides, bias, quality)
        workdir.begin(**inputs)

        is_auto = bias.config.sample == "auto"
        given = {name: arms.Given(name, side.load, ["bias"] if side.run else []) for name, side in sides.items()}
        at_once = {"quality": quality, "bias": None if is_auto else bias}
        table = study(given, [job.eval.build(name) for name, job in at_once.items() if job], workdir)
        biases = self._in_rounds(bias, sides, workdir) if is_auto else measurements.sides_of(table, "bias")
        measured = {
            name: {"bias": side.measurement or contamination.checked(biases[name], inputs[name]["name"])}
            | ({"quality": table[name]["quality"]} if quality else {})
            for name, side in sides.items()
        }
        workdir.stage_items(measurements.items(measurements.sides_of(measured)))
        result = measurements.result(f"Comparison on {bias.eval.metric_set.title}", measured)
        result.details["sides"] = {name: str(side.model) for name, side in sides.items()}
        if config.runs and (unsettled := stopping.unsettled(self._goal(bias), measurements.sides_of(measured))):
            result.partial = result.partial or unsettled
        if not quality and _QUALITIES.isdisjoint(measured["before"]["bias"].estimators):
            result.weaknesses.insert(0, "Language quality was not measured, and a broken model can look fair.")
        return result
