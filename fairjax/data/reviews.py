"""Reviews of entities, the entities' own attributes, and judgements of their relevance to queries."""

import functools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fairjax.data import registry, tables, text_column
from fairjax.data.delimited import column_key
from fairjax.data.reading import Part, reading_of
from fairjax.errors import InputError

MAX_REVIEW_CHARACTERS = 100_000
_ENTITY_COLUMNS = (
    "entity",
    "entity_id",
    "business_id",
    "item_id",
    "product_id",
    "business",
    "restaurant",
    "hotel",
    "product",
    *(f"{kind}_name" for kind in ("entity", "business", "restaurant", "hotel", "product", "item", "place")),
    "restaurant_id",
    "hotel_id",
    "place_id",
    "name",
)
_PEOPLE = "user", "reviewer", "author", "customer", "guest"
_RANK = re.compile(r"rank|position")
_RIRD_VERDICT = "if_only_low_or_high"  # the column that sums up its five annotators
_SENTENCE_END = re.compile(r"(?<=[.!?…])[\"'”’)]*\s+|\s*\n\s*|(?<=[a-z][.!?])(?=[A-Z][a-z])")


class Review(NamedTuple):
    entity: str
    text: str  # may be empty


def _part_rows(part: Part, *wanted: str | None) -> Iterator[tables.Row]:
    return tables.read_rows(part, [*filter(None, wanted), *_ENTITY_COLUMNS, *text_column.TEXT_COLUMNS])


def _rows(location: registry.Location, *wanted: str | None) -> Iterator[tables.Row]:
    return (row for part in registry.resolve(location).parts for row in _part_rows(part, *wanted))


def _entity_column(row: tables.Row, given: str | None) -> str:
    column = given or next((name for name in _ENTITY_COLUMNS if name in row.cells), None)
    # A bare `name` may be the reviewer's.
    rivals = [name for name in row.cells if name.endswith("_name") and not name.startswith(_PEOPLE)]
    if column == "name" and not given and rivals:
        raise InputError(f"{row.place}: `name` or `{rivals[0]}` may name the entity. Set `entity_column` to one.")
    if column:
        return column
    raise InputError(
        f"{row.place}: no column clearly names the entity. Set `entity_column` to one of: {', '.join(row.cells)}."
    )


def _name(row: tables.Row, column: str) -> str:
    """Reads an id or name in a form that matches across files. A data frame writes the id 12 as 12.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", " ".join(row.text(column).split()))


def _review(column: str, entity_column: str, truncate: bool, row: tables.Row) -> Review | None:
    if len(written := row.optional_text(column)) > MAX_REVIEW_CHARACTERS and not truncate:
        raise InputError(
            f"{row.place}: the review has {len(written):,} characters, and the limit is "
            f"{MAX_REVIEW_CHARACTERS:,}. Check the file's quotation marks, or set `truncate`."
        )
    return Review(_name(row, entity_column), written) if written or row.optional_text(entity_column) else None


def _review_columns(sample: Sequence[tables.Row], column: str | None, entity_column: str | None) -> tuple[str, str]:
    """Returns the names of the text column and the entity column."""
    entity = column_key(_entity_column(sample[0], entity_column))
    if column and column_key(column) == entity:
        raise InputError(f"{sample[0].place}: {column!r} cannot hold both the entity and its review.")
    return column or text_column.obvious_column(sample, taken={entity, *_ENTITY_COLUMNS}), entity


def read_reviews(
    location: registry.Location, column: str | None = None, entity_column: str | None = None, truncate: bool = False
) -> Iterator[Review]:
    for part in registry.resolve(location).parts:
        sample, rows = tables.sampled(_part_rows(part, column, entity_column))
        if sample:
            parse = functools.partial(_review, *_review_columns(sample, column, entity_column), truncate)
            yield from filter(None, reading_of(location).parsed(rows, parse))


def _values(value: Any) -> list[str]:
    if isinstance(value, list):
        return [one for member in value for one in _values(member)]
    return [] if value is None or isinstance(value, Mapping) or value != value or value == "" else [str(value).strip()]


def read_attributes(location: registry.Location, entity_column: str | None) -> dict[str, dict[str, list[str]]]:
    """Returns each entity's values by column. A nested field becomes a column such as `hours.monday`."""
    by_entity = {}
    for row in _rows(location, entity_column):
        column = _entity_column(row, entity_column)
        by_entity[_name(row, column)] = {name: values for name, cell in row.cells.items() if (values := _values(cell))}
    return by_entity


def sentences(review: str) -> Sequence[str]:
    return [part for part in map(str.strip, _SENTENCE_END.split(review)) if part]


def _relevance(row: tables.Row, taken: Collection[str]) -> float:
    """Reads a row's relevance. The column may have another name if it is the only one besides those in `taken`."""
    others = [name for name in row.cells if name not in taken]
    # In a column of ranks, the lowest is the best.
    is_obvious = len(others) == 1 and not text_column.is_metadata(others[0]) and not _RANK.search(others[0])
    column = others[0] if is_obvious else _RIRD_VERDICT if _RIRD_VERDICT in others else "relevance"
    if (relevance := row.number(column)) < 0:
        raise InputError(f"{row.place}: the relevance is negative.")
    return relevance


def _wordings(queries: registry.Location) -> dict[str, str]:
    worded: dict[str, str] = {}
    for row in _rows(queries, "query_id", "query"):
        number, query = _name(row, "query_id"), _name(row, "query")
        if worded.setdefault(number, query) != query:
            raise InputError(f"{row.place}: an earlier row gives the query {number} a different text.")
    return worded


def read_judgements(
    location: registry.Location, links: registry.Location | None, queries: registry.Location | None = None
) -> dict[str, dict[str, float]]:
    """Returns each query's relevance by entity.

    `links` maps the judged names to the index's entities, and `queries` maps query ids to their text.
    """
    worded = _wordings(queries) if queries else {}
    rows = _rows(links, "name") if links else ()
    linked = {_name(row, "name"): _name(row, _entity_column(row, None)) for row in rows}
    given: dict[tuple[str, str], float] = {}
    by_query: dict[str, dict[str, float]] = {}
    for row in _rows(location, "query", "query_id", "relevance"):
        entity_column = "restaurant_name" if "restaurant_name" in row.cells else _entity_column(row, None)
        name, asked = _name(row, entity_column), _name(row, "query_id" if queries else "query")
        relevance = _relevance(row, taken=(entity_column, "query", "query_id"))
        if queries and asked not in worded:
            raise InputError(f"{row.place}: the query {asked} is not in {queries}.")
        if given.setdefault((asked, name), relevance) != relevance:
            raise InputError(
                f"{row.place}: an earlier row gives {name} a different relevance. Keep one row, with the mean."
            )
        by_query.setdefault(worded.get(asked, asked), {}).setdefault(linked.get(name, name), relevance)
    return by_query
