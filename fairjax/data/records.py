"""A training set as rows with one or more texts, whatever its format."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Int

from fairjax.data import labelled, spellings, tables, tasks, text_column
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

    def classes(self, column: str | None) -> Int[np.ndarray, " rows"] | None:
        """Numbers each row's class, with -1 for an unlabelled row. The default `column` has a usual name.

        Returns None if there is no such column, or if it holds answers, measurements or a single value.
        """
        texts, first, known = self.columns(), next(self.rows()), self.task.known
        column = column or labelled.usual_label(first.cells.keys() - set(texts))
        if column is None or (known and known.kind != "classification"):
            return None
        numbers: dict[str, int] = {}
        first.get(column)  # refuses a misnamed column. A later record may lack the key, and is then unlabelled
        cells = (row.cells.get(column_key(column)) for row in self.rows())
        as_written = np.fromiter((numbers.setdefault(_written(cell), len(numbers)) for cell in cells), int)
        marks = {"", *self.task.unlabelled_marks(set(numbers) - {""}, len(texts) == 2)}
        names = {label: spellings.folded(label) for label in numbers if label not in marks}
        classes = {name: number for number, name in enumerate(sorted(set(names.values())))}
        numbered = np.array([classes[names[label]] if label in names else -1 for label in numbers])[as_written]
        has_fractions = any((tables.as_number(name) or 0) % 1 for name in classes)
        return numbered if 2 <= len(classes) <= np.sum(numbered >= 0) / 2 and not has_fractions else None


def _written(cell: Any) -> str:
    """Returns a label as text, with one spelling for each whole number."""
    text = "" if cell is None else str(cell).strip()
    value = tables.as_number(text)
    return f"{value:.0f}" if value is not None and value.is_integer() else text


def open_records(data: Location, columns: Sequence[str] | None, selection: Selection) -> Records:
    """Opens a dataset's training files, or all of its files if none is named as a training split."""
    task = tasks.open_task(data, labelled.Columns())
    return Records(task, task.parts("train") or task.source.parts, columns or (), selection)
