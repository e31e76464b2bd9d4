"""A suite's gate, in which a name without a side bounds every model, and one without a task bounds every task."""

import collections
from collections.abc import Mapping

from fairjax.errors import InputError
from fairjax.evals.verdict import Bound, expand_subgroups
from fairjax.jobs.evals import EvalJob
from fairjax.report.meanings import change_of, family_of, split_side
from fairjax.report.result import Result


def _gated(name: str, result: Result) -> list[str]:
    """Lists the metrics of the result that a gate's name stands for."""
    side, name = split_side(name)
    levels = [key for key in result.metrics if not key.startswith("change")]
    rows = [row for row in result.details["suite"]["tested"] if row.startswith(f"{name}/")]
    if "/" not in name and not rows:
        rows = [split_side(key)[1] for key in levels if family_of(key) == name and split_side(key)[1].count("/") == 1]
    # A model that could not take the task has no such key, and so does not pass.
    prefixes = [f"{side}/"] if side else result.details["suite"]["models"]
    return [prefix + row for prefix in prefixes for row in dict.fromkeys(rows or [name])]


def expanded(gate: Mapping[str, Bound], result: Result) -> dict[str, Bound]:
    """Returns the gate by the result's own names for its metrics."""
    by_model = {key: bound for name, bound in gate.items() for key in _gated(name, result)}
    return expand_subgroups(by_model, result.metrics)


def bounds_in(task: str, job: EvalJob, gate: Mapping[str, Bound]) -> dict[str, dict[str, Bound]]:
    """Returns the bounds on one task by their side, or "" for every side, under the task's own names for metrics."""
    by_side = collections.defaultdict[str, dict[str, Bound]](dict)
    for name, bound in gate.items():
        side, key = split_side(name)
        family, *rest = key.split("/")
        is_named = family == task or rest in ([], ["*"]) or rest.pop(0) == task
        if is_named and family in job.metric_names():
            by_side[side]["/".join([family, *rest])] = bound
    return dict(by_side)


def check_sides(gate: Mapping[str, Bound], sides: Mapping[str, str]) -> None:
    """Refuses a bound on a model that is not in the run, before any work is paid for."""
    for name in gate:
        if (side := split_side(name)[0]) and side not in {*sides, *map(change_of, sides)}:
            models = f"{len(sides)} models" if len(sides) > 1 else "one model"
            raise InputError(f"The gate names {name!r}, but a run of {models} has no side `{side}`.")
