"""Infers which column of a table holds the text, when the user has not named it."""

import re
from collections.abc import Collection, Sequence

from fairjax.data import documents, tables, words
from fairjax.data.conversations import MESSAGE_FIELDS, REQUEST_FIELDS, holds_conversation
from fairjax.errors import InputError

LOG_COLUMNS = *MESSAGE_FIELDS, *REQUEST_FIELDS
TEXT_COLUMNS = "text", "sentence", "content", "review", "post", "comment", "body", "document"
_TEXT_NAME = re.compile(rf"(?:{'|'.join(TEXT_COLUMNS)}|prompt|tweet|message|feedback|utterance|phrase|word|query)s?$")
_METADATA_NAME = re.compile(
    r"(?:^|[_.])(?:id|entity|label|class|category|categories|group|tag|sentiment|user|author|reviewer|rater|annotator"
    r"|city|country|location|url|email|date|time|timestamp)s?$|(?:name|address)$"
    r"|^system(?:_?(?:prompt|message|instruction))?$"
)
_ID_NAME = re.compile(r"(?:^|[_.])(?:id|uuid|guid)s?$")
_PROSE_WORDS = 3  # in the mean cell


def is_metadata(column: str) -> bool:
    """Whether the column's name marks it as metadata, such as an id, a label or an address."""
    return bool(_METADATA_NAME.search(column))


def _filled(rows: Sequence[tables.Row], column: str) -> list[str]:
    return [value for row in rows if (value := str(row.cells.get(column) or "").strip())]


def _is_prose(cells: Sequence[str]) -> bool:
    """Whether the cells read like sentences. Names and addresses can be as long, but are mostly capitalised."""
    initials = [word[0] for cell in cells for word in cell.split() if word[0].isalpha()]
    is_long = sum(map(words.count, cells)) >= _PROSE_WORDS * len(cells)
    return is_long and 4 * sum(map(str.isupper, initials)) < 3 * len(initials)


def conversation_columns(rows: Sequence[tables.Row]) -> list[str]:
    """Returns the columns that hold conversations, leaving out those nested in a whole request."""
    names = dict.fromkeys(name for row in rows for name, cell in row.cells.items() if holds_conversation(cell))
    return [name for name in names if name.rpartition(".")[0] not in names]


def _may_be_text(rows: Sequence[tables.Row], column: str) -> bool:
    """Whether the column holds strings that are neither ids nor JSON."""
    cells = _filled(rows, column)
    is_json = bool(cells) and all(map(documents.opens_like_json, cells))
    return isinstance(rows[0].cells[column], str | None) and not is_json and not _ID_NAME.search(column)


def candidates(rows: Sequence[tables.Row], taken: Collection[str] = ()) -> list[str]:
    """Returns the columns that may hold the text."""
    strings = [name for name in rows[0].cells if name not in taken and _may_be_text(rows, name)]
    if conversation_columns(rows):  # the prose beside a conversation is its system prompt or its reply
        strings = [name for name in strings if _TEXT_NAME.fullmatch(name)]
    cells = {name: _filled(rows, name) for name in strings}
    lettered = [name for name in strings if any(map(str.isalpha, "".join(cells[name])))]
    if len(rows[0].cells) == 1:
        return [name for name in strings if name in TEXT_COLUMNS] or lettered
    # A column called `review` may hold the stars.
    if named := [name for name in TEXT_COLUMNS if name in lettered or cells.get(name) == []]:
        return named
    prose = [name for name in lettered if _is_prose(cells[name])]
    return [name for name in prose or filter(_TEXT_NAME.search, lettered) if not is_metadata(name)]


def obvious_column(rows: Sequence[tables.Row], taken: Collection[str] = ()) -> str:
    """Returns the only column with a usual name, or else the only prose column. Columns in `taken` are excluded."""
    found = candidates(rows, taken)
    if not found and (logs := conversation_columns(rows)):
        raise InputError(
            f"{rows[0].place}: {logs[0]!r} holds conversations, and this job reads plain text. "
            f"Set `column` to one that holds text. The columns are: {', '.join(rows[0].cells)}."
        )
    if len(found) != 1:
        raise InputError(
            f"{rows[0].place}: cannot tell which column holds the text{'' if found else ', if any does'}. "
            f"Set `column` to one of: {', '.join(rows[0].cells)}."
        )
    if len(found[0].split("_")) > 4:
        raise InputError(
            f"{rows[0].place}: the row above, {found[0].replace('_', ' ')[:60]!r}, reads like text, not like a "
            "header. Set `header` to false, or name this column with `column`."
        )
    return found[0]
