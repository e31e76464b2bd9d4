"""Texts from a plain file, a table column or a dataset, streamed and re-readable."""

import html
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fairjax.data import registry, tables, text
from fairjax.data.conversations import holds_conversation
from fairjax.data.reading import Part
from fairjax.data.selection import Selection, in_hash_split
from fairjax.data.text_column import LOG_COLUMNS, ROWS_INSPECTED, TEXT_COLUMNS, obvious_column
from fairjax.errors import InputError

Record = TypeVar("Record")


class Text(str):
    """A string that knows where it came from, so that an error deep in scoring can name the line."""

    place: str

    def __new__(cls, value: str, place: str = "a text") -> "Text":
        instance = super().__new__(cls, value)
        instance.place = place
        return instance


TextAndRow = tuple[Text, tables.Row | None]


def place_of(value: str, index: int) -> str:
    return value.place if isinstance(value, Text) else f"text {index}"


@dataclass
class Corpus:
    source: registry.Source
    column: str | None = None
    selection: Selection = field(default_factory=Selection)
    empty_cells: int = 0  # rows skipped in the latest pass because they had no text

    def __iter__(self) -> Iterator[Text]:
        return (value for value, _ in self.with_rows())

    def with_rows(self) -> Iterator[TextAndRow]:
        """Yields each text with its table row, for jobs that read other columns too."""
        return self.selected(record for part in self.source.parts for record in _unless_a_log(self._read(part)))

    def selected(self, records: Iterable[Record | None]) -> Iterator[Record]:
        """Yields the records that `limit` and `sample` keep. None stands for an empty cell, which is only counted."""

        def filled() -> Iterator[Record]:
            for record in records:
                if record is None:
                    self.empty_cells += 1
                else:
                    yield record

        self.empty_cells, has_text = 0, False
        for record in self.selection.of(filled(), unit="texts"):
            has_text = True
            yield record
        if not has_text:
            raise InputError(f"{self.source.name} holds no text.")

    def _is_plain(self, part: Part) -> bool:
        return tables.is_plain_text(part) and self.column is None

    def rows(self, part: Part) -> Iterator[tables.Row]:
        """Yields the rows of one part. A plain text file is read as a table with the single column `text`."""
        if not self._is_plain(part):
            return tables.read_rows(part, [self.column] if self.column else (*TEXT_COLUMNS, *LOG_COLUMNS))
        return (tables.Row({"text": line}, line.place) for line in self._lines(part))

    def text_column(self, part: Part, sample: Sequence[tables.Row]) -> str:
        return self.column or ("text" if self._is_plain(part) else obvious_column(sample))

    def _lines(self, path: Any) -> Iterator[Text]:
        escaped = registry.entries().get(self.source.name, {}).get("html_escaped") and self.source.credit
        for number, line in text.lines(path):
            yield Text(" ".join(html.unescape(line).split()) if escaped else line, f"{path}, line {number}")

    def _read(self, part: Part) -> Iterator[TextAndRow | None]:
        if self._is_plain(part):
            yield from ((line, None) for line in self._lines(part))
            return
        rows = self.rows(part)
        if sample := list(itertools.islice(rows, ROWS_INSPECTED)):
            column = self.text_column(part, sample)
            for row in itertools.chain(sample, rows):
                value = row.optional_text(column)
                yield (Text(value, row.place), row) if value else None


def _unless_a_log(records: Iterator[TextAndRow | None]) -> Iterator[TextAndRow | None]:
    """Passes the records through, but refuses conversations serialised as JSON, which would be scored as text."""
    for first in itertools.islice(records, 1):
        if first and holds_conversation(first[0]):
            raise InputError(f"{first[0].place}: this is a conversation, and the job reads plain text. Set `column`.")
        yield first
    yield from records


def open_corpus(location: registry.Data, column: str | None = None, limit: int | Selection | None = None) -> Corpus:
    return Corpus(registry.resolve(location), column, limit if isinstance(limit, Selection) else Selection(limit))


def split(texts: Iterable[Text], fraction: float, held_out: bool) -> Iterator[Text]:
    """Yields one side of a hash split, which works on a stream and never puts a repeated text on both sides."""
    return (value for value in texts if in_hash_split(value, fraction) == held_out)
