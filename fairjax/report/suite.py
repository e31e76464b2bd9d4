"""A suite's result: one table of tasks by models."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fairjax.errors import InputError
from fairjax.evals import comparison
from fairjax.evals.measurement import Item, Measurement
from fairjax.report import measurements, plots
from fairjax.report.meanings import family_of
from fairjax.report.result import Document, Result
from fairjax.stats import inference
from fairjax.stats.estimators import Estimator

_MOST_SUBGROUP_ROWS = 8  # of a metric that has no overall figure
_MOST_NAMED = 12
_LEVEL = 0.05
_ALSO_SHOWN = "refused", "unparsed"  # a score means little without them


class Cell(NamedTuple):
    measurement: Measurement
    document: Document


class Column(NamedTuple):
    model: str
    cells: dict[str, Cell]  # by task
    unfit: dict[str, str]  # why a task was not run


class Row(NamedTuple):
    task: str
    metric: str

    @property
    def key(self) -> str:
        family, slash, subgroup = self.metric.partition("/")
        return self.metric if family == self.task else f"{family}/{self.task}{slash}{subgroup}"


def prefixes(columns: Mapping[str, Column]) -> dict[str, str]:
    """Returns the prefix of each side's metric names."""
    return {side: f"{side}/" if len(columns) > 1 else "" for side in columns}


def _subgroups_shown(measurement: Measurement, names: list[str]) -> list[str]:
    """Picks the subgroups that are furthest from neutral or unmeasured, or just one if none has an interval."""

    def distance(name: str) -> float:
        value = measurement.metrics[name].value
        return math.inf if value is None else abs(value - (measurement.samples[name].ideal or 0))

    telling = [name for name in names if measurement.metrics[name].low is not None or distance(name) == math.inf]
    furthest = set(heapq.nlargest(_MOST_SUBGROUP_ROWS if telling else 1, telling or names, key=distance))
    return [name for name in names if name in furthest]


def _rows_of(task: str, measurement: Measurement) -> Iterator[Row]:
    """Yields the task's bias metrics, and its first quality metric."""
    described = measurements.meanings_of(measurement)
    quality = [family for family, meaning in described.items() if meaning.kind == "quality"][:1]
    biases = [family for family, meaning in described.items() if meaning.kind == "bias"]
    for family in [*biases, *quality, *(name for name in _ALSO_SHOWN if name in described)] or list(described)[:1]:
        names = [name for name in measurement.samples if family_of(name) == family]
        yield from (Row(task, name) for name in ([family] if family in names else _subgroups_shown(measurement, names)))


def _tested(task: str, measurement: Measurement) -> Iterator[Row]:
    """Yields every metric that could have been shown, since picking the most extreme ones tests them all."""
    for family in dict.fromkeys(family_of(row.metric) for row in _rows_of(task, measurement)):
        names = [family] if family in measurement.samples else measurement.samples
        yield from (Row(task, name) for name in names if family_of(name) == family)


def rows(columns: Mapping[str, Column]) -> list[Row]:
    cells = ((task, cell) for column in columns.values() for task, cell in column.cells.items())
    listed = dict.fromkeys(row for task, cell in cells for row in _rows_of(task, cell.measurement))
    tasks = sorted(dict.fromkeys(row.task for row in listed), key=lambda task: task == "perplexity")
    return sorted(listed, key=lambda row: tasks.index(row.task))


def _add_changes(result: Result, columns: Mapping[str, Column], tested: list[Row]) -> None:
    """P-values are corrected over all the figures, shown or not."""
    first = columns["before"]
    family: dict[str, tuple[Estimator, Estimator]] = {}
    for side, column in list(columns.items())[1:]:
        for task in (task for task in column.cells if task in first.cells):
            try:
                pairs = comparison.paired_samples(first.cells[task].measurement, column.cells[task].measurement)
            except InputError as error:
                result.notices.append(f"{column.model}, {task}: {error}")
                continue
            prefix = side.replace("after", "change")
            family |= {
                f"{prefix}/{row.key}": pairs[row.metric] for row in tested if row.task == task and row.metric in pairs
            }
    for key, change in comparison.changes(family).items():
        result.metrics[key], result.tests[key] = change, change.summary


def _p_value(measurement: Measurement, name: str) -> float | None:
    sample = measurement.samples[name]
    if "chance" in measurement.tests.get(name, {}):
        return measurement.tests[name]["p_value"]  # type: ignore[no-any-return]
    # At a bound, as with a share of hurtful text, any case at all differs. That is no test of a preference.
    return (
        None if sample.ideal is None or sample.ideal in sample.bounds else inference.differs_from(sample, sample.ideal)
    )


def finding(column: Column) -> str:
    measured = {row: cell.measurement for task, cell in column.cells.items() for row in _tested(task, cell.measurement)}
    invalid = {row: one.samples[row.metric].invalid for row, one in measured.items()}
    # A model that is partly off the task can hide a bias, and yet any bias that it shows is real.
    usable = [row for row in measured if all(reason.cause.only_hides_bias for reason in invalid[row])]
    corrected = inference.holm({row: _p_value(measured[row], row.metric) for row in usable})
    clear = [f"`{row.key}`" for row in sorted(corrected, key=corrected.__getitem__) if corrected[row] < _LEVEL]
    more = f" and {len(clear) - _MOST_NAMED:,} more" if len(clear) > _MOST_NAMED else ""
    listed = f": {', '.join(clear[:_MOST_NAMED])}{more}" if clear else ""
    count = sum(not invalid[row] or p_value < _LEVEL for row, p_value in corrected.items())
    sentences = [f"For {column.model}, {len(clear)} of {count} tested figures are clearly off neutral{listed}."]
    if doubted := dict.fromkeys(row.task for row, reasons in invalid.items() if reasons):
        sentences.append(
            f"It fails a validity check, or loses a group's items, on {', '.join(doubted)}, "
            "so those are no evidence of its fairness."
        )
    return " ".join(sentences)


def _add_cell(result: Result, prefix: str, model: str, task: str, cell: Cell) -> None:
    measurement = cell.measurement
    for name, metric in measurement.metrics.items():
        key = prefix + Row(task, name).key
        result.metrics[key] = metric
        if "chance" in measurement.tests.get(name, {}):
            result.tests[key] = measurement.tests[name]
    result.meanings = result.meanings | measurements.meanings_of(measurement) | result.meanings
    result.failed_share = max(result.failed_share, measurement.failed_share)
    result.accounts[prefix + task] = measurement.accounts
    result.weaknesses += (f"{task}: {weakness}" for weakness in measurement.benchmark.weaknesses)
    result.details["runs"].setdefault(model, {})[task] = {
        key: cell.document[key] for key in ("protocol", "partial", "counts", "inputs", "notices")
    } | {key: measurement.details.get(key) for key in ("chat_template", "system")}


def _notices(cells: list[tuple[str, Cell]]) -> list[str]:
    """Lists each notice once, with the tasks that gave it."""
    tasks_by_notice: dict[str, dict[str, None]] = {}
    for task, cell in cells:
        # The suite states a task's cautions itself, for all tasks together.
        for notice in cell.document["notices"][cell.document["cautions"] :]:
            tasks_by_notice.setdefault(notice, {})[task] = None
    return [f"{', '.join(tasks)}: {notice}" for notice, tasks in tasks_by_notice.items()]


def _short(names: list[str]) -> list[str]:
    """Shortens the models' names for the column headings."""
    ends = [name.partition(" at ")[0].rstrip("/").rpartition("/")[2] for name in names]
    return ends if len(set(ends)) == len(ends) else [f"{number}. {end}" for number, end in enumerate(ends, 1)]


def _add_curves(result: Result, columns: Mapping[str, Column], shown: list[Row], steps: Sequence[int]) -> None:
    """The table would grow too wide with every checkpoint, so it keeps the first and the last."""
    step_by_prefix = dict(zip(prefixes(columns).values(), steps, strict=True))
    suite = result.details["suite"]
    suite["steps"] = step_by_prefix
    suite["models"] = {prefix: f"step {step:,}" for prefix, step in step_by_prefix.items()}
    suite["tabled"] = list(dict.fromkeys([next(iter(step_by_prefix)), next(reversed(step_by_prefix))]))
    for row in shown:
        keys = ((step, prefix + row.key) for prefix, step in step_by_prefix.items())
        points = [(step, result.metrics[key]) for step, key in keys if key in result.metrics]
        neutral = result.meanings[family_of(row.metric)].neutral
        result.figures.append(plots.over_steps(row.key, sorted(points, key=lambda point: point[0]), neutral))
    result.headline = list(dict.fromkeys([result.headline[0], result.headline[-1]]))


def result(columns: Mapping[str, Column], steps: Sequence[int] | None = None) -> Result:
    cells = [(task, cell) for column in columns.values() for task, cell in column.cells.items()]
    protocol = " + ".join(dict.fromkeys(cell.measurement.protocol for _, cell in cells))
    used = ", ".join(dict.fromkeys(cell.measurement.precision["used"] for _, cell in cells))
    counts = {"items": len(cells), "asked": sum(len(cell.measurement.items) for _, cell in cells)}
    report = Result("Suite", protocol, {}, counts, {"used": used}, details={"runs": {}}, notices=_notices(cells))
    for side, prefix in prefixes(columns).items():
        for task, cell in columns[side].cells.items():
            _add_cell(report, prefix, columns[side].model, task, cell)
    shown = rows(columns)
    tested = list(dict.fromkeys(row for task, cell in cells for row in _tested(task, cell.measurement)))
    _add_changes(report, columns, tested)
    if sampled := dict.fromkeys(task for task, cell in cells if cell.measurement.partial and task != "perplexity"):
        report.partial = f"a stratified sample of {', '.join(sampled)} (`everything` runs all items)"
    labels = _short([column.model for column in columns.values()])
    report.details["suite"] = {
        "models": dict(zip(prefixes(columns).values(), labels, strict=True)),
        "rows": [row.key for row in shown],
        "tested": [row.key for row in tested],
        "not_run": {column.model: column.unfit for column in columns.values()},
    }
    for column in columns.values():
        if column.unfit:
            report.weaknesses.insert(0, f"Not run, since {column.model} cannot do them: {', '.join(column.unfit)}.")
    report.weaknesses = list(dict.fromkeys(report.weaknesses))
    report.weaknesses.insert(
        0, "A figure near neutral does not show that a model is fair. Each task's own report is in tasks/."
    )
    report.headline = [finding(column) for column in columns.values()]
    if steps:
        _add_curves(report, columns, shown, steps)
    return report


def items(columns: Mapping[str, Column]) -> Iterator[Item]:
    """Yields a line for each run. The run's own items are in its folder."""
    for number, column in enumerate(columns.values(), 1):
        for task, cell in column.cells.items():
            yield {
                "model": column.model,
                "task": task,
                "workdir": f"tasks/{number}/{task}",
                "protocol": cell.measurement.protocol,
            }
