"""Copies a training set in its original format, dropping some rows and inserting variants after others."""

import copy
import csv
import io
import itertools
import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fairjax import files
from fairjax.data import delimited, documents, labelled, records, tables, text
from fairjax.data.delimited import column_key
from fairjax.data.reading import Part
from fairjax.errors import InputError

Changes = Mapping[str, Any]  # new values by column. An empty mapping keeps the row unchanged
Plan = Callable[[tables.Row], list[Changes]]  # what to write for a row. It is called once for each, in order


def _changed(record: Any, changes: Changes) -> Any:
    if isinstance(record, str):
        return changes.get("text", record)
    record = copy.deepcopy(record) if changes else record
    for name, value in list(record.items()):
        if (key := column_key(name)) in changes:
            record[name] = changes[key]
        elif isinstance(value, dict):
            record[name] = {inner: changes.get(f"{key}.{column_key(inner)}", old) for inner, old in value.items()}
    return record


def _line_editor(path: Path, expected: Iterable[str], fields: Iterable[str]) -> tuple[str, Callable[..., str]]:
    """Returns the delimiter ("" unless cells may be quoted), and a function that edits a row's raw text."""

    def replaced(row: tables.Row, written: str, changes: Changes) -> str:
        for name, value in changes.items():
            before, _, after = written.rpartition(row.text(name))
            written = before + value + after
        return written

    def as_json(_: tables.Row, written: str, changes: Changes) -> str:
        return json.dumps(_changed(json.loads(written), changes), ensure_ascii=written.isascii())

    if text.format_of(path) in tables.JSON_FORMATS:
        return "", as_json
    if tables.is_plain_text(path) or labelled.special_rows(path, list(fields)):
        return "", replaced
    delimiter, quoted, _, header = delimited.layout(path, labelled.header_words(expected))

    def as_cells(_: tables.Row, written: str, changes: Changes) -> str:
        parsed = csv.reader(io.StringIO(written, newline=""), delimiter=delimiter, skipinitialspace=True)
        cells = next(parsed) if quoted else written.split(delimiter)
        cells = [str(changes.get(column_key(name), cell)) for name, cell in zip(header, cells, strict=False)]
        csv.writer(line := io.StringIO(), delimiter=delimiter).writerow(cells)
        return line.getvalue().removesuffix("\r\n") if quoted else delimiter.join(cells)

    return delimiter if quoted else "", as_cells


def _lines(source: records.Records, path: Path, plan: Plan) -> Iterator[str]:
    """Yields the rewritten file. Unchanged rows, and everything between rows, are copied exactly."""
    delimiter, edit = _line_editor(path, source.wanted, source.task.fields)
    lines = text.raw_lines(path, verbatim=True)
    done = 0
    ending = "\n"
    for row in source.of_part(path):
        yield from itertools.islice(lines, row.line - done - 1)
        taken: list[str] = []
        taking = (taken.append(line) or line for line in lines)  # type: ignore[func-returns-value]
        next(csv.reader(taking, delimiter=delimiter, skipinitialspace=True) if delimiter else taking)
        written, end = re.split(r"(?=(?:\r\n|\r|(?<!\r)\n)?\Z)", "".join(taken), maxsplit=1)
        done, ending = row.line + len(taken) - 1, end or ending
        if written.startswith("\ufeff"):  # a byte-order mark belongs to the file, whatever becomes of the row
            yield written[0]
            written = written[1:]
        if versions := [edit(row, written, changes) if changes else written for changes in plan(row)]:
            yield ending.join(versions) + end
    yield from lines


def _squad(source: records.Records, path: Path, plan: Plan) -> Any:
    """Rewrites a SQuAD document. A variant has a different context, so it gets its own paragraph and id."""
    document, rows = documents.read_json(path), source.of_part(path)
    for article in document["data"]:
        paragraphs = []
        for paragraph in article["paragraphs"]:
            kept, added = [], []
            for entry in paragraph["qas"]:
                for number, changes in enumerate(plan(next(rows))):
                    if not changes:
                        kept.append(entry)
                        continue
                    variant = _changed(entry, changes) | ({"id": f"{entry['id']}-{number}"} if "id" in entry else {})
                    added.append(_changed(paragraph | {"qas": [variant]}, changes))
            if kept:
                paragraphs.append(paragraph | {"qas": kept})
            paragraphs += added
        article["paragraphs"] = paragraphs
    return document


def _parquet(source: records.Records, path: Path, destination: Path, plan: Plan) -> None:
    import pyarrow.parquet

    rows = source.of_part(path)
    with (
        pyarrow.parquet.ParquetFile(path) as file,
        pyarrow.parquet.ParquetWriter(destination, file.schema_arrow) as out,
    ):
        for batch in file.iter_batches(4096):
            planned = [(index, changes) for index in range(len(batch)) for changes in plan(next(rows))]
            table = pyarrow.Table.from_batches([batch.take(pyarrow.array([index for index, _ in planned], "int64"))])
            touched = {key.partition(".")[0] for _, changes in planned for key in changes}
            for number, field in enumerate(table.schema):  # other columns never pass through Python
                if column_key(field.name) in touched:
                    cells = zip(table.column(number).to_pylist(), planned, strict=True)
                    values = [_changed({field.name: cell}, changes)[field.name] for cell, (_, changes) in cells]
                    table = table.set_column(number, field, pyarrow.array(values, field.type))
            out.write_table(table)


def file_name(part: Part) -> str:
    if isinstance(part, Path):
        return part.name
    split = re.fullmatch(r"<(\w+) split>", str(part))
    return f"{split[1] if split else 'train'}.jsonl"


def copy_whole(part: Part, destination: Path) -> None:
    if isinstance(part, Path):
        shutil.copyfile(part, destination)
    else:
        with destination.open("w", encoding="utf-8") as stream:
            stream.writelines(_json_line(row, {}) for row in tables.read_rows(part))


def _json_line(row: tables.Row, changes: Changes) -> str:
    """Serialises a row. JSON Lines cannot store a `ClassLabel`'s names, so each class is written by name."""
    named = {column: row.cells[column] for column in row.classes}
    return json.dumps(_changed(row.record, named | dict(changes)), default=str) + "\n"


def rewrite(source: records.Records, part: Part, destination: Path, plan: Plan) -> None:
    """Writes the copy of one part. An `hf:` dataset or a table in memory is written as JSON Lines."""
    if not isinstance(part, Path):
        with destination.open("w", encoding="utf-8") as stream:
            for row in itertools.islice(source.of_part(part), source.selection.limit):
                stream.writelines(_json_line(row, changes) for changes in plan(row))
        return
    if text.format_of(part) == ".parquet":
        return _parquet(source, part, destination, plan)
    if labelled.is_squad(part):
        pieces: Iterable[str] = [json.dumps(_squad(source, part, plan))]
    elif text.format_of(part) in tables.JSON_FORMATS and next(text.lines(part))[1].startswith("["):
        listed = zip(documents.read_json(part), source.of_part(part), strict=True)
        pieces = [json.dumps([_changed(record, changes) for record, row in listed for changes in plan(row)], indent=1)]
    else:
        pieces = _lines(source, part, plan)
    try:
        with (
            files.writing(destination, text.packing_of(part)) as raw,
            io.TextIOWrapper(raw, text.encoding_of(part), newline="") as written,
        ):
            written.writelines(pieces)
    except UnicodeEncodeError as error:
        raise InputError(
            f"{part} is {error.encoding}, which lacks a letter of a group term. Save it as UTF-8."
        ) from None
