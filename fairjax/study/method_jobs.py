"""Gives each method a job of the same name."""

import functools

import pydantic

from fairjax.methods.base import Method, all_methods
from fairjax.study.debias import BenchmarkedMethodJob, MethodJob
from fairjax.study.repair.job import RepairJob


@functools.cache
def _job_class(name: str, method: type[Method]) -> type[MethodJob]:
    if name == "repair":
        return RepairJob
    base: type[MethodJob] = BenchmarkedMethodJob if method.uses_benchmark else MethodJob
    return pydantic.create_model(
        f"{method.__name__}Job",
        __base__=base,
        __doc__=method.__doc__,
        __cls_kwargs__={"name": name},
        method=(method, ...),
    )


def by_name() -> dict[str, type[MethodJob]]:
    return {name: _job_class(name, method) for name, method in all_methods().items()}
