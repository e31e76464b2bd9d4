"""The default reader, which gives a table's own rows."""

from collections.abc import Iterator, Mapping
from typing import Any

from fairjax.data import registry, tables
from fairjax.data.tables import Row

Options = Mapping[str, Any]


def read_table(source: registry.Source, options: Options) -> Iterator[Row]:
    return (row for part in source.parts for row in tables.read_rows(part, options["expected"]))
