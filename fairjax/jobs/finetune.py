"""The `finetune` job: give an encoder a head, train both on a task, and save them."""

import collections
import itertools
import zlib
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pydantic import Field, PositiveInt

from fairjax.data import tasks
from fairjax.data.labelled import Example
from fairjax.debias import finetune, parameters
from fairjax.engine import progress
from fairjax.errors import InputError
from fairjax.jobs.base import ModelJob, provenance
from fairjax.jobs.workdir import Workdir
from fairjax.measure import labels as classes
from fairjax.measure import task_scores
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
    overlap: int  # how many of those are in the training data after all


class FineTuneJob(finetune.FineTuning, ModelJob, name="finetune"):
    """Fine-tunes an encoder for classification, regression or extractive question answering."""

    data: str
    """sst2, cola, stsb, mrpc, mnli, rte, wnli, squad or hatexplain; a folder with train and dev files; or a table."""
    evaluation_data: str | None = None
    """Measure on this. null: the development file of `data`, or else `holdout`."""
    holdout: float = Field(0.1, gt=0, lt=1)
    """The share of a lone table that is kept out of training, by a hash of each text or context."""
    evaluation_limit: PositiveInt | None = 2000
    """Measure on only the first N examples."""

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
            return everything, task.examples("dev")
        return lambda: itertools.filterfalse(is_held_out, everything()), filter(is_held_out, everything())

    def _classes(self, task: tasks.Task, examples: Iterable[Example]) -> dict[str, str]:
        """Each label in the data, and its class. In `labels`, the classes are named in the order of their numbers."""
        places: dict[str, str] = {}
        for example in examples:
            places.setdefault(example.expected[0], example.place)
        if not 2 <= len(set(map(classes.key, places))) <= _MOST_CLASSES:
            raise InputError(f"{self.data} has {len(places):,} distinct labels. Check `label_column` and `task`.")
        ordered = sorted(places, key=lambda label: (len(label) * label.isdecimal(), label))
        names = list(dict.fromkeys(map(classes.key, self.labels or (task.known and task.known.labels) or ordered)))
        numbered = names if self.labels else None
        return {name: name for name in names} | {k: classes.resolve(k, names, at, numbered) for k, at in places.items()}

    def prepared(self, base: Model) -> _Prepared:
        """Checks all the data."""
        task = tasks.open_task(self.data, self.columns)
        kind, (training, held_out) = self.task or task.kind("train"), self._splits(task)
        unseen = list(itertools.islice(held_out, self.evaluation_limit))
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
        unseen, seen = list(map(renamed, unseen)), {example.inputs for example in first}
        return _Prepared(
            model, kind, lambda: map(renamed, training()), unseen, sum(one.inputs in seen for one in unseen)
        )

    def run(self, workdir: Workdir) -> Result:
        inputs, base = {"data": tasks.open_task(self.data, self.columns).source.provenance}, self.load_model()
        model, kind, training, unseen, overlap = self.prepared(base)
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
        if overlap:
            result.notices.append(
                f"{overlap:,} of the {len(unseen):,} measured examples are also in the training data."
            )
        result.notices += notices
        result.weaknesses.append("`before` is the encoder with its new head, which is random unless it had this one.")
        result.figures.append(plots.training_curve(trained.details["history"]))
        return result
