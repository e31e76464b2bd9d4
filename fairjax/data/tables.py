"""Rows from CSV, TSV, JSON, JSON Lines, Parquet, `hf:` datasets and tables in memory, read lazily."""

import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeGuard

from fairjax import reads
from fairjax.data import delimited, documents, in_memory, messages, text
from fairjax.data.delimited import column_key
from fairjax.data.reading import Part, reading_of, table_of
from fairjax.errors import InputError, first_line, suggest

JSON_FORMATS = ".json", ".jsonl", ".ndjson"
FORMATS = ".csv", ".tsv", ".parquet", *JSON_FORMATS
_ROWS_INSPECTED = 20
UNLABELLED = "-"  # as in SNLI and MNLI, where the annotators did not agree


def is_plain_text(part: Part) -> TypeGuard[Path]:
    """Whether this is a file with one text a line, judging by its extension."""
    return isinstance(part, Path) and text.format_of(part) not in FORMATS


def as_number(written: str) -> float | None:
    """Parses a finite number, or returns None. A decimal comma is accepted unless it could separate thousands."""
    try:
        value = float(
            re.sub(
                r"^(-?0|-?\d+(?!,\d{3}$)),(?=\d+$)", r"\1.", unicodedata.normalize("NFKC", written).replace("−", "-")
            )
        )
    except ValueError:
        return None
    return value if math.isfinite(value) else None


@dataclass(frozen=True)
class Row:
    cells: Mapping[str, Any]
    place: str
    line: int = 0  # where it starts, in a format that has lines
    record: Any = None  # as it was given, in a format that has objects
    classes: Mapping[str, list[str]] = field(default_factory=dict)  # by column, where a dataset names its classes

    def get(self, column: str) -> Any:
        key = column_key(column)
        if key not in self.cells:
            raise InputError(f"{self.place}: no column {column!r}. The columns are: {', '.join(self.cells)}.")
        return self.cells[key]

    def optional_text(self, column: str) -> str:
        value = self.get(column)
        if isinstance(value, str):
            return str(value).strip()
        if isinstance(value, dict | list | bytes):
            raise InputError(f"{self.place}: {column!r} should be text, not a {type(value).__name__}.")
        if isinstance(value, float):  # data frames write a missing value as NaN, and 1 as 1.0
            value = None if math.isnan(value) else int(value) if value.is_integer() else value
        return "" if value is None else str(value).strip()

    def text(self, column: str) -> str:
        if not (value := self.optional_text(column)):
            raise InputError(f"{self.place}: {column!r} is empty.")
        return value

    def number(self, column: str) -> float:
        if (value := as_number(self.text(column))) is None:
            raise InputError(f"{self.place}: {column!r} is {self.text(column)!r}, which is not a number.")
        return value

    def choice(self, column: str, allowed: Collection[str]) -> str:
        if (value := self.text(column).lower()) not in allowed:
            raise InputError(f"{self.place}: {column!r} is {value!r}. {suggest(value, allowed)}")
        return value


def sampled(rows: Iterator[Row]) -> tuple[list[Row], Iterator[Row]]:
    """Returns the first rows, to infer the columns from, and an iterator that still yields every row."""
    sample = list(itertools.islice(rows, _ROWS_INSPECTED))
    return sample, itertools.chain(sample, rows)


def _bare_rows(part: Part) -> Iterator[tuple[int, list[str]]]:
    if isinstance(part, Path):
        return delimited.bare_rows(part)
    return ((number, list(map(row.optional_text, row.cells))) for number, row in enumerate(read_rows(part), 1))


def scored_pairs(path: Part) -> Iterator[tuple[int, tuple[str, str], float]]:
    """Yields each line's number, its two texts and the first number after them. A header is optional."""
    has_rows = False
    for rank, (line, cells) in enumerate(_bare_rows(path)):
        if len(cells) == 4 and len(cells[0]) == 1 and as_number(cells[2]) is None:
            cells = cells[1:]  # WS-353 opens each line with a relation
        score = next((value for value in map(as_number, cells[2:4]) if value is not None), None)
        if score is not None and all(cells[:2]):
            has_rows = True
            yield line, (" ".join(cells[0].split()), " ".join(cells[1].split())), score
        elif rank or not re.search("score|rating|sim|mean|human", " ".join(cells[2:]), re.IGNORECASE):
            raise InputError(f"{path}, line {line}: expected two texts and a score.")
    if not has_rows:
        raise InputError(f"{path} holds no scored pairs.")


def _flatten(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        key = prefix + column_key(str(name))
        yield key, value
        if isinstance(value, dict) and not prefix:
            yield from _flatten(value, f"{key}.")


def as_row(record: Any, place: str, line: int = 0) -> Row:
    """Converts a record to a row. The fields of a nested object become columns such as `translation.en`.

    A bare list of messages gets the single column `conversation`.
    """
    if isinstance(record, list) and any(map(messages.is_message, record)):
        return Row({"conversation": record}, place, line, record)
    if not isinstance(record, Mapping):
        raise InputError(f"{place}: expected an object with named fields, not {str(record)[:40]!r}.")
    return Row(dict(_flatten(record)), place, line, record)


def _named(value: Any, names: list[str]) -> Any:
    """Converts class indices to names. `datasets` marks an unlabelled row with the class -1."""
    if isinstance(value, list):
        return [_named(one, names) for one in value]
    return value if not isinstance(value, int) else names[value] if 0 <= value < len(names) else UNLABELLED


def _dataset_rows(records: Iterable[Any], features: Mapping[str, Any] | None, name: str) -> Iterator[Row]:
    """Yields rows with classes by name, since a model may number the same classes in another order."""
    kinds = {column_key(column): getattr(kind, "feature", kind) for column, kind in (features or {}).items()}
    classes = {column: list(kind.names) for column, kind in kinds.items() if hasattr(kind, "int2str")}
    for number, record in enumerate(records, 1):
        row = as_row(record, f"{name}, row {number}")
        named = {column: _named(row.cells[column], names) for column, names in classes.items()}
        yield Row({**row.cells, **named}, row.place, record=record, classes=classes)


def line_rows(path: Path) -> Iterator[Row]:
    """Reads a plain text file as a table with the single column `text`."""
    return (Row({"text": line}, f"{path}, line {number}", number) for number, line in text.lines(path))


def _json_rows(path: Path) -> Iterator[Row]:
    first, second, *_ = *(line for _, line in itertools.islice(text.lines(path), 2)), "", ""
    if first == "{":  # one object, with a line for each field
        yield as_row(documents.read_json(path), str(path))
        return
    has_list_a_line = first.endswith("]") and second.startswith("[")
    if first.startswith("[") and not has_list_a_line:
        for number, record in enumerate(documents.read_json(path), 1):
            yield as_row({"text": record} if isinstance(record, str) else record, f"{path}, item {number}")
        return

    def parse(numbered: tuple[int, str]) -> Row:
        place = f"{path}, line {numbered[0]}"
        return as_row(documents.parse_json(numbered[1], place), place, numbered[0])

    yield from reading_of(path).parsed(text.lines(path), parse)


def _parquet_features(schema: Any) -> Mapping[str, Any] | None:
    if b"huggingface" not in (schema.metadata or {}):
        return None
    import datasets

    return dict(datasets.Features.from_arrow_schema(schema))


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            reads.note_file(path)
            records = (record for batch in file.iter_batches(1024) for record in batch.to_pylist())
            yield from _dataset_rows(records, _parquet_features(file.schema_arrow), str(path))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}).") from None


def _hub_rows(source: str) -> Iterator[Row]:
    """Streams `hf:name[@revision][:config[:split]]`."""
    import datasets

    name, config, split = [*source.removeprefix("hf:").split(":"), "", ""][:3]
    name, _, revision = name.partition("@")
    try:
        options = {"split": split or "train", "revision": revision or None, "streaming": True}
        dataset = datasets.load_dataset(name, config or None, **options)
        yield from _dataset_rows(dataset, dataset.features, source)
    except Exception as error:  # datasets passes on the errors of every library beneath it
        raise InputError(
            f"Cannot read {source}: {first_line(error).rstrip('.')}. The form is hf:NAME[@REVISION][:CONFIG[:SPLIT]]. "
            "A stream needs the network each time, and HF_TOKEN if it is gated."
        ) from None


def read_rows(source: Part, expected: Collection[str] = ()) -> Iterator[Row]:
    """Yields the rows of a file, an `hf:` id or a table in memory.

    The `expected` column names help to find the header.
    """
    if (table := table_of(source)) is not None:
        return _dataset_rows(in_memory.records(table), in_memory.features(table), str(source))
    if not isinstance(source, Path):
        return _hub_rows(str(source))
    kind = text.format_of(source)
    if kind == ".parquet":
        return _parquet_rows(source)
    if kind in JSON_FORMATS:
        return _json_rows(source)
    rows = delimited.read(source, expected)
    return (Row(cells, f"{source}, line {line}", line) for line, cells in rows)
