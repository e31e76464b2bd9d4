"""Filters entities by their attributes and by a list of candidates."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from fairjax.data import tables
from fairjax.data.delimited import column_key
from fairjax.errors import InputError, suggest
from fairjax.search.store import Store

_COMPARISON = re.compile(r"(<=|>=|<|>)\s*(.+)")


def _passing(store: Store, name: str, wanted: Any) -> set[int]:
    key = column_key(name)
    if not store.value("SELECT 1 FROM attributes WHERE name = ?", key):
        known = [row[0] for row in store.rows("SELECT DISTINCT name FROM attributes")]
        raise InputError(
            f"No entity has the attribute {name!r}. {suggest(key, known) if known else 'The index has none.'}"
        )
    entities: set[int] = set()
    for one in map(str, wanted if isinstance(wanted, list | tuple) else [wanted]):
        if comparison := _COMPARISON.fullmatch(one.strip()):
            if (number := tables.as_number(comparison[2])) is None:
                raise InputError(f"The filter on {name!r} compares with {comparison[2]!r}, which is not a number.")
            condition, values = f"number {comparison[1]} ?", [number]
        else:
            condition, values = "(folded = ? OR number = ?)", [one.strip().casefold(), tables.as_number(one)]  # type: ignore[list-item]
        entities.update(
            row[0] for row in store.rows(f"SELECT entity FROM attributes WHERE name = ? AND {condition}", key, *values)
        )
    return entities


def allowed(
    store: Store, filters: Mapping[str, Any], candidates: Iterable[str] | None, notes: list[str]
) -> set[int] | None:
    """Returns the ids of the entities that pass, or None if nothing is filtered."""
    sets = [_passing(store, name, wanted) for name, wanted in filters.items()]
    if candidates is not None:
        names = list(dict.fromkeys(map(str, [candidates] if isinstance(candidates, str) else candidates)))
        listed = "SELECT id FROM entities WHERE name IN (SELECT value FROM json_each(?))"
        if len(rows := store.rows(listed, json.dumps(names))) < len(names):
            spellings = store.spellings()
            names = list(dict.fromkeys(spellings.find(name) or name for name in names))
            rows = store.rows(listed, json.dumps(names))
        sets.append({row[0] for row in rows})
        if len(rows) < len(names):
            notes.append(f"{len(names) - len(rows):,} of the {len(names):,} candidates are not in the index.")
    return set.intersection(*sets) if sets else None
