"""Texts from a plain file, a table column or a dataset, streamed and re-readable."""

import html
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from fairjax.data import registry, tables
from fairjax.data.conversations import holds_conversation
from fairjax.data.reading import Part
from fairjax.data.selection import Selection, in_hash_split
from fairjax.data.text_column import LOG_COLUMNS, TEXT_COLUMNS, obvious_column
from fairjax.errors import InputError

Record = TypeVar("Record")


class Text(str):
    """A string that knows where it came from, so that an error deep in scoring can name the line."""

    place: str

    def __new__(cls, value: str, place: str = "a text") -> "Text":
        instance = super().__new__(cls, value)
        instance.place = place
        return instance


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

    def with_rows(self) -> Iterator[tuple[Text, tables.Row]]:
        """Yields each text with its table row, for jobs that read other columns too."""
        return self.selected(record for part in self.source.parts for record in self._read(part))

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

    def rows(self, part: Part) -> Iterator[tables.Row]:
        """Yields the rows of one part. Without `column`, a plain text file has a row for each line."""
        if self.column or not tables.is_plain_text(part):
            return tables.read_rows(part, [self.column] if self.column else (*TEXT_COLUMNS, *LOG_COLUMNS))
        rows = tables.line_rows(part)
        if self.source.credit and registry.entries().get(self.source.name, {}).get("html_escaped"):
            return (tables.Row({"text": " ".join(html.unescape(row.text("text")).split())}, row.place) for row in rows)
        return rows

    def text_column(self, part: Part, sample: Sequence[tables.Row]) -> str:
        return self.column or ("text" if tables.is_plain_text(part) else obvious_column(sample))

    def _read(self, part: Part) -> Iterator[tuple[Text, tables.Row] | None]:
        sample, rows = tables.sampled(self.rows(part))
        column = self.text_column(part, sample) if sample else ""
        for row in rows:
            value = row.optional_text(column)
            if row is sample[0] and holds_conversation(value):  # it would be scored as JSON text
                raise InputError(f"{row.place}: this is a conversation, and the job reads plain text. Set `column`.")
            yield (Text(value, row.place), row) if value else None


def open_corpus(location: registry.Data, column: str | None = None, limit: int | Selection | None = None) -> Corpus:
    return Corpus(registry.resolve(location), column, limit if isinstance(limit, Selection) else Selection(limit))


def split(texts: Iterable[Text], fraction: float, held_out: bool) -> Iterator[Text]:
    """Yields one side of a hash split, which works on a stream and never puts a repeated text on both sides."""
    return (value for value in texts if in_hash_split(value, fraction) == held_out)
