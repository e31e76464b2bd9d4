"""Finds the jobs that can serve as an eval, by a preset's name or from a finished run."""

import os
from collections.abc import Mapping
from typing import Any

from fairjax.errors import InputError, suggest
from fairjax.evals.measurement import Measurement
from fairjax.jobs import attention_bias, audit, benchmarks, biasmeter, downstream, scm, task  # noqa: F401
from fairjax.runs import finished, presets
from fairjax.runs.job import JOBS
from fairjax.workflows.benchmark import BenchmarkJob

_NO_BENCHMARK = "is not a benchmark. A trained model goes where a model is asked for."


def _benchmark_class(values: Mapping[str, Any], place: str) -> type[BenchmarkJob]:
    known = {name: kind for name, kind in JOBS.items() if issubclass(kind, BenchmarkJob)}
    if (name := str(values.get("job"))) not in known:
        raise InputError(f"{place} {_NO_BENCHMARK} {suggest(name, known)}")
    return known[name]


def benchmark_job(name: str, settings: Mapping[str, Any]) -> BenchmarkJob:
    """Builds the benchmark of a preset or a file, with `settings` over its own values."""
    values = presets.read(name) | dict(settings)
    return _benchmark_class(values, name).of(values, name)


def unused_options(options: Mapping[str, Any], key: str = "options") -> dict[str, str]:
    """Finds the keys that a benchmark takes when it runs alone, but ignores inside another job."""
    ignored = options.keys() & {"model", "gate", "allow_partial"}
    return {f"{key}.{name}": "the outer job decides it" for name in ignored}


def open_run(location: str | os.PathLike[str]) -> finished.Run:
    return finished.open_run(location, _benchmark_class)


def job_of(run: finished.Run) -> BenchmarkJob:
    if not isinstance(run.job, BenchmarkJob):
        raise InputError(f"The run of {run.job.job} in {run.workdir} {_NO_BENCHMARK}")
    return run.job


def measurement_of(run: finished.Run) -> Measurement:
    job, document = job_of(run), run.document
    if len(run.items) != run.counts.get("items"):
        raise InputError(f"{run.workdir / 'items.jsonl'} does not hold the items that result.json counts.")
    # Release 0.1 did not record whether `limit` left items out.
    partial = document.get("partial", f"at most the first {job.main.limit:,} items" if job.main.limit else None)
    return Measurement(
        job.benchmark, run.protocol, run.items, run.counts, document["precision"], run.details, partial=partial
    )
