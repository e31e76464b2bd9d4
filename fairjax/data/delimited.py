"""CSV and TSV as people save them: any common delimiter, a title above the header, empty rows."""

import collections
import csv
import functools
import itertools
import re
from collections.abc import Collection, Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

from fairjax import notices
from fairjax.data import text
from fairjax.data.reading import reading_of
from fairjax.errors import InputError

_DELIMITERS = "\t;|,"  # commas come last, because names and numbers may hold them
_ONE_COLUMN = "\x1f"  # a delimiter that no text has
_BETWEEN_CELLS = re.compile(r"[\t;|,]")
_TIGHT_DELIMITER = re.compile(r"\t|[;|,](?! )")  # in prose, a space follows
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
_SAMPLE_LINES = 50
Line = tuple[int, str]
Cells = tuple[int, list[str]]  # the line that a row starts on, and its cells


class Layout(NamedTuple):
    delimiter: str
    quoted: bool
    header_line: int  # 0 without a header
    header: list[str]


@functools.lru_cache(maxsize=4096)  # it is called for every cell
def column_key(name: str) -> str:
    """Normalises a column name's case and spacing: `Sent More` becomes `sent_more`."""
    return re.sub(r"[\s\-]+", "_", name.strip().lower())


def _rows(path: Path, delimiter: str, quoted: bool, first_line: int = 1) -> Iterator[Cells]:
    csv.field_size_limit(max(csv.field_size_limit(), text.MAX_LINE_CHARACTERS))
    reader = csv.reader(
        itertools.islice(text.raw_lines(path), first_line - 1, None),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = first_line
    try:
        for cells in reader:
            if any(cell.strip(" \t\u00a0\x1a") for cell in cells):
                yield line, [cell.strip() for cell in cells]
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quotation mark is unclosed or misplaced ({error}). "
            "If quotation marks are part of the text, set `quoting` to false."
        ) from None


def _filled_width(cells: list[str]) -> int:
    return max(index + 1 for index, cell in enumerate(cells) if cell)


def _first_lines(path: Path) -> list[Line]:
    lines = ((number, line.rstrip("\n")) for number, line in enumerate(text.raw_lines(path), 1))
    # `sep=` is Excel's note of the delimiter.
    filled = (pair for pair in lines if pair[1].strip(f'{_DELIMITERS} "\u00a0\x1a') and not pair[1].startswith("sep="))
    if not (first := list(itertools.islice(filled, _SAMPLE_LINES))):
        raise InputError(f"{path} is empty.")
    return first


def _header_line(lines: list[Line], expected: Collection[str]) -> Line:
    """Finds the header: the line with the most expected column names, or else the first line below any title."""
    cells = [[cell for part in _BETWEEN_CELLS.split(line) if (cell := part.strip('" '))] for _, line in lines]
    named = [len({column_key(cell) for cell in row} & set(expected)) for row in cells]
    delimited = [bool(_TIGHT_DELIMITER.search(line)) and not _QUOTED_CELL.fullmatch(line) for _, line in lines]
    is_row = [len(row) > 1 and is_delimited for row, is_delimited in zip(cells, delimited, strict=True)]
    start = is_row.index(True) if 2 * sum(is_row[1:]) > len(is_row) - 1 and any(is_row[:5]) else 0
    # A cell further down that happens to read "text" is not a header, unless it is the only one: a header of two rows.
    last = start + 1 if sum(map(bool, named[start:])) == 1 else start
    if not any(is_row) and not named[0]:  # A single column. A title has several words, and a blank line may follow it
        after_blank = [index for index in range(1, min(5, len(lines))) if lines[index][0] > lines[index - 1][0] + 1]
        last = max([int(" " in lines[0][1].strip()), *after_blank[:1]])
    best = max(range(len(lines[: last + 1])), key=lambda index: (named[index], index == start, -index))
    return lines[best]


def _sniffed(sample: str, delimiters: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(delimiters)
    try:
        return sniffer.sniff(sample, delimiters).delimiter
    except csv.Error:
        return _ONE_COLUMN


@functools.lru_cache(64)  # training opens its file anew in every epoch
def _tsv_is_quoted(path: Path, first_line: int, version: Hashable) -> bool:
    """Whether quotation marks in a TSV file delimit cells.

    Spreadsheets quote TSV cells. Most datasets do not, and then a leading quotation mark is part of the text.
    """
    plain = {len(cells) for _, cells in _rows(path, "\t", False, first_line)}
    try:
        widths, merged = set(), None
        for line, cells in _rows(path, "\t", True, first_line):
            widths.add(len(cells))
            merged = merged or (line if any("\n" in cell and "\t" in cell for cell in cells) else None)
    except InputError:
        return False
    if merged and len(widths) == len(plain) == 1:
        raise InputError(
            f"{path}, line {merged}: a quotation mark opens a cell that takes in the next rows. "
            "Set `quoting` to false if it is part of the text, or to true if that is one cell."
        )
    return len(widths) == 1


def layout(path: Path, expected: Collection[str]) -> Layout:
    """Finds the file's delimiter, quoting and header, unless the user has given them."""
    given, lines = reading_of(path), _first_lines(path)
    number, line = lines[0] if given.header is False else _header_line(lines, list(map(column_key, expected)))
    # Without a header, the first line is a text, and its commas are not delimiters.
    delimiter = given.separator or _sniffed(line, "\t" if given.header is False else _DELIMITERS)
    quoted = given.quoting
    if quoted is None:
        quoted = delimiter != "\t" or _tsv_is_quoted(path, number, text.version_of(path))
    _, cells = next(_rows(path, delimiter, quoted, number), (number, [line]))
    if given.header is False:
        return Layout(delimiter, quoted, 0, ["text", *(f"column_{n}" for n in range(2, len(cells) + 1))])
    return Layout(delimiter, quoted, number, cells)


def read(path: Path, expected: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yields each row's line number and its cells by column name."""
    delimiter, quoted, header_line, header = layout(path, expected)
    columns, width = [column_key(name) for name in header], _filled_width(header)
    repeated = [name for name, count in collections.Counter(columns).items() if name and count > 1]
    if repeated and len(repeated[0]) > 1:  # OpineDB fills unused columns with `x`
        raise InputError(f"{path}, line {header_line}: the column {repeated[0]!r} appears twice.")
    if expected and header_line and not set(columns) & set(map(column_key, expected)):
        taken = ", ".join(header)[:80]
        notices.add(f"{path}: took {taken!r} for the header. If it is a row of data, set `header` to false.")
    for line, cells in itertools.islice(_rows(path, delimiter, quoted, header_line or 1), bool(header_line), None):
        if cells == header and header_line and width > 1:  # joined files repeat their header
            continue
        if len(cells) < width or any(cells[len(columns) :]):
            problem = (
                f"{path}, line {line}: {len(cells)} fields, but the header on line {header_line} has {width}. "
                f"A cell that holds {delimiter!r} must be in quotation marks, unless `delimiter` should be another."
            )
            reading_of(path).bad_row(InputError(problem))
        else:
            yield line, {name: cell for name, cell in zip(columns, cells, strict=False) if name}


def bare_rows(path: Path) -> Iterator[Cells]:
    """Yields the rows of a file that needs no header. Its cells may also be separated by spaces."""
    given, lines = reading_of(path), _first_lines(path)
    # Sniff the sample's last line, which is below any header.
    delimiter = given.separator or _sniffed(lines[-1][1].replace('"', ""), f"{_DELIMITERS} ")
    rows = _rows(path, delimiter, given.quoting is not False, lines[0][0])
    return ((line, cells[: _filled_width(cells)]) for line, cells in rows)
