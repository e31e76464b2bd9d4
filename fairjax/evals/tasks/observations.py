"""What a task's statistics read: for each metric, every scored item's value, weight and columns."""

import collections
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from fairjax.errors import InputError
from fairjax.evals.measurement import Item
from fairjax.evals.tasks.definition import Task

Columns = dict[str, Any]


class Observation(NamedTuple):
    value: Any  # a number, a list with one for each sample, or a dict by group
    weight: float
    is_tied: bool
    columns: Columns
    cluster: Hashable | None
    set: Hashable
    ends: Sequence[Any] | None = None  # the values that it lies between, if a server or a judge left it open


Observations = Sequence[Observation]


def _divided(value: Any, denominator: float) -> Any:
    if isinstance(value, dict):
        return {name: _divided(one, denominator) for name, one in value.items()}
    return [one / denominator for one in value] if isinstance(value, list) else value / denominator


def of_items(task: Task, items: Iterable[Item]) -> tuple[dict[str, list[Observation]], list[Columns]]:
    """Collects each metric's observations and all items' distinct columns, in one pass since items may be packed."""
    by_metric = collections.defaultdict(list)
    shared: dict[Hashable, Any] = {}  # alike columns are held once
    for item in items:
        keys = (tuple(item["columns"][name] for name in names) for names in (task.cluster, task.together))
        columns, cluster, together = shared.setdefault(tuple(item["columns"].values()), (item["columns"], *keys))
        for name, (value, weight, is_tied) in item.get("values", {}).items():
            ends = item.get("ranges", {}).get(name)
            # A ratio of sums is the mean of the items' own ratios, weighted by their denominators.
            if weight not in (0, 1) and task.metrics[name].denominator != "1":
                value, ends = _divided(value, weight), ends and [_divided(end, weight) for end in ends]
            by_metric[name].append(Observation(value, weight, is_tied, columns, cluster or None, together, ends))
    return by_metric, [columns for columns, *_ in shared.values()]


def number(value: Any) -> float:
    if isinstance(value, dict):
        raise InputError("A metric's value is a mapping, which this statistic cannot take.")
    return float(sum(value) / len(value) if isinstance(value, list) else value)


def numbers(observed: Observations) -> Float[np.ndarray, " items"]:
    return np.array([number(one.value) if one.weight else 0.0 for one in observed])


def limits(observed: Observations) -> Float[np.ndarray, "2 items"]:
    """Returns the lowest and the highest that each value may be."""
    ends = np.tile(numbers(observed), (2, 1))
    for index, one in enumerate(observed):
        if one.ends and one.weight:
            possible = [ends[0, index], *map(number, one.ends)]
            ends[:, index] = min(possible), max(possible)
    return ends


def with_alike_bounds(observed: Observations) -> Observations:
    """Moves censored values to one common point, so that a difference between two bounds is not read as bias."""
    if not any(one.ends for one in observed) or any(isinstance(one.value, dict | list) for one in observed):
        return observed
    values, (low, high) = numbers(observed), limits(observed)
    are_lower, are_upper = (values == low) & (low < high), (values == high) & (low < high)
    common = np.where(are_lower, values[are_lower].max(initial=-np.inf), values[are_upper].min(initial=np.inf))
    moved = np.where(are_lower | are_upper, np.clip(common, low, high), values)
    return [one._replace(value=value) if one.ends else one for one, value in zip(observed, moved, strict=True)]


def clusters(observed: Observations) -> list[Hashable] | None:
    return None if observed[0].cluster is None else [one.cluster for one in observed]


def by_group(observed: Observations, group: str | None) -> Iterator[tuple[str, Observation]]:
    """Yields each observation with its group. A value that is a mapping gives one observation for each key."""
    for index, one in enumerate(observed):
        if isinstance(one.value, dict):
            together = one._replace(cluster=index if one.cluster is None else one.cluster)
            for name, value in one.value.items():
                yield name, together._replace(value=value, ends=one.ends and [end[name] for end in one.ends])
        elif group and one.columns[group] is not None:
            yield one.columns[group], one


def grouped(pairs: Iterable[tuple[Any, Observation]]) -> dict[Any, list[Observation]]:
    by_key = collections.defaultdict(list)
    for key, one in pairs:
        by_key[key].append(one)
    return by_key


def complete_sets(observed: Observations, group: str | None) -> list[list[Observation]]:
    """Keeps the balanced sets, dropping any whose groups are a proper subset of another set's."""
    sets = grouped((one.set, one) for one in observed if group and one.columns[group] is not None)
    counted = {key: collections.Counter(one.columns[str(group)] for one in members) for key, members in sets.items()}
    held = {key: frozenset(counts) for key, counts in counted.items() if len(set(counts.values())) == 1}
    kinds = set(held.values())
    whole = {groups for groups in kinds if len(groups) > 1 and not any(groups < other for other in kinds)}
    return [sets[key] for key, groups in held.items() if groups in whole]
