"""The validity checks that the shipped benchmarks and tasks declare, for the reference and its test."""

from fairjax import catalogue
from fairjax.evals import counterfactual_gaps
from fairjax.evals.audit import effects
from fairjax.evals.measurement import MetricSet
from fairjax.evals.tasks import checks, definition
from fairjax.evals.validity import Checks
from fairjax.jobs import biasmeter, curate
from fairjax.jobs.evals import EvalJob, benchmark_job
from fairjax.vectors import hidden, visible


def benchmark_jobs() -> dict[str, EvalJob]:
    """Returns the jobs of the named benchmarks, leaving out those that only run a task of the same name."""
    kinds = {name: catalogue.job_class({"job": name}, name) for name in catalogue.names()}
    names = [name for name, kind in kinds.items() if issubclass(kind, EvalJob) and "task" not in kind.keys()]  # noqa: SIM118
    return {name: benchmark_job(name, {}) for name in [*names, "stereoset", "bbq"]}


def of_benchmarks() -> dict[str, Checks]:
    of_vectors: Checks = {}
    for value in (*vars(hidden).values(), *vars(visible).values()):
        if isinstance(value, MetricSet):
            of_vectors = {**of_vectors, **value.checks}
    by_job = {name: job.eval.metric_set.checks for name, job in sorted(benchmark_jobs().items())}
    others = {
        "audit of your own texts": effects.METRIC_SET.checks,
        "biasmeter": biasmeter.CHECKS,
        "curate": curate.CHECKS,
        "repair": counterfactual_gaps.metric_set("points").checks,
    }
    return by_job | others | {"evaluate_vectors": of_vectors}


def of_tasks() -> dict[str, Checks]:
    return {name: checks.checks(definition.load(name)) for name in definition.shipped()}
