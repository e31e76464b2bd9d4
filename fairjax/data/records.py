"""A training set as rows with one or more texts, whatever its format."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fairjax.data import labelled, tables, tasks, text_column
from fairjax.data.corpus import Text
from fairjax.data.delimited import column_key
from fairjax.data.reading import Part
from fairjax.data.registry import Location
from fairjax.data.selection import Selection
from fairjax.errors import InputError


@dataclass(frozen=True)
class Records:
    task: tasks.Task
    parts: Sequence[Part]
    wanted: Sequence[str]
    selection: Selection

    def of_part(self, part: Part) -> Iterator[tables.Row]:
        if tables.is_plain_text(part):
            return tables.line_rows(part)
        return labelled.read_rows(part, self.wanted, self.task.fields)

    def rows(self) -> Iterator[tables.Row]:
        return self.selection.of(itertools.chain.from_iterable(map(self.of_part, self.parts)), unit="rows")

    def columns(self) -> list[str]:
        if not (first := tables.sampled(self.rows())[0]):
            raise InputError(f"{self.task.source.name} holds no rows.")
        names = self.wanted or labelled.usual_texts(first[0]) or [text_column.obvious_column(first)]
        for name in names:
            first[0].get(name)
        return list(map(column_key, names))

    def texts(self) -> Iterator[tuple[Text, ...]]:
        columns = self.columns()
        return (tuple(Text(row.optional_text(name), row.place) for name in columns) for row in self.rows())


def open_records(data: Location, columns: Sequence[str] | None, selection: Selection) -> Records:
    """Opens a dataset's training files, or all of its files if none is named as a training split."""
    task = tasks.open_task(data, labelled.Columns())
    return Records(task, task.parts("train") or task.source.parts, columns or (), selection)
