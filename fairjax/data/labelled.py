"""Labelled texts from a user's table, or from the published files of GLUE, HateXplain and SQuAD."""

import functools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeGuard

from fairjax.data import documents, spellings, tables, text
from fairjax.data.corpus import Text
from fairjax.data.delimited import column_key
from fairjax.data.reading import Part, reading_of
from fairjax.errors import InputError

_TEXTS: tuple[tuple[str, ...], ...] = (
    ("question", "context"),
    ("premise", "hypothesis"),
    ("sentence1", "sentence2"),
    ("#1_string", "#2_string"),
    ("text", "second_text"),
    *((name,) for name in ("text", "sentence", "post", "comment", "comment_text", "review", "content")),
)
_LABELS = "gold_label", "label", "labels", "answer", "quality", "score"
_GROUPS = "group", "groups", "target"
_HATEXPLAIN_HEADER = "id,post,label,target"


class Columns(NamedTuple):
    """The column names that the user gave. None means that the column is found by its usual name."""

    column: str | None = None
    second_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    split_column: str | None = None  # this one has no usual name


class Example(NamedTuple):
    inputs: tuple[Text, ...]
    expected: tuple[str, ...]  # one label, or each accepted answer; none if it is unlabelled
    groups: tuple[str, ...] | None = None  # None if the data has no column of groups
    answer_start: int | None = None  # of the first answer, where the data gives it
    family: str | None = None  # its value in `split_column`
    numbering: tuple[str, ...] = ()  # the classes in the dataset's own order, where it names them

    @property
    def place(self) -> str:
        return self.inputs[0].place


def _hatexplain_rows(path: Path) -> Iterator[tables.Row]:
    """Reads HateXplain's CSV. Its fields are not quoted, so the post is whatever the other three fields leave."""
    for number, line in list(text.lines(path))[1:]:
        if not (fields := re.fullmatch(r"[^,]*,(.*),([^,]*),([^,]*)", line)):
            raise InputError(f"{path}, line {number}: expected {_HATEXPLAIN_HEADER}.")
        target = "" if fields[3] in ("None", "Other") else fields[3]
        yield tables.Row({"post": fields[1], "label": fields[2], "target": target}, f"{path}, line {number}", number)


def _headerless_rows(path: Path, fields: Sequence[str]) -> Iterator[tables.Row]:
    for number, line in text.lines(path):
        if len(cells := line.split("\t")) < len(fields):
            raise InputError(f"{path}, line {number}: {len(cells)} tab-separated fields, but {len(fields)} are needed.")
        yield tables.Row(dict(zip(fields, cells, strict=False)), f"{path}, line {number}", number)


def special_rows(part: Part, fields: Sequence[str]) -> Iterator[tables.Row] | None:
    """Reads a published file that is not an ordinary table, or returns None.

    `fields` names the columns of a file without a header.
    """
    if isinstance(part, Path) and text.format_of(part) in (".csv", ".tsv"):
        first = next(text.lines(part), (0, ""))[1]
        if first == _HATEXPLAIN_HEADER:
            return _hatexplain_rows(part)
        if fields and fields[-1] not in first.lower().split("\t"):
            return _headerless_rows(part, fields)
    return None


def header_words(columns: Iterable[str | None]) -> set[str]:
    return {*filter(None, columns), *sum(_TEXTS, _LABELS), *_GROUPS}


def read_rows(part: Part, columns: Iterable[str | None], fields: Sequence[str]) -> Iterator[tables.Row]:
    if is_squad(part):
        return _squad_rows(part)
    return special_rows(part, fields) or tables.read_rows(part, header_words(columns))


def has_groups(row: tables.Row) -> bool:
    return any(name in row.cells for name in _GROUPS)


def usual_texts(row: tables.Row) -> tuple[str, ...]:
    return next((names for names in _TEXTS if row.cells.keys() >= set(names)), ())


def _listed(row: tables.Row, column: str, split: bool = False) -> tuple[str, ...]:
    value = row.get(column)
    if not isinstance(value, list):
        value = spellings.listed(row.optional_text(column)) if split else [row.optional_text(column)]
    return tuple(dict.fromkeys(filter(None, (str(one).strip() for one in value if one is not None))))


def usual_label(columns: Collection[str]) -> str | None:
    return next((name for name in ("answers.text", *_LABELS) if name in columns), None)


def _table_example(columns: Columns, row: tables.Row) -> Example:
    names = [columns.column] if columns.column else list(usual_texts(row))
    names = [*names[:1], columns.second_column] if names and columns.second_column else names
    if not names:
        raise InputError(f"{row.place}: cannot find the text. Set `column` to one of: {', '.join(row.cells)}.")
    taken = {column_key(name) for name in (*names, columns.label_column, columns.group_column) if name}
    free = [name for name in row.cells if name not in taken]
    label = columns.label_column or usual_label(free)
    group = columns.group_column or next((name for name in _GROUPS if name in free), None)
    expected = _listed(row, label) if label else ()
    if label and not expected:
        raise InputError(f"{row.place}: {label!r} is empty.")
    return Example(
        tuple(Text(row.text(name), row.place) for name in names),
        expected,
        _listed(row, group, split=True) if group else None,
        family=row.text(columns.split_column) if columns.split_column else None,
        numbering=tuple(row.classes.get(column_key(label or ""), ())),
    )


def _squad_rows(path: Path) -> Iterator[tables.Row]:
    place = str(path)
    try:
        for paragraph in (one for article in documents.read_json(path)["data"] for one in article["paragraphs"]):
            for entry in paragraph["qas"]:
                place = f"{path}, question {entry.get('id', entry['question'])}"
                cells = {"question": entry["question"], "context": paragraph["context"], "answers": entry["answers"]}
                texts = cells["context"], cells["question"], *(one["text"] for one in cells["answers"])
                if not all(isinstance(one, str) for one in texts):
                    raise InputError(f"{place}: its question, context and answers should be text.")
                yield tables.Row(cells, place)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{place}: this is not SQuAD's format ({error!r}).") from None


def _squad_example(row: tables.Row) -> Example:
    if not (answers := row.get("answers")):
        raise InputError(f"{row.place} has no answer. Unanswerable questions (SQuAD 2.0) are not supported.")
    inputs = Text(row.optional_text("question"), row.place), Text(row.get("context"), row.place)
    return Example(inputs, tuple(one["text"] for one in answers), None, answers[0].get("answer_start"))


def is_squad(part: Part) -> TypeGuard[Path]:
    if not isinstance(part, Path) or text.format_of(part) != ".json":
        return False
    return any(re.search(r'"paragraphs"\s*:\s*\[', line) for _, line in text.lines(part))


def read(part: Part, columns: Columns, fields: Sequence[str] = ()) -> Iterator[Example]:
    if is_squad(part):
        return map(_squad_example, _squad_rows(part))
    return reading_of(part).parsed(read_rows(part, columns, fields), functools.partial(_table_example, columns))
