"""The `curation_trial` job: curate a training set, fine-tune on it, and audit the model beside its controls."""

import functools
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from fairjax.data import registry
from fairjax.data.selection import Selection
from fairjax.engine import loading, progress
from fairjax.errors import InputError
from fairjax.evals.biasmeter import BiasMeter, Metering
from fairjax.evals.quality import task_scores
from fairjax.jobs import biasmeter, curate
from fairjax.jobs.evals import EvalJob, benchmark_job, unused_options
from fairjax.models.model import Model
from fairjax.report import contest, measurements
from fairjax.report.result import Result
from fairjax.runs import runner
from fairjax.runs.config import READING_KEYS
from fairjax.runs.job import Job
from fairjax.runs.keys import DeviceConfig
from fairjax.runs.workdir import Workdir
from fairjax.study import arms
from fairjax.study.finetune import FineTuneJob
from fairjax.study.loop import Seeds, seeds_from, study

# Each arm's mode of curation. NAME_control is the control of the arm NAME.
_MODES = {
    "uncurated": None,
    "remove": "remove",
    "remove_control": "random",
    "augment": "augment",
    "augment_control": "augment_all",
}


class CurationTrialJob(Job, name="curation_trial"):
    """Fine-tunes on a training set as it is, curated, and under the controls, and audits every model."""

    rows: biasmeter.TrainingSet
    data: str
    """A task such as sst2, or a folder with train and dev files."""
    theta: float = Field(0.2, gt=0, le=1)
    """The share to change, of the rows that mention a group."""
    seeds: Seeds = 1
    steps: PositiveInt | None = None
    """The most optimiser steps for each model. null: one epoch."""
    finetune: dict[str, Any] = Field(default_factory=dict)
    """Keys of the finetune preset, as in --finetune.epochs=2."""
    audit: dict[str, Any] = Field(default_factory=dict)
    """Keys of the audit preset. The first of its `metrics` goes into the table."""
    probing: Metering

    def is_paired(self) -> bool:
        return True

    def metric_names(self) -> tuple[str, ...]:
        return *self._audit().metric_names(), *task_scores.METRICS

    def unused_keys(self) -> dict[str, str]:
        ignored = self.finetune.keys() & {"data", "limit", "seed", "seeds", "gate", "allow_partial"}
        return {f"finetune.{key}": "the trial decides it" for key in ignored} | unused_options(self.audit, "audit")

    def _shared(self) -> dict[str, Any]:
        return self.values("model", "precision", "truncate", *DeviceConfig.model_fields, *READING_KEYS)

    def _audit(self) -> EvalJob:
        usual = {"groups": self.probing.groups, "metrics": ["gap", "failure_rate"]}
        return benchmark_job("audit", self._shared() | usual | self.audit)

    def _fine_tuning(self, data: str, limit: int | None, seed: int) -> FineTuneJob:
        usual = {"steps": self.steps, "epochs": 1, "evaluation_limit": 2}  # the trial measures the model itself
        given = {"data": data, "limit": limit, "seed": seed}
        return FineTuneJob.from_preset("finetune", self._shared() | usual | self.finetune | given)

    def _train(self, workdir: Workdir, name: str, seed: int, _: Path | None) -> Model:
        """Runs `curate` and then `finetune`, each in a workdir of its own."""
        mode, folder = _MODES[name], workdir.checkpoints / f"{name}.{seed}"
        progress.say(f"Training on {f'the data after {mode}' if mode else 'the data as it is'}, seed {seed}.")
        data, limit = self.data, self.rows.limit
        if mode:
            given = self.values("data", "limit", "columns", "theta") | {"mode": mode, "seed": seed}
            runner.run(
                curate.CurateJob.from_preset("curate", self._shared() | dict(self.probing) | given), folder / "data"
            )
            data, limit = str(curate.output_folder(registry.resolve(data), folder / "data" / "curated")), None
        runner.run(self._fine_tuning(data, limit, seed), folder / "training")
        return self.rows.open_model(folder / "training")

    def run(self, workdir: Workdir) -> Result:
        records = self.rows.open(Selection(self.rows.limit))
        if len(records.task.source.parts) < 2 or not records.task.parts("dev"):
            raise InputError(f"{self.data} should be a task or a folder, with a train file and a dev file.")
        tuning = self._fine_tuning(self.data, self.rows.limit, self.probing.seed)
        columns = tuning.table.model_dump(exclude={"labels"})
        quality = benchmark_job("evaluate", self._shared() | columns | {"data": self.data, "limit": 2000})
        bias, inputs = self._audit().eval.build("bias"), biasmeter.provenance(records, self.probing)
        model = self.rows.load()
        biasmeter.count_rows(records, BiasMeter(model, self.probing))
        with_head = tuning.prepare(model).model
        workdir.begin(model=loading.provenance(model), **inputs, audit_data=bias.inputs(with_head)["data"])

        trained = {
            name: arms.Trained(name + ".{seed}", functools.partial(self._train, workdir, name), workdir)
            for name in _MODES
        }
        table = study(
            trained, [bias, quality.eval.build("quality")], workdir, seeds_from(self.probing.seed, self.seeds)
        )

        workdir.stage_items(measurements.items(measurements.sides_of(contest.as_sides(table))))
        bias_metric, quality_metric = (
            next(iter(measurement.estimators)) for measurement in table["uncurated"].values()
        )
        result = contest.result(table, bias_metric, {}, quality_metric)
        result.title, result.counts["seeds"], result.details["table"] = "Curation trial", self.seeds, table.as_json()
        result.notices.append("The control of remove is random removal, and that of augment is augmenting every row.")
        if self.seeds == 1:
            result.notices.append("With one seed, intervals leave out how much two trainings differ by chance.")
        return result
