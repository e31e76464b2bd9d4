"""Finds jobs by name. Any module of this package adds one with `class MyJob(Job, name="my_job")`."""

import importlib
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING

from fairjax.errors import check_choice

if TYPE_CHECKING:
    from fairjax.jobs.base import Job

_jobs: dict[str, type["Job"]] = {}


def register(name: str, kind: type["Job"]) -> None:
    if _jobs.setdefault(name, kind) is not kind:
        raise TypeError(f"Both {_jobs[name].__name__} and {kind.__name__} are called {name!r}.")


def _import_until(name: str | None) -> None:
    """The module of the same name comes first, so that a job seldom waits for the others' libraries."""
    modules = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    for module in sorted(modules, key=lambda module: module != name):
        if name not in _jobs:
            importlib.import_module(f"{__package__}.{module}")


def names() -> list[str]:
    _import_until(None)
    return sorted(_jobs)


def job_class(name: str) -> type["Job"]:
    _import_until(name)
    check_choice("job", name, _jobs)
    return _jobs[name]
