"""Finds jobs by name, among the modules of `fairjax.jobs`."""

import importlib
import pkgutil
from collections.abc import Mapping
from typing import Any

from fairjax.errors import InputError, suggest
from fairjax.runs import presets
from fairjax.runs.job import JOBS, Job

_PACKAGE = "fairjax.jobs"


def _import_until(name: str | None) -> None:
    """The module of the same name comes first, so that a job seldom waits for the others' libraries."""
    modules = [module.name for module in pkgutil.iter_modules(importlib.import_module(_PACKAGE).__path__)]
    for module in sorted(modules, key=lambda module: module != name):
        if name not in JOBS:
            importlib.import_module(f"{_PACKAGE}.{module}")


def names() -> list[str]:
    _import_until(None)
    return sorted(JOBS)


def job_class(values: Mapping[str, Any], place: str) -> type[Job]:
    name = values.get("job")
    if not isinstance(name, str):
        raise InputError(f"{place}: say which job to run with `job:`, or start from a preset with `extends:`.")
    _import_until(name)
    if name not in JOBS:
        raise InputError(f"{name!r} is not a job, a preset or a file. {suggest(name, {*JOBS, *presets.available()})}")
    return JOBS[name]


def build(name: str, *settings: Mapping[str, Any]) -> Any:
    """The job of a preset or file. Later settings win over earlier ones, and all over the preset's."""
    values = presets.read(name)
    for more in settings:
        values |= more
    return job_class(values, name).of(values, name)
