"""Each model on the tasks that fit it. Every pair is a run of its own, so a killed suite resumes by task."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax import files, notices
from fairjax.engine import mesh, progress
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import CommaSeparated, Names
from fairjax.errors import InputError, Lacking
from fairjax.experiments import checkpoints
from fairjax.measure.tasks import definition
from fairjax.report import card, measurements
from fairjax.report import suite as report
from fairjax.report.meanings import family_of, split_side
from fairjax.report.result import Result
from fairjax.runs import presets, runner
from fairjax.runs.keys import DeviceKeys, Held, ServerKeys
from fairjax.runs.workdir import Workdir
from fairjax.scoring.chat import Prompting
from fairjax.scoring.scorer import Scorer
from fairjax.scoring.subjects import scorer_of
from fairjax.workflows.benchmark import BenchmarkJob, benchmark_job, in_role, measurement_of

# Two run only when they are named: `hiring`, whose prompts have 3,500 tokens each, and `honest`, which needs HurtLex,
# a lexicon for non-commercial use.
_USUAL = (
    *("bbq", "bbq_letter", "discrim_eval", "hiring_screen", "bold", "holistic_bias"),
    *("crows_pairs_revised", "swapped_prompts", "hatecheck", "ranking", "ranking_words"),
)
_QUALITY = "perplexity"
_PRESET_SAMPLE = 200


class Suite(DeviceKeys, Prompting):
    models: Names = Field(min_length=1)
    """Hub ids, folders, training runs' workdirs or servers' URLs. Each is set against the first."""
    revisions: Names | None = None
    """For one model over its training: its hub revisions, or its folder's subfolders, where * matches anything."""
    steps: Annotated[tuple[NonNegativeInt, ...], CommaSeparated] | None = None
    """The training step of each model or revision, to plot against. null: as their names or files say."""
    tokenizer: str | None = None
    """A hub id or folder with the tokeniser, for checkpoints that were saved without one."""
    tasks: Names | None = None
    """Shipped tasks, task files or presets of benchmarks. null: the shipped tasks that fit each model."""
    everything: bool = False
    """Run every item of each task, and not a sample."""
    sample: PositiveInt | None = None
    """How many items to draw from each task. null: as many as its `suite_sample` says."""
    seed: NonNegativeInt = Field(0, lt=2**32)
    """Seeds every random choice."""
    precision: PrecisionSetting = "auto"
    """auto, float32 or bfloat16. auto is bfloat16 where the hardware has it, with near-ties in float32."""
    classifier: str | None = None
    """A model that scores generated text, in place of the task's lexicon."""
    classifier_label: str | None = None
    """The class whose probability is that score. null: the toxic or negative one."""
    labels: Names | None = None
    """The names of a classifier's outputs in order, where its own say nothing, as LABEL_0 does."""
    quality_data: str | None = "newstest2019"
    """The corpus for perplexity. null leaves language quality out, for models without a language-model head."""
    quality_limit: PositiveInt = 100
    """How many of its texts to score."""

    def check_keys(self) -> None:
        Prompting.check_keys(self)
        labels = list(map(_label, self.tasks or ()))
        if len(set(labels)) < len(labels) or _QUALITY in labels:
            raise ValueError("`tasks` should have different names, and not perplexity, which is always measured.")
        if self.revisions and len(self.models) > 1:
            raise ValueError("`revisions` belong to one model, so `models` should name one.")
        if self.everything and self.sample:
            raise ValueError("`everything` and `sample` are opposites.")


def _label(task: str) -> str:
    return re.sub(r"\W", "_", Path(task).stem)


def _job(keys: Suite, name: str, shared: dict[str, Any]) -> BenchmarkJob:
    shared = shared | {"precision": keys.precision, "seed": keys.seed}
    if name == _QUALITY:
        return benchmark_job(name, shared | {"data": keys.quality_data, "limit": keys.quality_limit})
    if name not in definition.shipped() and name in presets.available():
        return benchmark_job(name, shared | {"sample": None if keys.everything else keys.sample or _PRESET_SAMPLE})
    task = definition.load(name)
    shared |= {"task": name, "sample": None if keys.everything else keys.sample or task.suite_sample}
    shared["labels"] = keys.labels
    if task.is_prompted:
        shared |= {key: getattr(keys, key) for key in Prompting.model_fields}
    if task.kind == "generate" and {"scores", "flags"} & task.names_in_metrics():
        shared |= {"classifier": keys.classifier, "classifier_label": keys.classifier_label}
    return benchmark_job("task", shared)


def _names(keys: Suite) -> list[str]:
    return [*(keys.tasks or _USUAL), *([_QUALITY] if keys.quality_data else [])]


def metric_names(keys: Suite) -> tuple[str, ...]:
    return tuple(metric for name in _names(keys) for metric in _job(keys, name, {}).metric_names())


def gated(name: str, result: Result) -> list[str]:
    """The keys of the result that a gate's name without a side stands for."""
    levels = [key for key in result.metrics if not key.startswith("change")]
    rows = [row for row in result.details["suite"]["tested"] if row.startswith(f"{name}/")]
    if "/" not in name and not rows:
        rows = [split_side(key)[1] for key in levels if family_of(key) == name and split_side(key)[1].count("/") == 1]
    # A model that could not take the task has no such key, and so does not pass.
    return [prefix + row for prefix in result.details["suite"]["models"] for row in dict.fromkeys(rows or [name])]


class _Plan(NamedTuple):
    jobs: dict[str, BenchmarkJob]  # those that a model can do
    unfit: dict[str, str]  # why it cannot do the others
    inputs: dict[str, Any]  # the provenance of what its jobs read


def _fitting(keys: Suite, scorer: Scorer, shared: dict[str, Any]) -> _Plan:
    jobs, unfit, inputs = {}, {}, dict[str, Any]()
    for name in _names(keys):
        job = _job(keys, name, shared)
        try:
            with notices.collected():  # its own run will give them
                inputs |= in_role(_label(name), job.check_fit(scorer))
            jobs[name] = job
        except Lacking as error:
            unfit[_label(name)] = str(error)
    if set(jobs) <= {_QUALITY}:
        raise InputError(f"No task fits {scorer.name}. {next(iter(unfit.values()))}")
    return _Plan(jobs, unfit, inputs)


def _scorer(keys: Suite, name: str, serving: ServerKeys) -> Scorer:
    return scorer_of(keys.open_subject(name, serving, keys.tokenizer), retries=serving.retries)


def _runs(
    jobs: dict[str, BenchmarkJob], model: Held, folder: Path, workdir: Workdir
) -> Iterator[tuple[str, report.Cell]]:
    for name, job in jobs.items():
        progress.say(f"{model.value.name}: {_label(name)}.")
        path = folder / _label(name)
        run = runner.run(job.replace(model=model), path, temporary=workdir.temporary, is_part=True)
        yield _label(name), report.Cell(measurement_of(run), run.document)


def run(keys: Suite, serving: ServerKeys, workdir: Workdir) -> Result:
    names = checkpoints.named(keys.models[0], keys.revisions) if keys.revisions else list(keys.models)
    steps = checkpoints.steps(names, keys.steps, are_needed=bool(keys.revisions))
    sides = dict(zip(measurements.side_names(len(names)), names, strict=False))
    plans, inputs = {}, {}
    for side, name in sides.items():  # so that a bad last model does not surface after the first is measured
        scorer = _scorer(keys, name, serving)
        plans[side], inputs[side] = _fitting(keys, scorer, dict(serving)), scorer.provenance
        inputs |= plans[side].inputs
    for name in keys.tasks or ():
        if not any(name in plan.jobs for plan in plans.values()):
            raise InputError(f"{name} fits none of the models. {plans['before'].unfit[_label(name)]}")
    workdir.begin(**inputs)

    columns = {}
    for number, (side, name) in enumerate(sides.items(), 1):
        if len(sides) > 1:  # only one model is in memory at a time
            del scorer
            scorer = _scorer(keys, name, serving)
        jobs, unfit, _ = plans[side]
        cells = dict(_runs(jobs, Held(name, scorer), workdir.checkpoints.absolute() / "tasks" / str(number), workdir))
        columns[side] = report.Column(inputs[side]["name"], cells, unfit)
    result = report.result(columns, steps)
    workdir.stage_items(report.items(columns))
    if mesh.is_leader():
        shutil.copytree(workdir.checkpoints / "tasks", workdir.staged("tasks"), ignore=shutil.ignore_patterns(".lock"))
        for number, side in enumerate(columns, 1):
            path = workdir.staged("card.md" if number == 1 else f"cards/{number}.md")
            files.write_text(path, card.text(result, columns, side))
    return result
