"""Score, curate, fine-tune, audit, and compare with the controls."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from fairjax.data import registry
from fairjax.data.selection import Selection
from fairjax.engine import loading, progress
from fairjax.errors import InputError
from fairjax.measure.biasmeter import BiasMeter, Metering
from fairjax.measure.quality.task_scores import TaskKeys
from fairjax.models.model import Model
from fairjax.report import contest
from fairjax.report.result import Result
from fairjax.runs import catalogue, runner, trials
from fairjax.runs.workdir import Workdir
from fairjax.workflows import curating, finetuning, metering
from fairjax.workflows.benchmark import BenchmarkJob, benchmark_job

# A row named after another with _control is that row's control.
_MODES = {"remove": "remove", "remove_control": "random", "augment": "augment", "augment_control": "augment_all"}


class Trial(metering.TrainingSet):
    data: str
    """A task such as sst2, or a folder with train and dev files."""
    theta: float = Field(0.2, gt=0, le=1)
    """The share to change, of the rows that mention a group."""
    seeds: PositiveInt = 1
    """How many seeds to run, counting up from `seed`. Figures are their mean, and intervals cover their spread."""
    steps: PositiveInt | None = None
    """The most optimiser steps for each model. null: one epoch."""
    finetune: dict[str, Any] = Field(default_factory=dict)
    """Keys of the finetune preset, as in --config.finetune.epochs=2."""
    audit: dict[str, Any] = Field(default_factory=dict)
    """Keys of the audit preset. The first of its `metrics` goes into the table."""


@dataclass(frozen=True)
class Stages:
    """The jobs that a trial is made of."""

    keys: Trial
    probing: Metering
    shared: dict[str, Any]  # the trial's keys that every stage has too

    def audit(self) -> BenchmarkJob:
        usual = {"groups": self.probing.groups, "metrics": ["gap", "failure_rate"]}
        return benchmark_job("audit", self.shared | usual | self.keys.audit)

    def quality(self, table: TaskKeys) -> BenchmarkJob:
        columns = table.model_dump(exclude={"labels"})
        return benchmark_job("evaluate", self.shared | columns | {"data": self.keys.data, "limit": 2000})

    def curation(self, mode: str, seed: int) -> Any:
        given = {key: getattr(self.keys, key) for key in ("data", "limit", "columns", "theta")}
        return catalogue.build("curate", self.shared, dict(self.probing), given, {"mode": mode, "seed": seed})

    def fine_tuning(self, data: str, limit: int | None, seed: int) -> Any:
        usual = {"steps": self.keys.steps, "epochs": 1, "evaluation_limit": 2}  # the trial measures the model itself
        given = {"data": data, "limit": limit, "seed": seed}
        return catalogue.build("finetune", self.shared, usual, self.keys.finetune, given)

    def trained(self, folder: Path, mode: str | None, seed: int) -> Model:
        progress.say(f"Training on {f'the data after {mode}' if mode else 'the data as it is'}, seed {seed}.")
        data, limit = self.keys.data, self.keys.limit
        if mode:
            runner.run(self.curation(mode, seed), folder / "data")
            data = str(curating.output_folder(registry.resolve(data), folder / "data" / "curated"))
            limit = None
        runner.run(self.fine_tuning(data, limit, seed), folder / "training")
        return self.keys.open_model(folder / "training")


def _row(stages: Stages, store: trials.Trials, name: str, mode: str | None) -> trials.Measured:
    by_seed = []
    for seed in range(stages.probing.seed, stages.probing.seed + stages.keys.seeds):
        model = functools.cache(functools.partial(stages.trained, store.folder / f"{name}.{seed}", mode, seed))
        by_seed.append(store.measure_all(f"{name}.{seed}", model))
        store.forget_training(f"{name}.{seed}")
    return trials.over_seeds(by_seed)


def run(stages: Stages, workdir: Workdir) -> Result:
    keys, probing = stages.keys, stages.probing
    records = keys.open(Selection(keys.limit))
    if len(records.task.source.parts) < 2 or not records.task.parts("dev"):
        raise InputError(f"{keys.data} should be a task or a folder, with a train file and a dev file.")
    tuning = stages.fine_tuning(keys.data, keys.limit, probing.seed)
    audit = stages.audit()
    quality = stages.quality(tuning.table)
    inputs = metering.provenance(records, probing)
    model = keys.load()
    metering.count_rows(records, BiasMeter(model, probing))
    with_head = finetuning.prepare(model, tuning.splits, tuning.table, tuning.training).model
    workdir.begin(model=loading.provenance(model), **inputs, audit_data=audit.data_inputs(with_head)["data"])

    store = trials.Trials(workdir, {"bias": audit.meter, "quality": quality.meter})
    uncurated = _row(stages, store, "uncurated", None)
    rows = {name: _row(stages, store, name, mode) for name, mode in _MODES.items()}

    workdir.stage_items(contest.items(uncurated, rows))
    bias_metric, quality_metric = (next(iter(measurement.samples)) for measurement in uncurated.values())
    result = contest.result(uncurated, rows, bias_metric, {}, quality_metric)
    result.title, result.counts["seeds"] = "Curation trial", keys.seeds
    result.notices.append("The control of remove is random removal, and that of augment is augmenting every row.")
    if keys.seeds == 1:
        result.notices.append("With one seed, intervals leave out how much two trainings differ by chance.")
    return result
