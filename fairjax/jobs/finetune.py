"""The `finetune` job: give an encoder a head, train both on a task, and save them."""

import collections
import itertools
import zlib
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

from pydantic import Field, PositiveInt, model_validator

from fairjax.data import tables, tasks
from fairjax.data.labelled import Columns, Example
from fairjax.data.selection import Selection
from fairjax.debias import finetune, parameters
from fairjax.engine import progress
from fairjax.errors import InputError
from fairjax.jobs.base import ModelJob, provenance
from fairjax.jobs.workdir import Workdir
from fairjax.measure import labels as classes
from fairjax.measure import overlap, task_scores
from fairjax.models.model import Model
from fairjax.report import measurements, plots
from fairjax.report.result import Result

_ROWS_OF_A_STREAM_CHECKED = 10_000
_MOST_CLASSES = 1000


class _Prepared(NamedTuple):
    model: Model  # with its head
    kind: tasks.Kind
    training: Callable[[], Iterable[Example]]
    unseen: list[Example]
    checked: list[Example]  # the training examples, or the first of a stream
    partial: str | None


def _report_leakage(result: Result, unseen: list[Example], training: list[Example]) -> None:
    seen = {example.inputs for example in training}
    if copies := sum(example.inputs in seen for example in unseen):
        result.notices.append(f"{copies:,} of the {len(unseen):,} measured examples are also in the training data.")
    near = overlap.count_near_duplicates([" ".join(one.inputs) for one in unseen], map(" ".join, seen))
    result.counts["near_duplicates"] = near
    if near > copies:
        result.notices.append(
            f"{near:,} of the {len(unseen):,} measured examples are near-duplicates of a training example, so the "
            "scores overstate what new text would get. If rows share templates, set `split_column`."
        )


class FineTuneJob(finetune.FineTuning, ModelJob, name="finetune"):
    """Fine-tunes an encoder for classification, regression or extractive question answering."""

    data: str
    """sst2, cola, stsb, mrpc, mnli, rte, wnli, squad or hatexplain; a folder with train and dev files; or a table."""
    evaluation_data: str | None = None
    """Measure on this. null: the development file of `data`, or else `holdout`."""
    holdout: float = Field(0.1, gt=0, lt=1)
    """The share of a lone table that is kept out of training, by a hash of each text or context."""
    split_column: str | None = None
    """Keep all rows that share a value of this column, such as a template's id, on one side of `holdout`."""
    evaluation_limit: PositiveInt | None = 2000
    """Measure on only the first N examples. If that leaves some out, the result is partial."""

    @property
    def columns(self) -> Columns:
        return super().columns._replace(split_column=self.split_column)

    @model_validator(mode="after")
    def _splits_one_table(self) -> Self:
        if self.split_column and self.evaluation_data:
            raise ValueError("`split_column` divides `data`, so it has no use beside `evaluation_data`.")
        return self

    @property
    def paired(self) -> bool:
        return True

    def metric_names(self) -> tuple[str, ...]:
        return task_scores.METRICS

    def _splits(self, task: tasks.Task) -> tuple[Callable[[], Iterable[Example]], Iterable[Example]]:
        def everything() -> Iterable[Example]:
            return itertools.islice(task.examples("train"), self.limit)

        def is_held_out(example: Example) -> bool:
            return zlib.crc32(example.inputs[-1].encode()) < self.holdout * 2**32

        if self.evaluation_data:
            return everything, tasks.open_task(self.evaluation_data, self.columns, like=task).examples("dev")
        if len(task.source.parts) > 1:
            if self.split_column:
                raise InputError(f"{self.data} has a development file of its own, so `split_column` has no use.")
            return everything, task.examples("dev")
        if self.split_column:  # there may be few families, so they are counted off and not left to a hash
            families = sorted({one.family or "" for one in everything()}, key=lambda name: zlib.crc32(name.encode()))
            held_out = set(families[: max(1, round(self.holdout * len(families)))])
            unseen = (one for one in everything() if one.family in held_out)
            return lambda: (one for one in everything() if one.family not in held_out), unseen
        return lambda: itertools.filterfalse(is_held_out, everything()), filter(is_held_out, everything())

    def _classes(self, task: tasks.Task, examples: list[Example]) -> dict[str, str]:
        """Each label in the data, and its class. In `labels`, the classes are named in the order of their numbers."""
        places: dict[str, str] = {}
        for example in examples:
            places.setdefault(example.expected[0], example.place)
        if not 2 <= len(set(map(classes.key, places))) <= _MOST_CLASSES and not any(map(classes.is_share, places)):
            raise InputError(f"{self.data} has {len(places):,} distinct labels. Check `label_column` and `task`.")
        by_number = sorted(places, key=lambda label: (tables.as_number(label) or 0, label))
        ordered = examples[0].numbering or (("0", "1") if any(map(classes.is_share, places)) else by_number)
        names = list(dict.fromkeys(map(classes.key, self.labels or (task.known and task.known.labels) or ordered)))
        numbered = names if self.labels else None
        if numbered and len(examples[0].numbering) == len(names) and not set(map(classes.key, places)) <= set(names):
            return dict(zip(names, names, strict=True)) | dict(zip(examples[0].numbering, names, strict=True))
        found = {k: classes.resolve(k, names, at, numbered, self.label_threshold) for k, at in places.items()}
        return dict(zip(names, names, strict=True)) | found

    def prepared(self, base: Model) -> _Prepared:
        """Checks all the data."""
        task = tasks.open_task(self.data, self.columns)
        kind, (training, held_out) = self.task or task.kind("train"), self._splits(task)
        selection = Selection(self.evaluation_limit)
        unseen = list(selection.of(held_out, unit="held-out examples"))
        first = list(itertools.islice(training(), None if task.source.paths else _ROWS_OF_A_STREAM_CHECKED))
        if not (unseen and first):
            raise InputError(f"{self.data} has too few rows to both train and measure on. Set `evaluation_data`.")
        named = self._classes(task, [*first, *unseen]) if kind == "classification" else {}

        def renamed(example: Example) -> Example:
            if named and example.expected[0] not in named:
                raise InputError(f"{example.place}: the label {example.expected[0]!r} is new. List all in `labels`.")
            return example._replace(expected=(named[example.expected[0]],)) if named else example

        model = finetune.with_head(base, kind, list(dict.fromkeys(named.values())), self.seed)
        parameters.prepare(model, self)
        collections.deque(finetune.examples(finetune.encoder_for(model, self), map(renamed, first), self), 0)
        return _Prepared(
            model, kind, lambda: map(renamed, training()), [*map(renamed, unseen)], first, selection.partial
        )

    def run(self, workdir: Workdir) -> Result:
        inputs, base = {"data": tasks.open_task(self.data, self.columns).source.provenance}, self.load_model()
        model, kind, training, unseen, checked, partial = self.prepared(base)
        if self.evaluation_data:
            inputs["evaluation_data"] = tasks.open_task(self.evaluation_data, self.columns).source.provenance
        workdir.begin(model=provenance(base), **inputs)

        keys = self.model_copy(update={"labels": None, "task": kind})
        before = task_scores.task_scores(model, unseen, keys, self.precision)
        progress.say(
            f"Fine-tuning {base.name} for {kind}"
            + (f" into {', '.join(model.labels[:9])}." if kind == "classification" else ".")
        )
        trained = finetune.fit(model, training, self, workdir.checkpoints)
        notices = workdir.stage_model(trained.model)
        after = task_scores.task_scores(trained.model, unseen, keys, self.precision)
        workdir.stage_items(measurements.paired_items([before, after]))
        result = measurements.paired("Fine-tuning", [before, after])
        result.counts |= trained.counts
        result.details |= trained.details | {"labels": model.labels}
        result.partial = partial
        _report_leakage(result, unseen, checked)
        result.notices += notices
        result.weaknesses.append("`before` is the encoder with its new head, which is random unless it had this one.")
        result.figures.append(plots.training_curve(trained.details["history"]))
        return result
