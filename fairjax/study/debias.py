"""The job that runs any one method: measure the model, fit it for each seed, measure again, and save."""

from collections.abc import Callable, Sequence
from pathlib import Path

from fairjax.engine import loading, progress
from fairjax.evals.base import Eval, Measurements, inputs_of
from fairjax.evals.benchmarks.association import ASSOCIATION
from fairjax.jobs.evals import unused_options
from fairjax.methods.base import Fitted, Method, all_methods
from fairjax.models.model import Model
from fairjax.report import measurements, plots
from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.keys import ModelConfig
from fairjax.runs.workdir import Workdir
from fairjax.study import arms, evals
from fairjax.study.loop import Seeds, seeds_from, study


def before_and_after(
    title: str,
    model: Model,
    fit: Callable[[int, Path | None], Fitted],
    all_evals: Sequence[Eval],
    seeds: Sequence[int],
    workdir: Workdir,
    seen_items: Callable[[Measurements], dict[str, int]],
    base: Model,
) -> Result:
    """Measures `model`, fits it for each seed, and measures again. The first seed's model is saved.

    `fit` takes a seed and a folder for checkpoints. `base` is the model as it was loaded, before any new head.
    """
    table = study({"before": arms.original(model)}, all_evals, workdir)
    after = arms.Trained("seed_{seed}", lambda *given: fit(*given).model, workdir, saved_seed=seeds[0])
    after.seen_items = seen_items(table["before"])
    progress.say(f"{title} on {model.name}, seed {seeds[0]}.")
    first = fit(seeds[0], workdir.training_folder(after.key(seeds[0])))
    needs_states = all_evals[0].metric_set is ASSOCIATION
    notices = workdir.stage_model(first.model, base, with_delta=model is base, needs_states=needs_states)
    after.models[seeds[0]], counts, details = first.model, first.counts, first.details
    del first  # so that the study can free its weights before the next seed
    table = table.joined(study({"after": after}, all_evals, workdir, seeds))

    workdir.stage_items(measurements.items(measurements.sides_of(table)))
    result = measurements.result(title, table)
    result.counts |= counts | {"seeds": len(seeds)}
    result.counts |= {f"{name}_items_in_training_text": count for name, count in after.seen_items.items() if count}
    by_seed = [{row.metric: row.estimate.value for row in table.rows() if row.seed == seed} for seed in seeds]
    result.details |= details | {"under_transformers": notices, "seeds": by_seed}
    result.notices += notices
    if "history" in details:
        result.figures.append(plots.training_curve(details["history"]))
    return result


class MethodJob(Job):
    """Runs a method, and measures it on the method's own evals."""

    main: ModelConfig
    method: Method
    seeds: Seeds = 1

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

        def fit(seed: int, checkpoints: Path | None) -> Fitted:
            return method.replace(seed=seed).fit(model, checkpoints)

        return before_and_after(method.title, model, fit, all_evals, seeds, workdir, self.seen_items, base=model)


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


def by_name() -> dict[str, type[MethodJob]]:
    """Gives each method a job of the same name, except for `repair`, which has written its own."""
    return {
        name: (BenchmarkedMethodJob if method.uses_benchmark else MethodJob).around(name, method=method)
        for name, method in all_methods().items()
        if name != "repair"
    }
