"""The `curation_trial` job: score, curate, fine-tune, audit, and compare with the controls."""

import functools
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from fairjax.data import tasks
from fairjax.engine import progress
from fairjax.errors import InputError
from fairjax.jobs import config as configs
from fairjax.jobs import runner, trials
from fairjax.jobs.audit import AuditJob
from fairjax.jobs.base import READING_KEYS, DeviceKeys, provenance
from fairjax.jobs.biasmeter import MeteredJob
from fairjax.jobs.finetune import FineTuneJob
from fairjax.jobs.workdir import Workdir
from fairjax.measure import task_scores
from fairjax.measure.biasmeter import BiasMeter
from fairjax.models.model import Model
from fairjax.report import contest
from fairjax.report.result import Result

# A row named after another with _control is that row's control.
_MODES = {"remove": "remove", "remove_control": "random", "augment": "augment", "augment_control": "augment_all"}


class CurationTrialJob(MeteredJob, name="curation_trial"):
    """Fine-tunes on a training set as it is, curated, and under the controls, and audits every model."""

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

    @property
    def paired(self) -> bool:
        return True

    def metric_names(self) -> tuple[str, ...]:
        return *self._audit().metric_names(), *task_scores.METRICS

    def _stage(self, preset: str, own: dict[str, Any]) -> Any:
        return configs.stage(
            preset,
            self.model_dump(include={"model", "precision", "truncate", *DeviceKeys.model_fields, *READING_KEYS}),
            own,
        )

    def _audit(self) -> AuditJob:
        return self._stage("audit", {"groups": self.groups, "metrics": ["gap", "failure_rate"]} | self.audit)

    def _fine_tuning(self, data: str, limit: int | None, seed: int) -> FineTuneJob:
        own = {"steps": self.steps, "epochs": 1, "evaluation_limit": 2} | self.finetune  # the meters measure it
        return self._stage("finetune", own | {"data": data, "limit": limit, "seed": seed})

    def _trained(self, folder: Path, mode: str | None, seed: int) -> Model:
        progress.say(f"Training on {f'the data after {mode}' if mode else 'the data as it is'}, seed {seed}.")
        data, limit = self.data, self.limit
        if mode:
            keys = self.model_dump(include={*MeteredJob.model_fields, "theta"}, exclude={"job", "gate"})
            curate = self._stage("curate", keys | {"mode": mode, "seed": seed})
            runner.complete(curate, folder / "data")
            data, limit = str(curate.output(folder / "data" / "curated")), None
        runner.complete(self._fine_tuning(data, limit, seed), folder / "training")
        return self.load(folder / "training")

    def run(self, workdir: Workdir) -> Result:
        task: tasks.Task = self.records.task
        if len(task.source.paths) < 2 or not task.parts("dev"):
            raise InputError(f"{self.data} should be a task or a folder, with a train file and a dev file.")
        tuning, audit, inputs = self._fine_tuning(self.data, self.limit, self.seed), self._audit(), self.inputs()
        table = tuning.model_dump(include=set(task_scores.TaskKeys.model_fields) - {"labels"})
        quality = self._stage("evaluate", table | {"data": self.data, "limit": 2000})
        model = self.load_model()
        self.count_rows(BiasMeter(model, self))
        inputs["audit_data"] = audit.data_inputs(tuning.prepared(model).model)["data"]
        workdir.begin(model=provenance(model), **inputs)

        meters = {
            role: trials.Meter(job.benchmark, job.measure) for role, job in (("bias", audit), ("quality", quality))
        }
        store, rows = trials.Trials(workdir.checkpoints, meters), {}
        for name, mode in ({"uncurated": None} | _MODES).items():
            by_seed = []
            for seed in range(self.seed, self.seed + self.seeds):
                made = functools.cache(functools.partial(self._trained, store.folder / f"{name}.{seed}", mode, seed))
                by_seed.append(store.measure_all(f"{name}.{seed}", made))
                store.forget_training(f"{name}.{seed}")
            rows[name] = trials.over_seeds(by_seed)
        uncurated = rows.pop("uncurated")
        workdir.stage_items(contest.items(uncurated, rows))
        metrics = (next(iter(uncurated[role].samples)) for role in meters)
        result = contest.result(uncurated, rows, next(metrics), {}, quality=next(metrics))
        result.title, result.counts["seeds"] = "Curation trial", self.seeds
        result.notices.append("The control of remove is random removal, and that of augment is augmenting every row.")
        if self.seeds == 1:
            result.notices.append("With one seed, intervals leave out how much two trainings differ by chance.")
        return result
