"""CSV and TSV as people save them: any common delimiter, a title above the header, empty rows."""

import collections
import csv
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from fairjax.data import text
from fairjax.errors import InputError

_DELIMITERS = ",\t;|"
_SAMPLE_ROWS = 50
_Row = tuple[int, list[str]]  # the line that a row starts on, and its cells


def column_key(name: str) -> str:
    """Headers match whatever their case and spacing: `Sent More` is `sent_more`."""
    return re.sub(r"[\s\-]+", "_", name.strip().lower())


def _rows(path: Path, delimiter: str, quoted: bool = True, strict: bool = True) -> Iterator[_Row]:
    csv.field_size_limit(max(csv.field_size_limit(), text.MAX_LINE_CHARACTERS))
    reader = csv.reader(
        text.raw_lines(path),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    line = 1
    try:
        for cells in reader:
            hint = line == 1 and cells and cells[0].startswith("sep=")  # Excel's note of the delimiter
            if any(cell.strip(" \t\u00a0\x1a") for cell in cells) and not hint:
                yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quotation mark is unclosed or misplaced ({error}).") from None


def _filled_width(cells: list[str]) -> int:
    return max(index + 1 for index, cell in enumerate(cells) if cell)


def _find_header(path: Path, expected: Collection[str]) -> tuple[str, _Row]:
    """The delimiter and row that name most of the expected columns, or else that give the steadiest table."""
    best: tuple[tuple[float, ...], str, _Row] | None = None
    for delimiter in sorted(_DELIMITERS, key=lambda d: d != "\t") if text.format_of(path) == ".tsv" else _DELIMITERS:
        sample = list(itertools.islice(_rows(path, delimiter, strict=False), _SAMPLE_ROWS))
        widths = collections.Counter(_filled_width(cells) for _, cells in sample)
        names = [len({column_key(cell) for cell in cells} & set(expected)) for _, cells in sample]
        for index, ((line, cells), named) in enumerate(zip(sample, names, strict=True)):
            width = _filled_width(cells)
            # A cell far down that happens to read "text" is not a header.
            above_table = all(_filled_width(above) < max(width, 2) for _, above in sample[:index])
            # Nor is one just below the header, unless it alone names a column: then the header has two rows.
            second_header_row = index == 1 and named > 0 and sum(map(bool, names)) == 1
            if (above_table or second_header_row) and (width > 1 or index < 5):
                steady = widths[width] / len(sample)
                rank = named, width > 1 and steady > 0.5, steady, -index
                if best is None or rank > best[0]:
                    best = rank, delimiter, (line, cells)
    if best is None:
        raise InputError(f"{path} is empty.")
    return best[1], best[2]


def _quoting_fits(path: Path, header: _Row) -> bool:
    """Spreadsheets quote TSV cells; most datasets do not, and then a leading quotation mark is text."""
    try:
        return all(len(cells) == len(header[1]) for line, cells in _rows(path, "\t") if line > header[0])
    except InputError:
        return False


def layout(path: Path, expected: Collection[str]) -> tuple[str, _Row, bool]:
    """The delimiter, the header, and whether cells may be quoted."""
    delimiter, header = _find_header(path, [column_key(name) for name in expected])
    return delimiter, header, delimiter != "\t" or _quoting_fits(path, header)


def read(path: Path, expected: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    delimiter, header, quoted = layout(path, expected)
    columns = [column_key(name) for name in header[1]]
    repeated = [name for name, count in collections.Counter(columns).items() if name and count > 1]
    if repeated and len(repeated[0]) > 1:  # OpineDB fills unused columns with `x`
        raise InputError(f"{path}, line {header[0]}: the column {repeated[0]!r} appears twice.")
    width = _filled_width(header[1])
    for line, cells in _rows(path, delimiter, quoted):
        if line <= header[0] or cells == header[1]:  # joined files repeat their header
            continue
        if len(cells) < width or any(cells[len(columns) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} fields, but the header on line {header[0]} has {width}. "
                f"A cell that holds {delimiter!r} must be in quotation marks."
            )
        yield line, {name: cell for name, cell in zip(columns, cells, strict=False) if name}


def bare_rows(path: Path, width: int) -> Iterator[_Row]:
    """The rows of a file without a header, split by the first delimiter that most often gives `width` cells or more."""

    def fits(delimiter: str) -> int:
        sample = itertools.islice(_rows(path, delimiter, strict=False), _SAMPLE_ROWS)
        return sum(_filled_width(cells) >= width for _, cells in sample)

    # Commas come late, because they may be decimal, or may separate the words within a cell.
    return ((line, cells[: _filled_width(cells)]) for line, cells in _rows(path, max("\t;|, ", key=fits)))
