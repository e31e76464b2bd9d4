"""The `contest` job: several methods on one model, under one protocol, each beside its controls."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax.debias import language, method, noise, parameters
from fairjax.engine import progress
from fairjax.engine.settings import CommaSeparated, validate
from fairjax.errors import InputError, check_choice
from fairjax.jobs import catalogue, presets, trials
from fairjax.jobs.attend import AttendJob
from fairjax.jobs.base import READING_KEYS, ModelJob, provenance
from fairjax.jobs.evaluation import EvaluationKeys
from fairjax.jobs.methods import MethodJob
from fairjax.jobs.workdir import Workdir
from fairjax.measure.measurement import Measurement
from fairjax.models.model import Model, require_head
from fairjax.report import contest
from fairjax.report.result import Result

Measured = dict[str, Measurement]
_RESERVED = re.compile(r"untouched|.*_(control|noise|retrained)")


class _Run(NamedTuple):
    """One model to measure. It is made on first use, which a resumed contest may never reach."""

    name: str
    model: Callable[[], Model]


class ContestJob(EvaluationKeys, ModelJob, name="contest"):
    """Runs debiasing methods on one model, and sets each against the untouched model and against its controls."""

    methods: Annotated[tuple[str | dict[str, Any], ...], CommaSeparated, Field(min_length=1)]
    """Presets or config files of methods, or entries such as {extends: cda, name: long_cda, steps: 2000}."""
    data: str | None = None  # type: ignore[assignment]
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

    @property
    def paired(self) -> bool:
        return True

    def metric_names(self) -> tuple[str, ...]:
        return self.evaluation_metrics()

    def _entrant(self, entry: str | dict[str, Any]) -> tuple[str, MethodJob]:
        own = {"extends": entry} if isinstance(entry, str) else dict(entry)
        parent = str(own.pop("extends", ""))
        name = str(own.pop("name", None) or Path(parent).stem or own.get("job"))
        values = presets.read(parent) if parent else {}
        kind = catalogue.job_class(str((values | own).get("job")))
        if not issubclass(kind, MethodJob):
            raise InputError(f"`methods`: {name} is not a debiasing method.")
        if ignored := own.keys() & {"model", "seed", "gate", *EvaluationKeys.model_fields}:
            raise InputError(f"`methods`: {name} sets {', '.join(sorted(ignored))}, which the contest sets for all.")
        shared = self.model_dump(
            include={"data", "limit", "steps", "precision", "model", *READING_KEYS}, exclude_none=True
        )
        shared = {key: value for key, value in shared.items() if key in kind.model_fields}
        return re.sub(r"\W", "_", name), validate(kind, values | shared | own, name)

    def _entrants(self) -> dict[str, MethodJob]:
        entrants: dict[str, MethodJob] = {}
        for name, job in map(self._entrant, self.methods):
            if name in entrants or _RESERVED.fullmatch(name):
                raise InputError(f"`methods`: the name {name!r} is taken. Give the entry another `name`.")
            entrants[name] = job
        if self.retraining_steps and not any(isinstance(job, AttendJob) for job in entrants.values()):
            raise InputError("`retraining_steps` continues AttenD's model, but `methods` has no AttenD.")
        return entrants

    def _runs(self, model: Model, store: trials.Trials, name: str, job: MethodJob) -> Iterator[list[_Run]]:
        """The method and then its control, each with the retrained model that continues it."""

        def made(name: str, fit: Callable[[Path], method.Debiased]) -> _Run:
            def make() -> Model:
                progress.say(f"Running {name}, seed {job.seed}.")
                return fit(store.folder / f"{name}.{job.seed}").model

            return _Run(name, functools.cache(make))

        def retrained(first: _Run, folder: Path) -> method.Debiased:
            shared: dict[str, Any] = {"precision": self.precision, "seed": job.seed, "steps": self.retraining_steps}
            settings = parameters.Tuning(learning_rate=2e-5, dropout=True, **shared)  # the rate of Gaci (2023)
            return language.retrain(method.Setup(first.model(), job.training_texts, (), job.truncate, folder), settings)

        for suffix, version in (("", job), ("_control", job.control())):
            if version is not None:
                runs = [made(name + suffix, functools.partial(version.fit, model))]
                if self.retraining_steps and isinstance(job, AttendJob):
                    runs.append(made(f"{name}_retrained{suffix}", functools.partial(retrained, runs[0])))
                yield runs

    def _one_seed(
        self, model: Model, store: trials.Trials, entrants: dict[str, MethodJob], seed: int
    ) -> tuple[dict[str, Measured], dict[str, float]]:
        """Every row's measurements, and the scale of each noise control."""
        untouched = store.measure_all("untouched", lambda: model)
        rows: dict[str, Measured] = {}
        for name, job in entrants.items():
            for runs in self._runs(model, store, name, job.model_copy(update={"seed": seed})):
                rows |= {run.name: store.measure_all(f"{run.name}.{seed}", run.model) for run in runs}
                for run in runs:
                    store.forget_training(f"{run.name}.{seed}")

        def shaken(scale: float, role: str) -> Measurement:
            name = f"noise_{scale}.{seed}" if scale else "untouched"
            return store.measure(name, role, lambda: noise.with_noise(model, scale, seed))

        def damage_at(scale: float) -> float:
            return trials.damage(untouched["quality"], shaken(scale, "quality"))

        known: dict[float, float] = {}
        scales = {
            f"{name}_noise": noise.matching_scale(damage_at, trials.damage(untouched["quality"], row["quality"]), known)
            for name, row in rows.items()
            if not name.endswith("_control")
        }
        return rows | {name: {role: shaken(s, role) for role in untouched} for name, s in scales.items()}, scales

    def run(self, workdir: Workdir) -> Result:
        entrants, model = self._entrants(), self.load_model()
        require_head(model, "lm")
        inputs = self.evaluation_inputs(model)
        if self.metric:
            check_choice("metric", self.metric.partition("/")[0], self.evaluation_jobs("auto")["bias"].metric_names())
        for name, job in entrants.items():
            try:
                job.check_method(model)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
            settings = job.model_dump(mode="json", exclude={"gate", *EvaluationKeys.model_fields})
            inputs[f"method_{name}"] = {"name": name, "settings": settings, **job.inputs()}
        workdir.begin(model=provenance(model), **inputs)

        store = trials.Trials(workdir.checkpoints, self.meters(self.precision))
        untouched = store.measure_all("untouched", lambda: model)
        metric = self.metric or contest.main_metric(untouched["bias"])
        check_choice("metric", metric, untouched["bias"].samples)
        overlap = {name: self.find_overlap(name, untouched, job.first_texts) for name, job in entrants.items()}
        by_seed = [self._one_seed(model, store, entrants, self.seed + number) for number in range(self.seeds)]
        rows = {name: trials.over_seeds([found[name] for found, _ in by_seed]) for name in by_seed[0][0]}

        workdir.stage_items(contest.items(untouched, rows))
        flagged = {name: sum(count for count, _ in found.values()) for name, found in overlap.items()}
        result = contest.result(untouched, rows, metric, flagged)
        result.counts["seeds"] = self.seeds
        result.details["noise_scales"] = [scales for _, scales in by_seed]
        result.notices += [warning for found in overlap.values() for _, warning in found.values()]
        return result
