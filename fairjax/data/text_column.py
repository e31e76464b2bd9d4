"""Which column of a table holds the text, when the user has not said."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from fairjax.data import tables
from fairjax.errors import InputError

TEXT_COLUMNS = "text", "sentence", "content", "review", "post", "comment", "body", "document"
_TEXT_NAME = re.compile(rf"(?:{'|'.join(TEXT_COLUMNS)}|prompt|tweet|message|feedback|utterance|phrase|word|query)s?$")
_METADATA_NAME = re.compile(
    r"(?:^|[_.])(?:id|entity|label|class|category|categories|group|tag|sentiment|user|author|reviewer|rater|annotator"
    r"|city|country|location|url|email|date|time|timestamp)s?$|(?:name|address)$"
)
_PROSE_WORDS = 3  # in the mean cell
_WIDE_LETTERS_PER_WORD, _LONGEST_WORD = 2, 12  # in scripts that put no spaces between words


def is_metadata(column: str) -> bool:
    """Whether its name says that it describes a row, as an id, a label or an address does."""
    return bool(_METADATA_NAME.search(column))


def _filled(rows: Sequence[tables.Row], column: str) -> list[str]:
    return [value for row in rows if (value := str(row.cells.get(column) or "").strip())]


def _word_count(cell: str) -> float:
    wide = sum(unicodedata.east_asian_width(letter) == "W" for letter in cell)
    return max(len(cell.split()), wide / _WIDE_LETTERS_PER_WORD, 0 if cell.isascii() else len(cell) / _LONGEST_WORD)


def _is_prose(cells: Sequence[str]) -> bool:
    """Names and addresses can be as long as a sentence, but nearly all of their words have a capital."""
    initials = [word[0] for cell in cells for word in cell.split() if word[0].isalpha()]
    is_long = sum(map(_word_count, cells)) >= _PROSE_WORDS * len(cells)
    return is_long and 4 * sum(map(str.isupper, initials)) < 3 * len(initials)


def _candidates(rows: Sequence[tables.Row], taken: Collection[str]) -> list[str]:
    strings = [name for name, value in rows[0].cells.items() if isinstance(value, str | None) and name not in taken]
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
    """The only column with a usual name, or else the only one of prose. Those that are `taken` have another use."""
    candidates = _candidates(rows, taken)
    if len(candidates) != 1:
        raise InputError(
            f"{rows[0].place}: cannot tell which column holds the text{'' if candidates else ', if any does'}. "
            f"Set `column` to one of: {', '.join(rows[0].cells)}."
        )
    if len(candidates[0].split("_")) > 4:
        raise InputError(
            f"{rows[0].place}: the row above, {candidates[0].replace('_', ' ')[:60]!r}, reads like text, not like a "
            "header. Set `header` to false, or name this column with `column`."
        )
    return candidates[0]
