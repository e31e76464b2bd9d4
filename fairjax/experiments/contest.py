"""Several methods on one model, under one protocol, each beside its controls."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveInt

from fairjax.debias import language, method, noise, parameters
from fairjax.engine import loading, progress
from fairjax.engine.settings import CommaSeparated
from fairjax.errors import InputError, check_choice
from fairjax.measure.measurement import Measurement
from fairjax.models.model import Model
from fairjax.report import contest
from fairjax.report.result import Result
from fairjax.runs import catalogue, presets, trials
from fairjax.runs.keys import ModelKeys
from fairjax.runs.trials import Measured, Trials
from fairjax.runs.workdir import Workdir
from fairjax.workflows.debiasing import MethodJob
from fairjax.workflows.evaluation import Evaluation, with_overlap

_RESERVED = re.compile(r"untouched|.*_(control|noise|retrained)")
_RETRAINING_RATE = 2e-5  # that of Gaci (2023)


class Contest(ModelKeys):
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


class _Entry(NamedTuple):
    """One model to measure. It is made on first use, which a resumed contest may never reach."""

    name: str
    model: Callable[[], Model]


def _entrant(entry: str | dict[str, Any], shared: dict[str, Any]) -> tuple[str, MethodJob]:
    given = {"extends": entry} if isinstance(entry, str) else dict(entry)
    parent = str(given.pop("extends", ""))
    name = str(given.pop("name", None) or Path(parent).stem or given.get("job"))
    preset = presets.read(parent) if parent else {}
    kind = catalogue.job_class(preset | given, name)
    if not issubclass(kind, MethodJob):
        raise InputError(f"`methods`: {name} is not a debiasing method.")
    if ignored := given.keys() & {"model", "seed", "gate", *Evaluation.model_fields}:
        raise InputError(f"`methods`: {name} sets {', '.join(sorted(ignored))}, which the contest sets for all.")
    inherited = {key: value for key, value in shared.items() if value is not None and key in kind.keys()}  # noqa: SIM118
    return re.sub(r"\W", "_", name), kind.of(preset | inherited | given, name)


def entrants(keys: Contest, shared: dict[str, Any]) -> dict[str, MethodJob]:
    """`shared` holds the contest's keys that go to every method that has them."""
    jobs: dict[str, MethodJob] = {}
    for entry in keys.methods:
        name, job = _entrant(entry, shared)
        if name in jobs or _RESERVED.fullmatch(name):
            raise InputError(f"`methods`: the name {name!r} is taken. Give the entry another `name`.")
        jobs[name] = job
    if keys.retraining_steps and not any(job.job == "attend" for job in jobs.values()):
        raise InputError("`retraining_steps` continues AttenD's model, but `methods` has no AttenD.")
    return jobs


def _entries(keys: Contest, model: Model, store: Trials, name: str, job: MethodJob) -> Iterator[list[_Entry]]:
    """The method and then its control, each with the retrained model that continues it."""
    seed = job.corpus.seed

    def entry(name: str, fit: Callable[[Path | None], method.Debiased]) -> _Entry:
        def make() -> Model:
            progress.say(f"Running {name}, seed {seed}.")
            return fit(store.training_folder(f"{name}.{seed}")).model

        return _Entry(name, functools.cache(make))

    def retrain(first: _Entry, folder: Path | None) -> method.Debiased:
        shared: dict[str, Any] = {"precision": keys.precision, "seed": seed, "steps": keys.retraining_steps}
        settings = parameters.Tuning(learning_rate=_RETRAINING_RATE, dropout=True, **shared)
        return language.retrain(job.corpus.setup(first.model(), folder), settings)

    for suffix, version in (("", job), ("_control", job.control())):
        if version is not None:
            entries = [entry(name + suffix, functools.partial(version.fit, model))]
            if keys.retraining_steps and job.job == "attend":
                entries.append(entry(f"{name}_retrained{suffix}", functools.partial(retrain, entries[0])))
            yield entries


def _method_rows(
    keys: Contest, model: Model, store: Trials, jobs: dict[str, MethodJob], seed: int
) -> dict[str, Measured]:
    rows = {}
    for name, job in jobs.items():
        for entries in _entries(keys, model, store, name, job.replace(seed=seed)):
            for entry in entries:
                rows[entry.name] = store.measure_all(f"{entry.name}.{seed}", entry.model)
            for entry in entries:
                store.forget_training(f"{entry.name}.{seed}")
    return rows


def _noise_rows(
    model: Model, store: Trials, untouched: Measured, rows: dict[str, Measured], seed: int
) -> tuple[dict[str, Measured], dict[str, float]]:
    """For each method, random noise that does as much damage, and its scale."""

    def shaken(scale: float, role: str) -> Measurement:
        name = f"noise_{scale}.{seed}" if scale else "untouched"
        return store.measure(name, role, lambda: noise.with_noise(model, scale, seed))

    def damage_at(scale: float) -> float:
        return trials.damage(untouched["quality"], shaken(scale, "quality"))

    tried: dict[float, float] = {}
    scales = {
        f"{name}_noise": noise.matching_scale(damage_at, trials.damage(untouched["quality"], row["quality"]), tried)
        for name, row in rows.items()
        if not name.endswith("_control")
    }
    return {name: {role: shaken(scale, role) for role in untouched} for name, scale in scales.items()}, scales


def _checked_inputs(keys: Contest, evaluation: Evaluation, jobs: dict[str, MethodJob], model: Model) -> dict[str, Any]:
    inputs: dict[str, Any] = {"model": loading.provenance(model)}
    if keys.metric:
        check_choice("metric", keys.metric.partition("/")[0], evaluation.jobs()["bias"].metric_names())
    for name, job in jobs.items():
        try:
            job.check_all(model)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        settings = job.as_json(exclude={"gate", *Evaluation.model_fields})
        inputs[f"method_{name}"] = {"name": name, "settings": settings, **job.provenance()}
    return inputs | evaluation.provenance(model)


def run(keys: Contest, evaluation: Evaluation, shared: dict[str, Any], workdir: Workdir) -> Result:
    jobs, model = entrants(keys, shared), keys.load()
    evaluation = evaluation.fitted(model)
    inputs = _checked_inputs(keys, evaluation, jobs, model)
    meters, quality = evaluation.meters(model, keys.precision)
    workdir.begin(**inputs)

    store = Trials(workdir, meters)
    untouched = store.measure_all("untouched", lambda: model)
    metric = keys.metric or contest.main_metric(untouched["bias"])
    check_choice("metric", metric, untouched["bias"].samples)
    overlap = {name: evaluation.find_overlap(name, untouched, job.corpus.first_texts) for name, job in jobs.items()}
    by_seed, noise_scales = [], []
    for seed in range(keys.seed, keys.seed + evaluation.seeds):
        methods = _method_rows(keys, model, store, jobs, seed)
        noises, scales = _noise_rows(model, store, untouched, methods, seed)
        by_seed.append(methods | noises)
        noise_scales.append(scales)
    rows = {name: trials.over_seeds([of_seed[name] for of_seed in by_seed]) for name in by_seed[0]}
    for name, suffix in itertools.product(jobs, ("", "_control", "_retrained", "_retrained_control")):
        if name + suffix in rows:  # a control reads the same text, and noise reads none
            rows[name + suffix] = with_overlap(rows[name + suffix], overlap[name])

    workdir.stage_items(contest.items(untouched, rows))
    flagged = {name: sum(spoilt.items for spoilt in by_role.values()) for name, by_role in overlap.items()}
    result = contest.result(untouched, rows, metric, flagged, quality)
    result.counts["seeds"], result.details["noise_scales"] = evaluation.seeds, noise_scales
    result.notices += [spoilt.warning for by_role in overlap.values() for spoilt in by_role.values()]
    result.notices += [f"{name}: {caution}" for name, job in jobs.items() if (caution := job.caution(model))]
    return result
