"""Models or finished runs against the first, paired, with language quality beside bias."""

import functools
from typing import Any, NamedTuple

from pydantic import Field, PositiveInt

from fairjax import files
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import Names
from fairjax.errors import InputError
from fairjax.measure import comparison
from fairjax.measure.measurement import Measurement
from fairjax.measure.quality import task_scores
from fairjax.report import measurements
from fairjax.report.result import Result
from fairjax.runs import finished, trials
from fairjax.runs.keys import DeviceKeys, Held, ServerKeys
from fairjax.runs.workdir import Workdir
from fairjax.scoring.client import is_url
from fairjax.scoring.subjects import Subject, scorer_of
from fairjax.workflows import contamination
from fairjax.workflows.benchmark import BenchmarkJob, benchmark_job, job_of, measurement_of

_QUALITIES = frozenset({"perplexity", "auc", "answer_f1", *task_scores.METRICS})


class Comparison(DeviceKeys, ServerKeys):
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

    def subject(self, name: str) -> Subject:
        return self.open_subject(name, self)


class _Side(NamedTuple):
    model: str
    run: finished.Run | None = None  # if it has been measured already
    measurement: Measurement | None = None


def bias_job(keys: Comparison, shared: dict[str, Any]) -> BenchmarkJob:
    """`shared` holds the comparison's keys that the benchmark has too."""
    if keys.runs:
        return job_of(finished.open_run(keys.runs[0])).replace(gate={})
    return benchmark_job(keys.benchmark, shared | {"precision": keys.precision} | keys.options)


def _finished_sides(keys: Comparison) -> list[_Side]:
    runs = list(map(finished.open_run, keys.runs))
    measured, sides = list(map(measurement_of, runs)), []
    for name, run, measurement in zip(keys.runs, runs, measured, strict=True):
        comparison.require_one_method(measured[0], measurement)
        if len(measurement.items) != len(measured[0].items):
            raise InputError(f"Cannot pair {name} with {keys.runs[0]}: their numbers of items differ.")
        given = job_of(run).main.model
        if is_url(given) and (served := job_of(run).serving.served_model):
            given = f"{given.partition('#')[0]}#{served}"
        elif not is_url(given) and not isinstance(given, Held):
            given = run.document["inputs"]["model"]["name"]
        sides.append(_Side(given, run, measurement))
    return sides


def _quality_job(keys: Comparison, bias: BenchmarkJob, sides: list[_Side]) -> BenchmarkJob | None:
    """A fine-tuned model has no perplexity, so it is measured on `quality_task` or not at all."""
    shared = {"limit": keys.quality_limit, "precision": keys.precision}
    if keys.quality_task:
        return benchmark_job("evaluate", shared | {"data": keys.quality_task})
    if keys.quality_data is None:
        return None
    first_model = functools.partial(keys.subject, sides[0].model)
    asked = [(job_of(side.run), side.measurement) for side in sides if side.run] or [(bias, None)]
    if not all(job.wants_perplexity(first_model, measurement) for job, measurement in asked):
        return None
    return benchmark_job("perplexity", shared | {"data": keys.quality_data})


def _require_one_protocol(keys: Comparison, models: list[str], job: BenchmarkJob, advice: str) -> None:
    """Causal, masked and chat models may be scored by different protocols. Two items show it before the work."""
    trial = job.replace(limit=2, sample=None)
    protocols = {trial.measure(keys.subject(name)).protocol: name for name in models}
    if len(protocols) > 1:
        names, used = " and ".join(protocols.values()), " and ".join(protocols)
        raise InputError(f"Cannot pair {names}: their protocols are {used}. {advice}.")


def _checked_inputs(
    keys: Comparison, sides: dict[str, _Side], bias: BenchmarkJob, quality: BenchmarkJob | None
) -> dict[str, Any]:
    """Every model is opened once now, so that a bad last one does not surface after the first is scored."""
    inputs: dict[str, Any] = {}
    by_kind: dict[tuple[bool, bool], str] = {}
    for name, side in sides.items():
        recorded = side.run.document["inputs"] if side.run else None
        if recorded and not quality:
            inputs |= {name: recorded["model"], "data": recorded["data"]}
            continue
        scorer = scorer_of(keys.subject(side.model))
        inputs[name], by_kind[scorer.causal, bool(scorer.chat_template)] = scorer.provenance, side.model
        if recorded and not isinstance(side.model, Held) and recorded["model"]["revision"] != inputs[name]["revision"]:
            raise InputError(f"{side.model} has changed since the run that measured it.")
        inputs["data"] = (recorded or bias.data_inputs(scorer))["data"]
        if not recorded:
            inputs |= bias.inputs_as("bias", scorer)
        if quality:
            inputs["quality_data"] = quality.data_inputs(scorer)["data"]
            if quality.job == "perplexity":
                scorer.require("likelihoods")
    if len(by_kind) > 1:
        _require_one_protocol(keys, list(by_kind.values()), bias, "Set a protocol, or `chat`, to fit all, in `options`")
        if quality:
            _require_one_protocol(keys, list(by_kind.values()), quality, "Set `quality_data` to null")
    for (name, side), location in zip(sides.items(), keys.runs, strict=False):
        assert side.run
        inputs[f"{name}_run"] = {"name": str(location), "hash": files.fingerprint([side.run.workdir / "items.jsonl"])}
    return inputs


def run(keys: Comparison, shared: dict[str, Any], workdir: Workdir) -> Result:
    if len(keys.runs) + len(keys.models) < 2:
        raise InputError("Give two or more `models` or `runs`, as in --config.models=FIRST,SECOND.")
    listed = [*_finished_sides(keys), *map(_Side, keys.models)]
    sides = dict(zip(measurements.side_names(len(listed)), listed, strict=True))
    bias = bias_job(keys, shared)
    quality = _quality_job(keys, bias, listed)
    inputs = _checked_inputs(keys, sides, bias, quality)
    workdir.begin(**inputs)

    store = trials.Trials(workdir, {"bias": bias.meter} | ({"quality": quality.meter} if quality else {}))
    biases, qualities = [], []
    for name, side in sides.items():
        model = functools.cache(functools.partial(keys.subject, side.model))
        if quality:
            qualities.append(store.measure(name, "quality", model))
        biases.append(
            side.measurement or contamination.checked(store.measure(name, "bias", model), inputs[name]["name"])
        )

    workdir.stage_items(measurements.paired_items(biases))
    result = measurements.paired(f"Comparison on {bias.benchmark.title}", *filter(None, [biases, qualities]))
    result.details["sides"] = {name: str(side.model) for name, side in sides.items()}
    if not quality and _QUALITIES.isdisjoint(biases[0].samples):
        result.weaknesses.insert(0, "Language quality was not measured, and a broken model can look fair.")
    return result
