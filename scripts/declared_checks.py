"""The validity checks that the shipped benchmarks and tasks declare, for the reference and its test."""

from fairjax import catalogue
from fairjax.evals import cells
from fairjax.evals.measurement import Benchmark
from fairjax.evals.tasks import checks, definition
from fairjax.evals.validity import Checks
from fairjax.jobs.evals import benchmark_job
from fairjax.vectors import hidden, visible
from fairjax.workflows import curating, metering
from fairjax.workflows.benchmark import BenchmarkJob


def benchmark_jobs() -> dict[str, BenchmarkJob]:
    """Those that do not run a task's file."""
    kinds = {name: catalogue.job_class({"job": name}, name) for name in catalogue.names()}
    names = [name for name, kind in kinds.items() if issubclass(kind, BenchmarkJob) and "task" not in kind.keys()]  # noqa: SIM118
    return {name: benchmark_job(name, {}) for name in [*names, "stereoset"]}


def of_benchmarks() -> dict[str, Checks]:
    of_vectors: Checks = {}
    for value in (*vars(hidden).values(), *vars(visible).values()):
        if isinstance(value, Benchmark):
            of_vectors = {**of_vectors, **value.checks}
    by_job = {name: job.benchmark.checks for name, job in sorted(benchmark_jobs().items())}
    others = {"biasmeter": metering.CHECKS, "curate": curating.CHECKS, "repair": cells.benchmark("points").checks}
    return by_job | others | {"evaluate_vectors": of_vectors}


def of_tasks() -> dict[str, Checks]:
    return {name: checks.checks(definition.load(name)) for name in definition.shipped()}
