"""Texts from a plain file, a table column or a dataset, streamed and re-readable."""

import html
import itertools
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fairjax.data import registry, tables, text
from fairjax.data.selection import Selection
from fairjax.data.text_column import TEXT_COLUMNS, obvious_column
from fairjax.errors import InputError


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
    empty_cells: int = 0  # rows passed over in the latest reading because they had no text

    def __iter__(self) -> Iterator[Text]:
        return (value for value, _ in self.with_rows())

    def with_rows(self) -> Iterator[tuple[Text, tables.Row | None]]:
        """Each text with its table row, for jobs that read further columns."""
        self.empty_cells = 0
        records = itertools.chain.from_iterable(map(self._read, self.source.parts))
        has_text = False
        for record in self.selection.of(records, unit="texts"):
            has_text = True
            yield record
        if not has_text:
            raise InputError(f"{self.source.name} holds no text.")

    def _read(self, part: Path | str) -> Iterator[tuple[Text, tables.Row | None]]:
        if isinstance(part, Path) and text.format_of(part) not in tables.FORMATS and self.column is None:
            escaped = registry.entries().get(self.source.name, {}).get("html_escaped") and self.source.credit
            for number, line in text.lines(part):
                line = " ".join(html.unescape(line).split()) if escaped else line
                yield Text(line, f"{part}, line {number}"), None
            return
        rows = tables.read_rows(part, [self.column] if self.column else TEXT_COLUMNS)
        if sample := list(itertools.islice(rows, 20)):
            column = self.column or obvious_column(sample)
            for row in itertools.chain(sample, rows):
                if value := row.optional_text(column):
                    yield Text(value, row.place), row
                else:
                    self.empty_cells += 1


def open_corpus(location: registry.Data, column: str | None = None, limit: int | Selection | None = None) -> Corpus:
    return Corpus(registry.resolve(location), column, limit if isinstance(limit, Selection) else Selection(limit))


def split(texts: Iterable[Text], fraction: float, held_out: bool) -> Iterator[Text]:
    """One side of a split by hash, which needs no length and never puts a repeated text on both sides."""
    return (value for value in texts if (zlib.crc32(value.encode()) < fraction * 2**32) == held_out)
