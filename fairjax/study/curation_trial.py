"""The `curation_trial` job: curate a training set, fine-tune on it, and audit the model beside its controls."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, PositiveInt

from fairjax import files, notices
from fairjax.data.records import Records
from fairjax.data.selection import Selection
from fairjax.engine import loading, mesh
from fairjax.engine.settings import CommaSeparated
from fairjax.errors import InputError
from fairjax.evals.biasmeter import BiasMeter, Metering
from fairjax.evals.quality import task_scores
from fairjax.groups import lexicon
from fairjax.jobs import biasmeter, curate, rankings
from fairjax.jobs.evals import EvalJob, benchmark_job, unused_options
from fairjax.jobs.rankings import Ranked, Ranking
from fairjax.methods import finetune
from fairjax.models.model import Model
from fairjax.report import contest, measurements
from fairjax.report.result import Result
from fairjax.runs.config import READING_KEYS
from fairjax.runs.job import Job
from fairjax.runs.keys import DeviceConfig
from fairjax.runs.workdir import Workdir
from fairjax.study import arms
from fairjax.study.finetune import FineTuneJob
from fairjax.study.loop import Seeds, Table, seeds_from, study

RankedMode = Literal["remove", "augment"]
_CONTROLS: dict[RankedMode, curate.Mode] = {"remove": "random", "augment": "augment_all"}
Rank = Callable[[int], Ranked]  # scores the rows, given a seed


class _Treatment(NamedTuple):
    mode: curate.Mode
    rank: Rank


def _arm_name(mode: str, ranking: Ranking, compared: Sequence[Ranking]) -> str:
    return mode if ranking == compared[0] else f"{mode}_by_{ranking}"


class CurationTrialJob(Job, name="curation_trial"):
    """Fine-tunes on a training set as it is, curated, and under the controls, and audits every model."""

    rows: biasmeter.TrainingSet
    data: str
    """A task such as sst2, or a folder with train and dev files."""
    theta: float = Field(0.2, gt=0, le=1)
    """The share to change, of the rows that mention a group."""
    ranking: Annotated[tuple[Ranking, ...], CommaSeparated, Field(min_length=1)] | None = None
    """labels, biasmeter, or both to compare them. null: as in `curate`, except that `model` has no say."""
    modes: Annotated[tuple[RankedMode, ...], CommaSeparated, Field(min_length=1)] = ("remove", "augment")
    """The modes to try. Each is trained beside its control."""
    seeds: Seeds = 1
    steps: PositiveInt | None = None
    """The most optimiser steps for each model. null: one epoch."""
    finetune: dict[str, Any] = Field(default_factory=dict)
    """Keys of the finetune preset, as in --finetune.epochs=2. With its own `model`, only BiasMeter asks `model`."""
    audit: dict[str, Any] = Field(default_factory=dict)
    """Keys of the audit preset. The first of its `metrics` goes into the table."""
    probing: Metering

    def is_paired(self) -> bool:
        return True

    def metric_names(self) -> tuple[str, ...]:
        return *self._audit().metric_names(), *task_scores.METRICS

    def _meter_keys(self) -> dict[str, str]:
        return self.set_by_user(dict.fromkeys(rankings.METER_KEYS, "`ranking` does not include biasmeter"))

    def unused_keys(self) -> dict[str, str]:
        ignored = self.finetune.keys() & {"data", "limit", "seed", "seeds", "gate", "allow_partial"}
        unused = {f"finetune.{key}": "the trial decides it" for key in ignored} | unused_options(self.audit, "audit")
        return unused | (self._meter_keys() if self.ranking and "biasmeter" not in self.ranking else {})

    def _shared(self) -> dict[str, Any]:
        return self.values("model", "precision", "truncate", *DeviceConfig.model_fields, *READING_KEYS)

    def _audit(self) -> EvalJob:
        usual = {"groups": self.probing.groups, "metrics": ["gap", "failure_rate"]}
        return benchmark_job("audit", self._shared() | usual | self.audit)

    def _fine_tuning(self, data: str, limit: int | None, seed: int) -> FineTuneJob:
        usual = {"steps": self.steps, "epochs": 1, "evaluation_limit": 2}  # the trial measures the model itself
        given = {"data": data, "limit": limit, "seed": seed}
        return FineTuneJob.from_preset("finetune", self._shared() | usual | self.finetune | given)

    def _rankings(self, records: Records, model: Model, label_column: str | None, folder: Path) -> dict[Ranking, Rank]:
        """Prepares the rankings to compare, and refuses rows that they cannot read. Nothing is scored yet."""

        def prepared(wanted: Ranking | None) -> tuple[Ranking, Rank]:
            if (classes := rankings.classes_to_rank_by(records, wanted, label_column)) is not None:
                return "labels", lambda seed: rankings.by_labels(records, classes, self._probing(seed))
            scan = biasmeter.Scan(BiasMeter(model, self.probing), records, folder)
            scored_once = functools.cache(lambda: rankings.by_biasmeter(scan))  # for both modes and every seed
            return "biasmeter", lambda _: scored_once()

        by_default: Ranking | None = "biasmeter" if self._meter_keys() else None
        return dict(map(prepared, self.ranking or (by_default,)))

    def _probing(self, seed: int) -> Metering:
        return self.probing.model_copy(update={"seed": seed})

    def _curated(self, records: Records, treatment: _Treatment, seed: int, parent: Path) -> Path:
        """Writes the copy that `curate` would, and returns its folder."""
        ranked, folder = treatment.rank(seed), curate.output_folder(records.task.source, parent)
        if mesh.is_leader():
            files.remove(parent)  # a killed run may have left half of one
            settings = curate.Curation(mode=treatment.mode, theta=self.theta)
            items = curate.changes(records, ranked, self.probing.groups, settings)
            curate.write(records, folder, items, len(ranked.scores))
        mesh.from_leader(0)  # the other hosts wait for the copy
        return folder

    def _arm(
        self, name: str, treatment: _Treatment | None, records: Records, base: Model, workdir: Workdir
    ) -> arms.Trained:
        def fit(seed: int, checkpoints: Path | None) -> Model:
            data, limit = self.data, self.rows.limit
            if treatment:
                copy = workdir.checkpoints / f"{name}.{seed}" / "curated"
                data, limit = str(self._curated(records, treatment, seed, copy)), None
            tuning = self._fine_tuning(data, limit, seed)
            with notices.collected():  # a copy would repeat the notices of the data itself
                prepared = tuning.prepare(base)
                steps = checkpoints and checkpoints / "steps"
                return finetune.fit(prepared.model, prepared.training, tuning.training, steps).model

        return arms.Trained(name + ".{seed}", fit, workdir)

    def _arms(
        self, ranks: dict[Ranking, Rank], records: Records, base: Model, workdir: Workdir
    ) -> dict[str, arms.Trained]:
        """NAME_control is the control of the arm NAME. The rankings share their controls, which are trained once."""
        arm = functools.partial(self._arm, records=records, base=base, workdir=workdir)
        by_name = {"uncurated": arm("uncurated", None)}
        for mode in self.modes:
            unranked = _Treatment(_CONTROLS[mode], lambda seed: rankings.at_random(records, self._probing(seed)))
            control = arm(f"{mode}_control", unranked)
            for ranking, rank in ranks.items():
                name = _arm_name(mode, ranking, list(ranks))
                by_name |= {name: arm(name, _Treatment(mode, rank)), f"{name}_control": control}
        return by_name

    def _result(self, table: Table, compared: list[Ranking]) -> Result:
        bias_metric, quality_metric = (next(iter(one.estimators)) for one in table["uncurated"].values())
        result = contest.result(table, bias_metric, {}, quality_metric)
        rivals = {
            f"{mode}_over_{ranking}": (table[_arm_name(mode, ranking, compared)], table[mode])
            for ranking in compared[1:]
            for mode in self.modes
        }
        contest.add_changes(result, rivals)
        result.title, result.counts["seeds"] = "Curation trial", self.seeds
        result.details |= {"table": table.as_json(), "rankings": compared}
        result.notices.append(
            f"The rows are ranked by {compared[0]}, unless a name says otherwise. "
            "The control of remove is random removal, and that of augment is augmenting every row."
        )
        if self.seeds == 1:
            result.notices.append("With one seed, intervals leave out how much two trainings differ by chance.")
        return result

    def run(self, workdir: Workdir) -> Result:
        records = self.rows.open(Selection(self.rows.limit))
        if len(records.task.source.parts) < 2 or not records.task.parts("dev"):
            raise InputError(f"{self.data} should be a task or a folder, with a train file and a dev file.")
        lexicon.swappers(self.probing.groups)  # a bad file should fail before the training
        tuning = self._fine_tuning(self.data, self.rows.limit, self.probing.seed)
        rankings.require_mentions(records, self.probing)
        columns = tuning.table.model_dump(exclude={"labels"})
        quality = benchmark_job("evaluate", self._shared() | columns | {"data": self.data, "limit": 2000})
        bias, inputs = self._audit().eval.build("bias"), biasmeter.provenance(records, self.probing)
        base = model = self.rows.load()
        if "model" in self.finetune:
            base = tuning.splits.load()
            inputs["finetune_model"] = loading.provenance(base)
        ranks = self._rankings(records, model, tuning.table.label_column, workdir.checkpoints)
        audit_data = bias.inputs(tuning.prepare(base).model)["data"]
        workdir.begin(model=loading.provenance(model), **inputs, audit_data=audit_data)

        evals, seeds = [bias, quality.eval.build("quality")], seeds_from(self.probing.seed, self.seeds)
        table = study(self._arms(ranks, records, base, workdir), evals, workdir, seeds)
        workdir.stage_items(measurements.items(measurements.sides_of(contest.as_sides(table))))
        return self._result(table, list(ranks))
