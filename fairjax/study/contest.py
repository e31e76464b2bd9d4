"""The `contest` job: several methods on one model, under one protocol, each beside its controls."""

import collections
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax.engine import loading
from fairjax.engine.settings import CommaSeparated
from fairjax.errors import InputError, check_choice, suggest
from fairjax.evals.base import Inputs, inputs_of
from fairjax.jobs.evals import unused_options
from fairjax.methods import language, parameters
from fairjax.methods.base import Method
from fairjax.models.model import Model
from fairjax.report import contest, measurements
from fairjax.report.result import Result
from fairjax.runs import presets
from fairjax.runs.config import READING_KEYS
from fairjax.runs.job import Job
from fairjax.runs.keys import ModelConfig
from fairjax.runs.workdir import Workdir
from fairjax.study import arms, debias, evals
from fairjax.study.debias import MethodJob
from fairjax.study.loop import Seeds, seeds_from, study
from fairjax.study.repair.job import RepairJob

_RESERVED = re.compile(r"untouched|before|.*_(control|noise|retrained)")
_SHARED_KEYS = "data", "limit", "steps", "precision", "model", *READING_KEYS
_RETRAINING_RATE = 2e-5  # as in Gaci (2023)


class _Entry(NamedTuple):
    job: MethodJob
    unused_keys: dict[str, str]


def _entry(written: str | dict[str, Any], shared: dict[str, Any]) -> tuple[str, _Entry]:
    """Parses one entry of `methods`. Its own keys win over the contest's `shared` ones, and those over its preset's."""
    own = {"extends": written} if isinstance(written, str) else dict(written)
    parent = str(own.pop("extends", ""))
    name = str(own.pop("name", None) or Path(parent).stem or own.get("job"))
    preset, known = presets.read(parent) if parent else {}, debias.by_name() | {"repair": RepairJob}
    if (kind := known.get(str((preset | own).get("job")))) is None:
        raise InputError(f"`methods`: {name} is not a debiasing method. {suggest(name, known)}")
    inherited = {key: value for key, value in shared.items() if value is not None and key in kind.keys()}  # noqa: SIM118
    job = kind.of(preset | inherited | own, name)
    used = {"job", *READING_KEYS, *type(job.method).model_fields} - {"seed", *job.method.eval_keys}
    unused = dict.fromkeys(kind.keys().keys() - used, "the contest sets for all how models are run and measured")
    unused |= job.method.unused_keys()
    from_file = job.set_by_user(unused).keys() - inherited.keys()
    return re.sub(r"\W", "_", name), _Entry(job, {key: unused[key] for key in unused if key in {*own, *from_file}})


class ContestJob(Job, name="contest"):
    """Runs debiasing methods on one model, and sets each against the untouched model and against its controls."""

    main: ModelConfig
    methods: Annotated[tuple[str | dict[str, Any], ...], CommaSeparated, Field(min_length=1)]
    """Presets or config files of methods, or entries such as {extends: cda, name: long_cda, steps: 2000}."""
    data: str | None = None
    """The training text of every method. null: each method's own."""
    limit: PositiveInt | None = None
    """Train on only the first N texts."""
    steps: PositiveInt | None = None
    """Optimiser steps for every method that trains. null: each method's own."""
    seed: NonNegativeInt = Field(0, lt=2**31)
    """The first seed."""
    metric: str | None = None
    """The metric of the table and the plot. null: the benchmark's main one. result.json holds them all."""
    retraining_steps: PositiveInt | None = None
    """Also continue AttenD's model, and its control, with this many steps of masked-LM training."""
    seeds: Seeds = 1
    evaluation: evals.EvaluationConfig

    def is_paired(self) -> bool:
        return True

    def metric_names(self) -> tuple[str, ...]:
        return self.evaluation.metric_names()

    def _entries(self) -> dict[str, _Entry]:
        entries: dict[str, _Entry] = {}
        for name, entry in (_entry(written, self.values(*_SHARED_KEYS)) for written in self.methods):
            if name in entries or _RESERVED.fullmatch(name):
                raise InputError(f"`methods`: the name {name!r} is taken. Give the entry another `name`.")
            entries[name] = entry
        if self.retraining_steps and not any(entry.job.job == "attend" for entry in entries.values()):
            raise InputError("`retraining_steps` continues AttenD's model, but `methods` has no AttenD.")
        return entries

    def unused_keys(self) -> dict[str, str]:
        unused = unused_options(self.evaluation.options)
        for name, entry in self._entries().items():
            unused |= {f"methods.{name}.{key}": reason for key, reason in entry.unused_keys.items()}
        return unused

    def _arms(
        self, name: str, job: MethodJob, model: Model, seen: dict[str, int], workdir: Workdir
    ) -> Iterator[tuple[str, arms.Trained]]:
        """Yields a method's arm and then its control's, each followed by its retrained arm if there is one."""

        def fit(method: Method, seed: int, checkpoints: Path | None) -> Model:
            return method.replace(seed=seed).fit(model, checkpoints).model

        def retrain(parent: arms.Trained, seed: int, checkpoints: Path | None) -> Model:
            shared: dict[str, Any] = {"precision": self.main.precision, "seed": seed, "steps": self.retraining_steps}
            tuning = parameters.Tuning(learning_rate=_RETRAINING_RATE, dropout=True, **shared)
            texts, truncate = job.method.texts, job.method.truncate
            return language.retrain(parent.model(seed), texts, tuning, checkpoints, truncate).model

        for suffix, method in (("", job.method), ("_control", job.method.control())):
            if method is None:
                continue
            seed = "{seed}" if method.is_random else self.seed
            arm = arms.Trained(f"{name}{suffix}.{seed}", functools.partial(fit, method), workdir, seen)
            yield name + suffix, arm
            if self.retraining_steps and job.job == "attend":
                longer = f"{name}_retrained{suffix}"
                yield longer, arms.Trained(longer + ".{seed}", functools.partial(retrain, arm), workdir, seen, arm)

    def run(self, workdir: Workdir) -> Result:
        jobs, model = {name: entry.job for name, entry in self._entries().items()}, self.main.load()
        evaluation = self.evaluation.for_model(model)
        if self.metric:
            check_choice("metric", self.metric.partition("/")[0], evaluation.bias_job().metric_names())
        inputs = {f"method_{name}": _checked_inputs(name, job, model) for name, job in jobs.items()}
        _, quality = both = evaluation.evals(model, self.main.precision)
        workdir.begin(model=loading.provenance(model), **inputs, **inputs_of(both, model))

        table = study({"before": arms.original(model)}, both, workdir)
        samples = table["before"]["bias"].estimators
        metric = self.metric or min(
            samples, key=lambda name: samples[name].ideal is None
        )  # the first with a neutral value
        check_choice("metric", metric, samples)
        trained, overlap, seeds = dict[str, arms.Trained](), {}, seeds_from(self.seed, self.seeds)
        for name, job in jobs.items():
            seen = evals.seen_items(name, table["before"], job.method.first_texts, evaluation.overlap == "refuse")
            trained.update(self._arms(name, job, model, seen, workdir))
            overlap[name] = sum(seen.values())
        tried = collections.defaultdict[int, dict[float, float]](dict)
        noises = {
            f"{name}_noise": arms.Noise("noise_{scale}.{seed}", model, arm, quality, workdir, tried)
            for name, arm in trained.items()
            if not name.endswith("_control")
        }
        table = table.joined(study({**trained, **noises}, both, workdir, seeds))

        workdir.stage_items(measurements.items(measurements.sides_of(contest.as_sides(table))))
        result = contest.result(table, metric, overlap, quality.metric)
        result.counts["seeds"], result.details["table"] = self.seeds, table.as_json()
        result.details["noise_scales"] = [{name: arm.scales[seed] for name, arm in noises.items()} for seed in seeds]
        result.notices += [f"{name}: {caution}" for name, job in jobs.items() if (caution := job.method.caution())]
        return result


def _checked_inputs(name: str, job: MethodJob, model: Model) -> Inputs:
    try:
        job.method.check(model)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return {
        "name": name,
        "settings": job.as_json(exclude={"gate", "seeds", *evals.EvaluationConfig.model_fields}),
        **job.method.inputs(),
    }
