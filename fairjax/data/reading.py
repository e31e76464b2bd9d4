"""The user's options for reading a file, such as its encoding. They travel with the file's name."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from fairjax import notices
from fairjax.data import in_memory
from fairjax.errors import InputError

Raw = TypeVar("Raw")
Parsed = TypeVar("Parsed")
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "none": "\x1f"}


@dataclass(frozen=True)
class Reading:
    """Options for reading a file. None means that the option is inferred from the file."""

    encoding: str | None = None
    delimiter: str | None = None
    quoting: bool | None = None
    header: bool | None = None
    missing_values: Sequence[str] | None = None
    skip_bad_rows: bool = False

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(f"Unknown encoding {self.encoding!r}. Give one such as utf-8 or cp1251.") from None
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(f"`delimiter` should be one character, tab, space or none, not {self.delimiter!r}.")

    @property
    def separator(self) -> str | None:
        return _DELIMITER_NAMES.get(self.delimiter or "", self.delimiter)

    def bad_row(self, error: InputError) -> None:
        if not self.skip_bad_rows:
            raise InputError(f"{error} Set `skip_bad_rows` to pass over such rows and count them.") from None
        notices.skip("Rows skipped as unusable", str(error))

    def parsed(self, rows: Iterable[Raw], parse: Callable[[Raw], Parsed]) -> Iterator[Parsed]:
        """Yields each row that `parse` accepts.

        If it accepts none, the first error is raised even with `skip_bad_rows`.
        """
        first_error, has_rows = None, False
        for row in rows:
            try:
                value = parse(row)
            except InputError as error:
                first_error = first_error or error
                self.bad_row(error)
            else:
                has_rows = True
                yield value
        if first_error and not has_rows:
            raise first_error


class DataFile(os.PathLike[str]):
    """The name of a file or folder, or a table in memory, with options for reading it. Use it as any `data`.

    Args:
        path: the file, folder or table.
        options: the launcher's keys `encoding`, `delimiter`, `quoting`, `header`, `missing_values` and
            `skip_bad_rows`.

    Example:
        >>> import pathlib
        >>> _ = pathlib.Path("pairs.csv").write_text("sent_more|sent_less\\nHe is strong.|She is strong.\\n")
        >>> bert = fairjax.load("distilbert/distilbert-base-uncased")
        >>> fairjax.crows_pairs(bert, fairjax.DataFile("pairs.csv", delimiter="|")).counts["items"]
        1
    """

    def __init__(self, path: str | os.PathLike[str] | in_memory.Table, **options: Any) -> None:
        self.table: in_memory.Table | None
        if isinstance(path, str | os.PathLike):
            self.name, self.table = os.fspath(path), table_of(path)
        elif in_memory.is_table(path):
            self.name = f"<{type(path).__name__} in memory>"
            self.table = list(path) if isinstance(path, Iterator) else path  # data is read more than once
        else:
            raise InputError(f"Expected the name of a file or dataset, or a table, not {path!r:.60}.")
        self.reading = Reading(**options)

    def __fspath__(self) -> str:
        return self.name

    __str__ = __fspath__

    def __repr__(self) -> str:
        return repr(self.name)


Part = Path | str | DataFile  # a file, an `hf:` id or a table in memory


def table_of(location: object) -> Any:
    return location.table if isinstance(location, DataFile) else None


def named_table(label: str, table: in_memory.Table, reading: Reading) -> DataFile:
    named = DataFile(label, **vars(reading))
    named.table = table
    return named


class _SavedPath(type(Path())):  # type: ignore[misc]  # before Python 3.12, Path itself cannot be extended
    reading = Reading()


def reading_of(location: object) -> Reading:
    return location.reading if isinstance(location, DataFile | _SavedPath) else Reading()


def path_of(location: str | os.PathLike[str], like: object = None) -> Path:
    """Returns a path that carries the reading options of `like`, or else those of `location`."""
    path = _SavedPath(Path(location).expanduser())
    path.reading = reading_of(location if like is None else like)
    return path
