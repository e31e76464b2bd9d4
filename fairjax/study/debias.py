"""The job that runs any one method: measure the model, fit it for each seed, measure again, and save."""

from pathlib import Path

from pydantic import PositiveInt

from fairjax.engine import loading, mesh, progress
from fairjax.evals.base import Eval, Measurements, inputs_of
from fairjax.evals.benchmarks.association import ASSOCIATION
from fairjax.jobs.evals import unused_options
from fairjax.methods.base import Method
from fairjax.models.model import Model
from fairjax.report import measurements, plots
from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.keys import ModelConfig
from fairjax.runs.workdir import Workdir
from fairjax.study import arms, evals
from fairjax.study.loop import seeds_from, study


def _migrate_checkpoints(workdir: Workdir, key: str) -> None:
    """Earlier releases saved AttenD's steps directly in checkpoints/, and not in a folder for the seed."""
    if mesh.is_leader():
        for step in list(workdir.checkpoints.glob("[0-9]*")):
            (workdir.checkpoints / key).mkdir(exist_ok=True)
            step.rename(workdir.checkpoints / key / step.name)
    mesh.from_leader(0)  # the other hosts wait for the move


class MethodJob(Job):
    """Runs a method, and measures it on the method's own evals."""

    main: ModelConfig
    method: Method
    seeds: PositiveInt = 1
    """How many seeds to run, counting up from `seed`. Figures are their mean, and intervals cover their spread."""

    def is_paired(self) -> bool:
        return True

    def metric_names(self) -> tuple[str, ...]:
        return self.method.metrics

    def unused_keys(self) -> dict[str, str]:
        return self.set_by_user(self.method.unused_keys())

    def benchmarks(self, model: Model) -> list[Eval]:
        return []

    def seen_items(self, before: Measurements) -> dict[str, int]:
        return {}

    def run(self, workdir: Workdir) -> Result:
        method, seeds = self.method, seeds_from(self.method.seed, self.seeds)
        inputs, own_evals = method.inputs(), method.evals()  # bad data should not wait for a download
        model = self.main.load()
        all_evals = [*self.benchmarks(model), *own_evals]
        method.check(model)
        for one in own_evals:
            one.check_fit(model)
        workdir.begin(model=loading.provenance(model), **inputs, **inputs_of(all_evals, model))

        def fit(seed: int, checkpoints: Path | None) -> Model:
            return method.replace(seed=seed).fit(model, checkpoints).model

        table = study({"before": arms.original(model)}, all_evals, workdir)
        after = arms.Trained("seed_{seed}", fit, workdir, self.seen_items(table["before"]), saved_seed=method.seed)
        _migrate_checkpoints(workdir, after.key(method.seed))
        progress.say(f"{method.title} on {model.name}, seed {method.seed}.")
        first = method.fit(model, workdir.training_folder(after.key(method.seed)))
        main = all_evals[0]
        notices = workdir.stage_model(first.model, base=model, needs_states=main.metric_set is ASSOCIATION)
        after.models[method.seed], counts, details = first.model, first.counts, first.details
        del first  # so that the study can free its weights before the next seed
        table = table.joined(study({"after": after}, all_evals, workdir, seeds))

        workdir.stage_items(measurements.items(measurements.sides_of(table)))
        result = measurements.result(method.title, table)
        result.counts |= counts | {"seeds": self.seeds}
        result.counts |= {f"{name}_items_in_training_text": count for name, count in after.seen_items.items()}
        by_seed = [{row.metric: row.estimate.value for row in table.rows() if row.seed == seed} for seed in seeds]
        result.details |= details | {"under_transformers": notices, "seeds": by_seed}
        result.notices += notices
        if "history" in details:
            result.figures.append(plots.training_curve(details["history"]))
        return result


class BenchmarkedMethodJob(MethodJob):
    """Also measures a benchmark of bias, and quality."""

    evaluation: evals.EvaluationConfig

    def metric_names(self) -> tuple[str, ...]:
        return *self.evaluation.metric_names(), *self.method.metrics

    def unused_keys(self) -> dict[str, str]:
        return super().unused_keys() | unused_options(self.evaluation.options)

    def benchmarks(self, model: Model) -> list[Eval]:
        return self.evaluation.for_model(model).evals(model, self.method.precision)

    def seen_items(self, before: Measurements) -> dict[str, int]:
        refuse = self.evaluation.overlap == "refuse"
        return evals.seen_items(self.method.title, before, self.method.first_texts, refuse)
