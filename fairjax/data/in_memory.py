"""Tables that are already in memory: a pandas DataFrame, a `datasets.Dataset`, a list of dicts or a dict of columns."""

import hashlib
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fairjax.errors import InputError

Table = Iterable[Any]
_SPLIT_NAMES = {"train", "dev", "val", "valid", "validation", "test"}


def _is_a(value: object, module: str, *class_names: str) -> bool:
    """Checks a value's class without importing its module, which is slow. An unloaded module has no instances."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, name) for name in class_names))


def is_frame(value: object) -> bool:
    return _is_a(value, "pandas", "DataFrame")


def is_series(value: object) -> bool:
    return _is_a(value, "pandas", "Series")


def is_dataset(value: object) -> bool:
    return _is_a(value, "datasets", "Dataset", "IterableDataset")


def is_table(value: object) -> bool:
    """Whether a `data` value is a table in memory, rather than a name or a path."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike)


def has_columns(value: object) -> bool:
    """Whether this is a table with named columns, and not a plain list of texts."""
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], Mapping)
    return isinstance(value, Mapping) or is_frame(value) or is_dataset(value)


def splits(table: Table) -> Mapping[str, Table]:
    """Returns the tables of a `DatasetDict` or of a dict such as {"train": ..., "dev": ...}, and otherwise none."""
    is_split = isinstance(table, Mapping) and (_SPLIT_NAMES.issuperset(table) or any(map(is_dataset, table.values())))
    return table if is_split else {}  # type: ignore[return-value]


def _plain(cell: Any) -> Any:
    return cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell


def _frame_records(frame: Any) -> Iterator[dict[str, Any]]:
    if not frame.columns.is_unique:
        raise InputError(f"The DataFrame has two columns called {frame.columns[frame.columns.duplicated()][0]!r}.")
    with_none = frame.astype(object).where(frame.notna(), None)
    for cells in with_none.itertuples(index=False, name=None):
        yield dict(zip(frame.columns, map(_plain, cells), strict=True))


def _column_records(columns: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    if not all(map(is_table, columns.values())) or len({len(cells) for cells in columns.values()}) > 1:
        raise InputError("A dict of data should hold columns of one length, or the splits train, dev and test.")
    for cells in zip(*columns.values(), strict=True):
        yield dict(zip(columns, map(_plain, cells), strict=True))


def records(table: Any) -> Iterator[Any]:
    """Yields each row as a dict. A plain list of texts gets the single column `text`."""
    if is_frame(table):
        return _frame_records(table)
    if is_dataset(table):
        return iter(table.with_format(None))
    if isinstance(table, Mapping):
        return _column_records(table)
    return ({"text": row} if isinstance(row, str) else row for row in table)


def features(table: Any) -> Mapping[str, Any] | None:
    return table.features if is_dataset(table) else None


def fingerprint(tables: Iterable[Table]) -> str:
    """Hashes the tables' content, so that a run on changed data is not mistaken for an earlier one."""
    digest = hashlib.sha256()
    for table in tables:
        digest.update(repr(features(table)).encode())
        for record in records(table):
            digest.update(json.dumps(record, default=lambda cell: str(_plain(cell))).encode())
    return f"sha256:{digest.hexdigest()}"
