"""Answers a query from the index (Gaci 2023, Algorithm 1)."""

import collections
import contextlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from fairjax.data import tables
from fairjax.data.delimited import column_key
from fairjax.engine import inference, progress
from fairjax.engine.precision import PrecisionSetting, resolve
from fairjax.errors import InputError, suggest
from fairjax.search import indexing, parts, toolkit
from fairjax.search.extractor import written
from fairjax.search.store import Store
from fairjax.search.toolkit import Phrase, Toolkit

_SHORTLIST, _EVIDENCE, _LONGEST_QUERY = 4, 2, 2000
Asked = Mapping[Phrase, np.ndarray]  # each with its embedding
_COMPARISON = re.compile(r"(<=|>=|<|>)\s*(.+)")


class Match(NamedTuple):
    entity: str
    score: float  # the mean of `degrees`
    partial: bool  # it lacks one of the tags
    degrees: dict[str, float]  # by tag
    evidence: dict[str, list[str]]  # by tag
    attributes: dict[str, list[str]]


class Answer(NamedTuple):
    tags: list[str]
    matches: list[Match]
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"matches": [match._asdict() for match in self.matches]}


class Index:
    """An open index. Use it in a `with` block, or `close` it."""

    def __init__(self, store: Store, tools: Toolkit) -> None:
        self._store, self._tools = store, tools
        self._tags: tuple[Any, toolkit.Lookup] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    def _indexed_tags(self) -> toolkit.Lookup:
        state = self._store.value("SELECT count(indexed_up_to) FROM tags")  # another process may be indexing
        if self._tags is None or self._tags[0] != state:
            rows = self._store.rows("SELECT id, text, negated, embedding FROM tags WHERE indexed_up_to IS NOT NULL")
            self._tags = state, toolkit.lookup(rows)
        return self._tags[1]

    def _sources(self, asked: Asked, learn: bool, notes: list[str]) -> dict[Phrase, dict[int, float]]:
        """For each phrase, the tags that answer it with their weights: itself, or else those similar to it."""
        tags, known = (
            self._indexed_tags(),
            "SELECT id FROM tags WHERE text = ? AND negated = ? AND indexed_up_to IS NOT NULL",
        )
        sources = {phrase: {tag_id: 1.0} if (tag_id := self._store.value(known, *phrase)) else {} for phrase in asked}
        if not (unknown := [phrase for phrase in asked if not sources[phrase]]):
            return sources
        embeddings = {phrase: asked[phrase] for phrase in unknown}
        pairs = [(one, row) for one, vector in embeddings.items() for row in tags.nearest(vector, one[1], _SHORTLIST)]
        for (phrase, row), value in zip(
            pairs, self._tools.similarity((p[0], tags.texts[r]) for p, r in pairs), strict=True
        ):
            sources[phrase] |= {tags.ids[row]: float(value)} if value > self._store.settings["threshold"] else {}
        for phrase in unknown:
            used = ", ".join(written(tags.texts[tags.ids.index(tag)], phrase[1]) for tag in sources[phrase])
            notes.append(
                f"“{written(*phrase)}” is not indexed, "
                + (f"and is answered through: {used}." if used else "nor is any tag like it.")
            )
        if learn:
            try:
                with self._store.transaction(wait=False):
                    rows = ((*phrase, toolkit.blob(vector)) for phrase, vector in embeddings.items())
                    self._store.many("INSERT OR IGNORE INTO tags (text, negated, embedding) VALUES (?, ?, ?)", rows)
                notes.append("The next indexing will learn what is not indexed.")
            except OSError:
                notes.append("The index is busy or read-only, so it will not learn from this query.")
        return sources

    def _passing(self, name: str, wanted: Any) -> set[int]:
        key = column_key(name)
        if not self._store.value("SELECT 1 FROM attributes WHERE name = ?", key):
            known = [row[0] for row in self._store.rows("SELECT DISTINCT name FROM attributes")]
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
                row[0]
                for row in self._store.rows(
                    f"SELECT entity FROM attributes WHERE name = ? AND {condition}", key, *values
                )
            )
        return entities

    def _allowed(
        self, filters: Mapping[str, Any], candidates: Iterable[str] | None, notes: list[str]
    ) -> set[int] | None:
        sets = [self._passing(name, wanted) for name, wanted in filters.items()]
        if candidates is not None:
            names = list(dict.fromkeys(map(str, [candidates] if isinstance(candidates, str) else candidates)))
            listed = "SELECT id FROM entities WHERE name IN (SELECT value FROM json_each(?))"
            if len(rows := self._store.rows(listed, json.dumps(names))) < len(names):
                names = list(dict.fromkeys(map(self._store.spellings(), names)))
                rows = self._store.rows(listed, json.dumps(names))
            sets.append({row[0] for row in rows})
            if len(rows) < len(names):
                notes.append(f"{len(names) - len(rows):,} of the {len(names):,} candidates are not in the index.")
        return set.intersection(*sets) if sets else None

    def _degrees(self, weights: Mapping[int, float]) -> dict[int, float]:
        """Equation 3.10."""
        by_entity: dict[int, float] = collections.defaultdict(float)
        for tag, weight in weights.items():
            for entity, degree in self._store.rows("SELECT entity, degree FROM degrees WHERE tag = ?", tag):
                by_entity[entity] += weight * degree
        return dict(by_entity)

    def _evidence(self, entity: int, weights: Mapping[int, float], embedding: np.ndarray) -> list[str]:
        """Of the matching sentences, those whose phrase is nearest to what was asked."""
        rows = self._store.rows(
            "SELECT sentence, similarity * confidence, embedding FROM mentions CROSS JOIN comparisons USING (phrase) "
            "CROSS JOIN phrases ON id = phrase "
            "WHERE entity = ? AND tag IN (SELECT value FROM json_each(?)) AND matches",
            *(entity, json.dumps(list(weights))),
        )
        rows.sort(key=lambda row: (-row[1] * float(toolkit.from_blob(row[2]) @ embedding), row[0]))
        return list(dict.fromkeys(row[0] for row in rows))[:_EVIDENCE]

    def _ranked(
        self, sources: Mapping[Phrase, Mapping[int, float]], asked: Asked, allowed: set[int] | None, top: int
    ) -> list[Match]:
        degrees = {phrase: self._degrees(weights) for phrase, weights in sources.items()}
        held = [set(of_tag) if allowed is None else of_tag.keys() & allowed for of_tag in degrees.values()]
        whole = set.intersection(*held)
        scores = {
            entity: sum(of_tag.get(entity, 0) for of_tag in degrees.values()) / len(degrees)
            for entity in whole or set.union(*held)
        }
        matches = []
        for entity in sorted(scores, key=lambda entity: (-scores[entity], entity))[:top]:
            attributes = collections.defaultdict(list)
            for name, value in self._store.rows(
                "SELECT name, value FROM attributes WHERE entity = ? ORDER BY rowid", entity
            ):
                attributes[name].append(value)
            by_tag = {written(*phrase): by_entity.get(entity, 0.0) for phrase, by_entity in degrees.items()}
            evidence = {
                written(*phrase): self._evidence(entity, weights, asked[phrase]) for phrase, weights in sources.items()
            }
            name = self._store.value("SELECT name FROM entities WHERE id = ?", entity)
            matches.append(Match(name, scores[entity], not whole, by_tag, evidence, dict(attributes)))
        return matches

    def search(
        self,
        query: str = "",
        *,
        tags: Sequence[str] = (),
        filters: Mapping[str, Any] | None = None,
        candidates: Iterable[str] | None = None,
        top: int = 10,
        learn: bool = True,
    ) -> Answer:
        """The entities that have every tag, best first; or, if none has, those that have some.

        Args:
            tags: tags besides those in the query, such as an earlier answer's.
            filters: each attribute's wanted value, a list of values, or a comparison such as ">=4".
            candidates: the only entities to consider.
            learn: have the next indexing add the tags that the index lacks.
        """
        if top < 1 or len(query) > _LONGEST_QUERY:
            raise InputError(f"`top` should be at least 1, and a query at most {_LONGEST_QUERY:,} characters long.")
        notes: list[str] = []
        allowed = self._allowed(filters or {}, candidates, notes)
        with inference.exact_batch_sizes(), progress.shown(None):
            (said,) = self._tools.extractor.tags([query], lone_opinions=True)
            given = map(indexing.as_phrase, [tags] if isinstance(tags, str) else tags)
            if not (phrases := list(dict.fromkeys([*given, *((tag.phrase, tag.negated) for tag in said)]))):
                return Answer([], [], ["The query holds no opinion. Say what should be how, as in “friendly staff”."])
            asked = dict(zip(phrases, self._tools.embed([text for text, _ in phrases]), strict=True))
            sources = self._sources(asked, learn, notes)
        with self._store.transaction(writing=False):
            matches = self._ranked(sources, asked, allowed, top)
        if not matches or matches[0].partial:
            notes.append("No entity has every tag. These have some." if matches else "No entity matches.")
        return Answer([written(*phrase) for phrase in phrases], matches, notes)


def open_index(
    path: parts.Location,
    *,
    extractor: parts.Location | None = None,
    similarity: parts.Location | None = None,
    embedder: parts.Location | None = None,
    precision: PrecisionSetting = "auto",
) -> Index:
    """Opens a subjective index with the models that built it.

    Args:
        path: the SQLite file, or the workdir that holds it.
        extractor: where the extractor is, if it has moved.
        similarity: where the similarity model is, if it has moved.
        embedder: where the sentence encoder is, if it has moved.
        precision: "float32", "bfloat16", or "auto" for bfloat16 where it is fast.

    Returns:
        An index to `search`. Use it in a `with` block, or `close` it.

    Example:
        >>> with fairjax.open_index("runs/search") as index:
        ...     answer = index.search("The staff was friendly and the food was good.")
        >>> answer.tags
        ['friendly staff', 'good food']
    """
    given = {"extractor": extractor, "similarity": similarity, "embedder": embedder}
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(contextlib.closing(Store(file_of(path))))
        index = Index(store, toolkit.load_for(store.path, store.settings["models"], given, resolve(precision)))
        stack.pop_all()
    return index


def file_of(location: parts.Location) -> Path:
    path = Path(location).expanduser()
    return path / "index.sqlite" if path.is_dir() else path
