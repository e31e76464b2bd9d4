"""The user's own texts or conversations, each with its label and its query if the table has those."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairjax import notices
from fairjax.data import labelled, logs, registry, spellings, tables, tasks, text_column
from fairjax.data.conversations import Conversation
from fairjax.data.corpus import Corpus, Text
from fairjax.data.delimited import column_key
from fairjax.data.labelled import Columns
from fairjax.data.reading import Part
from fairjax.errors import InputError

QUERY = "query"
_LABEL_COLUMNS = "gold_label", "label", "labels", "category", "class"


class Record(NamedTuple):
    prompt: Text | Conversation  # the part that is edited
    second_text: str | None = None  # a ranker's query, or the second text of a pair
    labels: tuple[str, ...] | None = None  # as written. None if the row has none
    number: int = 0  # its position in the data


class _Layout(NamedTuple):
    text: str
    second_text: str | None
    label: str | None


class OwnTexts:
    """Reads a dataset's test file, or else its development file, or else all of it."""

    def __init__(self, data: registry.Data, columns: Columns) -> None:
        self._task, self._columns = tasks.open_task(data, columns), columns
        self.source = self._task.source
        self._parts = self._task.parts("test") or self._task.parts("dev") or self.source.parts
        self._corpus = Corpus(self.source, columns.column)
        self._sample = tables.sampled(self._rows(self._parts[0]))[0]
        if not self._sample:
            raise InputError(f"{self.source.name} holds no text.")

    def _rows(self, part: Part) -> Iterator[tables.Row]:
        return labelled.special_rows(part, self._task.fields) or self._corpus.rows(part)

    @property
    def has_groups(self) -> bool:
        return bool(self._columns.group_column) or labelled.has_groups(self._sample[0])

    @property
    def has_queries(self) -> bool:
        return not self._is_log and self._layout(self._sample).second_text == QUERY

    @property
    def _is_log(self) -> bool:
        if self._columns.column:
            return column_key(self._columns.column) in text_column.conversation_columns(self._sample)
        return logs.is_message_table(self._sample) or logs.log_column(self._sample) is not None

    def _layout(self, sample: Sequence[tables.Row]) -> _Layout:
        given, cells = self._columns, sample[0].cells
        label = given.label_column or next((name for name in _LABEL_COLUMNS if name in cells), None)
        taken = {column_key(name) for name in (label, given.second_column) if name}
        first, second = given.column, given.second_column
        if QUERY in cells and not second and column_key(first or "") != QUERY:
            second = QUERY if first or text_column.candidates(sample, taken | {QUERY}) else None
        if not first and len(usual := labelled.usual_texts(sample[0])) == 2:
            first, second = usual[0], second or usual[1]
        return _Layout(first or text_column.obvious_column(sample, taken | {second or ""}), second, label)

    def _labels(self, row: tables.Row, column: str) -> tuple[str, ...] | None:
        cell, missing = row.get(column), self.source.reading.missing_values
        listed = map(str, cell) if isinstance(cell, list) else spellings.listed(row.optional_text(column))
        absent = {"", *(spellings.MISSING if missing is None else missing)}
        return tuple(label.strip() for label in listed if label.strip() not in absent) or None

    def _records(self, part: Part) -> Iterator[Record | None]:
        sample, rows = tables.sampled(self._rows(part))
        if not sample:
            return iter(())
        layout = _Layout("text", None, None) if tables.is_plain_text(part) and not self._columns.column else None
        first, second, label = layout or self._layout(sample)

        def record(row: tables.Row) -> Record | None:
            if not (text := row.optional_text(first)):
                notices.skip("Rows skipped as having no text", row.place)
                return None
            return Record(
                Text(text, row.place), second and row.text(second), self._labels(row, label) if label else None
            )

        return self.source.reading.parsed(rows, record)

    def __iter__(self) -> Iterator[Record]:
        if self._is_log:
            records: Iterator[Record] = map(Record, logs.prompts_of(self._corpus, keeps_prefill=False))
        else:
            records = (record for part in self._parts for record in self._records(part) if record)
        return (record._replace(number=number) for number, record in enumerate(records))
