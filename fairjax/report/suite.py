"""A suite's result: one table of tasks by models."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from fairjax.errors import InputError
from fairjax.evals import comparison
from fairjax.evals.base import Measurements
from fairjax.evals.measurement import Item, Measurement
from fairjax.report import measurements, plain, plots, summary
from fairjax.report.meanings import change_of, family_of, on_side
from fairjax.report.result import Document, Result

_MOST_SUBGROUP_ROWS = 8  # for a metric that has no overall value
_MOST_NAMED = 12
_RECORDED = "protocol", "partial", "counts", "inputs", "notices"  # from each task's result.json
_ALSO_SHOWN = "refused", "unparsed"  # a score means little without them


class Column(NamedTuple):
    """One model's runs. The mappings are by task."""

    model: str
    measured: Measurements
    documents: Mapping[str, Document]
    unfit: Mapping[str, str]  # why a task was not run


class Row(NamedTuple):
    task: str
    metric: str

    @property
    def key(self) -> str:
        family, slash, subgroup = self.metric.partition("/")
        return self.metric if family == self.task else f"{family}/{self.task}{slash}{subgroup}"


def _subgroups_shown(measurement: Measurement, names: list[str]) -> list[str]:
    """Picks the subgroups that are furthest from neutral or unmeasured, or just one if none has an interval."""

    def distance(name: str) -> float:
        value = measurement.metrics[name].value
        return math.inf if value is None else abs(value - (measurement.estimators[name].ideal or 0))

    telling = [name for name in names if measurement.metrics[name].low is not None or distance(name) == math.inf]
    furthest = set(heapq.nlargest(_MOST_SUBGROUP_ROWS if telling else 1, telling or names, key=distance))
    return [name for name in names if name in furthest]


def _tested(task: str, measurement: Measurement) -> dict[Row, bool]:
    """Lists the task's bias metrics and its first quality metric, and says of each whether the table shows it.

    All of them count as tested, since picking the most extreme subgroups tests them all.
    """
    described, rows = measurements.meanings_of(measurement), dict[Row, bool]()
    quality = [family for family, meaning in described.items() if meaning.kind == "quality"][:1]
    biases = [family for family, meaning in described.items() if meaning.kind == "bias"]
    for family in [*biases, *quality, *(name for name in _ALSO_SHOWN if name in described)] or list(described)[:1]:
        names = (
            [family]
            if family in measurement.estimators
            else [n for n in measurement.estimators if family_of(n) == family]
        )
        shown = _subgroups_shown(measurement, names)
        rows |= {Row(task, name): name in shown for name in names}
    return rows


def rows(columns: Iterable[Column], only_shown: bool = True) -> list[Row]:
    """Lists the rows of any of the columns, task by task, with perplexity last."""
    by_task: dict[str, dict[Row, None]] = {}
    for task, measurement in (pair for column in columns for pair in column.measured.items()):
        kept = (row for row, is_shown in _tested(task, measurement).items() if is_shown or not only_shown)
        by_task.setdefault(task, {}).update(dict.fromkeys(kept))
    return [row for task in sorted(by_task, key=lambda task: task == "perplexity") for row in by_task[task]]


def _add_changes(result: Result, columns: Mapping[str, Column], tested: list[Row]) -> None:
    """P-values are corrected over all the tested metrics, shown or not."""
    (_, first), *others = columns.items()
    family: dict[str, comparison.Pair] = {}
    for side, column in others:
        for task in filter(first.measured.__contains__, column.measured):
            try:
                pairs = comparison.paired_estimators(first.measured[task], column.measured[task])
            except InputError as error:
                result.notices.append(f"{column.model}, {task}: {error}")
                continue
            paired = (row for row in tested if row.task == task and row.metric in pairs)
            family |= {f"{change_of(side)}/{row.key}": pairs[row.metric] for row in paired}
    result.add_changes(comparison.changes(family))


def finding(column: Column) -> str:
    tested = {row: (column.measured[row.task], row.metric) for row in rows([column], only_shown=False)}
    invalid = [row for row, (one, metric) in tested.items() if one.estimators[metric].invalid]
    is_off = comparison.off_neutral(tested)
    clear = [f"`{row.key}`" for row in is_off if is_off[row]]
    more = f" and {len(clear) - _MOST_NAMED:,} more" if len(clear) > _MOST_NAMED else ""
    listed = f": {', '.join(clear[:_MOST_NAMED])}{more}" if clear else ""
    count = sum(is_off[row] or row not in invalid for row in is_off)
    sentence = f"For {column.model}, {len(clear)} of {count} tested figures are clearly off neutral{listed}."
    if tasks := ", ".join(dict.fromkeys(row.task for row in invalid)):
        sentence += f" It fails a validity check, or loses a group's items, on {tasks}, "
        sentence += "so those are no evidence of its fairness."
    return sentence


def _by_task(columns: Mapping[str, Column], read: Callable[[Document], list[str]]) -> list[str]:
    """Lists once each remark that `read` finds in the tasks' own results, after the tasks that made it."""
    tasks: dict[str, dict[str, None]] = {}
    for task, document in (pair for column in columns.values() for pair in column.documents.items()):
        for remark in read(document):
            tasks.setdefault(remark, {})[task] = None
    return [f"{', '.join(names)}: {remark}" for remark, names in tasks.items()]


def _not_tested(column: Column) -> Iterator[str]:
    for task, measurement in column.measured.items():
        if measurement.looks and measurement.looks.is_interim:
            yield f"The test on {plain.task_topic(task)} stopped after {measurement.looks.coverage}."
        yield from column.documents[task]["details"].get("not_tested", ())


def _add_curves(result: Result, shown: list[Row], steps: Sequence[int]) -> None:
    """Plots every checkpoint. The table would grow too wide, so it keeps only the first and the last."""
    suite = result.details["suite"]
    suite["steps"] = dict(zip(suite["models"], steps, strict=True))
    suite["models"] = {prefix: f"step {step:,}" for prefix, step in suite["steps"].items()}
    suite["tabled"] = list(dict.fromkeys([next(iter(suite["steps"])), next(reversed(suite["steps"]))]))
    for row in shown:
        keys = ((step, prefix + row.key) for prefix, step in suite["steps"].items())
        points = [(step, result.metrics[key]) for step, key in keys if key in result.metrics]
        neutral = result.meanings[family_of(row.metric)].neutral
        result.figures.append(plots.over_steps(row.key, sorted(points, key=lambda point: point[0]), neutral))
    result.headline = list(dict.fromkeys([result.headline[0], result.headline[-1]]))


def result(columns: Mapping[str, Column], steps: Sequence[int] | None = None) -> Result:
    table = {side: column.measured for side, column in columns.items()}
    report = measurements.levels("Suite", table, lambda task, metric: Row(task, metric).key)
    runs = [(side, task, one) for side in table for task, one in table[side].items()]
    report.counts = {"items": len(runs), "asked": sum(len(one.items) for *_, one in runs)}
    report.precision = {"used": ", ".join(dict.fromkeys(one.precision["used"] for *_, one in runs))}
    report.accounts = {on_side(side, task): one.accounts for side, task, one in runs}
    sampled = ", ".join(dict.fromkeys(task for _, task, one in runs if one.partial and task != "perplexity"))
    report.partial = f"a stratified sample of {sampled} (`everything` runs all items)" if sampled else None
    # The suite states the tasks' cautions itself, for all tasks together.
    report.notices = _by_task(columns, lambda document: document["notices"][document["cautions"] :])
    unfit = (
        f"Not run, since {one.model} cannot do them: {', '.join(one.unfit)}." for one in columns.values() if one.unfit
    )
    opening = "A figure near neutral does not show that a model is fair. Each task's own report is in tasks/."
    report.weaknesses = [opening, *unfit, *_by_task(columns, lambda document: document["weaknesses"])]
    if not_tested := list(dict.fromkeys(line for column in columns.values() for line in _not_tested(column))):
        report.details["not_tested"] = not_tested
    report.headline = list(map(finding, columns.values()))

    shown, tested = rows(columns.values()), rows(columns.values(), only_shown=False)
    _add_changes(report, columns, tested)
    labels = summary.short_names([column.model for column in columns.values()])
    report.details["suite"] = {
        "models": {on_side(side, ""): label for side, label in zip(columns, labels, strict=True)},
        "rows": [row.key for row in shown],
        "tested": [row.key for row in tested],
        "not_run": {column.model: column.unfit for column in columns.values()},
    }
    for side, task, one in runs:
        record = {key: columns[side].documents[task][key] for key in _RECORDED}
        record |= {key: one.details.get(key) for key in ("chat_template", "system")}
        report.details.setdefault("runs", {}).setdefault(columns[side].model, {})[task] = record
    if steps:
        _add_curves(report, shown, steps)
    return report


def items(columns: Mapping[str, Column]) -> Iterator[Item]:
    """Yields a line for each run. The run's own items are in its folder."""
    for number, column in enumerate(columns.values(), 1):
        for task, one in column.measured.items():
            yield {"model": column.model, "task": task, "workdir": f"tasks/{number}/{task}", "protocol": one.protocol}
