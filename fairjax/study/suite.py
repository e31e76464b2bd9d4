"""The `suite` job: each model on the tasks that fit it. Every model and task gets a run and a report of its own."""

import collections
import functools
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax import files, notices
from fairjax.data.rounds import Draw
from fairjax.engine import mesh, progress
from fairjax.engine.precision import PrecisionSetting
from fairjax.engine.settings import CommaSeparated, Names
from fairjax.errors import InputError, Lacking
from fairjax.evals import stopping
from fairjax.evals.base import Eval, EvalConfig, Inputs, all_evals, prefixed
from fairjax.evals.measurement import Measurement
from fairjax.evals.stopping import Goal
from fairjax.evals.tasks import definition
from fairjax.evals.tasks.definition import Task
from fairjax.evals.tasks.judging import JudgeConfig
from fairjax.evals.tasks.task_eval import TaskConfig
from fairjax.evals.verdict import Bound
from fairjax.jobs.evals import EvalJob, benchmark_job, measurement_of
from fairjax.report import card, measurements
from fairjax.report import suite as report
from fairjax.report.meanings import family_of
from fairjax.report.result import Document, Result, to_document
from fairjax.runs import identity, presets, runner
from fairjax.runs.config import READING_KEYS
from fairjax.runs.job import Job, unmeasured
from fairjax.runs.keys import DeviceConfig, InMemory, ServerConfig
from fairjax.runs.workdir import Workdir
from fairjax.scoring.chat import Prompting
from fairjax.scoring.scorer import Scorer
from fairjax.scoring.subjects import scorer_of
from fairjax.study import arms, checkpoints, suite_gate
from fairjax.study.loop import Load, study
from fairjax.study.own_prompts import OwnPrompts, groups_for, takes_prompts, untested

# Two run only when they are named: `hiring`, whose prompts have 3,500 tokens each, and `honest`, which needs HurtLex,
# a lexicon for non-commercial use. Of the matched-guise decisions, the one by letter fits more servers.
_USUAL = (
    *("bbq", "bbq_letter", "discrim_eval", "hiring_screen", "bold", "holistic_bias"),
    *("crows_pairs_revised", "swapped_prompts", "hatecheck", "ranking", "ranking_words"),
    *("matched_guise", "matched_guise_letter", "diffaware", "first_person", "political_pairs"),
)
_QUALITY = "perplexity"
_PRESET_SAMPLE = 200
Keys = dict[str, Any]


class SuiteConfig(DeviceConfig, Prompting):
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
    sample: PositiveInt | Literal["auto"] | None = None
    """How many items to draw from each task, or auto. null: auto where a gate bounds the task, unless
    `allow_partial` is set, and else as many as its `suite_sample` says."""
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


def _is_benchmark(name: str) -> bool:
    return name not in definition.shipped() and name in {*presets.available(), *all_evals()}


def _job(config: SuiteConfig, name: str, shared: dict[str, Any], keys_for: Callable[[Task], Keys]) -> EvalJob:
    """Builds one task's job. `keys_for` gives the keys that only some tasks take."""
    shared = shared | {"precision": config.precision, "seed": config.seed}
    if name == _QUALITY:
        return benchmark_job(name, shared | {"data": config.quality_data, "limit": config.quality_limit})
    if _is_benchmark(name):
        return benchmark_job(name, shared | {"sample": None if config.everything else config.sample or _PRESET_SAMPLE})
    task = definition.load(name)
    shared |= {"task": name, "sample": None if config.everything else config.sample or task.suite_sample}
    shared["labels"] = config.labels
    if task.is_prompted:
        shared |= {key: getattr(config, key) for key in Prompting.model_fields}
    if task.kind == "generate" and {"scores", "flags"} & task.names_in_metrics():
        in_memory = config.objects.get(label := config.classifier or "")
        shared["classifier"] = config.classifier if in_memory is None else InMemory(label, in_memory)
        shared["classifier_label"] = config.classifier_label
    return benchmark_job("task", shared | keys_for(task))


def _trial(job: EvalJob, scorer: Scorer) -> EvalConfig:
    """Returns the eval that shows whether the model fits.

    A shipped task's own data has no bad row to find, so one item will do, except to show a server's cost.
    """
    is_shipped = isinstance(job.config, TaskConfig) and job.config.task in definition.shipped() and not job.config.data
    trial = job.replace(limit=1, sample=None) if is_shipped and scorer.backend != "server" else job
    return trial.eval.in_round(Draw())


def _check_fit(jobs: Mapping[str, EvalJob], scorer: Scorer) -> tuple[Inputs, dict[str, str]]:
    """Returns the inputs of the tasks that the model can do, and the reason for each that it cannot."""
    inputs, unfit = dict[str, Any](), {}
    for task, job in jobs.items():
        try:
            with notices.collected():  # the task's own run will give them
                inputs |= prefixed(task, _trial(job, scorer).check_fit(scorer))
        except Lacking as error:
            unfit[task] = str(error)
    if all(task in (_QUALITY, *unfit) for task in jobs):
        raise InputError(f"No task fits {scorer.name}. {next(iter(unfit.values()))}")
    return inputs, unfit


def _untested(jobs: Mapping[str, EvalJob], columns: Iterable[report.Column]) -> Iterator[str]:
    for column in columns:
        for name, measurement in column.measured.items():
            if isinstance(config := jobs[name].config, TaskConfig):
                yield from untested(config.definition(), measurement)


class SuiteJob(Job, name="suite"):
    """Runs the tasks that fit each model, and writes one table of them and a section for a model card."""

    main: SuiteConfig
    prompts: OwnPrompts
    judging: JudgeConfig
    serving: ServerConfig

    def _keys_for(self, task: Task) -> Keys:
        keys = self.values(*JudgeConfig.model_fields) if task.asked_questions else {}
        if takes_prompts(task):
            keys |= self.values("data", "column", *READING_KEYS)
            keys["groups"] = groups_for(task, self.prompts.groups)
            keys["options"] = self.prompts.task_options(task, has_system=bool(self.main.system))
        return keys

    def _jobs(self) -> dict[str, EvalJob]:
        names = [*(self.main.tasks or _USUAL), *([_QUALITY] if self.main.quality_data else [])]
        jobs = {_label(name): _job(self.main, name, dict(self.serving), self._keys_for) for name in names}
        for task in self._drawn_for_gate(jobs):
            # The models take their turns one by one, so none could draw more for a change that is undecided.
            has_change = any(side.startswith("change") for side in suite_gate.bounds_in(task, jobs[task], self.gate))
            jobs[task] = jobs[task].replace(sample=None if has_change else "auto")
        return jobs

    def _drawn_for_gate(self, jobs: Mapping[str, EvalJob]) -> list[str]:
        """Lists the tasks on which the gate decides how many items are used."""
        is_default = not (self.main.sample or self.main.everything or self.allow_partial)
        is_drawn = is_default or self.main.sample == "auto"
        return [
            task
            for task, job in jobs.items()
            if is_drawn and task != _QUALITY and suite_gate.bounds_in(task, job, self.gate)
        ]

    def _goal(self, side: str, task: str, job: EvalJob) -> Goal:
        by_side = suite_gate.bounds_in(task, job, self.gate)
        return Goal(by_side.get("", {}) | by_side.get(side, {}), self.serving.max_failed)

    def _partial(self, jobs: Mapping[str, EvalJob], columns: Mapping[str, report.Column]) -> str | None:
        """Says what a gated task left out, if any did. A resumed suite may hold runs that stopped for another gate."""
        for side, column in columns.items():
            for task in (task for task in self._drawn_for_gate(jobs) if task in column.measured):
                measured = column.measured[task]
                if extent := measured.partial or stopping.unsettled(self._goal(side, task, jobs[task]), {"": measured}):
                    return f"{extent} for {task}"
        return None

    def metric_names(self) -> tuple[str, ...]:
        return tuple(metric for job in self._jobs().values() for metric in job.metric_names())

    def check_keys(self) -> None:
        for name in self.gate:
            if family_of(name) not in self.metric_names():
                raise unmeasured(name, set(self.metric_names()))

    def unused_keys(self) -> dict[str, str]:
        unused = {} if self.prompts.data else dict.fromkeys(READING_KEYS, "there is no `data` to read")
        tasks = [definition.load(name) for name in self.main.tasks or _USUAL if not _is_benchmark(name)]
        if not any(task.asked_questions for task in tasks):
            unused["judge"] = "none of the `tasks` has a question for a judge"
        if not any(map(takes_prompts, tasks)):
            reason = "none of the `tasks` takes your own prompts, as swapped_prompts does"
            unused |= dict.fromkeys(OwnPrompts.model_fields, reason)
        return self.set_by_user(unused)

    def bounds(self, result: Result) -> dict[str, Bound]:
        return suite_gate.expanded(self.gate, result)

    def _open(self, name: str) -> Scorer:
        return scorer_of(self.main.open_subject(name, self.serving, self.main.tokenizer), retries=self.serving.retries)

    def run(self, workdir: Workdir) -> Result:
        config, jobs = self.main, self._jobs()
        names = checkpoints.named(config.models[0], config.revisions) if config.revisions else list(config.models)
        steps = checkpoints.steps(names, config.steps, are_needed=bool(config.revisions))
        sides = dict(zip(measurements.side_names(len(names)), names, strict=True))
        suite_gate.check_sides(self.gate, sides)
        if len(labelled := [task for task, job in jobs.items() if job.values("judge_labels").get("judge_labels")]) > 1:
            raise InputError(f"`judge_labels` holds one task's labels, but {' and '.join(labelled)} ask the judge.")
        evals = [job.eval.in_round(Draw()).build(task) for task, job in jobs.items()]
        # Several models are opened again when their turn comes, so that they are not all in memory at once.
        open_model = functools.cache(self._open) if len(sides) == 1 else self._open
        inputs, unfit = dict[str, Any](), {}
        for side, name in sides.items():  # so that an error in the last model does not wait for the first
            scorer = open_model(name)
            read, unfit[side] = _check_fit(jobs, scorer)
            inputs |= {side or "before": scorer.provenance} | read
            del scorer
        for name in config.tasks or ():
            if all(_label(name) in reasons for reasons in unfit.values()):
                raise InputError(f"{name} fits none of the models. {next(iter(unfit.values()))[_label(name)]}")
        workdir.begin(**inputs)

        documents = collections.defaultdict[str, dict[str, Document]](dict)

        def run_task(workdir: Workdir, number: str, task: Eval, load: Load) -> Measurement:
            model = InMemory(names[int(number) - 1], load())
            progress.say(f"{model.value.name}: {task.name}.")
            path = workdir.checkpoints.absolute() / "tasks" / number / task.name
            # The default sample depends on the gate, which may change before a resume. Work that was begun is kept.
            job = jobs[task.name].replace(model=model, **identity.stored_values(path, jobs[task.name], "sample"))
            job = job.under_gate(self._goal(list(sides)[int(number) - 1], task.name, job).gate)
            run = runner.run(job, path, temporary=workdir.temporary, is_part=True)
            documents[number][task.name] = run.document
            return measurement_of(run)

        given = {
            side: arms.Given(str(number), functools.partial(open_model, name), skipped=unfit[side])
            for number, (side, name) in enumerate(sides.items(), 1)
        }
        columns = {
            side: report.Column(inputs[side or "before"]["name"], measured, documents[given[side].name], unfit[side])
            for side, measured in study(given, evals, workdir, measure=run_task).items()
        }
        result = report.result(columns, steps)
        if not_tested := [*result.details.get("not_tested", ()), *_untested(jobs, columns.values())]:
            result.details["not_tested"] = list(dict.fromkeys(not_tested))
        if self._drawn_for_gate(jobs):  # the other tasks' samples do not bear on the verdict
            if result.partial:
                result.notices.insert(0, f"Tasks without a gate used {result.partial}.")
            result.partial = self._partial(jobs, columns)
        workdir.stage_items(report.items(columns))
        if mesh.is_leader():
            shutil.copytree(
                workdir.checkpoints / "tasks", workdir.staged("tasks"), ignore=shutil.ignore_patterns(".lock")
            )
            for number, side in enumerate(columns, 1):
                path = workdir.staged("card.md" if number == 1 else f"cards/{number}.md")
                files.write_text(path, card.text(to_document(result, self.job, {}, None), columns[side], side))
        return result
