"""A fine-tuned model measured on the examples of a labelled table."""

import dataclasses
from collections.abc import Callable

from fairjax.data import tasks
from fairjax.data.labelled import Columns, Example
from fairjax.data.selection import Selection
from fairjax.evals.measurement import Measurement
from fairjax.runs.keys import ModelConfig


class TableSplit(ModelConfig):
    split: tasks.Split = "dev"
    """Which file of a folder or a registered task: train, dev or test."""

    def measured(
        self, columns: Columns, selection: Selection, measure: Callable[[list[Example]], Measurement]
    ) -> Measurement:
        task = tasks.open_task(self.data, columns)
        by_class = selection.sample and task.kind(self.split) == "classification"
        category = (lambda example: example.expected) if by_class else None
        examples = selection.take(task.examples(self.split), self.data, category, "rows")
        return dataclasses.replace(measure(examples), partial=selection.partial)
