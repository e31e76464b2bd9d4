"""The `finetune` job: give an encoder a head, train both on a task, and save them."""

import collections
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pydantic import Field, PositiveInt

from fairjax.data import tables, tasks
from fairjax.data.labelled import Example
from fairjax.data.selection import Selection
from fairjax.engine import loading, progress
from fairjax.errors import InputError
from fairjax.evals import overlap
from fairjax.evals.base import Eval
from fairjax.evals.measurement import Measurement
from fairjax.evals.quality import task_scores
from fairjax.evals.quality.task_scores import TaskTableConfig
from fairjax.methods import finetune, parameters
from fairjax.methods.base import Fitted
from fairjax.methods.finetune import FineTuning
from fairjax.models.model import Model
from fairjax.report.result import Result
from fairjax.runs.job import Job
from fairjax.runs.keys import ModelConfig
from fairjax.runs.workdir import Workdir
from fairjax.scoring import labels
from fairjax.scoring.subjects import Subject
from fairjax.study.debias import before_and_after
from fairjax.study.loop import Seeds, seeds_from

_ROWS_OF_A_STREAM_CHECKED = 10_000
_MOST_CLASSES = 1000
Examples = Callable[[], Iterable[Example]]


class Splits(ModelConfig):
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

    def check_keys(self) -> None:
        if self.split_column and self.evaluation_data:
            raise ValueError("`split_column` divides `data`, so it has no use beside `evaluation_data`.")


class Prepared(NamedTuple):
    model: Model  # with its head
    kind: tasks.Kind
    training: Examples
    unseen: list[Example]
    checked: list[Example]  # the training examples, or the first of a stream
    partial: str | None


def _open(data: str, splits: Splits, table: TaskTableConfig, like: tasks.Task | None = None) -> tasks.Task:
    return tasks.open_task(data, table.columns._replace(split_column=splits.split_column), like)


def _divide(task: tasks.Task, splits: Splits, table: TaskTableConfig) -> tuple[Examples, Iterable[Example]]:
    """Returns the examples to train on, and those to measure on."""

    def everything() -> Iterable[Example]:
        return itertools.islice(task.examples("train"), splits.limit)

    if splits.evaluation_data:
        return everything, _open(splits.evaluation_data, splits, table, like=task).examples("dev")
    if len(task.source.parts) > 1:
        if splits.split_column:
            raise InputError(f"{splits.data} has a development file of its own, so `split_column` has no use.")
        return everything, task.examples("dev")
    held_out_families: set[str] = set()
    if splits.split_column:  # there may be few families, so they are counted off and not left to a hash
        families = sorted(
            {example.family or "" for example in everything()}, key=lambda name: zlib.crc32(name.encode())
        )
        held_out_families = set(families[: max(1, round(splits.holdout * len(families)))])

    def is_held_out(example: Example) -> bool:
        if splits.split_column:
            return example.family in held_out_families
        return zlib.crc32(example.inputs[-1].encode()) < splits.holdout * 2**32

    return lambda: itertools.filterfalse(is_held_out, everything()), filter(is_held_out, everything())


def _classes(task: tasks.Task, examples: list[Example], table: TaskTableConfig) -> dict[str, str]:
    """Maps each label in the data to its class. In `labels`, the classes are named in the order of their numbers."""
    places: dict[str, str] = {}
    for example in examples:
        places.setdefault(example.expected[0], example.place)
    has_shares, written = any(map(labels.is_share, places)), set(map(labels.key, places))
    if not has_shares and not 2 <= len(written) <= _MOST_CLASSES:
        raise InputError(f"{task.source.name} has {len(places):,} distinct labels. Check `label_column` and `task`.")
    numbering = examples[0].numbering
    by_number = sorted(places, key=lambda label: (tables.as_number(label) or 0, label))
    in_data = numbering or (("0", "1") if has_shares else by_number)
    names = list(dict.fromkeys(map(labels.key, table.labels or (task.known and task.known.labels) or in_data)))
    classes = {name: name for name in names}
    if table.labels and len(numbering) == len(names) and not written <= set(names):
        return classes | dict(zip(numbering, names, strict=True))
    numbered = names if table.labels else None
    for label, place in places.items():
        classes[label] = labels.resolve(label, names, place, numbered, table.label_threshold)
    return classes


def _leakage(copies: int, near_duplicates: int, measured: int) -> Iterator[str]:
    if copies:
        yield f"{copies:,} of the {measured:,} measured examples are also in the training data."
    if near_duplicates > copies:
        yield (
            f"{near_duplicates:,} of the {measured:,} measured examples are near-duplicates of a training example, so "
            "the scores overstate what new text would get. If rows share templates, set `split_column`."
        )


class FineTuneJob(Job, name="finetune"):
    """Fine-tunes an encoder for classification, regression or extractive question answering."""

    metrics_given = task_scores.METRICS

    splits: Splits
    table: TaskTableConfig
    training: FineTuning
    seeds: Seeds = 1

    def is_paired(self) -> bool:
        return True

    def unused_keys(self) -> dict[str, str]:
        holdout = {"holdout": "`evaluation_data` is set"} if self.splits.evaluation_data else {}
        return self.set_by_user(holdout | self.training.unused_lora_keys())

    def prepare(self, base: Model) -> Prepared:
        """Gives the model a head for the task, splits the data, and checks all of it."""
        splits, table, settings = self.splits, self.table, self.training
        task = _open(splits.data, splits, table)
        kind = table.task or task.kind("train")
        training, held_out = _divide(task, splits, table)
        selection = Selection(splits.evaluation_limit)
        unseen = list(selection.of(held_out, unit="held-out examples"))
        checked = list(itertools.islice(training(), _ROWS_OF_A_STREAM_CHECKED if task.source.is_stream else None))
        if not (unseen and checked):
            raise InputError(f"{splits.data} has too few rows to both train and measure on. Set `evaluation_data`.")
        classes = _classes(task, [*checked, *unseen], table) if kind == "classification" else {}

        def renamed(example: Example) -> Example:
            if not classes:
                return example
            if example.expected[0] not in classes:
                raise InputError(f"{example.place}: the label {example.expected[0]!r} is new. List all in `labels`.")
            return example._replace(expected=(classes[example.expected[0]],))

        model = finetune.with_head(base, kind, list(dict.fromkeys(classes.values())), settings.seed)
        parameters.prepare(model, settings)
        collections.deque(
            finetune.examples(finetune.tokenizer_for(model, settings), map(renamed, checked), settings), 0
        )
        return Prepared(
            model, kind, lambda: map(renamed, training()), [*map(renamed, unseen)], checked, selection.partial
        )

    def run(self, workdir: Workdir) -> Result:
        splits, table = self.splits, self.table
        named = {"data": splits.data, "evaluation_data": splits.evaluation_data}
        inputs = {role: _open(data, splits, table).source.provenance for role, data in named.items() if data}
        base = splits.load()
        model, kind, training, unseen, checked, partial = self.prepare(base)
        workdir.begin(model=loading.provenance(base), **inputs)
        classes = f" into {', '.join(model.labels[:9])}" if kind == "classification" else ""
        progress.say(f"The task is {kind}{classes}.")

        def measure(subject: Subject) -> Measurement:
            measuring = table.model_copy(update={"labels": None, "task": kind})
            return replace(task_scores.task_scores(subject, unseen, measuring, splits.precision), partial=partial)

        def fit(seed: int, checkpoints: Path | None) -> Fitted:
            with_head = finetune.with_head(base, kind, model.labels, seed)
            return finetune.fit(with_head, training, self.training.model_copy(update={"seed": seed}), checkpoints)

        seen = {example.inputs for example in checked}
        copies, seeds = sum(example.inputs in seen for example in unseen), seeds_from(self.training.seed, self.seeds)
        evals = [Eval("task", task_scores.TASK, measure)]
        result = before_and_after("Fine-tuning", model, fit, evals, seeds, workdir, lambda _: {"task": copies}, base)
        near = overlap.count_near_duplicates([" ".join(one.inputs) for one in unseen], map(" ".join, seen))
        result.details["labels"], result.counts["near_duplicates"] = model.labels, near
        result.notices += _leakage(copies, near, len(unseen))
        result.weaknesses.append("`before` is the encoder with its new head, which is random unless it had this one.")
        return result
