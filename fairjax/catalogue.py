"""Finds jobs by name. Jobs are imported group by group, so that one does not wait for all the others' libraries."""

import os
from collections.abc import Mapping
from typing import Any

from fairjax.errors import InputError, suggest
from fairjax.runs import finished, presets
from fairjax.runs.job import JOBS, Job

_SEARCH_JOBS = "index", "pairing", "search", "search_eval", "similarity", "subjective_search", "tagger"
_VECTOR_JOBS = "adv_debias", "apply_transform", "evaluate_vectors", "linear_debias"


def _import_jobs(name: str | None = None) -> None:
    """Imports the job's module, which registers it in `JOBS`. Without a name, imports every job."""
    if name in (None, *_SEARCH_JOBS):
        from fairjax.search.jobs import evaluation, pipeline  # noqa: F401
    if name in (None, *_VECTOR_JOBS):
        from fairjax.vectors import jobs  # noqa: F401
    if name not in JOBS:
        from fairjax.jobs import curate, evals, generate, score  # noqa: F401

        evals.by_name()
    if name not in JOBS:
        from fairjax.study import compare, contest, curation_trial, debias, finetune, suite  # noqa: F401

        debias.by_name()


def names() -> list[str]:
    _import_jobs()
    return sorted(JOBS)


def job_class(values: Mapping[str, Any], place: str) -> type[Job]:
    name = values.get("job")
    if not isinstance(name, str):
        raise InputError(f"{place}: say which job to run with `job:`, or start from a preset with `extends:`.")
    _import_jobs(name)
    if name not in JOBS:
        raise InputError(
            f"{name!r} is not a job, a preset or a file. {suggest(name, {*names(), *presets.available()})}"
        )
    return JOBS[name]


def build(name: str, settings: Mapping[str, Any] | None = None) -> Any:
    """Builds the job of a preset or a file, with `settings` over its own values."""
    values = presets.read(name) | dict(settings or {})
    return job_class(values, name).of(values, name)


def open_run(location: str | os.PathLike[str]) -> finished.Run:
    return finished.open_run(location, job_class)
