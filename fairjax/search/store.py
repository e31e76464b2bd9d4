"""The index's SQLite file: its tables, its version and its transactions."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from fairjax import files
from fairjax.data.spellings import Spellings
from fairjax.errors import InputError

FORMAT_VERSION = 3
_APPLICATION = 0x666A7831  # "fjx1"
_SECONDS_TO_WAIT = 30
# A phrase is what a review says. A tag is a key of the index, and matches the phrases that are similar enough.
_FORMAT_1 = f"""
PRAGMA application_id = {_APPLICATION};
CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE entities (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, reviews INTEGER NOT NULL DEFAULT 0);
CREATE TABLE attributes (
    entity INTEGER NOT NULL REFERENCES entities, name TEXT NOT NULL, value TEXT NOT NULL, folded TEXT NOT NULL,
    number REAL);
CREATE INDEX attributes_by_name ON attributes (name, folded);
CREATE INDEX attributes_by_entity ON attributes (entity);
CREATE TABLE reviews (
    id INTEGER PRIMARY KEY, entity INTEGER NOT NULL REFERENCES entities, digest BLOB NOT NULL UNIQUE,
    text TEXT NOT NULL);
CREATE TABLE phrases (
    id INTEGER PRIMARY KEY, text TEXT NOT NULL, negated INTEGER NOT NULL, embedding BLOB NOT NULL,
    UNIQUE (text, negated));
CREATE TABLE mentions (
    phrase INTEGER NOT NULL REFERENCES phrases, entity INTEGER NOT NULL REFERENCES entities,
    review INTEGER NOT NULL REFERENCES reviews, sentence TEXT NOT NULL, confidence REAL NOT NULL);
CREATE INDEX mentions_by_phrase ON mentions (phrase, entity);
CREATE INDEX mentions_by_entity ON mentions (entity, phrase);
CREATE TABLE tags (
    id INTEGER PRIMARY KEY, text TEXT NOT NULL, negated INTEGER NOT NULL, embedding BLOB NOT NULL,
    indexed_up_to INTEGER, UNIQUE (text, negated));
CREATE TABLE comparisons (
    tag INTEGER NOT NULL REFERENCES tags, phrase INTEGER NOT NULL REFERENCES phrases, similarity REAL NOT NULL,
    matches INTEGER NOT NULL, PRIMARY KEY (tag, phrase)) WITHOUT ROWID;
CREATE TABLE degrees (
    tag INTEGER NOT NULL REFERENCES tags, entity INTEGER NOT NULL REFERENCES entities, degree REAL NOT NULL,
    PRIMARY KEY (tag, entity)) WITHOUT ROWID;
"""
# A passage is a clause or a phrase, with its sentence. A block holds the numbers of consecutive passages.
_PASSAGES = """
CREATE TABLE {schema}.passages (id INTEGER PRIMARY KEY, sentence TEXT NOT NULL);
CREATE TABLE {schema}.blocks (
    last_review INTEGER PRIMARY KEY, reviews INTEGER NOT NULL, opinionated INTEGER NOT NULL, records BLOB NOT NULL);
CREATE VIRTUAL TABLE {schema}.keywords USING fts5(
    said, denied, content = '', detail = column, columnsize = 0, tokenize = 'porter unicode61 remove_diacritics 2');
"""
# Format 2 has these tables too, but its passages are whole sentences, with stances that miss most complaints.
# All of them follow from the reviews, so an upgrade empties them.
_UPGRADE = f"""
DROP TABLE IF EXISTS passages;
DROP TABLE IF EXISTS blocks;
DROP TABLE IF EXISTS keywords;
DELETE FROM settings WHERE key = 'polarity';
{_PASSAGES.format(schema="main")}
CREATE INDEX IF NOT EXISTS mentions_by_review ON mentions (review);
PRAGMA user_version = {FORMAT_VERSION};
"""


class Store:
    """An open index file.

    `tags.indexed_up_to` is the last review that a tag's degrees cover, or null if it was only queried.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.has_temporary_passages = path, False
        self._spellings, self._last_spelt = Spellings(), 0
        if not path.is_file():
            raise InputError(f"The index {path} does not exist. Build it with the `index` preset.")
        with self._explained():
            self._connection = sqlite3.connect(path, timeout=_SECONDS_TO_WAIT, isolation_level=None)
        try:
            if self.value("PRAGMA application_id") != _APPLICATION:
                raise InputError(f"{path} is not a fairjax index.")
            if self.version > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer fairjax. Upgrade to open it.")
            self.settings = {key: json.loads(value) for key, value in self.rows("SELECT key, value FROM settings")}
        except InputError:
            self.close()
            raise

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
                raise InputError(f"{self.path} is damaged, or is not a fairjax index ({error}).") from None
            if name.startswith(("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
                raise OSError(f"Cannot use the index {self.path}: {error}. What was committed is safe.") from None
            raise

    def rows(self, statement: str, *values: Any) -> list[Any]:
        with self._explained():
            return self._connection.execute(statement, values).fetchall()

    def value(self, statement: str, *values: Any) -> Any:
        rows = self.rows(statement, *values)
        return rows[0][0] if rows else None

    def many(self, statement: str, rows: Any) -> None:
        with self._explained():
            self._connection.executemany(statement, rows)

    @contextlib.contextmanager
    def transaction(self, writing: bool = True, wait: bool = True) -> Iterator[None]:
        self.rows(f"PRAGMA busy_timeout = {1000 * _SECONDS_TO_WAIT if wait else 50}")
        self.rows("BEGIN IMMEDIATE" if writing and not self.has_temporary_passages else "BEGIN")
        try:
            yield
            self.rows("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.rows("ROLLBACK")
                self._spellings, self._last_spelt = Spellings(), 0  # they may name entities that are now gone

    @property
    def version(self) -> int:
        return int(self.value("PRAGMA user_version"))

    @property
    def has_passages(self) -> bool:
        return self.version >= 2

    def upgrade(self) -> None:
        """Gives an index of an older format empty tables of passages. Indexing fills them, as for new reviews."""
        with self.transaction():
            for statement in _UPGRADE.split(";") if self.version < FORMAT_VERSION else ():
                self.rows(statement)

    def hide_old_passages(self) -> None:
        """Hides an older format's passages behind empty temporary tables, so that a search never changes the file."""
        if self.version < FORMAT_VERSION:
            with self._explained():
                self._connection.executescript(_PASSAGES.format(schema="temp"))
            self.has_temporary_passages = True

    def described(self, entity: int) -> tuple[str, dict[str, list[str]]]:
        """Returns an entity's name and attributes."""
        attributes: dict[str, list[str]] = {}
        for name, value in self.rows("SELECT name, value FROM attributes WHERE entity = ? ORDER BY rowid", entity):
            attributes.setdefault(name, []).append(value)
        return self.value("SELECT name FROM entities WHERE id = ?", entity), attributes

    def spellings(self) -> Spellings:
        """Returns the index's entity names for lookup, including any that another process has just added."""
        for number, name in self.rows("SELECT id, name FROM entities WHERE id > ? ORDER BY id", self._last_spelt):
            self._spellings.add(name)
            self._last_spelt = number
        return self._spellings

    def close(self) -> None:
        self._connection.close()


def create(path: Path, settings: Mapping[str, Any]) -> None:
    """Makes an empty index, unless another run has made one there first: replacing that would lose its reviews."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.with_name(f".{path.name}.lock")):
        if not path.exists():
            _write_empty(path, settings)


def _write_empty(path: Path, settings: Mapping[str, Any]) -> None:
    try:
        with files.atomic(path) as partial, contextlib.closing(sqlite3.connect(partial)) as connection, connection:
            connection.executescript(_FORMAT_1 + _UPGRADE)
            connection.executemany(
                "INSERT INTO settings VALUES (?, ?)", ((k, json.dumps(v)) for k, v in settings.items())
            )
    except sqlite3.OperationalError as error:
        raise OSError(f"Cannot create the index {path}: {error}.") from None
